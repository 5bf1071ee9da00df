//! `file.patch`.

use std::fmt::Write;
use std::fs::{self, File};
use std::io;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};

use brine_files::read_whole;
use brine_job::{Job, state};
use brine_os::process::which;
use brine_state::{Context, Plan, Report, State};
use brine_value::{Dict, Error, Result, Value};
use tempfile::TempDir;
use xattr::FileExt;

use super::managed::UNABLE;
use super::managed::origin::{Obstacle, Origin};
use crate::arguments::{template_context, warn_of_unused};
use crate::file::edit::tools::{run_patch, words};
use crate::file::path::{At, UserPath};

/// The state needs these for its trial run.
const RESERVED: [&str; 6] = ["-N", "--forward", "-r", "--reject-file", "-o", "--output"];

/// Applies the patch in `source` to a file or a folder, unless it has been applied.
///
/// A trial run comes first, and nothing is changed unless every hunk fits; `reject_file` keeps those
/// that do not. `strip` is how many leading folders to take off the names in a folder's patch.
/// `options` go to `patch`. `template` renders the patch, with `defaults` and `context`.
#[state("file.patch")]
struct Patch {
    name: UserPath,
    #[flatten]
    origin: Origin,
    template: Option<String>,
    context: Option<Dict>,
    defaults: Option<Dict>,
    #[default("")]
    options: Value,
    reject_file: Option<PathBuf>,
    strip: Option<u32>,
    hash: Option<Value>,
    dry_run_first: Option<Value>,
    #[kwargs]
    other: Dict,
}

/// A private copy of the patch, and how to apply it.
struct Prepared {
    folder: TempDir,
    options: Vec<String>,
    strip: Option<String>,
}

impl Prepared {
    fn file(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    fn run<'a>(
        &self,
        job: &Job,
        target: &Path,
        patch: &Path,
        more: impl IntoIterator<Item = &'a str>,
    ) -> Result<Dict> {
        let options = self.options.iter().cloned().chain(more.into_iter().map(str::to_owned)).collect();
        run_patch(&job.with_own_retcode(), target, patch, options, true)
    }
}

enum Trial {
    Fits(Prepared, Dict),
    Applied,
    Rejected(Dict),
}

impl Patch {
    fn check_paths(&self) -> Result<()> {
        let name = &self.name;
        let rejects = self.reject_file.as_deref();
        Err(Error::invocation(match rejects.map(|file| (file.display(), file.parent().unwrap_or(file))) {
            _ if which("patch").is_none() => "patch executable not found on minion".to_owned(),
            _ if name.as_str().is_empty() => "A file/directory to be patched is required".to_owned(),
            _ if !name.is_absolute() => format!("{name} is not an absolute path"),
            _ if !name.exists() => format!("{name} does not exist"),
            _ if !self.origin.is_given() => "file.patch needs a 'source'".to_owned(),
            Some((file, folder)) if !folder.is_absolute() => format!("'{file}' is not an absolute path"),
            Some((file, folder)) if !folder.is_dir() => {
                format!(
                    "Parent directory for reject_file '{file}' either does not exist, or is not a directory"
                )
            }
            _ => return Ok(()),
        }))
    }

    /// The user's options without the strip level, and that level.
    fn options(&self) -> Result<(Vec<String>, Option<u32>)> {
        let level = |digits: Option<&str>, option: &str| {
            digits.and_then(|digits| digits.parse::<u32>().ok()).ok_or_else(|| {
                Error::invocation(format!("Invalid format for '{option}' CLI option. Consider using the 'strip' option for this state."))
            })
        };
        let (mut given, mut kept, mut strip) = (words(&self.options)?.into_iter(), Vec::new(), self.strip);
        while let Some(option) = given.next() {
            if let Some(digits) = option.strip_prefix("-p") {
                strip = Some(level(Some(digits), "-p")?);
            } else if option.starts_with("--strip") {
                let digits =
                    option.rsplit_once('=').map(|(_, digits)| digits.to_owned()).or_else(|| given.next());
                strip = Some(level(digits.as_deref(), "-strip")?);
            } else {
                kept.push(option);
            }
        }
        let reserved: Vec<_> = kept
            .iter()
            .map(String::as_str)
            .filter(|option| RESERVED.iter().any(|name| option.starts_with(name)))
            .collect();
        if !reserved.is_empty() {
            return Err(Error::invocation(format!(
                "The following CLI options are not allowed: {}",
                reserved.join(", ")
            )));
        }
        Ok((kept, strip))
    }

    fn fetch(&self, cx: &Context, copy: &Path) -> Result<Vec<u8>> {
        let worded = |obstacle| match obstacle {
            Obstacle::Source(cause) => cause.context(UNABLE),
            Obstacle::Rejected(comment) => Error::execution(comment),
            Obstacle::Other(cause) => cause,
        };
        let (job, env) = (cx.job(), cx.saltenv());
        let chosen = self.origin.choose(job, env, self.name.as_str()).map_err(worded)?;
        let _discard = self.origin.discard(job, &chosen.source);
        let file = self.origin.fetch(job, &chosen, copy).map_err(worded)?;
        self.origin.check_signature(job, &file, env).map_err(worded)?;
        let (bytes, variables) =
            (read_whole(&file)?, template_context(self.defaults.as_ref(), self.context.as_ref()));
        match &self.template {
            Some(engine) => chosen.source.render(job, engine, &bytes, env, &variables),
            None => Ok(bytes),
        }
    }

