//! The minion daemon and `salt-call`, under real masters and a scripted one.

mod durable;
mod faults;
mod functions;
mod hostile;
mod jobs;
mod restart;
mod scripted;
mod sign_in;
mod signals;
mod under_salt;

use brine_testkit::{Fleet, Json, Node, json};

/// A running master, and a running minion named `node` that answers it.
fn pair(fleet: &Fleet, master_options: Json, minion_options: Json) -> (Node, Node) {
    let master = fleet.master(master_options).started();
    let minion = fleet.minion("node", &master, minion_options).started();
    master.wait_for(&["node"]);
    (master, minion)
}

fn plain_pair(fleet: &Fleet) -> (Node, Node) {
    pair(fleet, json!({}), json!({}))
}

fn give_pillar(fleet: &Fleet, yaml: &str) {
    fleet.write_pillar("top.sls", "base: {'*': [all]}");
    fleet.write_pillar("all.sls", yaml);
}
