//! Orchestration and the runners. `orchestration/record.py` has recorded Salt's answers to `calls.txt`.

use std::path::Path;

use brine_testkit::{Fleet, Json, Node, Output, json, salt_bins, wait_until};

use crate::running;

/// Without times and job ids, and with minions named in one order.
fn steady(value: &Json) -> Json {
    match value {
        Json::Object(members) => {
            let kept = members
                .iter()
                .filter(|(key, _)| !["duration", "start_time", "_stamp"].contains(&key.as_str()));
            Json::Object(kept.map(|(key, member)| (key.clone(), steady(member))).collect())
        }
        Json::Array(items) => items.iter().map(steady).collect(),
        Json::String(text) if text.len() == 20 && text.bytes().all(|c| c.is_ascii_digit()) => json!("JID"),
        Json::String(text) => json!(text.replace("web1, db1", "db1, web1")),
        other => other.clone(),
    }
}

fn differences(path: String, salt: &Json, brine: &Json, found: &mut Vec<String>) {
    match (salt.as_object(), brine.as_object()) {
        (Some(ours), Some(theirs)) => {
            for key in ours.keys().chain(theirs.keys().filter(|key| !ours.contains_key(*key))) {
                let [salt, brine] =
                    [ours, theirs].map(|side| side.get(key).cloned().unwrap_or(json!("(absent)")));
                differences(format!("{path} > {key}"), &salt, &brine, found);
            }
        }
        _ if salt != brine => found.push(format!("{path}\n  Salt:  {salt}\n  Brine: {brine}")),
        _ => {}
    }
}

#[test]
fn runners_answer_as_salt_does() {
    let (fleet, here) = (Fleet::new(), Path::new("tests/commands/orchestration").canonicalize().unwrap());
    let options = json!({
        "id": "boss", "timeout": 120, "ticket": {"queue": "ops"},
        "file_roots": {"base": [here.join("states")]}, "pillar_roots": {"base": [here.join("pillar")]},
    });
    let master = fleet.master(options).started();
    let _minions = [("db1", "db"), ("web1", "web")].map(|(id, role)| {
        let options =
            json!({"grains": {"role": role}, "mine_functions": {"test.echo": ["mined"], "test.ping": []}});
        fleet.minion(id, &master, options).started()
    });
    master.wait_for(&["db1", "web1"]);
    wait_until("the mine", || {
        master.runner(&["mine.get", "*", "test.ping"]).json() == json!({"db1": true, "web1": true})
    });
    let mut found = Vec::new();
    for line in std::fs::read_to_string(here.join("recorded.jsonl")).unwrap().lines() {
        let recorded: Json = line.parse().unwrap();
        let call = recorded["call"].as_str().unwrap();
        let output = master.runner(&Vec::from_iter(call.split(' ')));
        let answer = json!({"call": call, "code": output.code, "result": output.json()});
        differences(call.into(), &steady(&recorded), &steady(&answer), &mut found);
    }
    assert!(found.is_empty(), "{}", found.join("\n"));

    // Salt 3008.4 fails on every `salt.parallel_runners`, so there is no recording of this.
    let run = master.runner(&["state.orchestrate", "together"]).json();
    let changes =
        |id: &str| run["data"]["boss"][format!("salt_|-{id}_|-{id}_|-parallel_runners")]["changes"].clone();
    let plain = json!({"first": {"args": [], "kwargs": {"a": 1}}, "test.arg": {"args": [], "kwargs": {}}});
    assert_eq!(changes("plain"), json!({"ret": plain}));
    assert_eq!(
        changes("runs")["two"],
        json!({"boss": {"salt_|-inner_|-test.echo_|-function": {"ret": {"web1": "two"}}}})
    );
}

fn orchestrate(fleet: &Fleet, master: &Node, text: &str, words: &[&str]) -> (i32, Json) {
    fleet.write_state("plan.sls", text);
    let output = master.runner(&[&["state.orchestrate", "plan"], words].concat());
    let all = output.json();
    let steps = all["data"].as_object().and_then(|hosts| hosts.values().next()?.as_object());
    let steps = steps.unwrap_or_else(|| panic!("{output:#?}")).values();
    (
        output.code,
        Json::Object(steps.map(|step| (step["__id__"].as_str().unwrap().into(), step.clone())).collect()),
    )
}

