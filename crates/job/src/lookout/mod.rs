//! Looking at the host for a job, on another thread and before the job gets there.
//!
//! A lookout has a twin of the job that cannot act. Whatever would have an effect, a line in the log
//! included, ends the lookout instead. What it saw counts only while the job is [`Still`].

mod at_hand;
mod curb;

use std::sync::Arc;

use brine_os::stop::Stop;
use brine_value::watched_changes;
use parking_lot::Mutex;
use tracing::Dispatch;

use self::at_hand::AtHand;
use self::curb::{Curb, Hush};
use crate::Job;
use crate::lull::Stirs;

/// A time in which a job changes neither its host nor the data that its templates see.
#[derive(Clone)]
pub struct Still {
    stirs: Arc<Stirs>,
    counts: ([u64; 2], u64),
}

impl Still {
    pub fn begin(job: &Job) -> Self {
        Self { stirs: job.stirs().clone(), counts: (job.stirs().counts(), watched_changes()) }
    }

    pub fn lasts(&self) -> bool {
        self.counts == (self.stirs.counts(), watched_changes())
    }
}

pub struct Lookout {
    job: Job,
    files: Arc<AtHand>,
    still: Still,
    looking: Arc<Mutex<()>>,
}

impl Lookout {
    /// Lends one to `work` until `stop` ends it. A device, or a job that is only being checked, has none.
    pub fn post(job: Job, still: Still, stop: &Stop, work: impl FnOnce(&Self)) {
        if job.device().is_some() || job.warden().is_some() {
            return;
        }
        let (curb, files) = (Arc::new(Curb(stop.clone())), Arc::new(AtHand::of(job.files().clone())));
        let Some(twin) = stop.scope(|| job.twin(files.clone(), curb.clone())) else { return };
        drop(job);
        let lookout = Self { job: twin.with_warden(curb), files, still, looking: Arc::default() };
        lookout.still.stirs.looking.lock().push(lookout.looking.clone());
        let log = Dispatch::new(Hush { curb: Curb(stop.clone()), real: Dispatch::default() });
        tracing::dispatcher::with_default(&log, || stop.scope(|| work(&lookout)));
    }

    /// Whether what it sees still counts.
    pub fn lasts(&self) -> bool {
        self.still.lasts() && self.job.stop().cause().is_none()
    }

    /// `None` if what was seen does not count.
    pub fn look<T>(&self, look: impl FnOnce(&Job) -> Option<T>) -> Option<T> {
        let _looking = self.looking.lock();
        let seen = self.lasts().then(|| look(&self.job))?;
        let had_all_files = !self.files.take_lack();
        seen.filter(|_| had_all_files && self.lasts())
    }
}
