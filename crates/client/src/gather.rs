//! Waiting for the returns of published jobs.

use std::collections::{BTreeSet, HashSet, VecDeque};
use std::time::{Duration, Instant};

use brine_config::{Jid, MinionId, Options, opt};
use brine_store::Store;
use brine_value::{Args, Dict, Result, Value};
use brine_wire::event::{Event, Listener};

use crate::bus::listen;
use crate::{Published, Publisher, Request};

/// How often to look again for a master that is restarting.
const RETRY_PAUSE: Duration = Duration::from_millis(50);

pub struct Answer {
    pub jid: Jid,
    pub minion: MinionId,
    /// `None` if the minion stayed silent.
    pub result: Option<Return>,
}

pub struct Return {
    pub value: Value,
    pub retcode: i64,
    pub outputter: Option<String>,
}

impl Return {
    fn from_load(load: &Dict) -> Option<Self> {
        // A compound job has a retcode for each function.
        let retcodes = match load.get("retcode").unwrap_or_default() {
            Value::Dict(each) => each.entries().values().cloned().collect(),
            other => other.to::<Vec<Value>>().unwrap_or_default(),
        };
        Some(Self {
            value: load.get("return")?,
            retcode: retcodes.iter().filter_map(Value::as_i64).find(|code| *code != 0).unwrap_or(0),
            outputter: load.get_str("out").map(|name| name.to_string()),
        })
    }
}

/// One job that still has minions to hear from.
struct Wait {
    jid: Jid,
    pending: BTreeSet<MinionId>,
    answered: HashSet<MinionId>,
    deadline: Instant,
    /// The last `saltutil.find_job` sent for it.
    probe: Option<Jid>,
    /// Whether it is worth asking again at the deadline.
    may_be_running: bool,
}

/// Publishes jobs and yields each minion's answer as it comes.
///
/// After `timeout` it asks the silent minions whether they are still at work, and waits for as long
/// as any says so within `gather_job_timeout`.
pub struct Gatherer {
    options: Options,
    publisher: Publisher,
    listener: Option<Listener>,
    waits: Vec<Wait>,
    ready: VecDeque<Answer>,
}

impl Gatherer {
    /// Listens before anything is published, so that no return can be missed.
    pub fn connect(options: &Options) -> Result<Self> {
        let listener = Some(listen(options)?);
        Ok(Self {
            options: options.clone(),
            publisher: Publisher::new(options),
            listener,
            waits: Vec::new(),
            ready: VecDeque::new(),
        })
    }

    /// `None` if no minion matches.
    pub fn start(&mut self, request: &Request) -> Result<Option<Published>> {
        let published = self.publisher.publish(request)?;
        if let Some(Published { jid, minions, missing }) = &published {
            self.ready.extend(missing.iter().map(|minion| Answer {
                jid: jid.clone(),
                minion: minion.clone(),
                result: None,
            }));
            self.waits.push(Wait {
                jid: jid.clone(),
                pending: minions.iter().cloned().collect(),
                answered: HashSet::new(),
                deadline: Instant::now() + self.options.get(opt::TIMEOUT),
                probe: None,
                may_be_running: true,
            });
        }
        Ok(published)
    }

    /// Runs one job to its end.
    pub fn run(&mut self, request: &Request) -> Result<Vec<Answer>> {
        self.start(request)?;
        std::iter::from_fn(|| self.next_answer(None).transpose()).collect()
    }

    /// `None` once every job is over, or at `until`.
    pub fn next_answer(&mut self, until: Option<Instant>) -> Result<Option<Answer>> {
        loop {
            self.waits.retain(|wait| !wait.pending.is_empty());
            let soonest = self.waits.iter().enumerate().map(|(index, wait)| (wait.deadline, index)).min();
            let is_late = until.is_some_and(|until| until <= Instant::now());
            let Some((deadline, index)) = soonest.filter(|_| self.ready.is_empty() && !is_late) else {
                return Ok(self.ready.pop_front());
            };
            match self.next_event(until.map_or(deadline, |until| until.min(deadline))) {
                Some(event) => self.take(&event).unwrap_or_default(),
                None if deadline <= Instant::now() => self.time_out(index),
                None => {}
            }
        }
    }

    /// Outlasts a restart of the master. What is missed meanwhile is found in the store.
    fn next_event(&mut self, deadline: Instant) -> Option<Event> {
        let heard = self.listener.as_mut().map(|listener| listener.next(Some(deadline)));
        if let Some(Ok(event)) = heard {
            return event;
        }
        std::thread::sleep(RETRY_PAUSE);
        self.listener = listen(&self.options).ok();
        None
    }

    fn take(&mut self, event: &Event) -> Option<()> {
        let (jid, minion) = event.tag().strip_prefix("salt/job/")?.split_once("/ret/")?;
        let is_probe = |wait: &Wait| wait.probe.as_deref() == Some(jid);
        let index = self.waits.iter().position(|wait| *wait.jid == *jid || is_probe(wait))?;
        let minion = MinionId::new(minion).ok()?;
        let mut result = Return::from_load(event.data().ok()?.as_dict()?)?;
        let wait = &mut self.waits[index];
        if is_probe(wait) {
            wait.may_be_running |= result.value.as_dict().is_some_and(|job| !job.is_empty());
        } else if wait.answered.insert(minion.clone()) {
            if is_trimmed(&result.value, 0) {
                result = untrimmed(&self.options, &wait.jid, &minion).unwrap_or(result);
            }
            wait.pending.remove(&minion);
            self.ready.push_back(Answer { jid: wait.jid.clone(), minion, result: Some(result) });
        }
        Some(())
    }

    fn time_out(&mut self, index: usize) {
        let wait = &mut self.waits[index];
        for (minion, result) in stored(&self.options, &wait.jid) {
            if wait.answered.insert(minion.clone()) {
                wait.pending.remove(&minion);
                self.ready.push_back(Answer { jid: wait.jid.clone(), minion, result: Some(result) });
            }
        }
        if !std::mem::take(&mut wait.may_be_running) {
            let silent = std::mem::take(&mut wait.pending).into_iter();
            self.ready.extend(silent.map(|minion| Answer { jid: wait.jid.clone(), minion, result: None }));
        } else if !wait.pending.is_empty() {
            let probe = Request::new(
                Vec::from_iter(&wait.pending),
                "list",
                "saltutil.find_job",
                &Args::new([&wait.jid]),
            );
            let sent = self.publisher.publish(&probe).inspect_err(|error| tracing::warn!("{error}"));
            wait.probe = sent.ok().flatten().map(|published| published.jid);
            wait.deadline = Instant::now() + self.options.get(opt::GATHER_JOB_TIMEOUT);
        }
    }
}

/// Empty for a user who may not read the store.
fn stored(options: &Options, jid: &Jid) -> Vec<(MinionId, Return)> {
    let returns = Store::existing(options).and_then(|store| store.returns(jid)).unwrap_or_default();
    returns.into_iter().filter_map(|(minion, load)| Some((minion, Return::from_load(&load)?))).collect()
}

/// The whole of a return that was too large for the event bus. The master stores before it fires.
fn untrimmed(options: &Options, jid: &Jid, minion: &MinionId) -> Option<Return> {
    Return::from_load(&Store::existing(options).ok()?.job_return(jid, minion).ok()??)
}

fn is_trimmed(value: &Value, depth: usize) -> bool {
    let within = |dict: &Dict| dict.entries().values().any(|member| is_trimmed(member, depth + 1));
    *value == "VALUE_TRIMMED" || (depth < 16 && value.as_dict().is_some_and(within))
}
