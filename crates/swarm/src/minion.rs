//! One minion: signing in, sealed requests, and starting again when the master is lost.

use std::convert::Infallible;
use std::future::ready;
use std::io;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use brine_config::{Jid, MinionId};
use brine_value::{Dict, Result, Str, Value, dict};
use brine_wire::crypto::{Algorithms, Nonce, PrivateKey, PublicKey, SecretKey, clean_pem};
use brine_wire::invalid;
use brine_wire::message::{Sender, SignIn, SignInReply, Verdict, open_reply, pillar};
use brine_wire::zmtp::Message;
use parking_lot::Mutex;
use tokio::sync::OwnedSemaphorePermit;
use tokio::time::{sleep, timeout};

use crate::feed::Feed;
use crate::requests::Requests;
use crate::{Dialect, Hive, site};

// The defaults of `auth_timeout`, `request_channel_timeout`, `request_channel_tries`, `recon_default`
// and `recon_max`.
const AUTH_TIMEOUT: Duration = Duration::from_secs(5);
const REQUEST_TIMEOUT: Duration = Duration::from_secs(60);
const REQUEST_TRIES: u32 = 3;
const FIRST_WAIT: Duration = Duration::from_secs(1);
const LONGEST_WAIT: Duration = Duration::from_secs(10);

pub(crate) struct KeyPair {
    private: PrivateKey,
    pub(crate) pem: Str,
    /// Holds the pair's `tok`, so that it is made once.
    sender: Sender,
}

impl KeyPair {
    pub(crate) fn generate() -> Result<Self> {
        let private = PrivateKey::generate(2048)?;
        let sender = Sender::new(MinionId::new("swarm")?, &private, Algorithms::default(), false)?;
        Ok(Self { pem: clean_pem(&private.public_pem()?).into(), private, sender })
    }
}

pub(crate) struct Session {
    pub(crate) key: SecretKey,
    pub(crate) publish_key: SecretKey,
    pub(crate) publish_port: u16,
    pub(crate) sender: Sender,
    master_key: PublicKey,
}

pub(crate) struct Minion {
    pub(crate) hive: Arc<Hive>,
    pub(crate) number: usize,
    pub(crate) id: MinionId,
    /// The jobs that it has not yet returned.
    pub(crate) jobs: Mutex<Vec<Jid>>,
    /// What a target can ask of its pillar. `None` until it has fetched one.
    pub(crate) pillar: Mutex<Option<Dict>>,
    requests: Requests,
    session: Mutex<Option<Arc<Session>>>,
}

impl Minion {
    pub(crate) async fn live(hive: Arc<Hive>, number: usize) -> Result<Infallible> {
        let (id, requests) = (MinionId::new(&site::id(number))?, Requests::start(hive.clone(), number));
        let (jobs, pillar, session) = Default::default();
        let minion = Arc::new(Self { hive, number, id, jobs, pillar, requests, session });
        let (mut wait, mut turn) = (FIRST_WAIT, minion.hive.first_starts.clone().acquire_owned().await.ok());
        loop {
            let Err(problem) = minion.stay(&mut turn).await;
            minion.hive.note(&problem);
            if minion.hive.is_ready[number].swap(false, Ordering::Relaxed) {
                wait = FIRST_WAIT;
            }
            sleep(wait.mul_f64(fastrand::f64())).await;
            wait = LONGEST_WAIT.min(wait * 2);
        }
    }

    async fn stay(self: &Arc<Self>, turn: &mut Option<OwnedSemaphorePermit>) -> io::Result<Infallible> {
        let session = Box::pin(self.sign_in()).await?;
        let mut feed = Box::pin(timeout(AUTH_TIMEOUT, Feed::open(self, &session))).await??;
        let wants_grains = feed.wants_grains;
        tokio::select! {
            started = Box::pin(self.start(wants_grains)) => started?,
            Err(lost) = feed.hold() => return Err(lost),
        }
        self.hive.is_ready[self.number].store(true, Ordering::Relaxed);
        *turn = None;
        feed.take_jobs(self, session).await
    }

    async fn start(&self, wants_grains: bool) -> io::Result<()> {
        if wants_grains || self.pillar.lock().is_none() {
            self.fetch_pillar().await?;
        }
        for tag in ["minion_start".to_owned(), format!("salt/minion/{}/start", self.id)] {
            let text = format!("Minion {} started", self.id);
            self.ask("_minion_event", dict! { "pretag" => (), "data" => text, "tag" => tag }).await?;
        }
        Ok(())
    }

