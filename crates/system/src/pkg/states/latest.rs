//! `pkg.latest` and `pkg.uptodate`.

use std::collections::BTreeMap;
use std::sync::Arc;

use brine_job::state;
use brine_state::{Aggregate, Context, Plan, Report, State};
use brine_value::{Dict, Error, Result, Value, dict};

use super::{is_empty_list, listed, sorted};
use crate::pkg::inventory::Inventory;
use crate::pkg::manager::{Manager, is_refresh_due};
use crate::pkg::wanted::{self, Wanted};
use crate::pkg::{Tuning, debconf};

/// More packages than this are counted in a comment, not named.
const MAX_NAMED: usize = 10;

/// Installs `name` or the list `pkgs`, and keeps them at the newest version on offer.
#[state("pkg.latest", example = "nginx")]
pub struct Latest {
    name: String,
    refresh: Option<bool>,
    #[default(())]
    pkgs: Value,
    #[default(false)]
    sources: bool,
    debconf: Option<String>,
    #[flatten]
    tuning: Tuning,
}

pub struct Survey {
    names: Vec<String>,
    newer: BTreeMap<String, String>,
    inventory: Arc<Inventory>,
    shows_versions: bool,
}

impl Survey {
    fn current(&self) -> Vec<String> {
        sorted(self.names.iter().filter(|name| !self.newer.contains_key(*name)).cloned().collect())
    }

    fn changes(&self) -> Dict {
        let shown = |new| if self.shows_versions { new } else { "installed" };
        let change =
            |name, new| dict! { "new" => shown(new), "old" => self.inventory.versions(name).join(",") };
        self.newer.iter().map(|(name, new)| (name, change(name, new.as_str()))).collect()
    }

    fn preview(&self) -> Report {
        let current = self.current();
        let versioned =
            current.iter().map(|name| format!("{name} ({})", self.inventory.versions(name).join(",")));
        let rest = match current.len() {
            0 => String::new(),
            1..=MAX_NAMED => {
                format!("\nThe following packages are already up-to-date: {}", listed(versioned))
            }
            count => format!("\n{count} packages are already up-to-date"),
        };
        let names = listed(self.newer.keys());
        Report::pending(format!("The following packages would be installed/upgraded: {names}{rest}"))
            .with_changes(self.changes())
    }

    /// The comment of a real run, and whether every package got its version.
    fn outcome(&self, now: &Inventory, has_changes: bool) -> (bool, String) {
        let (done, failed): (Vec<_>, Vec<_>) = self
            .newer
            .keys()
            .partition(|name| self.newer.get(*name).is_some_and(|new| now.versions(name).contains(new)));
        let mut parts = Vec::new();
        parts.extend(match (failed.len(), has_changes) {
            (0, _) => None,
            (_, true) => Some(format!("The following packages failed to update: {}", listed(&failed))),
            (1, _) => Some(format!("Package {} failed to update.", listed(&failed))),
            (2..=MAX_NAMED, _) => Some(format!(
                "The following targeted packages failed to update. See debug log for details: ({}).",
                listed(&failed)
            )),
            (count, _) => {
                Some(format!("{count} targeted packages failed to update. See debug log for details."))
            }
        });
        if !done.is_empty() {
            parts.push(format!(
                "The following packages were successfully installed/upgraded: {}",
                listed(done)
            ));
        }
        let current = self.current();
        parts.extend(match current.len() {
            0 => None,
            1..=MAX_NAMED => {
                Some(format!("The following packages were already up-to-date: {}", listed(&current)))
            }
            count => Some(format!("{count} packages were already up-to-date ")),
        });
        (failed.is_empty(), parts.join(" "))
    }
}

impl State for Latest {
    type Seen = Survey;
    type Step = Survey;
    const AGGREGATE: Option<Aggregate> = Some(super::aggregate);

