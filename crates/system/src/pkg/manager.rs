//! Installing, removing and upgrading, in the same way over every provider.

use std::cmp::Ordering;
use std::collections::{BTreeMap, HashSet};
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::sync::Arc;

use brine_config::SaltEnv;
use brine_job::Job;
use brine_state::Report;
use brine_text::fnmatch;
use brine_value::{Dict, Error, Result, Value, dict};
use parking_lot::Mutex;

use super::inventory::{self, Inventory};
use super::tool::{check_name, check_names};
use super::wanted::{self, Judge, Wanted};
use super::{Provider, Tuning, Verb};
use crate::source::{Place, Source};

/// A state run refreshes the package lists once, when a state that installs first needs them.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum Refresh {
    #[default]
    Unasked,
    Due,
    Done,
}

/// Records that the package lists have been refreshed.
pub fn note_refresh(job: &Job) {
    let progress = job.context::<Mutex<Refresh>>();
    let mut progress = progress.lock();
    if *progress == Refresh::Due {
        *progress = Refresh::Done;
    }
}

/// Whether a state with this `refresh` argument should refresh before it installs.
pub fn is_refresh_due(job: &Job, refresh: Option<bool>) -> bool {
    let progress = job.context::<Mutex<Refresh>>();
    let mut progress = progress.lock();
    if *progress == Refresh::Unasked {
        *progress = Refresh::Due;
    }
    refresh.unwrap_or(*progress == Refresh::Due)
}

/// What a run of the package manager changed, which may be something even if it failed.
#[derive(Default)]
pub struct Transaction {
    pub changes: Dict,
    /// A headline and its details.
    failure: Option<(&'static str, Dict)>,
}

impl Transaction {
    fn new(changes: Dict, headline: &'static str, errors: Vec<String>) -> Self {
        Self { changes, failure: (!errors.is_empty()).then(|| (headline, dict! { "errors" => errors })) }
    }

    fn explain(job: &Job, headline: &str, details: Dict) -> String {
        let details = brine_output::nested_text(&details.into(), job.options());
        format!("{headline}. Additional info follows:\n\n{}", details.trim_end())
    }

    /// For a function: the changes, or an error that includes them.
    pub fn into_result(self, job: &Job) -> Result<Dict> {
        let Some((headline, details)) = self.failure else { return Ok(self.changes) };
        details.insert("changes", self.changes);
        Err(Error::execution(Self::explain(job, headline, details)))
    }

    /// For a state: the changes go in its report, failed or not.
    pub fn record(self, job: &Job, report: &mut Report) -> Result<()> {
        report.changes.update(&self.changes);
        self.failure.map_or(Ok(()), |(headline, details)| {
            Err(Error::execution(Self::explain(job, headline, details)))
        })
    }
}

pub struct Manager<'a> {
    pub job: &'a Job,
    pub provider: &'static dyn Provider,
    pub tuning: &'a Tuning,
}

impl<'a> Manager<'a> {
    pub fn new(job: &'a Job, tuning: &'a Tuning) -> Result<Self> {
        Ok(Self { job, provider: super::provider(job)?, tuning })
    }

    /// As `new`, where the arguments have not been looked at before.
    pub fn checked(job: &'a Job, tuning: &'a Tuning) -> Result<Self> {
        tuning.check().and_then(|()| Self::new(job, tuning))
    }

    pub fn inventory(&self) -> Result<Arc<Inventory>> {
        self.provider.inventory(self.job)
    }

    pub fn judge(&self) -> Judge {
        Judge { provider: self.provider, ignore_epoch: self.tuning.ignore_epoch, allow_updates: false }
    }

    pub fn refresh_if(&self, is_wanted: bool) -> Result<()> {
        if is_wanted { self.provider.refresh(self.job, self.tuning).map(drop) } else { Ok(()) }
    }

    /// The packages of the list `parameter` if it has any, or else `name`.
    pub fn wanted(&self, parameter: &str, list: &Value, name: &str, version: &Value) -> Result<Vec<Wanted>> {
        let mut packages = if list.is_truthy() {
            Wanted::list(list).ok_or_else(|| {
                tracing::error!("'{parameter}' must be a list of names and 'name: value' pairs, not {list}");
                Error::invocation(format!("Invalidly formatted '{parameter}' parameter. See minion log."))
            })?
        } else {
            vec![Wanted::new(name, version.is_truthy().then(|| version.to_string()))]
        };
        let mut seen = HashSet::new();
        for package in &mut packages {
            check_name(&package.name)?;
            if self.tuning.normalize {
                package.name = super::normalize(self.job, self.provider, &package.name);
            }
            if !seen.insert(package.name.clone()) {
                return Err(Error::invocation(format!(
                    "You are passing a list of packages that contains duplicated packages names: {list}. This \
                     cannot be processed. In case you are targeting different versions of the same package, \
                     please target them individually"
                )));
            }
        }
        Ok(packages)
    }

