//! The first run, when there is no repository yet.

use brine_value::{Dict, Result, dict};

use super::Latest;
use super::goal::Goal;
use crate::git::runner::Git;
use crate::git::states::{Story, fail};

/// The advice for a remote whose default branch is gone.
pub const NAME_A_BRANCH: &str = "If you are unable to fix the remote repository, you can work around this by \
    setting the 'branch' argument (which will ensure that the named branch is created if it does not already exist).";

impl Latest {
    pub(super) fn clone_anew(
        &self,
        git: &Git,
        goal: Option<&Goal>,
        story: &mut Story,
        changes: &Dict,
    ) -> Result<()> {
        let (mut options, manner) = match (self.mirror, self.bare) {
            (true, _) => (vec!["--mirror"], " as mirror"),
            (_, true) => (vec!["--bare"], " as bare repository"),
            _ => (Vec::new(), ""),
        };
        if self.remote != "origin" {
            options.extend(["--origin", &self.remote]);
        }
        let depth = self.depth.map(|depth| depth.to_string());
        options.extend(depth.iter().flat_map(|depth| ["--depth", depth, "--branch", &self.rev]));
        self.copying.clone_into_target(git, &options, changes)?;
        story.add(format!("{} cloned to {}{manner}", self.copying.shown(), self.copying.target));
        if let Some(goal) = goal {
            self.settle_clone(git, goal, story)?;
            self.update_submodules(git)?;
        }
        if let Some(head) = git.commit_of("HEAD") {
            changes.insert("revision", dict! { "old" => (), "new" => head });
        }
        Ok(())
    }

    fn settle_clone(&self, git: &Git, goal: &Goal, story: &mut Story) -> Result<()> {
        if let Some(branch) = &self.branch
            && !git.ref_names("heads")?.contains(branch)
        {
            git.check_out(goal.start(), Some(branch), false)?;
            story.add(format!("Branch '{branch}' checked out, with {} as a starting point", goal.shown()));
        }
        let Some(head) = git.commit_of("HEAD") else {
            return fail(format!(
                "Remote HEAD refers to a ref that does not exist. This can happen when the default branch on the \
                 remote repository is renamed or deleted. {NAME_A_BRANCH}"
            ));
        };
        if !goal.is(Some(&head)) {
            git.hard_reset(&goal.id)?;
            story.add(format!("Repository was reset to {}", goal.shown()));
        }
        if let Some(tracking) = goal.tracking(git.ref_of("@{upstream}").as_deref()) {
            story.add(tracking.apply(git)?);
        }
        Ok(())
    }
}
