//! Every state that is linked into the program.

use std::sync::LazyLock;

use brine_job::{Bound, Index, Named, Signature};
use brine_value::{Args, Result};
use foldhash::HashMap;

use crate::{Aggregate, Context, Mode, Report, State, keywords, lifecycle};

/// Made by [`brine_job::state`].
pub struct StateFunction {
    pub signature: Signature,
    pub(crate) aggregate: Option<Aggregate>,
    pub(crate) may_be_early: bool,
    body: fn(&mut Bound<'_>, &Context, Mode) -> Result<Report>,
    read: fn(&mut Bound<'_>) -> Result<()>,
}

impl StateFunction {
    #[doc(hidden)]
    pub const fn of<S: State>(
        names: &'static [&'static str],
        doc: &'static str,
        example: &'static str,
    ) -> Self {
        Self {
            signature: Signature::new(names, doc, example, S::declare),
            aggregate: S::AGGREGATE,
            may_be_early: S::EARLY,
            body: lifecycle::run::<S>,
            read: |bound| S::take(bound).map(drop),
        }
    }

    pub fn find(name: &str) -> Option<&'static Self> {
        INDEX.find(name)
    }

    /// The argument, its own or the engine's, that `name` most likely misspells.
    pub fn nearest_argument(&self, name: &str) -> Option<&str> {
        keywords::nearest_argument(&self.signature, name)
    }

    /// Whether the arguments are there and of the right types. Nothing is observed or run.
    pub fn check_arguments(&self, args: Args) -> Result<()> {
        (self.read)(&mut self.signature.bind(args)?)
    }

    pub fn run(&self, args: Args, cx: &Context, mode: Mode) -> Report {
        self.try_run(args, cx, mode).unwrap_or_else(|error| Report::failure(error.message))
    }

    pub(crate) fn try_run(&self, args: Args, cx: &Context, mode: Mode) -> Result<Report> {
        (self.body)(&mut self.signature.bind(args)?, cx, mode)
    }
}

impl AsRef<Signature> for StateFunction {
    fn as_ref(&self) -> &Signature {
        &self.signature
    }
}

#[doc(hidden)]
#[linkme::distributed_slice]
pub static STATES: [Named<StateFunction>];

static INDEX: LazyLock<Index<StateFunction>> = LazyLock::new(|| Index::new(&STATES));

/// By name and by alias, in no order. Those of drivers are left out.
pub fn states() -> &'static HashMap<&'static str, &'static StateFunction> {
    static BY_NAME: LazyLock<HashMap<&str, &StateFunction>> = LazyLock::new(|| INDEX.listed());
    &BY_NAME
}
