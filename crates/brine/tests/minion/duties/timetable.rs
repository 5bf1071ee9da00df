//! When jobs are due, on a clock that the tests move.

use brine_modules::schedule::Timetable;
use brine_value::{Dict, dict};
use jiff::civil::DateTime;
use jiff::tz::TimeZone;
use jiff::{SignedDuration, Timestamp};

/// A Tuesday.
const START: &str = "2030-01-01T12:00:00";

fn at(zone: &TimeZone, time: &str) -> Timestamp {
    zone.to_timestamp(time.parse::<DateTime>().unwrap()).unwrap()
}

fn load(table: &mut Timetable, schedule: &str, now: Timestamp) {
    let schedule: Dict = brine_yaml::load(schedule, brine_yaml::Dicts::Plain).unwrap().to().unwrap();
    table.load(&schedule, &dict! { "tea time" => "4:00pm" }, now);
}

/// The first three runs of a job, among its first hundred turns. A stand-in is marked with a star.
fn runs_in(zone: TimeZone, start: &str, job: &str, settings: &str) -> String {
    let (mut table, mut runs) = (Timetable::new(zone.clone()), Vec::new());
    load(&mut table, &format!("job: {{function: f, {job}}}\n{settings}"), at(&zone, start));
    for _ in 0..100 {
        let Some(next) = table.status("job").get_str("_next_fire_time") else { break };
        let due = table.take_due(at(&zone, &next), |_| 0);
        runs.extend(due.iter().map(|run| format!("{next}{}", if run.function == "f" { "" } else { "*" })));
    }
    runs.truncate(3);
    runs.join(" ")
}

fn runs(job: &str, settings: &str) -> String {
    runs_in(TimeZone::UTC, START, job, settings).replace("2030-01-", "").replace(":00:00", "")
}

/// Recorded from croniter 8, which Salt uses.
#[test]
fn cron_times_are_salts() {
    for (cron, expected) in [
        ("*/15 * * * *", "2030-01-01T12:15:00 2030-01-01T12:30:00 2030-01-01T12:45:00"),
        ("0 3 * * mon-fri", "2030-01-02T03:00:00 2030-01-03T03:00:00 2030-01-04T03:00:00"),
        ("0 0 13 * 5", "2030-01-04T00:00:00 2030-01-11T00:00:00 2030-01-13T00:00:00"),
        ("0 0 L * *", "2030-01-31T00:00:00 2030-02-28T00:00:00 2030-03-31T00:00:00"),
        ("30 6 * * 2#2", "2030-01-08T06:30:00 2030-02-12T06:30:00 2030-03-12T06:30:00"),
        ("0 0 29 feb *", "2032-02-29T00:00:00 2036-02-29T00:00:00 2040-02-29T00:00:00"),
        ("5/20 22-1 * * 7", "2030-01-06T00:05:00 2030-01-06T00:25:00 2030-01-06T00:45:00"),
        ("* * * * * 20,40", "2030-01-01T12:00:20 2030-01-01T12:00:40 2030-01-01T12:01:20"),
        ("@weekly", "2030-01-06T00:00:00 2030-01-13T00:00:00 2030-01-20T00:00:00"),
        ("0 0 * * L5", "2030-01-25T00:00:00 2030-02-22T00:00:00 2030-03-29T00:00:00"),
        ("0 0 */10 * *", "2030-01-11T00:00:00 2030-01-21T00:00:00 2030-01-31T00:00:00"),
    ] {
        assert_eq!(runs_in(TimeZone::UTC, START, &format!("cron: '{cron}'"), ""), expected, "{cron}");
    }
}

