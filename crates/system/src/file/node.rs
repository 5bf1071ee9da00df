//! Devices and named pipes, and the functions that make them.

use std::fs::Metadata;
use std::os::unix::fs::{FileTypeExt, MetadataExt};

use brine_job::{Job, function};
use brine_value::{Dict, Error, Result, Value, dict};
use nix::errno::Errno;
use nix::sys::stat::{self, SFlag};

use super::path::{At, UserPath};
use super::permissions::{Mode, Permissions};
use super::tree;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Character,
    Block,
    Pipe,
}

impl Kind {
    pub fn named(letter: &str) -> Result<Self> {
        match letter {
            "c" => Ok(Self::Character),
            "b" => Ok(Self::Block),
            "p" => Ok(Self::Pipe),
            _ => Err(Error::invocation(format!(
                "Node type unavailable: '{letter}'. Available node types are character ('c'), block ('b'), and pipe ('p')"
            ))),
        }
    }

    pub fn of(metadata: &Metadata) -> Option<Self> {
        let kind = metadata.file_type();
        let kinds = [
            (kind.is_char_device(), Self::Character),
            (kind.is_block_device(), Self::Block),
            (kind.is_fifo(), Self::Pipe),
        ];
        kinds.into_iter().find_map(|(is, kind)| is.then_some(kind))
    }

    pub fn title(self) -> &'static str {
        match self {
            Self::Character => "Character device",
            Self::Block => "Block device",
            Self::Pipe => "Fifo pipe",
        }
    }

    /// Makes a node that only its maker may use.
    pub fn make(self, path: &std::path::Path, (major, minor): (u64, u64)) -> nix::Result<()> {
        let flag = match self {
            Self::Character => SFlag::S_IFCHR,
            Self::Block => SFlag::S_IFBLK,
            Self::Pipe => SFlag::S_IFIFO,
        };
        stat::mknod(path, flag, stat::Mode::S_IRUSR | stat::Mode::S_IWUSR, stat::makedev(major, minor))
    }
}

/// Major and minor.
pub fn numbers(metadata: &Metadata) -> (u64, u64) {
    (stat::major(metadata.rdev()), stat::minor(metadata.rdev()))
}

fn create(
    job: &Job,
    name: &UserPath,
    kind: Kind,
    numbers: (u64, u64),
    permissions: &Permissions,
) -> Result<Dict> {
    let changes = dict! { "new" => format!("{} {name} created.", kind.title()) };
    let outcome = |result: Option<bool>, changes: Dict, comment: String| {
        Ok(dict! { "name" => name, "changes" => changes, "comment" => comment, "result" => result })
    };
    if super::is_dry_run(job) {
        return outcome(None, changes, String::new());
    }
    permissions.check_accounts()?;
    match kind.make(name, numbers) {
        Err(Errno::EEXIST) => {
            outcome(Some(false), Dict::new(), format!("File {name} exists and cannot be overwritten"))
        }
        made => made.at(name).and_then(|()| permissions.apply(name, false)).and(outcome(
            Some(true),
            changes,
            String::new(),
        )),
    }
}

/// Returns a device's major and minor numbers, or two zeros for any other file.
#[function("file.get_devmm", example = "/dev/null")]
fn get_devmm(name: UserPath) -> Result<Value> {
    let (major, minor) = name.metadata().map_or((0, 0), |metadata| numbers(&metadata));
    Ok(Value::tuple([major.into(), minor.into()]))
}

/// Makes a character device (`c`), a block device (`b`) or a named pipe (`p`), and its folder.
#[function("file.mknod", example = "/srv/jail/dev/null c 1 3")]
fn mknod(
    job: &Job,
    name: UserPath,
    ntype: String,
    #[default(0)] major: u64,
    #[default(0)] minor: u64,
    user: Option<Value>,
    group: Option<Value>,
    #[default("0600")] mode: Mode,
) -> Result<Dict> {
    let (kind, owners) = (Kind::named(&ntype)?, Permissions::new(job, user.as_ref(), group.as_ref(), None));
    if !super::is_dry_run(job) {
        tree::make_folders(job, name.folder(), &owners)?;
    }
    create(job, &name, kind, (major, minor), &owners.with_mode(Some(mode)))
}

/// Makes a character device.
#[function("file.mknod_chrdev", example = "/srv/jail/dev/null 1 3")]
fn mknod_chrdev(
    job: &Job,
    name: UserPath,
    major: u64,
    minor: u64,
    user: Option<Value>,
    group: Option<Value>,
    #[default("0660")] mode: Mode,
) -> Result<Dict> {
    create(
        job,
        &name,
        Kind::Character,
        (major, minor),
        &Permissions::new(job, user.as_ref(), group.as_ref(), Some(mode)),
    )
}

/// Makes a block device.
#[function("file.mknod_blkdev", example = "/dev/loop9 7 9")]
fn mknod_blkdev(
    job: &Job,
    name: UserPath,
    major: u64,
    minor: u64,
    user: Option<Value>,
    group: Option<Value>,
    #[default("0660")] mode: Mode,
) -> Result<Dict> {
    create(
        job,
        &name,
        Kind::Block,
        (major, minor),
        &Permissions::new(job, user.as_ref(), group.as_ref(), Some(mode)),
    )
}

/// Makes a named pipe.
#[function("file.mknod_fifo", example = "/run/app.pipe")]
fn mknod_fifo(
    job: &Job,
    name: UserPath,
    user: Option<Value>,
    group: Option<Value>,
    #[default("0660")] mode: Mode,
) -> Result<Dict> {
    create(job, &name, Kind::Pipe, (0, 0), &Permissions::new(job, user.as_ref(), group.as_ref(), Some(mode)))
}
