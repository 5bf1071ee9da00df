//! A thousand jobs while masters and minions are killed, frozen and cut off at random.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use brine_client::{Publisher, Request};
use brine_config::{Jid, MinionId, Options, Role};
use brine_store::Store;
use brine_testkit::{Fleet, Node, json, wait_until, write};
use brine_value::{Args, Dict, Value};

use crate::durable::{hasty, second_master};
use crate::{INNER, again};

const JOBS: usize = 1000;
const PACE: Duration = Duration::from_millis(12);
/// `steady` is never killed, so every result of its must be the job's own.
const MINIONS: [(&str, &str); 3] = [("steady", "failover"), ("roaming", "failover"), ("both", "str")];
const MASTERS: usize = 2;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Fault {
    Kill,
    Freeze,
    /// Between a minion and this master. Packets vanish, and neither side is told.
    Partition(usize),
}

fn shell(script: &str) {
    assert!(Command::new("sh").args(["-ec", script]).status().unwrap().success(), "{script}");
}

/// A minion's network namespace, with a cable to the masters' for each of them.
struct Island {
    number: usize,
    holder: Child,
}

impl Island {
    fn new(number: usize) -> Self {
        let holder = Command::new("unshare").args(["--net", "cat"]).stdin(Stdio::piped()).spawn().unwrap();
        let pid = holder.id();
        let namespace = |of: &str| fs::read_link(format!("/proc/{of}/ns/net")).unwrap();
        wait_until("a namespace", || namespace(&pid.to_string()) != namespace("self"));
        for master in 0..MASTERS {
            shell(&format!(
                "ip link add name c{number}{master} type veth peer name to{master} netns {pid}
                 ip address add 10.{number}.{master}.1/24 dev c{number}{master}
                 ip link set c{number}{master} up
                 nsenter -t {pid} -n ip address add 10.{number}.{master}.2/24 dev to{master}
                 nsenter -t {pid} -n ip link set to{master} up"
            ));
        }
        Self { number, holder }
    }

    /// Without its address, the masters' end drops what arrives and has nowhere to send.
    fn plug(&self, master: usize, is_in: bool) {
        let (number, verb) = (self.number, if is_in { "add" } else { "del" });
        shell(&format!("ip address {verb} 10.{number}.{master}.1/24 dev c{number}{master}"));
    }
}

impl Drop for Island {
    fn drop(&mut self) {
        drop(self.holder.stdin.take());
        _ = self.holder.wait();
    }
}

/// The masters, then the minions.
struct World {
    nodes: Vec<Node>,
    islands: Vec<Island>,
    /// Each node's fault, and the job at which it ends.
    faults: BTreeMap<usize, (Fault, usize)>,
}

impl World {
    fn new(fleet: &Fleet, other: &Fleet) -> Self {
        let options = json!({"interface": "0.0.0.0", "log_level_logfile": "info"});
        let first = fleet.master(options.clone()).started();
        let (mut second, _) = second_master(fleet, other, &first);
        second.stop();
        second.configure(options);
        let (mut nodes, mut islands) = (vec![first, second.started()], Vec::new());
        for (number, (id, master_type)) in MINIONS.into_iter().enumerate() {
            let island = Island::new(number);
            let (pid, real) = (island.holder.id(), fleet.path("bin/salt-minion"));
            let wrapper = format!("#!/bin/sh\nWHO={id} exec nsenter -t {pid} -n {} \"$@\"\n", real.display());
            let wrapper = write(fleet.path(format!("bin-{id}/salt-minion")), wrapper);
            fs::set_permissions(&wrapper, fs::Permissions::from_mode(0o755)).unwrap();
            let address =
                |master: usize| format!("10.{number}.{master}.1:{}", nodes[master].config["ret_port"]);
            let mut minion = fleet.minion(id, &nodes[0], hasty()).using(wrapper.parent().unwrap());
            minion.configure(json!({
                "master": [address(0), address(1)], "master_type": master_type, "mine_enabled": false,
                "master_alive_interval": 0.3, "auth_timeout": 2, "recon_default": 50, "recon_max": 200,
            }));
            nodes.push(minion.started());
            islands.push(island);
        }
        let world = Self { nodes, islands, faults: BTreeMap::new() };
        world.wait_for_minions();
        world
    }

    fn wait_for_minions(&self) {
        wait_until("the minions to be up", || {
            let up: String = self.nodes[..MASTERS]
                .iter()
                .map(|master| master.runner(&["manage.present"]).stdout)
                .collect();
            MINIONS.iter().all(|(id, _)| up.contains(id))
        });
    }

    fn strike(&mut self, node: usize, fault: Fault, until: usize) {
        match fault {
            Fault::Kill => self.nodes[node].kill(),
            Fault::Freeze => self.nodes[node].freeze(),
            Fault::Partition(master) => self.islands[node - MASTERS].plug(master, false),
        }
        self.faults.insert(node, (fault, until));
    }

    fn heal(&mut self, now: usize) {
        for (node, (fault, _)) in self.faults.extract_if(.., |_, (_, until)| *until <= now) {
            match fault {
                Fault::Kill => self.nodes[node].start(),
                Fault::Freeze => self.nodes[node].thaw(),
                Fault::Partition(master) => self.islands[node - MASTERS].plug(master, true),
            }
        }
    }
}

fn options_of(master: &Node) -> Options {
    brine_config::load(Role::Master, Some(&master.config_dir()), &Dict::new()).unwrap()
}

