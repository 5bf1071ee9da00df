//! `pkg.installed`.

use std::collections::HashMap;
use std::sync::Arc;

use brine_job::state;
use brine_state::{Aggregate, Context, Plan, Report, State};
use brine_value::{Dict, Error, Result, Value, dict};

use super::{foreseen, is_empty_list, listed};
use crate::pkg::holds::Hold;
use crate::pkg::inventory::{self, Inventory};
use crate::pkg::manager::{Manager, is_refresh_due};
use crate::pkg::wanted::{self, Judge, Wanted};
use crate::pkg::{Tuning, apt, debconf, only_on, yum};

/// Installs `name`, the list `pkgs`, or the package files `sources`. A version may be exact, a glob,
/// `latest`, or conditions such as `>=1.2,<2`. The package lists are refreshed once in a run, before
/// the first install, unless `refresh` says otherwise. `hold` holds or releases the packages. On dnf,
/// `pkg_verify` reinstalls a package whose files have been altered.
#[state("pkg.installed", example = "nginx")]
pub struct Installed {
    name: String,
    #[default(())]
    version: Value,
    refresh: Option<bool>,
    #[default(())]
    pkgs: Value,
    #[default(())]
    sources: Value,
    #[default(false)]
    allow_updates: bool,
    #[default(())]
    pkg_verify: Value,
    #[default(false)]
    reinstall: bool,
    hold: Option<bool>,
    debconf: Option<String>,
    #[flatten]
    tuning: Tuning,
}

/// By package, the listing of its files that are not as it installed them.
type Altered = HashMap<String, String>;

pub struct Seen {
    packages: Vec<Wanted>,
    inventory: Arc<Inventory>,
    judge: Judge,
    altered: Altered,
    holds: Vec<Hold>,
    must_refresh: bool,
}

/// The packages, sorted by what each needs.
#[derive(Default)]
pub struct Work {
    missing: Vec<Wanted>,
    again: Vec<Wanted>,
    present: Vec<Wanted>,
    /// Installed, but marked to be purged.
    doomed: Vec<String>,
    altered: Altered,
    holds: Vec<Hold>,
    must_refresh: bool,
}

pub enum Step {
    Install(Work),
    /// Everything is installed, and only holds may change.
    Hold(Vec<Hold>),
}

impl State for Installed {
    type Seen = Seen;
    type Step = Step;
    const AGGREGATE: Option<Aggregate> = Some(super::aggregate);

    fn observe(&self, cx: &Context) -> Result<Seen> {
        let manager = Manager::checked(cx.job(), &self.tuning)?;
        if self.verifies() && only_on(cx.job(), &yum::Yum, "pkg.verify").is_err() {
            return Err(Error::invocation("pkg.verify not implemented"));
        }
        super::check_one_list(&self.pkgs, &self.sources)?;
        let inventory = manager.inventory()?;
        let mut must_refresh = is_refresh_due(cx.job(), self.refresh);
        let mut packages = self.packages(&manager)?;
        if self.has_sources() {
            // The file of a missing package is fetched only when it is to be installed.
            for package in packages.iter_mut().filter(|package| inventory.has(&package.name)) {
                *package = Wanted { name: package.name.clone(), ..manager.fetch(package, cx.saltenv())? };
            }
        } else if packages.iter().any(wants_latest) {
            manager.refresh_if(std::mem::take(&mut must_refresh))?;
            pin_latest(&manager, &mut packages, &inventory)?;
        }
        let holds =
            self.hold.map(|hold| Hold::survey(&manager, wanted::names(&packages), hold)).transpose()?;
        let judge = Judge { allow_updates: self.allow_updates && !self.has_sources(), ..manager.judge() };
        let is_kept =
            |package: &&Wanted| !self.reinstall && judge.is_met(package, inventory.versions(&package.name));
        let altered = self.altered(cx, packages.iter().filter(is_kept))?;
        Ok(Seen { packages, inventory, judge, altered, holds: holds.unwrap_or_default(), must_refresh })
    }

