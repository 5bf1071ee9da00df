//! The one way that every `cmd` function starts its command.

use std::path::Path;
use std::time::Duration;

use brine_config::{SaltEnv, opt};
use brine_job::{Job, Parameters, PillarRequest};
use brine_os::accounts::User;
use brine_os::process::{self, Command, Input, Output};
use brine_text::{fnmatch, shell};
use brine_value::{Dict, Error, FromValue, Result, Value, dict};

use super::environment::{self, Variables};
use super::outcome::{Outcome, Reading};
use crate::arguments::{texts, warn_of_unused};
use crate::remote::{self, quote};

pub enum CommandLine {
    Text(String),
    Words(Vec<String>),
}

impl FromValue for CommandLine {
    fn from_value(value: Value) -> Result<Self> {
        match value {
            Value::List(_) | Value::Tuple(_) => Ok(Self::Words(texts(&value))),
            _ => value.to().map(Self::Text),
        }
    }
}

impl CommandLine {
    pub fn joined(&self) -> String {
        match self {
            Self::Text(text) => text.clone(),
            Self::Words(words) => words.join(" "),
        }
    }

    fn program(&self) -> &str {
        match self {
            Self::Text(text) => text.split_whitespace().next(),
            Self::Words(words) => words.first().map(String::as_str),
        }
        .unwrap_or_default()
    }

    fn words(&self) -> Vec<String> {
        match self {
            Self::Text(text) => vec![text.clone()],
            Self::Words(words) => words.clone(),
        }
    }

    /// As errors quote it.
    fn shown(&self) -> String {
        match self {
            Self::Text(text) => text.clone(),
            Self::Words(words) => Value::from(words.clone()).repr(),
        }
    }
}

/// The arguments that the `cmd` functions share.
#[derive(Parameters)]
pub struct Launch {
    pub cwd: Option<String>,
    stdin: Option<Value>,
    pub runas: Option<String>,
    pub group: Option<String>,
    shell: Option<String>,
    pub python_shell: Option<bool>,
    env: Option<Variables>,
    #[default(false)]
    clean_env: bool,
    pub template: Option<String>,
    umask: Option<String>,
    #[flatten]
    pub reading: Reading,
    timeout: Option<Value>,
    #[default(true)]
    reset_system_locale: bool,
    pub saltenv: Option<SaltEnv>,
    #[default(false)]
    use_vt: bool,
    pub redirect_stderr: Option<bool>,
    #[default(false)]
    pub bg: bool,
    prepend_path: Option<String>,
    #[default(false)]
    stdin_raw_newlines: bool,
    pillarenv: Option<SaltEnv>,
    pillar: Option<Dict>,
    /// Only Windows needs one.
    _password: Option<Value>,
    #[kwargs]
    pub other: Dict,
}

impl Launch {
    /// Sends standard error to standard output unless the caller said otherwise.
    pub fn merged(self) -> Self {
        Self { redirect_stderr: self.redirect_stderr.or(Some(true)), ..self }
    }

    pub fn user_name<'a>(&'a self, job: &'a Job) -> Option<&'a str> {
        self.runas.as_deref().or(job.children().runas.as_deref()).filter(|name| !name.is_empty())
    }

    pub fn user(&self, job: &Job) -> Result<Option<User>> {
        self.user_name(job).map(environment::find_user).transpose()
    }

    pub fn env(&self, job: &Job) -> Result<SaltEnv> {
        self.saltenv.clone().map_or_else(|| crate::source::default_env(job), Ok)
    }

    /// The job with the pillar that this call's templates see.
    pub fn template_job(&self, job: &Job) -> Result<Job> {
        if self.pillarenv.is_none() && self.pillar.is_none() {
            return Ok(job.clone());
        }
        let overrides = self.pillar.clone().unwrap_or_default();
        let request =
            PillarRequest { pillarenv: self.pillarenv.clone(), overrides, ..PillarRequest::default() };
        Ok(job.with_identity(job.identity().with_pillar(&job.uplink().pillar(job.identity(), &request)?)))
    }

    /// Runs the command, logs it and sets the job's exit status.
    pub fn run(mut self, job: &Job, line: CommandLine) -> Result<Outcome> {
        warn_of_unused("cmd", &self.other);
        let mut line = self.render(job, line)?;
        if !job.is_nested() {
            check_permitted(job, &line)?;
        }
        let in_shell = self.wants_shell(job);
        if let (CommandLine::Text(text), false) = (&line, in_shell) {
            line = CommandLine::Words(shell::split(text)?);
        }
        let outcome = self.execute(job, &line, in_shell)?;
        self.reading.log(line.program(), &outcome);
        if !job.is_nested() {
            job.set_retcode(outcome.retcode.filter(|_| !self.reading.ignore_retcode).unwrap_or_default());
        }
        Ok(if self.reading.hide_output {
            Outcome { pid: outcome.pid, retcode: outcome.retcode, ..Outcome::default() }
        } else {
            outcome
        })
    }

