//! Returns, files, pillar and the mine.

use brine_config::{Jid, MinionId};
use brine_testkit::{json, wait_until, write};
use brine_value::{Dict, Value, dict, list};

use crate::peer::{Site, at, same};

#[test]
fn the_result_of_a_minions_own_job_is_stored_once_and_apart_from_others() {
    let site = Site::new(json!({}));
    let (web, db) = (site.minion("web"), site.minion("db"));
    let load = |own| dict! { "jid" => "req", "begun_as" => own, "fun" => "test.ping", "return" => true };
    for minion in [&web, &db, &web] {
        same(minion.ask("_return", load("20300101030000000001")), ());
    }
    same(web.ask("_return", load("20300101030000000002")), ());
    let jobs = site.store().jobs().unwrap();
    let mut targets: Vec<_> = jobs.iter().map(|(_, load)| at(load, "tgt").to_string()).collect();
    targets.sort();
    assert_eq!(targets, ["db", "web", "web"]);
    assert!(jobs.iter().all(|(jid, _)| jid.starts_with("20300101030000") && jid.len() == 20));
}

#[test]
fn a_return_is_stored_whole_before_it_is_announced() {
    let site = Site::new(json!({}));
    let (web, mut events, large) = (site.minion("web"), site.events(), "x".repeat(2 << 20));
    let result = dict! { "return" => &large, "retcode" => 0, "success" => true };
    let load = dict! { "jid" => "req", "fun" => "test.echo", "fun_args" => list![1] };
    load.update(&result);
    same(web.ask("_return", load), ());

    let (tag, event) = events.next();
    let (jid, id): (Jid, MinionId) = (at(&event, "jid").to().unwrap(), at(&event, "id").to().unwrap());
    assert_eq!(tag, format!("salt/job/{jid}/ret/web"));
    assert!(event.get("tok").or(event.get("nonce")).is_none() && at(&event, "return") != Value::from(large));
    assert!(site.store().job_return(&jid, &id).unwrap() == Some(result));
    let job = site.store().job(&jid).unwrap().unwrap();
    same(
        list![at(&job.load, "tgt"), at(&job.load, "arg"), job.minions],
        list!["web", list![1], list!["web"]],
    );
}

#[test]
fn a_failed_state_has_an_event_of_its_own() {
    let site = Site::new(json!({"job_cache": false}));
    let (web, mut events) = (site.minion("web"), site.events());
    let states = dict! { "pkg_|-a_|-a_|-installed" => dict! { "result" => false } };
    web.ask("_return", dict! { "jid" => "1", "fun" => "state.sls", "retcode" => 2, "return" => states });
    same(at(events.find("salt/job/1/sub/web/error/state.sls"), "return"), "Error: pkg.installed");
    assert!(site.store().jobs().unwrap().is_empty());
}

#[test]
fn jobs_expire() {
    let site = Site::new(json!({"keep_jobs_seconds": 2, "loop_interval": 0.2}));
    let (store, jid) = (site.store(), Jid::new("1").unwrap());
    site.minion("web").ask("_return", dict! { "jid" => &jid, "return" => true });
    wait_until("the job to expire", || store.job(&jid).unwrap().is_none());
    assert!(store.returns(&jid).unwrap().is_empty());
}

