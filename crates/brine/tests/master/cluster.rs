//! Several masters on one real PostgreSQL.

use std::collections::{BTreeMap, HashSet};
use std::fs;
use std::net::{Ipv4Addr, SocketAddrV4, TcpStream};
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::time::Duration;

use brine_swarm::{Dialect, Plan, Swarm};
use brine_testkit::{
    Fleet, Json, Node, Output, Postgres, executable, json, salt_bins, wait_for, wait_until, write,
};
use brine_value::{Dict, Value, dict};
use brine_wire::message::clear_request;

use crate::http::Client;
use crate::peer::{Events, KEYS, Site, at, deadline, same};

const AWAY: &str = "The database is away";

/// Masters with one key pair, each in a fleet of its own but with the trees of `shared`.
struct Cluster {
    sites: Vec<Site>,
    shared: Fleet,
    database: Postgres,
}

impl Cluster {
    /// The first master has every duty at first.
    fn new(count: usize, options: impl Fn(&Fleet) -> Json) -> Self {
        let mut cluster = Self { sites: Vec::new(), shared: Fleet::new(), database: Postgres::started() };
        for number in 0..count {
            let mut site = cluster.lay_out(options(&cluster.shared));
            site.master.start();
            cluster.sites.push(site);
            wait_until("a master to take the duties", || number > 0 || cluster.database.sql(LOCKS) != "1");
        }
        cluster
    }

    fn lay_out(&self, options: Json) -> Site {
        let fleet = Fleet::new();
        let mut master = fleet.master(json!({
            "id": format!("master{}", self.sites.len()), "store_url": self.database.url(), "timeout": 60,
            "file_roots": {"base": [self.shared.path("states")]}, "pillar_roots": {"base": [self.shared.path("pillar")]},
        }));
        master.configure(options);
        self.sites.first().inspect(|first| copy_pair(&first.master, &master));
        Site { master, fleet }
    }

    fn master(&self, number: usize) -> &Node {
        &self.sites[number].master
    }

    /// A minion of all of these masters.
    fn minion(&self, id: &str, masters: &[usize], options: Json) -> Node {
        let names =
            masters.iter().map(|number| format!("127.0.0.1:{}", self.master(*number).config["ret_port"]));
        let mut minion = self.shared.minion(id, self.master(masters[0]), options);
        minion.configure(json!({
            "master": Vec::from_iter(names), "return_retry_timer": 1, "return_retry_timer_max": 2, "return_retry_tries": 2,
        }));
        minion
    }

    fn wait_for_lines(&self, count: usize) {
        let lines = || self.database.sql("SELECT count(*) FROM brine.presence WHERE has_line");
        wait_until("the minions' lines", || lines() == count.to_string());
    }

    fn lines_of(&self, name: &str) -> Vec<String> {
        fs::read_to_string(self.shared.path("out").join(name))
            .unwrap_or_default()
            .lines()
            .map(str::to_owned)
            .collect()
    }

    /// A command that appends a word to a file of `out`.
    fn append(&self, word: &str, name: &str) -> String {
        format!("echo {word} >> {}", self.shared.path("out").join(name).display())
    }
}

const LOCKS: &str = "SELECT count(*) FROM pg_locks WHERE locktype = 'advisory'";

fn copy_pair(from: &Node, to: &Node) {
    for name in ["master.pem", "master.pub"] {
        write(to.pki_dir().join(name), fs::read(from.pki_dir().join(name)).unwrap());
    }
}

fn store_command(master: &Node, action: &str) -> Output {
    Output::of(Command::new(executable()).args(["store", action, "-c"]).arg(master.config_dir()))
}

/// The tags that a listener has had before one that `sender` now fires.
fn tags_so_far(events: &mut Events, sender: &Node) -> Vec<String> {
    sender.runner(&["event.send", "the/end", "{}"]);
    std::iter::repeat_with(|| events.next().0).take_while(|tag| tag != "the/end").collect()
}

