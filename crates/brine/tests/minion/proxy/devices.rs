//! Dummy devices: their configuration, the guard of the host, failures, and changes of `ids`.

use std::fs;

use brine_testkit::{Fleet, json, wait_until, write};

use super::{Site, give, text};

#[test]
fn a_lone_proxy_has_its_own_files_grains_and_dummy_device() {
    let fleet = Fleet::new();
    let master = fleet.master(json!({})).started();
    let mut proxy = fleet.proxy("switch", &master, json!({"proxy": {"proxytype": "dummy"}}));
    write(proxy.config_dir().join("minion"), "grains: {from: minion}");
    write(proxy.config_dir().join("proxy.d/all.conf"), "shared: 1");
    write(proxy.config_dir().join("proxy.d/switch/own.conf"), "grains: {rack: 4}");
    write(proxy.config_dir().join("proxy.d/other/own.conf"), "shared: 2");
    proxy.start();
    master.wait_for(&["switch"]);
    let ask = |words: &[&str]| master.salt(&[&["switch"], words].concat()).local();

    assert_eq!(ask(&["config.get", "shared"]), 1);
    assert!(text(&ask(&["config.get", "extension_modules"])).ends_with("/proxy/extmods/switch"));
    assert!(text(&ask(&["config.get", "cachedir"])).ends_with("/var/cache/salt/proxy/switch"));
    assert_eq!(
        ask(&["grains.item", "os", "rack", "from", "dummy_grain_1", "ipv4"]),
        json!({"os": "proxy", "rack": 4, "from": "", "dummy_grain_1": "one", "ipv4": ""})
    );
    assert_eq!(master.salt(&["-G", "dummy_grain_2:two", "test.ping"]).local(), true);
    assert_eq!(ask(&["pkg.install", "vim"]), json!({"vim": "1.0"}));
    assert_eq!(ask(&["pkg.upgrade"])["redbull"], json!({"old": "999.99", "new": "1000.99"}));
    assert_eq!(ask(&["service.list"]), json!(["apache", "ntp", "samba"]));
    assert_eq!(ask(&["service.status", "samba"]), false);
    assert_eq!(ask(&["service.start", "samba"]), "running");
    assert_eq!(ask(&["service.status", "samba"]), true);
    assert_eq!(proxy.call(&["--proxyid=switch", "pkg.version", "vim"]).local(), "2.0");
    assert!(proxy.stop().success());
    assert!(proxy.run("salt-proxy", &[]).stderr.contains("--proxyid"));
}

#[test]
fn nothing_aimed_at_a_device_acts_on_the_host() {
    let site = Site::new();
    site.dummies(&["plain", "trusted"]);
    write(site.proxy.config_dir().join("proxy.d/trusted/own.conf"), "proxy_host_functions: [file.touch]");
    let site = site.started(&["plain", "trusted"]);
    let (made, there) = (site.fleet.path("out/made"), site.fleet.path("out"));
    let (path, there) = (made.to_str().unwrap(), there.display());
    let states = [
        format!("file: {{file.touch: [name: {path}]}}"),
        format!("cmd: {{cmd.run: [name: touch {path}]}}"),
        format!("module: {{module.run: [file.touch: [{path}]]}}"),
        format!("onlyif: {{test.nop: [onlyif: touch {path}]}}"),
        format!("check: {{test.nop: [check_cmd: [touch {path}]]}}"),
        format!("creates: {{test.nop: [creates: {there}]}}"),
    ];
    site.fleet.write_state("host.sls", states.join("\n"));
    site.fleet.write_state("template.sls", format!("{{% do salt['file.touch']('{path}') %}}"));
    site.fleet
        .write_state("slot.sls", format!("a: {{test.nop: [name: '__slot__:salt:file.touch({path})']}}"));

    let refusal = "it would act on the proxy's own host";
    assert!(text(&site.ask("plain", &["file.touch", path])).contains(refusal));
    assert!(text(&site.ask("plain", &["saltutil.regen_keys"])).contains(refusal));
    let local = format!("localconfig={}", write(site.fleet.path("out/local"), "proxyid: null").display());
    for words in [&["plain", "state.apply", "host"][..], &["plain", "state.apply", "host", &local]] {
        let run = site.master.salt(words);
        assert!(run.states().iter().all(|state| state["result"] == false), "{run:#?}");
        assert!(text(&run.states()[0]["comment"]).contains(refusal), "{run:#?}");
    }
    assert_ne!(site.master.salt(&["plain", "state.apply", "template"]).code, 0);
    site.ask("plain", &["state.apply", "slot"]);
    assert!(!made.exists());
    assert_eq!(site.ask("trusted", &["file.touch", path]), true);
    assert!(made.exists());
}

