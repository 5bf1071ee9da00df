//! Extensions under a running master and minion.

use std::fs;

use brine_testkit::{Fleet, Json, Node, json, wait_until};

use super::{bare_python, copy_tree, tree};
use crate::assert_says;

fn pair(fleet: &Fleet, master_options: Json) -> (Node, Node) {
    copy_tree(fleet);
    let python = bare_python(fleet);
    let mut master = fleet.master(master_options);
    master.configure(json!({"python_interpreter": python, "ledger.path": fleet.path("out/master")}));
    let master = master.started();
    let options = json!({"python_interpreter": python, "ledger.path": fleet.path("out/minion")});
    let minion = fleet.minion("node", &master, options).started();
    master.wait_for(&["node"]);
    (master, minion)
}

#[test]
fn jobs_run_side_by_side_and_none_harms_or_sees_another() {
    let fleet = Fleet::new();
    let (master, _minion) = pair(&fleet, json!({}));
    let ask = |words: &[&str]| master.salt(&[&["-t", "120", "node"], words].concat()).local();
    let out = fleet.path("out");
    let out = out.to_str().unwrap();
    assert_says(&ask(&["saltutil.sync_modules"]).to_string(), &["modules.kit_impl"]);

    // The second job gets the first one's child, and nothing of what that left in it.
    assert_eq!(
        [ask(&["kit.litter"]), ask(&["kit.litter"])],
        [json!([null, false, 1]), json!([null, false, 1])]
    );
    assert_eq!(fs::read(fleet.path("out/starts")).unwrap().len(), 1);

    std::thread::scope(|scope| {
        let patient = scope.spawn(|| ask(&["kit.meet", out, "first", "second"]));
        wait_until("the first job", || fleet.path("out/first").exists());
        assert_says(ask(&["kit.crash"]).as_str().unwrap(), &["exited with status 3"]);
        assert_says(
            ask(&["kit.divide"]).as_str().unwrap(),
            &["The minion function caused an exception: Traceback"],
        );
        assert_eq!(ask(&["kit.meet", out, "second", "first"]), true);
        assert_eq!(patient.join().unwrap(), true);
    });

    fleet.write_state("_modules/shy.py", "def hello():\n    return 'changed'");
    wait_until("the change to be synced", || ask(&["saltutil.sync_modules"]) == json!(["modules.shy"]));
    assert_eq!(ask(&["shy.hello"]), "changed");
}

#[test]
fn returners_pillars_and_tops_serve_the_daemons() {
    let fleet = Fleet::new();
    let options = json!({
        "module_dirs": [tree()], "ext_pillar": [{"inventory": "oslo"}], "master_tops": {"by_id": true},
        "master_job_cache": "ledger", "event_return": "ledger", "event_return_whitelist": ["deploy/*"],
    });
    let (master, minion) = pair(&fleet, options);
    let ask = |words: &[&str]| master.salt(&[&["-t", "120", "node"], words].concat()).local();
    assert_eq!(ask(&["pillar.get", "place", "unmask=True"]), "node@oslo");
    assert_eq!(ask(&["state.show_top"]), json!({"base": ["for_node"]}));
    assert_eq!(ask(&["saltutil.sync_returners"]), json!(["returners.ledger"]));
    assert_eq!(ask(&["test.echo", "hi", "--return=absent,ledger", "--return_kwargs={db: 2}"]), "hi");
    assert_eq!(ask(&["event.send", "deploy/done"]), true);

    for (file, line) in [
        ("minion", r#"["return", "node", "test.echo", "hi", {"db": 2}]"#),
        ("master", r#"["job", "test.echo", ["node"]]"#),
        ("master", r#"["return", "node", "test.echo", "hi", null]"#),
        ("master", r#"["events", ["deploy/done"]]"#),
    ] {
        wait_until(line, || {
            fs::read_to_string(fleet.path("out").join(file)).is_ok_and(|text| text.contains(line))
        });
    }
    assert_eq!(fs::read_to_string(fleet.path("out/master")).unwrap().matches("\"events\"").count(), 1);
    assert_says(&minion.logs(), &["Returner absent failed"]);
}

#[test]
fn salt_run_runs_a_runner_that_calls_a_native_one() {
    let fleet = Fleet::new();
    let options =
        json!({"python_interpreter": bare_python(&fleet), "runner_dirs": [tree().join("_runners")]});
    let master = fleet.master(options).started();
    assert_eq!(master.runner(&["census.jobs", "label=any"]).json(), json!({"any": true, "role": "master"}));
    assert_says(
        &master.run("salt-run", &["-d", "census"]).stdout,
        &["Counts the stored jobs.", "Served by Python"],
    );
}

#[test]
fn an_external_job_cache_gets_the_job_from_the_master_and_the_result_from_the_minion() {
    let fleet = Fleet::new();
    let (master, _minion) = pair(&fleet, json!({"module_dirs": [tree()], "ext_job_cache": "ledger"}));
    master.salt(&["-t", "120", "node", "saltutil.sync_returners"]);
    assert_eq!(master.salt(&["-t", "120", "node", "test.echo", "hi"]).local(), "hi");
    let holds = |file, line| fs::read_to_string(fleet.path(file)).is_ok_and(|text| text.contains(line));
    wait_until("the job", || holds("out/master", r#"["job", "test.echo", ["node"]]"#));
    wait_until("the result", || holds("out/minion", r#"["return", "node", "test.echo", "hi", null]"#));
    assert!(!holds("out/master", "\"return\""));
}
