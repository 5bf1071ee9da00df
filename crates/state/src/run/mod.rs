//! Running a graph of chunks.

mod aggregate;
mod arguments;
mod call;
mod followups;
mod guards;
mod lifeline;
mod outcome;
mod pool;
mod retry;
mod scheduler;
mod scout;
mod slots;
mod verdict;

use std::sync::Arc;

use brine_config::{Identity, opt};
use brine_job::{Job, PillarRequest};
use brine_value::{Dict, Result, Value};
use jiff::tz::TimeZone;

pub(crate) use self::arguments::faults;
pub use self::lifeline::Lifeline;
use self::outcome::{Course, Outcome};
use self::scheduler::Scheduler;
use crate::Mode;
use crate::functions::Pauses;
use crate::low::{Chunk, Graph};

/// How `reload_grains` collects grains. The crate that knows how adds it.
#[linkme::distributed_slice]
pub static GRAIN_SOURCES: [fn(&Identity) -> Result<Dict>];

pub(crate) fn with_new_grains(identity: &Identity) -> Result<Identity> {
    match GRAIN_SOURCES.first() {
        Some(collect) => Ok(identity.with_grains(&collect(identity)?)),
        None => Ok(identity.clone()),
    }
}

/// What holds for every state of a run.
pub(crate) struct Rules {
    mode: Mode,
    /// `mock=True`: states are checked and ordered, but not called.
    is_mocked: bool,
    failhard: bool,
    lock_saltenv: bool,
    state_events: bool,
    aggregate: Value,
    /// `global_state_conditions`.
    conditions: Dict,
    time_zone: TimeZone,
}

impl Rules {
    /// Whether a state without settings is simply called.
    fn are_plain(&self) -> bool {
        !self.is_mocked && self.conditions.is_empty()
    }
}

/// One run: its job, and the results so far.
pub(crate) struct Run {
    job: Job,
    rules: Arc<Rules>,
    /// What `reload_pillar` asks for.
    pillar: PillarRequest,
    pauses: Pauses,
    results: Dict,
    /// Whether any was a failure. That spares searching them all.
    has_seen_failure: bool,
    next_number: usize,
}

/// The results of a run, by tag.
pub(crate) struct Results {
    pub(crate) by_tag: Dict,
    pub(crate) has_failure: bool,
}

impl Run {
    pub(crate) fn new(job: Job, pillar: PillarRequest, is_mocked: bool) -> Self {
        let (options, identity) = (job.options(), job.identity());
        let name = opt::GLOBAL_STATE_CONDITIONS.name;
        let conditions = [options.value(name), identity.grains().get(name), identity.pillar().get(name)];
        let rules = Rules {
            mode: if options.get(opt::TEST) { Mode::Test } else { Mode::Real },
            is_mocked,
            failhard: options.get(opt::FAILHARD),
            lock_saltenv: options.get(opt::LOCK_SALTENV),
            state_events: options.get(opt::STATE_EVENTS),
            aggregate: options.get(opt::STATE_AGGREGATE),
            conditions: conditions.iter().flatten().find_map(Value::as_dict).cloned().unwrap_or_default(),
            time_zone: brine_os::time_zone(),
        };
        let pauses = Pauses::of(options, &job.info().jid);
        Self {
            job,
            rules: Arc::new(rules),
            pillar,
            pauses,
            results: Dict::new(),
            has_seen_failure: false,
            next_number: 0,
        }
    }

    /// Starts `__run_num__` past states that were left out.
    pub(crate) fn numbered_from(self, next_number: usize) -> Self {
        Self { next_number, ..self }
    }

    /// Runs the graph, then its listeners and beacons.
    pub(crate) fn whole(mut self, graph: Graph) -> Results {
        let graph = self.schedule(graph);
        let (listeners, complaints) =
            followups::listeners(&graph.chunks, graph.nodes.iter().map(|node| node.chunk()));
        self.schedule(Graph::unlinked(listeners));
        for (tag, result) in complaints {
            result.insert("__run_num__", self.take_numbers(1));
            self.keep(tag, &result);
        }
        self.schedule(Graph::unlinked(followups::beacons(&graph.chunks)));
        self.job.free_later(graph);
        self.finish()
    }

    /// Runs the graph and nothing after it.
    pub(crate) fn only(mut self, graph: Graph) -> Results {
        self.schedule(graph);
        self.finish()
    }

    fn schedule(&mut self, graph: Graph) -> Arc<Graph> {
        let graph = Arc::new(graph);
        if !graph.nodes.is_empty() {
            self.results.edit(|results| results.reserve(graph.nodes.len()));
            self.job.identity().complete_grains();
            Lifeline::inspect(&self.job, &graph.chunks);
            Scheduler::new(self, graph.clone()).run();
        }
        graph
    }

