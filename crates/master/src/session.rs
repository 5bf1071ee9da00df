//! The key that each accepted minion shares with the master. None outlives the process.

use std::collections::HashMap;
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use brine_config::MinionId;
use brine_store::{KeyState, Keys, Stamp};
use brine_value::Result;
use brine_wire::crypto::{PublicKey, SecretKey, clean_pem, same_secret};
use brine_wire::message::TOK;
use parking_lot::Mutex;

use crate::replay::Nonces;

pub(crate) struct Session {
    pub(crate) id: MinionId,
    pub(crate) key: SecretKey,
    pub(crate) public: PublicKey,
    pub(crate) nonces: Mutex<Nonces>,
    /// The jobs that it has returned, where the store does not keep them.
    pub(crate) returned: Mutex<Nonces>,
    pub(crate) public_pem: String,
    began: Instant,
    keys: Arc<Keys>,
    /// The stored key's stamp when it last held `public_pem`.
    checked: Mutex<Option<Stamp>>,
    tok: OnceLock<Box<[u8]>>,
}

impl Session {
    /// Whether `tok` was made with this minion's private key. A good one never changes.
    pub(crate) fn owns(&self, tok: &[u8]) -> bool {
        if self.tok.get().is_some_and(|known| same_secret(known, tok)) {
            return true;
        }
        let proved = self.public.proves(TOK, tok);
        if proved {
            self.tok.get_or_init(|| tok.into());
        }
        proved
    }

    /// Costs one `stat` at most while the key is unchanged.
    pub(crate) fn is_accepted(&self) -> bool {
        let stamp @ Some(_) = self.keys.stamp(&self.id) else { return false };
        let mut checked = self.checked.lock();
        if *checked != stamp {
            let stored = self.keys.read(KeyState::Accepted, &self.id).ok().flatten();
            let same = stored.is_some_and(|text| clean_pem(&text) == self.public_pem);
            *checked = stamp.filter(|_| same);
        }
        checked.is_some()
    }
}

/// One session for each accepted key at most.
pub(crate) struct Sessions {
    keys: Arc<Keys>,
    /// Zero is for ever.
    lifetime: Duration,
    all: Mutex<HashMap<MinionId, Arc<Session>>>,
}

impl Sessions {
    pub(crate) fn new(keys: Arc<Keys>, lifetime: Duration) -> Self {
        Self { keys, lifetime, all: Mutex::default() }
    }

    /// The minion's session, if it has not expired and its key is accepted at this moment.
    pub(crate) fn current(&self, id: &MinionId) -> Option<Arc<Session>> {
        let session = self.all.lock().get(id).cloned()?;
        if self.is_young(&session) && session.is_accepted() {
            return Some(session);
        }
        self.end(&session);
        None
    }

    /// The current session, or a new one. `None` if the minion has no accepted key.
    pub(crate) fn open(&self, id: &MinionId) -> Result<Option<Arc<Session>>> {
        if let Some(session) = self.current(id) {
            return Ok(Some(session));
        }
        let Some(pem) = self.keys.read(KeyState::Accepted, id)? else { return Ok(None) };
        let session = Session {
            id: id.clone(),
            key: SecretKey::generate()?,
            public: PublicKey::from_pem(&pem)
                .map_err(|error| error.context(format!("the accepted key of {id}")))?,
            nonces: Mutex::default(),
            returned: Mutex::default(),
            public_pem: clean_pem(&pem),
            began: Instant::now(),
            keys: self.keys.clone(),
            checked: Mutex::default(),
            tok: OnceLock::new(),
        };
        Ok(Some(self.all.lock().entry(id.clone()).or_insert_with(|| Arc::new(session)).clone()))
    }

    /// Makes the minion sign in again, unless it has done so since.
    pub(crate) fn end(&self, session: &Arc<Session>) {
        let mut all = self.all.lock();
        if all.get(&session.id).is_some_and(|current| Arc::ptr_eq(current, session)) {
            all.remove(&session.id);
        }
    }

    pub(crate) fn drop_expired(&self) {
        self.all.lock().retain(|_, session| self.is_young(session));
    }

    fn is_young(&self, session: &Session) -> bool {
        self.lifetime.is_zero() || session.began.elapsed() < self.lifetime
    }
}
