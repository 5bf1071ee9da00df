//! What daemons start by themselves: schedules, beacons and the jobs of peers.

mod beacons;
mod deploy;
mod peers;
mod schedule;
mod timetable;

use std::time::Instant;

use brine_testkit::{Json, Node, PATIENCE};
use brine_wire::event::{Listener, Sockets};

/// The events on a master's bus, from when it was made.
pub struct Bus {
    listener: Listener,
    heard: Vec<(String, Json)>,
}

impl Bus {
    pub fn of(master: &Node) -> Self {
        let sockets = Sockets::master(&master.root.join("var/run/salt/master"));
        Self { listener: Listener::connect(&sockets, Instant::now() + PATIENCE).unwrap(), heard: Vec::new() }
    }

    /// The data of the first event that fits, which is then forgotten.
    pub fn take(&mut self, what: &str, fits: impl Fn(&str, &Json) -> bool) -> Json {
        let deadline = Instant::now() + PATIENCE;
        loop {
            if let Some(place) = self.heard.iter().position(|(tag, data)| fits(tag, data)) {
                return self.heard.remove(place).1;
            }
            let event = self.listener.next(Some(deadline)).unwrap().filter(|_| Instant::now() < deadline);
            let event = event.unwrap_or_else(|| panic!("no event for {what}"));
            self.heard.push((event.tag().to_owned(), as_json(&event.data().unwrap())));
        }
    }
}

fn as_json(value: &brine_value::Value) -> Json {
    use brine_value::Value;
    match value {
        Value::None => Json::Null,
        Value::Bool(flag) => (*flag).into(),
        Value::Int(number) => (*number).into(),
        Value::Float(number) => (*number).into(),
        Value::List(items) => items.items().iter().map(as_json).collect(),
        Value::Dict(all) => {
            all.entries().iter().map(|(key, value)| (key.to_string(), as_json(value))).collect()
        }
        other => other.to_string().into(),
    }
}

/// Runs a function on the minion named `node`.
fn ask(master: &Node, words: &[&str]) -> Json {
    master.salt(&[&["-t", "120", "node"], words].concat()).local()
}

/// The comments of a state run, in order.
fn apply(master: &Node, words: &[&str]) -> Vec<Json> {
    let states = master.salt(&[&["-t", "120", "node", "state.apply"], words].concat()).states();
    states.iter().map(|state| state["comment"].clone()).collect()
}

/// How many paths a daemon watches with inotify.
fn watches(node: &Node) -> usize {
    let files = std::fs::read_dir(format!("/proc/{}/fdinfo", node.pid())).unwrap().flatten();
    files
        .map(|file| std::fs::read_to_string(file.path()).unwrap_or_default().matches("inotify wd").count())
        .sum()
}
