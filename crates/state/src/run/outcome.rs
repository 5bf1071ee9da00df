//! What came of one state's turn, and its form as a result.

use std::time::Duration;

use brine_value::{Dict, Map, Value};
use jiff::Timestamp;
use jiff::tz::TimeZone;

use crate::Report;
use crate::low::Chunk;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Course {
    /// The chunk names no function or lacks an argument. Salt's result for it is a short one.
    Refused,
    /// Its requisites ruled it out.
    Skipped,
    /// A state that had to run before it failed, so its dry run stands in for it.
    Foreseen,
    Called,
    CalledInParallel,
}

#[derive(Clone)]
pub(super) struct Outcome {
    pub(super) report: Report,
    pub(super) course: Course,
    pub(super) started: Timestamp,
    pub(super) duration: Duration,
    /// How often a function of the state was called.
    pub(super) calls: usize,
}

impl Outcome {
    /// One that took no time.
    pub(super) fn instant(report: Report, course: Course) -> Self {
        Self { report, course, started: Timestamp::now(), duration: Duration::ZERO, calls: 1 }
    }

    pub(super) fn into_result(self, chunk: &Chunk, number: usize, zone: &TimeZone) -> Dict {
        let Report { result, comment, changes, extra } = self.report;
        let mut entries = Map::with_capacity(9 + usize::from(self.course != Course::Called));
        // `low` may have left the processor's cache, or never have been in this core's.
        let [name, id] = match chunk.is_plain() {
            true => [&chunk.name, &chunk.id].map(Value::from),
            false => ["name", "__id__"].map(|key| chunk.low.get(key).unwrap_or_default()),
        };
        entries.append("name", name);
        entries.append("changes", changes.into());
        entries.append("result", result.into());
        entries.append("comment", comment.into());
        let has_extra = !extra.is_empty();
        if has_extra {
            entries
                .extend(extra.entries().iter().map(|(key, value)| (key.to_string().into(), value.clone())));
        }
        let mut put = |key: &str, value: Value| match has_extra {
            true => drop(entries.insert(key.into(), value)),
            false => entries.append(key, value),
        };
        put("__run_num__", number.into());
        if self.course != Course::Refused {
            put("__sls__", chunk.sls());
            put("__id__", id);
        }
        if !matches!(self.course, Course::Refused | Course::Foreseen) {
            put("start_time", time_of_day(self.started, zone));
            put("duration", (self.duration.as_micros() as f64 / 1000.0).into());
        }
        match self.course {
            Course::Skipped => put("__state_ran__", false.into()),
            Course::CalledInParallel => put("__parallel__", true.into()),
            Course::Refused | Course::Foreseen | Course::Called => {}
        }
        if self.course != Course::Skipped && chunk.is_set("no_log") {
            for key in ["name", "comment", "changes"] {
                entries.get_mut(key).into_iter().for_each(|value| *value = brine_render::mask::values(value));
            }
        }
        Dict::from_map(entries, false)
    }
}

/// `14:05:09.000123`.
fn time_of_day(moment: Timestamp, zone: &TimeZone) -> Value {
    let time = zone.to_datetime(moment).time();
    let mut text = *b"00:00:00.000000";
    let fields = [
        (0..2, time.hour().into()),
        (3..5, time.minute().into()),
        (6..8, time.second().into()),
        (9..15, time.subsec_nanosecond() / 1000),
    ];
    for (place, mut number) in fields {
        for digit in text[place].iter_mut().rev() {
            *digit += (number % 10) as u8;
            number /= 10;
        }
    }
    Value::text_or_bytes(&text)
}
