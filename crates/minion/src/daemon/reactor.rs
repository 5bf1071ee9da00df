//! The minion's own reactor, on the events of its own bus.

use std::sync::Arc;

use brine_client::reactor::{Daemon, Reactor};
use brine_config::{Identity, Jid};
use brine_job::{JobInfo, Outcome};
use brine_value::{Args, Result, dict};
use brine_wire::event::Hub;

use crate::minion::Minion;

struct Own(Arc<Minion>);

impl Daemon for Own {
    fn identity(&self) -> Result<Identity> {
        Ok(self.0.identity())
    }

    fn call(&self, function: &str, args: Args) -> Result<Outcome> {
        let jid = Jid::now();
        let info = JobInfo { published: dict! { "fun" => function, "jid" => &jid }, jid };
        let (outcome, refresh) = self.0.execute(&info, function, args);
        refresh.map_or(Ok(()), |refresh| self.0.refresh(refresh.grains, true)).map(|()| outcome)
    }
}

/// Does nothing unless `engines` lists the reactor.
pub fn start(minion: &Arc<Minion>, hub: &Hub) -> Result<()> {
    if let Some(reactor) = Reactor::start(&minion.options(), Box::new(Own(minion.clone())))? {
        let hub = hub.clone();
        tokio::task::spawn_local(async move { reactor.follow(&hub).await });
    }
    Ok(())
}
