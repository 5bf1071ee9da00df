//! Turning SLS files and state functions off, through the grain `state_runs_disabled`.

use brine_job::{Job, function};
use brine_value::{Args, Dict, Result, Value, dict};

use super::settings::Names;
use crate::problem::Problem;

const GRAIN: &str = "state_runs_disabled";

fn names(grain: Option<Value>) -> Vec<String> {
    grain.filter(|names| names.as_list().is_some()).and_then(|names| names.to().ok()).unwrap_or_default()
}

pub(super) fn disabled(job: &Job) -> Vec<String> {
    names(job.identity().grains().get(GRAIN))
}

/// Why these SLS files may not be applied.
pub(super) fn objections(job: &Job, files: &[String]) -> Vec<Problem> {
    let objection = |file: &str, entry: &str| {
        let by = match entry.split_once('.') {
            Some((package, _)) if entry.contains(".*") => {
                file.strip_prefix(package)?.starts_with('.').then(|| format!(" by \"{entry}\""))?
            }
            _ => (entry == file).then(String::new)?,
        };
        let message = format!(
            "The state file \"{file}\" is currently disabled{by}, to re-enable, run state.enable {entry}."
        );
        Some(Problem::new(message))
    };
    let disabled = disabled(job);
    files.iter().flat_map(|file| disabled.iter().filter_map(|entry| objection(file, entry))).collect()
}

/// Stops these from being applied: SLS names, `package.*`, state functions, or `highstate`.
#[function("state.disable", example = "highstate,bind.*")]
fn disable(job: &Job, states: Names) -> Result<Dict> {
    switch(job, &states, "disabled", |all, name| {
        let is_new = !all.contains(name);
        all.extend(is_new.then(|| name.clone()));
        is_new
    })
}

/// Undoes `state.disable`.
#[function("state.enable", example = "highstate")]
fn enable(job: &Job, states: Names) -> Result<Dict> {
    switch(job, &states, "enabled", |all, name| all.extract_if(.., |entry| entry == name).count() > 0)
}

/// `change` edits the list for one name, and says whether it had to.
fn switch(
    job: &Job,
    states: &Names,
    outcome: &str,
    change: fn(&mut Vec<String>, &String) -> bool,
) -> Result<Dict> {
    let before = names(job.grains().get(GRAIN));
    let mut after = before.clone();
    let report = |name: &String| {
        let already = if change(&mut after, name) { "" } else { "already " };
        format!("Info: {name} state {already}{outcome}.")
    };
    let lines: Vec<String> = states.texts().iter().map(report).collect();
    if after != before {
        job.call("grains.setval", Args::new([Value::from(GRAIN), after.into()]))?;
    }
    Ok(dict! { "res" => true, "msg" => lines.join("\n") })
}

/// Returns what `state.disable` has turned off.
#[function("state.list_disabled")]
fn list_disabled(job: &Job) -> Result<Value> {
    Ok(job.grains().get(GRAIN).unwrap_or_else(|| "".into()))
}
