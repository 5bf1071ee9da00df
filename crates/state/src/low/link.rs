//! Resolving the requisites of chunks into a graph.

use brine_job::Job;
use brine_value::{List, Value, aside};
use foldhash::{HashMap, HashMapExt};

use super::graph::Edge;
use super::{Chunk, Graph, Index, Node, Reference, cycle, order};
use crate::keywords::Requisite;
use crate::problem::{MOST_SUGGESTIONS, Problem};
use crate::{StateFunction, foreign};

/// The graph of these chunks, in the order of the run. If there are problems it must not be run.
pub(crate) fn link(job: &Job, chunks: Vec<Chunk>, disabled: &[String]) -> (Graph, Vec<Problem>) {
    chunks.iter().filter(|chunk| chunk.has_watch).for_each(|chunk| demote_watch(job, chunk));
    let (mut linker, wishes) =
        aside::both_if(chunks.len(), || Linker::new(&chunks), || wishes(&chunks, disabled));
    for of_one in wishes.chunk_by(|one, next| one.at == next.at) {
        if let Err(problem) = of_one.iter().try_for_each(|wish| linker.follow(wish)) {
            linker.problems.push(problem);
        }
    }
    let Linker { mut graph, mut problems, .. } = linker;
    graph.chunks = chunks;
    match order::sort(&graph) {
        Some(nodes) => graph.nodes = nodes,
        None => problems.push(cycle::describe(&graph)),
    }
    (graph, problems)
}

/// One entry of a requisite of the chunk `at`.
struct Wish {
    at: usize,
    requisite: Requisite,
    wanted: Wanted,
}

enum Wanted {
    One(Reference),
    /// A nested list of references, which many states may share.
    All(List),
}

/// In the order in which they are resolved.
fn wishes(chunks: &[Chunk], disabled: &[String]) -> Vec<Wish> {
    let is_enabled = |requisite: &Requisite| !disabled.iter().any(|name| name == requisite.keyword());
    let mut wishes = Vec::with_capacity(chunks.len());
    for (at, chunk) in chunks.iter().enumerate() {
        let first = wishes.len();
        for (keyword, entries) in chunk.low.entries().iter() {
            let Some(requisite) = keyword.as_str().and_then(Requisite::named).filter(is_enabled) else {
                continue;
            };
            wishes.extend(entries.to::<Vec<Value>>().unwrap_or_default().into_iter().map(|entry| {
                let wanted = if let Value::List(shared) = entry {
                    Wanted::All(shared)
                } else {
                    Wanted::One(Reference::new(&entry))
                };
                Wish { at, requisite, wanted }
            }));
        }
        wishes[first..].sort_by_key(|wish| Requisite::ALL.iter().position(|known| *known == wish.requisite));
    }
    wishes
}

/// Whether a state function can react to changes.
pub(crate) fn reacts(job: &Job, module: &str, function: &str) -> bool {
    // Salt's modules that react. Should one be missing here, its states fail by name when they run.
    const REACTIVE: [&str; 9] = ["at", "cmd", "etcd", "event", "module", "mount", "pkg", "service", "test"];
    REACTIVE.contains(&module)
        || StateFunction::find(&format!("{module}.mod_watch")).is_some()
        || foreign::hook(job, module, function, "mod_watch").is_some()
}

/// For one that cannot, `watch` means `require`.
fn demote_watch(job: &Job, chunk: &Chunk) {
    for (watch, require) in [("watch", "require"), ("watch_any", "require_any")] {
        if chunk.low.contains(watch) && !reacts(job, &chunk.module, &chunk.function) {
            let lists = [chunk.low.get(require), chunk.low.remove(watch)];
            let entries = lists
                .into_iter()
                .flatten()
                .flat_map(|entries| entries.to::<Vec<Value>>().unwrap_or_default());
            chunk.low.insert(require, entries.collect::<List>());
        }
    }
}

/// The two sets that a `prereq` on a set of states brings about.
#[derive(Clone, Copy)]
struct Prereq {
    forecasts: usize,
    /// The states that must run before those targeted.
    forerunners: usize,
}

struct Linker<'a> {
    chunks: &'a [Chunk],
    index: Index<'a>,
    graph: Graph,
    /// By chunk: whether it has a forecast node.
    is_forecast: Vec<bool>,
    by_reference: HashMap<Reference, Option<usize>>,
    /// By the address of a nested list of references.
    by_list: HashMap<usize, Option<usize>>,
    /// By the set that is targeted.
    prereqs: HashMap<usize, Prereq>,
    problems: Vec<Problem>,
}

impl<'a> Linker<'a> {
    fn new(chunks: &'a [Chunk]) -> Self {
        Self {
            chunks,
            index: Index::new(chunks).with_names(),
            graph: Graph::with_room_for(chunks.len()),
            is_forecast: vec![false; chunks.len()],
            by_reference: HashMap::with_capacity(chunks.len() / 2),
            by_list: HashMap::default(),
            prereqs: HashMap::default(),
            problems: Vec::new(),
        }
    }