    /// A person's own command gets a shell; one that a template or a module put together does not.
    pub fn wants_shell(&self, job: &Job) -> bool {
        let by_default = || !job.is_nested() || job.options().get(opt::CMD_SAFE) == Some(false);
        self.use_vt || self.python_shell.unwrap_or_else(by_default)
    }

    fn render(&mut self, job: &Job, line: CommandLine) -> Result<CommandLine> {
        let Some(engine) = self.template.take().filter(|engine| !engine.is_empty() && engine != "False")
        else {
            return Ok(line);
        };
        let (job, env) = (self.template_job(job)?, self.env(job)?);
        let render = |text: &String| {
            let rendered = job.renderer().template(&engine, "<command>", text.as_bytes(), &env, &Dict::new());
            rendered.map(|bytes| String::from_utf8_lossy(&bytes).into_owned())
        };
        self.cwd = self.cwd.as_ref().map(render).transpose()?;
        Ok(match &line {
            CommandLine::Text(text) => CommandLine::Text(render(text)?),
            CommandLine::Words(words) => CommandLine::Words(words.iter().map(render).collect::<Result<_>>()?),
        })
    }

    fn execute(&self, job: &Job, line: &CommandLine, in_shell: bool) -> Result<Outcome> {
        if remote::is_in_use(job) {
            return self.execute_on_device(job, line, in_shell);
        }
        let (shell, user) = (self.shell()?, self.user(job)?);
        let cwd = self.folder(user.as_ref())?;
        let mut words = line.words();
        if in_shell {
            words.splice(..0, [shell.clone(), "-c".to_owned()]);
        }
        let (program, arguments) =
            words.split_first().ok_or_else(|| Error::invocation("The command is empty"))?;
        let group = self.group.as_deref().filter(|group| !group.is_empty());
        let command = Command::new(program)
            .args(arguments)
            .cwd(&cwd)
            .credentials(environment::credentials(user.as_ref(), group)?)
            .umask(self.umask()?.or(job.children().umask))
            .timeout(self.timeout()?)
            .env_clear()
            .envs(self.variables(job, user.as_ref(), &shell).0);
        if self.reading.log_level().is_some() {
            let user = user.map(|user| format!("as user '{}' ", user.name)).unwrap_or_default();
            tracing::info!("Executing command '{}' {user}in directory '{cwd}'", line.program());
        }
        let cannot_start = |error| self.cannot_start(line, &cwd, in_shell, &Error::io(&error, program));
        if self.bg {
            return Ok(Outcome { pid: command.background().map_err(cannot_start)?, ..Outcome::default() });
        }
        let command = command.input(self.input()).merge_stderr(self.redirect_stderr == Some(true));
        self.outcome(line, command.run().map_err(cannot_start)?)
    }

    /// Nothing of this host's, such as its environment or its accounts, has a part in it.
    fn execute_on_device(&self, job: &Job, line: &CommandLine, in_shell: bool) -> Result<Outcome> {
        let has_group = self.group.as_ref().is_some_and(|name| !name.is_empty());
        let lacking = [("group", has_group), ("clean_env", self.clean_env)];
        if let Some((name, _)) = lacking.into_iter().find(|(_, is_asked)| *is_asked) {
            return Err(remote::unsupported(name));
        }
        let mut words = line.words();
        if in_shell {
            let shell = self.shell.clone().filter(|shell| !shell.is_empty());
            words.splice(..0, [shell.unwrap_or_else(|| "/bin/sh".into()), "-c".to_owned()]);
        }
        if words.is_empty() {
            return Err(Error::invocation("The command is empty"));
        }
        let mut variables = self.env.clone().unwrap_or_default();
        if self.reset_system_locale {
            variables.default_to_c_locale();
        }
        let mut steps = Vec::from_iter((self.redirect_stderr == Some(true)).then(|| "exec 2>&1".to_owned()));
        steps
            .extend(self.cwd.iter().filter(|cwd| !cwd.is_empty()).map(|cwd| format!("cd -- {}", quote(cwd))));
        steps.extend(self.umask()?.map(|mask| format!("umask {mask:o}")));
        let timeout = self.timeout()?;
        // Ending `ssh` does not end the command.
        steps.push(timeout.map_or_else(|| "set --".to_owned(), |time| {
            let seconds = time.as_secs().saturating_add(2);
            format!("if limit=$(command -v timeout); then set -- \"$limit\" -s KILL {seconds}; else set --; fi")
        }));
        let export = |(name, value): (&std::ffi::OsString, &std::ffi::OsString)| {
            format!("export {}", quote(&format!("{}={}", name.display(), value.display())))
        };
        steps.extend(variables.0.iter().map(export));
        let folders = self.prepend_path.iter().filter(|folders| !folders.is_empty());
        steps.extend(folders.map(|folders| format!("PATH={}:$PATH", quote(folders))));
        let command = words.iter().map(|word| quote(word)).collect::<Vec<_>>().join(" ");
        let steps = steps.join(" && ");
        let user = self.user_name(job);
        if self.bg {
            let script = format!("{steps} || exit; \"$@\" {command} </dev/null >/dev/null 2>&1 & echo $!");
            let pid = remote::text_as(job, user, &script, &[])?.parse().unwrap_or_default();
            return Ok(Outcome { pid, ..Outcome::default() });
        }
        let input = if let Input::Bytes(bytes) = self.input() { bytes } else { Vec::new() };
        self.outcome(
            line,
            remote::run(job, user, &format!("{steps} && exec \"$@\" {command}"), &input, timeout)?,
        )
    }

