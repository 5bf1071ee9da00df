use brine_testkit::{Fleet, Output, json, wait_until};

use crate::running;

#[test]
fn a_job_can_be_looked_up_in_every_way() {
    let fleet = Fleet::new();
    let [mut master, _db, _web] = running(&fleet, json!({}));
    let sent =
        master.run("salt", &["--async", "--metadata={ticket: 7}", "web1", "test.echo", "later"]).stdout;
    let jid = sent.strip_prefix("Executed command with job ID: ").unwrap().trim();
    wait_until("the return", || master.runner(&["jobs.lookup_jid", jid]).json() == json!({"web1": "later"}));
    master.stop();

    let job = master.runner(&["jobs.list_job", jid]).json();
    let fields = ["Function", "Arguments", "Target", "Minions", "Metadata"].map(|name| job[name].clone());
    assert_eq!(
        fields,
        [json!("test.echo"), json!(["later"]), json!("web1"), json!(["web1"]), json!({"ticket": 7})]
    );
    assert_eq!(job["Result"]["web1"]["retcode"], 0);
    assert_eq!(master.runner(&["jobs.exit_success", jid]).json(), json!({"web1": true}));
    assert_eq!(master.runner(&["jobs.last_run", "function=test.e*"]).json()[jid]["Function"], "test.echo");
    let found = |search: &[&str]| {
        master.runner(&[&["jobs.list_jobs"], search].concat()).json().as_object().unwrap().len()
    };
    assert_eq!(found(&["search_metadata={ticket: 7}", "start_time=2020, Jan 02 10:00"]), 1);
    assert_eq!(found(&["end_time=2020-01-02"]), 0);
    assert_eq!(master.runner(&["jobs.list_jobs_filter", "2"]).json().as_array().unwrap().len(), 2);
}

#[test]
fn running_jobs_are_listed() {
    let fleet = Fleet::new();
    let [master, _db, _web] = running(&fleet, json!({}));
    let gate = fleet.path("out/gate");
    let sent = master.run("salt", &["--async", "web1", "cmd.run", &crate::salt::wait_for_file(&gate)]).stdout;
    let jid = sent.split_whitespace().last().unwrap();
    wait_until("the job to show", || {
        master.runner(&["jobs.active"]).json()[jid]["Running"][0].get("web1").is_some()
    });
    assert_eq!(
        master.runner(&["jobs.lookup_jid", jid, "missing=True"]).json(),
        json!({"web1": "Minion did not return"})
    );
    brine_testkit::write(gate, "");
}

#[test]
fn manage_tells_who_is_there() {
    let fleet = Fleet::new();
    let [master, mut db, _web] = running(&fleet, json!({"timeout": 1, "gather_job_timeout": 1}));
    db.stop();
    wait_until("db1 to be missed", || master.runner(&["manage.present"]).json() == json!(["web1"]));
    assert_eq!(master.runner(&["manage.not_present"]).json(), json!(["db1"]));
    assert_eq!(master.runner(&["manage.status"]).json(), json!({"up": ["web1"], "down": ["db1"]}));
    assert_eq!(master.runner(&["manage.down", "removekeys=True"]).json(), json!(["db1"]));
    assert_eq!(master.key(&["-l", "acc"]).json(), json!({"minions": ["web1"]}));
    master.wait_for(&["web1"]);
    assert_eq!(
        master.runner(&["manage.versions"]).json(),
        json!({"Up to date": {"web1": "3008.4"}, "Master": "3008.4"})
    );
}

#[test]
fn events_are_printed_as_they_come() {
    let fleet = Fleet::new();
    let [master, _db, web] = running(&fleet, json!({}));
    let heard = std::thread::scope(|threads| {
        let listener = threads
            .spawn(|| Output::of(master.command("salt-run").args(["state.event", "app/*", "count=1"])));
        wait_until("the listener to hear", || {
            web.call(&["event.send", "app/hello", "word=ahoy"]).code == 0 && listener.is_finished()
        });
        listener.join().unwrap()
    });
    let (tag, data) = heard.stdout.split_once('\t').unwrap();
    let data: brine_testkit::Json = data.parse().unwrap();
    assert_eq!((tag, &data["id"], &data["data"]["word"]), ("app/hello", &json!("web1"), &json!("ahoy")));
}

#[test]
fn a_misspelt_runner_fails_with_a_suggestion() {
    let fleet = Fleet::new();
    let output = fleet.master(json!({})).runner(&["jobs.lookup_jdi"]);
    assert_eq!(
        (output.code, output.stderr.trim()),
        (1, "'jobs.lookup_jdi' is not available. Did you mean 'jobs.lookup_jid'?")
    );
}
