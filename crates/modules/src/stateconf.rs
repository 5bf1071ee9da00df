//! The states that the `stateconf` renderer reads its settings from.

use brine_job::state;
use brine_state::{Context, Plan, Report, State};
use brine_value::{Dict, Result};

/// Does nothing. Its arguments are settings for templates under the `stateconf` renderer.
#[state("stateconf.set", "stateconf.context")]
struct Set {
    _name: String,
    #[kwargs]
    _settings: Dict,
}

impl State for Set {
    type Seen = ();
    type Step = std::convert::Infallible;

    fn observe(&self, _: &Context) -> Result<()> {
        Ok(())
    }

    fn plan(&self, (): ()) -> Result<Plan<Self::Step>> {
        Ok(Plan::settled(Report::success("")))
    }

    fn apply(&self, step: Self::Step, _: &Context, _: &mut Report) -> Result<()> {
        match step {}
    }
}
