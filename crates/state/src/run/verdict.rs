//! Whether a state runs, given what came of its requisites.

use super::outcome::{Course, Outcome};
use crate::keywords::Requisite;

/// What is true of at least one state of a set. It is all that a requisite needs to know of them.
#[derive(Clone, Copy, Default)]
pub(super) struct Facts {
    succeeded: bool,
    failed: bool,
    /// A dry run found changes to make.
    would_change: bool,
    ran_without_failing: bool,
    ran_without_succeeding: bool,
    changed: bool,
    /// It asked that those who react to its changes do not.
    muted: bool,
    exists: bool,
}

impl Facts {
    pub(super) fn of(outcome: &Outcome) -> Self {
        let (result, ran) = (outcome.report.result, outcome.course != Course::Skipped);
        let (succeeded, failed) = (result == Some(true), result == Some(false));
        Self {
            succeeded,
            failed,
            would_change: result.is_none(),
            ran_without_failing: ran && !failed,
            ran_without_succeeding: ran && !succeeded,
            changed: !failed && !outcome.report.changes.is_empty(),
            muted: outcome.report.extra.flag("skip_req"),
            exists: true,
        }
    }

    pub(super) fn has_failure(self) -> bool {
        self.failed
    }

    pub(super) fn add(&mut self, other: Self) {
        self.succeeded |= other.succeeded;
        self.failed |= other.failed;
        self.would_change |= other.would_change;
        self.ran_without_failing |= other.ran_without_failing;
        self.ran_without_succeeding |= other.ran_without_succeeding;
        self.changed |= other.changed;
        self.muted |= other.muted;
        self.exists |= other.exists;
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Verdict {
    Run(Reaction),
    RequisiteFailed,
    /// With the comment that says why.
    Skip(&'static str),
}

/// What follows if the state itself changes nothing.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Reaction {
    None,
    /// A watched state changed, so `mod_watch` is called.
    Watch,
    /// A watched state changed, but asked for no reaction.
    Muted,
}

pub(super) fn judge(requisites: impl Iterator<Item = (Requisite, Facts)>) -> Verdict {
    use Requisite::*;
    let mut by_requisite = [Facts::default(); Requisite::ALL.len()];
    requisites.for_each(|(requisite, facts)| by_requisite[requisite as usize].add(facts));
    let of = |requisite: Requisite| by_requisite[requisite as usize];
    let any = |requisites: &[Requisite], test: fn(Facts) -> bool| requisites.iter().any(|&one| test(of(one)));

    let failed = any(&[Require, Watch, Prereq], |all| all.failed)
        || any(&[RequireAny, WatchAny], |some| some.failed && !some.ran_without_failing);
    let no_failure_to_handle = of(OnfailAll).succeeded
        || any(&[Onfail, OnfailAny], |some| some.succeeded && !some.ran_without_succeeding);
    let triggered = any(&[Onchanges, OnchangesAny], |some| some.changed);
    let watch_fired = any(&[Watch, WatchAny], |some| some.changed);
    let muted = any(&Requisite::ALL, |some| some.muted);
    let forecast = of(Prereq);

    if failed {
        Verdict::RequisiteFailed
    } else if muted && (triggered || forecast.would_change) {
        Verdict::Skip("State was not run because requisites were skipped by another state")
    } else if muted && watch_fired {
        Verdict::Run(Reaction::Muted)
    } else if forecast.succeeded {
        if forecast.would_change {
            Verdict::Run(Reaction::None)
        } else {
            Verdict::Skip("No changes detected")
        }
    } else if no_failure_to_handle && !(triggered && watch_fired) {
        Verdict::Skip("State was not run because onfail req did not change")
    } else if !triggered && any(&[Onchanges, OnchangesAny], |some| some.exists) {
        Verdict::Skip("State was not run because none of the onchanges reqs changed")
    } else {
        Verdict::Run(if watch_fired { Reaction::Watch } else { Reaction::None })
    }
}