    fn outcome(&self, line: &CommandLine, output: Output) -> Result<Outcome> {
        if output.timed_out {
            let seconds = self.timeout.clone().unwrap_or_default();
            let stdout = format!("{} : Timed out after {seconds} seconds", line.shown());
            return Ok(Outcome { pid: output.pid, retcode: Some(1), stdout, stderr: String::new() });
        }
        self.reading.read(output)
    }

    fn shell(&self) -> Result<String> {
        let given = self.shell.clone().filter(|shell| !shell.is_empty());
        let shell = given.or_else(|| std::env::var("SHELL").ok()).unwrap_or_else(|| "/bin/sh".into());
        if process::is_executable(Path::new(&shell)) {
            Ok(shell)
        } else {
            Err(Error::execution(format!("The shell {shell} is not available")))
        }
    }

    fn folder(&self, user: Option<&User>) -> Result<String> {
        let is_folder = |path: &str| path.starts_with('/') && Path::new(path).is_dir();
        match self.cwd.as_deref().filter(|cwd| !cwd.is_empty()) {
            Some(cwd) if is_folder(cwd) => Ok(cwd.to_owned()),
            Some(cwd) => {
                Err(Error::execution(format!("Specified cwd '{cwd}' either not absolute or does not exist")))
            }
            None => Ok(environment::usable_home(user)),
        }
    }

    fn variables(&self, job: &Job, user: Option<&User>, shell: &str) -> Variables {
        let mut variables = self.env.clone().unwrap_or_default();
        if let Some(user) = user {
            variables.log_in(user, shell);
        }
        if self.reset_system_locale {
            variables.default_to_c_locale();
        }
        if !self.clean_env {
            variables.inherit(Some(job));
        }
        if let Some(folders) = self.prepend_path.as_deref().filter(|folders| !folders.is_empty()) {
            variables.prepend_path(folders);
        }
        variables
    }

    fn umask(&self) -> Result<Option<u32>> {
        let parse = |text: &String| match u32::from_str_radix(text.trim_start_matches("0o"), 8) {
            Ok(0) => Err(Error::execution("Zero umask is not allowed.")),
            Ok(mask) => Ok(mask),
            Err(_) => Err(Error::execution(format!("Invalid umask: '{text}'"))),
        };
        self.umask.as_ref().map(parse).transpose()
    }

    fn timeout(&self) -> Result<Option<Duration>> {
        let parse = |seconds: &Value| {
            seconds.to().map_err(|_| Error::execution(format!("Error: timeout {seconds} must be a number")))
        };
        self.timeout.as_ref().filter(|seconds| seconds.is_truthy()).map(parse).transpose()
    }

    fn input(&self) -> Input {
        match &self.stdin {
            Some(Value::Bytes(bytes)) => Input::Bytes(bytes.to_vec()),
            Some(text) if self.stdin_raw_newlines => Input::Bytes(text.to_string().into()),
            Some(text) => Input::Bytes(text.to_string().replace("\\n", "\n").into()),
            None => Input::Inherit,
        }
    }

    fn cannot_start(&self, line: &CommandLine, cwd: &str, in_shell: bool, cause: &Error) -> Error {
        let shown = self.reading.log_level().map_or_else(|| "REDACTED".into(), |_| line.shown());
        let context = Value::from(
            dict! { "cwd" => cwd, "shell" => in_shell, "timeout" => self.timeout.clone(), "bg" => self.bg },
        );
        Error::execution(format!(
            "Unable to run command '{shown}' with the context '{context}', reason: {cause}"
        ))
    }
}

/// The lists may be set in the options, the grains or the pillar.
fn check_permitted(job: &Job, line: &CommandLine) -> Result<()> {
    let globs = |option: opt::Opt<Vec<String>>| match job.options().get(option) {
        globs if globs.is_empty() => {
            let (grains, pillar) = (job.identity().grains(), job.identity().pillar());
            grains.get(option.name).or_else(|| pillar.get(option.name)).unwrap_or_default().to()
        }
        globs => Ok(globs),
    };
    let command = line.joined();
    let any_match = |globs: &[String]| globs.iter().any(|glob| fnmatch::matches(&command, glob));
    let (denied, allowed) = (globs(opt::CMD_BLACKLIST_GLOB)?, globs(opt::CMD_WHITELIST_GLOB)?);
    if any_match(&denied) || !(allowed.is_empty() || any_match(&allowed)) {
        return Err(Error::execution(format!("The shell command \"{command}\" is not permitted")));
    }
    Ok(())
}
