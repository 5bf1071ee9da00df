//! Publishing, targets and `publisher_acl`.

use brine_config::Jid;
use brine_testkit::json;
use brine_value::{Value, dict, list};
use brine_wire::crypto::topic_of;

use crate::peer::{Site, at, same};

#[test]
fn a_job_is_signed_announced_and_recorded() {
    let site = Site::new(json!({"master_id": "boss"}));
    let (web, mut jobs, mut events) = (site.minion("web"), site.subscribe(&[""]), site.events());
    let extra = dict! { "metadata" => dict! { "ticket" => 7 } };
    let reply = site.publish("web,gone", "list", dict! { "arg" => list![1], "kwargs" => extra });
    let jid: Jid = at(&reply, "jid").to().unwrap();
    same(reply, dict! { "jid" => &jid, "minions" => list!["web"], "missing" => list!["gone"] });

    let publication = jobs.publication();
    assert!(publication.is_signed_by(&site.public_key()));
    let expected = dict! {
        "jid" => &jid, "fun" => "test.ping", "arg" => list![1], "tgt" => "web,gone", "tgt_type" => "list", "ret" => "",
        "user" => brine_os::accounts::current_user_name(), "master_id" => "boss", "metadata" => dict! { "ticket" => 7 },
    };
    assert_eq!(publication.open(&web.publish).unwrap().unwrap().load, expected);
    assert_eq!(events.tags_so_far(&web), [format!("salt/job/{jid}/new"), format!("salt/job/{jid}/publish")]);
    assert_eq!(site.store().job(&jid).unwrap().unwrap().load, expected);
    same(at(site.command("ping", dict! {}), "cmd"), "ping");
}

#[test]
fn targets_follow_keys_grains_and_pillar_over_a_restart() {
    let mut site = Site::new(json!({"nodegroups": {"front": "G@role:web"}}));
    site.fleet.write_pillar("top.sls", "base: {db: [db]}");
    site.fleet.write_pillar("db.sls", "tier: back");
    let report = |site: &Site, id, role| site.minion(id).pillar(dict! { "role" => role }, dict! {});
    let minions = |site: &Site, target, kind| at(site.publish(target, kind, dict! {}), "minions");
    report(&site, "web", "web");
    report(&site, "db", "db");
    same(minions(&site, "role:web", "grain"), list!["web"]);
    report(&site, "db", "web");
    same(minions(&site, "role:web", "grain"), list!["db", "web"]);

    site.master.kill();
    site.master.start();
    let (web, mut jobs) = (site.minion("web"), site.subscribe(&[""]));
    same(minions(&site, "N@front and not I@tier:back", "compound"), list!["web"]);
    same(jobs.publication().open(&web.publish).unwrap().unwrap().target, "G@role:web and not I@tier:back");
    same(at(site.publish("none*", "glob", dict! {}), "jid"), ());
    assert!(at(site.publish("a b", "compound", dict! {}), "reason").to_string().contains("'or' is missing"));
}

#[test]
fn filtering_sends_a_job_to_its_targets_alone() {
    let site = Site::new(json!({"zmq_filtering": true}));
    let (web, _db) = (site.minion("web"), site.minion("db"));
    let mut jobs = site.subscribe(&["broadcast", &topic_of("web")]);
    ["db", "web", "*"].into_iter().for_each(|target| drop(site.publish(target, "glob", dict! {})));
    let mut next = || jobs.publication().open(&web.publish).unwrap().unwrap().target;
    same(list![next(), next()], list!["web", "*"]);
}

#[test]
fn a_user_s_key_carries_that_user_s_rules() {
    let site = Site::new(json!({
        "sudo_acl": true,
        "publisher_acl": {"nobod[y]": ["test.echo", {"web*": ["test.ping"]}]},
        "publisher_acl_blacklist": {"modules": ["cmd.*"], "users": ["sudo_eve"]},
    }));
    let (web, _db, mut jobs) = (site.minion("web"), site.minion("db"), site.subscribe(&[""]));
    let refused = |reply: Value| at(reply, "error:name") == "AuthorizationError";
    for who in [dict! { "key" => site.key_of("nobody"), "user" => "root" }, dict! { "user" => "sudo_nobody" }]
    {
        let publish = |target, function: Value| {
            who.insert("fun", function);
            site.publish(target, "glob", who.clone())
        };
        for target in ["db", "*", "no-such-minion"] {
            assert!(refused(publish(target, "test.ping".into())), "{target}");
        }
        assert!(refused(publish("web", list!["test.echo", "file.remove"].into())));
        same(at(publish("w*", "test.ping".into()), "minions"), list!["web"]);
        let job = jobs.publication().open(&web.publish).unwrap().unwrap();
        same(job.target, list!["web"]);
        assert!(at(job.load, "user").to_string().ends_with("nobody"));
    }
    assert!(refused(site.publish("web", "glob", dict! { "fun" => "cmd.run" })));
    assert!(refused(site.publish("web", "glob", dict! { "user" => "sudo_eve" })));
    assert!(refused(site.publish("web", "glob", dict! { "user" => "sudo_ann" })));
    assert!(!refused(site.publish("db", "glob", dict! {})));
}

#[test]
fn a_stalled_subscriber_is_dropped_and_holds_up_nobody() {
    let site = Site::new(json!({"pub_hwm": 2, "sign_pub_messages": false}));
    let (web, stalled, mut reading) = (site.minion("web"), site.subscribe(&[""]), site.subscribe(&[""]));
    for serial in 1..=30 {
        site.publish("*", "glob", dict! { "arg" => list!["x".repeat(1 << 20)] });
        assert_eq!(reading.publication().open(&web.publish).unwrap().unwrap().serial, Some(serial));
    }
    assert!(stalled.drain() < 30 << 20);
    assert!(site.master.logs().contains("fell past pub_hwm"));
}