    fn follow(&mut self, &Wish { at, requisite, ref wanted }: &Wish) -> Result<(), Problem> {
        let set = match wanted {
            Wanted::All(shared) => self.resolve_list(at, requisite, shared)?,
            Wanted::One(reference) => self.resolve(at, requisite, reference)?,
        };
        match set {
            Some(set) if requisite == Requisite::Prereq => self.add_prereq(at, set),
            Some(set) => self.add_edges(at, set, requisite),
            None => {}
        }
        Ok(())
    }

    fn resolve(
        &mut self,
        at: usize,
        requisite: Requisite,
        reference: &Reference,
    ) -> Result<Option<usize>, Problem> {
        if let Some(&set) = self.by_reference.get(reference) {
            return Ok(set);
        }
        let found = self.find(at, requisite, reference)?;
        let set = self.add_set(found);
        self.by_reference.insert(reference.clone(), set);
        Ok(set)
    }

    fn resolve_list(
        &mut self,
        at: usize,
        requisite: Requisite,
        shared: &List,
    ) -> Result<Option<usize>, Problem> {
        if let Some(&set) = self.by_list.get(&shared.address()) {
            return Ok(set);
        }
        let mut found = Vec::new();
        for entry in shared.items().iter() {
            found.extend(self.find(at, requisite, &Reference::new(entry))?);
        }
        let set = self.add_set(found);
        self.by_list.insert(shared.address(), set);
        Ok(set)
    }

    fn find(&self, at: usize, requisite: Requisite, reference: &Reference) -> Result<Vec<usize>, Problem> {
        let found = self.index.find(reference);
        if !found.is_empty() || reference.may_be_empty() || reference.name.is_none() {
            return Ok(found);
        }
        let (chunk, Reference { module, name }) = (&self.chunks[at], reference);
        let here = format!("in state [{}] in SLS [{}]", chunk.name, chunk.sls());
        let message = match name.as_str() {
            Some(_) => format!(
                "Referenced state does not exist for requisite [{requisite}: ({module}: {name})] {here}"
            ),
            None => format!("Requisite [{requisite}: {module}] {here} must have a string as the value"),
        };
        let nearest = (self.problems.len() < MOST_SUGGESTIONS).then(|| self.index.nearest(reference));
        Err(Problem::new(message).at(chunk.site_of(requisite.keyword())).suggesting(nearest.flatten()))
    }

    fn add_set(&mut self, chunks: Vec<usize>) -> Option<usize> {
        (!chunks.is_empty()).then(|| self.graph.add_set(chunks.into_iter().map(Node::state)))
    }

    /// A state's forecast waits for all that the state itself asks to wait for.
    fn add_edges(&mut self, at: usize, set: usize, requisite: Requisite) {
        let forecast = self.is_forecast[at].then_some(Node::forecast(at));
        for to in forecast.into_iter().chain([Node::state(at)]) {
            self.graph.add_edge(Edge { set, to, requisite, is_implied: false });
        }
    }

    /// Orders three things: a dry run of the targets, this state, then the targets themselves.
    fn add_prereq(&mut self, at: usize, targets: usize) {
        self.chunks[at].low.insert("__prerequiring__", true);
        let prereq = match self.prereqs.get(&targets) {
            // A lone target is cheap enough to get an edge from each state, which orders them exactly.
            Some(&prereq) if self.graph.sets[targets].members.len() > 1 => prereq,
            _ => self.prepare_prereq(targets),
        };
        self.graph.add_member(prereq.forerunners, Node::state(at));
        self.add_edges(at, prereq.forecasts, Requisite::Prereq);
    }

    fn prepare_prereq(&mut self, targets: usize) -> Prereq {
        let members = self.graph.sets[targets].members.clone();
        members.iter().for_each(|member| self.add_forecast(member.chunk()));
        let forecasts = self.graph.add_set(members.iter().map(|member| Node::forecast(member.chunk())));
        let prereq = Prereq { forecasts, forerunners: self.graph.add_set([]) };
        for to in members {
            self.graph.add_edge(Edge {
                set: prereq.forerunners,
                to,
                requisite: Requisite::Require,
                is_implied: true,
            });
        }
        self.prereqs.insert(targets, prereq);
        prereq
    }

    fn add_forecast(&mut self, at: usize) {
        if std::mem::replace(&mut self.is_forecast[at], true) {
            return;
        }
        self.chunks[at].low.insert("__prereq__", true);
        self.graph.nodes.push(Node::forecast(at));
        let needs = self.graph.needs(Node::state(at)).filter(|edge| edge.requisite != Requisite::Prereq);
        for edge in needs.copied().collect::<Vec<_>>() {
            self.graph.add_edge(Edge { to: Node::forecast(at), ..edge });
        }
    }
}
