//! Moving between masters.

use std::collections::BTreeSet;
use std::fs;

use brine_testkit::{Fleet, Json, Node, json, wait_until, write};

use crate::durable::second_master;
use crate::give_pillar;

/// Two running masters, each with pillar that names it, and a minion that is not started.
fn two_masters(fleet: &Fleet, other: &Fleet, options: Json) -> (Node, Node, Node) {
    give_pillar(fleet, "from: first");
    write(fleet.path("out/pillar/top.sls"), "base: {'*': [all]}");
    write(fleet.path("out/pillar/all.sls"), "from: second");
    let first = fleet.master(json!({})).started();
    let (second, both) = second_master(fleet, other, &first);
    let mut minion = fleet.minion("node", &first, json!({"master": both, "master_type": "failover"}));
    minion.configure(options);
    (first, second, minion)
}

fn serves(master: &Node, name: &str) {
    wait_until("the minion to come", || master.salt(&["node", "pillar.raw"]).stdout.contains(name));
}

#[test]
fn a_hung_master_is_left_and_taken_up_again_when_it_answers() {
    let (fleet, other) = (Fleet::new(), Fleet::new());
    let options =
        json!({"master_alive_interval": 0.5, "master_failback": true, "master_failback_interval": 0.2});
    let (first, second, mut minion) = two_masters(&fleet, &other, options);
    minion.start();
    serves(&first, "first");
    first.freeze();
    serves(&second, "second");
    assert_eq!(second.salt(&["node", "config.get", "master"]).local(), minion.config["master"][1]);
    first.thaw();
    wait_until("the minion to leave", || second.runner(&["manage.up"]).json() == json!([]));
    serves(&first, "first");
    assert!(minion.logs().contains("does not answer pings"));
}

#[test]
fn salt_call_moves_on_in_the_middle_of_a_job() {
    let (fleet, other) = (Fleet::new(), Fleet::new());
    let (mut first, second, minion) = two_masters(&fleet, &other, json!({}));
    let script =
        "touch begun; for n in $(seq 600); do test -e released && break; sleep 0.1; done; echo survived";
    std::thread::scope(|scope| {
        let call = scope
            .spawn(|| minion.call(&["cmd.run", script, &format!("cwd={}", fleet.path("out").display())]));
        wait_until("the job to start", || fleet.path("out/begun").exists());
        first.kill();
        write(fleet.path("out/released"), "");
        let output = call.join().unwrap();
        assert_eq!((output.local(), &*output.stderr), (json!("survived"), ""));
    });
    assert!(second.runner(&["jobs.list_jobs"]).stdout.contains("cmd.run"));
}

#[test]
fn random_master_spreads_calls_but_failback_keeps_the_first_in_front() {
    let (fleet, other) = (Fleet::new(), Fleet::new());
    let (_first, _second, mut minion) = two_masters(&fleet, &other, json!({"random_master": true}));
    let mut seen = BTreeSet::new();
    wait_until("both to be picked", || {
        seen.insert(minion.call(&["config.get", "from"]).stdout);
        seen.len() == 2
    });
    minion.configure(json!({"master_failback": true}));
    (0..6).for_each(|_| assert_eq!(minion.call(&["config.get", "from"]).local(), "first"));
}

#[test]
fn master_tries_ends_a_call_but_not_the_daemon() {
    let fleet = Fleet::new();
    let mut master = fleet.master(json!({}));
    let both =
        [json!(fleet.free_port()), master.config["ret_port"].clone()].map(|port| format!("127.0.0.1:{port}"));
    let options = json!({"master": both, "master_type": "failover", "master_tries": 2});
    let minion = fleet.minion("node", &master, options);
    let output = minion.call(&["-l", "info", "test.ping"]);
    assert_ne!(output.code, 0);
    assert_eq!(output.stderr.matches("Waiting for the master").count(), 1, "{}", output.stderr);

    let minion = minion.started();
    wait_until("the tries to be spent", || minion.logs().contains("within master_tries"));
    master.start();
    master.wait_for(&["node"]);
}

#[test]
fn masters_with_different_keys_are_trusted_through_one_signing_key() {
    let (fleet, other) = (Fleet::new(), Fleet::new());
    let mut first = fleet.master(json!({"master_sign_pubkey": true})).started();
    let second = other.master(json!({"master_sign_pubkey": true}));
    let both = [&first, &second].map(|master| format!("127.0.0.1:{}", master.config["ret_port"]));
    let options = json!({"master": both, "master_type": "failover", "verify_master_pubkey_sign": true});
    let mut minion = fleet.minion("node", &first, options);
    for (node, name) in
        [(&second, "master_sign.pem"), (&second, "master_sign.pub"), (&minion, "master_sign.pub")]
    {
        write(node.pki_dir().join(name), fs::read(first.pki_dir().join(name)).unwrap());
    }
    let second = second.started();
    minion.start();
    first.wait_for(&["node"]);
    first.kill();
    second.wait_for(&["node"]);
}

#[test]
#[ignore = "changes /etc/hosts"]
fn a_name_is_looked_up_again_when_its_master_is_lost() {
    // Other tests read the file too, so each change is one write in place.
    let point = |address: &str| {
        use std::os::unix::fs::FileExt;
        let hosts = fs::read_to_string("/etc/hosts").unwrap();
        let start = hosts.find(" moving.test\n").map_or(hosts.len(), |name| name - address.len());
        let file = fs::File::options().write(true).open("/etc/hosts").unwrap();
        file.write_all_at(format!("{address} moving.test\n").as_bytes(), start as u64).unwrap();
    };
    let fleet = Fleet::new();
    let mut master = fleet.master(json!({"interface": "127.0.0.2"})).started();
    let minion = fleet.minion("node", &master, json!({"master": "moving.test"})).started();
    wait_until("the look-up to fail", || minion.logs().contains("keeps trying"));
    point("127.0.0.2");
    master.wait_for(&["node"]);
    point("127.0.0.3");
    master.kill();
    master.configure(json!({"interface": "127.0.0.3"}));
    master.start();
    master.wait_for(&["node"]);
}
