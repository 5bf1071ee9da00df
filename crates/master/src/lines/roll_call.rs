//! `_brine_roll_call`: how minions stand, learnt without a job.
//!
//! It never waits for a minion. With `call`, it asks each line for a sign of life and gives that call's number. A
//! later request with that number as `since` tells who has answered.

use std::sync::atomic::Ordering;

use brine_config::{Jid, MinionId};
use brine_value::{Dict, Result, Value, dict};
use brine_wire::message::{Standing, field};

use super::State;
use crate::clients::{Client, unauthorized};
use crate::master::Master;
use crate::{cluster, publish};

pub(crate) fn roll_call(master: &Master, client: &Client, load: &Dict) -> Result<Value> {
    let (jid, since): (Option<Jid>, Option<u64>) = (field(load, "jid")?, field(load, "since")?);
    let (mut ids, missing) = publish::resolve(master, load)?;
    if client.bound_as.is_some() {
        // Such a user learns no more than the silence of a job's own targets would tell.
        let Some(job) = jid.as_ref().map(|jid| master.store.job(jid)).transpose()?.flatten() else {
            return Ok(unauthorized());
        };
        ids.retain(|id| job.minions.binary_search(id).is_ok());
    }
    let (call, minions) = match &master.cluster {
        Some(cluster) => cluster::roll_call(master, cluster, &ids, (jid.as_ref(), since, load.flag("call")))?,
        None => {
            let call = load.flag("call").then(|| master.lines.last_call.fetch_add(1, Ordering::Relaxed) + 1);
            let without_line =
                if master.publisher.has_subscribers() { Standing::Plain } else { Standing::Offline };
            let each = standings(master, &ids, jid.as_ref(), since, call).into_iter();
            (call, ids.iter().zip(each.map(|standing| standing.unwrap_or(without_line))).collect())
        }
    };
    missing.into_iter().for_each(|id| drop(minions.insert(id, Standing::Offline)));
    Ok(dict! { "call" => call, "minions" => minions }.into())
}

/// By the lines of this master, on which it also makes `call`. `None` for one that is not known to be Brine.
pub(crate) fn standings(
    master: &Master,
    ids: &[MinionId],
    jid: Option<&Jid>,
    since: Option<u64>,
    call: Option<u64>,
) -> Vec<Option<Standing>> {
    let all = master.lines.all.read();
    let standing = |id| {
        let each = all.get(id)?.iter().map(|line| {
            let mut state = line.state.lock();
            if call.is_some() {
                state.call = state.call.max(call);
                line.changed.notify_one();
            }
            state.standing(jid, since)
        });
        Some(each.max().unwrap_or(Standing::Offline))
    };
    ids.iter().map(standing).collect()
}

impl State {
    fn standing(&self, jid: Option<&Jid>, since: Option<u64>) -> Standing {
        let (answered, jobs) = &self.answer;
        match (jid, since) {
            (None, _) if self.is_leaving => Standing::Offline,
            (Some(jid), _) if self.untaken.contains(jid) => Standing::Untaken,
            (_, None) => Standing::Connected,
            (_, Some(call)) if *answered < call => Standing::Quiet,
            (Some(jid), _) if jobs.contains(jid) => Standing::Running,
            _ => Standing::Idle,
        }
    }
}
