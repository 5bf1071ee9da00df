//! Small runners that pass a call on: `salt.*`, `event.send`, `config.get` and `test.*`.

use std::time::Duration;

use brine_config::Jid;
use brine_job::PillarRequest;
use brine_macros::runner;
use brine_value::{Args, Dict, Error, Result, Value, dict, path};
use brine_wire::event::{DEFAULT_MAX_SIZE, Event};

use super::Master;
use crate::bus;
use crate::orchestration::delivery::Delivery;

/// Calls an execution function on the master's host. It has a pillar only `with_pillar`.
#[runner("salt.cmd", example = "cmd.run uptime")]
fn cmd(
    master: &Master,
    fun: String,
    #[args] args: Vec<Value>,
    #[default(false)] with_pillar: bool,
    #[kwargs] kwargs: Dict,
) -> Result<Value> {
    let mut job = master.job()?;
    if with_pillar {
        let pillar = job.uplink().pillar(job.identity(), &PillarRequest::default())?;
        job = job.with_identity(job.identity().with_pillar(&pillar));
    }
    let result = job.call(&fun, Args::new(args).with_all(&kwargs))?;
    master.set_retcode(job.retcode().into());
    Ok(result)
}

/// Runs a function on minions, and returns `{minion: result}`, with `False` for one that stays silent.
#[runner("salt.execute", example = "'web*' cmd.run arg='[uptime]'")]
fn execute(
    master: &Master,
    tgt: Value,
    fun: String,
    #[default(())] arg: Vec<Value>,
    #[flatten] delivery: Delivery,
    jid: Option<Value>,
    kwarg: Option<Dict>,
) -> Result<Dict> {
    let mut request = delivery.request(&tgt, &fun, &Args::new(arg).with_all(&kwarg.unwrap_or_default()))?;
    request.jid = jid.filter(Value::is_truthy).map(|jid| jid.to::<Jid>()).transpose()?;
    let answers = delivery.send(&master.options, request)?.answers.into_iter();
    Ok(answers.map(|(minion, answer)| (minion, answer.map_or(false.into(), |answer| answer.value))).collect())
}

/// Fires an event on the master's bus.
#[runner("event.send", example = "deploy/start '{version: 7}'")]
fn send(master: &Master, tag: String, data: Option<Dict>) -> Result<bool> {
    let data = data.unwrap_or_default();
    Event::new(&tag, &data, DEFAULT_MAX_SIZE).map_err(|error| Error::invocation(error.message))?;
    // Firing says nothing if no master runs.
    bus::listen(&master.options)?;
    bus::fire(&master.options, &tag, &data);
    Ok(true)
}

/// Returns one of the master's options, or a member of one by a path such as `file_roots:base`.
#[runner("config.get", example = "file_roots:base")]
fn get(
    master: &Master,
    key: String,
    #[default("")] default: Value,
    #[default(":")] delimiter: String,
) -> Result<Value> {
    Ok(path::get(&master.options.to_dict().into(), &key, &delimiter).unwrap_or(default))
}

/// Returns its arguments.
#[runner("test.arg", "test.raw_arg", example = "1 two=2")]
fn arg(#[args] args: Vec<Value>, #[kwargs] kwargs: Dict) -> Result<Dict> {
    Ok(dict! { "args" => args, "kwargs" => kwargs })
}

/// Returns `True` after `s_time` seconds.
#[runner("test.sleep", example = "2")]
fn sleep(#[default(10)] s_time: Duration) -> Result<bool> {
    brine_os::stop::sleep(s_time).map(|()| true)
}
