//! From the arguments of `schedule.add` to an entry, and from an entry to what is listed.

use brine_value::{Dict, Value, dict};
use jiff::Timestamp;

use super::plan::{Plan, UNITS, moment};

/// Arguments that go into the entry under their own names.
const KEPT: [&str; 24] = [
    "function",
    "seconds",
    "minutes",
    "hours",
    "days",
    "return_job",
    "metadata",
    "maxrunning",
    "enabled",
    "jid_include",
    "splay",
    "range",
    "when",
    "once",
    "once_fmt",
    "cron",
    "returner",
    "after",
    "return_config",
    "return_kwargs",
    "until",
    "run_on_start",
    "skip_during_range",
    "run_after_skip_range",
];
/// Arguments, and what the entry calls them.
pub(super) const RENAMED: [(&str, &str); 2] = [("job_args", "args"), ("job_kwargs", "kwargs")];
/// Arguments about the call itself.
const CONTROLS: [&str; 3] = ["test", "persist", "offline"];

fn is_listed(key: &str) -> bool {
    KEPT.contains(&key) || matches!(key, "name" | "args" | "kwargs")
}

pub(super) fn is_known(key: &str) -> bool {
    // Salt saves its own notes among the keys.
    is_listed(key)
        || key.starts_with('_')
        || matches!(key, "func" | "fun" | "dry_run" | "run_explicit" | "skip_explicit" | "run" | "saved")
}

pub(super) fn listed(entry: &Dict) -> Dict {
    let shown = dict! { "enabled" => true };
    for (key, value) in
        entry.entries().iter().filter(|(key, value)| is_listed(&key.to_string()) && !value.is_none())
    {
        match value.as_str() {
            Some(word @ ("true" | "false")) => shown.insert(key, word == "true"),
            _ => shown.insert(key, value),
        };
    }
    shown
}

/// The error is the comment for the user.
pub(super) fn build(name: &str, given: &Dict, whens: &Dict) -> Result<Dict, String> {
    let has = |key: &str| given.contains(key);
    if name.is_empty() {
        return Err("Job name is required.".into());
    }
    if UNITS.iter().any(|(unit, _)| has(unit)) && (has("when") || has("cron")) {
        return Err(
            r#"Unable to use "seconds", "minutes", "hours", or "days" with "when" or "cron" options."#.into(),
        );
    }
    if has("when") && has("cron") {
        return Err(r#"Unable to use "when" and "cron" options together.  Ignoring."#.into());
    }
    let entry = dict! { "name" => name, "maxrunning" => 1, "enabled" => true, "jid_include" => true };
    for (key, value) in given.entries().iter().filter(|(_, value)| !value.is_none()) {
        match (key.to_string().as_str(), value) {
            ("job_args", Value::List(_)) => drop(entry.insert("args", value)),
            ("job_args", _) => return Err("job_args is not a list. please correct and try again.".into()),
            ("job_kwargs", Value::Dict(_)) => drop(entry.insert("kwargs", value)),
            ("job_kwargs", _) => return Err("job_kwargs is not a dict. please correct and try again.".into()),
            (key, _) if KEPT.contains(&key) => drop(entry.insert(key, value)),
            (key, _) if CONTROLS.contains(&key) || key.starts_with("__") => {}
            (key @ ("args" | "kwargs"), _) => {
                return Err(format!("'{key}' is not an option. Use 'job_{key}'."));
            }
            (key, _) => return Err(format!("'{key}' is not an option of a scheduled job.")),
        }
    }
    let now = brine_os::time_zone().to_datetime(Timestamp::now());
    let times = given.get("when").and_then(|when| when.to::<Vec<String>>().ok()).unwrap_or_default();
    if let Some(time) = times.iter().find(|time| !whens.contains(time.as_str()) && moment(time, now).is_err())
    {
        return Err(format!(r#"Schedule item {time} for "when" in invalid."#));
    }
    Plan::parse(name, &entry, whens, now)
        .map(|_| entry.clone())
        .map_err(|error| format!("Job {name} is invalid: {error}"))
}
