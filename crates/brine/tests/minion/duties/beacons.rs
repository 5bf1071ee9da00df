//! Beacons in a running minion.

use std::fs;

use brine_testkit::{Fleet, Json, json, wait_until, write};

use super::{Bus, apply, ask, watches};
use crate::{give_pillar, pair};

fn from(bus: &mut Bus, name: &str) -> Json {
    let start = format!("salt/beacon/node/{name}/");
    bus.take(name, |tag, _| tag.starts_with(&start))
}

#[test]
fn inotify_follows_new_folders_and_replaced_files() {
    let fleet = Fleet::new();
    let (tree, file) = (fleet.path("out/tree"), write(fleet.path("out/file"), ""));
    write(tree.join("old/a"), "");
    let files = json!({
        tree.to_str().unwrap(): {
            "mask": ["create"], "recurse": true, "auto_add": true,
            "exclude": [tree.join("skip"), "*.swp", {"\\d$": {"regex": true}}],
        },
        file.to_str().unwrap(): {"mask": ["modify"]},
    });
    let (master, minion) =
        pair(&fleet, json!({}), json!({"loop_interval": 0.1, "beacons": {"inotify": [{"files": files}]}}));
    wait_until("the watches", || watches(&minion) == 3);
    let mut bus = Bus::of(&master);
    for name in ["skipped", "a.swp", "a1", "old/b", "new/deep/c"] {
        write(tree.join(name), "");
    }
    let made = [
        ("old/b", "IN_CREATE"),
        ("new", "IN_CREATE|IN_ISDIR"),
        ("new/deep", "IN_CREATE|IN_ISDIR"),
        ("new/deep/c", "IN_CREATE"),
    ];
    for (name, change) in made {
        let path = tree.join(name);
        let tag = format!("salt/beacon/node/inotify/{}", path.parent().unwrap().display());
        let data = bus.take(name, |found, data| found == tag && data["path"] == json!(path));
        assert_eq!((&data["change"], &data["id"]), (&json!(change), &json!("node")));
    }
    let others = bus.heard.iter().filter(|(tag, _)| tag.starts_with("salt/beacon"));
    assert!(others.clone().all(|(_, data)| data["path"].as_str().unwrap().contains("/new")), "{others:?}");

    fs::rename(write(fleet.path("out/draft"), ""), &file).unwrap();
    bus.take("the end of the watch", |_, data| data["change"] == "IN_IGNORED");
    fs::write(&file, "changed").unwrap();
    assert_eq!(bus.take("the change", |_, data| data["change"] == "IN_MODIFY")["path"], json!(file));
    ask(&master, &["beacons.disable"]);
    wait_until("the watches to go", || watches(&minion) == 0);
}

#[test]
fn gauges_speak_past_their_thresholds_only() {
    let fleet = Fleet::new();
    let once = json!({"run_once": true});
    let beacons = json!({
        "calm": [{"beacon_module": "memusage"}, {"percent": "101%"}],
        "roomy": [{"beacon_module": "diskusage"}, {"/": 101}],
        "usual": [{"beacon_module": "load"}, {"averages": {"1m": [0, 1e6]}}],
        "off": [{"beacon_module": "memusage"}, {"percent": 0}, {"enabled": false}],
        "broken": [{"beacon_module": "memusage"}],
        "memusage": [{"percent": "0%"}, once], "diskusage": [{"/": "0%"}, once],
        "load": [{"averages": {"5m": [1e6, 2e6]}}, {"onchangeonly": true}],
        "status": [{"loadavg": ["1-min"]}, {"interval": 0.2}],
    });
    give_pillar(&fleet, &json!({"beacons": beacons}).to_string());
    let master = fleet.master(json!({})).started();
    let mut bus = Bus::of(&master);
    let minion = fleet.minion("node", &master, json!({"loop_interval": 0.1})).started();
    assert!(from(&mut bus, "memusage")["memusage"].as_f64().is_some_and(|used| used > 0.0 && used < 100.0));
    assert_eq!(from(&mut bus, "diskusage")["mount"], "/");
    assert!(from(&mut bus, "load")["15m"].is_f64());
    for _ in 0..3 {
        assert!(from(&mut bus, "status")["data"]["loadavg"]["1-min"].is_f64());
    }
    assert_eq!(bus.heard.iter().find(|(tag, _)| tag.starts_with("salt/beacon")), None);
    assert!(
        minion
            .logs()
            .contains("Ignoring the beacon broken: Configuration for memusage beacon requires percent.")
    );
    let refusal = ask(&master, &["beacons.delete", "load"]);
    assert_eq!(refusal["comment"], "Cannot delete beacon item load, it is configured in pillar.");
    assert_eq!(ask(&master, &["saltutil.refresh_beacons"]), true);
    from(&mut bus, "memusage");
}

