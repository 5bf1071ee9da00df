//! Orchestration: state runs on the master's host whose steps are jobs, runners and events.

pub(crate) mod delivery;
mod events;
mod functions;
pub(crate) mod host;
mod minions;
mod runners;

use brine_config::Options;
use brine_state::Context;
use brine_value::{Dict, Value};

/// Whether this is the result of a state run that had states, none of which failed.
pub(crate) fn has_succeeded(run: &Value) -> bool {
    let is_sound = |member: &Value| match (member.as_dict(), member.get("result")) {
        (None, _) => true,
        (_, Some(result)) => result.as_bool() != Some(false),
        (_, None) => brine_value::grow(|| has_succeeded(member)),
    };
    run.as_dict().is_some_and(|states| !states.is_empty() && states.entries().values().all(is_sound))
}

/// `[{name: value}, ...]` or a dictionary, as a dictionary. `None` for anything else.
pub(crate) fn keywords_of(given: &Value) -> Option<Dict> {
    if let Some(keywords) = given.as_dict() {
        return Some(keywords.shallow_copy());
    }
    let keywords = Dict::new();
    for item in given.as_sequence()?.iter() {
        keywords.update(item.as_dict()?);
    }
    Some(keywords)
}

/// Says on the master's bus which step an orchestration is about to take.
fn announce(master: &Options, cx: &Context, step: &Dict) {
    if let Some(jid) = cx.low().get("__orchestration_jid__") {
        crate::bus::fire(master, &format!("salt/run/{jid}/args"), step);
    }
}
