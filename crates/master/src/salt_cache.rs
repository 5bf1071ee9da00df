//! Taking over the grains, pillar and mine that a Salt master has left in `cachedir`.
//!
//! Minions do not send them again just because their master is new. Until they did, `mine.get` would
//! find nothing, and a highstate would write that into the files that are made from it.

use std::fs;
use std::path::Path;
use std::time::SystemTime;

use brine_config::{MinionId, Options, opt};
use brine_store::{Change, DataKind, KeyState, Keys, Store};
use brine_value::{Dict, Error, Result};

/// Salt's files that are older than this one have been read, so what is dropped later stays dropped.
const MARK: &str = "brine.imported";

/// What cannot be read is logged, and the master starts without it.
pub(crate) fn take_over(options: &Options, store: &Store) {
    if let Err(error) = import(options, store) {
        tracing::error!("The grains, pillar and mine in Salt's cache were not taken over: {error}");
    }
}

fn import(options: &Options, store: &Store) -> Result<()> {
    let cachedir = options.get(opt::CACHEDIR);
    let has_cache = ["minions", "grains", "mine"].iter().any(|bank| cachedir.join(bank).is_dir());
    if !has_cache || !options.get(opt::MINION_DATA_CACHE) {
        return Ok(());
    }
    let (since, mut count) = (modified(&cachedir.join(MARK)), 0);
    let read = |relative: String| {
        let path = cachedir.join(relative);
        let found = (modified(&path) > since).then(|| read_dict(&path)).transpose();
        found.inspect_err(|error| tracing::warn!("Skipped in Salt's cache: {error}")).ok().flatten()
    };
    for id in Keys::new(options).list(KeyState::Accepted)? {
        // Salt 3008 has a folder for each kind, and earlier releases one for each minion.
        let data = read(format!("minions/{id}/data.p"));
        let [grains, pillar] = ["grains", "pillar"]
            .map(|kind| read(format!("{kind}/{id}.p")).or_else(|| data.as_ref()?.get_dict(kind)));
        let mine = read(format!("mine/{id}.p")).or_else(|| read(format!("minions/{id}/mine.p")));
        let changes = missing(store, &id, grains, pillar, mine)?;
        if !changes.is_empty() {
            store.write(&changes)?;
            count += 1;
        }
    }
    tracing::debug!("Took over the data of {count} minions from Salt's cache");
    brine_os::atomic::write(cachedir.join(MARK), "", 0o600)
}

/// What the store already has may be newer, as when other masters share it.
fn missing(
    store: &Store,
    id: &MinionId,
    grains: Option<Dict>,
    pillar: Option<Dict>,
    mine: Option<Dict>,
) -> Result<Vec<Change>> {
    let mut changes = Vec::new();
    // Salt stores whatever id a minion claims in its grains.
    grains.iter().for_each(|grains| drop(grains.insert("id", id)));
    for (kind, data) in [(DataKind::Grains, grains), (DataKind::Pillar, pillar)] {
        if let Some(data) = data
            && store.data(kind, id)?.is_none()
        {
            changes.push(Change::data(kind, id, &data)?);
        }
    }
    if let Some(mine) = mine
        && store.mine_of(id)?.is_empty()
    {
        changes.push(Change::mine(id, &mine, false)?);
    }
    Ok(changes)
}

fn modified(path: &Path) -> Option<SystemTime> {
    path.metadata().and_then(|file| file.modified()).ok()
}

fn read_dict(path: &Path) -> Result<Dict> {
    let packed = fs::read(path).map_err(|error| Error::io(&error, path))?;
    let data = brine_wire::msgpack::unpack_exact(&packed).and_then(|data| data.to());
    data.map_err(|error| error.context(path.display()))
}