#[test]
fn each_environment_has_its_own_files_and_pillar() {
    let site = Site::prepared(|fleet| {
        json!({
            "file_buffer_size": 4, "state_top": "main.sls",
            "file_roots": {"base": [fleet.path("states")], "dev": [fleet.path("dev"), fleet.path("states")]},
            "pillar_roots": {"base": [fleet.path("pillar")], "dev": [fleet.path("dev")]},
        })
    });
    site.fleet.write_state("a/motd", "hello");
    site.fleet.write_state("shared", "");
    write(site.fleet.path("dev/a/motd"), b"\xffdevelop");
    write(site.fleet.path("dev/main.sls"), "dev: {'*': [tier]}");
    write(site.fleet.path("dev/tier.sls"), "tier: dev of {{ grains.id }}");
    let web = site.minion("web");
    let file = |command, env, path, more: Dict| {
        more.update(&dict! { "saltenv" => env, "path" => path });
        web.ask(command, more)
    };
    same(web.ask("_file_envs", dict! {}), list!["base", "dev"]);
    same(at(web.ask("_master_opts", dict! {}), "state_top"), "main.sls");
    same(file("_file_list", "base", "", dict! {}), list!["a/motd", "shared"]);
    same(file("_file_list", "dev", "", dict! { "prefix" => "s" }), list!["shared"]);
    same(file("_file_list", "prod", "", dict! {}), list![]);
    let hello = "2cf24dba5fb0a30e26e83b2ac5b9e29e1b161e5c1fa7425e73043362938b9824";
    same(file("_file_hash", "base", "a/motd", dict! {}), dict! { "hash_type" => "sha256", "hsum" => hello });
    same(at(file("_file_hash_and_stat", "dev", "a/motd", dict! {}), "1:6"), 8);
    same(file("_file_find", "base", "a", dict! {}), dict! { "path" => "", "rel" => "" });
    let chunks =
        [0, 4, 8].map(|offset| at(file("_serve_file", "dev", "a/motd", dict! { "loc" => offset }), "data"));
    assert_eq!(chunks, [Value::bytes(*b"\xffdev"), "elop".into(), "".into()]);
    let zipped = file("_serve_file", "base", "a/motd", dict! { "loc" => 0, "gzip" => 5 });
    assert!(
        at(&zipped, "gzip") == Value::Int(5)
            && at(zipped, "data").as_bytes().unwrap().starts_with(b"\x1f\x8b")
    );
    same(web.pillar(dict! {}, dict! { "pillarenv" => "dev" }), dict! { "tier" => "dev of web" });
    same(web.pillar(dict! {}, dict! { "pillarenv" => "base" }), dict! {});
}

#[test]
fn pushed_files_are_allowed_and_bounded_by_options() {
    let chunk =
        |offset: i64, data: &str| dict! { "path" => list!["etc", "motd"], "loc" => offset, "data" => data };
    same(Site::new(json!({})).minion("web").ask("_file_recv", chunk(0, "a")), false);
    let site = Site::new(json!({"file_recv": true, "file_recv_max_size": 1}));
    let web = site.minion("web");
    let chunks = [
        chunk(0, "ab"),
        chunk(2, "c"),
        chunk(2, "c"),
        chunk(9, "d"),
        chunk(-1, "d"),
        chunk(3, &"d".repeat(1 << 20)),
    ];
    assert_eq!(
        chunks.map(|chunk| web.ask("_file_recv", chunk).is_truthy()),
        [true, true, true, false, false, false]
    );
    assert_eq!(std::fs::read(site.cache("minions/web/files/etc/motd")).unwrap(), b"abc");
}

#[test]
fn the_mine_is_read_within_both_kinds_of_limit() {
    let site = Site::new(json!({"mine_get": {"web": [".*"], "d.": ["key"]}}));
    site.fleet.write_pillar("top.sls", "base: {db: [db]}");
    site.fleet.write_pillar("db.sls", "secret: plum");
    let (web, db) = (site.minion("web"), site.minion("db"));
    db.pillar(dict! {}, dict! {});
    let guarded = dict! { "__saltmine_acl__" => 1, "__data__" => "k", "allow_tgt" => "db,x", "allow_tgt_type" => "list" };
    same(db.ask("_mine", dict! { "data" => dict! { "old" => 0 } }), true);
    same(db.ask("_mine", dict! { "data" => dict! { "ip" => 1, "key" => guarded }, "clear" => true }), true);
    let asking = |target, kind, function| dict! { "tgt" => target, "tgt_type" => kind, "fun" => function };
    same(web.ask("_mine_get", asking("*", "glob", "ip,key,old")), dict! { "ip" => dict! { "db" => 1 } });
    same(db.ask("_mine_get", asking("*", "glob", "ip,key")), dict! { "key" => dict! { "db" => "k" } });
    same(web.ask("_mine_get", asking("secret:plum", "pillar", "ip")), dict! { "db" => 1 });
    same(web.ask("_mine_get", asking("I@secret:p*", "compound", "ip")), dict! {});
    same(db.ask("_mine_delete", dict! { "fun" => "ip" }), true);
    same(web.ask("_mine_get", asking("*", "glob", "ip")), dict! {});
}
