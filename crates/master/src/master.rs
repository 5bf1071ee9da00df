//! Everything that the master's tasks share.

use std::collections::BTreeMap;
use std::net::IpAddr;
use std::sync::Arc;
use std::time::Duration;

use brine_client::reactor::Reactor;
use brine_config::{Jid, MinionId, Options, opt};
use brine_files::FileServer;
use brine_store::{Keys, Store};
use brine_value::{Dict, Result};
use brine_wire::event::Hub;
use brine_wire::zmtp::{Budget, Valve};

use crate::clients::Clients;
use crate::cluster::Cluster;
use crate::commands::MineReaders;
use crate::external::External;
use crate::git::Mirrors;
use crate::job_files::JobFiles;
use crate::key_pair::MasterKeys;
use crate::ledger::Ledger;
use crate::lines::Lines;
use crate::log::throttled;
use crate::metrics;
use crate::peers::Peers;
use crate::pool::Pool;
use crate::presence::Presence;
use crate::publisher::{self, Publisher};
use crate::returners::Returners;
use crate::roster::Roster;
use crate::seats::Seats;
use crate::session::Sessions;
use crate::sign_in::Gate;

const STRANGERS_BUDGET: usize = 256 << 20;
/// Bytes of long requests in hand. Unpacked, they take several times as much.
const INTAKE: u32 = 4 << 20;
/// Well within the 5 s for which a minion waits by default.
const SIGN_IN_PATIENCE: Duration = Duration::from_secs(2);

pub(crate) struct Master {
    pub(crate) options: Options,
    pub(crate) own_keys: MasterKeys,
    pub(crate) keys: Arc<Keys>,
    pub(crate) gate: Gate,
    pub(crate) sessions: Sessions,
    pub(crate) clients: Clients,
    pub(crate) external: External,
    pub(crate) metrics: metrics::Registry,
    pub(crate) presence: Arc<Presence>,
    pub(crate) roster: Roster,
    pub(crate) publisher: Publisher,
    pub(crate) lines: Lines,
    pub(crate) roots: FileServer,
    pub(crate) mirrors: Mirrors,
    pub(crate) mine_readers: MineReaders,
    /// For reading. Writes go through the ledger.
    pub(crate) store: Arc<Store>,
    pub(crate) ledger: Ledger,
    pub(crate) job_files: JobFiles,
    pub(crate) returners: Returners,
    pub(crate) peers: Peers,
    pub(crate) pools: Pools,
    /// What connections on which no minion has proved itself may hold between them.
    pub(crate) strangers: Budget,
    pub(crate) intake: Valve,
    pub(crate) seats: Arc<Seats>,
    pub(crate) reactor: Option<Arc<Reactor>>,
    pub(crate) hub: Hub,
    /// The masters that share its database, with `store_url`.
    pub(crate) cluster: Option<Arc<Cluster>>,
}

pub(crate) struct Pools {
    pub(crate) sign_in: Pool,
    pub(crate) pillar: Pool,
    /// Files, the mine and other short work.
    pub(crate) general: Pool,
    /// Kept apart so that `salt` answers while the whole fleet signs in.
    pub(crate) clients: Pool,
}

impl Master {
    pub(crate) fn new(
        options: Options,
        hub: Hub,
        ledger: Ledger,
        cluster: Option<Arc<Cluster>>,
    ) -> Result<Self> {
        let keys =
            Arc::new(cluster.as_ref().map_or_else(|| Keys::new(&options), |it| it.member.keys(&options)));
        keys.create_folders()?;
        let (own_keys, store) = (MasterKeys::load(&options)?, Arc::new(Store::create(&options)?));
        let cores = std::thread::available_parallelism().map_or(2, usize::from);
        Ok(Self {
            gate: Gate::default(),
            strangers: Budget::new(STRANGERS_BUDGET),
            intake: Valve::new(INTAKE),
            seats: Arc::new(Seats::new(options.get(opt::MAX_OPEN_FILES))),
            sessions: Sessions::new(keys.clone(), options.get(opt::PUBLISH_SESSION)),
            clients: Clients::new(&options)?,
            external: External::new(&options)?,
            metrics: metrics::registry(&options)?,
            presence: Arc::default(),
            roster: Roster::new(keys.clone(), store.clone()),
            publisher: Publisher::new(&options, own_keys.pair.private.clone())?,
            lines: Lines::new(&store, publisher::backlog(&options))?,
            roots: FileServer::new(&options)?,
            mirrors: Mirrors::new(&options)?,
            mine_readers: MineReaders::new(&options).map_err(|error| error.context("mine_get"))?,
            job_files: JobFiles::new(&options)?,
            returners: Returners::start(&options, &hub)?,
            reactor: Reactor::of_master(&options)?,
            peers: Peers::new(&options)?,
            pools: Pools {
                sign_in: Pool::for_the_impatient(cores.min(16), SIGN_IN_PATIENCE),
                pillar: Pool::new(options.get(opt::WORKER_THREADS).clamp(1, 256)),
                general: Pool::new(8),
                clients: Pool::new(4),
            },
            options,
            own_keys,
            keys,
            store,
            ledger,
            hub,
            cluster,
        })
    }

    /// It may wait for the database.
    pub(crate) fn new_jid(&self) -> Result<Jid> {
        if self.cluster.is_some() {
            brine_store::new_jid(&self.options)
        } else {
            Ok(self.publisher.new_jid())
        }
    }

    /// The minions that are connected, with their addresses. `salt-call` does not stand in for a
    /// Brine daemon.
    pub(crate) fn present(&self) -> BTreeMap<MinionId, IpAddr> {
        let mut present = self.presence.all();
        present.retain(|id, _| !self.lines.is_offline(id));
        present
    }

    /// An event that cannot be fired does not fail what it tells of.
    pub(crate) fn fire(&self, tag: &str, data: &Dict) {
        if let Err(error) = self.hub.fire(tag, data) {
            throttled!(warn, "Could not fire the event {tag}: {error}");
        }
    }
}
