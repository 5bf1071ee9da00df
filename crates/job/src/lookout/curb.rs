//! What stands in, for a lookout, for all that could have an effect.

use std::sync::Arc;

use brine_config::{Identity, Jid};
use brine_os::stop::{Signal, Stop};
use brine_render::Filter;
use brine_value::{Args, Dict, Result, Value};
use tracing::level_filters::LevelFilter;
use tracing::{Dispatch, Event, Metadata, Subscriber, span};

use crate::extension::{Extensions, Foreign, Kind, Reach, Setting, provider};
use crate::lull::Effect;
use crate::{Job, MineRequest, PillarRequest, Uplink, Warden};

/// Ends a lookout at the first thing that it may not do.
pub(super) struct Curb(pub(super) Stop);

impl Curb {
    fn refuse<T: Default>(&self) -> T {
        self.0.signal(Signal::SIGKILL);
        T::default()
    }
}

impl Warden for Curb {
    fn instead_of(&self, function: &str, _: &Args) -> Option<Value> {
        (Effect::of(function) != Effect::None).then(|| self.refuse())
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

/// `pillar.get` can ask for another environment's pillar, whose templates may run anything.
impl Uplink for Curb {
    fn pillar(&self, _: &Identity, _: &PillarRequest) -> Result<Dict> {
        Ok(self.refuse())
    }

    fn master_options(&self) -> Result<Dict> {
        Ok(self.refuse())
    }

    fn master_tops(&self, _: &Identity) -> Result<Dict> {
        Ok(self.refuse())
    }

    fn mine(&self, _: MineRequest) -> Result<Value> {
        Ok(self.refuse())
    }

    fn send_event(&self, _: &str, _: &Value) -> Result<bool> {
        Ok(self.refuse())
    }

    fn fire_event(&self, _: &str, _: &Value) -> Result<bool> {
        Ok(self.refuse())
    }

    fn running(&self, _: &Jid) -> Result<Vec<Dict>> {
        Ok(self.refuse())
    }

    fn refresh(&self, _: bool) -> Result<()> {
        self.refuse::<()>();
        Ok(())
    }
}

/// A line for the log is left to the job, which writes it once and in its place.
pub(super) struct Hush {
    pub(super) curb: Curb,
    pub(super) real: Dispatch,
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
