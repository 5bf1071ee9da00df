//! The state compiler and scheduler.

// Lets `#[state]` name this crate from inside it.
extern crate self as brine_state;

mod context;
mod lifecycle;
mod registry;
mod report;

pub use context::Context;
pub use lifecycle::{Mode, Plan, State};
pub use registry::{Registered, StateFunction, states};
pub use report::Report;
