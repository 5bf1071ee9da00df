//! `_return`: a result is stored, then announced.

use std::time::Duration;

use brine_config::{Jid, MinionId, opt};
use brine_store::Change;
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
        jid = own_job::id(master, id, begun_as).await;
        load.insert("jid", &jid);
        load.update(&as_own_job(id, load));
        master.returners.job(&jid, load, std::slice::from_ref(id));
    }
    let kept = master.options.get(opt::JOB_CACHE) && jid.as_str() != "nocache" && !load.flag("nocache");
    let stored = if kept { store(master, &jid, id, load).await } else { Ok(is_new(sender, &jid)) };
    // A minion that missed our answer sends its result again.
    if stored == Ok(false) {
        return Ok(());
    }
    if kept {
        master.returners.result(load);
    }
    if kept && let Some(age) = master.job_files.age(&jid) {
        let (files, jid, id, result) =
            (master.job_files.clone(), jid.clone(), id.clone(), only(load, &RESULT));
        if let Err(error) = master.pools.general.run(move || files.add_return(&jid, &id, &result)).await {
            throttled!(warn, "Salt's client will not find a return: {error}");
        }
        tokio::time::sleep(QUICKEST_FOR_SALT.saturating_sub(age)).await;
    }
    // Whoever waits for the result gets it even if the disk is full.
    tracing::info!("Got return from {id} for job {jid}");
    master.fire(&format!("salt/job/{jid}/ret/{id}"), load);
    announce_failed_states(master, &jid, id, load);
    stored.map(drop)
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
    master
        .ledger
        .write(vec![Change::job(jid, &job, std::slice::from_ref(id))?, result])
        .await
        .map(|()| was_first())
}

fn only(load: &Dict, names: &[&str]) -> Dict {
    names.iter().filter_map(|name| Some((*name, load.get(*name)?))).collect()
}

/// Reactors listen for these.
fn announce_failed_states(master: &Master, jid: &Jid, id: &MinionId, load: &Dict) {
    let function =
        load.get_str("fun").filter(|function| matches!(&**function, "state.highstate" | "state.sls"));
    let (Some(function), Some(states), true) = (function, load.get_dict("return"), load.flag("retcode"))
    else {
        return;
    };
    for (key, state) in states.entries().iter() {
        let (Some(key), Some(state)) = (key.as_str(), state.as_dict()) else { continue };
        if state.get("result") == Some(Value::Bool(false)) {
            let [module, verb] =
                [key.split("_|-").next(), key.rsplit("_|-").next()].map(Option::unwrap_or_default);
            let event = state.shallow_copy();
            event.update(&only(load, &["retcode", "jid", "id", "fun", "user"]));
            event.update(&dict! { "success" => false, "return" => format!("Error: {module}.{verb}") });
            master.fire(&format!("salt/job/{jid}/sub/{id}/error/{function}"), &event);
        }
    }
}
