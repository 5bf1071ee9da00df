//! `state.orchestrate` and its kin: state runs on the master's own host.

use brine_config::Jid;
use brine_job::Parameters;
use brine_macros::runner;
use brine_value::{Args, Dict, Error, List, Result, Value, dict};

use super::Master;
use crate::orchestration::delivery::Delivery;
use crate::orchestration::has_succeeded;

#[derive(Parameters)]
struct Pillar {
    pillar: Option<Value>,
    pillarenv: Option<Value>,
    pillar_enc: Option<Value>,
}

impl Pillar {
    fn add_to(self, args: Args) -> Result<Args> {
        if self.pillar.as_ref().is_some_and(|pillar| pillar.as_dict().is_none()) {
            return Err(Error::invocation("Pillar data must be formatted as a dictionary"));
        }
        Ok(given(
            args,
            [("pillar", self.pillar), ("pillarenv", self.pillarenv), ("pillar_enc", self.pillar_enc)],
        ))
    }
}

fn given<const N: usize>(args: Args, keywords: [(&str, Option<Value>); N]) -> Args {
    args.with_all(&keywords.into_iter().filter_map(|(name, value)| Some((name, value?))).collect())
}

/// `{the master's id: result}`, and the function's retcode. Orchestrations do not wait for each other.
fn on_master(master: &Master, jid: &Jid, function: &str, args: Args) -> Result<(Dict, i64)> {
    let job = master.job_as(jid)?;
    let result = job.call(function, args.with("concurrent", true))?;
    Ok((dict! { job.identity().id() => result }, i64::from(job.retcode() != 0)))
}

fn as_own_job(master: &Master, function: &str, args: Args) -> Result<Dict> {
    let (result, retcode) = on_master(master, &master.jid, function, args)?;
    master.set_retcode(retcode);
    Ok(result)
}

/// Runs the SLS files `mods` on the master's host, where the `salt.*` states direct minions.
#[runner("state.orchestrate", "state.orch", "state.sls", example = "deploy pillar='{version: 7}'")]
fn orchestrate(
    master: &Master,
    mods: Value,
    #[default("base")] saltenv: Option<Value>,
    test: Option<Value>,
    exclude: Option<Value>,
    #[flatten] pillar: Pillar,
    orchestration_jid: Option<Jid>,
) -> Result<Dict> {
    let jid = orchestration_jid.unwrap_or_else(|| master.jid.clone());
    let args = given(Args::new([mods]), [("saltenv", saltenv), ("test", test), ("exclude", exclude)]);
    let (data, _) =
        on_master(master, &jid, "state.sls", pillar.add_to(args)?.with("orchestration_jid", &jid))?;
    let retcode = i64::from(!data.entries().values().all(has_succeeded));
    Ok(dict! { "data" => data, "outputter" => "highstate", "retcode" => retcode })
}

/// Runs one state on the master's host. Further keywords are its arguments.
#[runner("state.orchestrate_single", example = "salt.wheel key.list_all")]
fn single(
    master: &Master,
    fun: String,
    name: Value,
    test: Option<Value>,
    #[default(false)] _queue: Value,
    pillar: Option<Dict>,
    #[kwargs] kwargs: Dict,
) -> Result<Dict> {
    // As high data, so that `salt.state` is not taken to have been given `concurrent`.
    kwargs.insert("name", &name);
    let arguments: List = kwargs.entries().iter().map(|(key, value)| dict! { key => value }).collect();
    let (module, function) =
        fun.split_once('.').ok_or_else(|| Error::invocation("Invalid function passed"))?;
    arguments.push(function);
    let data = dict! { name.to_string() => dict! { module => arguments } };
    as_own_job(
        master,
        "state.high",
        given(Args::new([data]), [("test", test), ("pillar", pillar.map(Value::from))]),
    )
}

