//! The publish key and port: sealing jobs, and getting them to subscribers in order.

use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicI64, Ordering};
use std::time::Instant;

use brine_config::{Jid, MinionId, Options, opt};
use brine_value::{Dict, Result};
use brine_wire::crypto::{PrivateKey, SecretKey, Signing, topic_of};
use brine_wire::invalid;
use brine_wire::message::line::Hello;
use brine_wire::message::{Blob, Publication};
use brine_wire::zmtp::{Encoded, Incoming};
use jiff::Timestamp;
use parking_lot::{Mutex, RwLock};
use tokio::sync::broadcast::{self, error::RecvError};

use crate::link::Link;
use crate::log::throttled;

/// The most that `pub_hwm` can be, and what its 0 stands for.
const MAX_BACKLOG: usize = 65_536;

/// How many jobs may wait for one connection.
pub(crate) fn backlog(options: &Options) -> usize {
    Some(options.get(opt::PUB_HWM)).filter(|most| (1..MAX_BACKLOG).contains(most)).unwrap_or(MAX_BACKLOG)
}

/// One publish key.
pub(crate) struct Epoch {
    pub(crate) key: SecretKey,
    /// The master's proof of the key, which is the same for every minion.
    pub(crate) proof: Blob,
    pub(crate) began: Instant,
}

impl Epoch {
    fn new(private: &PrivateKey) -> Result<Arc<Self>> {
        let key = SecretKey::generate()?;
        Ok(Arc::new(Self {
            proof: private.prove(key.digest().as_bytes())?.into(),
            key,
            began: Instant::now(),
        }))
    }
}

enum Delivery {
    Everyone { first_frame: Vec<u8>, message: Encoded },
    Topics { topics: Vec<String>, body: Vec<u8> },
}

pub(crate) struct Publisher {
    private: PrivateKey,
    signing: Option<Signing>,
    filtering: bool,
    epoch: RwLock<Arc<Epoch>>,
    /// Held until a job is queued, since a minion drops one whose serial has not grown.
    serial: Mutex<u64>,
    /// One ring for all subscribers. Whoever falls off its end is disconnected.
    deliveries: broadcast::Sender<Arc<Delivery>>,
    last_jid: AtomicI64,
}

impl Publisher {
    pub(crate) fn new(options: &Options, private: PrivateKey) -> Result<Self> {
        let signing = options.value(opt::PUBLISH_SIGNING_ALGORITHM.name).unwrap_or_default().to::<Signing>();
        let signing = signing.map_err(|error| error.context(opt::PUBLISH_SIGNING_ALGORITHM.name))?;
        Ok(Self {
            epoch: RwLock::new(Epoch::new(&private)?),
            private,
            signing: options.get(opt::SIGN_PUB_MESSAGES).then_some(signing),
            filtering: options.get(opt::ZMQ_FILTERING),
            serial: Mutex::new(0),
            deliveries: broadcast::Sender::new(backlog(options)),
            last_jid: AtomicI64::new(0),
        })
    }

    pub(crate) fn epoch(&self) -> Arc<Epoch> {
        self.epoch.read().clone()
    }

    /// Changes the key if `is_due` says so. No job is sealed between the question and the change.
    pub(crate) fn rotate_if(&self, is_due: impl FnOnce(&Epoch) -> bool) -> Result<bool> {
        let mut serial = self.serial.lock();
        let due = is_due(&self.epoch());
        if due {
            let epoch = Epoch::new(&self.private)?;
            *self.epoch.write() = epoch;
            *serial = 0;
        }
        Ok(due)
    }

    /// The present time as a job id, but never one that has been given before.
    pub(crate) fn new_jid(&self) -> Jid {
        let now = Timestamp::now().as_microsecond();
        self.last_jid.fetch_max(now - 1, Ordering::Relaxed);
        let unique = self.last_jid.fetch_add(1, Ordering::Relaxed) + 1;
        Timestamp::from_microsecond(unique).map_or_else(|_| Jid::now(), Jid::at)
    }

    /// Whether anybody could hear a broadcast.
    pub(crate) fn has_subscribers(&self) -> bool {
        self.deliveries.receiver_count() > 0
    }

    /// Broadcasts a job. With `zmq_filtering`, it goes to `only` if given.
    pub(crate) fn send(&self, job: &Dict, only: Option<&[MinionId]>) -> Result<()> {
        let mut serial = self.serial.lock();
        *serial += 1;
        let job = &job.shallow_copy();
        job.insert("serial", *serial);
        let body =
            Publication::seal(job, &self.epoch().key, self.signing.map(|signing| (&self.private, signing)))?;
        let delivery = match only {
            Some(ids) if self.filtering => {
                Delivery::Topics { topics: ids.iter().map(|id| topic_of(id)).collect(), body }
            }
            _ => {
                let topic = self.filtering.then_some(b"broadcast".as_slice());
                let message = Encoded::publication(topic, &body);
                Delivery::Everyone { first_frame: topic.map_or(body, <[u8]>::to_vec), message }
            }
        };
        // It fails only when nobody is subscribed.
        let _ = self.deliveries.send(Arc::new(delivery));
        Ok(())
    }

    /// Serves a subscriber, unless it asks for a line instead.
    pub(crate) async fn serve(&self, link: &mut Link) -> io::Result<Option<Hello>> {
        // Until it subscribes, it may be a line in the making, and hears no broadcast.
        loop {
            match link.next().await? {
                Incoming::Message(message) => return Hello::parse(&message.body).map(Some).map_err(invalid),
                Incoming::Subscription => break,
                Incoming::Heartbeat => {}
            }
        }
        let mut deliveries = self.deliveries.subscribe();
        loop {
            let delivery = tokio::select! {
                // A subscription that has arrived counts for the job that is waiting.
                biased;
                incoming = link.next() => match incoming? {
                    Incoming::Message(message) => return Hello::parse(&message.body).map(Some).map_err(invalid),
                    _ => continue,
                },
                delivery = deliveries.recv() => delivery,
            };
            match delivery.as_deref() {
                Ok(delivery) => deliver(link, delivery).await?,
                Err(RecvError::Lagged(missed)) => {
                    throttled!(
                        warn,
                        "Disconnected a subscriber that fell past pub_hwm and missed {missed} jobs"
                    );
                    return Ok(None);
                }
                Err(RecvError::Closed) => return Ok(None),
            }
        }
    }
}

async fn deliver(link: &mut Link, delivery: &Delivery) -> io::Result<()> {
    match delivery {
        Delivery::Everyone { first_frame, message } => {
            if link.session().wants(first_frame) {
                link.send(message.clone()).await?;
            }
        }
        Delivery::Topics { topics, body } => {
            for topic in topics.iter().map(String::as_bytes) {
                if link.session().wants(topic) {
                    link.send(Encoded::publication(Some(topic), body)).await?;
                }
            }
        }
    }
    Ok(())
}
