//! Reading and setting the clock.

use brine_filters::date::Date;
use brine_job::{Job, Parameters, function};
use brine_os::process::which;
use brine_value::{Error, FromValue, Result, Value};
use jiff::civil::{self, DateTime};
use jiff::tz::TimeZone;
use jiff::{SignedDuration, Timestamp};

use crate::tool;

/// Written as `+0530` or `-0800`.
#[derive(Clone, Copy)]
struct UtcOffset(SignedDuration);

impl FromValue for UtcOffset {
    fn from_value(value: Value) -> Result<Self> {
        let text = value.to_string();
        let digits = text.strip_prefix(['+', '-']).unwrap_or(&text);
        let is_valid = digits.len() == 4 && digits.bytes().all(|byte| byte.is_ascii_digit());
        let number = text.parse::<i64>().ok().filter(|_| is_valid);
        let number = number.ok_or_else(|| Error::invocation("Invalid UTC offset"))?;
        Ok(Self(SignedDuration::from_mins(number / 100 * 60 + number % 100)))
    }
}

fn now(offset: Option<UtcOffset>) -> DateTime {
    let in_zone = |zone| Timestamp::now().to_zoned_datetime(zone).datetime();
    match offset {
        Some(UtcOffset(offset)) => in_zone(TimeZone::UTC).saturating_add(offset),
        None => in_zone(brine_os::time_zone()),
    }
}

/// Returns the time as `HH:MM:SS AM`: local, or at a `utc_offset` such as `"'+0500'"`.
#[function("system.get_system_time")]
fn get_system_time(utc_offset: Option<UtcOffset>) -> Result<String> {
    Date(now(utc_offset)).format("%I:%M:%S %p")
}

/// Returns the date as `Day MM/DD/YYYY`: local, or at a `utc_offset` such as `"'+0500'"`.
#[function("system.get_system_date")]
fn get_system_date(utc_offset: Option<UtcOffset>) -> Result<String> {
    Date(now(utc_offset)).format("%a %m/%d/%Y")
}

/// Returns `YYYY-MM-DD HH:MM:SS`: local, or at a `utc_offset` such as `"'+0500'"`.
#[function("system.get_system_date_time")]
fn get_system_date_time(utc_offset: Option<UtcOffset>) -> Result<String> {
    Date(now(utc_offset)).format("%Y-%m-%d %H:%M:%S")
}

/// Tells whether the host has a hardware clock that software can set.
#[function("system.has_settable_hwclock")]
fn has_settable_hwclock(job: &Job) -> Result<bool> {
    Ok(which("hwclock").is_some() && tool::ask(job, "hwclock", &["--test", "--systohc"])?.ok())
}

/// What is left out stays as it is now.
#[derive(Default, Parameters)]
struct Parts {
    years: Option<i32>,
    months: Option<i32>,
    days: Option<i32>,
    hours: Option<i32>,
    minutes: Option<i32>,
    seconds: Option<i32>,
}

impl Parts {
    fn over(&self, now: DateTime) -> Option<DateTime> {
        let part = |given: Option<i32>, present: i8| given.map_or(Some(present), |it| it.try_into().ok());
        let year =
            self.years.map_or(Some(now.year()), |year| year.try_into().ok()).filter(|&year| year > 0)?;
        let (month, day) = (part(self.months, now.month())?, part(self.days, now.day())?);
        let (hour, minute) = (part(self.hours, now.hour())?, part(self.minutes, now.minute())?);
        DateTime::new(year, month, day, hour, minute, part(self.seconds, now.second())?, 0).ok()
    }
}

/// Sets the given parts of the date and time, local or at `utc_offset`, and then the hardware clock.
#[function("system.set_system_date_time", example = "2030 5 12 11 37 53")]
fn set_system_date_time(job: &Job, #[flatten] parts: Parts, utc_offset: Option<UtcOffset>) -> Result<bool> {
    let wanted =
        parts.over(now(utc_offset)).ok_or_else(|| Error::invocation("There is no such date and time"))?;
    let shifted = utc_offset.map_or(wanted, |UtcOffset(offset)| wanted.saturating_sub(offset));
    let stamp = Date(shifted).format("%m%d%H%M%Y.%S")?;
    let arguments: Vec<_> = utc_offset.map(|_| "-u").into_iter().chain([stamp.as_str()]).collect();
    tool::run(job, "date", &arguments)?.output().map_err(|error| error.context("date failed"))?;
    if has_settable_hwclock(job)?
        && let Err(error) = tool::run(job, "hwclock", &["--systohc"])?.output()
    {
        tracing::warn!("hwclock failed to set hardware clock from software clock: {error}");
    }
    Ok(true)
}

/// Sets the time of day from `HH:MM` or `HH:MM:SS`, with or without `AM` or `PM`. Returns `False`
/// for any other text.
#[function("system.set_system_time", example = "\"'11:20'\"")]
fn set_system_time(job: &Job, newtime: String, utc_offset: Option<UtcOffset>) -> Result<bool> {
    const FORMATS: [&str; 4] = ["%I:%M:%S %p", "%I:%M %p", "%H:%M:%S", "%H:%M"];
    let Some(time) = FORMATS.iter().find_map(|format| civil::Time::strptime(format, &newtime).ok()) else {
        return Ok(false);
    };
    let [hours, minutes, seconds] = [time.hour(), time.minute(), time.second()].map(|part| Some(part.into()));
    set_system_date_time(job, Parts { hours, minutes, seconds, ..Parts::default() }, utc_offset)
}

/// Sets the date from `YYYY-MM-DD`, `MM-DD-YYYY` or `MM-DD-YY`, with dashes or slashes.
#[function("system.set_system_date", example = "2030-05-12")]
fn set_system_date(job: &Job, newdate: String, utc_offset: Option<UtcOffset>) -> Result<bool> {
    const FORMATS: [&str; 3] = ["%Y-%m-%d", "%m-%d-%Y", "%m-%d-%y"];
    let text = newdate.replace('/', "-");
    let mut readings = FORMATS.iter().filter_map(|format| civil::Date::strptime(format, &text).ok());
    let date =
        readings.find(|date| date.year() >= 1000).ok_or_else(|| Error::invocation("Invalid date format"))?;
    let [years, months, days] = [date.year().into(), date.month().into(), date.day().into()].map(Some);
    set_system_date_time(job, Parts { years, months, days, ..Parts::default() }, utc_offset)
}
