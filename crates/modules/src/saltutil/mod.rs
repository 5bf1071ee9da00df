//! `saltutil.*`: the minion's own jobs, data, cache and keys.

pub mod cache;
mod mirror;
mod states;
mod sync;

use std::time::{Duration, Instant};

use brine_config::{Jid, Role, opt};
use brine_job::{Events, Job, function};
use brine_os::stop::Signal;
use brine_text::fnmatch;
use brine_value::{Dict, Error, Result, Value, dict};
pub use sync::sync_folders;

/// The daemon fires this when it has obeyed a `pillar_refresh` event.
pub const PILLAR_REFRESHED: &str = "/salt/minion/minion_pillar_refresh_complete";
/// The daemon fires this when it has obeyed a `module_refresh` event.
pub const MODULES_REFRESHED: &str = "/salt/minion/minion_mod_refresh_complete";
const MODULES_TIMEOUT: Duration = Duration::from_secs(30);

/// Lists the other jobs that this minion has under way or waiting, those of `salt-call` included.
#[function("saltutil.running")]
fn running(job: &Job) -> Result<Vec<Dict>> {
    job.uplink().running(&job.info().jid)
}

/// Lists the running jobs whose function matches a glob.
#[function("saltutil.is_running", example = "'state.*'")]
fn is_running(job: &Job, fun: String) -> Result<Vec<Dict>> {
    let matches = |other: &Dict| {
        let names = other.get("fun").and_then(|names| names.to::<Vec<String>>().ok());
        names.into_iter().flatten().any(|name| fnmatch::matches(&name, &fun))
    };
    Ok(running(job)?.into_iter().filter(matches).collect())
}

/// Returns the running job that has this id, or `{}`.
#[function("saltutil.find_job", example = "20260101120000000000")]
fn find_job(job: &Job, jid: String) -> Result<Dict> {
    Ok(running(job)?
        .into_iter()
        .find(|other| other.get_str("jid").as_deref() == Some(&jid))
        .unwrap_or_default())
}

/// Sends a signal, by number, to a job's child processes. Returns `''` if no such job is running.
///
/// A signal that would end a process also ends the job, which then returns an error. Children that
/// outlast it by five seconds are killed.
#[function("saltutil.signal_job", example = "20260101120000000000 15")]
fn signal_job(job: &Job, jid: String, sig: i32) -> Result<String> {
    signal(job, &find_job(job, jid)?, sig)
}

fn signal(job: &Job, other: &Dict, number: i32) -> Result<String> {
    let unknown = |_| Error::invocation(format!("{number} is not the number of a signal"));
    // Zero only asks whether the job is there.
    let signal = (number != 0).then(|| Signal::try_from(number)).transpose().map_err(unknown)?;
    let Some(jid) = other.get("jid").and_then(|jid| jid.to::<Jid>().ok()) else { return Ok(String::new()) };
    Ok(match signal.map_or(Ok(true), |signal| job.uplink().signal_job(&jid, signal))? {
        true => format!("Signal {number} sent to job {jid} at pid {}", other.get("pid").unwrap_or_default()),
        false => format!("Job {jid} was not running and job data has been cleaned up"),
    })
}

/// Newest first, so that no job begins because an earlier one has made room.
fn signal_all(job: &Job, with: Signal) -> Result<Vec<String>> {
    let sent: Vec<_> = running(job)?.iter().rev().map(|other| signal(job, other, with as i32)).collect();
    sent.into_iter().rev().collect()
}

/// Ends a job, and sends its child processes SIGTERM.
#[function("saltutil.term_job", example = "20260101120000000000")]
fn term_job(job: &Job, jid: String) -> Result<String> {
    signal_job(job, jid, Signal::SIGTERM as i32)
}

/// Ends a job, and sends its child processes SIGKILL.
#[function("saltutil.kill_job", example = "20260101120000000000")]
fn kill_job(job: &Job, jid: String) -> Result<String> {
    signal_job(job, jid, Signal::SIGKILL as i32)
}

/// Ends every other job, and sends their child processes SIGTERM.
#[function("saltutil.term_all_jobs")]
fn term_all_jobs(job: &Job) -> Result<Vec<String>> {
    signal_all(job, Signal::SIGTERM)
}

