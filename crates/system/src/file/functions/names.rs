//! Functions on the text of a path. They do not look at the disk.

use std::path::PathBuf;

use brine_job::function;
use brine_value::{Error, Result};

use crate::file::path;

/// Returns what follows the last slash.
#[function("file.basename", example = "/etc/hosts")]
fn basename(path: String) -> Result<String> {
    Ok(path::base_name(&path).to_owned())
}

/// Returns what comes before the last slash.
#[function("file.dirname", example = "/etc/hosts")]
fn dirname(path: String) -> Result<String> {
    Ok(path::dir_name(&path).to_owned())
}

/// Joins parts with slashes. An absolute part drops those before it.
#[function("file.join", example = "/usr local bin")]
fn join(#[args] args: Vec<String>) -> Result<PathBuf> {
    if args.is_empty() {
        return Err(Error::type_error("join() missing 1 required positional argument: 'a'"));
    }
    Ok(args.iter().collect())
}

/// Drops `.`, `..` and doubled slashes.
#[function("file.normpath", example = "/etc/../usr//bin")]
fn normpath(path: String) -> Result<String> {
    Ok(brine_os::file::normalize(&path))
}

/// Returns the name of a folder's parent: `..`.
#[function("file.pardir")]
fn pardir() -> Result<&'static str> {
    Ok("..")
}
