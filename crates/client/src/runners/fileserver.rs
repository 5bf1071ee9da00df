//! `fileserver.*`: what the master serves.

use std::sync::Arc;

use brine_config::{Options, SaltEnv, opt};
use brine_files::{Files, git};
use brine_job::Parameters;
use brine_macros::runner;
use brine_text::fnmatch;
use brine_value::{Dict, Error, Result, Value, dict};

use super::{Master, foreign};

const BACKENDS: &str = "fileserver_backend";
const NONE_REMOVED: &str = "No locks were removed";

/// `backend` names some of `fileserver_backend` or, with `-` before each, those to leave out.
#[derive(Parameters)]
struct Backends {
    #[default(())]
    backend: Vec<String>,
}

impl Backends {
    fn names(&self, master: &Master) -> Vec<String> {
        let full = |name: &str| if name == "git" { "gitfs".to_owned() } else { name.to_owned() };
        let asked: Vec<_> = self.backend.iter().flat_map(|names| names.split(',')).map(str::trim).collect();
        let is_subtracting = asked.iter().all(|name| name.starts_with('-'));
        let is_named = |name: &String| asked.iter().any(|one| full(one.trim_start_matches('-')) == *name);
        let configured: Vec<String> =
            master.options.value(BACKENDS).and_then(|names| names.to().ok()).unwrap_or_default();
        configured.iter().map(|name| full(name)).filter(|name| is_named(name) != is_subtracting).collect()
    }

    fn options(&self, master: &Master) -> Result<Options> {
        let names = self.names(master);
        let without_roots =
            (!names.iter().any(|name| name == "roots")).then(|| (opt::FILE_ROOTS.name, Dict::new()));
        let changes = dict! { BACKENDS => names };
        changes.update(&without_roots.into_iter().collect());
        master.options.with(&changes)
    }

    fn server(&self, master: &Master) -> Result<Arc<dyn Files>> {
        Ok(foreign::own_job(&self.options(master)?)?.files().clone())
    }

    /// Returns a line for each remote that this changed.
    fn hold(
        &self,
        master: &Master,
        remote: Option<String>,
        is_held: bool,
        done: &str,
    ) -> Result<Vec<String>> {
        let wanted = |name: &str| remote.as_ref().is_none_or(|glob| fnmatch::matches(name, glob));
        let mut lines = Vec::new();
        for mirror in git::some_gitfs_mirrors(&self.options(master)?, &wanted)? {
            if mirror.hold(is_held)? {
                lines.push(format!("{done} update lock for gitfs remote '{}'", mirror.url()));
            }
        }
        Ok(lines)
    }

    fn refuse_git(&self, master: &Master, function: &str) -> Result<()> {
        match self.names(master).iter().any(|name| name == "gitfs") {
            true => Err(Error::execution(format!("{function} is not implemented for gitfs"))),
            false => Ok(()),
        }
    }
}

/// Lists the environments or, with `sources`, those of each backend.
#[runner("fileserver.envs")]
fn envs(master: &Master, #[flatten] backends: Backends, #[default(false)] sources: bool) -> Result<Value> {
    if !sources {
        return Ok(backends.server(master)?.environments()?.into());
    }
    let each = Dict::new();
    for name in backends.names(master) {
        each.insert(&name, Backends { backend: vec![name.clone()] }.server(master)?.environments()?);
    }
    Ok(each.into())
}

/// Lists the files of an environment.
#[runner("fileserver.file_list", example = "saltenv=dev backend=roots")]
fn file_list(
    master: &Master,
    #[default("base")] saltenv: SaltEnv,
    #[flatten] backends: Backends,
) -> Result<Vec<String>> {
    backends.server(master)?.list(&saltenv, "")
}

/// Lists the folders of an environment.
#[runner("fileserver.dir_list")]
fn dir_list(
    master: &Master,
    #[default("base")] saltenv: SaltEnv,
    #[flatten] backends: Backends,
) -> Result<Vec<String>> {
    backends.server(master)?.list_dirs(&saltenv, "")
}

