//! The runners that are under way, in any process of the master's host.
//!
//! Each holds `flock` on a file that describes it, so one that was killed is never listed.

use std::fs::{self, File};
use std::io::Write;
use std::os::unix::fs::OpenOptionsExt;
use std::path::PathBuf;

use brine_config::{Jid, Options, opt};
use brine_value::{Dict, Value, dict};
use brine_wire::msgpack;

const FORMAT: i64 = 1;

pub(super) struct Entry {
    path: PathBuf,
    _lock: File,
}

fn folder(options: &Options) -> PathBuf {
    options.get(opt::CACHEDIR).join("runners")
}

impl Entry {
    /// `None` if it cannot be written, as when no master has run here.
    pub(super) fn new(options: &Options, jid: &Jid, record: &Dict) -> Option<Self> {
        let about = dict! { "format" => FORMAT, "pid" => std::process::id(), "record" => record };
        let path = folder(options).join(jid.as_str());
        _ = fs::create_dir(folder(options));
        let mut file = File::options().write(true).create_new(true).mode(0o600).open(&path).ok()?;
        file.lock().ok()?;
        file.write_all(&msgpack::pack(&about.into()).ok()?).ok()?;
        Some(Self { path, _lock: file })
    }
}

impl Drop for Entry {
    fn drop(&mut self) {
        _ = fs::remove_file(&self.path);
    }
}

/// Each one's record and process id. It removes what killed runners have left.
pub(super) fn list(options: &Options) -> Vec<(Dict, Value)> {
    let read = |path: PathBuf| {
        // Read first: an entry that has contents was locked before.
        let about = msgpack::unpack_exact(&fs::read(&path).ok()?).ok()?;
        if File::open(&path).ok()?.try_lock_shared().is_ok() {
            _ = fs::remove_file(&path);
            return None;
        }
        about.get("format").filter(|format| *format == Value::from(FORMAT))?;
        Some((about.get("record")?.to::<Dict>().ok()?, about.get("pid")?))
    };
    let entries = fs::read_dir(folder(options)).into_iter().flatten().flatten();
    let mut paths: Vec<_> = entries.map(|entry| entry.path()).collect();
    paths.sort();
    paths.into_iter().filter_map(read).collect()
}
