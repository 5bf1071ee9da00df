//! Cron expressions: minute, hour, day, month and weekday, and seconds as an optional sixth field.

use brine_value::{Error, Result};
use jiff::civil::{Date, DateTime};

const MONTHS: [&str; 12] =
    ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"];
const WEEKDAYS: [&str; 7] = ["sun", "mon", "tue", "wed", "thu", "fri", "sat"];
/// The 29th of February may be eight years away.
const FARTHEST_DAYS: usize = 8 * 366;

pub(super) struct Cron {
    seconds: Vec<i8>,
    minutes: Vec<i8>,
    hours: Vec<i8>,
    months: Vec<i8>,
    /// With rules for both, a date needs only one of them.
    days: Vec<Day>,
}

enum Day {
    OfMonth(Vec<i8>),
    Last,
    OfWeek(Vec<i8>),
    /// A weekday, and which of the month's it is.
    Nth(i8, i8),
    LastOfItsWeekday(i8),
}

impl Cron {
    pub(super) fn parse(text: &str) -> Result<Self> {
        Self::read(&text.to_ascii_lowercase())
            .ok_or_else(|| Error::value_error(format!("Invalid cron string '{text}'")))
    }

    fn read(text: &str) -> Option<Self> {
        let text = match text.trim() {
            "@hourly" => "0 * * * *",
            "@daily" | "@midnight" => "0 0 * * *",
            "@weekly" => "0 0 * * 0",
            "@monthly" => "0 0 1 * *",
            "@yearly" | "@annually" => "0 0 1 1 *",
            fields => fields,
        };
        let fields: Vec<_> = text.split_whitespace().collect();
        let (&[minutes, hours, days, months, weekdays], seconds @ ([] | [_])) =
            fields.split_first_chunk::<5>()?
        else {
            return None;
        };
        let of_month = |part| match part {
            "l" => Some(Day::Last),
            _ => numbers(part, 1, 31, &[]).map(Day::OfMonth),
        };
        let weekday = |word| number(word, 0, 7, &WEEKDAYS).map(|day| day % 7);
        let of_week = |part| match (str::split_once(part, '#'), str::strip_prefix(part, 'l')) {
            (Some((day, nth)), _) => Some(Day::Nth(weekday(day)?, number(nth, 1, 5, &[])?)),
            (None, Some(day)) => weekday(day).map(Day::LastOfItsWeekday),
            (None, None) => {
                Some(Day::OfWeek(numbers(part, 0, 7, &WEEKDAYS)?.iter().map(|day| day % 7).collect()))
            }
        };
        let days = parts(days).map(of_month).chain(parts(weekdays).map(of_week));
        Some(Self {
            seconds: numbers(seconds.first().unwrap_or(&"0"), 0, 59, &[])?,
            minutes: numbers(minutes, 0, 59, &[])?,
            hours: numbers(hours, 0, 23, &[])?,
            months: numbers(months, 1, 12, &MONTHS)?,
            days: days.collect::<Option<_>>()?,
        })
    }

    /// The times on the local clock that are later than `after`, in order.
    pub(super) fn times(&self, after: DateTime) -> impl Iterator<Item = DateTime> {
        let dates =
            std::iter::successors(Some(after.date()), |date| date.tomorrow().ok()).take(FARTHEST_DAYS);
        let dates = dates.filter(|date| self.includes(*date));
        let hours = dates.flat_map(|date| self.hours.iter().map(move |hour| (date, *hour)));
        let hours = hours.filter(move |(date, hour)| *date > after.date() || *hour >= after.hour());
        let minutes =
            hours.flat_map(|(date, hour)| self.minutes.iter().map(move |minute| (date, hour, *minute)));
        minutes
            .flat_map(|(date, hour, minute)| {
                self.seconds.iter().map(move |second| date.at(hour, minute, *second, 0))
            })
            .filter(move |time| *time > after)
    }

    fn includes(&self, date: Date) -> bool {
        let weekday = date.weekday().to_sunday_zero_offset();
        let holds = |rule: &Day| match rule {
            Day::OfMonth(days) => days.contains(&date.day()),
            Day::Last => date.day() == date.days_in_month(),
            Day::OfWeek(days) => days.contains(&weekday),
            Day::Nth(day, nth) => *day == weekday && (date.day() + 6) / 7 == *nth,
            Day::LastOfItsWeekday(day) => *day == weekday && date.day() + 7 > date.days_in_month(),
        };
        self.months.contains(&date.month()) && (self.days.is_empty() || self.days.iter().any(holds))
    }
}

/// Nothing for a field that allows every day.
fn parts(field: &str) -> impl Iterator<Item = &str> {
    field.split(',').filter(move |_| !matches!(field, "*" | "?" | "*/1"))
}

fn number(word: &str, least: i8, most: i8, names: &[&str]) -> Option<i8> {
    let named = names.iter().position(|name| *name == word).map(|index| least + index as i8);
    named.or_else(|| word.parse().ok()).filter(|number| (least..=most).contains(number))
}

/// In order. A range whose end is before its start wraps round, as in `fri-mon`.
fn numbers(field: &str, least: i8, most: i8, names: &[&str]) -> Option<Vec<i8>> {
    // Sunday is both 0 and 7, and a round has it once.
    let top = if names == WEEKDAYS { 6 } else { most };
    let mut all = Vec::new();
    for part in field.split(',') {
        let (range, step) = part.split_once('/').map_or((part, None), |(range, step)| (range, Some(step)));
        let one = |word| number(word, least, most, names);
        let (first, last) = match (range, range.split_once('-')) {
            ("*", _) => (least, top),
            (_, Some((first, last))) => (one(first)?, one(last)?),
            (_, None) if step.is_some() => (one(range)?, top),
            (_, None) => (one(range)?, one(range)?),
        };
        let step = step.map_or(Some(1), |step| step.parse::<usize>().ok().filter(|step| *step > 0))?;
        match first <= last {
            true => all.extend((first..=last).step_by(step)),
            false => all.extend((first..=top).chain(least..=last).step_by(step)),
        }
    }
    all.sort_unstable();
    all.dedup();
    Some(all)
}
