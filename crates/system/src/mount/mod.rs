//! `mount`: file systems and swap, now and in the fstab.

mod entries;
mod fstab;
mod mounted;
mod options;
mod record;
mod swap;
mod table;
mod unmounted;

use std::fs;
use std::path::Path;

use brine_job::{Job, function};
use brine_value::{Args, Error, FromValue, Result, Value};

use crate::arguments::comma_separated;
use crate::machine::true_or_complaint;
use crate::tool::Program;

const MOUNT: Program = Program("mount", "mount");
const UMOUNT: Program = Program("umount", "mount");
const BLKID: Program = Program("blkid", "util-linux");

/// Mount options, as a list or with commas between them.
#[derive(Clone)]
struct Opts(Vec<String>);

impl FromValue for Opts {
    fn from_value(value: Value) -> Result<Self> {
        Ok(Self(
            comma_separated(&value)
                .iter()
                .flat_map(|item| item.split(','))
                .filter(|opt| !opt.is_empty())
                .map(String::from)
                .collect(),
        ))
    }
}

impl Opts {
    fn has(&self, option: &str) -> bool {
        self.0.iter().any(|own| own == option)
    }
}

/// A mount point without the slashes at its end.
fn trimmed(point: &str) -> &str {
    match point.trim_end_matches('/') {
        "" if !point.is_empty() => "/",
        other => other,
    }
}

/// A path as the kernel would name it; any other name as it is.
fn real(path: &str) -> String {
    let resolved = path.starts_with('/').then(|| fs::canonicalize(path).ok()).flatten();
    resolved.map_or_else(|| trimmed(path).to_owned(), |path| path.display().to_string())
}

/// A device's `UUID`, `LABEL` or the like.
fn tag_of(job: &Job, device: &str, tag: &str) -> Option<String> {
    let found = BLKID.run(job, &["-o", "value", "-s", tag, "--", device]).ok()?.stdout;
    Some(found).filter(|found| !found.is_empty())
}

/// The devices that have a tag such as `LABEL=data`.
fn tagged(job: &Job, tag: &str) -> Result<Vec<String>> {
    Ok(BLKID.run(job, &["-o", "device", "-t", tag])?.stdout.lines().map(String::from).collect())
}

/// One run of the `mount` program.
struct Request<'a> {
    point: &'a str,
    /// Without one, the fstab says what to mount and how.
    device: Option<&'a str>,
    fstype: &'a str,
    opts: &'a Opts,
    user: Option<&'a str>,
}

impl Request<'_> {
    fn make_point(&self, job: &Job) -> Result<()> {
        if Path::new(self.point).exists() {
            return Ok(());
        }
        job.call("file.mkdir", Args::new([self.point]).with("user", self.user)).map(drop)
    }

    fn mount(&self, job: &Job) -> Result<()> {
        let (opts, mut words) = (self.opts.0.join(","), Vec::new());
        for (flag, value) in [("-o", opts.as_str()), ("-t", self.fstype)] {
            if self.device.is_some() && !value.is_empty() {
                words.extend([flag, value]);
            }
        }
        words.extend(["--"].into_iter().chain(self.device).chain([self.point]));
        MOUNT.tool()?.within(job).user(self.user)?.args(words).succeed()
    }

    /// Mounts it if it is not mounted.
    fn remount(&self, job: &Job) -> Result<()> {
        let mut opts = self.opts.clone();
        if table::find(self.point)?.is_some() && !opts.has("remount") {
            opts.0.push("remount".into());
        }
        Request { opts: &opts, ..*self }.mount(job)
    }
}

fn unmount(job: &Job, target: &str, user: Option<&str>, lazy: bool) -> Result<()> {
    UMOUNT.tool()?.within(job).user(user)?.flag("-l", lazy).operand(target).succeed()
}

fn check_util(util: &str) -> Result<()> {
    if util == "mount" {
        Ok(())
    } else {
        Err(Error::invocation(format!("The argument util={util} is not implemented")))
    }
}

/// Mounts a device, or without one what the fstab has for `name`. Returns `True`, or why it failed.
#[function("mount.mount", example = "/mnt/data /dev/sdb1 mkmnt=True")]
fn mount(
    job: &Job,
    name: String,
    #[default(false)] device: Value,
    #[default(false)] mkmnt: bool,
    #[default("")] fstype: String,
    #[default("defaults")] opts: Opts,
    user: Option<String>,
    #[default("mount")] util: String,
) -> Result<Value> {
    check_util(&util)?;
    let device = device.is_truthy().then(|| device.to_string());
    let request = Request {
        point: &name,
        device: device.as_deref(),
        fstype: &fstype,
        opts: &opts,
        user: user.as_deref(),
    };
    if mkmnt {
        request.make_point(job)?;
    }
    Ok(true_or_complaint(request.mount(job)))
}

/// Mounts a device again with other options, or for the first time. Returns `True`, or why it failed.
#[function("mount.remount", example = "/mnt/data /dev/sdb1 opts=ro")]
fn remount(
    job: &Job,
    name: String,
    device: String,
    #[default(false)] mkmnt: bool,
    #[default("")] fstype: String,
    #[default("defaults")] opts: Opts,
    user: Option<String>,
) -> Result<Value> {
    let request =
        Request { point: &name, device: Some(&device), fstype: &fstype, opts: &opts, user: user.as_deref() };
    if mkmnt {
        request.make_point(job)?;
    }
    Ok(true_or_complaint(request.remount(job)))
}

/// Unmounts what is at `name`; with `lazy`, even if it is busy. Returns `True`, or why it failed.
#[function("mount.umount", example = "/mnt/data")]
fn umount(
    job: &Job,
    name: String,
    device: Option<String>,
    user: Option<String>,
    #[default("mount")] util: String,
    #[default(false)] lazy: bool,
) -> Result<Value> {
    check_util(&util)?;
    if table::find(&name)?.is_none() {
        return Ok(format!("{name} does not have anything mounted").into());
    }
    Ok(true_or_complaint(unmount(job, device.as_ref().unwrap_or(&name), user.as_deref(), lazy)))
}

/// Whether a program is linked with FUSE.
#[function("mount.is_fuse_exec", example = "sshfs")]
fn is_fuse_exec(job: &Job, cmd: String) -> Result<bool> {
    let Some(program) = brine_os::process::which(&cmd) else { return Ok(false) };
    Ok(Program("ldd", "libc-bin").run(job, &["--", &program.to_string_lossy()])?.stdout.contains("libfuse"))
}
