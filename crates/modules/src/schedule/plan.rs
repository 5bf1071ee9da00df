//! One entry of a schedule, read and checked.

use brine_filters::date::Date;
use brine_value::{Dict, Error, FromValue, Result, Value};
use jiff::civil::DateTime;
use jiff::tz::TimeZone;
use jiff::{SignedDuration, Timestamp};

use super::cron::Cron;
use super::{Run, TIME_FORMAT};

pub(super) const UNITS: [(&str, u32); 4] =
    [("seconds", 1), ("minutes", 60), ("hours", 3600), ("days", 86_400)];

enum Beat {
    Every(SignedDuration),
    Cron(Cron),
    /// Read anew for each day, so that `5:00pm` is daily and `Monday 5:00pm` weekly.
    When(Vec<String>),
    Once(DateTime),
    /// It runs only on request.
    Never,
}

struct Window {
    start: String,
    end: String,
    is_inverted: bool,
}

/// Why a job that is due does not run.
pub(super) struct Skip {
    pub reason: &'static str,
    /// Whether `skip_function` runs in its place.
    pub has_stand_in: bool,
    /// When it is to be made up for.
    pub owed: Option<DateTime>,
}

pub(super) struct Plan {
    pub run: Run,
    pub runs_on_start: bool,
    pub explicit_runs: Vec<DateTime>,
    beat: Beat,
    splay: (u32, u32),
    range: Option<Window>,
    skip_range: Option<Window>,
    explicit_skips: Vec<DateTime>,
    until: Option<String>,
    after: Option<String>,
}

fn key<T: FromValue>(entry: &Dict, name: &str) -> Result<T> {
    entry.get(name).unwrap_or_default().to().map_err(|error| error.context(name))
}

/// A date in words. What it leaves out is taken from the start of `day`.
pub(super) fn moment(text: &str, day: DateTime) -> Result<DateTime> {
    Date::read(text, day.date().at(0, 0, 0, 0))
        .ok_or_else(|| Error::value_error(format!("Invalid date string {text}")))
}

pub(super) fn formatted(text: &str, format: Option<String>) -> Result<DateTime> {
    let format = format.unwrap_or_else(|| TIME_FORMAT.into());
    DateTime::strptime(&format, text)
        .map_err(|_| Error::value_error(format!("Date string could not be parsed: {text}, {format}")))
}

impl Window {
    fn parse(entry: &Dict, name: &str, now: DateTime) -> Result<Option<Self>> {
        let read = |range: Dict| {
            let window = Self {
                start: key(&range, "start")?,
                end: key(&range, "end")?,
                is_inverted: range.flag("invert"),
            };
            match moment(&window.start, now)? < moment(&window.end, now)? {
                true => Ok(window),
                false => Err(Error::value_error("end must be larger than start")),
            }
        };
        let range = key::<Option<Dict>>(entry, name)?.filter(|range| !range.is_empty());
        range.map(read).transpose().map_err(|error| error.context(name))
    }

    /// Its end, if `now` is inside.
    fn around(&self, now: DateTime) -> Option<DateTime> {
        let (start, end) = (moment(&self.start, now).ok()?, moment(&self.end, now).ok()?);
        (start..=end).contains(&now).then_some(end)
    }
}

impl Beat {
    fn parse(entry: &Dict, whens: &Dict, now: DateTime) -> Result<Self> {
        let has = |name: &str| entry.get(name).is_some_and(|value| !value.is_none());
        let unit = UNITS.iter().map(|(name, _)| *name).find(|name| has(name));
        let given: Vec<_> =
            ["when", "cron", "once"].into_iter().filter(|name| has(name)).chain(unit).collect();
        Ok(match given[..] {
            [] => Self::Never,
            ["cron"] => Self::Cron(Cron::parse(&key::<String>(entry, "cron")?)?),
            ["once"] => Self::Once(formatted(&key::<String>(entry, "once")?, key(entry, "once_fmt")?)?),
            ["when"] => {
                let look_up = |text: String| {
                    let text = whens.get_str(&text).map_or(text, |meant| meant.to_string());
                    moment(&text, now).map(|_| text)
                };
                Self::When(
                    key::<Vec<String>>(entry, "when")?.into_iter().map(look_up).collect::<Result<_>>()?,
                )
            }
            [_] => {
                let mut seconds = 0;
                for (name, length) in UNITS {
                    seconds += i64::from(key::<Option<u32>>(entry, name)?.unwrap_or(0)) * i64::from(length);
                }
                Self::Every(SignedDuration::from_secs(seconds.max(1)))
            }
            [one, other, ..] => {
                return Err(Error::value_error(format!("Unable to use \"{one}\" and \"{other}\" together")));
            }
        })
    }
}

