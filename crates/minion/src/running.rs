//! The jobs under way, in this process and in others of the same minion.
//!
//! Each has a file in `cachedir/proc`, as in Salt, and holds a lock on it. So a file that a crash
//! has left behind is known for what it is, even if its pid is in use again.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use brine_config::Jid;
use brine_job::JobInfo;
use brine_value::{Dict, Frozen};
use brine_wire::msgpack;
use parking_lot::Mutex;

pub struct Running {
    folder: PathBuf,
    /// This process's jobs, which are known even when the folder cannot be written.
    own: Mutex<BTreeMap<Jid, Frozen>>,
}

/// A job is listed until this is dropped.
pub struct Entry {
    running: Arc<Running>,
    jid: Jid,
    job: Frozen,
    file: Option<File>,
}

impl Running {
    pub fn new(cachedir: &Path) -> Arc<Self> {
        Arc::new(Self { folder: cachedir.join("proc"), own: Mutex::default() })
    }

    pub fn enter(self: &Arc<Self>, info: &JobInfo) -> Entry {
        let job = Frozen::new(&info.published);
        self.own.lock().insert(info.jid.clone(), job.clone());
        Entry { running: self.clone(), jid: info.jid.clone(), job, file: None }
    }

    /// Oldest first.
    pub fn list(&self, except: &Jid) -> Vec<Dict> {
        let own = self.own.lock().clone();
        let mut jobs: BTreeMap<_, _> = own.into_iter().map(|(jid, job)| (jid, job.thaw())).collect();
        for file in fs::read_dir(&self.folder).into_iter().flatten().flatten() {
            if let Some(jid) = file.file_name().to_str().and_then(|name| Jid::new(name).ok())
                && !jobs.contains_key(&jid)
                && let Some(job) = read_if_alive(&file.path())
            {
                jobs.insert(jid, job);
            }
        }
        jobs.remove(except);
        jobs.into_values().collect()
    }

    fn write(&self, jid: &Jid, job: &Frozen) -> io::Result<File> {
        let create = || tempfile::Builder::new().prefix(".").tempfile_in(&self.folder);
        let mut file = create().or_else(|_| fs::create_dir_all(&self.folder).and_then(|()| create()))?;
        file.as_file().lock()?;
        file.write_all(&job.inspect(|job| msgpack::pack(&job.into())).map_err(io::Error::other)?)?;
        Ok(file.persist(self.folder.join(&**jid))?)
    }
}

fn read_if_alive(path: &Path) -> Option<Dict> {
    let mut file = File::open(path).ok()?;
    if file.try_lock_shared().is_ok() {
        _ = fs::remove_file(path);
        return None;
    }
    let mut packed = Vec::new();
    file.read_to_end(&mut packed).ok()?;
    msgpack::unpack(&packed).and_then(|job| job.to()).ok()
}

impl Entry {
    /// Writes the job's file. A job that only waits has none, so as not to hold a descriptor.
    pub fn show_to_other_processes(&mut self) {
        match self.running.write(&self.jid, &self.job) {
            Ok(file) => self.file = Some(file),
            Err(error) => {
                tracing::debug!("Cannot note job {} in {}: {error}", self.jid, self.running.folder.display())
            }
        }
    }
}

impl Drop for Entry {
    fn drop(&mut self) {
        if self.file.is_some() {
            _ = fs::remove_file(self.running.folder.join(&*self.jid));
        }
        self.running.own.lock().remove(&self.jid);
    }
}

#[cfg(test)]
mod tests {
    use brine_value::dict;

    use super::*;

    #[test]
    fn another_process_sees_a_job_while_it_runs_and_not_after_a_crash() {
        let cachedir = tempfile::tempdir().unwrap();
        let (ours, theirs) = (Running::new(cachedir.path()), Running::new(cachedir.path()));
        let [jid, asker] = ["1", "2"].map(|text| Jid::new(text).unwrap());
        let info = JobInfo { jid: jid.clone(), published: dict! { "fun" => "test.sleep" } };

        let mut entry = ours.enter(&info);
        entry.show_to_other_processes();
        assert_eq!(theirs.list(&asker), [info.published]);
        assert!(ours.list(&jid).is_empty());

        let file = cachedir.path().join("proc/1");
        let contents = fs::read(&file).unwrap();
        drop(entry);
        fs::write(&file, contents).unwrap();
        assert!(theirs.list(&asker).is_empty());
        assert!(!file.exists());
    }
}
