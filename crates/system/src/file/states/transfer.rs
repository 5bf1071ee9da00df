//! `file.copy` and `file.rename`.

use std::fs::Metadata;
use std::os::unix::fs::{FileTypeExt, MetadataExt};
use std::path::{Path, PathBuf};

use brine_config::opt;
use brine_job::{Job, state};
use brine_os::accounts;
use brine_os::atomic::Replacement;
use brine_state::{Context, Plan, Report, State};
use brine_value::{Dict, Error, Result, Value};

use super::{named, refused, respelt, user_or_owner};
use crate::account::Database;
use crate::arguments::warn_of_unused;
use crate::file::content::Content;
use crate::file::path::{self, UserPath};
use crate::file::permissions::{Mode, Owner, Permissions};
use crate::file::tree;

/// The minion's user and that user's group stand in for those that are not given.
pub(super) fn owners_or_own(job: &Job, user: Option<&Value>, group: Option<&Value>) -> Permissions {
    let user = user.cloned().unwrap_or_else(|| job.options().get(opt::USER).into());
    let mut permissions = Permissions::new(job, Some(&user), group, None);
    if group.is_none() {
        let (given, id) = Database::group_of(job, permissions.user.as_ref().and_then(|user| user.id));
        permissions.group = Some(Owner { given, id: Some(id) });
    }
    permissions
}

/// Where a file is to go.
struct Destination {
    path: PathBuf,
    is_taken: bool,
    has_folder: bool,
    /// Clearing it would remove the source.
    holds_source: bool,
}

impl Destination {
    fn new(path: &Path, source: &Path) -> Self {
        let path: PathBuf = path.components().collect();
        let there = path.symlink_metadata().ok();
        Self {
            holds_source: there.as_ref().is_some_and(Metadata::is_dir)
                && path::resolve(source).starts_with(path::resolve(&path)),
            is_taken: there.is_some(),
            has_folder: path.parent().is_none_or(Path::is_dir),
            path,
        }
    }

    fn folder(&self) -> &Path {
        self.path.parent().unwrap_or(Path::new("/"))
    }

    /// A plan that takes no step, if the file may not or cannot be put here.
    fn obstacle<Step>(&self, force: bool, makedirs: bool, preview: &Report) -> Option<Plan<Step>> {
        let shown = self.path.display();
        if self.is_taken && !force {
            let comment = format!("The target file \"{shown}\" exists and will not be overwritten");
            Some(Plan::settled(Report::success(comment)))
        } else if self.holds_source {
            Some(Plan::settled(Report::failure(format!("Replacing \"{shown}\" would remove the source"))))
        } else if !self.has_folder && !makedirs {
            let cause = format!("The target directory {} is not present", self.folder().display());
            Some(refused(preview.clone(), Error::execution(cause)))
        } else {
            None
        }
    }
}

/// Copies a local file or folder to `name`, unless something is there and `force` is not set.
/// `preserve` keeps the source's owner and mode. With `subdir`, a folder at `name` receives the copy.
#[state("file.copy")]
struct FileCopy {
    name: UserPath,
    source: UserPath,
    #[default(false)]
    force: bool,
    #[default(false)]
    makedirs: bool,
    #[default(false)]
    preserve: bool,
    user: Option<Value>,
    owner: Option<Value>,
    group: Option<Value>,
    mode: Option<Mode>,
    dir_mode: Option<Mode>,
    #[default(false)]
    subdir: bool,
    #[kwargs]
    other: Dict,
}

struct Copying {
    to: Destination,
    source: Metadata,
    permissions: Permissions,
    is_identical: bool,
}

impl State for FileCopy {
    type Seen = (Copying, Option<Value>);
    type Step = Copying;

    fn observe(&self, cx: &Context) -> Result<Self::Seen> {
        warn_of_unused("file.copy", &self.other);
        self.name.check_given("file.copy")?;
        self.name.check_absolute()?;
        let missing = |_| Error::execution(format!("Source file \"{}\" is not present", self.source));
        let source = self.source.metadata().map_err(missing)?;
        let permissions = if self.preserve {
            let (user, group) = (Database::Users.name(source.uid()), Database::Groups.name(source.gid()));
            Permissions::new(cx.job(), Some(&user), Some(&group), Some(Mode::of(&source)))
        } else {
            owners_or_own(cx.job(), user_or_owner(&self.user, &self.owner), self.group.as_ref())
                .with_mode(self.mode.or(Some(Mode::of(&source))))
        };
        let inside = self.source.file_name().filter(|_| self.subdir && self.name.is_dir());
        let path = inside.map_or_else(|| self.name.to_path_buf(), |name| self.name.join(name));
        let is_identical = self.force
            && source.is_file()
            && path.is_file()
            && Content::File(self.source.to_path_buf()).is_in(&path)?;
        let to = Destination::new(&path, &self.source);
        Ok((Copying { to, source, permissions, is_identical }, respelt(cx, &self.name)))
    }

    fn plan(&self, (copying, respelt): Self::Seen) -> Result<Plan<Copying>> {
        let (source, to) = (&self.source, copying.to.path.display());
        let preview = Report::pending(format!("File \"{source}\" is set to be copied to \"{to}\""));
        let remark = if copying.is_identical { " - files are identical but force flag is set" } else { "" };
        let report = Report::success(format!("Copied \"{source}\" to \"{}\"{remark}", self.name));
        let accounts = copying.permissions.check_accounts();
        let obstacle = copying.to.obstacle(self.force, self.makedirs, &preview);
        let plan = obstacle.unwrap_or(Plan { steps: vec![copying], preview, report });
        Ok(named(if let Err(cause) = accounts { refused(plan.preview, cause) } else { plan }, respelt))
    }

