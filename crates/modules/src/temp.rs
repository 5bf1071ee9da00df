//! `temp.*`: new files and folders that only this user can read. Nothing removes them.

use std::fs::Permissions;
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use brine_job::{Parameters, function};
use brine_value::{Error, Result};
use tempfile::Builder;

#[derive(Parameters)]
struct Place {
    #[default("")]
    suffix: String,
    #[default("tmp")]
    prefix: String,
    parent: Option<PathBuf>,
}

impl Place {
    fn make(self, make: impl FnOnce(&mut Builder, &Path) -> io::Result<PathBuf>) -> Result<PathBuf> {
        let parent = self.parent.unwrap_or_else(std::env::temp_dir);
        make(Builder::new().prefix(&self.prefix).suffix(&self.suffix).rand_bytes(8), &parent)
            .map_err(|error| Error::io(&error, &parent))
    }
}

/// Makes a folder with a new name, and returns its path.
#[function("temp.dir", example = "prefix=build- parent=/var/tmp")]
fn dir(#[flatten] place: Place) -> Result<PathBuf> {
    place.make(|builder, parent| {
        Ok(builder.permissions(Permissions::from_mode(0o700)).tempdir_in(parent)?.keep())
    })
}

/// Makes an empty file with a new name, and returns its path.
#[function("temp.file", example = "suffix=.conf")]
fn file(#[flatten] place: Place) -> Result<PathBuf> {
    place.make(|builder, parent| Ok(builder.tempfile_in(parent)?.keep()?.1))
}
