//! Messages that a peer can cause at will.

use std::time::{Duration, Instant};

use parking_lot::Mutex;

/// Each place in the code may log this many lines in a [`PERIOD`].
const BURST: u32 = 5;
const PERIOD: Duration = Duration::from_secs(60);

pub(crate) struct Throttle(Mutex<Window>);

struct Window {
    opened: Option<Instant>,
    seen: u32,
}

impl Throttle {
    pub(crate) const fn new() -> Self {
        Self(Mutex::new(Window { opened: None, seen: 0 }))
    }

    /// `None` if the line must be left out. Otherwise, how many were left out before it.
    pub(crate) fn admit(&self, now: Instant) -> Option<u32> {
        let mut window = self.0.lock();
        if window.opened.is_none_or(|opened| now.duration_since(opened) >= PERIOD) {
            let left_out = window.seen.saturating_sub(BURST);
            *window = Window { opened: Some(now), seen: 1 };
            return Some(left_out);
        }
        window.seen = window.seen.saturating_add(1);
        (window.seen <= BURST).then_some(0)
    }
}

/// One short line, whatever a peer has put in it.
pub(crate) fn one_line(message: &str) -> String {
    message.chars().take(500).map(|c| if c.is_control() { ' ' } else { c }).collect()
}

/// Logs at a level, but not without limit: `throttled!(warn, "...")`.
macro_rules! throttled {
    ($level:ident, $($message:tt)+) => {{
        static THROTTLE: $crate::log::Throttle = $crate::log::Throttle::new();
        if let Some(left_out) = THROTTLE.admit(std::time::Instant::now()) {
            let line = $crate::log::one_line(&format!($($message)+));
            match left_out {
                0 => tracing::$level!("{line}"),
                _ => tracing::$level!("{line} ({left_out} messages like this were left out)"),
            }
        }
    }};
}
pub(crate) use throttled;

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_flood_is_cut_short_and_counted() {
        let (throttle, start) = (Throttle::new(), Instant::now());
        assert_eq!((0..1000).filter_map(|_| throttle.admit(start)).count(), BURST as usize);
        assert_eq!(throttle.admit(start + PERIOD), Some(1000 - BURST));
    }
}
