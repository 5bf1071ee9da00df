//! `network.*`: the host's addresses, routes and sockets, and arithmetic on addresses.

pub(crate) mod interfaces;
pub(crate) mod resolver;
pub(crate) mod routes;

use std::fs::File;
use std::io::{BufRead, BufReader};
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