    /// Fetches an item of `sources`, whose version is its address, and reads what it really is.
    pub fn fetch(&self, item: &Wanted, env: &SaltEnv) -> Result<Wanted> {
        let source = Source::new(item.pinned().unwrap_or_default(), env)?;
        let (shown, name) = (source.shown(), &item.name);
        if matches!(&source.place, Place::Local(path) if !path.is_absolute()) {
            return Err(Error::invocation(format!(
                "Path {shown} for package {name} is either not absolute or an invalid protocol"
            )));
        }
        let missing = || Error::execution(format!("Unable to cache source {shown} for package {name}"));
        let file = source.fetch(self.job, self.tuning.verifies_ssl())?.ok_or_else(missing)?;
        let found = self.provider.inspect(self.job, &file)?;
        Ok(Wanted { file: Some(file), ..found })
    }

    /// The candidates that are newer than what is installed.
    pub fn newer(&self, names: &[String]) -> Result<BTreeMap<String, String>> {
        if names.is_empty() {
            return Ok(BTreeMap::new());
        }
        let inventory = self.inventory()?;
        let mut candidates = self.provider.candidates(self.job, check_names(names)?, self.tuning)?;
        candidates.retain(|name, candidate| {
            let is_as_new = |own: &String| self.provider.compare(own, candidate).is_some_and(Ordering::is_ge);
            !inventory.versions(name).iter().any(is_as_new)
        });
        Ok(candidates)
    }

    /// Replaces each glob or comparison by the newest version that meets it. Those that none
    /// meets become errors.
    fn resolve(&self, packages: &[Wanted], errors: &mut Vec<String>) -> Result<Vec<Wanted>> {
        let (mut exact, open): (Vec<_>, Vec<_>) =
            packages.iter().cloned().partition(|package| package.pinned().is_none_or(wanted::is_exact));
        for package in &mut exact {
            package.version =
                package.pinned().map(|version| version.trim_start_matches('=').trim().to_owned());
        }
        if open.is_empty() {
            return Ok(exact);
        }
        let available = self.provider.available(self.job, &wanted::names(&open), self.tuning)?;
        for package in open {
            let offered = available.get(&package.name).map_or(&[][..], Vec::as_slice);
            let conditions = package.pinned().unwrap_or_default();
            match offered.iter().find(|version| self.judge().accepts(conditions, version)) {
                Some(version) => exact.push(Wanted::new(&package.name, Some(version.clone()))),
                None => errors.push(format!(
                    "No version matching '{package}' could be found (available: {})",
                    if offered.is_empty() { "None".to_owned() } else { offered.join(", ") }
                )),
            }
        }
        Ok(exact)
    }

    fn verb(&self, package: &Wanted, own: &[String], reinstall: bool) -> Verb {
        let is_newer = |own: &String| {
            package.pinned().is_some_and(|version| {
                let own = if version.contains(':') { own } else { wanted::without_epoch(own) };
                self.provider.compare(own, version).is_some_and(Ordering::is_gt)
            })
        };
        if reinstall && self.judge().is_met(package, own) {
            Verb::Reinstall
        } else if !own.is_empty() && own.iter().all(is_newer) {
            Verb::Downgrade
        } else {
            Verb::Install
        }
    }

    pub fn install(&self, packages: &[Wanted], reinstall: bool) -> Result<Transaction> {
        let (habits, old, mut errors) = (self.provider.habits(), self.inventory()?, Vec::new());
        let mut packages = self.resolve(packages, &mut errors)?;
        let mut held = self.provider.holds(self.job)?;
        held.retain(|name| packages.iter().any(|package| package.name == *name));
        if habits.respects_holds && !self.tuning.update_holds && !held.is_empty() {
            packages.retain(|package| !held.contains(&package.name));
            errors.push(format!(
                "The following package(s) could not be updated because they are being held: {}. Set \
                 'update_holds' to True to temporarily unhold these packages so that they can be updated.",
                std::mem::take(&mut held).join(", ")
            ));
        }
        let batch = |verb| -> Vec<Wanted> {
            let is_in =
                |package: &&Wanted| self.verb(package, old.versions(&package.name), reinstall) == verb;
            packages.iter().filter(is_in).cloned().collect()
        };
        self.while_released(&held, || {
            for verb in [Verb::Install, Verb::Downgrade, Verb::Reinstall] {
                let batch = batch(verb);
                if !batch.is_empty() {
                    let ran = self.provider.install(self.job, verb, &batch, self.tuning)?;
                    errors.extend(ran.failed().then(|| ran.complaint().to_owned()));
                }
            }
            Ok(())
        })?;
        let new = self.inventory()?;
        let changes = inventory::changes(&old.installed, &new.installed);
        for Wanted { name, .. } in batch(Verb::Reinstall) {
            changes.insert(&name, inventory::change(&old.installed, &new.installed, &name));
        }
        Ok(Transaction::new(changes, habits.install_failed, errors))
    }

