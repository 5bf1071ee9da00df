//! A master or the database fails, and no result is lost.

use std::collections::{BTreeMap, HashSet};
use std::fs;
use std::path::Path;
use std::process::{Command, Stdio};
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::time::Duration;

use brine_testkit::{Json, Node, Output, Postgres, json, wait_until, write};
use brine_value::dict;
use brine_wire::message::clear_request;

use super::{AWAY, Cluster, says, tags_so_far};
use crate::peer::{Site, at, same};

#[test]
#[ignore = "needs PostgreSQL"]
fn a_minions_own_result_is_not_acknowledged_while_its_job_gets_no_id() {
    let cluster = Cluster::new(1, |_| json!({}));
    let (site, web) = (&cluster.sites[0], cluster.sites[0].minion("web"));
    let send = || {
        web.seal(3, "_return", dict! { "jid" => "req", "fun" => "test.ping", "return" => true }).send(site)
    };
    cluster.database.sql("ALTER TABLE brine.marks ADD CONSTRAINT refusal CHECK (name <> 'jid') NOT VALID");
    assert_eq!(send(), None);
    cluster.database.sql("ALTER TABLE brine.marks DROP CONSTRAINT refusal");
    assert!(send().is_some());
    assert_eq!(cluster.database.sql("SELECT count(*) FROM brine.returns"), "1");
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_result_that_the_database_refuses_waits_and_is_announced_once() {
    let cluster = Cluster::new(1, |_| json!({}));
    let (master, _minion) = (cluster.master(0), cluster.minion("web", &[0], json!({})).started());
    cluster.wait_for_lines(1);
    let mut events = cluster.sites[0].events();
    cluster.database.sql("ALTER TABLE brine.returns ADD CONSTRAINT refusal CHECK (false) NOT VALID");
    master.salt(&["--async", "web", "test.ping"]);
    wait_until("a refusal", || master.logs().contains("refusal"));
    cluster.database.sql("ALTER TABLE brine.returns DROP CONSTRAINT refusal");
    wait_until("the result", || cluster.database.sql("SELECT count(*) FROM brine.returns") == "1");
    assert_eq!(tags_so_far(&mut events, master).iter().filter(|tag| tag.ends_with("/ret/web")).count(), 1);

    // As for a user of `publisher_acl`, who must not know the password.
    let secret = write(master.config_dir().join("master.d/store.conf"), "{}");
    fs::set_permissions(secret, std::os::unix::fs::PermissionsExt::from_mode(0o0)).unwrap();
    let salt = master.command("salt");
    let mut confined = Command::new("setpriv");
    confined
        .arg("--bounding-set=-dac_override,-dac_read_search")
        .arg(salt.get_program())
        .args(salt.get_args());
    assert_eq!(Output::of(confined.args(["--out=json", "web", "test.ping"])).json(), json!({"web": true}));
}

/// Kills a master and then the database, while jobs are published through all of them.
#[test]
#[ignore = "needs PostgreSQL"]
fn no_result_is_lost_and_no_job_runs_twice_when_a_master_and_the_database_die() {
    let mut cluster = Cluster::new(3, |_| json!({"timeout": 2, "gather_job_timeout": 3}));
    let failover = json!({"master_type": "failover"});
    let layout = [
        ("first", &[0, 1][..], failover),
        ("second", &[1], json!({})),
        ("both", &[1, 2], json!({})),
        ("third", &[2], json!({})),
    ];
    let mut minions = layout.map(|(id, masters, options)| cluster.minion(id, masters, options).started());
    cluster.wait_for_lines(5);
    let ran = cluster.shared.path("out/ran");
    let script = format!("echo {{{{ grains.id }}}} $NUMBER >> {}; sleep 0.1; echo $NUMBER", ran.display());
    let mut events = cluster.sites[2].events();
    let (next, is_over, shown) = (AtomicUsize::new(0), AtomicBool::new(false), Mutex::new(Vec::new()));
    let publish = |mut salt: Command| {
        let number = next.fetch_add(1, Ordering::Relaxed);
        let script = script.replace("$NUMBER", &number.to_string());
        let output = Output::of(salt.args(["--out=json", "*", "cmd.run", &script, "template=jinja"]));
        let answers = output.json().as_object().cloned().unwrap_or_default();
        let expected = number.to_string();
        let answered = answers.iter().filter(|(_, answer)| **answer == expected);
        shown.lock().unwrap().extend(answered.map(|(id, _)| format!("{id} {number}")));
        std::thread::sleep(Duration::from_millis(if answers.is_empty() { 100 } else { 0 }));
    };
    let load = |count: usize| {
        let goal = shown.lock().unwrap().len() + count;
        wait_until("more results", || shown.lock().unwrap().len() >= goal);
    };
    let places = [0, 1, 2, 0, 1, 2]
        .map(|number| (cluster.shared.path("bin/salt"), cluster.master(number).config_dir()));

    std::thread::scope(|threads| {
        let _stop = Raise(&is_over);
        for (salt, folder) in &places {
            let (publish, is_over) = (&publish, &is_over);
            threads.spawn(move || {
                while !is_over.load(Ordering::Relaxed) {
                    let mut command = Command::new(salt);
                    command.arg("-c").arg(folder).stdin(Stdio::null());
                    publish(command);
                }
            });
        }
        load(60);
        cluster.sites[0].master.kill();
        load(60);

        // This job ends while the database is away.
        let gate = cluster.shared.path("out/gate");
        let waits = format!(
            "{}; until [ -e {} ]; do sleep 0.1; done; echo late",
            cluster.append("x", "begun"),
            gate.display()
        );
        let stderr = cluster.shared.path("out/stderr");
        let mut patient = cluster.master(2).command("salt");
        patient.args(["--out=json", "second", "cmd.run", &waits]).stdout(Stdio::piped());
        let patient = patient.stderr(fs::File::create(&stderr).unwrap()).spawn().unwrap();
        wait_until("the slow job to begin", || !cluster.lines_of("begun").is_empty());
        cluster.database.crash();
        write(&gate, "");
        for master in [cluster.master(1), cluster.master(2)] {
            says(&master.salt(&["*", "test.ping"]), AWAY);
            says(&master.key(&["-L"]), AWAY);
            says(&master.runner(&["jobs.list_jobs"]), AWAY);
            says(&master.runner(&["manage.up"]), AWAY);
        }
        wait_until("salt to say why it waits", || fs::read_to_string(&stderr).unwrap().contains(AWAY));
        assert!(spooled(&minions[1]) > 0);
        cluster.database.start(&[]);
        let late: Json = serde_json::from_slice(&patient.wait_with_output().unwrap().stdout).unwrap();
        assert_eq!(late, json!({"second": "late"}));
        load(60);
    });

    wait_until("the minions to deliver all that they kept", || {
        minions.iter().all(|minion| spooled(minion) == 0)
    });
    let ran = cluster.lines_of("ran");
    let distinct = HashSet::<_>::from_iter(ran.iter().cloned());
    assert_eq!(ran.len(), distinct.len(), "a job ran twice");
    assert!(shown.into_inner().unwrap().iter().all(|result| distinct.contains(result)));
    let options = brine_config::Options::from_dict(
        brine_config::Role::Master,
        &dict! { "store_url" => cluster.database.url() },
    );
    let store = brine_store::Store::existing(&options.unwrap()).unwrap();
    let mut stored = BTreeMap::new();
    for (jid, _) in store
        .jobs()
        .unwrap()
        .into_iter()
        .filter(|(_, load)| at(load, "tgt") == "*" && at(load, "fun") == "cmd.run")
    {
        for (id, result) in store.returns(&jid).unwrap() {
            stored.insert(format!("salt/job/{jid}/ret/{id}"), format!("{id} {}", at(result, "return")));
        }
    }
    assert_eq!((stored.len(), HashSet::from_iter(stored.values().cloned())), (ran.len(), distinct));
    let mut announced = tags_so_far(&mut events, cluster.master(1));
    announced.retain(|tag| stored.contains_key(tag));
    announced.sort();
    assert!(announced.iter().eq(stored.keys()), "each result is announced once");

    cluster.master(2).wait_for(&["first", "second", "both", "third"]);
    assert!(minions.iter_mut().all(Node::is_running));
    for site in &mut cluster.sites[1..] {
        let logs = site.master.logs();
        assert!(
            site.master.is_running() && logs.contains(AWAY) && !logs.contains(Postgres::PASSWORD),
            "{logs}"
        );
    }
}

/// Sets its flag when dropped, so that a test that fails also ends.
struct Raise<'a>(&'a AtomicBool);

