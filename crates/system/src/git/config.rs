//! Git's settings, of one repository or of a user.

use brine_job::{Job, function};
use brine_value::{Dict, Error, Result, Value};

use super::repository::append;
use super::runner::{Call, Caller, Git};
use crate::arguments::texts;

pub struct Config {
    git: Git,
    is_global: bool,
}

impl Config {
    pub fn open(job: &Job, caller: &Caller, cwd: Option<&str>, is_global: bool) -> Result<Self> {
        let git = match cwd {
            Some(cwd) => caller.at(job, cwd)?,
            None if is_global => caller.git(job)?,
            None => return Err(Error::invocation("'cwd' argument required unless global=True")),
        };
        Ok(Self { git, is_global })
    }

    fn call(&self, action: &str) -> Call<'_> {
        self.git.call(&["config", if self.is_global { "--global" } else { "--local" }, action])
    }

    /// The records that a query prints. Status 1 means that there are none.
    fn query(&self, action: &str, key: &str, value_regex: Option<&str>) -> Result<Vec<String>> {
        let call = self.call(action).args(["--null"]).operands([key]).args(value_regex).quiet();
        let answer = call.answer()?;
        match answer.code {
            0 | 1 => Ok(answer.stdout.split_terminator('\0').map(str::to_owned).collect()),
            _ => Err(Error::execution(answer.stderr)),
        }
    }

    pub fn get(&self, key: &str) -> Result<Option<Vec<String>>> {
        Ok(Some(self.query("--get-all", key, None)?).filter(|values| !values.is_empty()))
    }

    /// The keys that match, each with the list of its values that match.
    pub fn search(&self, key_regex: &str, value_regex: Option<&str>) -> Result<Dict> {
        let found = Dict::new();
        for record in self.query("--get-regexp", key_regex, value_regex)? {
            let (key, value) = record.split_once('\n').unwrap_or((&record, ""));
            append(&found, key, value);
        }
        Ok(found)
    }

    pub fn set(&self, key: &str, values: &[String], keep_others: bool) -> Result<()> {
        values.iter().enumerate().try_for_each(|(index, value)| {
            let action = if index == 0 && !keep_others { "--replace-all" } else { "--add" };
            self.call(action).operands([key]).args([value]).run()
        })
    }

    pub fn unset(&self, key: &str, value_regex: Option<&str>, all: bool) -> Result<()> {
        let call = self.call(if all { "--unset-all" } else { "--unset" });
        let answer = call.operands([key]).args(value_regex).answer()?;
        Err(Error::execution(match answer.code {
            0 => return Ok(()),
            1 => "Section or key is invalid".to_owned(),
            5 if self.get(key)?.is_none() => format!("Key '{key}' does not exist"),
            5 if value_regex.is_none() => format!("Multiple values exist for key '{key}'"),
            5 => format!("Multiple values exist for key '{key}' and value_regex matches multiple values"),
            6 => "The value_regex is invalid".to_owned(),
            code => format!(
                "Failed to unset key '{key}', git config returned exit code {code}; {}",
                answer.stderr
            ),
        }))
    }
}

/// The values that a key is to have: one, or a list, or text with commas.
pub fn wanted(value: Option<&String>, multivar: Option<&Value>) -> Result<Vec<String>> {
    match (value, multivar) {
        (Some(value), None) => Ok(vec![value.clone()]),
        (None, Some(list)) if list.length() == Some(0) => Err(Error::invocation("'multivar' is empty")),
        (None, Some(list @ Value::List(_))) => Ok(texts(list)),
        (None, Some(text)) => Ok(text.to_string().split(',').map(str::to_owned).collect()),
        (None, None) => Err(Error::invocation("One of 'value' and 'multivar' is required")),
        (Some(_), Some(_)) => Err(Error::invocation("Only one of 'value' and 'multivar' is permitted")),
    }
}

/// Returns the last value of a key, or with `all` every one, or None if it is not set.
#[function("git.config_get", example = "user.email global=True")]
fn config_get(
    job: &Job,
    key: String,
    cwd: Option<String>,
    #[flatten] caller: Caller,
    #[default(false)] global: bool,
    #[default(false)] all: bool,
) -> Result<Value> {
    let values = Config::open(job, &caller, cwd.as_deref(), global)?.get(&key)?;
    Ok(if all { values.into() } else { values.and_then(|mut values| values.pop()).into() })
}

/// Returns the keys that match a regular expression, each with its values that match `value_regex`.
#[function("git.config_get_regexp", "git.config_get_regex", example = "'^user' cwd=/srv/app")]
fn config_get_regexp(
    job: &Job,
    key: String,
    value_regex: Option<String>,
    cwd: Option<String>,
    #[flatten] caller: Caller,
    #[default(false)] global: bool,
) -> Result<Dict> {
    Config::open(job, &caller, cwd.as_deref(), global)?.search(&key, value_regex.as_deref())
}

/// Gives a key one `value` or several (`multivar`), and returns all that it then has. `add` keeps the old ones.
#[function("git.config_set", example = "user.email me@example.com cwd=/srv/app")]
fn config_set(
    job: &Job,
    key: String,
    value: Option<String>,
    multivar: Option<Value>,
    cwd: Option<String>,
    #[flatten] caller: Caller,
    #[default(false)] add: bool,
    #[default(false)] global: bool,
) -> Result<Option<Vec<String>>> {
    let config = Config::open(job, &caller, cwd.as_deref(), global)?;
    config.set(&key, &wanted(value.as_ref(), multivar.as_ref())?, add && value.is_some())?;
    config.get(&key)
}

/// Removes a key's value, or the one that matches `value_regex`. Removing several needs `all`.
#[function("git.config_unset", example = "user.email cwd=/srv/app")]
fn config_unset(
    job: &Job,
    key: String,
    value_regex: Option<String>,
    cwd: Option<String>,
    #[flatten] caller: Caller,
    #[default(false)] all: bool,
    #[default(false)] global: bool,
) -> Result<bool> {
    Config::open(job, &caller, cwd.as_deref(), global)?
        .unset(&key, value_regex.as_deref(), all)
        .map(|()| true)
}
