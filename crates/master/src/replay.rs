//! Tells a request that was sent before from a new one, without trusting any clock.

use std::collections::VecDeque;
use std::hash::{BuildHasher, RandomState};

/// This many nonces are always remembered.
const FEWEST: usize = 64;
/// So is any from the last minute of the minion's own clock, up to this many.
const MOST: usize = 16_384;
const RECENT_SECONDS: i64 = 60;

#[derive(Debug, PartialEq, Eq)]
pub(crate) enum Freshness {
    New,
    /// Sent before, by a minion that had no answer in time or by someone who listened.
    Repeated,
    /// No newer than one that has been forgotten, so it might be either.
    Unknown,
}

/// The requests with an effect that were sent under one session key.
#[derive(Default)]
pub(crate) struct Nonces {
    hasher: RandomState,
    recent: VecDeque<(u64, i64)>,
    forgotten_until: Option<i64>,
}

impl Nonces {
    /// `sent` is the request's own time stamp, which version 2 lacks.
    pub(crate) fn note(&mut self, nonce: &[u8], sent: Option<i64>) -> Freshness {
        let digest = self.hasher.hash_one(nonce);
        if self.recent.iter().any(|(seen, _)| *seen == digest) {
            return Freshness::Repeated;
        }
        if sent.is_some() && sent <= self.forgotten_until {
            return Freshness::Unknown;
        }
        let sent = sent.unwrap_or(i64::MIN);
        while let Some(&(_, oldest)) = self.recent.front()
            && (self.recent.len() >= MOST
                || self.recent.len() >= FEWEST && oldest < sent.saturating_sub(RECENT_SECONDS))
        {
            self.forgotten_until = self.forgotten_until.max(Some(oldest));
            self.recent.pop_front();
        }
        self.recent.push_back((digest, sent));
        Freshness::New
    }

    /// Lets a request that failed be tried again.
    pub(crate) fn take_back(&mut self, nonce: &[u8]) {
        let digest = self.hasher.hash_one(nonce);
        self.recent.retain(|(seen, _)| *seen != digest);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_request_is_new_twice() {
        let mut nonces = Nonces::default();
        let mut note = |number: i64| nonces.note(&number.to_le_bytes(), Some(number / 4));
        assert!((0..1000).all(|number| note(number) == Freshness::New));
        assert!((0..1000).all(|number| note(number) != Freshness::New));
        assert_eq!((note(0), note(999)), (Freshness::Unknown, Freshness::Repeated));
        assert!(nonces.recent.len() < 250);
    }
}
