//! What `rev` stands for on the remote, and what the local branch should track.

use brine_value::Result;

use super::Latest;
use crate::git::repository::{Refs, is_hash};
use crate::git::runner::Git;
use crate::git::states::fail;

pub struct Goal {
    /// A commit's id, or for `Kind::Commit` perhaps only the start of one.
    pub id: String,
    pub kind: Kind,
}

#[derive(PartialEq)]
pub enum Kind {
    Head,
    /// With the name of its local copy, such as `origin/main`.
    Branch(String),
    Tag(String),
    Commit,
}

/// A change to the upstream of a branch.
pub enum Tracking<'a> {
    Set(&'a str),
    Update(&'a str),
    Unset,
}

pub fn short(id: &str) -> &str {
    id.get(..7).unwrap_or(id)
}

impl Goal {
    pub fn find(state: &Latest, refs: &Refs) -> Result<Option<Self>> {
        let Latest { rev, remote, .. } = state;
        let at = |name: String, kind| refs.get(&name).map(|id| Self { id: id.clone(), kind });
        let goal = if rev == "HEAD" {
            at(rev.clone(), Kind::Head).filter(|_| !state.is_bare())
        } else {
            at(format!("refs/heads/{rev}"), Kind::Branch(format!("{remote}/{rev}")))
                .or_else(|| at(format!("refs/tags/{rev}^{{}}"), Kind::Tag(rev.clone())))
                .or_else(|| at(format!("refs/tags/{rev}"), Kind::Tag(rev.clone())))
                .or_else(|| is_hash(rev).then(|| Self { id: rev.to_lowercase(), kind: Kind::Commit }))
        };
        if state.depth.is_some() && !matches!(goal, Some(Self { kind: Kind::Branch(_) | Kind::Tag(_), .. })) {
            return fail(
                "When 'depth' is used, 'rev' must be set to the name of a branch or tag on the remote repository",
            );
        }
        if goal.is_none() && rev != "HEAD" {
            return fail(format!("No revision matching '{rev}' exists in the remote repository"));
        }
        Ok(goal)
    }

    pub fn is(&self, commit: Option<&String>) -> bool {
        commit.is_some_and(|commit| commit.starts_with(&self.id))
    }

    /// As comments name it.
    pub fn shown(&self) -> String {
        match &self.kind {
            Kind::Head => format!("remote HEAD ({})", short(&self.id)),
            Kind::Branch(name) | Kind::Tag(name) => format!("{name} ({})", short(&self.id)),
            Kind::Commit => short(&self.id).to_owned(),
        }
    }

    /// Where a new branch starts. Starting at a remote's branch makes git track it.
    pub fn start(&self) -> &str {
        match &self.kind {
            Kind::Branch(name) => name,
            _ => &self.id,
        }
    }

    pub fn tracking(&self, upstream: Option<&str>) -> Option<Tracking<'_>> {
        match (&self.kind, upstream) {
            (Kind::Branch(wanted), None) => Some(Tracking::Set(wanted)),
            (Kind::Branch(wanted), Some(upstream)) if wanted != upstream => Some(Tracking::Update(wanted)),
            (Kind::Tag(_) | Kind::Commit, Some(_)) => Some(Tracking::Unset),
            _ => None,
        }
    }
}

impl Tracking<'_> {
    /// `tense` is `was` or `would be`.
    pub fn told(&self, tense: &str) -> String {
        match self {
            Self::Set(upstream) => format!("Tracking branch {tense} set to {upstream}"),
            Self::Update(upstream) => format!("Tracking branch {tense} updated to {upstream}"),
            Self::Unset => format!("Tracking branch {tense} unset"),
        }
    }

    /// Changes the current branch, and says so.
    pub fn apply(&self, git: &Git) -> Result<String> {
        match self {
            Self::Set(upstream) | Self::Update(upstream) => {
                git.call(&["branch", "--set-upstream-to", upstream])
            }
            Self::Unset => git.call(&["branch", "--unset-upstream"]),
        }
        .run()?;
        Ok(self.told("was"))
    }
}
