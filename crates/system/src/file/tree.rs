//! Walking, making and removing folders.

use std::fs::{self, DirBuilder};
use std::io::ErrorKind;
use std::os::unix::fs::{DirBuilderExt, MetadataExt, chown, lchown, symlink};
use std::path::{Path, PathBuf};

use brine_job::Job;
use brine_value::{Error, Result};
use nix::fcntl::AT_FDCWD;
use nix::sys::stat::{UtimensatFlags, utimensat};
use nix::sys::time::TimeSpec;

use super::path::{self, At};
use super::permissions::{Mode, Permissions};

pub struct Entry {
    pub path: PathBuf,
    /// A link to a folder counts as one, though it is not entered.
    pub is_folder: bool,
    /// 1 for what is directly in the top folder.
    pub depth: usize,
}

/// Everything below `top`: each folder's files, then its folders, then what is in those. Folders
/// that cannot be read are passed over.
pub fn walk(top: &Path, max_depth: Option<usize>) -> Vec<Entry> {
    let (mut entries, mut pending) = (Vec::new(), vec![(top.to_owned(), 1)]);
    while let Some((folder, depth)) = pending.pop() {
        if max_depth.is_some_and(|most| depth > most) {
            continue;
        }
        let (mut folders, mut to_enter) = (Vec::new(), Vec::new());
        for child in fs::read_dir(folder).into_iter().flatten().flatten() {
            let (path, Ok(kind)) = (child.path(), child.file_type()) else { continue };
            if kind.is_dir() {
                to_enter.push((path.clone(), depth + 1));
            }
            let is_folder = kind.is_dir() || (kind.is_symlink() && path.is_dir());
            if is_folder { &mut folders } else { &mut entries }.push(Entry { path, is_folder, depth });
        }
        entries.append(&mut folders);
        pending.extend(to_enter.into_iter().rev());
    }
    entries
}

/// Makes a folder and its missing parents, each with these permissions.
pub fn make_folders(job: &Job, folder: &Path, permissions: &Permissions) -> Result<()> {
    permissions.check_accounts()?;
    let folder = path::normalize(folder);
    let missing: Vec<_> =
        folder.ancestors().take_while(|folder| !folder.as_os_str().is_empty() && !folder.is_dir()).collect();
    for folder in missing.into_iter().rev() {
        // Closed until it has its owner and mode.
        match DirBuilder::new().mode(if permissions.mode.is_some() { 0o700 } else { 0o777 }).create(folder) {
            // A parallel state was quicker.
            Err(error) if error.kind() == ErrorKind::AlreadyExists && folder.is_dir() => continue,
            other => other.at(folder)?,
        }
        let made = fs::symlink_metadata(folder).at(folder)?;
        let masked =
            job.children().umask.map(|mask| Mode::new(Mode::of(&made).bits() & 0o7000 | 0o777 & !mask));
        permissions.with_mode(permissions.mode.or(masked)).drift(&made).apply(folder, false)?;
    }
    Ok(())
}

/// Removes whatever is at `path`, following no link. `false` if nothing was there.
pub fn remove(path: &Path) -> Result<bool> {
    // Collecting drops a trailing slash, through which a link would be followed.
    let path: PathBuf = path.components().collect();
    let Ok(metadata) = path.symlink_metadata() else { return Ok(false) };
    let removed = if metadata.is_dir() { remove_folder(&path) } else { fs::remove_file(&path).at(&path) };
    removed
        .map(|()| true)
        .map_err(|error| error.context(format_args!("Could not remove '{}'", path.display())))
}

fn remove_folder(folder: &Path) -> Result<()> {
    if folder.canonicalize().at(folder)? == Path::new("/") {
        return Err(Error::execution("it is the root folder"));
    }
    fs::remove_dir_all(folder).at(folder)
}

/// Makes `path` a link to `target` in one step, in place of any file or link.
pub fn point_link(path: &Path, target: &Path) -> Result<()> {
    let folder = folder_of(path);
    let link =
        tempfile::Builder::new().prefix(".brine.").make_in(folder, |link| symlink(target, link)).at(path)?;
    link.persist(path).map_err(|failed| Error::io(&failed.error, path))
}

/// Whether `path` is a link to `target`, however that is spelt.
pub fn points_to(path: &Path, target: &Path) -> bool {
    path.read_link().is_ok_and(|current| path::normalize(&current) == path::normalize(target))
}

fn copy_link(link: &Path, target: &Path, copy: &Path) -> Result<()> {
    point_link(copy, target)?;
    let old = link.symlink_metadata().at(link)?;
    match brine_os::accounts::current_uid() {
        0 => lchown(copy, Some(old.uid()), Some(old.gid())).at(copy),
        _ => Ok(()),
    }
}