#[test]
fn batches_halt_and_count_failures_and_silence() {
    let fleet = Fleet::new();
    let [master, mut db, _web] = running(&fleet, json!({"timeout": 1, "gather_job_timeout": 30}));
    fleet.write_state("picky.sls", include_str!("orchestration/states/picky.sls"));
    let plan = "
rolling: {salt.state: [{tgt: '*'}, {sls: picky}, {batch: 1}, {failhard: true}, {order: last}]}
retcode: {salt.function: [{name: cmd.run}, {tgt: '*'}, {arg: ['exit 3']}, {batch: 50%}]}
excused: {salt.function: [{name: cmd.run}, {tgt: db1}, {arg: ['exit 3']}, {fail_minions: [db1]}]}
subset: {salt.function: [{name: test.ping}, {tgt: '*'}, {subset: 1}]}
slip: {salt.state: [{tgt: '*'}, {sls: picky}, {bacth: 1}]}
ssh: {salt.state: [{tgt: '*'}, {sls: picky}, {ssh: true}]}
";
    let (code, steps) = orchestrate(&fleet, &master, plan, &[]);
    assert_eq!((code, &steps["rolling"]["comment"]), (1, &json!("Run failed on minions: db1")));
    assert_eq!(
        master.runner(&["jobs.exit_success", steps["rolling"]["__jid__"].as_str().unwrap()]).json(),
        json!({"db1": false})
    );
    assert_eq!([&steps["retcode"]["result"], &steps["excused"]["result"]], [false, true]);
    assert_eq!(steps["subset"]["changes"]["ret"].as_object().unwrap().len(), 1);
    assert_eq!(steps["slip"]["comment"], "'bacth' is not an argument of salt.state. Did you mean 'batch'?");
    assert!(steps["ssh"]["comment"].as_str().unwrap().contains("'ssh' argument is not implemented"));

    db.stop();
    let plan = "
batched: {salt.state: [{tgt: '*'}, {sls: picky}, {batch: 1}]}
lenient: {salt.state: [{tgt: '*'}, {sls: picky}, {expect_minions: false}]}
";
    let (_, steps) = orchestrate(&fleet, &master, plan, &[]);
    assert_eq!(
        steps["batched"]["comment"],
        "Run failed on minions: db1\nMinion db1 did not return a state result."
    );
    assert_eq!(steps["lenient"]["comment"], "States ran successfully. No changes made to web1.");
}

#[test]
fn a_wait_ends_with_its_events_and_holds_up_no_other_run() {
    let fleet = Fleet::new();
    let [master, db, web] = running(&fleet, json!({}));
    fleet.write_state(
        "wait.sls",
        "up: {salt.wait_for_event: [{name: 'app/*'}, {id_list: [a, b]}, {event_id: part}]}",
    );
    let waited = std::thread::scope(|threads| {
        let waiter = threads.spawn(|| master.runner(&["state.orchestrate", "wait"]));
        wait_until("the run to be listed", || {
            master.runner(&["jobs.master"]).json()[0]["fun"] == "runner.state.orchestrate"
        });
        assert_eq!(orchestrate(&fleet, &master, "other: test.nop", &[]).0, 0);
        wait_until("the wait to end", || {
            db.call(&["event.send", "app/up", "part=a"]);
            web.call(&["event.send", "app/up", "part=[b, c]"]);
            waiter.is_finished()
        });
        waiter.join().unwrap()
    });
    assert!(waited.code == 0 && waited.stdout.contains("All events seen in"), "{waited:#?}");
}

