//! Looking at the host for a job, on another thread and before the job gets there.
//!
//! A lookout has a twin of the job that cannot act. Whatever would have an effect, a line in the log
//! included, ends the lookout instead. What it saw counts only while the job is [`Still`].

use std::sync::Arc;

use brine_os::stop::{Signal, Stop};
use brine_render::Filter;
use brine_value::{Args, Result, Value, watched_changes};
use parking_lot::Mutex;
use tracing::level_filters::LevelFilter;
use tracing::{Dispatch, Event, Metadata, Subscriber, span};

use crate::extension::{Extensions, Foreign, Kind, Reach, Setting, provider};
use crate::lull::{Stirs, only_looks};
use crate::{Job, Warden};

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
    still: Still,
    looking: Arc<Mutex<()>>,
}

impl Lookout {
    /// Lends one to `work` until `stop` ends it. A device, or a job that is only being checked, has none.
    pub fn post(job: Job, still: Still, stop: &Stop, work: impl FnOnce(&Self)) {
        if job.device().is_some() || job.warden().is_some() {
            return;
        }
        let Some(twin) = stop.scope(|| job.twin()) else { return };
        drop(job);
        let lookout =
            Self { job: twin.with_warden(Arc::new(Curb(stop.clone()))), still, looking: Arc::default() };
        *lookout.still.stirs.looking.lock() = Some(lookout.looking.clone());
        let log = Dispatch::new(Hush { curb: Curb(stop.clone()), real: Dispatch::default() });
        tracing::dispatcher::with_default(&log, || stop.scope(|| work(&lookout)));
    }

    /// `None` once what it sees no longer counts.
    pub fn look<T>(&self, look: impl FnOnce(&Job) -> T) -> Option<T> {
        let counts = || self.still.lasts() && self.job.stop().cause().is_none();
        let _looking = self.looking.lock();
        counts().then(|| look(&self.job)).filter(|_| counts())
    }
}

/// Ends a lookout at the first thing that it may not do.
struct Curb(Stop);

impl Curb {
    fn refuse<T: Default>(&self) -> T {
        self.0.signal(Signal::SIGKILL);
        T::default()
    }
}

impl Warden for Curb {
    fn instead_of(&self, function: &str, _: &Args) -> Option<Value> {
        (!only_looks(function)).then(|| self.refuse())
    }

    fn filter(&self, name: &str) -> Option<Filter> {
        if brine_render::NETWORK_FILTERS.contains(&name) {
            self.refuse()
        } else {
            brine_render::salt_filter(name)
        }
    }

    fn secret_stand_in(&self) -> Option<&'static str> {
        Some(self.refuse())
    }

    fn extensions(&self) -> Option<&dyn Extensions> {
        Some(self)
    }
}

impl Extensions for Curb {
    fn find(&self, job: &Job, kind: Kind, name: &str, reach: Reach) -> Option<Arc<Foreign>> {
        self.may_have(job, kind, name, reach).then(|| self.refuse())?
    }

    fn may_have(&self, job: &Job, kind: Kind, name: &str, reach: Reach) -> bool {
        provider().is_some_and(|real| real.may_have(job, kind, name, reach))
    }

    fn list(&self, _: &Job, _: Kind, _: Reach, _: &dyn Fn(&str) -> bool) -> Vec<Arc<Foreign>> {
        self.refuse()
    }

    fn obstacle(&self, _: &Job, _: Kind, _: &str) -> Option<String> {
        self.refuse()
    }

    fn call(&self, _: &Job, _: &Foreign, _: Args, _: Setting<'_>) -> Result<Value> {
        Ok(self.refuse())
    }

    fn reload(&self, _: &Job) {
        self.refuse()
    }
}

/// A line for the log is left to the job, which writes it once and in its place.
struct Hush {
    curb: Curb,
    real: Dispatch,
}

impl Subscriber for Hush {
    fn enabled(&self, metadata: &Metadata<'_>) -> bool {
        self.real.enabled(metadata)
    }

    /// The highest of all hints holds, so this leaves it to the real log.
    fn max_level_hint(&self) -> Option<LevelFilter> {
        Some(LevelFilter::OFF)
    }

    fn event(&self, _: &Event<'_>) {
        self.curb.refuse()
    }

    fn new_span(&self, _: &span::Attributes<'_>) -> span::Id {
        span::Id::from_u64(1)
    }

    fn record(&self, _: &span::Id, _: &span::Record<'_>) {}

    fn record_follows_from(&self, _: &span::Id, _: &span::Id) {}

    fn enter(&self, _: &span::Id) {}

    fn exit(&self, _: &span::Id) {}
}
