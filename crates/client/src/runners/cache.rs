//! `cache.*`: what the master keeps of its minions, and banks of users' own data.

use std::path::{Path, PathBuf};
use std::{fs, io};

use brine_config::{MinionId, opt};
use brine_macros::runner;
use brine_store::{Change, DataKind, Store};
use brine_value::{Dict, Error, Result, Value, dict};
use brine_wire::msgpack;

use super::{Master, matching};
use crate::Publisher;

/// The banks that are tables of the store.
#[derive(Clone, Copy)]
pub(super) enum Kept {
    Data(DataKind),
    Mine,
}

pub(super) const PILLAR: Kept = Kept::Data(DataKind::Pillar);
const GRAINS: Kept = Kept::Data(DataKind::Grains);

impl Kept {
    fn named(bank: &str) -> Option<Self> {
        [("grains", GRAINS), ("pillar", PILLAR), ("mine", Self::Mine)]
            .into_iter()
            .find_map(|(name, kept)| (name == bank).then_some(kept))
    }

    fn of(self, store: &Store, minion: &MinionId) -> Result<Dict> {
        match self {
            Self::Data(kind) => store.data(kind, minion).map(Option::unwrap_or_default),
            Self::Mine => store.mine_of(minion).map(Dict::from_iter),
        }
    }

    pub(super) fn show(self, master: &Master, target: Option<Value>, kind: &str) -> Result<Dict> {
        let store = Store::existing(&master.options)?;
        let minions = match target {
            Some(target) => matching(&master.options, target, kind)?,
            None => self.holders(&store)?,
        };
        minions.iter().map(|minion| Ok((minion, self.of(&store, minion)?))).collect()
    }

    fn holders(self, store: &Store) -> Result<Vec<MinionId>> {
        let mut holders = Vec::new();
        for minion in store.known_minions()? {
            holders.extend((!self.of(store, &minion)?.is_empty()).then_some(minion));
        }
        holders.sort();
        Ok(holders)
    }

    fn removal(self, minion: &MinionId) -> Result<Change> {
        match self {
            Self::Data(kind) => Ok(Change::data_delete(kind, minion)),
            Self::Mine => Change::mine(minion, &Dict::new(), true),
        }
    }
}

fn write(master: &Master, changes: &[Change]) -> Result<bool> {
    Store::existing(&master.options)?.write(changes)?;
    // A master that is not running has no copy in memory.
    if let Err(error) = Publisher::new(&master.options).ask(&dict! { "cmd" => "_brine_reread" }) {
        tracing::debug!("The master was not told to read the store again: {error}");
    }
    Ok(true)
}

pub(super) fn clear(master: &Master, target: Option<Value>, kind: &str, what: &[Kept]) -> Result<bool> {
    let Some(target) = target else { return Ok(false) };
    let minions = matching(&master.options, target, kind)?;
    let removals = minions.iter().flat_map(|minion| what.iter().map(move |kept| kept.removal(minion)));
    write(master, &removals.collect::<Result<Vec<_>>>()?)
}

/// Returns the grains that each minion last sent.
#[runner("cache.grains", example = "'web*'")]
fn grains(master: &Master, tgt: Value, #[default("glob")] tgt_type: String) -> Result<Dict> {
    GRAINS.show(master, Some(tgt), &tgt_type)
}

/// Returns the pillar that each minion was last given.
#[runner("cache.pillar", example = "'web*'")]
fn pillar(master: &Master, tgt: Option<Value>, #[default("glob")] tgt_type: String) -> Result<Dict> {
    PILLAR.show(master, tgt, &tgt_type)
}

/// Returns all that each minion has in the mine.
#[runner("cache.mine", example = "'web*'")]
fn mine(master: &Master, tgt: Option<Value>, #[default("glob")] tgt_type: String) -> Result<Dict> {
    Kept::Mine.show(master, tgt, &tgt_type)
}

