//! Asking for hashes ahead of need. A run mostly wants the files that the last one did, in the same order.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use brine_files::FileHash;
use brine_wire::message::MOST_AHEAD;
use parking_lot::Mutex;

use super::Name;

/// With this many files known, a minion forgets them all.
const MOST_KNOWN: usize = 5000;
const FIRST_REACH: usize = 64;
/// A job may be slow without doing anything, and others may change files meanwhile.
const LIFETIME: Duration = Duration::from_secs(1);

/// For each file, the one that a job last wanted after it. It holds names, and no answers.
#[derive(Default)]
pub struct Habits(Mutex<HashMap<Name, Name>>);

/// One job's answers that it has not needed yet.
pub(super) struct Ahead {
    last: Option<Name>,
    answers: HashMap<Name, Option<FileHash>>,
    /// None of them was asked for before this.
    since: Instant,
    /// How many to ask for next. It shrinks when answers go unused, so that a run that changes much asks for few.
    reach: usize,
    /// How often the job may have changed something.
    doubts: u64,
}

pub(super) enum Next {
    Known(Option<FileHash>),
    Ask(Question),
}

pub(super) struct Question {
    pub(super) also: Vec<Name>,
    doubts: u64,
}

impl Default for Ahead {
    fn default() -> Self {
        Self { last: None, answers: HashMap::new(), since: Instant::now(), reach: FIRST_REACH, doubts: 0 }
    }
}

impl Ahead {
    pub(super) fn next(&mut self, name: &Name, habits: &Habits, was_asked: impl Fn(&Name) -> bool) -> Next {
        if self.since.elapsed() > LIFETIME {
            self.doubt();
        }
        let mut follows = habits.0.lock();
        if follows.len() >= MOST_KNOWN {
            follows.clear();
        }
        follows.extend(self.last.replace(name.clone()).map(|last| (last, name.clone())));
        if let Some(known) = self.answers.remove(name) {
            return Next::Known(known);
        }
        let mut also = Vec::new();
        for later in std::iter::successors(follows.get(name), |it| follows.get(*it)).take(self.reach) {
            if was_asked(later) || self.answers.contains_key(later) || also.contains(later) {
                break;
            }
            also.push(later.clone());
        }
        self.reach = (2 * self.reach + 1).min(MOST_AHEAD);
        Next::Ask(Question { also, doubts: self.doubts })
    }

    /// `answers` are in the order of the question, with `None` for those that the master left out.
    pub(super) fn keep(
        &mut self,
        question: Question,
        answers: impl Iterator<Item = Option<Option<FileHash>>>,
    ) {
        if question.doubts == self.doubts {
            self.answers.extend(
                question.also.into_iter().zip(answers).filter_map(|(name, hash)| Some((name, hash?))),
            );
        }
    }

    /// The job may have changed what the master serves, as one on the master's own host can.
    pub(super) fn doubt(&mut self) {
        (self.doubts, self.since) = (self.doubts + 1, Instant::now());
        if !self.answers.is_empty() {
            self.answers.clear();
            self.reach /= 8;
        }
    }
}
