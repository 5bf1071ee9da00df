//! The id of a job that a minion began itself, such as a scheduled one.

use brine_config::{Jid, MinionId};
use brine_os::digest::Algorithm;

use crate::master::Master;

const MOST_TRIES: u32 = 8;

/// A Brine minion says what it calls the job. That always leads to the same id, so a result that is sent
/// twice is stored once. The id keeps the minion's second, and its microseconds are scattered, since
/// a fleet's cron jobs all start at the same moment.
pub(super) async fn id(master: &Master, minion: &MinionId, begun_as: Option<Jid>) -> Jid {
    let Some(own) = begun_as.filter(|own| own.time().is_some()) else { return master.publisher.new_jid() };
    let (store, minion) = (master.store.clone(), minion.clone());
    let digest = Algorithm::Sha256.digest(minion.as_bytes());
    let offset = digest.iter().take(3).fold(0, |number, byte| number << 8 | u32::from(*byte));
    let search = move || {
        let (second, micros) = (own.get(..14)?, own.get(14..20)?.parse::<u32>().ok()?);
        // A prime step, so that one try does not land on this minion's next job.
        let candidate =
            |turn| Jid::new(&format!("{second}{:06}", (micros + offset + turn * 104_729) % 1_000_000));
        let is_its_own = |job: brine_store::JobRecord| job.minions == [minion.clone()];
        (0..MOST_TRIES)
            .filter_map(|turn| candidate(turn).ok())
            .find(|jid| store.job(jid).is_ok_and(|taken| taken.is_none_or(is_its_own)))
    };
    let found = master.pools.general.run(move || Ok(search())).await;
    found.ok().flatten().unwrap_or_else(|| master.publisher.new_jid())
}
