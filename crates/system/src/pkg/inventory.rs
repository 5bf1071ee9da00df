//! What the package database says, read once and again only when its files have changed.

use std::collections::{BTreeMap, BTreeSet};
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;
use std::sync::Arc;

use brine_job::Job;
use brine_value::{Dict, Result, dict};
use parking_lot::Mutex;

/// Each name with its versions.
pub type Packages = BTreeMap<String, Vec<String>>;

#[derive(Default)]
pub struct Inventory {
    pub installed: Packages,
    /// Gone but for their configuration files, or marked to go.
    pub removed: Packages,
    /// Those of `installed` that are marked to be purged.
    pub purge_desired: Packages,
    /// dpkg's `install`, `hold`, `deinstall` or `purge`.
    pub selections: BTreeMap<String, String>,
}

/// A file's inode, size and time of change.
type Stamp = (u64, u64, i64, i64);

#[derive(Default)]
struct LastRead(Mutex<Option<(Vec<Stamp>, Arc<Inventory>)>>);

impl Inventory {
    /// The job's last reading, or a new one if the database's `files` are not as they were.
    pub fn cached(job: &Job, files: &[PathBuf], read: impl FnOnce() -> Result<Self>) -> Result<Arc<Self>> {
        // An empty file is a journal that a mere reader has opened.
        let stamps: Vec<Stamp> = files
            .iter()
            .filter_map(|file| file.metadata().ok().filter(|file| file.len() > 0))
            .map(|file| (file.ino(), file.len(), file.ctime(), file.ctime_nsec()))
            .collect();
        let last = job.context::<LastRead>();
        let mut last = last.0.lock();
        if let Some((_, inventory)) = last.as_ref().filter(|(then, _)| *then == stamps && !then.is_empty()) {
            return Ok(inventory.clone());
        }
        let inventory = Arc::new(read()?);
        *last = Some((stamps, inventory.clone()));
        Ok(inventory)
    }

    pub fn versions(&self, name: &str) -> &[String] {
        self.installed.get(name).map_or(&[], Vec::as_slice)
    }

    pub fn has(&self, name: &str) -> bool {
        self.installed.contains_key(name)
    }
}

/// Adds a version, keeping the list sorted and without repeats.
pub fn add(packages: &mut Packages, name: &str, version: &str) {
    let versions = packages.entry(name.to_owned()).or_default();
    if let Err(place) = versions.binary_search_by(|known| known.as_str().cmp(version)) {
        versions.insert(place, version.to_owned());
    }
}

/// One package's `old` and `new` versions.
pub fn change(old: &Packages, new: &Packages, name: &str) -> Dict {
    let shown =
        |packages: &Packages| packages.get(name).map(|versions| versions.join(",")).unwrap_or_default();
    dict! { "old" => shown(old), "new" => shown(new) }
}

pub fn changes(old: &Packages, new: &Packages) -> Dict {
    let names: BTreeSet<_> =
        old.keys().chain(new.keys()).filter(|name| old.get(*name) != new.get(*name)).collect();
    names.into_iter().map(|name| (name, change(old, new, name))).collect()
}
