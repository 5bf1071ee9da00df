//! What the subjects that configure the host itself share: its settings files and its family.

mod settings;

use std::path::Path;

use brine_job::Job;

use brine_state::{Plan, Report};
use brine_value::{Dict, Error, Result, Value};
pub use settings::{Edit, Settings};

/// Refuses a name that a program would take for an option, or that would be several lines of a file.
pub fn plain<'a>(what: &str, name: &'a str) -> Result<&'a str> {
    if name.is_empty() || name.starts_with('-') || name.contains(char::is_control) {
        return Err(Error::invocation(format!("'{}' is not a valid {what}", name.escape_debug())));
    }
    Ok(name)
}

pub fn grain(job: &Job, name: &str) -> String {
    job.grains().get(name).unwrap_or_default().to_string()
}

pub fn runs_systemd() -> bool {
    Path::new("/run/systemd/system").is_dir()
}

/// The names in a folder, which need not exist.
pub fn names_in(folder: impl AsRef<Path>) -> Vec<String> {
    let entries = std::fs::read_dir(folder).into_iter().flatten().flatten();
    entries.filter_map(|entry| entry.file_name().into_string().ok()).collect()
}

pub fn settled<Step>(comment: impl Into<String>) -> Plan<Step> {
    Plan::settled(Report::success(comment))
}

/// One step, with what a dry run says of it and what a real run says once it is taken.
pub fn one_step<Step>(step: Step, preview: impl Into<String>, report: Report) -> Plan<Step> {
    Plan { steps: vec![step], preview: Report::pending(preview), report }
}

/// For a plan whose report already holds its one step's changes: takes them back if the step failed.
pub fn or_unchanged<T>(outcome: Result<T>, report: &mut Report) -> Result<()> {
    outcome.map(drop).inspect_err(|_| report.changes = Dict::new())
}

pub fn true_or_complaint(outcome: Result<()>) -> Value {
    outcome.map_or_else(|error| error.message.into(), |()| true.into())
}
