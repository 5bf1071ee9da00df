//! Putting an edit into effect.

use std::fs::File;
use std::io;
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::{Path, PathBuf};

use brine_job::Job;
use brine_os::atomic;
use brine_state::{Context, Plan, Report};
use brine_value::{Dict, FromValue, Result, Value};

use crate::file::path::{self, At};
use crate::file::permissions::Mode;
use crate::file::{tree, write};

/// A `backup` argument: what is added to a file's name to name a copy of its old contents.
#[derive(Clone, Default)]
pub struct Backup(pub Option<String>);

impl FromValue for Backup {
    fn from_value(value: Value) -> Result<Self> {
        value.is_truthy().then(|| value.to()).transpose().map(Self)
    }
}

/// New contents for a file.
pub struct Edit {
    path: PathBuf,
    bytes: Vec<u8>,
    diff: String,
    pub(super) backup: Backup,
    /// Whether a symbolic link to the file gets a twin that leads to the backup.
    pub(super) links_backup: bool,
    /// Whether the file's other names see the edit too.
    pub(super) keeps_hard_links: bool,
}

impl Edit {
    pub fn new(path: PathBuf, bytes: Vec<u8>, diff: String) -> Self {
        Self { path, bytes, diff, backup: Backup::default(), links_backup: false, keeps_hard_links: true }
    }

    pub(super) fn backed_up(mut self, backup: &Backup) -> Self {
        self.backup = backup.clone();
        self
    }

    pub fn diff(&self) -> &str {
        &self.diff
    }

    pub fn save(&self, job: &Job) -> Result<()> {
        let real = path::resolve(&self.path);
        let Ok(metadata) = real.metadata() else {
            return atomic::write(&real, &self.bytes, Mode::for_new_file(job).bits());
        };
        if let Some(suffix) = &self.backup.0 {
            let suffixed = |path: &Path| {
                let mut path = path.to_owned();
                path.as_mut_os_string().push(suffix);
                path
            };
            write::copy(&real, &suffixed(&real))?;
            if self.links_backup
                && let Ok(target) = self.path.read_link()
            {
                tree::point_link(&suffixed(&self.path), &suffixed(&target))?;
            }
        }
        if self.keeps_hard_links && metadata.nlink() > 1 {
            return write_in_place(&real, &self.bytes).at(&real);
        }
        write::overwrite(&real, &self.bytes)
    }

    /// The changes in `report` are reported only once they have been made.
    pub fn plan(self, preview: Report, mut report: Report) -> Plan<Save> {
        let changes = std::mem::take(&mut report.changes);
        Plan { steps: vec![Save { edit: self, changes }], preview, report }
    }
}

/// What grows the file is written first, so that a full disk is met while the old contents are whole.
fn write_in_place(path: &Path, bytes: &[u8]) -> io::Result<()> {
    let file = File::options().write(true).open(path)?;
    let length = file.metadata()?.len();
    let (head, tail) = bytes.split_at(usize::try_from(length).unwrap_or(usize::MAX).min(bytes.len()));
    file.write_all_at(tail, length).inspect_err(|_| drop(file.set_len(length)))?;
    file.write_all_at(head, 0)?;
    file.set_len(bytes.len() as u64)?;
    file.sync_all()
}

/// The step of a state that edits a file.
pub struct Save {
    edit: Edit,
    changes: Dict,
}

impl Save {
    /// Without an edit there is no step, and the reports stand as they are.
    pub fn plan(edit: Option<Edit>, preview: Report, report: Report) -> Plan<Self> {
        match edit {
            Some(edit) => edit.plan(preview, report),
            None => Plan { steps: Vec::new(), preview, report },
        }
    }

    pub fn take(self, cx: &Context, report: &mut Report) -> Result<()> {
        self.edit.save(cx.job())?;
        report.changes.update(&self.changes);
        Ok(())
    }
}
