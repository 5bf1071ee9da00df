//! The commands as users and scripts meet them: flags, output and exit codes.

mod batch;
mod call;
mod check;
mod compatibility;
mod copy;
mod daemon;
mod demo;
mod drift;
mod key;
mod migration;
mod orchestration;
mod packages;
mod reactor;
mod run;
mod salt;

use brine_testkit::{Fleet, Json, Node, json};

/// A master, then the minions `db1` and `web1`, all up.
fn running(fleet: &Fleet, master_options: Json) -> [Node; 3] {
    let master = fleet.master(master_options).started();
    let minion = |id, role| fleet.minion(id, &master, json!({"grains": {"role": role}})).started();
    let (db, web) = (minion("db1", "db"), minion("web1", "web"));
    master.wait_for(&["db1", "web1"]);
    [master, db, web]
}
