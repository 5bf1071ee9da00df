//! Running the host's programs: without a shell, and in the C locale so that their output can be parsed.

use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::time::Duration;

use brine_job::Job;
use brine_os::accounts::{self, User};
use brine_os::process::{Command, Input, Output, which};
use brine_text::codec;
use brine_value::{Args, Dict, Error, FromValue, Result, Value, dict};

use crate::cmd::environment::{self, Variables};
use crate::file::path::At;
use crate::machine::runs_systemd;

/// How often a tool is tried again while another holds its lock. The waits double from two seconds.
const LOCK_RETRIES: u32 = 10;

/// A program, and the package that usually holds it.
#[derive(Clone, Copy)]
pub struct Program(pub &'static str, pub &'static str);

impl Program {
    pub fn is_installed(self) -> bool {
        which(self.0).is_some()
    }

    pub fn path(self) -> Result<PathBuf> {
        let Self(program, package) = self;
        which(program).ok_or_else(|| missing(program, package))
    }

    pub fn tool(self) -> Result<Tool> {
        self.path().map(Tool::new)
    }

    /// Runs it for a job, whatever its exit status.
    pub fn run(self, job: &Job, words: &[&str]) -> Result<Ran> {
        self.tool()?.within(job).args(words).run()
    }
}

fn missing(program: &str, package: &str) -> Error {
    Error::execution(format!("Command '{program}' cannot be found: install {package}"))
}

/// A command line in the making. It runs as the minion does, unless it is `within` a job.
#[derive(Clone, Default)]
#[must_use]
pub struct Tool {
    words: Vec<OsString>,
    job: Option<Job>,
    /// With the variables that the user would have after logging in.
    user: Option<(User, Variables)>,
    variables: Variables,
    folder: Option<PathBuf>,
    input: Input,
    is_merged: bool,
    encoding: Option<String>,
    lock_complaint: Option<&'static str>,
}

impl Tool {
    pub fn new(program: impl AsRef<OsStr>) -> Self {
        Self::default().arg(program)
    }

    /// Takes on the job's variables, `runas` and `umask`.
    pub fn within(self, job: &Job) -> Self {
        Self { job: Some(job.clone()), ..self }
    }

    /// Runs as this user, or else as the job's. The login is done now, once for all copies of the tool.
    pub fn user(self, name: Option<&str>) -> Result<Self> {
        let name = name.or_else(|| self.job.as_ref()?.children().runas.as_deref());
        let Some(name) = name.filter(|name| !name.is_empty()) else { return Ok(self) };
        let (user, mut login) = (environment::find_user(name)?, Variables::default());
        login.log_in(&user, "/bin/sh");
        Ok(Self { user: Some((user, login)), ..self })
    }

    pub fn account(&self) -> Option<&User> {
        self.user.as_ref().map(|(user, _)| user)
    }

    pub fn arg(self, word: impl AsRef<OsStr>) -> Self {
        self.args([word])
    }

