//! Results outlast the master, the minion and the link between them.

use std::fs;
use std::path::PathBuf;

use brine_testkit::{Fleet, Json, Node, json, wait_for, wait_until, write};

use crate::pair;

pub fn hasty() -> Json {
    json!({"return_retry_timer": 0.2, "return_retry_timer_max": 0.5, "return_retry_tries": 1})
}

/// A job that notes each start, and ends when it is told to.
struct HeldJob {
    jid: String,
    folder: PathBuf,
}

impl HeldJob {
    fn start(fleet: &Fleet, master: &Node) -> Self {
        let folder = fleet.path("out");
        let script = "echo run >>runs; for n in $(seq 600); do test -e released && break; sleep 0.1; done; echo survived";
        let sent =
            master.run("salt", &["--async", "node", "cmd.run", script, &format!("cwd={}", folder.display())]);
        wait_until("the job to start", || fs::read(folder.join("runs")).is_ok_and(|runs| !runs.is_empty()));
        Self { jid: sent.stdout.split_whitespace().last().unwrap().into(), folder }
    }

    /// Returns once the minion has given up sending the result for now.
    fn end_unheard(&self, minion: &Node) {
        write(self.folder.join("released"), "");
        wait_until("the result to be put by", || minion.logs().contains("is kept until"));
    }

    fn result_at(&self, master: &Node, minion: &Node) -> Json {
        let result = wait_for("the result", || {
            master.runner(&["jobs.lookup_jid", &self.jid]).json().get("node").cloned()
        });
        let kept = minion.root.join("var/cache/salt/minion/returns").join(&self.jid);
        wait_until("the minion to forget it", || !kept.exists());
        assert_eq!(fs::read_to_string(self.folder.join("runs")).unwrap(), "run\n");
        result
    }
}

pub fn second_master(fleet: &Fleet, other: &Fleet, first: &Node) -> (Node, Json) {
    let second = other.master(json!({"pillar_roots": {"base": [fleet.path("out/pillar")]}}));
    for name in ["master.pem", "master.pub"] {
        write(second.pki_dir().join(name), fs::read(first.pki_dir().join(name)).unwrap());
    }
    let both = json!([first, &second].map(|master| format!("127.0.0.1:{}", master.config["ret_port"])));
    (second.started(), both)
}

#[test]
fn a_result_outlasts_a_hung_master_and_a_kill_of_both_sides() {
    let fleet = Fleet::new();
    let (mut master, mut minion) = pair(&fleet, json!({}), hasty());
    let job = HeldJob::start(&fleet, &master);
    master.freeze();
    job.end_unheard(&minion);
    assert_eq!(minion.call(&["--local", "saltutil.clear_cache"]).local(), true);
    master.kill();
    minion.kill();
    minion.start();
    master.start();
    assert_eq!(job.result_at(&master, &minion), "survived");
}

#[test]
fn a_job_cut_off_by_the_minions_death_is_reported_so() {
    let fleet = Fleet::new();
    let (master, mut minion) = pair(&fleet, json!({}), json!({}));
    let job = HeldJob::start(&fleet, &master);
    minion.kill();
    minion.start();
    assert!(job.result_at(&master, &minion).as_str().unwrap().contains("stopped while this job was running"));
}

#[test]
fn a_result_follows_a_failover() {
    let (fleet, other) = (Fleet::new(), Fleet::new());
    let mut first = fleet.master(json!({})).started();
    let (second, both) = second_master(&fleet, &other, &first);
    let mut minion = fleet.minion("node", &first, hasty());
    minion.configure(json!({"master": both, "master_type": "failover"}));
    minion.start();
    first.wait_for(&["node"]);
    let job = HeldJob::start(&fleet, &first);
    first.kill();
    write(job.folder.join("released"), "");
    assert_eq!(job.result_at(&second, &minion), "survived");
}

#[test]
fn a_plain_list_of_masters_is_served_at_once_each_with_its_own_pillar() {
    let (fleet, other) = (Fleet::new(), Fleet::new());
    crate::give_pillar(&fleet, "from: first");
    write(fleet.path("out/pillar/top.sls"), "base: {'*': [all]}");
    write(fleet.path("out/pillar/all.sls"), "from: second");
    let mut first = fleet.master(json!({})).started();
    let (second, both) = second_master(&fleet, &other, &first);
    let _minion = fleet.minion("node", &first, json!({"master": both})).started();
    for (master, name) in [(&first, "first"), (&second, "second")] {
        master.wait_for(&["node"]);
        assert_eq!(master.salt(&["node", "pillar.raw"]).local(), json!({"from": name}));
    }
    write(fleet.path("out/pillar/all.sls"), "from: later");
    first.salt(&["node", "saltutil.refresh_pillar"]);
    wait_until("the refresh to reach both", || {
        second.salt(&["node", "pillar.raw"]).local()["from"] == "later"
    });
    first.kill();
    assert_eq!(second.salt(&["node", "test.ping"]).local(), true);
}
