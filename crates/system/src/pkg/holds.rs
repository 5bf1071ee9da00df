//! Holding packages at their versions: `pkg.hold`, `pkg.held` and their opposites.

use brine_config::opt;
use brine_job::{Job, function, state};
use brine_state::{Context, Plan, Report, State};
use brine_value::{Dict, Error, Result, Value, dict};

use super::manager::Manager;
use super::wanted::{self, Wanted};
use super::{Habits, Tuning};

/// That one package be held, or not.
pub struct Hold {
    pub name: String,
    is_wanted: bool,
    pub is_settled: bool,
    habits: &'static Habits,
}

impl Hold {
    pub fn survey(manager: &Manager<'_>, names: Vec<String>, is_wanted: bool) -> Result<Vec<Self>> {
        let (held, habits) = (manager.provider.holds(manager.job)?, manager.provider.habits());
        let hold =
            |name: String| Self { is_settled: held.contains(&name) == is_wanted, name, is_wanted, habits };
        Ok(names.into_iter().map(hold).collect())
    }

    fn says(&self, if_held: &str, if_released: &str) -> String {
        format!("Package {} {}", self.name, if self.is_wanted { if_held } else { if_released })
    }

    pub fn preview(&self) -> Report {
        if self.is_settled {
            Report::success(self.says("is already set to be held.", self.habits.not_held))
        } else {
            Report::pending(self.says("is set to be held.", self.habits.will_release))
        }
    }

    pub fn apply(&self, manager: &Manager<'_>) -> Report {
        if self.is_settled {
            return self.preview();
        }
        match manager.provider.set_hold(manager.job, &self.name, self.is_wanted) {
            Ok(change) => {
                Report::success(self.says("is now being held.", self.habits.released)).with_changes(change)
            }
            Err(error) => Report::failure(format!(
                "{} {error}",
                self.says("was unable to be held.", "was unable to be unheld.")
            )),
        }
    }

    fn entry(&self, report: Report) -> Dict {
        dict! { "name" => &self.name, "changes" => report.changes, "result" => report.result, "comment" => report.comment }
    }
}

fn set_holds(
    manager: &Manager<'_>,
    name: Option<String>,
    lists: [Value; 2],
    is_wanted: bool,
) -> Result<Dict> {
    let [pkgs, sources] = lists;
    let (parameter, list) = match (pkgs.is_truthy(), sources.is_truthy(), &name) {
        (true, true, _) => return Err(Error::invocation("Only one of pkgs or sources can be specified.")),
        (false, false, None) => {
            return Err(Error::invocation("One of name, pkgs, or sources must be specified."));
        }
        (_, true, _) => ("sources", sources),
        _ => ("pkgs", pkgs),
    };
    let packages = manager.wanted(parameter, &list, &name.unwrap_or_default(), &Value::None)?;
    let is_dry = manager.job.options().get(opt::TEST);
    let holds = Hold::survey(manager, wanted::names(&packages), is_wanted)?;
    Ok(holds
        .iter()
        .map(|hold| (&hold.name, hold.entry(if is_dry { hold.preview() } else { hold.apply(manager) })))
        .collect())
}

/// Holds packages, so that upgrades pass them by.
#[function("pkg.hold", example = "nginx")]
fn hold(
    job: &Job,
    name: Option<String>,
    #[default(())] pkgs: Value,
    #[default(())] sources: Value,
    #[flatten] tuning: Tuning,
) -> Result<Dict> {
    set_holds(&Manager::checked(job, &tuning)?, name, [pkgs, sources], true)
}

/// Releases held packages.
#[function("pkg.unhold", example = "nginx")]
fn unhold(
    job: &Job,
    name: Option<String>,
    #[default(())] pkgs: Value,
    #[default(())] sources: Value,
    #[flatten] tuning: Tuning,
) -> Result<Dict> {
    set_holds(&Manager::checked(job, &tuning)?, name, [pkgs, sources], false)
}

/// A hold to change, and the version that the user named with it.
type Change = (Hold, Option<String>);

/// The packages of a state in which an empty `pkgs` means none.
fn named(manager: &Manager<'_>, name: &str, version: &Value, pkgs: &Value) -> Result<Vec<Wanted>> {
    if pkgs.length() == Some(0) { Ok(Vec::new()) } else { manager.wanted("pkgs", pkgs, name, version) }
}

