//! `pkg.downloaded`.

use brine_job::state;
use brine_state::{Context, Plan, Report, State};
use brine_value::{Dict, Error, Result, Value};

use super::{is_empty_list, listed};
use crate::pkg::Tuning;
use crate::pkg::manager::Manager;
use crate::pkg::wanted::{self, Wanted};

/// Downloads `name` or the list `pkgs` into the package manager's cache, and installs nothing.
#[state("pkg.downloaded", example = "nginx")]
struct Downloaded {
    name: String,
    #[default(())]
    version: Value,
    #[default(())]
    pkgs: Value,
    #[default(false)]
    refresh: bool,
    #[flatten]
    tuning: Tuning,
}

struct Seen {
    missing: Vec<Wanted>,
    is_pinned: bool,
    cache: Dict,
}

fn missing(manager: &Manager<'_>, mut packages: Vec<Wanted>, cache: &Dict) -> Vec<Wanted> {
    packages.retain(|package| {
        let versions = cache.get_dict(&package.name).unwrap_or_default().keys();
        !manager.judge().is_met(package, &versions.iter().map(Value::to_string).collect::<Vec<_>>())
    });
    packages
}

impl State for Downloaded {
    type Seen = Seen;
    type Step = Seen;

    fn observe(&self, cx: &Context) -> Result<Seen> {
        let manager = Manager::checked(cx.job(), &self.tuning)?;
        let (packages, cache) =
            (manager.wanted("pkgs", &self.pkgs, &self.name, &self.version)?, manager.downloaded()?);
        let is_pinned = packages.iter().any(|package| package.pinned().is_some());
        Ok(Seen { missing: missing(&manager, packages, &cache), is_pinned, cache })
    }

    fn plan(&self, seen: Seen) -> Result<Plan<Seen>> {
        if is_empty_list(&self.pkgs) {
            return Ok(Plan::settled(Report::success("No packages to download provided")));
        }
        if seen.missing.is_empty() {
            let versions = if seen.is_pinned { " (matching specified versions)" } else { "" };
            return Ok(Plan::settled(Report::success(format!(
                "All specified packages{versions} are already downloaded"
            ))));
        }
        let names = listed(wanted::names(&seen.missing));
        Ok(Plan {
            preview: Report::pending(format!("The following packages would be downloaded: {names}")),
            report: Report::success(format!("Packages downloaded: {names}")),
            steps: vec![seen],
        })
    }

    fn apply(&self, seen: Seen, cx: &Context, report: &mut Report) -> Result<()> {
        let mut tuning = self.tuning.clone();
        tuning.downloadonly = true;
        let manager = Manager::new(cx.job(), &tuning)?;
        manager.refresh_if(self.refresh)?;
        manager.install(&seen.missing, false)?.record(cx.job(), report)?;
        if manager.provider.habits().reports_downloads {
            (report.changes, report.comment) = (manager.downloaded_since(&seen.cache)?, String::new());
        }
        match missing(&manager, seen.missing, &manager.downloaded()?).as_slice() {
            [] => Ok(()),
            failed => Err(Error::execution(format!(
                "The following packages failed to download: {}",
                listed(failed)
            ))),
        }
    }
}
