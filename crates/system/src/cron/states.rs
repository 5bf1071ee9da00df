//! The states that manage one entry or variable of a crontab.

use brine_job::state;
use brine_state::{Context, Plan, Report, State};
use brine_value::{Dict, Error, Result, Value};

use super::functions::identifier_of;
use super::schedule::Schedule;
use super::table::{Entry, Table};
use super::{Change, Crontab};
use crate::arguments::warn_of_unused;

/// A state that is one edit of a crontab: tried on a copy for the plan, then made.
trait Edit {
    /// What the comments call the thing.
    const NOUN: &'static str;

    fn name(&self) -> &str;
    fn user(&self) -> &str;
    fn edit(&self, table: &mut Table) -> Result<Change>;

    fn foresee(&self) -> Result<Change> {
        self.edit(&mut Crontab(self.user()).read()?)
    }

    fn plan_for(&self, change: Change) -> Plan<Change> {
        let (name, user) = (self.name(), self.user());
        let (foreseen, done) = match change {
            Change::Present => ("already present", "already present".to_owned()),
            Change::Absent => ("is absent", "already absent".to_owned()),
            Change::New => ("is set to be added", format!("added to {user}'s crontab")),
            Change::Updated => ("is set to be updated", "updated".to_owned()),
            Change::Removed => ("is set to be removed", format!("removed from {user}'s crontab")),
        };
        let is_settled = matches!(change, Change::Present | Change::Absent);
        let report = |result, words: &str| {
            let report = Report::new(result, format!("{} {name} {words}", Self::NOUN));
            report.extra.insert("name", name);
            report
        };
        Plan {
            steps: Vec::from_iter((!is_settled).then_some(change)),
            preview: report(is_settled.then_some(true), foreseen),
            report: report(Some(true), &done),
        }
    }

    fn commit(&self, change: Change, report: &mut Report) -> Result<()> {
        let (noun, name, user) = (Self::NOUN, self.name(), self.user());
        let gap = if change == Change::Removed { "" } else { "\n" };
        Crontab(user).edit(|table| self.edit(table))?.map_err(|Error { message, .. }| {
            Error::execution(format!(
                "{noun} {name} for user {user} failed to commit with error {gap}{message}"
            ))
        })?;
        report.changes.insert(user, name);
        Ok(())
    }
}

macro_rules! states {
    ($($edit:ty),+) => {$(
        impl State for $edit {
            type Seen = Change;
            type Step = Change;

            fn observe(&self, _: &Context) -> Result<Change> {
                self.foresee()
            }

            fn plan(&self, change: Change) -> Result<Plan<Change>> {
                Ok(self.plan_for(change))
            }

            fn apply(&self, change: Change, _: &Context, report: &mut Report) -> Result<()> {
                self.commit(change, report)
            }
        }
    )+};
}

states!(Present, Absent, EnvPresent, EnvAbsent);

/// `False`, the default, stands for the command, and `None` for no identifier.
fn identifier(given: &Value, cmd: &str) -> Option<String> {
    if matches!(given, Value::Bool(false)) { Some(cmd.to_owned()) } else { identifier_of(given) }
}

/// Makes sure that a user's crontab runs a command.
///
/// A time may be `random`, or `low:high`; once drawn, it stays. `special`, such as `@reboot`, takes the
/// place of the times. An entry is known by its `identifier`, so that its command can change.
/// `commented` keeps it in the crontab without running it.
#[state("cron.present")]
struct Present {
    name: String,
    #[default("root")]
    user: String,
    #[default("*")]
    minute: String,
    #[default("*")]
    hour: String,
    #[default("*")]
    daymonth: String,
    #[default("*")]
    month: String,
    #[default("*")]
    dayweek: String,
    comment: Option<String>,
    #[default(false)]
    commented: bool,
    #[default(false)]
    identifier: Value,
    special: Option<String>,
}

impl Edit for Present {
    const NOUN: &'static str = "Cron";

    fn name(&self) -> &str {
        self.name.trim()
    }

    fn user(&self) -> &str {
        &self.user
    }

    fn edit(&self, table: &mut Table) -> Result<Change> {
        let times =
            [&self.minute, &self.hour, &self.daymonth, &self.month, &self.dayweek].map(String::as_str);
        table.set(&Entry {
            schedule: self.special.clone().map_or_else(|| Schedule::times(times), Schedule::Special),
            cmd: self.name().to_owned(),
            identifier: identifier(&self.identifier, self.name()),
            comment: self.comment.clone(),
            commented: self.commented,
        })
    }
}

/// Makes sure that a user's crontab has no timed entry for a command, or with `special` none at that time.
#[state("cron.absent")]
struct Absent {
    name: String,
    #[default("root")]
    user: String,
    #[default(false)]
    identifier: Value,
    special: Option<String>,
    #[kwargs]
    other: Dict,
}

impl Edit for Absent {
    const NOUN: &'static str = "Cron";

    fn name(&self) -> &str {
        self.name.trim()
    }

    fn user(&self) -> &str {
        &self.user
    }

    fn foresee(&self) -> Result<Change> {
        warn_of_unused("cron.absent", &self.other);
        self.edit(&mut Crontab(&self.user).read()?)
    }

    fn edit(&self, table: &mut Table) -> Result<Change> {
        let identifier = identifier(&self.identifier, self.name());
        let is_then = |schedule: &Schedule| match schedule {
            Schedule::Special(own) => Some(own) == self.special.as_ref(),
            Schedule::Times(_) => self.special.is_none(),
        };
        Ok(table.remove(|entry| is_then(&entry.schedule) && entry.is(self.name(), identifier.as_deref())))
    }
}

/// Makes sure that a user's crontab sets a variable.
#[state("cron.env_present")]
struct EnvPresent {
    name: String,
    value: Option<String>,
    #[default("root")]
    user: String,
}

impl Edit for EnvPresent {
    const NOUN: &'static str = "Cron env";

    fn name(&self) -> &str {
        &self.name
    }

    fn user(&self) -> &str {
        &self.user
    }

    fn edit(&self, table: &mut Table) -> Result<Change> {
        table.set_variable(&self.name, self.value.as_deref())
    }
}

/// Makes sure that a user's crontab does not set a variable.
#[state("cron.env_absent")]
struct EnvAbsent {
    name: String,
    #[default("root")]
    user: String,
}

impl Edit for EnvAbsent {
    const NOUN: &'static str = "Cron env";

    fn name(&self) -> &str {
        self.name.trim()
    }

    fn user(&self) -> &str {
        &self.user
    }

    fn edit(&self, table: &mut Table) -> Result<Change> {
        Ok(table.remove_variable(self.name()))
    }
}