#[track_caller]
fn says(output: &Output, text: &str) {
    let said = format!("{}{}", output.stdout, output.stderr);
    assert!(output.code != 0 && said.contains(text) && !said.contains(Postgres::PASSWORD), "{output:#?}");
}

fn login(site: &Site) -> Dict {
    let load =
        dict! { "cmd" => "mk_token", "eauth" => "sharedsecret", "username" => "ann", "password" => "open" };
    dict! { "token" => at(site.clear(load), "token") }
}

fn with_token(site: &Site, command: &str, token: &Dict) -> Value {
    let load = dict! { "cmd" => command };
    load.update(token);
    site.clear(load)
}

fn logins() -> Json {
    json!({"sharedsecret": "open", "external_auth": {"sharedsecret": {"ann": [".*", "@wheel"]}}})
}

#[test]
#[ignore = "needs PostgreSQL"]
fn any_master_reaches_every_minion_once() {
    let cluster = Cluster::new(3, |_| json!({"peer": {".*": ["test.echo"]}, "pillar_opts": true}));
    let [a, b, c] = [0, 1, 2].map(|number| cluster.master(number));
    let mut early = cluster.sites[1].events();
    // With a memory of one job, it relies on the masters not to send any twice.
    let minions = [("one", &[0][..]), ("two", &[1]), ("all", &[0, 1, 2])].map(|(id, masters)| {
        cluster.minion(id, masters, json!({"grains": {"role": id}, "minion_jid_queue_hwm": 1})).started()
    });
    cluster.wait_for_lines(5);
    let mut listeners = Vec::from_iter(cluster.sites.iter().map(Site::events));
    let everyone = |value: Json| json!({"all": value, "one": value, "two": value});
    for master in [a, b, c] {
        assert_eq!(master.salt(&["*", "cmd.run", &cluster.append("x", "ran")]).json(), everyone(json!("")));
        assert_eq!(master.runner(&["manage.up"]).json(), json!(["all", "one", "two"]));
        assert_eq!(master.runner(&["manage.present"]).json(), json!(["all", "one", "two"]));
    }
    assert_eq!(cluster.lines_of("ran").len(), 9);
    c.runner(&["event.send", "the/end", "{}"]);
    for events in &mut listeners {
        let mut tags =
            Vec::from_iter(std::iter::repeat_with(|| events.next().0).take_while(|tag| tag != "the/end"));
        tags.retain(|tag| tag.starts_with("salt/job/"));
        // For each job: new, publish and three returns.
        assert_eq!((tags.len(), HashSet::<_>::from_iter(&tags).len()), (15, 15), "{tags:?}");
    }

    assert_eq!(c.salt(&["-G", "role:two", "test.ping"]).json(), json!({"two": true}));
    a.salt(&["two", "grains.setval", "colour", "red"]);
    assert_eq!(c.salt(&["-G", "colour:red", "test.ping"]).json(), json!({"two": true}));
    assert_eq!(c.salt(&["two", "mine.send", "test.ping"]).local(), true);
    assert_eq!(b.salt(&["one", "mine.get", "*", "test.ping"]).local(), json!({"two": true}));
    assert_eq!(c.salt(&["one", "publish.publish", "two", "test.echo", "hi"]).local(), json!({"two": "hi"}));
    assert_eq!(c.salt(&["--static", "-b", "2", "*", "test.echo", "hi"]).json(), everyone(json!("hi")));
    let detached = c.run("salt", &["--async", "-b", "1", "*", "cmd.run", &cluster.append("x", "batch")]);
    assert_eq!(detached.code, 0, "{detached:#?}");
    wait_until("the batch", || cluster.lines_of("batch").len() == 3);
    let slow = c.salt(&["-t", "1", "two", "test.sleep", "2"]);
    assert_eq!(slow.json(), json!({"two": true}));
    cluster.shared.write_state("nop.sls", "nop: test.nop");
    cluster.shared.write_state("orch.sls", "step: {salt.state: [{tgt: '*'}, {sls: nop}]}");
    let orchestrated = c.runner(&["state.orchestrate", "orch"]);
    assert!(orchestrated.code == 0 && orchestrated.stdout.contains("one, two"), "{orchestrated:#?}");
    assert_eq!(
        a.runner(&["jobs.list_jobs", "search_function=test.sleep"]).json().as_object().unwrap().len(),
        1
    );

    let shown = [
        a.salt(&["two", "pillar.get", "master"]),
        a.runner(&["config.get", "store_url"]),
        a.runner(&["salt.cmd", "config.get", "store_url"]),
        a.run("salt", &["--config-dump"]),
    ];
    assert!(
        shown.iter().all(|it| it.stdout.contains("**********") && !it.stdout.contains(Postgres::PASSWORD)),
        "{shown:#?}"
    );

    assert_eq!(tags_so_far(&mut early, c).iter().filter(|tag| *tag == "salt/minion/all/start").count(), 1);

    let [_one, mut two, _all] = minions;
    two.kill();
    cluster.wait_for_lines(4);
    says(&c.salt(&["two", "test.ping"]), "Not connected");
    assert_eq!(c.runner(&["manage.down"]).json(), json!(["two"]));
    assert_eq!([a, b, c].map(Node::logs), [""; 3]);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn keys_and_tokens_are_shared_and_end_everywhere_at_once() {
    let mut cluster = Cluster::new(2, |_| {
        let mut options = logins();
        (options["auto_accept"], options["ping_on_rotate"]) = (false.into(), true.into());
        options
    });
    let [a, b] = [&cluster.sites[0], &cluster.sites[1]];
    assert_eq!([a.verdict("web", &KEYS[0]), b.verdict("web", &KEYS[1])], ["pending", "rejected"]);
    assert_eq!(b.verdict("stays", &KEYS[0]), "pending");
    let listed = a.master.key(&["-L"]).json();
    assert_eq!(
        (&listed["minions_pre"], &listed["minions_denied"]),
        (&json!(["stays", "web"]), &json!(["web"]))
    );
    assert_eq!(b.master.key(&["-y", "-A"]).code, 0);

    // Whether or not a notification has come.
    let (web, before) = (a.minion("web"), a.minion("stays").publish);
    // This ends its writing, so that it is not stopped with the writers' lock in hand.
    a.command("_brine_roll_call", dict! { "tgt" => "*" });
    a.master.freeze();
    assert_eq!(b.master.key(&["-y", "-d", "web"]).code, 0);
    let request = web.seal(3, "_file_envs", dict! {});
    std::thread::scope(|threads| {
        let reply = threads.spawn(|| request.send(a));
        a.master.thaw();
        assert_eq!(reply.join().unwrap(), None);
    });
    assert!(a.minion("stays").publish != before);
    assert_eq!(a.verdict("web", &KEYS[0]), "pending");

    let token = login(a);
    same(at(with_token(b, "get_token", &token), "name"), "ann");
    token.update(&dict! { "fun" => "key.accept", "match" => "web" });
    same(at(with_token(b, "wheel", &token), "data:success"), true);
    assert_eq!(a.verdict("web", &KEYS[0]), "accepted");
    same(with_token(b, "_brine_drop_token", &token), true);
    same(with_token(a, "get_token", &token), false);

    // A note that nobody is notified of is found all the same.
    let mut events = a.events();
    cluster.database.sql(
        "BEGIN; LOCK brine.log; INSERT INTO brine.log \
         SELECT max(number) + 1, max(total), now(), 0, NULL, 'event', 'quiet\\012\\012\\200' FROM brine.log; COMMIT",
    );
    events.find("quiet");

    let elsewhere = Fleet::new();
    let mut stranger = elsewhere.master(json!({"store_url": cluster.database.url()}));
    says(&stranger.run("salt-master", &[]), "have another key pair");
    stranger.configure(json!({"store_url": cluster.database.url().replace("brine:", "brine:x")}));
    says(&stranger.run("salt-master", &[]), "password authentication failed");
    cluster.sites.iter_mut().for_each(|site| assert!(site.master.stop().success()));
    assert_eq!(store_command(cluster.master(0), "forget-key").code, 0);
    assert_eq!(cluster.database.sql("SELECT count(*) FROM brine.master_key"), "0");
}

#[test]
#[ignore = "needs PostgreSQL"]
fn reactions_and_schedules_fire_once_and_pass_to_another_master() {
    let mut cluster = Cluster::new(3, |shared| {
        let note = |word: &str, file: &str| {
            json!(format!("echo {word} >> {}", shared.path("out").join(file).display()))
        };
        let reaction =
            json!({"note": {"caller.cmd.run": [{"args": [{"cmd": note("{{ data.n }}", "reacted")}]}]}});
        json!({
            "reactor": [{"count": [shared.write_state("count.sls", reaction.to_string())]}],
            "schedule": {"tick": {"function": "event.send", "args": ["tick", {}], "cron": "* * * * * *"}},
        })
    });
    let fire = |site: &Site, numbers: std::ops::Range<i32>| {
        let sockets = brine_wire::event::Sockets::master(&site.master.root.join("var/run/salt/master"));
        for number in numbers {
            let event = brine_wire::event::Event::new("count", &dict! { "n" => number }, 1000).unwrap();
            brine_wire::event::fire(&sockets, &event, deadline()).unwrap();
        }
    };
    let has_reacted = |cluster: &Cluster, count| {
        wait_until("the reactions", || cluster.lines_of("reacted").len() >= count);
    };
    let leaders = |cluster: &Cluster, from: usize| {
        Vec::from_iter(
            cluster.sites[from..].iter().map(|site| site.master.runner(&["reactor.is_leader"]).json()),
        )
    };
    wait_until("a leader", || leaders(&cluster, 0) == [true, false, false]);
    let mut events = cluster.sites[2].events();
    (0..3).for_each(|number| fire(&cluster.sites[number as usize], number * 5..number * 5 + 5));
    has_reacted(&cluster, 15);
    let added = cluster.shared.write_state("added.sls", "x: runner.test.arg");
    cluster.master(2).runner(&["reactor.add", "added", &format!("reactors={}", added.display())]);
    assert!(cluster.master(0).runner(&["reactor.list"]).stdout.contains("added.sls"));

    // These come while the master with the duty can do nothing, and wait in the log for the next.
    events.find("tick");
    cluster.master(0).freeze();
    fire(&cluster.sites[1], 15..25);
    cluster.sites[0].master.kill();
    has_reacted(&cluster, 25);
    same(at(events.find("brine/master/lost"), "master"), "master0");
    assert_eq!(leaders(&cluster, 1).iter().filter(|is_leader| **is_leader == true).count(), 1);
    events.find("tick");
    cluster.database.crash();
    fire(&cluster.sites[1], 25..30);
    cluster.database.start(&[]);
    has_reacted(&cluster, 30);
    let mut reacted =
        Vec::from_iter(cluster.lines_of("reacted").iter().map(|line| line.parse::<i32>().unwrap()));
    reacted.sort_unstable();
    assert_eq!(reacted, Vec::from_iter(0..30));

    (0..3).for_each(|_| drop(events.find("tick")));
    let ticks = "FROM brine.log WHERE position('tick\\012\\012'::bytea IN body) = 1";
    let sql = format!("SELECT count(*) <= extract(epoch FROM max(written) - min(written)) + 3 {ticks}");
    assert_eq!(
        cluster.database.sql(&sql),
        "t",
        "{}",
        cluster.database.sql(&format!("SELECT origin, written {ticks}"))
    );
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_master_that_started_later_takes_up_the_reactions_that_waited() {
    let options = |shared: &Fleet| {
        let command = format!("echo {{{{ data.n }}}} >> {}", shared.path("out/reacted").display());
        let reaction = json!({"note": {"caller.cmd.run": [{"args": [{"cmd": command}]}]}});
        json!({"reactor": [{"count": [shared.write_state("count.sls", reaction.to_string())]}]})
    };
    let mut cluster = Cluster::new(1, options);
    let fire = |cluster: &Cluster, data| cluster.master(0).runner(&["event.send", "count", data]);
    fire(&cluster, "{n: 1}");
    wait_until("the first reaction", || cluster.lines_of("reacted") == ["1"]);
    cluster.master(0).runner(&["reactor.set_leader", "False"]);
    wait_until("the duty to be free", || cluster.database.sql(LOCKS) == "2");
    fire(&cluster, "{n: 2}");
    assert!(cluster.sites[0].master.stop().success());
    let mut later = cluster.lay_out(options(&cluster.shared));
    later.master.start();
    wait_until("the reaction that waited", || cluster.lines_of("reacted") == ["1", "2"]);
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

struct Api(Child);

impl Drop for Api {
    fn drop(&mut self) {
        _ = self.0.kill().and_then(|()| self.0.wait());
    }
}

#[test]
#[ignore = "needs PostgreSQL"]
fn the_api_of_one_master_reaches_a_crowd_on_another() {
    let minions = 40;
    let mut cluster = Cluster::new(1, |_| logins());
    brine_swarm::site::pillar_tree()
        .iter()
        .for_each(|(path, text)| drop(cluster.shared.write_pillar(path, text)));
    let [api, health] = [(); 2].map(|()| Client { port: cluster.shared.free_port(), certificate: None });
    let mut front = cluster.lay_out(logins());
    front.master.configure(json!({
        "rest_cherrypy": {"host": "127.0.0.1", "port": api.port, "disable_ssl": true}, "netapi_enable_clients": ["local"],
        "metrics": {"enabled": true, "exporter": "prometheus", "prometheus": {"port": health.port}},
    }));
    front.master.start();
    let _api = Api(front.master.command("salt-api").stderr(Stdio::null()).spawn().unwrap());
    let master = SocketAddrV4::new(Ipv4Addr::LOCALHOST, cluster.sites[0].address("ret_port").1);
    let plan = Plan {
        master,
        minions,
        dialect: Dialect::Brine,
        key_pairs: 1,
        starting: minions,
        lifetime: Duration::from_secs(600),
    };
    let mut swarm = Swarm::new(plan).unwrap();
    swarm.start().unwrap();
    wait_until("the crowd", || swarm.ready().count() == minions);
    wait_until("the API to listen", || TcpStream::connect(("127.0.0.1", api.port)).is_ok());

    let token = format!("X-Auth-Token: {}", at(login(&cluster.sites[0]), "token"));
    let ping = || {
        api.post(
            "/",
            &[&token],
            json!([{"client": "local", "tgt": "host:swarm*", "tgt_type": "grain", "fun": "test.ping"}]),
        )
    };
    let everyone: Json = (0..minions).map(|number| (brine_swarm::site::id(number), true)).collect();
    assert_eq!(ping().json()["return"][0], everyone);
    assert_eq!(
        cluster.database.sql("SELECT count(DISTINCT xmin::text) < count(*) FROM brine.returns"),
        "t",
        "in batches"
    );

    cluster.database.crash();
    let refusal = ping();
    assert!(refusal.status == 503 && format!("{refusal:?}").contains(AWAY), "{refusal:?}");
    assert_eq!(health.get("/health", &[]).status, 503);
    cluster.database.start(&[]);
    wait_until("the crowd to answer again", || {
        let answer = ping();
        answer.status == 200 && answer.json()["return"][0] == everyone
    });
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_master_moves_from_sqlite_with_all_that_it_has() {
    let (mut site, database) = (Site::new(logins()), Postgres::started());
    let _minion = site.fleet.minion("web", &site.master, json!({"grains": {"role": "front"}})).started();
    site.master.wait_for(&["web"]);
    site.master.salt(&["web", "mine.send", "test.ping"]);
    let (token, jobs) = (login(&site), site.master.runner(&["jobs.list_jobs", "search_target=web"]).json());
    says(&store_command(&site.master, "move"), "Set store_url");
    assert!(site.master.stop().success());

    site.master.configure(json!({"store_url": database.url(), "auto_accept": false}));
    let moved = store_command(&site.master, "move");
    assert!(moved.code == 0 && moved.stdout.contains("keys: 1\n  tokens: 1\n"), "{moved:#?}");
    let again = store_command(&site.master, "move");
    assert!(again.code == 0 && again.stdout.lines().skip(1).all(|line| line.ends_with(": 0")), "{again:#?}");
    assert_eq!(site.master.runner(&["jobs.list_jobs", "search_target=web"]).json(), jobs);
    assert_eq!(site.master.runner(&["mine.get", "*", "test.ping"]).json(), json!({"web": true}));
    assert_eq!(site.master.runner(&["cache.grains", "web"]).json()["web"]["role"], "front");
    site.master.start();
    site.master.wait_for(&["web"]);
    same(at(with_token(&site, "get_token", &token), "name"), "ann");
}

#[test]
#[ignore = "needs PostgreSQL and Salt"]
fn salts_minion_and_client_work_across_masters() {
    let (bin, user) = (salt_bins().pop().unwrap(), brine_os::accounts::current_user_name());
    let mut cluster = Cluster::new(3, |_| json!({"user": user}));
    let options = json!({"user": user, "grains": {"role": "front"}, "master_port": cluster.master(1).config["ret_port"]});
    let mut minions = [("web", &[1][..]), ("both", &[1, 2])]
        .map(|(id, masters)| cluster.minion(id, masters, options.clone()).using(&bin).started());
    let a = cluster.master(0);
    a.wait_for(&["web", "both"]);
    wait_until("a minion on two masters", || {
        cluster.database.sql("SELECT count(*) FROM brine.presence") == "3"
    });
    let everyone = |value: Json| json!({"both": value, "web": value});
    assert_eq!(
        a.salt(&["-G", "role:front", "cmd.run", &cluster.append("x", "ran")]).json(),
        everyone(json!(""))
    );
    assert_eq!(a.salt(&["-t", "1", "web", "test.sleep", "2"]).json(), json!({"web": true}));
    assert_eq!(a.runner(&["manage.up"]).json(), json!(["both", "web"]));
    assert_eq!(
        Output::of(Command::new(bin.join("salt")).arg("-c").arg(a.config_dir()).args([
            "--out=json",
            "web",
            "test.echo",
            "hi"
        ]))
        .json(),
        json!({"web": "hi"})
    );

    // Salt sends this to each of its masters.
    let mut events = cluster.sites[0].events();
    assert_eq!(a.salt(&["both", "event.fire_master", "{}", "copied"]).local(), true);
    let heard = "SELECT count(*) FROM brine.heard WHERE cardinality(masters) = 2 AND first > ";
    let since = "(SELECT max(written) FROM brine.log WHERE topic = 'job')";
    wait_until("both copies", || cluster.database.sql(&format!("{heard}{since}")) == "1");
    events.find("copied");
    assert!(!tags_so_far(&mut events, a).contains(&"copied".to_owned()));

    // A key that is deleted on one master changes the publish key of all.
    cluster.sites[0].minion("gone");
    assert_eq!(a.key(&["-y", "-d", "gone"]).code, 0);
    assert_eq!(a.salt(&["--static", "-b", "1", "*", "test.ping"]).json(), everyone(json!(true)));

    let gate = cluster.shared.path("out/gate");
    let waits = format!(
        "{}; until [ -e {} ]; do sleep 0.1; done; echo late",
        cluster.append("x", "begun"),
        gate.display()
    );
    let sent = a.run("salt", &["--async", "web", "cmd.run", &waits]).stdout;
    wait_until("the slow job to begin", || !cluster.lines_of("begun").is_empty());
    cluster.database.crash();
    write(&gate, "");
    wait_until("the minion to give up", || minions[0].logs().contains("failed to return"));
    cluster.database.start(&[]);
    let jid = sent.split_whitespace().last().unwrap();
    let late = wait_for("the result", || {
        cluster.master(0).runner(&["jobs.lookup_jid", jid]).json().get("web").cloned()
    });
    assert_eq!(late, "late");
    cluster.master(0).wait_for(&["web", "both"]);
    assert!(minions.iter_mut().all(Node::is_running));
    assert_eq!(cluster.lines_of("ran").len(), 2);
}
