//! Copies of files for a program that runs as someone who may not read the original.

use std::io::Write;

use brine_os::accounts::User;
use brine_value::Result;
use tempfile::NamedTempFile;

use crate::file::path::At;

/// A temporary file that only `user` can read, removed when it is dropped.
pub fn private_copy(contents: &[u8], user: Option<&User>) -> Result<NamedTempFile> {
    let mut file = NamedTempFile::new().at(std::env::temp_dir())?;
    file.write_all(contents).at(file.path())?;
    std::os::unix::fs::fchown(file.as_file(), user.map(|user| user.uid), None).at(file.path())?;
    Ok(file)
}
