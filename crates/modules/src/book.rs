//! How jobs read and change the schedule and the beacons, which the daemon holds.
//!
//! A job asks on the minion's own bus, so `salt-call` and the daemon's jobs go the same way.

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use brine_config::{Options, Role, opt};
use brine_job::Job;
use brine_value::{Dict, Error, Result, Value, dict};
use brine_yaml::{Dicts, Style};

/// The tag of a request, `{book, verb, token, name, value, persist}`. The answer, `{value}` or
/// `{error}`, has the token for its tag.
pub const REQUEST: &str = "brine/book/request";
const PATIENCE: Duration = Duration::from_secs(30);

/// Named entries, from the configuration and from pillar. Only the former can be changed.
pub(crate) struct Book<'a> {
    job: &'a Job,
    /// `schedule` or `beacons`: the option, and the key in pillar.
    name: &'static str,
    /// A file that stands in for the daemon.
    offline: Option<PathBuf>,
    pub own: Dict,
    pub pillar: Dict,
}

impl<'a> Book<'a> {
    /// It is empty if no daemon runs.
    pub fn open(job: &'a Job, name: &'static str) -> Result<Self> {
        let mut book = Self { job, name, offline: None, own: Dict::new(), pillar: Dict::new() };
        if let Some(both) = book.try_ask("list", Dict::new())? {
            book.own = both.get("own").unwrap_or_default().to()?;
            book.pillar = both.get("pillar").unwrap_or_default().to()?;
        }
        Ok(book)
    }

    pub fn offline(job: &'a Job, name: &'static str, file: PathBuf) -> Result<Self> {
        Ok(Self { job, name, own: read(&file, name)?, offline: Some(file), pillar: Dict::new() })
    }

    pub fn all(&self) -> Dict {
        merged(&self.pillar, &self.own)
    }

    /// `None` removes the entry.
    pub fn set(&self, name: &str, value: impl Into<Value>, persist: bool) -> Result<()> {
        let value: Value = value.into();
        put(&self.own, name, value.clone());
        match &self.offline {
            Some(file) => write(file, self.name, &self.own),
            None => {
                self.ask("set", dict! { "name" => name, "value" => value, "persist" => persist }).map(drop)
            }
        }
    }

    pub fn ask(&self, verb: &str, request: Dict) -> Result<Value> {
        self.try_ask(verb, request)?.ok_or_else(|| Error::execution("The minion daemon is not running."))
    }

    fn try_ask(&self, verb: &str, request: Dict) -> Result<Option<Value>> {
        let uplink = self.job.uplink();
        let Some(mut events) = uplink.listen(Role::Minion, &self.job.options().get(opt::SOCK_DIR))? else {
            return Ok(None);
        };
        let token = format!("brine/book/answer/{:032x}", fastrand::u128(..));
        request.update(&dict! { "book" => self.name, "verb" => verb, "token" => &token });
        if !uplink.fire_event(REQUEST, &request.into())? {
            return Ok(None);
        }
        let deadline = Instant::now() + PATIENCE;
        while let Some((tag, answer)) = events.next(Some(deadline))? {
            if tag == token {
                return match answer.get("error") {
                    Some(error) => Err(Error::execution(error.to_string())),
                    None => Ok(Some(answer.get("value").unwrap_or_default())),
                };
            }
        }
        Err(Error::execution(format!("The minion daemon did not answer in {} seconds.", PATIENCE.as_secs())))
    }
}

/// A copy of both, in which the configuration wins.
pub fn merged(pillar: &Dict, own: &Dict) -> Dict {
    let all = pillar.deep_copy();
    all.update(&own.deep_copy());
    all
}

/// `None` removes the entry.
pub fn put(entries: &Dict, name: &str, value: Value) {
    match value {
        Value::None => entries.remove(name),
        value => entries.insert(name, value),
    };
}

/// A file that the minion reads at start, such as `minion.d/_schedule.conf`.
pub(crate) fn included(options: &Options, name: &str) -> PathBuf {
    let folder = options.value("config_dir").and_then(|folder| folder.to::<PathBuf>().ok());
    let folder = folder.unwrap_or_else(|| options.get(opt::CONF_FILE).with_file_name(""));
    let pattern = options.get(opt::DEFAULT_INCLUDE).into_iter().next().unwrap_or_else(|| "minion.d/*".into());
    folder.join(pattern).with_file_name(name)
}

pub(crate) fn read(file: &Path, key: &str) -> Result<Dict> {
    let text = match std::fs::read_to_string(file) {
        Err(error) if error.kind() == std::io::ErrorKind::NotFound => return Ok(Dict::new()),
        read => read.map_err(|error| Error::io(&error, file))?,
    };
    let data = brine_yaml::load(&text, Dicts::Plain).map_err(|error| Error::execution(error.to_string()));
    let entries = data.and_then(|data| data.get(key).unwrap_or_default().to::<Option<Dict>>());
    Ok(entries.map_err(|error| error.context(file.display()))?.unwrap_or_default())
}

/// Only its owner may read the file, since arguments can be secrets.
pub fn write(file: &Path, key: &str, entries: &Dict) -> Result<()> {
    if let Some(folder) = file.parent() {
        std::fs::create_dir_all(folder).map_err(|error| Error::io(&error, folder))?;
    }
    brine_os::atomic::write(file, as_yaml(key, entries)?, 0o600)
}

pub(crate) fn as_yaml(key: &str, entries: impl Into<Value>) -> Result<String> {
    let entries: Value = entries.into();
    brine_yaml::dump(&dict! { key => entries }.into(), &Style::block())
}

pub(crate) fn verdict(result: bool, comment: impl Into<Value>) -> Dict {
    let comment: Value = comment.into();
    dict! { "comment" => comment, "result" => result }
}

/// The `Report` for what a function of `schedule` or `beacons` answered. `said` replaces its comment on success.
pub(crate) fn report(answer: &Value, said: Option<&str>) -> brine_state::Report {
    let is_good = answer.get("result").is_some_and(|result| result.is_truthy());
    let comment = answer.get("comment").unwrap_or_default().to_string();
    let changes = answer.get("changes").and_then(|changes| changes.to().ok()).unwrap_or_default();
    let comment = said.filter(|_| is_good).map_or(comment, str::to_owned);
    brine_state::Report::new(Some(is_good), comment).with_changes(changes)
}
