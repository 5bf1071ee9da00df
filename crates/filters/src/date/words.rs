//! Dates as people write them: `2002/12/25`, `Dec 25, 2002 10:30pm`, `3 days ago`, `next monday`.
//!
//! As in Salt, a time zone is read and dropped, and a day past a month's end runs into the next month.

use std::ops::RangeInclusive;

use jiff::civil::{Date, DateTime};
use jiff::{SignedDuration, Timestamp, tz::TimeZone};

const MONTHS: [&str; 12] = [
    "january",
    "february",
    "march",
    "april",
    "may",
    "june",
    "july",
    "august",
    "september",
    "october",
    "november",
    "december",
];
const WEEKDAYS: [&str; 7] = ["monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"];
const ZONES: [&str; 14] =
    ["z", "ut", "utc", "gmt", "cet", "cest", "est", "edt", "cst", "cdt", "mst", "mdt", "pst", "pdt"];
const DAY: i64 = 86_400;

#[derive(Default)]
struct Reading {
    year: Option<i64>,
    month: Option<i64>,
    day: Option<i64>,
    /// Seconds since midnight.
    time: Option<i64>,
    /// Whether the time is midnight unless one is given.
    whole_day: bool,
    /// A day of the week from Monday, and whether it is the last (-1), this (0) or the next (1).
    weekday: Option<(i64, i64)>,
    months_later: i64,
    seconds_later: i64,
}

pub(super) fn parse(text: &str, now: DateTime) -> Option<DateTime> {
    let text = text.trim().to_ascii_lowercase();
    if let Some(seconds) = text.strip_prefix('@') {
        return Some(TimeZone::UTC.to_datetime(Timestamp::from_second(seconds.parse().ok()?).ok()?));
    }
    let mut words = text.split([' ', ',', '\t']).filter(|word| !word.is_empty()).peekable();
    let mut reading = Reading::default();
    words.peek()?;
    while let Some(word) = words.next() {
        if words.peek().and_then(|next| reading.pair(word, next)).is_some() {
            words.next();
        } else {
            reading.word(word)?;
        }
    }
    reading.resolve(now)
}

fn number(text: &str, range: RangeInclusive<i64>) -> Option<i64> {
    text.parse().ok().filter(|number| range.contains(number) && !text.starts_with(['+', '-']))
}

/// The position of a name that is written in full or as its first three letters.
fn position(names: &[&str], word: &str) -> Option<i64> {
    names.iter().zip(0..).find(|(name, _)| **name == word || name[..3] == *word).map(|(_, index)| index)
}

fn month(word: &str) -> Option<i64> {
    position(&MONTHS, word).map(|index| index + 1).or_else(|| number(word, 1..=12))
}

fn year(word: &str) -> Option<i64> {
    number(word, 1..=9999).filter(|_| word.len() == 4)
}

/// `10:30`, `10:30:15.5+02:00`, `10pm`, `1030` or `103015`, as seconds since midnight.
fn time(word: &str) -> Option<i64> {
    let (word, zone) = word.split_at(word.find(['+', '-', 'z']).unwrap_or(word.len()));
    let is_offset =
        |offset: &str| offset.len() <= 5 && offset.chars().all(|c| c == ':' || c.is_ascii_digit());
    if !zone.is_empty() && (word.len() <= 4 && !word.contains(':') || !is_offset(&zone[1..])) {
        return None;
    }
    let half =
        [("am", 0), ("pm", 12)].into_iter().find_map(|(name, hours)| Some((word.strip_suffix(name)?, hours)));
    let clock = half.map_or(word, |(clock, _)| clock);
    let parts: Vec<_> = match clock.len() {
        _ if clock.contains(':') || half.is_some() => clock.split('.').next()?.split(':').collect(),
        4 | 6 => (0..clock.len()).step_by(2).map(|at| clock.get(at..at + 2)).collect::<Option<_>>()?,
        _ => return None,
    };
    let hour = match half {
        Some((_, hours)) => number(parts.first()?, 1..=12)? % 12 + hours,
        None => number(parts.first()?, 0..=24)?,
    };
    let part = |index| parts.get(index).map_or(Some(0), |part: &&str| number(part, 0..=59));
    (parts.len() <= 3).then_some(hour * 3600 + part(1)? * 60 + part(2)?)
}

