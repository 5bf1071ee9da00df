//! Waits that grow.

use std::time::Duration;

/// Doubles from a first wait to a longest one.
#[derive(Clone)]
pub struct Backoff {
    next: Duration,
    longest: Duration,
    jitter: bool,
}

impl Backoff {
    /// Keeps a wait of zero in the options from becoming a busy loop.
    const SHORTEST: Duration = Duration::from_millis(20);

    /// With `jitter`, each wait is a random part of its full length.
    pub fn new(first: Duration, longest: Duration, jitter: bool) -> Self {
        let next = first.max(Self::SHORTEST);
        Self { next, longest: longest.max(next), jitter }
    }

    pub fn wait(&mut self) -> Duration {
        let full = self.next;
        self.next = full.saturating_mul(2).min(self.longest);
        if self.jitter { between(Self::SHORTEST, full) } else { full }
    }
}

/// A random time from `least` to `most`.
pub fn between(least: Duration, most: Duration) -> Duration {
    least + most.saturating_sub(least).mul_f64(fastrand::f64())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn doubles_up_to_the_longest_wait() {
        let mut backoff = Backoff::new(Duration::from_secs(1), Duration::from_secs(5), false);
        assert_eq!([(); 5].map(|()| backoff.wait().as_secs()), [1, 2, 4, 5, 5]);
        let mut steady = Backoff::new(Duration::from_secs(10), Duration::ZERO, false);
        assert_eq!([(); 2].map(|()| steady.wait().as_secs()), [10, 10]);
    }

    #[test]
    fn jitter_spreads_waits_below_the_full_length() {
        fastrand::seed(1);
        let mut backoff = Backoff::new(Duration::from_secs(4), Duration::from_secs(4), true);
        let seconds: std::collections::BTreeSet<_> = (0..100).map(|_| backoff.wait().as_secs()).collect();
        assert_eq!(Vec::from_iter(seconds), [0, 1, 2, 3]);
    }
}
