//! A minion that serves several masters at once sends some events to each. Only the first copy is fired.

use std::sync::Arc;

use brine_value::{Result, Value, list};
use brine_wire::crypto::sha256_hex;
use brine_wire::message::SENT_TO_EACH;
use brine_wire::msgpack::pack;

use crate::master::Master;
use crate::request::Opened;

/// Whether another master has fired this `_minion_event`. It takes the minion's mark off the request.
pub(crate) async fn is_copy(master: &Arc<Master>, request: &Opened) -> Result<bool> {
    // Salt's minion does not say which those are, and nearly all of its events are.
    let may_be = request.load.remove(SENT_TO_EACH).is_some() || !request.is_from_brine;
    let Some(cluster) = master.cluster.clone().filter(|_| may_be) else { return Ok(false) };
    let (id, part) = (request.id()?, |name| request.load.get(name).unwrap_or_default());
    // Each master is told of the start at a time of its own.
    let is_start = part("tag")
        .as_str()
        .is_some_and(|tag| tag == "minion_start" || tag == format!("salt/minion/{id}/start"));
    let data = if is_start { Value::None } else { part("data") };
    let digest = sha256_hex(&pack(&list![id, part("tag"), part("pretag"), part("events"), data].into())?);
    master.pools.general.run(move || cluster.member.is_copy(&digest)).await
}
