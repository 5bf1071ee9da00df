//! The one way that `git` is run.

use std::path::{Path, PathBuf};

use brine_config::SaltEnv;
use brine_job::{Job, Parameters};
use brine_os::accounts::expand_user;

use brine_text::shell;
use brine_value::{Error, FromValue, Result, Value};

use super::url::redact;
use crate::arguments::texts;
use crate::cmd::environment::usable_home;
use crate::source::private::private_copy;
use crate::source::{Source, default_env};
use crate::tool::{Program, Ran, Tool};

/// With a key given, nothing may stop to ask a question.
const SSH: &str = "ssh -oStrictHostKeyChecking=no -oPasswordAuthentication=no \
                   -oKbdInteractiveAuthentication=no -oChallengeResponseAuthentication=no";

/// Who runs git, and how its answer is read.
#[derive(Parameters)]
pub struct Caller {
    user: Option<String>,
    /// Only Windows needs one.
    _password: Option<Value>,
    #[default(false)]
    ignore_retcode: bool,
    output_encoding: Option<String>,
}

/// The user's own options: `git GIT_OPTS command OPTS`.
#[derive(Parameters)]
pub struct Extra {
    #[default("")]
    pub opts: Words,
    #[default("")]
    pub git_opts: Words,
}

impl Default for Extra {
    fn default() -> Self {
        Self { opts: Words(Vec::new()), git_opts: Words(Vec::new()) }
    }
}

impl Extra {
    pub fn has(&self, any: &[&str]) -> bool {
        self.opts.0.iter().any(|word| any.contains(&word.as_str()))
    }
}

/// A list, or text that is split as a shell would.
pub struct Words(pub Vec<String>);

impl FromValue for Words {
    fn from_value(value: Value) -> Result<Self> {
        let mut words = match value.as_str() {
            Some(text) => shell::split(text)?,
            None if value.is_none() => Vec::new(),
            None => texts(&value),
        };
        words.pop_if(|last| last == "--");
        Ok(Self(words))
    }
}

/// Private keys for ssh, tried in turn.
#[derive(Parameters)]
pub struct Keys {
    pub identity: Option<Vec<String>>,
    saltenv: Option<SaltEnv>,
}

/// Git, ready to run in one folder as one user.
#[derive(Clone)]
pub struct Git {
    job: Job,
    tool: Tool,
    folder: PathBuf,
    is_quiet: bool,
    identities: Vec<String>,
    saltenv: Option<SaltEnv>,
}

impl Caller {
    pub const OURSELVES: Self =
        Self { user: None, _password: None, ignore_retcode: false, output_encoding: None };

    /// Git in the user's home.
    pub fn git(&self, job: &Job) -> Result<Git> {
        let tool = Program("git", "git").tool()?.within(job).user(self.user.as_deref())?;
        Ok(Git {
            job: job.clone(),
            folder: usable_home(tool.account()).into(),
            tool: tool.encoding(self.output_encoding.clone()),
            is_quiet: self.ignore_retcode,
            identities: Vec::new(),
            saltenv: None,
        })
    }

    /// Git in `folder`, which if relative starts at the user's home.
    pub fn at(&self, job: &Job, folder: impl AsRef<Path>) -> Result<Git> {
        Ok(self.git(job)?.at(folder))
    }
}

impl Git {
    pub fn at(&self, folder: impl AsRef<Path>) -> Self {
        Self { folder: self.folder.join(folder), ..self.clone() }
    }

    pub fn with_keys(self, keys: &Keys) -> Self {
        let identities = keys.identity.iter().flatten().map(|path| expand_user(path)).collect();
        Self { identities, saltenv: keys.saltenv.clone(), ..self }
    }

    /// Sets where `salt://` keys come from, unless the user has.
    pub fn in_env(self, saltenv: &SaltEnv) -> Self {
        Self { saltenv: self.saltenv.or_else(|| Some(saltenv.clone())), ..self }
    }

    pub fn folder(&self) -> &Path {
        &self.folder
    }

    pub fn call<'a>(&'a self, words: &[&str]) -> Call<'a> {
        self.call_with(words, &Extra::default())
    }

    pub fn call_with<'a>(&'a self, words: &[&str], extra: &Extra) -> Call<'a> {
        let call = Call {
            git: self,
            words: extra.git_opts.0.clone(),
            refused: None,
            is_quiet: self.is_quiet,
            is_merged: false,
            is_remote: false,
        };
        call.args(words).args(&extra.opts.0)
    }
}

/// One command line in the making.
#[must_use]
pub struct Call<'a> {
    git: &'a Git,
    words: Vec<String>,
    refused: Option<String>,
    is_quiet: bool,
    is_merged: bool,
    is_remote: bool,
}