impl Drop for Raise<'_> {
    fn drop(&mut self) {
        self.0.store(true, Ordering::Relaxed);
    }
}

/// How many jobs a minion has whose results no master has acknowledged.
fn spooled(minion: &Node) -> usize {
    let inside = |folder: &Path| fs::read_dir(folder).into_iter().flatten().flatten();
    let spools = inside(&minion.root.join("var/cache/salt/minion"));
    let spools = spools.filter(|entry| entry.file_name().to_string_lossy().starts_with("returns"));
    spools.map(|spool| inside(&spool.path()).count()).sum()
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_master_waits_for_the_database_and_keeps_a_result_that_salt_gave_up_on() {
    let mut cluster = Cluster::new(1, |_| json!({}));
    let late = cluster.lay_out(json!({}));
    let Cluster { sites, database, .. } = &mut cluster;
    let (site, jid) = (&sites[0], "20260101000000000000");
    let result =
        site.minion("web").seal(3, "_return", dict! { "jid" => jid, "fun" => "test.ping", "return" => true });
    database.crash();
    let soon = std::time::Instant::now() + Duration::from_millis(500);
    assert!(site.connect().request(&result.bytes, soon).is_err(), "a result was acknowledged");
    let refusal = site.exchange(&clear_request(&dict! { "cmd" => "mk_token" }).unwrap());
    assert!(String::from_utf8_lossy(&refusal).contains(AWAY));

    let mut late = std::thread::scope(|threads| {
        let log = late.master.root.join("var/log/salt/master");
        let starting = threads.spawn(|| Site { master: late.master.started(), fleet: late.fleet });
        wait_until("the master to wait", || fs::read_to_string(&log).is_ok_and(|log| log.contains(AWAY)));
        database.start(&[]);
        starting.join().unwrap()
    });
    wait_until("the result", || late.master.runner(&["jobs.lookup_jid", jid]).json() == json!({"web": true}));
    database.crash();
    assert!(late.master.stop().success());
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_master_that_hangs_loses_its_duties_and_sends_no_old_job() {
    let cluster = Cluster::new(2, |shared| json!({"reactor": [{"never": [shared.path("none.sls")]}]}));
    let (a, b) = (cluster.master(0), cluster.master(1));
    let _minion = cluster.minion("web", &[0], json!({})).started();
    cluster.wait_for_lines(1);
    let mut events = cluster.sites[0].events();
    assert_eq!(b.runner(&["reactor.is_leader"]).json(), false);
    a.freeze();
    says(&b.salt(&["web", "cmd.run", &cluster.append("x", "ran")]), "Not connected");
    assert_eq!(b.runner(&["reactor.is_leader"]).json(), true);

    a.thaw();
    same(at(events.find("brine/master/lost"), "master"), "master0");
    cluster.wait_for_lines(1);
    assert_eq!(b.salt(&["web", "test.ping"]).local(), true);
    assert_eq!(a.runner(&["reactor.is_leader"]).json(), false);
    assert!(cluster.lines_of("ran").is_empty());
    b.runner(&["reactor.set_leader", "False"]);
    wait_until("the reactor to move", || a.runner(&["reactor.is_leader"]).json() == true);
}
