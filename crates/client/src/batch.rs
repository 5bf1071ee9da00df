//! Running one job on a few minions at a time, or on a few in all.

use std::collections::{BTreeSet, VecDeque};
use std::fs::{self, File};
use std::io;
use std::os::unix::fs::{MetadataExt, lchown};
use std::path::{Path, PathBuf};
use std::str::FromStr;
use std::time::{Duration, Instant};

use brine_config::{Jid, MinionId, Options, opt};
use brine_value::{Dict, Error, FromValue, Result, Value, dict};
use brine_wire::msgpack;

use crate::bus::fire;
use crate::{Answer, Gatherer, Request};

const FORMAT: i64 = 1;
/// How soon a pause between minions notices `batch.stop`.
const BETWEEN_LOOKS: Duration = Duration::from_millis(250);

#[derive(Clone, Copy)]
pub enum Size {
    Count(usize),
    Percent(f64),
}

impl FromStr for Size {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let size = match text.contains('%') {
            true => text.trim_matches('%').parse().ok().map(Self::Percent),
            false => text.parse().ok().map(Self::Count),
        };
        size.ok_or("expected a number such as 10, or a percentage such as 25%")
    }
}

impl Size {
    pub fn of(self, minions: usize) -> usize {
        match self {
            Self::Count(count) => count,
            Self::Percent(share) => (share / 100.0 * minions as f64) as usize,
        }
        .clamp(1, minions.max(1))
    }
}

impl FromValue for Size {
    fn from_value(value: Value) -> Result<Self> {
        value.to_string().parse().map_err(Error::value_error)
    }
}

/// The minions of a target that answer a ping, and those that do not, each in order.
pub struct RollCall {
    pub up: Vec<MinionId>,
    pub down: Vec<MinionId>,
}

impl RollCall {
    pub fn take(gatherer: &mut Gatherer, request: &Request) -> Result<Self> {
        let mut pings = gatherer.run(&request.asking("test.ping"))?;
        pings.sort_by(|a, b| a.minion.cmp(&b.minion));
        let (mut up, mut down) = (Vec::new(), Vec::new());
        for Answer { minion, result, .. } in pings {
            if result.is_some() { &mut up } else { &mut down }.push(minion);
        }
        Ok(Self { up, down })
    }
}

/// The job for `count` minions, picked at random among those that are up and have the function.
pub fn random_subset(gatherer: &mut Gatherer, request: &Request, count: usize) -> Result<Request> {
    let wanted: Vec<Value> = request.function.to()?;
    let mut answers = gatherer.run(&request.asking("sys.list_functions"))?;
    answers.retain(|answer| {
        let offered =
            answer.result.as_ref().and_then(|result| result.value.as_sequence()).unwrap_or_default();
        wanted.iter().all(|function| offered.contains(function))
    });
    fastrand::shuffle(&mut answers);
    Ok(request.for_minions(answers.iter().take(count).map(|answer| &answer.minion)))
}

pub struct Plan {
    pub jid: Jid,
    pub request: Request,
    pub minions: Vec<MinionId>,
    pub size: usize,
    /// How long a finished minion's place stays empty.
    pub wait: Duration,
    /// Starts no more after a failure.
    pub failhard: bool,
    /// Whether it runs in the background.
    pub is_detached: bool,
}

pub enum Progress {
    Started(Vec<MinionId>),
    Ended(Answer),
}

pub struct Batch<'a> {
    options: &'a Options,
    gatherer: &'a mut Gatherer,
    plan: Plan,
    pending: VecDeque<MinionId>,
    active: BTreeSet<MinionId>,
    /// Those that the master would not send the job to.
    unsent: Vec<MinionId>,
    /// When each place that is not in use may be used again.
    places: VecDeque<Instant>,
    completed: usize,
    silent: usize,
    halted: Option<&'static str>,
    created: f64,
    record: Record,
    _lock: Option<File>,
}

impl<'a> Batch<'a> {
    pub fn new(options: &'a Options, gatherer: &'a mut Gatherer, mut plan: Plan) -> Self {
        plan.request.jid = Some(plan.jid.clone());
        let record = Record::of(options, &plan.jid);
        let lock =
            record.claim(options).inspect_err(|error| tracing::debug!("The batch is not listed: {error}"));
        let batch = Self {
            pending: plan.minions.iter().cloned().collect(),
            active: BTreeSet::new(),
            unsent: Vec::new(),
            places: vec![Instant::now(); plan.size].into(),
            completed: 0,
            silent: 0,
            halted: None,
            created: now(),
            _lock: lock.ok(),
            options,
            gatherer,
            plan,
            record,
        };
        batch.announce("new");
        batch
    }

    /// `None` at the end. Minions that are at work when the batch halts are still waited for.
    pub fn advance(&mut self) -> Result<Option<Progress>> {
        let progress = self.step();
        if progress.is_err() {
            self.halted = Some("error");
        }
        self.announce(match progress {
            Ok(Some(_)) => "progress",
            _ if self.halted.is_some() => "halted",
            _ => "complete",
        });
        progress
    }

