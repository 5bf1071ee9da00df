//! What a state knows of the run that it is part of.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use brine_config::SaltEnv;
use brine_job::Job;
use brine_value::{Dict, Error, Result};

use crate::keywords::Requisite;
use crate::low::{Graph, Node};
use crate::run::Rules;

/// What the states of one graph share.
#[derive(Clone)]
pub(crate) struct Stage {
    pub(crate) graph: Arc<Graph>,
    pub(crate) rules: Arc<Rules>,
    /// Those of the run so far, by tag.
    pub(crate) results: Dict,
    /// Whether states are observed here before their turn.
    pub(crate) is_early: bool,
}

#[derive(Clone)]
pub struct Context {
    pub(crate) job: Job,
    pub(crate) saltenv: SaltEnv,
    pub(crate) low: Dict,
    pub(crate) stage: Arc<Stage>,
    pub(crate) node: Node,
}

impl Context {
    /// The job, with this state's `runas` and `umask` in [`Job::children`].
    pub fn job(&self) -> &Job {
        &self.job
    }

    pub fn saltenv(&self) -> &SaltEnv {
        &self.saltenv
    }

    /// This state's low chunk: `__id__`, `__sls__`, `fun` and every argument.
    pub fn low(&self) -> &Dict {
        &self.low
    }

    /// For a state with [`EARLY`](crate::State::EARLY): before its turn, this fails unless `is_light`.
    pub fn early_only_if(&self, is_light: impl FnOnce() -> bool) -> Result<()> {
        if !self.stage.is_early || is_light() {
            Ok(())
        } else {
            Err(Error::execution("it is not this state's turn"))
        }
    }

    /// Where a state leaves data for later states. It lasts for this run alone.
    pub fn notes(&self) -> &Dict {
        &self.stage.graph.notes
    }

    /// The low chunks of the states that this one requires or watches.
    pub fn required(&self) -> Vec<Dict> {
        use Requisite::{Require, RequireAny, Watch, WatchAny};
        let targets = self.stage.graph.targets(self.node, |edge| {
            !edge.is_implied && matches!(edge.requisite, Require | RequireAny | Watch | WatchAny)
        });
        targets.into_iter().map(|chunk| chunk.low.clone()).collect()
    }

    /// The low chunks of all the other states of the run.
    pub fn others(&self) -> impl Iterator<Item = &Dict> {
        let all = self.stage.graph.chunks.iter().map(|chunk| &*chunk.low);
        all.filter(|low| ["__id__", "name", "state"].iter().any(|key| low.get(*key) != self.low.get(*key)))
    }

    /// The low chunks of the states in this one's `watch` that have reported changes.
    pub fn watched_changes(&self) -> Vec<Dict> {
        let watched =
            self.stage.graph.targets(self.node, |edge| edge.requisite == Requisite::Watch).into_iter();
        watched.filter(|chunk| chunk.changed.load(Ordering::Relaxed)).map(|chunk| chunk.low.clone()).collect()
    }
}