impl Plan {
    pub(super) fn parse(name: &str, entry: &Dict, whens: &Dict, now: DateTime) -> Result<Self> {
        let function = ["function", "func", "fun"].into_iter().find(|name| entry.contains(*name));
        let is_counted = entry.get("jid_include").is_none_or(|flag| flag.is_truthy());
        let run = Run {
            name: key::<Option<String>>(entry, "name")?.unwrap_or_else(|| name.into()),
            function: key(entry, function.ok_or_else(|| Error::value_error("it names no function"))?)?,
            args: key(entry, "args")?,
            kwargs: key(entry, "kwargs")?,
            most_running: is_counted
                .then_some(key::<Option<usize>>(entry, "maxrunning")?.unwrap_or(1).max(1)),
            entry: entry.clone(),
            beat: Default::default(),
        };
        let splay = match entry.get("splay").filter(Value::is_truthy) {
            None => (0, 0),
            Some(Value::Dict(bounds)) => (key(&bounds, "start")?, key(&bounds, "end")?),
            Some(_) => (1, key(entry, "splay")?),
        };
        if splay.0 > splay.1 {
            return Err(Error::value_error("splay: end must be larger than start"));
        }
        let explicit = |name| -> Result<Vec<_>> {
            let read = |one: &Dict| formatted(&key::<String>(one, "time")?, key(one, "time_fmt")?);
            key::<Vec<Dict>>(entry, name)?.iter().map(read).collect()
        };
        let limit = |name| {
            key::<Option<String>>(entry, name)?.map(|text| moment(&text, now).map(|_| text)).transpose()
        };
        let beat = Beat::parse(entry, whens, now)?;
        Ok(Self {
            runs_on_start: key::<Option<bool>>(entry, "run_on_start")?
                .unwrap_or(matches!(beat, Beat::Every(_))),
            explicit_runs: explicit("run_explicit")?,
            explicit_skips: explicit("skip_explicit")?,
            range: Window::parse(entry, "range", now)?,
            skip_range: Window::parse(entry, "skip_during_range", now)?,
            until: limit("until")?,
            after: limit("after")?,
            run,
            beat,
            splay,
        })
    }

    /// Whether a run that was missed is of no use later.
    pub(super) fn is_appointment(&self) -> bool {
        matches!(self.beat, Beat::When(_) | Beat::Once(_))
    }

    pub(super) fn draw_splay(&self) -> SignedDuration {
        SignedDuration::from_secs(fastrand::u32(self.splay.0..=self.splay.1).into())
    }

    /// The first time later than `after`, without splay.
    pub(super) fn next(&self, after: Timestamp, zone: &TimeZone) -> Option<Timestamp> {
        let local = zone.to_datetime(after);
        // An hour that the clock repeats counts once, and one that it skips is made up for.
        let if_later = |time: DateTime| zone.to_timestamp(time).ok().filter(|time| *time > after);
        match &self.beat {
            Beat::Every(interval) => after.checked_add(*interval).ok(),
            Beat::Cron(cron) => cron.times(local).find_map(if_later),
            Beat::Once(time) => if_later(*time),
            Beat::When(texts) => {
                let days = std::iter::successors(Some(local), |day| day.tomorrow().ok()).take(8);
                let times = days.flat_map(|day| texts.iter().filter_map(move |text| moment(text, day).ok()));
                times.filter_map(if_later).min()
            }
            Beat::Never => None,
        }
    }

    /// `names` are the times by which `skip_explicit` may name this run.
    pub(super) fn skip(&self, now: DateTime, names: &[DateTime]) -> Option<Skip> {
        let skip = |reason, has_stand_in| Some(Skip { reason, has_stand_in, owed: None });
        let limit = |text: &Option<String>| moment(text.as_ref()?, now).ok();
        if limit(&self.until).is_some_and(|until| until <= now) {
            return skip("until_passed", false);
        }
        if limit(&self.after).is_some_and(|after| after >= now) {
            return skip("after_not_passed", false);
        }
        match self.range.as_ref().map(|range| (range.is_inverted, range.around(now))) {
            Some((true, Some(_))) => return skip("in_skip_range", false),
            Some((false, None)) => return skip("not_in_range", true),
            _ => {}
        }
        if let Some(end) = self.skip_range.as_ref().and_then(|range| range.around(now)) {
            let owed = end.checked_add(SignedDuration::from_secs(1)).ok();
            let owed = owed.filter(|_| self.run.entry.flag("run_after_skip_range"));
            return Some(Skip { reason: "in_skip_range", has_stand_in: true, owed });
        }
        let is_named = self.explicit_skips.iter().any(|time| names.contains(time));
        skip("skip_explicit", true).filter(|_| is_named)
    }
}
