//! What is mounted now.

use std::fs;
use std::path::Path;

use brine_job::{Job, function};
use brine_value::{Dict, Result, dict};

use super::fstab::unescape;
use super::{real, tag_of};
use crate::file::path::At;

const MOUNTINFO: &str = "/proc/self/mountinfo";

/// A line of the kernel's table, in which white space is escaped.
pub struct Mount {
    id: String,
    parent: String,
    numbers: String,
    root: String,
    point: String,
    opts: String,
    fstype: String,
    device: String,
    superopts: String,
}

impl Mount {
    fn parse(line: &str) -> Option<Self> {
        let (own, shared) = line.split_once(" - ")?;
        let mut fields = own.split(' ').take(6).chain(shared.split(' ')).map(String::from);
        let mut next = || fields.next();
        Some(Self {
            id: next()?,
            parent: next()?,
            numbers: next()?,
            root: next()?,
            point: next()?,
            opts: next()?,
            fstype: next()?,
            device: next()?,
            superopts: next()?,
        })
    }

    pub fn device(&self) -> String {
        unescape(&self.device)
    }

    /// Its own options, then those of the file system that say something more.
    pub fn options(&self) -> Vec<String> {
        let shared = self.superopts.split(',').filter(|opt| !matches!(*opt, "rw" | "ro"));
        self.opts.split(',').chain(shared).map(unescape).collect()
    }

    fn describe(&self) -> Dict {
        dict! { "device" => &self.device, "alt_device" => self.device(), "fstype" => &self.fstype, "opts" => self.options() }
    }

    fn describe_fully(&self, job: &Job) -> Dict {
        let (major, minor) = self.numbers.split_once(':').unwrap_or_default();
        let tag = |tag| self.device.starts_with('/').then(|| tag_of(job, &self.device(), tag)).flatten();
        let list = |opts: &str| opts.split(',').map(|opt| opt.replace("\\040", "\\ ")).collect::<Vec<_>>();
        dict! {
            "mountid" => &self.id,
            "parentid" => &self.parent,
            "major" => major,
            "minor" => minor,
            "root" => &self.root,
            "opts" => list(&self.opts),
            "fstype" => &self.fstype,
            "device" => self.device.replace("\\040", "\\ "),
            "alt_device" => self.device(),
            "superopts" => list(&self.superopts),
            "device_uuid" => tag("UUID").map(|uuid| uuid.to_lowercase()),
            "device_label" => tag("LABEL"),
        }
    }
}

fn all() -> Result<Vec<Mount>> {
    Ok(String::from_utf8_lossy(&fs::read(MOUNTINFO).at(MOUNTINFO)?)
        .lines()
        .filter_map(Mount::parse)
        .collect())
}

/// The topmost mount at a path.
pub fn find(point: &str) -> Result<Option<Mount>> {
    let point = real(point);
    Ok(all()?.into_iter().rfind(|mount| unescape(&mount.point) == point))
}

/// The mount that a path lies in.
fn holding(path: &str) -> Result<Option<Mount>> {
    let path = crate::file::path::resolve(&std::path::absolute(path).at(path)?);
    let above = all()?.into_iter().filter(|mount| path.starts_with(Path::new(&unescape(&mount.point))));
    Ok(above.max_by_key(|mount| mount.point.len()))
}

/// Describes what is mounted, by mount point; with `extended`, in more detail.
#[function("mount.active")]
fn active(job: &Job, #[default(false)] extended: bool) -> Result<Dict> {
    Ok(all()?
        .iter()
        .map(|mount| (&mount.point, if extended { mount.describe_fully(job) } else { mount.describe() }))
        .collect())
}

/// Whether something is mounted at a path.
#[function("mount.is_mounted", example = "/mnt/data")]
fn is_mounted(name: String) -> Result<bool> {
    Ok(find(&name)?.is_some())
}

/// Returns the mount point that a path lies under.
#[function("mount.get_mount_from_path", example = "/var/log")]
fn get_mount_from_path(path: String) -> Result<String> {
    Ok(holding(&path)?.map_or_else(|| "/".into(), |mount| unescape(&mount.point)))
}

/// Returns the device that a path is stored on.
#[function("mount.get_device_from_path", example = "/var/log")]
fn get_device_from_path(path: String) -> Result<Option<String>> {
    Ok(holding(&path)?.map(|mount| mount.device))
}