    fn apply(&self, copying: Copying, cx: &Context, report: &mut Report) -> Result<()> {
        let Copying { to, source, permissions, .. } = &copying;
        let folder_mode = self.dir_mode.or(permissions.mode.map(Mode::searchable));
        tree::make_folders(cx.job(), to.folder(), &permissions.with_mode(folder_mode))?;
        let copied = if source.is_dir() { self.copy_folder(&copying) } else { self.copy_file(&copying) };
        let what = format!("Failed to copy \"{}\" to \"{}\"", self.source, to.path.display());
        copied.map_err(|error| error.context(what))?;
        report.changes.insert(to.path.as_path(), &self.source);
        if !self.preserve {
            let (uid, gid) = (accounts::current_uid(), accounts::current_gid());
            permissions.differing(uid, gid, Some(Mode::of(source))).record(&report.changes);
        }
        Ok(())
    }
}

impl FileCopy {
    fn copy_file(&self, Copying { to, source, permissions, .. }: &Copying) -> Result<()> {
        if source.file_type().is_fifo() {
            return Err(Error::execution("it is a named pipe"));
        }
        let mut replacement = Replacement::begin(&to.path)?;
        Content::File(self.source.to_path_buf()).write_to(&mut replacement)?;
        let sealed = replacement.seal(permissions.attributes())?;
        if to.path.symlink_metadata().is_ok_and(|there| there.is_dir()) {
            tree::remove(&to.path)?;
        }
        sealed.commit()
    }

    fn copy_folder(&self, Copying { to, permissions, .. }: &Copying) -> Result<()> {
        let scratch = tree::scratch_in(to.folder())?;
        let copy = scratch.path().join("copy");
        tree::copy_folder(&self.source, &copy)?;
        let owners = permissions.with_mode(None);
        tree::walk(&copy, None).iter().try_for_each(|entry| owners.apply(&entry.path, false))?;
        permissions.apply(&copy, false)?;
        tree::move_over(&copy, &to.path)
    }
}

/// Moves `source` to `name`, unless something is there and `force` is not set. `$VARIABLES` of the
/// minion's environment are expanded in both.
#[state("file.rename")]
struct Rename {
    name: UserPath,
    source: UserPath,
    #[default(false)]
    force: bool,
    #[default(false)]
    makedirs: bool,
    #[kwargs]
    other: Dict,
}

struct Moving {
    from: UserPath,
    to: Destination,
}

impl State for Rename {
    /// The move, or else the source that is gone; and the state's name.
    type Seen = (Result<Moving, UserPath>, Option<Value>);
    type Step = Moving;

    fn observe(&self, cx: &Context) -> Result<Self::Seen> {
        warn_of_unused("file.rename", &self.other);
        let (name, from) = (expand_variables(&self.name)?, expand_variables(&self.source)?);
        name.check_given("file.rename")?;
        name.check_absolute()?;
        let moving = match from.without_trailing_slash().symlink_metadata() {
            Ok(_) => Ok(Moving { to: Destination::new(&name, &from), from }),
            Err(_) => Err(from),
        };
        Ok((moving, respelt(cx, &name)))
    }

    fn plan(&self, (moving, respelt): Self::Seen) -> Result<Plan<Moving>> {
        let plan = match moving {
            Err(from) => Plan::settled(Report::success(format!(
                "Source file \"{from}\" has already been moved out of place"
            ))),
            Ok(moving) => {
                let (from, to) = (&moving.from, moving.to.path.display());
                let preview = Report::pending(format!("File \"{from}\" is set to be moved to \"{to}\""));
                let report = Report::success(format!("Moved \"{from}\" to \"{to}\""));
                let obstacle = moving.to.obstacle(self.force, self.makedirs, &preview);
                obstacle.unwrap_or(Plan { steps: vec![moving], preview, report })
            }
        };
        Ok(named(plan, respelt))
    }

    fn apply(&self, Moving { from, to }: Moving, cx: &Context, report: &mut Report) -> Result<()> {
        tree::make_folders(cx.job(), to.folder(), &Permissions::default())?;
        let moved = tree::move_over(&from.without_trailing_slash(), &to.path);
        moved.map_err(|error| {
            error.context(format_args!("Failed to move \"{from}\" to \"{}\"", to.path.display()))
        })?;
        report.changes.insert(to.path, &from);
        Ok(())
    }
}

/// `$NAME` and `${NAME}`. One that is not set stays as it is.
fn expand_variables(path: &UserPath) -> Result<UserPath> {
    let mut pieces = path.as_str().split('$');
    let mut expanded = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        let end = piece.find(|c: char| !c.is_ascii_alphanumeric() && c != '_').unwrap_or(piece.len());
        let braced = piece.strip_prefix('{').and_then(|rest| rest.split_once('}'));
        let (name, rest) = braced.unwrap_or(piece.split_at(end));
        expanded += &std::env::var(name).map_or_else(|_| format!("${piece}"), |value| value + rest);
    }
    Value::from(expanded).to()
}