    /// The holds come back whatever happens.
    fn while_released(&self, held: &[String], work: impl FnOnce() -> Result<()>) -> Result<()> {
        let set = |is_held| {
            held.iter().try_for_each(|name| self.provider.set_hold(self.job, name, is_held).map(drop))
        };
        let outcome = set(false).and_then(|()| work());
        outcome.and(set(true))
    }

    /// Names may hold `*`.
    pub fn remove(&self, packages: &[Wanted], purge: bool) -> Result<Transaction> {
        let (habits, old) = (self.provider.habits(), self.inventory()?);
        let mut targets = Vec::new();
        for (name, versions) in old.installed.iter().chain(old.removed.iter().filter(|_| purge)) {
            let names_it = |package: &&Wanted| {
                package.name == *name || package.name.contains('*') && fnmatch::matches(name, &package.name)
            };
            match packages.iter().find(names_it).map(Wanted::pinned) {
                Some(None) => targets.push(Wanted::new(name, None)),
                Some(Some(conditions)) => {
                    let met = versions.iter().filter(|version| self.judge().accepts(conditions, version));
                    targets.extend(met.map(|version| Wanted::new(name, Some(version.clone()))));
                }
                None => {}
            }
        }
        if targets.is_empty() {
            return Ok(Transaction::default());
        }
        let ran = self.provider.remove(self.job, purge, &targets, self.tuning)?;
        let new = self.inventory()?;
        let mut changes = inventory::changes(&old.installed, &new.installed);
        if purge && habits.leaves_configuration {
            changes =
                dict! { "removed" => inventory::changes(&old.removed, &new.removed), "installed" => changes };
        }
        let errors = ran.failed().then(|| ran.complaint().to_owned());
        Ok(Transaction::new(changes, habits.remove_failed, errors.into_iter().collect()))
    }

    pub fn upgrade(&self, names: &[String]) -> Result<Transaction> {
        let old = self.inventory()?;
        let ran = self.provider.upgrade(self.job, check_names(names)?, self.tuning)?;
        Ok(Transaction {
            changes: inventory::changes(&old.installed, &self.inventory()?.installed),
            failure: ran
                .failed()
                .then(|| ("Problem encountered upgrading packages", dict! { "result" => Dict::from(ran) })),
        })
    }

    /// The changes from an earlier [`Manager::downloaded`].
    pub fn downloaded_since(&self, old: &Dict) -> Result<Dict> {
        let now = self.downloaded()?.entries();
        let changed = now.iter().filter(|(name, new)| old.get(*name).as_ref() != Some(*new));
        Ok(changed
            .map(|(name, new)| (name, dict! { "old" => old.get(name).unwrap_or("".into()), "new" => new }))
            .collect())
    }

    /// The package files in the manager's cache, by name and version.
    pub fn downloaded(&self) -> Result<Dict> {
        let found = Dict::new();
        let patterns = self.provider.habits().downloads.iter();
        for file in patterns.filter_map(|pattern| glob::glob(pattern).ok()).flatten().flatten() {
            let Wanted { name, version, .. } = self.provider.inspect(self.job, &file)?;
            let versions = found.get_dict(&name).unwrap_or_default();
            versions.insert(version, describe_download(&file));
            found.insert(name, versions);
        }
        Ok(found)
    }
}

fn describe_download(file: &Path) -> Dict {
    let (size, created) = file.metadata().map_or((0, 0), |file| (file.len(), file.ctime()));
    let moment = jiff::Timestamp::from_second(created).ok();
    dict! {
        "path" => file,
        "size" => size,
        "creation_date_time_t" => created,
        "creation_date_time" => moment.map(|moment| moment.to_string().trim_end_matches('Z').to_owned()),
    }
}
