//! Waiting for the returns of published jobs.

use std::collections::{BTreeMap, BTreeSet, HashSet, VecDeque};
use std::time::{Duration, Instant};

use brine_config::{Jid, MinionId, Options, opt};
use brine_store::Store;
use brine_store::postgres::is_away;
use brine_value::{Args, Dict, Error, Result, Value};
use brine_wire::event::{Event, Listener};
use brine_wire::message::{Standing, field};

use crate::bus::listen;
use crate::publish::RollCall;
use crate::{Published, Publisher, Request};

/// How often to look again for a master that is restarting.
const RETRY_PAUSE: Duration = Duration::from_millis(50);
/// How long a minion that has lost its connection in mid-job gets to come back: a little more than
/// the longest first wait of `recon_default`.
const COMEBACK: Duration = Duration::from_millis(1500);
/// The same for one whose job outlasts the daemon, and may be upgrading it.
const RESTART: Duration = Duration::from_secs(60);
/// How many missed results are read from the store at once.
const CATCH_UP: usize = 64;
/// How long results are waited for while the master's database is away, and how often it is asked.
const OUTAGE: Duration = Duration::from_secs(60);
const OUTAGE_PAUSE: Duration = Duration::from_secs(1);

pub struct Answer {
    pub jid: Jid,
    pub minion: MinionId,
    /// `None` if the minion stayed silent.
    pub result: Option<Return>,
    /// Why it did, where the master knows.
    pub silence: Option<Silence>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Silence {
    Offline,
    /// It never acknowledged the job, and has lost its connection since.
    Missed,
    /// It took the job, and has lost its connection since.
    Lost,
    /// It is connected, but has not acknowledged the job.
    Untaken,
    /// It took the job, and no longer answers.
    Hung,
    /// By its own grains and pillar, it is not a target.
    Declined,
    /// The master's database is away, so no result can come in.
    Unheard,
}

impl Answer {
    /// `false` for a minion that only the master's stale grains or pillar made a target.
    pub fn is_from_target(&self) -> bool {
        self.silence != Some(Silence::Declined)
    }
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
    /// The last roll call made for it.
    call: Option<u64>,
    /// The pending minions that have lost their connection, and when to see whether they are back.
    lost: BTreeMap<MinionId, (Instant, Silence)>,
    /// The minions that run it in a process of its own.
    apart: HashSet<MinionId>,
    /// When the master first said that its database is away, for as long as it says so.
    away_since: Option<Instant>,
    /// The minions that have missed it if they turn out to be Brine's.
    unknown: HashSet<MinionId>,
    /// The minions whose results may be in the store, unheard.
    unchecked: Vec<MinionId>,
}

impl Wait {
    fn due(&self) -> Instant {
        self.lost.values().map(|(due, _)| *due).fold(self.deadline, Instant::min)
    }

    /// `None` if the minion has been answered for.
    fn returned(&mut self, minion: MinionId, result: Return) -> Option<Answer> {
        self.pending.remove(&minion);
        self.lost.remove(&minion);
        let is_first = self.answered.insert(minion.clone());
        is_first.then(|| Answer { jid: self.jid.clone(), minion, result: Some(result), silence: None })
    }

    /// Waits on for a database that is away, and gives up on every minion if that lasts.
    fn outlast(&mut self, error: &Error) -> Vec<Answer> {
        let since = self.away_since.get_or_insert_with(|| {
            tracing::warn!("{error} Job {} goes on, and its results come in then.", self.jid);
            Instant::now()
        });
        let given_up = if since.elapsed() < OUTAGE { BTreeSet::new() } else { self.pending.clone() };
        (self.deadline, self.may_be_running, self.call) = (Instant::now() + OUTAGE_PAUSE, true, None);
        given_up.into_iter().filter_map(|minion| self.give_up(minion, Some(Silence::Unheard))).collect()
    }

