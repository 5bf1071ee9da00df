//! What a Brine master tells its clients of one minion.

use brine_value::{FromValue, Result, Value};

/// From least to most alive.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Standing {
    Offline,
    /// It may be a Salt minion, of which only a job can tell.
    Plain,
    /// It has not acknowledged the job.
    Untaken,
    /// It has not answered the call.
    Quiet,
    /// It has a line, and no call was asked about.
    Connected,
    /// It has answered the call, and did not have the job then.
    Idle,
    Running,
}

const NAMES: [(Standing, &str); 7] = [
    (Standing::Offline, "offline"),
    (Standing::Plain, "plain"),
    (Standing::Untaken, "untaken"),
    (Standing::Quiet, "quiet"),
    (Standing::Connected, "connected"),
    (Standing::Idle, "idle"),
    (Standing::Running, "running"),
];

impl From<Standing> for Value {
    fn from(standing: Standing) -> Self {
        NAMES.iter().find(|(known, _)| *known == standing).map(|(_, name)| *name).into()
    }
}

impl FromValue for Standing {
    fn from_value(value: Value) -> Result<Self> {
        let found = NAMES.iter().find(|(_, name)| value.as_str() == Some(name));
        found.map(|(standing, _)| *standing).ok_or_else(|| value.expected("how a minion stands"))
    }
}
