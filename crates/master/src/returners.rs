//! Copying events, jobs and results to Python returners, on a thread that nothing waits for.

use std::sync::mpsc::{self, Receiver, RecvTimeoutError, SyncSender};
use std::time::{Duration, Instant};

use brine_config::{Identity, Jid, MinionId, Options, opt};
use brine_job::Job;
use brine_job::extension::{Kind, Reach};
use brine_modules::standalone;
use brine_text::fnmatch;
use brine_value::{Args, Dict, Error, Result, Value, dict};
use brine_wire::event::{Event, Hub};
use tokio::sync::oneshot;

use crate::log::throttled;

/// The most that waits for slow returners. What comes after is dropped, and that is logged.
const MAX_WAITING: usize = 10_000;
/// How long they may hold up the master's stop.
const FAREWELL: Duration = Duration::from_secs(5);
/// Salt's name for the store that a master has anyway.
const OWN_STORE: &str = "local_cache";

enum Work {
    Event(Event),
    Job(Jid, Dict, Vec<MinionId>),
    Result(Dict),
    Stop(oneshot::Sender<()>),
}

pub(crate) struct Returners {
    /// `None` unless an option names a returner.
    queue: Option<SyncSender<Work>>,
    keeps_jobs: bool,
}

fn job_caches(options: &Options) -> [Option<String>; 2] {
    [opt::MASTER_JOB_CACHE, opt::EXT_JOB_CACHE]
        .map(|option| Some(options.get(option)).filter(|name| !name.is_empty() && name != OWN_STORE))
}

fn event_returners(options: &Options) -> Vec<String> {
    options.get(opt::EVENT_RETURN).into_iter().filter(|name| !name.is_empty()).collect()
}

fn offer(queue: &SyncSender<Work>, work: Work) {
    if queue.try_send(work).is_err() {
        throttled!(error, "The returners are {MAX_WAITING} items behind, so they miss what is new");
    }
}

impl Returners {
    pub(crate) fn start(options: &Options, hub: &Hub) -> Result<Self> {
        let keeps_jobs = job_caches(options).iter().any(Option::is_some);
        let wants_events = !event_returners(options).is_empty();
        if !keeps_jobs && !wants_events {
            return Ok(Self { queue: None, keeps_jobs });
        }
        let identity = Identity::new(MinionId::new(&options.get(opt::ID))?, options.clone(), &Dict::new());
        let (job, (queue, waiting)) = (standalone::errand(identity)?, mpsc::sync_channel(MAX_WAITING));
        let thread =
            std::thread::Builder::new().name("returners".into()).spawn(move || serve(&job, &waiting));
        thread.map_err(|error| Error::execution(format!("cannot start the returners: {error}")))?;
        if wants_events {
            let (mut events, queue) = (hub.subscribe(), queue.clone());
            let [only, never] =
                [opt::EVENT_RETURN_WHITELIST, opt::EVENT_RETURN_BLACKLIST].map(|it| options.get(it));
            tokio::spawn(async move {
                while let Some(event) = events.next().await {
                    let is_in =
                        |globs: &[String]| globs.iter().any(|glob| fnmatch::matches(event.tag(), glob));
                    if !event.is_foreign() && (only.is_empty() || is_in(&only)) && !is_in(&never) {
                        offer(&queue, Work::Event(event));
                    }
                }
                tracing::error!("event_return fell behind the event bus, and gets no more events");
            });
        }
        Ok(Self { queue: Some(queue), keeps_jobs })
    }

    fn copy(&self, work: impl FnOnce() -> Work) {
        if let Some(queue) = self.queue.as_ref().filter(|_| self.keeps_jobs) {
            offer(queue, work());
        }
    }

    pub(crate) fn job(&self, jid: &Jid, load: &Dict, minions: &[MinionId]) {
        self.copy(|| Work::Job(jid.clone(), load.deep_copy(), minions.to_vec()));
    }

    pub(crate) fn result(&self, load: &Dict) {
        self.copy(|| Work::Result(load.deep_copy()));
    }

    /// Lets the returners take what is waiting, if they are quick.
    pub(crate) async fn stop(&self) {
        let Some(queue) = &self.queue else { return };
        let (done, is_done) = oneshot::channel();
        offer(queue, Work::Stop(done));
        let _ = tokio::time::timeout(FAREWELL, is_done).await;
    }
}

/// The returners for a job's minions: those that its client asked for, and the `ext_job_cache`.
pub(crate) fn for_minions(options: &Options, load: &Dict) -> String {
    let [_, external] = job_caches(options);
    let asked = load.get_str("ret").filter(|names| !names.is_empty()).map(|names| names.to_string());
    asked.into_iter().chain(external).collect::<Vec<_>>().join(",")
}

fn serve(job: &Job, waiting: &Receiver<Work>) {
    let options = job.options();
    let (caches, batch) = (job_caches(options), options.get(opt::EVENT_RETURN_QUEUE).min(MAX_WAITING));
    let patience = Duration::from_secs(options.get(opt::EVENT_RETURN_QUEUE_MAX_SECONDS).into());
    let (mut events, mut deadline) = (Vec::new(), None::<Instant>);
    loop {
        let next = match deadline {
            Some(deadline) => waiting.recv_timeout(deadline.saturating_duration_since(Instant::now())),
            None => waiting.recv().map_err(RecvTimeoutError::from),
        };
        match next {
            Ok(Work::Event(event)) => {
                events.extend(event.data().ok().map(|data| dict! { "tag" => event.tag(), "data" => data }));
                deadline = deadline.or((!patience.is_zero()).then(|| Instant::now() + patience));
            }
            Ok(Work::Job(jid, load, minions)) => {
                caches.iter().flatten().for_each(|cache| save_job(job, cache, &jid, &load, &minions));
            }
            // Minions send their results to the `ext_job_cache` themselves.
            Ok(Work::Result(load)) => {
                caches[0].iter().for_each(|cache| call(job, cache, "returner", Args::new([&load])))
            }
            Ok(Work::Stop(done)) => {
                flush(job, &mut events);
                return done.send(()).unwrap_or_default();
            }
            Err(RecvTimeoutError::Timeout) => {}
            Err(RecvTimeoutError::Disconnected) => return flush(job, &mut events),
        }
        if events.len() >= batch || deadline.is_some_and(|deadline| deadline <= Instant::now()) {
            flush(job, &mut events);
            deadline = None;
        }
    }
}

fn flush(job: &Job, events: &mut Vec<Dict>) {
    let events = Value::from(std::mem::take(events));
    for name in event_returners(job.options()).iter().filter(|_| events.is_truthy()) {
        call(job, name, "event_return", Args::new([events.deep_copy()]));
    }
}

fn save_job(job: &Job, cache: &str, jid: &Jid, load: &Dict, minions: &[MinionId]) {
    let find = |function: &str| job.foreign(Kind::Returner, &format!("{cache}.{function}"), Reach::All);
    if find("prep_jid").is_some() {
        call(job, cache, "prep_jid", Args::default().with("passed_jid", jid));
    }
    let mut args = Args::new([Value::from(jid), load.into()]);
    if find("save_load").is_some_and(|function| function.signature.declares("minions")) {
        args = args.with("minions", Vec::from_iter(minions));
    }
    call(job, cache, "save_load", args);
}

fn call(job: &Job, returner: &str, function: &str, args: Args) {
    let name = format!("{returner}.{function}");
    if let Err(error) = job.call_extension(Kind::Returner, &name, args) {
        throttled!(error, "Returner {name} failed: {error}");
        // It may have been synced or mended by the next time.
        job.reload_extensions();
    }
}