    fn observe(&self, cx: &Context) -> Result<Survey> {
        let manager = Manager::checked(cx.job(), &self.tuning)?;
        if self.sources {
            return Err(Error::invocation(r#"The "sources" parameter is not supported."#));
        }
        let must_refresh = is_refresh_due(cx.job(), self.refresh);
        let mut names = Vec::new();
        if !is_empty_list(&self.pkgs) {
            names = wanted::names(&manager.wanted("pkgs", &self.pkgs, &self.name, &Value::None)?);
        }
        let newer =
            manager.refresh_if(must_refresh && !names.is_empty()).and_then(|()| manager.newer(&names));
        let newer = newer.map_err(|error| {
            Error::execution(format!(
                "An error was encountered while checking the newest available version of package(s): {error}"
            ))
        })?;
        let shows_versions = manager.provider.habits().previews_versions;
        Ok(Survey { names, newer, inventory: manager.inventory()?, shows_versions })
    }

    fn plan(&self, survey: Survey) -> Result<Plan<Survey>> {
        let unknown = survey
            .names
            .iter()
            .filter(|name| !survey.newer.contains_key(*name) && !survey.inventory.has(name));
        let problems: Vec<_> = unknown.map(|name| format!("No information found for '{name}'.")).collect();
        if !problems.is_empty() {
            return Err(Error::execution(problems.join(" ")));
        }
        if !survey.newer.is_empty() {
            return Ok(Plan { preview: survey.preview(), report: Report::success(""), steps: vec![survey] });
        }
        let names = listed(survey.current());
        Ok(Plan::settled(Report::success(match survey.names.len() {
            0 => "No packages to install provided".to_owned(),
            1 => format!("Package {names} is already up-to-date"),
            2..=MAX_NAMED => format!("All packages are up-to-date ({names})."),
            count => format!("All {count} packages are up-to-date."),
        })))
    }

    fn apply(&self, survey: Survey, cx: &Context, report: &mut Report) -> Result<()> {
        let manager = Manager::new(cx.job(), &self.tuning)?;
        let packages: Vec<_> = survey.newer.keys().map(|name| Wanted::new(name, None)).collect();
        debconf::preseed(cx.job(), self.debconf.as_deref(), cx.saltenv())
            .and_then(|()| manager.install(&packages, false)?.record(cx.job(), report))
            .map_err(|error| {
                Error::execution(format!("An error was encountered while installing package(s): {error}"))
            })?;
        let (is_done, comment) = survey.outcome(&*manager.inventory()?, !report.changes.is_empty());
        (report.result, report.comment) = (Some(is_done), comment);
        Ok(())
    }
}

/// Upgrades every package that has a newer version on offer, or only those in `pkgs`.
#[state("pkg.uptodate", example = "everything")]
struct UpToDate {
    _name: String,
    #[default(false)]
    refresh: Value,
    pkgs: Option<Vec<String>>,
    #[flatten]
    tuning: Tuning,
}

impl State for UpToDate {
    type Seen = Survey;
    type Step = Vec<String>;

    fn observe(&self, cx: &Context) -> Result<Survey> {
        let manager = Manager::checked(cx.job(), &self.tuning)?;
        let Value::Bool(refresh) = self.refresh else {
            return Err(Error::invocation("refresh must be either True or False"));
        };
        manager.refresh_if(refresh)?;
        let mut newer = manager.provider.upgrades(cx.job(), &self.tuning)?;
        newer.retain(|name, _| self.pkgs.as_ref().is_none_or(|only| only.contains(name)));
        Ok(Survey {
            names: newer.keys().cloned().collect(),
            newer,
            inventory: manager.inventory()?,
            shows_versions: true,
        })
    }

    fn plan(&self, survey: Survey) -> Result<Plan<Vec<String>>> {
        if survey.names.is_empty() {
            return Ok(Plan::settled(Report::success("System is already up-to-date")));
        }
        Ok(Plan {
            preview: Report::pending("System update will be performed").with_changes(survey.changes()),
            report: Report::success("Upgrade ran successfully"),
            steps: vec![if self.pkgs.is_some() { survey.names } else { Vec::new() }],
        })
    }

    fn apply(&self, mut names: Vec<String>, cx: &Context, report: &mut Report) -> Result<()> {
        Manager::new(cx.job(), &self.tuning)?.upgrade(&names)?.record(cx.job(), report)?;
        names.retain(|name| !report.changes.contains(name));
        if names.is_empty() {
            return Ok(());
        }
        Err(Error::execution(format!("The following package(s) failed to update: {}", listed(names))))
    }
}
