//! Running the programs that keep accounts, their keys and their crontabs.

use brine_os::process::{Command, Output, which};
use brine_value::{Error, Result};

use crate::file::path::At;

pub struct Tool {
    program: &'static str,
    command: Command,
}

impl Tool {
    /// Fails, naming `package`, if the program is not installed.
    pub fn new(program: &'static str, package: &str) -> Result<Self> {
        let missing = || Error::execution(format!("Command '{program}' cannot be found: install {package}"));
        Ok(Self { program, command: Command::new(which(program).ok_or_else(missing)?).env("LC_ALL", "C") })
    }

    pub fn with(self, change: impl FnOnce(Command) -> Command) -> Self {
        Self { command: change(self.command), ..self }
    }

    pub fn flag(self, flag: &str, is_wanted: bool) -> Self {
        self.with(|command| command.args(is_wanted.then_some(flag)))
    }

    pub fn option(self, flag: &str, value: Option<impl ToString>) -> Self {
        let words = value.map(|value| [flag.to_owned(), value.to_string()]);
        self.with(|command| command.args(words.into_iter().flatten()))
    }

    /// The last word, which is never taken for an option.
    pub fn operand(self, operand: &str) -> Self {
        self.with(|command| command.args(["--", operand]))
    }

    /// Runs it, whatever its exit status.
    pub fn output(self) -> Result<Output> {
        self.command.run().at(self.program)
    }

    /// Runs it. A failure is worded by the program itself.
    pub fn run(self) -> Result<()> {
        check(&self.output()?)
    }
}

pub fn check(output: &Output) -> Result<()> {
    match complaint(output) {
        _ if output.success() => Ok(()),
        said if said.is_empty() => Err(Error::execution(format!("exit status {}", output.code))),
        said => Err(Error::execution(said)),
    }
}

pub fn complaint(output: &Output) -> String {
    String::from_utf8_lossy(&output.stderr).trim_end().to_owned()
}

/// For the functions that answer `False` where a program refuses. The cause goes to the log.
pub fn succeeded(outcome: Result<()>) -> bool {
    outcome.inspect_err(|error| tracing::error!("{}", error.message)).is_ok()
}

/// Salt's line for a failure, and below it the cause.
pub fn failed(summary: impl std::fmt::Display, cause: &Error) -> Error {
    Error::execution(format!("{summary}\n{}", cause.message))
}
