//! The files that Salt's Python client looks for on its master's host.
//!
//! It gives up on a job that is not in Salt's own job cache, and reads late returns from there. So
//! the jobs that it publishes are copied there. The store stays the record, and nothing is synced.

use std::fs::{self, DirBuilder};
use std::io::Write;
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use brine_config::{Jid, MinionId, Options, opt};
use brine_os::digest::Algorithm;
use brine_value::{Dict, Error, Result, Value};
use brine_wire::msgpack;
use parking_lot::Mutex;

/// The client and `salt-api` take these for a sign that the master runs.
const SOCKETS: [&str; 2] = ["publish_pull.ipc", "workers.ipc"];

#[derive(Clone)]
pub(crate) struct JobFiles {
    root: PathBuf,
    algorithm: Algorithm,
    /// The last job that was found to have no files, since a whole fleet may be returning it.
    absent: Arc<Mutex<Option<Jid>>>,
}

/// Empty files in the place of two of Salt's sockets, until this is dropped.
pub(crate) struct Signs(Vec<PathBuf>);

impl Signs {
    pub(crate) fn put_up(options: &Options) -> Result<Self> {
        let paths = SOCKETS.map(|name| options.get(opt::SOCK_DIR).join(name));
        for path in &paths {
            _ = fs::remove_file(path);
            fs::File::create_new(path).map_err(|error| Error::io(&error, path))?;
        }
        Ok(Self(paths.into()))
    }
}

impl Drop for Signs {
    fn drop(&mut self) {
        self.0.iter().for_each(|path| drop(fs::remove_file(path)));
    }
}

impl JobFiles {
    pub(crate) fn new(options: &Options) -> Result<Self> {
        let algorithm = Algorithm::new(&options.get(opt::HASH_TYPE))?;
        Ok(Self { root: options.get(opt::CACHEDIR).join("jobs"), algorithm, absent: Arc::default() })
    }

    fn folder(&self, jid: &Jid) -> PathBuf {
        let digest = self.algorithm.hex(jid.as_bytes());
        let (shelf, name) = digest.split_at(2);
        self.root.join(shelf).join(name)
    }

    /// `None` for a job that Salt's client did not publish.
    pub(crate) fn age(&self, jid: &Jid) -> Option<Duration> {
        let mut absent = self.absent.lock();
        if absent.as_ref() == Some(jid) {
            return None;
        }
        let found = self.folder(jid).join("jid").metadata();
        let began = found.inspect_err(|_| *absent = Some(jid.clone())).ok()?.modified().ok()?;
        Some(began.elapsed().unwrap_or_default())
    }

    /// A user of `publisher_acl` can see that the job exists, which is all that waiting for it takes.
    pub(crate) fn add_job(&self, jid: &Jid, load: &Dict, minions: &[MinionId]) -> Result<()> {
        let folder = self.folder(jid);
        make(&folder)?;
        put(&folder, "jid", jid.as_bytes())?;
        *self.absent.lock() = None;
        put(&folder, ".minions.p", &msgpack::pack(&Vec::from_iter(minions).into())?)?;
        put(&folder, ".load.p", &msgpack::pack(&load.into())?)
    }

    pub(crate) fn add_return(&self, jid: &Jid, minion: &MinionId, result: &Dict) -> Result<()> {
        let folder = self.folder(jid).join(minion.as_str());
        make(&folder)?;
        if let Some(outputter) = result.get("out") {
            put(&folder, "out.p", &msgpack::pack(&outputter)?)?;
        }
        put(&folder, "return.p", &msgpack::pack(&Value::from(result))?)
    }

    /// Drops the jobs that began longer ago than `kept`, those of a Salt master before this one too.
    pub(crate) fn expire(&self, kept: Duration) {
        let inside =
            |folder: PathBuf| fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path());
        let age = |job: &Path| {
            job.join("jid").metadata().or_else(|_| job.metadata()).ok()?.modified().ok()?.elapsed().ok()
        };
        let old = inside(self.root.clone()).flat_map(inside).filter(|job| age(job) > Some(kept));
        old.for_each(|job| drop(fs::remove_dir_all(job)));
    }
}

fn make(folder: &Path) -> Result<()> {
    DirBuilder::new().recursive(true).mode(0o711).create(folder).map_err(|error| Error::io(&error, folder))
}

/// By renaming, since the client may be reading.
fn put(folder: &Path, name: &str, bytes: &[u8]) -> Result<()> {
    let (draft, path) = (folder.join(format!(".{name}.new")), folder.join(name));
    let file = fs::File::options().write(true).create(true).truncate(true).mode(0o600).open(&draft);
    file.and_then(|mut file| file.write_all(bytes))
        .and_then(|()| fs::rename(&draft, &path))
        .map_err(|error| Error::io(&error, &path))
}
