//! `file.directory`.

pub mod clean;
mod recurse;

use std::collections::HashSet;
use std::fmt::Write;
use std::fs;
use std::path::{Path, PathBuf};

use brine_job::state;
use brine_state::{Context, Plan, Report, State};
use brine_value::{Dict, Error, Result, Value, dict};

use self::recurse::Recurse;
use super::{named, refused, respelt, user_or_owner};
use crate::arguments::warn_of_unused;
use crate::file::path::{self, At, UserPath};
use crate::file::permissions::{self, Mode, Permissions};
use crate::file::tree;

/// Makes sure that a folder exists, with the given owner and `dir_mode` (or `mode`).
///
/// `recurse` lists which of `user`, `group` and `mode` also hold below it, down to `max_depth`;
/// files there get `file_mode`. `clean` removes what no other state manages and
/// `exclude_pat` does not match. A file in the way is moved to `backupname`, or removed if `force`
/// is set.
#[state("file.directory")]
struct Directory {
    name: UserPath,
    user: Option<Value>,
    owner: Option<Value>,
    group: Option<Value>,
    #[default(Value::None)]
    recurse: Recurse,
    max_depth: Option<usize>,
    dir_mode: Option<Mode>,
    mode: Option<Mode>,
    file_mode: Option<Mode>,
    #[default(false)]
    makedirs: bool,
    #[default(false)]
    clean: bool,
    exclude_pat: Option<Vec<String>>,
    #[default(false)]
    follow_symlinks: bool,
    #[default(false)]
    force: bool,
    backupname: Option<PathBuf>,
    #[default(true)]
    allow_symlink: bool,
    #[default(false)]
    children_only: bool,
    #[kwargs]
    other: Dict,
}

struct Seen {
    name: UserPath,
    respelt: Option<Value>,
    permissions: Permissions,
    found: Found,
}

enum Found {
    Missing {
        has_parent: bool,
    },
    /// A `File` or a `Symlink`.
    InTheWay {
        kind: &'static str,
        backup_is_taken: bool,
    },
    Folder {
        own: Permissions,
        below: Vec<(PathBuf, Permissions)>,
        strays: Vec<PathBuf>,
    },
}

enum Step {
    MoveTo(PathBuf),
    Clear(&'static str),
    Make(Permissions),
    Permit(PathBuf, Permissions),
    /// For the folder itself, and not listed under its path.
    PermitInPassing(Permissions),
    Remove(PathBuf),
    Fail(Error),
}

impl State for Directory {
    type Seen = Seen;
    type Step = Step;

    const EARLY: bool = true;

    fn observe(&self, cx: &Context) -> Result<Seen> {
        cx.early_only_if(|| !self.clean && self.recurse.is_empty())?;
        warn_of_unused("file.directory", &self.other);
        self.name.check_given("file.directory")?;
        if self.clean && self.max_depth.is_some() {
            return Err(Error::invocation("Cannot specify both max_depth and clean"));
        }
        let name = self.name.without_trailing_slash();
        name.check_absolute()?;
        let user = user_or_owner(&self.user, &self.owner);
        let permissions = Permissions::new(cx.job(), user, self.group.as_ref(), self.dir_mode.or(self.mode));
        let found = self.find(cx, &name, &permissions)?;
        Ok(Seen { respelt: respelt(cx, &self.name), name, permissions, found })
    }

    fn plan(&self, Seen { name, respelt, permissions, found }: Seen) -> Result<Plan<Step>> {
        let accounts = permissions.check_accounts();
        let plan = match found {
            Found::Missing { has_parent: false } if !self.makedirs => {
                // Salt lists the folder that it could not make.
                let preview = creation(&name, Dict::new());
                let report = Report::failure(format!("No directory to create {name} in"));
                Plan { steps: Vec::new(), report: report.with_changes(preview.changes.clone()), preview }
            }
            Found::Missing { .. } => making(None, permissions, creation(&name, Dict::new())),
            Found::InTheWay { kind, backup_is_taken } => {
                self.plan_clearing(&name, permissions, kind, backup_is_taken)?
            }
            Found::Folder { own, below, strays } => {
                self.plan_repairs(&name, &permissions, own, below, strays)
            }
        };
        Ok(named(if let Err(cause) = accounts { refused(plan.preview, cause) } else { plan }, respelt))
    }

