//! Every state that is linked into the program.

use std::sync::LazyLock;

use brine_job::device::is_drivers;
use brine_job::{Bound, Signature};
use brine_value::{Args, Result};
use foldhash::{HashMap, HashMapExt};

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
        if !is_drivers(name) {
            return states().get(name).copied();
        }
        inventory::iter::<Registered>
            .into_iter()
            .map(|entry| entry.0)
            .find(|it| it.signature.names.contains(&name))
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
pub struct Registered(pub &'static StateFunction);

inventory::collect!(Registered);

/// By name and by alias, in no order. Those of drivers are left out.
pub fn states() -> &'static HashMap<&'static str, &'static StateFunction> {
    static BY_NAME: LazyLock<HashMap<&str, &StateFunction>> = LazyLock::new(|| {
        let all = inventory::iter::<Registered>.into_iter();
        let mut by_name = HashMap::with_capacity(all.clone().count());
        let all = all.filter(|entry| !entry.0.signature.names.iter().any(|name| is_drivers(name)));
        by_name.extend(all.flat_map(|entry| entry.0.signature.names.iter().map(|name| (*name, entry.0))));
        by_name
    });
    &BY_NAME
}