    pub fn args(mut self, words: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Self {
        self.words.extend(words.into_iter().map(|word| word.as_ref().to_owned()));
        self
    }

    pub fn flag(self, flag: &str, is_wanted: bool) -> Self {
        self.args(is_wanted.then_some(flag))
    }

    /// Adds the words that are paired with `true`.
    pub fn flags(self, flags: &[(bool, &str)]) -> Self {
        flags.iter().fold(self, |tool, (is_wanted, flag)| tool.flag(flag, *is_wanted))
    }

    pub fn option(self, flag: &str, value: Option<impl ToString>) -> Self {
        self.args(value.into_iter().flat_map(|value| [flag.to_owned(), value.to_string()]))
    }

    /// The last word, which is never taken for an option.
    pub fn operand(self, operand: &str) -> Self {
        self.args(["--", operand])
    }

    pub fn env(mut self, layers: &[Dict]) -> Self {
        layers.iter().for_each(|layer| self.variables.update(layer));
        self
    }

    pub fn cwd(self, folder: &Path) -> Self {
        Self { folder: Some(folder.into()), ..self }
    }

    pub fn input(self, input: impl Into<Vec<u8>>) -> Self {
        Self { input: Input::Bytes(input.into()), ..self }
    }

    /// Whether standard error goes with standard output.
    pub fn merged(self, is_merged: bool) -> Self {
        Self { is_merged, ..self }
    }

    /// What its output is in, if not UTF-8.
    pub fn encoding(self, encoding: Option<String>) -> Self {
        Self { encoding, ..self }
    }

    /// Tries again while standard error holds this text.
    pub fn waiting_out(self, lock_complaint: &'static str) -> Self {
        Self { lock_complaint: Some(lock_complaint), ..self }
    }

    /// Runs it, whatever its exit status, and returns its bytes.
    pub fn raw(mut self) -> Result<Output> {
        if self.user.is_none() {
            self = self.user(None)?;
        }
        let Some((name, arguments)) = self.words.split_first() else {
            return Err(Error::invocation("The command is empty"));
        };
        let name = name.to_string_lossy();
        let program = which(&name).ok_or_else(|| missing(&name, "it first"))?;
        let folder = self.folder.clone().unwrap_or_else(|| match self.job {
            Some(_) => environment::usable_home(self.account()).into(),
            None => ".".into(),
        });
        tracing::info!("Executing command '{name}' in directory '{}'", folder.display());
        let command = Command::new(program)
            .args(arguments)
            .cwd(folder)
            .credentials(environment::credentials(self.account(), None)?)
            .umask(self.job.as_ref().and_then(|job| job.children().umask))
            .env_clear()
            .envs(self.environment().0);
        command.input(self.input).merge_stderr(self.is_merged).run().at(&*name)
    }

    fn environment(&self) -> Variables {
        let mut variables = Variables::default();
        variables.default_to_c_locale();
        variables.add_missing(self.user.iter().flat_map(|(_, login)| login.0.clone()));
        variables.inherit(self.job.as_ref());
        // It would overrule the others.
        variables.0.remove(OsStr::new("LC_ALL"));
        variables.0.extend(self.variables.0.clone());
        variables
    }

    /// Runs it, whatever its exit status.
    pub fn run(self) -> Result<Ran> {
        let once = || Ran::decode(&self.clone().raw()?, self.encoding.as_deref());
        let mut ran = once()?;
        for retry in 1..=LOCK_RETRIES {
            if !self.lock_complaint.is_some_and(|complaint| ran.stderr.contains(complaint)) {
                break;
            }
            tracing::warn!("Waiting for another program's lock: retry {retry} of {LOCK_RETRIES}");
            brine_os::stop::sleep(Duration::from_secs(1 << retry))?;
            ran = once()?;
        }
        Ok(ran)
    }

    /// Runs it outside the minion's own unit, so that it is not cut short if it stops the minion.
    pub fn run_apart(mut self) -> Result<Ran> {
        if let Some(job) = self.job.as_ref().filter(|_| runs_systemd() && accounts::current_uid() == 0)
            && job.call("config.get", Args::new(["systemd.scope"]).with("default", true))?.is_truthy()
        {
            self.words.splice(..0, ["systemd-run", "--scope", "--quiet"].map(OsString::from));
        }
        self.run()
    }

    /// What it prints. A failure is worded by the program itself.
    pub fn output(self) -> Result<String> {
        self.run()?.output()
    }

    pub fn succeed(self) -> Result<()> {
        self.output().map(drop)
    }
}

/// What a program said, without the white space at the end.
#[derive(Default)]
pub struct Ran {
    pub pid: u32,
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
}

impl Ran {
    pub fn decode(output: &Output, encoding: Option<&str>) -> Result<Self> {
        let text = |bytes| {
            let mut text = codec::decode(bytes, encoding.unwrap_or("utf-8"), "replace")?;
            text.truncate(text.trim_end().len());
            Ok::<_, Error>(text)
        };
        Ok(Self {
            pid: output.pid,
            code: output.code,
            stdout: text(&output.stdout)?,
            stderr: text(&output.stderr)?,
        })
    }

