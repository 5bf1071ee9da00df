//! Names that may become part of a path. Each is checked once, where it arrives.

use std::fmt;
use std::ops::Deref;
use std::sync::atomic::{AtomicI64, Ordering};

use brine_value::{Error, FromValue, Result, Str, Value};

macro_rules! name {
    ($(#[$doc:meta])* $name:ident, $what:literal, $allows:expr) => {
        $(#[$doc])*
        #[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub struct $name(Str);

        impl $name {
            pub fn new(text: &str) -> Result<Self> {
                check(text, $what, $allows).map(|()| Self(text.into()))
            }

            pub fn as_str(&self) -> &str {
                &self.0
            }
        }

        impl Deref for $name {
            type Target = str;

            fn deref(&self) -> &str {
                &self.0
            }
        }

        impl std::borrow::Borrow<str> for $name {
            fn borrow(&self) -> &str {
                &self.0
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.pad(&self.0)
            }
        }

        impl FromValue for $name {
            fn from_value(value: Value) -> Result<Self> {
                Self::new(&Str::from_value(value)?)
            }
        }

        impl From<&$name> for Value {
            fn from(name: &$name) -> Self {
                Self::Str(name.0.clone())
            }
        }

        impl From<$name> for Value {
            fn from(name: $name) -> Self {
                Self::Str(name.0)
            }
        }
    };
}

name! {
    /// A minion's id. It is one safe file name.
    MinionId, "minion id", |c| !matches!(c, '/' | '\\')
}

name! {
    /// A job's id. It is one safe file name and one part of an event tag.
    Jid, "job id", |c| c.is_ascii_alphanumeric() || matches!(c, '_' | '-')
}

name! {
    /// A file server or pillar environment. Like a git branch it may hold slashes, but it is always
    /// a relative path that stays below its folder.
    SaltEnv, "environment name", |c| c != '\\'
}

fn check(text: &str, what: &str, allows: fn(char) -> bool) -> Result<()> {
    const LONGEST: usize = 255;
    let problem = if text.len() > LONGEST {
        format!("it is longer than {LONGEST} bytes")
    } else if let Some(c) = text.chars().find(|c| c.is_control() || !allows(*c)) {
        format!("it holds the character {c:?}")
    } else if text.split('/').any(|part| matches!(part, "" | "." | "..")) {
        "it is empty or names a folder".to_owned()
    } else {
        return Ok(());
    };
    let shown = &text[..text.floor_char_boundary(64)];
    Err(Error::value_error(format!("{shown:?} is not a valid {what}: {problem}")))
}

impl SaltEnv {
    pub fn base() -> Self {
        Self("base".into())
    }
}

impl Jid {
    /// The id that Salt gives a job made at this moment: UTC, to the microsecond.
    pub fn at(moment: jiff::Timestamp) -> Self {
        Self(moment.strftime("%Y%m%d%H%M%S%6f").to_string().into())
    }

    pub fn now() -> Self {
        // Threads that ask in the same microsecond must not get the same id.
        static LATEST: AtomicI64 = AtomicI64::new(0);
        let now = jiff::Timestamp::now();
        LATEST.fetch_max(now.as_microsecond(), Ordering::Relaxed);
        Self::at(jiff::Timestamp::from_microsecond(LATEST.fetch_add(1, Ordering::Relaxed)).unwrap_or(now))
    }

    /// When the job was made, if its id says.
    pub fn time(&self) -> Option<jiff::civil::DateTime> {
        let (seconds, micros) = self.get(..20)?.split_at(14);
        jiff::civil::DateTime::strptime("%Y%m%d%H%M%S%.f", format!("{seconds}.{micros}")).ok()
    }
}
