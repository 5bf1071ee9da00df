//! `event`, `mine` and `saltutil`. Expected results are Salt 3008.4's, except where a test says.

use std::time::Instant;

use brine_testkit::{Fleet, Node, PATIENCE, json, wait_until, write};
use brine_value::Value;
use brine_wire::event::{Listener, Sockets};

use crate::{pair, plain_pair};

fn listen(master: &Node) -> Listener {
    Listener::connect(&Sockets::master(&master.root.join("var/run/salt/master")), Instant::now() + PATIENCE)
        .unwrap()
}

fn hear(listener: &mut Listener, tag: &str) -> Value {
    let mut events = std::iter::from_fn(|| listener.next(Some(Instant::now() + PATIENCE)).unwrap());
    events.find(|event| event.tag() == tag).expect("the event").data().unwrap()
}

#[test]
fn events_reach_the_master() {
    let fleet = Fleet::new();
    let master = fleet.master(json!({})).started();
    let mut listener = listen(&master);
    let options = json!({"grains": {"role": "web"}, "start_event_grains": ["role"]});
    let minion = fleet.minion("node", &master, options).started();
    assert_eq!(
        hear(&mut listener, "salt/minion/node/start").get("grains").unwrap().repr(),
        "{'role': 'web'}"
    );

    minion.call(&["event.send", "sent", "{a: 1}", "a=2", "b=3", "with_grains=[role]"]);
    let data = hear(&mut listener, "sent").get("data").unwrap();
    let shown = ["a", "b", "grains", "__pub_fun"].map(|key| data.get(key).unwrap().repr());
    assert_eq!(shown, ["1", "3", "{'role': 'web'}", "'event.send'"]);

    minion.call(&["event.fire_master", "{}", "preloaded", "preload={extra: 1}"]);
    assert_eq!(hear(&mut listener, "preloaded").get("extra"), Some(1.into()));
    minion.call(&["event.fire", "{tag: forwarded, data: {c: 4}}", "fire_master"]);
    assert_eq!(hear(&mut listener, "forwarded").get("data").unwrap().repr(), "{'c': 4}");
}

#[test]
fn a_masterless_daemon_has_a_bus() {
    let fleet = Fleet::new();
    let mut minion = fleet.masterless(json!({}));
    for function in
        [&["event.send", "tag"][..], &["event.fire_master", "{}", "tag"], &["saltutil.refresh_pillar"]]
    {
        assert_eq!(minion.call(function).local(), false);
    }
    // Salt would wait for ever.
    assert!(minion.call(&["state.event"]).stderr.contains("No minion daemon has its event socket in"));

    minion.start();
    wait_until("the bus", || minion.call(&["saltutil.refresh_modules", "async=False"]).local() == true);
    let heard = std::thread::scope(|scope| {
        let watcher = scope.spawn(|| minion.call(&["state.event", "wanted/\\d+", "count=1"]));
        while !watcher.is_finished() {
            minion.call(&["event.fire", "{}", "unwanted/1"]);
            minion.call(&["event.fire", "{word: ahoy}", "wanted/1"]);
        }
        watcher.join().unwrap().stdout
    });
    assert!(heard.starts_with("wanted/1\t{\"word\": \"ahoy\", \"_stamp\": "), "{heard}");
    assert!(minion.stop().success());
}

#[test]
fn the_mine_is_filled_at_start_and_guards_what_is_not_for_all() {
    let fleet = Fleet::new();
    let functions =
        json!({"test.ping": [], "word": [{"mine_function": "test.echo"}, "ahoy", {"allow_tgt": "friend"}]});
    let (master, minion) = pair(&fleet, json!({}), json!({"mine_functions": functions}));
    let [friend, stranger] = ["friend", "stranger"].map(|id| fleet.minion(id, &master, json!({})));
    let get = |reader: &Node, function| reader.call(&["mine.get", "*", function]).local();
    wait_until("the mine", || get(&stranger, "test.ping") == json!({"node": true}));
    assert_eq!((get(&friend, "word"), get(&stranger, "word")), (json!({"node": "ahoy"}), json!({})));

    // Salt leaves the minion in when there are several functions.
    let without_self = minion.call(&["mine.get", "*", "test.ping,word", "exclude_minion=True"]).local();
    assert_eq!(without_self["test.ping"], json!({}));

    minion.call(&["mine.send", "extra", "mine_function=test.echo", "more"]);
    minion.call(&["mine.delete", "test.ping"]);
    assert_eq!((get(&friend, "extra"), get(&friend, "test.ping")), (json!({"node": "more"}), json!({})));
    minion.call(&["mine.update", "clear=True"]);
    assert_eq!((get(&friend, "extra"), get(&friend, "test.ping")), (json!({}), json!({"node": true})));
    minion.call(&["mine.flush"]);
    assert_eq!(get(&friend, "test.ping"), json!({}));
}

