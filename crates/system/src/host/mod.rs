//! What the subjects that configure the host itself share: its programs, its settings files and its family.

use std::path::{Path, PathBuf};

use brine_job::Job;
use brine_os::process::which;
use brine_state::{Plan, Report};
use brine_value::{Args, Dict, Error, Result};

/// A program, and the package that usually holds it.
#[derive(Clone, Copy)]
pub struct Program(pub &'static str, pub &'static str);

pub struct Ran {
    pub ok: bool,
    pub stdout: String,
    pub stderr: String,
}

impl Ran {
    /// What it printed, or as the error what it complained of.
    pub fn checked(self) -> Result<String> {
        match self {
            Self { ok: true, stdout, .. } => Ok(stdout),
            Self { stdout, stderr, .. } => {
                Err(Error::execution(if stderr.is_empty() { stdout } else { stderr }))
            }
        }
    }
}

impl Program {
    pub fn is_installed(self) -> bool {
        which(self.0).is_some()
    }

    pub fn path(self) -> Result<PathBuf> {
        let Self(program, package) = self;
        which(program).ok_or_else(|| {
            Error::execution(format!("Command '{program}' cannot be found. Install the {package} package."))
        })
    }

    pub fn run(self, job: &Job, words: &[&str]) -> Result<Ran> {
        run_as(job, None, &self.path()?, words)
    }
}

/// Runs a program without a shell, in the C locale and the job's environment.
pub fn run_as(job: &Job, user: Option<&str>, program: &Path, words: &[&str]) -> Result<Ran> {
    let program = program.to_string_lossy();
    let line = [&[&*program], words].concat();
    let args = Args::new([line]).with("python_shell", false).with("ignore_retcode", true).with("runas", user);
    let ran = job.with_own_retcode().call("cmd.run_all", args)?;
    let text = |stream| ran.get(stream).unwrap_or_default().to_string();
    let ok = ran.get("retcode").and_then(|code| code.as_i64()) == Some(0);
    Ok(Ran { ok, stdout: text("stdout"), stderr: text("stderr") })
}

/// Refuses a name that a program would take for an option, or that would be several lines of a file.
pub fn plain<'a>(what: &str, name: &'a str) -> Result<&'a str> {
    if name.is_empty() || name.starts_with('-') || name.contains(char::is_control) {
        return Err(Error::invocation(format!("'{}' is not a valid {what}", name.escape_debug())));
    }
    Ok(name)
}

pub fn grain(job: &Job, name: &str) -> String {
    job.grains().get(name).unwrap_or_default().to_string()
}

pub fn runs_systemd() -> bool {
    Path::new("/run/systemd/system").is_dir()
}

/// The names in a folder, which need not exist.
pub fn names_in(folder: impl AsRef<Path>) -> Vec<String> {
    let entries = std::fs::read_dir(folder).into_iter().flatten().flatten();
    entries.filter_map(|entry| entry.file_name().into_string().ok()).collect()
}

pub fn settled<Step>(comment: impl Into<String>) -> Plan<Step> {
    Plan::settled(Report::success(comment))
}

/// One step, with what a dry run says of it and what a real run says once it is taken.
pub fn one_step<Step>(step: Step, preview: impl Into<String>, report: Report) -> Plan<Step> {
    Plan { steps: vec![step], preview: Report::pending(preview), report }
}

/// For a plan whose report already holds its one step's changes: takes them back if the step failed.
pub fn or_unchanged<T>(outcome: Result<T>, report: &mut Report) -> Result<()> {
    outcome.map(drop).inspect_err(|_| report.changes = Dict::new())
}
