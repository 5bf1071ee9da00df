//! Running a job that might restart the minion in a process of its own.
//!
//! A service manager waits for the daemon to end before it answers the command that restarts it. A
//! job on one of the daemon's threads would wait for that answer, and never get it.

use std::io::{self, Read, Write};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::sync::LazyLock;

use brine_config::{Options, opt};
use brine_state::Lifeline;
use brine_value::{Dict, Error, Result, dict};
use brine_wire::message::{Call, Calls, PublishedJob};
use brine_wire::msgpack;

use super::seat::Seat;
use super::task::Task;

/// The hidden command of `brine` that calls [`run_apart`].
pub const COMMAND: &str = "job-apart";

/// The state functions that change nothing before their first state.
const REPEATABLE: [&str; 11] = [
    "apply",
    "highstate",
    "sls",
    "sls_id",
    "top",
    "single",
    "high",
    "low",
    "template",
    "template_str",
    "pkg",
];

/// The systemd service that this process belongs to.
static UNIT: LazyLock<Option<String>> = LazyLock::new(|| {
    let groups = std::fs::read_to_string("/proc/self/cgroup").ok()?;
    let unit = groups.lines().find_map(|line| line.rsplit('/').next()?.strip_suffix(".service"))?;
    Path::new("/run/systemd/system").is_dir().then(|| unit.to_owned())
});

/// What the minion's service may be called.
fn services() -> Vec<String> {
    ["salt-minion".to_owned()].into_iter().chain(UNIT.clone()).collect()
}

/// Whether the job, as it was published, might restart the minion.
pub fn is_risky(job: &PublishedJob) -> bool {
    let module = |call: &Call| call.function.split('.').next().unwrap_or_default().to_owned();
    let names_us = |call: &Call| {
        &*call.function == "pkg.upgrade"
            || Lifeline::concerns(&module(call))
                && call
                    .arguments
                    .iter()
                    .any(|argument| Lifeline::is_named(&services(), &module(call), argument))
    };
    match &job.calls {
        Calls::One(call) => names_us(call),
        // It could not start afresh once its states are known.
        Calls::Compound(calls) => calls.iter().any(|call| names_us(call) || module(call) == "state"),
    }
}

/// The services to look for among the job's states. Empty if it could not start afresh by then.
pub fn guarded_services(job: &PublishedJob) -> Vec<String> {
    let is_repeatable =
        |call: &Call| call.function.strip_prefix("state.").is_some_and(|name| REPEATABLE.contains(&name));
    if matches!(&job.calls, Calls::One(call) if is_repeatable(call)) { services() } else { Vec::new() }
}

/// Succeeds once another process has listed the job as its own. On a failure, it has not begun.
pub fn hand_over(task: &Task) -> Result<()> {
    let load = task.job.load.shallow_copy();
    // That has been fired.
    load.remove("start_event");
    let options = task.seat.minion.options().to_dict();
    let order = dict! { "options" => options, "load" => load, "has_siblings" => task.seat.has_siblings };
    let order = msgpack::pack(&order.into())?;
    // Unlike its path, this outlasts an upgrade.
    let program = format!("/proc/{}/exe", std::process::id());
    // systemd kills whatever is left in the service's control group.
    let in_scope = || start(Command::new("systemd-run").args(["--quiet", "--scope", &program]), &order).ok();
    let started = UNIT.as_ref().and_then(|_| in_scope());
    let started = started.map_or_else(|| start(Command::new(&program).arg0("brine"), &order), Ok);
    let (mut child, seat) = (started.map_err(|error| Error::io(&error, &program))?, task.seat.clone());
    // Not on the job's thread, which a stopping daemon would wait for.
    _ = std::thread::Builder::new().name("reaper".into()).spawn(move || {
        _ = child.wait();
        seat.wake_courier.notify_one();
    });
    Ok(())
}

fn start(command: &mut Command, order: &[u8]) -> io::Result<Child> {
    command.arg(COMMAND).env_remove("NOTIFY_SOCKET").stdin(Stdio::piped()).stdout(Stdio::piped());
    let mut child = command.spawn()?;
    let sent = child.stdin.take().map_or(Ok(()), |mut pipe| pipe.write_all(order));
    match sent.and_then(|()| child.stdout.take().map_or(Ok(()), |mut pipe| pipe.read_exact(&mut [0]))) {
        Ok(()) => Ok(child),
        Err(error) => {
            _ = child.kill();
            _ = child.wait();
            Err(error)
        }
    }
}

/// The other process's side: signs in, says so on standard output, runs the job and returns its result.
pub fn run_apart(options: &Options, order: &Dict) -> Result<()> {
    let job = PublishedJob::from_load(order.get("load").unwrap_or_default().to()?)?;
    let all = match order.flag("has_siblings") {
        true => options.with(&dict! { opt::MASTER.name => options.value("master_list") })?,
        false => options.clone(),
    };
    let mut seats = Seat::all(&all)?.into_iter();
    let seat = seats.find(|seat| seat.minion.options().get(opt::MASTER) == options.get(opt::MASTER));
    let Some((link, seat)) = seat.and_then(|seat| Some((seat.minion.link.clone()?, seat))) else {
        return Err(Error::execution("the job has no master"));
    };
    crate::call::sign_in(&link, options)?;
    seat.minion.load_pillar()?;
    let slot = seat.spool.hold(&job.jid).ok_or_else(|| Error::execution("the job is running already"))?;
    let task = Task::new(seat, link, job, slot);
    let mut entry = task.enter();
    entry.show_to_other_processes();
    // A daemon that has died meanwhile cannot run the job either.
    _ = io::stdout().write_all(b"\n");
    warn_of_restart(&task);
    task.run_as(entry, true);
    Ok(())
}

/// So that `salt` does not take the job for lost when the daemon goes.
fn warn_of_restart(Task { seat, link, job, .. }: &Task) {
    let tag = format!("salt/job/{}/apart/{}", job.jid, seat.minion.identity().id());
    if let Some(link) = link
        && link.session().is_some_and(|session| session.is_with_brine)
        && let Err(error) = link.send_event(&tag, &dict! { "jid" => &job.jid }.into())
    {
        tracing::warn!("The master was not told that job {} may restart the minion: {error}", job.jid);
    }
}
