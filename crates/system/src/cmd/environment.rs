//! Who a command runs as, and the variables that it sees.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::time::Duration;

use brine_job::Job;
use brine_os::accounts::{self, Group, User};
use brine_os::process::{Command, Credentials};
use brine_value::{Dict, Error, FromValue, Result, Value};
use nix::unistd::{AccessFlags, access};

/// Set to `C` so that output can be parsed whatever the host's language.
const LOCALE: [&str; 13] = [
    "LC_CTYPE",
    "LC_NUMERIC",
    "LC_TIME",
    "LC_COLLATE",
    "LC_MONETARY",
    "LC_MESSAGES",
    "LC_PAPER",
    "LC_NAME",
    "LC_ADDRESS",
    "LC_TELEPHONE",
    "LC_MEASUREMENT",
    "LC_IDENTIFICATION",
    "LANGUAGE",
];
const LOGIN_TIMEOUT: Duration = Duration::from_secs(10);

/// The `env` argument: a dictionary, or a list of them.
#[derive(Clone, Default)]
pub struct Variables(pub BTreeMap<OsString, OsString>);

impl FromValue for Variables {
    fn from_value(value: Value) -> Result<Self> {
        let mut variables = Self::default();
        for item in if value.is_truthy() { value.to::<Vec<Value>>()? } else { Vec::new() } {
            let Some(pairs) = item.as_dict() else {
                tracing::warn!("An item of 'env' is not a name with a value, so it has no effect");
                continue;
            };
            variables.update(pairs);
        }
        Ok(variables)
    }
}

impl Variables {
    pub fn update(&mut self, pairs: &Dict) {
        for (name, value) in pairs.entries().iter() {
            let value = if value.is_none() { String::new() } else { value.to_string() };
            self.0.insert(name.to_string().into(), value.into());
        }
    }

    pub fn add_missing(&mut self, pairs: impl IntoIterator<Item = (OsString, OsString)>) {
        for (name, value) in pairs {
            self.0.entry(name).or_insert(value);
        }
    }

    pub fn default_to_c_locale(&mut self) {
        for name in LOCALE {
            self.0.entry(name.into()).or_insert_with(|| "C".into());
        }
    }

    /// Adds the job's variables, but for the one that would let a child speak to systemd for us.
    pub fn inherit(&mut self, job: Option<&Job>) {
        self.add_missing(
            crate::environ::variables(job).into_iter().filter(|(name, _)| name != "NOTIFY_SOCKET"),
        );
    }

    pub fn prepend_path(&mut self, folders: &str) {
        let mut path = OsString::from(folders);
        if let Some(rest) = self.0.get(OsStr::new("PATH")) {
            path.push(":");
            path.push(rest);
        }
        self.0.insert("PATH".into(), path);
    }

    /// Adds what the user would have after logging in with this shell.
    pub fn log_in(&mut self, user: &User, shell: &str) {
        self.0.insert("USER".into(), user.name.as_str().into());
        self.0.insert("HOME".into(), user.home.clone().into());
        // Anyone else would be asked for a password, and can only run commands as themselves.
        if accounts::current_uid() != 0 {
            return;
        }
        let Some(login) = login_variables(user, shell) else {
            return tracing::error!("Environment could not be retrieved for user '{}'", user.name);
        };
        self.add_missing(login);
    }
}

fn login_variables(user: &User, shell: &str) -> Option<Vec<(OsString, OsString)>> {
    // Profiles may print anything before and after.
    const MARK: &str = "BRINE-LOGIN-ENVIRONMENT";
    let script = format!(r"printf '\0{MARK}\0'; env -0; printf '{MARK}\0'");
    let su = Command::new(brine_os::process::which("su")?)
        .args(["-s", shell, "-c", &script, "-l", "--", &user.name]);
    let output = su.timeout(LOGIN_TIMEOUT).run().ok()?;
    let entries: Vec<_> = output.stdout.split(|byte| *byte == 0).collect();
    let between_marks = entries.split(|entry| *entry == MARK.as_bytes()).nth(1)?;
    let pair = |entry: &&[u8]| {
        let mut parts = entry.splitn(2, |byte| *byte == b'=').map(|part| OsStr::from_bytes(part).to_owned());
        parts.next().zip(parts.next())
    };
    Some(between_marks.iter().filter_map(pair).collect())
}

/// Where a command starts unless it is told otherwise.
pub fn usable_home(user: Option<&User>) -> String {
    let home = user.map_or_else(|| accounts::expand_user("~"), |user| user.home.display().to_string());
    let is_folder = home.starts_with('/') && Path::new(&home).is_dir();
    if is_folder && access(home.as_str(), AccessFlags::R_OK).is_ok() { home } else { "/".into() }
}

pub fn find_user(name: &str) -> Result<User> {
    User::by_name(name).ok_or_else(|| Error::execution(format!("User '{name}' is not available")))
}

/// `None` where the child is to stay who we are.
pub fn credentials(user: Option<&User>, group: Option<&str>) -> Result<Option<Credentials>> {
    let Some(name) = group else {
        return Ok(user.map(Credentials::from));
    };
    let group =
        Group::by_name(name).ok_or_else(|| Error::execution(format!("Group '{name}' is not available")))?;
    let base = match user {
        Some(user) => Credentials::from(user),
        None => Credentials::from(&find_user(&accounts::current_user_name())?),
    };
    Ok(Some(Credentials { gid: group.gid, ..base }))
}
