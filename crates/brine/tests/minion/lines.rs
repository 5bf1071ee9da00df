//! What Brine minions and masters do for each other, beyond Salt's protocol.

use std::fs::{self, File};
use std::io::{Read, Write};
use std::net::TcpStream;

use brine_testkit::{Fleet, Node, Output, PATIENCE, json, wait_until, write};
use brine_wire::zmtp::{Incoming, Session, SocketType};

use crate::{pair, plain_pair};

const HOLD: &str =
    "touch begun; for n in $(seq 600); do test -e released && break; sleep 0.1; done; echo survived";

/// So that a `salt` which waited out its time would fail the test.
const FOR_EVER: &str = "--timeout=100000";

/// Listens on `publish_port` as a Salt minion does.
struct Subscriber(TcpStream, Session);

impl Subscriber {
    /// One that has yet to say what it wants.
    fn undecided(master: &Node) -> Self {
        let stream = TcpStream::connect(format!("127.0.0.1:{}", master.config["publish_port"])).unwrap();
        stream.set_read_timeout(Some(PATIENCE)).unwrap();
        let mut subscriber = Self(stream, Session::new(SocketType::Sub));
        while !subscriber.1.handshake().unwrap() {
            subscriber.exchange();
        }
        subscriber.heard()
    }

    fn new(master: &Node) -> Self {
        let mut subscriber = Self::undecided(master);
        subscriber.1.subscribe(b"");
        subscriber.heard()
    }

    fn heard(mut self) -> Self {
        self.1.ping();
        assert_eq!(self.next(), Incoming::Heartbeat);
        self
    }

    fn exchange(&mut self) {
        while let Some(bytes) = self.1.output() {
            let count = self.0.write(bytes).unwrap();
            self.1.wrote(count);
        }
        let mut chunk = [0; 4096];
        let count = self.0.read(&mut chunk).unwrap();
        assert!(count > 0, "the master closed the connection");
        self.1.feed(&chunk[..count]);
    }

    fn next(&mut self) -> Incoming {
        loop {
            match self.1.poll().unwrap() {
                Some(incoming) => return incoming,
                None => self.exchange(),
            }
        }
    }

    fn next_job_size(&mut self) -> usize {
        loop {
            if let Incoming::Message(message) = self.next() {
                return message.body.len();
            }
        }
    }
}

fn said(output: &Output, id: &str) -> String {
    assert_eq!(output.code, 1, "{output:?}");
    output.json()[id].as_str().unwrap().to_owned()
}

/// Runs [`HOLD`], and `meanwhile` once it has begun.
fn hold(fleet: &Fleet, master: &Node, flags: &[&str], meanwhile: impl FnOnce()) -> Output {
    let cwd = format!("cwd={}", fleet.path("out").display());
    std::thread::scope(|scope| {
        let salt = scope.spawn(|| master.salt(&[flags, &["node", "cmd.run", HOLD, &cwd]].concat()));
        wait_until("the job to start", || fs::remove_file(fleet.path("out/begun")).is_ok());
        meanwhile();
        salt.join().unwrap()
    })
}

#[test]
fn a_job_is_broadcast_only_if_a_salt_minion_may_be_a_target() {
    let fleet = Fleet::new();
    let (master, _minion) = pair(&fleet, json!({}), json!({"grains": {"role": "web"}}));
    let _bystander = fleet.minion("bystander", &master, json!({})).started();
    master.wait_for(&["bystander"]);
    let (mut subscriber, secret) = (Subscriber::new(&master), "x".repeat(5000));
    // The bystander would answer a job that it was sent by declining it, and `salt` would say so.
    for target in [&["node"][..], &["-G", "role:web"], &["-C", "not bystander"]] {
        let output = master.salt(&[target, &["test.echo", &secret]].concat());
        assert_eq!(output.json(), json!({"node": secret}));
    }
    write(master.pki_dir().join("minions/salty"), fs::read(master.pki_dir().join("minions/node")).unwrap());
    assert_eq!(master.salt(&["node", "test.echo", &secret]).code, 0);
    master.run("salt", &["--async", "*", "test.ping"]);
    assert!(subscriber.next_job_size() < secret.len());
}

#[test]
fn presence_needs_no_job_and_outlasts_the_master() {
    let fleet = Fleet::new();
    let (mut master, mut minion) = plain_pair(&fleet);
    let pings = |master: &Node| master.runner(&["jobs.list_jobs"]).stdout.matches("test.ping").count();
    let before = pings(&master);
    assert_eq!(master.runner(&["manage.up"]).json(), json!(["node"]));
    minion.freeze();
    assert_eq!(master.runner(&["manage.down", "timeout=1", "gather_job_timeout=0"]).json(), json!(["node"]));
    minion.kill();
    master.kill();
    master.start();
    // With a subscriber there, only what the master has stored says that it is not this minion.
    let _subscriber = Subscriber::new(&master);
    assert_eq!(
        master.runner(&["manage.status", "timeout=100000"]).json(),
        json!({"up": [], "down": ["node"]})
    );
    assert_eq!(pings(&master), before);

    assert_eq!(minion.call(&["test.ping"]).local(), true);
    assert_eq!(
        said(&master.salt(&[FOR_EVER, "node", "test.ping"]), "node"),
        "Minion did not return. [Not connected]"
    );
}

