//! The arguments of `user.present` that concern the shadow file.

use brine_job::{Job, Parameters};
use brine_value::{Dict, Result};

use crate::account::shadow::{self, Age, Entry, NO_PASSWORD, Shadow};

pub const REDACTED: &str = "XXX-REDACTED-XXX";

#[derive(Parameters)]
pub struct Password {
    password: Option<String>,
    #[default(false)]
    hash_password: bool,
    #[default(true)]
    enforce_password: bool,
    #[default(false)]
    empty_password: bool,
    password_lock: Option<bool>,
    date: Option<i64>,
    mindays: Option<i64>,
    maxdays: Option<i64>,
    inactdays: Option<i64>,
    warndays: Option<i64>,
    expire: Option<i64>,
}

impl Password {
    /// The hash that the account should have.
    pub fn hash(&self, job: &Job, current: Option<&Entry>) -> Result<Option<String>> {
        let given = self.password.as_deref().filter(|given| !given.is_empty() && !self.empty_password);
        let hashed = |given: &str| match self.hash_password {
            true => shadow::hash_like(job, given, current.map_or("", |entry| &entry.hash)),
            false => Ok(given.to_owned()),
        };
        given.map(hashed).transpose()
    }

    fn ages(&self) -> impl Iterator<Item = (&'static str, Age, i64)> {
        let all = [
            ("date", Age::LastChange, self.date),
            ("mindays", Age::Min, self.mindays),
            ("maxdays", Age::Max, self.maxdays),
            ("inactdays", Age::Inactive, self.inactdays),
            ("warndays", Age::Warn, self.warndays),
            ("expire", Age::Expire, self.expire.filter(|day| *day != 0)),
        ];
        all.into_iter().filter_map(|(argument, age, days)| Some((argument, age, days?)))
    }

    /// Whether the entry has this hash, behind its lock if it is meant to be locked.
    fn holds(&self, entry: &Entry, hash: &str) -> bool {
        entry.hash == hash || (self.password_lock == Some(true) && entry.hash.strip_prefix('!') == Some(hash))
    }

    /// What differs, by argument. It holds no secret.
    pub fn differences(&self, hash: Option<&str>, entry: Option<&Entry>) -> Dict {
        let changes = Dict::new();
        let is_settled = |hash| {
            entry.is_some_and(|it| self.holds(it, hash) || (!self.enforce_password && it.hash != NO_PASSWORD))
        };
        if hash.is_some_and(|hash| !is_settled(hash)) {
            changes.insert("passwd", REDACTED);
        }
        if self.empty_password && entry.is_some_and(|entry| !self.holds(entry, "")) {
            changes.insert("empty_password", true);
        }
        for (argument, age, days) in self.ages() {
            if entry.is_none_or(|entry| entry.age(age) != days) {
                changes.insert(argument, days);
            }
        }
        if let Some(lock) = self.password_lock.filter(|lock| *lock != entry.is_some_and(Entry::is_locked)) {
            changes.insert("password_lock", lock);
        }
        changes
    }

    /// A new password moves the date and lifts the lock, so those come after it.
    pub fn enforce(&self, shadow: Shadow<'_>, hash: Option<&str>) -> Result<()> {
        let changes = self.differences(hash, shadow.read().as_ref());
        if let Some(hash) = hash.filter(|_| changes.contains("passwd")) {
            let needs_lock = self.password_lock == Some(true) && !hash.starts_with('!');
            shadow.set_hash(&format!("{}{hash}", if needs_lock { "!" } else { "" }))?;
        }
        if changes.contains("empty_password") {
            shadow.clear()?;
        }
        self.ages().try_for_each(|(_, age, days)| shadow.set_age(age, &days.to_string()))?;
        self.password_lock.map_or(Ok(()), |lock| shadow.lock(lock))
    }

    /// What a new account was given.
    pub fn record(&self, hash: Option<&str>, changes: &Dict) {
        if hash.is_some() || self.empty_password {
            changes.insert("password", hash.map_or("", |_| REDACTED));
        }
        for (argument, _, days) in self.ages().filter(|(_, age, days)| *days != 0 || *age == Age::LastChange)
        {
            changes.insert(argument, days);
        }
    }
}
