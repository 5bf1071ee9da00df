//! The `git` states, and the wording that they share.

mod cloned;
mod config;
mod detached;
mod latest;
mod present;
mod target;

use brine_value::{Dict, Error, Result};

use super::runner::cause;

/// What a state has done or would do, a sentence for each thing.
#[derive(Default)]
struct Story(Vec<String>);

impl Story {
    fn add(&mut self, sentence: impl Into<String>) {
        self.0.push(sentence.into());
    }

    fn text(&self) -> String {
        self.0.join(". ") + if self.0.len() > 1 { "." } else { "" }
    }

    /// `opening`, and then the story under `heading` if there is any.
    fn after(&self, opening: &str, heading: &str) -> String {
        if self.0.is_empty() {
            opening.to_owned()
        } else {
            format!("{opening}\n\n{heading}: {}", self.text())
        }
    }

    /// Does the work. If it fails, the error tells what was done by then.
    fn of(work: impl FnOnce(&mut Self) -> Result<()>) -> Result<Self> {
        let mut story = Self::default();
        match work(&mut story) {
            Ok(()) => Ok(story),
            Err(error) => fail(story.after(cause(&error), "Changes already made")),
        }
    }
}

fn fail<T>(comment: impl Into<String>) -> Result<T> {
    Err(Error::execution(comment))
}

/// Rewords an error as `opening` and what git said.
fn because(opening: &str) -> impl Fn(Error) -> Error {
    move |error| Error::execution(format!("{opening}{}", cause(&error)))
}

fn refuse_unknown(keywords: &Dict) -> Result<()> {
    let given: Vec<_> = (keywords.entries().iter())
        .map(|(name, value)| format!("{name}={value}"))
        .filter(|pair| !pair.starts_with("__"))
        .collect();
    if given.is_empty() {
        return Ok(());
    }
    fail(format!("The following keyword arguments are not valid: {}", given.join(", ")))
}
