//! The Python that stands in for the one that Salt runs on.

use std::path::{Path, PathBuf};

use brine_os::process::{is_executable, which};
use brine_value::{Error, Result};

use crate::{Options, opt};

/// That of Salt's own packages, for which a fleet's extensions have their libraries installed.
const ONEDIR: &str = "/opt/saltstack/salt/bin/python3";

/// The interpreter that is named in the environment or the options, if one is.
pub fn named(options: &Options) -> Option<PathBuf> {
    let variable = std::env::var_os("BRINE_PYTHON").filter(|path| !path.is_empty());
    variable.map(PathBuf::from).or_else(|| options.get(opt::PYTHON_INTERPRETER))
}

/// The interpreter that runs extensions, and that `pip` installs for unless it is told of another.
pub fn find(options: &Options) -> Result<PathBuf> {
    let named = named(options);
    let found = match &named {
        Some(name) => which(&name.to_string_lossy()),
        None if is_executable(Path::new(ONEDIR)) => Some(ONEDIR.into()),
        None => which("python3"),
    };
    found.ok_or_else(|| {
        Error::execution(format!(
            "Python extensions and pip need an interpreter, and {} was not found. Install python3, or name one \
             in the option python_interpreter or in BRINE_PYTHON.",
            named.unwrap_or_else(|| "python3".into()).display()
        ))
    })
}
