//! A turn of a job in the master's `schedule`.

use brine_config::{Options, opt};
use brine_modules::schedule::Run;
use brine_value::{Result, Value, dict};

use super::{Call, Kind, foreign};
use crate::bus::fire;

/// Salt's `retcode` for a scheduled function that raised an exception.
const FAILURE: i64 = 254;

/// Runs the runner, and hands its result to the returners and the bus. What fails is logged.
pub fn perform(run: &Run, options: &Options) {
    if let Err(error) = attempt(run, options) {
        tracing::error!("The scheduled job {} failed: {error}", run.name);
    }
}

fn attempt(run: &Run, options: &Options) -> Result<()> {
    let wanted = run.entry.get("return_job").unwrap_or(Value::Bool(true));
    let is_stored = wanted.is_truthy() && wanted != "nocache" && options.get(opt::RUNNER_RETURNS);
    let call =
        Call::new(Kind::Runner, &run.function, run.arguments(), &options.get(opt::USER)).numbered(options);
    let load = dict! {
        "id" => options.get(opt::ID), "fun" => &run.function, "fun_args" => run.shown_arguments(),
        "schedule" => &run.name, "jid" => &call.jid, "pid" => std::process::id(),
    };
    load.update(&run.trimmings());
    let finished = call.run(&options.with(&dict! { opt::RUNNER_RETURNS.name => is_stored })?);
    let has_ended = finished.result.is_ok();
    let retcode = if has_ended { finished.retcode } else { FAILURE };
    load.update(&dict! { "return" => finished.value(), "retcode" => retcode, "success" => has_ended });
    let returners = run.returners(options);
    if !returners.is_empty() {
        foreign::own_job(options)?.send_to_returners(&returners.join(","), &load);
    }
    if wanted.is_truthy() {
        load.insert("cmd", "_return");
        fire(options, "__schedule_return", &load);
    }
    finished.result.map(drop)
}
