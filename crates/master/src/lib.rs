//! The master daemon.
//!
//! One task owns each connection. It admits a request ([`request`]), hands whatever blocks to a
//! bounded pool, and writes the reply.

mod acl;
mod autosign;
mod clients;
mod cluster;
mod commands;
mod daemon;
mod external;
mod git;
mod job_files;
mod key_pair;
mod ledger;
mod lines;
mod link;
mod log;
mod master;
mod metrics;
mod patterns;
mod peers;
mod pool;
mod presence;
mod publish;
mod publisher;
mod reactor;
mod replay;
mod request;
mod returners;
mod roster;
mod salt_cache;
mod schedule;
mod seats;
mod session;
mod sign_in;
mod table;
mod upkeep;
mod vet;

pub use daemon::serve;
pub use external::token_files;
pub use vet::faults;
