//! Paths on the device, what is at them, and who may use it.

use std::fmt;

use brine_job::{Job, Parameters};
use brine_value::{Dict, Error, FromValue, Result, Value};

use super::{quote, text};
use crate::file::permissions::Mode;

/// An absolute path on the device.
pub struct Path(pub String);

impl FromValue for Path {
    fn from_value(value: Value) -> Result<Self> {
        match String::from_value(value)? {
            path if path.starts_with('/') => Ok(Self(path)),
            path => Err(Error::invocation(format!("Specified file {path} is not an absolute path"))),
        }
    }
}

impl fmt::Display for Path {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl Path {
    /// As a word of a script. A final slash would make a link stand for its target.
    pub fn word(&self) -> String {
        quote(Some(self.0.trim_end_matches('/')).filter(|path| !path.is_empty()).unwrap_or("/"))
    }

    pub fn parent(&self) -> Self {
        Self(
            std::path::Path::new(&self.0)
                .parent()
                .map_or_else(|| "/".into(), |path| path.display().to_string()),
        )
    }

    /// With `follow`, what a link points to.
    pub fn entry(&self, job: &Job, follow: bool) -> Result<Option<Entry>> {
        let script = format!(
            "found=$(stat {} -c '%f:%u:%U:%g:%G' {} 2>&1) && echo \"$found\" || case $found in \
             *'No such file or directory'|*'Not a directory') ;; *) echo \"$found\" >&2; exit 1 ;; esac",
            if follow { "-L" } else { "" },
            self.word()
        );
        let line = text(job, &script, &[])?;
        let odd = || Error::execution(format!("The device's stat said {line:?} of {self}"));
        match line.split(':').collect::<Vec<_>>()[..] {
            [""] => Ok(None),
            [bits, uid, user, gid, group] => Ok(Some(Entry {
                bits: u32::from_str_radix(bits, 16).map_err(|_| odd())?,
                user: [uid, user].map(String::from),
                group: [gid, group].map(String::from),
            })),
            _ => Err(odd()),
        }
    }
}

pub struct Entry {
    bits: u32,
    /// Each is the number, then the name.
    pub user: [String; 2],
    pub group: [String; 2],
}

impl Entry {
    pub fn is_file(&self) -> bool {
        self.bits & 0o170_000 == 0o100_000
    }

    pub fn is_dir(&self) -> bool {
        self.bits & 0o170_000 == 0o040_000
    }

    pub fn is_link(&self) -> bool {
        self.bits & 0o170_000 == 0o120_000
    }

    pub fn mode(&self) -> Mode {
        Mode::new(self.bits)
    }
}

/// The accounts are the device's, so they stay as they were written. `None` leaves that part as it is.
#[derive(Clone, Parameters)]
pub struct Access {
    pub user: Option<String>,
    pub group: Option<String>,
    pub mode: Option<Mode>,
}

impl Access {
    /// The parts that `entry` lacks.
    pub fn drift(&self, entry: &Entry) -> Self {
        Self {
            user: self.user.clone().filter(|user| !entry.user.contains(user)),
            group: self.group.clone().filter(|group| !entry.group.contains(group)),
            mode: self.mode.filter(|mode| *mode != entry.mode()),
        }
    }

    /// With the parts that are not set taken from `entry`.
    pub fn over(&self, entry: &Entry) -> Self {
        Self {
            user: self.user.clone().or_else(|| Some(entry.user[0].clone())),
            group: self.group.clone().or_else(|| Some(entry.group[0].clone())),
            mode: self.mode.or(Some(entry.mode())),
        }
    }

    pub fn changes(&self) -> Dict {
        let mode = self.mode.map(|mode| mode.to_string());
        let parts = [("user", self.user.clone()), ("group", self.group.clone()), ("mode", mode)];
        parts.into_iter().filter_map(|(name, value)| Some((name, value?))).collect()
    }

    /// Commands that give it to the file that `word` names. The mode is last, as `chown` clears setuid.
    pub fn script(&self, word: &str) -> String {
        let user = self.user.as_ref().map(|user| format!("chown -- {} {word}; ", quote(user)));
        let group = self.group.as_ref().map(|group| format!("chgrp -- {} {word}; ", quote(group)));
        // With fewer than five digits, a folder keeps its setgid bit.
        let mode = self.mode.map(|mode| format!("chmod 0{mode} {word}; "));
        [user, group, mode].into_iter().flatten().collect()
    }

    /// Commands that make a folder and its missing parents, each with this access.
    pub fn make_folders(&self, folder: &Path) -> String {
        let permit = self.script("\"$1\"");
        format!(
            "folders() {{ if [ ! -d \"$1\" ]; then folders \"$(dirname \"$1\")\"; mkdir \"$1\"; {permit}fi; }}; folders {}; ",
            folder.word()
        )
    }
}
