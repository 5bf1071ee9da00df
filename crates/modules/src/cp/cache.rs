//! The minion's file cache.

use std::path::{Path, PathBuf};

use brine_config::{SaltEnv, opt};
use brine_files::{Files, Roots};
use brine_job::{Job, function};
use brine_system::{Checksum, Download, Place, Source, any_matches};
use brine_value::{Error, Result, Value};

use super::{below, copy, copy_from_server, env_or_default, make_folders, or_false, server_path, source};

fn server_cache(job: &Job, env: &SaltEnv) -> PathBuf {
    job.options().get(opt::CACHEDIR).join("files").join(env.as_str())
}

fn local_cache(job: &Job) -> PathBuf {
    job.options().get(opt::CACHEDIR).join("localfiles")
}

/// Makes the folder of a file in the cache, which only the minion's user may read.
pub(super) fn make_room(file: &Path) -> Result<()> {
    file.parent().map_or(Ok(()), |folder| make_folders(folder, 0o700))
}

fn from_server(job: &Job, env: &SaltEnv, path: &str) -> Result<Option<PathBuf>> {
    if job.files().hash(env, path)?.is_none() {
        return Ok(None);
    }
    let dest = below(&server_cache(job, env), path)?;
    make_room(&dest)?;
    Ok(copy_from_server(job, env, path, &dest, Some(0o600))?.then_some(dest))
}

/// How to fetch from the web.
pub(super) struct Web {
    /// A cached copy that has this digest is not fetched again.
    pub source_hash: Option<String>,
    pub verify_ssl: bool,
    pub use_etag: bool,
}

impl Default for Web {
    fn default() -> Self {
        Self { source_hash: None, verify_ssl: true, use_etag: false }
    }
}

/// A local file that holds the source's contents.
pub(super) fn cached(job: &Job, source: &Source, web: &Web) -> Result<Option<PathBuf>> {
    match &source.place {
        Place::Server(path) => {
            let found = from_server(job, &source.env, path)?;
            if found.is_none() {
                tracing::error!("Unable to cache file '{}' from saltenv '{}'.", source.shown(), source.env);
            }
            Ok(found)
        }
        Place::Local(path) if path.is_absolute() => Ok(Some(path.clone())),
        Place::Local(path) => Err(Error::execution(format!("Path '{}' is not absolute", path.display()))),
        Place::Web => {
            let download =
                Download { verify_ssl: web.verify_ssl, use_etag: web.use_etag, ..source.download(job) };
            let known = web.source_hash.as_deref().and_then(|hash| Checksum::bare(hash.rsplit('=').next()?));
            if known.is_some_and(|known| known.matches(&download.path)) {
                Ok(download.path)
            } else {
                download.run()
            }
            .map(Some)
        }
    }
}

/// Puts a file in the minion's cache and returns its path there, or `False` if there is no such file.
#[function("cp.cache_file", "cp.cache_file_ssh", example = "salt://path/to/file")]
fn cache_file(
    job: &Job,
    path: String,
    saltenv: Option<SaltEnv>,
    source_hash: Option<String>,
    #[default(true)] verify_ssl: bool,
    #[default(false)] use_etag: bool,
) -> Result<Value> {
    cached(job, &source(job, &path, saltenv)?, &Web { source_hash, verify_ssl, use_etag }).map(or_false)
}

/// Caches several files, given as a list or with commas between them.
#[function("cp.cache_files", example = "salt://one,salt://two")]
fn cache_files(job: &Job, paths: Value, saltenv: Option<SaltEnv>) -> Result<Vec<Value>> {
    let paths: Vec<String> = match paths.as_str() {
        Some(joined) => joined.split(',').map(str::to_owned).collect(),
        None => paths.to()?,
    };
    paths
        .iter()
        .map(|path| cached(job, &source(job, path, saltenv.clone())?, &Web::default()).map(or_false))
        .collect()
}

