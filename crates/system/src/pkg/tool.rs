//! Running the package tools, through `cmd` so that the job's environment applies.

use std::path::Path;
use std::time::Duration;

use brine_job::Job;
use brine_os::{accounts, process};
use brine_value::{Args, Dict, Error, Result, dict};

/// How often a tool is tried again while another holds its lock. The waits double from two seconds.
const LOCK_RETRIES: u32 = 10;

pub struct Ran {
    pub code: i64,
    pub stdout: String,
    pub stderr: String,
    /// As `cmd.run_all` gives it.
    pub whole: Dict,
}

impl Ran {
    pub fn failed(&self) -> bool {
        self.code != 0
    }

    pub fn complaint(&self) -> &str {
        if self.stderr.is_empty() { &self.stdout } else { &self.stderr }
    }

    /// What it printed, or its complaint as an error.
    pub fn output(self) -> Result<String> {
        if self.failed() { Err(Error::execution(self.complaint())) } else { Ok(self.stdout) }
    }
}

pub struct Tool<'a> {
    job: &'a Job,
    words: Vec<String>,
    environment: Dict,
    input: Option<String>,
}

impl<'a> Tool<'a> {
    pub fn new(job: &'a Job, words: &[&str]) -> Self {
        let environment = dict! {
            "APT_LISTBUGS_FRONTEND" => "none",
            "APT_LISTCHANGES_FRONTEND" => "none",
            "DEBIAN_FRONTEND" => "noninteractive",
            "UCF_FORCE_CONFFOLD" => "1",
        };
        Self { job, words: Vec::new(), environment, input: None }.args(words)
    }

    pub fn args(mut self, words: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
        self.words.extend(words.into_iter().map(|word| word.as_ref().to_owned()));
        self
    }

    /// Adds the words that are paired with `true`.
    pub fn flags(self, flags: &[(bool, &str)]) -> Self {
        self.args(flags.iter().filter(|(is_on, _)| *is_on).map(|(_, flag)| flag))
    }

    pub fn path(self, path: &Path) -> Self {
        self.args([path.to_string_lossy()])
    }

    pub fn env(self, variables: &[Dict]) -> Self {
        variables.iter().for_each(|variables| self.environment.update(variables));
        self
    }

    pub fn input(self, input: impl Into<String>) -> Self {
        Self { input: Some(input.into()), ..self }
    }

    /// Runs outside the minion's own unit, so that a package that restarts the minion is not cut short.
    pub fn run_apart(mut self) -> Result<Ran> {
        let is_possible = Path::new("/run/systemd/system").is_dir() && accounts::current_uid() == 0;
        let setting = || self.job.call("config.get", Args::new(["systemd.scope"]).with("default", true));
        if is_possible && setting()?.is_truthy() {
            self.words.splice(0..0, ["systemd-run", "--scope", "--quiet"].map(str::to_owned));
        }
        self.run()
    }

    pub fn run(self) -> Result<Ran> {
        if let Some(program) = self.words.first().filter(|program| process::which(program).is_none()) {
            return Err(Error::execution(format!("The program '{program}' is needed. Install it first.")));
        }
        let mut ran = self.once()?;
        for retry in 1..=LOCK_RETRIES {
            if !ran.stderr.contains("Could not get lock") {
                break;
            }
            tracing::warn!("Waiting for the package manager's lock: retry {retry} of {LOCK_RETRIES}");
            brine_os::stop::sleep(Duration::from_secs(1 << retry))?;
            ran = self.once()?;
        }
        Ok(ran)
    }

    fn once(&self) -> Result<Ran> {
        let args = Args::new([self.words.clone()])
            .with("python_shell", false)
            .with("ignore_retcode", true)
            .with("output_loglevel", if self.input.is_some() { "quiet" } else { "trace" })
            .with("env", &self.environment)
            .with("stdin", self.input.clone())
            .with("stdin_raw_newlines", true);
        let whole: Dict = self.job.call("cmd.run_all", args)?.to()?;
        let text = |stream: &str| whole.get(stream).unwrap_or_default().to_string();
        let (stdout, stderr) = (text("stdout"), text("stderr"));
        let code = whole.get("retcode").and_then(|code| code.as_i64()).unwrap_or(1);
        Ok(Ran { code, stdout, stderr, whole })
    }
}

/// Refuses a name that a tool would take for an option, or for two lines of its input.
pub fn check_name(name: &str) -> Result<&str> {
    if name.starts_with('-') || name.contains(['\n', '\r']) {
        return Err(Error::invocation(format!(
            "'{name}' is not a valid name: it starts with '-' or holds a line break"
        )));
    }
    Ok(name)
}

pub fn check_names(names: &[String]) -> Result<&[String]> {
    names.iter().try_for_each(|name| check_name(name).map(drop)).map(|()| names)
}
