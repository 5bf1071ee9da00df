//! One identity's link to its masters: the current session, and sealed requests under it.

mod channel;
mod ping;
mod session;
mod shortcut;
mod trust;

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use brine_config::{Identity, Options, opt};
use brine_job::PillarRequest;
use brine_value::{Dict, Error, Result, Value, dict, path};
use brine_wire::crypto::Nonce;
use brine_wire::message::{self, open_reply};
use channel::{Channel, Unanswered};
use parking_lot::{Mutex, RwLock};
pub use session::{Refusal, Session, regenerate_keys};
pub use shortcut::Outlet;

use crate::backoff::{self, Backoff};
use crate::files::Habits;

/// How often one request may be told to sign in again: a key may change once more meanwhile.
const MAX_RENEWALS: u32 = 2;

/// How long a request waits for its reply, and how many times.
#[derive(Clone, Copy)]
struct Patience {
    timeout: Duration,
    tries: u32,
}

/// A handle that any thread may use.
pub struct Link {
    identity: Identity,
    masters: Vec<Arc<Channel>>,
    session: RwLock<Option<Arc<Session>>>,
    /// Held during a sign-in, so that those who need one at the same moment share it.
    signing_in: Mutex<()>,
    /// Whether a request that goes unanswered looks for another master itself.
    roams: AtomicBool,
    pub(crate) habits: Habits,
}

impl Link {
    /// Checks the options, and touches nothing else.
    pub fn new(identity: &Identity) -> Result<Self> {
        let options = identity.options();
        session::algorithms(options)?;
        let channel = |text: &String| Ok(Arc::new(Channel::new(text, options.get(opt::MASTER_PORT))?));
        let mut masters = options.get(opt::MASTER).iter().map(channel).collect::<Result<Vec<_>>>()?;
        if masters.is_empty() {
            return Err(Error::value_error("option 'master' names no master"));
        }
        if options.get(opt::RANDOM_MASTER) || options.get(opt::MASTER_SHUFFLE) {
            fastrand::shuffle(&mut masters[usize::from(fails_back(options))..]);
        }
        Ok(Self {
            identity: identity.clone(),
            masters,
            session: RwLock::default(),
            signing_in: Mutex::default(),
            roams: AtomicBool::new(false),
            habits: Habits::default(),
        })
    }

    /// For `salt-call`, which has no subscription whose end would tell it to move.
    pub fn roam(&self) {
        self.roams.store(self.has_choice(), Ordering::Relaxed);
    }

    pub fn has_choice(&self) -> bool {
        self.masters.len() > 1
    }

    /// Tries each master once, starting after `failed`, and looks each name up anew. A refusal is
    /// that of the most hopeful one.
    pub fn sign_in(&self, failed: Option<&Session>) -> Result<Arc<Session>, Refusal> {
        let _alone = self.signing_in.lock();
        self.try_each(failed)
    }

    fn try_each(&self, failed: Option<&Session>) -> Result<Arc<Session>, Refusal> {
        let has_failed = |master| failed.is_some_and(|session| Arc::ptr_eq(master, &session.channel));
        let first = self.masters.iter().position(has_failed).map_or(0, |index| index + 1);
        let mut refusals = Vec::new();
        for master in self.masters.iter().cycle().skip(first).take(self.masters.len()) {
            master.forget_address();
            match self.sign_in_at(master) {
                Ok(session) => return Ok(session),
                Err(refusal) => refusals.push(refusal),
            }
        }
        let hope = |refusal: &Refusal| match refusal {
            Refusal::Pending => 3,
            Refusal::Unreachable(_) | Refusal::Nameless(_) | Refusal::Full => 2,
            Refusal::Untrusted(_) => 1,
            Refusal::Rejected | Refusal::Fatal(_) => 0,
        };
        Err(refusals.into_iter().max_by_key(hope).unwrap_or(Refusal::Full))
    }

    /// A session with the same master that is newer than `stale`.
    pub fn renew(&self, stale: &Arc<Session>) -> Result<Arc<Session>, Refusal> {
        self.replace(stale, || self.sign_in_at(&stale.channel))
    }

    fn replace(
        &self,
        stale: &Arc<Session>,
        sign_in: impl FnOnce() -> Result<Arc<Session>, Refusal>,
    ) -> Result<Arc<Session>, Refusal> {
        let _alone = self.signing_in.lock();
        self.session().filter(|current| !Arc::ptr_eq(current, stale)).map_or_else(sign_in, Ok)
    }

