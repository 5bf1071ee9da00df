//! `git.present`

use std::path::{Path, PathBuf};

use brine_job::state;
use brine_state::{Context, Plan, Report, State};
use brine_value::Result;

use super::target::{Site, empty};
use super::{Story, fail};
use crate::arguments::changed;
use crate::file::tree;
use crate::git::repository::Layout;
use crate::git::runner::{Caller, Extra};

/// Makes sure that there is a repository at `name`, a bare one unless `bare` is false. `force`
/// deletes whatever else the folder holds.
#[state("git.present")]
struct Present {
    name: String,
    #[default(false)]
    force: bool,
    #[default(true)]
    bare: bool,
    #[flatten]
    layout: Layout,
    #[flatten]
    caller: Caller,
}

enum Step {
    Clear,
    Init,
}

impl State for Present {
    type Seen = Option<Site>;
    type Step = Step;

    fn observe(&self, _: &Context) -> Result<Self::Seen> {
        if !self.name.starts_with('/') {
            return fail(format!("'{}' is not an absolute path", self.name));
        }
        let folder = Path::new(&self.name);
        let exists = folder.join(if self.bare { "HEAD" } else { ".git" }).exists();
        (!exists).then(|| Site::at(folder)).transpose()
    }

    fn plan(&self, seen: Self::Seen) -> Result<Plan<Step>> {
        let Some(site) = seen else { return Ok(Plan::settled(Report::success(""))) };
        let (name, bare) = (&self.name, if self.bare { "bare " } else { "" });
        let mut preview = changed(None, format!("New {bare}repository would be created"), "new", name);
        let mut steps = vec![Step::Init];
        if self.force && site != Site::Missing {
            steps.insert(0, Step::Clear);
            preview.changes.insert("forced init", true);
            preview.comment = format!(
                "Target directory {name} exists. Since force=True, the contents of {name} would be deleted, and a \
                 {bare}repository would be initialized in its place."
            );
        } else if site == Site::Occupied {
            return fail(format!(
                "Target '{name}' exists, is non-empty, and is not a git repository. Set the 'force' option to True \
                 to remove this directory's contents and proceed with initializing a repository"
            ));
        }
        let mut story = Story(vec![format!("Initialized {bare}repository in {name}")]);
        story
            .0
            .extend(self.layout.template.iter().map(|folder| format!("Template directory set to {folder}")));
        story.0.extend(self.layout.separate_git_dir.iter().map(|folder| format!("Gitdir set to {folder}")));
        Ok(Plan { steps, preview, report: Report::success(story.text()) })
    }

    fn apply(&self, step: Step, cx: &Context, report: &mut Report) -> Result<()> {
        let git = self.caller.at(cx.job(), &self.name)?;
        match step {
            Step::Clear => {
                // What a link points at is not this state's to delete.
                let folder: PathBuf = git.folder().components().collect();
                if folder.is_symlink() { tree::remove(&folder).map(drop) } else { empty(&folder) }?;
                report.changes.insert("forced init", true);
            }
            Step::Init => {
                git.init(self.bare, &self.layout, &Extra::default())?;
                report.changes.insert("new", &self.name);
            }
        }
        Ok(())
    }
}
