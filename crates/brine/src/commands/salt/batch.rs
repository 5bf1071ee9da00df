//! `--batch-size`: a few minions at a time.

use std::io::{self, BufRead, BufReader, Write};
use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};

use brine_client::batch::{Batch, Plan, Progress, RollCall, Size};
use brine_client::{Gatherer, Request};
use brine_config::{Options, opt};
use brine_value::{Dict, Error, Result, Value, dict};
use brine_wire::message::field;
use brine_wire::msgpack;

use super::{Flags, Report, connect, no_match};
use crate::console;
use crate::exit::{Status, Stop};

/// The hidden command of `brine` that calls [`drive`].
pub const COMMAND: &str = "batch-apart";

pub fn run(
    options: &Options,
    request: &Request,
    size: Size,
    flags: &Flags,
    mut report: Report<'_>,
) -> Status {
    let say = |text: String| if flags.together { Ok(()) } else { console::print(&text) };
    let mut gatherer = connect(options, flags)?;
    let RollCall { up, down } = RollCall::take(&mut gatherer, request)?;
    if up.is_empty() && down.is_empty() {
        return Err(no_match());
    }
    for minion in down {
        say(format!("Minion {minion} did not respond. No job will be sent."))?;
        report.count_silent(minion);
    }
    if up.is_empty() {
        return report.finish(true).and(Err(Stop::new(2, "ERROR: No return received")));
    }
    let plan = Plan {
        jid: gatherer.new_jid()?,
        request: request.clone(),
        size: size.of(up.len()),
        minions: up,
        wait: flags.batch_wait,
        failhard: options.get(opt::FAILHARD),
        is_detached: flags.detached,
    };
    if flags.detached {
        detach(options, &plan)?;
        return console::print(&format!("Executed batch command with job ID: {}", plan.jid)).map(|()| 0);
    }
    report.started_batch(plan.minions.len());
    let mut batch = Batch::new(options, &mut gatherer, plan);
    while let Some(progress) = batch.advance()? {
        match progress {
            Progress::Started(minions) => say(format!("\nExecuting run on {}\n", Value::from(minions)))?,
            Progress::Ended(answer) => report.add(answer)?,
        }
    }
    report.finish(true)
}

/// Returns once another process has sent the job to the first minions.
fn detach(options: &Options, Plan { jid, request, minions, size, wait, failhard, .. }: &Plan) -> Result<()> {
    let order = msgpack::pack(&Value::from(dict! {
        "options" => options.to_dict_with_secrets(), "jid" => jid, "minions" => minions.clone(), "size" => *size,
        "wait" => wait.as_secs_f64(), "failhard" => *failhard, "tgt" => &request.target,
        "tgt_type" => &request.target_type, "fun" => &request.function, "arg" => request.arguments.clone(),
        "kwargs" => &request.extra,
    }))?;
    let start = || -> io::Result<String> {
        let mut command = Command::new("/proc/self/exe");
        command.arg0("brine").arg(COMMAND).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null());
        let (mut child, mut line) = (command.spawn()?, String::new());
        child.stdin.take().map(|mut pipe| pipe.write_all(&order)).transpose()?;
        child.stdout.take().map(|pipe| BufReader::new(pipe).read_line(&mut line)).transpose()?;
        Ok(line)
    };
    match &*start().map_err(|error| Error::io(&error, "/proc/self/exe"))? {
        "\n" => Ok(()),
        "" => Err(Error::execution("The batch could not be started in the background")),
        problem => Err(Error::execution(problem.trim_end())),
    }
}

/// The other process's side. It prints an empty line once the job is under way, or else why it is not.
pub fn drive(options: &Options, order: &Dict) -> Result<()> {
    let request = Request {
        target: field(order, "tgt")?,
        target_type: field(order, "tgt_type")?,
        function: field(order, "fun")?,
        arguments: field(order, "arg")?,
        extra: field(order, "kwargs")?,
        jid: None,
    };
    let plan = Plan {
        jid: field(order, "jid")?,
        request,
        minions: field(order, "minions")?,
        size: field(order, "size")?,
        wait: field(order, "wait")?,
        failhard: order.flag("failhard"),
        is_detached: true,
    };
    let tell = |line: &str| drop(console::print(&line.replace('\n', " ")));
    let mut gatherer = Gatherer::connect(options).inspect_err(|error| tell(&error.message))?;
    let mut batch = Batch::new(options, &mut gatherer, plan);
    batch.advance().inspect_err(|error| tell(&error.message))?;
    tell("");
    while batch.advance()?.is_some() {}
    Ok(())
}