    /// Whether the options say to leave `session` for the first master.
    pub fn would_fail_back(&self, session: &Session) -> bool {
        let is_first = self.masters.first().is_some_and(|first| Arc::ptr_eq(first, &session.channel));
        fails_back(self.identity.options()) && !is_first
    }

    /// A session with the first master, which nothing uses until [`Link::move_to`].
    pub fn try_first(&self) -> Option<Arc<Session>> {
        let first = self.masters.first()?;
        first.forget_address();
        let session = Session::sign_in(&self.identity, first);
        session.inspect_err(|refusal| tracing::debug!("Cannot fail back: {refusal}")).ok().map(Arc::new)
    }

    pub fn move_to(&self, session: &Arc<Session>) {
        let _alone = self.signing_in.lock();
        self.take_up(session);
    }

    fn sign_in_at(&self, master: &Arc<Channel>) -> Result<Arc<Session>, Refusal> {
        Session::sign_in(&self.identity, master).map(Arc::new).inspect(|session| self.take_up(session))
    }

    fn take_up(&self, session: &Arc<Session>) {
        let left = self.session.write().replace(session.clone());
        if let Some(left) = left.filter(|left| left.host != session.host) {
            left.channel.abandon();
        }
    }

    pub fn session(&self) -> Option<Arc<Session>> {
        self.session.read().clone()
    }

    /// Sends a command with the fields of `load`.
    pub fn ask(&self, command: &str, load: Dict) -> Result<Value> {
        self.request(command, &load, self.usual_patience(), read_sealed)
    }

    /// Whether the master has stored it. Both Salt and Brine answer a failure with empty text.
    pub fn send_return(&self, load: Dict) -> Result<bool> {
        let options = self.identity.options();
        let timeout =
            backoff::between(options.get(opt::RETURN_RETRY_TIMER), options.get(opt::RETURN_RETRY_TIMER_MAX));
        if self.session().is_some_and(|session| session.channel.shortcut.send(&load, timeout)) {
            return Ok(true);
        }
        let patience = Patience { timeout, tries: options.get(opt::RETURN_RETRY_TRIES) };
        if self.session().is_some_and(|session| !session.is_with_brine) {
            load.remove(brine_wire::message::BEGUN_AS);
        }
        self.request("_return", &load, patience, read_sealed).map(|reply| reply != "")
    }

    pub fn send_event(&self, tag: &str, data: &Value) -> Result<()> {
        self.ask("_minion_event", event_load(tag, data)).map(drop)
    }

    /// An event that the minion's links to its other masters send too. Masters that act as one fire it once.
    pub fn send_common_event(&self, load: Dict) -> Result<()> {
        let has_siblings = !self.has_choice() && self.identity.options().value("master_list").is_some();
        if has_siblings && self.session().is_some_and(|session| session.is_with_brine) {
            load.insert(message::SENT_TO_EACH, true);
        }
        self.ask("_minion_event", load).map(drop)
    }

    /// `clean_cache` passes over the master's `pillar_cache`.
    pub fn pillar(&self, identity: &Identity, request: &PillarRequest, clean_cache: bool) -> Result<Dict> {
        let options = identity.options();
        let saltenv = request.saltenv.clone().or_else(|| options.get(opt::SALTENV));
        let follows_saltenv = saltenv.clone().filter(|_| options.get(opt::PILLARENV_FROM_SALTENV));
        let pillarenv = request.pillarenv.clone().or(follows_saltenv).or_else(|| options.get(opt::PILLARENV));
        let load = dict! {
            "grains" => identity.grains().thaw(),
            "saltenv" => saltenv,
            "pillarenv" => pillarenv,
            "pillar_override" => &request.overrides,
            "extra_minion_data" => options_for_ext_pillars(identity),
            "ver" => "2",
            "clean_cache" => clean_cache,
        };
        if let Some(external) = &request.external {
            load.insert("ext", external);
        }
        let is_for_one_job = request.saltenv.is_some() || request.pillarenv.is_some();
        if is_for_one_job && self.session().is_some_and(|session| session.is_with_brine) {
            // So that it does not decide which later jobs this minion is sent.
            load.insert("for_one_job", true);
        }
        self.ask_for_pillar(&load)
    }

    /// Renews a Brine master's copy of the grains, and not its copy of the pillar.
    pub fn send_grains(&self, identity: &Identity) -> Result<()> {
        let load = dict! { "grains" => identity.grains().thaw(), "ver" => "2", "for_one_job" => true };
        self.ask_for_pillar(&load).map(drop)
    }

    fn ask_for_pillar(&self, load: &Dict) -> Result<Dict> {
        self.request("_pillar", load, self.usual_patience(), |reply, session, nonce| {
            message::pillar::open(reply, nonce, &session.own_key, &session.master_key, session.algorithms)
        })
    }

