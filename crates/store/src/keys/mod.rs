//! Minions' public keys. A key is text here.

mod folders;

use std::collections::HashSet;
use std::path::PathBuf;
use std::sync::Arc;

use brine_config::{MinionId, Options, opt};
use brine_value::Result;
pub(crate) use folders::Folders;

use crate::postgres::{Server, SharedKeys};
use crate::{Change, Store};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum KeyState {
    Accepted,
    Pending,
    Rejected,
    /// Offered under an id that already has another key, so it may stand beside any other state.
    Denied,
}

impl KeyState {
    /// In the order in which `salt-key` gives them as data.
    pub const ALL: [Self; 4] = [Self::Accepted, Self::Pending, Self::Rejected, Self::Denied];

    /// The folder's name, which is also the state's name in `salt-key`'s output.
    pub fn folder(self) -> &'static str {
        match self {
            Self::Accepted => "minions",
            Self::Pending => "minions_pre",
            Self::Rejected => "minions_rejected",
            Self::Denied => "minions_denied",
        }
    }

    /// The states in which an id cannot also have a key.
    pub(crate) fn displaces(self) -> impl Iterator<Item = Self> {
        Self::ALL.into_iter().filter(move |other| *other != self && ![*other, self].contains(&Self::Denied))
    }
}

/// Stays the same for as long as what it is the stamp of.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Stamp(pub(crate) u64, pub(crate) i64, pub(crate) i64);

/// A place where keys are kept. [`Keys`] says what each method does.
pub(crate) trait Keeper {
    fn list(&self, state: KeyState) -> Result<Vec<MinionId>>;
    fn read(&self, state: KeyState, id: &MinionId) -> Result<Option<String>>;
    fn write(&self, state: KeyState, id: &MinionId, key: &str) -> Result<()>;
    fn transfer(&self, id: &MinionId, from: KeyState, to: KeyState) -> Result<bool>;
    fn delete(&self, state: KeyState, id: &MinionId) -> Result<bool>;
    fn stamp(&self, id: &MinionId) -> Option<Stamp>;
    fn list_stamp(&self) -> Option<Stamp>;
    fn request_rotation(&self) -> Result<()>;
    fn take_rotation_request(&self) -> Result<bool>;

    /// Where only one master writes, its own lock has kept `known` true.
    fn write_over(
        &self,
        _known: Option<&(KeyState, String)>,
        state: KeyState,
        id: &MinionId,
        key: &str,
    ) -> Result<bool> {
        self.write(state, id, key).map(|()| true)
    }

    fn find(&self, id: &MinionId) -> Result<Option<(KeyState, String)>> {
        for state in [KeyState::Rejected, KeyState::Accepted, KeyState::Pending] {
            if let Some(key) = self.read(state, id)? {
                return Ok(Some((state, key)));
            }
        }
        Ok(None)
    }
}

/// Keys need not be files, so nothing outside this crate looks at their folders.
pub struct Keys {
    options: Options,
    folders: Folders,
    /// Takes the place of the folders if `store_url` is set.
    shared: Result<Option<Arc<SharedKeys>>>,
}

impl Keys {
    /// Touches nothing.
    pub fn new(options: &Options) -> Self {
        let shared = Server::of(options).map(|server| server.map(|server| Arc::new(SharedKeys::new(server))));
        Self { options: options.clone(), folders: Folders::new(options), shared }
    }

    pub(crate) fn kept_in(options: &Options, shared: Arc<SharedKeys>) -> Self {
        Self { options: options.clone(), folders: Folders::new(options), shared: Ok(Some(shared)) }
    }

    fn keeper(&self) -> Result<&dyn Keeper> {
        Ok(match self.shared.as_ref().map_err(Clone::clone)? {
            Some(shared) => &**shared,
            None => &self.folders,
        })
    }