    /// Runs a program through `cmd.run_all`, for the functions that pass that their users' `arguments`.
    pub fn through_cmd(job: &Job, words: Vec<String>, arguments: &Dict) -> Result<Self> {
        let args = Args::new([words]).with_all(arguments).with("python_shell", false);
        Ok(Self::from(&job.call("cmd.run_all", args)?.to()?))
    }

    pub fn ok(&self) -> bool {
        self.code == 0
    }

    pub fn failed(&self) -> bool {
        !self.ok()
    }

    pub fn complaint(&self) -> &str {
        if self.stderr.is_empty() { &self.stdout } else { &self.stderr }
    }

    /// What it printed, or its complaint as an error.
    pub fn output(self) -> Result<String> {
        match self.complaint() {
            _ if self.ok() => Ok(self.stdout),
            "" => Err(Error::execution(format!("exit status {}", self.code))),
            complaint => Err(Error::execution(complaint)),
        }
    }
}

/// As `cmd.run_all` gives it.
impl From<Ran> for Dict {
    fn from(Ran { pid, code, stdout, stderr }: Ran) -> Self {
        dict! { "pid" => pid, "retcode" => code, "stdout" => stdout, "stderr" => stderr }
    }
}

impl From<&Dict> for Ran {
    fn from(ran: &Dict) -> Self {
        let text = |stream| ran.get_str(stream).unwrap_or_default().to_string();
        let number = |name| ran.get(name).and_then(|number| number.as_i64()).unwrap_or_default();
        Self {
            pid: number("pid").try_into().unwrap_or_default(),
            code: number("retcode").try_into().unwrap_or(1),
            stdout: text("stdout"),
            stderr: text("stderr"),
        }
    }
}

fn words_of(program: &str, arguments: &[&str]) -> Result<Vec<String>> {
    let missing = || Error::execution(format!("The '{program}' binary was not found in $PATH."));
    let path = which(program).ok_or_else(missing)?.to_string_lossy().into_owned();
    Ok([path].into_iter().chain(arguments.iter().map(|&word| word.to_owned())).collect())
}

/// Runs a program whose failure is the job's: it is logged, and sets the job's retcode.
pub fn run(job: &Job, program: &str, arguments: &[&str]) -> Result<Ran> {
    Ran::through_cmd(job, words_of(program, arguments)?, &Dict::new())
}

/// As [`run`], where a failure is an answer.
pub fn ask(job: &Job, program: &str, arguments: &[&str]) -> Result<Ran> {
    Ran::through_cmd(job, words_of(program, arguments)?, &dict! { "ignore_retcode" => true })
}

/// As [`run`], returning all that the program printed on either stream.
pub fn printed(job: &Job, program: &str, arguments: &[&str]) -> Result<String> {
    Ok(Ran::through_cmd(job, words_of(program, arguments)?, &dict! { "redirect_stderr" => true })?.stdout)
}

/// An argument that no program can take for an option.
pub struct Operand(pub String);

impl FromValue for Operand {
    fn from_value(value: Value) -> Result<Self> {
        match String::from_value(value)? {
            text if text.starts_with('-') => {
                Err(Error::invocation(format!("'{text}' cannot start with '-'")))
            }
            text => Ok(Self(text)),
        }
    }
}

/// For the functions that answer `False` where a program refuses. The cause goes to the log.
pub fn succeeded(outcome: Result<()>) -> bool {
    outcome.inspect_err(|error| tracing::error!("{}", error.message)).is_ok()
}

/// Salt's line for a failure, and below it the cause.
pub fn failed(summary: impl std::fmt::Display, cause: &Error) -> Error {
    Error::execution(format!("{summary}\n{}", cause.message))
}
