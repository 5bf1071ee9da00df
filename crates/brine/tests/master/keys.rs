//! Which keys are accepted, and how the master's own keys are found and changed.

use std::fs::{self, Permissions};
use std::os::unix::fs::{MetadataExt, PermissionsExt};

use base64::prelude::{BASE64_STANDARD, Engine};
use brine_testkit::{Fleet, json, wait_until, write};
use brine_value::dict;
use brine_wire::crypto::{PublicKey, Signing, clean_pem};
use brine_wire::message::Verdict;

use crate::peer::{KEYS, Site, at, deadline, same};

fn private_file(path: std::path::PathBuf, text: &str) -> std::path::PathBuf {
    fs::set_permissions(write(&path, text), Permissions::from_mode(0o600)).unwrap();
    path
}

#[test]
fn a_key_waits_and_another_cannot_take_its_place() {
    let site = Site::new(json!({"auto_accept": false}));
    let (mut events, pki) = (site.events(), site.master.pki_dir());
    let mut attempt =
        |key| (site.verdict("web", &KEYS[key]), at(events.find("salt/auth"), "act").to_string());
    assert_eq!(attempt(0), ("pending", "pend".into()));
    assert_eq!(attempt(1), ("rejected", "denied".into()));
    fs::rename(pki.join("minions_pre/web"), pki.join("minions/web")).unwrap();
    assert_eq!(attempt(0), ("accepted", "accept".into()));
    assert_eq!(attempt(1), ("rejected", "denied".into()));
    assert_eq!(
        fs::read_to_string(pki.join("minions_denied/web")).unwrap(),
        clean_pem(&KEYS[1].public_pem().unwrap())
    );
    fs::rename(pki.join("minions/web"), pki.join("minions_rejected/web")).unwrap();
    assert_eq!(attempt(0), ("rejected", "reject".into()));
}

#[test]
fn files_and_grains_accept_and_reject() {
    let site = Site::prepared(|fleet| {
        private_file(fleet.path("master/grains/uuid"), "# ours\n\n1234\n");
        json!({
            "auto_accept": false, "autosign_grains_dir": fleet.path("master/grains"),
            "autosign_file": private_file(fleet.path("master/sign"), "# db*\nweb*\napp\\d+\n"),
            "autoreject_file": private_file(fleet.path("master/reject"), "web13"),
        })
    });
    let verdicts = ["web1", "app12", "app12x", "db1", "web13"].map(|id| site.verdict(id, &KEYS[0]));
    assert_eq!(verdicts, ["accepted", "accepted", "pending", "pending", "rejected"]);

    let stub = write(site.master.pki_dir().join("minions_autosign/db1"), "");
    assert_eq!([site.verdict("db1", &KEYS[1]), site.verdict("db1", &KEYS[0])], ["rejected", "accepted"]);
    assert!(!stub.exists());
    let old = write(stub.with_file_name("db2"), "");
    fs::File::open(old).unwrap().set_modified(std::time::UNIX_EPOCH).unwrap();
    assert_eq!(site.verdict("db2", &KEYS[0]), "pending");

    let by_grain =
        |uuid| matches!(site.sign_in("new", &KEYS[0], Some(dict! { "uuid" => uuid })), Verdict::Accepted(_));
    assert_eq!(["", "# ours", "1234"].map(by_grain), [false, false, true]);

    for (file, id) in [("master/reject", "web2"), ("master/sign", "web3")] {
        fs::set_permissions(site.fleet.path(file), Permissions::from_mode(0o666)).unwrap();
        assert_eq!(site.verdict(id, &KEYS[0]), "pending");
        fs::set_permissions(site.fleet.path(file), Permissions::from_mode(0o600)).unwrap();
    }
}

#[test]
fn open_mode_takes_any_key() {
    let site = Site::new(json!({"auto_accept": false, "open_mode": true}));
    assert_eq!(KEYS.each_ref().map(|key| site.verdict("web", key)), ["accepted"; 2]);
}

#[test]
fn only_a_proved_and_open_connection_is_present() {
    let site = Site::new(json!({"max_minions": 1, "presence_events": true, "loop_interval": 0.1}));
    let (web, mut events) = (site.minion("web"), site.events());
    same(site.command("_brine_present", dict! {}), dict! {});
    let (_, connection) =
        site.connect().request(&web.seal(3, "_file_envs", dict! {}).bytes, deadline()).unwrap();
    same(site.command("_brine_present", dict! {}), dict! { "web" => "127.0.0.1" });
    assert_eq!(["db", "web"].map(|id| site.verdict(id, &KEYS[0])), ["full", "accepted"]);
    same(at(events.find("salt/presence/change"), "new:0"), "web");
    drop(connection);
    same(at(events.find("salt/presence/change"), "lost:0"), "web");
    assert_eq!(site.verdict("db", &KEYS[0]), "accepted");
}

