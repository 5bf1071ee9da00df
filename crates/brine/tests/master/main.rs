//! A real master on loopback, driven over the wire by a small stand-in for a minion.

mod api;
mod checks;
mod clients;
mod cluster;
mod crowds;
mod data;
mod external;
mod git;
mod http;
mod keys;
mod metrics;
mod peer;
mod salt_clients;
mod salt_minions;
