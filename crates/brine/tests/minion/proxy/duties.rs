//! Each device's own schedule, beacons, mine, events and state lock.

use std::fs;

use brine_testkit::{Json, json, wait_until, write};

use super::{Site, give, text};
use crate::duties::Bus;

const BEACON: &str = r#"
def beacon(config):
    return [{"serial": __proxy__["box.grains"]()["serial"]}]
"#;

fn with_duties(site: &Site, id: &str) {
    let pillar = json!({
        "proxy": {"proxytype": "box", "serial": id, "folder": site.fleet.path("out")},
        "schedule": {"first": {"function": "box.serial", "hours": 1}},
        "beacons": {"serial": [{"run_once": true}]},
        "mine_functions": {"box.serial": []},
    });
    give(&site.fleet, id, pillar);
}

#[test]
fn duties_wait_for_the_device_and_are_its_own() {
    let mut site = Site::new();
    let ids = ["early", "late"];
    ids.iter().for_each(|id| with_duties(&site, id));
    site.list(&ids);
    site.fleet.write_state("_beacons/serial.py", BEACON);
    site.fleet.write_state("start.sls", "a: {test.nop: [name: '{{ salt['box.serial']() }}']}");
    site.proxy.configure(json!({"proxy_keep_alive": false}));
    write(site.proxy.config_dir().join("proxy.d/late/own.conf"), "{startup_states: sls, sls_list: [start]}");
    // Without its folder, the device's `init` fails.
    let away = site.fleet.path("out/away");
    let late = fs::read_to_string(site.fleet.path("pillar/late.sls")).unwrap().replace("/out", "/out/away");
    site.fleet.write_pillar("late.sls", late);
    let mut bus = Bus::of(&site.master);
    let mut site = site.with_modules().started(&["early"]);
    wait_until("a failed attempt", || site.proxy.logs().contains("The device 'late' is not connected"));
    assert_eq!(site.ask("late", &["schedule.job_status", "first"]), json!({}));
    fs::create_dir(&away).unwrap();
    assert_eq!(site.ask("late", &["status.proxy_reconnect", "box"]), true);

    let returned = |bus: &mut Bus, id: &str, function: &str| {
        bus.take(function, |tag, data| tag.ends_with(&format!("/ret/{id}")) && data["fun"] == function)
    };
    for id in ids {
        assert_eq!(returned(&mut bus, id, "box.serial")["return"], id);
        assert_eq!(bus.take("a beacon", |tag, _| tag == format!("salt/beacon/{id}/serial/"))["serial"], id);
        site.ask(id, &["event.send", "greeting", &format!("from={id}")]);
        let event = bus.take("an event", |tag, _| tag == "greeting");
        assert_eq!([&event["id"], &event["data"]["from"]], [id, id]);
    }
    assert!(returned(&mut bus, "late", "state.sls")["return"].to_string().contains("test_|-a_|-late_|-nop"));
    let both = json!({"early": "early", "late": "late"});
    wait_until("the mine", || site.ask("early", &["mine.get", "*", "box.serial"]) == both);

    write(away.join("late.dead"), "");
    let rebooting = write(away.join("late.rebooting"), "");
    let calls = || {
        assert_eq!(site.ask("late", &["status.proxy_reconnect", "box"]), true);
        fs::read_to_string(away.join("late")).unwrap()
    };
    assert_eq!(calls(), "init ");
    fs::remove_file(rebooting).unwrap();
    assert_eq!(calls(), "init shutdown init ");

    site.ask("early", &["schedule.add", "added", "function=test.ping", "hours=1"]);
    site.ask("early", &["beacons.add", "memusage", "[{percent: 100%}]"]);
    site.ask("early", &["beacons.save"]);
    assert!(site.proxy.stop().success());
    let site = site.started(&ids);
    for (id, has) in [("early", true), ("late", false), ("control", false)] {
        assert_eq!(site.ask(id, &["schedule.list"]).to_string().contains("added"), has, "{id}");
        assert_eq!(site.ask(id, &["beacons.list"]).to_string().contains("memusage"), has, "{id}");
    }
}

#[test]
fn a_state_run_locks_its_own_device_only() {
    let site = Site::new();
    site.dummies(&["busy", "free"]);
    site.fleet.write_state("long.sls", "wait: {module.run: [test.sleep: [600]]}");
    let site = site.started(&["busy", "free"]);
    site.master.run("salt", &["--async", "busy", "state.apply", "long", "queue=True"]);
    let short = |id| site.ask(id, &["state.single", "test.nop", "short"]);
    wait_until("the lock", || short("busy").to_string().contains("is running as PID"));
    assert_eq!(short("free")["test_|-short_|-short_|-nop"]["result"], true);
    assert_eq!(site.ask("free", &["saltutil.running"]), json!([]));
    site.ask("free", &["saltutil.kill_all_jobs"]);
    let running: Json = site.ask("busy", &["saltutil.running"]);
    assert_eq!(text(&running[0]["fun"]), "state.apply");
}

#[test]
fn more_slow_devices_than_shared_threads_hold_up_no_other() {
    let site = Site::new();
    let names: Vec<_> = (0..66).map(|number| format!("slow-{number}")).collect();
    let mut ids: Vec<_> = names.iter().map(String::as_str).collect();
    let pillar = json!({"proxy": {"proxytype": "dummy"}, "mine_functions": {"test.sleep": [600]}});
    ids.iter().for_each(|id| give(&site.fleet, id, pillar.clone()));
    site.list(&ids);
    let site = site.started(&ids);
    give(&site.fleet, "quick", json!({"proxy": {"proxytype": "dummy"}}));
    ids.push("quick");
    site.list(&ids);
    site.ask("control", &["saltutil.refresh_pillar"]);
    site.master.wait_for(&["quick"]);
}
