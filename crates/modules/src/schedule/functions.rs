//! `schedule.*`.

use brine_filters::date::Date;
use brine_job::{Job, function, input};
use brine_value::{Args, Dict, List, Result, Value, dict};

use super::plan::formatted;
use super::{SETTINGS, TIME_FORMAT, item, saved_file, whens};
use crate::book::{self, Book, verdict};

const NAME: &str = "schedule";

pub(super) fn open(job: &Job, offline: bool) -> Result<Book<'_>> {
    if offline { Book::offline(job, NAME, saved_file(job.options())) } else { Book::open(job, NAME) }
}

fn persists(options: &Dict) -> bool {
    options.get("persist").is_none_or(|flag| flag.is_truthy())
}

fn unchanged(result: bool, comment: impl Into<Value>) -> Dict {
    changed(result, comment, Dict::new())
}

fn changed(result: bool, comment: impl Into<Value>, changes: Dict) -> Dict {
    let answer = verdict(result, comment);
    answer.insert("changes", changes);
    answer
}

fn absent(name: &str) -> String {
    format!("Job {name} does not exist.")
}

/// A job as it is listed. Salt's daemon gives each its name.
fn shown(name: &str, entry: &Dict) -> Dict {
    let shown = item::listed(entry);
    if !shown.contains("name") {
        shown.insert("name", name);
    }
    shown
}

/// Lists the scheduled jobs, as YAML unless `return_yaml` is false.
///
/// `where` is `opts` or `pillar` for those from there alone. `offline` reads the saved file and needs no daemon.
#[function("schedule.list", example = "show_disabled=False")]
fn list(
    job: &Job,
    #[default(false)] show_all: bool,
    #[default(true)] show_disabled: bool,
    r#where: Option<String>,
    #[default(true)] return_yaml: bool,
    #[default(false)] offline: bool,
) -> Result<Value> {
    let book = open(job, offline)?;
    let entries = match r#where.as_deref() {
        Some("pillar") => book.pillar.clone(),
        Some("opts") => book.own.clone(),
        _ => book.all(),
    };
    let (listing, saved) = (Dict::new(), book::read(&saved_file(job.options()), NAME).unwrap_or_default());
    for (name, entry) in entries.entries().iter() {
        let name = name.to_string();
        let Some(entry) = entry.as_dict().filter(|_| !SETTINGS.contains(&name.as_str())) else {
            listing.insert(name, entry);
            continue;
        };
        let entry = shown(&name, entry);
        if return_yaml {
            entry.insert("saved", saved.contains(name.as_str()));
        }
        if (show_all || !name.starts_with("__")) && (show_disabled || entry.flag("enabled")) {
            listing.insert(name, entry);
        }
    }
    Ok(if return_yaml { book::as_yaml(NAME, listing)?.into() } else { listing.into() })
}

/// Returns a job's entry, or without a name whether the scheduler is on.
#[function("schedule.is_enabled", example = "name=nightly")]
fn is_enabled(job: &Job, name: Option<String>) -> Result<Value> {
    let all = open(job, false)?.all();
    Ok(match name.filter(|name| !name.is_empty()) {
        None => all.get("enabled").unwrap_or(Value::Bool(true)),
        Some(name) => all.get_dict(&name).map(|entry| shown(&name, &entry)).unwrap_or_default().into(),
    })
}

/// Returns the entry that `schedule.add` would make of these arguments.
#[function("schedule.build_schedule_item", example = "nightly function=state.apply hours=24")]
fn build_schedule_item(job: &Job, name: String, #[kwargs] kwargs: Dict) -> Result<Dict> {
    Ok(item::build(&name, &kwargs, &whens(job.identity())).unwrap_or_else(|why| verdict(false, why)))
}

/// Adds a job. It takes the keys of an entry, with `job_args` and `job_kwargs` for the arguments.
///
/// The job is saved unless `persist` is false. With `offline` it is only saved, and no daemon is needed.
#[function("schedule.add", example = "nightly function=state.apply cron='0 3 * * *' splay=600")]
fn add(job: &Job, name: String, #[kwargs] kwargs: Dict) -> Result<Dict> {
    let book = open(job, kwargs.flag("offline"))?;
    if book.all().contains(name.as_str()) {
        return Ok(unchanged(false, format!("Job {name} already exists in schedule.")));
    }
    if SETTINGS.contains(&name.as_str()) {
        return Ok(unchanged(
            false,
            format!("'{name}' is a setting of the schedule, and cannot name a job."),
        ));
    }
    let entry = match item::build(&name, &kwargs, &whens(job.identity())) {
        Ok(entry) => entry,
        Err(why) if why.starts_with("Unable to use \"seconds") => {
            return Ok(unchanged(false, format!("Error: {why}")));
        }
        Err(why) => return Ok(unchanged(false, why)),
    };
    if kwargs.flag("test") {
        return Ok(unchanged(true, format!("Job: {name} would be added to schedule.")));
    }
    Ok(match book.set(&name, entry, persists(&kwargs)) {
        Ok(()) => changed(true, format!("Added job: {name} to schedule."), dict! { &name => "added" }),
        Err(error) => unchanged(false, format!("Failed to add job {name} to schedule.\n{error}")),
    })
}