impl Reading {
    /// Reads two words that belong together, such as `next week`, `-2 days` or `10 pm`.
    fn pair(&mut self, first: &str, second: &str) -> Option<()> {
        if matches!(second, "am" | "pm") {
            self.time = Some(time(&[first, second].concat())?);
            return Some(());
        }
        let relative = ["last", "this", "next"]
            .iter()
            .zip(-1..)
            .find(|(name, _)| **name == first)
            .map(|(_, count)| count);
        if let (Some(count), Some(weekday)) = (relative, position(&WEEKDAYS, second)) {
            (self.weekday, self.whole_day) = (Some((weekday, count)), true);
            return Some(());
        }
        let count = relative.or_else(|| first.parse::<i32>().ok().map(i64::from))?;
        let (total, unit) = match second.strip_suffix('s').unwrap_or(second) {
            "sec" | "second" => (&mut self.seconds_later, 1),
            "min" | "minute" => (&mut self.seconds_later, 60),
            "hour" => (&mut self.seconds_later, 3600),
            "day" => (&mut self.seconds_later, DAY),
            "week" => (&mut self.seconds_later, 7 * DAY),
            "fortnight" => (&mut self.seconds_later, 14 * DAY),
            "month" => (&mut self.months_later, 1),
            "year" => (&mut self.months_later, 12),
            _ => return None,
        };
        *total = total.checked_add(count * unit)?;
        Some(())
    }

    fn word(&mut self, word: &str) -> Option<()> {
        let ordinal =
            ["st", "nd", "rd", "th"].iter().find_map(|suffix| word.strip_suffix(suffix)).unwrap_or(word);
        match word {
            "now" => {}
            "today" | "midnight" => self.whole_day = true,
            "noon" => self.time = Some(DAY / 2),
            "tomorrow" | "yesterday" => {
                self.whole_day = true;
                self.pair(if word == "tomorrow" { "1" } else { "-1" }, "day")?;
            }
            "ago" => {
                (self.months_later, self.seconds_later) =
                    (self.months_later.checked_neg()?, self.seconds_later.checked_neg()?)
            }
            _ if ZONES.contains(&word) || word.strip_prefix(['+', '-']).and_then(time).is_some() => {}
            _ if let Some(weekday) = position(&WEEKDAYS, word) => {
                (self.weekday, self.whole_day) = (Some((weekday, 0)), true)
            }
            _ if let Some(index) = position(&MONTHS, word) => {
                (self.month, self.whole_day) = (Some(index + 1), true)
            }
            _ if let (Some(_), None, Some(year)) = (self.month, self.year, year(word)) => {
                (self.year, self.day) = (Some(year), self.day.or(Some(1)));
            }
            _ if let (None, Some(day)) = (self.day, number(ordinal, 1..=31)) => self.day = Some(day),
            _ if self.date(word).is_some() => {}
            _ if let Some(time) = time(word) => self.time = Some(time),
            _ => {
                let (date, clock) =
                    word.split_once('t').or_else(|| word.split_at_checked(8).filter(|_| word.len() == 14))?;
                self.time = Some(time(clock)?);
                self.date(date)?;
            }
        }
        Some(())
    }

    /// A date in one word. With slashes and the year last, the month comes first.
    fn date(&mut self, word: &str) -> Option<()> {
        let [y, m, d] = match word.split(['-', '/', '.']).collect::<Vec<_>>()[..] {
            [digits] if digits.len() == 8 => [digits.get(..4)?, digits.get(4..6)?, digits.get(6..)?],
            [y, m] if word.contains('-') => [y, m, "1"],
            [y, m, d] if y.len() == 4 => [y, m, d],
            [m, d, y] if word.contains('/') => [y, m, d],
            [d, m, y] => [y, m, d],
            _ => return None,
        };
        (self.year, self.month, self.day) = (Some(year(y)?), Some(month(m)?), Some(number(d, 1..=31)?));
        self.whole_day = true;
        Some(())
    }

    fn resolve(&self, now: DateTime) -> Option<DateTime> {
        // A number with no month beside it is a Unix time.
        if self.day.is_some() && self.month.is_none() {
            return None;
        }
        let months =
            self.year.unwrap_or(now.year().into()) * 12 + self.month.unwrap_or(now.month().into()) - 1;
        let months = months.checked_add(self.months_later)?;
        let first = Date::new((months / 12).try_into().ok()?, (months % 12 + 1).try_into().ok()?, 1).ok()?;
        let mut days = self.day.unwrap_or(now.day().into()) - 1;
        if let Some((weekday, which)) = self.weekday {
            days += match (
                which,
                (weekday - i64::from(first.weekday().to_monday_zero_offset()) - days).rem_euclid(7),
            ) {
                (-1, ahead) => ahead - 7,
                (1, 0) => 7,
                (_, ahead) => ahead,
            };
        }
        let clock = i64::from(now.hour()) * 3600 + i64::from(now.minute()) * 60 + i64::from(now.second());
        let seconds = days * DAY + self.time.unwrap_or(if self.whole_day { 0 } else { clock });
        DateTime::from(first)
            .checked_add(SignedDuration::from_secs(seconds.checked_add(self.seconds_later)?))
            .ok()
    }
}