/// Ends every other job, and sends their child processes SIGKILL.
#[function("saltutil.kill_all_jobs")]
fn kill_all_jobs(job: &Job) -> Result<Vec<String>> {
    signal_all(job, Signal::SIGKILL)
}

/// Has the minion daemon take up new grains and pillar for later jobs.
///
/// That is done when this job ends. With `wait` it is done now, within `timeout` seconds. A
/// refresh always passes over the master's pillar cache, whatever `clean_cache` says. Returns
/// `False` if the daemon is not running.
#[function("saltutil.refresh_pillar", "saltutil.pillar_refresh", example = "wait=True")]
fn refresh_pillar(
    job: &Job,
    #[default(false)] wait: bool,
    #[default(30)] timeout: Duration,
    #[default(true)] _clean_cache: bool,
) -> Result<bool> {
    if wait {
        return order_and_wait(job, "pillar_refresh", PILLAR_REFRESHED, timeout);
    }
    job.uplink().refresh(true)?;
    Ok(listen(job)?.is_some())
}

/// Has the minion daemon take up new grains, and new pillar unless `refresh_pillar` is false.
#[function("saltutil.refresh_grains")]
pub fn refresh_grains(
    job: &Job,
    #[default(true)] refresh_pillar: bool,
    #[default(false)] _clean_pillar_cache: bool,
) -> Result<bool> {
    match refresh_pillar {
        true => job.uplink().refresh(true)?,
        false => drop(refresh_modules(job, false)?),
    }
    Ok(true)
}

/// Has the minion daemon take up new grains. Each job loads extensions afresh.
///
/// With `async=False`, waits until that is done.
#[function("saltutil.refresh_modules")]
fn refresh_modules(job: &Job, #[default(true)] r#async: bool) -> Result<bool> {
    job.reload_extensions();
    match r#async {
        true => job.uplink().fire_event("module_refresh", &Dict::new().into()),
        false => order_and_wait(job, "module_refresh", MODULES_REFRESHED, MODULES_TIMEOUT),
    }
}

/// Fires `matchers_refresh` on the minion's bus. Matchers are built in, and need no reloading.
#[function("saltutil.refresh_matchers")]
fn refresh_matchers(job: &Job) -> Result<bool> {
    job.uplink().fire_event("matchers_refresh", &Dict::new().into())
}

fn listen(job: &Job) -> Result<Option<Box<dyn Events>>> {
    job.uplink().listen(Role::Minion, &job.options().get(opt::SOCK_DIR))
}

/// Fires `order` at the daemon, and waits for it to answer with `done`. `false` if none runs.
fn order_and_wait(job: &Job, order: &str, done: &str, timeout: Duration) -> Result<bool> {
    let Some(mut events) = listen(job)? else {
        return Ok(false);
    };
    let (deadline, is_fired) =
        (Instant::now() + timeout, job.uplink().fire_event(order, &Dict::new().into())?);
    while let Some((tag, data)) = events.next(Some(deadline))? {
        if tag == done {
            return Ok(data.get("complete") == Some(Value::Bool(true)));
        }
    }
    tracing::warn!("{order} did not complete within {} seconds", timeout.as_secs());
    Ok(is_fired)
}

/// Asks the master to delete this minion's key, and with it its cached data unless
/// `preserve_minion_cache` is set.
#[function("saltutil.revoke_auth")]
fn revoke_auth(job: &Job, #[default(false)] preserve_minion_cache: bool) -> Result<bool> {
    let answer =
        job.uplink().ask_master("revoke_auth", dict! { "preserve_minion_cache" => preserve_minion_cache })?;
    Ok(answer.ok_or_else(|| Error::execution("This minion has no master"))?.is_truthy())
}

/// Makes a new key pair, and forgets the master's key.
///
/// The minion goes on with the old pair until it next signs in. By then the master must have
/// deleted the old key.
#[function("saltutil.regen_keys")]
fn regen_keys(job: &Job) -> Result<()> {
    job.uplink().regenerate_keys()
}
