//! A lookout's file server. It asks nobody, since the job would remember the answer.

use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use brine_config::SaltEnv;
use brine_files::{FileHash, Files, read_whole};
use brine_value::{Error, Result};

pub(super) struct AtHand {
    real: Arc<dyn Files>,
    has_lacked: AtomicBool,
}

impl AtHand {
    pub(super) fn of(real: Arc<dyn Files>) -> Self {
        Self { real, has_lacked: AtomicBool::new(false) }
    }

    /// Whether an answer was lacking since this was last asked. The error may have been caught.
    pub(super) fn take_lack(&self) -> bool {
        self.has_lacked.swap(false, Ordering::Relaxed)
    }

    fn lack<T>(&self) -> Result<T> {
        self.has_lacked.store(true, Ordering::Relaxed);
        Err(Error::execution("the file server cannot be asked yet"))
    }
}

impl Files for AtHand {
    fn fetch(&self, env: &SaltEnv, path: &str) -> Result<Option<PathBuf>> {
        self.real.at_hand(env, path).map_or_else(|| self.lack(), |file| Ok(Some(file)))
    }

    fn read(&self, env: &SaltEnv, path: &str) -> Result<Option<Arc<[u8]>>> {
        self.fetch(env, path)?.map(|file| read_whole(&file).map(Arc::from)).transpose()
    }

    fn environments(&self) -> Result<Vec<SaltEnv>> {
        self.lack()
    }

    fn list(&self, _: &SaltEnv, _: &str) -> Result<Vec<String>> {
        self.lack()
    }

    fn list_dirs(&self, _: &SaltEnv, _: &str) -> Result<Vec<String>> {
        self.lack()
    }

    fn list_empty_dirs(&self, _: &SaltEnv, _: &str) -> Result<Vec<String>> {
        self.lack()
    }

    fn list_symlinks(&self, _: &SaltEnv, _: &str) -> Result<Vec<(String, String)>> {
        self.lack()
    }

    fn hash(&self, _: &SaltEnv, _: &str) -> Result<Option<FileHash>> {
        self.lack()
    }

    fn mode(&self, _: &SaltEnv, _: &str) -> Result<Option<u32>> {
        self.lack()
    }
}