#[test]
fn each_key_shapes_the_times() {
    let lunch = "skip_during_range: {start: '12:30pm', end: '2:30pm'}";
    for (job, settings, expected) in [
        ("hours: 1, minutes: 60", "", "01T12 01T14 01T16"),
        ("days: 1, run_on_start: false", "", "02T12 03T12 04T12"),
        ("cron: '@daily', run_on_start: true", "", "01T12 02T00 03T00"),
        ("when: '5:00pm'", "", "01T17 02T17 03T17"),
        ("when: ['Monday 5:00pm', 'Tuesday 3:00am']", "", "07T17 08T03 14T17"),
        ("when: tea time", "", "01T16 02T16 03T16"),
        ("when: ['2029-01-01 10:00', '2030-01-20 10:00']", "", "20T10"),
        ("once: '2030-01-02T09:00:00'", "", "02T09"),
        ("once: '03.01.2030 7', once_fmt: '%d.%m.%Y %H'", "", "03T07"),
        ("once: '2029-01-02T09:00:00'", "", ""),
        ("hours: 1, range: {start: '8:00am', end: '9:30am'}", "", "02T08 02T09 03T08"),
        ("hours: 1, range: {start: '8:00am', end: '5:30pm', invert: true}", "", "01T18 01T19 01T20"),
        ("hours: 1, until: '2030-01-01 1:30pm'", "", "01T12 01T13"),
        ("hours: 1, after: '2030-01-02 1:30am'", "", "02T02 02T03 02T04"),
        ("hours: 1", lunch, "01T12 01T15 01T16"),
        ("hours: 1", &format!("{lunch}\nskip_function: g"), "01T12 01T13* 01T14*"),
        ("hours: 1, run_after_skip_range: true", lunch, "01T12 01T14:30:01 01T15"),
        ("hours: 1, skip_explicit: [{time: '2030-01-01T13:00:00'}]", "", "01T12 01T14 01T15"),
        ("days: 1, run_explicit: [{time: '2030-01-01T13:00:00'}]", "", "01T12 01T13 02T12"),
        ("hours: 1, splay: {start: 5, end: 5}", "", "01T12 01T13:00:05 01T14:00:10"),
        ("cron: '@hourly'", "splay: 1", "01T13:00:01 01T14:00:01 01T15:00:01"),
        ("hours: 1, enabled: false", "", ""),
        ("hours: 1, dry_run: true", "", ""),
        ("hours: 1", "enabled: false", ""),
    ] {
        assert_eq!(runs(job, settings), expected, "{job} {settings}");
    }
}

#[test]
fn a_nightly_job_runs_once_when_the_clocks_change() {
    let nights = |start| {
        runs_in(TimeZone::posix("CET-1CEST,M3.5.0,M10.5.0/3").unwrap(), start, "cron: '30 2 * * *'", "")
    };
    assert_eq!(nights("2030-03-30T00:00:00"), "2030-03-30T02:30:00 2030-03-31T03:30:00 2030-04-01T02:30:00");
    assert_eq!(nights("2030-10-26T00:00:00"), "2030-10-26T02:30:00 2030-10-27T02:30:00 2030-10-28T02:30:00");
}

#[test]
fn a_reload_keeps_the_rhythm_and_what_is_busy_or_too_late_is_skipped() {
    let (mut table, start) = (Timetable::new(TimeZone::UTC), at(&TimeZone::UTC, START));
    let later = |minutes| start + SignedDuration::from_mins(minutes);
    let jobs = "a: {function: f, hours: 1, maxrunning: 2}\nb: {function: f, when: '1:00pm'}";
    load(&mut table, jobs, start);
    assert_eq!(table.take_due(start, |_| 1).len(), 1);
    load(&mut table, &format!("{jobs}\nc: {{function: f}}"), later(1));
    assert_eq!(table.take_due(later(1), |_| 0).len(), 0);
    assert_eq!(table.take_due(later(90), |_| 2).len(), 0);
    let reasons = ["a", "b"].map(|name| table.status(name).get_str("_skip_reason").unwrap().to_string());
    assert_eq!(reasons, ["maxrunning", "missed"]);
}

#[test]
fn a_broken_entry_says_why_and_costs_no_timer() {
    for (entry, error) in [
        ("5", "expected a dictionary"),
        ("{seconds: 1}", "names no function"),
        ("{function: f, seconds: soon}", "seconds: expected an integer"),
        ("{function: f, cron: '61 * * * *'}", "Invalid cron string"),
        ("{function: f, cron: '*/0 * * * *'}", "Invalid cron string"),
        ("{function: f, when: teatime}", "Invalid date string teatime"),
        ("{function: f, once: today}", "could not be parsed"),
        ("{function: f, when: 5pm, hours: 1}", "together"),
        ("{function: f, hours: 1, splay: {start: 9, end: 1}}", "splay: end must be larger"),
        ("{function: f, hours: 1, range: {start: 5pm, end: 8am}}", "range: end must be larger"),
    ] {
        let (mut table, now) = (Timetable::new(TimeZone::UTC), at(&TimeZone::UTC, START));
        load(&mut table, &format!("job: {entry}"), now);
        assert!(table.status("job").get_str("_error").is_some_and(|found| found.contains(error)), "{entry}");
        assert_eq!(table.pause(now), None);
    }
}
