//! Looking with an identity's beacons every `loop_interval`, and sending what they see.

use std::sync::Arc;
use std::time::Duration;

use brine_config::{Jid, opt};
use brine_job::{Job, JobInfo};
use brine_modules::beacons::Beacons;
use brine_modules::book;
use brine_value::{Dict, dict};

use super::{Duties, from_pillar, ready};
use crate::daemon::proxy;
use crate::minion::Minion;

/// Events that wait for a master. Beyond this the oldest are dropped, and that is logged.
const MOST_WAITING: usize = 10_000;
const MOST_IN_A_REQUEST: usize = 500;
const SHORTEST_PAUSE: Duration = Duration::from_millis(50);

#[derive(Default)]
struct Lookout {
    beacons: Beacons,
    waiting: Vec<Dict>,
}

/// Never ends.
pub async fn keep_watch(duties: &Duties<'_>, is_early: bool) {
    ready(duties.seat, is_early).await;
    let minion = &duties.seat.minion;
    let pause = minion.options().get(opt::LOOP_INTERVAL).max(SHORTEST_PAUSE);
    let (mut refreshed, mut lookout, mut is_afresh) =
        (minion.refreshed.subscribe(), Lookout::default(), false);
    let mut loaded = Dict::new();
    loop {
        let config = book::merged(&from_pillar(&minion.identity(), "beacons"), &duties.own_beacons);
        if config != loaded || is_afresh && !config.is_empty() {
            loaded = config.deep_copy();
            lookout = proxy::consult(minion, move |minion| lookout.load(minion, &config, is_afresh)).await;
        }
        is_afresh = loop {
            if !lookout.is_idle() {
                if !is_early {
                    proxy::connected(minion).await;
                }
                let hub = duties.hub.clone();
                let announce = move |events: &[Dict]| {
                    _ = hub.fire("__beacons_return", &dict! { "beacons" => events.to_vec() })
                };
                lookout = proxy::consult(minion, move |minion| lookout.look(minion, announce)).await;
            }
            tokio::select! {
                () = tokio::time::sleep(pause), if !lookout.is_idle() => {}
                () = duties.beacons_refreshed.notified() => break true,
                () = duties.beacons_changed.notified() => break false,
                _ = refreshed.changed() => break false,
            }
        };
    }
}

fn job(minion: &Arc<Minion>) -> Job {
    minion.job(&JobInfo { jid: Jid::now(), published: Dict::new() }).0
}

impl Lookout {
    fn is_idle(&self) -> bool {
        self.beacons.is_idle() && self.waiting.is_empty()
    }

    fn load(mut self, minion: &Arc<Minion>, config: &Dict, is_afresh: bool) -> Self {
        let job = job(minion);
        if is_afresh {
            self.beacons.load(&job, &Dict::new());
        }
        self.beacons.load(&job, config);
        self
    }

    fn look(mut self, minion: &Arc<Minion>, announce: impl Fn(&[Dict])) -> Self {
        let look = std::panic::AssertUnwindSafe(|| self.beacons.look(&job(minion)));
        let mut events = std::panic::catch_unwind(look).unwrap_or_default();
        // One that cannot be sent would hold up all after it.
        events.retain(|event| {
            let packed = brine_wire::msgpack::pack(&event.into());
            packed.inspect_err(|error| tracing::error!("An event of a beacon was dropped: {error}")).is_ok()
        });
        events.chunks(MOST_IN_A_REQUEST).for_each(announce);
        let Some(link) = &minion.link else { return self };
        self.waiting.extend(events);
        let excess = self.waiting.len().saturating_sub(MOST_WAITING);
        if excess > 0 {
            tracing::warn!("Dropped {excess} events of beacons that no master has taken");
            self.waiting.drain(..excess);
        }
        while !self.waiting.is_empty() && link.session().is_some() {
            let count = self.waiting.len().min(MOST_IN_A_REQUEST);
            if let Err(error) = link
                .ask("_minion_event", dict! { "events" => self.waiting[..count].to_vec(), "pretag" => () })
            {
                tracing::warn!("Events of beacons wait for the master: {error}");
                break;
            }
            self.waiting.drain(..count);
        }
        self
    }
}
