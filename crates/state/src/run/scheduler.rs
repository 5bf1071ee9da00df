//! Giving each node of a graph its turn.
//!
//! Nodes are taken in order on the calling thread, which waits for the requisites of each. Only a
//! parallel state is put off instead, along with whatever needs it, so chains do not hold each
//! other up.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use brine_config::opt;
use brine_value::{Dict, Value};
use foldhash::{HashMap, HashSet};

use super::call::Call;
use super::outcome::{Course, Outcome};
use super::pool::Pool;
use super::scout::Scouting;
use super::verdict::{Facts, Reaction, Verdict, judge};
use super::{Run, aggregate};
use crate::context::Stage;
use crate::low::{Countdown, Graph, Node};
use crate::{Mode, Report};

/// What is known so far of one set's members.
#[derive(Clone, Default)]
struct Tally {
    facts: Facts,
    failures: Vec<Node>,
    put_off: usize,
}

pub(super) struct Scheduler<'a> {
    run: &'a mut Run,
    graph: Arc<Graph>,
    stage: Arc<Stage>,
    scouting: Scouting,
    countdown: Countdown,
    tallies: Vec<Tally>,
    /// By chunk: what came of its dry run for a `prereq`.
    forecasts: HashMap<usize, Outcome>,
    /// By slot: the turns of the nodes that were put off and still wait.
    put_off: HashMap<usize, usize>,
    /// The turns of those that wait no longer.
    released: BinaryHeap<Reverse<usize>>,
    /// Each result comes with its `__run_num__`, which is given at the start.
    pool: Pool<(Node, Outcome, usize)>,
    is_halted: bool,
}

impl<'a> Scheduler<'a> {
    pub(super) fn new(run: &'a mut Run, graph: Arc<Graph>) -> Self {
        let (rules, results) = (run.rules.clone(), run.results.clone());
        Self {
            stage: Arc::new(Stage { graph: graph.clone(), rules, results, is_early: false }),
            scouting: Scouting::default(),
            countdown: Countdown::new(&graph),
            tallies: vec![Tally::default(); graph.sets.len()],
            forecasts: HashMap::default(),
            put_off: HashMap::default(),
            released: BinaryHeap::new(),
            pool: Pool::new(run.job.options().get(opt::STATE_MAX_PARALLEL)),
            is_halted: false,
            run,
            graph,
        }
    }

    pub(super) fn run(mut self) {
        for turn in 0..self.graph.nodes.len() {
            let node = self.graph.nodes[turn];
            self.catch_up();
            if self.is_halted || !self.run.pauses.allow(&self.run.job, &self.graph.chunk(node).id) {
                break;
            }
            self.scouting.reach(turn, &self.run.job, &self.stage, self.pool.is_idle());
            if !self.countdown.is_ready(node) && self.may_put_off(node) {
                self.graph.sets_of(node).for_each(|set| self.tallies[set].put_off += 1);
                self.put_off.insert(node.slot(), turn);
                continue;
            }
            while !self.countdown.is_ready(node) && self.wait() {}
            if !self.is_halted {
                self.take(turn);
            }
        }
        self.catch_up();
        while self.wait() {}
    }

    fn may_put_off(&self, node: Node) -> bool {
        self.graph.chunk(node).is_set("parallel")
            || self.graph.needs(node).any(|edge| self.tallies[edge.set].put_off > 0)
    }

    /// Takes in the parallel states that have ended, and starts what they were holding up.
    fn catch_up(&mut self) {
        loop {
            self.is_halted |= self.run.job.stop().cause().is_some();
            if let Some((node, outcome, number)) = self.pool.poll() {
                self.conclude(node, outcome, number);
            } else if !self.is_halted
                && let Some(Reverse(turn)) = self.released.pop()
            {
                self.graph.sets_of(self.graph.nodes[turn]).for_each(|set| self.tallies[set].put_off -= 1);
                self.take(turn);
            } else {
                return;
            }
        }
    }

    /// Waits for a parallel state to end. False if none is running.
    fn wait(&mut self) -> bool {
        let Some((node, outcome, number)) = self.pool.wait() else { return false };
        self.conclude(node, outcome, number);
        self.catch_up();
        true
    }

    fn verdict(&self, node: Node) -> Verdict {
        judge(self.graph.needs(node).map(|edge| (edge.requisite, self.tallies[edge.set].facts)))
    }