/// Lists the empty folders of an environment.
#[runner("fileserver.empty_dir_list")]
fn empty_dir_list(
    master: &Master,
    #[default("base")] saltenv: SaltEnv,
    #[flatten] backends: Backends,
) -> Result<Vec<String>> {
    backends.server(master)?.list_empty_dirs(&saltenv, "")
}

/// Returns each symbolic link of an environment with its target.
#[runner("fileserver.symlink_list")]
fn symlink_list(
    master: &Master,
    #[default("base")] saltenv: SaltEnv,
    #[flatten] backends: Backends,
) -> Result<Dict> {
    backends.server(master)?.list_symlinks(&saltenv, "").map(Dict::from_iter)
}

/// Fetches every git remote now, or those whose name or URL is in `remotes`. If any fails, so does this,
/// after the others have been fetched.
#[runner("fileserver.update", example = "remotes=site,formulas")]
fn update(
    master: &Master,
    #[flatten] backends: Backends,
    #[default(())] remotes: Vec<String>,
) -> Result<bool> {
    let asked: Vec<_> = remotes.iter().flat_map(|names| names.split(',')).collect();
    let wanted = |name: &str| asked.is_empty() || asked.contains(&name);
    let mirrors = git::some_gitfs_mirrors(&backends.options(master)?, &wanted)?;
    if mirrors.is_empty() && !asked.is_empty() {
        return Err(Error::invocation("No gitfs remote has such a name or URL"));
    }
    let errors: Vec<_> = mirrors.iter().filter_map(|mirror| Some(mirror.update().err()?.message)).collect();
    if errors.is_empty() { Ok(true) } else { Err(Error::execution(errors.join("\n"))) }
}

/// Returns `{}`: listings are made afresh for each request, so there is none to clear.
#[runner("fileserver.clear_file_list_cache")]
fn clear_file_list_cache(_saltenv: Option<Value>, _backend: Option<Value>) -> Result<Dict> {
    Ok(Dict::new())
}

/// Says that local roots have no cache. It fails for gitfs, whose last good copy is never thrown away.
#[runner("fileserver.clear_cache")]
fn clear_cache(master: &Master, #[flatten] backends: Backends) -> Result<&'static str> {
    backends.refuse_git(master, "fileserver.clear_cache").map(|()| "No cache was cleared")
}

/// Keeps gitfs from fetching, until `fileserver.clear_lock`. `remote` is a glob of URLs or names.
#[runner("fileserver.lock")]
fn lock(master: &Master, #[flatten] backends: Backends, remote: Option<String>) -> Result<Value> {
    let locked = backends.hold(master, remote, true, "Set")?;
    Ok(if locked.is_empty() { "No locks were set".into() } else { dict! { "locked" => locked }.into() })
}

/// Undoes `fileserver.lock`. A fetch leaves no lock behind, even if it is killed.
#[runner("fileserver.clear_lock")]
fn clear_lock(master: &Master, #[flatten] backends: Backends, remote: Option<String>) -> Result<Value> {
    let cleared = backends.hold(master, remote, false, "Removed")?;
    Ok(if cleared.is_empty() { NONE_REMOVED.into() } else { dict! { "cleared" => cleared }.into() })
}

/// As `fileserver.clear_lock`, for the `role` gitfs or git_pillar.
#[runner("cache.clear_git_lock", example = "gitfs")]
fn clear_git_lock(
    master: &Master,
    role: String,
    remote: Option<String>,
    #[name("type")] _kind: Option<Value>,
) -> Result<Value> {
    match role.as_str() {
        "gitfs" => clear_lock(master, Backends { backend: vec![role] }, remote),
        "git_pillar" => Ok(NONE_REMOVED.into()),
        _ => Err(Error::invocation(format!("Invalid role '{role}'"))),
    }
}
