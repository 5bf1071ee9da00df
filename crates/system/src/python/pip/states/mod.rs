//! The `pip` states.

mod installed;

use brine_job::state;
use brine_state::{Context, Plan, Report, State};
use brine_value::{Error, Result};

use super::Whose;
use super::install::Common;
use crate::python::requirement::normalize;

/// Makes sure that the Python package `name` is not installed.
#[state("pip.removed")]
struct Removed {
    name: String,
    #[flatten]
    common: Common,
}

impl State for Removed {
    type Seen = bool;
    type Step = ();

    fn observe(&self, cx: &Context) -> Result<bool> {
        let packages = self.common.whose.pip(cx.job()).and_then(|pip| pip.packages());
        let packages =
            packages.map_err(|error| error.context(format_args!("Error uninstalling '{}'", self.name)))?;
        Ok(packages.contains_key(&normalize(&self.name)))
    }

    fn plan(&self, is_installed: bool) -> Result<Plan<()>> {
        if !is_installed {
            return Ok(Plan::settled(Report::success("Package is not installed.")));
        }
        Ok(Plan {
            steps: vec![()],
            preview: Report::pending(format!("Package {} is set to be removed", self.name)),
            report: Report::success("Package was successfully removed."),
        })
    }

    fn apply(&self, (): (), cx: &Context, report: &mut Report) -> Result<()> {
        let pip = self.common.pip(cx.job(), &self.common.whose)?;
        let ran = self.common.uninstall(&pip, std::slice::from_ref(&self.name), Some(cx.saltenv()))?;
        // Pip succeeds when it declines to touch a package outside its environment.
        if ran.failed() || self.observe(cx)? {
            return Err(Error::execution(format!(
                "Could not remove package.\n{}\n{}",
                ran.stdout, ran.stderr
            )));
        }
        report.changes.insert(&self.name, "Removed");
        Ok(())
    }
}

/// Upgrades every Python package that is out of date.
#[state("pip.uptodate")]
struct UpToDate {
    _name: String,
    #[flatten]
    whose: Whose,
    #[default(false)]
    _use_vt: bool,
}

impl State for UpToDate {
    type Seen = Vec<(String, String)>;
    type Step = Self::Seen;

    fn observe(&self, cx: &Context) -> Result<Self::Seen> {
        self.whose.pip(cx.job())?.upgrades()
    }

    fn plan(&self, outdated: Self::Seen) -> Result<Plan<Self::Step>> {
        if outdated.is_empty() {
            return Ok(Plan::settled(Report::success("System is already up-to-date.")));
        }
        Ok(Plan {
            steps: vec![outdated],
            preview: Report::pending("System update will be performed"),
            report: Report::success("Upgrade successful."),
        })
    }

    fn apply(&self, outdated: Self::Step, cx: &Context, report: &mut Report) -> Result<()> {
        let outcome = self.whose.pip(cx.job())?.upgrade(&outdated)?;
        if outcome.flag("result") {
            report.changes = outcome;
            return Ok(());
        }
        report.changes = outcome.get_dict("changes").unwrap_or_default();
        Err(Error::execution(super::field(&outcome, "comment")))
    }
}
