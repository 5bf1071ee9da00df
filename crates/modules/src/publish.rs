//! `publish.*`: a minion has the master run a job on other minions, or a runner.

use std::time::{Duration, Instant};

use brine_config::opt;
use brine_job::{Job, function};
use brine_value::{Dict, Error, Result, Value, dict};

const FIRST_PAUSE: Duration = Duration::from_millis(25);
const LONGEST_PAUSE: Duration = Duration::from_millis(300);

/// A list of arguments, or one. Text is read as YAML.
fn arguments(arg: Value) -> Result<Vec<Value>> {
    arg.as_str().map_or_else(|| arg.clone(), brine_yaml::argument).to()
}

/// `{minion: {ret, ...}}` of those that answer in time.
fn gather(job: &Job, load: Dict, arg: Value, timeout: Duration) -> Result<Dict> {
    load.update(
        &dict! { "arg" => arguments(arg)?, "tmo" => timeout.as_secs(), "no_parse" => Vec::<Value>::new() },
    );
    let sent = job.uplink().ask_master("minion_pub", load)?.unwrap_or_default();
    let Some(jid) = sent.get("jid").filter(Value::is_truthy) else { return Ok(Dict::new()) };
    let minions: Vec<String> = sent.get("minions").unwrap_or_default().to()?;
    let (deadline, mut pause) = (Instant::now() + timeout, FIRST_PAUSE);
    loop {
        job.stop().sleep(pause)?;
        let returns = job.uplink().ask_master("pub_ret", dict! { "jid" => &jid })?;
        let returns = returns.and_then(|returns| returns.to::<Dict>().ok()).unwrap_or_default();
        if minions.iter().all(|id| returns.contains(id.as_str())) || Instant::now() >= deadline {
            return Ok(returns);
        }
        pause = LONGEST_PAUSE.min(pause * 2);
    }
}

/// Runs a function on other minions, and returns the results that come within `timeout` seconds.
///
/// The master's `peer` must allow it, or the result is `{}`. `via_master` may only name the master that
/// this job is under.
#[function("publish.publish", example = "'web*' network.ip_addrs arg=eth0")]
#[expect(clippy::too_many_arguments)]
fn publish(
    job: &Job,
    tgt: Value,
    fun: String,
    #[default(())] arg: Value,
    #[default("glob")] tgt_type: String,
    #[default("")] returner: String,
    #[default(5)] timeout: Duration,
    via_master: Option<String>,
) -> Result<Dict> {
    if let Some(other) = via_master.filter(|name| job.options().get(opt::MASTER) != [name.as_str()]) {
        return Err(Error::invocation(format!(
            "via_master is not implemented for another master, such as {other}"
        )));
    }
    let returns = full_data(job, tgt, fun, arg, tgt_type, returner, timeout)?;
    Ok(returns.entries().iter().map(|(id, data)| (id.clone(), data.get("ret"))).collect())
}

/// As `publish.publish`, with each result under `ret`.
#[function("publish.full_data", example = "'web*' test.ping")]
fn full_data(
    job: &Job,
    tgt: Value,
    fun: String,
    #[default(())] arg: Value,
    #[default("glob")] tgt_type: String,
    #[default("")] returner: String,
    #[default(5)] timeout: Duration,
) -> Result<Dict> {
    if fun.starts_with("publish.") {
        return Ok(Dict::new());
    }
    let load =
        dict! { "tgt" => tgt, "fun" => fun, "tgt_type" => tgt_type, "ret" => returner, "form" => "full" };
    gather(job, load, arg, timeout)
}

/// Runs a runner on the master. Its `peer_run` must allow it, or the result is `{}`.
#[function("publish.runner", example = "manage.up")]
fn runner(
    job: &Job,
    fun: String,
    #[default(())] arg: Value,
    #[default(5)] timeout: Duration,
) -> Result<Value> {
    let load = dict! { "fun" => fun, "arg" => arguments(arg)?, "tmo" => timeout.as_secs(), "no_parse" => Vec::<Value>::new() };
    let answer = job.uplink().ask_master("minion_runner", load)?;
    Ok(answer
        .unwrap_or_else(|| "No access to master. If using salt-call with --local, please remove.".into()))
}
