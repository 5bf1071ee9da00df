//! Dates without a time zone, as Python's `datetime` holds and formats them.

mod words;

use std::cmp::Ordering;

use brine_os::time_zone;
use brine_value::{Args, Error, FromValue, Object, Result, Value};
use jiff::Timestamp;
use jiff::civil::DateTime;
use jiff::fmt::strtime::{BrokenDownTime, Config, PosixCustom};
use jiff::tz::TimeZone;

use crate::argument::Text;

filters! {
    "strftime" | "date_format" => strftime(; format = "%Y-%m-%d"),
}

fn strftime(date: Date, format: Text) -> Result<String> {
    date.format(&format)
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Date(pub DateTime);

/// `None` is now and a number is a Unix time, both on the local clock. Text may be a number too, or a
/// date in words.
impl FromValue for Date {
    fn from_value(value: Value) -> Result<Self> {
        let date = match value.check_defined()? {
            Value::None => Some(time_zone().to_datetime(Timestamp::now())),
            Value::Str(text) | Value::Markup(text) => {
                let now = TimeZone::UTC.to_datetime(Timestamp::now());
                words::parse(text, now).or_else(|| local_time(text.trim().parse().ok()?))
            }
            _ => value.as_object::<Self>().map(|date| date.0).or_else(|| local_time(value.as_f64()?)),
        };
        date.filter(|date| date.year() > 0)
            .map(Self)
            .ok_or_else(|| Error::value_error(format!("Unable to parse {value}")))
    }
}

fn local_time(seconds: f64) -> Option<DateTime> {
    let microseconds = (seconds.abs() < 1e12).then(|| (seconds * 1e6).round_ties_even() as i64)?;
    Some(time_zone().to_datetime(Timestamp::from_microsecond(microseconds).ok()?))
}

impl Date {
    /// A date in words. What it leaves out is taken from `now`.
    pub fn read(text: &str, now: DateTime) -> Option<DateTime> {
        words::parse(text, now)
    }

    /// Python's `strftime` over glibc's. An unknown directive stays as it is written.
    pub fn format(self, mut format: &str) -> Result<String> {
        let mut out = String::new();
        while let Some((literal, rest)) = format.split_once('%') {
            let (flags, rest) =
                rest.split_at(rest.find(|c| !"-_^#0123456789".contains(c)).unwrap_or(rest.len()));
            let mut chars = rest.strip_prefix(['E', 'O']).unwrap_or(rest).chars();
            let written = chars.next().and_then(|letter| self.directive(flags, letter));
            out += literal;
            out += written.as_deref().unwrap_or(&format[literal.len()..format.len() - chars.as_str().len()]);
            brine_text::check_size(out.len())?;
            format = chars.as_str();
        }
        Ok(out + format)
    }

    fn directive(self, flags: &str, letter: char) -> Option<String> {
        match letter {
            'z' | 'Z' => Some(String::new()),
            'f' => Some(format!("{:06}", self.microsecond())),
            'g' => Some(format!("{:02}", self.0.iso_week_date().year() % 100)),
            'y' if !flags.contains('-') => Some(format!("{:02}", self.0.year() % 100)),
            's' => Some(time_zone().to_timestamp(self.0).ok()?.as_second().to_string()),
            _ if "aAbBcCdDeFGhHIjklmMnpPrRStTuUVwWxXyY%".contains(letter) => {
                let config = Config::new().custom(PosixCustom::new());
                BrokenDownTime::from(self.0).to_string_with_config(&config, format!("%{flags}{letter}")).ok()
            }
            _ => None,
        }
    }

    fn microsecond(self) -> i32 {
        self.0.subsec_nanosecond() / 1000
    }

    fn iso_format(self, separator: &str) -> String {
        let fraction =
            if self.microsecond() == 0 { String::new() } else { format!(".{:06}", self.microsecond()) };
        format!("{}{separator}{:.0}{fraction}", self.0.date(), self.0.time())
    }
}

impl Object for Date {
    fn type_name(&self) -> &'static str {
        "datetime.datetime"
    }

    fn text(&self) -> String {
        self.iso_format(" ")
    }

    fn attribute(&self, name: &str) -> Option<Value> {
        let number: i32 = match name {
            "year" => self.0.year().into(),
            "month" => self.0.month().into(),
            "day" => self.0.day().into(),
            "hour" => self.0.hour().into(),
            "minute" => self.0.minute().into(),
            "second" => self.0.second().into(),
            "microsecond" => self.microsecond(),
            "strftime" | "isoformat" => {
                return Some(Value::object(Method { date: *self, iso: name == "isoformat" }));
            }
            _ => return None,
        };
        Some(number.into())
    }

    fn compare(&self, other: &Value) -> Option<Ordering> {
        Some(self.0.cmp(&other.as_object::<Self>()?.0))
    }
}

/// `date.isoformat` or `date.strftime`.
struct Method {
    date: Date,
    iso: bool,
}

impl Object for Method {
    fn type_name(&self) -> &'static str {
        "builtin_function_or_method"
    }

    fn is_callable(&self) -> bool {
        true
    }

    fn call(&self, args: Args) -> Result<Value> {
        if self.iso {
            let ([], [separator]) = args.bind("isoformat", [], ["sep"])?;
            return Ok(self.date.iso_format(&separator.unwrap_or("T".into()).to::<Text>()?).into());
        }
        let ([format], []) = args.bind("strftime", ["format"], [])?;
        strftime(self.date, format.to()?).map(Value::from)
    }
}