    fn plan(
        &self,
        Seen { packages, inventory, judge, altered, holds, must_refresh }: Seen,
    ) -> Result<Plan<Step>> {
        if packages.is_empty() {
            return Ok(Plan::settled(Report::success("No packages to install provided")));
        }
        let mut work = Work { altered, holds, must_refresh, ..Work::default() };
        for package in packages {
            if inventory.purge_desired.contains_key(&package.name) {
                work.doomed.push(package.name.clone());
            }
            if self.reinstall && inventory.has(&package.name) || work.altered.contains_key(&package.name) {
                work.again.push(package);
            } else if judge.is_met(&package, inventory.versions(&package.name)) {
                work.present.push(package);
            } else {
                work.missing.push(package);
            }
        }
        if work.missing.is_empty() && work.again.is_empty() && work.doomed.is_empty() {
            return Ok(self.plan_holds(work));
        }
        Ok(Plan { preview: work.preview(), report: Report::success(""), steps: vec![Step::Install(work)] })
    }

    /// Asks the package manager which versions would be installed.
    fn rehearse(&self, preview: Report, cx: &Context) -> Report {
        let asks = preview.comment.starts_with(WOULD_INSTALL) && !self.has_sources();
        if asks && let Err(error) = self.fill_in_versions(&preview.changes, cx) {
            tracing::warn!("Could not tell which versions would be installed: {error}");
        }
        preview
    }

    fn apply(&self, step: Step, cx: &Context, report: &mut Report) -> Result<()> {
        let manager = Manager::new(cx.job(), &self.tuning)?;
        match step {
            Step::Install(work) => self.install(&work, &manager, cx, report),
            Step::Hold(mut holds) => {
                holds.sort_by_key(|hold| hold.is_settled);
                holds.iter().for_each(|hold| add_hold(report, hold, hold.apply(&manager)));
                Ok(())
            }
        }
    }
}

const WOULD_INSTALL: &str = "The following packages would be installed/updated";

fn wants_latest(package: &Wanted) -> bool {
    package.pinned() == Some("latest")
}

fn pin_latest(manager: &Manager<'_>, packages: &mut [Wanted], inventory: &Inventory) -> Result<()> {
    let names: Vec<_> = packages.iter().filter(|one| wants_latest(one)).map(|one| one.name.clone()).collect();
    let newer = manager.newer(&names)?;
    for package in packages.iter_mut().filter(|one| wants_latest(one)) {
        package.version = newer.get(&package.name).or(inventory.versions(&package.name).last()).cloned();
    }
    Ok(())
}

fn add_hold(report: &mut Report, hold: &Hold, outcome: Report) {
    report.comment.push_str(&format!(".\n{}", outcome.comment));
    if outcome.result != Some(true) {
        report.result = outcome.result;
    }
    if !outcome.changes.is_empty() {
        report.changes.insert(&hold.name, outcome.changes);
    }
}

impl Work {
    fn preview(&self) -> Report {
        let groups = [
            (WOULD_INSTALL, wanted::names(&self.missing)),
            (
                "The following packages would have their selection status changed from 'purge' to 'install'",
                self.doomed.clone(),
            ),
            (
                "The following packages would be reinstalled",
                self.again.iter().filter(|_| self.altered.is_empty()).map(Wanted::to_string).collect(),
            ),
        ];
        let groups = groups.iter().filter(|(_, names)| !names.is_empty());
        let mut lines: Vec<_> =
            groups.clone().map(|(what, names)| format!("{what}: {}", listed(names))).collect();
        let changes: Dict =
            groups.flat_map(|(_, names)| names).map(|name| (name, foreseen("installed"))).collect();
        for (package, files) in self.again.iter().filter_map(|one| Some((one, self.altered.get(&one.name)?)))
        {
            lines.push(format!("Package '{package}' would be reinstalled because the following files have been altered:\n{files}"));
            changes.insert(&package.name, Dict::new());
        }
        Report::pending(lines.join("\n")).with_changes(changes)
    }
}

impl Installed {
    fn has_sources(&self) -> bool {
        self.sources.is_truthy()
    }

