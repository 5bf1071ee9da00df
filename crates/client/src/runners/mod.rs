//! Runners and wheel functions: what runs on the master's host. [`Call`] runs one by name.

mod batch;
mod cache;
mod call;
mod fileserver;
mod foreign;
mod git_pillar;
mod jobs;
mod manage;
pub(crate) mod mine;
mod orchestrate;
mod pillar;
mod reactor;
mod running;
mod salt;
mod saltutil;
pub mod scheduled;
mod state;
mod wheel;

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicI64, Ordering};

use brine_config::{Jid, MinionId, Options};
use brine_job::{Function, Job};
use brine_value::{Args, Result, Value, dict};
pub(crate) use call::lineage;
pub use call::{Call, Finished, current_user};
pub use foreign::manuals;

use crate::Request;
use crate::orchestration::{delivery, host};

/// What a runner is given.
pub struct Master {
    pub options: Options,
    pub jid: Jid,
    /// Prints a line at once, for a runner that streams.
    pub print: fn(&str) -> Result<()>,
    retcode: AtomicI64,
}

impl Master {
    /// A job in which the master's host is a minion, with its grains and no pillar.
    pub fn job(&self) -> Result<Job> {
        self.job_as(&self.jid)
    }

    fn job_as(&self, jid: &Jid) -> Result<Job> {
        host::job(host::identity(&self.options)?, jid.clone())
    }

    /// Fails the job although it has a result.
    pub fn set_retcode(&self, retcode: i64) {
        self.retcode.store(retcode, Ordering::Relaxed);
    }
}

pub type Runner = Function<Master>;

#[linkme::distributed_slice]
static RUNNERS: [brine_job::Named<Runner>];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Runner,
    /// Declared as a runner whose name starts with `wheel.`.
    Wheel,
}

impl Kind {
    pub fn name(self) -> &'static str {
        match self {
            Self::Runner => "runner",
            Self::Wheel => "wheel",
        }
    }

    /// By name and by alias.
    pub fn functions(self) -> BTreeMap<&'static str, &'static Runner> {
        let own = move |name: &'static str| match name.strip_prefix("wheel.") {
            Some(name) => (self == Self::Wheel).then_some(name),
            None => (self == Self::Runner).then_some(name),
        };
        RUNNERS.iter().filter_map(|named| Some((own(named.name)?, named.declared))).collect()
    }
}

/// The accepted minions that a target means, by what the store has of them.
fn matching(options: &Options, target: Value, kind: &str) -> Result<Vec<MinionId>> {
    crate::preview(options, &Request::new(delivery::listed(&target, kind), kind, "", &Args::default()))
}

/// A result that names its own outputter.
fn shown_with(outputter: Option<impl Into<Value>>, data: impl Into<Value>) -> Value {
    match outputter {
        Some(name) => dict! { "outputter" => name.into(), "data" => data.into() }.into(),
        None => data.into(),
    }
}
