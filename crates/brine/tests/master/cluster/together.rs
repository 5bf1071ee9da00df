//! The masters act as one.

use std::collections::HashSet;
use std::net::{Ipv4Addr, SocketAddrV4, TcpStream};
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use brine_swarm::{Dialect, Plan, Swarm};
use brine_testkit::{Fleet, Json, Node, Output, Postgres, json, salt_bins, wait_for, wait_until, write};
use brine_value::dict;

use super::{AWAY, Cluster, LOCKS, login, logins, says, store_command, tags_so_far, with_token};
use crate::http::Client;
use crate::peer::{KEYS, Site, at, deadline, same};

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