/// Runs high data on the master's host.
#[runner("state.orchestrate_high", example = "'{ping: {salt.function: [{name: test.ping}, {tgt: web1}]}}'")]
fn high(
    master: &Master,
    data: Value,
    test: Option<Value>,
    #[default(false)] _queue: Value,
    #[flatten] pillar: Pillar,
    #[kwargs] kwargs: Dict,
) -> Result<Dict> {
    as_own_job(
        master,
        "state.high",
        pillar.add_to(given(Args::new([data]), [("test", test)]))?.with_all(&kwargs),
    )
}

/// Returns the high data of orchestration SLS files, and runs nothing.
#[runner("state.orchestrate_show_sls", "state.orch_show_sls", example = "deploy")]
fn show_sls(
    master: &Master,
    mods: Value,
    #[default("base")] saltenv: Option<Value>,
    test: Option<Value>,
    #[default(false)] _queue: Value,
    #[flatten] pillar: Pillar,
) -> Result<Dict> {
    let args = given(Args::new([mods]), [("saltenv", saltenv), ("test", test)]);
    as_own_job(master, "state.show_sls", pillar.add_to(args)?)
}

#[derive(Parameters)]
struct Where {
    tgt: Option<Value>,
    #[default("glob")]
    tgt_type: String,
}

impl Where {
    fn draw(self, master: &Master, function: &str, args: Args, timeout: Option<f64>) -> Result<Value> {
        let Some(target) = self.tgt.filter(Value::is_truthy) else {
            return Ok(as_own_job(master, function, args)?
                .entries()
                .values()
                .next()
                .cloned()
                .unwrap_or_default());
        };
        let delivery = Delivery::plain(self.tgt_type, timeout);
        Ok(delivery.send(&master.options, delivery.request(&target, function, &args)?)?.results().into())
    }
}

/// Returns the requisites of SLS files as a DOT graph, as the master or the minions `tgt` see them.
#[runner("state.graph", example = "deploy")]
fn graph(
    master: &Master,
    mods: Value,
    #[flatten] place: Where,
    #[default("base")] saltenv: Option<Value>,
    test: Option<Value>,
    #[flatten] pillar: Pillar,
    timeout: Option<f64>,
) -> Result<Value> {
    let args = given(Args::new([mods]), [("saltenv", saltenv), ("test", test)]);
    place.draw(master, "state.graph", pillar.add_to(args)?, timeout)
}

/// As `state.graph`, for what the top file assigns.
#[runner("state.graph_highstate", example = "tgt=web1")]
fn graph_highstate(
    master: &Master,
    #[flatten] place: Where,
    #[flatten] pillar: Pillar,
    timeout: Option<f64>,
) -> Result<Value> {
    place.draw(master, "state.graph_highstate", pillar.add_to(Args::default())?, timeout)
}

/// Makes the orchestration `jid` wait before the step `state_id`, or before its next one, until it is
/// resumed or `duration` seconds have passed.
#[runner("state.pause", "state.set_pause", example = "20260309143000123456 restart_web")]
fn pause(master: &Master, jid: Jid, state_id: Option<Value>, duration: Option<Value>) -> Result<Value> {
    master
        .job()?
        .call("state.pause", given(Args::new([jid]), [("state_id", state_id), ("duration", duration)]))
}

/// Lifts the pause on the step `state_id` of the orchestration `jid`, or all of its pauses.
#[runner("state.resume", "state.rm_pause", example = "20260309143000123456")]
fn resume(master: &Master, jid: Jid, state_id: Option<Value>) -> Result<Value> {
    master.job()?.call("state.resume", given(Args::new([jid]), [("state_id", state_id)]))
}

/// Ends the orchestration `jid` before the step `state_id`, or before its next one.
#[runner("state.soft_kill", example = "20260309143000123456")]
fn soft_kill(master: &Master, jid: Jid, state_id: Option<Value>) -> Result<Value> {
    master.job()?.call("state.soft_kill", given(Args::new([jid]), [("state_id", state_id)]))
}
