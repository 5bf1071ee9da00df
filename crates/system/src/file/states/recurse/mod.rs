//! `file.recurse`, which is `file.directory`, `file.managed` and `file.symlink` for each path of a tree.

mod inventory;

use std::path::{Path, PathBuf};

use brine_config::SaltEnv;
use brine_job::{Job, state};
use brine_state::{Context, Mode as Run, Plan, Report, State, StateFunction};
use brine_value::{Args, Dict, Error, Result, Value, dict};

use self::inventory::{Inventory, Selection};
use super::directory::clean;
use super::{named, refused, respelt, user_or_owner};
use crate::file::path::UserPath;
use crate::file::permissions::{Mode, Permissions};
use crate::file::tree;

/// Copies a `salt://` folder to `name`. Of several sources the first that exists is used, or with
/// `merge` all of them.
///
/// `include_pat`, `exclude_pat` and `maxdepth` narrow the copy; `include_empty` adds empty folders
/// and `keep_symlinks` copies links as links. `clean` removes what is not in the source, unless it
/// is excluded or another state manages it. Other arguments, such as `template`, `context`,
/// `replace` and `backup`, are those of `file.managed`.
#[state("file.recurse")]
struct Recurse {
    name: UserPath,
    #[flatten]
    selection: Selection,
    #[default(false)]
    clean: bool,
    user: Option<Value>,
    owner: Option<Value>,
    group: Option<Value>,
    dir_mode: Option<Mode>,
    file_mode: Option<Value>,
    sym_mode: Option<Mode>,
    #[default(true)]
    replace: bool,
    #[default(false)]
    force_symlinks: bool,
    #[kwargs]
    other: Dict,
}

/// What another `file.recurse` of the run copies, relative to its own name.
pub(super) fn paths_of(job: &Job, low: &Dict) -> Result<Vec<PathBuf>> {
    let env: Option<SaltEnv> = low.get("saltenv").or_else(|| low.get("__env__")).unwrap_or_default().to()?;
    Ok(Selection::declared_in(low)?.inventory(job, &env.unwrap_or_else(SaltEnv::base))?.paths())
}

/// One path, and the state that looks after it.
struct Part {
    path: PathBuf,
    state: &'static str,
    arguments: Dict,
    /// The preview's comment and the change, if something of the wrong kind must go first.
    clearing: Option<(String, &'static str)>,
}

impl Part {
    fn run(&self, cx: &Context, run: Run) -> Report {
        match StateFunction::find(self.state) {
            Some(state) => state.run(Args::new([self.path.as_path()]).with_all(&self.arguments), cx, run),
            None => Report::failure(format!("'{}' is not available.", self.state)),
        }
    }
}

struct Seen {
    work: Work,
    previews: Tally,
    respelt: Option<Value>,
}

/// One step, since a path that fails does not stop the others.
struct Work {
    permissions: Permissions,
    outdated: Vec<Part>,
    strays: Vec<PathBuf>,
}

/// The reports of the parts, as one.
struct Tally(Report);

impl Tally {
    fn new() -> Self {
        Self(Report::success(""))
    }

    fn add(&mut self, path: &Path, part: Report) {
        if part.result == Some(false) || self.0.result == Some(true) {
            self.0.result = part.result;
        }
        if part.result != Some(true) && !part.comment.is_empty() {
            self.0.comment += &format!("\n\n#### {} ####\n{}", path.display(), part.comment);
        }
        if !part.changes.is_empty() {
            self.0.changes.insert(path, part.changes);
        }
    }

    fn finish(self, name: &UserPath) -> Report {
        let comment = match self.0.comment.trim() {
            _ if self.0.result == Some(true) && self.0.changes.is_empty() => {
                format!("The directory {name} is in the correct state")
            }
            "" => format!("Recursively updated {name}"),
            comments => comments.to_owned(),
        };
        Report { comment, ..self.0 }
    }
}

impl State for Recurse {
    type Seen = Seen;
    type Step = Work;

    fn observe(&self, cx: &Context) -> Result<Seen> {
        let name = &self.name;
        if self.other.contains("mode") {
            return Err(Error::invocation(
                "'mode' is not allowed in 'file.recurse'. Please use 'file_mode' and 'dir_mode'.",
            ));
        }
        name.check_absolute()?;
        let inventory = self.selection.inventory(cx.job(), cx.saltenv());
        let inventory = inventory.map_err(|error| error.context("Recurse failed"))?;
        if name.exists() && !name.is_dir() {
            return Err(Error::execution(format!("The path {name} exists and is not a directory")));
        }
        let (mut previews, mut outdated) = (Tally::new(), Vec::new());
        for part in self.parts(&inventory) {
            let preview = match &part.clearing {
                Some((comment, _)) => Report::pending(comment),
                None => part.run(cx, Run::Test),
            };
            let is_current = preview.result == Some(true) && preview.changes.is_empty();
            previews.add(&part.path, preview);
            outdated.extend((!is_current).then_some(part));
        }
        let permissions = Permissions::new(cx.job(), self.user(), self.group.as_ref(), self.dir_mode);
        let work = Work { permissions, outdated, strays: self.strays(cx, &inventory)? };
        Ok(Seen { work, previews, respelt: respelt(cx, name) })
    }

