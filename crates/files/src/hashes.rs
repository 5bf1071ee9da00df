//! Digests of files. Small files are read every time; those of large ones are remembered.
//!
//! The proof that a file is the same is its inode's change time, which nobody can set. Every write moves
//! it, except one through a memory map that stays open, so no digest is trusted for long.

use std::collections::HashMap;
use std::fs::{self, File, Metadata};
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::sync::LazyLock;
use std::time::{Duration, Instant, SystemTime, UNIX_EPOCH};

use brine_os::digest::Algorithm;
use brine_value::{Error, Result};
use nix::sys::statfs::{self, FsType};
use parking_lot::Mutex;

/// When the cache holds this many digests it is emptied.
const MOST_DIGESTS: usize = 50_000;
/// A smaller file is hashed in about the time that a request for its digest takes.
const SMALLEST: u64 = 256 << 10;
const LIFETIME: Duration = Duration::from_secs(60);

/// File times are coarse, so a file changed this recently could change again and keep its stamp.
const SETTLING_SECONDS: i64 = 3;

/// On others, such as NFS, `stat` may answer from before a change that another host has made.
const LOCAL: [FsType; 7] = [
    statfs::EXT4_SUPER_MAGIC,
    statfs::BTRFS_SUPER_MAGIC,
    statfs::F2FS_SUPER_MAGIC,
    statfs::TMPFS_MAGIC,
    statfs::OVERLAYFS_SUPER_MAGIC,
    FsType(0x5846_5342), // XFS
    FsType(0x2fc1_2fc1), // ZFS
];

#[derive(PartialEq, Eq, Hash)]
struct Stamp {
    inode: (u64, u64),
    size: u64,
    modified: (i64, i64),
    changed: (i64, i64),
}

impl Stamp {
    fn of(file: &Metadata) -> Self {
        Self {
            inode: (file.dev(), file.ino()),
            size: file.size(),
            modified: (file.mtime(), file.mtime_nsec()),
            changed: (file.ctime(), file.ctime_nsec()),
        }
    }

    fn has_settled(&self) -> bool {
        let now = SystemTime::now().duration_since(UNIX_EPOCH).map_or(0, |now| now.as_secs() as i64);
        self.modified.0.max(self.changed.0) <= now - SETTLING_SECONDS
    }
}

type Digests = HashMap<(Stamp, Algorithm), (String, Instant)>;
static DIGESTS: LazyLock<Mutex<Digests>> = LazyLock::new(Mutex::default);

/// `seen` is what `stat` has just said of `path`.
pub(crate) fn digest(path: &Path, seen: &Metadata, algorithm: Algorithm) -> Result<String> {
    let key = (Stamp::of(seen), algorithm);
    if let Some((known, _)) = DIGESTS.lock().get(&key).filter(|(_, since)| since.elapsed() < LIFETIME) {
        return Ok(known.clone());
    }
    let read = || -> io::Result<String> {
        let may_keep = seen.len() >= SMALLEST && key.0.has_settled();
        let file = File::open(path)?;
        let digest = algorithm.hex_of_reader(&file)?;
        if may_keep
            && Stamp::of(&file.metadata()?) == key.0
            && statfs::fstatfs(&file).is_ok_and(|system| LOCAL.contains(&system.filesystem_type()))
        {
            let mut digests = DIGESTS.lock();
            if digests.len() >= MOST_DIGESTS {
                digests.clear();
            }
            digests.insert(key, (digest.clone(), Instant::now()));
        }
        Ok(digest)
    };
    read().map_err(|error| Error::io(&error, path))
}

/// The hex digest of a file that is likely to be asked about again.
pub fn digest_of(path: &Path, algorithm: Algorithm) -> Result<String> {
    digest(path, &fs::metadata(path).map_err(|error| Error::io(&error, path))?, algorithm)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_change_that_keeps_size_and_times_is_seen() {
        let folder = tempfile::tempdir().unwrap();
        let (path, contents) = (folder.path().join("file"), |byte| vec![byte; SMALLEST as usize]);
        fs::write(&path, contents(0)).unwrap();
        let before = fs::metadata(&path).unwrap();
        while !Stamp::of(&before).has_settled() {
            std::thread::sleep(Duration::from_millis(100));
        }
        for byte in 0..3 {
            assert_eq!(digest_of(&path, Algorithm::Sha256).unwrap(), Algorithm::Sha256.hex(&contents(byte)));
            fs::write(&path, contents(byte + 1)).unwrap();
            File::open(&path).unwrap().set_modified(before.modified().unwrap()).unwrap();
        }
    }
}
