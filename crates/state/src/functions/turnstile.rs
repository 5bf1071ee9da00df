//! One state run at a time on a minion, across threads and processes.
//!
//! Each run, waiting or under way, holds `flock` on a numbered file that describes it. The kernel
//! releases that when the holder dies, so nothing stale is ever believed. A run that queues waits
//! for the files that were there when it came, which serves runs in the order of their arrival.

use std::fs::{File, TryLockError};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use brine_config::{Jid, opt};
use brine_job::{Job, function};
use brine_value::{Dict, Error, Result, Value, dict};

use super::store;

/// The most runs that `queue=True` waits behind.
const LONGEST_QUEUE: usize = 256;
/// How deep the states of one job may start further runs.
const DEEPEST_NESTING: usize = 64;
const BETWEEN_LOOKS: Duration = Duration::from_millis(20);

pub(super) enum Admission {
    Admitted(Ticket),
    /// With a sentence about each run that is in the way.
    Refused(Vec<String>),
}

/// How many runs of this job are under way. Only the outermost takes the lock.
#[derive(Default)]
struct Nesting(AtomicUsize);

pub(super) struct Ticket {
    nesting: Arc<Nesting>,
    entry: Option<(PathBuf, File)>,
}

impl Drop for Ticket {
    fn drop(&mut self) {
        self.nesting.0.fetch_sub(1, Ordering::Relaxed);
        if let Some((path, _)) = &self.entry {
            // If this fails, the next run finds the file unlocked and removes it.
            let _ = store::remove(path);
        }
    }
}

/// `queue` is True, or the most runs to wait behind, with 0 for any number.
pub(super) fn enter(job: &Job, queue: &Value, is_concurrent: bool) -> Result<Admission> {
    let mut ticket = Ticket { nesting: job.context::<Nesting>(), entry: None };
    match ticket.nesting.0.fetch_add(1, Ordering::Relaxed) {
        0 => {}
        1..DEEPEST_NESTING => return Ok(Admission::Admitted(ticket)),
        _ => {
            return Err(Error::limit(format!(
                "more than {DEEPEST_NESTING} state runs are nested in one job"
            )));
        }
    }
    let patience = match queue {
        Value::Bool(true) | Value::Int(0) => LONGEST_QUEUE,
        Value::Int(most) => usize::try_from(*most).unwrap_or(0).min(LONGEST_QUEUE),
        Value::Bool(false) | Value::None => 0,
        other => {
            return Err(Error::invocation(format!(
                "queue must be True, False or a number, not {}",
                other.repr()
            )));
        }
    };
    let folder = folder(job);
    let held = store::lock_folder(&folder)?;
    let ahead = others(&folder)?;
    let waits = ahead.len() < patience;
    if !ahead.is_empty() && !waits && !is_concurrent {
        return Ok(Admission::Refused(ahead.iter().map(Other::describe).collect()));
    }
    let number = ahead.iter().map(|other| other.number.saturating_add(1)).max().unwrap_or(0);
    let path = folder.join(number.to_string());
    ticket.entry = Some((path.clone(), register(job, &path)?));
    drop(held);
    for other in ahead.iter().filter(|_| waits) {
        // A blocking lock could not be stopped.
        while let Err(obstacle) = other.file.try_lock_shared() {
            match obstacle {
                TryLockError::WouldBlock => job.stop().sleep(BETWEEN_LOOKS)?,
                TryLockError::Error(error) => return Err(Error::io(&error, &folder)),
            }
        }
    }
    Ok(Admission::Admitted(ticket))
}

fn folder(job: &Job) -> PathBuf {
    job.options().get(opt::CACHEDIR).join("state_runs")
}

fn register(job: &Job, path: &Path) -> Result<File> {
    let function = job.info().published.get("fun").unwrap_or_else(|| "state.apply".into());
    let about =
        store::encode(&dict! { "fun" => function, "pid" => std::process::id(), "jid" => &job.info().jid })?;
    let create = || {
        let mut file = File::create(path)?;
        file.lock()?;
        file.write_all(&about).map(|()| file)
    };
    create().map_err(|error| Error::io(&error, path))
}

/// A run that is waiting or under way.
struct Other {
    number: u64,
    file: File,
    about: Dict,
}

impl Other {
    fn jid(&self) -> Option<Jid> {
        self.about.get("jid")?.to().ok()
    }

    fn describe(&self) -> String {
        let [function, pid, jid] = ["fun", "pid", "jid"].map(|key| self.about.get(key).unwrap_or_default());
        let time = self.jid().and_then(|jid| jid.time());
        let time = time.map(|time| time.strftime("%Y, %b %d %H:%M:%S.%6f").to_string()).unwrap_or_default();
        format!(
            "The function \"{function}\" is running as PID {pid} and was started at {time} with jid {jid}"
        )
    }
}

/// Also removes what dead runs have left. The folder must be locked.
fn others(folder: &Path) -> Result<Vec<Other>> {
    let mut alive = Vec::new();
    for number in store::list(folder)?.iter().filter_map(|name| name.parse::<u64>().ok()) {
        let path = folder.join(number.to_string());
        let Some(file) = store::if_present(File::open(&path), &path)? else { continue };
        match file.try_lock_shared() {
            Ok(()) => store::remove(&path)?,
            Err(TryLockError::WouldBlock) => {
                alive.extend(store::load(&path)?.map(|about| Other { number, file, about }))
            }
            Err(TryLockError::Error(error)) => return Err(Error::io(&error, &path)),
        }
    }
    alive.sort_by_key(|other| other.number);
    Ok(alive)
}

fn look(job: &Job) -> Result<Vec<Other>> {
    let folder = folder(job);
    let _held = store::lock_folder(&folder)?;
    others(&folder)
}

/// The jobs whose runs are waiting or under way.
pub(super) fn active_jids(job: &Job) -> Result<Vec<Jid>> {
    Ok(look(job)?.iter().filter_map(Other::jid).collect())
}

/// Returns a sentence about each other state run on this minion, or nothing if `concurrent`.
#[function("state.running")]
fn running(job: &Job, #[default(false)] concurrent: bool) -> Result<Vec<String>> {
    let others = if concurrent { Vec::new() } else { look(job)? };
    Ok(others
        .iter()
        .filter(|other| other.jid().as_ref() != Some(&job.info().jid))
        .map(Other::describe)
        .collect())
}