#[test]
fn an_orchestration_is_paused_resumed_and_ended_early() {
    let fleet = Fleet::new();
    let (master, out) = (fleet.master(json!({})).started(), fleet.path("out"));
    let step =
        |id: &str, command: &str| format!("{id}: {{cmd.run: [{{name: '{command}'}}, {{cwd: {out:?}}}]}}\n");
    let steps = [
        step("one", "until test -e go; do sleep 0.05; done; touch one"),
        step("two", "test -e resumed && touch two"),
        step("three", "touch three"),
    ];
    fleet.write_state("steps.sls", steps.concat());
    let ended = std::thread::scope(|threads| {
        let run = threads.spawn(|| master.runner(&["state.orchestrate", "steps"]));
        let listed = || {
            let all = master.runner(&["jobs.master"]).json();
            let run = all.as_array()?.iter().find(|job| job["fun"] == "runner.state.orchestrate")?;
            run["jid"].as_str().map(str::to_owned)
        };
        let jid = brine_testkit::wait_for("the run to be listed", listed);
        assert_eq!(master.runner(&["state.pause", &jid, "two"]).code, 0);
        assert_eq!(master.runner(&["state.soft_kill", &jid, "three"]).code, 0);
        brine_testkit::write(out.join("go"), "");
        wait_until("the first step", || out.join("one").exists());
        // Time in which a second step that was not held would run, and fail.
        master.runner(&["test.sleep", "1"]);
        brine_testkit::write(out.join("resumed"), "");
        assert_eq!(master.runner(&["state.resume", &jid, "two"]).code, 0);
        run.join().unwrap()
    });
    assert!(out.join("two").exists() && !out.join("three").exists(), "{ended:#?}");
}

#[test]
fn runner_steps_fail_when_their_runners_do_and_rest_in_a_dry_run() {
    let fleet = Fleet::new();
    let master = fleet.master(json!({})).started();
    fleet.write_state("bad.sls", "bad: test.fail_without_changes");
    fleet.write_state("again.sls", "again: {salt.runner: [{name: state.orchestrate}, {mods: again}]}");
    let plan = "
both:
  salt.parallel_runners:
    - runners:
        bad: [{name: state.orchestrate}, {kwarg: {mods: bad}}]
        note: [{name: cache.store}, {kwarg: {bank: notes, key: one, data: 1}}]
misspelt: {salt.runner: [{name: manage.upp}]}
endless: {salt.runner: [{name: state.orchestrate}, {mods: again}]}
";
    let (code, steps) = orchestrate(&fleet, &master, plan, &["test=True"]);
    assert_eq!((code, &steps["both"]["result"]), (0, &Json::Null));
    let single = [
        "state.orchestrate_single",
        "salt.runner",
        "cache.store",
        "bank=notes",
        "key=one",
        "data=1",
        "test=True",
    ];
    assert_eq!(master.runner(&single).code, 0);
    assert_eq!(master.runner(&["cache.list", "notes"]).json(), json!([]));

    let (code, steps) = orchestrate(&fleet, &master, plan, &[]);
    assert_eq!((code, &steps["both"]["comment"]), (1, &json!("Runner bad failed.")));
    assert_eq!(master.runner(&["cache.list", "notes"]).json(), json!(["one"]));
    assert!(steps["misspelt"]["changes"]["return"].as_str().unwrap().ends_with("Did you mean 'manage.up'?"));
    assert!(
        steps["endless"]["result"] == false
            && steps["endless"].to_string().contains("nested more than 16 deep")
    );
    assert_eq!(master.runner(&["cache.flush", "../master"]).code, 1);
}

#[test]
fn a_broken_file_is_reported_with_its_line() {
    let fleet = Fleet::new();
    fleet.write_state("broken.sls", "fine: test.nop\nsecond:\n  salt.state:\n    - tgt: {{ nowhere.x }}\n");
    let output = fleet.master(json!({})).run("salt-run", &["state.orchestrate", "broken"]);
    assert!(output.code == 1 && output.stdout.contains("salt://broken.sls, line 4"), "{output:#?}");
}

#[test]
fn cleared_grains_no_longer_make_a_target_and_are_never_rendered() {
    let fleet = Fleet::new();
    fleet.write_pillar("top.sls", "base: {'*': [role]}");
    fleet.write_pillar(
        "role.sls",
        "role: {{ grains.role | json }}\nup: {{ salt.saltutil.runner('mine.get', tgt='*', fun='x') }}",
    );
    let [master, _db, web] = running(&fleet, json!({}));
    let shown = master.runner(&["pillar.show_pillar", "web1", "role='{{ 6 * 7 }}'"]).json();
    assert_eq!(shown, json!({"role": "{{ 6 * 7 }}", "up": {}}));
    assert_eq!(master.salt(&["-G", "role:web", "test.ping"]).json(), json!({"web1": true}));
    assert_eq!(master.runner(&["cache.clear_grains", "web1"]).json(), true);
    assert_eq!(master.runner(&["cache.grains", "web1"]).json(), json!({"web1": {}}));
    web.call(&["pillar.items"]);
    assert_eq!(master.runner(&["cache.grains", "role:web", "grain"]).json()["web1"]["role"], "web");
}

