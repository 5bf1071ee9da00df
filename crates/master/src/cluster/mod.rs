//! Masters that share a PostgreSQL database, and act as one.
//!
//! They never speak to one another. Each writes notes to the database's log and [follows](feed) it,
//! and advisory locks say which of them has each duty. Without `store_url`, none of this runs.

mod chores;
mod copies;
mod feed;
mod jobs;
mod presence;
mod reactions;
mod roll_call;
mod rounds;
mod turns;

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicI64, AtomicU64, Ordering};
use std::time::{Duration, Instant};

use brine_config::{Options, opt};
use brine_store::postgres::{Bell, Duty, Member, Session, Topic, is_away};
use brine_store::{Change, Keys};
use brine_value::{Dict, Error, Result};
use brine_wire::crypto::clean_pem;
use brine_wire::event::{Event, Hub};
use brine_wire::msgpack;
pub(crate) use copies::is_copy;
pub(crate) use jobs::{Broadcast, publish};
use parking_lot::Mutex;
pub(crate) use presence::everywhere as present;
pub(crate) use roll_call::call_everywhere as roll_call;
use rounds::Rounds;
use tokio::sync::{Notify, OwnedSemaphorePermit, Semaphore};
pub(crate) use turns::Turns;

use crate::key_pair::MasterKeys;
use crate::log::throttled;
use crate::master::Master;

/// Between two attempts while the database is away.
const RETRY: Duration = Duration::from_millis(200);
/// How long a client waits to hear that the database does not answer.
const CLIENTS_PATIENCE: Duration = Duration::from_secs(15);
/// The room for results that Salt minions have given up on, in units of [`KEPT_UNIT`] bytes.
const KEPT_UNITS: usize = 4096;
const KEPT_UNIT: usize = 16 << 10;
const STACK_SIZE: usize = 8 << 20;

pub(crate) struct Cluster {
    pub(crate) member: Member,
    max_event_size: usize,
    /// Each reads the log to its end.
    readings: Rounds,
    /// Each tells the others who is connected here.
    showings: Rounds,
    must_show_all: AtomicBool,
    has_shown_subscribers: AtomicBool,
    /// For each duty: 0, or a number that changes whenever this master takes it up.
    terms: [AtomicU64; 3],
    /// The number of the last note before this master started.
    started_after: AtomicI64,
    /// When the session began, unless the database has not been seen to be away.
    back_since: Mutex<Option<Instant>>,
    has_post: Notify,
    has_events: Bell,
    calls: roll_call::Calls,
    kept: Arc<Semaphore>,
    is_stopping: AtomicBool,
    /// The first session, until the feed takes it.
    session: Mutex<Option<Session>>,
}

/// Waits for as long as the database is away. Anything else that is wrong is an error.
pub(crate) async fn join(options: &Options, hub: &Hub) -> Result<Option<Arc<Cluster>>> {
    if options.store_url().is_none() {
        return Ok(None);
    }
    let mut has_waited = false;
    loop {
        let options = options.clone();
        let attempt = tokio::task::spawn_blocking(move || Cluster::join(&options, has_waited)).await;
        match attempt.map_err(|error| Error::execution(error.to_string()))? {
            Err(error) if is_away(&error) => throttled!(error, "{error}. The master starts once it is back"),
            joined => {
                return joined.map(|cluster| cluster.map(Arc::new).inspect(|cluster| cluster.relay(hub)));
            }
        }
        has_waited = true;
        tokio::time::sleep(RETRY * 5).await;
    }
}

pub(crate) fn start(master: &Arc<Master>) -> Result<()> {
    let Some(cluster) = &master.cluster else { return Ok(()) };
    let spawn = |name: &str, work: fn(&Arc<Master>, &Cluster)| {
        let (master, cluster) = (master.clone(), cluster.clone());
        let thread = std::thread::Builder::new().name(name.into()).stack_size(STACK_SIZE);
        let runtime = tokio::runtime::Handle::current();
        let started = thread.spawn(move || {
            let _inside = runtime.enter();
            work(&master, &cluster);
        });
        started.map(drop).map_err(|error| Error::execution(format!("cannot start a thread: {error}")))
    };
    spawn("feed", feed::follow)?;
    spawn("presence", presence::show)?;
    spawn("chores", chores::run)?;
    if master.reactor.is_some() {
        spawn("reactions", reactions::run)?;
    }
    tokio::spawn(send_post(master.clone(), cluster.clone()));
    Ok(())
}

/// Call it before the ledger stops. The duties pass on when the process ends.
pub(crate) async fn stop(master: &Master) {
    let Some(cluster) = &master.cluster else { return };
    cluster.is_stopping.store(true, Ordering::Relaxed);
    if cluster.member.has_post() && cluster.readings.went_well() {
        _ = master.ledger.write(Vec::new()).await;
    }
}

/// Any write takes the post with it, so this is for when there is no other.
async fn send_post(master: Arc<Master>, cluster: Arc<Cluster>) {
    while !master.ledger.has_stopped() {
        if !cluster.member.has_post() {
            cluster.has_post.notified().await;
        } else if let Err(error) = master.ledger.write(Vec::new()).await {
            throttled!(warn, "Events wait to be passed to the other masters: {error}");
            tokio::time::sleep(RETRY).await;
            cluster.readings.next_good().await;
        }
    }
}

