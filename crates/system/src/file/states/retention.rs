//! `file.retention_schedule`.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::os::unix::fs::MetadataExt;

use brine_job::state;
use brine_state::{Context, Plan, Report, State};
use brine_value::{Dict, Error, Result, Value, dict};
use jiff::Timestamp;
use jiff::civil::{Date, DateTime, Time};
use jiff::tz::TimeZone;

use super::{named, respelt};
use crate::file::path::{At, UserPath};
use crate::file::tree;

/// Thins out a folder of backups. `retain` says how many to keep, or `all`, of `most_recent`,
/// `first_of_hour`, `first_of_day`, `first_of_week`, `first_of_month` and `first_of_year`.
///
/// A file's time is read from its name with `strptime_format`, and one that does not fit is left
/// alone. Otherwise it is the time of its last change, in `timezone`.
#[state("file.retention_schedule")]
struct RetentionSchedule {
    name: UserPath,
    retain: Dict,
    strptime_format: Option<String>,
    timezone: Option<String>,
}

struct Seen {
    /// Oldest first.
    dated: Vec<(DateTime, String)>,
    ignored: BTreeSet<String>,
    respelt: Option<Value>,
}

/// What the format does not have is as early as can be.
fn time_in_name(format: &str, name: &str) -> Option<DateTime> {
    let parts = jiff::fmt::strtime::parse(format, name).ok()?;
    let partial =
        || Date::new(parts.year().unwrap_or(1900), parts.month().unwrap_or(1), parts.day().unwrap_or(1));
    let time = parts.to_time().unwrap_or(Time::MIN);
    Some(parts.to_date().or_else(|_| partial()).ok()?.to_datetime(time))
}

/// The first file of each of the latest periods.
fn retained_by<'a>(rule: &str, count: &Value, dated: &'a [(DateTime, String)]) -> Result<Vec<&'a String>> {
    let count: usize = if count.as_str() == Some("all") { usize::MAX } else { count.to()? };
    let period: fn(DateTime) -> (i16, i16, i8) = match rule {
        "most_recent" => return Ok(dated.iter().rev().take(count).map(|(_, name)| name).collect()),
        "first_of_hour" => |time| (time.year(), time.day_of_year(), time.hour()),
        "first_of_day" => |time| (time.year(), time.day_of_year(), 0),
        "first_of_week" => |time| (time.year(), time.iso_week_date().week().into(), 0),
        "first_of_month" => |time| (time.year(), time.month().into(), 0),
        "first_of_year" => |time| (time.year(), 0, 0),
        _ => return Err(Error::invocation(format!("'{rule}' is not a rule of 'retain'"))),
    };
    // The new year can split a week in two.
    let count = count.saturating_add(usize::from(rule == "first_of_week"));
    let firsts: BTreeMap<_, _> = dated.iter().rev().map(|(time, name)| (period(*time), name)).collect();
    Ok(firsts.into_values().rev().take(count).collect())
}

impl State for RetentionSchedule {
    type Seen = Seen;
    type Step = String;

    fn observe(&self, cx: &Context) -> Result<Seen> {
        self.name.check_given("file.retention_schedule")?;
        if !self.name.is_dir() {
            return Err(Error::invocation("Name provided to file.retention must be a directory"));
        }
        let zone = match &self.timezone {
            Some(name) => {
                TimeZone::get(name).map_err(|_| Error::invocation(format!("Unknown timezone '{name}'")))?
            }
            None => brine_config::host::time_zone(),
        };
        let (mut dated, mut ignored) = (Vec::new(), BTreeSet::from([".".to_owned(), "..".to_owned()]));
        for entry in fs::read_dir(&self.name).at(&self.name)? {
            let entry = entry.at(&self.name)?;
            let name = entry.file_name().to_string_lossy().into_owned();
            let time = match self.strptime_format.as_deref().filter(|format| !format.is_empty()) {
                Some(format) => time_in_name(format, &name),
                None => (entry.metadata().ok())
                    .and_then(|file| Timestamp::new(file.mtime(), file.mtime_nsec() as i32).ok())
                    .map(|moment| zone.to_datetime(moment)),
            };
            match time.filter(|_| entry.file_name().to_str().is_some()) {
                Some(time) => dated.push((time, name)),
                None => drop(ignored.insert(name)),
            }
        }
        dated.sort();
        Ok(Seen { dated, ignored, respelt: respelt(cx, &self.name) })
    }

    fn plan(&self, Seen { dated, ignored, respelt }: Seen) -> Result<Plan<String>> {
        let mut retained = BTreeSet::new();
        for (rule, count) in self.retain.entries().iter() {
            retained.extend(retained_by(&rule.to_string(), count, &dated)?);
        }
        let deleted: BTreeSet<_> =
            dated.iter().map(|(_, name)| name).filter(|name| !retained.contains(name)).collect();
        let steps: Vec<String> = deleted.into_iter().rev().cloned().collect();
        let changes = match steps.is_empty() {
            true => Dict::new(),
            false => dict! {
                "retained" => retained.into_iter().rev().collect::<Vec<_>>(),
                "deleted" => steps.clone(),
                "ignored" => ignored.into_iter().rev().collect::<Vec<_>>(),
            },
        };
        let comment = |verb| format!("{} backups {verb} removed from {}.\n", steps.len(), self.name);
        let preview = Report::new(steps.is_empty().then_some(true), comment("would have been"));
        let report = Report::success(comment("were")).with_changes(changes.clone());
        Ok(named(Plan { steps, preview: preview.with_changes(changes), report }, respelt))
    }

    fn apply(&self, file: String, _: &Context, _: &mut Report) -> Result<()> {
        tree::remove(&self.name.join(file)).map(drop)
    }
}
