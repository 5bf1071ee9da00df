//! How the daemon runs jobs.

use brine_testkit::{Fleet, Node, json, wait_for, wait_until, write};

use crate::{give_pillar, pair, plain_pair};

pub fn start(master: &Node, args: &[&str]) -> String {
    let output = master.run("salt", &[&["--async", "node"], args].concat());
    output.stdout.split_whitespace().last().expect("a job id").to_owned()
}

#[test]
fn a_compound_job_returns_each_result() {
    let fleet = Fleet::new();
    let (master, _minion) = plain_pair(&fleet);
    let output = master.salt(&["node", "test.ping,test.echo", ",word"]);
    assert_eq!(output.local(), json!({"test.ping": true, "test.echo": "word"}));
}

#[test]
fn jobs_past_the_limit_wait_their_turn_and_can_be_found() {
    let fleet = Fleet::new();
    let (master, minion) = pair(&fleet, json!({}), json!({"process_count_max": 1}));
    let gate = fleet.path("out/gate");
    let first =
        start(&master, &["cmd.run", &format!("until test -e {}; do sleep 0.05; done", gate.display())]);
    let second = start(&master, &["test.echo", "second"]);

    assert_eq!(master.salt(&["node", "saltutil.find_job", &second]).local()["fun"], "test.echo");
    let seen_from_outside = minion.call(&["saltutil.is_running", "cmd.*"]).local();
    assert_eq!(
        (&seen_from_outside[0]["jid"], &seen_from_outside[0]["pid"]),
        (&json!(first), &json!(minion.pid()))
    );
    assert_eq!(master.runner(&["jobs.lookup_jid", &second]).json(), json!({}));

    write(gate, "");
    wait_until("the second job", || master.runner(&["jobs.lookup_jid", &second]).json()["node"] == "second");
    assert_eq!(master.salt(&["node", "saltutil.running"]).local(), json!([]));
}

#[test]
fn a_result_waits_for_a_master_that_restarts() {
    let fleet = Fleet::new();
    let (mut master, minion) =
        pair(&fleet, json!({}), json!({"return_retry_timer": 40, "return_retry_timer_max": 40}));
    let gate = fleet.path("out/gate");
    let jid = start(
        &master,
        &["cmd.run", &format!("until test -e {}; do sleep 0.05; done; echo late", gate.display())],
    );
    let record = minion.root.join("var/cache/salt/minion/proc").join(&jid);
    wait_until("the job to start", || record.exists());
    master.stop();
    write(gate, "");
    wait_until("the job to end", || !record.exists());
    master.start();
    let result =
        wait_for("the return", || master.runner(&["jobs.lookup_jid", &jid]).json().get("node").cloned());
    assert_eq!(result, "late");
}

#[test]
fn refreshed_pillar_serves_the_very_next_job() {
    let fleet = Fleet::new();
    give_pillar(&fleet, "colour: red");
    let (master, minion) = plain_pair(&fleet);
    let has = |colour: &str| master.salt(&["node", "config.get", "colour"]).local() == colour;
    give_pillar(&fleet, "colour: green");
    assert!(has("red"));
    assert_eq!(master.salt(&["node", "saltutil.refresh_pillar"]).local(), true);
    assert!(has("green"));

    give_pillar(&fleet, "colour: blue");
    assert_eq!(minion.call(&["saltutil.refresh_pillar", "wait=True"]).local(), true);
    assert!(has("blue"));
    minion.call(&["grains.setval", "shade", "dark"]);
    wait_until("the new grain", || master.salt(&["node", "grains.get", "shade"]).local() == "dark");

    // With the daemon's refresh over, the pillar changes again.
    assert_eq!(minion.call(&["saltutil.refresh_pillar", "wait=True"]).local(), true);
    give_pillar(&fleet, "colour: black");
    master.salt(&["node", "grains.setval", "shade", "light", "refresh_pillar=False"]);
    assert_eq!(master.salt(&["node", "grains.get", "shade"]).local(), "light");
    let target = "G@shade:light and I@colour:blue";
    wait_until("the master to have the grain", || master.salt(&["-C", target, "test.ping"]).code == 0);
    assert!(has("blue"));
    master.salt(&["node", "grains.setvals", "{shade: pale}"]);
    assert!(has("black"));
}

#[test]
fn a_blackout_lets_only_listed_functions_run() {
    let fleet = Fleet::new();
    give_pillar(&fleet, "minion_blackout: true\nminion_blackout_whitelist: [test.ping]");
    let (master, _minion) = plain_pair(&fleet);
    assert!(master.salt(&["node", "test.echo", "x"]).stdout.contains("Minion in blackout mode"));
    give_pillar(&fleet, "minion_blackout: false");
    master.salt(&["node", "saltutil.refresh_pillar"]);
    assert_eq!(master.salt(&["node", "test.echo", "x"]).local(), "x");
}

#[test]
fn salt_call_sends_its_result_to_the_master() {
    let fleet = Fleet::new();
    let master = fleet.master(json!({})).started();
    let minion = fleet.minion("node", &master, json!({}));
    minion.call(&["--no-return-event", "test.echo", "private"]);
    minion.call(&["test.echo", "public"]);
    let jobs = master.runner(&["jobs.list_jobs", "search_function=test.echo"]).json();
    let jids: Vec<_> = jobs.as_object().unwrap().keys().collect();
    assert_eq!(jids.len(), 1);
    assert_eq!(master.runner(&["jobs.lookup_jid", jids[0]]).json(), json!({"node": "public"}));
}