    fn plan(&self, Seen { work, mut previews, respelt }: Seen) -> Result<Plan<Work>> {
        if !work.strays.is_empty() {
            let lines: Vec<_> = work.strays.iter().map(|path| path.to_string_lossy()).collect();
            previews.add(Path::new("removed"), Report::pending(lines.join("\n")));
        }
        let preview = previews.finish(&self.name);
        let plan = match work.permissions.check_accounts() {
            Ok(()) => Plan { steps: vec![work], preview, report: Report::success("") },
            Err(cause) => refused(preview, cause),
        };
        Ok(named(plan, respelt))
    }

    fn apply(&self, work: Work, cx: &Context, report: &mut Report) -> Result<()> {
        tree::make_folders(cx.job(), &self.name, &work.permissions)?;
        let (mut tally, mut removed) = (Tally::new(), Vec::new());
        let failure = |error: Error| Report::failure(error.message);
        for part in work.outdated {
            if let Some((_, change)) = part.clearing {
                let cleared = Report::success("").with_changes(dict! { "diff" => change });
                tally.add(&part.path, tree::remove(&part.path).map_or_else(failure, |_| cleared));
            }
            tally.add(&part.path, part.run(cx, Run::Real));
        }
        for stray in work.strays {
            match tree::remove(&stray) {
                Ok(was_there) => removed.extend(was_there.then_some(stray)),
                Err(error) => tally.add(&stray, failure(error)),
            }
        }
        if !removed.is_empty() {
            tally.0.changes.insert("removed", removed);
        }
        *report = Report { extra: report.extra.clone(), ..tally.finish(&self.name) };
        Ok(())
    }
}

impl Recurse {
    fn user(&self) -> Option<&Value> {
        user_or_owner(&self.user, &self.owner)
    }

    fn part(&self, relative: &Path, state: &'static str, own: Dict) -> Part {
        own.update(&dict! { "user" => self.user(), "group" => self.group.as_ref(), "makedirs" => true });
        let path = if relative.as_os_str().is_empty() {
            self.name.components().collect()
        } else {
            self.name.join(relative)
        };
        Part { path, state, arguments: own, clearing: None }
    }

    fn parts(&self, inventory: &Inventory) -> Vec<Part> {
        let folders = inventory.folders.iter().map(|folder| {
            let part = self.part(folder, "file.directory", dict! { "dir_mode" => self.dir_mode });
            let clearing = (self.clean && part.path.exists() && !part.path.is_dir()).then(|| {
                (
                    format!("Replacing {} with a directory", part.path.display()),
                    "Replaced file with a directory",
                )
            });
            Part { clearing, ..part }
        });
        let files = inventory.files.iter().map(|(file, url)| {
            let arguments = self.other.shallow_copy();
            arguments.update(
                &dict! { "source" => url, "mode" => self.file_mode.as_ref(), "replace" => self.replace },
            );
            let part = self.part(file, "file.managed", arguments);
            let clearing = (self.clean && self.replace && part.path.is_dir()).then(|| {
                let comment = format!("Replacing directory {} with a file", part.path.display());
                (comment, "Replaced directory with a new file")
            });
            Part { clearing, ..part }
        });
        let links = inventory.links.iter().map(|(link, target)| {
            let arguments =
                dict! { "target" => target, "force" => self.force_symlinks, "mode" => self.sym_mode };
            self.part(link, "file.symlink", arguments)
        });
        folders.chain(files).chain(links).collect()
    }

    fn strays(&self, cx: &Context, inventory: &Inventory) -> Result<Vec<PathBuf>> {
        if !self.clean {
            return Ok(Vec::new());
        }
        let entries = tree::walk(&self.name, None);
        let strays = clean::strays(cx, &self.name, &entries, self.selection.excluded(), inventory.paths())?;
        // What is in a folder that gives way to a file or a link is that part's affair: afterwards
        // the same path may lead through the link.
        let is_covered = |stray: &Path| {
            let relative = stray.strip_prefix(&self.name).unwrap_or(stray);
            relative.ancestors().any(|above| inventory.is_leaf(above))
        };
        let mut strays: Vec<_> =
            strays.into_iter().filter(|stray| !is_covered(stray)).map(Path::to_owned).collect();
        strays.sort();
        Ok(strays)
    }
}
