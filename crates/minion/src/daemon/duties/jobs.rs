//! Starting a job that no master has published. It then goes the way of any other.

use std::sync::Arc;

use brine_config::{Jid, opt};
use brine_modules::book;
use brine_modules::schedule::Run;
use brine_value::{Dict, Value, dict};
use brine_wire::message::PublishedJob;

use crate::daemon::Host;
use crate::daemon::seat::Seat;
use crate::daemon::task::{RETURN_AS, Task};

/// The id under which a master files a return as a job of its own.
const NEW_JOB: &str = "req";

pub fn count_running(seat: &Seat, name: &str) -> usize {
    let running = seat.minion.running.list(&Jid::now());
    running.iter().filter(|job| job.get_str("schedule").as_deref() == Some(name)).count()
}

pub fn apply_startup_states(seat: &Arc<Seat>, host: &Host) {
    let options = seat.minion.options();
    let (function, arguments): (_, Vec<Value>) = match options.get(opt::STARTUP_STATES).as_str() {
        "" | "False" => return,
        "sls" => ("state.sls", vec![options.get(opt::SLS_LIST).into()]),
        "top" => ("state.top", vec![options.get(opt::TOP_FILE).into()]),
        _ => ("state.highstate", Vec::new()),
    };
    start(seat, host, dict! { "fun" => function, "arg" => arguments, RETURN_AS => NEW_JOB });
}

pub fn start_scheduled(seat: &Arc<Seat>, host: &Host, run: &Run) {
    let returners = run.returners(&seat.minion.options());
    let load = dict! {
        "fun" => &run.function, "arg" => run.shown_arguments(), "schedule" => &run.name, "ret" => returners.join(","),
        "schedule_args" => run.args.clone(), "schedule_kwargs" => run.kwargs.clone(),
    };
    let return_as = match run.entry.get("return_job") {
        Some(wanted) if !wanted.is_truthy() => Value::Bool(false),
        // The master and the returners must know it by one id.
        _ if !returners.is_empty() => Value::None,
        Some(wanted) if wanted.as_str() == Some("nocache") => wanted,
        _ => NEW_JOB.into(),
    };
    book::put(&load, RETURN_AS, return_as);
    load.update(&run.trimmings());
    start(seat, host, load.deep_copy());
}

fn start(seat: &Arc<Seat>, host: &Host, load: Dict) {
    if host.is_stopping() {
        return;
    }
    // Not `admit`, whose memory is for published jobs.
    let free = |jid: Jid| Some((seat.spool.hold(&jid).filter(|slot| slot.is_empty())?, jid));
    let Some((slot, jid)) = std::iter::repeat_with(Jid::now).find_map(free) else { return };
    let identity = seat.minion.identity();
    load.update(&dict! { "jid" => &jid, "tgt" => identity.id(), "tgt_type" => "glob" });
    match PublishedJob::from_load(load) {
        Ok(job) => host.workers.start(Task::new(seat.clone(), seat.minion.link.clone(), job, slot)),
        Err(error) => tracing::error!("Job {jid} was not started: {error}"),
    }
}
