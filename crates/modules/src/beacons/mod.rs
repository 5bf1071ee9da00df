//! Beacons: what a minion watches, and the `beacons` functions and `beacon` states.
//!
//! Nothing here keeps time or sends an event. The daemon does that for each identity's [`Beacons`].

mod functions;
mod gauges;
mod inotify;
mod packages;
mod service;
mod states;

use std::time::{Duration, Instant};

use brine_job::Job;
use brine_job::extension::{Kind, Reach};
use brine_value::{Args, Dict, Error, List, Result, Value, dict};

/// The event that has the daemon start all its beacons afresh.
pub const REFRESH: &str = "beacons_refresh";

/// Items that any beacon may have, and that are not its own to read.
const COMMON: [&str; 5] = ["beacon_module", "disable_during_state_run", "enabled", "interval", "run_once"];

trait Beacon: Send {
    /// The data of the events that there are now. A `tag` in one is added to the event's tag.
    fn look(&mut self, job: &Job) -> Result<Vec<Dict>>;

    /// Whatever happens until the next look is of no interest.
    fn look_away(&mut self) {}
}

/// Checks the settings, and touches nothing.
type Open = fn(&Dict) -> Result<Box<dyn Beacon>>;

const BUILT_IN: [(&str, Open); 7] = [
    ("diskusage", gauges::disk),
    ("inotify", inotify::open),
    ("load", gauges::load),
    ("memusage", gauges::memory),
    ("pkg", packages::open),
    ("service", service::open),
    ("status", gauges::status),
];

/// Checks the settings of a built-in beacon, and touches nothing. `Err` is the name of any other's module.
pub fn check(name: &str, config: &Value) -> Result<Result<()>, String> {
    let (module, own) = (module_of(name, config), settings(config));
    let Some((_, open)) = BUILT_IN.iter().find(|(known, _)| *known == module) else { return Err(module) };
    if config.as_list().is_none() {
        return Ok(invalid(format!("Configuration for {module} beacon must be a list.")));
    }
    COMMON.iter().for_each(|key| drop(own.remove(*key)));
    Ok(open(&own).map(drop))
}

fn invalid<T>(message: impl Into<String>) -> Result<T> {
    Err(Error::value_error(message))
}

/// The items of a beacon's list, as one dict.
fn settings(config: &Value) -> Dict {
    let all = Dict::new();
    config.to::<Vec<Dict>>().unwrap_or_default().iter().for_each(|item| all.update(item));
    all
}

fn module_of(name: &str, config: &Value) -> String {
    settings(config).get_str("beacon_module").map_or_else(|| name.into(), |module| module.to_string())
}

/// A beacon in Python.
struct Foreign {
    /// It lasts from one look to the next, and with it the module's globals and `__context__`.
    job: Job,
    module: String,
    config: Value,
    is_open: bool,
}

impl Foreign {
    /// `None` if the module has no such function.
    fn call(&self, function: &str) -> Result<Option<Value>> {
        let name = format!("{}.{function}", self.module);
        let call = |_| self.job.call_extension(Kind::Beacon, &name, Args::new([self.config.deep_copy()]));
        self.job.foreign(Kind::Beacon, &name, Reach::All).map(call).transpose()
    }
}

impl Beacon for Foreign {
    fn look(&mut self, job: &Job) -> Result<Vec<Dict>> {
        (self.job, self.is_open) = (self.job.with_identity(job.identity().clone()), true);
        self.call("beacon")?.unwrap_or_default().to()
    }

    fn look_away(&mut self) {
        if std::mem::take(&mut self.is_open)
            && let Err(error) = self.call("close")
        {
            tracing::warn!("The beacon {} did not close: {error}", self.module);
        }
    }
}

fn open(job: &Job, name: &str, config: &Value) -> Result<Box<dyn Beacon>> {
    let (module, own) = (module_of(name, config), settings(config));
    let Some(items) = config.as_list().and_then(|_| config.to::<Vec<Dict>>().ok()) else {
        return invalid(format!("Configuration for {module} beacon must be a list."));
    };
    own.get("interval")
        .unwrap_or_default()
        .to::<Option<Duration>>()
        .map_err(|error| error.context("interval"))?;
    let (native, function) =
        (BUILT_IN.iter().find(|(known, _)| *known == module), format!("{module}.beacon"));
    if job.foreign(Kind::Beacon, &function, Reach::for_name(native.is_some())).is_none() {
        let Some((_, open)) = native else {
            let why = job.obstacle(Kind::Beacon, &function).map(|why| format!("\n{why}")).unwrap_or_default();
            return Err(Error::execution(format!("Beacon \"{module}\" is not available.{why}")));
        };
        COMMON.iter().for_each(|key| drop(own.remove(*key)));
        return open(&own);
    }
    let is_for_it =
        |item: &Dict| !["interval", "disable_during_state_run"].iter().any(|key| item.contains(*key));
    let items: List = items.into_iter().filter(is_for_it).collect();
    let beacon = Foreign { job: job.clone(), module, config: items.clone().into(), is_open: false };
    if let [is_valid, why, ..] = &beacon.call("validate")?.unwrap_or_default().to::<Vec<Value>>()?[..]
        && !is_valid.is_truthy()
    {
        return invalid(why.to_string());
    }
    items.push(dict! { "_beacon_name" => name });
    Ok(Box::new(beacon))
}

