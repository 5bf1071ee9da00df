//! Which minions are connected: those that have proved themselves on a connection that is open.

use std::collections::{BTreeMap, HashSet};
use std::net::IpAddr;
use std::sync::Arc;

use brine_config::MinionId;
use parking_lot::Mutex;

#[derive(Default)]
pub(crate) struct Presence(Mutex<BTreeMap<MinionId, Seen>>);

struct Seen {
    connections: usize,
    address: IpAddr,
    /// Whether the newest of those connections is Salt's.
    is_salt: bool,
}

impl Presence {
    /// Leaves those that are not connected as Salt minions.
    pub(crate) fn drop_salt(&self, ids: &mut Vec<MinionId>) {
        let present = self.0.lock();
        ids.retain(|id| !present.get(id).is_some_and(|seen| seen.is_salt));
    }

    pub(crate) fn all(&self) -> BTreeMap<MinionId, IpAddr> {
        self.0.lock().iter().map(|(id, seen)| (id.clone(), seen.address)).collect()
    }

    /// Whether `id` may be connected when at most `most` minions may be.
    pub(crate) fn has_room(&self, id: &MinionId, most: usize) -> bool {
        let present = self.0.lock();
        present.len() < most || present.contains_key(id)
    }
}

/// The far end of one connection. The minions behind it are present for as long as it lives.
pub(crate) struct Peer {
    pub(crate) address: IpAddr,
    presence: Arc<Presence>,
    proved: HashSet<MinionId>,
}

impl Peer {
    pub(crate) fn new(address: IpAddr, presence: Arc<Presence>) -> Self {
        Self { address: address.to_canonical(), presence, proved: HashSet::new() }
    }

    pub(crate) fn has_proved(&mut self, id: &MinionId, is_salt: bool) {
        if self.proved.insert(id.clone()) {
            let mut present = self.presence.0.lock();
            let connections = present.get(id).map_or(1, |seen| seen.connections + 1);
            present.insert(id.clone(), Seen { connections, address: self.address, is_salt });
        }
    }
}

impl Drop for Peer {
    fn drop(&mut self) {
        let mut present = self.presence.0.lock();
        for id in &self.proved {
            match present.get_mut(id) {
                Some(seen) if seen.connections > 1 => seen.connections -= 1,
                _ => drop(present.remove(id)),
            }
        }
    }
}
