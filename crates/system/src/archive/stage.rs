//! The private folder that an archive is unpacked into, and the move from there into place.

use std::collections::HashSet;
use std::fs::{self, File, Metadata, Permissions};
use std::io::{self, ErrorKind, Read};
use std::os::unix::fs::{MetadataExt, PermissionsExt, chown};
use std::path::{Path, PathBuf};

use brine_value::{Error, Result};
use tempfile::TempDir;

use super::member::{self, Guard, Kind, Member};
use crate::file::path::At;
use crate::file::tree;

pub struct Stage {
    /// Inside the target, so that it is on the same file system.
    scratch: TempDir,
    target: PathBuf,
    guard: Guard,
}

impl Stage {
    pub fn new(target: &Path) -> Result<Self> {
        let target = target.canonicalize().at(target)?;
        let stage = Self { scratch: tree::scratch_in(&target)?, target, guard: Guard::default() };
        // One level down, since a member named `.` sets the mode of the folder that it is unpacked in.
        fs::create_dir(stage.root()).at(&stage.target)?;
        Ok(stage)
    }

    pub fn root(&self) -> PathBuf {
        self.scratch.path().join("root")
    }

    pub fn is_scratch(&self, path: &Path) -> bool {
        path.file_name() == self.scratch.path().file_name()
    }

    /// For a program that runs as another user.
    pub fn hand_to(&self, uid: u32) -> Result<()> {
        [self.scratch.path(), &self.root()]
            .iter()
            .try_for_each(|folder| chown(folder, Some(uid), None).at(folder))
    }

    /// Returns the path for a member. A folder is made; for anything else, the path is left free.
    pub fn admit(&mut self, member: &Member) -> Result<PathBuf> {
        let path = self.root().join(self.guard.admit(member)?);
        let folder = if member.kind == Kind::Folder { Some(path.as_path()) } else { path.parent() };
        folder.map_or(Ok(()), fs::create_dir_all).at(self.destination(member))?;
        if member.kind != Kind::Folder {
            tree::remove(&path)?;
        }
        Ok(path)
    }

    /// Errors name this, not the scratch path.
    pub fn destination(&self, member: &Member) -> PathBuf {
        self.target.join(member::relative(&member.name))
    }

    /// Writes a file, which must be as long as the archive says.
    pub fn fill(path: &Path, contents: &mut impl Read, length: u64) -> io::Result<()> {
        match io::copy(&mut contents.take(length.saturating_add(1)), &mut File::create_new(path)?)? {
            copied if copied == length => Ok(()),
            _ => Err(io::Error::new(ErrorKind::UnexpectedEof, "the archive is cut short or damaged")),
        }
    }

    /// Moves everything into the target. A folder that is already there takes the owner and mode of
    /// the new one only if that is among `members`.
    pub fn commit(self, members: &[Member]) -> Result<()> {
        // One flush for all, so that after a crash no file is in place without its contents.
        nix::unistd::syncfs(File::open(self.scratch.path()).at(&self.target)?).at(&self.target)?;
        let folders = members.iter().filter(|member| member.kind == Kind::Folder);
        let declared: HashSet<_> = folders.map(|member| member::relative(&member.name)).collect();
        let (root, mut pending, mut merged) = (self.root(), vec![PathBuf::new()], Vec::new());
        while let Some(folder) = pending.pop() {
            let metadata = open_up(&root.join(&folder))?;
            let children = fs::read_dir(root.join(&folder)).and_then(Iterator::collect::<io::Result<Vec<_>>>);
            for child in children.at(&self.target)? {
                let (from, relative) = (child.path(), folder.join(child.file_name()));
                let (to, is_folder) = (self.target.join(&relative), child.file_type().at(&from)?.is_dir());
                if !is_folder {
                    tree::move_to(&from, &to).map_err(|error| error.context(to.display()))?;
                } else if !to.is_dir() {
                    let metadata = open_up(&from)?;
                    tree::move_to(&from, &to).map_err(|error| error.context(to.display()))?;
                    fs::set_permissions(&to, metadata.permissions()).at(&to)?;
                } else if to.canonicalize().at(&to)?.starts_with(&self.target) {
                    pending.push(relative);
                } else {
                    return Err(Error::execution(format!(
                        "{} leads outside the target directory",
                        to.display()
                    )));
                }
            }
            merged.extend(declared.contains(&folder).then(|| (self.target.join(&folder), metadata)));
        }
        drop(self);
        merged.iter().rev().try_for_each(|(folder, metadata)| dress(folder, metadata).at(folder))
    }
}

/// Only root can move or empty a read-only folder. Returns how it was.
fn open_up(folder: &Path) -> Result<Metadata> {
    let metadata = folder.symlink_metadata().at(folder)?;
    if metadata.mode() & 0o700 != 0o700 {
        fs::set_permissions(folder, Permissions::from_mode(metadata.mode() | 0o700)).at(folder)?;
    }
    Ok(metadata)
}

fn dress(folder: &Path, like: &Metadata) -> io::Result<()> {
    let dressed = chown(folder, Some(like.uid()), Some(like.gid()))
        .and_then(|()| fs::set_permissions(folder, like.permissions()));
    match dressed {
        // Another user's folder that we may write in.
        Err(error) if error.kind() == ErrorKind::PermissionDenied => Ok(()),
        other => other,
    }
}