fn releases(manager: &Manager<'_>, should_go: impl Fn(&str) -> bool) -> Result<Vec<Change>> {
    let mut held = manager.provider.holds(manager.job)?;
    held.retain(|name| should_go(name));
    Ok(Hold::survey(manager, held, false)?.into_iter().map(|hold| (hold, None)).collect())
}

fn plan(changes: Vec<Change>) -> Plan<Hold> {
    if changes.is_empty() {
        return Plan::settled(Report::success("No changes made"));
    }
    let line = |(hold, version): &Change| {
        let version = version.as_ref().map(|version| format!(" (version = {version})")).unwrap_or_default();
        let verb = if hold.is_wanted { "held" } else { "unheld" };
        format!("The following package would be {verb}: {}{version}", hold.name)
    };
    // Salt's dry run of these two states is a success, whatever it would do.
    let preview = Report::success(changes.iter().map(line).collect::<Vec<_>>().join("\n"));
    Plan { steps: changes.into_iter().map(|(hold, _)| hold).collect(), preview, report: Report::success("") }
}

fn apply(hold: &Hold, manager: &Manager<'_>, report: &mut Report) {
    let outcome = hold.apply(manager);
    let is_now_held = hold.is_wanted && outcome.result == Some(true);
    let line = if is_now_held { outcome.comment.trim_end_matches('.') } else { &outcome.comment };
    report.comment = format!("{}\n{line}", report.comment).trim_start().to_owned();
    report.result = outcome.result;
    report.changes.insert(&hold.name, hold.entry(outcome));
}

/// Holds packages. With `replace`, every other hold is released.
#[state("pkg.held", example = "nginx")]
struct Held {
    name: String,
    #[default(())]
    version: Value,
    #[default(())]
    pkgs: Value,
    #[default(false)]
    replace: bool,
    #[flatten]
    tuning: Tuning,
}

impl State for Held {
    type Seen = Vec<Change>;
    type Step = Hold;

    fn observe(&self, cx: &Context) -> Result<Vec<Change>> {
        let manager = Manager::checked(cx.job(), &self.tuning)?;
        let packages = named(&manager, &self.name, &self.version, &self.pkgs)?;
        let holds = Hold::survey(&manager, wanted::names(&packages), true)?;
        let versions = packages.iter().map(|package| package.pinned().map(str::to_owned));
        let mut changes: Vec<_> =
            holds.into_iter().zip(versions).filter(|(hold, _)| !hold.is_settled).collect();
        changes
            .extend(releases(&manager, |name| self.replace && packages.iter().all(|one| one.name != name))?);
        Ok(changes)
    }

    fn plan(&self, changes: Vec<Change>) -> Result<Plan<Hold>> {
        if self.pkgs.length() == Some(0) && !self.replace {
            return Ok(Plan::settled(Report::success("No packages to be held provided")));
        }
        Ok(plan(changes))
    }

    fn apply(&self, hold: Hold, cx: &Context, report: &mut Report) -> Result<()> {
        Manager::new(cx.job(), &self.tuning).map(|manager| apply(&hold, &manager, report))
    }
}

/// Releases held packages, or with `all` every one.
#[state("pkg.unheld", example = "nginx")]
struct Unheld {
    name: String,
    #[default(())]
    version: Value,
    #[default(())]
    pkgs: Value,
    #[default(false)]
    all: bool,
    #[flatten]
    tuning: Tuning,
}

impl State for Unheld {
    type Seen = Vec<Change>;
    type Step = Hold;

    fn observe(&self, cx: &Context) -> Result<Vec<Change>> {
        let manager = Manager::checked(cx.job(), &self.tuning)?;
        let packages = named(&manager, &self.name, &self.version, &self.pkgs)?;
        releases(&manager, |name| self.all || packages.iter().any(|one| one.name == name))
    }

    fn plan(&self, changes: Vec<Change>) -> Result<Plan<Hold>> {
        if self.pkgs.length() == Some(0) && !self.all {
            return Ok(Plan::settled(Report::success("No packages to be unheld provided")));
        }
        Ok(plan(changes))
    }

    fn apply(&self, hold: Hold, cx: &Context, report: &mut Report) -> Result<()> {
        Manager::new(cx.job(), &self.tuning).map(|manager| apply(&hold, &manager, report))
    }
}
