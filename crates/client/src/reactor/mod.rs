//! The reactor: SLS files that turn a daemon's events into jobs, runners and calls.
//!
//! The daemon only queues the events that have rules. One thread renders them in order, and hands
//! runner and wheel reactions to a second queue, which `reactor_worker_threads` threads serve.

mod queue;
mod reaction;
mod rules;

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use brine_config::{Identity, Jid, Options, Role, opt};
use brine_job::Outcome;
use brine_value::{Args, Dict, Error, Result, Value, dict};
use brine_wire::event::{self, Event, Hub, Sockets};
use brine_wire::msgpack;
use parking_lot::Mutex;
use queue::{Notice, Queue};
use reaction::{Action, Label, Reaction};
use rules::Rules;

use crate::Publisher;
use crate::orchestration::host;
use crate::runners::Call;

/// Who runs reactions. Events of this user cause none, or a runner could start itself for ever.
const USER: &str = "Reactor";
const MOST_WORKERS: usize = 256;
const STACK_SIZE: usize = 8 << 20;
const BETWEEN_LOOKS: Duration = Duration::from_secs(2);
const PATIENCE: Duration = Duration::from_secs(10);

/// The daemon that a reactor belongs to.
pub trait Daemon: Send + Sync {
    /// Who its files are rendered as.
    fn identity(&self) -> Result<Identity>;

    /// Carries out a `caller` reaction.
    fn call(&self, function: &str, args: Args) -> Result<Outcome>;
}

/// A master, whose grains are collected once.
struct OwnHost(Options, OnceLock<Result<Identity>>);

impl Daemon for OwnHost {
    fn identity(&self) -> Result<Identity> {
        self.1.get_or_init(|| host::identity(&self.0)).clone()
    }

    fn call(&self, function: &str, args: Args) -> Result<Outcome> {
        Ok(host::job(self.identity()?, Jid::now())?.execute(function, args))
    }
}

pub struct Reactor {
    options: Options,
    daemon: Box<dyn Daemon>,
    rules: Mutex<Rules>,
    is_leader: AtomicBool,
    events: Queue<(Event, Vec<String>)>,
    calls: Queue<(Label, Call)>,
}

impl Reactor {
    /// A master's reactor, if it has one.
    pub fn of_master(options: &Options) -> Result<Option<Arc<Self>>> {
        Self::start(options, Box::new(OwnHost(options.clone(), OnceLock::new())))
    }

    /// `None`, and no thread, unless `engines` has `reactor` or a master has rules.
    pub fn start(options: &Options, daemon: Box<dyn Daemon>) -> Result<Option<Arc<Self>>> {
        let (rules, engine) = (options.get(opt::REACTOR), engine_settings(options));
        if engine.is_none() && (options.role() == Role::Minion || !rules.is_truthy()) {
            if rules.is_truthy() {
                tracing::warn!("The reactor option has no effect on a minion unless 'engines' lists reactor");
            }
            return Ok(None);
        }
        let setting = |name: &str, option: opt::Opt<usize>| -> Result<usize> {
            let given: Option<usize> =
                engine.as_ref().and_then(|own| own.get(name)).unwrap_or_default().to()?;
            Ok(given.unwrap_or_else(|| options.get(option)))
        };
        let limit = setting("worker_hwm", opt::REACTOR_WORKER_HWM)?;
        let reactor = Arc::new(Self {
            options: options.clone(),
            daemon,
            rules: Mutex::new(Rules::new(&rules)),
            is_leader: AtomicBool::new(true),
            events: Queue::new("events", limit),
            calls: Queue::new("runners", limit),
        });
        reactor.repeat(Self::take_event)?;
        reactor.repeat(Self::watch)?;
        for _ in 0..setting("worker_threads", opt::REACTOR_WORKER_THREADS)?.clamp(1, MOST_WORKERS) {
            reactor.repeat(Self::take_call)?;
        }
        Ok(Some(reactor))
    }