#[test]
fn a_deleted_minion_cannot_read_the_next_job() {
    let site = Site::new(json!({}));
    let (web, db, mut jobs) = (site.minion("web"), site.minion("db"), site.subscribe(&[""]));
    db.pillar(dict! {}, dict! {});
    for serial in [1, 2] {
        site.publish("*", "glob", dict! {});
        assert_eq!(jobs.publication().open(&db.publish).unwrap().unwrap().serial, Some(serial));
    }
    same(db.ask("revoke_auth", dict! {}), true);
    same(at(site.publish("*", "glob", dict! {}), "minions"), vec!["web"]);
    let (job, again) = (jobs.publication(), site.minion("web"));
    assert!(job.open(&db.publish).unwrap().is_none());
    assert_eq!(job.open(&again.publish).unwrap().unwrap().serial, Some(1));
    assert_eq!(again.session, web.session);
    assert!(site.store().known_minions().unwrap().is_empty());
}

#[test]
fn revoking_can_be_forbidden() {
    let site = Site::new(json!({"allow_minion_key_revoke": false}));
    same(site.minion("web").ask("revoke_auth", dict! {}), false);
    assert!(site.master.pki_dir().join("minions/web").exists());
}

#[test]
fn keys_change_after_publish_session() {
    let site = Site::new(json!({"publish_session": 1, "ping_on_rotate": true}));
    let (web, mut events) = (site.minion("web"), site.events());
    same(at(events.find("key"), "rotate_aes_key"), true);
    same(at(events.find("salt/job/"), "fun"), "test.ping");
    wait_until("the session to end", || web.try_ask("_file_envs", dict! {}).is_none());
    assert_ne!(site.minion("web").publish, web.publish);
}

#[test]
fn a_restart_keeps_the_identity_and_nothing_secret() {
    let mut site = Site::new(json!({"key_pass": "open sesame"}));
    let pem = site.master.pki_dir().join("master.pem");
    assert!(fs::read_to_string(&pem).unwrap().contains("ENCRYPTED"));
    assert_eq!(fs::metadata(&pem).unwrap().mode() & 0o777, 0o400);
    let web = site.minion("web");
    let (public, publish, request) =
        (site.public_key(), web.publish.clone(), web.seal(3, "_file_envs", dict! {}));
    assert!(site.master.stop().success());
    assert_eq!(site.master.logs(), "");
    site.master.start();
    assert!(site.public_key().same_as(&public));
    assert_eq!(request.send(&site), None);
    assert_ne!(site.minion("web").publish, publish);
}

#[test]
fn salt_3008_s_pair_is_found_and_signed() {
    let site = Site::prepared(|fleet| {
        let pki = fleet.path("master/etc/salt/pki/master");
        write(pki.join("boss.pem"), KEYS[1].to_pem(None).unwrap());
        write(pki.join("master.pub"), KEYS[1].public_pem().unwrap());
        json!({"id": "boss", "master_sign_pubkey": true})
    });
    let grant = site.grant("web", &KEYS[0]);
    let signer =
        PublicKey::from_pem(&fs::read_to_string(site.master.pki_dir().join("master_sign.pub")).unwrap())
            .unwrap();
    let signature = BASE64_STANDARD.decode(&*grant.pem_signature.unwrap()).unwrap();
    assert!(signer.verifies(grant.master_pem.as_bytes(), &signature, Signing::default()));
    assert!(!site.master.pki_dir().join("master.pem").exists());
}

#[test]
fn a_master_that_cannot_keep_its_promises_does_not_start() {
    let fleet = Fleet::new();
    for (options, cause) in [
        (json!({"require_minion_sign_messages": true}), "require_minion_sign_messages"),
        (json!({"publisher_acl_blacklist": {"module": ["cmd.*"]}}), "'module' is neither users nor modules"),
        (json!({"mine_get": {"(": []}}), "mine_get: '(' is not a regular expression"),
        (
            json!({"master_sign_pubkey": true, "master_use_pubkey_signature": true}),
            "salt-key --gen-signature",
        ),
    ] {
        let output = fleet.master(options).run("salt-master", &[]);
        assert!(output.code != 0 && output.stderr.contains(cause), "{output:?}");
    }
}
