//! What `docs/migrating.md` promises, on the same configuration, keys and cache folders throughout.

use std::fs;
use std::path::Path;
use std::process::Command;

use brine_testkit::{Fleet, Json, Node, json, salt_bins, wait_until, write};
use brine_value::{Dict, dict};

/// The file is made from all that a switch might lose: pillar, saved grains, the mine and an extension.
const STATES: &str = r#"
{% set out = pillar.out ~ '/' ~ grains.id %}
file:
  file.managed:
    - name: {{ out }}/site.conf
    - makedirs: True
    - mode: 640
    - contents: |
        {{ pillar.word }} {{ grains.rack }} {{ salt['own.answer']() }} {{ grains.os }} {{ grains.server_id }}
        {{ salt['mine.get']('role:web', 'rack', 'grain') | dictsort | json }}
react:
  cmd.run: [name: echo x >> {{ out }}/reactions, onchanges: [file: file]]
grain:
  grains.present: [name: moved, value: [1, two]]
job:
  schedule.present: [function: test.ping, hours: 12, run_on_start: False]
"#;

/// Stops the daemon, and starts another program in its place.
fn switch(mut node: Node, bin: &Path) -> Node {
    node.stop();
    node.using(bin).started()
}

/// Every file of the key folders, with its contents.
fn keys(nodes: [&Node; 3]) -> String {
    let mut find = Command::new("find");
    find.args(nodes.map(Node::pki_dir)).args(["-type", "f", "-exec", "sha256sum", "{}", "+"]);
    let listed = String::from_utf8(find.output().unwrap().stdout).unwrap();
    let mut lines: Vec<_> = listed.lines().collect();
    lines.sort();
    lines.join("\n")
}

fn all(master: &Node, words: &[&str]) -> Json {
    master.salt(&[&["--static", "-t", "100", "*"], words].concat()).json()
}

fn wait_for_both(master: &Node) {
    let both = json!({"early": true, "late": true});
    wait_until("both minions", || {
        let answers = master.salt(&["--static", "-t", "2", "*", "test.ping"]).stdout;
        serde_json::from_str::<Json>(&answers).is_ok_and(|answers| answers == both)
    });
}

#[track_caller]
fn assert_settled(master: &Node) {
    wait_for_both(master);
    let runs = all(master, &["state.apply"]);
    for id in ["early", "late"] {
        let is_settled = |state: &Json| state["result"] == true && state["changes"] == json!({});
        assert!(
            runs[id].as_object().is_some_and(|run| run.len() == 4 && run.values().all(is_settled)),
            "{runs:#}"
        );
    }
}

