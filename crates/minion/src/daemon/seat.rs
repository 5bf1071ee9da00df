//! The minion as one master sees it.
//!
//! A plain list of masters is served all at once, each from a seat of its own with its own pillar
//! and spool. With `master_type: failover` one seat moves between them.

use std::sync::Arc;

use brine_config::{Options, opt};
use brine_value::{Result, dict};
use brine_wire::crypto::sha256_hex;
use tokio::sync::Notify;

use super::spool::Spool;
use crate::minion::Minion;

pub struct Seat {
    pub minion: Arc<Minion>,
    pub spool: Arc<Spool>,
    /// Notified when there may be returns to deliver, and a master to take them.
    pub wake_courier: Notify,
    /// Notified when it has signed in and has its pillar.
    pub ready: Notify,
    pub has_siblings: bool,
}

impl Seat {
    pub fn all(options: &Options) -> Result<Vec<Arc<Self>>> {
        let (masters, cachedir) = (options.get(opt::MASTER), options.get(opt::CACHEDIR));
        let is_local = options.get(opt::FILE_CLIENT) == "local" && !options.get(opt::USE_MASTER_WHEN_LOCAL);
        let has_siblings = masters.len() > 1 && options.get(opt::MASTER_TYPE) == "str" && !is_local;
        let seat = |options: Options, spool: &str| {
            let (minion, spool) = (Minion::new(options)?, Spool::new(cachedir.join(spool)));
            Ok(Arc::new(Self {
                minion,
                spool,
                wake_courier: Notify::new(),
                ready: Notify::new(),
                has_siblings,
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
}
