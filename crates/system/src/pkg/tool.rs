//! What running any of the package tools takes.

use brine_job::Job;
use brine_value::{Error, Result, dict};

use crate::tool::Tool;

/// A package tool that asks no questions, and waits while another holds the lock.
pub fn tool(job: &Job, words: &[&str]) -> Tool {
    let environment = dict! {
        "APT_LISTBUGS_FRONTEND" => "none",
        "APT_LISTCHANGES_FRONTEND" => "none",
        "DEBIAN_FRONTEND" => "noninteractive",
        "UCF_FORCE_CONFFOLD" => "1",
    };
    Tool::default().within(job).args(words).env(&[environment]).waiting_out("Could not get lock")
}

/// Refuses a name that a tool would take for an option, or for two lines of its input.
pub fn check_name(name: &str) -> Result<&str> {
    if name.starts_with('-') || name.contains(['\n', '\r']) {
        return Err(Error::invocation(format!(
            "'{name}' is not a valid name: it starts with '-' or holds a line break"
        )));
    }
    Ok(name)
}

pub fn check_names(names: &[String]) -> Result<&[String]> {
    names.iter().try_for_each(|name| check_name(name).map(drop)).map(|()| names)
}
