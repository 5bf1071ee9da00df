//! Keys in `pki_dir`, one file for each, as Salt keeps them.

use std::fs::{self, DirBuilder};
use std::io::{self, ErrorKind};
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::time::{Duration, UNIX_EPOCH};

use brine_config::{MinionId, Options, opt};
use brine_os::atomic::{Attributes, Replacement};
use brine_value::{Error, Result};

use super::{Keeper, KeyState, Stamp};

/// Two changes to a folder this close together may leave it the same time stamp.
const TIME_STAMP_GRAIN: Duration = Duration::from_secs(2);

pub(crate) struct Folders {
    pki_dir: PathBuf,
    rotation_signal: PathBuf,
    master_id: String,
}

impl Folders {
    pub(crate) fn new(options: &Options) -> Self {
        Self {
            pki_dir: options.get(opt::PKI_DIR),
            rotation_signal: options.get(opt::CACHEDIR).join(".dfn"),
            master_id: options.get(opt::ID),
        }
    }

    fn folder(&self, state: KeyState) -> PathBuf {
        self.pki_dir.join(state.folder())
    }

    fn path(&self, state: KeyState, id: &MinionId) -> PathBuf {
        self.folder(state).join(id.as_str())
    }

    pub(super) fn autosign_folder(&self) -> PathBuf {
        self.pki_dir.join("minions_autosign")
    }

    pub(super) fn create(&self) -> Result<()> {
        let create = |path: &Path, mode| {
            DirBuilder::new().recursive(true).mode(mode).create(path).map_err(|error| Error::io(&error, path))
        };
        self.pki_dir.parent().map_or(Ok(()), |parent| create(parent, 0o755))?;
        create(&self.pki_dir, 0o700)?;
        create(&self.autosign_folder(), 0o755)?;
        KeyState::ALL.into_iter().try_for_each(|state| create(&self.folder(state), 0o755))
    }

    fn leave_only(&self, kept: KeyState, id: &MinionId) -> Result<()> {
        kept.displaces().try_for_each(|state| self.delete(state, id).map(drop))
    }
}

impl Keeper for Folders {
    /// Hidden files are not keys.
    fn list(&self, state: KeyState) -> Result<Vec<MinionId>> {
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
        Ok(ids)
    }

    fn read(&self, state: KeyState, id: &MinionId) -> Result<Option<String>> {
        let path = self.path(state, id);
        Ok(if_present(fs::read(&path), &path)?.map(|bytes| String::from_utf8_lossy(&bytes).into_owned()))
    }

    fn write(&self, state: KeyState, id: &MinionId, key: &str) -> Result<()> {
        write_file(&self.path(state, id), key.as_bytes(), 0o644)?;
        self.leave_only(state, id)
    }

    fn transfer(&self, id: &MinionId, from: KeyState, to: KeyState) -> Result<bool> {
        let (source, folder) = (self.path(from, id), self.folder(to));
        if !source.exists() {
            return Ok(false);
        }
        self.create()?;
        fs::rename(&source, self.path(to, id)).map_err(|error| Error::io(&error, &source))?;
        self.leave_only(to, id)?;
        sync(&folder).map(|()| true)
    }

    fn delete(&self, state: KeyState, id: &MinionId) -> Result<bool> {
        let path = self.path(state, id);
        match if_present(fs::remove_file(&path), &path)? {
            Some(()) => sync(&self.folder(state)).map(|()| true),
            None => Ok(false),
        }
    }

    fn stamp(&self, id: &MinionId) -> Option<Stamp> {
        let file = self.path(KeyState::Accepted, id).metadata().ok()?;
        Some(Stamp(file.ino(), file.ctime(), file.ctime_nsec()))
    }

    fn list_stamp(&self) -> Option<Stamp> {
        let changed = self.folder(KeyState::Accepted).metadata().ok()?.modified().ok()?;
        let time = changed.duration_since(UNIX_EPOCH).ok()?;
        (changed.elapsed().ok()? > TIME_STAMP_GRAIN)
            .then(|| Stamp(time.as_secs(), 0, time.subsec_nanos().into()))
    }

    fn request_rotation(&self) -> Result<()> {
        if !self.rotation_signal.parent().is_some_and(Path::exists) {
            return Ok(());
        }
        write_file(&self.rotation_signal, self.master_id.as_bytes(), 0o400)
    }

    fn take_rotation_request(&self) -> Result<bool> {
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
