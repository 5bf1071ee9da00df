//! The minion daemon and `salt-call`, under real masters and a scripted one.

mod chaos;
mod durable;
mod duties;
mod events;
mod failover;
mod faults;
mod files;
mod functions;
mod hostile;
mod identities;
mod jobs;
mod lines;
mod proxy;
mod restart;
mod scripted;
mod sign_in;
mod signals;
mod under_salt;

use std::process::Command;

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

/// Set for a test that [`again`] has started.
const INNER: &str = "BRINE_TEST_INNER";

/// Makes `command`, which must end by running its arguments, run the calling test once more.
fn again<'a>(command: &'a mut Command, message: &str) -> &'a mut Command {
    let test = std::thread::current().name().unwrap().to_owned();
    command.arg(std::env::current_exe().unwrap()).env(INNER, message);
    command.args(["--exact", &test, "--include-ignored", "--nocapture"])
}
