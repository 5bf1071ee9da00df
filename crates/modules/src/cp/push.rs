//! Sending files to the master, which keeps them in this minion's folder of its cache.

use std::fs::{self, File};
use std::io::Read;
use std::path::{Path, PathBuf};

use brine_config::{SaltEnv, opt};
use brine_files::{Files, Roots};
use brine_job::{Job, function};
use brine_text::fnmatch;
use brine_value::{Error, Result, Value, dict};

fn is_plain(path: &Path) -> bool {
    !path.components().any(|part| part == std::path::Component::ParentDir)
}

/// Sends a file to a master that has `file_recv` on. It is kept under its own path, or `upload_path`.
#[function("cp.push", example = "/etc/fstab upload_path=/backup/fstab")]
fn push(
    job: &Job,
    path: PathBuf,
    #[default(false)] keep_symlinks: bool,
    upload_path: Option<PathBuf>,
    #[default(false)] remove_source: bool,
) -> Result<bool> {
    if !(path.is_absolute()
        && is_plain(&path)
        && path.is_file()
        && upload_path.as_deref().is_none_or(is_plain))
    {
        return Ok(false);
    }
    let path =
        if keep_symlinks { path } else { path.canonicalize().map_err(|error| Error::io(&error, &path))? };
    let sent = send(job, &path, upload_path.as_ref().unwrap_or(&path))?;
    if !sent {
        tracing::error!(
            "cp.push failed. The master needs 'file_recv: True', and a 'file_recv_max_size' that fits."
        );
    } else if remove_source {
        fs::remove_file(&path).map_err(|error| Error::io(&error, &path))?;
    }
    Ok(sent)
}

fn send(job: &Job, path: &Path, name: &Path) -> Result<bool> {
    let failed = |error| Error::io(&error, path);
    let file = File::open(path).map_err(failed)?;
    let (size, chunk_size) =
        (file.metadata().map_err(failed)?.len(), job.options().get(opt::FILE_BUFFER_SIZE).max(1));
    let parts = name.iter().filter(|part| *part != "/" && *part != ".").map(|part| part.to_string_lossy());
    let (parts, mut offset) = (Value::List(parts.collect()), 0);
    loop {
        let mut chunk = Vec::new();
        let length = (&file).take(chunk_size).read_to_end(&mut chunk).map_err(failed)? as u64;
        if length == 0 && offset > 0 {
            return Ok(true);
        }
        let id = job.identity().id();
        let load = dict! { "id" => id, "path" => &parts, "size" => size, "loc" => offset, "data" => Value::bytes(chunk) };
        let taken = job.uplink().ask_master("_file_recv", load)?.is_some_and(|reply| reply.is_truthy());
        if !taken || length == 0 {
            return Ok(taken);
        }
        offset += length;
    }
}

/// Sends the files below a folder, or those whose names match `glob`.
#[function("cp.push_dir", example = "/etc/modprobe.d glob='*.conf'")]
fn push_dir(job: &Job, path: PathBuf, glob: Option<String>, upload_path: Option<PathBuf>) -> Result<bool> {
    if !(path.is_absolute() && is_plain(&path) && path.is_dir()) {
        return push(job, path, false, upload_path, false);
    }
    let mut files = Roots::folder(&path).without_following_links().list(&SaltEnv::base(), "")?;
    files.retain(|file| {
        glob.as_ref().is_none_or(|glob| fnmatch::matches(file.rsplit('/').next().unwrap_or(file), glob))
    });
    for file in &files {
        if !push(job, path.join(file), false, upload_path.as_ref().map(|folder| folder.join(file)), false)? {
            return Ok(false);
        }
    }
    Ok(!files.is_empty())
}
