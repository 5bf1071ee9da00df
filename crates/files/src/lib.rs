//! The file server: what a source of `salt://` files offers, and the one on local roots and git.

pub mod git;
mod hashes;
mod roots;
mod server;
mod url;
mod walk;

use std::path::PathBuf;
use std::sync::Arc;

use brine_config::SaltEnv;
use brine_value::Result;
pub use hashes::digest_of;
pub use roots::{LARGEST_READ, Roots, read_at_most, read_whole};
pub use server::{FileServer, Found};
pub use url::{SaltUrl, normalize};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct FileHash {
    /// Such as `sha256`.
    pub algorithm: String,
    /// Lower-case hex.
    pub digest: String,
}

/// A source of `salt://` files: local roots, or a master. Paths are relative to an environment.
///
/// A value serves one job or one request, so it may remember answers for as long as it lives.
/// Parallel states call it from several threads. `Ok(None)` means that there is no such file; a
/// server that cannot be asked is an error.
pub trait Files: Send + Sync {
    /// The job may have changed something, so whatever was learnt ahead of need is dropped.
    fn doubt(&self) {}

    fn environments(&self) -> Result<Vec<SaltEnv>>;

    /// Files whose path starts with `prefix`, sorted.
    fn list(&self, env: &SaltEnv, prefix: &str) -> Result<Vec<String>>;

    fn list_dirs(&self, env: &SaltEnv, prefix: &str) -> Result<Vec<String>>;

    fn list_empty_dirs(&self, env: &SaltEnv, prefix: &str) -> Result<Vec<String>>;

    /// Each link with its target.
    fn list_symlinks(&self, env: &SaltEnv, prefix: &str) -> Result<Vec<(String, String)>>;

    fn hash(&self, env: &SaltEnv, path: &str) -> Result<Option<FileHash>>;

    /// The file's `st_mode` on the server.
    fn mode(&self, env: &SaltEnv, path: &str) -> Result<Option<u32>>;

    /// A local path that holds the file's current contents, for streaming. It must not be changed.
    fn fetch(&self, env: &SaltEnv, path: &str) -> Result<Option<PathBuf>>;

    /// What [`Self::fetch`] would give, if that is a file and is known without asking anyone.
    fn at_hand(&self, _env: &SaltEnv, _path: &str) -> Option<PathBuf> {
        None
    }

    /// The whole contents, for rendering.
    fn read(&self, env: &SaltEnv, path: &str) -> Result<Option<Arc<[u8]>>>;
}
