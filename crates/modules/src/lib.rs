//! Functions about a minion's own data, and core grains.

// Linking a crate is what registers its functions and states.
use {brine_state as _, brine_system as _};

mod config;
mod event;
pub mod grains;
mod log;
mod lookup;
mod mine;
mod network;
pub mod saltutil;
mod data;
mod defaults;
mod matching;
mod pillar;
pub mod standalone;
mod stateconf;
mod sys;
mod test;
