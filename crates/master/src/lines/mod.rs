//! Brine minions' lines: which are open, and what waits to go out on each.
//!
//! A minion that has had a line is known to take jobs in no other way. So its jobs are never
//! broadcast, and without a line it is offline. That is kept in the store, and ends when Salt speaks
//! under its id.

mod roll_call;
mod serve;

use std::collections::{HashSet, VecDeque};
use std::sync::Arc;
use std::sync::atomic::AtomicU64;

use brine_config::{Jid, MinionId};
use brine_store::{Change, DataKind, Store};
use brine_value::{Dict, Result, dict, list};
use foldhash::HashMap;
use parking_lot::{Mutex, RwLock};
pub(crate) use roll_call::{roll_call, standings};
pub(crate) use serve::serve;
use tokio::sync::Notify;

use crate::log::throttled;
use crate::master::Master;
use crate::session::Session;

/// Clones share an id, and a minion that lost power leaves a line behind. Past this, the oldest goes.
const MAX_LINES_EACH: usize = 4;
/// A longer list of targets is not sent to each of them, which would grow with its square.
const LONGEST_LIST: usize = 256;

pub(crate) struct Lines {
    /// An entry for each minion that is known to be Brine.
    all: RwLock<HashMap<MinionId, Vec<Arc<Line>>>>,
    /// How many jobs may wait for one line.
    backlog: usize,
    last_call: AtomicU64,
}

struct Line {
    session: Arc<Session>,
    state: Mutex<State>,
    changed: Notify,
}

#[derive(Default)]
struct State {
    unsent: VecDeque<Arc<Parcel>>,
    /// The last `backlog` jobs that the minion has not acknowledged.
    untaken: VecDeque<Jid>,
    /// The number of a call that has yet to be sent.
    call: Option<u64>,
    /// The last call that the minion answered, and the jobs that it had then.
    answer: (u64, Vec<Jid>),
    is_leaving: bool,
    must_close: bool,
}

/// A job, shared by all of its lines. Each seals it for itself.
struct Parcel {
    job: Dict,
    has_long_list: bool,
}

impl Parcel {
    fn job_for(&self, id: &MinionId) -> Dict {
        if !self.has_long_list {
            return self.job.clone();
        }
        let job = self.job.shallow_copy();
        job.insert("tgt", list![id]);
        job
    }
}

/// The targets of a job that got nothing on a line.
#[derive(Default)]
pub(crate) struct Unreached {
    pub(crate) offline: Vec<MinionId>,
    /// Salt minions, and those that have yet to show what they are.
    pub(crate) plain: Vec<MinionId>,
}

impl Lines {
    pub(crate) fn new(store: &Store, backlog: usize) -> Result<Self> {
        let known = store.all_data(DataKind::Daemon)?.into_iter().filter(|(_, daemon)| daemon.flag("line"));
        let all = RwLock::new(known.map(|(id, _)| (id, Vec::new())).collect());
        Ok(Self { all, backlog, last_call: AtomicU64::new(0) })
    }

    /// Never waits. `job` must not be changed afterwards.
    pub(crate) fn send(&self, jid: &Jid, job: &Dict, targets: &[MinionId]) -> Unreached {
        let has_long_list =
            job.get_str("tgt_type").as_deref() == Some("list") && targets.len() > LONGEST_LIST;
        let parcel = Arc::new(Parcel { job: job.clone(), has_long_list });
        let (all, mut unreached) = (self.all.read(), Unreached::default());
        for id in targets {
            let queued = |lines: &Vec<Arc<Line>>| {
                lines.iter().filter(|line| line.queue(jid, &parcel, self.backlog)).count()
            };
            match all.get(id).map(queued) {
                None => unreached.plain.push(id.clone()),
                Some(0) => unreached.offline.push(id.clone()),
                Some(_) => {}
            }
        }
        unreached
    }

    /// Those of `ids` that are not known to be Brine.
    pub(crate) fn plain(&self, ids: &[MinionId]) -> Vec<MinionId> {
        let all = self.all.read();
        ids.iter().filter(|id| !all.contains_key(*id)).cloned().collect()
    }