impl Call<'_> {
    pub fn args(mut self, words: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
        self.words.extend(words.into_iter().map(|word| word.as_ref().to_owned()));
        self
    }

    pub fn flag(self, flag: &str, is_set: bool) -> Self {
        self.args(is_set.then_some(flag))
    }

    pub fn option(self, name: &str, value: Option<impl AsRef<str>>) -> Self {
        match value {
            Some(value) => self.args([name, value.as_ref()]),
            None => self,
        }
    }

    /// Revisions and the names of refs. None starts with `-`, and `--` cannot shield them, so such are refused.
    pub fn names(mut self, names: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
        for name in names {
            let name = name.as_ref();
            if name.starts_with('-') && name != "-" {
                self.refused = Some(name.to_owned());
            }
            self.words.push(name.to_owned());
        }
        self
    }

    /// Addresses, paths and keys, put after `--` if one could be taken for an option.
    pub fn operands(self, operands: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
        let operands: Vec<_> = operands.into_iter().collect();
        self.flag("--", operands.iter().any(|operand| operand.as_ref().starts_with('-'))).args(operands)
    }

    /// A failure is an answer, and is not logged.
    pub fn quiet(self) -> Self {
        Self { is_quiet: true, ..self }
    }

    /// Standard error goes with standard output.
    pub fn merged(self) -> Self {
        Self { is_merged: true, ..self }
    }

    /// It may reach another host, so it gets the keys.
    pub fn remote(self) -> Self {
        Self { is_remote: true, ..self }
    }

    /// Runs it, whatever its exit status.
    pub fn answer(&self) -> Result<Ran> {
        self.start(None)
    }

    /// Runs it, and fails if it does.
    pub fn succeed(&self) -> Result<Ran> {
        if self.is_remote && !self.git.identities.is_empty() {
            return self.try_keys();
        }
        let answer = self.answer()?;
        if answer.ok() {
            return Ok(answer);
        }
        let complaint = redact(if self.is_merged { &answer.stdout } else { &answer.stderr });
        let colon = if complaint.is_empty() { "" } else { ": " };
        let line = self.words.iter().map(|word| redact(word)).collect::<Vec<_>>().join(" ");
        Err(Error::execution(format!("Command 'git {line}' failed{colon}{complaint}")))
    }

    pub fn run(&self) -> Result<()> {
        self.succeed().map(drop)
    }

    pub fn text(&self) -> Result<String> {
        Ok(self.succeed()?.stdout)
    }

    pub fn lines(&self) -> Result<Vec<String>> {
        Ok(self.text()?.lines().map(str::to_owned).collect())
    }

    fn try_keys(&self) -> Result<Ran> {
        let Git { job, tool, identities, saltenv, .. } = self.git;
        let (mut complaints, mut missing) = (Vec::new(), Vec::new());
        for identity in identities {
            let served = if identity.starts_with("salt://") {
                let env = saltenv.clone().map_or_else(|| default_env(job), Ok)?;
                let key = Source::new(identity, &env)?.read(job)?;
                key.map(|key| private_copy(&key, tool.account())).transpose()?
            } else {
                None
            };
            let key = served.as_ref().map_or(Path::new(identity), |copy| copy.path());
            if !key.is_file() {
                missing.push(identity.as_str());
                continue;
            }
            match self.start(Some(key))? {
                answer if answer.ok() => return Ok(answer),
                answer => complaints.push(redact(answer.complaint())),
            }
        }
        let mut paragraphs = vec!["Unable to authenticate using identity file:".to_owned()];
        if !complaints.is_empty() {
            paragraphs.push(complaints.join("\n"));
        }
        if !missing.is_empty() {
            paragraphs.push(format!("The following identity file(s) were not found: {}", missing.join(", ")));
        }
        Err(Error::execution(paragraphs.join("\n\n")))
    }

    fn start(&self, key: Option<&Path>) -> Result<Ran> {
        let Git { tool, folder, .. } = self.git;
        if let Some(name) = &self.refused {
            return Err(Error::invocation(format!(
                "'{}' is not a valid name: it starts with '-'",
                redact(name)
            )));
        }
        if !folder.is_dir() {
            let folder = folder.display();
            return Err(Error::execution(format!(
                "Specified cwd '{folder}' either not absolute or does not exist"
            )));
        }
        let ssh = key.map(|key| format!("{SSH} -i {}", shell::quote(&key.to_string_lossy())));
        let variables = ssh.map(|ssh| ("GIT_SSH_COMMAND", ssh)).into_iter().collect();
        let answer =
            tool.clone().args(&self.words).cwd(folder).env(&[variables]).merged(self.is_merged).run()?;
        if answer.failed() && !self.is_quiet {
            tracing::error!(
                "Command 'git' failed with return code: {}: {}",
                answer.code,
                redact(answer.complaint())
            );
        }
        Ok(answer)
    }
}

/// What git said, without the command that it was said of.
pub fn cause(error: &Error) -> &str {
    let said = error.message.strip_prefix("Command '").and_then(|rest| rest.split_once("' failed: "));
    said.map_or(&error.message, |(_, said)| said)
}
