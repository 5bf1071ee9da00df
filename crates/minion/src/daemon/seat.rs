//! The minion as one master sees it.
//!
//! A plain list of masters is served all at once, each from a seat of its own with its own pillar
//! and spool. With `master_type: failover` one seat moves between them.

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use brine_config::{Jid, Options, opt};
use brine_value::{Result, dict};
use brine_wire::crypto::sha256_hex;
use parking_lot::Mutex;
use tokio::sync::{Notify, watch};

use super::spool::{Slot, Spool};
use crate::minion::Minion;

pub struct Seat {
    pub minion: Arc<Minion>,
    pub spool: Arc<Spool>,
    /// Notified when there may be returns to deliver, and a master to take them.
    pub wake_courier: Notify,
    /// Set once it has signed in and has its pillar.
    pub is_ready: watch::Sender<bool>,
    /// Set once it or one of its siblings runs the schedule and the beacons.
    pub duties_taken: Arc<AtomicBool>,
    pub has_siblings: bool,
    /// The last `minion_jid_queue_hwm` jobs of all its siblings, since two names may be one master.
    recent: Arc<Mutex<VecDeque<Jid>>>,
}

impl Seat {
    pub fn all(options: &Options) -> Result<Vec<Arc<Self>>> {
        let (masters, cachedir) = (options.get(opt::MASTER), options.get(opt::CACHEDIR));
        let is_local = options.get(opt::FILE_CLIENT) == "local" && !options.get(opt::USE_MASTER_WHEN_LOCAL);
        let has_siblings = masters.len() > 1 && options.get(opt::MASTER_TYPE) == "str" && !is_local;
        let recent = Arc::<Mutex<_>>::default();
        let duties_taken = Arc::<AtomicBool>::default();
        let seat = |options: Options, spool: &str| {
            let (minion, spool) = (Minion::new(options)?, Spool::new(cachedir.join(spool)));
            Ok(Arc::new(Self {
                minion,
                spool,
                wake_courier: Notify::new(),
                is_ready: watch::Sender::new(false),
                duties_taken: duties_taken.clone(),
                has_siblings,
                recent: recent.clone(),
            }))
        };
        if !has_siblings {
            return Ok(vec![seat(options.clone(), "returns")?]);
        }
        let seat_for = |master: &String| {
            let own =
                options.with(&dict! { opt::MASTER.name => master, "master_list" => masters.clone() })?;
            seat(own, &format!("returns-{:.16}", sha256_hex(master.as_bytes())))
        };
        masters.iter().map(seat_for).collect()
    }

    /// The place for a job's result. `None` if the job has been here before, even before a restart.
    pub fn admit(&self, jid: &Jid) -> Option<Slot> {
        let mut recent = self.recent.lock();
        if recent.contains(jid) {
            return None;
        }
        recent.truncate(self.minion.options().get(opt::MINION_JID_QUEUE_HWM).saturating_sub(1));
        recent.push_front(jid.clone());
        self.spool.hold(jid).filter(Slot::is_empty)
    }
}