    fn repeat(self: &Arc<Self>, turn: fn(&Self)) -> Result<()> {
        let reactor = self.clone();
        let work = move || {
            loop {
                if catch_unwind(AssertUnwindSafe(|| turn(&reactor))).is_err() {
                    tracing::error!("A reaction met a bug in Brine");
                }
            }
        };
        let thread = std::thread::Builder::new().name("reactor".into()).stack_size(STACK_SIZE).spawn(work);
        thread.map(drop).map_err(|error| Error::execution(format!("cannot start the reactor: {error}")))
    }

    /// Queues the hub's events. It never ends, and never waits for a reaction.
    pub async fn follow(&self, hub: &Hub) {
        loop {
            let mut events = hub.subscribe();
            while let Some(event) = events.next().await {
                let files = self.files_for(&event);
                if files.is_empty() || !self.is_leader() {
                    continue;
                }
                let size = event.size();
                if let Some(notice) = self.events.push((event, files), size) {
                    _ = hub.fire(log(&notice), &notice.status);
                }
            }
            tracing::error!("The reactor fell behind the event bus, and has missed events");
        }
    }

    pub fn files_for(&self, event: &Event) -> Vec<String> {
        self.rules.lock().files_for(event.tag())
    }

    /// `false` once `reactor.set_leader` has turned it off.
    pub fn is_leader(&self) -> bool {
        self.is_leader.load(Ordering::Relaxed)
    }

    fn take_event(&self) {
        let ((event, files), notice) = self.events.pop();
        self.announce(notice);
        self.react(&event, &files);
    }

    /// Renders the files, and begins their reactions.
    pub fn react(&self, event: &Event, files: &[String]) {
        let react = || -> Result<()> {
            let data = event.data()?;
            if data.get("user").is_none_or(|user| user != USER) {
                let job = host::job(self.daemon.identity()?, Jid::now())?;
                reaction::compile(&job, files, event.tag(), &data)
                    .into_iter()
                    .for_each(|one| self.begin(one));
            }
            Ok(())
        };
        let bug = |_| Err(Error::execution("it met a bug in Brine"));
        if let Err(error) = catch_unwind(AssertUnwindSafe(react)).unwrap_or_else(bug) {
            tracing::error!("Could not react to {:?}: {error}", event.tag());
        }
    }

    fn begin(&self, Reaction { label, action, .. }: Reaction) {
        let begun = match action {
            Action::Local(request) => host::master_options(&self.options).and_then(|master| {
                let sent = Publisher::new(&master).publish(&request)?;
                sent.map(drop).ok_or_else(|| Error::execution("No minions matched the target"))
            }),
            Action::Caller(function, args) => {
                self.daemon.call(&function, args).and_then(|outcome| match outcome.failure {
                    Some(_) => Err(Error::execution(outcome.value.to_string())),
                    None if outcome.success() => Ok(()),
                    None => Err(Error::execution(format!("it ended with retcode {}", outcome.retcode))),
                })
            }
            Action::Master(call) => {
                let arguments = Value::from(brine_job::input::to_published(&call.args));
                let size = msgpack::pack(&arguments).map_or(0, |packed| packed.len());
                return self.announce(self.calls.push((label, call), size));
            }
        };
        if let Err(error) = begun {
            label.report(error);
        }
    }

    fn take_call(&self) {
        let ((label, call), notice) = self.calls.pop();
        self.announce(notice);
        let call = call.numbered(&self.options);
        let jid = call.jid.clone();
        match host::master_options(&self.options).map(|master| call.run(&master)) {
            Ok(finished) => match finished.result {
                Err(error) => label.report(error),
                Ok(result) if finished.retcode != 0 => label.report(word_failure(&result, &jid)),
                Ok(_) => {}
            },
            Err(error) => label.report(error),
        }
    }

    fn watch(&self) {
        std::thread::sleep(BETWEEN_LOOKS);
        self.announce(self.events.look());
        self.announce(self.calls.look());
    }

