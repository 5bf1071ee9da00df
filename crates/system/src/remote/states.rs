//! The `file` states on a device, other than `file.managed`. Each plans at most one script.

use brine_job::{Job, state};
use brine_state::{Context, Plan, Report, State};
use brine_value::{Dict, Error, Result, dict};

use super::entry::{Access, Entry, Path};
use super::{output, quote, text};
use crate::file::permissions::Mode;

pub struct Step {
    pub script: String,
    pub input: Vec<u8>,
    pub changes: Dict,
}

impl Step {
    pub fn take(self, cx: &Context, report: &mut Report) -> Result<()> {
        output(cx.job(), &self.script, &self.input)?;
        report.changes.update(&self.changes);
        Ok(())
    }
}

fn plan(script: String, changes: Dict, pending: String, done: String) -> Result<Plan<Step>> {
    let preview = Report::pending(pending).with_changes(changes.deep_copy());
    Ok(Plan {
        steps: vec![Step { script, input: Vec::new(), changes }],
        preview,
        report: Report::success(done),
    })
}

/// Has a real run fail, but leaves the dry run as it is: an earlier state may yet make what is missing.
pub fn refused(plan: Plan<Step>, why: String) -> Plan<Step> {
    Plan { steps: Vec::new(), report: Report::failure(why), ..plan }
}

pub fn has_parent(job: &Job, path: &Path) -> Result<bool> {
    Ok(path.parent().entry(job, true)?.is_some_and(|parent| parent.is_dir()))
}

/// Makes sure that nothing is at a path on the device. A folder is removed with all that it holds.
#[state("ssh:file.absent")]
struct Absent {
    name: Path,
}

impl State for Absent {
    type Seen = Option<Entry>;
    type Step = Step;

    fn observe(&self, cx: &Context) -> Result<Self::Seen> {
        let last = self.name.0.split('/').rfind(|part| !part.is_empty());
        if matches!(last, None | Some("." | "..")) {
            return Err(Error::invocation(format!("Refusing to make \"{}\" absent", self.name)));
        }
        self.name.entry(cx.job(), false)
    }

    fn plan(&self, seen: Self::Seen) -> Result<Plan<Step>> {
        let name = &self.name;
        let Some(entry) = seen else {
            return Ok(Plan::settled(Report::success(format!("File {name} is not present"))));
        };
        let (title, kind) = if entry.is_dir() { ("Directory", "directory") } else { ("File", "file") };
        plan(
            format!("rm -rf {}", name.word()),
            dict! { "removed" => &name.0 },
            format!("{title} {name} is set for removal"),
            format!("Removed {kind} {name}"),
        )
    }

    fn apply(&self, step: Step, cx: &Context, report: &mut Report) -> Result<()> {
        step.take(cx, report)
    }
}

/// Makes sure that a folder on the device exists, with the given owner and mode.
#[state("ssh:file.directory")]
struct Directory {
    name: Path,
    #[flatten]
    access: Access,
    dir_mode: Option<Mode>,
    #[default(false)]
    makedirs: bool,
}

impl State for Directory {
    type Seen = (Option<Entry>, bool);
    type Step = Step;

    fn observe(&self, cx: &Context) -> Result<Self::Seen> {
        let entry = self.name.entry(cx.job(), true)?;
        let can_be_made = entry.is_some() || self.makedirs || has_parent(cx.job(), &self.name)?;
        Ok((entry, can_be_made))
    }

    fn plan(&self, (entry, can_be_made): Self::Seen) -> Result<Plan<Step>> {
        let (name, access) =
            (&self.name, Access { mode: self.dir_mode.or(self.access.mode), ..self.access.clone() });
        let (script, changes) = match entry {
            None => (access.make_folders(name), dict! { "directory" => "new" }),
            Some(entry) if entry.is_dir() => {
                let drift = access.drift(&entry);
                (drift.script(&name.word()), drift.changes())
            }
            Some(_) => {
                return Err(Error::execution(format!("Specified location {name} exists and is a file")));
            }
        };
        if changes.is_empty() {
            return Ok(Plan::settled(Report::success(format!(
                "The directory {name} is in the correct state"
            ))));
        }
        let lines: String =
            changes.entries().iter().map(|(key, value)| format!("{name}: {key} - {value}\n")).collect();
        let pending = format!("The following files will be changed:\n{lines}");
        let done =
            if changes.contains("directory") { String::new() } else { format!("Directory {name} updated") };
        let plan = plan(script, dict! { &name.0 => changes }, pending, done)?;
        Ok(if can_be_made { plan } else { refused(plan, format!("No directory to create {name} in")) })
    }

    fn apply(&self, step: Step, cx: &Context, report: &mut Report) -> Result<()> {
        step.take(cx, report)
    }
}

/// Makes sure that a path on the device is a symbolic link to `target`. With `force`, it takes the
/// place of a file or a folder.
#[state("ssh:file.symlink")]
struct Symlink {
    name: Path,
    target: String,
    #[default(false)]
    force: bool,
    #[default(false)]
    makedirs: bool,
}

enum Place {
    Free { has_parent: bool },
    Link(String),
    Taken(Entry),
}

impl State for Symlink {
    type Seen = Place;
    type Step = Step;

    fn observe(&self, cx: &Context) -> Result<Place> {
        let job = cx.job();
        Ok(match self.name.entry(job, false)? {
            None => Place::Free { has_parent: self.makedirs || has_parent(job, &self.name)? },
            Some(entry) if entry.is_link() => {
                Place::Link(text(job, &format!("readlink {}", self.name.word()), &[])?)
            }
            Some(entry) => Place::Taken(entry),
        })
    }

    fn plan(&self, place: Place) -> Result<Plan<Step>> {
        let Self { name, target, .. } = self;
        let creation = format!("Symlink {name} to {target} is set for creation");
        let (before, pending) = match &place {
            Place::Link(present) if present == target => {
                return Ok(Plan::settled(Report::success(format!("The symlink {name} is present"))));
            }
            Place::Link(_) => (String::new(), format!("Link {name} target is set to be changed to {target}")),
            Place::Free { .. } => (format!("mkdir -p {}; ", name.parent().word()), creation),
            Place::Taken(_) if self.force => (format!("rm -rf {}; ", name.word()), creation),
            Place::Taken(entry) => {
                let kind = if entry.is_dir() { "Directory" } else { "File" };
                return Err(Error::execution(format!("{kind} exists where the symlink {name} should be")));
            }
        };
        let script = format!("{before}ln -sfn -- {} {}", quote(target), name.word());
        let plan = plan(
            script,
            dict! { "new" => &name.0 },
            pending,
            format!("Created new symlink {name} -> {target}"),
        )?;
        Ok(match place {
            Place::Free { has_parent: false } => {
                refused(plan, format!("Directory {} for symlink is not present", name.parent()))
            }
            _ => plan,
        })
    }

    fn apply(&self, step: Step, cx: &Context, report: &mut Report) -> Result<()> {
        step.take(cx, report)
    }
}
