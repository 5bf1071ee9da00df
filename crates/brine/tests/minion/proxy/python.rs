//! Users' proxy modules.

use std::fs;

use brine_testkit::{json, salt_bins, wait_until, write};

use super::{Site, give, text};

const GRAIN_MODULE: &str = r#"
__proxyenabled__ = ["box"]

def asked(proxy=None):
    return {"asked": proxy["box.grains"]()["serial"]}
"#;

#[test]
fn a_device_that_hangs_or_crashes_holds_up_no_other() {
    let mut site = Site::new();
    site.proxy.configure(json!({"proxy_keep_alive_interval": 0.02}));
    let out = site.fleet.path("out");
    for id in ["a-slow", "one", "two"] {
        give(&site.fleet, id, json!({"proxy": {"proxytype": "box", "serial": id, "folder": out}}));
    }
    give(&site.fleet, "unknown", json!({"proxy": {"proxytype": "nothing"}}));
    site.list(&["a-slow", "one", "two", "unknown"]);
    site.fleet.write_state("_grains/asked.py", GRAIN_MODULE);
    let hold = write(out.join("a-slow.hold"), "");
    let mut site = site.with_modules().started(&["one", "two"]);
    let calls = |id: &str| fs::read_to_string(out.join(id)).unwrap_or_default();
    assert_eq!(calls("a-slow"), "");
    fs::remove_file(hold).unwrap();
    site.master.wait_for(&["a-slow"]);

    assert_eq!(
        site.ask("one", &["grains.item", "serial", "asked"]),
        json!({"serial": "one", "asked": "one"})
    );
    let pids = ["one", "two"].map(|id| site.ask(id, &["box.pid"]));
    assert_ne!(pids[0], pids[1]);
    assert!(text(&site.ask("one", &["box.on_host"])).contains("the proxy's own host"));
    assert!(text(&site.ask("unknown", &["test.ping"])).contains("'nothing.init' is not available"));

    assert_eq!(site.master.salt(&["one", "box.crash"]).code, 1);
    assert_eq!(site.ask("one", &["box.serial"]), "one");
    assert!(site.proxy.logs().contains("The Python process of the device 'one' has ended"));
    assert_eq!((calls("one").as_str(), site.ask("two", &["box.pid"])), ("init init ", pids[1].clone()));

    write(out.join("two.dead"), "");
    wait_until("the keep-alive to connect again", || calls("two") == "init shutdown init ");
    give(&site.fleet, "two", json!({"proxy": {"proxytype": "box", "serial": "new", "folder": out}}));
    site.ask("two", &["saltutil.refresh_pillar"]);
    assert_eq!(site.ask("two", &["box.serial"]), "new");
    assert_eq!(calls("two"), "init shutdown init shutdown ");
    assert!(site.proxy.stop().success());
    assert_eq!(calls("new"), "init shutdown ");
}

#[test]
#[ignore = "needs Salt 3007 and NAPALM"]
fn napalms_mock_driver_answers_for_two_devices() {
    let mut site = Site::new();
    let salt = salt_bins().into_iter().find(|bin| bin.to_string_lossy().contains("3007")).unwrap();
    let napalm = std::env::var_os("BRINE_TEST_NAPALM").map_or_else(|| salt.join("../../napalm"), Into::into);
    let script =
        format!("#!/bin/sh\nPYTHONPATH='{}' exec '{}/python' \"$@\"\n", napalm.display(), salt.display());
    let python = write(site.fleet.path("python"), script);
    fs::set_permissions(&python, std::os::unix::fs::PermissionsExt::from_mode(0o755)).unwrap();
    site.proxy
        .configure(json!({"python_interpreter": python, "python_fallback": true, "proxy_keep_alive": false}));
    let ids = ["edge1", "edge2"];
    for id in ids {
        let facts = json!({
            "hostname": id, "fqdn": id, "vendor": "Mock", "model": format!("model-{id}"), "os_version": "1",
            "serial_number": format!("serial-{id}"), "uptime": 1, "interface_list": [],
        });
        // The driver reads the answer to its Nth call from a file that ends in N.
        let folder = site.fleet.path("out").join(id);
        (1..20).for_each(|call| drop(write(folder.join(format!("get_facts.{call}")), facts.to_string())));
        let proxy = json!({
            "proxytype": "napalm", "driver": "mock", "host": "127.0.0.1", "username": "test", "passwd": "test",
            "optional_args": {"path": folder},
        });
        give(&site.fleet, id, json!({"proxy": proxy}));
    }
    site.list(&ids);
    let site = site.started(&ids);
    let facts = site.master.salt(&["edge*", "net.facts"]).json();
    for id in ids {
        assert_eq!(facts[id]["out"]["serial_number"], format!("serial-{id}"), "{facts}");
        assert_eq!(site.ask(id, &["grains.get", "model"]), format!("model-{id}"));
    }
    let made = site.fleet.path("out/made");
    let name = format!("name={}", made.display());
    for words in [&["file.touch", &name][..], &["state.single", "file.touch", &name]] {
        assert!(site.ask("edge1", words).to_string().contains("the proxy's own host"));
    }
    assert!(!made.exists());
}
