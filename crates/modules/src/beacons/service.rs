//! The `service` beacon.

use std::path::PathBuf;
use std::time::{Duration, Instant};

use brine_job::Job;
use brine_value::{Args, Dict, Result, Value, dict};

use super::{Beacon, invalid};

struct Services(Vec<Service>);

struct Service {
    name: String,
    is_for_changes: bool,
    tells_at_start: bool,
    delay: Duration,
    /// A file that a clean stop removes.
    pid_file: Option<PathBuf>,
    /// The only state to tell of.
    wanted: Option<bool>,
    was_running: Option<bool>,
    /// When a change was seen that has yet to be told.
    changed: Option<Instant>,
}

pub(super) fn open(settings: &Dict) -> Result<Box<dyn Beacon>> {
    let services = match settings.get("services") {
        Some(Value::Dict(services)) => services,
        Some(_) => return invalid("Services configuration item for service beacon must be a dictionary."),
        None => return invalid("Configuration for service beacon requires services."),
    };
    let service = |(name, own): (&Value, &Value)| {
        let Ok(own) = own.to::<Option<Dict>>().map(Option::unwrap_or_default) else {
            return invalid("Configuration for service beacon must be a list of dictionaries.");
        };
        Ok(Service {
            name: name.to()?,
            is_for_changes: own.flag("onchangeonly"),
            tells_at_start: own.get("emitatstartup").is_none_or(|flag| flag.is_truthy()),
            delay: own.get("delay").unwrap_or_default().to::<Option<Duration>>()?.unwrap_or_default(),
            pid_file: own.get("uncleanshutdown").unwrap_or_default().to()?,
            wanted: own.get("is_running_state").and_then(|state| state.as_bool()),
            was_running: None,
            changed: None,
        })
    };
    Ok(Box::new(Services(services.entries().iter().map(service).collect::<Result<_>>()?)))
}

impl Service {
    fn is_news(&mut self, is_running: bool) -> bool {
        if self.was_running.replace(is_running).map_or(self.tells_at_start, |was| was != is_running) {
            self.changed = Some(Instant::now());
        }
        let delay = self.delay;
        let has_settled = self.changed.take_if(|changed| changed.elapsed() >= delay).is_some();
        (has_settled || !self.is_for_changes) && self.wanted.is_none_or(|wanted| wanted == is_running)
    }
}

impl Beacon for Services {
    fn look(&mut self, job: &Job) -> Result<Vec<Dict>> {
        // All are asked first, so that a failure loses no other's change.
        let ask = |service: &Service| job.call("service.status", Args::new([&service.name]));
        let (states, mut events) = (self.0.iter().map(ask).collect::<Result<Vec<_>>>()?, Vec::new());
        for (service, running) in self.0.iter_mut().zip(states) {
            if service.is_news(running.is_truthy()) {
                let (name, state) = (&service.name, dict! { "running" => &running });
                if let Some(file) = service.pid_file.as_ref().filter(|_| !running.is_truthy()) {
                    state.insert("uncleanshutdown", file.exists());
                }
                events.push(dict! { name => state, "service_name" => name, "tag" => name });
            }
        }
        Ok(events)
    }
}
