//! The jobs under way, in this process and in others of the same minion.
//!
//! Each has a file in `cachedir/proc`, as in Salt, and holds a lock on it. So a file that a crash
//! has left behind is known for what it is, even if its pid is in use again. A signal for another
//! process's job is an empty file, `cachedir/signals/JID.NUMBER`, which that process takes away.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use brine_config::Jid;
use brine_job::JobInfo;
use brine_os::stop::{self, Signal, Stop};
use brine_value::{Dict, Error, Frozen, Result};
use brine_wire::msgpack;
use parking_lot::Mutex;

/// How often a process that has jobs looks for signals.
const BETWEEN_LOOKS: Duration = Duration::from_millis(100);
/// How long another process gets to take a signal.
const DELIVERY: Duration = Duration::from_secs(10);
/// How long the sender of a fatal signal waits for the job to end, so that the next finds its locks free.
const ENDING: Duration = Duration::from_secs(3);

pub struct Running {
    folder: PathBuf,
    signals: PathBuf,
    own: Mutex<Own>,
}

/// This process's jobs, which are known even when the folder cannot be written.
#[derive(Default)]
struct Own {
    jobs: BTreeMap<Jid, Listed>,
    /// Whether a thread looks for signals.
    is_watched: bool,
}

#[derive(Clone)]
struct Listed {
    job: Frozen,
    stop: Stop,
    has_begun: bool,
}

impl Listed {
    /// A job that was stopped while it waited for its turn will never do anything.
    fn is_over(&self) -> bool {
        !self.has_begun && self.stop.cause().is_some()
    }
}

/// A job is listed until this is dropped.
pub struct Entry {
    running: Arc<Running>,
    jid: Jid,
    listed: Listed,
    file: Option<File>,
}

impl Running {
    pub fn new(cachedir: &Path) -> Arc<Self> {
        Arc::new(Self {
            folder: cachedir.join("proc"),
            signals: cachedir.join("signals"),
            own: Mutex::default(),
        })
    }

    pub fn enter(self: &Arc<Self>, info: &JobInfo) -> Entry {
        let listed = Listed { job: Frozen::new(&info.published), stop: Stop::default(), has_begun: false };
        self.own.lock().jobs.insert(info.jid.clone(), listed.clone());
        Entry { running: self.clone(), jid: info.jid.clone(), listed, file: None }
    }

