//! Proxy minions, and the devices of a deltaproxy.

mod devices;
mod duties;
mod isolation;
mod python;
mod ssh;

use brine_testkit::{Fleet, Json, Node, json};

/// Keeps its connection in a global, as real ones do, and notes its calls in a file.
const PROXY_MODULE: &str = r#"
import os, time
__proxyenabled__ = ["box"]
DETAILS = {}

def _path(suffix=""):
    return os.path.join(DETAILS["folder"], DETAILS["serial"] + suffix)

def _note(word):
    with open(_path(), "a") as file:
        file.write(word + " ")

def init(opts):
    DETAILS.update(opts["proxy"])
    while os.path.exists(_path(".hold")):
        time.sleep(0.05)
    _note("init")

def alive(opts):
    return not os.path.exists(_path(".dead")) or os.remove(_path(".dead"))

def get_reboot_active():
    return os.path.exists(_path(".rebooting"))

def ping():
    return bool(DETAILS)

def grains():
    return {"serial": DETAILS["serial"]}

def shutdown(opts):
    _note("shutdown")
    DETAILS.clear()
"#;

const EXECUTION_MODULE: &str = r#"
import os

def serial():
    return __proxy__["box.grains"]()["serial"]

def pid():
    return os.getpid()

def on_host():
    return __salt__["cmd.run"]("true")

def crash():
    os._exit(3)
"#;

/// A master, and a deltaproxy named `control`. Each id has the pillar file of its name.
struct Site {
    proxy: Node,
    master: Node,
    fleet: Fleet,
}

impl Site {
    fn new() -> Self {
        let fleet = Fleet::new();
        fleet.write_pillar("top.sls", "base: {'*': ['{{ grains.id }}']}");
        let master = fleet.master(json!({})).started();
        let proxy = fleet.proxy("control", &master, json!({"metaproxy": "deltaproxy"}));
        Self { proxy, master, fleet }
    }

    fn list(&self, ids: &[&str]) {
        let proxy = json!({"proxytype": "deltaproxy", "ids": ids, "parallel_startup": ids.len() > 10});
        give(&self.fleet, "control", json!({"proxy": proxy}));
    }

    fn dummies(&self, ids: &[&str]) {
        ids.iter().for_each(|id| give(&self.fleet, id, json!({"proxy": {"proxytype": "dummy"}})));
        self.list(ids);
    }

    fn with_modules(mut self) -> Self {
        self.fleet.write_state("_proxy/box.py", PROXY_MODULE);
        self.fleet.write_state("_modules/box.py", EXECUTION_MODULE);
        self.proxy.configure(json!({"python_fallback": false}));
        self
    }

    fn started(mut self, ids: &[&str]) -> Self {
        self.proxy.start();
        self.master.wait_for(ids);
        self
    }

    fn ask(&self, id: &str, words: &[&str]) -> Json {
        self.master.salt(&[&[id], words].concat()).local()
    }
}

fn give(fleet: &Fleet, id: &str, pillar: Json) {
    fleet.write_pillar(&format!("{id}.sls"), format!("#!json\n{pillar}"));
}

fn text(value: &Json) -> &str {
    value.as_str().unwrap_or_else(|| panic!("expected text: {value}"))
}
