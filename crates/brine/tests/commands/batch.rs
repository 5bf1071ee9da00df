use std::fs;
use std::time::{Duration, Instant};

use brine_testkit::{Fleet, Json, Node, json, wait_until, write};

use crate::running;
use crate::salt::wait_for_file;

fn jobs_of(master: &Node, function: &str) -> Vec<String> {
    let jobs = master.runner(&["jobs.list_jobs", &format!("search_function={function}")]).json();
    jobs.as_object().unwrap().keys().cloned().collect()
}

#[test]
fn the_rounds_of_a_batch_are_one_job() {
    let fleet = Fleet::new();
    let [master, _db, _web] = running(&fleet, json!({}));
    let printed = master.run("salt", &["--out=txt", "-b", "50%", "*", "test.echo", "x"]).stdout;
    let [jid] = &jobs_of(&master, "test.echo")[..] else { panic!("{printed}") };
    let round = |id| format!("\nExecuting run on ['{id}']\n\nretcode: 0\njid: {jid}\n{id}: x\n");
    assert_eq!(printed, round("db1") + &round("web1"));
    assert_eq!(master.runner(&["jobs.lookup_jid", jid]).json(), json!({"db1": "x", "web1": "x"}));
    assert_eq!(master.runner(&["jobs.list_job", jid]).json()["Minions"], json!(["db1", "web1"]));
}

#[test]
fn options_say_when_the_next_minion_starts() {
    let fleet = Fleet::new();
    let [master, mut db, _web] = running(&fleet, json!({"gather_job_timeout": 1}));
    let folder = fleet.path("out/busy");
    let alone = format!("mkdir {0} && sleep 0.1 && rmdir {0} && echo alone", folder.display());
    let start = Instant::now();
    let together = master.salt(&["-b1", "--batch-wait=0.5", "--static", "*", "cmd.run", &alone]);
    assert!(start.elapsed() >= Duration::from_millis(700));
    assert_eq!(together.stdout.parse::<Json>().unwrap(), json!({"db1": "alone", "web1": "alone"}));

    let halted = master.run("salt", &["-b1", "--failhard", "*", "cmd.run", "exit 3"]);
    assert!(halted.code != 0 && !halted.stdout.contains("web1"), "{halted:?}");

    let safely = |limit| master.run("salt", &[limit, "--batch-safe-size=1", "*", "test.ping"]).stdout;
    assert_eq!(safely("--batch-safe-limit=2").matches("Executing run on").count(), 2);
    assert_eq!(safely("--batch-safe-limit=3").matches("Executing run on").count(), 0);

    assert_eq!(master.run("salt", &["-b1", "nobody", "test.ping"]).code, 2);
    assert_eq!(master.run("salt", &["-b", "some", "*", "test.ping"]).code, 64);
    db.stop();
    let partly = master.run("salt", &["-t1", "-b1", "*", "test.ping"]);
    assert!(partly.stdout.starts_with("Minion db1 did not respond. No job will be sent.\n"), "{partly:?}");
    assert!(partly.code == 1 && partly.stdout.contains("Executing run on ['web1']"), "{partly:?}");
}

#[test]
fn a_batch_in_the_background_can_be_followed_and_stopped() {
    let fleet = Fleet::new();
    let [master, _db, _web] = running(&fleet, json!({}));
    let (gate, log) = (fleet.path("out/gate"), fleet.path("out/log"));
    let command = format!("echo began >> {}; {}", log.display(), wait_for_file(&gate));
    let start = || {
        let sent = master.run("salt", &["--async", "-b1", "*", "cmd.run", &command]).stdout;
        sent.strip_prefix("Executed batch command with job ID: ").unwrap().trim().to_owned()
    };
    let counts = |jid: &str| {
        let status = master.runner(&["batch.status", jid]).json();
        json!(["completed", "active", "pending", "halted_reason"].map(|name| &status[name]))
    };

    let jid = start();
    wait_until("the first minion to begin", || log.exists());
    assert_eq!(counts(&jid), json!([0, 1, 1, null]));
    assert_eq!(master.runner(&["batch.list_active"]).json()[0]["jid"], jid);
    assert_eq!(master.runner(&["batch.stop", &jid, "kill=True"]).json(), true);
    wait_until("the batch to end", || master.runner(&["batch.list_active"]).json() == json!([]));
    assert_eq!(counts(&jid), json!([1, 0, 1, "stop"]));
    assert_eq!(master.runner(&["batch.stop", &jid]).json(), false);
    assert_eq!(fs::read_to_string(&log).unwrap(), "began\n");

    write(&gate, "");
    let jid = start();
    wait_until("both to return", || counts(&jid) == json!([2, 0, 0, null]));
    assert_eq!(master.runner(&["jobs.lookup_jid", &jid]).json(), json!({"db1": "done", "web1": "done"}));
}
