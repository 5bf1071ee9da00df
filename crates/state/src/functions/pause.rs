//! Pausing, resuming and ending a run from another job.

use std::path::PathBuf;
use std::time::{Duration, Instant};

use brine_config::{Jid, Options, opt};
use brine_job::{Job, function};
use brine_value::{Dict, Result, Value};

use super::{store, turnstile};

/// Stands for whichever state is next.
const ANY_STATE: &str = "__all__";
const BETWEEN_LOOKS: Duration = Duration::from_millis(200);

/// States that are over sooner than this, and change nothing, share one look at the orders.
const GLANCE: Duration = Duration::from_millis(1);

/// The file of one run's orders: `{state ID: {duration, kill}}`. Also when it was last found missing.
pub(crate) struct Pauses(PathBuf, Option<Instant>);

fn folder(options: &Options) -> PathBuf {
    options.get(opt::CACHEDIR).join("state_pause")
}

impl Pauses {
    pub(crate) fn of(options: &Options, jid: &Jid) -> Self {
        Self(folder(options).join(jid.as_str()), None)
    }

    /// Waits while the state is paused. False if the run is to end here.
    pub(crate) fn allow(&mut self, id: &str) -> bool {
        if self.1.is_some_and(|missing| missing.elapsed() < GLANCE) {
            return true;
        }
        let mut since = None;
        loop {
            let orders =
                store::load(&self.0).inspect_err(|error| tracing::error!("{error}")).unwrap_or_default();
            self.1 = orders.is_none().then(Instant::now);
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
            if brine_os::stop::sleep(BETWEEN_LOOKS).is_err() {
                return false;
            }
        }
    }

    /// After a state that may have given an order itself.
    pub(crate) fn look_afresh(&mut self) {
        self.1 = None;
    }

    pub(crate) fn clear(&self) {
        if let Err(error) = store::remove(&self.0) {
            tracing::warn!("{error}");
        }
    }

    fn order(&self, id: Option<String>, setting: Option<(&str, Value)>) -> Result<()> {
        store::edit(&self.0, |orders| {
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
    let Pauses(path, _) = Pauses::of(job.options(), &jid);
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
        let Pauses(path, _) = Pauses::of(job.options(), &jid);
        if active.contains(&jid) {
            found.insert(jid, store::load(&path)?.unwrap_or_default());
        } else {
            store::remove(&path)?;
        }
    }
    Ok(found)
}
