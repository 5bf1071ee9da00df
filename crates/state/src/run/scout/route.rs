//! A scout's side: which turns it takes, and in what order.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::mpsc::Sender;
use std::time::{Duration, Instant};

use brine_job::extension::Found;
use brine_job::{Job, Lookout, Still};
use brine_os::stop::Stop;
use brine_value::Dict;

use crate::context::Stage;
use crate::keywords::Requisite::{Require, RequireAny, Watch, WatchAny};
use crate::low::{Graph, Node};
use crate::run::call::Call;
use crate::{Report, StateFunction, foreign};

/// Fewer states that can be early than this, within [`FARTHEST`], do not repay a copy of the pillar.
const FEWEST_STATES: usize = 20;
const LARGEST_BLOCK: usize = 128;
/// Blocks grow and shrink to take about this long.
const BLOCK_TIME: Duration = Duration::from_millis(2);
/// How far ahead of the scheduler a block may start.
pub(super) const FARTHEST: usize = 4 * LARGEST_BLOCK;

pub(super) struct Progress {
    /// A turn that the scheduler has reached.
    reached: AtomicUsize,
    /// The first turn that nobody has taken.
    untaken: AtomicUsize,
}

impl From<usize> for Progress {
    fn from(first: usize) -> Self {
        Self { reached: first.into(), untaken: first.into() }
    }
}

impl Progress {
    pub(super) fn reach(&self, turn: usize) {
        self.reached.fetch_max(turn, Relaxed);
    }

    /// Takes a turn for the scheduler, unless a scout has it.
    pub(super) fn keep(&self, turn: usize) -> bool {
        self.untaken.fetch_max(turn + 1, Relaxed) <= turn
    }

    /// `None` while they are too far ahead. Near the `end` they are fewer, so that the scouts end together.
    fn take(&self, most: usize, end: usize) -> Option<Range<usize>> {
        let reached = self.reached.load(Relaxed);
        let turns = |untaken: usize| {
            let start = untaken.max(reached);
            start..start + most.min((end - start).div_ceil(4).max(LARGEST_BLOCK / 8)).min(end - start)
        };
        let next = |untaken| (untaken < reached + FARTHEST).then(|| turns(untaken).end);
        self.untaken.fetch_update(Relaxed, Relaxed, next).ok().map(turns)
    }
}

/// Most reports have no changes and no extras. Each of their dicts would have to cross to the scheduler's core.
struct Finding {
    result: Option<bool>,
    comment: String,
    dicts: Option<(Dict, Dict)>,
    duration: Duration,
}

impl Finding {
    fn new(Report { result, comment, changes, extra }: Report, duration: Duration) -> Self {
        let dicts =
            Some((changes, extra)).filter(|(changes, extra)| !changes.is_empty() || !extra.is_empty());
        Self { result, comment, dicts, duration }
    }
}

/// What was found of some turns in a row.
pub(super) struct Block {
    first: usize,
    findings: Vec<Option<Finding>>,
    pub(super) began: Instant,
}

impl Block {
    pub(super) fn turns(&self) -> Range<usize> {
        self.first..self.first + self.findings.len()
    }

    /// With the time that it took.
    pub(super) fn take(&mut self, turn: usize) -> Option<(Report, Duration)> {
        let Finding { result, comment, dicts, duration } = self.findings[turn - self.first].take()?;
        let (changes, extra) = dicts.unwrap_or_default();
        Some((Report { result, comment, changes, extra }, duration))
    }
}

pub(super) struct Route {
    pub(super) still: Still,
    pub(super) stage: Arc<Stage>,
    pub(super) progress: Arc<Progress>,
    pub(super) sender: Sender<Block>,
}

