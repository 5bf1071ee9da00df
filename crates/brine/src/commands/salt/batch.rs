//! `--batch-size`: a few minions at a time.

use std::collections::VecDeque;
use std::str::FromStr;
use std::time::Instant;

use brine_client::{Answer, Gatherer, Request};
use brine_config::MinionId;
use brine_value::Value;

use super::{Flags, Report, no_match};
use crate::console;
use crate::exit::Stop;

#[derive(Clone, Copy)]
pub enum Size {
    Count(usize),
    Percent(f64),
}

impl FromStr for Size {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let size = match text.contains('%') {
            true => text.trim_matches('%').parse().ok().map(Self::Percent),
            false => text.parse().ok().map(Self::Count),
        };
        size.ok_or("expected a number such as 10, or a percentage such as 25%")
    }
}

impl Size {
    fn of(self, minions: usize) -> usize {
        match self {
            Self::Count(count) => count,
            Self::Percent(share) => (share / 100.0 * minions as f64) as usize,
        }
        .clamp(1, minions.max(1))
    }
}

pub fn run(
    gatherer: &mut Gatherer,
    request: &Request,
    size: Size,
    flags: &Flags,
    report: &mut Report<'_>,
) -> Result<(), Stop> {
    let say = |text: String| if flags.together { Ok(()) } else { console::print(&text) };
    let mut pings = gatherer.run(&request.asking("test.ping"))?;
    pings.sort_by(|a, b| a.minion.cmp(&b.minion));
    let (up, down): (Vec<_>, Vec<_>) = pings.into_iter().partition(|answer| answer.result.is_some());
    if up.is_empty() && down.is_empty() {
        return Err(no_match());
    }
    for Answer { minion, .. } in down {
        say(format!("Minion {minion} did not respond. No job will be sent."))?;
        report.count_silent(minion);
    }

    let mut waiting: VecDeque<MinionId> = up.into_iter().map(|answer| answer.minion).collect();
    // When each place in the batch that is not in use may be used again.
    let mut places = VecDeque::from(vec![Instant::now(); size.of(waiting.len())]);
    loop {
        let open = places.iter().take_while(|place| **place <= Instant::now()).count().min(waiting.len());
        if open > 0 {
            let next: Vec<_> = waiting.drain(..open).collect();
            say(format!("\nExecuting run on {}\n", Value::from(next.clone())))?;
            if gatherer.start(&request.for_minions(&next))?.is_some() {
                places.drain(..open);
            } else {
                next.into_iter().for_each(|minion| report.count_silent(minion));
            }
        }
        let next_place = places.front().copied().filter(|_| !waiting.is_empty());
        match (gatherer.next_answer(next_place)?, next_place) {
            (Some(answer), _) => {
                if flags.failhard
                    && !waiting.is_empty()
                    && answer.result.as_ref().is_none_or(|result| result.retcode != 0)
                {
                    tracing::error!("Batch run stopped due to failhard");
                    waiting.clear();
                }
                places.push_back(Instant::now() + flags.batch_wait);
                report.add(answer)?;
            }
            (None, Some(place)) => std::thread::sleep(place.saturating_duration_since(Instant::now())),
            (None, None) => return Ok(()),
        }
    }
}
