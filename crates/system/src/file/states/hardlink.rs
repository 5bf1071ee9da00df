//! `file.hardlink`.

use std::fs::{self, Metadata};
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;

use brine_job::state;
use brine_state::{Context, Plan, Report, State};
use brine_value::{Dict, Error, Result, Value};

use super::transfer::owners_or_own;
use super::{named, refused, respelt, user_or_owner};
use crate::arguments::{changed, warn_of_unused};
use crate::file::path::{At, UserPath};
use crate::file::permissions::{Mode, Permissions};
use crate::file::tree;

/// Makes `name` a hard link to `target`. A file in its way that has no other name is replaced only
/// with `force`. `user`, `group` and `dir_mode` are for the folders that `makedirs` creates.
#[state("file.hardlink")]
struct Hardlink {
    name: UserPath,
    target: PathBuf,
    #[default(false)]
    force: bool,
    #[default(false)]
    makedirs: bool,
    user: Option<Value>,
    owner: Option<Value>,
    group: Option<Value>,
    dir_mode: Option<Mode>,
    #[kwargs]
    other: Dict,
}

struct Seen {
    there: Option<Metadata>,
    target: Metadata,
    has_folder: bool,
    for_folders: Permissions,
    respelt: Option<Value>,
}

struct Link {
    for_folders: Permissions,
    is_forced: bool,
    failure: &'static str,
}

impl State for Hardlink {
    type Seen = Seen;
    type Step = Link;

    fn observe(&self, cx: &Context) -> Result<Seen> {
        warn_of_unused("file.hardlink", &self.other);
        let (name, shown) = (&self.name, self.target.display());
        name.check_given("file.hardlink")?;
        let owners = owners_or_own(cx.job(), user_or_owner(&self.user, &self.owner), self.group.as_ref());
        let relative =
            self.target.is_relative().then(|| format!("Specified target {shown} is not an absolute path"));
        super::check_link(name, &owners, relative)?;
        if self.target.is_dir() {
            return Err(Error::execution(format!("Unable to hard link from directory {shown}")));
        }
        let target = self.target.metadata().and_then(|_| self.target.symlink_metadata());
        let target =
            target.map_err(|_| Error::execution(format!("Target {shown} for hard link does not exist")))?;
        if name.is_dir() {
            return Err(Error::execution(format!("Unable to hard link to directory {name}")));
        }
        Ok(Seen {
            there: name.symlink_metadata().ok(),
            target,
            has_folder: name.folder().is_dir(),
            for_folders: owners.with_mode(self.dir_mode),
            respelt: respelt(cx, name),
        })
    }

    fn plan(
        &self,
        Seen { there, target: file, has_folder, for_folders, respelt }: Seen,
    ) -> Result<Plan<Link>> {
        let (name, target) = (&self.name, self.target.display());
        let creating = |preview, is_forced, for_folders| Plan {
            steps: vec![Link { for_folders, is_forced, failure: "Unable to create new hard link" }],
            preview,
            report: Report::success(format!("Created new hard link {name} -> {target}")),
        };
        let creation =
            changed(None, format!("Hard link {name} to {target} is set for creation"), "new", name);
        let plan = match there {
            None if has_folder || self.makedirs => creating(creation, false, for_folders),
            None => {
                let cause = format!("Directory {} for hard link is not present", name.folder().display());
                refused(creation, Error::execution(cause))
            }
            Some(there) if (there.dev(), there.ino()) == (file.dev(), file.ino()) => Plan {
                steps: Vec::new(),
                preview: Report::success(format!("The hard link {name} is presently targetting {target}")),
                report: Report::success(format!(
                    "Target of hard link {name} is already pointing to {target}"
                )),
            },
            Some(there) if there.nlink() > 1 => Plan {
                steps: vec![Link {
                    for_folders,
                    is_forced: false,
                    failure: "Unable to set target of hard link",
                }],
                preview: changed(
                    None,
                    format!("Link {name} target is set to be changed to {target}"),
                    "change",
                    name,
                ),
                report: Report::success(format!("Set target of hard link {name} -> {target}")),
            },
            Some(_) if self.force => {
                let comment = format!(
                    "The file or directory {name} is set for removal to make way for a new hard link targeting {target}"
                );
                creating(Report::pending(comment), true, for_folders)
            }
            Some(_) => refused(
                Report::failure(format!(
                    "File or directory exists where the hard link {name} should be. Did you mean to use force?"
                )),
                Error::execution(format!("File exists where the hard link {name} should be")),
            ),
        };
        Ok(named(plan, respelt))
    }

    fn apply(
        &self,
        Link { for_folders, is_forced, failure }: Link,
        cx: &Context,
        report: &mut Report,
    ) -> Result<()> {
        let (name, target) = (&self.name, &self.target);
        tree::make_folders(cx.job(), name.folder(), &for_folders)?;
        let link = tempfile::Builder::new()
            .prefix(".brine.")
            .make_in(name.folder(), |link| fs::hard_link(target, link));
        let placed = link.and_then(|link| link.persist(name).map_err(|failed| failed.error)).at(name);
        placed.map_err(|error| error.context(format_args!("{failure} {name} -> {}", target.display())))?;
        if is_forced {
            report.changes.insert("forced", "File for hard link was forcibly replaced");
        }
        report.changes.insert("new", name);
        Ok(())
    }
}
