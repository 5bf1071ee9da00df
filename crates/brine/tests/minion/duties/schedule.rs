//! Schedules and startup states in running daemons.

use std::fs;

use brine_testkit::{Fleet, Json, json, wait_until};

use super::{Bus, apply, ask};
use crate::{give_pillar, pair, plain_pair};

fn result_of(bus: &mut Bus, name: &str) -> Json {
    bus.take(name, |tag, data| tag.ends_with("/ret/node") && data["schedule"] == name)
}

#[test]
fn jobs_from_the_configuration_and_pillar_run_and_return() {
    let fleet = Fleet::new();
    let (quiet, slow) = (fleet.path("out/quiet"), fleet.path("out/slow"));
    fleet.write_state("first.sls", "hello: test.nop");
    give_pillar(&fleet, "schedule: {broken: {function: test.ping, cron: often}}");
    let master = fleet.master(json!({})).started();
    let mut bus = Bus::of(&master);
    let schedule = json!({
        "echo": {"function": "test.arg_clean", "args": ["a=b"], "kwargs": {"c": 1}, "seconds": 1, "metadata": {"x": 1}},
        "quiet": {"function": "file.touch", "args": [quiet], "hours": 1, "return_job": false},
        "slow": {"function": "cmd.shell", "args": [format!("echo >> {}; sleep 600", slow.display())], "seconds": 1},
        "absent": {"function": "no.such", "hours": 1},
        "__mine_interval": {"function": "mine.update", "minutes": 60},
    });
    let options = json!({"schedule": schedule, "startup_states": "sls", "sls_list": ["first"]});
    let minion = fleet.minion("node", &master, options).started();

    let echo = result_of(&mut bus, "echo");
    assert_eq!(echo["return"], json!({"args": ["a=b"], "kwargs": {"c": 1}}));
    assert_eq!((&echo["fun_args"], &echo["metadata"]["x"]), (&json!(["a=b", {"c": 1}]), &json!(1)));
    let stored = master.runner(&["jobs.lookup_jid", echo["jid"].as_str().unwrap()]).json();
    assert_eq!(stored["node"], echo["return"]);
    let absent = result_of(&mut bus, "absent");
    assert_eq!((&absent["retcode"], &absent["return"]), (&json!(254), &json!("'no.such' is not available.")));
    let first = bus.take("startup states", |_, data| data["fun"] == "state.sls");
    assert_eq!(first["return"]["test_|-hello_|-hello_|-nop"]["result"], true);

    wait_until("a skip", || ask(&master, &["schedule.job_status", "slow"])["_skip_reason"] == "maxrunning");
    wait_until("the jobs to begin", || {
        quiet.exists() && fs::read(&slow).is_ok_and(|marks| !marks.is_empty())
    });
    assert_eq!(fs::read_to_string(&slow).unwrap(), "\n");
    assert_eq!(ask(&master, &["schedule.job_status", "__mine_interval"]), json!({}));
    assert!(minion.logs().contains("Ignoring the scheduled job broken: Invalid cron string 'often'"));

    give_pillar(&fleet, "schedule: {new: {function: test.echo, args: [hi], cron: '* * * * * *'}}");
    ask(&master, &["saltutil.refresh_pillar"]);
    assert_eq!(result_of(&mut bus, "new")["return"], "hi");
    assert_eq!(
        ask(&master, &["schedule.delete", "new"])["comment"],
        "Failed to delete job new from schedule."
    );
    assert!(!bus.heard.iter().any(|(_, data)| data["schedule"] == "quiet"));
    ask(&master, &["schedule.disable"]);
    ask(&master, &["saltutil.kill_all_jobs"]);
}

