//! Whether the daemons grow between the 10,000th and the 100,000th job.
//!
//! `BRINE_SOAK_JOBS` sets another total. The first reading is always taken after a tenth of it.

use std::fs;
use std::io::copy;
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::{Arc, Mutex, Weak};
use std::time::{Duration, Instant};

use brine_client::{Gatherer, Request};
use brine_config::Role;
use brine_testkit::{Fleet, Node, json, wait_until};
use brine_value::{Args, Dict};

const JOBS: usize = 100_000;
const IN_FLIGHT: usize = 8;
/// Each is a reconnection, a `salt-call`, a `salt`, and a fiftieth of the jobs.
const STRETCHES: usize = 50;
const MOST_GROWTH: f64 = 5.0;
/// Where the minion takes its master to be.
const RELAY: &str = "127.0.0.2";

pub fn run() {
    let jobs = std::env::var("BRINE_SOAK_JOBS").map_or(JOBS, |count| count.parse().expect("a count of jobs"));
    let fleet = Fleet::new();
    fleet.write_pillar("top.sls", "base: {'*': [all]}");
    fleet.write_pillar("all.sls", "word: ahoy {{ grains.id }}");
    fleet.write_state("motd.jinja", "{{ pillar.word }}");
    let managed =
        json!([{"name": fleet.path("out/motd")}, {"source": "salt://motd.jinja"}, {"template": "jinja"}]);
    fleet.write_state("motd.sls", json!({"motd": {"file.managed": managed}}).to_string());
    let master = fleet.master(json!({"timeout": 120})).started();
    let relay = Relay::to(&master);
    let minion = fleet.minion("soak", &master, json!({"master": RELAY, "recon_default": 50})).started();
    master.wait_for(&["soak"]);

    let options = brine_config::load(Role::Master, Some(&master.config_dir()), &Dict::new());
    let (options, started, mut readings) = (options.expect("read the options"), Instant::now(), Vec::new());
    let mut peaks = [0; 2];
    for stretch in 1..=STRETCHES {
        relay.cut();
        master.wait_for(&["soak"]);
        assert_eq!(minion.call(&["state.apply", "motd"]).code, 0);
        assert_eq!(master.salt(&["soak", "saltutil.refresh_pillar"]).local(), true);
        let mut gatherer = Gatherer::connect(&options).expect("listen to the master");
        pump(&mut gatherer, jobs * (stretch - 1) / STRETCHES..jobs * stretch / STRETCHES);
        drop(gatherer);
        peaks = [peaks[0].max(resident_kib(&master)), peaks[1].max(resident_kib(&minion))];
        if stretch.is_multiple_of(STRETCHES / 10) {
            // How many connections the minion's pool holds depends on the last jobs' timing, so empty it.
            relay.cut();
            master.wait_for(&["soak"]);
            let [of_master, of_minion] = [Reading::of(&master, peaks[0]), Reading::of(&minion, peaks[1])];
            peaks = [0; 2];
            eprintln!("soak: job {:>7}  master {of_master}  minion {of_minion}", jobs * stretch / STRETCHES);
            readings.push([of_master, of_minion]);
        }
    }

    let mut has_grown = false;
    for (index, name) in ["master", "minion"].into_iter().enumerate() {
        let (first, last) = (readings[0][index], readings[readings.len() - 1][index]);
        let growth = (last.kib as f64 / first.kib as f64 - 1.0) * 100.0;
        println!("soak {name}    job {} {first}  job {jobs} {last}  memory {growth:+.1}%", jobs / 10);
        has_grown |= growth >= MOST_GROWTH || last.descriptors > first.descriptors;
    }
    println!(
        "soak           {} in {:.0} s",
        if has_grown { "FAILS" } else { "holds" },
        started.elapsed().as_secs_f64()
    );
    assert!(!has_grown, "a daemon has grown");
}

/// Most are light, so that the run is short. The rest use children, files, templates, pillar and events.
fn job(number: usize) -> Request {
    let (function, args) = match number % 100 {
        0 => ("state.apply", Args::new(["motd"]).with("concurrent", true)),
        20 => ("cmd.run", Args::new([format!("echo {number}")])),
        40 => ("pillar.items", Args::default()),
        60 => ("event.send", Args::new([format!("soak/{number}")])),
        80 => ("grains.items", Args::default()),
        _ if number.is_multiple_of(2) => ("test.ping", Args::default()),
        _ => ("test.echo", Args::new([format!("job {number}")])),
    };
    Request::new("soak", "glob", function, &args)
}

/// Runs these jobs as `salt` does, but with no process for each.
fn pump(gatherer: &mut Gatherer, numbers: std::ops::Range<usize>) {
    for step in numbers.start..numbers.end + IN_FLIGHT {
        if step >= numbers.start + IN_FLIGHT {
            let answer = gatherer.next_answer(None).expect("wait for a job").expect("a job is under way");
            let result = answer.result.unwrap_or_else(|| panic!("job {} did not return", answer.jid));
            assert_eq!(result.retcode, 0, "{}", result.value);
        }
        if numbers.contains(&step) {
            gatherer.start(&job(step)).expect("publish a job").expect("the minion is a target");
        }
    }
}

#[derive(Clone, Copy)]
struct Reading {
    /// The highest resident set since the last reading.
    kib: usize,
    descriptors: usize,
}

impl Reading {
    /// Once the daemon has closed what the last job used.
    fn of(node: &Node, kib: usize) -> Self {
        let count =
            || fs::read_dir(format!("/proc/{}/fd", node.pid())).expect("list the descriptors").count();
        wait_until("the daemon to settle", || {
            let before = count();
            std::thread::sleep(Duration::from_millis(300));
            count() == before
        });
        Self { kib, descriptors: count() }
    }
}

fn resident_kib(node: &Node) -> usize {
    let totals = fs::read_to_string(format!("/proc/{}/smaps_rollup", node.pid())).expect("read the memory");
    let kib = totals.split_once("\nRss:").and_then(|(_, rest)| rest.split_whitespace().next()?.parse().ok());
    kib.expect("a resident set")
}

impl std::fmt::Display for Reading {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{:.1} MiB, {} descriptors", self.kib as f64 / 1024.0, self.descriptors)
    }
}

/// Carries the minion's connections, so that they can be broken with neither daemon restarting.
struct Relay(Arc<Mutex<Vec<Weak<TcpStream>>>>);

impl Relay {
    fn to(master: &Node) -> Self {
        let open = Arc::<Mutex<Vec<_>>>::default();
        for name in ["ret_port", "publish_port"] {
            let port = master.config[name].as_u64().expect("a port") as u16;
            let (socket, open) = (TcpListener::bind((RELAY, port)).expect("bind the relay"), open.clone());
            std::thread::spawn(move || {
                for near in socket.incoming().flatten() {
                    let Ok(far) = TcpStream::connect(("127.0.0.1", port)) else { return };
                    let (near, far) = (Arc::new(near), Arc::new(far));
                    open.lock().expect("the relay's list").push(Arc::downgrade(&near));
                    for (from, to) in [(near.clone(), far.clone()), (far, near)] {
                        std::thread::spawn(move || {
                            _ = to.set_nodelay(true).and_then(|()| copy(&mut &*from, &mut &*to));
                            _ = to.shutdown(Shutdown::Both);
                        });
                    }
                }
            });
        }
        Self(open)
    }

    fn cut(&self) {
        for stream in self.0.lock().expect("the relay's list").drain(..).filter_map(|stream| stream.upgrade())
        {
            _ = stream.shutdown(Shutdown::Both);
        }
    }
}
