//! Observing later states on two cores, while a run finds nothing to change.
//!
//! Scouts take blocks of turns and report what they find. The scheduler looks at nothing before its turn. It
//! waits briefly for a turn that a scout has taken, and calls the state itself if no finding comes or counts.
//! Scouts apply nothing, and end when the run changes anything.

mod route;

use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::thread::Thread;
use std::time::{Duration, Instant};

use brine_job::{Job, Still};
use brine_os::stop::{Signal, Stop};
use brine_value::aside::{self, Start};

use self::route::{Block, FARTHEST, Progress, Route, has_work};
use super::outcome::{Course, Outcome};
use crate::context::Stage;

/// Fewer turns than this do not repay a thread.
const FEWEST_TURNS: usize = 100;
/// The turns after which scouts are told where the scheduler is.
const BETWEEN_CALLS: usize = 32;
const LEAST_PATIENCE: usize = 10;
/// A finding that is older is not used.
const OLDEST: Duration = Duration::from_millis(50);
/// A scout that takes longer may be stuck on what the run is about to mend.
const LONGEST_WAIT: Duration = Duration::from_millis(25);

/// The scheduler's side.
#[derive(Default)]
pub(super) struct Scouting {
    party: Option<Party>,
    /// When the run last stirred, and at which turn that was noticed.
    still: Option<(Still, usize)>,
    /// The turns that the run must be still for. It grows, so that a busy run starts few scouts.
    patience: usize,
    /// There is too little for scouts to do before this turn.
    barren_until: usize,
}

impl Scouting {
    /// Called at each turn. `is_alone` says that no parallel state is running.
    pub(super) fn reach(&mut self, turn: usize, job: &Job, stage: &Stage, is_alone: bool) {
        if !is_alone || self.still.as_ref().is_some_and(|(still, _)| !still.lasts()) {
            self.recall();
        }
        if let Some(party) = &self.party {
            if turn.is_multiple_of(BETWEEN_CALLS) {
                party.urge(turn);
            }
        } else if is_alone && stage.graph.nodes.len() - turn >= FEWEST_TURNS && stage.rules.are_plain() {
            let (still, since) = self.still.get_or_insert_with(|| (Still::begin(job), turn));
            if turn - *since < self.patience || turn < self.barren_until {
                return;
            }
            if has_work(&stage.graph, turn) {
                self.party = Some(Party::send(turn, job, stage, still));
                self.patience = (2 * self.patience).max(LEAST_PATIENCE);
            } else {
                self.barren_until = turn + FARTHEST / 2;
            }
        }
    }

    /// Drops all that was found.
    pub(super) fn recall(&mut self) {
        (self.party, self.still) = (None, None);
    }

    /// What calling the state would come to, if a scout has found that.
    pub(super) fn finding(&mut self, turn: usize) -> Option<Outcome> {
        let Ok(block) = self.party.as_mut()?.block_of(turn) else {
            self.recall();
            return None;
        };
        let block = block?;
        let (report, duration) = block.take(turn)?;
        let counts =
            block.began.elapsed() < OLDEST && self.still.as_ref().is_some_and(|(still, _)| still.lasts());
        if !counts {
            self.recall();
        }
        counts.then(|| Outcome { duration, ..Outcome::instant(report, Course::Called) })
    }
}

struct Party {
    scouts: Vec<(Thread, Stop)>,
    /// For the second, who sets out once the scheduler leaves its core free.
    reserve: Option<(Route, Job)>,
    /// The turn at which the first was sent.
    first: usize,
    progress: Arc<Progress>,
    coming: Receiver<Block>,
    arrived: Vec<Block>,
}

impl Drop for Party {
    fn drop(&mut self) {
        for (thread, stop) in &self.scouts {
            stop.signal(Signal::SIGKILL);
            thread.unpark();
        }
    }
}

impl Party {
    fn send(first: usize, job: &Job, stage: &Stage, still: &Still) -> Self {
        let (progress, (sender, coming)) = (Arc::new(Progress::from(first)), mpsc::channel());
        let route = || Route {
            still: still.clone(),
            stage: Arc::new(Stage { is_early: true, ..stage.clone() }),
            progress: progress.clone(),
            sender: sender.clone(),
        };
        let scouts = Vec::from_iter(dispatch(route(), job.clone(), Start::Elsewhere));
        let reserve = Some((route(), job.clone()));
        Self { scouts, reserve, first, progress, coming, arrived: Vec::new() }
    }

    fn urge(&self, turn: usize) {
        self.progress.reach(turn);
        self.scouts.iter().for_each(|(thread, _)| thread.unpark());
    }

    /// `None` if the turn is the scheduler's own.
    fn block_of(&mut self, turn: usize) -> Result<Option<&mut Block>, RecvTimeoutError> {
        let mut deadline = None;
        loop {
            if let Some(at) = self.arrived.iter().position(|block| block.turns().contains(&turn)) {
                return Ok(Some(&mut self.arrived[at]));
            }
            if turn < self.first || self.progress.keep(turn) {
                return Ok(None);
            }
            self.arrived.retain(|block| block.turns().end > turn);
            self.scouts
                .extend(self.reserve.take().and_then(|(route, job)| dispatch(route, job, Start::Here)));
            self.urge(turn);
            let deadline = *deadline.get_or_insert_with(|| Instant::now() + LONGEST_WAIT);
            self.arrived.push(self.coming.recv_timeout(deadline.saturating_duration_since(Instant::now()))?);
        }
    }
}

fn dispatch(route: Route, job: Job, start: Start) -> Option<(Thread, Stop)> {
    let stop = Stop::default();
    let its_stop = stop.clone();
    aside::spawn_at(start, "scout", move || route.follow(job, &its_stop)).map(|thread| (thread, stop))
}