    fn announce(&self, notice: Option<Notice>) {
        let Some(notice) = notice else { return };
        let sock_dir = self.options.get(opt::SOCK_DIR);
        let sockets = match self.options.role() {
            Role::Master => Sockets::master(&sock_dir),
            Role::Minion => Sockets::minion(&sock_dir, &self.options.get(opt::ID)),
        };
        if let Ok(event) = Event::new(log(&notice), &notice.status, event::DEFAULT_MAX_SIZE) {
            _ = event::fire(&sockets, &event, Instant::now() + PATIENCE);
        }
    }

    /// `{queue: {behind, waiting, limit, oldest_seconds, dropped}}`.
    pub fn status(&self) -> Dict {
        let by_name = |status: Dict| (status.remove("queue"), status);
        [self.events.status(), self.calls.status()].map(by_name).into_iter().collect()
    }

    /// Answers one of the `reactor.*` runners.
    pub fn manage(&self, request: &Dict) -> Result<Value> {
        let field = |name: &str| request.get(name).unwrap_or_default();
        let verdict = |status: bool, [done, refused]: [&str; 2]| {
            Value::from(dict! { "status" => status, "comment" => if status { done } else { refused } })
        };
        Ok(match field("do").as_str() {
            Some("list") => self.rules.lock().list().into(),
            Some("add") => {
                let is_added = self.rules.lock().add(field("event").to()?, field("reactors").to()?);
                verdict(is_added, ["Reactor added.", "Reactor already exists."])
            }
            Some("delete") => {
                let is_deleted = self.rules.lock().delete(&field("event").to::<String>()?);
                verdict(is_deleted, ["Reactor deleted.", "Reactor does not exists."])
            }
            Some("set_leader") => {
                self.is_leader.store(request.flag("value"), Ordering::Relaxed);
                request.flag("value").into()
            }
            Some("is_leader") => self.is_leader.load(Ordering::Relaxed).into(),
            Some("status") => self.status().into(),
            _ => return Err(Error::invocation("the reactor has no such command")),
        })
    }
}

/// An orchestration that did not compile says why. Any other result may hold secrets.
fn word_failure(result: &Value, jid: &Jid) -> String {
    let run = result.get("data").and_then(|data| data.as_dict()?.entries().values().next().cloned());
    let errors = run.and_then(|run| run.as_list().map(|errors| errors.to_vec())).unwrap_or_default();
    errors
        .iter()
        .fold(format!("see salt-run jobs.lookup_jid {jid}"), |text, error| format!("{text}\n{error}"))
}

/// Returns the tag of the event that says the same.
fn log(Notice { is_behind, status }: &Notice) -> &'static str {
    let [queue, waiting, limit, oldest, dropped] = ["queue", "waiting", "limit", "oldest_seconds", "dropped"]
        .map(|name| status.get(name).unwrap_or_default());
    if !is_behind {
        tracing::warn!(
            "The reactor has caught up with its {queue}; {dropped} have been dropped since it started"
        );
        return "brine/reactor/caught_up";
    }
    tracing::warn!(
        "The reactor is behind: {waiting} {queue} are waiting, the oldest for {oldest} s, and {dropped} have been \
         dropped. reactor_worker_hwm lets {limit} wait"
    );
    "brine/reactor/behind"
}

/// The settings of the `reactor` engine, if `engines` lists it. No other engine is implemented.
fn engine_settings(options: &Options) -> Option<Dict> {
    let mut found = None;
    for entry in options.get(opt::ENGINES).to::<Vec<Value>>().unwrap_or_default() {
        let engines = entry.as_dict().cloned().unwrap_or_else(|| dict! { entry.to_string() => () });
        for (name, settings) in engines.entries().iter() {
            if *name == "reactor" {
                found = Some(settings.as_dict().cloned().unwrap_or_default());
            } else {
                tracing::warn!("engines: '{name}' is not implemented, and has no effect");
            }
        }
    }
    found
}
