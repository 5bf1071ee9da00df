//! A repository to copy and the folder that it goes to.

use std::fs;
use std::path::{Path, PathBuf};

use brine_job::Parameters;
use brine_state::{Context, Report};
use brine_value::{Dict, Result};

use super::{because, fail};
use crate::file::path::At;
use crate::file::tree;
use crate::git::runner::{Caller, Extra, Git, Keys};
use crate::git::url::{Login, redact};

/// What is at a path that holds no repository.
#[derive(Clone, Copy, PartialEq)]
pub enum Site {
    Missing,
    Empty,
    Occupied,
}

impl Site {
    pub fn at(path: &Path) -> Result<Self> {
        Ok(match path.is_dir() {
            false => Self::Missing,
            true if contents(path)?.is_empty() => Self::Empty,
            true => Self::Occupied,
        })
    }
}

fn contents(folder: &Path) -> Result<Vec<PathBuf>> {
    fs::read_dir(folder).and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect()).at(folder)
}

/// Removes all that is in a folder. The folder keeps its owner and mode.
pub fn empty(folder: &Path) -> Result<()> {
    contents(folder)?.iter().try_for_each(|path| tree::remove(path).map(drop))
}

#[derive(Parameters)]
pub struct Copying {
    name: String,
    pub target: String,
    #[flatten]
    caller: Caller,
    #[flatten]
    keys: Keys,
    #[flatten]
    login: Login,
}

impl Copying {
    /// The address for git alone, since it may hold a password.
    pub fn url(&self) -> Result<String> {
        self.login.add_to(&self.name)
    }

    /// The address for comments and changes.
    pub fn shown(&self) -> String {
        redact(&self.name)
    }

    /// `capital` is how this state spells the first letter of its complaints.
    pub fn check(&self, capital: bool) -> Result<()> {
        let (target, [t, i]) = (&self.target, if capital { ['T', 'I'] } else { ['t', 'i'] });
        if !target.starts_with('/') {
            return fail(format!("{t}arget '{target}' is not an absolute path"));
        }
        let is_relative = |key: &&String| !key.starts_with(['/', '~']) && !key.starts_with("salt://");
        if let Some(key) = self.keys.identity.iter().flatten().find(is_relative) {
            return fail(format!("{i}dentity '{key}' is not an absolute path"));
        }
        if Path::new(target).is_file() {
            return fail(format!("Target '{target}' exists and is a regular file, cannot proceed"));
        }
        self.url().map(drop)
    }

    /// Git in the user's home.
    pub fn git(&self, cx: &Context) -> Result<Git> {
        Ok(self.caller.git(cx.job())?.with_keys(&self.keys).in_env(cx.saltenv()))
    }

    /// Whether the target must be emptied before the clone, and what a dry run says.
    pub fn foresee_clone(&self, site: Site, force: bool) -> Result<(bool, Report)> {
        let (name, target) = (self.shown(), &self.target);
        if force && site != Site::Missing {
            let comment = format!(
                "Target directory {target} exists. Since force_clone=True, the contents of {target} would be \
                 deleted, and {name} would be cloned into this directory."
            );
            return Ok((true, Report::pending(comment)));
        }
        if site == Site::Occupied {
            return fail(format!(
                "Target '{target}' exists, is non-empty and is not a git repository. Set the 'force_clone' option \
                 to True to remove this directory's contents and proceed with cloning the remote repository"
            ));
        }
        Ok((false, Report::pending(format!("Repository {name} would be cloned to {target}"))))
    }

    pub fn clear(&self, changes: &Dict) -> Result<()> {
        empty(Path::new(&self.target))?;
        changes.insert("forced clone", true);
        Ok(())
    }

    /// Clones, and records it as the change `new`.
    pub fn clone_into_target(&self, git: &Git, options: &[&str], changes: &Dict) -> Result<()> {
        git.clone_here(&self.url()?, options, &Extra::default()).map_err(because("Clone failed: "))?;
        self.record_new(changes);
        Ok(())
    }

    pub fn record_new(&self, changes: &Dict) {
        changes.insert("new", format!("{} => {}", self.shown(), self.target));
    }
}
