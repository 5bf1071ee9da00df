//! `_auth`: deciding about a key, and handing an accepted minion its keys.
//!
//! Anyone can replay a sign-in, so it neither replaces a session nor makes a minion present.

use std::sync::Arc;
use std::time::{Duration, Instant};

use brine_config::opt;
use brine_store::KeyState;
use brine_value::{Dict, Error, Result, dict};
use brine_wire::crypto::{PublicKey, clean_pem};
use brine_wire::message::{Blob, Grant, SignIn, Verdict, bad_algorithm};
use parking_lot::Mutex;
use tokio::sync::Semaphore;

use crate::autosign;
use crate::log::throttled;
use crate::master::Master;

/// How many sign-ins may wait their turn. Any more are turned away, and try again.
const MAX_WAITING: usize = 20_000;
/// How many pending and rejected keys strangers can have written to disk.
const MAX_UNACCEPTED: usize = 20_000;
/// How long a count of those is used before the folders are read again.
const RECOUNT_AFTER: Duration = Duration::from_secs(1);

pub(crate) struct Gate {
    waiting: Semaphore,
    /// Held while key files change, so that two keys cannot both be the first for an id.
    unaccepted: Mutex<Option<(Instant, usize)>>,
}

impl Default for Gate {
    fn default() -> Self {
        Self { waiting: Semaphore::new(MAX_WAITING), unaccepted: Mutex::default() }
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Decision {
    Accept,
    Pend,
    Reject,
    Deny,
    Full,
}

impl Decision {
    fn act(self) -> &'static str {
        match self {
            Self::Accept => "accept",
            Self::Pend => "pend",
            Self::Reject => "reject",
            Self::Deny => "denied",
            Self::Full => "full",
        }
    }
}

pub(crate) async fn answer(master: &Arc<Master>, load: Dict) -> Result<Vec<u8>> {
    let busy = |_| Error::limit(format!("{MAX_WAITING} sign-ins are waiting already"));
    let _place = master.gate.waiting.try_acquire().map_err(busy)?;
    let shared = master.clone();
    master.pools.sign_in.run(move || sign_in(&shared, &load)).await
}

fn sign_in(master: &Master, load: &Dict) -> Result<Vec<u8>> {
    if let Some(refusal) = bad_algorithm(load) {
        return Ok(refusal);
    }
    let private = &master.own_keys.pair.private;
    let request = match SignIn::from_load(load).and_then(checked) {
        Ok(request) => request,
        Err(error) => {
            throttled!(warn, "Refused a sign-in: {error}");
            // The refusal needs only the nonce and the algorithm.
            load.update(&dict! { "id" => "invalid", "pub" => "" });
            return SignIn::from_load(load)?.reply(&Verdict::Rejected, private);
        }
    };
    let decision = decide(master, &request)?;
    let verdict = match decision {
        Decision::Accept => Verdict::Accepted(grant(master, &request)?),
        Decision::Pend => Verdict::Pending,
        Decision::Reject | Decision::Deny => Verdict::Rejected,
        Decision::Full => Verdict::Full,
    };
    announce(master, &request, decision);
    request.reply(&verdict, private)
}

/// Nothing is stored for an id that no listing would show, or for what is not a usable key.
fn checked(request: SignIn) -> Result<SignIn> {
    if request.id.starts_with('.') {
        return Err(Error::value_error(format!("the minion id '{}' starts with a dot", request.id)));
    }
    PublicKey::from_pem(&request.public_pem)
        .map_err(|error| error.context(format!("the key of {}", request.id)))?;
    Ok(SignIn { public_pem: clean_pem(&request.public_pem).into(), ..request })
}

fn decide(master: &Master, request: &SignIn) -> Result<Decision> {
    let most = master.options.get(opt::MAX_MINIONS);
    if most > 0 && !master.presence.has_room(&request.id, most) {
        return Ok(Decision::Full);
    }
    let compare = |(state, pem): &(KeyState, String)| (*state, clean_pem(pem) == *request.public_pem);
    if master.keys.find(&request.id)?.as_ref().map(compare) == Some((KeyState::Accepted, true)) {
        return Ok(Decision::Accept);
    }
    let mut unaccepted = master.gate.unaccepted.lock();
    let found = master.keys.find(&request.id)?;
    let known = found.as_ref().map(compare);
    let (decision, state) = match known {
        _ if master.options.get(opt::OPEN_MODE) => (Decision::Accept, KeyState::Accepted),
        Some((KeyState::Rejected, _)) => return Ok(Decision::Reject),
        Some((KeyState::Accepted, true)) => return Ok(Decision::Accept),
        Some((KeyState::Accepted, false)) => (Decision::Deny, KeyState::Denied),
        _ => decide_unaccepted(master, request, known.is_some_and(|(_, same)| !same)),
    };
    if known.is_none() && decision != Decision::Accept && !count_one_more(master, &mut unaccepted)? {
        throttled!(
            warn,
            "{MAX_UNACCEPTED} keys are pending or rejected; delete some to make room for new ones"
        );
        return Ok(Decision::Full);
    }
    if master.keys.read(state, &request.id)?.is_none_or(|stored| clean_pem(&stored) != *request.public_pem)
        && !master.keys.write_over(found.as_ref(), state, &request.id, &request.public_pem)?
    {
        // Another master was quicker, as it often is for a minion that signs in to all of them at once.
        drop(unaccepted);
        return decide(master, request);
    }
    Ok(decision)
}

fn decide_unaccepted(master: &Master, request: &SignIn, differs_from_pending: bool) -> (Decision, KeyState) {
    let grains = request.autosign_grains.clone().unwrap_or_default();
    match autosign::rejects(&master.options, &request.id) {
        Ok(true) => (Decision::Reject, KeyState::Rejected),
        _ if differs_from_pending => (Decision::Deny, KeyState::Denied),
        Ok(false) if autosign::accepts(&master.options, &master.keys, &request.id, &grains) => {
            (Decision::Accept, KeyState::Accepted)
        }
        Ok(false) => (Decision::Pend, KeyState::Pending),
        Err(error) => {
            throttled!(error, "No key is accepted automatically while autoreject_file is unusable: {error}");
            (Decision::Pend, KeyState::Pending)
        }
    }
}

/// `false` if there is no room.
fn count_one_more(master: &Master, unaccepted: &mut Option<(Instant, usize)>) -> Result<bool> {
    let (counted, count) = match *unaccepted {
        Some((counted, count)) if counted.elapsed() < RECOUNT_AFTER => (counted, count),
        _ => (
            Instant::now(),
            master.keys.list(KeyState::Pending)?.len() + master.keys.list(KeyState::Rejected)?.len(),
        ),
    };
    *unaccepted = Some((counted, count + 1));
    Ok(count < MAX_UNACCEPTED)
}

fn grant(master: &Master, request: &SignIn) -> Result<Grant> {
    let session =
        master.sessions.open(&request.id)?.filter(|session| session.public_pem == *request.public_pem);
    let session =
        session.ok_or_else(|| Error::execution(format!("the key of {} has just changed", request.id)))?;
    let (own, wrapping, epoch) = (&master.own_keys, request.algorithms.wrapping, master.publisher.epoch());
    let wrap = |secret: &[u8]| session.public.wrap(secret, wrapping).map(Blob::from);
    // A token that was meant for another master is left out, and the minion draws its conclusion.
    let token = request.token.as_ref().and_then(|token| own.pair.private.unwrap(token, wrapping).ok());
    Ok(Grant {
        master_pem: own.pair.public_pem.as_str().into(),
        publish_port: master.options.get(opt::PUBLISH_PORT),
        publish_key: wrap(epoch.key.text().as_bytes())?,
        proof: epoch.proof.clone(),
        session_key: Some(wrap(session.key.text().as_bytes())?),
        token: token.and_then(|token| wrap(&token).ok()),
        pem_signature: own.signature(request.algorithms.signing),
    })
}

fn announce(master: &Master, request: &SignIn, decision: Decision) {
    let (id, act) = (&request.id, decision.act());
    match decision {
        Decision::Accept => tracing::info!("Authentication accepted from {id}"),
        Decision::Deny => {
            throttled!(error, "Authentication attempt from {id} failed, the public keys did not match")
        }
        _ => throttled!(info, "Authentication request from {id}: {act}"),
    }
    let outcome = match decision {
        Decision::Accept => "success",
        Decision::Pend => "pending",
        Decision::Reject => "rejected",
        Decision::Deny => "denied",
        Decision::Full => "max_minions",
    };
    master.metrics.count("salt_auth_attempts_total", &[("result", outcome)]);
    if master.options.get(opt::AUTH_EVENTS) {
        let result = matches!(decision, Decision::Accept | Decision::Pend);
        let event = dict! { "result" => result, "act" => act, "id" => id, "pub" => &request.public_pem };
        let shown = master.options.get(opt::AUTH_EVENTS_AUTOSIGN_GRAINS).iter().any(|listed| listed == act);
        if let Some(grains) = request.autosign_grains.as_ref().filter(|grains| shown && !grains.is_empty()) {
            event.insert("autosign_grains", grains);
        }
        master.fire("salt/auth", &event);
    }
}
