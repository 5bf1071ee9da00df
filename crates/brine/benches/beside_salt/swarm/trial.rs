//! One master and one swarm, through every step.

use std::collections::HashMap;
use std::fs::File;
use std::net::{Ipv4Addr, SocketAddrV4};
use std::path::Path;
use std::thread::sleep;
use std::time::{Duration, Instant};

use brine_swarm::{Dialect, Plan, Swarm, site};
use brine_testkit::{Fleet, Node, json};
use brine_value::{Dict, Value, dict, list};
use brine_wire::message::clear_request;
use brine_wire::msgpack::unpack;
use brine_wire::zmtp::Requester;

use super::{grouped, usage};
use crate::median;

const KEY_PAIRS: usize = 8;
/// Salt's master lets none of 1,000 in if all start at once, and could then show nothing else.
const STARTING: usize = 50;
const PINGS: usize = 3;
const TARGET_ROUNDS: usize = 5;
/// As many as match [`HIGHSTATE_TARGET`].
const HIGHSTATES: usize = 1_000;
const HIGHSTATE_TARGET: &str = "swarm00*";
/// Between the commands that are tried while the fleet signs in.
const PROBE_PAUSE: Duration = Duration::from_secs(2);

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Row {
    Join,
    Ping,
    Grain,
    Compound,
    Pillar,
    FirstTarget,
    Restart,
    Meanwhile,
    Highstate,
    Memory,
}

impl Row {
    pub const ALL: [(Self, &str); 10] = [
        (Self::Join, "First start, with pillar"),
        (Self::Ping, "`salt '*' test.ping`"),
        (Self::Grain, "Grain target"),
        (Self::Pillar, "Pillar target"),
        (Self::Compound, "Compound target"),
        (Self::FirstTarget, "Slowest of those targets"),
        (Self::Restart, "All signed in after a restart"),
        (Self::Meanwhile, "Slowest `salt` meanwhile"),
        (Self::Highstate, "Highstates, up to 1,000 at once"),
        (Self::Memory, "Master's peak memory"),
    ];
}

pub struct Figure {
    pub text: String,
    /// Seconds or MiB. `None` for a step that was cut short.
    pub value: Option<f64>,
}

pub type Figures = HashMap<Row, Figure>;
/// Fails with the reason to go no further.
type Step<T = ()> = Result<T, String>;

struct Trial {
    swarm: Swarm,
    master: Node,
    fleet: Fleet,
    minions: usize,
    end: Instant,
    figures: Figures,
    peak: f64,
}

/// The clock, the master's CPU time and the swarm's, at the start of a step.
struct Mark(Instant, f64, f64);

/// `bin` is Salt's, or `None` for Brine.
pub fn run(bin: Option<&Path>, minions: usize, dialect: Dialect, end: Instant) -> (Figures, Step) {
    let fleet = Fleet::new();
    site::state_tree().iter().for_each(|(path, text)| drop(fleet.write_state(path, text)));
    site::pillar_tree().iter().for_each(|(path, text)| drop(fleet.write_pillar(path, text)));
    let master = fleet.master(json!({"auto_accept": false, "worker_threads": 5}));
    let master = master.using(bin.unwrap_or(&fleet.path("bin")));
    let lifetime = end.saturating_duration_since(Instant::now());
    let swarm = match Swarm::new(Plan {
        master: address(&master),
        minions,
        dialect,
        key_pairs: KEY_PAIRS,
        starting: STARTING,
        lifetime,
    }) {
        Ok(swarm) => swarm,
        Err(error) => return (Figures::new(), Err(error.to_string())),
    };
    swarm.accept_keys(&master.pki_dir()).expect("write the keys");
    let mut trial =
        Trial { swarm, master: master.started(), fleet, minions, end, figures: Figures::new(), peak: 0.0 };
    let steps = [Trial::join, Trial::ping, Trial::targets, Trial::restart, Trial::highstate];
    let ended = steps.into_iter().try_for_each(|step| {
        let ended = step(&mut trial);
        trial.peak = trial.peak.max(usage::memory(trial.master.pid()));
        ended
    });
    trial.record(Row::Memory, Some(trial.peak), format!("{:.0} MiB", trial.peak));
    (trial.figures, ended)
}

