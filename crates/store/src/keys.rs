//! Minions' public keys, one file for each, as Salt keeps them. A key is text here.

use std::collections::HashSet;
use std::fs::{self, DirBuilder};
use std::io::{self, ErrorKind};
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::{Path, PathBuf};

use brine_config::{MinionId, Options, opt};
use brine_os::atomic::{Attributes, Replacement};
use brine_value::{Error, Result};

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
}

pub struct Keys {
    options: Options,
    pki_dir: PathBuf,
    rotation_signal: PathBuf,
}

impl Keys {
    /// Touches nothing on disk.
    pub fn new(options: &Options) -> Self {
        Self {
            options: options.clone(),
            pki_dir: options.get(opt::PKI_DIR),
            rotation_signal: options.get(opt::CACHEDIR).join(".dfn"),
        }
    }

    pub fn folder(&self, state: KeyState) -> PathBuf {
        self.pki_dir.join(state.folder())
    }

    pub fn path(&self, state: KeyState, id: &MinionId) -> PathBuf {
        self.folder(state).join(id.as_str())
    }

    /// Where an empty file named after a minion lets that minion in once.
    pub fn autosign_folder(&self) -> PathBuf {
        self.pki_dir.join("minions_autosign")
    }

    /// Makes whichever folders are missing. A new `pki_dir` is for its owner alone.
    pub fn create_folders(&self) -> Result<()> {
        let create = |path: &Path, mode| {
            DirBuilder::new().recursive(true).mode(mode).create(path).map_err(|error| Error::io(&error, path))
        };
        self.pki_dir.parent().map_or(Ok(()), |parent| create(parent, 0o755))?;
        create(&self.pki_dir, 0o700)?;
        create(&self.autosign_folder(), 0o755)?;
        KeyState::ALL.into_iter().try_for_each(|state| create(&self.folder(state), 0o755))
    }

    /// The ids in one state, sorted without regard to case. Hidden files are not keys.
    pub fn list(&self, state: KeyState) -> Result<Vec<MinionId>> {
        let folder = self.folder(state);
        let mut ids = Vec::new();
        for entry in if_present(fs::read_dir(&folder), &folder)?.into_iter().flatten() {
            let entry = entry.map_err(|error| Error::io(&error, &folder))?;
            if entry.file_type().is_ok_and(|kind| kind.is_file() || entry.path().is_file()) {
                let name = entry.file_name();
                ids.extend(
                    name.to_str()
                        .filter(|name| !name.starts_with('.'))
                        .and_then(|name| MinionId::new(name).ok()),
                );
            }
        }
        ids.sort_by_cached_key(|id| (id.to_lowercase(), id.clone()));
        Ok(ids)
    }

    /// The file's text, as it is.
    pub fn read(&self, state: KeyState, id: &MinionId) -> Result<Option<String>> {
        let path = self.path(state, id);
        Ok(if_present(fs::read(&path), &path)?.map(|bytes| String::from_utf8_lossy(&bytes).into_owned()))
    }

    /// The key that counts for `id`. Should files disagree, a rejection wins.
    pub fn find(&self, id: &MinionId) -> Result<Option<(KeyState, String)>> {
        for state in [KeyState::Rejected, KeyState::Accepted, KeyState::Pending] {
            if let Some(key) = self.read(state, id)? {
                return Ok(Some((state, key)));
            }
        }
        Ok(None)
    }

    /// Stores a key in one step, in place of any other that `id` has. A denied key replaces only
    /// an earlier denied one.
    pub fn write(&self, state: KeyState, id: &MinionId, key: &str) -> Result<()> {
        write_file(&self.path(state, id), key.as_bytes(), 0o644)?;
        self.leave_only(state, id)
    }

    /// Accepts or rejects a key, in one step. `false` if `id` has none in the state `from`.
    pub fn transfer(&self, id: &MinionId, from: KeyState, to: KeyState) -> Result<bool> {
        let (source, folder) = (self.path(from, id), self.folder(to));
        if !source.exists() {
            return Ok(false);
        }
        self.create_folders()?;
        fs::rename(&source, self.path(to, id)).map_err(|error| Error::io(&error, &source))?;
        self.leave_only(to, id)?;
        sync(&folder).map(|()| true)
    }

    /// `false` if there was no such key. Call [`finish_removal`](Self::finish_removal) afterwards.
    pub fn delete(&self, state: KeyState, id: &MinionId) -> Result<bool> {
        let path = self.path(state, id);
        match if_present(fs::remove_file(&path), &path)? {
            Some(()) => sync(&self.folder(state)).map(|()| true),
            None => Ok(false),
        }
    }

    fn leave_only(&self, kept: KeyState, id: &MinionId) -> Result<()> {
        let displaced = |state: &KeyState| *state != kept && ![*state, kept].contains(&KeyState::Denied);
        KeyState::ALL.into_iter().filter(displaced).try_for_each(|state| self.delete(state, id).map(drop))
    }

    /// What follows any number of deletions and rejections: asks the master for a new publish key
    /// (`rotate_aes_key`), and drops the grains, pillar and mine of minions that have no key left,
    /// unless `preserve_data` or `preserve_minion_cache` says to keep them.
    pub fn finish_removal(&self, preserve_data: bool) -> Result<()> {
        if self.options.get(opt::ROTATE_AES_KEY) && self.rotation_signal.parent().is_some_and(Path::exists) {
            write_file(&self.rotation_signal, self.options.get(opt::ID).as_bytes(), 0o400)?;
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
        let path = &self.rotation_signal;
        let Some(metadata) = if_present(fs::symlink_metadata(path), path)? else {
            return Ok(false);
        };
        if_present(fs::remove_file(path), path)?;
        if metadata.mode() != 0o100_400 {
            return Err(Error::execution(format!(
                "ignored {}: it must be a file of mode 0400",
                path.display()
            )));
        }
        Ok(true)
    }
}

fn if_present<T>(result: io::Result<T>, path: &Path) -> Result<Option<T>> {
    match result {
        Ok(found) => Ok(Some(found)),
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        Err(error) => Err(Error::io(&error, path)),
    }
}

/// Root gives the file to the owner of its folder, who is the one that the master runs as.
fn write_file(path: &Path, bytes: &[u8], mode: u32) -> Result<()> {
    let folder = path.parent().filter(|_| brine_os::accounts::current_uid() == 0);
    let uid = folder.and_then(|folder| folder.metadata().ok()).map(|folder| folder.uid());
    let mut file = Replacement::begin(path)?;
    file.append(bytes)?;
    file.seal(Attributes { uid, gid: None, mode: Some(mode) })?.commit()
}

fn sync(folder: &Path) -> Result<()> {
    fs::File::open(folder).and_then(|folder| folder.sync_all()).map_err(|error| Error::io(&error, folder))
}