    fn apply(&self, step: Step, cx: &Context, report: &mut Report) -> Result<()> {
        let (name, changes) = (self.name.without_trailing_slash(), &report.changes);
        match step {
            Step::MoveTo(backup) => {
                tree::remove(&backup).and_then(|_| fs::rename(&name, &backup).at(&name))?
            }
            Step::Clear(kind) => {
                tree::remove(&name)?;
                changes.insert("forced", format!("{kind} was forcibly replaced"));
            }
            Step::Make(permissions) => {
                tree::make_folders(cx.job(), &name, &permissions)?;
                changes.insert(&name, dict! { "directory" => "new" });
            }
            Step::Permit(path, permissions) => {
                permissions.apply(&path, self.follow_symlinks)?;
                self.note(changes, &path, changes_of(&permissions));
                permissions.record(changes);
            }
            Step::PermitInPassing(permissions) => {
                permissions.apply(&name, self.follow_symlinks)?;
                permissions.record(changes);
            }
            Step::Remove(path) => {
                let was_there = tree::remove(&path)?;
                self.note(changes, &path, removal());
                // The list names only the top of what went.
                if was_there {
                    let removed =
                        changes.get("removed").and_then(|list| list.as_list().cloned()).unwrap_or_default();
                    removed.push(path);
                    changes.insert("removed", removed);
                }
            }
            Step::Fail(cause) => return Err(cause),
        }
        Ok(())
    }
}

impl Directory {
    fn find(&self, cx: &Context, name: &UserPath, permissions: &Permissions) -> Result<Found> {
        let Ok(there) = name.symlink_metadata() else {
            return Ok(Found::Missing { has_parent: name.folder().is_dir() });
        };
        let is_allowed_link = there.is_symlink() && self.allow_symlink && !self.force && name.is_dir();
        if !there.is_dir() && !is_allowed_link {
            let kind = if there.is_symlink() && !name.is_file() { "Symlink" } else { "File" };
            let backup_is_taken =
                self.backupname.as_ref().is_some_and(|backup| backup.symlink_metadata().is_ok());
            return Ok(Found::InTheWay { kind, backup_is_taken });
        }
        let own = match self.children_only {
            true => Permissions::default(),
            false if is_allowed_link && self.follow_symlinks => permissions.drift(&name.metadata().at(name)?),
            false => permissions.drift(&there),
        };
        let entries = if self.clean || !self.recurse.is_empty() {
            tree::walk(name, self.max_depth)
        } else {
            Vec::new()
        };
        let exclude = self.exclude_pat.as_deref().unwrap_or_default();
        let strays =
            if self.clean { clean::strays(cx, name, &entries, exclude, Vec::new())? } else { Vec::new() };

        let doomed: HashSet<_> = strays.iter().copied().collect();
        let for_files =
            self.recurse.reaching(permissions, self.file_mode.or(permissions.mode), "ignore_files");
        let for_folders = self.recurse.reaching(permissions, permissions.mode, "ignore_dirs");
        let drift = |entry: &tree::Entry| {
            let wanted = Some(if entry.is_folder { &for_folders } else { &for_files })
                .filter(|wanted| !wanted.is_empty())?;
            let drift = wanted.drift(&permissions::metadata(&entry.path, self.follow_symlinks).ok()?);
            (!drift.is_empty() && !doomed.contains(entry.path.as_path())).then(|| (entry.path.clone(), drift))
        };
        let below = entries.iter().filter_map(drift).collect();
        Ok(Found::Folder { own, below, strays: strays.into_iter().map(Path::to_owned).collect() })
    }