fn address(master: &Node) -> SocketAddrV4 {
    SocketAddrV4::new(Ipv4Addr::LOCALHOST, master.config["ret_port"].as_u64().expect("a port") as u16)
}

fn time(seconds: f64) -> String {
    match seconds {
        ..0.00995 => format!("{:.1} ms", seconds * 1000.0),
        ..0.9995 => format!("{:.0} ms", seconds * 1000.0),
        ..9.95 => format!("{seconds:.1} s"),
        _ => format!("{seconds:.0} s"),
    }
}

impl Trial {
    fn join(&mut self) -> Step {
        // Salt listens long before its workers answer.
        self.ask(dict! { "cmd" => "ping" })?;
        let mark = self.mark();
        self.swarm.start().expect("start the swarm");
        while self.swarm.ready().count() < self.minions && Instant::now() < self.end {
            sleep(Duration::from_millis(20));
        }
        self.conclude(Row::Join, &mark, self.swarm.ready().count(), self.minions)
    }

    fn ping(&mut self) -> Step {
        let (mark, mut times) = (self.mark(), Vec::new());
        for _ in 0..PINGS {
            let (seconds, output) = self.salt(&["*", "test.ping"]);
            let answers = output.matches(":\n    True\n").count();
            if answers < self.minions {
                return self.conclude(Row::Ping, &mark, answers, self.minions);
            }
            times.push(seconds);
        }
        self.record_with_cpu(Row::Ping, median(times), &mark, PINGS);
        Ok(())
    }

    /// Times the master's answer to a `publish` whose target makes it look at every minion to find one.
    fn targets(&mut self) -> Step {
        let mut slowest = 0.0_f64;
        for (row, kind) in [(Row::Grain, "grain"), (Row::Pillar, "pillar"), (Row::Compound, "compound")] {
            let mut times = Vec::new();
            for round in 0..TARGET_ROUNDS {
                let number = self.minions * round / TARGET_ROUNDS;
                let serial = site::serial(number);
                let target = match row {
                    Row::Grain => format!("serialnumber:{serial}"),
                    Row::Pillar => format!("host:serial:{serial}"),
                    _ => {
                        format!("G@roles:monitored and P@os:(Debian|Ubuntu|Rocky) and I@host:serial:{serial}")
                    }
                };
                let began = Instant::now();
                let reply = self.ask(dict! {
                    "cmd" => "publish", "tgt" => &target, "tgt_type" => kind, "fun" => "test.ping",
                    "arg" => list![], "ret" => "", "jid" => "", "brine" => true,
                })?;
                times.push(began.elapsed().as_secs_f64());
                if reply.get("load").and_then(|load| load.get("minions"))
                    != Some(list![site::id(number)].into())
                {
                    return Err(format!("{target} gave {:.200}", reply.to_string()));
                }
                // So that a broadcast is over before the next.
                sleep(Duration::from_millis(200));
            }
            slowest = times.iter().copied().fold(slowest, f64::max);
            let seconds = median(times);
            self.record(row, Some(seconds), time(seconds));
        }
        self.record(Row::FirstTarget, Some(slowest), time(slowest));
        Ok(())
    }

