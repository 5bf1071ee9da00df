//! Replacing a file so that readers, and the disk after a crash, see all of the old or all of the new.
//!
//! The order is: a private temporary file beside the target, its contents, owner, extended
//! attributes and mode, fsync, the caller's check, rename, fsync of the folder. Dropping any stage
//! removes the temporary file. A symbolic link at the target is replaced, not followed.

use std::ffi::OsStr;
use std::fs::{self, File, Metadata, Permissions};
use std::io::{self, ErrorKind, Read, Seek, Write};
use std::os::unix::fs::{MetadataExt, PermissionsExt, fchown};
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use brine_value::{Error, Result};
use nix::errno::Errno;
use nix::fcntl::{FallocateFlags, fallocate};
use tempfile::NamedTempFile;
use xattr::FileExt;

const ACL: &str = "system.posix_acl_access";
/// These vouch for the old contents, so they would be false of the new.
const SEALS: [&str; 2] = ["security.ima", "security.evm"];

/// Replaces or creates `path` with these bytes and exactly this mode. Its folder must exist.
pub fn write(path: impl AsRef<Path>, bytes: impl AsRef<[u8]>, mode: u32) -> Result<()> {
    let mut replacement = Replacement::begin(path)?;
    replacement.append(bytes.as_ref())?;
    replacement.seal(Attributes { mode: Some(mode), ..Attributes::default() })?.commit()
}

/// This process's umask, read without changing it.
pub fn umask() -> u32 {
    static UMASK: LazyLock<Option<u32>> = LazyLock::new(|| {
        let status = fs::read_to_string("/proc/self/status").ok()?;
        let digits = status.lines().find_map(|line| line.strip_prefix("Umask:"))?;
        u32::from_str_radix(digits.trim(), 8).ok()
    });
    UMASK.unwrap_or(0o022)
}

/// What the new file gets. `None` keeps what the old one had, or what any new file would get.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Attributes {
    pub uid: Option<u32>,
    pub gid: Option<u32>,
    pub mode: Option<u32>,
}

/// New contents being written, readable by this user alone.
pub struct Replacement {
    file: NamedTempFile,
    target: PathBuf,
}

impl Replacement {
    pub fn begin(target: impl AsRef<Path>) -> Result<Self> {
        Self::with_suffix(target, "")
    }

    /// For checkers that go by a file's extension.
    pub fn with_suffix(target: impl AsRef<Path>, suffix: &str) -> Result<Self> {
        let target = target.as_ref();
        // Opened here because the error of `tempfile_in` hides the error number.
        let create = |path: &Path| {
            use std::os::unix::fs::OpenOptionsExt;
            File::options().read(true).write(true).create_new(true).mode(0o600).open(path)
        };
        let file =
            tempfile::Builder::new().prefix(".brine.").suffix(suffix).make_in(folder_of(target), create);
        Ok(Self { file: file.map_err(|error| Error::io(&error, target))?, target: target.to_owned() })
    }

    /// For a writer that needs to seek.
    pub fn file(&self) -> &File {
        self.file.as_file()
    }

    pub fn append(&mut self, bytes: &[u8]) -> Result<()> {
        self.file.as_file_mut().write_all(bytes).map_err(|error| Error::io(&error, &self.target))
    }

    /// Streams everything that `reader` has. From a file, the kernel does the copying.
    pub fn copy_from(&mut self, reader: &mut impl Read) -> Result<u64> {
        io::copy(reader, self.file.as_file_mut()).map_err(|error| Error::io(&error, &self.target))
    }

    /// Ends the writing: sets owner, extended attributes and mode, and flushes to disk.
    pub fn seal(self, attributes: Attributes) -> Result<Sealed> {
        let file = self.file.as_file();
        let done = dress(file, &self.target, attributes).and_then(|()| file.sync_all());
        done.map_err(|error| Error::io(&error, &self.target))?;
        Ok(Sealed(self))
    }
}

impl Write for Replacement {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.file.as_file_mut().write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// A finished file that is not yet in place.
pub struct Sealed(Replacement);

impl Sealed {
    /// Where a checker can read it.
    pub fn path(&self) -> &Path {
        self.0.file.path()
    }

