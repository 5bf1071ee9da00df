//! Putting a download into the cache.

use std::fs::{self, DirBuilder};
use std::io::{self, Write};
use std::os::unix::fs::DirBuilderExt;
use std::path::Path;

use brine_value::{Error, Result};
use tempfile::NamedTempFile;

/// A file that takes its place whole or not at all. It is not flushed to disk, since each job
/// checks a cached file's hash before using it.
pub struct Download<'a> {
    file: NamedTempFile,
    target: &'a Path,
}

impl<'a> Download<'a> {
    /// `target` is below `root`. On the master, a file may have become a folder since it was cached.
    pub fn begin(root: &Path, target: &'a Path) -> Result<Self> {
        let folder = target.parent().unwrap_or(root);
        let begin = || {
            let below_root = |path: &&Path| path.starts_with(root);
            if let Some(file) = folder.ancestors().take_while(below_root).find(|path| path.is_file()) {
                // Another job may be doing the same; what matters is whether the folder can be made.
                _ = fs::remove_file(file);
            }
            DirBuilder::new().recursive(true).mode(0o700).create(folder)?;
            tempfile::Builder::new().prefix(".brine.").tempfile_in(folder)
        };
        Ok(Self { file: begin().map_err(|error| Error::io(&error, target))?, target })
    }

    pub fn append(&mut self, bytes: &[u8]) -> Result<()> {
        self.file.write_all(bytes).map_err(|error| Error::io(&error, self.target))
    }

    pub fn commit(self) -> Result<()> {
        if self.target.is_dir() {
            _ = fs::remove_dir_all(self.target);
        }
        self.file
            .persist(self.target)
            .map(drop)
            .map_err(|error| Error::io(&io::Error::from(error), self.target))
    }
}