/// Caches the files below a folder. Patterns are globs, or regular expressions after `E@`.
#[function("cp.cache_dir", example = "salt://path/to/dir include_pat='*.py'")]
fn cache_dir(
    job: &Job,
    path: String,
    saltenv: Option<SaltEnv>,
    #[default(false)] include_empty: bool,
    #[default(())] include_pat: Vec<String>,
    #[default(())] exclude_pat: Vec<String>,
) -> Result<Vec<PathBuf>> {
    let source = source(job, &path, saltenv)?;
    let (env, folder) = (&source.env, server_path(&source)?.trim_end_matches('/'));
    let mut cached = Vec::new();
    for file in inside(folder, job.files().list(env, folder)?) {
        if (include_pat.is_empty() || any_matches(&file, &include_pat)?) && !any_matches(&file, &exclude_pat)?
        {
            cached.extend(from_server(job, env, &file)?);
        }
    }
    if include_empty {
        for empty in inside(folder, job.files().list_empty_dirs(env, folder)?) {
            let made = below(&server_cache(job, env), &empty)?;
            make_folders(&made, 0o700)?;
            cached.push(made);
        }
    }
    Ok(cached)
}

/// Those of `paths` that lie below `folder`.
pub(super) fn inside(folder: &str, paths: Vec<String>) -> impl Iterator<Item = String> {
    paths.into_iter().filter(move |path| {
        folder.is_empty() || path.strip_prefix(folder).is_some_and(|rest| rest.starts_with('/'))
    })
}

/// Caches every file of an environment.
#[function("cp.cache_master")]
fn cache_master(job: &Job, saltenv: Option<SaltEnv>) -> Result<Vec<Value>> {
    let env = env_or_default(job, saltenv)?;
    job.files().list(&env, "")?.iter().map(|path| from_server(job, &env, path).map(or_false)).collect()
}

/// Copies a file of this machine into the minion's cache.
#[function("cp.cache_local_file", example = "/etc/hosts")]
fn cache_local_file(job: &Job, path: String) -> Result<PathBuf> {
    if !Path::new(&path).exists() {
        return Ok(PathBuf::new());
    }
    let dest = below(&local_cache(job), &path)?;
    make_room(&dest)?;
    copy(Path::new(&path), &dest, Some(0o600)).map(|()| dest)
}

/// Returns where a file is or would be cached.
#[function("cp.cache_dest", example = "https://example.com/a.tgz")]
fn cache_dest(job: &Job, url: String, saltenv: Option<SaltEnv>) -> Result<PathBuf> {
    let source = source(job, &url, saltenv)?;
    match &source.place {
        Place::Server(path) => below(&server_cache(job, &source.env), path),
        Place::Local(path) => Ok(path.clone()),
        Place::Web => Ok(source.download(job).path),
    }
}

/// Returns the path of a file in the minion's cache, or an empty string.
#[function("cp.is_cached", example = "salt://path/to/file")]
fn is_cached(job: &Job, path: String, saltenv: Option<SaltEnv>) -> Result<PathBuf> {
    let source = source(job, &path, saltenv)?;
    let in_folders = |path: &str| {
        [server_cache(job, &source.env), local_cache(job)]
            .iter()
            .filter_map(|cache| below(cache, path).ok())
            .collect()
    };
    let places: Vec<_> = match &source.place {
        Place::Server(path) => in_folders(path),
        Place::Local(path) => in_folders(&path.to_string_lossy()),
        Place::Web => vec![source.download(job).path],
    };
    Ok(places.into_iter().find(|place| place.exists()).unwrap_or_default())
}

/// Lists the files in the minion's cache.
#[function("cp.list_minion")]
fn list_minion(job: &Job, saltenv: Option<SaltEnv>) -> Result<Vec<PathBuf>> {
    let mut files = Vec::new();
    for folder in [server_cache(job, &env_or_default(job, saltenv)?), local_cache(job)] {
        let listed = Roots::folder(&folder).list(&SaltEnv::base(), "")?;
        files.extend(listed.iter().map(|path| folder.join(path)));
    }
    Ok(files)
}
