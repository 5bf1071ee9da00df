//! Observe, plan, apply: the one lifecycle of every state.

use brine_job::{Bound, Parameters};
use brine_value::{Dict, Result};

use crate::{Context, Report};

/// A state is the struct of its arguments. It is never told whether the run is a dry one, so a dry
/// run cannot drift from a real one. An `Err` from any method fails the state with that comment.
pub trait State: Parameters {
    type Seen;
    type Step;

    /// For a state that can do the work of others of its module along with its own.
    const AGGREGATE: Option<Aggregate> = None;

    /// Whether it may be observed before its turn, on another thread. That must be brief, and do no more than
    /// read local files, the file server's and [`Context::notes`]. See [`Context::early_only_if`].
    const EARLY: bool = false;

    /// Looks at the host and changes nothing on it, the minion's cache aside.
    fn observe(&self, cx: &Context) -> Result<Self::Seen>;

    /// Decides what to do. It is pure.
    fn plan(&self, seen: Self::Seen) -> Result<Plan<Self::Step>>;

    /// Sharpens a dry run's report by asking a command that the user has declared to be harmless.
    fn rehearse(&self, preview: Report, _cx: &Context) -> Report {
        preview
    }

    /// Takes one step, and records what it changed in `report`. If it fails, by an `Err` or by
    /// setting the result to false, the remaining steps are dropped and the changes so far are kept.
    fn apply(&self, step: Self::Step, cx: &Context, report: &mut Report) -> Result<()>;
}

/// Adds to the low chunk `own` the work of those `others` that fit, and sets `__agg__` in each of
/// them. The others are later in the run and have nothing left to wait for. Each still gets its turn.
pub type Aggregate = fn(own: &Dict, others: &[Dict]);

pub struct Plan<Step> {
    pub steps: Vec<Step>,
    /// What a dry run says.
    pub preview: Report,
    /// What a real run says, once the steps have added to it.
    pub report: Report,
}

impl<Step> Plan<Step> {
    /// Nothing to do, and both kinds of run say the same.
    pub fn settled(report: Report) -> Self {
        Self { steps: Vec::new(), preview: report.clone(), report }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mode {
    Test,
    Real,
}

/// The one place that reads `test=True`. Before the state's turn, a plan with steps is an error.
pub(crate) fn run<S: State>(bound: &mut Bound<'_>, cx: &Context, mode: Mode) -> Result<Report> {
    let state = S::take(bound)?;
    let Plan { steps, preview, mut report } = state.plan(state.observe(cx)?)?;
    if mode == Mode::Test {
        return Ok(state.rehearse(preview, cx));
    }
    cx.early_only_if(|| steps.is_empty())?;
    for step in steps {
        if let Err(error) = cx.job().stirring(|| state.apply(step, cx, &mut report)) {
            (report.result, report.comment) = (Some(false), error.message);
        }
        if report.result == Some(false) {
            break;
        }
    }
    Ok(report)
}
