//! `pkg.removed` and `pkg.purged`.

use brine_job::{Parameters, state};
use brine_state::{Aggregate, Context, Plan, Report, State};
use brine_value::{Error, Result, Value};

use super::{foreseen, is_empty_list, listed, sorted};
use crate::pkg::Tuning;
use crate::pkg::manager::Manager;
use crate::pkg::wanted::{self, Wanted};

#[derive(Parameters)]
struct Removal {
    name: String,
    #[default(())]
    version: Value,
    #[default(())]
    pkgs: Value,
    #[flatten]
    tuning: Tuning,
}

pub struct Seen {
    targets: Vec<Wanted>,
    absent: Vec<Wanted>,
    /// Whether something was spared for its version.
    is_spared: bool,
}

fn verb(purge: bool) -> &'static str {
    if purge { "purge" } else { "remove" }
}

/// Splits packages into those that are there to be removed and the rest.
fn survey(manager: &Manager<'_>, packages: Vec<Wanted>, purge: bool) -> Result<Seen> {
    let inventory = manager.inventory()?;
    let (targets, absent): (Vec<_>, Vec<_>) = packages.into_iter().partition(|package| {
        let remains = inventory.removed.get(&package.name).filter(|_| purge);
        manager.judge().is_met(package, remains.map_or(inventory.versions(&package.name), Vec::as_slice))
    });
    Ok(Seen { is_spared: absent.iter().any(|package| inventory.has(&package.name)), targets, absent })
}

impl Removal {
    fn observe(&self, cx: &Context, purge: bool) -> Result<Seen> {
        let manager = Manager::checked(cx.job(), &self.tuning)?;
        let mut packages = Vec::new();
        // The ID of a state whose list came out empty is not the name of something to remove.
        if !is_empty_list(&self.pkgs) {
            packages = manager.wanted("pkgs", &self.pkgs, &self.name, &self.version)?;
        }
        survey(&manager, packages, purge)
    }

    fn plan(Seen { targets, absent, is_spared }: Seen, purge: bool) -> Plan<Vec<Wanted>> {
        if targets.is_empty() {
            return Plan::settled(Report::success(match (purge, is_spared) {
                (true, _) => "None of the targeted packages are installed or partially installed",
                (_, true) => "All specified packages (matching specified versions) are already absent",
                _ => "All specified packages are already absent",
            }));
        }
        let (done, names) = (format!("{}d", verb(purge)), sorted(wanted::names(&targets)));
        let preview = Report::pending(format!("The following packages will be {done}: {}.", listed(&names)))
            .with_changes(names.iter().map(|name| (name, foreseen(&done))).collect());
        let comment = if absent.is_empty() {
            format!("All targeted packages were {done}.")
        } else {
            format!(
                "The following packages were not installed: {} The following packages were {done}: {}.",
                listed(sorted(wanted::names(&absent))),
                listed(&names)
            )
        };
        Plan { steps: vec![targets], preview, report: Report::success(comment) }
    }

    fn apply(&self, targets: Vec<Wanted>, cx: &Context, report: &mut Report, purge: bool) -> Result<()> {
        let manager = Manager::new(cx.job(), &self.tuning)?;
        manager.remove(&targets, purge)?.record(cx.job(), report)?;
        let left = sorted(wanted::names(&survey(&manager, targets, purge)?.targets));
        if left.is_empty() {
            return Ok(());
        }
        Err(Error::execution(format!("The following packages failed to {}: {}.", verb(purge), listed(left))))
    }
}

/// Removes `name` or the list `pkgs`. With a version, only a package that is at that version goes.
#[state("pkg.removed", example = "telnet")]
pub struct Removed {
    #[flatten]
    removal: Removal,
}

/// As `pkg.removed`, and the packages' configuration files go too.
#[state("pkg.purged", example = "telnet")]
pub struct Purged {
    #[flatten]
    removal: Removal,
}

macro_rules! removal_state {
    ($state:ty, purge: $purge:literal) => {
        impl State for $state {
            type Seen = Seen;
            type Step = Vec<Wanted>;
            const AGGREGATE: Option<Aggregate> = Some(super::aggregate);

            fn observe(&self, cx: &Context) -> Result<Seen> {
                self.removal.observe(cx, $purge)
            }

            fn plan(&self, seen: Seen) -> Result<Plan<Vec<Wanted>>> {
                Ok(Removal::plan(seen, $purge))
            }

            fn apply(&self, targets: Vec<Wanted>, cx: &Context, report: &mut Report) -> Result<()> {
                self.removal.apply(targets, cx, report, $purge)
            }
        }
    };
}

removal_state!(Removed, purge: false);
removal_state!(Purged, purge: true);