#[test]
fn states_manage_beacons_and_those_in_python_keep_their_context() {
    let fleet = Fleet::new();
    let running = fleet.path("out/running");
    let status = format!("import os\ndef status(name):\n    return os.path.exists({running:?})");
    fleet.write_state("_modules/service.py", status);
    fleet.write_state(
        "_beacons/count.py",
        "def validate(config):\n    return 'step' in config[0], 'It needs a step'\n\
         def beacon(config):\n    __context__['n'] = __context__.get('n', 0) + config[0]['step']\n    \
         return [{'tag': config[-1]['_beacon_name'], 'n': __context__['n']}] if __context__['n'] == 6 else []",
    );
    let (master, minion) = pair(&fleet, json!({}), json!({"loop_interval": 0.2}));
    let mut bus = Bus::of(&master);
    ask(&master, &["saltutil.sync_all"]);
    let say = |words: &[&str]| ask(&master, words)["comment"].clone();
    assert_eq!(
        say(&["beacons.add", "count", "[{a: 1}]"]),
        "Beacon count configuration invalid, not adding.\nIt needs a step"
    );
    assert!(
        say(&["beacons.add", "none", "[]"])
            .as_str()
            .unwrap()
            .starts_with("Beacon \"none\" is not available.")
    );
    assert!(
        ask(&master, &["beacons.list_available"])
            .as_str()
            .unwrap()
            .starts_with("beacons:\n- count\n- diskusage\n")
    );

    let state = |step| {
        format!(
            "count: {{beacon.present: [{{step: {step}}}]}}\n\
             service: {{beacon.present: [{{save: true}}, {{services: {{web: {{onchangeonly: true}}}}}}]}}"
        )
    };
    fleet.write_state("add.sls", state(7));
    assert_eq!(apply(&master, &["add", "test=True"])[0], "Beacon: count would be added.");
    assert_eq!(
        apply(&master, &["add"]),
        ["Adding count to beacons", "Adding service to beacons\nBeacon service saved"]
    );
    assert!(
        fs::read_to_string(minion.config_dir().join("minion.d/beacons.conf"))
            .unwrap()
            .contains("onchangeonly: true")
    );
    assert_eq!(from(&mut bus, "service")["web"], json!({"running": false}));
    write(&running, "");
    assert_eq!(from(&mut bus, "service")["web"], json!({"running": true}));

    fleet.write_state(
        "remove.sls",
        "a: {beacon.disabled: [{name: count}]}\ncount: beacon.absent\nservice: beacon.absent",
    );
    assert_eq!(
        apply(&master, &["remove"]),
        ["Disabled beacon count.", "Removed count from beacons", "Removed service from beacons"]
    );
    fleet.write_state("add.sls", state(2));
    apply(&master, &["add"]);
    assert_eq!(bus.take("the third look", |tag, _| tag == "salt/beacon/node/count/count")["n"], 6);
    fleet.write_state("add.sls", state(3));
    assert_eq!(
        apply(&master, &["add"]),
        ["Modifying count in beacons", "Job service in correct state\nBeacon service saved"]
    );
    assert_eq!(say(&["beacons.reset"]), "Beacon configuration reset.");
    assert_eq!(ask(&master, &["beacons.list", "return_yaml=False"]), json!({}));
}

const PACKAGES: &str = r#"
import json

def _table(name):
    with open(__opts__["packages"]) as file:
        return json.load(file)[name]

def version(name):
    open(__opts__["packages"] + ".read", "w").close()
    return _table(name)[0]

def latest_version(name, refresh):
    return _table(name)[1]
"#;

#[test]
fn a_state_with_beacon_has_its_subject_watched() {
    let fleet = Fleet::new();
    let (file, packages) =
        (fleet.path("out/file"), write(fleet.path("out/packages"), r#"{"vim": ["1", ""]}"#));
    let data = json!({"beacon_data": {"interval": 0.1, "mask": ["modify"]}});
    let managed = json!({"file.managed": [{"name": file}, {"contents": "a"}, {"beacon": true}, data]});
    fleet.write_state("watched.sls", json!({"file": managed}).to_string());
    fleet.write_state("_modules/pkg.py", PACKAGES);
    let (master, minion) = pair(&fleet, json!({}), json!({"loop_interval": 0.1, "packages": packages}));
    let (name, mut bus) = (format!("beacon_inotify_{}", file.display()), Bus::of(&master));
    assert_eq!(apply(&master, &["watched"])[1], format!("Adding {name} to beacons"));
    let again = master.salt(&["node", "state.apply", "watched"]).states().remove(1);
    assert_eq!([&again["name"], &again["comment"]], [&name, &format!("Job {name} in correct state")]);
    wait_until("the watch", || watches(&minion) == 1);
    fs::write(&file, "changed").unwrap();
    assert_eq!(from(&mut bus, &name)["change"], "IN_MODIFY");
    assert_eq!(minion.logs(), "");

    let follow_up = |state: &str, function: &str, name: &str| {
        let words =
            ["node", "state.single", state, name, function, "beacon=True", "beacon_data={interval: 0.1}"];
        master.salt(&words).states()[0]["comment"].clone()
    };
    assert_eq!(
        follow_up("file.mod_beacon", "sfun=absent", "/a"),
        "file.absent does not work with the beacon state function"
    );
    ask(&master, &["saltutil.sync_modules"]);
    assert_eq!(follow_up("pkg.mod_beacon", "sfun=installed", "vim"), "Adding beacon_pkg_vim to beacons");
    // The second reading shows that the first look is over.
    for _ in 0..2 {
        wait_until("a look", || fs::remove_file(fleet.path("out/packages.read")).is_ok());
    }
    fs::rename(write(fleet.path("out/draft"), r#"{"vim": ["1", "2"]}"#), &packages).unwrap();
    let event = from(&mut bus, "beacon_pkg_vim");
    assert_eq!([&event["pkg"], &event["status"], &event["version"]], ["vim", "upgrade", "2"]);

    follow_up("service.mod_beacon", "sfun=running", "missing");
    let listed = ask(&master, &["beacons.list", "return_yaml=False"]);
    assert_eq!(
        listed["beacon_service_missing"][0],
        json!({"services": {"missing": {"onchangeonly": true, "delay": 0, "emitatstartup": false, "uncleanshutdown": null}}})
    );
}
