//! `shadow`: passwords and their ageing. A hash travels on standard input, never on a command line.

use std::path::{Path, PathBuf};

use brine_job::{Job, function};

use brine_value::{Args, Dict, Error, Result, Value, dict};

use super::suite;
use crate::tool::succeeded;

/// What an account that never had a password has in its place.
pub const NO_PASSWORD: &str = "!";

/// The numbers of an entry, in the file's order.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Age {
    LastChange,
    Min,
    Max,
    Warn,
    Inactive,
    Expire,
}

impl Age {
    const KEYS: [&'static str; 6] = ["lstchg", "min", "max", "warn", "inact", "expire"];
    const FLAGS: [&'static str; 6] = ["-d", "-m", "-M", "-W", "-I", "-E"];
}

pub struct Entry {
    name: String,
    pub hash: String,
    /// -1 where the field is empty.
    ages: [i64; 6],
}

impl Entry {
    fn parse(line: &str) -> Option<Self> {
        let mut fields = line.trim().split(':');
        let (name, hash) = (fields.next()?.to_owned(), fields.next()?.to_owned());
        let ages = [(); 6].map(|()| fields.next().and_then(|days| days.parse().ok()).unwrap_or(-1));
        Some(Self { name, hash, ages })
    }

    pub fn age(&self, age: Age) -> i64 {
        self.ages[age as usize]
    }

    pub fn is_locked(&self) -> bool {
        self.hash.starts_with('!')
    }
}

pub fn describe(entry: Option<&Entry>) -> Dict {
    let info = dict! {
        "name" => entry.map_or("", |entry| &entry.name),
        "passwd" => entry.map_or("", |entry| &entry.hash),
    };
    for (place, key) in Age::KEYS.into_iter().enumerate() {
        info.insert(key, entry.map_or("".into(), |entry| Value::from(entry.ages[place])));
    }
    info
}

/// One user's line of the shadow file.
#[derive(Clone, Copy)]
pub struct Shadow<'a> {
    pub name: &'a str,
    pub root: Option<&'a Path>,
}

fn entries(root: Option<&Path>) -> Result<Vec<Entry>> {
    let text = brine_files::read_whole(&root.unwrap_or(Path::new("/")).join("etc/shadow"))?;
    Ok(String::from_utf8_lossy(&text).lines().filter_map(Entry::parse).collect())
}

impl Shadow<'_> {
    /// `None` also for a caller who may not read the file.
    pub fn read(self) -> Option<Entry> {
        entries(self.root).ok()?.into_iter().find(|entry| entry.name == self.name)
    }

    fn existing(self) -> Result<Entry> {
        self.read().ok_or_else(|| Error::execution(format!("User '{}' has no shadow entry", self.name)))
    }

    /// `value` is a number of days, or a date where `chage` takes one.
    pub fn set_age(self, age: Age, value: &str) -> Result<()> {
        if self.existing()?.age(age).to_string() == value {
            return Ok(());
        }
        suite("chage", self.root)?.option(Age::FLAGS[age as usize], Some(value)).operand(self.name).succeed()
    }

    pub fn set_hash(self, hash: &str) -> Result<()> {
        if [self.name, hash].iter().any(|text| text.contains([':', '\n', '\0'])) {
            return Err(Error::invocation("A user's name or password hash cannot hold ':' or a line break"));
        }
        let line = format!("{}:{hash}\n", self.name);
        suite("chpasswd", self.root)?.arg("-e").input(line).succeed()
    }

    pub fn clear(self) -> Result<()> {
        self.passwd("-d")
    }

    pub fn lock(self, is_wanted: bool) -> Result<()> {
        if self.existing()?.is_locked() == is_wanted {
            return Ok(());
        }
        self.passwd(if is_wanted { "-l" } else { "-u" })
    }

    fn passwd(self, flag: &str) -> Result<()> {
        suite("passwd", self.root)?.flag(flag, true).operand(self.name).succeed()
    }
}

/// The hash of `password`: `current` if that is one already, so that nothing changes, or else a fresh one.
pub fn hash_like(job: &Job, password: &str, current: &str) -> Result<String> {
    let current = current.trim_start_matches('!');
    for (prefix, algorithm) in [("$6$", "sha512"), ("$5$", "sha256"), ("$1$", "md5")] {
        if let Some((salt, _)) = current.strip_prefix(prefix).and_then(|rest| rest.rsplit_once('$'))
            && gen_password(job, password.into(), Some(salt.into()), Some(algorithm.into()))? == current
        {
            return Ok(current.to_owned());
        }
    }
    gen_password(job, password.into(), None, None)?.to()
}

