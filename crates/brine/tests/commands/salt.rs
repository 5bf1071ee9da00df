use std::path::Path;

use brine_testkit::{Fleet, json, write};

use crate::running;

/// A shell command that ends once `path` exists, or after a minute.
pub fn wait_for_file(path: &Path) -> String {
    format!("for n in $(seq 600); do test -e {} && break; sleep 0.1; done; echo done", path.display())
}

#[test]
fn every_kind_of_target_reaches_its_minions() {
    let fleet = Fleet::new();
    fleet.write_pillar("top.sls", "base: {web1: [web]}");
    fleet.write_pillar("web.sls", "tier: {name: front}");
    let [master, _db, _web] = running(&fleet, json!({"nodegroups": {"stores": "G@role:db"}}));
    for (target, reached) in [
        (&["w*"][..], &["web1"][..]),
        (&["-L", "db1, web1"], &["db1", "web1"]),
        (&["-E", "d.[0-9]"], &["db1"]),
        (&["-G", "role:web"], &["web1"]),
        (&["-P", "role:(db|cache)"], &["db1"]),
        (&["-I", "tier/name/fr*", "--delimiter=/"], &["web1"]),
        (&["-J", "tier:name:f.*t"], &["web1"]),
        (&["-S", "127.0.0.0/8"], &["db1", "web1"]),
        (&["-N", "stores"], &["db1"]),
        (&["-C", "*1 and not N@stores"], &["web1"]),
    ] {
        let expected: brine_testkit::Json = reached.iter().map(|id| (*id, true)).collect();
        assert_eq!(master.salt(&[target, &["test.ping"]].concat()).json(), expected, "{target:?}");
        assert_eq!(
            master.salt(&[target, &["--preview-target"]].concat()).json(),
            json!(reached),
            "{target:?}"
        );
    }
}

#[test]
fn failures_give_a_non_zero_exit() {
    let fleet = Fleet::new();
    fleet.write_state("sad.sls", "sad: test.fail_without_changes\n");
    let [mut master, mut db, _web] = running(&fleet, json!({"timeout": 1, "gather_job_timeout": 1}));

    let failed = master.run("salt", &["web1", "state.apply", "sad"]);
    assert_eq!(
        (failed.code, failed.stderr.as_str()),
        (1, "ERROR: Minions returned with non-zero exit code\n")
    );
    assert!(failed.stdout.contains("Summary for web1"), "{failed:?}");

    let nobody = master.run("salt", &["nobody", "test.ping"]);
    assert_eq!((nobody.code, nobody.stderr.as_str()), (2, "ERROR: No return received\n"));
    assert!(nobody.stdout.starts_with("No minions matched the target."));

    db.stop();
    brine_testkit::wait_until("db1 to be missed", || {
        master.runner(&["manage.present"]).json() == json!(["web1"])
    });
    let silent = master.run("salt", &["--summary", "*", "test.ping"]);
    assert_eq!(silent.code, 1);
    assert!(
        silent.stdout.starts_with("db1:\n    Minion did not return. [Not connected]\nweb1:\n    True\n"),
        "{silent:?}"
    );
    assert!(silent.stdout.contains("# of minions that did not return: 1\n"), "{silent:?}");
    assert_eq!(master.salt(&["--static", "--hide-timeout", "*", "test.ping"]).code, 1);

    master.stop();
    let down = master.run("salt", &["*", "test.ping"]);
    assert_eq!(down.code, 1);
    assert!(down.stderr.starts_with("The salt master could not be contacted."), "{down:?}");
}

#[test]
fn a_job_that_outlasts_the_timeout_is_waited_for() {
    let fleet = Fleet::new();
    let [master, _db, _web] = running(&fleet, json!({"timeout": 0.1, "gather_job_timeout": 2}));
    let gate = fleet.path("out/gate");
    let output = std::thread::scope(|threads| {
        let salt = threads.spawn(|| master.salt(&["web1", "cmd.run", &wait_for_file(&gate)]));
        // Long enough for `salt` to ask three times, which on a line leaves no trace to wait for.
        std::thread::sleep(std::time::Duration::from_millis(4500));
        write(&gate, "");
        salt.join().unwrap()
    });
    assert_eq!((output.code, output.local()), (0, json!("done")));
}

#[test]
fn a_return_too_large_for_an_event_is_shown_whole() {
    let fleet = Fleet::new();
    let [master, _db, _web] = running(&fleet, json!({"max_event_size": 4096}));
    let output = master.salt(&["web1", "cmd.run", "seq 5000"]);
    assert_eq!(output.local().as_str().unwrap().lines().count(), 5000);
}

#[test]
fn joined_functions_share_the_arguments_out() {
    let fleet = Fleet::new();
    let [master, _db, _web] = running(&fleet, json!({}));
    let expected = json!({"test.echo": "a,b", "grains.get": "web"});
    assert_eq!(master.salt(&["web1", "test.echo,grains.get", "a,b", ",", "role"]).local(), expected);
    assert_eq!(
        master.salt(&["web1", "test.ping,test.echo", ",x"]).local(),
        json!({"test.ping": true, "test.echo": "x"})
    );
    assert_eq!(master.salt(&["web1", "test.ping,test.echo"]).code, 42);
}

#[test]
fn static_subset_and_progress_choose_who_runs_and_what_is_shown() {
    let fleet = Fleet::new();
    let [master, _db, _web] = running(&fleet, json!({}));
    let together = master.salt(&["--static", "*", "test.ping"]).stdout;
    assert_eq!(together.parse::<brine_testkit::Json>().unwrap(), json!({"db1": true, "web1": true}));
    assert_eq!(master.salt(&["--subset=1", "*", "test.ping"]).local(), true);

    let counted = master.run("salt", &["--progress", "*", "test.echo", "unseen"]).stdout;
    assert!(counted.contains("# of minions returned: 2\n") && !counted.contains("unseen"), "{counted}");
}
