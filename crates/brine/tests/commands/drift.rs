//! `brine drift`.

use std::process::Command;

use brine_testkit::{Fleet, Node, Output, executable, json, write};

use crate::running;

pub fn drift(master: &Node, words: &[&str]) -> Output {
    Output::of(Command::new(executable()).arg("drift").arg("-c").arg(master.config_dir()).args(words))
}

#[test]
fn hosts_are_grouped_by_what_would_change() {
    let fleet = Fleet::new();
    let [master, mut db, _web] = running(&fleet, json!({}));
    let _web2 = fleet.minion("web2", &master, json!({"grains": {"role": "web"}})).started();
    master.wait_for(&["web2"]);
    let conf = write(fleet.path("out/web"), "old\n");
    write(fleet.path("out/db"), "new\n");
    fleet.write_state("top.sls", "base: {'*': [conf]}");
    let path = fleet.path("out/{{ grains.role }}");
    fleet.write_state(
        "conf.sls",
        json!({"conf": {"file.managed": [{"name": path}, {"contents": "new"}]}}).to_string(),
    );

    let output = drift(&master, &["*", "--out=json", "--progress=always"]);
    let (report, groups) = (output.json(), output.json()["groups"].clone());
    assert_eq!(output.code, 2, "{output:#?}");
    assert_eq!(
        report["summary"],
        json!({"targeted": 3, "drifted": 2, "failed": 0, "silent": 0, "in_sync": 1})
    );
    assert_eq!([&groups[0]["hosts"], &groups[1]["hosts"]], [&json!(["web1", "web2"]), &json!(["db1"])]);
    assert!(groups[0]["states"][0]["changes"]["diff"].as_str().unwrap().contains("-old\n+new"));
    assert!(output.stderr.ends_with("[########################] 3/3, 2 drifted, 0 failed\n"), "{output:#?}");
    assert_eq!(drift(&master, &["*", "--out=json", "-b", "1"]).json(), report);
    assert_eq!(std::fs::read_to_string(&conf).unwrap(), "old\n");

    let text = drift(&master, &["*"]);
    let start = format!(
        "2 hosts would change 1 state: web1, web2\n  ~ file.managed {} (conf: conf)\n",
        conf.display()
    );
    let end = "\n\n1 host in sync: db1\n\n3 targeted: 1 in sync, 2 drifted, 0 failed, 0 silent\n";
    assert!(
        text.stdout.starts_with(&start) && text.stdout.ends_with(end) && text.stderr.is_empty(),
        "{text:#?}"
    );
    assert_eq!(drift(&master, &["-G", "role:db"]).code, 0);
    assert_eq!(drift(&master, &["none*"]).code, 1);

    db.stop();
    let output = drift(&master, &["*", "--sls=absent", "--out=json"]);
    let groups = output.json()["groups"].clone();
    assert_eq!(
        (output.code, &groups[0]["status"], &groups[1]["status"]),
        (1, &json!("failed"), &json!("silent"))
    );
    assert_eq!(groups[0]["errors"], json!(["No matching sls found for 'absent' in env 'base'"]));
}