    fn plan_clearing(
        &self,
        name: &UserPath,
        permissions: Permissions,
        kind: &'static str,
        backup_is_taken: bool,
    ) -> Result<Plan<Step>> {
        let Some(backup) = &self.backupname else {
            if !self.force {
                return Err(Error::execution(format!(
                    "Specified location {name} exists and is a {}",
                    kind.to_lowercase()
                )));
            }
            let preview = creation(name, dict! { "forced" => format!("{kind} would be forcibly replaced") });
            return Ok(making(Some(Step::Clear(kind)), permissions, preview));
        };
        let shown = backup.display();
        if backup_is_taken && (!self.force || path::normalize(name).starts_with(path::normalize(backup))) {
            return Err(Error::execution(format!("File exists where the backup target {shown} should go")));
        }
        let preview = Report::pending(format!("{name} would be backed up and replaced with a new directory"));
        if backup_is_taken {
            preview
                .changes
                .insert("forced", format!("Existing file at backup path {shown} would be removed"));
        }
        preview.changes.insert("backup", format!("{name} would be renamed to {shown}"));
        preview.changes.insert(name, dict! { "directory" => "new" });
        Ok(making(Some(Step::MoveTo(backup.clone())), permissions, preview))
    }

    fn plan_repairs(
        &self,
        name: &UserPath,
        wanted: &Permissions,
        own: Permissions,
        mut drifts: Vec<(PathBuf, Permissions)>,
        strays: Vec<PathBuf>,
    ) -> Plan<Step> {
        let (own, in_passing) = self.recurse.split(&own);
        drifts.extend((!own.is_empty()).then(|| (name.to_path_buf(), own)));
        if drifts.is_empty() && strays.is_empty() {
            return Plan::settled(Report::success(format!("The directory {name} is in the correct state")));
        }
        let repairs = drifts.iter().map(|(path, drift)| (path.as_path(), changes_of(drift)));
        let changes: Dict = repairs.chain(strays.iter().map(|path| (path.as_path(), removal()))).collect();
        let preview = Report::pending(announcement(&changes)).with_changes(changes);

        let report = Report::success(match (strays.is_empty(), self.children_only) {
            (false, _) => format!("Files cleaned from directory {name}"),
            (true, true) => format!("Directory {name}/* updated"),
            (true, false) => format!("Directory {name} updated"),
        });
        if self.recurse.has("silent") {
            report.changes.insert("recursion", "Changes silenced");
        }
        let permits = drifts.into_iter().map(|(path, drift)| Step::Permit(path, drift));
        let permits = permits.chain([Step::PermitInPassing(in_passing)]);
        let steps = permits
            .chain(strays.into_iter().map(Step::Remove))
            .chain(self.recurse.check(wanted).err().map(Step::Fail));
        Plan { steps: steps.collect(), preview, report }
    }

    fn note(&self, changes: &Dict, path: &Path, change: Dict) {
        if !self.recurse.has("silent") {
            changes.insert(path, change);
        }
    }
}

fn making(first: Option<Step>, permissions: Permissions, preview: Report) -> Plan<Step> {
    Plan {
        steps: first.into_iter().chain([Step::Make(permissions)]).collect(),
        preview,
        report: Report::success(""),
    }
}

fn creation(name: &UserPath, changes: Dict) -> Report {
    changes.insert(name, dict! { "directory" => "new" });
    Report::pending(announcement(&changes)).with_changes(changes)
}

fn changes_of(drift: &Permissions) -> Dict {
    let changes = Dict::new();
    drift.record(&changes);
    changes
}

fn removal() -> Dict {
    dict! { "removed" => "Removed due to clean" }
}

fn announcement(changes: &Dict) -> String {
    let mut text = "The following files will be changed:\n".to_owned();
    for (path, change) in changes.entries().iter() {
        for (what, how) in change.as_dict().map(Dict::entries).unwrap_or_default().iter() {
            let _ = writeln!(text, "{path}: {what} - {how}");
        }
    }
    text
}