    /// Whether it is a Brine minion that takes no jobs now.
    pub(crate) fn is_offline(&self, id: &MinionId) -> bool {
        self.all.read().get(id).is_some_and(|lines| lines.iter().all(|line| line.state.lock().is_leaving))
    }

    /// Whether it takes jobs on a line here.
    pub(crate) fn is_open(&self, id: &MinionId) -> bool {
        self.all.read().get(id).is_some_and(|lines| lines.iter().any(|line| !line.state.lock().is_leaving))
    }

    /// Takes up what other masters have stored about some minions, or all.
    pub(crate) fn relearn(&self, store: &Store, ids: Option<&[MinionId]>) -> Result<()> {
        let stored =
            ids.map_or_else(|| store.all_data(DataKind::Daemon), |ids| store.data_of(DataKind::Daemon, ids))?;
        let brine =
            HashSet::<_>::from_iter(stored.into_iter().filter(|(_, it)| it.flag("line")).map(|(id, _)| id));
        let mut all = self.all.write();
        for id in ids.map_or_else(|| all.keys().cloned().collect(), <[_]>::to_vec) {
            if !brine.contains(&id) && all.get(&id).is_some_and(Vec::is_empty) {
                all.remove(&id);
            }
        }
        brine.into_iter().for_each(|id| _ = all.entry(id).or_default());
        Ok(())
    }

    /// Closes the lines of keys that are no longer accepted, and forgets those minions.
    pub(crate) fn sweep(&self, accepted: &[MinionId]) {
        let lines: Vec<_> = self.all.read().values().flatten().cloned().collect();
        lines.iter().filter(|line| !line.session.is_accepted()).for_each(|line| line.close());
        let accepted = HashSet::<_>::from_iter(accepted);
        self.all.write().retain(|id, lines| !lines.is_empty() || accepted.contains(id));
    }

    /// Whether the minion was not known to be Brine until now.
    fn add(&self, line: &Arc<Line>) -> bool {
        let mut all = self.all.write();
        let is_new = !all.contains_key(&line.session.id);
        let lines = all.entry(line.session.id.clone()).or_default();
        if lines.len() >= MAX_LINES_EACH {
            lines.remove(0).close();
        }
        lines.push(line.clone());
        is_new
    }

    /// Whether it was the minion's last.
    fn remove(&self, line: &Arc<Line>) -> bool {
        self.all.write().get_mut(&line.session.id).is_none_or(|lines| {
            lines.retain(|other| !Arc::ptr_eq(other, line));
            lines.is_empty()
        })
    }
}

impl Line {
    fn queue(&self, jid: &Jid, parcel: &Arc<Parcel>, backlog: usize) -> bool {
        let mut state = self.state.lock();
        if state.unsent.len() >= backlog && !std::mem::replace(&mut state.must_close, true) {
            throttled!(warn, "Disconnected {}, which fell past pub_hwm", self.session.id);
        }
        if state.is_leaving || state.must_close {
            return false;
        }
        if state.untaken.len() >= backlog {
            state.untaken.pop_front();
        }
        state.untaken.push_back(jid.clone());
        state.unsent.push_back(parcel.clone());
        self.changed.notify_one();
        true
    }

    fn close(&self) {
        self.state.lock().must_close = true;
        self.changed.notify_one();
    }
}

/// Takes note of a request that Salt has sealed under `id`, as it does once a host has gone back to it.
pub(crate) async fn heard_salt(master: &Master, id: &MinionId) {
    let is_lineless = |all: &HashMap<_, Vec<_>>| all.get(id).is_some_and(Vec::is_empty);
    let forget = || {
        let mut all = master.lines.all.write();
        is_lineless(&all) && all.remove(id).is_some()
    };
    let was_brine = is_lineless(&master.lines.all.read());
    if was_brine && forget() {
        record(master, id, false).await;
    }
}

async fn record(master: &Master, id: &MinionId, has_line: bool) {
    let write = async {
        master.ledger.write(vec![Change::data(DataKind::Daemon, id, &dict! { "line" => has_line })?]).await
    };
    if let Err(error) = write.await {
        throttled!(error, "Could not store whether {id} runs Brine: {error}");
    }
}
