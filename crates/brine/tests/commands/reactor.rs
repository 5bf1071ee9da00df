//! The reactor, on a master and on a minion.

use std::fs;

use brine_testkit::{Fleet, Json, Node, json, wait_for, wait_until, write};

use crate::running;

fn noted(master: &Node, key: &str) -> Json {
    wait_for(key, || {
        Some(master.runner(&["cache.fetch", "notes", key]).json()).filter(|note| *note != json!({}))
    })
}

fn note(key: &str, data: &str) -> String {
    format!(
        "{key}:\n  runner.cache.store:\n    - args: [{{bank: notes}}, {{key: {key}}}, {{data: {data}}}]\n"
    )
}

#[test]
fn each_kind_of_reaction_runs_and_broken_ones_stop_nothing() {
    let (fleet, text) = (Fleet::new(), "{{ 6 * 7 }} {% raise %}\nx: y");
    let [echoed, called] = ["out/echoed", "out/called"].map(|name| fleet.path(name));
    fleet.write_state("reactor/broken.sls", "one: runner.test.arg\ntwo: {{ data.absent.member }}\n");
    fleet.write_state(
        "orch.sls",
        "note: {salt.runner: [{name: cache.store}, {arg: [notes, orch]}, {data: {{ pillar.text | json }}}]}",
    );
    let reactions = format!(
        "untargeted:\n  local.test.ping: []\n{}
local:
  local.file.write:
    - tgt: {{{{ data.id }}}}
    - arg: [{}, {{{{ data.data.text | json }}}}]
older: {{runner.cache.store: [{{bank: notes}}, {{kwarg: {{key: older}}}}, {{data: {{{{ tag }}}}}}]}}
orch: {{runner.state.orchestrate: [{{args: {{mods: orch, pillar: {{text: {{{{ data.data.text | json }}}}}}}}}}]}}
wheel: {{wheel.key.delete: [{{args: [{{match: db1}}]}}]}}
caller: {{caller.file.touch: [{{args: [{}]}}]}}
",
        note("text", "{{ data.data.text | json }}"),
        echoed.display(),
        called.display()
    );
    write(fleet.path("reactor/all.sls"), reactions);
    let files =
        json!(["salt://reactor/broken.sls", "salt://reactor/absent.sls", fleet.path("reactor/*.sls")]);
    let [master, db, web] = running(&fleet, json!({"reactor": ["malformed", {"app/*": files}]}));
    // It would sign in again once its key is gone, and be accepted.
    drop(db);
    web.call(&["event.send", "app/hello", &json!({"text": text}).to_string()]);

    assert_eq!(
        [noted(&master, "text"), noted(&master, "orch"), noted(&master, "older")],
        [text, text, "app/hello"]
    );
    wait_until("the minion to write", || {
        fs::read_to_string(&echoed).is_ok_and(|found| found.trim_end() == text)
    });
    wait_until("the call", || called.exists());
    wait_until("the key to go", || master.key(&["-l", "acc"]).json() == json!({"minions": ["web1"]}));
    let logs = master.logs();
    for part in [
        "salt://reactor/broken.sls, line 2",
        "salt://reactor/absent.sls. File missing",
        "all.sls, line 2): it has no 'tgt'",
        "entry 1 is not",
    ] {
        assert!(logs.contains(part), "{part}");
    }
}

#[test]
fn a_full_queue_drops_and_says_so_and_recovers() {
    let fleet = Fleet::new();
    let gate = fleet.path("out/gate");
    let slow =
        json!({"slow": {"runner.salt.cmd": [{"arg": ["cmd.shell", crate::salt::wait_for_file(&gate)]}]}});
    fleet.write_state("slow.sls", slow.to_string());
    fleet.write_state(
        "told.sls",
        json!({"told": {"caller.file.touch": [{"args": [fleet.path("out/told")]}]}}).to_string(),
    );
    fleet.write_state("after.sls", note("after", "1"));
    let rules = json!([{"slow": "salt://slow.sls"}, {"brine/reactor/behind": "salt://told.sls"}, {"after": "salt://after.sls"}]);
    let master = fleet
        .master(json!({"reactor": rules, "reactor_worker_threads": 1, "reactor_worker_hwm": 4}))
        .started();
    let runners = || master.runner(&["reactor.status"]).json()["runners"].clone();
    wait_until("a drop", || master.runner(&["event.send", "slow"]).code == 0 && runners()["dropped"] != 0);
    assert_eq!((&runners()["behind"], &runners()["limit"]), (&json!(true), &json!(4)));
    wait_until("the event", || fleet.path("out/told").exists());
    assert!(master.logs().contains("The reactor is behind: 4 runners are waiting"));

    write(gate, "");
    wait_until("it to catch up", || master.logs().contains("The reactor has caught up with its runners"));
    master.runner(&["event.send", "after"]);
    assert_eq!(noted(&master, "after"), 1);
}

#[test]
fn rules_change_while_the_master_runs() {
    let fleet = Fleet::new();
    fleet.write_state("note.sls", note("{{ tag }}", "1"));
    fleet.write_state("loop.sls", "again: runner.test.arg");
    let map = write(fleet.path("map.yaml"), "- first: [salt://note.sls]");
    let master = fleet.master(json!({"reactor": map, "reactor_worker_threads": 1})).started();
    let send = |tag| assert_eq!(master.runner(&["event.send", tag]).code, 0);
    assert_eq!(master.runner(&["reactor.list"]).json(), json!([{"first": ["salt://note.sls"]}]));
    let replace = |text: &str| fs::rename(write(fleet.path("map.new"), text), &map).unwrap();
    replace("- 'step*': salt://note.sls\n- 'salt/run/*/ret': salt://loop.sls");
    send("step1");
    noted(&master, "step1");
    replace("- [broken");
    assert_eq!(master.runner(&["reactor.delete", "salt/run/*/ret"]).json()["status"], true);
    assert_eq!(
        master.runner(&["reactor.add", "added", "salt://note.sls"]).json()["comment"],
        "Reactor added."
    );
    assert_eq!(master.runner(&["reactor.add", "added", "salt://note.sls"]).json()["status"], false);
    for tag in ["step2", "added"] {
        send(tag);
        noted(&master, tag);
    }
    assert_eq!(master.runner(&["reactor.set_leader", "False"]).json(), false);
    assert_eq!(master.runner(&["reactor.is_leader"]).json(), false);

    // The reactor's own runners have started none in their turn.
    let count = |function: &str| {
        let jobs = master.runner(&["jobs.list_jobs", &format!("search_function={function}")]).json();
        jobs.as_object().unwrap().len()
    };
    assert!(
        count("runner.test.arg")
            <= count("runner.cache.fetch") + count("runner.event.send") + count("runner.reactor.*")
    );
}

#[test]
fn a_minion_reacts_to_its_own_events() {
    let fleet = Fleet::new();
    let path = fleet.path("out/{{ grains.id }}-{{ data.word }}");
    fleet.write_state(
        "own.sls",
        json!({"own": {"caller.file.touch": [{"args": [{"name": path}]}]}}).to_string(),
    );
    let options = json!({"master_type": "disable", "engines": [{"reactor": {}}], "reactor": [{"app/*": ["salt://own.sls"]}]});
    let minion = fleet.masterless(options).started();
    wait_until("the reaction", || {
        minion.call(&["event.fire", "{word: ahoy}", "app/hello"]);
        fleet.path("out/solo-ahoy").exists()
    });
}
