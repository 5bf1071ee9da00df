//! `examples/rolling-deploy`, as it is.

use std::fs;
use std::path::Path;
use std::process::Command;

use brine_testkit::{Fleet, Json, Node, Output, json, salt_bins, wait_until, write};

use super::{Bus, watches};

const WEBS: [&str; 3] = ["web1", "web2", "web3"];

/// Gives a node one of the example's files, with the scratch folder in place of `/srv`.
fn install(fleet: &Fleet, node: &Node, example: &Path, role: &str) {
    let text = fs::read_to_string(example).unwrap().replace("/srv/", fleet.path("out/").to_str().unwrap());
    write(node.config_dir().join(format!("{role}.d/deploy.conf")), text);
}

fn deploy(using: impl Fn(Node) -> Node) {
    let (fleet, example) =
        (Fleet::new(), Path::new(env!("CARGO_MANIFEST_DIR")).join("../../examples/rolling-deploy"));
    let script = "cp -r \"$0\" site && cd site && git init -q -b master && git add -A && \
        git -c user.name=A -c user.email=a@b commit -q -m first";
    let mut commit = Command::new("sh");
    commit.args(["-c", script]).arg(example.join("site")).current_dir(fleet.path("out"));
    assert_eq!(Output::of(commit.env("GIT_CONFIG_GLOBAL", "/dev/null")).code, 0);
    let (releases, restarts) = (fleet.path("out/releases"), fleet.path("out/restarts"));
    fs::create_dir(&releases).unwrap();

    let master = using(fleet.master(json!({"user": brine_os::accounts::current_user_name(), "timeout": 60})));
    install(&fleet, &master, &example.join("master.conf"), "master");
    let master = master.started();
    let builder = fleet.minion("builder", &master, json!({}));
    install(&fleet, &builder, &example.join("builder.conf"), "minion");
    let builder = builder.started();
    let release_file = |id: &str| fleet.path(id).join("app/release");
    let _webs = WEBS.map(|id| {
        let restart = format!("echo down >> {0}; sleep 0.2; echo up >> {0}", restarts.display());
        let check = format!("! grep -q broken {}", release_file(id).display());
        let app = json!({"root": fleet.path(id).join("app"), "restart": restart, "check": check});
        fleet.minion(id, &master, json!({"app": app})).started()
    });
    master.wait_for(&["builder", "web1", "web2", "web3"]);
    wait_until("git", || builder.call(&["cp.list_master"]).stdout.contains("reactor/release.sls"));
    wait_until("the beacon", || watches(&builder) == 1);

    let mut bus = Bus::of(&master);
    let mut release = |name: &str| -> (Json, Vec<String>, String) {
        write(&restarts, "");
        write(releases.join(name), "");
        let ended =
            bus.take(name, |tag, data| tag.ends_with("/ret") && data["fun"] == "runner.state.orchestrate");
        let states = ended["return"]["data"]
            .as_object()
            .unwrap_or_else(|| panic!("{ended:#}"))
            .values()
            .next()
            .unwrap();
        let mut running: Vec<_> =
            WEBS.iter().map(|id| fs::read_to_string(release_file(id)).unwrap_or_default()).collect();
        running.sort();
        let result = states["salt_|-roll-out_|-roll-out_|-state"]["result"].clone();
        (result, running, fs::read_to_string(&restarts).unwrap())
    };
    assert_eq!(release("1.0"), (json!(true), vec!["1.0\n".to_owned(); 3], "down\nup\n".repeat(3)));
    let stopped = ["1.0\n", "1.0\n", "broken-1.1\n"].map(String::from).to_vec();
    assert_eq!(release("broken-1.1"), (json!(false), stopped, "down\nup\n".into()));
}

#[test]
fn a_release_rolls_out_one_host_at_a_time_and_a_bad_one_stops_at_the_first() {
    deploy(|master| master);
}

#[test]
#[ignore = "needs Salt"]
fn a_salt_master_gives_the_same_results() {
    let salt = salt_bins().pop().unwrap();
    deploy(|master| master.using(&salt));
}