#[test]
fn mine_functions_are_checked_and_read_without_a_master() {
    let fleet = Fleet::new();
    let host = json!({"interfaces": {"lo": {"inet": [{"address": "127.0.0.1"}]}, "eth0": {"inet": [{"address": "10.0.0.1"}]}}});
    let ports = json!([{"IP": "0.0.0.0", "PrivatePort": 80, "PublicPort": 8080}, {"PrivatePort": 22}]);
    let minion = fleet.masterless(json!({
        "grains": {"docker": {"host": host, "c1": {"Image": "web", "Info": {"Id": "c1"}, "Ports": ports}}},
        "mine_functions": {"test.ping": [], "r": {"mine_function": "test.echo", "text": "a", "allow_tgt": "x"}, "no.such": []},
    }));
    assert_eq!(
        minion.call(&["mine.valid"]).local(),
        json!({"test.ping": [], "r": {"test.echo": [{"text": "a"}]}})
    );
    assert_eq!(minion.call(&["mine.send", "no.such"]).local(), false);
    minion.call(&["mine.send", "docker.ps", "mine_function=grains.get", "docker"]);
    let endpoints = minion.call(&["mine.get_docker", "cidrs=10.0.0.0/8"]).local();
    assert_eq!(endpoints, json!({"web": {"ipv4": {"80": ["10.0.0.1:8080"]}}}));
}

#[test]
fn syncing_copies_what_changed_and_removes_what_is_gone() {
    let fleet = Fleet::new();
    let minion = fleet.masterless(json!({}));
    fleet.write_state("_modules/README.md", "");
    let synced = minion.call(&["saltutil.sync_all"]).local();
    assert_eq!((synced.as_object().unwrap().len(), &synced["proxymodules"]), (21, &json!([])));

    fleet.write_state("_modules/web/site.py", "");
    assert_eq!(minion.call(&["saltutil.sync_all"]).local()["modules"], json!(["modules.web.site"]));
    assert_eq!(minion.call(&["saltutil.sync_modules"]).local(), json!([]));
    fleet.write_state("_modules/web/site.py", "# changed");
    assert_eq!(minion.call(&["saltutil.sync_modules"]).local(), json!(["modules.web.site"]));
    assert_eq!(minion.call(&["saltutil.list_extmods"]).local(), json!({"modules": ["site"]}));
    assert_eq!(minion.call(&["saltutil.sync_states"]).local(), json!([]));
    assert_eq!(minion.call(&["saltutil.sync_modules", "extmod_blacklist=web.site"]).local(), json!([]));
    assert_eq!(minion.call(&["saltutil.list_extmods"]).local(), json!({}));
}

#[test]
fn the_file_cache_follows_the_master_and_can_be_cleared() {
    let fleet = Fleet::new();
    let (_master, minion) = plain_pair(&fleet);
    let read = |url| minion.call(&["cp.get_file_str", url]).local();
    let source = fleet.write_state("item", "a file");
    assert_eq!(read("salt://item"), "a file");
    std::fs::remove_file(source).unwrap();
    fleet.write_state("item/inner", "");
    assert_eq!(read("salt://item/inner"), "");

    let (cache, outside) = (minion.root.join("var/cache/salt/minion"), write(fleet.path("out/kept"), ""));
    std::os::unix::fs::symlink(fleet.path("out"), cache.join("link")).unwrap();
    assert_eq!(minion.call(&["saltutil.clear_cache"]).local(), true);
    assert!(outside.exists() && !cache.join("files/base/item/inner").exists());
}

#[test]
fn cache_jobs_keeps_results_until_they_are_cleared() {
    let fleet = Fleet::new();
    let (master, minion) = pair(&fleet, json!({}), json!({"cache_jobs": true}));
    let started = master.run("salt", &["--async", "node", "test.echo", "kept"]).stdout;
    let jid = started.split_whitespace().last().unwrap();
    let find = || minion.call(&["saltutil.find_cached_job", jid]).local();
    wait_until("the cached result", || find()["return"] == "kept");
    assert_eq!(minion.call(&["saltutil.clear_job_cache"]).local(), true);
    assert_eq!((&find()["fun"], &find()["fun_args"]), (&json!("test.echo"), &json!(["kept"])));
    assert_eq!(minion.call(&["saltutil.clear_job_cache", "hours=0"]).local(), true);
    assert!(find().as_str().unwrap().ends_with(&format!("minion_jobs/{jid} not found")));
}

#[test]
fn the_mine_is_updated_on_its_interval() {
    let fleet = Fleet::new();
    let options = json!({"mine_interval": 0.001, "mine_functions": {"file.read": [fleet.path("out/word")]}});
    write(fleet.path("out/word"), "");
    let minion = fleet.masterless(options).started();
    for word in ["first", "second"] {
        write(fleet.path("out/word"), word);
        wait_until(word, || minion.call(&["mine.get", "*", "file.read"]).local() == json!({"solo": word}));
    }
}