    fn try_out(&self, job: &Job, prepared: Prepared) -> Result<Trial> {
        let (rejects, output) =
            (self.reject_file.clone().unwrap_or_else(|| prepared.file("rejects")), prepared.file("output"));
        let aside = [rejects.to_string_lossy(), output.to_string_lossy()];
        let options = ["-N", "-r", &*aside[0], "-o", &*aside[1]].into_iter().chain(prepared.strip.as_deref());
        let trial = prepared.run(job, &self.name, &prepared.file("patch"), options)?;
        let said = |stream| trial.get_str(stream).filter(|text| !text.is_empty());
        let is_fatal = trial.get("retcode") == Some(Value::Int(2)) && said("stderr").is_some();
        if !trial.flag("retcode") {
            Ok(Trial::Fits(prepared, trial))
        } else if is_fatal || !rejects.metadata().is_ok_and(|metadata| metadata.len() > 0) {
            Err(Error::execution(said("stderr").or_else(|| said("stdout")).unwrap_or_default().to_string()))
        } else if prepared.run(job, &self.name, &rejects, ["-R", "-f", "--dry-run"])?.flag("retcode") {
            Ok(Trial::Rejected(trial))
        } else {
            Ok(Trial::Applied)
        }
    }

    fn rejection(&self, trial: &Dict) -> String {
        let mut comment =
            "Patch would not apply cleanly, no changes made. Results of dry-run are below.".to_owned();
        if self.reject_file.is_none() {
            comment.push_str(
                " Run state again using the reject_file option to save rejects to a persistent file.",
            );
        }
        _ = write!(comment, "\n\n{:14}----------", "");
        for key in ["pid", "retcode", "stderr", "stdout"] {
            _ = write!(comment, "\n{:14}{key}:", "");
            trial
                .get(key)
                .unwrap_or_default()
                .to_string()
                .lines()
                .for_each(|line| _ = write!(comment, "\n{:18}{line}", ""));
        }
        comment
    }
}

impl State for Patch {
    type Seen = Trial;
    type Step = Prepared;

    fn observe(&self, cx: &Context) -> Result<Trial> {
        warn_of_unused("file.patch", &self.other);
        self.check_paths()?;
        let (options, strip) = self.options()?;
        let private = PermissionsExt::from_mode(0o700);
        let folder = tempfile::Builder::new().permissions(private).tempdir().at(std::env::temp_dir())?;
        let strip = strip.filter(|_| self.name.is_dir()).map(|level| format!("-p{level}"));
        let prepared = Prepared { folder, options, strip };
        let copy = prepared.file("patch");
        fs::write(&copy, self.fetch(cx, &copy)?).at(&copy)?;
        self.try_out(cx.job(), prepared)
    }

    fn plan(&self, trial: Trial) -> Result<Plan<Prepared>> {
        let plan = match trial {
            Trial::Fits(prepared, trial) => Plan {
                steps: vec![prepared],
                preview: Report::pending("The patch would be applied").with_changes(trial),
                report: Report::success("Patch successfully applied"),
            },
            Trial::Applied => Plan::settled(Report::success("Patch was already applied")),
            Trial::Rejected(trial) => Plan::settled(Report::failure(self.rejection(&trial))),
        };
        let retired = [("hash", &self.hash), ("dry_run_first", &self.dry_run_first)].into_iter();
        let warnings: Vec<_> = retired
            .filter(|(_, given)| given.is_some())
            .map(|(argument, _)| format!("The '{argument}' argument is no longer used and has been ignored."))
            .collect();
        if !warnings.is_empty() {
            plan.preview.extra.insert("warnings", warnings.clone());
            plan.report.extra.insert("warnings", warnings);
        }
        Ok(plan)
    }

    fn apply(&self, prepared: Prepared, cx: &Context, report: &mut Report) -> Result<()> {
        let old = if self.name.is_file() { File::open(&self.name).ok() } else { None };
        report.changes =
            prepared.run(cx.job(), &self.name, &prepared.file("patch"), prepared.strip.as_deref())?;
        if report.changes.flag("retcode") {
            return Err(Error::execution("Failed to apply patch"));
        }
        old.map_or(Ok(()), |old| restore_marks(&old, &self.name)).at(&self.name)
    }
}

/// `patch` makes a new file, without the extended attributes and the set-id bits of the old.
fn restore_marks(old: &File, path: &Path) -> io::Result<()> {
    // A patch may remove its file.
    let Ok(new) = File::open(path) else { return Ok(()) };
    let (before, after) = (old.metadata()?, new.metadata()?);
    for name in
        old.list_xattr().into_iter().flatten().filter(|name| name != "security.ima" && name != "security.evm")
    {
        if let Err(error) =
            old.get_xattr(&name).and_then(|value| new.set_xattr(&name, &value.unwrap_or_default()))
        {
            tracing::warn!("Could not keep the attribute {name:?} of {}: {error}", path.display());
        }
    }
    let has_same_owners = (before.uid(), before.gid()) == (after.uid(), after.gid());
    let special = if has_same_owners { before.mode() & 0o7000 } else { 0 };
    new.set_permissions(PermissionsExt::from_mode((after.mode() & 0o777) | special))
}