    /// Whether `pki_dir` has accepted keys while PostgreSQL, which takes its place, has none.
    pub fn are_left_behind(&self) -> Result<bool> {
        Ok(self.keeper()?.list(KeyState::Accepted)?.is_empty()
            && !self.folders.list(KeyState::Accepted)?.is_empty())
    }

    /// Where an empty file named after a minion lets that minion in once.
    pub fn autosign_folder(&self) -> PathBuf {
        self.folders.autosign_folder()
    }

    /// Makes whichever folders are missing. A new `pki_dir` is for its owner alone.
    pub fn create_folders(&self) -> Result<()> {
        self.folders.create()
    }

    /// The ids in one state, sorted without regard to case.
    pub fn list(&self, state: KeyState) -> Result<Vec<MinionId>> {
        let mut ids = self.keeper()?.list(state)?;
        ids.sort_by_cached_key(|id| (id.to_lowercase(), id.clone()));
        Ok(ids)
    }

    /// The key's text, as it is.
    pub fn read(&self, state: KeyState, id: &MinionId) -> Result<Option<String>> {
        self.keeper()?.read(state, id)
    }

    /// The key that counts for `id`. Should files disagree, a rejection wins.
    pub fn find(&self, id: &MinionId) -> Result<Option<(KeyState, String)>> {
        self.keeper()?.find(id)
    }

    /// The stamp of an accepted key, or `None` if `id` has none. It costs one `stat` at most.
    pub fn stamp(&self, id: &MinionId) -> Option<Stamp> {
        self.keeper().ok()?.stamp(id)
    }

    /// The stamp of the list of accepted keys, if any later change is sure to alter it.
    pub fn list_stamp(&self) -> Option<Stamp> {
        self.keeper().ok()?.list_stamp()
    }

    /// Stores a key in one step, in place of any other that `id` has. A denied key replaces only
    /// an earlier denied one.
    pub fn write(&self, state: KeyState, id: &MinionId, key: &str) -> Result<()> {
        self.keeper()?.write(state, id, key)
    }

    /// [`write`](Self::write), unless another master has changed what [`find`](Self::find) gave as `known`.
    pub fn write_over(
        &self,
        known: Option<&(KeyState, String)>,
        state: KeyState,
        id: &MinionId,
        key: &str,
    ) -> Result<bool> {
        self.keeper()?.write_over(known, state, id, key)
    }

    /// Accepts or rejects a key, in one step. `false` if `id` has none in the state `from`.
    pub fn transfer(&self, id: &MinionId, from: KeyState, to: KeyState) -> Result<bool> {
        self.keeper()?.transfer(id, from, to)
    }

    /// `false` if there was no such key. Call [`finish_removal`](Self::finish_removal) afterwards.
    pub fn delete(&self, state: KeyState, id: &MinionId) -> Result<bool> {
        self.keeper()?.delete(state, id)
    }

    /// What follows any number of deletions and rejections: asks the master for a new publish key
    /// (`rotate_aes_key`), and drops the grains, pillar and mine of minions that have no key left,
    /// unless `preserve_data` or `preserve_minion_cache` says to keep them.
    pub fn finish_removal(&self, preserve_data: bool) -> Result<()> {
        if self.options.get(opt::ROTATE_AES_KEY) {
            self.keeper()?.request_rotation()?;
        }
        if preserve_data || self.options.get(opt::PRESERVE_MINION_CACHE) {
            return Ok(());
        }
        let mut keyed = HashSet::new();
        for state in KeyState::ALL {
            keyed.extend(self.list(state)?);
        }
        let store = Store::existing(&self.options)?;
        let gone = store.known_minions()?.into_iter().filter(|id| !keyed.contains(id));
        store.write(&gone.map(Change::forget).collect::<Vec<_>>())
    }

    /// Whether a new publish key has been asked for since the last call.
    pub fn take_rotation_request(&self) -> Result<bool> {
        self.keeper()?.take_rotation_request()
    }
}
