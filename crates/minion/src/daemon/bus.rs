//! The events on the minion's own bus that ask the daemon to do something.

use std::sync::Arc;

use brine_value::{Dict, Result, dict};
use brine_wire::event::{Event, Hub};

use super::proxy;
use crate::minion::Minion;

/// Never ends. Events are obeyed one at a time, in order.
pub async fn obey(minion: &Arc<Minion>, hub: &Hub) {
    // The hub drops a listener that falls too far behind, and this one then starts afresh.
    loop {
        let mut events = hub.subscribe();
        while let Some(event) = events.next().await {
            let Some(order) = Order::of(event.tag()) else { continue };
            let heard = event.clone();
            let result = proxy::consult(minion, move |minion| order.carry_out(minion, &heard)).await;
            if let Err(error) = &result {
                tracing::error!("The event {} had no effect: {error}", event.tag());
            }
            if let Some(tag) = order.announcement() {
                _ = hub.fire(tag, &dict! { "complete" => result.is_ok() });
            }
        }
    }
}

#[derive(Clone, Copy)]
enum Order {
    RefreshPillar,
    /// Modules are built in, so what is left of reloading them is new grains.
    RefreshGrains,
    /// Pass an event on to the master.
    Forward,
}

impl Order {
    fn of(tag: &str) -> Option<Self> {
        let orders = [
            ("pillar_refresh", Self::RefreshPillar),
            ("grains_refresh", Self::RefreshPillar),
            ("module_refresh", Self::RefreshGrains),
            ("fire_master", Self::Forward),
        ];
        orders.into_iter().find(|(start, _)| tag.starts_with(start)).map(|(_, order)| order)
    }

    /// The tag that those who wait for it listen for.
    fn announcement(self) -> Option<&'static str> {
        match self {
            Self::RefreshPillar => Some(brine_modules::saltutil::PILLAR_REFRESHED),
            Self::RefreshGrains => Some(brine_modules::saltutil::MODULES_REFRESHED),
            Self::Forward => None,
        }
    }

    fn carry_out(self, minion: &Minion, event: &Event) -> Result<()> {
        match (self, &minion.link) {
            (Self::RefreshPillar, _) => minion.refresh(true, true),
            (Self::RefreshGrains, _) => minion.refresh(true, false),
            (Self::Forward, None) => Ok(()),
            (Self::Forward, Some(link)) => {
                let data: Dict = event.data()?.to()?;
                let fields: &[_] =
                    if data.flag("events") { &["pretag", "events"] } else { &["pretag", "data", "tag"] };
                link.send_common_event(fields.iter().map(|name| (*name, data.get(*name))).collect())
            }
        }
    }
}