    pub fn commit(self) -> Result<()> {
        let Replacement { file, target } = self.0;
        let done = match file.persist(&target) {
            Ok(_) => sync_folder(folder_of(&target)),
            Err(failed) if failed.error.kind() == ErrorKind::ResourceBusy => {
                overwrite_mount_point(failed.file.as_file(), &target)
            }
            Err(failed) => Err(failed.error),
        };
        done.map_err(|error| Error::io(&error, target))
    }
}

fn folder_of(path: &Path) -> &Path {
    path.parent().filter(|parent| !parent.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

fn sync_folder(folder: &Path) -> io::Result<()> {
    match File::open(folder).and_then(|folder| folder.sync_all()) {
        // A folder that may not be read, or a file system that cannot do it.
        Err(error) if matches!(error.kind(), ErrorKind::PermissionDenied | ErrorKind::InvalidInput) => Ok(()),
        other => other,
    }
}

/// A file that is a mount point, as `/etc/hosts` is in a container, cannot be renamed over.
fn overwrite_mount_point(mut source: &File, target: &Path) -> io::Result<()> {
    let (wanted, mut file) = (source.metadata()?, File::options().write(true).open(target)?);
    reserve(&file, wanted.len())?;
    fchown(&file, Some(wanted.uid()), Some(wanted.gid()))?;
    file.set_permissions(wanted.permissions())?;
    source.rewind()?;
    let length = io::copy(&mut source, &mut file)?;
    file.set_len(length)?;
    file.sync_all()
}

/// Meets a full disk while the old contents are whole. Not every file system can reserve room.
fn reserve(file: &File, length: u64) -> io::Result<()> {
    match fallocate(file, FallocateFlags::FALLOC_FL_KEEP_SIZE, 0, length.try_into().unwrap_or_default()) {
        Err(error @ (Errno::ENOSPC | Errno::EDQUOT)) => {
            // Gives back the part that was reserved.
            file.set_len(file.metadata()?.len())?;
            Err(error.into())
        }
        _ => Ok(()),
    }
}

fn dress(file: &File, target: &Path, wanted: Attributes) -> io::Result<()> {
    let old = fs::symlink_metadata(target).ok().filter(Metadata::is_file);
    let uid = wanted.uid.or(old.as_ref().map(Metadata::uid));
    let gid = wanted.gid.or(old.as_ref().map(Metadata::gid));
    match fchown(file, uid, gid) {
        // Only root may give a file away; that is no reason to fail when nobody asked for it.
        Err(error) if error.kind() == ErrorKind::PermissionDenied && wanted.uid.is_none() => {
            fchown(file, None, wanted.gid)?;
        }
        other => other?,
    }
    if old.is_some() {
        carry_extended_attributes(target, file)?;
    }
    let mode = wanted.mode.or(old.map(|old| old.mode())).unwrap_or_else(|| 0o666 & !umask());
    file.set_permissions(Permissions::from_mode(mode & 0o7777))
}

fn carry_extended_attributes(from: &Path, to: &File) -> io::Result<()> {
    let Ok(names) = xattr::list(from) else {
        return Ok(());
    };
    // The folder's default ACL must not widen a file that had none. Usually there is nothing to remove.
    let _ = to.remove_xattr(ACL);
    for name in names.filter(|name| !SEALS.map(OsStr::new).contains(&name.as_os_str())) {
        let Some(mut value) = xattr::get(from, &name)? else { continue };
        if name == ACL {
            close_acl(&mut value);
        }
        match to.set_xattr(&name, &value) {
            Err(error) if matches!(error.kind(), ErrorKind::PermissionDenied | ErrorKind::Unsupported) => {
                tracing::warn!("Could not keep the attribute {name:?} of {}: {error}", from.display());
            }
            other => other?,
        }
    }
    Ok(())
}

/// Clears an ACL's mask and its entry for others, which the mode then sets. Otherwise a file whose
/// mode is being narrowed would show its new contents to its old readers for a moment.
fn close_acl(acl: &mut [u8]) {
    const MASK: u8 = 0x10;
    const OTHER: u8 = 0x20;
    for entry in acl.get_mut(4..).unwrap_or_default().chunks_exact_mut(8) {
        if let [MASK | OTHER, 0, permissions, ..] = entry {
            *permissions = 0;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn mode(path: &Path) -> u32 {
        fs::metadata(path).unwrap().mode() & 0o7777
    }

    #[test]
    fn a_replacement_is_private_until_sealed_and_keeps_the_old_mode() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("a");
        write(&path, "old", 0o664).unwrap();
        let has_attribute = xattr::set(&path, "user.note", b"kept").is_ok();

        let mut replacement = Replacement::begin(&path).unwrap();
        replacement.append(b"new").unwrap();
        assert_eq!(mode(replacement.file.path()), 0o600);
        let sealed = replacement.seal(Attributes::default()).unwrap();
        assert_eq!(fs::read(&path).unwrap(), b"old");
        sealed.commit().unwrap();

        assert_eq!((fs::read(&path).unwrap(), mode(&path)), (b"new".to_vec(), 0o664));
        assert!(!has_attribute || xattr::get(&path, "user.note").unwrap().unwrap() == b"kept");
    }

    #[test]
    fn an_acl_is_carried_over_under_the_new_mode() {
        let acl = |mask: u8, other: u8| {
            let entries = [(1, 6, !0), (2, 4, 12345), (4, 4, !0), (0x10, mask, !0), (0x20, other, !0_u32)];
            let entries = entries.map(|(tag, bits, id)| [[tag, 0, bits, 0], id.to_le_bytes()].concat());
            [vec![2, 0, 0, 0], entries.concat()].concat()
        };
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("a");
        write(&path, "old", 0o644).unwrap();
        if xattr::set(&path, ACL, &acl(4, 4)).is_ok() {
            write(&path, "new", 0o640).unwrap();
            assert_eq!(xattr::get(&path, ACL).unwrap(), Some(acl(4, 0)));
        }
    }

    #[test]
    fn failure_leaves_no_litter() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("a");
        fs::create_dir(&path).unwrap();
        assert!(write(&path, "new", 0o644).unwrap_err().message.starts_with("[Errno 21] Is a directory"));
        drop(Replacement::begin(&path).unwrap().seal(Attributes::default()).unwrap());
        assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 1);
        assert!(write(path.join("b/c"), "", 0o644).unwrap_err().message.starts_with("[Errno 2] No such"));
    }
}
