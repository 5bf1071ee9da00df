//! A master's file server, seen through the cache in `cachedir/files`.

mod ahead;
mod cache;
mod memo;

use std::path::{Path, PathBuf};
use std::sync::Arc;

pub use ahead::Habits;
use ahead::{Ahead, Next};
use brine_config::SaltEnv;
use brine_files::{FileHash, Files, digest_of, normalize, read_whole};
use brine_os::digest::Algorithm;
use brine_value::{Dict, Error, Result, Value, dict};
use brine_wire::message::{AHEAD, Blob, field};
use cache::Download;
use memo::Memo;
use parking_lot::Mutex;

use crate::link::Link;

/// How many times a file is downloaded that keeps changing on the master meanwhile.
const MAX_DOWNLOADS: usize = 3;

/// A file's environment, and its path without `.` or `..`.
#[derive(Clone, PartialEq, Eq, Hash)]
struct Name {
    env: SaltEnv,
    path: String,
}

impl Name {
    /// `None` for a path that no file server has.
    fn new(env: &SaltEnv, path: &str) -> Option<Self> {
        Some(Self { env: env.clone(), path: normalize(path).filter(|path| !path.is_empty())? })
    }

    fn to_load(&self) -> Dict {
        dict! { "path" => &self.path, "saltenv" => &self.env }
    }
}

/// One job's view: the master is asked about each file once.
pub struct RemoteFiles {
    link: Arc<Link>,
    cache: PathBuf,
    environments: Memo<(), Vec<SaltEnv>>,
    /// By command, environment and prefix.
    listings: Memo<(&'static str, SaltEnv, String), Value>,
    hashes: Memo<Name, Option<FileHash>>,
    ahead: Mutex<Ahead>,
    modes: Memo<Name, Option<u32>>,
    fetched: Memo<Name, Option<PathBuf>>,
}

impl RemoteFiles {
    pub fn new(link: Arc<Link>, cachedir: &Path) -> Self {
        Self {
            link,
            cache: cachedir.join("files"),
            environments: Memo::default(),
            listings: Memo::default(),
            hashes: Memo::default(),
            ahead: Mutex::default(),
            modes: Memo::default(),
            fetched: Memo::default(),
        }
    }

    fn listing(&self, command: &'static str, env: &SaltEnv, prefix: &str) -> Result<Value> {
        self.listings.get((command, env.clone(), prefix.to_owned()), || {
            match self.link.ask(command, dict! { "saltenv" => env, "prefix" => prefix })? {
                listing @ (Value::List(_) | Value::Dict(_)) => Ok(listing),
                _ => Err(failed(command)),
            }
        })
    }

    fn paths(&self, command: &'static str, env: &SaltEnv, prefix: &str) -> Result<Vec<String>> {
        let listing = self.listing(command, env, prefix)?.iterate()?;
        let mut paths: Vec<_> = listing.iter().filter_map(|path| listed_path(path, prefix)).collect();
        paths.sort_unstable();
        Ok(paths)
    }

    fn hash_of(&self, name: &Name) -> Result<Option<FileHash>> {
        self.hashes.get(name.clone(), || {
            let next = self.ahead.lock().next(name, &self.link.habits, |other| self.hashes.has(other));
            let question = match next {
                Next::Known(hash) => return Ok(hash),
                Next::Ask(question) => question,
            };
            let load = name.to_load();
            if !question.also.is_empty() && self.link.session().is_some_and(|session| session.is_with_brine) {
                load.insert(AHEAD, Vec::from_iter(question.also.iter().map(Name::to_load)));
            }
            let reply = self.link.ask("_file_hash", load)?;
            let answers = reply
                .as_dict()
                .and_then(|reply| reply.remove(AHEAD))
                .unwrap_or_default()
                .to::<Vec<Value>>()?;
            let given = |answer: &Value| (!answer.is_none()).then(|| read_hash(answer).ok()).flatten();
            self.ahead.lock().keep(question, answers.iter().map(given));
            read_hash(&reply)
        })
    }

    /// Makes the cache hold what the master has.
    fn update(&self, name: &Name) -> Result<Option<PathBuf>> {
        let target = self.cache.join(&*name.env).join(&name.path);
        for _ in 0..MAX_DOWNLOADS {
            let Some(hash) = self.hash_of(name)? else { return Ok(None) };
            let algorithm = Algorithm::new(&hash.algorithm)?;
            let is_cached = digest_of(&target, algorithm).is_ok_and(|digest| digest == hash.digest);
            if is_cached || self.download(name, &target, algorithm, &hash.digest)? {
                return Ok(Some(target));
            }
            self.hashes.forget(name);
        }
        let Name { env, path } = name;
        Err(Error::execution(format!(
            "salt://{path} in saltenv '{env}' did not match its hash in {MAX_DOWNLOADS} downloads"
        )))
    }

