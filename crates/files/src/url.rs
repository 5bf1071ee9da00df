//! `salt://` URLs, and the paths in them.

use std::fmt;

use brine_config::SaltEnv;
use brine_value::Result;

/// `salt://path`, with or without `?saltenv=name`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SaltUrl {
    pub path: String,
    pub env: Option<SaltEnv>,
}

impl SaltUrl {
    /// `None` for any other scheme. A `|` before the path keeps a later `?` part of the file's name.
    pub fn parse(url: &str) -> Result<Option<Self>> {
        let Some(rest) = url.strip_prefix("salt://") else { return Ok(None) };
        let split = |at: &str| rest.contains('?').then(|| rest.split_once(at))?;
        let (path, env) = match split("?saltenv=") {
            Some((path, "")) => (path, None),
            Some((path, env)) => (path, Some(SaltEnv::new(env)?)),
            // Salt has dropped `?env=`, and reads such a URL as if it were not there.
            None => (split("?env=").map_or(rest, |(path, _)| path), None),
        };
        Ok(Some(Self { path: path.trim_start_matches('/').trim_start_matches('|').to_owned(), env }))
    }

    /// The environment that the URL names, or else `default`.
    pub fn env_or<'a>(&'a self, default: &'a SaltEnv) -> &'a SaltEnv {
        self.env.as_ref().unwrap_or(default)
    }
}

impl fmt::Display for SaltUrl {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "salt://{}", self.path)?;
        self.env.iter().try_for_each(|env| write!(f, "?saltenv={env}"))
    }
}

/// A relative path without `.`, `..` or doubled slashes. `None` if it leads out of its folder.
pub fn normalize(path: &str) -> Option<String> {
    if path.starts_with('/') || path.contains('\0') {
        return None;
    }
    let mut parts = Vec::new();
    for part in path.split('/') {
        match part {
            "" | "." => {}
            ".." => drop(parts.pop()?),
            _ => parts.push(part),
        }
    }
    Some(parts.join("/"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn splits_the_environment_off() {
        let parsed = |url| SaltUrl::parse(url).unwrap().map(|url| url.to_string());
        assert_eq!(parsed("salt:///a/b?saltenv=dev").as_deref(), Some("salt://a/b?saltenv=dev"));
        assert_eq!(parsed("salt://a?env=dev").as_deref(), Some("salt://a"));
        assert_eq!(parsed("salt://|a?b=c").as_deref(), Some("salt://a?b=c"));
        assert_eq!(parsed("/etc/hosts"), None);
        assert!(SaltUrl::parse("salt://a?saltenv=../x").is_err());
    }

    #[test]
    fn a_normal_path_stays_below_its_folder() {
        assert_eq!(normalize("a//./b/../c").as_deref(), Some("a/c"));
        assert_eq!([normalize("a/../../c"), normalize("/a"), normalize("a\0")], [None, None, None]);
    }
}
