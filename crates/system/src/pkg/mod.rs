//! `pkg`: the host's packages. The functions are written once, over a provider for each system.

mod apt;

use std::cmp::Ordering;
use std::collections::BTreeMap;
use std::sync::Arc;

use brine_job::{Job, function};
use brine_text::fnmatch;
use brine_value::{Dict, Error, Result, Value};

use crate::arguments::warn_of_unused;

/// Each name with its versions, sorted.
pub type Packages = BTreeMap<String, Vec<String>>;

/// What the package database says.
#[derive(Default)]
pub struct Inventory {
    pub installed: Packages,
    /// Gone but for their configuration files, or marked to go.
    pub removed: Packages,
    /// Installed, and marked to be purged.
    pub purge_desired: Packages,
}

/// One package system.
pub trait Provider: Sync {
    /// Salt's name for it.
    fn name(&self) -> &'static str;

    fn inventory(&self, job: &Job) -> Result<Arc<Inventory>>;

    /// `None` if either is not a version.
    fn compare(&self, left: &str, right: &str) -> Option<Ordering>;

    fn repositories(&self) -> Result<Dict>;
}

pub fn provider(job: &Job) -> Result<&'static dyn Provider> {
    match job.identity().grains().get("os_family").unwrap_or_default().to_string().as_str() {
        "Debian" => Ok(&apt::Apt),
        family => Err(Error::execution(format!("pkg is not implemented for the os_family '{family}'"))),
    }
}

fn shown(versions: &[String], as_list: bool) -> Value {
    if as_list { versions.to_vec().into() } else { versions.join(",").into() }
}

/// Arguments that callers pass to every `pkg` function, and that say nothing about what is installed.
fn check_rest(function: &str, kwargs: &Dict) {
    for name in ["use_context", "saltenv", "refresh", "fromrepo"] {
        kwargs.remove(name);
    }
    warn_of_unused(function, kwargs);
}

/// Lists the installed packages with their versions; or with `removed`, those that left only their
/// configuration; or with `purge_desired`, those that are marked to be purged.
#[function("pkg.list_pkgs")]
fn list_pkgs(
    job: &Job,
    #[default(false)] versions_as_list: bool,
    #[default(false)] removed: bool,
    #[default(false)] purge_desired: bool,
    #[kwargs] kwargs: Dict,
) -> Result<Dict> {
    check_rest("pkg.list_pkgs", &kwargs);
    let inventory = provider(job)?.inventory(job)?;
    let lists: &[&Packages] = match (removed, purge_desired) {
        (true, _) => &[&inventory.removed],
        (_, true) => &[&inventory.purge_desired],
        _ => &[&inventory.purge_desired, &inventory.installed],
    };
    Ok(lists
        .iter()
        .copied()
        .flatten()
        .map(|(name, versions)| (name, shown(versions, versions_as_list)))
        .collect())
}

/// Returns a package's installed version, or `''`. Several names, or one with a `*`, give a dictionary.
#[function("pkg.version", example = "bash")]
fn version(
    job: &Job,
    #[args] names: Vec<String>,
    #[default(false)] versions_as_list: bool,
    #[kwargs] kwargs: Dict,
) -> Result<Value> {
    check_rest("pkg.version", &kwargs);
    let inventory = provider(job)?.inventory(job)?;
    let Inventory { installed, purge_desired, .. } = &*inventory;
    let found = Dict::new();
    for name in &names {
        if name.contains('*') {
            for (name, versions) in
                purge_desired.iter().chain(installed).filter(|(known, _)| fnmatch::matches(known, name))
            {
                found.insert(name, shown(versions, versions_as_list));
            }
        } else {
            let versions = installed.get(name).or_else(|| purge_desired.get(name));
            found.insert(name, shown(versions.map_or(&[], Vec::as_slice), versions_as_list));
        }
    }
    let only = names.first().filter(|_| found.len() == 1 && !names.iter().any(|name| name.contains('*')));
    Ok(only.and_then(|name| found.get(name)).unwrap_or_else(|| found.into()))
}

/// Returns -1, 0 or 1 as the first version is older than the second, the same, or newer; `None` if
/// either is not a version.
#[function("pkg.version_cmp", example = "1.2-1 1.10-1")]
fn version_cmp(
    job: &Job,
    pkg1: Value,
    pkg2: Value,
    #[default(false)] ignore_epoch: bool,
    #[kwargs] kwargs: Dict,
) -> Result<Option<i32>> {
    check_rest("pkg.version_cmp", &kwargs);
    let [left, right] = [pkg1, pkg2].map(|version| {
        let text = version.to_string();
        text.split_once(':').filter(|_| ignore_epoch).map_or(text.as_str(), |(_, rest)| rest).to_owned()
    });
    Ok(provider(job)?.compare(&left, &right).map(|order| order as i32))
}

/// Lists the configured repositories, by address.
#[function("pkg.list_repos")]
fn list_repos(job: &Job, #[kwargs] kwargs: Dict) -> Result<Dict> {
    check_rest("pkg.list_repos", &kwargs);
    provider(job)?.repositories()
}
