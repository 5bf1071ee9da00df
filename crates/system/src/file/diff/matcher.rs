//! Finds the runs of lines that two texts share, choosing as Python's `difflib` does: the longest
//! run first, the earliest among equals, and then the same on either side of it.

use std::collections::HashMap;
use std::ops::Range;

/// How many pairs of lines are compared before the rest counts as replaced. The search is
/// quadratic at worst, and the diff is still a true one.
const MAX_WORK: usize = 50_000_000;
/// In a text of this many lines, one that makes up more than a hundredth cannot start a match.
const COMMON_FROM: usize = 200;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Run {
    pub old: usize,
    pub new: usize,
    pub length: usize,
}

/// In order.
pub fn shared_runs<T: AsRef<str>>(old: &[T], new: &[T]) -> Vec<Run> {
    let mut matcher = Matcher::new(old, new);
    let (mut runs, mut pending) = (Vec::new(), vec![(0..old.len(), 0..new.len())]);
    while let Some((olds, news)) = pending.pop() {
        let run = matcher.longest(&olds, &news);
        if run.length > 0 {
            pending.push((run.old + run.length..olds.end, run.new + run.length..news.end));
            pending.push((olds.start..run.old, news.start..run.new));
            runs.push(run);
        }
    }
    runs.sort_unstable();
    runs.dedup_by(|next, run| {
        let adjoins = (run.old + run.length, run.new + run.length) == (next.old, next.new);
        run.length += if adjoins { next.length } else { 0 };
        adjoins
    });
    runs
}

struct Matcher {
    /// Lines as numbers, equal where the lines are.
    old: Vec<usize>,
    new: Vec<usize>,
    /// For each number, where the new text has it.
    places: Vec<Vec<usize>>,
    /// For each new line, the last round in which a match ended just before it, and that match's length.
    endings: Vec<(usize, usize)>,
    round: usize,
    work: usize,
}

impl Matcher {
    fn new<'a, T: AsRef<str>>(old: &'a [T], new: &'a [T]) -> Self {
        let mut numbers = HashMap::new();
        let mut number = |line: &'a T| {
            let next = numbers.len();
            *numbers.entry(line.as_ref()).or_insert(next)
        };
        let (old, new): (Vec<_>, Vec<_>) =
            (old.iter().map(&mut number).collect(), new.iter().map(&mut number).collect());
        let mut places = vec![Vec::new(); numbers.len()];
        for (place, line) in new.iter().enumerate() {
            places[*line].push(place);
        }
        if new.len() >= COMMON_FROM {
            places.iter_mut().filter(|places| places.len() > new.len() / 100 + 1).for_each(Vec::clear);
        }
        Self { endings: vec![(0, 0); new.len() + 1], old, new, places, round: 0, work: 0 }
    }

    fn longest(&mut self, olds: &Range<usize>, news: &Range<usize>) -> Run {
        let mut best = Run { old: olds.start, new: news.start, length: 0 };
        // A gap in the rounds keeps the last search's matches out of this one.
        self.round += 1;
        for old in olds.clone() {
            if self.work > MAX_WORK || news.is_empty() {
                break;
            }
            self.round += 1;
            let places = &self.places[self.old[old]];
            let within = &places[places.partition_point(|new| *new < news.start)
                ..places.partition_point(|new| *new < news.end)];
            self.work += within.len() + 1;
            // Backwards, so that each ending is read before this round overwrites it.
            for &new in within.iter().rev() {
                let (round, before) = self.endings[new];
                let length = if round + 1 == self.round { before + 1 } else { 1 };
                self.endings[new + 1] = (self.round, length);
                if length > best.length || (length == best.length && best.old + length == old + 1) {
                    best = Run { old: old + 1 - length, new: new + 1 - length, length };
                }
            }
        }
        self.widen(best, olds, news)
    }

    /// Takes in the common lines on both sides, which the search passed over.
    fn widen(&self, run: Run, olds: &Range<usize>, news: &Range<usize>) -> Run {
        let before =
            self.old[olds.start..run.old].iter().rev().zip(self.new[news.start..run.new].iter().rev());
        let after =
            self.old[run.old + run.length..olds.end].iter().zip(&self.new[run.new + run.length..news.end]);
        let before = before.take_while(|(old, new)| old == new).count();
        let after = after.take_while(|(old, new)| old == new).count();
        Run { old: run.old - before, new: run.new - before, length: before + run.length + after }
    }
}
