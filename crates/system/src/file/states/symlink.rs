//! `file.symlink`.

use std::fs::{self, Metadata};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use brine_job::{Job, state};
use brine_state::{Context, Plan, Report, State};
use brine_value::{Dict, Error, Result, Value};

use super::{named, refused, respelt, user_or_owner};
use crate::account::Database;
use crate::arguments::{changed, warn_of_unused};
use crate::file::path::{At, UserPath};
use crate::file::permissions::{Mode, Permissions};
use crate::file::tree;

/// Makes `name` a symbolic link to `target`. A file or folder in its way is moved to `backupname`,
/// or removed if `force` is set. `mode` is for the folders that `makedirs` creates. The link is
/// always changed in one step; `atomic` also lets it replace a file.
#[state("file.symlink")]
struct Symlink {
    name: UserPath,
    target: PathBuf,
    #[default(false)]
    force: bool,
    backupname: Option<PathBuf>,
    #[default(false)]
    makedirs: bool,
    user: Option<Value>,
    owner: Option<Value>,
    group: Option<Value>,
    mode: Option<Mode>,
    #[default(false)]
    atomic: bool,
    #[default(false)]
    disallow_copy_and_unlink: bool,
    #[default(false)]
    inherit_user_and_group: bool,
    /// The name is never followed: a link there, broken or not, is a link.
    #[default(true)]
    _follow_symlinks: bool,
    #[kwargs]
    other: Dict,
}

struct Seen {
    entry: Entry,
    permissions: Permissions,
    has_folder: bool,
    respelt: Option<Value>,
}

enum Entry {
    Missing,
    /// With its `user:group`, if that is not as wanted.
    Right(Option<String>),
    OtherLink,
    InTheWay {
        kind: &'static str,
        backup: Result<Option<PathBuf>>,
    },
}

enum Step {
    MakeFolder(Permissions),
    MoveTo(PathBuf),
    Clear,
    Point(Permissions),
    Own(Permissions),
}

impl State for Symlink {
    type Seen = Seen;
    type Step = Step;

    const EARLY: bool = true;

    fn observe(&self, cx: &Context) -> Result<Seen> {
        warn_of_unused("file.symlink", &self.other);
        self.name.check_given("file.symlink")?;
        let path = self.name.without_trailing_slash();
        let there = path.symlink_metadata().ok();
        let permissions = self.permissions(cx.job(), there.as_ref().filter(|there| there.is_symlink()));
        super::check_link(&self.name, &permissions, None)?;
        let has_folder = there.is_some() || path.folder().is_dir();
        let entry = match there {
            None => Entry::Missing,
            Some(link) if tree::points_to(&path, &self.target) => {
                Entry::Right((!permissions.drift(&link).is_empty()).then(|| {
                    format!("{}:{}", Database::Users.name(link.uid()), Database::Groups.name(link.gid()))
                }))
            }
            Some(link) if link.is_symlink() => Entry::OtherLink,
            Some(other) => {
                let kind = if other.is_dir() {
                    "Directory"
                } else if other.is_file() {
                    "File"
                } else {
                    "File system entry"
                };
                Entry::InTheWay { kind, backup: self.backup(&path) }
            }
        };
        Ok(Seen { entry, permissions, has_folder, respelt: respelt(cx, &self.name) })
    }

    fn plan(&self, Seen { entry, permissions, has_folder, respelt }: Seen) -> Result<Plan<Step>> {
        let (name, target, owners) = (&self.name, self.target.display(), owners(&permissions));
        let plan = match entry {
            Entry::Right(None) => Plan {
                steps: Vec::new(),
                preview: Report::success(format!("The symlink {name} is present")),
                report: Report::success(format!("Symlink {name} is present and owned by {owners}")),
            },
            Entry::Right(Some(current)) => {
                let comment = format!(
                    "The symlink {name} is present, but the ownership of the symlink would be changed from {current} to {owners}"
                );
                let report = Report::success(format!("Set ownership of symlink {name} to {owners}"));
                Plan {
                    steps: vec![Step::Own(permissions)],
                    preview: changed(None, comment, "ownership", current),
                    report,
                }
            }
            Entry::OtherLink => {
                let preview = changed(
                    None,
                    format!("Link {name} target is set to be changed to {target}"),
                    "change",
                    name,
                );
                self.linking(None, permissions, preview)
            }
            Entry::Missing => self.plan_new(permissions, has_folder),
            Entry::InTheWay { kind, backup } => self.plan_clearing(permissions, kind, backup?),
        };
        Ok(named(plan, respelt))
    }

