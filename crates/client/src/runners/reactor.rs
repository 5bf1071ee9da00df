//! `reactor.*`: asking the running master about its reactor.

use brine_macros::runner;
use brine_value::{Dict, Result, Value, dict};

use super::Master;
use crate::Publisher;

fn ask(master: &Master, request: Dict) -> Result<Value> {
    let reply =
        Publisher::new(&master.options).ask(&dict! { "cmd" => "_brine_reactor", "request" => request })?;
    Ok(reply.get("answer").unwrap_or_default())
}

/// Lists each glob of tags with its SLS files.
#[runner("reactor.list")]
fn list(master: &Master, _saltenv: Option<Value>, _test: Option<Value>) -> Result<Value> {
    ask(master, dict! { "do" => "list" })
}

/// Has the SLS files `reactors` react to the glob `event`, until the master stops.
#[runner("reactor.add", example = "'salt/minion/*/start' salt://reactor/start.sls")]
fn add(
    master: &Master,
    event: String,
    reactors: Vec<String>,
    _saltenv: Option<Value>,
    _test: Option<Value>,
) -> Result<Value> {
    ask(master, dict! { "do" => "add", "event" => event, "reactors" => reactors })
}

/// Ends the reactions to the glob `event`, until the master starts again.
#[runner("reactor.delete", example = "'salt/minion/*/start'")]
fn delete(master: &Master, event: String, _saltenv: Option<Value>, _test: Option<Value>) -> Result<Value> {
    ask(master, dict! { "do" => "delete", "event" => event })
}

/// Tells whether this master reacts.
#[runner("reactor.is_leader")]
fn is_leader(master: &Master) -> Result<Value> {
    ask(master, dict! { "do" => "is_leader" })
}

/// Turns this master's reactions on or off, so that only one of several reacts.
#[runner("reactor.set_leader", example = "False")]
fn set_leader(master: &Master, #[default(true)] value: bool) -> Result<Value> {
    ask(master, dict! { "do" => "set_leader", "value" => value })
}

/// Tells for each of the reactor's two queues how much waits, for how long, and how much was dropped.
#[runner("reactor.status")]
fn status(master: &Master) -> Result<Value> {
    ask(master, dict! { "do" => "status" })
}