#[test]
fn functions_and_states_change_the_schedule_and_it_outlasts_a_restart() {
    let fleet = Fleet::new();
    let (master, mut minion) = plain_pair(&fleet);
    let mut bus = Bus::of(&master);
    let state = |cron| {
        format!(
            "job: {{schedule.present: [{{function: test.echo}}, {{job_args: [hi]}}, {{cron: '{cron}'}}]}}"
        )
    };
    fleet.write_state("add.sls", state("0 3 29 2 *"));
    assert_eq!(apply(&master, &["add", "test=True"]), ["Job: job would be added to schedule."]);
    assert_eq!(apply(&master, &["add"]), ["Adding new job job to schedule"]);
    assert_eq!(apply(&master, &["add"]), ["Job job in correct state"]);
    fleet.write_state("add.sls", state("0 4 29 2 *"));
    assert_eq!(apply(&master, &["add"]), ["Modifying job job in schedule"]);

    let say = |words: &[&str]| ask(&master, words)["comment"].clone();
    assert_eq!(say(&["schedule.add", "job", "function=test.ping"]), "Job job already exists in schedule.");
    assert_eq!(
        say(&["schedule.add", "x", "function=f", "secs=1"]),
        "'secs' is not an option of a scheduled job."
    );
    assert_eq!(
        say(&["schedule.add", "brief", "function=test.ping", "persist=False"]),
        "Added job: brief to schedule."
    );
    let next = || {
        ask(&master, &["schedule.show_next_fire_time", "job"])["next_fire_time"].as_str().unwrap().to_owned()
    };
    let due = next();
    assert!(due.ends_with("-02-29T04:00:00"), "{due}");
    assert_eq!(
        say(&["schedule.postpone_job", "job", &due, &due.replace("T04", "T02")]),
        "Postponed Job job in schedule."
    );
    assert_eq!(next(), due.replace("T04", "T02"));
    assert_eq!(say(&["schedule.delete", "brief", "persist=False"]), "Deleted Job brief from schedule.");
    assert_eq!(say(&["schedule.disable_job", "job"]), "Disabled Job job in schedule.");

    minion.stop();
    assert_eq!(minion.call(&["schedule.add", "late", "function=test.ping"]).local()["result"], false);
    assert_eq!(
        minion.call(&["schedule.add", "late", "function=test.ping", "days=1", "offline=True"]).local()["result"],
        true
    );
    minion.start();
    assert_eq!(result_of(&mut bus, "late")["return"], true);
    let expected = json!({
        "name": "job", "function": "test.echo", "args": ["hi"], "cron": "0 4 29 2 *", "enabled": false,
        "maxrunning": 1, "jid_include": true,
    });
    assert_eq!(minion.call(&["schedule.list", "return_yaml=False"]).local()["job"], expected);
    assert_eq!(say(&["schedule.run_job", "job"]), "Job job is disabled.");
    assert_eq!(say(&["schedule.run_job", "job", "force=True"]), "Scheduling Job job on minion.");
    assert_eq!(result_of(&mut bus, "job")["return"], "hi");

    fleet.write_state(
        "remove.sls",
        "a: {schedule.enabled: [{name: job}]}\njob: schedule.absent\nnone: schedule.disabled",
    );
    let said = [
        "Enabled job job from schedule",
        "Removed job job from schedule",
        "Job none not present in schedule",
    ];
    assert_eq!(apply(&master, &["remove"]), said);
    assert_eq!(ask(&master, &["schedule.purge"])["changes"], json!({"late": "removed"}));
    assert_eq!(ask(&master, &["schedule.list"]), "schedule: {}\n");
}

/// The answers were recorded from Salt 3008.4, in this order. Where Brine differs on purpose, its own follows.
#[test]
fn functions_and_states_answer_as_salts_do() {
    let fleet = Fleet::new();
    give_pillar(&fleet, "schedule: {p: {function: test.ping, once: '2090-01-01T03:00:00'}}");
    let (master, _minion) = plain_pair(&fleet);
    for line in include_str!("schedule.jsonl").lines() {
        let row: Json = serde_json::from_str(line).unwrap();
        let words: Vec<_> = row["call"].as_array().unwrap().iter().filter_map(Json::as_str).collect();
        let mut answer = ask(&master, &words);
        if words[0] == "state.single" {
            let state = answer.as_object().unwrap().values().next().unwrap();
            answer =
                json!({"result": state["result"], "comment": state["comment"], "changes": state["changes"]});
        }
        assert_eq!(&answer, row.get("brine").unwrap_or(&row["salt"]), "{words:?}");
    }
}