macro_rules! clearing {
    ($($(#[doc = $doc:literal])+ $function:ident: $name:literal => $what:expr;)+) => {$(
        $(#[doc = $doc])+
        #[runner($name, example = "'web*'")]
        fn $function(master: &Master, tgt: Option<Value>, #[default("glob")] tgt_type: String) -> Result<bool> {
            clear(master, tgt, &tgt_type, &$what)
        }
    )+};
}

clearing! {
    /// Forgets minions' grains until they next ask for pillar. Without a target it returns `False`.
    clear_grains: "cache.clear_grains" => [GRAINS];
    /// Forgets minions' pillar until they next ask for it. Without a target it returns `False`.
    clear_pillar: "cache.clear_pillar" => [PILLAR];
    /// Empties minions' part of the mine. Without a target it returns `False`.
    clear_mine: "cache.clear_mine" => [Kept::Mine];
    /// Forgets minions' grains, pillar and mine. Without a target it returns `False`.
    clear_all: "cache.clear_all" => [GRAINS, PILLAR, Kept::Mine];
}

/// Removes the function `clear_mine_func_flag` from minions' part of the mine.
#[runner("cache.clear_mine_func", example = "'web*' clear_mine_func_flag=network.ip_addrs")]
fn clear_mine_func(
    master: &Master,
    tgt: Option<Value>,
    #[default("glob")] tgt_type: String,
    clear_mine_func_flag: Option<String>,
) -> Result<bool> {
    let (Some(target), Some(function)) = (tgt, clear_mine_func_flag) else { return Ok(false) };
    let minions = matching(&master.options, target, &tgt_type)?;
    write(master, &minions.iter().map(|minion| Change::mine_delete(minion, &function)).collect::<Vec<_>>())
}

/// A bank's folder or a key's file, laid out as Salt's `localfs` cache has them.
fn locate(master: &Master, cachedir: Option<PathBuf>, bank: &str, key: Option<&str>) -> Result<PathBuf> {
    let below = |name: &str| {
        let path = brine_files::normalize(name).filter(|path| !path.is_empty());
        path.ok_or_else(|| Error::invocation(format!("{name:?} is not the name of a bank or a key")))
    };
    let folder = cachedir.unwrap_or_else(|| master.options.get(opt::CACHEDIR)).join(below(bank)?);
    key.map_or(Ok(folder.clone()), |key| Ok(folder.join(below(key)? + ".p")))
}

fn if_present<T>(result: io::Result<T>, path: &Path) -> Result<Option<T>> {
    match result {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        other => other.map(Some).map_err(|error| Error::io(&error, path)),
    }
}

/// Keeps `data` under `key` in a bank of the master's cache folder.
#[runner("cache.store", example = "deploys last 7")]
fn store(master: &Master, bank: String, key: String, data: Value, cachedir: Option<PathBuf>) -> Result<()> {
    if Kept::named(&bank).is_some() {
        return Err(Error::invocation(format!("Only minions fill the bank '{bank}'")));
    }
    let path = locate(master, cachedir, &bank, Some(&key))?;
    fs::create_dir_all(path.with_file_name("")).map_err(|error| Error::io(&error, &path))?;
    brine_os::atomic::write(&path, msgpack::pack(&data)?, 0o600)
}

/// Returns what a bank has under `key`, or `{}`.
#[runner("cache.fetch", example = "grains web1")]
fn fetch(master: &Master, bank: String, key: String, cachedir: Option<PathBuf>) -> Result<Value> {
    if let Some(kept) = Kept::named(&bank) {
        return kept.of(&Store::existing(&master.options)?, &MinionId::new(&key)?).map(Value::from);
    }
    let path = locate(master, cachedir, &bank, Some(&key))?;
    match if_present(fs::read(&path), &path)? {
        Some(packed) => msgpack::unpack_exact(&packed).map_err(|error| error.context(path.display())),
        None => Ok(Dict::new().into()),
    }
}

/// Lists the keys and the banks in a bank.
#[runner("cache.list", example = "grains")]
fn list(master: &Master, bank: String, cachedir: Option<PathBuf>) -> Result<Value> {
    if let Some(kept) = Kept::named(&bank) {
        return kept.holders(&Store::existing(&master.options)?).map(Value::from);
    }
    let folder = locate(master, cachedir, &bank, None)?;
    let entries = if_present(fs::read_dir(&folder), &folder)?.into_iter().flatten().flatten();
    let names = entries.filter_map(|entry| entry.file_name().into_string().ok());
    let mut names: Vec<_> = names.map(|name| name.strip_suffix(".p").unwrap_or(&name).to_owned()).collect();
    names.sort();
    Ok(names.into())
}

/// Removes `key` from a bank, or the whole bank. Returns `False` if it was not there.
#[runner("cache.flush", example = "deploys last")]
fn flush(master: &Master, bank: String, key: Option<String>, cachedir: Option<PathBuf>) -> Result<bool> {
    if let Some(kept) = Kept::named(&bank) {
        let mut holders = kept.holders(&Store::existing(&master.options)?)?;
        holders.retain(|minion| key.as_ref().is_none_or(|key| key == minion.as_str()));
        let removals = holders.iter().map(|minion| kept.removal(minion)).collect::<Result<Vec<_>>>()?;
        return Ok(!removals.is_empty() && write(master, &removals)?);
    }
    let path = locate(master, cachedir, &bank, key.as_deref())?;
    let removed = if key.is_some() { fs::remove_file(&path) } else { fs::remove_dir_all(&path) };
    Ok(if_present(removed, &path)?.is_some())
}
