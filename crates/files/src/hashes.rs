//! Digests of files, remembered for as long as a file provably stays the same.

use std::collections::HashMap;
use std::fs::{File, Metadata};
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::sync::LazyLock;
use std::time::{SystemTime, UNIX_EPOCH};

use brine_os::digest::Algorithm;
use parking_lot::Mutex;

/// When the cache holds this many digests it is emptied.
const MOST_DIGESTS: usize = 50_000;

/// File times are coarse, so a file changed this recently could change again and keep its stamp.
const SETTLING_SECONDS: i64 = 3;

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

type Digests = HashMap<(Stamp, Algorithm), String>;
static DIGESTS: LazyLock<Mutex<Digests>> = LazyLock::new(Mutex::default);

pub(crate) fn digest(path: &Path, seen: &Metadata, algorithm: Algorithm) -> io::Result<String> {
    let key = (Stamp::of(seen), algorithm);
    if let Some(known) = DIGESTS.lock().get(&key) {
        return Ok(known.clone());
    }
    let settled = key.0.has_settled();
    let file = File::open(path)?;
    let digest = algorithm.hex_of_reader(&file)?;
    if settled && Stamp::of(&file.metadata()?) == key.0 {
        let mut digests = DIGESTS.lock();
        if digests.len() >= MOST_DIGESTS {
            digests.clear();
        }
        digests.insert(key, digest.clone());
    }
    Ok(digest)
}
