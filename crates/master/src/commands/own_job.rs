//! The id of a job that a minion began itself, such as a scheduled one.

use brine_config::{Jid, MinionId};
use brine_os::digest::Algorithm;
use brine_store::Store;
use brine_store::postgres::is_away;
use brine_value::Result;

use crate::master::Master;

const MOST_TRIES: u32 = 8;

/// A Brine minion says what it calls the job. That always leads to the same id, so a result that is sent
/// twice is stored once. The id keeps the minion's second, and its microseconds are scattered, since
/// a fleet's cron jobs all start at the same moment.
pub(super) async fn id(master: &Master, minion: &MinionId, begun_as: Option<Jid>) -> Result<Jid> {
    let (store, minion) = (master.store.clone(), minion.clone());
    if let Some(own) = begun_as.filter(|own| own.time().is_some())
        && let Some(found) = master.pools.general.run(move || search(&store, minion, &own)).await?
    {
        return Ok(found);
    }
    if master.cluster.is_none() {
        return master.new_jid();
    }
    let options = master.options.clone();
    master.pools.general.run(move || brine_store::new_jid(&options)).await
}

/// It fails while the database is away, since another id would have the result stored twice.
fn search(store: &Store, minion: MinionId, own: &Jid) -> Result<Option<Jid>> {
    let digest = Algorithm::Sha256.digest(minion.as_bytes());
    let offset = digest.iter().take(3).fold(0, |number, byte| number << 8 | u32::from(*byte));
    let candidate = |turn| {
        let (second, micros) = (own.get(..14)?, own.get(14..20)?.parse::<u32>().ok()?);
        // A prime step, so that one try does not land on this minion's next job.
        Jid::new(&format!("{second}{:06}", (micros + offset + turn * 104_729) % 1_000_000)).ok()
    };
    for jid in (0..MOST_TRIES).filter_map(candidate) {
        match store.job(&jid) {
            Ok(taken) if taken.as_ref().is_none_or(|job| job.minions == [minion.clone()]) => {
                return Ok(Some(jid));
            }
            Err(error) if is_away(&error) => return Err(error),
            _ => {}
        }
    }
    Ok(None)
}
