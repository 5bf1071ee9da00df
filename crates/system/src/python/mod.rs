//! `pip` and `virtualenv`: Python's packages, and the environments that hold them.

mod pip;
mod requirement;
mod version;
mod virtualenv;

use brine_os::process::which;
use brine_value::{Error, Result};

/// The host's Python, from which environments are made.
fn system_python() -> Result<String> {
    let missing = || Error::execution("Python is not available: install the 'python3' package");
    which("python3").map(|path| path.to_string_lossy().into_owned()).ok_or_else(missing)
}