    fn verifies(&self) -> bool {
        self.pkg_verify.is_truthy() || self.pkg_verify.as_list().is_some()
    }

    /// Looks for altered files, if `pkg_verify` says to.
    fn altered<'a>(&self, cx: &Context, packages: impl Iterator<Item = &'a Wanted>) -> Result<Altered> {
        let items = self.pkg_verify.as_sequence().unwrap_or_default();
        let option = |name: &str| items.iter().find_map(|item| item.get(name)).unwrap_or_default();
        let mut altered = Altered::new();
        for Wanted { name, .. } in packages.filter(|_| self.verifies()) {
            let files =
                yum::verify(cx.job(), vec![name.clone()], option("ignore_types"), option("verify_options"))?;
            if !files.is_empty() {
                altered.insert(name.clone(), brine_output::nested_text(&files.into(), cx.job().options()));
            }
        }
        Ok(altered)
    }

    fn packages(&self, manager: &Manager<'_>) -> Result<Vec<Wanted>> {
        if is_empty_list(&self.pkgs) {
            Ok(Vec::new())
        } else if self.has_sources() {
            manager.wanted("sources", &self.sources, &self.name, &self.version)
        } else {
            manager.wanted("pkgs", &self.pkgs, &self.name, &self.version)
        }
    }

    fn plan_holds(&self, Work { present, holds, .. }: Work) -> Plan<Step> {
        let is_pinned = !self.has_sources() && present.iter().any(|package| package.version.is_some());
        let versions = if is_pinned { " and are at the desired version" } else { "" };
        let settled = || Report::success(format!("All specified packages are already installed{versions}"));
        let mut preview = settled();
        let (done, pending): (Vec<_>, Vec<_>) = holds.iter().partition(|hold| hold.is_settled);
        done.into_iter().chain(pending).for_each(|hold| add_hold(&mut preview, hold, hold.preview()));
        Plan { steps: vec![Step::Hold(holds)], preview, report: settled() }
    }

    fn fill_in_versions(&self, changes: &Dict, cx: &Context) -> Result<()> {
        let manager = Manager::new(cx.job(), &self.tuning)?;
        let mut packages = self.packages(&manager)?;
        let shows_pinned = manager.provider.habits().previews_versions;
        let inventory = manager.inventory()?;
        packages.retain(|package| {
            changes.contains(&package.name)
                && package.pinned().map_or(!inventory.has(&package.name), |_| shows_pinned)
        });
        let (open, pinned): (Vec<_>, Vec<_>) =
            packages.into_iter().partition(|package| package.pinned().is_none() || wants_latest(package));
        manager.refresh_if(
            open.iter().any(|one| !wants_latest(one)) && is_refresh_due(cx.job(), self.refresh),
        )?;
        let mut versions = manager.newer(&wanted::names(&open))?;
        for package in &pinned {
            let Some(version) = package.pinned().filter(|version| !version.contains(['<', '>'])) else {
                continue;
            };
            let offered =
                manager.provider.available(cx.job(), std::slice::from_ref(&package.name), &self.tuning)?;
            let found =
                offered.into_values().flatten().find(|offered| manager.judge().accepts(version, offered));
            versions.extend(found.map(|found| (package.name.clone(), found)));
        }
        versions.iter().for_each(|(name, version)| drop(changes.insert(name, foreseen(version))));
        Ok(())
    }

    /// Everything that comes before the package manager's own run. Returns what to give it.
    fn prepare(&self, work: &Work, manager: &Manager<'_>, cx: &Context) -> Result<Vec<Wanted>> {
        let fetched = |package: &Wanted| match package.file {
            None if self.has_sources() => manager.fetch(package, cx.saltenv()),
            _ => Ok(package.clone()),
        };
        let packages = work.missing.iter().chain(&work.again).map(fetched).collect::<Result<Vec<_>>>()?;
        if !packages.is_empty() {
            debconf::preseed(cx.job(), self.debconf.as_deref(), cx.saltenv())?;
            manager.refresh_if(work.must_refresh)?;
        }
        Ok(packages)
    }

    fn install(&self, work: &Work, manager: &Manager<'_>, cx: &Context, report: &mut Report) -> Result<()> {
        self.prepare(work, manager, cx)
            .and_then(|packages| manager.install(&packages, !work.again.is_empty()))
            .map_err(|error| {
                Error::execution(format!("An error was encountered while installing package(s): {error}"))
            })?
            .record(cx.job(), report)?;
        let inventory = manager.inventory()?;
        let (installed, failed): (Vec<_>, Vec<_>) = work.missing.iter().partition(|package| {
            if self.has_sources() {
                report.changes.contains(&package.name)
            } else {
                manager.judge().is_met(package, inventory.versions(&package.name))
            }
        });
        let mut lines = Vec::new();
        if !failed.is_empty() {
            lines.push(format!("The following packages failed to install/update: {}", self.summary(&failed)));
            report.result = Some(false);
        }
        lines.extend(self.installed_line(&installed));
        if !work.doomed.is_empty() {
            work.doomed.iter().try_for_each(|name| apt::select(cx.job(), name, "install"))?;
            let changes = inventory::changes(&inventory.purge_desired, &manager.inventory()?.purge_desired);
            report.changes.insert("purge_desired", changes);
        }
        let (kept, changed): (Vec<_>, Vec<_>) = work.holds.iter().partition(|hold| hold.is_settled);
        lines.extend(changed.into_iter().map(|hold| hold_installed(hold, manager, report)));
        lines.extend(self.present_line(&work.present.iter().collect::<Vec<_>>()));
        lines.extend(kept.into_iter().map(|hold| hold.preview().comment));
        let still_altered = self.altered(cx, work.again.iter())?;
        lines.extend(
            work.again.iter().map(|package| reinstalled(package, &work.altered, &still_altered, report)),
        );
        report.comment = lines.join("\n");
        Ok(())
    }

    fn summary(&self, packages: &[&Wanted]) -> String {
        if self.has_sources() {
            listed(packages.iter().map(|package| &package.name))
        } else {
            listed(packages)
        }
    }

    fn installed_line(&self, packages: &[&Wanted]) -> Option<String> {
        let summary = self.summary(packages);
        match packages.len() {
            0 => None,
            _ if summary.chars().count() < 20 => {
                Some(format!("The following packages were installed/updated: {summary}"))
            }
            1 => Some("1 targeted package was installed/updated.".to_owned()),
            count => Some(format!("{count} targeted packages were installed/updated.")),
        }
    }

    fn present_line(&self, packages: &[&Wanted]) -> Option<String> {
        match packages.len() {
            0 => None,
            1..=20 => {
                Some(format!("The following packages were already installed: {}", self.summary(packages)))
            }
            count => Some(format!("{count} targeted packages were already installed")),
        }
    }
}

