//! What each mount was made with. The kernel does not say which of its options were asked for, so
//! only this shows that one has been dropped from a state.

use std::fs;
use std::io::ErrorKind;
use std::path::PathBuf;

use brine_job::{Job, function};
use brine_value::{Dict, Result, Value, dict};
use brine_yaml::{Dicts, Style};
use parking_lot::Mutex;

use crate::file::path::At;

/// Keeps states that run in parallel from losing each other's entries.
static EDITING: Mutex<()> = Mutex::new(());

fn path(job: &Job) -> PathBuf {
    crate::source::cache_folder(job.options(), "mounts")
}

/// A record that cannot be understood is started afresh.
fn read(job: &Job) -> Result<Dict> {
    let text = match fs::read_to_string(path(job)) {
        Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::InvalidData) => String::new(),
        other => other.at(path(job))?,
    };
    Ok(brine_yaml::load(&text, Dicts::Plain)
        .ok()
        .and_then(|record| record.get("mounts")?.to().ok())
        .unwrap_or_default())
}

fn edit(job: &Job, change: impl FnOnce(&Dict) -> bool) -> Result<bool> {
    let _editing = EDITING.lock();
    let (mounts, path) = (read(job)?, path(job));
    if change(&mounts) {
        let text = brine_yaml::dump(&dict! { "mounts" => mounts }.into(), &Style::block())?;
        path.parent().map_or(Ok(()), fs::create_dir_all).at(&path)?;
        // Options may hold a password.
        brine_os::atomic::write(&path, text, 0o600)?;
    }
    Ok(true)
}

/// Returns what `mount.mounted` last mounted at a path.
#[function("mount.read_mount_cache", example = "/mnt/data")]
pub fn read_mount_cache(job: &Job, name: String) -> Result<Dict> {
    Ok(read(job)?.get_dict(&name).unwrap_or_default())
}

/// Records what is mounted at a path.
#[function("mount.write_mount_cache", example = "/mnt/data /dev/sdb1 False ext4 defaults")]
pub fn write_mount_cache(
    job: &Job,
    real_name: String,
    device: String,
    mkmnt: bool,
    fstype: String,
    mount_opts: Value,
) -> Result<bool> {
    let entry =
        Value::from(dict! { "device" => device, "fstype" => fstype, "mkmnt" => mkmnt, "opts" => mount_opts });
    edit(job, |mounts| mounts.insert(real_name, &entry).as_ref() != Some(&entry))
}

/// Forgets what was mounted at a path.
#[function("mount.delete_mount_cache", example = "/mnt/data")]
pub fn delete_mount_cache(job: &Job, real_name: String) -> Result<bool> {
    edit(job, |mounts| mounts.remove(&real_name).is_some())
}
