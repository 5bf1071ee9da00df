//! `cp.*`: listing, copying and caching files from the file server and the web.

mod cache;
mod get;
mod list;
mod push;
mod receive;

use std::fs::{self, DirBuilder, File};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use brine_config::SaltEnv;
use brine_job::Job;
use brine_os::atomic::{Attributes, Replacement};
use brine_os::digest::Algorithm;
use brine_system::{Place, Source};
use brine_value::{Error, Result, Value};

fn env_or_default(job: &Job, env: Option<SaltEnv>) -> Result<SaltEnv> {
    env.map_or_else(|| brine_system::default_env(job), Ok)
}

fn source(job: &Job, url: &str, env: Option<SaltEnv>) -> Result<Source> {
    Source::new(url, &env_or_default(job, env)?)
}

fn server_path(source: &Source) -> Result<&str> {
    match &source.place {
        Place::Server(path) => Ok(path),
        _ => Err(Error::execution(format!("Unsupported path: {}", source.shown()))),
    }
}

/// Salt answers `False` for a file that is not there.
fn or_false(found: Option<impl Into<Value>>) -> Value {
    found.map_or(Value::Bool(false), Into::into)
}

fn make_folders(folder: &Path, mode: u32) -> Result<()> {
    DirBuilder::new().recursive(true).mode(mode).create(folder).map_err(|error| Error::io(&error, folder))
}

/// Whether the folder of `dest` exists, after making it if `makedirs`.
fn has_folder(dest: &Path, makedirs: bool) -> Result<bool> {
    match dest.parent().filter(|folder| !folder.as_os_str().is_empty() && !folder.is_dir()) {
        Some(folder) if makedirs => make_folders(folder, 0o777).map(|()| true),
        missing => Ok(missing.is_none()),
    }
}

/// Replaces the file that `dest` names or leads to, in one step.
fn replace(dest: &Path, mode: Option<u32>, fill: impl FnOnce(&mut Replacement) -> Result<()>) -> Result<()> {
    let target = fs::canonicalize(dest).unwrap_or_else(|_| dest.to_owned());
    if fs::metadata(&target).is_ok_and(|existing| !existing.is_file()) {
        return Err(Error::execution(format!("{} is not a regular file", dest.display())));
    }
    let mut file = Replacement::begin(target)?;
    fill(&mut file)?;
    file.seal(Attributes { mode, ..Attributes::default() })?.commit()
}

fn copy(from: &Path, dest: &Path, mode: Option<u32>) -> Result<()> {
    let mut from = File::open(from).map_err(|error| Error::io(&error, from))?;
    replace(dest, mode, |file| file.copy_from(&mut from).map(drop))
}

/// Makes `dest` hold what the file server does, unless it already does. `false` if there is no such file.
fn copy_from_server(job: &Job, env: &SaltEnv, path: &str, dest: &Path, mode: Option<u32>) -> Result<bool> {
    let Some(hash) = job.files().hash(env, path)? else { return Ok(false) };
    let algorithm = Algorithm::new(&hash.algorithm)?;
    if dest.is_file() && algorithm.hex_of_file(dest).is_ok_and(|digest| digest == hash.digest) {
        return Ok(true);
    }
    match job.files().fetch(env, path)? {
        Some(from) if from == dest => Ok(true),
        Some(from) => copy(&from, dest, mode).map(|()| true),
        None => Ok(false),
    }
}

/// `folder/path`, where `path` comes from a user or a master and must stay inside.
fn below(folder: &Path, path: &str) -> Result<PathBuf> {
    let inside = brine_files::normalize(path.trim_start_matches(['/', '|']));
    Ok(folder.join(inside.ok_or_else(|| Error::execution(format!("Invalid path: {path}")))?))
}