    /// `None` if the minion is not waited for.
    fn give_up(&mut self, minion: MinionId, silence: Option<Silence>) -> Option<Answer> {
        self.lost.remove(&minion);
        let is_first = self.pending.remove(&minion) && self.answered.insert(minion.clone());
        is_first.then(|| Answer { jid: self.jid.clone(), minion, result: None, silence })
    }
}

/// Publishes jobs and yields each minion's answer as it comes.
///
/// After `timeout` it asks the silent minions whether they are still at work, and waits for as long
/// as any says so within `gather_job_timeout`. It does not wait for one that is known to be gone.
pub struct Gatherer {
    options: Options,
    publisher: Publisher,
    listener: Option<Listener>,
    waits: Vec<Wait>,
    ready: VecDeque<Answer>,
    /// Told, once for each job, which minions have it in hand at its `timeout`.
    pub on_running: fn(&Jid, &[&MinionId]),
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
            on_running: |_, _| {},
        })
    }

    /// `None` if no minion matches.
    pub fn start(&mut self, request: &Request) -> Result<Option<Published>> {
        let published = self.publisher.publish(request)?;
        if let Some(Published { jid, minions, missing, offline, unknown }) = &published {
            let mut wait = Wait {
                jid: jid.clone(),
                pending: minions.iter().chain(missing).cloned().collect(),
                answered: HashSet::new(),
                deadline: Instant::now() + self.options.get(opt::TIMEOUT),
                probe: None,
                may_be_running: true,
                call: None,
                lost: BTreeMap::new(),
                apart: HashSet::new(),
                away_since: None,
                unchecked: Vec::new(),
                unknown: unknown.iter().cloned().collect(),
            };
            let absent = missing.iter().chain(offline);
            self.ready
                .extend(absent.filter_map(|minion| wait.give_up(minion.clone(), Some(Silence::Offline))));
            self.waits.push(wait);
        }
        Ok(published)
    }

    /// For a job that goes out in several rounds. Without the right to use the database, it is one of this host's.
    pub fn new_jid(&self) -> Result<Jid> {
        brine_store::new_jid(&self.options)
            .or_else(|error| if is_away(&error) { Err(error) } else { Ok(Jid::now()) })
    }

    /// Runs one job to its end.
    pub fn run(&mut self, request: &Request) -> Result<Vec<Answer>> {
        self.start(request)?;
        std::iter::from_fn(|| self.next_answer(None).transpose()).collect()
    }

    /// `None` once every job is over, or at `until`.
    pub fn next_answer(&mut self, until: Option<Instant>) -> Result<Option<Answer>> {
        loop {
            self.catch_up();
            self.waits.retain(|wait| !wait.pending.is_empty());
            let soonest = self.waits.iter().enumerate().map(|(index, wait)| (wait.due(), index)).min();
            let is_late = until.is_some_and(|until| until <= Instant::now());
            let Some((deadline, index)) = soonest.filter(|_| self.ready.is_empty() && !is_late) else {
                return Ok(self.ready.pop_front());
            };
            match self.next_event(until.map_or(deadline, |until| until.min(deadline))) {
                Some(event) => self.take(&event).unwrap_or_default(),
                None if self.waits[index].deadline <= Instant::now() => self.time_out(index),
                None if deadline <= Instant::now() => self.look_for_lost(index),
                None => {}
            }
        }
    }

    /// Outlasts a restart of the master, and being dropped for falling behind. What is missed meanwhile
    /// is found in the store.
    fn next_event(&mut self, deadline: Instant) -> Option<Event> {
        let heard = self.listener.as_mut().map(|listener| listener.next(Some(deadline)));
        if let Some(Ok(event)) = heard {
            return event;
        }
        std::thread::sleep(RETRY_PAUSE);
        self.listener = listen(&self.options).ok();
        if self.listener.is_some() {
            self.waits
                .iter_mut()
                .for_each(|wait| wait.unchecked = Vec::from_iter(wait.pending.iter().cloned()));
        }
        None
    }

    /// Reads results from the store until there are a few to hand out: all of them might not fit in memory.
    fn catch_up(&mut self) {
        if !self.ready.is_empty() || self.waits.iter().all(|wait| wait.unchecked.is_empty()) {
            return;
        }
        // A user may not be allowed to read it.
        let store = Store::existing(&self.options).ok();
        for wait in &mut self.waits {
            while self.ready.len() < CATCH_UP
                && let Some(minion) = wait.unchecked.pop()
            {
                let load = store.as_ref().and_then(|store| store.job_return(&wait.jid, &minion).ok()?);
                let result = load.and_then(|load| Return::from_load(&load));
                self.ready.extend(result.and_then(|result| wait.returned(minion, result)));
            }
        }
    }

    fn take(&mut self, event: &Event) -> Option<()> {
        if let Some(news) = event.tag().strip_prefix("brine/") {
            return self.take_news(news.split_once('/')?.0, event.data().ok()?.as_dict()?);
        }
        let (jid, rest) = event.tag().strip_prefix("salt/job/")?.split_once('/')?;
        if let Some(minion) = rest.strip_prefix("apart/") {
            let minion = MinionId::new(minion).ok()?;
            let wait =
                self.waits.iter_mut().find(|wait| *wait.jid == *jid && wait.pending.contains(&minion))?;
            wait.apart.insert(minion);
            return Some(());
        }
        let is_probe = |wait: &Wait| wait.probe.as_deref() == Some(jid);
        let minion = MinionId::new(rest.strip_prefix("ret/")?).ok()?;
        // The rounds of a batch share an id.
        let round = self.waits.iter().position(|wait| *wait.jid == *jid && wait.pending.contains(&minion));
        let index =
            round.or_else(|| self.waits.iter().position(|wait| *wait.jid == *jid || is_probe(wait)))?;
        let mut result = Return::from_load(event.data().ok()?.as_dict()?)?;
        let wait = &mut self.waits[index];
        if is_probe(wait) {
            wait.may_be_running |= result.value.as_dict().is_some_and(|job| !job.is_empty());
        } else if !wait.answered.contains(&minion) {
            if is_trimmed(&result.value, 0) {
                result = untrimmed(&self.options, &wait.jid, &minion).unwrap_or(result);
            }
            self.ready.extend(wait.returned(minion, result));
        }
        Some(())
    }

    fn take_news(&mut self, kind: &str, data: &Dict) -> Option<()> {
        let minion: MinionId = field(data, "id").ok()?;
        let untaken: Vec<Jid> = field(data, "untaken").unwrap_or_default();
        for wait in self.waits.iter_mut().filter(|wait| wait.pending.contains(&minion)) {
            if kind == "lost" {
                let silence = if untaken.contains(&wait.jid) { Silence::Missed } else { Silence::Lost };
                let grace = if wait.apart.contains(&minion) { RESTART } else { COMEBACK };
                wait.lost.entry(minion.clone()).or_insert((Instant::now() + grace, silence));
            } else if kind == "found" && wait.unknown.contains(&minion) {
                self.ready.extend(wait.give_up(minion.clone(), Some(Silence::Offline)));
            } else if kind == "declined" && data.get_str("jid").as_deref() == Some(&wait.jid) {
                self.ready.extend(wait.give_up(minion.clone(), Some(Silence::Declined)));
            }
        }
        Some(())
    }

    /// Gives up on the minions that have not come back in time. The others are waited for as before.
    fn look_for_lost(&mut self, index: usize) {
        let (wait, now) = (&mut self.waits[index], Instant::now());
        let due: BTreeMap<_, _> = wait.lost.extract_if(.., |_, (due, _)| *due <= now).collect();
        let names = Vec::from_iter(due.keys()).into();
        let Ok(roll) = self.publisher.roll_call((&names, "list"), Some(&wait.jid), None, false) else {
            return;
        };
        for (minion, (_, silence)) in due {
            let answer = match untrimmed(&self.options, &wait.jid, &minion) {
                Some(result) => wait.returned(minion, result),
                None if roll.minions.get(&minion) == Some(&Standing::Offline) => {
                    wait.give_up(minion, Some(silence))
                }
                None => None,
            };
            self.ready.extend(answer);
        }
    }

    fn time_out(&mut self, index: usize) {
        let wait = &mut self.waits[index];
        let names = Vec::from_iter(&wait.pending).into();
        let roll = self.publisher.roll_call((&names, "list"), Some(&wait.jid), wait.call, true);
        if let Some(error) = roll.as_ref().err().filter(|error| is_away(error)) {
            return self.ready.extend(wait.outlast(error));
        }
        wait.away_since = None;
        let RollCall { call, minions: standings } =
            roll.unwrap_or(RollCall { call: None, minions: BTreeMap::new() });
        // After the roll call, so that a minion that has just ended the job is not taken for idle.
        for (minion, result) in stored(&self.options, &wait.jid) {
            self.ready.extend(wait.returned(minion, result));
        }
        let standing = |minion: &MinionId| standings.get(minion).copied().unwrap_or(Standing::Plain);
        let those = |wanted: &[Standing]| {
            Vec::from_iter(wait.pending.iter().filter(|id| wanted.contains(&standing(id))))
        };
        let (running, plain) = (those(&[Standing::Connected, Standing::Running]), those(&[Standing::Plain]));
        if wait.call.is_none() && !running.is_empty() {
            (self.on_running)(&wait.jid, &running);
        }
        let is_restarting = wait.lost.keys().any(|minion| wait.apart.contains(minion));
        if std::mem::take(&mut wait.may_be_running) || !running.is_empty() || is_restarting {
            if !plain.is_empty() {
                let probe = Request::new(plain, "list", "saltutil.find_job", &Args::new([&wait.jid]));
                let sent = self.publisher.publish(&probe).inspect_err(|error| tracing::warn!("{error}"));
                wait.probe = sent.ok().flatten().map(|published| published.jid);
            }
            (wait.call, wait.deadline) = (call, Instant::now() + self.options.get(opt::GATHER_JOB_TIMEOUT));
            return;
        }
        for minion in wait.pending.clone() {
            let silence = match standing(&minion) {
                Standing::Offline => {
                    Some(wait.lost.get(&minion).map_or(Silence::Offline, |(_, silence)| *silence))
                }
                Standing::Untaken => Some(Silence::Untaken),
                Standing::Quiet => Some(Silence::Hung),
                _ => None,
            };
            self.ready.extend(wait.give_up(minion, silence));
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
