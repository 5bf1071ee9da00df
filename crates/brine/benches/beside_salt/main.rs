//! Brine and Salt on the same work, taking turns. `scripts/benchmark` runs it.

mod devices;
mod formulas;
mod scale;
mod sites;
mod soak;
mod swarm;

use std::path::Path;
use std::time::Instant;

use brine_testkit::{Fleet, Json, Node, Output, json};

const ROUNDS: usize = 5;
const MINIONS: [&str; 3] = ["host0", "host1", "host2"];

/// Sets one side up in a fleet, and returns what measures one round of it.
type Workload = fn(&Fleet, &Path) -> Box<dyn Fn() -> f64>;

const WORKLOADS: [(&str, &str, Workload); 12] = [
    ("start", "ms", start),
    ("first-run", "ms", |fleet, bin| sites::first_run(fleet, masterless_apply(fleet, bin))),
    ("converged", "ms", |fleet, bin| sites::converge(fleet, 1, 500, masterless_apply(fleet, bin))),
    ("converged-5000", "ms", |fleet, bin| sites::converge(fleet, 1, 5000, masterless_apply(fleet, bin))),
    ("edited-5000", "ms", |fleet, bin| sites::edited(fleet, 5000, masterless_apply(fleet, bin))),
    ("show-nginx", "ms", |fleet, bin| {
        formulas::show_sls(fleet, bin, "nginx", "test/salt/default/pillar/nginx.sls")
    }),
    ("show-openssh", "ms", |fleet, bin| {
        formulas::show_sls(fleet, bin, "openssh.config", "test/salt/pillar/default.sls")
    }),
    ("show-users", "ms", |fleet, bin| {
        formulas::show_sls(fleet, bin, "users", "test/salt/pillar/default.sls")
    }),
    ("fleet-ping", "ms", fleet_ping),
    ("fleet-apply", "ms", fleet_apply),
    ("master-memory", "MiB", |fleet, bin| memory(fleet, bin, 0)),
    ("minion-memory", "MiB", |fleet, bin| memory(fleet, bin, 1)),
];

fn main() {
    let named: Vec<_> = std::env::args().skip(1).filter(|word| !word.starts_with('-')).collect();
    let is_wanted = |name: &str| named.is_empty() || named.iter().any(|word| word == name);
    // First, because it reads the peak memory of all child processes so far.
    if is_wanted("scale") {
        scale::run();
    }
    if is_wanted("devices") {
        devices::run();
    }
    for (name, unit, workload) in WORKLOADS.into_iter().filter(|(name, ..)| is_wanted(name)) {
        if name.starts_with("show-") && formulas::folder().is_none() {
            println!("{name:<14} not run: BRINE_FORMULAS does not name a folder of formulas");
            continue;
        }
        let salt = brine_testkit::salt_bins().pop().expect("a release of Salt");
        let fleets = [Fleet::new(), Fleet::new()];
        let sides = [workload(&fleets[0], &fleets[0].path("bin")), workload(&fleets[1], &salt)];
        let (ours, salts): (Vec<_>, Vec<_>) = (0..ROUNDS).map(|_| (sides[0](), sides[1]())).unzip();
        let (ours, salts) = (median(ours), median(salts));
        println!(
            "{name:<14} Brine {ours:>8.1} {unit:<3}  Salt {salts:>8.1} {unit:<3}  ratio {:>6.1}",
            salts / ours
        );
    }
    if is_wanted("swarm") {
        swarm::run();
    }
    // Last, because it ends the run if it fails.
    if is_wanted("soak") {
        soak::run();
    }
}

fn median(mut figures: Vec<f64>) -> f64 {
    figures.sort_by(f64::total_cmp);
    figures[figures.len() / 2]
}

/// The milliseconds that a command takes, and its JSON.
fn timed(node: &Node, tool: &str, args: &[&str]) -> (f64, Json) {
    let started = Instant::now();
    let output = node.command(tool).arg("--out=json").args(args).output().expect("run the command");
    let ms = started.elapsed().as_secs_f64() * 1000.0;
    let [stdout, stderr] =
        [output.stdout, output.stderr].map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
    assert!(output.status.success(), "{tool} failed: {stdout:.500}{stderr}");
    (ms, Output { code: 0, stdout, stderr }.json())
}

/// The master, then its minions.
fn running(fleet: &Fleet, bin: &Path, ids: &[&str]) -> Vec<Node> {
    let master = fleet.master(json!({"worker_threads": 5})).using(bin).started();
    let minions: Vec<_> =
        ids.iter().map(|id| fleet.minion(id, &master, json!({})).using(bin).started()).collect();
    master.wait_for(ids);
    [master].into_iter().chain(minions).collect()
}

fn start(fleet: &Fleet, bin: &Path) -> Box<dyn Fn() -> f64> {
    let minion = fleet.masterless(json!({})).using(bin);
    Box::new(move || {
        let (ms, answer) = timed(&minion, "salt-call", &["test.ping"]);
        assert_eq!(answer["local"], true);
        ms
    })
}

fn masterless_apply(fleet: &Fleet, bin: &Path) -> impl Fn() -> (f64, Json) + use<> {
    let minion = fleet.masterless(json!({})).using(bin);
    move || timed(&minion, "salt-call", &["state.apply"])
}

fn fleet_ping(fleet: &Fleet, bin: &Path) -> Box<dyn Fn() -> f64> {
    let nodes = running(fleet, bin, &MINIONS);
    Box::new(move || {
        let (ms, answers) = timed(&nodes[0], "salt", &["--timeout=120", "*", "test.ping"]);
        assert!(MINIONS.iter().all(|id| answers[id] == true));
        ms
    })
}

fn fleet_apply(fleet: &Fleet, bin: &Path) -> Box<dyn Fn() -> f64> {
    let nodes = running(fleet, bin, &MINIONS);
    sites::converge(fleet, MINIONS.len(), 500, move || {
        timed(&nodes[0], "salt", &["--timeout=600", "*", "state.apply"])
    })
}

/// The proportional set size of an idle daemon's process group.
fn memory(fleet: &Fleet, bin: &Path, index: usize) -> Box<dyn Fn() -> f64> {
    let nodes = running(fleet, bin, &MINIONS[..1]);
    std::thread::sleep(std::time::Duration::from_secs(2));
    Box::new(move || {
        let group = nodes[index].pid().to_string();
        let kib = |process: &Path| {
            let read = |name| std::fs::read_to_string(process.join(name)).ok();
            (read("stat")?.rsplit_once(')')?.1.split_whitespace().nth(2)? == group).then_some(())?;
            read("smaps_rollup")?.split_once("\nPss:")?.1.split_whitespace().next()?.parse::<f64>().ok()
        };
        let processes = std::fs::read_dir("/proc").expect("list the processes").flatten();
        processes.filter_map(|process| kib(&process.path())).sum::<f64>() / 1024.0
    })
}
