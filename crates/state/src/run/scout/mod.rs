//! Observing later states on two cores, while a run finds nothing to change.
//!
//! Scouts take blocks of turns and report what they find. The scheduler looks at nothing before its turn: it
//! waits briefly for a finding, and calls the state itself if none comes or it no longer counts. Scouts apply
//! nothing, and end when the run changes anything.

mod route;

use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::thread::Thread;
use std::time::{Duration, Instant};

use brine_job::{Job, Lookout, Still};
use brine_os::stop::{Signal, Stop};
use brine_value::aside::{self, Start};

use self::route::{Block, Progress, Route};
use super::outcome::{Course, Outcome};
use crate::context::Stage;

/// Fewer turns than this do not repay a thread.
const FEWEST_TURNS: usize = 100;
/// The turns that the scheduler takes while the scouts set out.
const LEAD: usize = 30;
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
}

impl Scouting {
    /// Called at each turn. `is_alone` says that no parallel state is running.
    pub(super) fn reach(&mut self, turn: usize, job: &Job, stage: &Stage, is_alone: bool) {
        if !is_alone || self.still.as_ref().is_some_and(|(still, _)| !still.lasts()) {
            self.recall();
        }
        if let Some(party) = &self.party {
            if turn.is_multiple_of(LEAD) {
                party.urge(turn);
            }
        } else if is_alone && stage.graph.nodes.len() - turn >= FEWEST_TURNS && stage.rules.are_plain() {
            let (still, since) = self.still.get_or_insert_with(|| (Still::begin(job), turn));
            if turn - *since >= self.patience {
                self.party = Some(Party::send(turn + LEAD, job, stage, still));
                self.patience = (2 * self.patience).max(LEAD / 3);
            }
        }
    }

    /// Drops all that was found.
    pub(super) fn recall(&mut self) {
        (self.party, self.still) = (None, None);
    }

    /// What calling the state would come to, if a scout has found that.
    pub(super) fn finding(&mut self, turn: usize) -> Option<Outcome> {
        let block = match self.party.as_mut().filter(|party| turn >= party.first)?.block_of(turn) {
            Ok(block) => block,
            Err(RecvTimeoutError::Disconnected) => return None,
            Err(RecvTimeoutError::Timeout) => {
                self.recall();
                return None;
            }
        };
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
    /// The first turn that is left to them.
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
        let scout = |start| {
            let stage = Arc::new(Stage { is_early: true, ..stage.clone() });
            let route = Route { stage, progress: progress.clone(), sender: sender.clone() };
            let (job, still, stop) = (job.clone(), still.clone(), Stop::default());
            let its_stop = stop.clone();
            let work = move || {
                // Accumulators are notes, and templates see them.
                if route.stage.graph.notes.watched_copy().is_some() {
                    Lookout::post(job, still, &its_stop, |lookout| route.follow(lookout));
                }
            };
            aside::spawn_at(start, "scout", work).map(|thread| (thread, stop))
        };
        let scouts = [Start::Elsewhere, Start::Here].into_iter().filter_map(scout).collect();
        Self { scouts, first, progress, coming, arrived: Vec::new() }
    }

    fn urge(&self, turn: usize) {
        self.progress.reach(turn);
        self.scouts.iter().for_each(|(thread, _)| thread.unpark());
    }

    fn block_of(&mut self, turn: usize) -> Result<&mut Block, RecvTimeoutError> {
        let mut deadline = None;
        loop {
            if let Some(at) = self.arrived.iter().position(|block| block.turns().contains(&turn)) {
                return Ok(&mut self.arrived[at]);
            }
            self.arrived.retain(|block| block.turns().end > turn);
            self.urge(turn);
            let deadline = *deadline.get_or_insert_with(|| Instant::now() + LONGEST_WAIT);
            self.arrived.push(self.coming.recv_timeout(deadline.saturating_duration_since(Instant::now()))?);
        }
    }
}
