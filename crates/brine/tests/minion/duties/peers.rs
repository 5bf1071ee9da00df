//! `peer` and `peer_run`.

use brine_testkit::{Fleet, Json, Node, json, salt_bins};

fn rules() -> Json {
    json!({
        "peer": {
            "web$": ["test.ping", {"db": ["grains.get", {"test.echo": {"args": ["safe"]}}]}, {"G@role:db": ["test.arg"]}],
            "db$": ["schedule.add", "publish.*"],
        },
        "peer_run": {"web$": ["cache.store"]},
    })
}

fn minions(fleet: &Fleet, master: &Node) -> [Node; 2] {
    let minions = ["web", "db"].map(|id| fleet.minion(id, master, json!({"grains": {"role": id}})).started());
    master.wait_for(&["web", "db"]);
    minions
}

fn publish(minion: &Node, words: &[&str]) -> Json {
    minion.call(&[&["publish.publish"], words, &["timeout=100"]].concat()).local()
}

/// What holds whichever of Salt and Brine is on either side.
fn check_rules(web: &Node, db: &Node) {
    assert_eq!(publish(web, &["*", "test.ping"]), json!({"web": true, "db": true}));
    assert_eq!(publish(web, &["*", "test.version"]), json!({}));
    assert_eq!(publish(db, &["*", "test.ping"]), json!({}));
    assert_eq!(publish(web, &["db", "grains.get", "role"]), json!({"db": "db"}));
    assert_eq!(publish(web, &["*", "grains.get", "role"]), json!({}));
    assert_eq!(db.call(&["publish.runner", "cache.store", "[notes, key, db]"]).local(), json!({}));
}

#[test]
fn each_rule_allows_and_denies() {
    let fleet = Fleet::new();
    let master = fleet.master(rules()).started();
    let [web, db] = minions(&fleet, &master);
    check_rules(&web, &db);
    assert_eq!(publish(&web, &["db", "test.echo", "safe"]), json!({"db": "safe"}));
    assert_eq!(publish(&web, &["db", "test.echo", "other"]), json!({}));
    assert_eq!(publish(&web, &["db", "test.arg", "[1, a=2]"])["db"]["kwargs"]["a"], 2);
    assert_eq!(publish(&web, &["web", "test.arg"]), json!({}));
    let both = publish(&web, &["db", "test.ping,grains.get", "['', role]"]);
    assert_eq!(both, json!({"db": {"test.ping": true, "grains.get": "db"}}));
    assert_eq!(publish(&web, &["db", "test.ping,test.version"]), json!({}));
    assert_eq!(publish(&db, &["web", "schedule.add,publish.runner"]), json!({}));
    assert_eq!(publish(&web, &["db", "saltutil.find_job", "1"]), json!({}));
    assert_eq!(web.call(&["publish.full_data", "db", "test.ping", "timeout=100"]).local()["db"]["ret"], true);

    let note = || master.runner(&["cache.fetch", "notes", "key"]).json();
    assert_eq!(note(), json!({}));
    web.call(&["publish.runner", "cache.store", "[notes, key, data=web]"]);
    assert_eq!(web.call(&["publish.runner", "cache.fetch", "[notes, key]"]).local(), json!({}));
    assert_eq!(note(), "web");

    db.call(&["schedule.add", "job", "function=test.echo", "job_args=[hi]"]);
    assert_eq!(db.call(&["schedule.move", "job", "web"]).local()["minions"], json!(["web"]));
    let jobs = master.salt(&["-t", "120", "*", "schedule.is_enabled", "job"]).json();
    assert_eq!((&jobs["web"]["args"], &jobs["db"]), (&json!(["hi"]), &json!({})));
}

#[test]
fn nothing_is_allowed_by_default_and_a_broken_rule_stops_the_master() {
    let fleet = Fleet::new();
    let (mut master, minion) = crate::plain_pair(&fleet);
    assert_eq!(publish(&minion, &["*", "test.ping"]), json!({}));
    assert_eq!(minion.call(&["publish.runner", "jobs.list_jobs"]).local(), json!({}));
    master.stop();
    master.configure(json!({"peer_run": {"web": ["test.("]}}));
    let refused = master.run("salt-master", &[]);
    assert!(refused.code != 0 && refused.stderr.contains("peer_run for 'web'"), "{refused:?}");
}

#[test]
#[ignore = "needs Salt"]
fn the_rules_hold_with_salt_on_either_side() {
    let (salt, options) = (salt_bins().pop().unwrap(), rules());
    let fleet = Fleet::new();
    let mut master = fleet.master(options.clone()).using(&salt);
    master.configure(json!({"user": brine_os::accounts::current_user_name()}));
    master.start();
    let [web, db] = minions(&fleet, &master);
    check_rules(&web, &db);

    let fleet = Fleet::new();
    let master = fleet.master(options).started();
    let [web, db] = minions(&fleet, &master).map(|minion| minion.using(&salt));
    check_rules(&web, &db);
}
