//! A roll call of minions on several masters. A call's number is that of its note, so it means the
//! same on all of them.

use std::collections::{HashMap, HashSet};
use std::sync::atomic::{AtomicI64, Ordering};
use std::sync::mpsc;
use std::time::{Duration, Instant};

use brine_config::{Jid, MinionId};
use brine_store::postgres::{AWAY, Note, Topic};
use brine_value::{Dict, Error, Result, dict};
use brine_wire::message::{Standing, field};
use parking_lot::Mutex;

use super::{Cluster, packed, tell};
use crate::lines;
use crate::master::Master;

/// How long the other masters have to answer. The minions of one that does not count as quiet.
const PATIENCE: Duration = Duration::from_secs(2);
/// The same for this master's own feed.
const OWN_PATIENCE: Duration = Duration::from_secs(15);

/// The calls that are under way here: one for each thread that serves clients, at most.
#[derive(Default)]
pub(super) struct Calls {
    last: AtomicI64,
    open: Mutex<HashMap<i64, mpsc::Sender<(i32, Dict)>>>,
}

/// Gives the call's number if one was made, and how each minion stands.
pub(crate) fn call_everywhere(
    master: &Master,
    cluster: &Cluster,
    ids: &[MinionId],
    (jid, since, is_call): (Option<&Jid>, Option<u64>, bool),
) -> Result<(Option<u64>, Dict)> {
    let (member, own) = (&cluster.member, cluster.member.number);
    let mut seats = member.seats_elsewhere(Some(ids))?;
    seats.retain(|seat| seat.has_line);
    let mut silent = HashSet::<_>::from_iter(seats.iter().map(|seat| seat.master).chain([own]));
    let (token, (sender, answers)) = (cluster.calls.last.fetch_add(1, Ordering::Relaxed), mpsc::channel());
    let question = dict! {
        "token" => token, "masters" => Vec::from_iter(silent.iter().map(|number| i64::from(*number))),
        "ids" => Vec::from_iter(ids), "jid" => jid, "since" => since, "call" => is_call,
    };

    cluster.calls.open.lock().insert(token, sender);
    let (asked, began, mut heard) = (tell(master, Topic::RollCall, &question), Instant::now(), Vec::new());
    while asked.is_ok() && !silent.is_empty() {
        let patience = if silent.contains(&own) { OWN_PATIENCE } else { PATIENCE };
        let Ok((from, answer)) = answers.recv_timeout(patience.saturating_sub(began.elapsed())) else {
            break;
        };
        silent.remove(&from);
        heard.push(answer);
    }
    cluster.calls.open.lock().remove(&token);
    asked?;
    if silent.contains(&own) {
        return Err(Error::execution(format!("{AWAY}: a roll call got no answer")));
    }

    let quiet = seats.iter().filter(|seat| silent.contains(&seat.master));
    let mut best = HashMap::<_, _>::from_iter(quiet.map(|seat| (seat.minion.clone(), Standing::Quiet)));
    let mut call = None;
    for answer in heard {
        call = field(&answer, "call")?;
        for (id, standing) in field::<Dict>(&answer, "minions")?.entries().iter() {
            let known = best.entry(id.to()?).or_insert(Standing::Offline);
            *known = standing.to::<Standing>()?.max(*known);
        }
    }
    let plain = master.lines.plain(ids);
    let is_elsewhere =
        || Ok::<_, Error>(member.fellows()?.iter().any(|it| it.has_subscribers && it.number != own));
    if !plain.is_empty() && (master.publisher.has_subscribers() || is_elsewhere()?) {
        plain.into_iter().for_each(|id| _ = best.entry(id).or_insert(Standing::Plain));
    }
    Ok((call, ids.iter().map(|id| (id, best.get(id).copied().unwrap_or(Standing::Offline))).collect()))
}

/// Answers for the minions that have a line here.
pub(super) fn answer(master: &Master, cluster: &Cluster, note: &Note, question: &Dict) -> Result<()> {
    let own = cluster.member.number;
    if note.age > OWN_PATIENCE || !field::<Vec<i64>>(question, "masters")?.contains(&own.into()) {
        return Ok(());
    }
    let (jid, call): (Option<Jid>, _) =
        (field(question, "jid")?, question.flag("call").then_some(note.number as u64));
    let ids: Vec<MinionId> = field(question, "ids")?;
    let standings = lines::standings(master, &ids, jid.as_ref(), field(question, "since")?, call);
    let here = ids
        .iter()
        .zip(standings)
        .filter_map(|(id, standing)| Some((id, standing.filter(|it| *it != Standing::Offline)?)));
    let answer = dict! {
        "to" => i64::from(note.origin), "token" => question.get("token"), "call" => call, "minions" => here.collect::<Dict>(),
    };
    if note.origin == own {
        hear(cluster, own, &answer)
    } else {
        packed(&answer).map(|body| cluster.post(Topic::RollAnswer, body))
    }
}

pub(super) fn hear(cluster: &Cluster, from: i32, answer: &Dict) -> Result<()> {
    if field::<i64>(answer, "to")? == i64::from(cluster.member.number)
        && let Some(caller) = cluster.calls.open.lock().get(&field(answer, "token")?)
    {
        // It fails only if the caller has just given up.
        _ = caller.send((from, answer.clone()));
    }
    Ok(())
}
