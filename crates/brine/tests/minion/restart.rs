//! Jobs that restart the minion that runs them.

use std::fs;

use brine_testkit::{Fleet, Node, json, wait_until, write};

use crate::jobs::start;
use crate::plain_pair;
use crate::signals::result;

/// A command that asks the test to restart the minion, and waits for that as `systemctl restart` does.
fn restart_command(fleet: &Fleet) -> String {
    let script = "cd $(dirname $0); touch asked; for n in $(seq 2000); do rm done && exit; sleep 0.05; done";
    format!("sh {} restart salt-minion", write(fleet.path("out/manager"), script).display())
}

/// Plays the service manager, and runs `meanwhile` once the new daemon answers.
fn restart(fleet: &Fleet, master: &Node, minion: &mut Node, meanwhile: impl FnOnce()) {
    wait_until("the job to ask", || fs::remove_file(fleet.path("out/asked")).is_ok());
    assert!(minion.stop().success());
    minion.start();
    master.wait_for(&["node"]);
    meanwhile();
    write(fleet.path("out/done"), "");
}

#[test]
fn a_job_that_restarts_the_minion_goes_on_and_returns() {
    let fleet = Fleet::new();
    let log = fleet.path("out/log");
    let note = |word| json!({"cmd.run": [{"name": format!("echo {word} >> {}", log.display())}]});
    let states = json!({"a": note("before"), "b": {"cmd.run": [{"name": restart_command(&fleet)}]}, "c": note("after")});
    fleet.write_state("upgrade.sls", states.to_string());
    let (master, mut minion) = plain_pair(&fleet);

    let jid = start(&master, &["state.apply", "upgrade"]);
    restart(&fleet, &master, &mut minion, || {
        assert_eq!(master.salt(&["node", "saltutil.find_job", &jid]).local()["fun"], "state.apply");
        assert!(master.salt(&["node", "state.apply", "upgrade"]).stdout.contains("is running as PID"));
    });
    let ended = result(&master, &jid);
    assert_eq!((&ended["retcode"], ended["return"].as_object().map(|all| all.len())), (&json!(0), Some(3)));
    assert_eq!(fs::read_to_string(log).unwrap(), "before\nafter\n");

    let command = format!("{} 2>/dev/null; echo back", restart_command(&fleet));
    let waited = std::thread::scope(|threads| {
        let salt = threads.spawn(|| master.salt(&["--timeout=100", "node", "cmd.run", &command]));
        restart(&fleet, &master, &mut minion, || ());
        salt.join().unwrap()
    });
    assert_eq!((waited.code, waited.local()), (0, json!("back")));
    assert_eq!(minion.logs(), "");
}

#[test]
fn such_a_job_can_be_stopped_by_the_new_daemon() {
    let fleet = Fleet::new();
    let (master, mut minion) = plain_pair(&fleet);
    let jid = start(&master, &["cmd.run", &restart_command(&fleet)]);
    restart(&fleet, &master, &mut minion, || {
        assert!(master.salt(&["node", "saltutil.kill_job", &jid]).stdout.contains("Signal 9 sent"));
        assert!(result(&master, &jid).to_string().contains("stopped by signal 9"));
    });
}

#[test]
fn brines_own_package_is_handled_apart() {
    let fleet = Fleet::new();
    let (master, _minion) = plain_pair(&fleet);
    let mut bus = crate::duties::Bus::of(&master);
    let jid = start(&master, &["pkg.version", "brine"]);
    bus.take("the hand-over", |tag, _| tag == format!("salt/job/{jid}/apart/node"));
}