/// Copies a folder's contents into another. Links are copied as links.
pub fn copy_folder(from: &Path, to: &Path) -> Result<()> {
    let entries = walk(from, None);
    let mut folders = vec![(from.to_owned(), to.to_owned())];
    // Closed until they have their owners and modes, which may be all that hides their files.
    let make = |folder: &Path| DirBuilder::new().recursive(true).mode(0o700).create(folder).at(folder);
    fs::create_dir_all(folder_of(to)).at(to)?;
    make(to)?;
    for Entry { path, is_folder, .. } in entries {
        let copy = to.join(path.strip_prefix(from).unwrap_or(&path));
        match path.read_link() {
            Ok(target) => copy_link(&path, &target, &copy)?,
            Err(_) if is_folder => {
                make(&copy)?;
                folders.push((path, copy));
            }
            Err(_) => super::write::copy(&path, &copy)?,
        }
    }
    folders.iter().rev().try_for_each(|(folder, copy)| {
        // The walk passes over a folder that it cannot read, and a copy must not.
        fs::read_dir(folder).at(folder)?;
        let metadata = fs::metadata(folder).at(folder)?;
        if brine_os::accounts::current_uid() == 0 {
            chown(copy, Some(metadata.uid()), Some(metadata.gid())).at(copy)?;
        }
        fs::set_permissions(copy, metadata.permissions()).at(copy)
    })
}

/// Renames, or across file systems copies and then removes.
pub fn move_to(from: &Path, to: &Path) -> Result<()> {
    match fs::rename(from, to) {
        Err(error) if error.kind() == ErrorKind::CrossesDevices => {}
        other => return other.at(from),
    }
    if from.symlink_metadata().at(from)?.is_file() && !to.is_dir() {
        // Not through a scratch folder, since `to` may be a mount point.
        super::write::copy(from, to)?;
        carry_marks(from, to)?;
    } else {
        let scratch = scratch_in(folder_of(to))?;
        let copy = scratch.path().join("new");
        duplicate(from, &copy)?;
        fs::rename(&copy, to).at(to)?;
    }
    remove(from).map(drop)
}

/// As [`move_to`], but in place of anything at all, which stays if the move fails.
pub fn move_over(from: &Path, to: &Path) -> Result<()> {
    let is_folder = |path: &Path| path.symlink_metadata().is_ok_and(|metadata| metadata.is_dir());
    if to.symlink_metadata().is_err() || !(is_folder(from) || is_folder(to)) {
        return move_to(from, to);
    }
    let scratch = scratch_in(folder_of(to))?;
    let old = scratch.path().join("old");
    match fs::rename(to, &old) {
        // An overlay file system cannot rename a folder of its lower layer.
        Err(error) if error.kind() == ErrorKind::CrossesDevices => move_to(to, &old)?,
        other => other.at(to)?,
    }
    match move_to(from, to) {
        Err(error) if fs::rename(&old, to).is_err() => {
            let kept = scratch.keep().join("old");
            Err(error.context(format_args!("What was there is now {}", kept.display())))
        }
        moved => moved,
    }
}

fn folder_of(path: &Path) -> &Path {
    path.parent().unwrap_or(Path::new("/"))
}

/// Makes at `to` what a rename would have put there.
fn duplicate(from: &Path, to: &Path) -> Result<()> {
    match from.read_link() {
        Ok(target) => return copy_link(from, &target, to),
        Err(_) if from.is_dir() => copy_folder(from, to)?,
        Err(_) => super::write::copy(from, to)?,
    }
    for Entry { path, .. } in walk(from, None).iter().filter(|entry| !entry.path.is_symlink()) {
        carry_marks(path, &to.join(path.strip_prefix(from).unwrap_or(path)))?;
    }
    carry_marks(from, to)
}

/// Times, and the extended attributes that the other file system will take.
fn carry_marks(from: &Path, to: &Path) -> Result<()> {
    for name in xattr::list(from).into_iter().flatten() {
        let carried =
            xattr::get(from, &name).and_then(|value| xattr::set(to, &name, &value.unwrap_or_default()));
        if let Err(error) = carried {
            tracing::warn!("Could not keep the attribute {name:?} of {}: {error}", from.display());
        }
    }
    let old = from.metadata().at(from)?;
    let (atime, mtime) =
        (TimeSpec::new(old.atime(), old.atime_nsec()), TimeSpec::new(old.mtime(), old.mtime_nsec()));
    utimensat(AT_FDCWD, to, &atime, &mtime, UtimensatFlags::NoFollowSymlink).at(to)
}

/// A private folder inside `folder`, which goes when it is dropped.
pub fn scratch_in(folder: &Path) -> Result<tempfile::TempDir> {
    let private = std::os::unix::fs::PermissionsExt::from_mode(0o700);
    tempfile::Builder::new().prefix(".brine.").permissions(private).tempdir_in(folder).at(folder)
}
