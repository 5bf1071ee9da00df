//! `_minion_event`. A minion speaks for itself alone, and never as the master.

use brine_value::{Dict, Result, Str};
use brine_wire::message::field;

use crate::log::throttled;
use crate::master::Master;
use crate::request::Opened;

/// Tags that start so are the master's. Listeners match by prefix, so these do too.
const RESERVED: [&str; 11] = [
    "brine/",
    "salt/auth",
    "salt/key",
    "salt/run/",
    "salt/wheel/",
    "salt/cloud/",
    "salt/cluster/",
    "salt/presence/",
    "salt/event/",
    "minion/refresh/",
    "syndic/",
];

pub(super) fn fire(master: &Master, request: &Opened) -> Result<()> {
    let (id, load) = (request.id()?, &request.load);
    let fire = |tag: &str, data: &Dict| match may_fire(id, tag, data) {
        true => master.fire(tag, data),
        false => throttled!(warn, "Filtering blacklisted event tag {tag} from {id}"),
    };
    if !load.contains("events") {
        let tag: Str = field(load, "tag")?;
        if &*tag == "_salt_error" {
            let message = load.get("data").and_then(|data| data.get("message")).unwrap_or_default();
            throttled!(error, "Received minion error from [{id}]: {message}");
        }
        fire(&tag, load);
        return Ok(());
    }
    let prefix = field::<Option<Str>>(load, "pretag")?.filter(|prefix| !prefix.is_empty());
    for event in field::<Vec<Dict>>(load, "events")? {
        let tag: Str = field(&event, "tag")?;
        let data = field::<Option<Dict>>(&event, "data")?.unwrap_or(event);
        fire(&prefix.as_ref().map_or_else(|| tag.to_string(), |prefix| format!("{prefix}/{tag}")), &data);
    }
    Ok(())
}

fn may_fire(id: &str, tag: &str, data: &Dict) -> bool {
    if tag == "key" || RESERVED.iter().any(|prefix| tag.starts_with(prefix)) {
        return false;
    }
    match tag.splitn(6, '/').collect::<Vec<_>>()[..] {
        // Clients take any event under a job's tag for news of that job's minions.
        ["salt", "job", _, "prog" | "start" | "sub" | "apart", about, ..] => {
            about == id
                && !data.contains("minions")
                && data.get("id").is_none_or(|named| named.as_str() == Some(id))
        }
        ["salt", "job", ..] => false,
        ["salt", "minion", about, "start", ..] | ["salt", "beacon", about, _, ..] => about == id,
        _ => true,
    }
}
