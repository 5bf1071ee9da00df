//! The `service` functions that every init system has.

use brine_job::{Job, function};
use brine_text::fnmatch;
use brine_value::{Dict, Result, Value};

use super::{Action, Switches, provider, provider_in};
use crate::arguments::warn_of_unused;

/// Whether a service is installed.
#[function("service.available", example = "ssh")]
fn available(job: &Job, name: String) -> Result<bool> {
    provider(job).has(&name)
}

/// Whether a service is not installed.
#[function("service.missing", example = "ssh")]
fn missing(job: &Job, name: String) -> Result<bool> {
    available(job, name).map(|is_available| !is_available)
}

/// Whether systemd is installed but not running.
#[function("service.offline")]
fn offline() -> Result<bool> {
    Ok(super::is_offline())
}

/// Lists the installed services.
#[function("service.get_all")]
fn get_all(job: &Job, root: Option<String>) -> Result<Vec<String>> {
    Ok(Vec::from_iter(provider_in(job, root)?.all()?))
}

/// Lists the running services.
#[function("service.get_running")]
fn get_running(job: &Job) -> Result<Vec<String>> {
    Ok(Vec::from_iter(provider(job).all_running()?))
}

/// Lists the services that start at boot.
#[function("service.get_enabled")]
fn get_enabled(job: &Job, root: Option<String>) -> Result<Vec<String>> {
    Ok(Vec::from_iter(provider_in(job, root)?.all_at_boot(true)?))
}

/// Lists the services that could start at boot, but do not.
#[function("service.get_disabled")]
fn get_disabled(job: &Job, root: Option<String>) -> Result<Vec<String>> {
    Ok(Vec::from_iter(provider_in(job, root)?.all_at_boot(false)?))
}

/// Whether a service is running; for a glob, that for each match. Without systemd, `sig` is a
/// pattern to look for among the processes, in place of asking the init script.
#[function("service.status", example = "ssh")]
fn status(job: &Job, name: String, sig: Option<String>) -> Result<Value> {
    let provider = provider(job);
    if !fnmatch::has_wildcards(&name) {
        return provider.is_running(&name, sig.as_deref()).map(Value::from);
    }
    let found = Dict::new();
    for service in provider.all()?.iter().filter(|service| fnmatch::matches(service, &name)) {
        found.insert(service, provider.is_running(service, sig.as_deref())?);
    }
    Ok(found.into())
}

/// Whether a service starts at boot.
#[function("service.enabled", example = "ssh")]
fn enabled(job: &Job, name: String, root: Option<String>, #[kwargs] kwargs: Dict) -> Result<bool> {
    warn_of_unused("service.enabled", &kwargs);
    provider_in(job, root)?.is_enabled(&name)
}

/// Whether a service does not start at boot.
#[function("service.disabled", example = "ssh")]
fn disabled(job: &Job, name: String, root: Option<String>) -> Result<bool> {
    Ok(!provider_in(job, root)?.is_enabled(&name)?)
}

/// Starts a service.
#[function("service.start", example = "ssh")]
fn start(job: &Job, name: String, #[flatten] switches: Switches) -> Result<bool> {
    provider(job).act(&name, Action::Start, switches)
}

/// Stops a service.
#[function("service.stop", example = "ssh")]
fn stop(job: &Job, name: String, no_block: Option<bool>) -> Result<bool> {
    provider(job).act(&name, Action::Stop, Switches { no_block, ..Switches::NONE })
}

/// Stops a service and starts it again.
#[function("service.restart", example = "ssh")]
fn restart(job: &Job, name: String, #[flatten] switches: Switches) -> Result<bool> {
    provider(job).act(&name, Action::Restart, switches)
}

/// Makes a service read its configuration again.
#[function("service.reload", example = "ssh")]
fn reload(job: &Job, name: String, #[flatten] switches: Switches) -> Result<bool> {
    provider(job).act(&name, Action::Reload, switches)
}

/// Reloads a service, or restarts one that cannot reload.
#[function("service.force_reload", example = "ssh")]
fn force_reload(job: &Job, name: String, #[flatten] switches: Switches) -> Result<bool> {
    provider(job).act(&name, Action::ForceReload, switches)
}

/// Makes a service start at boot.
#[function("service.enable", example = "ssh")]
fn enable(
    job: &Job,
    name: String,
    #[flatten] switches: Switches,
    root: Option<String>,
    #[kwargs] kwargs: Dict,
) -> Result<bool> {
    warn_of_unused("service.enable", &kwargs);
    provider_in(job, root)?.act(&name, Action::Enable, switches)
}

/// Keeps a service from starting at boot.
#[function("service.disable", example = "ssh")]
fn disable(
    job: &Job,
    name: String,
    no_block: Option<bool>,
    root: Option<String>,
    #[kwargs] kwargs: Dict,
) -> Result<bool> {
    warn_of_unused("service.disable", &kwargs);
    provider_in(job, root)?.act(&name, Action::Disable, Switches { no_block, ..Switches::NONE })
}
