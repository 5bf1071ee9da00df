//! The `disk` functions that identify, tune, format and wipe a block device.

use brine_job::{Job, function};
use brine_value::{Dict, Error, Result, Value};

use crate::tool::{self, Operand};

/// Returns the labels, UUIDs and types of block devices: all of them, one, or those with a `token`
/// such as `TYPE=ext4`.
#[function("disk.blkid", example = "/dev/sda1")]
fn blkid(job: &Job, device: Option<Operand>, token: Option<String>) -> Result<Dict> {
    let arguments = match (&device, &token) {
        (Some(device), _) => vec![device.0.as_str()],
        (None, Some(token)) => vec!["-t", token.as_str()],
        (None, None) => Vec::new(),
    };
    let listing = tool::run(job, "blkid", &arguments)?.output().unwrap_or_default();
    Ok(listing
        .lines()
        .filter_map(|line| line.split_once(": "))
        .map(|(name, tags)| (name, parse_tags(tags)))
        .collect())
}

fn parse_tags(line: &str) -> Dict {
    let words = brine_text::shell::split(line).unwrap_or_default();
    words.iter().filter_map(|word| word.split_once('=')).collect()
}

const SETTINGS: [&str; 12] = [
    "getro",
    "getsz",
    "getss",
    "getpbsz",
    "getiomin",
    "getioopt",
    "getalignoff",
    "getmaxsect",
    "getsize",
    "getsize64",
    "getra",
    "getfra",
];

/// Returns what `blockdev` tells of a device, or only the settings that `args` lists, or `False`.
#[function("disk.dump", example = "/dev/sda1")]
fn dump(job: &Job, device: Operand, args: Option<Vec<String>>) -> Result<Value> {
    let names = args.filter(|names| !names.is_empty()).unwrap_or_else(|| SETTINGS.map(String::from).into());
    if let Some(unknown) = names.iter().find(|name| !SETTINGS.contains(&name.as_str())) {
        return Err(Error::invocation(format!("'{unknown}' is not one of {}", SETTINGS.join(", "))));
    }
    let flags: Vec<_> = names.iter().map(|name| format!("--{name}")).chain([device.0]).collect();
    let ran = tool::run(job, "blockdev", &flags.iter().map(String::as_str).collect::<Vec<_>>())?;
    Ok(if ran.ok() { names.iter().zip(ran.stdout.lines()).collect::<Dict>().into() } else { false.into() })
}

/// Sets `read-ahead`, `filesystem-read-ahead`, `read-only=True` or `read-write=True` on a device,
/// and returns those settings.
#[function("disk.tune", example = "/dev/sda1 read-ahead=1024")]
fn tune(job: &Job, device: Operand, #[kwargs] kwargs: Dict) -> Result<Value> {
    let (mut flags, mut changed, mut invalid) = (Vec::new(), Vec::new(), Vec::new());
    for (name, value) in kwargs.entries().iter() {
        let (name, text) = (name.to_string(), value.to_string());
        let (flag, setting, count) = match (name.as_str(), text.as_str()) {
            ("read-ahead", _) => ("--setra", "getra", Some(value.to::<u64>()?)),
            ("filesystem-read-ahead", _) => ("--setfra", "getfra", Some(value.to::<u64>()?)),
            ("read-only", "True") => ("--setro", "getro", None),
            ("read-write", "True") => ("--setrw", "getro", None),
            _ => {
                invalid.extend((!name.starts_with("__")).then(|| format!("{name}={text}")));
                continue;
            }
        };
        flags.push(flag.to_owned());
        flags.extend(count.map(|count| count.to_string()));
        changed.push(setting.to_owned());
    }
    if !invalid.is_empty() {
        return Err(Error::invocation(format!("Invalid keyword arguments: {}", invalid.join(", "))));
    }
    let arguments: Vec<_> = flags.iter().chain([&device.0]).map(String::as_str).collect();
    tool::run(job, "blockdev", &arguments)?.output()?;
    dump(job, device, Some(changed))
}

/// Erases the signatures of file systems and partition tables from a device.
#[function("disk.wipe", example = "/dev/sdb1")]
fn wipe(job: &Job, device: Operand) -> Result<bool> {
    Ok(tool::run(job, "wipefs", &["-a", &device.0])?.ok())
}

/// Grows an ext file system to fill its device. Returns `True`, or `None` if that failed.
#[function("disk.resize2fs", example = "/dev/sdb1")]
fn resize2fs(job: &Job, device: Operand) -> Result<Option<bool>> {
    Ok(tool::run(job, "resize2fs", &[&device.0])?.ok().then_some(true))
}

/// Makes a file system on a device. `inode_size` and `force` are for ext and XFS,
/// `lazy_itable_init` for ext, and `fat` (12, 16 or 32) for FAT.
#[function("disk.format", example = "/dev/sdb1 fs_type=xfs")]
fn format_device(
    job: &Job,
    device: Operand,
    #[default("ext4")] fs_type: String,
    inode_size: Option<u64>,
    lazy_itable_init: Option<String>,
    fat: Option<u16>,
    #[default(false)] force: bool,
) -> Result<bool> {
    let mut options = Vec::new();
    if fs_type.starts_with("ext") {
        options.extend(inode_size.map(|size| format!("-i{size}")));
        options.extend(lazy_itable_init.map(|lazy| format!("-Elazy_itable_init={lazy}")));
        options.extend(force.then(|| "-F".to_owned()));
    } else if fs_type == "xfs" {
        options.extend(inode_size.map(|size| format!("-isize={size}")));
        options.extend(force.then(|| "-f".to_owned()));
    } else if fs_type.ends_with("fat") {
        options.extend(fat.map(|bits| format!("-F{bits}")));
    }
    let mut arguments = vec!["-t", fs_type.as_str()];
    arguments.extend(options.iter().chain([&device.0]).map(String::as_str));
    let made = tool::ask(job, "mkfs", &arguments)?;
    if !made.ok() {
        tracing::error!("mkfs failed on {}: {}", device.0, made.stderr);
    }
    Ok(made.ok() && tool::ask(job, "sync", &[])?.ok())
}
