//! `salt-run`: run a function on the master's host.

use std::ffi::OsString;
use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};

use brine_client::Publisher;
use brine_client::runners::{Call, Finished, Kind, current_user, manuals};
use brine_config::{Jid, Options, Role, opt};
use brine_value::{Error, ErrorKind, Value};
use clap::Parser;

use super::call::print_manuals;
use crate::console::{self, Console};
use crate::exit::{self, Status, Stop};
use crate::flags::{self, CommonFlags, InputFlags, LoginFlags, OutputFlags, set};
use crate::{account, setup};

/// Run a function on the master's host: orchestrate, look jobs up, see which minions are there, watch events.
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
    /// Print the job id first
    #[arg(long)]
    show_jid: bool,
    /// Go on in the background; the result goes to the event bus and the job store
    #[arg(long = "async", id = "async")]
    detached: bool,
    /// Marks the copy that `--async` starts, with its job id
    #[arg(long, hide = true, value_parser = Jid::new)]
    in_background: Option<Jid>,
    /// Do not print the result
    #[arg(long)]
    quiet: bool,
    /// Runners gather no grains anyway
    #[arg(long, hide = true)]
    skip_grains: bool,
    #[command(flatten)]
    input: InputFlags,
    #[command(flatten)]
    login: LoginFlags,
    #[command(flatten)]
    output: OutputFlags,
    #[command(flatten)]
    common: CommonFlags,
}

pub fn run(words: Vec<OsString>) -> Status {
    let flags: Flags = flags::parse(words.clone(), &[flags::PROFILING])?;
    let (args, overrides) = (flags.input.parse(&flags.arguments), flags.output.overrides());
    set(&overrides, opt::TIMEOUT, flags.timeout);
    let options = setup::options(Role::Master, &flags.common, overrides)?;
    let Some(function) = flags.function.as_ref().filter(|_| !flags.doc) else {
        return print_manuals(&manuals(&options, flags.function.as_deref().unwrap_or_default())?).map(|()| 0);
    };
    let console = Console::new(&options, &flags.output, &args)?;
    let print = |line: &str| console::print(line).map_err(|_| Error::execution("standard output was closed"));
    let call = Call { print, ..Call::new(Kind::Runner, function, args, &current_user(&options)) };
    let call = match flags.in_background.clone().or(flags.jid.clone()) {
        Some(jid) => Call { jid, ..call },
        None => call.numbered(&options),
    };
    if let Some(user) =
        flags.login.is_asked_for().then(|| flags.login.log_in(&options)).transpose()?.flatten()
    {
        return run_on_master(&flags, &console, &user, &call);
    }
    if flags.in_background.is_some() {
        nix::unistd::setsid().map_err(|error| Stop::new(1, format!("cannot leave the terminal: {error}")))?;
    } else if flags.detached {
        call.check_any(&options)?;
        return start_in_background(&call, &words).map(|()| 0);
    }
    account::become_configured_user(&options, &[])?;
    if flags.show_jid || options.get(opt::SHOW_JID) {
        console::print(&format!("jid: {}", call.jid))?;
    }

    let Finished { result, retcode, .. } = call.run(&options);
    let result = result.map_err(|error| match error.kind {
        ErrorKind::Type => {
            let usage = manuals(&options, function).unwrap_or_default().get(function).unwrap_or_default();
            Stop::new(1, format!("\nPassed invalid arguments: {error}\n\nUsage:\n{usage}"))
        }
        _ => error.into(),
    })?;
    show(&flags, &console, result, retcode)
}

/// Only the master can hold a user to their rules, so it runs the function.
fn run_on_master(flags: &Flags, console: &Console, user: &Options, call: &Call) -> Status {
    if flags.jid.is_some() {
        return Err(Stop::usage("salt-run: error: --jid cannot be used with --auth"));
    }
    let master = Publisher::new(user);
    if flags.detached {
        let tag =
            master.start_on_master(call.kind, &call.function, &call.args)?.get("tag").unwrap_or_default();
        tracing::warn!("Running in asynchronous mode. This execution is running under tag {tag}");
        return Ok(0);
    }
    let ended = master.run_on_master(call.kind, &call.function, &call.args, None)?;
    let record = ended.get_dict("data").unwrap_or_default();
    if flags.show_jid || user.get(opt::SHOW_JID) {
        console::print(&format!("jid: {}", record.get("jid").unwrap_or_default()))?;
    }
    show(
        flags,
        console,
        record.get("return").unwrap_or_default(),
        ended.get("retcode").unwrap_or_default().to()?,
    )
}

fn show(flags: &Flags, console: &Console, result: Value, retcode: i64) -> Status {
    let outputter = result.get("outputter").unwrap_or_default();
    // An orchestration also has a retcode, and Salt's data formats then show all three.
    let data =
        result.get("data").filter(|_| result.length() == Some(2) && !outputter.is_none()).unwrap_or(result);
    // What streams has said all that it had to.
    if !flags.quiet && !data.is_none() {
        console.show(&data, outputter.as_str(), false)?;
    }
    Ok(exit::code_of(retcode))
}

/// Starts this command again rather than forking, since nothing in Brine forks without exec.
fn start_in_background(call: &Call, words: &[OsString]) -> Result<(), Stop> {
    let start = |program| {
        let mut command = Command::new(program);
        command.arg0("salt-run").arg(format!("--in-background={}", call.jid)).args(words);
        command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null()).spawn()
    };
    std::env::current_exe().and_then(start).map_err(|error| Error::io(&error, "salt-run"))?;
    tracing::warn!(
        "Running in asynchronous mode. Results of this execution may be collected by attaching to the master \
         event bus or by examining the master job cache, if configured. This execution is running under tag {}",
        call.tag()
    );
    Ok(())
}
