//! A real master on loopback, driven over the wire by a small stand-in for a minion.

mod checks;
mod clients;
mod data;
mod keys;
mod peer;
mod salt_clients;
mod salt_minions;