#[test]
fn salt_does_not_wait_for_a_job_that_came_before_a_minions_first_line() {
    let fleet = Fleet::new();
    let master = fleet.master(json!({})).started();
    let mut minion = fleet.minion("node", &master, json!({}));
    // It has signed in, and has never had a line.
    assert_eq!(minion.call(&["test.ping"]).local(), true);
    let touch = format!("touch {}", fleet.path("out/ran").display());
    let missed = || said(&master.salt(&[FOR_EVER, "node", "cmd.run", &touch]), "node");

    let _opening = Subscriber::undecided(&master);
    assert_eq!(missed(), "Minion did not return. [Not connected]");

    // With a Salt minion about, the master learns only from the line that the broadcast was in vain.
    let mut subscriber = Subscriber::new(&master);
    std::thread::scope(|scope| {
        let salt = scope.spawn(missed);
        subscriber.next_job_size();
        minion.start();
        assert_eq!(salt.join().unwrap(), "Minion did not return. [Not connected]");
    });
    assert_eq!(master.salt(&[FOR_EVER, "node", "test.ping"]).local(), true);
    assert!(!fleet.path("out/ran").exists());
}

#[test]
fn salt_tells_a_death_from_a_hang() {
    let fleet = Fleet::new();
    let (master, mut minion) = pair(&fleet, json!({"gather_job_timeout": 0.5}), json!({}));
    let died = hold(&fleet, &master, &[FOR_EVER], || minion.kill());
    assert!(
        said(&died, "node").contains("[Not connected]\nIt stopped or lost its connection during the job")
    );

    minion.start();
    master.wait_for(&["node"]);
    // The answer to the roll call follows the acknowledgement.
    let hung = hold(&fleet, &master, &["--timeout=1"], || {
        master.runner(&["manage.up"]);
        minion.freeze();
    });
    assert!(said(&hung, "node").contains("[No response]\nIt took the job, and has stopped answering"));
    let untaken = master.salt(&["--timeout=1", "node", "test.ping"]);
    assert!(said(&untaken, "node").contains("It has not acknowledged the job"));
    write(fleet.path("out/released"), "");
}

#[test]
fn salt_names_who_is_still_running_and_sends_no_job_to_find_out() {
    let fleet = Fleet::new();
    let (master, _minion) = plain_pair(&fleet);
    let (notes, cwd) = (fleet.path("out/notes"), format!("cwd={}", fleet.path("out").display()));
    let mut salt = master.command("salt");
    salt.args(["--verbose", "--timeout=1", "node", "cmd.run", HOLD, &cwd]);
    let mut salt =
        salt.stdout(std::process::Stdio::null()).stderr(File::create(&notes).unwrap()).spawn().unwrap();
    wait_until("the note", || fs::read_to_string(&notes).unwrap().contains("is still running on node"));
    write(fleet.path("out/released"), "");
    assert!(salt.wait().unwrap().success());
    assert!(!master.runner(&["jobs.list_jobs"]).stdout.contains("find_job"));
}

#[test]
fn targets_follow_new_grains_and_a_minion_declines_what_is_not_its_own() {
    let fleet = Fleet::new();
    let (master, minion) = plain_pair(&fleet);
    master.salt(&["node", "grains.setval", "role", "web"]);
    assert_eq!(master.salt(&["-G", "role:web", "test.ping"]).local(), true);

    // A call with other grains leaves the master with a wrong picture of the daemon.
    let caller = fleet.minion("caller", &master, json!({"id": "node", "grains": {"role": "db"}}));
    for name in ["minion.pem", "minion.pub"] {
        write(caller.pki_dir().join(name), fs::read(minion.pki_dir().join(name)).unwrap());
    }
    assert_eq!(caller.call(&["grains.get", "role"]).local(), "db");
    assert!(
        said(&master.salt(&[FOR_EVER, "-G", "role:db", "test.ping"]), "node").contains("it is not a target")
    );
}

#[test]
fn a_deleted_key_gets_no_more_jobs() {
    let fleet = Fleet::new();
    let (mut master, minion) = plain_pair(&fleet);
    master.stop();
    master.configure(json!({"auto_accept": false}));
    master.start();
    master.wait_for(&["node"]);
    master.key(&["-y", "-d", "node"]);
    wait_until("the line to be closed", || minion.logs().contains("has not accepted it"));
    assert_eq!(master.runner(&["manage.present"]).json(), json!([]));
}