impl Cluster {
    fn join(options: &Options, has_waited: bool) -> Result<Option<Self>> {
        let Some(member) = Member::new(options)? else { return Ok(None) };
        check_key_pair(options, &member)?;
        // First, so that whatever changes after the keys are read is in the notes to come.
        let session = Session::open(&member)?;
        member.renew_keys(None)?;
        if member.keys(options).are_left_behind()? {
            tracing::warn!(
                "The keys in pki_dir do not count with store_url; 'brine store move' copies them over"
            );
        }
        Ok(Some(Self {
            max_event_size: options.get(opt::MAX_EVENT_SIZE),
            readings: Rounds::new(member.bell.clone()),
            showings: Rounds::new(Arc::default()),
            must_show_all: AtomicBool::new(true),
            has_shown_subscribers: AtomicBool::new(false),
            terms: Default::default(),
            started_after: session.head.into(),
            back_since: Mutex::new(has_waited.then(Instant::now)),
            has_post: Notify::new(),
            has_events: Bell::default(),
            calls: roll_call::Calls::default(),
            kept: Arc::new(Semaphore::new(KEPT_UNITS)),
            is_stopping: AtomicBool::new(false),
            session: Mutex::new(Some(session)),
            member,
        }))
    }

    fn relay(self: &Arc<Self>, hub: &Hub) {
        let cluster = self.clone();
        hub.tap(move |event| cluster.post(Topic::Event, event.body()));
    }

    fn post(&self, topic: Topic, body: Arc<[u8]>) {
        if !self.member.post(topic, body) {
            throttled!(
                error,
                "An event will not reach the other masters or the reactor: too many are waiting"
            );
        }
        self.has_post.notify_one();
    }

    /// The body of a note that has every master, this one too, fire an event.
    pub(crate) fn announcement(&self, tag: &str, data: &Dict) -> Result<Arc<[u8]>> {
        Event::new(tag, data, self.max_event_size).map(|event| event.body())
    }

    /// Ends once this master knows of all that was committed before the call, such as a deleted key.
    pub(crate) async fn catch_up(&self) {
        self.readings.next_good().await;
    }

    /// [`catch_up`](Self::catch_up) that does not wait for a database that is away, and gives `false`.
    pub(crate) async fn try_to_catch_up(&self) -> bool {
        tokio::time::timeout(CLIENTS_PATIENCE, self.readings.next()).await.unwrap_or(false)
    }

    /// Room to keep a result of this size until the database is back, though its sender has left.
    pub(crate) fn room_for(&self, bytes: usize) -> Option<OwnedSemaphorePermit> {
        self.kept.clone().try_acquire_many_owned(bytes.div_ceil(KEPT_UNIT).try_into().ok()?).ok()
    }

    /// Ends once the other masters can know who is connected here, or telling them has failed.
    pub(crate) async fn show_presence(&self) {
        self.showings.next().await;
    }

    /// The same, if they would be wrong about whether a broadcast from here has any hearer.
    pub(crate) async fn show_subscribers(&self, has_subscribers: bool) {
        if self.has_shown_subscribers.load(Ordering::Relaxed) != has_subscribers {
            self.show_presence().await;
        }
    }

    /// It may be out of date. What must not happen twice is also claimed in the database.
    pub(crate) fn has(&self, duty: Duty) -> bool {
        self.term(duty) != 0
    }

    fn term(&self, duty: Duty) -> u64 {
        if self.is_stopping.load(Ordering::Relaxed) {
            0
        } else {
            self.terms[duty as usize].load(Ordering::Relaxed)
        }
    }
}

/// Blocks until the note is in the log.
pub(crate) fn tell(master: &Master, topic: Topic, body: &Dict) -> Result<()> {
    master.ledger.queue(vec![Change::note(topic, packed(body)?)])?()
}

fn packed(body: &Dict) -> Result<Arc<[u8]>> {
    msgpack::pack(&body.into()).map(Arc::from)
}

/// A minion pins one key for all its masters. The private key is never in the database.
fn check_key_pair(options: &Options, member: &Member) -> Result<()> {
    Keys::new(options).create_folders()?;
    let (own, folder) = (MasterKeys::load(options)?, options.get(opt::PKI_DIR));
    let signer = folder.join(format!("{}.pub", options.get(opt::MASTER_SIGN_KEY_NAME)));
    let signer = options.get(opt::MASTER_SIGN_PUBKEY).then(|| std::fs::read_to_string(signer).ok()).flatten();
    if member.has_common_key(&clean_pem(&own.pair.public_pem), signer.as_deref().map(clean_pem).as_deref())? {
        return Ok(());
    }
    Err(Error::execution(format!(
        "the other masters of this database have another key pair, so their minions would refuse this one. Copy \
         master.pem and master.pub from one of them to {}. To change the pair of all, run 'brine store forget-key'",
        folder.display()
    )))
}
