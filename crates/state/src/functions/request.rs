//! Runs that are staged from afar, for someone at the minion to review and apply.

use std::path::PathBuf;

use brine_config::opt;
use brine_job::{Job, function};
use brine_value::{Dict, Error, Result, Value, dict};

use super::apply::apply;
use super::store;

fn path(job: &Job) -> PathBuf {
    job.options().get(opt::CACHEDIR).join("req_state.p")
}

/// Makes a dry run as `state.apply` would, and stages the real one under `name`, or `default`.
#[function("state.request", example = "web name=deploy", outputter = "highstate")]
fn request(job: &Job, mods: Option<Value>, #[kwargs] kwargs: Dict) -> Result<Value> {
    let name = kwargs.get("name").map_or_else(|| "default".into(), |name| name.to_string());
    kwargs.insert("test", true);
    let results = apply(job, mods.clone(), kwargs.deep_copy())?;
    let staged = dict! { "test_run" => &results, "mods" => mods, "kwargs" => kwargs };
    store::edit(&path(job), |requests| requests.insert(name, staged))?;
    Ok(results)
}

/// Returns the staged runs, or the one of this `name`.
#[function("state.check_request", outputter = "highstate")]
fn check_request(job: &Job, name: Option<String>) -> Result<Value> {
    let requests = store::load(&path(job))?.unwrap_or_default();
    match name.filter(|_| !requests.is_empty()) {
        Some(name) => {
            requests.get(&name).ok_or_else(|| Error::execution(format!("No request is named '{name}'")))
        }
        None => Ok(requests.into()),
    }
}

/// Drops the staged runs, or the one of this `name`. False if there are others but not that one.
#[function("state.clear_request")]
fn clear_request(job: &Job, name: Option<String>) -> Result<bool> {
    match name {
        Some(name) => {
            store::edit(&path(job), |requests| requests.is_empty() || requests.remove(&name).is_some())
        }
        None => store::remove(&path(job)).map(|()| true),
    }
}

/// Applies a staged run and drops it. Keywords replace those that it was staged with.
#[function("state.run_request", outputter = "highstate")]
fn run_request(job: &Job, #[default("default")] name: String, #[kwargs] kwargs: Dict) -> Result<Value> {
    let staged = store::load(&path(job))?.and_then(|requests| requests.get_dict(&name));
    let Some(staged) = staged else { return Ok(Dict::new().into()) };
    let keywords = staged.get_dict("kwargs").unwrap_or_default();
    keywords.remove("test");
    keywords.update(&kwargs);
    let results = apply(job, staged.get("mods"), keywords)?;
    if !kwargs.flag("test") {
        store::edit(&path(job), |requests| requests.remove(&name))?;
    }
    Ok(results)
}
