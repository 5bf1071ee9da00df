//! `pkg` and `pkgrepo`: the host's packages and where they come from. The functions and states are
//! written once, over a provider for each system.

mod apt;
mod debconf;
mod functions;
mod holds;
mod inventory;
mod manager;
mod repo;
mod states;
mod tool;
pub(crate) mod tuning;
mod wanted;
mod yum;

use std::cmp::Ordering;
use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use brine_job::Job;
use brine_value::{Dict, Error, Result, Value};

use self::inventory::{Inventory, Packages};
use self::tuning::Tuning;
use self::wanted::Wanted;
use crate::tool::Ran;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Verb {
    Install,
    Downgrade,
    Reinstall,
}

/// Where Salt's modules for the package systems differ in wording or in habit.
pub struct Habits {
    /// Salt's name for the module.
    name: &'static str,
    install_failed: &'static str,
    remove_failed: &'static str,
    /// Each of these follows "Package NAME ".
    will_release: &'static str,
    released: &'static str,
    not_held: &'static str,
    /// Whether a held package stays as it is unless `update_holds` is given.
    respects_holds: bool,
    /// Whether a removed package can leave its configuration behind.
    leaves_configuration: bool,
    reports_downloads: bool,
    /// Whether a dry run names the version of a package that is asked for at one.
    previews_versions: bool,
    /// Globs of the downloaded package files.
    downloads: &'static [&'static str],
}

/// One package system.
pub trait Provider: Sync {
    fn habits(&self) -> &'static Habits;

    fn name(&self) -> &'static str {
        self.habits().name
    }

    fn inventory(&self, job: &Job) -> Result<Arc<Inventory>>;

    /// `None` if either is not a version.
    fn compare(&self, left: &str, right: &str) -> Option<Ordering>;

    /// A name and the architecture that is written after it, if one is.
    fn split_arch<'a>(&self, name: &'a str) -> (&'a str, Option<&'a str>);

    fn refresh(&self, job: &Job, tuning: &Tuning) -> Result<Value>;

    /// The version that installing each name would give.
    fn candidates(&self, job: &Job, names: &[String], tuning: &Tuning) -> Result<BTreeMap<String, String>>;

    /// Every version on offer, newest first. No names means all packages.
    fn available(&self, job: &Job, names: &[String], tuning: &Tuning) -> Result<Packages>;

    /// The name and version of a package file.
    fn inspect(&self, job: &Job, file: &Path) -> Result<Wanted>;

    fn install(&self, job: &Job, verb: Verb, packages: &[Wanted], tuning: &Tuning) -> Result<Ran>;

    fn remove(&self, job: &Job, purge: bool, packages: &[Wanted], tuning: &Tuning) -> Result<Ran>;

    /// Each package that an upgrade would change, with its new version.
    fn upgrades(&self, job: &Job, tuning: &Tuning) -> Result<BTreeMap<String, String>>;

    /// No names means all packages.
    fn upgrade(&self, job: &Job, names: &[String], tuning: &Tuning) -> Result<Ran>;

    fn holds(&self, job: &Job) -> Result<Vec<String>>;

    /// Returns the `old` and `new` of the change.
    fn set_hold(&self, job: &Job, name: &str, held: bool) -> Result<Dict>;

    /// The package that a path belongs to, or nothing.
    fn owner(&self, job: &Job, path: &str) -> Result<String>;

    fn files(&self, job: &Job, name: &str) -> Result<Ran>;

    /// The services that still run code that an upgrade has replaced.
    fn stale_services(&self, job: &Job) -> Result<Vec<String>>;

    fn repositories(&self) -> &'static dyn repo::Repositories;
}

fn grain(job: &Job, name: &str) -> String {
    job.identity().grains().get(name).unwrap_or_default().to_string()
}

pub fn provider(job: &Job) -> Result<&'static dyn Provider> {
    let chosen = crate::arguments::chosen_provider(job, "pkg", &["aptpkg", "yumpkg"]);
    match (chosen, grain(job, "os_family").as_str()) {
        (Some("aptpkg"), _) | (None, "Debian") => Ok(&apt::Apt),
        (Some(_), _) | (None, "RedHat") => Ok(&yum::Yum),
        (None, family) => {
            Err(Error::execution(format!("pkg is not implemented for the os_family '{family}'")))
        }
    }
}

/// For a function that only one package system has.
fn only_on(job: &Job, owner: &dyn Provider, function: &str) -> Result<()> {
    if provider(job)?.name() == owner.name() { Ok(()) } else { Err(Job::not_available(function)) }
}

/// A name without an architecture that goes without saying on this host.
fn normalize(job: &Job, provider: &dyn Provider, name: &str) -> String {
    match provider.split_arch(name) {
        (short, Some(arch)) if matches!(arch, "all" | "any" | "noarch") || arch == grain(job, "osarch") => {
            short.to_owned()
        }
        _ => name.to_owned(),
    }
}