    /// Counts from the start of the new process.
    fn restart(&mut self) -> Step {
        self.master.stop();
        brine_testkit::wait_until("the swarm to notice", || {
            self.swarm.ready().next().is_none() || Instant::now() >= self.end
        });
        let mark = Mark(Instant::now(), 0.0, usage::own_cpu());
        self.master.start();
        let is_over = || self.swarm.ready().count() == self.minions || Instant::now() >= self.end;
        let probe = || {
            let (mut slowest, mut due) = (None::<f64>, Instant::now());
            while !is_over() || slowest.is_none() && Instant::now() < self.end {
                if let Some(number) = self.swarm.ready().next().filter(|_| due <= Instant::now()) {
                    let (seconds, output) = self.salt(&[&site::id(number), "test.ping"]);
                    if !output.contains("True") {
                        return None;
                    }
                    (slowest, due) =
                        (Some(seconds.max(slowest.unwrap_or(0.0))), Instant::now() + PROBE_PAUSE);
                }
                sleep(Duration::from_millis(20));
            }
            slowest
        };
        let (seconds, slowest) = std::thread::scope(|scope| {
            let probes = scope.spawn(probe);
            while !is_over() {
                sleep(Duration::from_millis(20));
            }
            (mark.0.elapsed().as_secs_f64(), probes.join().expect("try commands"))
        });
        self.record(Row::Meanwhile, slowest, slowest.map_or("no answer".into(), time));
        self.conclude(Row::Restart, &mark, self.swarm.ready().count(), self.minions)?;
        self.record_with_cpu(Row::Restart, seconds, &mark, 1);
        Ok(())
    }

    fn highstate(&mut self) -> Step {
        let mark = self.mark();
        let (_, output) = self.salt(&["--state-verbose=False", HIGHSTATE_TARGET, "state.apply"]);
        let succeeded = output.matches(&format!("Succeeded: {}\n", site::STATES)).count();
        self.conclude(Row::Highstate, &mark, succeeded, self.minions.min(HIGHSTATES))
    }

    /// The seconds that `salt` takes, and what it prints. It is killed when the time is up.
    fn salt(&self, args: &[&str]) -> (f64, String) {
        let (path, began) = (self.fleet.path("out/salt"), Instant::now());
        let mut command = self.master.command("salt");
        command
            .args(["--no-color", "--timeout=300"])
            .args(args)
            .stdout(File::create(&path).expect("make a file"));
        let mut child = command.spawn().expect("start salt");
        while child.try_wait().expect("poll salt").is_none() {
            if Instant::now() >= self.end {
                child.kill().expect("kill salt");
            }
            sleep(Duration::from_millis(1).max(began.elapsed() / 100));
        }
        (began.elapsed().as_secs_f64(), std::fs::read_to_string(path).expect("read the output"))
    }

    /// A local client's request, as `salt` would send it.
    fn ask(&self, load: Dict) -> Step<Value> {
        let user = brine_os::accounts::current_user_name();
        let key = self.master.root.join(format!("var/cache/salt/master/.{user}_key"));
        load.update(&dict! { "key" => std::fs::read_to_string(key).unwrap_or_default(), "user" => user });
        let request = clear_request(&load).expect("pack a request");
        let reply = Requester::connect(address(&self.master), self.end)
            .and_then(|open| open.request(&request, self.end));
        Ok(unpack(&reply.map_err(|error| format!("a client's request: {error}"))?.0)
            .expect("unpack the reply"))
    }

    fn mark(&self) -> Mark {
        Mark(Instant::now(), usage::cpu(self.master.pid()), usage::own_cpu())
    }

    fn conclude(&mut self, row: Row, mark: &Mark, done: usize, wanted: usize) -> Step {
        let seconds = mark.0.elapsed().as_secs_f64();
        if done == wanted {
            self.record_with_cpu(row, seconds, mark, 1);
            return Ok(());
        }
        self.record(row, None, format!("{} of {} in {}", grouped(done), grouped(wanted), time(seconds)));
        let why = if Instant::now() >= self.end { "the time was up" } else { "answers were missing" };
        Err(format!("{why}. The swarm's last problem was: {}", self.swarm.last_problem()))
    }

    fn record_with_cpu(&mut self, row: Row, seconds: f64, mark: &Mark, rounds: usize) {
        let now = self.mark();
        let [master, swarm] = [now.1 - mark.1, now.2 - mark.2].map(|cpu| cpu / rounds as f64);
        self.record(row, Some(seconds), format!("{} ({master:.2} + {swarm:.2})", time(seconds)));
    }

    fn record(&mut self, row: Row, value: Option<f64>, text: String) {
        self.figures.insert(row, Figure { text, value });
    }
}
