//! How an existing working copy stands to the goal.

use std::collections::BTreeSet;

use brine_value::Result;

use super::Latest;
use super::goal::{Goal, Kind};
use crate::git::runner::Git;

#[derive(Default)]
pub struct Local {
    pub head: Option<String>,
    /// `HEAD` if it is detached, and none before the first commit.
    pub branch: Option<String>,
    pub switch: Option<Switch>,
    /// The commit and the upstream of the branch that is to be moved.
    pub base: Option<String>,
    pub upstream: Option<String>,
    pub is_dirty: bool,
    pub url: Option<String>,
    pub tags: BTreeSet<String>,
    /// Where the local copy of the wanted tag is, if not at the goal.
    pub moved_tag: Option<String>,
    /// Whether the goal descends from the base. Unknown if the goal has to be fetched.
    pub descends: Option<bool>,
}

/// The branch to check out first.
pub struct Switch {
    pub to: String,
    pub is_new: bool,
}

impl Local {
    pub fn read(state: &Latest, git: &Git, goal: Option<&Goal>) -> Result<Self> {
        // First, so that a repository that git refuses to read fails with git's reason.
        let url = git.fetch_url(&state.remote)?;
        let mut local = Self { url, head: git.commit_of("HEAD"), ..Self::default() };
        let Some(goal) = goal else { return Ok(local) };
        if local.head.is_some() {
            local.branch = git.ref_of("HEAD");
            let changes = git.call(&["--no-optional-locks", "diff", "--name-only", "HEAD", "--"]).text()?;
            local.is_dirty = !changes.is_empty();
        }
        local.tags = git.ref_names("tags")?.into_iter().collect();
        local.choose_base(state, git, goal);
        if local.has(git, goal) {
            local.descends = Some(local.leads_to(git, goal)?);
        }
        Ok(local)
    }

    fn choose_base(&mut self, state: &Latest, git: &Git, goal: &Goal) {
        let Some(to) = state.branch.as_ref().filter(|wanted| self.branch.as_ref() != Some(wanted)) else {
            (self.base, self.upstream) = (self.head.clone(), git.ref_of("@{upstream}"));
            return;
        };
        let tip = git.commit_of(&format!("refs/heads/{to}"));
        self.switch = Some(Switch { to: to.clone(), is_new: tip.is_none() });
        self.upstream = git.ref_of(&format!("{}@{{upstream}}", if tip.is_some() { to } else { "" }));
        self.base = tip.or_else(|| Some(goal.id.clone()));
    }

    /// Whether the goal is here, under the name that it has on the remote.
    fn has(&mut self, git: &Git, goal: &Goal) -> bool {
        match &goal.kind {
            Kind::Head | Kind::Commit => goal.is(self.head.as_ref()) || git.commit_of(&goal.id).is_some(),
            Kind::Branch(copy) => goal.is(git.commit_of(&format!("refs/remotes/{copy}")).as_ref()),
            Kind::Tag(tag) => {
                let tagged = git.commit_of(&format!("refs/tags/{tag}"));
                let agrees = goal.is(tagged.as_ref());
                if !agrees && git.commit_of(&goal.id).is_some() {
                    self.moved_tag = tagged;
                }
                agrees
            }
        }
    }

    pub fn leads_to(&self, git: &Git, goal: &Goal) -> Result<bool> {
        match &self.base {
            Some(base) if !goal.is(Some(base)) => git.is_ancestor(base, &goal.id),
            _ => Ok(true),
        }
    }
}
