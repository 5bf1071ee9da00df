//! Keys, trust, and finding a master again.

use std::fs;

use brine_testkit::{Fleet, Node, json, wait_until, write};
use brine_wire::crypto::{PrivateKey, fingerprint};
use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;

use crate::{pair, plain_pair};

fn wait_until_pending(master: &Node) {
    wait_until("the key to be pending", || master.key(&["-L"]).json()["minions_pre"] == json!(["node"]));
}

fn complaint(minion: &Node) -> String {
    let output = minion.call(&["test.ping"]);
    assert_ne!(output.code, 0);
    output.stderr
}

#[test]
fn a_pending_minion_joins_once_accepted_and_a_rejected_one_stops() {
    let fleet = Fleet::new();
    let master = fleet.master(json!({"auto_accept": false})).started();
    let mut minion = fleet.minion("node", &master, json!({})).started();
    wait_until_pending(&master);
    assert!(complaint(&minion).contains("has the minion key been accepted?"));
    master.key(&["-y", "-a", "node"]);
    master.wait_for(&["node"]);

    master.key(&["-y", "--include-accepted", "-r", "node"]);
    minion.stop();
    minion.start();
    assert!(!minion.wait_exit().success());
    assert!(minion.logs().contains("has rejected this minion's public key"));
}

#[test]
fn a_master_with_another_key_is_not_trusted() {
    let fleet = Fleet::new();
    let master = fleet.master(json!({})).started();
    let minion = fleet.minion("node", &master, json!({}));
    let (pin, other) = (
        minion.pki_dir().join("minion_master.pub"),
        PrivateKey::generate(2048).unwrap().public_pem().unwrap(),
    );
    write(&pin, &other);
    assert!(complaint(&minion).contains("public key did not authenticate"));
    assert_eq!(fs::read_to_string(&pin).unwrap(), other);
}

#[test]
fn a_key_with_the_wrong_fingerprint_is_not_pinned() {
    let fleet = Fleet::new();
    let master = fleet.master(json!({})).started();
    let mut minion = fleet.minion("node", &master, json!({"master_finger": "aa:bb"}));
    assert!(complaint(&minion).contains("Does not match the authenticating master's key"));
    assert!(!minion.pki_dir().join("minion_master.pub").exists());

    let pem = fs::read_to_string(master.pki_dir().join("master.pub")).unwrap();
    minion.configure(json!({"master_finger": fingerprint(&pem, "sha256").unwrap()}));
    assert_eq!(minion.call(&["test.ping"]).local(), true);
}

#[test]
fn a_signed_master_key_needs_the_signing_key() {
    let fleet = Fleet::new();
    let master = fleet.master(json!({"master_sign_pubkey": true})).started();
    let mut minion = fleet.minion("node", &master, json!({}));
    assert!(complaint(&minion).contains("verify_master_pubkey_sign is off"));
    minion.configure(json!({"verify_master_pubkey_sign": true}));
    assert!(complaint(&minion).contains("master_sign.pub does not exist"));

    let signer = minion.pki_dir().join("master_sign.pub");
    fs::copy(minion.pki_dir().join("minion.pub"), &signer).unwrap();
    assert!(complaint(&minion).contains("its key is not signed by"));
    fs::copy(master.pki_dir().join("master_sign.pub"), &signer).unwrap();
    assert_eq!(minion.call(&["test.ping"]).local(), true);
}

#[test]
fn grains_can_get_a_key_accepted_until_the_master_is_full() {
    let fleet = Fleet::new();
    let allowed = write(fleet.path("master/autosign/rack"), "r7\n");
    let options = json!({"auto_accept": false, "autosign_grains_dir": allowed.parent(), "max_minions": 1});
    let master = fleet.master(options).started();
    let options = json!({"grains": {"rack": "r7"}, "autosign_grains": ["rack"]});
    let _first = fleet.minion("node", &master, options.clone()).started();
    master.wait_for(&["node"]);
    assert!(complaint(&fleet.minion("second", &master, options)).contains("max_minions"));
}

#[test]
fn the_stronger_algorithms_signatures_and_filtering_work_together() {
    let fleet = Fleet::new();
    let master = json!({"zmq_filtering": true, "publish_signing_algorithm": "PKCS1v15-SHA224"});
    let minion = json!({
        "zmq_filtering": true, "sign_pub_messages": true, "minion_sign_messages": true,
        "encryption_algorithm": "OAEP-SHA224", "signing_algorithm": "PKCS1v15-SHA224",
    });
    let (master, _minion) = pair(&fleet, master, minion);
    assert_eq!(master.salt(&["*", "test.ping"]).json(), json!({"node": true}));
}

#[test]
fn the_minion_follows_a_new_publish_key_and_a_restart() {
    let fleet = Fleet::new();
    let (mut master, mut minion) = plain_pair(&fleet);
    assert_eq!(fleet.minion("other", &master, json!({})).call(&["saltutil.revoke_auth"]).local(), true);
    assert_eq!(master.salt(&["node", "test.ping"]).local(), true);

    master.kill();
    master.start();
    master.wait_for(&["node"]);
    assert!(minion.stop().success());
    assert_eq!(fs::read_dir(minion.root.join("var/run/salt/minion")).unwrap().count(), 0);
}

#[test]
fn a_list_of_masters_is_tried_in_turn() {
    let fleet = Fleet::new();
    let master = fleet.master(json!({})).started();
    let masters = [format!("127.0.0.1:{}", fleet.free_port()), "127.0.0.1".to_owned()];
    let minion =
        fleet.minion("node", &master, json!({"master": masters, "master_type": "failover"})).started();
    master.wait_for(&["node"]);
    assert_eq!(minion.call(&["test.ping"]).local(), true);
}

#[test]
fn salt_call_gives_up_on_a_master_that_is_down() {
    let fleet = Fleet::new();
    let minion = fleet.minion("node", &fleet.master(json!({})), json!({"auth_timeout": 1, "auth_tries": 1}));
    let complaint = complaint(&minion);
    assert!(
        complaint.contains("failed with timeout error") && complaint.contains("Connection refused"),
        "{complaint}"
    );
}

#[test]
fn new_keys_are_used_at_the_next_sign_in() {
    let fleet = Fleet::new();
    let master = fleet.master(json!({})).started();
    let minion = fleet.minion("node", &master, json!({}));
    assert_eq!(minion.call(&["saltutil.regen_keys"]).code, 0);
    assert!(complaint(&minion).contains("rejected"));
    master.key(&["-y", "-d", "node"]);
    assert_eq!(minion.call(&["test.ping"]).local(), true);
}

#[test]
fn a_master_that_falls_silent_is_noticed() {
    let fleet = Fleet::new();
    let (master, minion) = pair(&fleet, json!({}), json!({"master_alive_interval": 0.3}));
    let signal = |signal| kill(Pid::from_raw(master.pid() as i32), signal).unwrap();
    signal(Signal::SIGSTOP);
    wait_until("the loss", || minion.logs().contains("does not answer pings"));
    signal(Signal::SIGCONT);
    master.wait_for(&["node"]);
}
