//! When an entry runs.

use std::ops::RangeInclusive;

use brine_filters::random::Random;
use brine_value::{Error, Result};

pub const FIELDS: [&str; 5] = ["minute", "hour", "daymonth", "month", "dayweek"];

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Schedule {
    Times([String; 5]),
    /// Such as `@reboot`.
    Special(String),
}

/// `low:high` asks for a random number in that range.
fn range(field: &str) -> Option<RangeInclusive<u8>> {
    let (one, other) = field.split_once(':')?;
    let (one, other): (u8, u8) = (one.parse().ok()?, other.parse().ok()?);
    Some(one.min(other)..=one.max(other))
}

/// Whether a field of a crontab is what was asked for, or could have been drawn for it.
pub fn satisfies(current: &str, wanted: &str) -> bool {
    match range(wanted) {
        Some(range) => current.parse().is_ok_and(|number| range.contains(&number)),
        None => current == wanted || (wanted.eq_ignore_ascii_case("random") && current != "*"),
    }
}

fn draw(wanted: &str, whole: RangeInclusive<u8>) -> Result<String> {
    let Some(range) = range(wanted).or((wanted == "random").then_some(whole)) else {
        return Ok(wanted.to_owned());
    };
    Ok((usize::from(*range.start()) + Random::System.index(range.len())?).to_string())
}

impl Schedule {
    pub fn times(fields: [&str; 5]) -> Self {
        Self::Times(fields.map(|field| field.trim().to_lowercase()))
    }

    pub fn is_special(&self) -> bool {
        matches!(self, Self::Special(_))
    }

    pub fn words(&self) -> &[String] {
        match self {
            Self::Times(fields) => fields,
            Self::Special(word) => std::slice::from_ref(word),
        }
    }

    /// With a number for each random field. One that was drawn before, in `current`, stays.
    pub fn settle(&self, current: Option<&Self>) -> Result<Self> {
        let is_malformed = |word: &&String| {
            word.is_empty()
                || word.contains(char::is_whitespace)
                || word.starts_with('@') != self.is_special()
        };
        if let Some(word) = self.words().iter().find(is_malformed) {
            return Err(Error::invocation(format!("'{word}' is not a time that cron knows")));
        }
        let Self::Times(mut fields) = self.clone() else { return Ok(self.clone()) };
        if let Some(Self::Times(current)) = current {
            for (field, current) in
                fields.iter_mut().zip(current).filter(|(it, current)| satisfies(current, it))
            {
                field.clone_from(current);
            }
        }
        let [minute, hour, daymonth, month, dayweek] = &fields;
        let month = draw(month, 1..=12)?;
        let days = match month.parse() {
            Ok(1 | 3 | 5 | 7 | 8 | 10 | 12_u8) => 31,
            Ok(4 | 6 | 9 | 11) => 30,
            _ => 28,
        };
        let (minute, hour) = (draw(minute, 0..=59)?, draw(hour, 0..=23)?);
        Ok(Self::Times([minute, hour, draw(daymonth, 1..=days)?, month, draw(dayweek, 0..=6)?]))
    }
}
