//! Observing later states on a second core, while a run finds nothing to change.
//!
//! The scout starts some turns ahead of the scheduler, and leaps ahead again whenever it is caught up with.
//! The scheduler waits for no finding: it takes one that is there and still counts, or else calls the
//! state itself. The scout applies nothing, and ends when the run changes anything.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::mpsc::{self, Receiver, Sender};
use std::thread::{self, Thread};
use std::time::{Duration, Instant};

use brine_job::{Job, Lookout, Still};
use brine_os::stop::{Signal, Stop};
use brine_value::aside;

use super::call::Call;
use super::outcome::{Course, Outcome};
use crate::Report;
use crate::context::Stage;
use crate::keywords::Requisite::{Require, RequireAny, Watch, WatchAny};
use crate::low::{Graph, Node};

/// Fewer turns than this do not repay a thread.
const FEWEST_TURNS: usize = 100;
const LEAP: usize = 40;
const FARTHEST: usize = 4 * LEAP;
/// A finding that is older is not used.
const OLDEST: Duration = Duration::from_millis(50);

struct Finding {
    turn: usize,
    report: Report,
    began: Instant,
    duration: Duration,
}

/// The scheduler's side.
#[derive(Default)]
pub(super) struct Scouting {
    scout: Option<Scout>,
    /// When the run last stirred, and at which turn that was noticed.
    still: Option<(Still, usize)>,
    /// The turns that the run must be still for. It grows, so that a busy run starts few scouts.
    patience: usize,
}

struct Scout {
    thread: Thread,
    stop: Stop,
    /// The turn that the scheduler has reached.
    reached: Arc<AtomicUsize>,
    findings: Receiver<Finding>,
    next: Option<Finding>,
}

impl Drop for Scout {
    fn drop(&mut self) {
        self.stop.signal(Signal::SIGKILL);
        self.thread.unpark();
    }
}

impl Scouting {
    /// Called at each turn. `is_alone` says that no parallel state is running.
    pub(super) fn reach(&mut self, turn: usize, job: &Job, stage: &Stage, is_alone: bool) {
        if !is_alone || self.still.as_ref().is_some_and(|(still, _)| !still.lasts()) {
            self.recall();
        }
        if let Some(scout) = &self.scout {
            scout.reached.store(turn, Ordering::Release);
            if turn.is_multiple_of(LEAP) {
                scout.thread.unpark();
            }
        } else if is_alone && stage.graph.nodes.len() - turn >= FEWEST_TURNS && stage.rules.are_plain() {
            let (still, since) = self.still.get_or_insert_with(|| (Still::begin(job), turn));
            if turn - *since >= self.patience {
                self.scout = Scout::send(turn, job, stage, still);
                self.patience = (2 * self.patience).max(LEAP / 4);
            }
        }
    }

    /// Drops all that was found.
    pub(super) fn recall(&mut self) {
        (self.scout, self.still) = (None, None);
    }

    /// What calling the state would come to, if the scout has found that.
    pub(super) fn finding(&mut self, turn: usize) -> Option<Outcome> {
        let scout = self.scout.as_mut()?;
        if scout.next.as_ref().is_none_or(|next| next.turn < turn) {
            scout.next = scout.findings.try_iter().find(|finding| finding.turn >= turn);
        }
        let Finding { report, began, duration, .. } = scout.next.take_if(|next| next.turn == turn)?;
        let counts = began.elapsed() < OLDEST && self.still.as_ref().is_some_and(|(still, _)| still.lasts());
        if !counts {
            self.recall();
        }
        counts.then(|| Outcome { duration, ..Outcome::instant(report, Course::Called) })
    }
}

impl Scout {
    fn send(turn: usize, job: &Job, stage: &Stage, still: &Still) -> Option<Self> {
        let (stop, reached, (sender, findings)) =
            (Stop::default(), Arc::new(AtomicUsize::new(turn)), mpsc::channel());
        let route = Route {
            stage: Arc::new(Stage { is_early: true, ..stage.clone() }),
            reached: reached.clone(),
            sender,
        };
        let (job, still, its_stop) = (job.clone(), still.clone(), stop.clone());
        let work = move || {
            // Accumulators are notes, and templates see them.
            if route.stage.graph.notes.watched_copy().is_some() {
                Lookout::post(job, still, &its_stop, |lookout| route.follow(lookout));
            }
        };
        let thread = aside::spawn("scout", work)?;
        Some(Self { thread, stop, reached, findings, next: None })
    }
}

/// The scout's side.
struct Route {
    stage: Arc<Stage>,
    reached: Arc<AtomicUsize>,
    sender: Sender<Finding>,
}

impl Route {
    fn follow(&self, lookout: &Lookout) {
        let (graph, mut turn, mut last_looked) = (&self.stage.graph, 0, 0);
        while lookout.lasts() {
            let reached = self.reached.load(Ordering::Acquire);
            // The scheduler got there before the finding did. At the same pace, that would go on.
            if last_looked <= reached {
                turn = turn.max(reached + LEAP.min((graph.nodes.len() - reached).div_ceil(2)));
                last_looked = turn;
            } else if turn > reached + FARTHEST {
                thread::park();
                continue;
            }
            let Some(&node) = graph.nodes.get(turn) else { return };
            if is_likely_called(graph, node) {
                let began = Instant::now();
                last_looked = turn;
                if let Some(report) =
                    lookout.look(|job| Call::new(job.clone(), self.stage.clone(), node).early())
                {
                    _ = self.sender.send(Finding { turn, report, began, duration: began.elapsed() });
                }
            }
            turn += 1;
        }
    }
}

/// Whether it has no condition, but that nothing before it fails.
fn is_likely_called(graph: &Graph, node: Node) -> bool {
    !node.is_forecast()
        && !graph.chunk(node).may_have_settings()
        && graph
            .needs(node)
            .all(|edge| !edge.is_implied && matches!(edge.requisite, Require | RequireAny | Watch | WatchAny))
}
