//! What the master does for its reactor, and for the runners that change its store.

use std::sync::Arc;

use brine_store::postgres::{Duty, Topic};
use brine_value::{Dict, Error, Result, Value, dict};
use brine_wire::message::field;

use crate::clients::{Client, unauthorized};
use crate::cluster;
use crate::master::Master;

pub(crate) fn start(master: &Arc<Master>) {
    // With several masters it follows their log instead.
    if let Some(reactor) = master.reactor.clone().filter(|_| master.cluster.is_none()) {
        let master = master.clone();
        tokio::spawn(async move { reactor.follow(&master.hub).await });
    }
}

/// `_brine_reactor`.
pub(crate) fn manage(master: &Master, client: &Client, load: &Dict) -> Result<Value> {
    if client.bound_as.is_some() {
        return Ok(unauthorized());
    }
    let reactor =
        master.reactor.as_ref().ok_or_else(|| Error::execution("Reactor system is not running."))?;
    let request: Dict = field(load, "request")?;
    let mut answer = reactor.manage(&request)?;
    match (&master.cluster, request.get_str("do").as_deref()) {
        (Some(_), Some("add" | "delete")) => cluster::tell(master, Topic::ReactorRule, &request)?,
        (Some(cluster), Some("is_leader")) => {
            answer = (reactor.is_leader() && cluster.has(Duty::Reactor)).into()
        }
        _ => {}
    }
    Ok(dict! { "answer" => answer }.into())
}

/// `_brine_reread`: grains or pillar were removed from the store.
pub(crate) fn reread(master: &Master, client: &Client, _: &Dict) -> Result<Value> {
    if client.bound_as.is_some() {
        return Ok(unauthorized());
    }
    master.roster.forget();
    Ok(Dict::new().into())
}
