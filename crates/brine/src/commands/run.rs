//! `salt-run`: run a function on the master's host.

use std::ffi::OsString;

use brine_client::runners::{Master, runners};
use brine_config::{Jid, Role, opt};
use brine_value::{Dict, Error, ErrorKind, Value};
use clap::Parser;

use super::call::print_manuals;
use crate::console::{self, Console};
use crate::exit::{Status, Stop};
use crate::flags::{self, CommonFlags, InputFlags, Lacking, OutputFlags, set};
use crate::{account, setup};

const LACKING: Lacking = &[(&["async"], false)];

/// Run a function on the master's host: look jobs up, see which minions are there, watch events.
#[derive(Parser)]
#[command(name = "salt-run")]
struct Flags {
    /// Such as jobs.list_jobs or manage.up; without one, the manuals of all are printed
    function: Option<String>,
    /// Typed as YAML; NAME=VALUE is a keyword argument
    arguments: Vec<String>,
    /// Print the manual of a runner, or of all
    #[arg(short = 'd', long, alias = "documentation")]
    doc: bool,
    /// How long to wait for minions
    #[arg(short = 't', long, value_name = "SECONDS")]
    timeout: Option<f64>,
    /// The job id to use
    #[arg(long, value_parser = Jid::new)]
    jid: Option<Jid>,
    /// Do not print the result
    #[arg(long)]
    quiet: bool,
    /// Runners gather no grains anyway
    #[arg(long, hide = true)]
    skip_grains: bool,
    #[command(flatten)]
    input: InputFlags,
    #[command(flatten)]
    output: OutputFlags,
    #[command(flatten)]
    common: CommonFlags,
}

pub fn run(words: Vec<OsString>) -> Status {
    let flags: Flags =
        flags::parse(words, &[LACKING, flags::EXTERNAL_AUTH, flags::EXTERNAL_AUTH_SHORT, flags::PROFILING])?;
    let Some(function) = flags.function.as_ref().filter(|_| !flags.doc) else {
        return print_manuals(&manuals(flags.function.as_deref().unwrap_or_default())).map(|()| 0);
    };
    let (args, overrides) = (flags.input.parse(&flags.arguments), flags.output.overrides());
    set(&overrides, opt::TIMEOUT, flags.timeout);
    let options = setup::options(Role::Master, &flags.common, overrides)?;
    let console = Console::new(&options, &flags.output, &args)?;
    account::become_configured_user(&options, &[])?;

    let print = |line: &str| console::print(line).map_err(|_| Error::execution("standard output was closed"));
    let jid = flags.jid.clone().unwrap_or_else(Jid::now);
    let result = Master { options, print }.run(&jid, function, args).map_err(|error| match error.kind {
        ErrorKind::Type => {
            let usage = manuals(function).get(function).unwrap_or_default();
            Stop::new(1, format!("\nPassed invalid arguments: {error}\n\nUsage:\n{usage}"))
        }
        _ => error.into(),
    })?;
    let (data, outputter) = match (result.get("data"), result.get("outputter")) {
        (Some(data), Some(outputter)) if result.length() == Some(2) => (data, outputter),
        _ => (result, Value::None),
    };
    // What streams has said all that it had to.
    if !flags.quiet && !data.is_none() {
        console.show(&data, outputter.as_str(), false)?;
    }
    Ok(0)
}

fn manuals(prefix: &str) -> Dict {
    let wanted = runners().into_iter().filter(|(name, _)| name.starts_with(prefix));
    wanted.map(|(name, runner)| (name, runner.signature.manual("salt-run"))).collect()
}