fn reinstalled(package: &Wanted, before: &Altered, after: &Altered, report: &mut Report) -> String {
    let files = |altered: &Altered, what: &str| {
        altered
            .get(&package.name)
            .map(|files| format!(" The following files {what} remediated:\n{files}"))
            .unwrap_or_default()
    };
    if report.changes.contains(&package.name) && !after.contains_key(&package.name) {
        return format!("Package {package} was reinstalled.{}", files(before, "were"));
    }
    report.result = Some(false);
    format!("Reinstall was not successful for package {package}.{}", files(after, "could not be"))
}

/// Changes a hold after an install, and writes the change on a line under the package's versions.
fn hold_installed(hold: &Hold, manager: &Manager<'_>, report: &mut Report) -> String {
    let outcome = hold.apply(manager);
    if outcome.result == Some(false) {
        report.result = Some(false);
    } else if let Some(change) = report.changes.get_dict(&hold.name) {
        for side in ["new", "old"] {
            let [version, held] =
                [&change, &outcome.changes].map(|change| change.get(side).unwrap_or_default());
            change.insert(side, format!("{version}\n{held}").trim_start_matches('\n'));
        }
    } else {
        report.changes.insert(&hold.name, dict! { "new" => outcome.changes.get("new") });
    }
    outcome.comment
}
