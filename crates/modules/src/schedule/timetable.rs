//! Which jobs of one schedule are due. The time is always an argument.

use std::time::Duration;

use brine_value::{Dict, Error, Result, Value, dict};
use jiff::civil::DateTime;
use jiff::tz::TimeZone;
use jiff::{SignedDuration, Timestamp};

use super::Run;
use super::plan::Plan;
use super::{SETTINGS, item};

/// A timer does not notice a clock that is set, or a machine that sleeps.
const LONGEST_WAIT: Duration = Duration::from_secs(30);
/// A job with `when` or `once` that is later than this does not run.
const LATEST: SignedDuration = SignedDuration::from_secs(60);
/// A job keeps its rhythm for as long as these stay the same.
const RHYTHM: [&str; 9] =
    ["seconds", "minutes", "hours", "days", "when", "cron", "once", "once_fmt", "splay"];

pub struct Timetable {
    zone: TimeZone,
    /// What was loaded last: the schedule, and the names for times.
    loaded: (Dict, Dict),
    slots: Vec<Slot>,
}

struct Slot {
    name: String,
    entry: Dict,
    plan: Result<Plan>,
    course: Course,
}

#[derive(Clone, Default)]
struct Course {
    /// Without splay, and with it.
    due: Option<(Timestamp, Timestamp)>,
    /// A run outside the rhythm: at start, or after a range in which it was skipped.
    owed: Option<Timestamp>,
    /// Explicit runs up to here have been dealt with.
    seen: Timestamp,
    last_run: Option<Timestamp>,
    skipped: Option<(&'static str, Timestamp)>,
}

impl Course {
    fn advance(&mut self, plan: &Plan, now: Timestamp, zone: &TimeZone) {
        self.due = plan.next(now, zone).and_then(|due| Some((due, due.checked_add(plan.draw_splay()).ok()?)));
    }

    fn next(&self, plan: &Plan, zone: &TimeZone) -> Option<Timestamp> {
        self.due.map(|(_, due)| due).into_iter().chain(self.owed).chain(self.explicit(plan, zone)).min()
    }

    fn explicit(&self, plan: &Plan, zone: &TimeZone) -> Option<Timestamp> {
        let times = plan.explicit_runs.iter().filter_map(|time| zone.to_timestamp(*time).ok());
        times.filter(|time| *time > self.seen).min()
    }
}

impl Timetable {
    pub fn new(zone: TimeZone) -> Self {
        Self { zone, loaded: Default::default(), slots: Vec::new() }
    }

    /// Takes up a schedule. An entry that cannot be read is logged once, and the others stand.
    pub fn load(&mut self, schedule: &Dict, whens: &Dict, now: Timestamp) {
        if self.loaded.0 == *schedule && self.loaded.1 == *whens {
            return;
        }
        let (before, has_same_whens) = (std::mem::take(&mut self.slots), self.loaded.1 == *whens);
        self.loaded = (schedule.deep_copy(), whens.deep_copy());
        for (name, written) in self.loaded.0.entries().iter() {
            let name = name.to_string();
            if SETTINGS.contains(&name.as_str()) {
                continue;
            }
            let entry = written.as_dict().map(Dict::shallow_copy).unwrap_or_default();
            for shared in ["splay", "skip_during_range"].into_iter().filter(|key| !entry.contains(*key)) {
                crate::book::put(&entry, shared, schedule.get(shared).unwrap_or_default().deep_copy());
            }
            let plan = written
                .to::<Dict>()
                .and_then(|_| Plan::parse(&name, &entry, whens, self.zone.to_datetime(now)));
            let old = before.iter().find(|old| old.name == name);
            if old.is_none_or(|old| old.entry != entry) {
                complain(&name, &entry, plan.as_ref().err());
            }
            let kept = old.filter(|old| {
                old.plan.is_ok() && RHYTHM.iter().all(|key| old.entry.get(*key) == entry.get(*key))
            });
            let mut course =
                kept.map_or_else(|| Course { seen: now, ..Course::default() }, |old| old.course.clone());
            if let Ok(plan) = &plan {
                if kept.is_none() || !has_same_whens && entry.contains("when") {
                    course.advance(plan, now, &self.zone);
                }
                if kept.is_none() && plan.runs_on_start {
                    course.owed = Some(now);
                }
            }
            self.slots.push(Slot { name, entry, plan, course });
        }
    }

    /// How long to wait before the next [`Self::take_due`]. `None` if nothing will ever be due.
    pub fn pause(&self, now: Timestamp) -> Option<Duration> {
        let next = self
            .slots
            .iter()
            .filter_map(|slot| slot.course.next(slot.plan.as_ref().ok()?, &self.zone))
            .min()?;
        Some(Duration::try_from(next.duration_since(now)).unwrap_or_default().min(LONGEST_WAIT))
    }

