//! Editing what a file holds. Every edit reads a [`Document`], works out a new text without
//! touching anything, and saves the resulting [`Edit`].

pub mod accumulated;
mod block;
mod comment;
mod document;
mod form;
mod keyvalue;
mod line;
pub mod passages;
mod prepend;
mod replace;
mod save;
pub mod tools;

use brine_state::{Context, Plan, Report};
use brine_value::{Error, Result, Value};

pub use self::document::Document;
pub use self::form::Form;
pub use self::save::{Edit, Save};
use super::path::UserPath;
use super::states::respelt;
use crate::arguments::changed;

/// Each line with its end.
pub fn lines(text: &str) -> impl Iterator<Item = &str> {
    text.split_inclusive('\n')
}

/// What ends the first line, and so any line that is added.
fn newline_of(text: &str) -> &'static str {
    if lines(text).next().is_some_and(|line| line.ends_with("\r\n")) { "\r\n" } else { "\n" }
}

/// Ends the last line, so that another can follow it.
pub fn terminate(text: &mut String) {
    if !text.is_empty() && !text.ends_with('\n') {
        text.push_str(newline_of(text));
    }
}

/// Text that goes into one line of a table must not be able to start another.
pub fn check_one_line(what: &str, text: &str) -> Result<()> {
    if text.contains(['\n', '\r', '\0']) {
        return Err(Error::invocation(format!("The {what} cannot hold a line break or a NUL")));
    }
    Ok(())
}

/// The file that a state edits, and its name if that is not spelt as it was declared.
struct Seen {
    document: Document,
    respelt: Option<Value>,
}

impl Seen {
    fn of(document: Document, name: &UserPath, cx: &Context) -> Self {
        Self { document, respelt: respelt(cx, name) }
    }
}

/// Checks the `name` of a state that edits only what exists.
fn check_target(name: &UserPath, state: &str) -> Result<()> {
    name.check_given(state)?;
    name.check_absolute()?;
    if name.exists() { Ok(()) } else { Err(not_found(name)) }
}

fn not_found(name: &UserPath) -> Error {
    Error::execution(format!("{name}: file not found"))
}

/// What an editing function returns: the diff, or only whether there is one.
fn shown(edit: Option<&Edit>, show_changes: bool) -> Value {
    if show_changes { edit.map_or("", Edit::diff).into() } else { edit.is_some().into() }
}

/// The plan of a state that has nothing to tell but its diff.
fn plan_diff(edit: Option<Edit>, show_changes: bool, pending: &str) -> Plan<Save> {
    let Some(edit) = edit else { return Plan::settled(Report::success("No changes needed to be made")) };
    let diff = shown(Some(&edit), show_changes);
    let preview = changed(None, pending.to_owned(), "diff", &diff);
    edit.plan(preview, changed(Some(true), "Changes were made".to_owned(), "diff", diff))
}