/// The beacons of one identity. Every method may block.
#[derive(Default)]
pub struct Beacons {
    posts: Vec<Post>,
    /// The job under which they were opened, so that all those in Python share a process.
    home: Option<Job>,
}

struct Post {
    name: String,
    config: Value,
    /// `None` if it could not be opened, or has had its `run_once`.
    beacon: Option<Box<dyn Beacon>>,
    last_look: Instant,
    /// So that a fault that lasts is told of once.
    last_error: Option<Error>,
}

impl Post {
    fn close(&mut self) {
        self.beacon.take().into_iter().for_each(|mut beacon| beacon.look_away());
    }
}

impl Beacons {
    /// Takes up a configuration. A beacon whose part of it is the same goes on as it was.
    pub fn load(&mut self, job: &Job, config: &Dict) {
        let is_on = |settings: &Dict| settings.get("enabled").is_none_or(|flag| flag.is_truthy());
        let wanted = config.entries();
        let wanted = wanted.iter().map(|(name, own)| (name.to_string(), own));
        let wanted: Vec<_> = wanted
            .filter(|(name, own)| name != "enabled" && is_on(config) && is_on(&settings(own)))
            .collect();
        self.posts.retain_mut(|post| {
            let stays = wanted.iter().any(|(name, own)| *name == post.name && **own == post.config);
            if !stays {
                post.close();
            }
            stays
        });
        for (name, own) in wanted {
            if self.posts.iter().any(|post| post.name == name) {
                continue;
            }
            let home = self.home.get_or_insert_with(|| job.clone()).with_identity(job.identity().clone());
            let beacon = open(&home, &name, &own.deep_copy());
            let beacon =
                beacon.inspect_err(|error| tracing::error!("Ignoring the beacon {name}: {error}")).ok();
            self.posts.push(Post {
                name,
                config: own.clone(),
                beacon,
                last_look: Instant::now(),
                last_error: None,
            });
        }
        if self.posts.is_empty() {
            self.home = None;
        }
    }

    pub fn is_idle(&self) -> bool {
        self.posts.iter().all(|post| post.beacon.is_none())
    }

    /// Looks with each beacon whose turn it is. Returns events, as `{tag, data, beacon_name}`.
    pub fn look(&mut self, job: &Job) -> Vec<Dict> {
        let (id, mut events) = (job.identity().id(), Vec::new());
        for post in &mut self.posts {
            let (Some(beacon), own) = (&mut post.beacon, settings(&post.config)) else { continue };
            if own.flag("disable_during_state_run") && is_state_running(job) {
                beacon.look_away();
                continue;
            }
            let interval = own.get("interval").and_then(|interval| interval.to::<Duration>().ok());
            if post.last_look.elapsed() < interval.unwrap_or_default() {
                continue;
            }
            post.last_look = Instant::now();
            let (tag, module) =
                (format!("salt/beacon/{id}/{}/", post.name), module_of(&post.name, &post.config));
            let seen = beacon.look(job);
            if let Err(error) = &seen
                && post.last_error.as_ref() != Some(error)
            {
                tracing::error!("The beacon {} failed: {error}", post.name);
                events.push(dict! { "tag" => &tag, "error" => &error.message, "data" => Dict::new(), "beacon_name" => &module });
            }
            post.last_error = seen.as_ref().err().cloned();
            for data in seen.unwrap_or_default() {
                let more = data.remove("tag").map(|more| more.to_string()).unwrap_or_default();
                if !data.contains("id") {
                    data.insert("id", id);
                }
                events.push(
                    dict! { "tag" => format!("{tag}{more}"), "data" => data, "beacon_name" => &module },
                );
            }
            if own.flag("run_once") && post.last_error.is_none() {
                post.close();
            }
        }
        events
    }
}

fn is_state_running(job: &Job) -> bool {
    let running = job.uplink().running(&job.info().jid).unwrap_or_default();
    let mut functions =
        running.iter().filter_map(|other| other.get("fun")?.to::<Vec<String>>().ok()).flatten();
    functions.any(|function| function.starts_with("state."))
}
