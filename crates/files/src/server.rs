//! The backends of `fileserver_backend`, as one source of files.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::Metadata;
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;
use std::sync::{Arc, Once};

use brine_config::{Options, SaltEnv, opt};
use brine_os::digest::Algorithm;
use brine_value::Result;

use crate::git::Gitfs;
use crate::{FileHash, Files, Roots, hashes, read_whole};

/// Making one reads no file and fetches nothing, and one may serve a daemon for life.
pub struct FileServer {
    backends: Vec<Backend>,
    hash_type: String,
}

enum Backend {
    Roots(Roots),
    Git(Gitfs),
}

/// A served file, where it is on this host.
pub struct Found {
    pub path: PathBuf,
    pub metadata: Metadata,
    /// The `st_mode` that it is served with.
    pub mode: u32,
    pub backend: &'static str,
}

impl Found {
    pub fn hash(&self, hash_type: &str) -> Result<FileHash> {
        let digest = hashes::digest(&self.path, &self.metadata, Algorithm::new(hash_type)?)?;
        Ok(FileHash { algorithm: hash_type.into(), digest })
    }
}

fn is_gitfs(name: &str) -> bool {
    matches!(name, "git" | "gitfs")
}

pub(crate) fn has_gitfs(options: &Options) -> bool {
    options.get(opt::FILESERVER_BACKEND).iter().any(|name| is_gitfs(name))
}

impl FileServer {
    pub fn new(options: &Options) -> Result<Self> {
        let (mut backends, mut lacking) = (Vec::new(), Vec::new());
        for name in options.get(opt::FILESERVER_BACKEND) {
            match name.as_str() {
                "roots" => backends.push(Backend::Roots(Roots::files(options)?)),
                _ if is_gitfs(&name) => backends.push(Backend::Git(Gitfs::new(options)?)),
                _ => lacking.push(name),
            }
        }
        if !lacking.is_empty() {
            static WARNED: Once = Once::new();
            WARNED.call_once(|| {
                tracing::warn!(
                    "fileserver_backend: '{}' is not implemented, and serves nothing",
                    lacking.join("', '")
                );
            });
        }
        Ok(Self { backends, hash_type: options.get(opt::HASH_TYPE) })
    }

    /// The file in the first backend that has it.
    pub fn find(&self, env: &SaltEnv, path: &str) -> Result<Option<Found>> {
        let find = |backend: &Backend| match backend {
            Backend::Roots(roots) => {
                let (path, metadata) = roots.find(env, path)?;
                Some(Ok(Found { path, mode: metadata.mode(), metadata, backend: "roots" }))
            }
            Backend::Git(gitfs) => gitfs.view(env).and_then(|view| view.find(env, path)).transpose(),
        };
        self.backends.iter().find_map(find).transpose()
    }

    /// What each backend lists, in their order.
    fn each<T>(&self, env: &SaltEnv, list: impl Fn(&dyn Files) -> Result<Vec<T>>) -> Result<Vec<T>> {
        let mut all = Vec::new();
        for backend in &self.backends {
            all.extend(match backend {
                Backend::Roots(roots) => list(roots)?,
                Backend::Git(gitfs) => list(&gitfs.view(env)?)?,
            });
        }
        Ok(all)
    }
}

fn sorted<T: Ord>(all: Vec<T>) -> Vec<T> {
    BTreeSet::from_iter(all).into_iter().collect()
}

impl Files for FileServer {
    fn environments(&self) -> Result<Vec<SaltEnv>> {
        let of = |backend: &Backend| match backend {
            Backend::Roots(roots) => roots.configured().cloned().collect(),
            Backend::Git(gitfs) => gitfs.environments(),
        };
        Ok(sorted(self.backends.iter().flat_map(of).collect()))
    }

    fn list(&self, env: &SaltEnv, prefix: &str) -> Result<Vec<String>> {
        self.each(env, |files| files.list(env, prefix)).map(sorted)
    }

    fn list_dirs(&self, env: &SaltEnv, prefix: &str) -> Result<Vec<String>> {
        self.each(env, |files| files.list_dirs(env, prefix)).map(sorted)
    }

    fn list_empty_dirs(&self, env: &SaltEnv, prefix: &str) -> Result<Vec<String>> {
        self.each(env, |files| files.list_empty_dirs(env, prefix)).map(sorted)
    }

    fn list_symlinks(&self, env: &SaltEnv, prefix: &str) -> Result<Vec<(String, String)>> {
        let all = self.each(env, |files| files.list_symlinks(env, prefix))?;
        // Backwards, so that the first backend has the last word.
        Ok(all.into_iter().rev().collect::<BTreeMap<_, _>>().into_iter().collect())
    }

    fn hash(&self, env: &SaltEnv, path: &str) -> Result<Option<FileHash>> {
        self.find(env, path)?.map(|found| found.hash(&self.hash_type)).transpose()
    }

    fn mode(&self, env: &SaltEnv, path: &str) -> Result<Option<u32>> {
        Ok(self.find(env, path)?.map(|found| found.mode))
    }

    fn fetch(&self, env: &SaltEnv, path: &str) -> Result<Option<PathBuf>> {
        Ok(self.find(env, path)?.map(|found| found.path))
    }

    fn at_hand(&self, env: &SaltEnv, path: &str) -> Option<PathBuf> {
        match self.backends.first()? {
            Backend::Roots(roots) => roots.at_hand(env, path),
            Backend::Git(_) => None,
        }
    }

    fn read(&self, env: &SaltEnv, path: &str) -> Result<Option<Arc<[u8]>>> {
        self.find(env, path)?.map(|found| read_whole(&found.path).map(Arc::from)).transpose()
    }
}
