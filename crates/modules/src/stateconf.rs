//! The states that the `stateconf` renderer reads its settings from.

use brine_job::state;
use brine_state::{Plan, Report};
use brine_value::Dict;

/// Does nothing. Its arguments are settings for templates under the `stateconf` renderer.
#[state("stateconf.set", "stateconf.context")]
struct Set {
    _name: String,
    #[kwargs]
    _settings: Dict,
}

brine_state::inert!(Set, |_, _| Plan::settled(Report::success("")));
