//! The `saltutil.*` functions that use the master on this host, from a template or a minion.

use brine_config::SaltEnv;
use brine_job::{Job, function, input};
use brine_value::{Args, Dict, Result, Value, dict};

use super::delivery::Delivery;
use super::host;
use crate::runners::{Call, Kind, current_user};

/// Calls a runner of the master on this host, with the list `arg`, the dictionary `kwarg` and any
/// further keywords. `full_return` gives the job's whole record.
#[function("saltutil.runner", example = "mine.get tgt='*' fun=network.ip_addrs")]
fn runner(
    job: &Job,
    name: String,
    #[default(())] arg: Vec<Value>,
    kwarg: Option<Dict>,
    #[default(false)] full_return: bool,
    #[default("base")] saltenv: SaltEnv,
    jid: Option<Value>,
    #[kwargs] kwargs: Dict,
) -> Result<Value> {
    let master = host::master_options(job.options())?;
    let args = input::from_published(&arg).with_all(&kwarg.unwrap_or_default()).with_all(&kwargs);
    let call = Call::new(Kind::Runner, &name, args, &current_user(&master)).numbered(&master);
    let finished = call.with_default("saltenv", saltenv).with_default("orchestration_jid", jid).run(&master);
    if !job.is_nested() && finished.retcode != 0 {
        job.set_retcode(1);
    }
    if full_return { Ok(finished.record.into()) } else { finished.result }
}

/// Calls a wheel function of the master on this host, and returns the job's whole record.
#[function("saltutil.wheel", example = "key.accept web1")]
fn wheel(job: &Job, name: String, #[args] args: Vec<Value>, #[kwargs] kwargs: Dict) -> Result<Dict> {
    let master = host::master_options(job.options())?;
    let call = Call::new(Kind::Wheel, &name, Args::new(args).with_all(&kwargs), &current_user(&master))
        .numbered(&master);
    Ok(call.run(&master).record)
}

/// Has the master on this host run a function on minions. Returns `ret`, `retcode` and `jid` for each
/// that answers and, with `expect_minions`, `failed` for each that does not.
#[function("saltutil.cmd", example = "'web*' test.ping")]
fn cmd(
    job: &Job,
    tgt: Value,
    fun: String,
    #[default(())] arg: Vec<Value>,
    #[flatten] delivery: Delivery,
    kwarg: Option<Dict>,
    #[default(false)] expect_minions: bool,
) -> Result<Dict> {
    let request = delivery.request(&tgt, &fun, &Args::new(arg).with_all(&kwarg.unwrap_or_default()))?;
    let (delivered, all) = (delivery.send(&host::master_options(job.options())?, request)?, Dict::new());
    for (minion, answer) in delivered.answers {
        if let Some(answer) = answer {
            let one =
                dict! { "ret" => answer.value, "retcode" => answer.retcode, "jid" => delivered.jid.clone() };
            one.update(&answer.outputter.map(|name| ("out", name)).into_iter().collect());
            all.insert(minion, one);
        } else if expect_minions {
            all.insert(minion, dict! { "failed" => true });
        }
    }
    Ok(all)
}