    /// `false`, with the cache as it was, if what came does not have this digest.
    fn download(&self, name: &Name, target: &Path, algorithm: Algorithm, digest: &str) -> Result<bool> {
        let (mut download, mut hasher) = (Download::begin(&self.cache, target)?, algorithm.hasher());
        let mut offset = 0;
        loop {
            brine_os::stop::check()?;
            let load = name.to_load();
            load.insert("loc", offset);
            let reply = self.link.ask("_serve_file", load)?;
            let chunk: Blob = field(reply.as_dict().ok_or_else(|| failed("_serve_file"))?, "data")?;
            download.append(&chunk)?;
            hasher.update(&chunk);
            // Most files fit in one chunk, and need no second request to find their end.
            if chunk.is_empty() || (offset == 0 && algorithm.hex(&chunk) == digest) {
                break;
            }
            offset += chunk.len();
        }
        let is_right = hasher.finish_hex() == digest;
        if is_right { download.commit().map(|()| true) } else { Ok(false) }
    }
}

fn read_hash(answer: &Value) -> Result<Option<FileHash>> {
    let Some(hash) = answer.as_dict().filter(|hash| !hash.is_empty()) else { return Ok(None) };
    Ok(Some(FileHash { algorithm: field(hash, "hash_type")?, digest: field(hash, "hsum")? }))
}

fn failed(command: &str) -> Error {
    Error::execution(format!("The master failed to answer {command}; its log says why"))
}

/// A path from a listing, unless joining it to a folder would lead out of that folder.
fn listed_path(path: &Value, prefix: &str) -> Option<String> {
    let path = path.as_str().filter(|path| path.starts_with(prefix))?;
    let is_safe = path == "." || normalize(path).is_some_and(|normal| normal == path);
    if !is_safe {
        tracing::warn!("Ignoring the path {path:?} that the master listed");
    }
    is_safe.then(|| path.to_owned())
}

impl Files for RemoteFiles {
    fn doubt(&self) {
        self.ahead.lock().doubt();
    }

    fn environments(&self) -> Result<Vec<SaltEnv>> {
        self.environments.get((), || match self.link.ask("_file_envs", Dict::new())? {
            Value::List(names) => Ok(names.items().iter().filter_map(|name| name.to().ok()).collect()),
            _ => Err(failed("_file_envs")),
        })
    }

    fn list(&self, env: &SaltEnv, prefix: &str) -> Result<Vec<String>> {
        self.paths("_file_list", env, prefix)
    }

    fn list_dirs(&self, env: &SaltEnv, prefix: &str) -> Result<Vec<String>> {
        self.paths("_dir_list", env, prefix)
    }

    fn list_empty_dirs(&self, env: &SaltEnv, prefix: &str) -> Result<Vec<String>> {
        self.paths("_file_list_emptydirs", env, prefix)
    }

    fn list_symlinks(&self, env: &SaltEnv, prefix: &str) -> Result<Vec<(String, String)>> {
        let listing = self.listing("_symlink_list", env, prefix)?.as_dict().cloned().unwrap_or_default();
        let link =
            |(path, target): (_, &Value)| Some((listed_path(path, prefix)?, target.as_str()?.to_owned()));
        let mut links: Vec<_> = listing.entries().iter().filter_map(link).collect();
        links.sort_unstable();
        Ok(links)
    }

    fn hash(&self, env: &SaltEnv, path: &str) -> Result<Option<FileHash>> {
        Name::new(env, path).map_or(Ok(None), |name| self.hash_of(&name))
    }

    fn mode(&self, env: &SaltEnv, path: &str) -> Result<Option<u32>> {
        let Some(name) = Name::new(env, path) else { return Ok(None) };
        self.modes.get(name.clone(), || {
            let found = self.link.ask("_file_find", name.to_load())?;
            found.get("stat").and_then(|stat| stat.as_list()?.get(0)).unwrap_or_default().to()
        })
    }

    fn at_hand(&self, env: &SaltEnv, path: &str) -> Option<PathBuf> {
        self.fetched.known(&Name::new(env, path)?)?.filter(|cached| cached.exists())
    }

    fn fetch(&self, env: &SaltEnv, path: &str) -> Result<Option<PathBuf>> {
        let Some(name) = Name::new(env, path) else { return Ok(None) };
        match self.fetched.get(name.clone(), || self.update(&name))? {
            // The cache was cleared meanwhile.
            Some(cached) if !cached.exists() => self.update(&name),
            fetched => Ok(fetched),
        }
    }

    fn read(&self, env: &SaltEnv, path: &str) -> Result<Option<Arc<[u8]>>> {
        self.fetch(env, path)?.map(|cached| read_whole(&cached).map(Arc::from)).transpose()
    }
}
