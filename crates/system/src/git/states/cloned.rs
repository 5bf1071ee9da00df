//! `git.cloned`

use std::path::Path;

use brine_job::state;
use brine_state::{Context, Plan, Report, State};
use brine_value::{Result, dict};

use super::fail;
use super::target::Copying;
use crate::arguments::changed;

/// Clones the repository `name` to `target` if that does not exist, and keeps it on `branch`. It never fetches.
#[state("git.cloned")]
struct Cloned {
    #[flatten]
    copying: Copying,
    branch: Option<String>,
}

enum Seen {
    Missing,
    /// With the branch that it is on, if that matters.
    Checkout(Option<String>),
}

enum Step {
    Clone,
    Switch { old: String, new: String },
}

impl State for Cloned {
    type Seen = Seen;
    type Step = Step;

    fn observe(&self, cx: &Context) -> Result<Seen> {
        let target = Path::new(&self.copying.target);
        if !target.is_absolute() {
            return fail("'target' path must be absolute");
        }
        if self.branch.as_deref() == Some("") {
            return fail("Invalid 'branch' argument");
        }
        if !target.exists() {
            return Ok(Seen::Missing);
        }
        let git = self.copying.git(cx)?.at(target);
        git.call(&["status", "-z", "--porcelain"]).run()?;
        self.branch.as_ref().map(|_| git.current_branch()).transpose().map(Seen::Checkout)
    }

    fn plan(&self, seen: Seen) -> Result<Plan<Step>> {
        let (name, target) = (self.copying.shown(), &self.copying.target);
        let mention = |words: &str| {
            self.branch.as_ref().map(|branch| format!(" {words} '{branch}'")).unwrap_or_default()
        };
        Ok(match (seen, &self.branch) {
            (Seen::Missing, _) => {
                let place = format!("cloned to {target}{}", mention("with branch"));
                let preview = Report::pending(format!("{name} would be {place}"));
                self.copying.record_new(&preview.changes);
                Plan { steps: vec![Step::Clone], preview, report: Report::success(format!("{name} {place}")) }
            }
            (Seen::Checkout(Some(old)), Some(new)) if old != *new => {
                let change = dict! { "old" => &old, "new" => new };
                Plan {
                    steps: vec![Step::Switch { old, new: new.clone() }],
                    preview: changed(None, format!("Branch would be changed to '{new}'"), "branch", change),
                    report: Report::success(format!("Branch changed to '{new}'")),
                }
            }
            (Seen::Checkout(_), _) => Plan::settled(Report::success(format!(
                "Repository already exists at {target}{}",
                mention("and is checked out to branch")
            ))),
        })
    }

    fn apply(&self, step: Step, cx: &Context, report: &mut Report) -> Result<()> {
        let git = self.copying.git(cx)?.at(&self.copying.target);
        match step {
            Step::Clone => {
                let options: Vec<_> = self.branch.iter().flat_map(|branch| ["--branch", branch]).collect();
                self.copying.clone_into_target(&git, &options, &report.changes)
            }
            Step::Switch { old, new } => {
                let switched = match git.commit_of(&new) {
                    Some(_) => git.check_out(&new, None, false),
                    None => git.check_out(&format!("origin/{new}"), Some(&new), false),
                };
                switched.or_else(|error| fail(format!("Failed to change branch to '{new}': {error}")))?;
                report.changes.insert("branch", dict! { "old" => old, "new" => new });
                Ok(())
            }
        }
    }
}
