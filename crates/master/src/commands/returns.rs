//! `_return`: a result is stored, then announced.

use std::time::Duration;

use brine_config::{Jid, MinionId, opt};
use brine_store::Change;
use brine_store::postgres::{AWAY, Topic, is_away};
use brine_value::{Dict, Error, Result, Value, dict};
use brine_wire::message::{BEGUN_AS, field};

use super::own_job;
use crate::log::throttled;
use crate::master::Master;
use crate::replay::Freshness;
use crate::session::Session;

/// Salt 3007's client overlooks a return that comes before it first looks for one, until its timeout.
const QUICKEST_FOR_SALT: Duration = Duration::from_millis(200);
/// What is kept of a return.
const RESULT: [&str; 4] = ["return", "retcode", "success", "out"];

pub(crate) async fn take(master: &Master, sender: &Session, load: &Dict) -> Result<()> {
    let id = &sender.id;
    if load.contains("resource_id") {
        return Err(Error::execution("a minion may return only for itself; resources are not supported"));
    }
    if !load.contains("return") {
        return Err(Error::value_error("field 'return' is missing"));
    }
    let mut jid: Jid = field(load, "jid")?;
    let begun_as = load.remove(BEGUN_AS).and_then(|own| own.to::<Jid>().ok());
    if jid.as_str() == "req" {
        jid = own_job::id(master, id, begun_as).await.map_err(|error| postponed(master, id, error))?;
        load.insert("jid", &jid);
        load.update(&as_own_job(id, load));
        master.returners.job(&jid, load, std::slice::from_ref(id));
    }
    let kept = master.options.get(opt::JOB_CACHE) && jid.as_str() != "nocache" && !load.flag("nocache");
    let stored = if kept { store(master, &jid, id, load).await } else { Ok(is_new(sender, &jid)) };
    let stored = stored.map_err(|error| postponed(master, id, error.context(format!("job {jid}"))));
    match stored {
        // A minion that missed our answer sends its result again.
        Ok(false) => return Ok(()),
        Err(error) if is_away(&error) => return Err(error),
        _ => {}
    }
    if kept {
        master.returners.result(load);
    }
    tracing::info!("Got return from {id} for job {jid}");
    if kept && master.cluster.is_some() {
        // Its events were committed with it, and come by the log.
        return Ok(());
    }
    if kept && let Some(age) = master.job_files.age(&jid) {
        file_for_salt(master, &jid, id, load, age).await;
    }
    // Whoever waits for the result gets it even if the disk is full.
    events(&jid, id, load).for_each(|(tag, data)| master.fire(&tag, &data));
    stored.map(drop)
}

/// In a cluster only the commit may announce a result, so whatever the cause, the minion must send it again.
fn postponed(master: &Master, id: &MinionId, error: Error) -> Error {
    if master.cluster.is_none() || is_away(&error) {
        return error;
    }
    throttled!(error, "A result of {id} waits: {error}");
    error.context(AWAY)
}

/// For a job of this age that Salt's client published. It ends when the result may be announced.
pub(crate) async fn file_for_salt(master: &Master, jid: &Jid, id: &MinionId, load: &Dict, age: Duration) {
    let (files, jid, id, result) = (master.job_files.clone(), jid.clone(), id.clone(), only(load, &RESULT));
    if let Err(error) = master.pools.general.run(move || files.add_return(&jid, &id, &result)).await {
        throttled!(warn, "Salt's client will not find a return: {error}");
    }
    tokio::time::sleep(QUICKEST_FOR_SALT.saturating_sub(age)).await;
}

fn events(jid: &Jid, id: &MinionId, load: &Dict) -> impl Iterator<Item = (String, Dict)> {
    [(format!("salt/job/{jid}/ret/{id}"), load.clone())].into_iter().chain(failed_states(jid, id, load))
}

/// Judges by the minion's last few returns.
fn is_new(sender: &Session, jid: &Jid) -> bool {
    let now = Some(jiff::Timestamp::now().as_second());
    jid.as_str() == "nocache" || sender.returned.lock().note(jid.as_bytes(), now) != Freshness::Repeated
}

/// What is known of a job that the minion began itself.
fn as_own_job(id: &MinionId, load: &Dict) -> Dict {
    let arguments =
        load.get("arg").or_else(|| load.get("fun_args")).unwrap_or_else(|| brine_value::list![].into());
    dict! { "arg" => arguments, "tgt_type" => "glob", "tgt" => id }
}

/// Whether it is the first from this minion for this job.
async fn store(master: &Master, jid: &Jid, id: &MinionId, load: &Dict) -> Result<bool> {
    let job = only(load, &["jid", "fun", "user", "metadata", "schedule"]);
    job.update(&as_own_job(id, load));
    let result = only(load, &RESULT);
    let result = Change::job_return(jid, id, &result)?;
    let was_first = result.was_first();
    let mut changes = vec![Change::job(jid, &job, std::slice::from_ref(id))?];
    if let Some(cluster) = &master.cluster {
        for (tag, data) in events(jid, id, load) {
            changes.push(result.note_if_first(Topic::Announcement, cluster.announcement(&tag, &data)?));
        }
    }
    changes.push(result);
    master.ledger.write(changes).await.map(|()| was_first())
}

fn only(load: &Dict, names: &[&str]) -> Dict {
    names.iter().filter_map(|name| Some((*name, load.get(*name)?))).collect()
}

/// Reactors listen for these.
fn failed_states(jid: &Jid, id: &MinionId, load: &Dict) -> Vec<(String, Dict)> {
    let mut events = Vec::new();
    let function =
        load.get_str("fun").filter(|function| matches!(&**function, "state.highstate" | "state.sls"));
    let (Some(function), Some(states), true) = (function, load.get_dict("return"), load.flag("retcode"))
    else {
        return events;
    };
    for (key, state) in states.entries().iter() {
        let (Some(key), Some(state)) = (key.as_str(), state.as_dict()) else { continue };
        if state.get("result") == Some(Value::Bool(false)) {
            let [module, verb] =
                [key.split("_|-").next(), key.rsplit("_|-").next()].map(Option::unwrap_or_default);
            let event = state.shallow_copy();
            event.update(&only(load, &["retcode", "jid", "id", "fun", "user"]));
            event.update(&dict! { "success" => false, "return" => format!("Error: {module}.{verb}") });
            events.push((format!("salt/job/{jid}/sub/{id}/error/{function}"), event));
        }
    }
    events
}