/// Replaces a job with one made as by `schedule.add`. Only `function` is kept if it is left out.
#[function("schedule.modify", example = "nightly cron='0 4 * * *'")]
fn modify(job: &Job, name: String, #[kwargs] kwargs: Dict) -> Result<Dict> {
    let book = open(job, kwargs.flag("offline"))?;
    let Some(old) = book.all().get_dict(&name).map(|entry| shown(&name, &entry)) else {
        return Ok(unchanged(false, format!("Job {name} does not exist in schedule.")));
    };
    let given = dict! { "function" => old.get("function") };
    given.update(&kwargs);
    let new = match item::build(&name, &given, &whens(job.identity())) {
        Ok(new) if item::listed(&new) == old => {
            return Ok(unchanged(true, format!("Job {name} in correct state")));
        }
        Ok(new) => new,
        Err(why) if why.starts_with("Unable to use \"seconds") => {
            let said = r#"Error: Unable to use "seconds", "minutes", "hours", or "days" with "when" option."#;
            return Ok(unchanged(false, said));
        }
        Err(why) => return Ok(unchanged(false, why)),
    };
    let changes = dict! { &name => dict! { "old" => old, "new" => &new } };
    if !book.own.contains(name.as_str()) {
        return Ok(unchanged(
            false,
            format!("Failed to modify job {name} in schedule.\nIt is set in pillar."),
        ));
    }
    if kwargs.flag("test") {
        return Ok(changed(true, format!("Job: {name} would be modified in schedule."), changes));
    }
    book.set(&name, new, persists(&kwargs))?;
    Ok(changed(true, format!("Modified job: {name} in schedule."), changes))
}

/// Removes a job that is not from pillar.
#[function("schedule.delete", example = "nightly")]
fn delete(job: &Job, name: String, #[kwargs] kwargs: Dict) -> Result<Dict> {
    if kwargs.flag("test") {
        return Ok(unchanged(true, format!("Job: {name} would be deleted from schedule.")));
    }
    let book = open(job, kwargs.flag("offline"))?;
    if book.own.contains(name.as_str()) {
        book.set(&name, (), persists(&kwargs))?;
        return Ok(changed(true, format!("Deleted Job {name} from schedule."), dict! { &name => "removed" }));
    }
    Ok(match book.pillar.contains(name.as_str()) {
        true => unchanged(false, format!("Failed to delete job {name} from schedule.")),
        false => unchanged(false, absent(&name)),
    })
}

/// Removes every job that is not from pillar.
#[function("schedule.purge")]
fn purge(job: &Job, #[kwargs] kwargs: Dict) -> Result<Dict> {
    let (book, comments, changes) = (open(job, kwargs.flag("offline"))?, List::new(), Dict::new());
    let names = book.all().keys().into_iter().map(|name| name.to_string());
    for name in names.filter(|name| name != "enabled" && !name.starts_with("__")) {
        comments.push(if kwargs.flag("test") {
            format!("Job: {name} would be deleted from schedule.")
        } else if book.own.contains(name.as_str()) {
            book.set(&name, (), persists(&kwargs))?;
            changes.insert(&name, "removed");
            format!("Deleted job: {name} from schedule.")
        } else {
            format!("Failed to delete job {name} from schedule.")
        });
    }
    Ok(changed(true, comments, changes))
}

/// Starts a job now. One that is disabled needs `force`.
#[function("schedule.run_job", example = "nightly")]
fn run_job(job: &Job, name: String, #[default(false)] force: bool) -> Result<Dict> {
    let book = open(job, false)?;
    Ok(match book.all().get_dict(&name) {
        None => verdict(false, absent(&name)),
        Some(entry) if !force && !item::listed(&entry).flag("enabled") => {
            verdict(true, format!("Job {name} is disabled."))
        }
        Some(_) => {
            book.ask("run", dict! { "name" => &name })?;
            verdict(true, format!("Scheduling Job {name} on minion."))
        }
    })
}

/// The words for a switch: to do it, that it is so, and that it was done.
fn words(is_on: bool) -> [&'static str; 3] {
    if is_on { ["enable", "enabled", "Enabled"] } else { ["disable", "disabled", "Disabled"] }
}