#[test]
fn devices_come_go_and_recover_on_a_refresh() {
    let site = Site::new();
    site.dummies(&["kept", "leaving", "late"]);
    give(&site.fleet, "broken", json!({"proxy": {"proxytype": "dummy", "raise_minion_error": true}}));
    give(&site.fleet, "bare", json!({}));
    site.list(&["broken", "bare", "../bad", "kept", "leaving"]);
    let site = site.started(&["kept", "leaving"]);
    wait_until("a second attempt", || {
        site.proxy
            .logs()
            .contains("The device 'broken' is not connected: Raising A MinionError. (next attempt in 2 s)")
    });
    let failed = site.master.salt(&["broken", "test.ping"]);
    assert_eq!(failed.local(), "ERROR: The device 'broken' is not connected: Raising A MinionError.");
    assert_eq!(failed.code, 1);
    assert!(text(&site.ask("bare", &["test.ping"])).contains("No proxy key"));
    site.dummies(&["broken"]);
    site.ask("broken", &["saltutil.refresh_pillar"]);
    assert_eq!(site.ask("broken", &["test.ping"]), true);

    site.ask("kept", &["grains.setval", "mine", "1"]);
    site.ask("kept", &["pkg.install", "vim"]);
    assert_eq!(site.ask("leaving", &["pkg.list_pkgs"]).get("vim"), None);
    site.ask("leaving", &["saltutil.refresh_grains"]);
    assert_eq!(site.ask("leaving", &["grains.get", "mine"]), "");
    assert!(
        fs::read_to_string(site.proxy.config_dir().join("proxy.d/kept/grains")).unwrap().contains("mine")
    );

    site.fleet.write_pillar("control.sls", "{{ unclosed");
    site.ask("control", &["saltutil.refresh_pillar"]);
    assert_eq!(site.ask("leaving", &["test.ping"]), true);
    for (ids, up) in [
        (["kept", "late"], ["control", "kept", "late"]),
        (["kept", "leaving"], ["control", "kept", "leaving"]),
    ] {
        site.list(&ids);
        site.ask("control", &["saltutil.refresh_pillar"]);
        wait_until("the new set of devices", || site.master.runner(&["manage.up"]).json() == json!(up));
        site.master.wait_for(&ids);
    }
}

#[test]
fn a_dummy_device_has_pkg_and_service_states() {
    let site = Site::new();
    site.dummies(&["one"]);
    site.fleet.write_state(
        "site.sls",
        "new: {pkg.installed: [pkgs: [vim, apache, tinc: '2.0']]}
old: {pkg.removed: [name: redbull]}
samba: service.running
ntp: {service.running: [enable: True, watch: [pkg: new]]}
apache: service.dead",
    );
    let site = site.started(&["one"]);
    let comments = |more: &[&str]| -> Vec<_> {
        let run = site.master.salt(&[&["one", "state.apply", "site"], more].concat());
        run.states().iter().map(|state| text(&state["comment"]).to_owned()).collect()
    };
    assert_eq!(
        comments(&["test=True"])[1..3],
        ["The following packages will be removed: redbull.", "Service samba is set to start"]
    );
    assert_eq!(
        comments(&[]),
        [
            "The following packages were installed/updated: vim, tinc",
            "All targeted packages were removed.",
            "Started service samba",
            "Service restarted",
            "Service apache was killed"
        ]
    );
    assert_eq!(
        comments(&[]),
        [
            "All specified packages are already installed",
            "All specified packages are already absent",
            "The service samba is already running",
            "Enable is not available on this minion, service ntp is in the desired state",
            "The service apache is already dead"
        ]
    );
    assert_eq!(site.ask("one", &["pkg.installed", "tinc", "version='2.0'"]), true);
    assert_eq!(site.ask("one", &["status.proxy_reconnect", "dummy"]), false);
    for (words, why) in
        [(["name=cron", "enable=True"], "is not available"), (["name=ntp", "unmask=True"], "'unmask'")]
    {
        let run = site.master.salt(&[&["one", "state.single", "service.running"], &words[..]].concat());
        assert!(run.code != 0 && text(&run.states()[0]["comment"]).contains(why), "{run:#?}");
    }
}

#[test]
fn pillar_is_merged_into_the_options_of_the_devices_that_ask() {
    let site = Site::new();
    site.list(&["merging", "plain"]);
    let pillar = json!({
        "proxy": {"proxytype": "dummy"}, "site": {"racks": [2]}, "mine_interval": 7, "failhard": [],
        "jinja_env": "secret", "id": "other", "proxyid": null, "master": "127.0.0.2", "proxy_host_functions": ["*"],
    });
    ["merging", "plain"].iter().for_each(|id| give(&site.fleet, id, pillar.clone()));
    write(
        site.proxy.config_dir().join("proxy.d/merging/own.conf"),
        "{proxy_merge_pillar_in_opts: True, proxy_deep_merge_pillar_in_opts: True, site: {racks: [1], town: a}}",
    );
    let template = "#!jinja|yaml\n{{ [opts.get('site'), opts.mine_interval, opts.id, opts.master] | json }}";
    site.fleet.write_state("opts.sls", template);
    let site = site.started(&["merging", "plain"]);
    let seen = |id| site.ask(id, &["slsutil.renderer", "salt://opts.sls"]);
    assert_eq!(seen("merging"), json!([{"racks": [1, 2], "town": "a"}, 7, "merging", "127.0.0.1"]));
    assert_eq!(seen("plain"), json!([null, 7, "plain", "127.0.0.1"]));
    assert!(text(&site.ask("merging", &["cmd.run", "true"])).contains("the proxy's own host"));
    let logs = site.proxy.logs();
    assert!(logs.contains("'jinja_env' in the pillar of 'merging'") && !logs.contains("secret"), "{logs}");

    give(&site.fleet, "merging", json!({"proxy": {"proxytype": "dummy"}}));
    site.ask("merging", &["saltutil.refresh_pillar"]);
    assert_eq!(seen("merging"), json!([{"racks": [1], "town": "a"}, 60, "merging", "127.0.0.1"]));
}
