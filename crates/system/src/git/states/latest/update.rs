//! Bringing an existing working copy to the goal.

use std::collections::BTreeSet;

use brine_state::Report;
use brine_value::{Dict, Result};

use super::clone::NAME_A_BRANCH;
use super::goal::{Goal, Kind, Tracking};
use super::local::{Local, Switch};
use super::{Latest, Reset};
use crate::git::repository::Refs;
use crate::git::runner::Git;
use crate::git::states::{Story, fail};
use crate::git::url::redact;

pub struct Update<'a> {
    pub(super) state: &'a Latest,
    pub goal: &'a Goal,
    pub local: &'a Local,
    pub refs: &'a Refs,
}

impl Update<'_> {
    pub fn run(&self, git: &Git, report: &mut Report) -> Result<()> {
        let held_back = self.held_back();
        let story = Story::of(|story| {
            self.point_remote(git, story, &report.changes)?;
            if self.tracking().is_some() && self.local.branch.is_none() && self.local.switch.is_none() {
                return fail(format!(
                    "Cannot set/unset upstream tracking branch, local HEAD refers to nonexistent branch. This may \
                     have been caused by cloning a remote repository for which the default branch was renamed or \
                     deleted. {NAME_A_BRANCH}"
                ));
            }
            let is_forward = self.obtain(git, story, &report.changes)?;
            if held_back.is_some() {
                return Ok(());
            }
            if !is_forward && self.state.force_reset == Reset::Never {
                return fail(self.needs_force());
            }
            self.switch(git, story)?;
            self.advance(git, is_forward, story, &report.changes)?;
            self.state.update_submodules(git)
        })?;
        match held_back {
            Some(comment) => report.comment = comment,
            None => self.state.conclude(self.local.head.clone(), git.commit_of("HEAD"), &story, report),
        }
        Ok(())
    }

    /// A new branch gets its upstream as it is made.
    fn tracking(&self) -> Option<Tracking<'_>> {
        let is_new = self.local.switch.as_ref().is_some_and(|switch| switch.is_new);
        self.goal.tracking(self.local.upstream.as_deref()).filter(|_| !is_new)
    }

    fn point_remote(&self, git: &Git, story: &mut Story, changes: &Dict) -> Result<()> {
        let (remote, url) = (&self.state.remote, self.state.copying.url()?);
        if self.local.url.as_ref() == Some(&url) {
            return Ok(());
        }
        git.set_remote(remote, &url)?;
        match &self.local.url {
            Some(old) => {
                story.add(format!("Remote '{remote}' changed from {} to {}", redact(old), redact(&url)))
            }
            None => {
                story.add(format!("Remote '{remote}' set to {}", redact(&url)));
                changes.insert("new", format!("{} => {remote}", self.state.copying.shown()));
            }
        }
        Ok(())
    }

    /// Gets the goal and the remote's tags, and returns whether the move is a fast-forward.
    fn obtain(&self, git: &Git, story: &mut Story, changes: &Dict) -> Result<bool> {
        let Self { state, goal, local, refs } = self;
        let tags = refs
            .keys()
            .filter_map(|name| name.strip_prefix("refs/tags/"))
            .filter(|tag| !tag.ends_with("^{}"));
        let tags: BTreeSet<_> = tags.map(str::to_owned).collect();
        if local.descends.is_some() && tags == local.tags {
            return Ok(self.is_forward() == Some(true));
        }
        let gone: Vec<_> = local.tags.difference(&tags).map(String::as_str).collect();
        if state.sync_tags && !gone.is_empty() {
            git.call(&["tag", "-d"]).operands(&gone).run()?;
            story
                .add(format!("The following tags were removed from the local checkout: {}", gone.join(", ")));
            changes.insert("deleted_tags", gone);
        }
        let name = state.copying.shown();
        if state.fetch(git)? {
            story.add(format!("{name} was fetched, resulting in updated refs"));
        }
        let mut arrived = git.ref_names("tags")?;
        arrived.retain(|tag| !local.tags.contains(tag));
        if !arrived.is_empty() {
            changes.insert("new_tags", arrived);
        }
        if git.commit_of(&goal.id).is_none() {
            return fail(format!("Fetch did not successfully retrieve rev '{}' from {name}", state.rev));
        }
        // With nowhere to go, only a reset discards the local changes.
        Ok(local.leads_to(git, goal)? && !(local.is_dirty && goal.is(local.head.as_ref())))
    }

    fn switch(&self, git: &Git, story: &mut Story) -> Result<()> {
        let Some(Switch { to, is_new }) = &self.local.switch else { return Ok(()) };
        let force = self.state.force_checkout;
        if self.local.is_dirty && !force {
            return fail(format!(
                "Local branch '{}' has uncommitted changes. Set 'force_checkout' to True to discard them and proceed.",
                self.local.branch.as_deref().unwrap_or_default()
            ));
        }
        if *is_new {
            git.check_out(self.goal.start(), Some(to), force)?;
            story.add(format!(
                "New branch '{to}' was checked out, with {} as a starting point",
                self.goal.shown()
            ));
        } else {
            git.check_out(to, None, force)?;
            story.add(format!("'{to}' was checked out"));
        }
        Ok(())
    }

    fn advance(&self, git: &Git, is_forward: bool, story: &mut Story, changes: &Dict) -> Result<()> {
        let Self { goal, local, .. } = self;
        if !is_forward || local.is_dirty {
            git.hard_reset(if is_forward { "HEAD" } else { &goal.id })?;
        }
        if local.is_dirty {
            story.add("Uncommitted changes were discarded");
        }
        if !is_forward {
            changes.insert("forced update", true);
            story.add(format!("Repository was hard-reset to {}", goal.shown()));
        }
        if let Some(tracking) = self.tracking() {
            story.add(tracking.apply(git)?);
        }
        if !is_forward || goal.is(local.base.as_ref()) {
            return Ok(());
        }
        if matches!(goal.kind, Kind::Tag(_) | Kind::Commit) {
            git.hard_reset(&goal.id)?;
            story.add(format!("Repository was reset to {} (fast-forward)", self.state.rev));
        } else if local.switch.is_none() && local.branch.as_deref() == Some("HEAD") {
            return fail("Unable to fast-forward, HEAD is detached");
        } else {
            git.call(&["merge", "--ff-only", &goal.id]).remote().run()?;
            story.add(format!("Repository was fast-forwarded to {}", goal.shown()));
        }
        Ok(())
    }
}