    fn take(&mut self, turn: usize) {
        let node = self.graph.nodes[turn];
        let forecast = self.forecasts.remove(&node.chunk());
        if let Some(ruled_out) = forecast.as_ref().filter(|forecast| forecast.course == Course::Skipped) {
            // Its result was recorded when its dry run was ruled out.
            return self.release(node, Facts::of(ruled_out));
        }
        let outcome = match (self.verdict(node), forecast) {
            (Verdict::Run(_), _) if node.is_forecast() => return self.forecast(node),
            (Verdict::Run(reaction), _) => return self.start(turn, reaction),
            (Verdict::Skip(why), _) => Outcome::instant(Report::success(why), Course::Skipped),
            (Verdict::RequisiteFailed, Some(forecast)) => Outcome {
                report: forecast.report.with_changes(Dict::new()),
                course: Course::Foreseen,
                ..forecast
            },
            (Verdict::RequisiteFailed, None) => Outcome::instant(self.blame(node), Course::Skipped),
        };
        if node.is_forecast() {
            self.forecasts.insert(node.chunk(), outcome.clone());
        }
        let number = self.run.take_numbers(1);
        self.conclude(node, outcome, number);
    }

    fn blame(&self, node: Node) -> Report {
        let failures = self.graph.needs(node).flat_map(|edge| &self.tallies[edge.set].failures);
        let names = failures
            .map(|&failure| self.graph.chunk(failure))
            .map(|chunk| format!("{}.{}", chunk.sls(), chunk.id));
        let mut seen = HashSet::default();
        let names: Vec<String> = names.filter(|name| seen.insert(name.clone())).collect();
        Report::failure(format!("One or more requisite failed: {}", names.join(", ")))
    }

    fn call(&self, node: Node) -> Call {
        Call::new(self.run.job.clone(), self.stage.clone(), node)
    }

    fn forecast(&mut self, node: Node) {
        let outcome = self.call(node).forecast();
        self.release(node, Facts::of(&outcome));
        self.forecasts.insert(node.chunk(), outcome);
    }

    fn start(&mut self, turn: usize, reaction: Reaction) {
        let node = self.graph.nodes[turn];
        tracing::info!("Running state [{}]", self.graph.chunk(node).id);
        let is_plain = reaction == Reaction::None && self.graph.chunk(node).is_plain();
        if is_plain && let Some(outcome) = self.scouting.finding(turn) {
            let number = self.run.take_numbers(1);
            return self.conclude(node, outcome, number);
        }
        let call = self.call(node);
        aggregate::absorb(&call, &self.graph, turn, &self.run.rules.aggregate, |later| {
            self.countdown.is_ready(later) && matches!(self.verdict(later), Verdict::Run(_))
        });
        let screened = call.screen();
        if screened.is_cleared() && self.graph.chunk(node).is_set("parallel") {
            self.scouting.recall();
            let number = self.run.take_numbers(1);
            // Holds the result's place, so that results stay in the order of their numbers.
            self.run.results.insert(&self.graph.chunk(node).tag, Value::None);
            let stop = self.run.job.stop().clone();
            self.pool.start(move || {
                let outcome = stop.scope(|| call.complete(screened.restarted(), reaction));
                (node, Outcome { course: Course::CalledInParallel, ..outcome }, number)
            });
        } else {
            let outcome = call.complete(screened, reaction);
            let number = self.run.take_numbers(outcome.calls);
            self.conclude(node, outcome, number);
        }
    }

    fn conclude(&mut self, node: Node, outcome: Outcome, number: usize) {
        let (chunk, facts) = (self.graph.chunk(node), Facts::of(&outcome));
        chunk.changed.store(!outcome.report.changes.is_empty(), Ordering::Relaxed);
        if facts.has_failure() && self.run.rules.mode == Mode::Real {
            self.is_halted |=
                chunk.setting("failhard").map_or(self.run.rules.failhard, |own| own.is_truthy());
        }
        self.run.record(chunk, outcome, number, self.graph.nodes.len());
        self.release(node, facts);
    }

    fn release(&mut self, node: Node, facts: Facts) {
        for set in self.graph.sets_of(node) {
            self.tallies[set].facts.add(facts);
            self.tallies[set].failures.extend(facts.has_failure().then_some(node));
        }
        self.countdown.finish(&self.graph, node, |ready| {
            self.released.extend(self.put_off.remove(&ready.slot()).map(Reverse));
        });
    }
}
