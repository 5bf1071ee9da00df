//! The state compiler and scheduler.
//!
//! A run goes one way: SLS files are gathered into *high* data, that is cut into *low* chunks and
//! linked into a graph, and the scheduler calls each chunk's [`State`] in its turn.

// Lets `#[state]` name this crate from inside it.
extern crate self as brine_state;

mod builtin;
mod context;
mod foreign;
mod functions;
mod high;
pub mod inspection;
mod keywords;
mod lifecycle;
mod low;
mod problem;
mod registry;
mod report;
mod run;

pub use context::Context;
pub use lifecycle::{Aggregate, Mode, Plan, State};
pub use registry::{STATES, StateFunction, states};
pub use report::Report;
pub use run::{GRAIN_SOURCES, Lifeline};
