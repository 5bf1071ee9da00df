//! The bound on a render's memory. Values are shared and freed where the renderer cannot see, so
//! it asks the kernel, and only after enough work to have filled some tens of megabytes.

use brine_value::{Error, Result};

use crate::limits::MAX_MEMORY;

/// A step stands for at most about a kilobyte.
const STEPS_BETWEEN_LOOKS: u64 = 32 << 10;

#[derive(Default)]
pub(super) struct Gauge {
    steps_since_look: u64,
    /// The least that any look has found.
    floor: Option<u64>,
}

impl Gauge {
    pub(super) fn count(&mut self, steps: u64) -> Result<()> {
        self.steps_since_look += steps;
        if self.steps_since_look < STEPS_BETWEEN_LOOKS { Ok(()) } else { self.look() }
    }

    #[cold]
    fn look(&mut self) -> Result<()> {
        self.steps_since_look = 0;
        let Some(used) = resident_bytes() else { return Ok(()) };
        let floor = *self.floor.insert(self.floor.map_or(used, |floor| floor.min(used)));
        if used - floor > MAX_MEMORY {
            return Err(Error::limit(format!(
                "the template takes more than {} MiB of memory",
                MAX_MEMORY >> 20
            )));
        }
        Ok(())
    }
}

fn resident_bytes() -> Option<u64> {
    let status = std::fs::read_to_string("/proc/self/status").ok()?;
    let kibibytes = status.lines().find_map(|line| line.strip_prefix("RssAnon:")?.strip_suffix("kB"))?;
    Some(kibibytes.trim().parse::<u64>().ok()? << 10)
}
