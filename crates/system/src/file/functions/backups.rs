//! Functions for the copies that `backup: minion` keeps.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use brine_job::{Job, function};
use brine_os::atomic::{Attributes, Replacement};
use brine_value::{Dict, Result, Value, dict};
use jiff::civil::DateTime;

use crate::file::content::Content;
use crate::file::path::{self, At, UserPath};
use crate::file::write;

struct Backup {
    time: DateTime,
    location: PathBuf,
    size: u64,
}

/// The original's name and the time, from `motd_Mon_Jan_05_10:20:30_123456_2026`.
fn split_name(name: &str) -> Option<(&str, DateTime)> {
    let parts: Vec<_> = name.rsplitn(7, '_').collect();
    let [year, micros, time, day, month, _, original] = parts.as_slice() else { return None };
    let time = DateTime::strptime("%Y %b %d %H:%M:%S%.f", format!("{year} {month} {day} {time}.{micros}"));
    Some((original, time.ok()?))
}

/// The backups of the files in the folder that holds `path`, by name, newest first.
fn beside(job: &Job, path: &UserPath) -> BTreeMap<String, Vec<Backup>> {
    let folder = path::normalize(path.folder());
    let folder = crate::source::cache_folder(job.options(), "file_backup")
        .join(folder.strip_prefix("/").unwrap_or(&folder));
    let mut all = BTreeMap::<_, Vec<_>>::new();
    for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
        if let Some((original, time)) = split_name(&entry.file_name().to_string_lossy())
            && let Some(file) = entry.metadata().ok().filter(fs::Metadata::is_file)
        {
            all.entry(original.to_owned()).or_default().push(Backup {
                time,
                location: entry.path(),
                size: file.len(),
            });
        }
    }
    all.values_mut().for_each(|backups| backups.sort_by_key(|backup| std::cmp::Reverse(backup.time)));
    all
}

fn backups_of(job: &Job, path: &UserPath) -> Vec<Backup> {
    beside(job, path).remove(path::base_name(path.as_str())).unwrap_or_default()
}

fn numbered(backups: Vec<Backup>, limit: Option<usize>) -> Dict {
    let describe = |Backup { time, location, size }| {
        let time = time.strftime("%a %b %d %Y %H:%M:%S.%6f").to_string();
        dict! { "Backup Time" => time, "Size" => size, "Location" => location }
    };
    backups.into_iter().take(limit.unwrap_or(usize::MAX)).map(describe).enumerate().collect()
}

/// Lists a file's backups by id. The newest is 0.
#[function("file.list_backups", "file.list_backup", example = "/etc/motd")]
fn list_backups(job: &Job, path: UserPath, limit: Option<usize>) -> Result<Dict> {
    Ok(numbered(backups_of(job, &path), limit))
}

/// Lists the backups of every file in a folder, whose path must end with a slash.
#[function("file.list_backups_dir", example = "/etc/")]
fn list_backups_dir(job: &Job, path: UserPath, limit: Option<usize>) -> Result<Dict> {
    Ok(beside(job, &path).into_iter().map(|(name, backups)| (name, numbered(backups, limit))).collect())
}

/// Gives `action` the backup with this id. It answers with the comment, good or bad.
fn with_backup(job: &Job, path: &UserPath, id: &Value, action: impl FnOnce(&Path) -> Result<String>) -> Dict {
    let backups = backups_of(job, path);
    let outcome = match id.to_string().parse::<usize>().map(|index| backups.get(index)) {
        Err(_) => Err(format!("Invalid backup_id '{id}'")),
        Ok(None) => Err(format!("backup_id '{id}' does not exist for {path}")),
        Ok(Some(backup)) => action(&backup.location).map_err(|error| error.message),
    };
    dict! { "result" => outcome.is_ok(), "comment" => outcome.unwrap_or_else(|comment| comment) }
}

/// Puts a backup's contents back, after making a backup of the present ones.
#[function("file.restore_backup", example = "/etc/motd 0")]
fn restore_backup(job: &Job, path: UserPath, backup_id: Value) -> Result<Dict> {
    let restore = |backup: &Path| {
        if !path.exists() {
            return write::copy(backup, &path);
        }
        write::back_up(job, &path, "minion")?;
        let mut replacement = Replacement::begin(path::resolve(&path))?;
        Content::File(backup.to_owned()).write_to(&mut replacement)?;
        replacement.seal(Attributes::default())?.commit()
    };
    Ok(with_backup(job, &path, &backup_id, |backup| {
        let what = format!("{} to {path}", backup.display());
        restore(backup).map_err(|error| error.context(format_args!("Unable to restore {what}")))?;
        Ok(format!("Successfully restored {what}"))
    }))
}

/// Removes one of a file's backups.
#[function("file.delete_backup", "file.remove_backup", example = "/etc/motd 0")]
fn delete_backup(job: &Job, path: UserPath, backup_id: Value) -> Result<Dict> {
    Ok(with_backup(job, &path, &backup_id, |backup| {
        let shown = backup.display();
        fs::remove_file(backup)
            .at(backup)
            .map_err(|error| error.context(format_args!("Unable to remove {shown}")))?;
        Ok(format!("Successfully removed {shown}"))
    }))
}
