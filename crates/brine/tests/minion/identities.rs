//! Many identities in one process.

use std::fs;
use std::path::Path;
use std::process::{Child, Command, Stdio};

use brine_config::Role;
use brine_testkit::{Fleet, json, wait_until};
use brine_value::dict;

use crate::{INNER, again};

const IDENTITIES: usize = 30;

struct Running(Child);

impl Drop for Running {
    fn drop(&mut self) {
        _ = self.0.kill();
        _ = self.0.wait();
    }
}

fn serve(config: &Path) {
    let options = (0..IDENTITIES).map(|number| {
        let cachedir = config.join(format!("cache{number}")).display().to_string();
        let own = dict! { "id" => format!("device{number}"), "cachedir" => cachedir };
        brine_config::load(Role::Minion, Some(config), &own).unwrap()
    });
    brine_minion::serve_all(options.collect(), || {}).unwrap();
}

#[test]
fn an_idle_identity_holds_no_thread() {
    if let Some(config) = std::env::var_os(INNER) {
        return serve(Path::new(&config));
    }
    let fleet = Fleet::new();
    let master = fleet.master(json!({})).started();
    let host = fleet.minion("device0", &master, json!({}));
    // Makes the key pair that they all share.
    assert_eq!(host.call(&["test.ping"]).local(), true);
    let mut command = Command::new("env");
    let daemon = Running(
        again(&mut command, host.config_dir().to_str().unwrap()).stdout(Stdio::null()).spawn().unwrap(),
    );
    wait_until("all to be up", || {
        master.runner(&["manage.up"]).json().as_array().unwrap().len() == IDENTITIES
    });
    let ids = master.salt(&["*", "grains.get", "id"]).json();
    assert_eq!(ids.as_object().unwrap().iter().filter(|(id, grain)| *grain == *id).count(), IDENTITIES);
    // The daemon's own, and the test harness's.
    wait_until("the threads to end", || {
        fs::read_dir(format!("/proc/{}/task", daemon.0.id())).unwrap().count() <= 2
    });
}
