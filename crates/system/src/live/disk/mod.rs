//! `disk`: how full file systems are, and the block devices under them.

mod device;
mod drive;

use std::path::PathBuf;

use brine_job::{Job, function};
use brine_os::process::which;
use brine_value::{Dict, Error, Result, Value};

use super::kernel;
use crate::tool::{self, Operand};

/// Each mount point that `df -P` lists, with its source and its four figures under `labels`.
fn df(job: &Job, flags: &str, labels: [&str; 4]) -> Result<Dict> {
    let entry = |row: Vec<&str>| {
        // The source and the mount point may both hold spaces.
        let is_share = |word: &str| word == "-" || word.ends_with('%');
        let share = row
            .windows(2)
            .position(|pair| matches!(pair, [share, point] if is_share(share) && point.starts_with('/')))?;
        let (source, rest) = row.split_at_checked(share.checked_sub(3)?)?;
        let (figures, point) = rest.split_at_checked(labels.len())?;
        let figures = labels.into_iter().zip(figures.iter().map(|figure| figure.to_string()));
        Some((
            point.join(" "),
            std::iter::once(("filesystem", source.join(" "))).chain(figures).collect::<Dict>(),
        ))
    };
    let listing = tool::run(job, "df", &[&format!("-P{flags}")])?;
    let entries: Dict = kernel::rows(&listing.stdout).filter_map(entry).collect();
    // One file system that cannot be read fails `df`, but spoils no other line.
    if entries.is_empty() { listing.output().map(|_| entries) } else { Ok(entries) }
}

fn df_flags(args: Option<Vec<String>>, function: &str) -> Result<String> {
    let flags = args.unwrap_or_default().concat();
    match flags.chars().all(|flag| "aBhHiklPtTxv".contains(flag)) {
        true => Ok(flags),
        false => Err(Error::execution(format!("Invalid flag passed to {function}"))),
    }
}

/// Returns the size and use of each mounted file system. `args` are letters of `df`'s flags.
#[function("disk.usage")]
fn usage(job: &Job, args: Option<Vec<String>>) -> Result<Dict> {
    df(job, &df_flags(args, "disk.usage")?, ["1K-blocks", "used", "available", "capacity"])
}

/// Returns the use of inodes on each mounted file system. `args` are letters of `df`'s flags.
#[function("disk.inodeusage")]
fn inodeusage(job: &Job, args: Option<Vec<String>>) -> Result<Dict> {
    df(job, &format!("i{}", df_flags(args, "disk.inodeusage")?), ["inodes", "used", "free", "use"])
}

/// Returns how full each file system is, or the one mounted at `args`.
#[function("disk.percent", example = "/var")]
fn percent(job: &Job, args: Option<String>) -> Result<Value> {
    let all: Dict =
        usage(job, None)?.entries().iter().map(|(point, it)| (point, it.get("capacity"))).collect();
    let Some(point) = args.filter(|point| !point.is_empty()) else { return Ok(all.into()) };
    Ok(all.get(&point).unwrap_or_else(|| {
        tracing::error!("Problem parsing disk usage information: Partition '{point}' does not exist!");
        Dict::new().into()
    }))
}

/// Returns the type of the file system on a device, or an empty text.
#[function("disk.fstype", example = "/dev/sda1")]
fn fstype(job: &Job, device: Operand) -> Result<String> {
    if which("lsblk").is_some() {
        let listing = tool::ask(job, "lsblk", &["-o", "fstype", &device.0])?.stdout;
        if let Some(kind) = listing.lines().nth(1).map(str::trim).filter(|kind| !kind.is_empty()) {
            return Ok(kind.to_owned());
        }
    }
    let mount =
        kernel::mounts().into_iter().rfind(|mount| mount.device == device.0 || mount.point == device.0);
    Ok(mount.map(|mount| mount.kind).unwrap_or_default())
}

/// Returns the type of the file system that holds a path, or would hold it.
#[function("disk.get_fstype_from_path", example = "/var/log")]
fn get_fstype_from_path(path: PathBuf) -> Result<String> {
    let real = path.ancestors().find_map(|part| part.canonicalize().ok()).unwrap_or_default();
    let holders = kernel::mounts().into_iter().filter(|mount| real.starts_with(&mount.point));
    Ok(holders.max_by_key(|mount| mount.point.len()).map(|mount| mount.kind).unwrap_or_default())
}