    fn usual_patience(&self) -> Patience {
        let options = self.identity.options();
        Patience {
            timeout: options.get(opt::REQUEST_CHANNEL_TIMEOUT),
            tries: options.get(opt::REQUEST_CHANNEL_TRIES),
        }
    }

    /// `read` gives `None` for a reply that says to sign in again. Only a request that has left
    /// counts as a try; while no master can be reached, the time of all the tries is spent waiting.
    fn request<T>(
        &self,
        command: &str,
        fields: &Dict,
        patience: Patience,
        read: impl Fn(&[u8], &Session, &Nonce) -> Result<Option<T>>,
    ) -> Result<T> {
        let load = dict! { "cmd" => command };
        load.update(fields);
        let mut end = Instant::now()
            + patience.timeout.saturating_mul(patience.tries.max(1)).min(Duration::from_secs(1 << 30));
        let mut pauses = Backoff::new(Duration::from_millis(100), Duration::from_secs(2), true);
        let (mut lost, mut renewals, mut moves) = (0, 0, 0);
        loop {
            let session =
                self.session().ok_or_else(|| Error::execution("The minion has not signed in to a master"))?;
            let master = &session.channel.address;
            let (request, nonce) = session.sender.seal(&load, &session.request_key)?;
            let deadline = end.min(Instant::now() + patience.timeout);
            let cause =
                match session.channel.exchange(&request, deadline, |reply| read(reply, &session, &nonce)) {
                    Ok(reply) => match reply
                        .map_err(|error| Error::execution(format!("{command} to {master}: {error}")))?
                    {
                        Some(answer) => return Ok(answer),
                        None if renewals == MAX_RENEWALS => {
                            return Err(Error::execution(format!(
                                "The master {master} refuses {command}; its log says why"
                            )));
                        }
                        None => match self.renew(&session) {
                            Ok(_) => {
                                renewals += 1;
                                continue;
                            }
                            Err(Refusal::Unreachable(cause) | Refusal::Nameless(cause)) => cause,
                            Err(refusal) => return Err(refusal.into()),
                        },
                    },
                    Err(failure) => {
                        lost += u32::from(matches!(failure, Unanswered::Lost(_)));
                        failure.cause().to_string()
                    }
                };
            if self.roams.load(Ordering::Relaxed) {
                _ = self.replace(&session, || self.try_each(Some(&session)));
            }
            // Each master gets the request at least once, whatever the last one cost.
            let has_moved = self.session().is_some_and(|current| current.host != session.host);
            if has_moved && moves + 1 < self.masters.len().max(2) {
                (moves, end) = (moves + 1, end.max(Instant::now() + patience.timeout));
                continue;
            }
            let pause = pauses.wait();
            if lost >= patience.tries.max(1) || Instant::now() + pause >= end {
                return Err(Error::execution(format!("Message timed out: {command} to {master}: {cause}")));
            }
            tracing::debug!("Sending {command} to {master} again: {cause}");
            brine_os::stop::sleep(pause)?;
        }
    }
}

/// Whether a minion that has found no address for its master that many times goes on. With
/// `failover`, such a master is only out of reach.
pub fn may_look_again(options: &Options, failures: u32) -> bool {
    options.get(opt::MASTER_TYPE) == "failover"
        || !options.get(opt::RETRY_DNS).is_zero()
            && options.get(opt::RETRY_DNS_COUNT).is_none_or(|most| failures <= most)
}

fn fails_back(options: &Options) -> bool {
    options.get(opt::MASTER_FAILBACK) && options.get(opt::MASTER_TYPE) == "failover"
}

fn read_sealed(reply: &[u8], session: &Session, nonce: &Nonce) -> Result<Option<Value>> {
    open_reply(reply, &session.request_key, nonce)
}

/// The fields of a `_minion_event`.
pub fn event_load(tag: &str, data: &Value) -> Dict {
    let data = if data.is_truthy() { data.clone() } else { Dict::new().into() };
    dict! { "pretag" => (), "data" => data, "tag" => tag }
}

/// The options that `pass_to_ext_pillars` names, each at its own path.
fn options_for_ext_pillars(identity: &Identity) -> Dict {
    let (chosen, names) = (Dict::new(), identity.options().get(opt::PASS_TO_EXT_PILLARS));
    for name in &names {
        if let Some(value) = path::get(&identity.options().to_dict().into(), name, ":") {
            let (parent, key) = path::make_parents(&chosen, name, ":", false);
            parent.insert(key, value);
        }
    }
    chosen
}
