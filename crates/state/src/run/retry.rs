//! `retry`: calling a state again until it gives the result that is wanted.

use std::fmt::Write;
use std::time::Duration;

use brine_value::Value;

use super::outcome::Outcome;

pub(super) struct Retry {
    until: bool,
    attempts: u32,
    /// In seconds, as `splay` is.
    interval: u32,
    splay: u32,
}

impl Retry {
    /// As in Salt, whatever is malformed takes its default.
    pub(super) fn new(given: &Value) -> Self {
        if given.as_dict().is_none() && given.as_bool().is_none() {
            tracing::warn!("retry is neither a dictionary nor True or False, so its defaults are used");
        }
        let count = |value: &Value| u32::try_from(value.as_i64()?.max(0)).ok();
        Self {
            until: setting(given, "until", Value::as_bool).unwrap_or(true),
            attempts: setting(given, "attempts", count).unwrap_or(if given.as_bool() == Some(false) {
                0
            } else {
                2
            }),
            interval: setting(given, "interval", count).unwrap_or(30),
            splay: setting(given, "splay", count).unwrap_or(0),
        }
    }

    /// What a dry run says.
    pub(super) fn describe(&self, mut outcome: Outcome) -> Outcome {
        let Self { until, attempts, interval, splay } = self;
        let _ = write!(
            outcome.report.comment,
            "  The state would be retried every {interval} seconds (with a splay of up to {splay} seconds) a \
             maximum of {attempts} times or until a result of {} is returned",
            Value::from(*until)
        );
        outcome
    }

    pub(super) fn repeat(&self, mut last: Outcome, again: impl Fn() -> Outcome) -> Outcome {
        let mut history = String::new();
        while last.report.result != Some(self.until) && last.calls < self.attempts as usize {
            let (attempt, result, comment) =
                (last.calls, Value::from(last.report.result), &last.report.comment);
            let _ = writeln!(
                history,
                "Attempt {attempt}: Returned a result of \"{result}\", with the following comment: \"{comment}\""
            );
            let pause =
                Duration::from_secs(u64::from(self.interval) + fastrand::u64(..=u64::from(self.splay)));
            if brine_os::stop::sleep(pause).is_err() {
                break;
            }
            let next = again();
            let duration = last.duration + pause + next.duration;
            last = Outcome { started: last.started, duration, calls: attempt + 1, ..next };
        }
        last.report.comment.insert_str(0, &history);
        last
    }
}

fn setting<T>(given: &Value, key: &str, read: impl Fn(&Value) -> Option<T>) -> Option<T> {
    let setting = read(&given.get(key)?);
    if setting.is_none() {
        tracing::warn!("The '{key}' of retry has the wrong type, so its default is used");
    }
    setting
}
