//! Functions about a minion's own data, and core grains.

// Linking a crate is what registers its functions and states.
use {brine_state as _, brine_system as _};

pub mod beacons;
pub mod book;
mod config;
mod cp;
mod data;
mod defaults;
mod dnsutil;
mod errand;
mod event;
pub mod grains;
mod hashutil;
mod jinja;
mod log;
mod lookup;
mod matching;
mod mine;
mod minion;
mod network;
mod pillar;
pub mod proxy;
mod publish;
mod random;
mod salt_version;
pub mod saltutil;
pub mod schedule;
mod sdb;
mod slsutil;
pub mod standalone;
mod stateconf;
pub mod sys;
mod temp;
mod test;
mod until;
