//! States that come down to one call of a `schedule` or `beacons` function.

use brine_state::{Context, Plan, Report};
use brine_value::{Args, Result};

use crate::book::report;

pub enum Errand {
    /// Nothing to do, or nothing that can be done.
    Settled(Report),
    Due {
        call: Call,
        preview: Report,
    },
}

pub struct Call {
    function: &'static str,
    args: Args,
    /// The comment once it has succeeded.
    said: String,
    shows_changes: bool,
}

impl Errand {
    /// Asks the function, with `test=True`, what it would do.
    pub fn consider(cx: &Context, function: &'static str, args: Args, said: String) -> Result<Self> {
        let preview = report(&cx.job().call(function, args.clone().with("test", true))?, None);
        Ok(match preview.result {
            Some(false) => Self::Settled(preview),
            _ => Self::Due { call: Call { function, args, said, shows_changes: true }, preview },
        })
    }

    pub fn settled(comment: String) -> Self {
        Self::Settled(Report::success(comment))
    }

    pub fn without_changes(mut self) -> Self {
        if let Self::Due { call, .. } = &mut self {
            call.shows_changes = false;
        }
        self
    }

    /// As in Salt, a dry run's result is true even when there is something to do.
    pub fn plan(self) -> Plan<Call> {
        match self {
            Self::Settled(report) => Plan::settled(report),
            Self::Due { call, preview } => Plan { steps: vec![call], preview, report: Report::success("") },
        }
    }
}

impl Call {
    pub fn new(function: &'static str, said: String) -> Self {
        Self { function, args: Args::default(), said, shows_changes: false }
    }

    pub fn make(self, cx: &Context, so_far: &mut Report) -> Result<()> {
        let outcome = report(&cx.job().call(self.function, self.args)?, Some(&self.said));
        so_far.result = outcome.result;
        so_far.comment = format!("{}\n{}", so_far.comment, outcome.comment).trim_start().into();
        if self.shows_changes {
            so_far.changes.update(&outcome.changes);
        }
        Ok(())
    }
}

/// Implements `State` for a struct that has `fn errand(&self, &Context) -> Result<Errand>`, and
/// perhaps a function that adds to the plan.
macro_rules! errand_state {
    ($state:ty $(, $finish:expr)?) => {
        impl brine_state::State for $state {
            type Seen = $crate::errand::Errand;
            type Step = $crate::errand::Call;

            fn observe(&self, cx: &brine_state::Context) -> brine_value::Result<Self::Seen> {
                self.errand(cx)
            }

            fn plan(&self, seen: Self::Seen) -> brine_value::Result<brine_state::Plan<Self::Step>> {
                let plan = seen.plan();
                $(let plan = $finish(self, plan);)?
                Ok(plan)
            }

            fn apply(
                &self,
                step: Self::Step,
                cx: &brine_state::Context,
                report: &mut brine_state::Report,
            ) -> brine_value::Result<()> {
                step.make(cx, report)
            }
        }
    };
}
pub(crate) use errand_state;
