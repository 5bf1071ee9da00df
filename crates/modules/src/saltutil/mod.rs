//! `saltutil.*`: the minion's own jobs, data, cache and keys.

mod mirror;
mod states;
mod sync;

use std::path::Path;
use std::time::{Duration, Instant};
use std::{fs, io};

use brine_config::{Role, opt};
use brine_job::{Events, Job, function};
use brine_text::fnmatch;
use brine_value::{Dict, Error, Result, Value, dict};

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
fn refresh_grains(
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

/// Removes every file in the minion's cache folder, but for the records of running jobs.
#[function("saltutil.clear_cache")]
fn clear_cache(job: &Job) -> Result<bool> {
    let cachedir = job.options().get(opt::CACHEDIR);
    let cleared = remove_files(&cachedir, &cachedir.join("proc"));
    Ok(cleared.inspect_err(|error| tracing::error!("The cache was not cleared: {error}")).is_ok())
}

fn remove_files(root: &Path, spared: &Path) -> Result<()> {
    let mut pending = vec![root.to_owned()];
    while let Some(path) = pending.pop() {
        let mut visit = || match path == root || fs::symlink_metadata(&path)?.is_dir() {
            true if path == spared => Ok(()),
            true => fs::read_dir(&path)?.try_for_each(|entry| entry.map(|entry| pending.push(entry.path()))),
            false => fs::remove_file(&path),
        };
        match visit() {
            Err(error) if error.kind() != io::ErrorKind::NotFound => return Err(Error::io(&error, &path)),
            _ => {}
        }
    }
    Ok(())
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