    /// Oldest first.
    pub fn list(&self, except: &Jid) -> Vec<Dict> {
        let own = self.own.lock().jobs.clone().into_iter().filter(|(_, listed)| !listed.is_over());
        let mut jobs: BTreeMap<_, _> = own.map(|(jid, listed)| (jid, listed.job.thaw())).collect();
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

    /// The jobs that other processes have begun and not ended.
    pub fn elsewhere(&self) -> Vec<Jid> {
        let files = fs::read_dir(&self.folder).into_iter().flatten().flatten();
        let jids = files.filter_map(|file| Jid::new(file.file_name().to_str()?).ok());
        jids.filter(|jid| self.stop_of(jid).is_none() && open_if_alive(&self.folder.join(&**jid)).is_some())
            .collect()
    }

    /// `false` if the job is not running.
    pub fn signal(&self, jid: &Jid, signal: Signal) -> Result<bool> {
        let is_listed = || {
            let own = self.own.lock().jobs.get(jid).map(|listed| !listed.is_over());
            own.unwrap_or_else(|| open_if_alive(&self.folder.join(&**jid)).is_some())
        };
        if !is_listed() {
            return Ok(false);
        }
        if let Some(stop) = self.stop_of(jid) {
            stop.signal(signal);
        } else {
            let order = self.signals.join(format!("{jid}.{}", signal as i32));
            self.leave(&order).map_err(|error| Error::io(&error, &order))?;
            let is_taken = holds_within(DELIVERY, || !order.exists() || !is_listed());
            _ = fs::remove_file(&order);
            if !is_taken {
                return Err(Error::execution(format!("The process of job {jid} does not take the signal")));
            }
        }
        if stop::is_fatal(signal) {
            holds_within(ENDING, || !is_listed());
        }
        Ok(true)
    }

    fn stop_of(&self, jid: &Jid) -> Option<Stop> {
        self.own.lock().jobs.get(jid).map(|listed| listed.stop.clone())
    }

    fn leave(&self, order: &Path) -> io::Result<()> {
        fs::create_dir_all(&self.signals)?;
        File::create(order).map(drop)
    }

    /// Ends when this process has no job.
    fn watch(&self) {
        loop {
            std::thread::sleep(BETWEEN_LOOKS);
            for order in fs::read_dir(&self.signals).into_iter().flatten().flatten() {
                let read = || {
                    let name = order.file_name().into_string().ok()?;
                    let (jid, number) = name.rsplit_once('.')?;
                    Some((
                        self.stop_of(&Jid::new(jid).ok()?)?,
                        Signal::try_from(number.parse::<i32>().ok()?).ok()?,
                    ))
                };
                if let Some((stop, signal)) = read() {
                    stop.signal(signal);
                    _ = fs::remove_file(order.path());
                }
            }
            let mut own = self.own.lock();
            own.is_watched = !own.jobs.is_empty();
            if !own.is_watched {
                return;
            }
        }
    }

    fn write(&self, jid: &Jid, job: &Frozen) -> io::Result<File> {
        let create = || tempfile::Builder::new().prefix(".").tempfile_in(&self.folder);
        let mut file = create().or_else(|_| fs::create_dir_all(&self.folder).and_then(|()| create()))?;
        file.as_file().lock()?;
        file.write_all(&job.inspect(|job| msgpack::pack(&job.into())).map_err(io::Error::other)?)?;
        Ok(file.persist(self.folder.join(&**jid))?)
    }
}

fn holds_within(patience: Duration, holds: impl Fn() -> bool) -> bool {
    let deadline = Instant::now() + patience;
    while !holds() {
        if Instant::now() >= deadline || stop::sleep(Duration::from_millis(5)).is_err() {
            return false;
        }
    }
    true
}

/// Whether any process has begun the job and not ended it.
pub fn is_alive(cachedir: &Path, jid: &Jid) -> bool {
    open_if_alive(&cachedir.join("proc").join(&**jid)).is_some()
}

fn open_if_alive(path: &Path) -> Option<File> {
    let file = File::open(path).ok()?;
    if file.try_lock_shared().is_ok() {
        _ = fs::remove_file(path);
        return None;
    }
    Some(file)
}

fn read_if_alive(path: &Path) -> Option<Dict> {
    let mut packed = Vec::new();
    open_if_alive(path)?.read_to_end(&mut packed).ok()?;
    msgpack::unpack(&packed).and_then(|job| job.to()).ok()
}

impl Entry {
    /// What the job's work must be done under.
    pub fn stop(&self) -> &Stop {
        &self.listed.stop
    }

    /// Gives a job that is to start afresh a new token.
    pub fn renew_stop(&mut self) {
        self.listed.stop = Stop::default();
        self.running.own.lock().jobs.insert(self.jid.clone(), self.listed.clone());
    }

    /// Leaves the job's file, which is now another process's.
    pub fn hand_over(mut self) {
        self.file = None;
    }

    /// Writes the job's file. A job that only waits has none, so as not to hold a descriptor.
    pub fn show_to_other_processes(&mut self) {
        if std::mem::replace(&mut self.listed.has_begun, true) {
            return;
        }
        let mut own = self.running.own.lock();
        own.jobs.insert(self.jid.clone(), self.listed.clone());
        if !own.is_watched {
            let running = self.running.clone();
            let watcher = std::thread::Builder::new().name("signals".into());
            own.is_watched = watcher.spawn(move || running.watch()).is_ok();
        }
        drop(own);
        match self.running.write(&self.jid, &self.listed.job) {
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
        self.running.own.lock().jobs.remove(&self.jid);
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
