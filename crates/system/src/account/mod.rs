//! `user`, `group` and `shadow`: the host's accounts.

mod functions;
mod group;
mod shadow;

mod user;

use std::os::unix::fs::MetadataExt;
use std::path::Path;

use brine_job::{Job, Lull};
use brine_os::accounts::{Group, User};
use brine_os::process;
use brine_value::{Dict, Result, Str, Value};
use foldhash::HashMap;
use parking_lot::Mutex;

pub use self::functions::list_users;
use crate::tool::{Program, Tool};

/// Past this many names, a job forgets those that it has looked up.
const MAX_REMEMBERED: usize = 1024;

#[derive(Clone, Copy)]
pub enum Database {
    Users,
    Groups,
}

/// The ids that a job has found, by database.
#[derive(Default)]
struct Remembered([Mutex<Ids>; 2]);

#[derive(Default)]
struct Ids {
    valid_at: Option<Version>,
    /// Begun when the version was last looked at.
    checked: Option<Lull>,
    by_name: HashMap<Str, u32>,
    /// Of users: each one's own group.
    gids: HashMap<u32, u32>,
    names: HashMap<u32, Value>,
}

/// Moves when the database's file changes, and whenever a child process ends, since that may have
/// changed a directory service.
#[derive(PartialEq, Eq)]
struct Version {
    children_ended: u64,
    file: (u64, u64, i64, i64),
}

impl Database {
    fn file(self) -> &'static str {
        match self {
            Self::Users => "/etc/passwd",
            Self::Groups => "/etc/group",
        }
    }

    /// A number stands for itself. A name that is not found is asked for again the next time.
    pub fn id(self, job: &Job, given: &Value) -> Option<u32> {
        let Some(name) = given.to_str() else {
            return given.as_i64().and_then(|id| u32::try_from(id).ok());
        };
        self.remembering(job, |ids| {
            ids.by_name.get(&name).copied().or_else(|| {
                let id = match self {
                    Self::Users => User::by_name(&name)?.uid,
                    Self::Groups => Group::by_name(&name)?.gid,
                };
                ids.by_name.insert(name, id);
                Some(id)
            })
        })
    }

    /// The name and id of a user's own group. Root's stands in if the user has no account.
    pub fn group_of(job: &Job, uid: Option<u32>) -> (Value, u32) {
        let of = |uid| {
            Self::Users.remembering(job, |ids| match ids.gids.get(&uid) {
                Some(gid) => Some(*gid),
                None => Some(*ids.gids.entry(uid).or_insert(User::by_id(uid)?.gid)),
            })
        };
        let gid = uid.and_then(of).unwrap_or(0);
        let name = |ids: &mut Ids| ids.names.entry(gid).or_insert_with(|| Self::Groups.name(gid)).clone();
        (Self::Groups.remembering(job, name), gid)
    }

    /// Lends what the job has found, less whatever may have changed since.
    fn remembering<T>(self, job: &Job, look: impl FnOnce(&mut Ids) -> T) -> T {
        let remembered = job.context::<Remembered>();
        let mut ids = remembered.0[self as usize].lock();
        let is_full = ids.by_name.len() + ids.gids.len() + ids.names.len() >= MAX_REMEMBERED;
        if is_full || !ids.checked.is_some_and(|lull| lull.lasts(job)) {
            let (checked, version) = (Some(Lull::begin(job)), self.version());
            if is_full || version.is_none() || ids.valid_at != version {
                *ids = Ids { valid_at: version, ..Ids::default() };
            }
            ids.checked = checked;
        }
        look(&mut ids)
    }

    /// The account's name, or the number if it has none.
    pub fn name(self, id: u32) -> Value {
        let name = match self {
            Self::Users => User::by_id(id).map(|user| user.name),
            Self::Groups => Group::by_id(id).map(|group| group.name),
        };
        name.map_or(id.into(), Value::from)
    }

    fn version(self) -> Option<Version> {
        let file = std::fs::metadata(self.file()).ok()?;
        Some(Version {
            children_ended: process::ended(),
            file: (file.ino(), file.size(), file.ctime(), file.ctime_nsec()),
        })
    }
}

/// A program of the shadow suite, working on the accounts under `root`.
fn suite(program: &'static str, root: Option<&Path>) -> Result<Tool> {
    let tool = Program(program, "passwd (Debian) or shadow-utils (Red Hat)").tool()?;
    Ok(tool.option("--root", root.map(Path::display)))
}

/// With `local`, accounts are read from the files, and directory services are passed by.
fn files_only(local: bool) -> Option<&'static Path> {
    local.then(|| Path::new("/"))
}

/// A uid or gid. Trees write `''` for none.
fn numeric_id(given: Option<&Value>) -> Result<Option<u32>> {
    given.filter(|given| given.as_str() != Some("") && given.as_bool().is_none()).map(Value::to).transpose()
}

/// The lines in which a dry run lists what differs.
fn listed(changes: &Dict) -> String {
    changes.entries().iter().map(|(key, value)| format!("{key}: {value}\n")).collect()
}