fn switch_job(job: &Job, name: &str, is_on: bool, options: &Dict) -> Result<Dict> {
    let [verb, state, done] = words(is_on);
    if options.flag("test") {
        return Ok(unchanged(true, format!("Job: {name} would be {state} in schedule.")));
    }
    let book = open(job, options.flag("offline"))?;
    match (book.own.get_dict(name), book.pillar.get_dict(name)) {
        (None, None) => return Ok(unchanged(false, absent(name))),
        (None, Some(entry)) if item::listed(&entry).flag("enabled") == is_on => {}
        (None, Some(_)) => return Ok(unchanged(false, format!("Failed to {verb} job {name} in schedule."))),
        (Some(entry), _) => {
            entry.insert("enabled", is_on);
            book.set(name, entry, persists(options))?;
        }
    }
    Ok(changed(true, format!("{done} Job {name} in schedule."), dict! { name => state }))
}

/// Lets a job run again.
#[function("schedule.enable_job", example = "nightly")]
fn enable_job(job: &Job, name: String, #[kwargs] kwargs: Dict) -> Result<Dict> {
    switch_job(job, &name, true, &kwargs)
}

/// Keeps a job from running.
#[function("schedule.disable_job", example = "nightly")]
fn disable_job(job: &Job, name: String, #[kwargs] kwargs: Dict) -> Result<Dict> {
    switch_job(job, &name, false, &kwargs)
}

fn switch(job: &Job, is_on: bool, options: &Dict) -> Result<Dict> {
    let [_, state, done] = words(is_on);
    if options.flag("test") {
        return Ok(unchanged(true, format!("Schedule would be {state}.")));
    }
    open(job, false)?.set("enabled", is_on, persists(options))?;
    Ok(changed(true, format!("{done} schedule on minion."), dict! { NAME => state }))
}

/// Turns the scheduler on.
#[function("schedule.enable")]
fn enable(job: &Job, #[kwargs] kwargs: Dict) -> Result<Dict> {
    switch(job, true, &kwargs)
}

/// Turns the scheduler off.
#[function("schedule.disable")]
fn disable(job: &Job, #[kwargs] kwargs: Dict) -> Result<Dict> {
    switch(job, false, &kwargs)
}

/// Saves the jobs that are not from pillar in `minion.d/_schedule.conf`.
#[function("schedule.save")]
fn save(job: &Job, #[kwargs] kwargs: Dict) -> Result<Dict> {
    if kwargs.flag("test") {
        return Ok(verdict(true, "Schedule would be saved."));
    }
    open(job, false)?.ask("save", Dict::new())?;
    Ok(verdict(true, "Schedule (non-pillar items) saved."))
}

/// Takes up the schedule in pillar anew, and adds the jobs of `minion.d/schedule.conf`.
#[function("schedule.reload")]
fn reload(job: &Job) -> Result<Dict> {
    let (comments, file) = (List::new(), book::included(job.options(), "schedule.conf"));
    if job.pillar().contains(NAME) {
        job.uplink().refresh(false)?;
        comments.push("Reloaded schedule from pillar on minion.");
    }
    if file.is_file() {
        let (book, saved) = (open(job, false)?, book::read(&file, NAME)?);
        if saved.is_empty() {
            comments.push("Failed to reload schedule on minion.  Saved file is empty or invalid.");
            return Ok(verdict(false, comments));
        }
        saved.entries().iter().try_for_each(|(name, entry)| book.set(&name.to_string(), entry, false))?;
        comments.push("Reloaded schedule on minion from schedule.conf.");
    }
    Ok(verdict(true, comments))
}

/// Has other minions add a job. The answer names them, or says what went wrong.
fn hand_on(job: &Job, name: &str, target: Value, comment: String) -> Result<Dict> {
    let Some(entry) = open(job, false)?.all().get_dict(name).map(|entry| item::listed(&entry)) else {
        return Ok(verdict(false, absent(name)));
    };
    entry.remove("name");
    for (argument, key) in item::RENAMED {
        book::put(&entry, argument, entry.remove(key).unwrap_or_default());
    }
    let arguments = input::to_published(&Args::new([name]).with_all(&entry));
    let answers: Dict =
        job.call("publish.publish", Args::new([target, "schedule.add".into(), arguments.into()]))?.to()?;
    let has_failed =
        |minion: &Value| answers.get(minion).and_then(|answer| answer.get("result")) != Some(true.into());
    let failed: Vec<_> = answers.keys().into_iter().filter(has_failed).collect();
    let (answer, minions) = match (answers.is_empty(), failed.is_empty()) {
        (true, _) => return Ok(verdict(false, "no servers answered the published schedule.add command")),
        (false, false) => (verdict(false, "the following minions return False"), failed),
        (false, true) => (verdict(true, comment), answers.keys()),
    };
    answer.insert("minions", minions);
    Ok(answer)
}

