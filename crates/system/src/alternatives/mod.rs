//! `alternatives`: the links under `/etc/alternatives`.

mod states;

use std::fs;
use std::path::PathBuf;

use brine_job::{Job, function};
use brine_value::{Error, Result, Value};

use crate::machine::grain;
use crate::tool::Tool;

/// What the tool printed, or as an `Err` what it complained of.
type Answer = std::result::Result<String, String>;

fn run(job: &Job, words: &[&str]) -> Result<Answer> {
    let tool = if grain(job, "os_family") == "RedHat" { "alternatives" } else { "update-alternatives" };
    if let Some(word) = words.iter().skip(1).take(3).find(|word| word.starts_with('-')) {
        return Err(Error::invocation(format!("'{word}' is not a valid name or path: it starts with '-'")));
    }
    let ran = Tool::new(tool).within(job).args(words).run()?;
    Ok(if ran.ok() { Ok(ran.stdout) } else { Err(ran.stderr) })
}

fn output(job: &Job, words: &[&str]) -> Result<String> {
    run(job, words).map(|(Ok(text) | Err(text))| text)
}

fn current(name: &str) -> Option<PathBuf> {
    fs::read_link(format!("/etc/alternatives/{name}")).ok()
}

/// Returns the tool's description of an alternative.
#[function("alternatives.display", example = "editor", outputter = "txt")]
fn display(job: &Job, name: String) -> Result<String> {
    output(job, &["--display", &name])
}

/// Returns the path that an alternative now leads to, or `False`.
#[function("alternatives.show_current", example = "editor")]
fn show_current(name: String) -> Result<Value> {
    Ok(current(&name).map_or(false.into(), Value::from))
}

/// Returns the link that users of an alternative call, or `False`.
#[function("alternatives.show_link", example = "editor")]
fn show_link(job: &Job, name: String) -> Result<Value> {
    let recorded =
        |folder: &str| fs::read_to_string(format!("{folder}/{name}")).ok()?.lines().nth(1).map(Value::from);
    let link = match grain(job, "os_family").as_str() {
        "RedHat" => recorded("/var/lib/alternatives"),
        "Suse" => recorded("/var/lib/rpm/alternatives"),
        _ => {
            let described = run(job, &["--query", &name])?.unwrap_or_default();
            described.lines().find_map(|line| line.strip_prefix("Link:")).map(|link| link.trim().into())
        }
    };
    Ok(link.unwrap_or(false.into()))
}

/// Whether `path` is one of an alternative's choices.
#[function("alternatives.check_exists", example = "editor /usr/bin/vim.basic")]
fn check_exists(job: &Job, name: String, path: String) -> Result<bool> {
    Ok(run(job, &["--display", &name])?.is_ok_and(|listing| {
        listing.lines().any(|line| line.strip_prefix(&path).is_some_and(|rest| rest.starts_with(" - ")))
    }))
}

/// Whether an alternative now leads to `path`.
#[function("alternatives.check_installed", example = "editor /usr/bin/vim.basic")]
fn check_installed(name: String, path: PathBuf) -> Result<bool> {
    Ok(current(&name) == Some(path))
}

/// Adds a choice to an alternative.
#[function("alternatives.install", example = "editor /usr/bin/editor /usr/bin/emacs 50", outputter = "txt")]
fn install(job: &Job, name: String, link: String, path: String, priority: String) -> Result<String> {
    output(job, &["--install", &link, &name, &path, &priority])
}

/// Removes a choice from an alternative.
#[function("alternatives.remove", example = "editor /usr/bin/emacs", outputter = "txt")]
fn remove(job: &Job, name: String, path: String) -> Result<String> {
    output(job, &["--remove", &name, &path])
}

/// Lets priority pick an alternative's choice.
#[function("alternatives.auto", example = "editor")]
fn auto(job: &Job, name: String) -> Result<String> {
    output(job, &["--auto", &name])
}

/// Picks an alternative's choice.
#[function("alternatives.set", example = "editor /usr/bin/emacs")]
fn set(job: &Job, name: String, path: String) -> Result<String> {
    output(job, &["--set", &name, &path])
}
