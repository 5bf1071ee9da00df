//! The reactor of the master that has that duty. The log is its queue.
//!
//! An event is claimed in the database just before its reaction begins. So no reaction begins twice,
//! and the next holder of the duty starts at the first event that this one had not begun.

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use brine_client::reactor::Reactor;
use brine_store::postgres::{Duty, Topic};
use brine_value::Result;
use brine_wire::event::Event;

use super::{Cluster, RETRY};
use crate::log::throttled;
use crate::master::Master;

/// How often progress through events that have no reaction is recorded.
const BETWEEN_MARKS: Duration = Duration::from_secs(5);
/// An event that has waited this long shows that the reactor is behind.
const LATE: Duration = Duration::from_secs(10);

pub(super) fn run(master: &Arc<Master>, cluster: &Cluster) {
    let Some(reactor) = &master.reactor else { return };
    loop {
        match cluster.term(Duty::Reactor) {
            0 => cluster.has_events.wait(BETWEEN_MARKS),
            term => {
                if let Err(error) = serve(reactor, cluster, term) {
                    throttled!(debug, "The reactor waits: {error}");
                    std::thread::sleep(RETRY);
                }
            }
        }
    }
}

/// Until the term ends.
fn serve(reactor: &Reactor, cluster: &Cluster, term: u64) -> Result<()> {
    let (member, has_duty) = (&cluster.member, || cluster.term(Duty::Reactor) == term);
    // A reactor that is newly set up must not react to the past.
    let mut cursor = member.reacted()?.unwrap_or_else(|| cluster.started_after.load(Ordering::Relaxed));
    let mut marked = (cursor, Instant::now());
    while has_duty() {
        let ((notes, is_all), read) = (member.read(cursor)?, Instant::now());
        if notes.first().is_some_and(|first| first.number != cursor + 1) {
            tracing::error!("The reactor fell behind the log, and has missed events");
        }
        for note in notes.into_iter().take_while(|_| has_duty()) {
            cursor = note.number;
            let is_event = matches!(note.topic, Topic::Event | Topic::Announcement);
            let Some(event) = is_event.then(|| Event::relayed(note.body, false)).flatten() else { continue };
            let files = reactor.files_for(&event);
            if !files.is_empty() && claim(cluster, cursor) {
                if note.age + read.elapsed() > LATE {
                    throttled!(
                        warn,
                        "The reactor is behind: an event has waited for {} s",
                        (note.age + read.elapsed()).as_secs()
                    );
                }
                reactor.react(&event, &files);
                marked = (cursor, Instant::now());
            }
        }
        if cursor > marked.0 && marked.1.elapsed() >= BETWEEN_MARKS {
            member.claim_note(cursor)?;
            marked = (cursor, Instant::now());
        }
        if is_all {
            cluster.has_events.wait(BETWEEN_MARKS);
        }
    }
    Ok(())
}

/// A claim that got no answer may have gone through, and then no other master would react. So it is
/// repeated until it is answered.
fn claim(cluster: &Cluster, number: i64) -> bool {
    loop {
        match cluster.member.claim_note(number) {
            Ok(is_ours) => return is_ours,
            Err(_) => std::thread::sleep(RETRY),
        }
    }
}
