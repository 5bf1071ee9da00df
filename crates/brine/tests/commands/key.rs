use std::fs;
use std::io::Write;
use std::process::Stdio;

use brine_testkit::{Fleet, Node, json, write};

/// A master that is not running, with these keys pending.
fn with_pending(fleet: &Fleet, ids: &[&str]) -> Node {
    let master = fleet.master(json!({}));
    let folder = format!("--gen-keys-dir={}", fleet.path("out").display());
    assert_eq!(master.run("salt-key", &["--gen-keys=made", &folder]).code, 0);
    for id in ids {
        write(master.pki_dir().join("minions_pre").join(id), fs::read(fleet.path("out/made.pub")).unwrap());
    }
    master
}

#[test]
fn keys_are_accepted_rejected_and_deleted() {
    let fleet = Fleet::new();
    let master = with_pending(&fleet, &["db1", "web1", "web2"]);
    let said = |words: &[&str]| master.run("salt-key", words).stdout;
    assert_eq!(
        said(&["-y", "-a", "web*"]),
        "The following keys are going to be accepted:\nUnaccepted Keys:\nweb1\nweb2\n\
         Key for minion web1 accepted.\nKey for minion web2 accepted.\n"
    );
    assert_eq!(said(&["-y", "-r", "web2"]), "The key glob 'web2' does not match any unaccepted keys.\n");
    assert_eq!(said(&["-qy", "-r", "web2", "--include-accepted"]), "");
    assert_eq!(
        said(&[]),
        "Accepted Keys:\nweb1\nDenied Keys:\nUnaccepted Keys:\ndb1\nRejected Keys:\nweb2\n"
    );
    assert_eq!(master.key(&["-l", "un"]).json(), json!({"minions_pre": ["db1"]}));
    said(&["-y", "-d", "db1,web2"]);
    let expected =
        json!({"minions": ["web1"], "minions_pre": [], "minions_rejected": [], "minions_denied": []});
    assert_eq!(master.key(&["-L"]).json(), expected);
}

#[test]
fn an_empty_answer_accepts_but_never_deletes() {
    let fleet = Fleet::new();
    let master = with_pending(&fleet, &["web1"]);
    assert_eq!(master.run("salt-key", &["-A"]).code, 1);
    for flag in ["-A", "-D"] {
        let mut child =
            master.command("salt-key").arg(flag).stdin(Stdio::piped()).stdout(Stdio::null()).spawn().unwrap();
        child.stdin.take().unwrap().write_all(b"\n").unwrap();
        assert!(child.wait().unwrap().success());
        assert_eq!(master.key(&["-l", "acc"]).json(), json!({"minions": ["web1"]}));
    }
}

#[test]
fn a_file_that_is_no_key_is_fingerprinted_but_not_accepted() {
    let fleet = Fleet::new();
    let master = fleet.master(json!({"hash_type": "md5"}));
    write(
        master.pki_dir().join("minions_pre/odd"),
        "-----BEGIN PUBLIC KEY-----\nabc\n-----END PUBLIC KEY-----\n",
    );
    let finger = "0b:ee:89:b0:7a:24:8e:27:c8:3f:c3:d5:95:12:13:c1";
    assert_eq!(master.key(&["-f", "odd"]).json(), json!({"minions_pre": {"odd": finger}}));
    let output = master.run("salt-key", &["-yA"]);
    assert_eq!(output.code, 1);
    assert!(output.stderr.starts_with("Unable to accept invalid key for odd"), "{output:?}");
}

#[test]
fn a_minion_trusts_a_signature_made_beforehand() {
    let fleet = Fleet::new();
    let mut master = fleet.master(json!({})).started();
    master.stop();
    assert_eq!(master.run("salt-key", &["--gen-signature", "--auto-create"]).code, 0);
    fs::remove_file(master.pki_dir().join("master_sign.pem")).unwrap();
    master.configure(json!({"master_sign_pubkey": true, "master_use_pubkey_signature": true}));
    master.start();
    let minion = fleet.minion("web1", &master, json!({"verify_master_pubkey_sign": true}));
    write(
        minion.pki_dir().join("master_sign.pub"),
        fs::read(master.pki_dir().join("master_sign.pub")).unwrap(),
    );
    assert_eq!(minion.call(&["test.ping"]).local(), true);
}
