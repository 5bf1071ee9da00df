//! What one master does for all: striking off those that have died, and pruning the log.

use std::sync::Arc;
use std::time::{Duration, Instant};

use brine_store::postgres::Duty;
use brine_value::{Result, dict, list};

use super::Cluster;
use crate::log::throttled;
use crate::master::Master;

const LOOK: Duration = Duration::from_secs(1);
const BETWEEN_PRUNINGS: Duration = Duration::from_secs(10);
/// After the database was away, how long the others have to find it again.
const GRACE: Duration = Duration::from_secs(5);

pub(super) fn run(master: &Arc<Master>, cluster: &Cluster) {
    let mut pruned: Option<Instant> = None;
    loop {
        std::thread::sleep(LOOK);
        if !cluster.has(Duty::Upkeep)
            || cluster.back_since.lock().is_some_and(|since| since.elapsed() < GRACE)
        {
            continue;
        }
        let mut done = strike_off_the_dead(master, cluster);
        if pruned.is_none_or(|pruned| pruned.elapsed() >= BETWEEN_PRUNINGS) {
            (done, pruned) = (done.and(cluster.member.prune()), Some(Instant::now()));
        }
        if let Err(error) = done {
            throttled!(warn, "Upkeep failed: {error}");
        }
    }
}

fn strike_off_the_dead(master: &Master, cluster: &Cluster) -> Result<()> {
    let member = &cluster.member;
    let fellows = member.fellows()?;
    // Without a session of its own, it has lost the duty and has yet to hear of it.
    if !fellows.iter().any(|fellow| fellow.number == member.number && fellow.is_alive) {
        return Ok(());
    }
    for dead in fellows.iter().filter(|fellow| !fellow.is_alive) {
        let Some(seats) = member.strike_off(dead.number)? else { continue };
        tracing::info!("The master {} has gone", dead.id);
        master.fire("brine/master/lost", &dict! { "master" => &dead.id });
        for id in seats.into_iter().filter(|seat| seat.has_line).map(|seat| seat.minion) {
            master.fire(&format!("brine/lost/{id}"), &dict! { "id" => id, "untaken" => list![] });
        }
    }
    Ok(())
}