    fn step(&mut self) -> Result<Option<Progress>> {
        loop {
            if let Some(minion) = self.unsent.pop() {
                return Ok(Some(self.end(Answer {
                    jid: self.plan.jid.clone(),
                    minion,
                    result: None,
                    silence: None,
                })));
            }
            self.halted = self.halted.or_else(|| self.record.stop_file().exists().then_some("stop"));
            let left = if self.halted.is_some() { 0 } else { self.pending.len() };
            let open = self.places.iter().take_while(|place| **place <= Instant::now()).count().min(left);
            if open > 0 {
                let next: Vec<_> = self.pending.drain(..open).collect();
                self.places.drain(..open);
                match self.gatherer.start(&self.plan.request.for_minions(&next))? {
                    Some(_) => self.active.extend(next.iter().cloned()),
                    None => self.unsent.clone_from(&next),
                }
                return Ok(Some(Progress::Started(next)));
            }
            let next_place = self.places.front().copied().filter(|_| left > 0);
            if self.active.is_empty() {
                let Some(place) = next_place else { return Ok(None) };
                std::thread::sleep(place.saturating_duration_since(Instant::now()).min(BETWEEN_LOOKS));
                continue;
            }
            match self.gatherer.next_answer(next_place)? {
                Some(answer) if self.active.remove(&answer.minion) => return Ok(Some(self.end(answer))),
                None if next_place.is_none() => self.unsent.extend(std::mem::take(&mut self.active)),
                _ => {}
            }
        }
    }

    fn end(&mut self, answer: Answer) -> Progress {
        *if answer.result.is_some() { &mut self.completed } else { &mut self.silent } += 1;
        let has_failed = answer.result.as_ref().is_none_or(|result| result.retcode != 0);
        if has_failed && self.plan.failhard && self.halted.is_none() {
            tracing::error!("Batch run stopped due to failhard");
            self.halted = Some("failhard");
        }
        self.places.push_back(Instant::now() + self.plan.wait);
        Progress::Ended(answer)
    }

    fn announce(&self, stage: &str) {
        let Plan { jid, request, minions, size, is_detached, .. } = &self.plan;
        let summary = dict! {
            "jid" => jid, "fun" => &request.function, "tgt" => &request.target, "tgt_type" => &request.target_type,
            "total" => minions.len(), "completed" => self.completed, "active" => self.active.len(),
            "pending" => self.pending.len(), "failed" => self.silent, "batch_size" => *size,
            "halted" => self.halted.is_some(), "halted_reason" => self.halted,
            "driver" => if *is_detached { "master" } else { "cli" },
            "user" => crate::publish::caller_name(self.options), "created" => self.created, "last_progress" => now(),
        };
        if let Err(error) = self.record.write(&summary, &self.active) {
            tracing::debug!("The batch's progress is not listed: {error}");
        }
        summary.update(&dict! { "total_minions" => minions.len(), "duration" => now() - self.created });
        if stage == "halted" {
            summary.update(
                &dict! { "reason" => self.halted, "abandoned_pending" => Vec::from_iter(&self.pending) },
            );
        }
        fire(self.options, &format!("salt/batch/{jid}/{stage}"), &summary);
    }
}

fn now() -> f64 {
    jiff::Timestamp::now().as_duration().as_secs_f64()
}

/// A batch's folder, which its driver keeps locked. It goes when the job would.
pub(crate) struct Record(PathBuf);

impl Record {
    fn folder(options: &Options) -> PathBuf {
        options.get(opt::CACHEDIR).join("batches")
    }

    pub(crate) fn of(options: &Options, jid: &Jid) -> Self {
        Self(Self::folder(options).join(jid.as_str()))
    }

    /// Oldest first.
    pub(crate) fn all(options: &Options) -> Vec<Self> {
        let entries = fs::read_dir(Self::folder(options)).into_iter().flatten().flatten();
        entries.map(|entry| entry.path()).collect::<BTreeSet<_>>().into_iter().map(Self).collect()
    }

    fn claim(&self, options: &Options) -> io::Result<File> {
        if let Some(kept) = brine_store::retention(options) {
            let age = |folder: &Path| folder.metadata().ok()?.modified().ok()?.elapsed().ok();
            let old =
                Self::all(options).into_iter().filter(|old| age(&old.0) > Some(kept) && !old.is_driven());
            old.for_each(|old| drop(fs::remove_dir_all(old.0)));
        }
        fs::create_dir_all(&self.0)?;
        // Runners become the master's user, and `salt` does not.
        let owner = options.get(opt::CACHEDIR).metadata()?.uid();
        self.0.ancestors().take(2).for_each(|folder| drop(lchown(folder, Some(owner), None)));
        let lock = File::open(&self.0)?;
        lock.lock().map(|()| lock)
    }

    pub(crate) fn is_driven(&self) -> bool {
        File::open(&self.0).is_ok_and(|folder| folder.try_lock_shared().is_err())
    }

    fn write(&self, summary: &Dict, active: &BTreeSet<MinionId>) -> Result<()> {
        let state = dict! { "format" => FORMAT, "summary" => summary, "active" => Vec::from_iter(active) };
        brine_os::atomic::write(self.0.join("state"), msgpack::pack(&state.into())?, 0o644)
    }

    /// What `batch.status` shows, and the minions that are at work.
    pub(crate) fn read(&self) -> Option<(Dict, Vec<MinionId>)> {
        let is_driven = self.is_driven();
        let state = msgpack::unpack_exact(&fs::read(self.0.join("state")).ok()?).ok()?;
        state.get("format").filter(|format| *format == Value::from(FORMAT))?;
        let summary: Dict = state.get("summary")?.to().ok()?;
        if !is_driven && !summary.flag("halted") && (summary.flag("active") || summary.flag("pending")) {
            summary.update(&dict! { "halted" => true, "halted_reason" => "abandoned" });
        }
        summary.insert("age_seconds", now() - summary.get("last_progress")?.to::<f64>().ok()?);
        Some((summary, state.get("active")?.to().ok()?))
    }

    fn stop_file(&self) -> PathBuf {
        self.0.join("stop")
    }

    /// `false` if it has been asked to stop before.
    pub(crate) fn ask_to_stop(&self) -> Result<bool> {
        match File::create_new(self.stop_file()) {
            Err(error) if error.kind() != io::ErrorKind::AlreadyExists => Err(Error::io(&error, &self.0)),
            made => Ok(made.is_ok()),
        }
    }
}
