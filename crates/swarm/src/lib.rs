//! Thousands of minions on two threads, as far as a master can tell.
//!
//! Each has its own id, address, session, grains and connections, and keeps a real minion's default
//! timeouts. They run nothing on the host. A swarm speaks only to the loopback address that it is
//! given, and ends when it is dropped or its lifetime is over. It is not part of the executable.

mod feed;
mod jobs;
mod minion;
mod requests;
pub mod site;

use std::net::SocketAddrV4;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::thread::JoinHandle;
use std::time::Duration;

use brine_value::{Error, Result};
use brine_wire::crypto::{PublicKey, SecretKey};
use minion::{KeyPair, Minion};
use nix::sys::resource::{Resource, getrlimit, setrlimit};
use parking_lot::Mutex;
use tokio::sync::{Semaphore, oneshot};

pub const MAX_MINIONS: usize = 20_000;
pub const MAX_LIFETIME: Duration = Duration::from_secs(1800);
/// Descriptors that are left to the rest of the process.
const SPARE_DESCRIPTORS: usize = 128;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Dialect {
    /// Jobs come on a line, and an idle connection to `ret_port` is closed after 20 s.
    Brine,
    /// Jobs come by subscription, and a connection to `ret_port` stays open.
    Salt,
}

#[derive(Clone)]
pub struct Plan {
    /// The master's `ret_port`.
    pub master: SocketAddrV4,
    pub minions: usize,
    pub dialect: Dialect,
    /// The minions share this many RSA pairs, which are slow to make.
    pub key_pairs: usize,
    /// How many may be in their first start at a time. After that nothing paces them.
    pub starting: usize,
    pub lifetime: Duration,
}

/// What the minions have in common.
struct Hive {
    plan: Plan,
    pairs: Vec<KeyPair>,
    /// Pinned at the first sign-in.
    master_key: Mutex<Option<PublicKey>>,
    /// The last that any minion unwrapped. The others need only check the master's proof of it.
    publish_key: Mutex<Option<SecretKey>>,
    /// The descriptors that are left for `ret_port` once each minion has one for its jobs.
    sockets: Arc<Semaphore>,
    first_starts: Arc<Semaphore>,
    states: brine_value::Dict,
    is_ready: Vec<AtomicBool>,
    returns: AtomicUsize,
    last_problem: Mutex<String>,
}

pub struct Swarm {
    hive: Arc<Hive>,
    running: Option<(oneshot::Sender<()>, JoinHandle<()>)>,
}

impl Swarm {
    /// Checks the plan and makes the keys. Nothing connects yet.
    pub fn new(plan: Plan) -> Result<Self> {
        if !plan.master.ip().is_loopback() {
            return Err(Error::value_error(format!(
                "a swarm stays on loopback, and {} is not there",
                plan.master
            )));
        }
        if plan.minions > MAX_MINIONS || plan.lifetime > MAX_LIFETIME {
            return Err(Error::limit(format!(
                "a swarm has at most {MAX_MINIONS} minions, for {MAX_LIFETIME:?}"
            )));
        }
        let limit = getrlimit(Resource::RLIMIT_NOFILE)
            .and_then(|(_, hard)| setrlimit(Resource::RLIMIT_NOFILE, hard, hard).map(|()| hard))
            .map_err(|error| Error::execution(format!("cannot raise the limit on open files: {error}")))?;
        let sockets = (limit.min(1 << 20) as usize).saturating_sub(plan.minions + SPARE_DESCRIPTORS);
        if sockets < if plan.dialect == Dialect::Salt { plan.minions } else { plan.minions / 2 } {
            return Err(Error::limit(format!("{} minions need more than {limit} descriptors", plan.minions)));
        }
        let hive = Hive {
            pairs: (0..plan.key_pairs.max(1)).map(|_| KeyPair::generate()).collect::<Result<_>>()?,
            master_key: Mutex::default(),
            publish_key: Mutex::default(),
            sockets: Arc::new(Semaphore::new(sockets)),
            first_starts: Arc::new(Semaphore::new(plan.starting.clamp(1, MAX_MINIONS))),
            states: site::state_results(),
            is_ready: (0..plan.minions).map(|_| AtomicBool::new(false)).collect(),
            returns: AtomicUsize::new(0),
            last_problem: Mutex::default(),
            plan,
        };
        Ok(Self { hive: Arc::new(hive), running: None })
    }

    /// Files each minion's key as accepted in a master's `pki_dir`.
    pub fn accept_keys(&self, pki_dir: &Path) -> std::io::Result<()> {
        let folder = pki_dir.join("minions");
        std::fs::create_dir_all(&folder)?;
        (0..self.hive.plan.minions).try_for_each(|number| {
            std::fs::write(folder.join(site::id(number)), &*self.hive.pair(number).pem)
        })
    }

    /// Sets the minions going.
    pub fn start(&mut self) -> std::io::Result<()> {
        self.stop();
        let runtime =
            tokio::runtime::Builder::new_current_thread().max_blocking_threads(1).enable_all().build()?;
        let (hive, (stop, stopped)) = (self.hive.clone(), oneshot::channel());
        let live = async move {
            for number in 0..hive.plan.minions {
                tokio::spawn(Minion::live(hive.clone(), number));
            }
            _ = tokio::time::timeout(hive.plan.lifetime, stopped).await;
        };
        let thread =
            std::thread::Builder::new().name("swarm".into()).spawn(move || runtime.block_on(live))?;
        self.running = Some((stop, thread));
        Ok(())
    }

    fn stop(&mut self) {
        if let Some((stop, thread)) = self.running.take() {
            drop(stop);
            _ = thread.join();
        }
    }

    /// The numbers of the minions that have signed in, have their pillar, have fired their start
    /// events and take jobs.
    pub fn ready(&self) -> impl Iterator<Item = usize> {
        (0..self.hive.plan.minions).filter(|number| self.hive.is_ready[*number].load(Ordering::Relaxed))
    }

    /// How many results have been made, whether or not the master has them yet.
    pub fn returns(&self) -> usize {
        self.hive.returns.load(Ordering::Relaxed)
    }

    /// Why a minion last had to try again.
    pub fn last_problem(&self) -> String {
        self.hive.last_problem.lock().clone()
    }
}

impl Drop for Swarm {
    fn drop(&mut self) {
        self.stop();
    }
}

impl Hive {
    fn pair(&self, number: usize) -> &KeyPair {
        &self.pairs[number % self.pairs.len()]
    }

    fn note(&self, problem: &dyn std::fmt::Display) {
        *self.last_problem.lock() = problem.to_string();
    }
}
