//! Salt's named ways of merging two dicts.

use brine_value::{Dict, Result, merge};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Strategy {
    /// Dicts merge in depth. Lists are joined if `lists`, and everything else is replaced.
    Recurse { lists: bool },
    /// Each top-level key is replaced whole.
    Overwrite,
    /// As `Overwrite`, but what YAMLEX has marked `!aggregate` on both sides is joined.
    Aggregate,
    /// A key that both have becomes the list of both values. Keys that only the later has are dropped.
    List,
}

impl Strategy {
    /// `renderer` is the pipe by which `smart` chooses.
    pub fn named(name: &str, renderer: &str, lists: bool) -> Self {
        match name {
            "smart" if renderer.ends_with("yamlex") || renderer.starts_with("yamlex_") => Self::Aggregate,
            "smart" | "recurse" | "" => Self::Recurse { lists },
            "overwrite" => Self::Overwrite,
            "aggregate" => Self::Aggregate,
            "list" => Self::List,
            "none" => Self::Recurse { lists: false },
            _ => {
                tracing::warn!("Unknown merging strategy '{name}', fallback to recurse");
                Self::Recurse { lists: false }
            }
        }
    }

    /// Changes `target`, which then shares containers with `later`.
    pub fn merge_into(self, target: &Dict, later: &Dict) -> Result<()> {
        if let Self::Recurse { lists } = self {
            return merge::update(target, later, lists);
        }
        for (key, new) in later.entries().iter() {
            let merged: brine_value::Value = match (self, target.get(key)) {
                (Self::List, None) => continue,
                (Self::List, Some(old)) => vec![old, new.clone()].into(),
                (Self::Aggregate, Some(old)) => merge::aggregate(&old, new)?,
                _ => new.clone(),
            };
            target.insert(key, merged.check_insertable(target.address())?);
        }
        Ok(())
    }
}
