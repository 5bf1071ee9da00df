//! A file in a folder that another user may control. The path is walked one open folder at a time, so
//! root follows no link of a user's, even one that is put there meanwhile.

use std::ffi::OsString;
use std::fs::{self, File, Permissions};
use std::os::fd::AsRawFd;
use std::os::unix::fs::{MetadataExt, PermissionsExt, chown};
use std::path::{Path, PathBuf};

use brine_os::accounts::{User, current_uid};
use brine_os::atomic::{Attributes, Replacement};
use brine_value::{Error, Result};
use nix::errno::Errno;
use nix::fcntl::{OFlag, openat, readlinkat};
use nix::sys::stat::{Mode, mkdirat};
use parking_lot::Mutex;

use crate::file::labels::restore_context;
use crate::file::path::At;

const MAX_LINKS: usize = 40;
pub const MAX_SIZE: u64 = 64 * 1024 * 1024;

/// Keeps parallel states from losing each other's edits.
static EDITING: Mutex<()> = Mutex::new(());

pub struct KeyFile {
    pub path: PathBuf,
    /// Who gets the file, and its folder, if they have to be made.
    pub owner: Option<User>,
}

/// Where the walk ended.
struct Spot {
    folder: File,
    name: OsString,
    file: Option<File>,
}

/// A path that leads to this open file, whatever has happened to its name.
fn pinned(file: &File) -> PathBuf {
    format!("/proc/self/fd/{}", file.as_raw_fd()).into()
}

/// A path's parts, the first one last.
fn parts(path: &Path) -> Vec<OsString> {
    path.components().rev().map(|part| part.as_os_str().to_owned()).collect()
}

impl KeyFile {
    /// `None` if there is no such file.
    pub fn read(&self) -> Result<Option<Vec<u8>>> {
        let Some(file) = self.walk(false)?.and_then(|spot| spot.file) else { return Ok(None) };
        self.contents(&file).map(Some)
    }

    /// Gives `change` the contents, and replaces the file if it alters them.
    pub fn edit<T>(&self, change: impl FnOnce(&mut Vec<u8>) -> Result<T>) -> Result<T> {
        let _turn = EDITING.lock();
        let file = self.walk(false)?.and_then(|spot| spot.file);
        let old = file.as_ref().map(|file| self.contents(file)).transpose()?.unwrap_or_default();
        let mut new = old.clone();
        let answer = change(&mut new)?;
        if new != old {
            self.replace(&new, file.as_ref())?;
        }
        Ok(answer)
    }

    /// Saves contents that came from this file beside it, for the same readers.
    pub fn save_beside(&self, suffix: &str, contents: &[u8]) -> Result<()> {
        let original = self.walk(false)?.and_then(|spot| spot.file);
        let mut path = self.path.clone();
        path.as_mut_os_string().push(suffix);
        Self { path, owner: self.owner.clone() }.replace(contents, original.as_ref())
    }

    fn refusal(&self, why: &str) -> Error {
        Error::execution(format!("Refusing to use {}: {why}", self.path.display()))
    }

    fn contents(&self, file: &File) -> Result<Vec<u8>> {
        if file.metadata().at(&self.path)?.len() > MAX_SIZE {
            return Err(self.refusal(&format!("it is larger than {MAX_SIZE} bytes")));
        }
        fs::read(pinned(file)).at(&self.path)
    }

    /// The new file takes the owner and mode of `model`, which is the file that was read.
    fn replace(&self, contents: &[u8], model: Option<&File>) -> Result<()> {
        let model = model.map(File::metadata).transpose().at(&self.path)?;
        let owner = self.owner.as_ref().map(|user| (user.uid, user.gid));
        let (uid, gid) =
            model.as_ref().map(|old| (old.uid(), old.gid())).or(owner).filter(|_| current_uid() == 0).unzip();
        let attributes = Attributes { uid, gid, mode: Some(model.as_ref().map_or(0o600, MetadataExt::mode)) };
        let spot = self.walk(true)?.ok_or_else(|| self.refusal("its folder keeps vanishing"))?;
        let target = pinned(&spot.folder).join(&spot.name);
        let written = Replacement::begin(&target).and_then(|mut replacement| {
            replacement.append(contents)?;
            replacement.seal(attributes)?.commit()
        });
        written.map_err(|error| {
            Error::execution(error.message.replace(&*target.to_string_lossy(), &self.path.to_string_lossy()))
        })?;
        if model.is_none() {
            self.path.ancestors().take(2).for_each(restore_context);
        }
        Ok(())
    }

    /// `None` if a folder on the way is missing, and is not to be made.
    fn walk(&self, make_folders: bool) -> Result<Option<Spot>> {
        let mut left = parts(&std::path::absolute(&self.path).at(&self.path)?);
        let (mut folder, mut links) = (File::open("/").at("/")?, 0);
        while let Some(name) = left.pop() {
            let entry = match self.open(&folder, &name)? {
                Some(entry) => entry,
                None if left.is_empty() => return Ok(Some(Spot { folder, name, file: None })),
                None if make_folders => self.make_folder(&folder, &name, left.len() == 1)?,
                None => return Ok(None),
            };
            let metadata = entry.metadata().at(&self.path)?;
            if metadata.is_symlink() {
                links += 1;
                if current_uid() == 0 && metadata.uid() != 0 {
                    let (name, uid) = (name.display(), metadata.uid());
                    return Err(
                        self.refusal(&format!("'{name}' is a symbolic link that belongs to uid {uid}"))
                    );
                } else if links > MAX_LINKS {
                    return Err(Errno::ELOOP).at(&self.path);
                }
                left.extend(parts(Path::new(&readlinkat(&entry, "").at(&self.path)?)));
            } else if !left.is_empty() {
                folder = entry;
            } else if metadata.is_file() {
                return Ok(Some(Spot { folder, name, file: Some(entry) }));
            }
        }
        Err(self.refusal("it is not a regular file"))
    }

    fn open(&self, folder: &File, name: &OsString) -> Result<Option<File>> {
        let flags = OFlag::O_PATH | OFlag::O_NOFOLLOW | OFlag::O_CLOEXEC;
        match openat(folder, name.as_os_str(), flags, Mode::empty()) {
            Err(Errno::ENOENT | Errno::ENOTDIR) => Ok(None),
            opened => opened.map(|entry| Some(File::from(entry))).at(&self.path),
        }
    }

    /// The file's own folder is its owner's alone. Those above it are as any others.
    fn make_folder(&self, parent: &File, name: &OsString, is_innermost: bool) -> Result<File> {
        mkdirat(parent, name.as_os_str(), Mode::from_bits_truncate(0o755)).at(&self.path)?;
        let made = self.open(parent, name)?.filter(|made| made.metadata().is_ok_and(|it| it.is_dir()));
        let made = made.ok_or_else(|| self.refusal("its folder was replaced"))?;
        if let Some(owner) = self.owner.as_ref().filter(|_| is_innermost) {
            fs::set_permissions(pinned(&made), Permissions::from_mode(0o700)).at(&self.path)?;
            if current_uid() == 0 {
                chown(pinned(&made), Some(owner.uid), Some(owner.gid)).at(&self.path)?;
            }
        }
        Ok(made)
    }
}

/// Lines with their ends.
pub fn lines(contents: &[u8]) -> impl Iterator<Item = &[u8]> {
    contents.split_inclusive(|byte| *byte == b'\n')
}

pub fn append_line(contents: &mut Vec<u8>, line: &str) {
    if contents.last().is_some_and(|last| *last != b'\n') {
        contents.push(b'\n');
    }
    contents.extend(line.bytes().chain([b'\n']));
}
