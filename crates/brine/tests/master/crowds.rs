//! Small swarms on a master that is restarted, held up, or short of descriptors.

use std::net::{Ipv4Addr, SocketAddrV4};
use std::os::unix::fs::PermissionsExt;
use std::time::Duration;

use brine_swarm::{Dialect, MAX_LIFETIME, MAX_MINIONS, Plan, Swarm, site};
use brine_testkit::{Fleet, Json, Node, json, wait_until, write};
use brine_wire::msgpack::pack;

const FOR_EVER: &str = "--timeout=100000";

fn master(fleet: &Fleet) -> Node {
    site::state_tree().iter().for_each(|(path, text)| drop(fleet.write_state(path, text)));
    site::pillar_tree().iter().for_each(|(path, text)| drop(fleet.write_pillar(path, text)));
    fleet.master(json!({"auto_accept": false}))
}

fn plan(master: &Node, minions: usize, dialect: Dialect) -> Plan {
    let master = SocketAddrV4::new(Ipv4Addr::LOCALHOST, master.config["ret_port"].as_u64().unwrap() as u16);
    Plan { master, minions, dialect, key_pairs: 1, starting: minions, lifetime: Duration::from_secs(600) }
}

fn swarm(master: &Node, minions: usize, dialect: Dialect) -> Swarm {
    let mut swarm = Swarm::new(plan(master, minions, dialect)).unwrap();
    swarm.accept_keys(&master.pki_dir()).unwrap();
    swarm.start().unwrap();
    swarm
}

fn wait_for_ready(swarm: &Swarm, minions: usize) {
    wait_until(&format!("{minions} minions to be ready"), || swarm.ready().count() == minions);
}

fn from_each(minions: usize, answer: impl Into<Json> + Clone) -> Json {
    (0..minions).map(|number| (site::id(number), answer.clone())).collect()
}

#[test]
fn a_swarm_is_bounded_and_stays_on_loopback() {
    let fleet = Fleet::new();
    let good = plan(&fleet.master(json!({})), 1, Dialect::Brine);
    let refusal = |plan| Swarm::new(plan).err().unwrap().message;
    let everywhere = SocketAddrV4::new(Ipv4Addr::UNSPECIFIED, good.master.port());
    assert!(refusal(Plan { master: everywhere, ..good.clone() }).contains("loopback"));
    assert!(refusal(Plan { minions: MAX_MINIONS + 1, ..good.clone() }).contains("at most"));
    assert!(refusal(Plan { lifetime: MAX_LIFETIME * 2, ..good }).contains("at most"));
    assert!((3_000..4_096).contains(&pack(&site::grains(0).into()).unwrap().len()));
}

#[test]
fn a_fleet_of_either_kind_is_targeted_and_served_across_a_restart() {
    for dialect in [Dialect::Brine, Dialect::Salt] {
        let fleet = Fleet::new();
        let mut master = master(&fleet).started();
        let swarm = swarm(&master, 12, dialect);
        wait_for_ready(&swarm, 12);
        master.stop();
        wait_for_ready(&swarm, 0);
        master.start();
        wait_for_ready(&swarm, 12);
        assert_eq!(master.salt(&[FOR_EVER, "*", "test.ping"]).json(), from_each(12, true));
        let webs = master.salt(&[FOR_EVER, "-C", "G@roles:web and not I@host:name:*0000", "state.apply"]);
        assert_eq!((webs.code, webs.states().len()), (0, site::STATES));
        assert!(webs.json().get(site::id(10)).is_some());
    }
}

/// The bytes that have come to a port's sockets and have not been read.
fn unread(port: &Json) -> usize {
    let (table, port) =
        (std::fs::read_to_string("/proc/net/tcp").unwrap(), format!(":{:04X}", port.as_u64().unwrap()));
    let rows = table.lines().map(|row| Vec::from_iter(row.split_whitespace()));
    let sockets = rows.filter(|row| row[1].ends_with(&port) && row[3] == "01");
    sockets.map(|row| usize::from_str_radix(row[4].split_once(':').unwrap().1, 16).unwrap()).sum()
}

#[test]
fn a_master_that_cannot_store_makes_senders_wait_and_loses_no_result() {
    const MINIONS: usize = 150;
    let fleet = Fleet::new();
    let master = master(&fleet).started();
    let swarm = swarm(&master, MINIONS, Dialect::Brine);
    wait_for_ready(&swarm, MINIONS);
    let store = rusqlite::Connection::open(master.root.join("var/cache/salt/master/brine.sqlite")).unwrap();
    store.busy_timeout(brine_testkit::PATIENCE).unwrap();
    store.execute_batch("BEGIN IMMEDIATE").unwrap();
    // Each result holds it twice. Together they are nearly three times what the master takes in.
    let text = "x".repeat(40_000);
    let answers = std::thread::scope(|scope| {
        let salt = scope.spawn(|| master.salt(&[FOR_EVER, "*", "test.echo", &text]));
        wait_until("every result to be made", || swarm.returns() == MINIONS);
        wait_until("results to wait in their sockets", || unread(&master.config["ret_port"]) > 2 << 20);
        drop(store);
        salt.join().unwrap()
    });
    assert!(answers.code == 0 && answers.json() == from_each(MINIONS, text.as_str()), "{}", answers.stderr);
    let jobs = master.runner(&["jobs.list_jobs"]).json();
    let jid = jobs.as_object().unwrap().keys().next().unwrap();
    wait_until("all to be stored", || {
        master.runner(&["jobs.lookup_jid", jid]).json() == from_each(MINIONS, text.as_str())
    });
}

#[test]
fn a_master_that_is_out_of_descriptors_says_what_to_raise_and_goes_on() {
    // Half are for connections, and 75 of those may be lines.
    let (limit, room) = (160, 75);
    let fleet = Fleet::new();
    let script =
        format!("#!/bin/sh\nulimit -n {limit}\nexec {} \"$@\"\n", fleet.path("bin/salt-master").display());
    let script = write(fleet.path("limited/salt-master"), script);
    std::fs::set_permissions(script, PermissionsExt::from_mode(0o755)).unwrap();
    let master = master(&fleet).using(&fleet.path("limited")).started().using(&fleet.path("bin"));
    let swarm = swarm(&master, room + 5, Dialect::Brine);
    wait_for_ready(&swarm, room);
    wait_until("the advice", || {
        let logs = master.logs();
        logs.contains("Out of descriptors at 160")
            && logs.contains("max_open_files")
            && logs.contains("LimitNOFILE")
    });
    // These are too long for a line, so the minions share the few connections that are left.
    let text = "x".repeat(5_000);
    let answers = master.salt(&[FOR_EVER, "*", "test.echo", &text]).json();
    assert!(swarm.ready().all(|number| answers[site::id(number)] == text));
    assert!(!master.logs().contains("Too many open files"));
}
