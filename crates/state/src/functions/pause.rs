//! Pausing, resuming and ending a run from another job.

use std::path::PathBuf;
use std::time::{Duration, Instant};

use brine_config::{Jid, Options, opt};
use brine_job::{Job, Lull, function};
use brine_value::{Dict, Result, Value};

use super::{store, turnstile};

/// Stands for whichever state is next.
const ANY_STATE: &str = "__all__";
const BETWEEN_LOOKS: Duration = Duration::from_millis(200);

/// One run's orders.
pub(crate) struct Pauses {
    /// It holds `{state ID: {duration, kill}}`.
    path: PathBuf,
    last_found_missing: Option<Lull>,
}

fn folder(options: &Options) -> PathBuf {
    options.get(opt::CACHEDIR).join("state_pause")
}

impl Pauses {
    pub(crate) fn of(options: &Options, jid: &Jid) -> Self {
        Self { path: folder(options).join(jid.as_str()), last_found_missing: None }
    }

    /// Waits while the state is paused. False if the run is to end here.
    pub(crate) fn allow(&mut self, job: &Job, id: &str) -> bool {
        if self.last_found_missing.is_some_and(|lull| lull.lasts(job)) {
            return true;
        }
        let mut since = None;
        loop {
            let lull = Lull::begin(job);
            let orders =
                store::load(&self.path).inspect_err(|error| tracing::error!("{error}")).unwrap_or_default();
            self.last_found_missing = orders.is_none().then_some(lull);
            let Some(order) = orders.and_then(|orders| orders.get(id).or_else(|| orders.get(ANY_STATE)))
            else {
                return true;
            };
            if order.get("kill").is_some() {
                return false;
            }
            let waited = since.get_or_insert_with(Instant::now).elapsed();
            if order
                .get("duration")
                .and_then(|seconds| seconds.to().ok())
                .is_some_and(|most: Duration| waited >= most)
            {
                return true;
            }
            if job.stirring(|| brine_os::stop::sleep(BETWEEN_LOOKS)).is_err() {
                return false;
            }
        }
    }

    pub(crate) fn clear(&self) {
        if let Err(error) = store::remove(&self.path) {
            tracing::warn!("{error}");
        }
    }

    fn order(&self, id: Option<String>, setting: Option<(&str, Value)>) -> Result<()> {
        store::edit(&self.path, |orders| {
            let id = id.as_deref().unwrap_or(ANY_STATE);
            let order = orders.get_dict(id).unwrap_or_default();
            order.update(&setting.into_iter().collect());
            orders.insert(id, order);
        })
    }
}

/// Makes the run `jid` wait before the state `state_id`, or before its next one, until it is
/// resumed or `duration` seconds have passed.
#[function("state.pause", example = "20171130110407769519 vim duration=20")]
fn pause(job: &Job, jid: Jid, state_id: Option<String>, duration: Option<u32>) -> Result<()> {
    let duration = duration.filter(|seconds| *seconds > 0).map(|seconds| ("duration", seconds.into()));
    Pauses::of(job.options(), &jid).order(state_id, duration)
}

/// Ends the run `jid` before the state `state_id`, or before its next one.
#[function("state.soft_kill", example = "20171130110407769519 vim")]
fn soft_kill(job: &Job, jid: Jid, state_id: Option<String>) -> Result<()> {
    Pauses::of(job.options(), &jid).order(state_id, Some(("kill", true.into())))
}

/// Lifts the pause on the state `state_id` of the run `jid`, or all of its pauses.
#[function("state.resume", example = "20171130110407769519 vim")]
fn resume(job: &Job, jid: Jid, state_id: Option<String>) -> Result<()> {
    let Pauses { path, .. } = Pauses::of(job.options(), &jid);
    match state_id.filter(|id| id != ANY_STATE) {
        Some(id) => store::edit(&path, |orders| drop(orders.remove(&id))),
        None => store::remove(&path),
    }
}

/// Returns the pauses of the runs `jid`, or of every run, and forgets those of runs that have ended.
#[function("state.get_pauses")]
fn get_pauses(job: &Job, jid: Option<Vec<Jid>>) -> Result<Dict> {
    let jids = match jid {
        Some(jids) => jids,
        None => store::list(&folder(job.options()))?.iter().filter_map(|name| Jid::new(name).ok()).collect(),
    };
    let (active, found) = (turnstile::active_jids(job)?, Dict::new());
    for jid in jids {
        let Pauses { path, .. } = Pauses::of(job.options(), &jid);
        if active.contains(&jid) {
            found.insert(jid, store::load(&path)?.unwrap_or_default());
        } else {
            store::remove(&path)?;
        }
    }
    Ok(found)
}
