//! Paths as users write them, and Python's arithmetic on them.

use std::fmt;
use std::ops::Deref;
use std::path::{Component, Path, PathBuf};

use brine_os::accounts::expand_user;
use brine_value::{Error, FromValue, Result, Str, Value};

/// How many links are followed before a chain is taken for a loop. The kernel has the same limit.
const MAX_LINKS: usize = 40;

/// A path with its leading `~` expanded.
#[derive(Clone, Debug)]
pub struct UserPath(Str);

impl UserPath {
    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// Fails with Salt's words for a function, which differ from one to the next.
    pub fn absolute(&self, otherwise: &str) -> Result<&Self> {
        if self.is_absolute() { Ok(self) } else { Err(Error::invocation(otherwise)) }
    }

    /// Checks the `name` of a state.
    pub fn check_given(&self, state: &str) -> Result<()> {
        if self.0.is_empty() {
            Err(Error::invocation(format!("Must provide name to {state}")))
        } else {
            Ok(())
        }
    }

    pub fn check_absolute(&self) -> Result<()> {
        if self.is_absolute() {
            return Ok(());
        }
        Err(Error::invocation(format!("Specified file {self} is not an absolute path")))
    }

    /// A trailing slash would make the kernel follow a link.
    pub fn without_trailing_slash(&self) -> Self {
        match self.0.trim_end_matches('/') {
            trimmed if trimmed.is_empty() || trimmed.len() == self.0.len() => self.clone(),
            trimmed => Self(trimmed.into()),
        }
    }

    pub fn folder(&self) -> &Path {
        Path::new(dir_name(&self.0))
    }
}

impl FromValue for UserPath {
    fn from_value(value: Value) -> Result<Self> {
        let text = if value.is_none() { Str::default() } else { Str::from_value(value)? };
        Ok(Self(if text.starts_with('~') { expand_user(&text).into() } else { text }))
    }
}

impl Deref for UserPath {
    type Target = Path;

    fn deref(&self) -> &Path {
        Path::new(&*self.0)
    }
}

impl AsRef<Path> for UserPath {
    fn as_ref(&self) -> &Path {
        self
    }
}

impl fmt::Display for UserPath {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl From<&UserPath> for Value {
    fn from(path: &UserPath) -> Self {
        Self::Str(path.0.clone())
    }
}

/// Words an I/O failure with the path that it was about.
pub trait At<T> {
    fn at(self, path: impl AsRef<Path>) -> Result<T>;
}

impl<T, E: Into<std::io::Error>> At<T> for Result<T, E> {
    fn at(self, path: impl AsRef<Path>) -> Result<T> {
        self.map_err(|error| Error::io(&error.into(), path))
    }
}

pub fn base_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or_default()
}

pub fn dir_name(path: &str) -> &str {
    let head = path.strip_suffix(base_name(path)).unwrap_or_default();
    match head.trim_end_matches('/') {
        "" => head,
        trimmed => trimmed,
    }
}

/// Drops `.`, `..` and doubled slashes without looking at the disk.
pub fn normalize(path: &Path) -> PathBuf {
    let mut normal = PathBuf::new();
    for part in path.components() {
        match (part, normal.components().next_back()) {
            (Component::CurDir, _) | (Component::ParentDir, Some(Component::RootDir)) => {}
            (Component::ParentDir, Some(Component::Normal(_))) => drop(normal.pop()),
            _ => normal.push(part),
        }
    }
    if normal.as_os_str().is_empty() { ".".into() } else { normal }
}

/// Where a path leads, even if nothing is there yet.
pub fn resolve(path: &Path) -> PathBuf {
    let mut path = std::path::absolute(path).unwrap_or_else(|_| path.to_owned());
    for _ in 0..MAX_LINKS {
        if let Ok(real) = path.canonicalize() {
            return real;
        }
        let folder = path.parent().unwrap_or(Path::new("/"));
        let folder = folder.canonicalize().unwrap_or_else(|_| folder.to_owned());
        match path.read_link() {
            Ok(target) => path = folder.join(target),
            Err(_) => return normalize(&folder.join(path.file_name().unwrap_or_default())),
        }
    }
    path
}

/// The paths that a shell pattern matches.
pub fn glob(pattern: &UserPath) -> Vec<PathBuf> {
    let options = glob::MatchOptions { require_literal_leading_dot: true, ..glob::MatchOptions::new() };
    let has_wildcards = brine_text::fnmatch::has_wildcards(pattern.as_str());
    match has_wildcards.then(|| glob::glob_with(&pattern.as_str().replace("**", "*"), options)) {
        Some(Ok(paths)) => paths.flatten().collect(),
        _ => pattern.symlink_metadata().iter().map(|_| pattern.to_path_buf()).collect(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_split_as_in_python() {
        for (path, folder, base) in
            [("/a/b", "/a", "b"), ("/a/b/", "/a/b", ""), ("/a", "/", "a"), ("a", "", "a"), ("a//b", "a", "b")]
        {
            assert_eq!((dir_name(path), base_name(path)), (folder, base));
        }
        for (path, normal) in [("/../a/./b/../c/", "/a/c"), ("../a/..", ".."), ("a/..", "."), ("", ".")] {
            assert_eq!(normalize(Path::new(path)).to_str(), Some(normal));
        }
    }
}
