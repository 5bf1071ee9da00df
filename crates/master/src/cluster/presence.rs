//! Which minions are connected to which master.

use std::collections::{BTreeMap, HashMap};
use std::net::IpAddr;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use brine_config::MinionId;
use brine_store::postgres::Seat;
use brine_value::Result;

use super::{Cluster, RETRY};
use crate::log::throttled;
use crate::master::Master;

/// How soon the others learn of a change that nobody waits for.
const LOOK: Duration = Duration::from_secs(1);
/// Each look goes through all the minions, so a fleet that signs in is shown in batches.
const SHORTEST_PAUSE: Duration = Duration::from_millis(20);

/// The minions that are connected to any master, with their addresses.
pub(crate) fn everywhere(master: &Master) -> Result<BTreeMap<MinionId, IpAddr>> {
    let seats = master.cluster.as_ref().map(|cluster| cluster.member.seats_elsewhere(None)).transpose()?;
    let elsewhere =
        seats.into_iter().flatten().filter_map(|seat| Some((seat.minion, seat.address.parse().ok()?)));
    Ok(elsewhere.chain(master.present()).collect())
}

/// Keeps this master's rows in step with its connections.
pub(super) fn show(master: &Arc<Master>, cluster: &Cluster) {
    let mut shown = HashMap::new();
    loop {
        let mut began = Instant::now();
        let went_well = cluster.showings.serve(LOOK, || {
            began = Instant::now();
            let shown = show_changes(master, cluster, &mut shown).inspect_err(|error| {
                cluster.must_show_all.store(true, Ordering::Relaxed);
                throttled!(debug, "Could not tell the other masters who is connected: {error}");
            });
            shown.is_ok()
        });
        std::thread::sleep(if went_well {
            (began.elapsed() * 4).clamp(SHORTEST_PAUSE, RETRY)
        } else {
            RETRY
        });
    }
}

fn show_changes(
    master: &Master,
    cluster: &Cluster,
    shown: &mut HashMap<MinionId, (IpAddr, bool)>,
) -> Result<()> {
    let is_all = cluster.must_show_all.swap(false, Ordering::Relaxed);
    let has_subscribers = master.publisher.has_subscribers();
    let with_line = |(id, address)| {
        let has_line = master.lines.is_open(&id);
        (id, (address, has_line))
    };
    let now = HashMap::<_, _>::from_iter(master.present().into_iter().map(with_line));
    let changed = now.iter().filter(|(id, how)| is_all || shown.get(*id) != Some(how));
    let changed = Vec::from_iter(changed.map(|(id, (address, has_line))| Seat {
        minion: id.clone(),
        master: cluster.member.number,
        address: address.to_string(),
        has_line: *has_line,
    }));
    let gone = Vec::from_iter(shown.keys().filter(|id| !now.contains_key(*id)).map(MinionId::as_str));
    let is_same = cluster.has_shown_subscribers.load(Ordering::Relaxed) == has_subscribers;
    if is_all || !is_same || !changed.is_empty() || !gone.is_empty() {
        cluster.member.show(&changed, (!is_all).then_some(&gone), has_subscribers)?;
        cluster.has_shown_subscribers.store(has_subscribers, Ordering::Relaxed);
        *shown = now;
    }
    Ok(())
}