/// Returns a password's hash, by `sha512`, `sha256`, `blowfish`, `md5` or `crypt`. A missing salt is made up.
#[function("shadow.gen_password", example = "'I am a password' crypt_salt=I_am_salt algorithm=sha256")]
fn gen_password(
    job: &Job,
    password: String,
    crypt_salt: Option<String>,
    #[default("sha512")] algorithm: Option<String>,
) -> Result<Value> {
    job.call("random.shadow_hash", Args::new([crypt_salt, Some(password), algorithm]))
}

/// Returns what stands for the password of an account that never had one.
#[function("shadow.default_hash")]
fn default_hash() -> Result<&'static str> {
    Ok(NO_PASSWORD)
}

/// Describes a user's password and its ageing. Every field is empty if there is no such user.
#[function("shadow.info", example = "root")]
fn info(name: String, root: Option<PathBuf>) -> Result<Dict> {
    Ok(describe(Shadow { name: &name, root: root.as_deref() }.read().as_ref()))
}

/// Lists the users in the shadow file.
#[function("shadow.list_users")]
fn list_users(root: Option<PathBuf>) -> Result<Vec<String>> {
    let mut names: Vec<_> = entries(root.as_deref())?.into_iter().map(|entry| entry.name).collect();
    names.sort_unstable();
    Ok(names)
}

fn change(name: &str, root: Option<PathBuf>, how: impl FnOnce(Shadow<'_>) -> Result<()>) -> Result<bool> {
    Ok(succeeded(how(Shadow { name, root: root.as_deref() })))
}

/// Sets a user's password hash. It goes through `chpasswd` whatever `use_usermod` says, since `usermod`
/// would show it in the list of processes.
#[function("shadow.set_password", example = "root '$6$salt$hash'")]
fn set_password(
    name: String,
    password: String,
    #[default(false)] _use_usermod: bool,
    root: Option<PathBuf>,
) -> Result<bool> {
    change(&name, root, |shadow| shadow.set_hash(&password))
}

/// Leaves a user with an empty password.
#[function("shadow.del_password", example = "guest")]
fn del_password(name: String, root: Option<PathBuf>) -> Result<bool> {
    change(&name, root, |shadow| shadow.clear())
}

/// Stops a user's password from working, and keeps it.
#[function("shadow.lock_password", example = "guest")]
fn lock_password(name: String, root: Option<PathBuf>) -> Result<bool> {
    change(&name, root, |shadow| shadow.lock(true))
}

/// Makes a locked password work again.
#[function("shadow.unlock_password", example = "guest")]
fn unlock_password(name: String, root: Option<PathBuf>) -> Result<bool> {
    change(&name, root, |shadow| shadow.lock(false))
}

/// Sets when the password was last changed, as a date or in days since 1970.
#[function("shadow.set_date", example = "guest 0")]
fn set_date(name: String, date: String, root: Option<PathBuf>) -> Result<bool> {
    change(&name, root, |shadow| shadow.set_age(Age::LastChange, &date))
}

/// Sets when the account expires, as a date or in days since 1970. -1 is never.
#[function("shadow.set_expire", example = "guest 2030-01-01")]
fn set_expire(name: String, expire: String, root: Option<PathBuf>) -> Result<bool> {
    change(&name, root, |shadow| shadow.set_age(Age::Expire, &expire))
}

/// Sets the fewest days between changes of password.
#[function("shadow.set_mindays", example = "guest 7")]
fn set_mindays(name: String, mindays: String, root: Option<PathBuf>) -> Result<bool> {
    change(&name, root, |shadow| shadow.set_age(Age::Min, &mindays))
}

/// Sets the most days for which a password is good.
#[function("shadow.set_maxdays", example = "guest 90")]
fn set_maxdays(name: String, maxdays: String, root: Option<PathBuf>) -> Result<bool> {
    change(&name, root, |shadow| shadow.set_age(Age::Max, &maxdays))
}

/// Sets how many days ahead a user is warned that the password will expire.
#[function("shadow.set_warndays", example = "guest 7")]
fn set_warndays(name: String, warndays: String, root: Option<PathBuf>) -> Result<bool> {
    change(&name, root, |shadow| shadow.set_age(Age::Warn, &warndays))
}

/// Sets how many days after its password expires an account is locked.
#[function("shadow.set_inactdays", example = "guest 7")]
fn set_inactdays(name: String, inactdays: String, root: Option<PathBuf>) -> Result<bool> {
    change(&name, root, |shadow| shadow.set_age(Age::Inactive, &inactdays))
}