impl Route {
    /// The lookout lets go of `job` once it has its twin, so a scout that is stuck keeps none of it alive.
    pub(super) fn follow(self, job: Job, stop: &Stop) {
        // Accumulators are notes, and templates see them.
        if self.stage.graph.notes.watched_copy().is_some() {
            Lookout::post(job, self.still.clone(), stop, |lookout| self.take_blocks(lookout));
        }
    }

    fn take_blocks(&self, lookout: &Lookout) {
        let mut size = 1;
        while lookout.lasts() {
            match self.progress.take(size, self.stage.graph.nodes.len()) {
                None => std::thread::park(),
                Some(turns) if turns.is_empty() => return,
                Some(turns) => {
                    let block = self.observe(lookout, turns);
                    let fitting =
                        BLOCK_TIME.div_duration_f32(block.began.elapsed()) * block.findings.len() as f32;
                    size = (fitting as usize).clamp(1, LARGEST_BLOCK.min(4 * size));
                    _ = self.sender.send(block);
                }
            }
        }
    }

    /// States that are alike go together, since the code for several kinds does not fit the processor's cache.
    fn observe(&self, lookout: &Lookout, turns: Range<usize>) -> Block {
        let (graph, began) = (&self.stage.graph, Instant::now());
        let nodes = graph.nodes[turns.clone()].iter().copied().enumerate();
        let mut alike =
            Vec::from_iter(nodes.filter(|(_, node)| is_likely_called(graph, *node)).map(|(at, node)| {
                let chunk = graph.chunk(node);
                ((&chunk.module, &chunk.function), chunk.width, at)
            }));
        alike.sort_unstable();
        let mut findings = Vec::from_iter(turns.clone().map(|_| None));
        for group in alike.chunk_by(|one, next| one.0 == next.0) {
            let ((module, function), ..) = group[0];
            let function = match lookout.look(|job| foreign::find(job, &format!("{module}.{function}"))) {
                Some(Found::Native(function)) if function.may_be_early => function,
                _ => continue,
            };
            let mut clock = Instant::now();
            for &(.., at) in group {
                let node = graph.nodes[turns.start + at];
                let report = lookout.look(|job| Call::early(job, &self.stage, node, function));
                let since = std::mem::replace(&mut clock, Instant::now());
                findings[at] = report.map(|report| Finding::new(report, clock - since));
            }
        }
        Block { first: turns.start, findings, began }
    }
}

pub(super) fn has_work(graph: &Graph, turn: usize) -> bool {
    let may_be_early = |node: &&Node| {
        let chunk = graph.chunk(**node);
        let function = || StateFunction::find(&[&chunk.module, ".", &chunk.function].concat());
        is_likely_called(graph, **node) && function().is_some_and(|function| function.may_be_early)
    };
    graph.nodes[turn..].iter().take(FARTHEST).filter(may_be_early).nth(FEWEST_STATES - 1).is_some()
}

/// Whether it has no condition, but that nothing before it fails.
fn is_likely_called(graph: &Graph, node: Node) -> bool {
    !node.is_forecast()
        && graph.chunk(node).is_plain()
        && graph
            .needs(node)
            .all(|edge| !edge.is_implied && matches!(edge.requisite, Require | RequireAny | Watch | WatchAny))
}

#[test]
fn each_turn_ahead_of_the_scheduler_is_taken_once() {
    let (progress, mut random) = (Progress::from(30), fastrand::Rng::with_seed(1));
    let mut next = 30;
    while next < 5000 {
        match progress.take(random.usize(1..=LARGEST_BLOCK), 5000) {
            Some(turns) => {
                assert!(turns.start == next && !turns.is_empty() && !progress.keep(turns.end - 1));
                next = turns.end;
                if next < 5000 && random.bool() {
                    assert!(progress.keep(next));
                    next += 1;
                }
            }
            // The scheduler overtakes them.
            None => {
                next = 4999.min(next + 7);
                progress.reach(next);
            }
        }
    }
    progress.reach(4999);
    assert_eq!(progress.take(1, 5000), Some(5000..5000));
}
