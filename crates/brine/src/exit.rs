//! How a command ends.

use std::io::Write;

/// The exit code of a command that ran, or why it could not.
pub type Status = Result<u8, Stop>;

/// A last message for stderr, and an exit code.
pub struct Stop {
    code: u8,
    message: String,
    /// The answer of a command that was only asked for its flags.
    pub definition: Option<Box<clap::Command>>,
}

impl Stop {
    pub fn new(code: u8, message: impl Into<String>) -> Self {
        Self { code, message: message.into(), definition: None }
    }

    /// A wrong command line or configuration.
    pub fn usage(message: impl Into<String>) -> Self {
        Self::new(64, message)
    }

    pub fn describing(definition: clap::Command) -> Self {
        Self { definition: Some(Box::new(definition)), ..Self::new(0, "") }
    }

    pub fn report(self) -> u8 {
        if !self.message.is_empty() {
            let _ = writeln!(std::io::stderr(), "{}", self.message.trim_end_matches('\n'));
        }
        self.code
    }
}

impl From<brine_value::Error> for Stop {
    fn from(error: brine_value::Error) -> Self {
        Self::new(1, error.message)
    }
}

/// A job's retcode as an exit code. A failure never wraps round to zero.
pub fn code_of(retcode: i64) -> u8 {
    if retcode == 0 { 0 } else { (retcode as u8).max(1) }
}
