//! Asking the file server what it has.

use std::os::unix::fs::MetadataExt;

use brine_config::{SaltEnv, opt};
use brine_job::{Job, function};
use brine_os::digest::Algorithm;
use brine_system::Place;
use brine_value::{Dict, Result, Value, dict};

use super::{env_or_default, source};

/// Lists the file server's environments.
#[function("cp.envs")]
fn envs(job: &Job) -> Result<Vec<SaltEnv>> {
    job.files().environments()
}

/// Lists the SLS names of an environment.
#[function("cp.list_states")]
fn list_states(job: &Job, saltenv: Option<SaltEnv>) -> Result<Vec<String>> {
    Ok(job.renderer().available(&env_or_default(job, saltenv)?)?.to_vec())
}

/// Lists the file server's files.
#[function("cp.list_master", example = "prefix=nginx")]
fn list_master(job: &Job, saltenv: Option<SaltEnv>, #[default("")] prefix: String) -> Result<Vec<String>> {
    job.files().list(&env_or_default(job, saltenv)?, &prefix)
}

/// Lists the file server's folders.
#[function("cp.list_master_dirs", example = "prefix=nginx")]
fn list_master_dirs(
    job: &Job,
    saltenv: Option<SaltEnv>,
    #[default("")] prefix: String,
) -> Result<Vec<String>> {
    job.files().list_dirs(&env_or_default(job, saltenv)?, &prefix)
}

/// Returns the file server's links, each with its target.
#[function("cp.list_master_symlinks", example = "prefix=nginx")]
fn list_master_symlinks(job: &Job, saltenv: Option<SaltEnv>, #[default("")] prefix: String) -> Result<Dict> {
    Ok(job.files().list_symlinks(&env_or_default(job, saltenv)?, &prefix)?.into_iter().collect())
}

/// Returns the `hsum` and `hash_type` of a `salt://` or local file.
#[function("cp.hash_file", "cp.hash_file_ssh", example = "salt://path/to/file")]
fn hash_file(job: &Job, path: String, saltenv: Option<SaltEnv>) -> Result<Value> {
    let source = source(job, &path, saltenv)?;
    let hash =
        |digest: String, algorithm: String| Value::from(dict! { "hsum" => digest, "hash_type" => algorithm });
    Ok(match &source.place {
        Place::Server(path) => job
            .files()
            .hash(&source.env, path)?
            .map_or_else(|| "".into(), |found| hash(found.digest, found.algorithm)),
        Place::Local(path) if path.is_file() => {
            let algorithm = job.options().get(opt::HASH_TYPE);
            hash(Algorithm::new(&algorithm)?.hex_of_file(path)?, algorithm)
        }
        _ => Value::tuple([Dict::new().into(), Value::None]),
    })
}

/// Returns the permissions of a `salt://` or local file: in octal, or as the whole `st_mode`.
#[function("cp.stat_file", example = "salt://path/to/file")]
fn stat_file(
    job: &Job,
    path: String,
    saltenv: Option<SaltEnv>,
    #[default(true)] octal: bool,
) -> Result<Option<Value>> {
    let source = source(job, &path, saltenv)?;
    let mode = match &source.place {
        Place::Local(path) => path.metadata().ok().filter(std::fs::Metadata::is_file).map(|file| file.mode()),
        _ => source.mode(job)?,
    };
    Ok(mode.map(|mode| if octal { format!("{:04o}", mode & 0o7777).into() } else { mode.into() }))
}
