//! Which minions a target means: accepted keys and cached data, held in memory.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use brine_config::MinionId;
use brine_store::{DataKind, KeyState, Keys, Stamp, Store};
use brine_target::{Needs, Target};
use brine_value::{Dict, Result};
use parking_lot::{Mutex, RwLock, RwLockReadGuard, RwLockWriteGuard};

use crate::table::Table;

/// Past this many bytes, more pillar is held only once a target needs it.
const PILLAR_UNASKED: usize = 16 << 20;
/// How many minions' data is read, and so is unpacked, at one time.
const BATCH: usize = 64;

pub(crate) struct Roster {
    keys: Arc<Keys>,
    store: Arc<Store>,
    accepted: Mutex<Listing>,
    /// Each has a row for each accepted key at most.
    grains: RwLock<Table>,
    pillar: RwLock<Table>,
}

#[derive(Default)]
struct Listing {
    ids: Arc<[MinionId]>,
    good_for: Option<Stamp>,
}

impl Roster {
    pub(crate) fn new(keys: Arc<Keys>, store: Arc<Store>) -> Self {
        Self { keys, store, accepted: Mutex::default(), grains: RwLock::default(), pillar: RwLock::default() }
    }

    /// The accepted ids as they are now, sorted. Costs one `stat` while nothing changes.
    pub(crate) fn accepted(&self) -> Result<Arc<[MinionId]>> {
        let good_for = self.keys.list_stamp();
        let mut listing = self.accepted.lock();
        if good_for.is_none() || good_for != listing.good_for {
            let ids: Arc<[_]> = self.keys.list(KeyState::Accepted)?.into();
            if ids != listing.ids {
                // A key that returns may bring stored data with it, and one that leaves must not.
                let [now, before] = [&ids, &listing.ids].map(|ids| HashSet::<_>::from_iter(ids.iter()));
                now.symmetric_difference(&before).for_each(|id| self.forget_minion(id));
            }
            *listing = Listing { ids, good_for };
        }
        Ok(listing.ids.clone())
    }

    pub(crate) fn resolve(&self, target: &Target) -> Result<Vec<MinionId>> {
        self.select(target, &self.accepted()?)
    }

    /// Those of `candidates` that the target matches. One with no cached data has empty data.
    pub(crate) fn select(&self, target: &Target, candidates: &[MinionId]) -> Result<Vec<MinionId>> {
        let (needs, empty) = (target.needs(), Dict::new());
        let mut selected = Vec::new();
        let mut left = candidates;
        // Nearly always all are in memory, and one pass does it.
        for is_loading in [false, true] {
            let table = |kind| self.loaded(kind, if is_loading { left } else { &[] });
            let grains = needs.grains.then(|| table(DataKind::Grains)).transpose()?;
            let pillar = needs.pillar.then(|| table(DataKind::Pillar)).transpose()?;
            let mut grains = grains.as_ref().map(|table| table.view(target.grain_keys()));
            let mut pillar = pillar.as_ref().map(|table| table.view(target.pillar_keys()));
            while let [id, rest @ ..] = left {
                if left.len().is_multiple_of(BATCH) {
                    grains.iter().chain(&pillar).for_each(|view| view.look_ahead(&left[..BATCH]));
                }
                let grains = grains.as_mut().map_or(Ok(Some(&empty)), |view| view.of(id))?;
                let pillar = pillar.as_mut().map_or(Ok(Some(&empty)), |view| view.of(id))?;
                let Some((grains, pillar)) = grains.zip(pillar) else { break };
                if target.matches(id, grains, pillar) {
                    selected.push(id.clone());
                }
                left = rest;
            }
        }
        Ok(selected)
    }

    /// Reads what is kept in memory unasked, a few minions at a time so that nobody waits for long.
    pub(crate) fn load(&self) -> Result<()> {
        for kind in [DataKind::Grains, DataKind::Pillar] {
            for ids in self.accepted()?.chunks(BATCH) {
                if !has_room(kind, &*self.loaded(kind, ids)?) {
                    break;
                }
            }
        }
        Ok(())
    }

    /// Whether any of `ids` has none of the data that a target needs, and so might match it unseen.
    pub(crate) fn any_is_unknown(&self, needs: Needs, ids: &[MinionId]) -> Result<bool> {
        let lacks =
            |kind| self.loaded(kind, ids).map(|table| ids.iter().any(|id| table.has(id) != Some(true)));
        Ok(needs.grains && lacks(DataKind::Grains)? || needs.pillar && lacks(DataKind::Pillar)?)
    }

    /// Whether the store has any grain of the minion. They are in memory before a target needs them.
    pub(crate) fn reread_grains(&self, id: &MinionId) -> Result<bool> {
        self.grains.write().remove(id);
        Ok(self.loaded(DataKind::Grains, std::slice::from_ref(id))?.is_filled(id))
    }

    /// Takes note of data that is already in the store.
    pub(crate) fn update(&self, kind: DataKind, id: &MinionId, data: Dict) {
        let mut table = self.table(kind).write();
        if has_room(kind, &table) || table.has(id).is_some() {
            // If this fails, the store is asked when the data is needed.
            _ = table.insert(id, Some(&data));
        }
    }

    /// Has grains and pillar read from the store again when they are next needed.
    pub(crate) fn forget(&self) {
        *self.grains.write() = Table::default();
        *self.pillar.write() = Table::default();
    }

    pub(crate) fn forget_minion(&self, id: &MinionId) {
        self.grains.write().remove(id);
        self.pillar.write().remove(id);
    }

    fn table(&self, kind: DataKind) -> &RwLock<Table> {
        if kind == DataKind::Pillar { &self.pillar } else { &self.grains }
    }

    /// The table, with whatever the store has of `ids`.
    fn loaded(&self, kind: DataKind, ids: &[MinionId]) -> Result<RwLockReadGuard<'_, Table>> {
        let table = self.table(kind).read();
        if ids.iter().all(|id| table.has(id).is_some()) {
            return Ok(table);
        }
        drop(table);
        // The store is read under the lock, so that nothing older replaces an update.
        let mut table = self.table(kind).write();
        let missing = Vec::from_iter(ids.iter().filter(|id| table.has(id).is_none()).cloned());
        for some in missing.chunks(BATCH) {
            let stored = HashMap::<_, _>::from_iter(self.store.data_of(kind, some)?);
            some.iter().try_for_each(|id| table.insert(id, stored.get(id)))?;
        }
        Ok(RwLockWriteGuard::downgrade(table))
    }
}

fn has_room(kind: DataKind, table: &Table) -> bool {
    kind == DataKind::Grains || table.bytes < PILLAR_UNASKED
}