/// Gives each job's id and master. At least one master is always well.
fn publish_through_faults(world: &mut World, fleet: &Fleet, seed: u64) -> Vec<(Jid, usize)> {
    let publishers =
        Vec::from_iter(world.nodes[..MASTERS].iter().map(|master| Publisher::new(&options_of(master))));
    let (mut random, mut struck, mut jobs) = (fastrand::Rng::with_seed(seed), BTreeSet::new(), Vec::new());
    for number in 0..JOBS {
        world.heal(number);
        let node = random.usize(..world.nodes.len());
        let fault =
            [Fault::Kill, Fault::Freeze, Fault::Partition(random.usize(..MASTERS))][random.usize(..3)];
        let is_possible = match (node.checked_sub(MASTERS), fault) {
            (None, Fault::Partition(_)) | (Some(0), Fault::Kill) => false,
            (None, _) => (0..MASTERS).all(|master| !world.faults.contains_key(&master)),
            _ => !world.faults.contains_key(&node),
        };
        if is_possible && random.usize(..18) == 0 {
            world.strike(node, fault, number + random.usize(3..90));
            struck.insert((
                node < MASTERS,
                if let Fault::Partition(_) = fault { Fault::Partition(0) } else { fault },
            ));
        }
        let master = random
            .choice(Vec::from_iter((0..MASTERS).filter(|master| !world.faults.contains_key(master))))
            .unwrap();
        let (runs, pause) = (fleet.path("out/runs"), ["", "", "", "sleep 0.3;"][random.usize(..4)]);
        let script = format!("echo {number} $WHO >>{}; {pause} echo result {number}", runs.display());
        let request = Request::new("*", "glob", "cmd.run", &Args::new([script]));
        jobs.push((publishers[master].publish(&request).unwrap().unwrap().jid, master));
        std::thread::sleep(PACE);
    }
    world.heal(usize::MAX);
    assert_eq!(struck.len(), 5, "the seed leaves out a kind of fault: {struck:?}");
    jobs
}

/// `BRINE_TEST_SEED` picks other faults.
#[test]
#[ignore = "needs root"]
fn no_job_runs_twice_and_no_result_is_lost() {
    if std::env::var_os(INNER).is_none() {
        return assert!(again(Command::new("unshare").arg("--net"), "").status().unwrap().success());
    }
    shell("ip link set lo up");
    let (fleet, other) = (Fleet::new(), Fleet::new());
    let mut world = World::new(&fleet, &other);
    let seed = std::env::var("BRINE_TEST_SEED").map_or(1, |seed| seed.parse().unwrap());
    let jobs = publish_through_faults(&mut world, &fleet, seed);

    // A job that is published now queues behind all that are still on their way.
    world.wait_for_minions();
    let (masters, minions) = world.nodes.split_at(MASTERS);
    masters.iter().for_each(|master| drop(master.salt(&["*", "test.ping"])));
    let is_spool = |folder: &fs::DirEntry| folder.file_name().to_string_lossy().starts_with("returns");
    let folders = |minion: &Node| fs::read_dir(minion.root.join("var/cache/salt/minion")).unwrap().flatten();
    wait_until("every spool to empty", || {
        minions
            .iter()
            .flat_map(folders)
            .filter(is_spool)
            .all(|spool| fs::read_dir(spool.path()).unwrap().next().is_none())
    });

    let runs = fs::read_to_string(fleet.path("out/runs")).unwrap();
    let mut started = BTreeSet::new();
    runs.lines().for_each(|run| assert!(started.insert(run), "ran twice: {run}"));
    let stores = Vec::from_iter(masters.iter().map(|master| Store::existing(&options_of(master)).unwrap()));
    let (mut cut_off, mut moved) = (0, 0);
    for (number, (jid, publisher)) in jobs.iter().enumerate() {
        for (id, master_type) in MINIONS {
            let stored =
                |store: &Store| store.job_return(jid, &MinionId::new(id).unwrap()).unwrap()?.get("return");
            let found: Vec<Option<Value>> = stores.iter().map(stored).collect();
            let (has_run, job) =
                (started.contains(&*format!("{number} {id}")), format!("job {number} on {id}: {found:?}"));
            let Some(result) = found.iter().flatten().next() else {
                assert!(!has_run, "lost: {job}");
                continue;
            };
            // One whose acknowledgement was lost in a failover is with both masters.
            assert!(found.iter().flatten().all(|other| other == result), "two results: {job}");
            assert!(master_type == "failover" || found[1 - publisher].is_none(), "astray: {job}");
            let is_cut_off = result.to_string().contains("stopped while this job was running");
            let is_true = if is_cut_off {
                id != "steady"
            } else {
                has_run && result.as_str() == Some(&format!("result {number}"))
            };
            assert!(is_true, "wrong: {job}");
            cut_off += usize::from(is_cut_off);
            moved += usize::from(found[1 - publisher].is_some());
        }
    }
    for master in masters {
        let (log, mut seen) =
            (fs::read_to_string(master.root.join("var/log/salt/master")).unwrap(), BTreeSet::new());
        let announced = log.lines().filter_map(|line| Some(line.split_once("Got return from ")?.1));
        announced.for_each(|result| assert!(seen.insert(result), "announced twice: {result}"));
        assert!(!seen.is_empty());
    }
    println!("{JOBS} jobs, {} runs, {cut_off} cut off, {moved} results at the other master", started.len());
    assert!(started.len() > JOBS / 10, "too few jobs got through to show anything");
    assert!(world.nodes.iter_mut().all(Node::is_running));
}
