//! The `recurse` argument: which permissions reach below a folder, and to what.

use brine_value::{Error, FromValue, Result, Value};

use crate::arguments::texts;
use crate::file::permissions::{Mode, Permissions};

const WORDS: [&str; 6] = ["user", "group", "mode", "ignore_files", "ignore_dirs", "silent"];

#[derive(Default)]
pub struct Recurse(Vec<String>);

impl FromValue for Recurse {
    fn from_value(value: Value) -> Result<Self> {
        if !value.is_truthy() {
            return Ok(Self::default());
        }
        let recurse = Self(texts(&value));
        Err(Error::invocation(if value.as_list().is_none() {
            "\"recurse\" must be formed as a list of strings".to_owned()
        } else if !recurse.0.iter().all(|word| WORDS.contains(&word.as_str())) {
            format!("Types for \"recurse\" limited to \"{}\".", WORDS.join("\", \""))
        } else if recurse.has("ignore_files") && recurse.has("ignore_dirs") {
            "Must not specify \"recurse\" options \"ignore_files\" and \"ignore_dirs\" at the same time."
                .to_owned()
        } else {
            return Ok(recurse);
        }))
    }
}

impl Recurse {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn has(&self, word: &str) -> bool {
        self.0.iter().any(|given| given == word)
    }

    /// What the entries of one kind must have. `unless` is the word that spares that kind.
    pub fn reaching(&self, top: &Permissions, mode: Option<Mode>, unless: &str) -> Permissions {
        select(&top.with_mode(mode), |word| self.has(word) && !self.has(unless))
    }

    /// Splits what the folder itself lacks. Once anything is recursed, Salt looks only for the parts
    /// that are, and sets the others when it has some other reason to act.
    pub fn split(&self, drift: &Permissions) -> (Permissions, Permissions) {
        let is_looked_for = |word: &str| self.is_empty() || self.has(word);
        (select(drift, is_looked_for), select(drift, |word| !is_looked_for(word)))
    }

    /// Fails if an owner is to be enforced that was not named.
    pub fn check(&self, top: &Permissions) -> Result<()> {
        let unnamed = [("group", &top.group), ("user", &top.user)]
            .into_iter()
            .find(|(word, owner)| self.has(word) && owner.is_none());
        unnamed.map_or(Ok(()), |(word, _)| {
            Err(Error::invocation(format!(
                "{word} not specified, but configured as a target for recursive ownership management"
            )))
        })
    }
}

fn select(all: &Permissions, is_wanted: impl Fn(&str) -> bool) -> Permissions {
    Permissions {
        user: all.user.clone().filter(|_| is_wanted("user")),
        group: all.group.clone().filter(|_| is_wanted("group")),
        mode: all.mode.filter(|_| is_wanted("mode")),
    }
}
