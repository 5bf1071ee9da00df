//! A job on its way from the master that publishes it to those that have its minions.
//!
//! The publisher gives each Brine minion to one master, so none is sent a job twice, however many
//! masters it has. No master sends anything before the job's row and note are committed.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::time::Duration;

use brine_config::{Jid, MinionId};
use brine_store::Change;
use brine_store::postgres::Topic;
use brine_value::{Dict, Error, Result, Value, dict, list};
use brine_wire::message::field;

use super::{Cluster, packed};
use crate::lines::Unreached;
use crate::log::throttled;
use crate::master::Master;

/// A master that learns of a job later than this does not send it: nobody expects it to run by then.
const LATEST: Duration = Duration::from_secs(30);

/// What decides how a job is broadcast.
pub(crate) struct Broadcast {
    /// It is broadcast even if all its known targets have lines.
    pub(crate) may_match_unseen: bool,
    /// With `zmq_filtering`, it goes only to its targets.
    pub(crate) can_filter: bool,
}

/// Commits `changes`, the job's events and its note as one. Of the minions without a line, it leaves out
/// those that are connected to another master.
pub(crate) fn publish(
    master: &Master,
    cluster: &Cluster,
    (job, targets, broadcast): (&Dict, &[MinionId], Broadcast),
    mut changes: Vec<Change>,
    events: &[(String, &Dict)],
) -> Result<Unreached> {
    let (member, jid): (_, Jid) = (&cluster.member, field(job, "jid")?);
    let (here, rest): (Vec<_>, Vec<_>) = targets.iter().cloned().partition(|id| master.lines.is_open(id));
    let (mut routes, mut unreached) = (BTreeMap::from([(member.number, here)]), Unreached::default());
    let (mut plain, mut is_heard) = (Vec::new(), true);
    if !rest.is_empty() {
        let (fellows, seats) = (member.fellows()?, member.seats_elsewhere(Some(&rest))?);
        // One without a session may be about to get it back. If it is not, the job is reported as missed.
        let alive = HashSet::<_>::from_iter(fellows.iter().filter(|it| it.is_alive).map(|it| it.number));
        let mut lines = Vec::from_iter(seats.iter().filter(|seat| seat.has_line));
        lines.sort_by_key(|seat| alive.contains(&seat.master));
        let lines = HashMap::<_, _>::from_iter(lines.into_iter().map(|seat| (&seat.minion, seat.master)));
        let not_brine = HashSet::<_>::from_iter(master.lines.plain(&rest));
        for id in rest {
            match lines.get(&id) {
                Some(number) => routes.entry(*number).or_default().push(id),
                None if not_brine.contains(&id) => plain.push(id),
                None => unreached.offline.push(id),
            }
        }
        let is_elsewhere = fellows.iter().any(|it| it.has_subscribers && it.number != member.number);
        is_heard = is_elsewhere || master.publisher.has_subscribers();
        let seated = HashSet::<_>::from_iter(seats.iter().map(|seat| &seat.minion));
        unreached.plain.extend(plain.iter().filter(|id| is_heard && !seated.contains(id)).cloned());
    }
    if !is_heard {
        unreached.offline.append(&mut plain);
    }
    let note = dict! {
        "job" => job,
        "lines" => routes.into_iter().map(|(number, ids)| (i64::from(number), ids)).collect::<Dict>(),
        "broadcast" => is_heard && broadcast.may_match_unseen || !plain.is_empty(),
        "only" => broadcast.can_filter.then_some(plain),
    };
    for (tag, data) in events {
        changes.push(Change::note(Topic::Announcement, cluster.announcement(tag, data)?));
    }
    changes.push(Change::note(Topic::Job, packed(&note)?));
    master.ledger.queue(changes)?().map(|()| unreached).map_err(|error| {
        Error::execution(format!(
            "{error}\nJob {jid} may have gone out. If so, salt-run jobs.list_job will find it."
        ))
    })
}

/// Sends this master's share of a job.
pub(super) fn deliver(
    master: &Master,
    cluster: &Cluster,
    note: &Dict,
    age: Duration,
    is_void: bool,
) -> Result<()> {
    let (job, lines): (Dict, Dict) = (field(note, "job")?, field(note, "lines")?);
    let jid: Jid = field(&job, "jid")?;
    let own = lines.get(&Value::from(i64::from(cluster.member.number)));
    let own: Vec<MinionId> = own.map(|ids| ids.to()).transpose()?.unwrap_or_default();
    let must_broadcast = note.flag("broadcast") && master.publisher.has_subscribers();
    if is_void || age > LATEST {
        if must_broadcast || !own.is_empty() {
            throttled!(
                warn,
                "Job {jid} was not sent from here: this master learnt of it {} s late",
                age.as_secs()
            );
        }
        return Ok(());
    }
    let Unreached { offline, plain } = master.lines.send(&jid, &job, &own);
    for id in offline.into_iter().chain(plain) {
        // The publisher had not yet heard that the line is gone.
        master.fire(&format!("brine/lost/{id}"), &dict! { "id" => id, "untaken" => list![&jid] });
    }
    if must_broadcast {
        master.publisher.send(&job, field::<Option<Vec<MinionId>>>(note, "only")?.as_deref())?;
    }
    Ok(())
}