/// `early` moves before the master and `late` after it, and they go back in the same order.
#[test]
#[ignore = "needs root and Salt 3007"]
fn a_salt_fleet_moves_to_brine_and_back() {
    let fleet = Fleet::new();
    let salt = salt_bins().into_iter().find(|bin| bin.to_string_lossy().contains("3007")).unwrap();
    let brine = fleet.path("bin");
    fleet.write_state("top.sls", "base: {'*': [site]}");
    fleet.write_state("site.sls", STATES);
    fleet.write_state("_modules/own.py", "def answer():\n    return 42\n");
    fleet.write_pillar("top.sls", "base: {'role:web': [match: grain, web]}");
    fleet.write_pillar("web.sls", json!({"word": "ahoy", "out": fleet.path("out")}).to_string());

    // Salt's packages run the master under an account of its own, which must reach Salt's Python here.
    for folder in salt.ancestors().chain([fleet.path("").as_path()]) {
        assert!(Command::new("chmod").arg("o+x").arg(folder).status().unwrap().success());
    }
    let master = fleet.master(json!({"auto_accept": false, "user": "daemon"})).using(&salt);
    for file in ["var/log/salt/master", "var/log/salt/key"] {
        write(master.root.join(file), "");
    }
    for folder in ["etc/salt/pki/master", "var/cache/salt/master", "var/run/salt/master"] {
        fs::create_dir_all(master.root.join(folder)).unwrap();
    }
    assert!(Command::new("chown").args(["-R", "daemon:"]).arg(&master.root).status().unwrap().success());
    let mut master = master.started();
    let [mut early, mut late] = ["early", "late"].map(|id| {
        let mine = json!({"rack": {"mine_function": "grains.get", "key": "rack"}});
        let minion = fleet.minion(id, &master, json!({"grains": {"role": "web"}, "mine_functions": mine}));
        write(minion.config_dir().join("grains"), format!("rack: rack-{id}"));
        minion.using(&salt).started()
    });
    wait_until("both keys", || {
        ["early", "late"].iter().all(|id| master.pki_dir().join("minions_pre").join(id).exists())
    });
    assert_eq!(master.key(&["-y", "-A"]).code, 0);
    wait_for_both(&master);
    all(&master, &["mine.update"]);
    all(&master, &["state.apply"]);
    let made = fs::read_to_string(fleet.path("out/late/site.conf")).unwrap();
    assert!(made.starts_with("ahoy rack-late 42") && made.contains("rack-early"), "{made}");
    let before = keys([&master, &early, &late]);

    early = switch(early, &brine);
    assert_settled(&master);

    // Without the `mine.update` that the manual advises: a scheduled highstate may come first.
    master = switch(master, &brine);
    assert_settled(&master);
    let versions = all(&master, &["test.versions"]);
    assert_eq!(["early", "late"].map(|id| versions[id].to_string().contains("Brine")), [true, false]);
    assert_eq!(master.runner(&["manage.status"]).json(), json!({"up": ["early", "late"], "down": []}));
    late = switch(late, &brine);
    assert_settled(&master);
    assert_eq!(keys([&master, &early, &late]), before);

    early = switch(early, &salt);
    assert_settled(&master);
    master = switch(master, &salt);
    assert_settled(&master);
    late = switch(late, &salt);
    assert_settled(&master);
    assert_eq!(keys([&master, &early, &late]), before);
    assert_eq!(fs::read_to_string(fleet.path("out/early/reactions")).unwrap(), "x\n");
}

#[test]
fn a_master_takes_over_salts_cache_once() {
    let fleet = Fleet::new();
    let mut master = fleet.master(json!({}));
    let cachedir = master.root.join("var/cache/salt/master");
    let save =
        |path: &str, data: Dict| write(cachedir.join(path), brine_wire::msgpack::pack(&data.into()).unwrap());
    for id in ["old", "new", "torn"] {
        write(master.pki_dir().join("minions").join(id), "a key");
    }
    save("minions/old/data.p", dict! { "grains" => dict! { "id" => "new" }, "pillar" => dict! { "a" => 1 } });
    save("minions/old/mine.p", dict! { "rack" => 1 });
    save("grains/new.p", dict! { "os" => "Debian" });
    save("mine/new.p", dict! { "rack" => 2 });
    save("mine/deleted.p", dict! { "rack" => 3 });
    write(cachedir.join("mine/torn.p"), b"\x81");
    master.start();
    let ask = |master: &Node, words: &[&str]| master.runner(words).json();
    assert_eq!(ask(&master, &["mine.get", "*", "rack"]), json!({"old": 1, "new": 2}));
    assert_eq!(ask(&master, &["cache.grains", "old"]), json!({"old": {"id": "old"}}));
    assert_eq!(ask(&master, &["cache.grains", "new"])["new"]["os"], "Debian");
    assert_eq!(ask(&master, &["cache.pillar", "old"]), json!({"old": {"a": 1}}));
    assert!(master.logs().contains("mine/torn.p"));

    ask(&master, &["cache.clear_mine", "old"]);
    assert!(master.stop().success());
    master.start();
    assert_eq!(ask(&master, &["mine.get", "*", "rack"]), json!({"new": 2}));
}