#[test]
fn wheel_functions_manage_keys_and_keep_private_ones_out_of_the_store() {
    let fleet = Fleet::new();
    let master = fleet.master(json!({})).started();
    let wheel = |words: &[&str]| master.runner(&[&["salt.cmd", "saltutil.wheel"], words].concat()).json();
    let made = wheel(&["key.gen_accept", "new1"]);
    assert!(made["return"]["priv"].as_str().unwrap().contains("PRIVATE KEY"));
    assert!(
        !master.runner(&["jobs.lookup_jid", made["jid"].as_str().unwrap()]).stdout.contains("PRIVATE KEY")
    );
    assert_eq!(wheel(&["key.gen_accept", "new1"])["return"], json!({}));
    assert_eq!(wheel(&["key.print", "new*"])["return"], json!({"minions": {"new1": made["return"]["pub"]}}));
    assert_eq!(wheel(&["key.finger", "new1"])["return"], master.key(&["-f", "new1"]).json());
    assert_eq!(
        wheel(&["key.reject", "new1", "include_accepted=True"])["return"],
        json!({"minions_rejected": ["new1"]})
    );
    let accepted = wheel(&["key.accept_dict", "{minions_rejected: [new1]}", "include_rejected=True"]);
    assert_eq!(accepted["return"], json!({"minions": ["new1"]}));
    assert_eq!(wheel(&["key.delete", "new1"])["return"], json!({}));
    assert_eq!(wheel(&["key.list", "acc"])["return"], json!({"minions": []}));
    assert_eq!(wheel(&["key.gen_accept", "../x"])["success"], false);
}

#[test]
#[ignore = "needs Salt"]
fn salt_minions_are_orchestrated_react_and_show_drift() {
    let fleet = Fleet::new();
    fleet.write_state("top.sls", "base: {'*': [app]}");
    fleet.write_state("app.sls", include_str!("orchestration/states/app.sls"));
    let mark = format!("{}/{{{{ data.id }}}}", fleet.path("out").display());
    fleet.write_state(
        "hello.sls",
        format!("mark: {{local.file.touch: [{{tgt: '{{{{ data.id }}}}'}}, {{args: [{{name: '{mark}'}}]}}]}}"),
    );
    let master =
        fleet.master(json!({"timeout": 100, "reactor": [{"app/hello": ["salt://hello.sls"]}]})).started();
    let user = json!({"user": brine_os::accounts::current_user_name()});
    let mut minions = vec![fleet.minion("m0", &master, json!({})).started()];
    for bin in salt_bins() {
        minions
            .push(fleet.minion(&format!("m{}", minions.len()), &master, user.clone()).using(&bin).started());
    }
    let ids = Vec::from_iter((0..minions.len()).map(|number| format!("m{number}")));
    master.wait_for(&Vec::from_iter(ids.iter().map(String::as_str)));

    let plan = "
deploy: {salt.state: [{tgt: '*'}, {sls: app}, {batch: 2}, {pillar: {version: 7}}]}
greet: {salt.function: [{name: event.send}, {tgt: '*'}, {arg: [app/hello]}, {require: [deploy]}]}
";
    let (code, steps) = orchestrate(&fleet, &master, plan, &[]);
    assert_eq!(
        (code, &steps["deploy"]["comment"]),
        (0, &json!(format!("States ran successfully. Updating {}.", ids.join(", "))))
    );
    wait_until("each reaction", || ids.iter().all(|id| fleet.path("out").join(id).exists()));
    let drift: Output = crate::drift::drift(&master, &["*", "--out=json"]);
    assert_eq!((drift.code, &drift.json()["groups"][0]["hosts"]), (2, &json!(ids)), "{drift:#?}");
}
