//! The `cron` functions. Those that edit return a word for what they did, or `crontab`'s complaint.

use std::path::PathBuf;

use brine_job::{Parameters, function};

use brine_value::{Dict, Result, Value};

use super::schedule::{Schedule, satisfies};
use super::table::{Entry, Table};
use super::{Change, Crontab};
use crate::tool::{Ran, succeeded};

fn edit(user: &str, edit: impl FnOnce(&mut Table) -> Result<Change>) -> Result<String> {
    Ok(match Crontab(user).edit(edit)? {
        Ok(Change::Present) => "present".into(),
        Ok(Change::New) => "new".into(),
        Ok(Change::Updated) => "updated".into(),
        Ok(Change::Absent) => "absent".into(),
        Ok(Change::Removed) => "removed".into(),
        Err(refusal) => refusal.message,
    })
}

pub fn identifier_of(given: &Value) -> Option<String> {
    given.is_truthy().then(|| given.to_string())
}

/// Returns a user's crontab as text.
#[function("cron.raw_cron", example = "root")]
fn raw_cron(user: String) -> Result<String> {
    Crontab(&user).text()
}

/// Describes a user's crontab: the lines before Salt's marker, and the variables and entries after it.
#[function("cron.list_tab", "cron.ls", example = "root")]
fn list_tab(user: String) -> Result<Dict> {
    Ok(Crontab(&user).read()?.describe())
}

/// Describes the entry with an identifier, or else with a command. Returns `False` if there is none.
#[function("cron.get_entry", example = "root identifier=backup")]
fn get_entry(user: String, identifier: Option<String>, cmd: Option<String>) -> Result<Value> {
    let fits = |entry: &&Entry| match identifier {
        Some(_) => entry.identifier == identifier,
        None => Some(&entry.cmd) == cmd.as_ref(),
    };
    Ok(Crontab(&user).read()?.entries.iter().find(fits).map_or(false.into(), |entry| entry.describe().into()))
}

/// All of an entry but its schedule.
#[derive(Parameters)]
struct Task {
    cmd: String,
    #[default(false)]
    commented: bool,
    comment: Option<String>,
    #[default(())]
    identifier: Value,
}

impl Task {
    fn set(self, user: &str, schedule: Schedule) -> Result<String> {
        let Self { cmd, commented, comment, identifier } = self;
        let entry = Entry { schedule, cmd, identifier: identifier_of(&identifier), comment, commented };
        edit(user, |table| table.set(&entry))
    }
}

/// Adds or updates a timed entry. A field may be `random`, or `low:high` for a random number between.
#[function("cron.set_job", example = "root 0 3 '*' '*' 1 /usr/local/bin/weekly")]
fn set_job(
    user: String,
    minute: String,
    hour: String,
    daymonth: String,
    month: String,
    dayweek: String,
    #[flatten] task: Task,
) -> Result<String> {
    task.set(&user, Schedule::times([&minute, &hour, &daymonth, &month, &dayweek].map(String::as_str)))
}

/// Adds or updates an entry that runs at a time such as `@reboot` or `@hourly`.
#[function("cron.set_special", example = "root @hourly /usr/local/bin/rotate")]
fn set_special(user: String, special: String, #[flatten] task: Task) -> Result<String> {
    task.set(&user, Schedule::Special(special))
}

/// Removes a timed entry, if it has those of the times that are given.
#[function("cron.rm_job", "cron.rm", example = "root /usr/local/bin/weekly")]
#[allow(clippy::too_many_arguments)]
fn rm_job(
    user: String,
    cmd: String,
    minute: Option<String>,
    hour: Option<String>,
    daymonth: Option<String>,
    month: Option<String>,
    dayweek: Option<String>,
    #[default(())] identifier: Value,
) -> Result<String> {
    let (times, identifier) = ([minute, hour, daymonth, month, dayweek], identifier_of(&identifier));
    let fits = |entry: &Entry| {
        let mut fields = entry.schedule.words().iter().zip(&times);
        !entry.schedule.is_special()
            && entry.is(&cmd, identifier.as_deref())
            && fields.all(|(field, time)| time.as_ref().is_none_or(|time| satisfies(field, time)))
    };
    edit(&user, |table| Ok(table.remove(fits)))
}

/// Removes an entry that runs at a special time: the one given, or any.
#[function("cron.rm_special", example = "root /usr/local/bin/rotate")]
fn rm_special(
    user: String,
    cmd: String,
    special: Option<String>,
    #[default(())] identifier: Value,
) -> Result<String> {
    let fits = |entry: &Entry| {
        matches!(&entry.schedule, Schedule::Special(own) if special.as_ref().is_none_or(|it| it == own))
            && entry.is(&cmd, identifier_of(&identifier).as_deref())
    };
    edit(&user, |table| Ok(table.remove(fits)))
}

/// Sets a variable in a user's crontab.
#[function("cron.set_env", example = "root MAILTO ops@example.com")]
fn set_env(user: String, name: String, value: Option<String>) -> Result<String> {
    edit(&user, |table| table.set_variable(&name, value.as_deref()))
}

/// Removes a variable from a user's crontab.
#[function("cron.rm_env", example = "root MAILTO")]
fn rm_env(user: String, name: String) -> Result<String> {
    edit(&user, |table| Ok(table.remove_variable(&name)))
}

fn install(user: &str, path: PathBuf) -> Result<Ran> {
    Crontab(user).installer(brine_files::read_whole(&path)?)?.run()
}

/// Makes a file the whole of a user's crontab.
#[function("cron.write_cron_file", example = "root /tmp/crontab")]
fn write_cron_file(user: String, path: PathBuf) -> Result<bool> {
    Ok(succeeded(install(&user, path)?.output().map(drop)))
}

/// Makes a file the whole of a user's crontab, and returns what `crontab` said.
#[function("cron.write_cron_file_verbose", example = "root /tmp/crontab")]
fn write_cron_file_verbose(user: String, path: PathBuf) -> Result<Dict> {
    install(&user, path).map(Dict::from)
}
