//! Changing a file's contents, so that a failure leaves the old ones whole.

use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::fs::{FileExt, MetadataExt, OpenOptionsExt};
use std::path::Path;

use brine_config::opt;
use brine_job::Job;
use brine_os::accounts::current_uid;
use brine_os::atomic::{Attributes, Replacement};
use brine_value::{Error, Result};
use nix::sys::stat::{UtimensatFlags, utimensat};
use nix::sys::statvfs::statvfs;
use nix::sys::time::TimeSpec;

use super::content::Content;
use super::edit::Form;
use super::path::{self, At};
use super::permissions::Mode;

/// Replaces what `path` leads to. A device, or a setting under `/proc` or `/sys`, is written in place.
pub fn overwrite(path: &Path, bytes: &[u8]) -> Result<()> {
    let has_no_storage = || statvfs(path).is_ok_and(|system| system.blocks() == 0);
    if path.metadata().is_ok_and(|metadata| !metadata.is_file() || has_no_storage()) {
        return fs::write(path, bytes).at(path);
    }
    let mut replacement = Replacement::begin(path::resolve(path))?;
    replacement.append(bytes)?;
    replacement.seal(Attributes::default())?.commit()
}

/// Appends in place, since others may hold the file open, and takes it back if not all of it fits.
pub fn append_lines(path: &Path, lines: &[String]) -> Result<()> {
    let mut file = File::options().read(true).append(true).open(path).at(path)?;
    let length = file.metadata().at(path)?.len();
    let sample = |offset: u64, most: u64| {
        let mut bytes = vec![0; length.min(most) as usize];
        let count = if bytes.is_empty() { 0 } else { file.read_at(&mut bytes, offset).at(path)? };
        bytes.truncate(count);
        Ok::<_, Error>(bytes)
    };
    let (head, tail) = (sample(0, 4096)?, sample(length.saturating_sub(4), 4)?);
    let bytes = Form::guess(&head).0.continuation(&tail, &terminated(lines))?;
    file.write_all(&bytes).inspect_err(|_| drop(file.set_len(length))).at(path)
}

pub fn terminated(lines: &[String]) -> String {
    lines.iter().flat_map(|line| [line, "\n"]).collect()
}

/// Copies a regular file with its mode and, for root, its owner.
pub fn copy(from: &Path, to: &Path) -> Result<()> {
    let metadata = fs::metadata(from).at(from)?;
    if !metadata.is_file() {
        return Err(Error::execution(format!("'{}' is not a regular file", from.display())));
    }
    let is_root = current_uid() == 0;
    let (uid, gid) = (is_root.then(|| metadata.uid()), is_root.then(|| metadata.gid()));
    let mut replacement = Replacement::begin(to)?;
    Content::File(from.to_owned()).write_to(&mut replacement)?;
    replacement.seal(Attributes { uid, gid, mode: Some(metadata.mode()) })?.commit()
}

/// Keeps a copy in the minion's cache, if `backup` or else the `backup_mode` option asks for one.
pub fn back_up(job: &Job, path: &Path, backup: &str) -> Result<()> {
    let mode = if backup.is_empty() { job.options().get(opt::BACKUP_MODE) } else { backup.to_owned() };
    if !matches!(mode.as_str(), "minion" | "both") || !path.is_file() {
        return Ok(());
    }
    let below = path::normalize(path);
    let mut name = crate::source::cache_folder(job.options(), "file_backup")
        .join(below.strip_prefix("/").unwrap_or(&below));
    name.as_mut_os_string().push(brine_os::local_time().strftime("_%a_%b_%d_%H:%M:%S_%6f_%Y").to_string());
    name.parent().map_or(Ok(()), fs::create_dir_all).at(&name)?;
    copy(path, &name)
}

/// Creates the file if need be, and sets its times: seconds since 1970, or now.
pub fn touch(job: &Job, path: &Path, atime: Option<f64>, mtime: Option<f64>) -> io::Result<()> {
    if !path.exists() {
        let mode = Mode::for_new_file(job).bits();
        let file = File::options().append(true).create(true).mode(mode).open(path)?;
        if job.children().umask.is_some() {
            file.set_permissions(std::os::unix::fs::PermissionsExt::from_mode(mode))?;
        }
    }
    let moment =
        |seconds: f64| TimeSpec::new(seconds.floor() as i64, ((seconds - seconds.floor()) * 1e9) as i64);
    let [atime, mtime] = [atime, mtime].map(|time| time.map_or(TimeSpec::UTIME_NOW, moment));
    Ok(utimensat(nix::fcntl::AT_FDCWD, path, &atime, &mtime, UtimensatFlags::FollowSymlink)?)
}
