//! Owner, group and mode: what is wanted, how a file differs from it, and making it so.

use std::fmt;
use std::fs::{self, Metadata};
use std::os::unix::fs::{MetadataExt, PermissionsExt, chown, lchown};
use std::path::Path;

use brine_job::Job;
use brine_os::atomic::{self, Attributes};
use brine_value::{Dict, Error, FromValue, Result, Str, Value};
use nix::errno::Errno;
use nix::sys::stat::{FchmodatFlags, fchmodat};

use super::path::At;
use crate::account::Database;

/// Permission bits. Users write them in octal, as a number or as text, with or without a leading zero.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Mode(u32);

impl Mode {
    pub fn new(bits: u32) -> Self {
        Self(bits & 0o7777)
    }

    pub fn of(metadata: &Metadata) -> Self {
        Self::new(metadata.mode())
    }

    /// What a file of this job gets when nobody says.
    pub fn for_new_file(job: &Job) -> Self {
        Self(0o666 & !job.children().umask.unwrap_or_else(atomic::umask))
    }

    pub fn bits(self) -> u32 {
        self.0
    }

    /// The mode of a folder that lets in whoever may use a file of this mode.
    pub fn searchable(self) -> Self {
        let search = [0o700, 0o070, 0o007].map(|class| if self.0 & class == 0 { 0 } else { class & 0o111 });
        Self(search.into_iter().fold(self.0 & 0o777, |bits, search| bits | search))
    }
}

impl FromValue for Mode {
    fn from_value(value: Value) -> Result<Self> {
        let text = Str::from_value(value)?;
        let digits = text.trim_matches(['"', '\'']).trim_start_matches("0o");
        let bits = u32::from_str_radix(digits, 8).ok().filter(|bits| *bits <= 0o7777);
        bits.map(Self).ok_or_else(|| Error::value_error(format!("'{text}' is not an octal mode")))
    }
}

impl fmt::Display for Mode {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:04o}", self.0)
    }
}

impl From<Mode> for Value {
    fn from(mode: Mode) -> Self {
        mode.to_string().into()
    }
}

/// A user or a group.
#[derive(Clone, Debug)]
pub struct Owner {
    /// A name or a number, as it was written and as it is reported.
    pub given: Value,
    /// `None` if there is no such account, which in a dry run an earlier state may yet make.
    pub id: Option<u32>,
}

impl Owner {
    pub fn find(job: &Job, database: Database, given: Option<&Value>) -> Option<Self> {
        let given = given.filter(|given| given.is_truthy() || matches!(given, Value::Int(_)))?;
        Some(Self { given: given.clone(), id: database.id(job, given) })
    }
}

/// `None` leaves that part as it is.
#[derive(Clone, Debug, Default)]
pub struct Permissions {
    pub user: Option<Owner>,
    pub group: Option<Owner>,
    pub mode: Option<Mode>,
}

impl Permissions {
    pub fn new(job: &Job, user: Option<&Value>, group: Option<&Value>, mode: Option<Mode>) -> Self {
        Self {
            user: Owner::find(job, Database::Users, user),
            group: Owner::find(job, Database::Groups, group),
            mode,
        }
    }

    pub fn with_mode(&self, mode: Option<Mode>) -> Self {
        Self { mode, ..self.clone() }
    }

    /// The user and the group, each if it has no account.
    pub fn unknown(&self) -> [Option<&Value>; 2] {
        [&self.user, &self.group]
            .map(|owner| owner.as_ref().filter(|owner| owner.id.is_none()).map(|owner| &owner.given))
    }

    pub fn check_accounts(&self) -> Result<()> {
        match self.unknown() {
            [None, None] => Ok(()),
            [user, group] => Err(Error::execution(format!(
                "{}{}",
                user.map(|user| format!("User {user} is not available ")).unwrap_or_default(),
                group.map(|group| format!("Group {group} is not available")).unwrap_or_default()
            ))),
        }
    }

    /// The parts that this file lacks. A link has no mode of its own.
    pub fn drift(&self, metadata: &Metadata) -> Self {
        self.differing(metadata.uid(), metadata.gid(), (!metadata.is_symlink()).then(|| Mode::of(metadata)))
    }

    pub fn differing(&self, uid: u32, gid: u32, mode: Option<Mode>) -> Self {
        let unless = |owner: &Option<Owner>, id| owner.as_ref().filter(|owner| owner.id != Some(id)).cloned();
        Self {
            user: unless(&self.user, uid),
            group: unless(&self.group, gid),
            mode: self.mode.filter(|wanted| mode.is_some_and(|mode| mode != *wanted)),
        }
    }

    pub fn is_empty(&self) -> bool {
        self.user.is_none() && self.group.is_none() && self.mode.is_none()
    }

    pub fn record(&self, changes: &Dict) {
        let [user, group] =
            [&self.user, &self.group].map(|owner| owner.as_ref().map(|owner| owner.given.clone()));
        for (key, value) in [("user", user), ("group", group), ("mode", self.mode.map(Value::from))] {
            if let Some(value) = value {
                changes.insert(key, value);
            }
        }
    }

    pub fn attributes(&self) -> Attributes {
        let [uid, gid] = [&self.user, &self.group].map(|owner| owner.as_ref()?.id);
        Attributes { uid, gid, mode: self.mode.map(Mode::bits) }
    }

    pub fn apply(&self, path: &Path, follow: bool) -> Result<()> {
        self.check_accounts()?;
        let Attributes { uid, gid, mut mode } = self.attributes();
        if uid.is_some() || gid.is_some() {
            let before = metadata(path, follow).at(path)?;
            if follow { chown(path, uid, gid) } else { lchown(path, uid, gid) }.at(path)?;
            // A change of owner clears the set-id bits.
            mode = mode.or(Some(Mode::of(&before).0).filter(|bits| bits & 0o6000 != 0));
        }
        mode.map_or(Ok(()), |mode| set_mode(path, Mode(mode), follow))
    }
}

pub fn metadata(path: &Path, follow: bool) -> std::io::Result<Metadata> {
    if follow { fs::metadata(path) } else { fs::symlink_metadata(path) }
}

/// Without `follow`, a link that someone has just put at `path` cannot lead the change elsewhere.
fn set_mode(path: &Path, mode: Mode, follow: bool) -> Result<()> {
    let bits = nix::sys::stat::Mode::from_bits_truncate(mode.0);
    let flag = if follow { FchmodatFlags::FollowSymlink } else { FchmodatFlags::NoFollowSymlink };
    match fchmodat(nix::fcntl::AT_FDCWD, path, bits, flag) {
        Err(Errno::EOPNOTSUPP) if path.is_symlink() => Ok(()),
        // An old C library, or no /proc.
        Err(Errno::EOPNOTSUPP) => fs::set_permissions(path, fs::Permissions::from_mode(mode.0)).at(path),
        other => other.at(path),
    }
}
