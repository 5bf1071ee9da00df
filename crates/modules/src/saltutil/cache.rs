//! The minion's cache folder, and the results that `cache_jobs` keeps there in Salt's layout.

use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use brine_config::{Jid, Options, opt};
use brine_job::{Job, function};
use brine_value::{Dict, Error, Result, Value};

const RESULT: &str = "return.p";

fn jobs_folder(options: &Options) -> PathBuf {
    options.get(opt::CACHEDIR).join("minion_jobs")
}

/// Keeps a job's result if `cache_jobs` is set. A failure is logged, since the job itself went well.
pub fn keep_result(options: &Options, jid: &Jid, result: &Dict) {
    if !options.get(opt::CACHE_JOBS) {
        return;
    }
    let folder = jobs_folder(options).join(&**jid);
    let write = || {
        fs::create_dir_all(&folder).map_err(|error| Error::io(&error, &folder))?;
        brine_os::atomic::write(folder.join(RESULT), brine_msgpack::pack(&result.into())?, 0o600)
    };
    if let Err(error) = write() {
        tracing::error!("The result of job {jid} was not cached: {error}");
    }
}

/// Returns the result of a job that ran while `cache_jobs` was set.
#[function("saltutil.find_cached_job", example = "20260101120000000000")]
fn find_cached_job(job: &Job, jid: Jid) -> Result<Value> {
    let folder = jobs_folder(job.options()).join(&*jid);
    let path = folder.join(RESULT);
    match fs::read(&path) {
        Ok(bytes) => brine_msgpack::unpack_exact(&bytes).map_err(|error| error.context(path.display())),
        Err(error) if error.kind() != ErrorKind::NotFound => Err(Error::io(&error, path)),
        Err(_) if job.options().get(opt::CACHE_JOBS) => {
            Ok(format!("Local jobs cache directory {} not found", folder.display()).into())
        }
        Err(_) => {
            Ok("Local jobs cache directory not found; you may need to enable cache_jobs on this minion"
                .into())
        }
    }
}

/// Removes the results that `cache_jobs` kept more than `hours` ago.
#[function("saltutil.clear_job_cache", example = "hours=12")]
fn clear_job_cache(job: &Job, #[default(24)] hours: f64) -> Result<bool> {
    let now = SystemTime::now();
    let clear = || {
        for entry in fs::read_dir(jobs_folder(job.options()))? {
            let entry = entry?;
            let metadata = entry.metadata()?;
            let age = now.duration_since(metadata.modified()?).unwrap_or_default();
            if metadata.is_dir() && age.as_secs_f64() >= hours * 3600.0 {
                fs::remove_dir_all(entry.path())?;
            }
        }
        Ok::<_, std::io::Error>(())
    };
    let problem = clear().err().filter(|error| error.kind() != ErrorKind::NotFound);
    Ok(problem.inspect(|error| tracing::error!("The job cache was not cleared: {error}")).is_none())
}

/// Removes every file in the minion's cache folder, but for the records of running jobs and the
/// results that no master has stored yet.
#[function("saltutil.clear_cache")]
fn clear_cache(job: &Job) -> Result<bool> {
    let cleared = remove_files(&job.options().get(opt::CACHEDIR));
    Ok(cleared.inspect_err(|error| tracing::error!("The cache was not cleared: {error}")).is_ok())
}

/// Whether a folder at the top of the cache holds what cannot be fetched or made again.
fn is_spared(name: &str) -> bool {
    matches!(name, "proc" | "state_runs" | "returns") || name.starts_with("returns-")
}

fn remove_files(root: &Path) -> Result<()> {
    let mut pending = vec![root.to_owned()];
    while let Some(path) = pending.pop() {
        let mut visit = || match path == root || fs::symlink_metadata(&path)?.is_dir() {
            true if path.strip_prefix(root).ok().and_then(Path::to_str).is_some_and(is_spared) => Ok(()),
            true => fs::read_dir(&path)?.try_for_each(|entry| entry.map(|entry| pending.push(entry.path()))),
            false => fs::remove_file(&path),
        };
        match visit() {
            Err(error) if error.kind() != ErrorKind::NotFound => return Err(Error::io(&error, &path)),
            _ => {}
        }
    }
    Ok(())
}
