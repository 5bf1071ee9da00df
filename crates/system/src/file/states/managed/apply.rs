//! Writing a managed file.

use std::fs::Metadata;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use brine_job::Job;
use brine_os::accounts;
use brine_os::atomic::{Attributes, Replacement, Sealed};
use brine_state::Report;
use brine_text::shell;
use brine_value::{Args, Dict, Error, Result};

use super::origin::Discard;
use super::{Managed, UNABLE};
use crate::file::content::Content;
use crate::file::permissions::{Mode, Permissions};
use crate::file::{labels, tree, write};
use crate::source::Source;

pub enum Step {
    Write(Box<Write>),
    Permit(Permissions),
    /// Sets the flags and the SELinux context, which can only be judged once the file is there.
    Label,
}

pub struct Write {
    pub path: PathBuf,
    /// `None` for a file that only has to exist.
    pub content: Option<Content>,
    pub permissions: Permissions,
    pub old: Option<Metadata>,
    pub diff: Option<String>,
    pub is_negligible: bool,
    pub discard: Option<Discard>,
    pub source: Option<Source>,
}

impl Managed {
    pub(super) fn take(&self, step: Step, job: &Job, report: &mut Report) -> Result<()> {
        match step {
            Step::Write(write) => self.write(&write, job, report)?,
            Step::Permit(permissions) => {
                permissions.apply(&self.name, self.follow_symlinks)?;
                permissions.record(&report.changes);
            }
            Step::Label => {
                let (flags, relabel) = self.label_drift(&self.name)?;
                // The context first, since a flag may make the file immutable.
                if let Some(relabel) = relabel {
                    relabel.apply(&self.name)?;
                    report.changes.insert("selinux", relabel.changes());
                }
                if let Some(flags) = flags {
                    flags.apply(&crate::file::path::resolve(&self.name))?;
                    report.changes.insert("attrs", flags.changes());
                }
            }
        }
        Ok(())
    }

    fn write(&self, write: &Write, job: &Job, report: &mut Report) -> Result<()> {
        let folder = write.path.parent().unwrap_or(Path::new("/"));
        if write.old.is_none() && !folder.is_dir() {
            if !self.makedirs {
                return Err(Error::execution("Parent directory not present"));
            }
            let mode = self.dir_mode.or(write.permissions.mode.map(Mode::searchable));
            tree::make_folders(job, folder, &write.permissions.with_mode(mode))
                .map_err(|error| error.context(UNABLE))?;
        }
        let failed = |error: Error| {
            error.context(if write.old.is_some() { "Failed to commit change" } else { UNABLE })
        };
        let file = self.stage(write, job, &write.path).map_err(failed)?;
        self.check(write, job, &file).inspect_err(|_| drop(report.extra.insert("skip_watch", true)))?;
        let backup = if self.backup.is_truthy() { self.backup.to_string() } else { String::new() };
        write::back_up(job, &write.path, &backup).and_then(|()| file.commit()).map_err(failed)?;
        if write.old.is_none() {
            labels::restore_context(&write.path);
        }
        write.source.iter().for_each(|source| self.origin.keep(job, source));

        if write.content.is_none() && write.diff.is_none() {
            report.changes.insert("new", format!("file {} created", self.name));
            report.comment = "Empty file".to_owned();
        } else {
            report.changes.insert("diff", write.diff.as_deref().unwrap_or("New file"));
        }
        match &write.old {
            Some(old) => write.permissions.drift(old),
            None => self.notable_of_new(write, job, folder),
        }
        .record(&report.changes);
        Ok(())
    }

    /// The finished file under a temporary name beside `path`.
    fn stage(&self, write: &Write, job: &Job, path: &Path) -> Result<Sealed> {
        let mut replacement = Replacement::with_suffix(path, &self.tmp_ext)?;
        write.content.iter().try_for_each(|content| content.write_to(&mut replacement))?;
        let wanted = write.permissions.attributes();
        let mode = wanted
            .mode
            .unwrap_or_else(|| write.old.as_ref().map_or_else(|| Mode::for_new_file(job), Mode::of).bits());
        replacement.seal(Attributes { mode: Some(mode), ..wanted })
    }

    fn check(&self, write: &Write, job: &Job, file: &Sealed) -> Result<()> {
        let commands: Vec<_> =
            self.check_cmd.iter().flatten().filter(|command| !command.is_empty()).collect();
        let folder =
            self.tmp_dir.as_ref().filter(|folder| !commands.is_empty() && !folder.as_os_str().is_empty());
        let copy = folder.map(|folder| self.stage(write, job, &folder.join(".brine")));
        let copy = copy.transpose().map_err(|error| error.context("Unable to check_cmd file"))?;
        let path = copy.as_ref().unwrap_or(file).path().to_string_lossy();
        for command in commands {
            let ran: Dict =
                job.call("cmd.run_all", Args::new([format!("{command} {}", shell::quote(&path))]))?.to()?;
            if ran.flag("retcode") {
                let output = ["stdout", "stderr"].into_iter().filter_map(|stream| ran.get_str(stream));
                let output: String =
                    output.filter(|text| !text.is_empty()).map(|text| format!("\n{text}")).collect();
                return Err(Error::execution(format!("check_cmd execution failed{output}")));
            }
        }
        Ok(())
    }

    /// Salt reports how a new file differs from the private one that it starts as.
    fn notable_of_new(&self, write: &Write, job: &Job, folder: &Path) -> Permissions {
        const SET_GROUP_ID: u32 = 0o2000;
        let inherited = folder.metadata().ok().filter(|folder| folder.mode() & SET_GROUP_ID != 0);
        let gid = inherited.map_or_else(accounts::current_gid, |folder| folder.gid());
        let mode = write.permissions.mode.or_else(|| self.origin.is_given().then(|| Mode::for_new_file(job)));
        write.permissions.with_mode(mode).differing(accounts::current_uid(), gid, Some(Mode::new(0o600)))
    }
}
