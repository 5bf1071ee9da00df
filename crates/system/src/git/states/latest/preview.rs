//! What can be said of an update before anything is fetched.

use brine_state::Report;
use brine_value::{Result, dict};

use super::Reset;
use super::goal::{Kind, short};
use super::local::Switch;
use super::update::Update;
use crate::arguments::changed;
use crate::git::states::{Story, fail};
use crate::git::url::redact;

fn short_or_none(id: Option<&String>) -> &str {
    id.map_or("None", |id| short(id))
}

impl Update<'_> {
    fn is_there(&self) -> bool {
        self.goal.is(self.local.head.as_ref())
    }

    /// Whether the move is a fast-forward, if that is known yet. Local changes in the way mean that it is not.
    pub fn is_forward(&self) -> Option<bool> {
        let is_blocked = self.local.is_dirty && self.state.force_reset != Reset::OnRemoteChanges;
        if is_blocked { Some(false) } else { self.local.descends }
    }

    /// The comment for a HEAD that `update_head: False` leaves behind.
    pub fn held_back(&self) -> Option<String> {
        (!self.is_there() && !self.state.update_head && self.local.switch.is_none()).then(|| {
            let goal = self.goal.shown();
            format!(
                "{} is already present and local HEAD ({}) does not match, but update_head=False. HEAD has not \
                 been updated locally.",
                if self.goal.kind == Kind::Head { goal.replace("remote HEAD", "Remote head") } else { goal },
                short_or_none(self.local.head.as_ref())
            )
        })
    }

    /// Why nothing is to be done, or an error if what is to be done is not allowed.
    pub fn reason_to_stay(&self) -> Result<Option<String>> {
        let Self { state, goal, local, .. } = self;
        if local.is_dirty && self.is_there() && state.force_reset != Reset::Always {
            return Ok(Some(format!(
                "{}, but with uncommitted changes. Set 'force_reset' to True to purge uncommitted changes.",
                state.up_to_date()
            )));
        }
        if let (Some(tagged), Reset::Never) = (&local.moved_tag, state.force_reset) {
            return fail(format!(
                "'{}' is a tag, but the remote SHA1 for this tag ({}) doesn't match the local SHA1 ({}). Set \
                 'force_reset' to True to force this update.",
                state.rev,
                short(&goal.id),
                short(tagged)
            ));
        }
        if let Some(comment) = local.descends.and(self.held_back()) {
            return Ok(Some(comment));
        }
        if self.is_forward() == Some(false) && state.force_reset == Reset::Never {
            return fail(self.needs_force());
        }
        Ok(None)
    }

    pub fn needs_force(&self) -> String {
        let (from, to) = (short_or_none(self.local.base.as_ref()), short(&self.goal.id));
        let from = if self.local.is_dirty && from != to { format!("from {from} ") } else { String::new() };
        let switch = self
            .local
            .switch
            .as_ref()
            .map(|switch| format!(" (after checking out local branch '{}')", switch.to));
        let reason = if self.local.is_dirty {
            "there are uncommitted changes. Set 'force_reset' to True (or 'remote-changes') to force this update \
             and discard these changes"
        } else {
            "this is not a fast-forward merge. Set 'force_reset' to True to force this update"
        };
        let (switch, advice) = (switch.unwrap_or_default(), self.branch_advice().unwrap_or_default());
        format!("Repository would be updated {from}to {to}{switch}, but {reason}.{advice}")
    }

    fn branch_advice(&self) -> Option<String> {
        let (rev, local) = (&self.state.rev, self.local.branch.as_deref().unwrap_or("None"));
        if self.state.branch.is_some() {
            return None;
        }
        if self.goal.kind != Kind::Head {
            return (local != rev).then(|| {
                format!(
                    " The desired rev ({rev}) differs from the name of the local branch ({local}), if the desired \
                     rev is a branch name then a forced update could possibly be avoided by setting the 'branch' \
                     argument to '{rev}' instead."
                )
            });
        }
        let mut at_head = self.refs.iter().filter(|(_, id)| **id == self.goal.id);
        let default =
            at_head.find_map(|(name, _)| name.strip_prefix("refs/heads/")).filter(|name| *name != local)?;
        Some(format!(
            " The default remote branch ({default}) differs from the local branch ({local}). This could be caused \
             by changing the default remote branch, or if the local branch was manually changed. Rather than \
             forcing an update, it may be advisable to set the 'branch' argument to '{default}' instead. To ensure \
             that this state follows the '{default}' branch instead of the remote HEAD, set the 'rev' argument to \
             '{default}'."
        ))
    }

    pub fn preview(&self) -> Result<Report> {
        let Self { state, goal, local, .. } = self;
        if local.is_dirty && self.is_there() {
            let comment = format!(
                "{} is up-to-date, but with uncommitted changes. Since 'force_reset' is set to True, these local \
                 changes would be reset. To only reset when there are changes in the remote repository, set \
                 'force_reset' to 'remote-changes'.",
                state.copying.target
            );
            return Ok(changed(None, comment, "forced update", true));
        }
        let url = state.copying.url()?;
        let is_redirected = local.url.as_ref() != Some(&url);
        let story = if is_redirected { self.foretell_new_remote(&url) } else { self.foretell() };
        if self.is_there() {
            return Ok(Report::success(story.after(&state.up_to_date(), "Changes that would be made")));
        }
        if self.held_back().is_some() {
            return Ok(Report::success(story.text()));
        }
        let preview =
            changed(None, story.text(), "revision", dict! { "old" => local.head.clone(), "new" => &goal.id });
        if is_redirected && self.is_forward() == Some(false) {
            preview.changes.insert("forced update", true);
        }
        Ok(preview)
    }

    fn verb(&self) -> &'static str {
        match self.is_forward() {
            Some(true) => "fast-forwarded",
            Some(false) => "hard-reset",
            None => "updated",
        }
    }

    fn foretell_new_remote(&self, url: &str) -> Story {
        let (remote, old) = (&self.state.remote, redact(self.local.url.as_deref().unwrap_or("None")));
        let mut story =
            Story(vec![format!("Remote '{remote}' would be changed from {old} to {}", redact(url))]);
        if self.local.descends.is_none() {
            story.add("Remote would be fetched");
        }
        if !self.is_there() && self.state.update_head {
            story.add(format!("Repository would be {} to {}", self.verb(), short(&self.goal.id)));
        }
        story
    }

    fn foretell(&self) -> Story {
        let Self { state, goal, local, .. } = self;
        let (from, to, mut story) = (short_or_none(local.head.as_ref()), short(&goal.id), Story::default());
        if local.descends.is_none() {
            story.add(format!("Remote '{}' would be fetched", state.remote));
        }
        match &local.switch {
            Some(Switch { to: branch, is_new: true }) => {
                story.add(format!("New branch '{branch}' would be checked out, with {} as a starting point", goal.shown()));
                story.0.extend(goal.tracking(None).map(|tracking| tracking.told("would be")));
            }
            Some(Switch { to: branch, .. }) => {
                story.add(format!("Branch '{branch}' would be checked out and {} to {to}", self.verb()));
            }
            None if self.is_there() => {}
            None if state.update_head => {
                let verb = local.descends.map_or("updated", |_| self.verb());
                story.add(format!("Repository would be {verb} from {from} to {to}"));
            }
            None => story.add(format!(
                "Local HEAD ({from}) does not match {} but update_head=False, HEAD would not be updated locally",
                goal.shown()
            )),
        }
        story.0.extend(goal.tracking(local.upstream.as_deref()).map(|tracking| tracking.told("would be")));
        story
    }
}
