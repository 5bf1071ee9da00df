//! Whether the interpreter may have Salt, to serve what Brine lacks.

use std::env;
use std::path::{Path, PathBuf};

use brine_config::python::{find, named};
use brine_config::{Options, opt};

/// Whether an installed Salt may serve what Brine lacks.
pub fn allows_fallback(options: &Options) -> bool {
    match env::var("BRINE_PYTHON_FALLBACK").ok().filter(|word| !word.is_empty()) {
        Some(word) => !matches!(word.to_lowercase().as_str(), "0" | "false" | "no" | "off"),
        None => options.get(opt::PYTHON_FALLBACK).unwrap_or(true),
    }
}

/// Whether it is worth starting Python to ask for a name that nothing else has. An interpreter that
/// the user named is always asked. For another, Salt must be in one of the usual places.
pub(crate) fn may_fall_back(options: &Options) -> bool {
    allows_fallback(options) && (named(options).is_some() || find(options).is_ok_and(|path| has_salt(&path)))
}

fn has_salt(interpreter: &Path) -> bool {
    let holds_salt =
        |folder: &PathBuf| folder.join("salt/__init__.py").exists() || folder.join("saltext").exists();
    package_folders(interpreter).iter().any(holds_salt)
}

/// The usual places of an interpreter's packages, found without starting it.
pub fn package_folders(interpreter: &Path) -> Vec<PathBuf> {
    let paths = [Some(interpreter.to_owned()), interpreter.canonicalize().ok()];
    let prefixes = paths.iter().flatten().filter_map(|path| path.parent()?.parent());
    let prefixes = prefixes.flat_map(|prefix| [prefix.to_owned(), prefix.join("local")]);
    let mut folders: Vec<_> = env::split_paths(&env::var_os("PYTHONPATH").unwrap_or_default()).collect();
    for prefix in prefixes.chain(env::home_dir().map(|home| home.join(".local"))) {
        let pattern =
            format!("{}/lib*/python3*/*-packages", glob::Pattern::escape(&prefix.to_string_lossy()));
        folders.extend(glob::glob(&pattern).into_iter().flatten().flatten());
    }
    folders.retain(|folder| folder.is_absolute());
    folders
}