    /// Asks of the master all that a minion does, but leaves the echo of its token wrapped.
    pub(crate) async fn sign_in(&self) -> io::Result<Arc<Session>> {
        let (hive, algorithms) = (&self.hive, Algorithms::default());
        let (pair, pinned) = (hive.pair(self.number), hive.master_key.lock().clone());
        let token = |key: &PublicKey| key.wrap(SecretKey::generate()?.text().as_bytes(), algorithms.wrapping);
        // A minion that has never been accepted does not know the master's key.
        let knows_master = self.session.lock().is_some();
        let token = pinned.as_ref().filter(|_| knows_master).map(token).transpose().map_err(invalid)?;
        let request = SignIn {
            id: self.id.clone(),
            nonce: Nonce::generate().map_err(invalid)?,
            algorithms,
            public_pem: pair.pem.clone(),
            token: token.map(Into::into),
            autosign_grains: None,
            is_from_brine: hive.plan.dialect == Dialect::Brine,
        };
        let reply = self.requests.exchange(&request.to_request().map_err(invalid)?, AUTH_TIMEOUT).await?;
        let reply = SignInReply::parse(&reply.body, &request).map_err(invalid)?;
        let Verdict::Accepted(grant) = &reply.verdict else { return Err(invalid("the key is not accepted")) };
        let master_key =
            pinned.map_or_else(|| PublicKey::from_pem(&grant.master_pem), Ok).map_err(invalid)?;
        if !reply.is_signed_by(&master_key) {
            return Err(invalid("the master did not sign its reply"));
        }
        let wrapped = grant.session_key.clone().ok_or_else(|| invalid("the master gave no session key"))?;
        let own_key = pair.private.clone();
        let key = aside(move || own_key.unwrap_key(&wrapped, algorithms.wrapping)).await?;
        let known = hive.publish_key.lock().clone();
        let publish_key = match known.filter(|key| master_key.proves(key.digest().as_bytes(), &grant.proof)) {
            Some(key) => key,
            None => pair.private.unwrap_key(&grant.publish_key, algorithms.wrapping).map_err(invalid)?,
        };
        *hive.publish_key.lock() = Some(publish_key.clone());
        *hive.master_key.lock() = Some(master_key.clone());
        let mut sender = pair.sender.under(self.id.clone());
        sender.is_with_brine = reply.is_from_brine;
        let session = Session { key, publish_key, publish_port: grant.publish_port, sender, master_key };
        Ok(self.session.lock().insert(Arc::new(session)).clone())
    }

    pub(crate) async fn ask(&self, command: &str, load: Dict) -> io::Result<Value> {
        self.ask_within(command, &load, REQUEST_TIMEOUT).await
    }

    pub(crate) async fn ask_within(
        &self,
        command: &str,
        load: &Dict,
        patience: Duration,
    ) -> io::Result<Value> {
        let open = |reply: Message, session: Arc<Session>, nonce: Nonce| {
            ready(open_reply(&reply.body, &session.key, &nonce).map_err(invalid))
        };
        self.request(command, load, patience, open).await
    }

    /// Fails if it is another minion's.
    pub(crate) async fn fetch_pillar(&self) -> io::Result<()> {
        let load = dict! {
            "grains" => site::grains(self.number), "saltenv" => (), "pillarenv" => (), "ver" => "2",
            "pillar_override" => Dict::new(), "extra_minion_data" => Dict::new(),
        };
        let open = |reply: Message, session: Arc<Session>, nonce: Nonce| {
            let own_key = self.hive.pair(self.number).private.clone();
            aside(move || {
                pillar::open(&reply.body, &nonce, &own_key, &session.master_key, Algorithms::default())
            })
        };
        let pillar = self.request("_pillar", &load, REQUEST_TIMEOUT, open).await?;
        let host = pillar.get("host").unwrap_or_default();
        if host.get("name") != Some(Value::from(&self.id)) {
            return Err(invalid(format!(
                "{} got a pillar that is not its own: {:?}",
                self.id,
                pillar.get("_errors")
            )));
        }
        *self.pillar.lock() = Some(dict! { "host" => host });
        Ok(())
    }

    /// `read` gives `None` for a reply that says to sign in again.
    async fn request<T, F: Future<Output = io::Result<Option<T>>>>(
        &self,
        command: &str,
        load: &Dict,
        patience: Duration,
        read: impl Fn(Message, Arc<Session>, Nonce) -> F,
    ) -> io::Result<T> {
        load.insert("cmd", command);
        let mut problem = invalid(format!("the master refuses {command}"));
        for _ in 0..REQUEST_TRIES {
            let session = self.session.lock().clone().ok_or(io::ErrorKind::NotConnected)?;
            let (request, nonce) = session.sender.seal(load, &session.key).map_err(invalid)?;
            match self.requests.exchange(&request, patience).await {
                Ok(reply) => match read(reply, session, nonce).await? {
                    Some(answer) => return Ok(answer),
                    None => drop(Box::pin(self.sign_in()).await?),
                },
                Err(error) => {
                    problem = io::Error::new(error.kind(), format!("{command}: {error}"));
                    self.hive.note(&problem);
                    sleep(Duration::from_millis(100)).await;
                }
            }
        }
        Err(problem)
    }
}

/// Does private-key work on the other thread. On this one it would use up the other minions' timeouts.
async fn aside<T: Send + 'static>(work: impl FnOnce() -> Result<T> + Send + 'static) -> io::Result<T> {
    tokio::task::spawn_blocking(work).await?.map_err(invalid)
}