    fn finish(self) -> Results {
        self.pauses.clear();
        // A later result may have taken the tag of a failure.
        let has_failure = self.has_seen_failure
            && self.results.entries().values().filter_map(Value::as_dict).any(is_failure);
        Results { by_tag: self.results, has_failure }
    }

    fn keep(&mut self, tag: impl Into<Value>, result: &Dict) {
        self.has_seen_failure |= is_failure(result);
        self.results.insert(tag, result);
    }

    /// Each call of a state's function uses up a number, and its result gets the last.
    fn take_numbers(&mut self, count: usize) -> usize {
        self.next_number += count.max(1);
        self.next_number - 1
    }

    fn record(&mut self, chunk: &Chunk, outcome: Outcome, number: usize, total: usize) {
        let is_at_fault = outcome.report.result == Some(false) && outcome.course != Course::Skipped;
        let has_changed = !outcome.report.changes.is_empty();
        let parts = outcome.report.extra.remove("sub_state_run");
        let result = outcome.into_result(chunk, number, &self.rules.time_zone);
        // Taken from the result, in which `no_log` has masked it.
        let comment = || result.get("comment").unwrap_or_default();
        if is_at_fault {
            tracing::error!("State [{}] failed: {}", chunk.id, comment());
        } else {
            tracing::info!("Completed state [{}]: {}", chunk.id, comment());
        }
        self.keep(&chunk.tag, &result);
        parts.into_iter().for_each(|parts| self.record_parts(chunk, &parts));
        self.announce(chunk, &result, total);
        if chunk.is_set("force_reload_modules") || has_changed && may_add_extensions(chunk) {
            self.job.stirring(|| self.job.reload_extensions());
        }
        if let Err(error) = self.reload(chunk) {
            tracing::error!("Could not reload after '{}': {error}", chunk.id);
        }
    }

    /// The results of the states that an extension ran within its own.
    fn record_parts(&mut self, chunk: &Chunk, parts: &Value) {
        for part in parts.to::<Vec<Dict>>().unwrap_or_default() {
            let tag = Chunk::new(part.remove("low").and_then(|low| low.to().ok()).unwrap_or_default()).tag;
            let number = self.take_numbers(1);
            part.update(&brine_value::dict! { "__state_ran__" => true, "__run_num__" => number, "__sls__" => chunk.sls() });
            self.keep(tag, &part);
        }
    }

    fn announce(&self, chunk: &Chunk, result: &Dict, total: usize) {
        let asked = chunk.setting("fire_event").filter(Value::is_truthy);
        if asked.is_none() && !self.rules.state_events {
            return;
        }
        let (jid, id) = (&self.job.info().jid, self.job.identity().id());
        let field = |key| result.get(key).unwrap_or_default();
        let data = brine_value::dict! { "ret" => result };
        let tag = match asked {
            Some(Value::Bool(_)) => format!("salt/state_result/{jid}/{id}/{}", field("name")),
            Some(name) => format!("salt/state_result/{jid}/{id}/{name}"),
            None => {
                data.insert("len", total);
                format!("salt/job/{jid}/prog/{id}/{}", field("__run_num__"))
            }
        };
        if let Err(error) = self.job.uplink().send_event(&tag, &data.into()) {
            tracing::warn!("Could not send the event {tag}: {error}");
        }
    }

    fn reload(&mut self, chunk: &Chunk) -> Result<()> {
        if chunk.is_set("reload_grains") {
            self.job = self.job.with_identity(self.job.stirring(|| with_new_grains(self.job.identity()))?);
        }
        if chunk.is_set("reload_pillar") {
            let pillar = self.job.stirring(|| self.job.uplink().pillar(self.job.identity(), &self.pillar))?;
            self.job = self.job.with_identity(self.job.identity().with_pillar(&pillar));
        }
        Ok(())
    }
}

fn is_failure(result: &Dict) -> bool {
    result.get("result").and_then(|ok| ok.as_bool()) == Some(false)
}

/// Whether its changes may let a module load that did not before.
fn may_add_extensions(chunk: &Chunk) -> bool {
    let name = &chunk.name;
    let by_its_kind = match (&*chunk.module, &*chunk.function) {
        ("pkg" | "ports" | "pip", _) | ("file", "recurse") => true,
        ("file", "managed") => [".py", ".pyc", ".so"].iter().any(|suffix| name.ends_with(suffix)),
        ("file", "symlink") => name.contains("bin"),
        _ => false,
    };
    by_its_kind
        || ["reload_modules", "reload_grains", "reload_pillar"].into_iter().any(|key| chunk.is_set(key))
}

#[cfg(test)]
mod tests;