#[test]
fn a_minion_without_a_master_keeps_its_schedule() {
    let fleet = Fleet::new();
    let (ticks, first) = (fleet.path("out/ticks"), fleet.path("out/first"));
    fleet.write_state("top.sls", "base: {'*': [first]}");
    fleet.write_state("first.sls", format!("{}: file.touch", first.display()));
    let tick =
        json!({"function": "cmd.shell", "args": [format!("echo >> {}", ticks.display())], "seconds": 1});
    let _minion =
        fleet.masterless(json!({"schedule": {"tick": tick}, "startup_states": "highstate"})).started();
    wait_until("two ticks", || first.exists() && fs::read(&ticks).is_ok_and(|ticks| ticks.len() > 1));
}

#[test]
fn a_result_waits_for_a_master_that_is_down() {
    let fleet = Fleet::new();
    let options = json!({"return_retry_timer": 1, "return_retry_timer_max": 1, "return_retry_tries": 1});
    let (mut master, minion) = pair(&fleet, json!({}), options);
    ask(&master, &["schedule.add", "job", "function=test.echo", "job_args=[hi]"]);
    master.stop();
    minion.call(&["--local", "schedule.run_job", "job"]);
    wait_until("the result to be kept", || minion.logs().contains("is kept until a master has stored it"));
    master.start();
    wait_until("the result", || master.runner(&["jobs.list_jobs"]).stdout.contains("test.echo"));
}

#[test]
fn a_master_runs_runners() {
    let fleet = Fleet::new();
    let note =
        json!({"function": "cache.store", "args": ["notes", "key"], "kwargs": {"data": "hi"}, "seconds": 1});
    let master = fleet
        .master(json!({"schedule": {"note": note, "bad": {"function": "no.such", "days": 1}}}))
        .started();
    let mut bus = Bus::of(&master);
    for _ in 0..2 {
        bus.take("a run", |tag, data| tag.ends_with("/ret") && data["fun"] == "runner.cache.store");
    }
    assert_eq!(master.runner(&["cache.fetch", "notes", "key"]).json(), "hi");
    wait_until("the complaint", || {
        master.logs().contains("The scheduled job bad failed: 'no.such' is not available.")
    });
}

#[test]
fn a_masters_results_reach_returners_and_the_store_as_their_jobs_say() {
    let fleet = Fleet::new();
    let (kept, folder) = (fleet.path("out/kept"), fleet.path("returners"));
    let returner =
        format!("def returner(ret):\n    open({kept:?}, 'w').write(ret['schedule'] + ret['ret_config'])\n");
    brine_testkit::write(folder.join("keep.py"), returner);
    let schedule = json!({
        "loud": {"function": "test.arg", "args": [1], "kwargs": {"a": 2}, "seconds": 1, "metadata": {"k": 1}},
        "quiet": {"function": "config.get", "args": ["id"], "days": 1, "return_job": false, "returner": "keep", "return_config": "-x"},
    });
    let master = fleet.master(json!({"schedule": schedule, "returner_dirs": [folder]})).started();
    let mut bus = Bus::of(&master);
    let loud = bus.take("a result", |tag, _| tag == "__schedule_return");
    assert_eq!((&loud["schedule"], &loud["fun_args"]), (&json!("loud"), &json!([1, {"a": 2}])));
    assert_eq!((&loud["metadata"]["k"], &loud["return"]["kwargs"]["a"]), (&json!(1), &json!(2)));
    wait_until("the returner", || fs::read(&kept).is_ok_and(|text| text == b"quiet-x"));
    let stored = master.runner(&["jobs.list_jobs"]).stdout;
    assert!(stored.contains("runner.test.arg") && !stored.contains("runner.config.get"), "{stored}");
}
