//! Stopping jobs.

use std::fs;
use std::path::Path;

use brine_testkit::{Fleet, Json, Node, Output, json, wait_for, wait_until};

use crate::jobs::start;
use crate::{pair, plain_pair};

/// A shell command that sleeps beside two children, one in a session of its own, and lists all three.
fn family(list: &Path) -> String {
    let list = list.display();
    format!("sleep 100 & a=$!; setsid sleep 100 & echo $$ $a $! > {list}.new; mv {list}.new {list}; wait")
}

fn members(list: &Path) -> Vec<String> {
    let text = wait_for("the command to start", || fs::read_to_string(list).ok());
    fs::remove_file(list).unwrap();
    text.split_whitespace().map(str::to_owned).collect()
}

fn is_gone(pid: &String) -> bool {
    fs::read_to_string(format!("/proc/{pid}/stat")).ok().is_none_or(|status| status.contains(") Z "))
}

pub fn result(master: &Node, jid: &str) -> Json {
    wait_for("the return", || master.runner(&["jobs.list_job", jid]).json()["Result"].get("node").cloned())
}

#[test]
fn a_stopped_state_run_leaves_no_child_and_frees_the_lock() {
    let fleet = Fleet::new();
    let (list, later) = (fleet.path("out/list"), fleet.path("out/later"));
    let (master, minion) = plain_pair(&fleet);
    fleet.write_state("quick.sls", "quick: test.nop");
    for (function, number, parallel) in [("term_job", 15, false), ("kill_job", 9, true)] {
        let states = json!({
            "a": {"cmd.run": [{"name": family(&list)}, {"parallel": parallel}]},
            "b": {"file.touch": [{"name": later}, {"onfail": ["a"]}]},
        });
        fleet.write_state("slow.sls", states.to_string());
        let jid = start(&master, &["state.apply", "slow"]);
        let pids = members(&list);
        assert!(master.salt(&["node", "state.apply", "quick"]).stdout.contains("is running as PID"));
        assert_eq!(master.salt(&["node", "saltutil.running"]).local()[0]["jid"], jid);

        let said = master.salt(&["node", &format!("saltutil.{function}"), &jid]).local();
        assert_eq!(said, format!("Signal {number} sent to job {jid} at pid {}", minion.pid()));
        let ended = result(&master, &jid);
        assert!(ended["retcode"] != 0 && ended.to_string().contains("stopped by signal"), "{ended}");
        wait_until("the children to end", || pids.iter().all(is_gone));
        assert_eq!(master.salt(&["node", "state.apply", "quick"]).state("quick")["result"], true);
        assert_eq!(master.salt(&["node", "saltutil.find_job", &jid]).local(), json!({}));
        assert_eq!(master.salt(&["node", "saltutil.kill_job", &jid]).local(), "");
        assert!(!later.exists());
    }
}

#[test]
fn killing_all_jobs_reaches_those_that_wait_and_those_of_salt_call() {
    let fleet = Fleet::new();
    let (list, later) = (fleet.path("out/list"), fleet.path("out/later"));
    let (master, minion) = pair(&fleet, json!({}), json!({"process_count_max": 1}));
    let jids =
        [start(&master, &["test.sleep", "100"]), start(&master, &["file.touch", later.to_str().unwrap()])];
    let called = std::thread::scope(|threads| {
        let call =
            threads.spawn(|| Output::of(minion.command("salt-call").args(["cmd.run", &family(&list)])));
        let pids = members(&list);
        let said = master.salt(&["node", "saltutil.kill_all_jobs"]).local();
        assert_eq!(said.to_string().matches("Signal 9 sent").count(), 3, "{said}");
        wait_until("the children to end", || pids.iter().all(is_gone));
        call.join().unwrap()
    });
    assert_ne!(called.code, 0);
    for jid in jids {
        assert!(result(&master, &jid).to_string().contains("stopped by signal 9"));
    }
    assert!(!later.exists());
    assert_eq!(master.salt(&["node", "saltutil.running"]).local(), json!([]));
}

#[test]
fn salt_call_stops_a_job_of_the_daemon_that_ignores_sigterm() {
    let fleet = Fleet::new();
    let list = fleet.path("out/list");
    let (master, minion) = plain_pair(&fleet);
    let jid = start(&master, &["cmd.run", &format!("trap '' TERM; {}", family(&list))]);
    let pids = members(&list);
    assert_ne!(minion.call(&["saltutil.signal_job", &jid, "99"]).code, 0);
    assert!(minion.call(&["saltutil.signal_job", &jid, "0"]).stdout.contains("Signal 0 sent"));
    assert!(!pids.iter().any(is_gone));
    assert!(minion.call(&["saltutil.term_job", &jid]).stdout.contains("Signal 15 sent"));
    assert!(result(&master, &jid).to_string().contains("stopped by signal 15"));
    wait_until("the children to end", || pids.iter().all(is_gone));
}