/// Copies a job to other minions. The master's `peer` must allow `schedule.add`.
#[function("schedule.copy", example = "nightly 'web*'")]
fn copy(job: &Job, name: String, target: Value, #[kwargs] kwargs: Dict) -> Result<Dict> {
    if kwargs.flag("test") {
        return Ok(verdict(true, format!("Job: {name} would be copied from schedule.")));
    }
    hand_on(job, &name, target, format!("Copied Job {name} from schedule to minion(s)."))
}

/// As `schedule.copy`, and removes the job here once every target that answers has it.
#[function("schedule.move", example = "nightly web2")]
fn move_job(job: &Job, name: String, target: Value, #[kwargs] kwargs: Dict) -> Result<Dict> {
    if kwargs.flag("test") {
        return Ok(verdict(true, format!("Job: {name} would be moved from schedule.")));
    }
    let answer = hand_on(job, &name, target, format!("Moved Job {name} from schedule."))?;
    if answer.flag("result") {
        answer.update(
            &Some(delete(job, name, Dict::new())?).filter(|gone| !gone.flag("result")).unwrap_or_default(),
        );
    }
    Ok(answer)
}

/// Adds times to a job's `skip_explicit` and `run_explicit`.
fn amend(
    job: &Job,
    name: &str,
    times: &[(&str, String)],
    options: &Dict,
    [verb, would, done]: [&str; 3],
) -> Result<Dict> {
    let format = options.get_str("time_fmt").map_or_else(|| TIME_FORMAT.into(), |format| format.to_string());
    if times.iter().any(|(_, time)| formatted(time, Some(format.clone())).is_err()) {
        return Ok(verdict(false, "Date string could not be parsed."));
    }
    if options.flag("test") || job.opts().flag("test") {
        return Ok(verdict(true, format!("Job: {name} would be {would} in schedule.")));
    }
    let book = open(job, false)?;
    let Some(entry) = book.own.get_dict(name) else {
        let in_pillar = format!("Failed to {verb} job {name} in schedule.");
        return Ok(verdict(false, if book.pillar.contains(name) { in_pillar } else { absent(name) }));
    };
    for (key, time) in times {
        let all: List = entry.get(*key).unwrap_or_default().to()?;
        all.push(dict! { "time" => time, "time_fmt" => &format });
        entry.insert(*key, all);
    }
    book.set(name, entry, false)?;
    Ok(verdict(true, format!("{done} Job {name} in schedule.")))
}

/// Moves one run of a job to another time. Both are in `time_fmt`, by default ISO 8601.
#[function("schedule.postpone_job", example = "nightly 2030-01-01T03:00:00 2030-01-01T05:00:00")]
fn postpone_job(
    job: &Job,
    name: String,
    current_time: String,
    new_time: String,
    #[kwargs] kwargs: Dict,
) -> Result<Dict> {
    let times = [("skip_explicit", current_time), ("run_explicit", new_time)];
    amend(job, &name, &times, &kwargs, ["postpone", "postponed", "Postponed"])
}

/// Leaves out one run of a job. The time is in `time_fmt`, by default ISO 8601.
#[function("schedule.skip_job", example = "nightly 2030-01-01T03:00:00")]
fn skip_job(job: &Job, name: String, current_time: String, #[kwargs] kwargs: Dict) -> Result<Dict> {
    amend(job, &name, &[("skip_explicit", current_time)], &kwargs, ["skip", "skipped", "Added Skip"])
}

/// Says when a job is next due.
#[function("schedule.show_next_fire_time", example = "nightly")]
fn show_next_fire_time(job: &Job, name: String, #[kwargs] _kwargs: Dict) -> Result<Dict> {
    let status = job_status(job, name, TIME_FORMAT.into())?;
    Ok(dict! { "result" => true, "next_fire_time" => status.get("_next_fire_time") })
}

/// Returns a job's entry, with when it last ran, when it is next due, and why it was skipped or is ignored.
#[function("schedule.job_status", example = "nightly")]
fn job_status(job: &Job, name: String, #[default("%Y-%m-%dT%H:%M:%S")] time_fmt: String) -> Result<Dict> {
    let status: Dict = open(job, false)?.ask("status", dict! { "name" => name })?.to()?;
    for key in ["_next_fire_time", "_last_run", "_skipped_time"] {
        if let Some(time) = status.get_str(key) {
            status.insert(key, Date(formatted(&time, None)?).format(&time_fmt)?);
        }
    }
    Ok(status)
}
