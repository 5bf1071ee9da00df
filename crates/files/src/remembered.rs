//! Digests and contents of files, remembered for as long as a file provably stays the same.
//!
//! The proof is the inode's change time, which every write moves and nobody can set. A file is
//! remembered only on a local file system, and once that time is safely in the past.

use std::collections::HashMap;
use std::fs::{self, File, Metadata};
use std::hash::Hash;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::sync::{Arc, LazyLock};
use std::time::{SystemTime, UNIX_EPOCH};

use brine_os::digest::Algorithm;
use brine_value::{Error, Result};
use nix::sys::statfs::{self, FsType};
use parking_lot::Mutex;

use crate::roots::read_open;

/// When a cache would pass this many bytes, it is emptied.
const MOST_BYTES: usize = 8 << 20;
/// What an entry counts for besides its value.
const ENTRY_BYTES: usize = 128;
const LARGEST_CONTENTS: usize = 256 << 10;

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

#[derive(Clone, PartialEq, Eq, Hash)]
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

struct Cache<K, V>(Mutex<Kept<K, V>>);

struct Kept<K, V> {
    values: HashMap<(Stamp, K), V>,
    bytes: usize,
}

impl<K, V> Default for Cache<K, V> {
    fn default() -> Self {
        Self(Mutex::new(Kept { values: HashMap::new(), bytes: 0 }))
    }
}

impl<K: Hash + Eq, V: Clone + AsRef<[u8]>> Cache<K, V> {
    /// `seen` is what `stat` has just said of `path`.
    fn get(&self, path: &Path, seen: &Metadata, kind: K, read: impl FnOnce(&File) -> Result<V>) -> Result<V> {
        let key = (Stamp::of(seen), kind);
        if let Some(known) = self.0.lock().values.get(&key) {
            return Ok(known.clone());
        }
        let had_settled = key.0.has_settled();
        let file = File::open(path).map_err(|error| Error::io(&error, path))?;
        let value = read(&file)?;
        if had_settled
            && value.as_ref().len() <= LARGEST_CONTENTS
            && file.metadata().is_ok_and(|now| Stamp::of(&now) == key.0)
            && statfs::fstatfs(&file).is_ok_and(|system| LOCAL.contains(&system.filesystem_type()))
        {
            let (cost, mut cache) = (value.as_ref().len() + ENTRY_BYTES, self.0.lock());
            if cache.bytes + cost > MOST_BYTES {
                *cache = Kept { values: HashMap::new(), bytes: 0 };
            }
            cache.bytes += cost;
            cache.values.insert(key, value.clone());
        }
        Ok(value)
    }
}

pub(crate) fn digest(path: &Path, seen: &Metadata, algorithm: Algorithm) -> Result<String> {
    static DIGESTS: LazyLock<Cache<Algorithm, String>> = LazyLock::new(Cache::default);
    DIGESTS.get(path, seen, algorithm, |file| {
        algorithm.hex_of_reader(file).map_err(|error| Error::io(&error, path))
    })
}

pub(crate) fn contents(path: &Path, seen: &Metadata) -> Result<Arc<[u8]>> {
    static CONTENTS: LazyLock<Cache<(), Arc<[u8]>>> = LazyLock::new(Cache::default);
    CONTENTS.get(path, seen, (), |file| read_open(file, path, seen.len()).map(Arc::from))
}

fn stat(path: &Path) -> Result<Metadata> {
    fs::metadata(path).map_err(|error| Error::io(&error, path))
}

/// The hex digest of a file that is likely to be asked about again.
pub fn digest_of(path: &Path, algorithm: Algorithm) -> Result<String> {
    digest(path, &stat(path)?, algorithm)
}

/// As [`read_whole`](crate::read_whole), for a file that is likely to be read again.
pub fn contents_of(path: &Path) -> Result<Arc<[u8]>> {
    contents(path, &stat(path)?)
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    #[test]
    fn a_change_that_keeps_size_and_times_is_seen() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("file");
        fs::write(&path, "old").unwrap();
        let before = stat(&path).unwrap();
        while !Stamp::of(&before).has_settled() {
            std::thread::sleep(Duration::from_millis(100));
        }
        let look = || (contents_of(&path).unwrap().to_vec(), digest_of(&path, Algorithm::Md5).unwrap());
        assert_eq!(look(), (b"old".to_vec(), Algorithm::Md5.hex(b"old")));
        for text in [b"new", b"end"] {
            fs::write(&path, text).unwrap();
            File::open(&path).unwrap().set_modified(before.modified().unwrap()).unwrap();
            assert_eq!(look(), (text.to_vec(), Algorithm::Md5.hex(text)));
        }
    }
}
