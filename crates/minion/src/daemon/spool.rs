//! Returns on disk, kept until a master has stored them.
//!
//! A job's file is written when it starts, holding the return that says it was cut off, and is
//! replaced when it ends. So whenever the minion dies, what it finds on restart is true.

use std::collections::HashSet;
use std::fs::{self, DirBuilder, File};
use std::io::{self, Write};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use brine_config::Jid;
use brine_value::{Dict, Error, Result, dict};
use brine_wire::msgpack;
use parking_lot::Mutex;

const FORMAT: i64 = 1;
/// Past either, the oldest returns are dropped and logged.
const MAX_RETURNS: usize = 10_000;
const MAX_BYTES: u64 = 512 << 20;

pub struct Spool {
    folder: PathBuf,
    /// The jobs that are waiting, running or sending their own return.
    held: Mutex<HashSet<Jid>>,
}

/// One job's file, which nobody else sends for as long as this lives.
pub struct Slot {
    spool: Arc<Spool>,
    jid: Jid,
}

impl Spool {
    pub fn new(folder: PathBuf) -> Arc<Self> {
        Arc::new(Self { folder, held: Mutex::default() })
    }

    /// `None` if it is held already.
    pub fn hold(self: &Arc<Self>, jid: &Jid) -> Option<Slot> {
        self.held.lock().insert(jid.clone()).then(|| Slot { spool: self.clone(), jid: jid.clone() })
    }

    /// Some of the jobs that wait, run or are being returned.
    pub fn held(&self, most: usize) -> Vec<Jid> {
        self.held.lock().iter().take(most).cloned().collect()
    }

    /// The jobs that have a file, oldest first, with the sizes.
    pub fn list(&self) -> Vec<(Jid, u64)> {
        let describe = |file: fs::DirEntry| {
            Some((Jid::new(file.file_name().to_str()?).ok()?, file.metadata().ok()?.len()))
        };
        let mut jobs: Vec<_> =
            fs::read_dir(&self.folder).into_iter().flatten().flatten().filter_map(describe).collect();
        jobs.sort();
        jobs
    }

    /// Drops the oldest returns until the rest are within the bounds.
    pub fn trim(self: &Arc<Self>) {
        self.trim_to(MAX_RETURNS, MAX_BYTES);
    }

    fn trim_to(self: &Arc<Self>, most: usize, most_bytes: u64) {
        let mut bytes = 0;
        for (newer, (jid, size)) in self.list().into_iter().rev().enumerate() {
            bytes += size;
            if let Some(slot) = (newer >= most || bytes > most_bytes).then(|| self.hold(&jid)).flatten() {
                tracing::error!("The result of job {jid} is lost: {} is full", self.folder.display());
                slot.clear();
            }
        }
    }
}

impl Slot {
    fn path(&self) -> PathBuf {
        self.spool.folder.join(&*self.jid)
    }

    pub fn is_empty(&self) -> bool {
        !self.path().exists()
    }

    /// Survives the death of the process. [`Slot::keep`] makes it survive a power cut.
    pub fn put(&self, load: &Dict) -> Result<()> {
        let (packed, folder) =
            (msgpack::pack(&dict! { "format" => FORMAT, "load" => load }.into())?, &self.spool.folder);
        let write = || -> io::Result<()> {
            // One name for each job, so that a crash in mid-write leaves nothing that piles up unseen.
            let draft = folder.join(format!(".{}", self.jid));
            let create = || File::create(&draft);
            let mut file = create().or_else(|_| make_private(folder).and_then(|()| create()))?;
            file.write_all(&packed)
                .and_then(|()| fs::rename(&draft, self.path()))
                .inspect_err(|_| drop(fs::remove_file(&draft)))
        };
        write().map_err(|error| Error::io(&error, folder))
    }

    /// Syncs the file, which is worth the time only once it is clear that it will have to wait.
    pub fn keep(&self) {
        for path in [&self.path(), &self.spool.folder] {
            _ = File::open(path).and_then(|file| file.sync_all());
        }
        self.spool.trim();
    }

    /// `None` if the file has gone, or was written by a later release, for which it is left.
    pub fn read(&self) -> Result<Option<Dict>> {
        let packed = match fs::read(self.path()) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
            read => read.map_err(|error| Error::io(&error, self.path()))?,
        };
        let record: Dict = msgpack::unpack_exact(&packed)?.to()?;
        let is_ours = record.get("format") == Some(FORMAT.into());
        is_ours.then(|| record.get("load").unwrap_or_default().to()).transpose()
    }

    pub fn clear(self) {
        _ = fs::remove_file(self.path());
        _ = fs::remove_file(self.spool.folder.join(format!(".{}", self.jid)));
    }
}

impl Drop for Slot {
    fn drop(&mut self) {
        self.spool.held.lock().remove(&self.jid);
    }
}

/// Results hold secrets.
fn make_private(folder: &Path) -> io::Result<()> {
    folder.parent().map(fs::create_dir_all).transpose()?;
    DirBuilder::new().recursive(true).mode(0o700).create(folder)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_oldest_returns_go_first_but_never_one_in_use() {
        let scratch = tempfile::tempdir().unwrap();
        let spool = Spool::new(scratch.path().join("returns"));
        let jids = ["1", "2", "3", "4"].map(|text| Jid::new(text).unwrap());
        jids.iter().for_each(|jid| spool.hold(jid).unwrap().put(&dict! { "jid" => jid }).unwrap());
        let in_use = spool.hold(&jids[0]).unwrap();
        assert!(spool.hold(&jids[0]).is_none());

        spool.trim_to(2, MAX_BYTES);
        let left = || spool.list().into_iter().map(|(jid, _)| jid.to_string()).collect::<Vec<_>>();
        assert_eq!(left(), ["1", "3", "4"]);
        assert_eq!(in_use.read().unwrap(), Some(dict! { "jid" => "1" }));
        drop(in_use);
        spool.trim_to(9, spool.list()[0].1);
        assert_eq!(left(), ["4"]);
    }
}
