use std::fs;

use brine_testkit::{Fleet, json, wait_for, wait_until};
use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;

#[test]
fn a_daemon_goes_into_the_background_and_runs_only_once() {
    let fleet = Fleet::new();
    let master = fleet.master(json!({}));
    let pid_file = master.root.join("var/run/salt-master.pid");
    assert_eq!(master.run("salt-master", &["--daemon"]).code, 0);
    let pid = wait_for("the pid file", || fs::read_to_string(&pid_file).ok()?.parse().ok());
    wait_until("the master to answer", || master.runner(&["manage.present"]).code == 0);
    let second = master.run("salt-master", &[]);
    kill(Pid::from_raw(pid), Signal::SIGTERM).unwrap();
    assert_eq!(second.code, 1);
    assert!(second.stderr.contains("already running"), "{second:?}");
    wait_until("the pid file to go", || !pid_file.exists());
}

#[test]
fn daemons_tell_systemd_that_they_are_ready_and_outlive_a_hangup() {
    let fleet = Fleet::new();
    let systemd = std::os::unix::net::UnixDatagram::bind(fleet.path("out/notify")).unwrap();
    systemd.set_read_timeout(Some(brine_testkit::PATIENCE)).unwrap();
    for (node, tool) in
        [(fleet.master(json!({})), "salt-master"), (fleet.masterless(json!({})), "salt-minion")]
    {
        let mut daemon = node.command(tool).env("NOTIFY_SOCKET", fleet.path("out/notify")).spawn().unwrap();
        let mut said = [0; 7];
        let heard = systemd.recv(&mut said);
        for signal in [Signal::SIGHUP, Signal::SIGTERM] {
            kill(Pid::from_raw(daemon.id() as i32), signal).unwrap();
        }
        assert!(daemon.wait().unwrap().success(), "{tool}");
        assert_eq!((heard.unwrap(), &said), (7, b"READY=1"));
    }
}

#[test]
fn a_broken_configuration_names_its_line() {
    let fleet = Fleet::new();
    let master = fleet.master(json!({}));
    brine_testkit::write(master.config_dir().join("master.d/ports.conf"), "# ports\nret_port: many\n");
    let output = master.run("salt-master", &[]);
    assert_eq!(output.code, 64);
    assert!(output.stderr.contains("ports.conf, line 2") && output.stderr.contains("ret_port"), "{output:?}");
}

#[test]
fn an_access_option_that_is_not_implemented_stops_the_daemon() {
    let fleet = Fleet::new();
    let output = fleet.master(json!({"ssl": {"cert_reqs": "CERT_REQUIRED"}})).run("salt-master", &[]);
    assert_eq!(output.code, 64);
    assert!(output.stderr.contains("'ssl' is not implemented"), "{output:?}");
}

#[test]
fn the_log_has_salts_layout_and_may_go_to_syslog() {
    let fleet = Fleet::new();
    let syslog = std::os::unix::net::UnixDatagram::bind(fleet.path("out/log")).unwrap();
    let address = format!("file://{}/LOG_DAEMON", fleet.path("out/log").display());
    let minion = fleet.masterless(json!({"log_file": address, "log_fmt_logfile": "salt: %(message)s"}));
    assert_eq!(minion.call(&["log.error", "ahoy"]).stderr, "[ERROR   ] ahoy\n");
    let mut packet = [0; 64];
    syslog.set_nonblocking(true).unwrap();
    let length = syslog.recv(&mut packet).unwrap();
    assert_eq!(&packet[..length], b"<27>salt: ahoy\0");
}

#[test]
#[ignore = "needs root"]
fn root_hands_over_to_the_configured_user() {
    use std::os::unix::fs::{MetadataExt, PermissionsExt};
    let fleet = Fleet::new();
    fs::set_permissions(fleet.path(""), fs::Permissions::from_mode(0o755)).unwrap();
    let master = fleet.master(json!({"user": "nobody"})).started();
    let _minion = fleet.minion("web1", &master, json!({})).started();
    master.wait_for(&["web1"]);
    let nobody = nix::unistd::User::from_name("nobody").unwrap().unwrap().uid.as_raw();
    assert_eq!(master.pki_dir().join("minions/web1").metadata().unwrap().uid(), nobody);
}
