//! The work that an identity starts by itself: its schedule, its beacons and its startup states.
//!
//! It is all futures on the main thread, and with nothing configured they have no timer either.

mod jobs;
mod lookout;

use std::sync::Arc;
use std::sync::atomic::Ordering;

use brine_config::{Identity, opt};
use brine_modules::schedule::{self, Timetable};
use brine_modules::{beacons, book};
use brine_value::{Dict, Error, Result, Str, Value, dict};
use brine_wire::event::{Event, Hub};
use jiff::Timestamp;
use parking_lot::Mutex;
use tokio::sync::Notify;

use super::seat::Seat;
use super::{Host, blocking, proxy};

/// What a Salt minion saves in its schedule for its own upkeep. This daemon does that by its options.
const SALTS_OWN: [&str; 6] = [
    "__master_alive",
    "__master_failback",
    "__mine_interval",
    "__ping_master",
    "__proxy_keepalive",
    "__update_grains",
];

struct Duties<'a> {
    seat: &'a Arc<Seat>,
    hub: &'a Hub,
    host: &'a Host,
    /// The jobs and the beacons that are not from pillar. Jobs change these.
    own_schedule: Dict,
    own_beacons: Dict,
    /// `None` while the schedule has yet to start, or has always been empty.
    timetable: Mutex<Option<Timetable>>,
    schedule_changed: Notify,
    beacons_changed: Notify,
    beacons_refreshed: Notify,
}

/// Never ends. Of an identity's seats, the first to be ready does the work.
pub async fn attend(seat: &Arc<Seat>, hub: &Hub, host: &Host) {
    let options = seat.minion.options();
    let (jobs_early, beacons_early) =
        (options.get(opt::SCHEDULER_BEFORE_CONNECT), options.get(opt::BEACONS_BEFORE_CONNECT));
    if seat.has_siblings {
        ready(seat, jobs_early || beacons_early).await;
        if seat.duties_taken.swap(true, Ordering::Relaxed) {
            return std::future::pending().await;
        }
    }
    let duties = Duties {
        seat,
        hub,
        host,
        own_schedule: options.get(opt::SCHEDULE),
        own_beacons: options.get(opt::BEACONS),
        timetable: Mutex::default(),
        schedule_changed: Notify::new(),
        beacons_changed: Notify::new(),
        beacons_refreshed: Notify::new(),
    };
    drop(options);
    for name in duties.own_schedule.keys() {
        if SALTS_OWN.iter().any(|start| name.to_string().starts_with(start)) {
            duties.own_schedule.remove(&name);
        }
    }
    let start_up = async {
        ready(seat, false).await;
        jobs::apply_startup_states(seat, host);
    };
    tokio::join!(
        duties.answer(),
        start_up,
        duties.keep_time(jobs_early),
        lookout::keep_watch(&duties, beacons_early)
    );
}

async fn ready(seat: &Seat, is_early: bool) {
    if !is_early {
        _ = seat.is_ready.subscribe().wait_for(|is_ready| *is_ready).await;
        proxy::connected(&seat.minion).await;
    }
}

fn from_pillar(identity: &Identity, key: &str) -> Dict {
    let entries = identity.pillar().get(key).unwrap_or_default().to::<Option<Dict>>();
    let entries = entries.inspect_err(|error| tracing::error!("Ignoring '{key}' in pillar: {error}"));
    entries.ok().flatten().unwrap_or_default()
}

impl Duties<'_> {
    async fn keep_time(&self, is_early: bool) {
        ready(self.seat, is_early).await;
        let mut refreshed = self.seat.minion.refreshed.subscribe();
        loop {
            self.load_schedule();
            loop {
                let pause = self.start_due_jobs();
                tokio::select! {
                    () = tokio::time::sleep(pause.unwrap_or_default()), if pause.is_some() => {}
                    () = self.schedule_changed.notified() => break,
                    _ = refreshed.changed() => break,
                }
            }
        }
    }

    fn load_schedule(&self) {
        let (identity, mut timetable) = (self.seat.minion.identity(), self.timetable.lock());
        let all = book::merged(&from_pillar(&identity, "schedule"), &self.own_schedule);
        if timetable.is_some() || !all.is_empty() {
            let timetable = timetable.get_or_insert_with(|| Timetable::new(brine_os::time_zone()));
            timetable.load(&all, &schedule::whens(&identity), Timestamp::now());
        }
    }

    /// Returns the time until there may be more.
    fn start_due_jobs(&self) -> Option<std::time::Duration> {
        let mut timetable = self.timetable.lock();
        let timetable = timetable.as_mut()?;
        for run in timetable.take_due(Timestamp::now(), |name| jobs::count_running(self.seat, name)) {
            jobs::start_scheduled(self.seat, self.host, &run);
        }
        timetable.pause(Timestamp::now())
    }

    /// Requests are answered one at a time, in order.
    async fn answer(&self) {
        // The hub drops a listener that falls too far behind, and this one then starts afresh.
        loop {
            let mut events = self.hub.subscribe();
            while let Some(event) = events.next().await {
                match event.tag() {
                    beacons::REFRESH => self.beacons_refreshed.notify_one(),
                    book::REQUEST => self.answer_one(&event).await,
                    _ => {}
                }
            }
        }
    }

    async fn answer_one(&self, event: &Event) {
        let request: Dict = event.data().and_then(|data| data.to()).unwrap_or_default();
        let Some(token) = request.get_str("token") else { return };
        let answer = match self.carry_out(&request).await {
            Ok(value) => dict! { "value" => value },
            Err(error) => dict! { "error" => error.message },
        };
        _ = self.hub.fire(&token, &answer);
    }

    async fn carry_out(&self, request: &Dict) -> Result<Value> {
        let [key, verb, name]: [Str; 3] =
            ["book", "verb", "name"].map(|field| request.get_str(field).unwrap_or_default());
        let (own, changed) = match &*key {
            "beacons" => (&self.own_beacons, &self.beacons_changed),
            _ => (&self.own_schedule, &self.schedule_changed),
        };
        let not_started = || Error::execution("The schedule does not start until the minion has a master.");
        match &*verb {
            "list" => {
                return Ok(
                    dict! { "own" => own, "pillar" => from_pillar(&self.seat.minion.identity(), &key) }
                        .into(),
                );
            }
            "status" => {
                return Ok(self
                    .timetable
                    .lock()
                    .as_ref()
                    .map(|table| table.status(&name))
                    .unwrap_or_default()
                    .into());
            }
            "run" => {
                let run = self.timetable.lock().as_ref().ok_or_else(not_started)?.job(&name)?;
                if run.most_running.is_some_and(|most| jobs::count_running(self.seat, &run.name) >= most) {
                    tracing::info!("The scheduled job {name} was not started: it has reached maxrunning");
                } else if !run.entry.flag("dry_run") {
                    jobs::start_scheduled(self.seat, self.host, &run);
                }
            }
            "save" => self.save(own.deep_copy()).await?,
            "set" => {
                let value = request.get("value").unwrap_or_default();
                // A change that cannot be saved is not made.
                if request.flag("persist") {
                    let after = own.deep_copy();
                    book::put(&after, &name, value.clone());
                    self.save(after).await?;
                }
                book::put(own, &name, value);
                changed.notify_one();
            }
            _ => return Err(Error::invocation(format!("The minion daemon cannot {verb} its {key}."))),
        }
        Ok(Value::None)
    }

    async fn save(&self, entries: Dict) -> Result<()> {
        let file = schedule::saved_file(&self.seat.minion.options());
        blocking(move || book::write(&file, "schedule", &entries)).await
    }
}
