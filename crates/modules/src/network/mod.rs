//! `network.*`: the host's addresses, routes and sockets, and arithmetic on addresses.

mod addresses;
pub(crate) mod interfaces;
pub(crate) mod probes;
pub(crate) mod resolver;
mod rings;
pub(crate) mod routes;
mod sockets;

use std::fs::File;
use std::io::{BufRead, BufReader};
use std::net::IpAddr;
use std::time::Duration;

use brine_os::process::{self, Command, Output};
use brine_value::{Error, Result};

/// The longest that a network tool may run.
const TOOL_TIMEOUT: Duration = Duration::from_secs(120);

/// Runs one of the system's network tools, without a shell.
pub(crate) fn run(program: &str, arguments: &[&str]) -> Result<Output> {
    let path = process::which(program)
        .ok_or_else(|| Error::execution(format!("The '{program}' binary was not found in $PATH.")))?;
    Command::new(&path)
        .args(arguments)
        .env("LC_ALL", "C")
        .timeout(TOOL_TIMEOUT)
        .run()
        .map_err(|error| Error::io(&error, &path))
}

/// The rows of a table in `/proc/net`, split into columns. A heading is a row like any other.
fn proc_table(name: &str) -> impl Iterator<Item = Vec<String>> + use<> {
    let file = File::open(format!("/proc/net/{name}")).into_iter();
    let lines = file.flat_map(|file| BufReader::new(file).lines().map_while(Result::ok));
    lines.map(|line| line.split_whitespace().map(str::to_owned).collect())
}

/// All that a tool printed.
fn printed(output: &Output) -> String {
    String::from_utf8_lossy(&[&output.stdout[..], &output.stderr].concat()).trim_end().to_owned()
}

fn ip_from_bytes(bytes: &[u8]) -> Option<IpAddr> {
    <[u8; 4]>::try_from(bytes)
        .map(IpAddr::from)
        .or_else(|_| <[u8; 16]>::try_from(bytes).map(IpAddr::from))
        .ok()
}
