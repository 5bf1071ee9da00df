//! Which minions a target means: accepted keys and cached data, held in memory.

use std::collections::HashMap;
use std::sync::Arc;

use brine_config::MinionId;
use brine_store::{DataKind, KeyState, Keys, Stamp, Store};
use brine_target::{Needs, Target};
use brine_value::{Dict, Result};
use parking_lot::{Mutex, RwLock, RwLockReadGuard, RwLockWriteGuard};

pub(crate) struct Roster {
    keys: Arc<Keys>,
    store: Arc<Store>,
    accepted: Mutex<Listing>,
    grains: Cache,
    pillar: Cache,
}

#[derive(Default)]
struct Listing {
    ids: Arc<[MinionId]>,
    good_for: Option<Stamp>,
}

/// One entry for each accepted key at most. It is read from the store when a target first needs
/// it, so a fleet that never targets by pillar never holds any.
type Cache = RwLock<Cached>;
type Cached = Option<HashMap<MinionId, Dict>>;

impl Roster {
    pub(crate) fn new(keys: Arc<Keys>, store: Arc<Store>) -> Self {
        Self { keys, store, accepted: Mutex::default(), grains: Cache::default(), pillar: Cache::default() }
    }

    /// The accepted ids as they are now, sorted. Costs one `stat` while nothing changes.
    pub(crate) fn accepted(&self) -> Result<Arc<[MinionId]>> {
        let good_for = self.keys.list_stamp();
        let mut listing = self.accepted.lock();
        if good_for.is_none() || good_for != listing.good_for {
            let ids: Arc<[_]> = self.keys.list(KeyState::Accepted)?.into();
            if ids != listing.ids {
                // A key that returns may bring stored data with it, and one that leaves must not.
                self.forget();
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
        let grains = needs.grains.then(|| self.loaded(DataKind::Grains)).transpose()?;
        let pillar = needs.pillar.then(|| self.loaded(DataKind::Pillar)).transpose()?;
        let matches = |id: &&MinionId| {
            let [grains, pillar] = [&grains, &pillar]
                .map(|cache| cache.as_ref().and_then(|all| all.as_ref()?.get(*id)).unwrap_or(&empty));
            target.matches(id, grains, pillar)
        };
        Ok(candidates.iter().filter(matches).cloned().collect())
    }

    /// Whether any of `ids` has none of the data that a target needs, and so might match it unseen.
    pub(crate) fn any_is_unknown(&self, needs: Needs, ids: &[MinionId]) -> Result<bool> {
        let lacks = |is_needed: bool, kind| -> Result<bool> {
            let is_missing = |all: &HashMap<_, _>| ids.iter().any(|id| !all.contains_key(id));
            Ok(is_needed && !ids.is_empty() && self.loaded(kind)?.as_ref().is_none_or(is_missing))
        };
        Ok(lacks(needs.grains, DataKind::Grains)? || lacks(needs.pillar, DataKind::Pillar)?)
    }

    /// Takes note of data that is already in the store. It must not be changed afterwards.
    pub(crate) fn update(&self, kind: DataKind, id: &MinionId, data: Dict) {
        if let Some(all) = self.cache(kind).write().as_mut() {
            all.insert(id.clone(), data);
        }
    }

    /// Has grains and pillar read from the store again when they are next needed.
    pub(crate) fn forget(&self) {
        *self.grains.write() = None;
        *self.pillar.write() = None;
    }

    fn cache(&self, kind: DataKind) -> &Cache {
        if kind == DataKind::Pillar { &self.pillar } else { &self.grains }
    }

    fn loaded(&self, kind: DataKind) -> Result<RwLockReadGuard<'_, Cached>> {
        let cached = self.cache(kind).read();
        if cached.is_some() {
            return Ok(cached);
        }
        drop(cached);
        let mut cache = self.cache(kind).write();
        if cache.is_none() {
            *cache = Some(self.store.all_data(kind)?.into_iter().collect());
        }
        Ok(RwLockWriteGuard::downgrade(cache))
    }
}