    fn apply(&self, step: Step, cx: &Context, report: &mut Report) -> Result<()> {
        let (name, path) = (&self.name, self.name.without_trailing_slash());
        match step {
            Step::MakeFolder(permissions) => {
                tree::make_folders(cx.job(), path.folder(), &permissions.with_mode(self.mode))?
            }
            Step::Clear => drop(tree::remove(&path)?),
            Step::MoveTo(backup) => {
                tree::remove(&backup)?;
                let moved = match self.disallow_copy_and_unlink {
                    true => fs::rename(&path, &backup).at(&path),
                    false => tree::move_to(&path, &backup),
                };
                moved.map_err(|error| {
                    error.context(format_args!("Unable to rename {name} to backup {} -> ", backup.display()))
                })?;
            }
            Step::Point(permissions) => {
                let what = format!("Unable to create new symlink {name} -> {}", self.target.display());
                tree::point_link(&path, &self.target).map_err(|error| error.context(what))?;
                report.changes.insert("new", name);
                let owned = permissions.drift(&path.symlink_metadata().at(&path)?).apply(&path, false);
                let what = format!(
                    "{}, but was unable to set ownership to {}",
                    report.comment,
                    owners(&permissions)
                );
                owned.map_err(|error| error.context(what))?;
            }
            Step::Own(permissions) => {
                let owners = owners(&permissions);
                let what = format!("Failed to set ownership of symlink {name} to {owners}");
                permissions.apply(&path, false).map_err(|error| error.context(what))?;
                report.changes.insert("ownership", owners);
            }
        }
        Ok(())
    }
}

fn owners(permissions: &Permissions) -> String {
    let both = [&permissions.user, &permissions.group].into_iter().flatten();
    both.map(|owner| owner.given.to_string()).collect::<Vec<_>>().join(":")
}

impl Symlink {
    /// Unless it is told otherwise, the link belongs to the minion's user and that user's group.
    fn permissions(&self, job: &Job, link: Option<&Metadata>) -> Permissions {
        let inherited = link.filter(|_| self.inherit_user_and_group);
        let user = (user_or_owner(&self.user, &self.owner).cloned())
            .or_else(|| inherited.map(|link| Database::Users.name(link.uid())));
        let group = self.group.clone().or_else(|| inherited.map(|link| Database::Groups.name(link.gid())));
        super::transfer::owners_or_own(job, user.as_ref(), group.as_ref())
    }

    fn backup(&self, path: &UserPath) -> Result<Option<PathBuf>> {
        let Some(given) = &self.backupname else { return Ok(None) };
        let (backup, shown) = (path.folder().join(given), given.display());
        if given.is_relative() && given.file_name().map(Path::new) != Some(given) {
            return Err(Error::execution(format!(
                "Backupname must be an absolute path or a file name: {shown}"
            )));
        }
        if !self.force && backup.symlink_metadata().is_ok() {
            let (target, backup) = (self.target.display(), backup.display());
            return Err(Error::execution(format!(
                "Symlink & backup dest exists and Force not set. {path} -> {target} - backup: {backup}"
            )));
        }
        // Making room for such a backup would remove what is to be kept.
        if crate::file::path::normalize(path).starts_with(crate::file::path::normalize(&backup)) {
            return Err(Error::execution(format!("Backupname {shown} must not be {path} or hold it")));
        }
        Ok(Some(backup))
    }

    fn linking(&self, first: Option<Step>, permissions: Permissions, preview: Report) -> Plan<Step> {
        let report =
            Report::success(format!("Created new symlink {} -> {}", self.name, self.target.display()));
        Plan { steps: first.into_iter().chain([Step::Point(permissions)]).collect(), preview, report }
    }

    fn plan_new(&self, permissions: Permissions, has_folder: bool) -> Plan<Step> {
        let (name, path) = (&self.name, self.name.without_trailing_slash());
        let mut preview = changed(
            None,
            format!("Symlink {name} to {} is set for creation", self.target.display()),
            "new",
            name,
        );
        let folder = path.folder().display();
        if has_folder {
            self.linking(None, permissions, preview)
        } else if self.makedirs {
            preview.comment += &format!("\n{folder} will be created");
            self.linking(Some(Step::MakeFolder(permissions.clone())), permissions, preview)
        } else {
            let problem = format!("Directory {folder} for symlink is not present");
            preview.comment += &format!("\n{problem}");
            refused(preview, Error::execution(problem))
        }
    }

    fn plan_clearing(&self, permissions: Permissions, kind: &str, backup: Option<PathBuf>) -> Plan<Step> {
        let (name, is_folder) = (&self.name, kind == "Directory");
        if backup.is_none() && !self.force && (is_folder || !self.atomic) {
            let hint = format!(
                "File or directory exists where the symlink {name} should be. Did you mean to use force?"
            );
            return refused(
                Report::failure(hint),
                Error::execution(format!("{kind} exists where the symlink {name} should be")),
            );
        }
        let preview = Report::pending(format!(
            "The file or directory {name} is set for removal to make way for a new symlink targeting {}",
            self.target.display()
        ));
        self.linking(backup.map(Step::MoveTo).or(is_folder.then_some(Step::Clear)), permissions, preview)
    }
}
