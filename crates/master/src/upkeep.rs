//! What the master does by the clock: rotation, expiry and presence events.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use brine_config::{MinionId, opt};
use brine_store::postgres::Duty;
use brine_store::{Change, retention};
use brine_value::{List, Result, dict};
use parking_lot::Mutex;
use tokio::time::{MissedTickBehavior, interval};

use crate::log::throttled;
use crate::master::Master;
use crate::{cluster, publish};

const ROTATION_CHECK: Duration = Duration::from_secs(1);
const SHORTEST_LOOP: Duration = Duration::from_millis(100);
/// How many jobs expire in one transaction, so that returns are not held up.
const EXPIRY_BATCH: u32 = 50;

pub(crate) async fn run(master: Arc<Master>) {
    tokio::spawn(load_roster(master.clone()));
    let mut rotation = interval(ROTATION_CHECK);
    let mut chores = interval(master.options.get(opt::LOOP_INTERVAL).max(SHORTEST_LOOP));
    rotation.set_missed_tick_behavior(MissedTickBehavior::Delay);
    chores.set_missed_tick_behavior(MissedTickBehavior::Delay);
    let present = Arc::new(Mutex::new(BTreeSet::new()));
    loop {
        let is_for_chores = tokio::select! {
            _ = rotation.tick() => false,
            _ = chores.tick() => true,
        };
        let (shared, present) = (master.clone(), present.clone());
        let chore = move || match is_for_chores {
            true => announce_presence(&shared, &mut present.lock()).and(expire(&shared)),
            false => rotate_if_due(&shared),
        };
        if let Err(error) = master.pools.general.run(chore).await {
            throttled!(error, "Upkeep failed: {error}");
        }
    }
}

/// So that the first target after a start need not wait for the store.
async fn load_roster(master: Arc<Master>) {
    let shared = master.clone();
    if master.options.get(opt::MINION_DATA_CACHE)
        && let Err(error) = master.pools.general.run(move || shared.roster.load()).await
    {
        tracing::warn!("Could not read the minions' grains and pillar: {error}");
    }
}

/// Also called before each job, so that a minion whose key was just deleted cannot read it.
pub(crate) fn rotate_if_due(master: &Master) -> Result<()> {
    let lifetime = master.options.get(opt::PUBLISH_SESSION);
    let rotated = master.publisher.rotate_if(|epoch| {
        let asked = master.keys.take_rotation_request().inspect_err(|error| throttled!(error, "{error}"));
        asked.unwrap_or(false) || !lifetime.is_zero() && epoch.began.elapsed() >= lifetime
    })?;
    if rotated {
        tracing::info!("Rotated the publish key");
        master.lines.sweep(&master.roster.accepted()?);
        master.fire("key", &dict! { "rotate_aes_key" => true });
        if master.options.get(opt::PING_ON_ROTATE) {
            publish::ping_everyone(master)?;
        }
    }
    Ok(())
}

fn expire(master: &Master) -> Result<()> {
    master.sessions.drop_expired();
    let Some(kept) = retention(&master.options) else { return Ok(()) };
    master.job_files.expire(kept);
    let before = jiff::Timestamp::now().as_second().saturating_sub_unsigned(kept.as_secs());
    while master.store.has_job_before(before)? {
        master.ledger.queue(vec![Change::expire(before, EXPIRY_BATCH)])?()?;
    }
    Ok(())
}

fn announce_presence(master: &Master, last: &mut BTreeSet<MinionId>) -> Result<()> {
    if !master.options.get(opt::PRESENCE_EVENTS) {
        return Ok(());
    }
    let before = std::mem::replace(last, cluster::present(master)?.into_keys().collect());
    if master.cluster.as_ref().is_some_and(|cluster| !cluster.has(Duty::Upkeep)) {
        return Ok(());
    }
    if *last != before {
        let (new, lost): (List, List) =
            (last.difference(&before).collect(), before.difference(last).collect());
        master.fire("salt/presence/change", &dict! { "new" => new, "lost" => lost });
    }
    master.fire("salt/presence/present", &dict! { "present" => last.iter().collect::<List>() });
    Ok(())
}
