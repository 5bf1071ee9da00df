//! Each release of Salt's Python client and event listener, on the host of Brine's daemons.

use std::process::Command;

use brine_testkit::{Fleet, Json, Output, json, salt_bins};

#[test]
#[ignore = "needs Salt"]
fn salts_local_client_and_listener_work() {
    let fleet = Fleet::new();
    let user = brine_os::accounts::current_user_name();
    let master = fleet.master(json!({"user": user})).started();
    let minion = fleet.minion("web", &master, json!({"user": user, "grains": {"role": "front"}})).started();
    master.wait_for(&["web"]);
    let expected = json!({
        "cmd": [1], "compound": {"web": {"test.ping": true, "test.echo": "x"}}, "retcode": 1,
        "slow": {"web": true}, "iter": [true], "batch": ["y"], "nobody": {},
        "new": ["web"], "ret": "later", "cached": "later", "sent": 80, "fired": 81, "own": 82, "passed": 83,
    });
    for bin in salt_bins() {
        let mut python = Command::new(bin.join("python"));
        python.args(["-c", include_str!("salt_client.py")]);
        let output = Output::of(
            python.arg(master.config_dir().join("master")).arg(minion.config_dir().join("minion")),
        );
        let seen = output.stdout.lines().last().and_then(|line| line.parse::<Json>().ok());
        assert_eq!(seen.as_ref(), Some(&expected), "{}: {output:#?}", bin.display());
    }
    assert_eq!(master.logs(), "");
}