    /// The jobs to start now. `running` counts those under way that have a name.
    pub fn take_due(&mut self, now: Timestamp, running: impl Fn(&str) -> usize) -> Vec<Run> {
        let is_on = |settings: &Dict| settings.get("enabled").is_none_or(|flag| flag.is_truthy());
        let (zone, settings, mut runs) = (&self.zone, &self.loaded.0, Vec::new());
        for Slot { name, entry, plan, course } in &mut self.slots {
            let Ok(plan) = &*plan else { continue };
            if course.seen.duration_since(now) > LATEST && !plan.is_appointment() {
                // The clock was set back.
                course.advance(plan, now, zone);
                course.seen = now;
            }
            let Some(time) = course.next(plan, zone).filter(|time| *time <= now) else { continue };
            let beat = course.due.filter(|(_, due)| *due <= now);
            let names = beat.into_iter().flat_map(|(plain, splayed)| [plain, splayed]);
            let names: Vec<_> = names.map(|time| to_second(time, zone)).collect();
            if beat.is_some() {
                course.advance(plan, now, zone);
            }
            (course.seen, course.owed) = (now, course.owed.filter(|owed| *owed > now));

            let mut run = plan.run.clone();
            let reason = if !is_on(settings) || !is_on(entry) {
                Some("disabled")
            } else if plan.is_appointment() && now.duration_since(time) > LATEST {
                tracing::warn!("The scheduled job {name} was due at {time}, and is too late to run");
                Some("missed")
            } else if let Some(skip) = plan.skip(to_second(now, zone), &names) {
                course.owed = skip.owed.and_then(|time| zone.to_timestamp(time).ok()).or(course.owed);
                let stand_in = settings.get_str("skip_function").filter(|_| skip.has_stand_in);
                stand_in.iter().for_each(|function| run.function = function.to_string());
                stand_in.is_none().then_some(skip.reason)
            } else {
                None
            };
            let is_busy = || run.most_running.is_some_and(|most| running(&run.name) >= most);
            let reason = reason.or_else(|| is_busy().then_some("maxrunning"));
            course.skipped = reason.map(|reason| (reason, now));
            if reason.is_none() {
                course.last_run = Some(now);
                let (due, next) = (beat.map_or(time, |(plain, _)| plain), course.due.map(|(plain, _)| plain));
                run.beat = [due, next.into_iter().chain(course.next(plan, zone)).min().unwrap_or(due)];
                runs.extend((!entry.flag("dry_run")).then_some(run));
            }
        }
        runs
    }

    /// A job, to be run out of turn.
    pub fn job(&self, name: &str) -> Result<Run> {
        let slot = self.slot(name).ok_or_else(|| Error::execution(format!("Job {name} does not exist.")))?;
        slot.plan.as_ref().map(|plan| plan.run.clone()).map_err(Error::clone)
    }

    /// A job's entry, with how it has fared. Times are in ISO 8601, on the local clock.
    pub fn status(&self, name: &str) -> Dict {
        let Some(Slot { entry, plan, course, .. }) = self.slot(name) else { return Dict::new() };
        let (status, show) = (entry.deep_copy(), |time| to_second(time, &self.zone).to_string());
        let next = plan.as_ref().ok().and_then(|plan| course.next(plan, &self.zone));
        status.update(&dict! { "name" => entry.get("name").unwrap_or_else(|| name.into()), "_next_fire_time" => next.map(show) });
        crate::book::put(&status, "_last_run", course.last_run.map(show).into());
        crate::book::put(&status, "_error", plan.as_ref().err().map(|error| &error.message).into());
        if let Some((reason, time)) = course.skipped {
            status.update(
                &dict! { "_skipped" => true, "_skip_reason" => reason, "_skipped_time" => show(time) },
            );
        }
        status
    }

    fn slot(&self, name: &str) -> Option<&Slot> {
        self.slots.iter().find(|slot| slot.name == name)
    }
}

fn to_second(time: Timestamp, zone: &TimeZone) -> DateTime {
    let time = zone.to_datetime(time);
    time.date().at(time.hour(), time.minute(), time.second(), 0)
}

fn complain(name: &str, entry: &Dict, error: Option<&Error>) {
    if let Some(error) = error {
        tracing::error!("Ignoring the scheduled job {name}: {error}");
    }
    for key in entry.keys().iter().map(Value::to_string).filter(|key| !item::is_known(key)) {
        tracing::warn!("The scheduled job {name} has '{key}', which has no effect");
    }
}
