//! Running a job and returning its result.

use std::sync::Arc;
use std::time::{Duration, Instant};

use brine_config::{Identity, opt};
use brine_job::{Job, JobInfo, input};
use brine_modules::saltutil::cache::keep_result;
use brine_state::Lifeline;
use brine_value::{Args, Dict, Frozen, List, Value, dict};
use brine_wire::message::{BEGUN_AS, Call, Calls, PublishedJob};
use brine_wire::msgpack;
use parking_lot::Mutex;

use super::apart;
use super::seat::Seat;
use super::spool::Slot;
use crate::link::Link;
use crate::minion::{Refresh, return_load};
use crate::running::Entry;
use crate::uplink;

/// Salt 3007's `salt` overlooks a return that comes before it first looks for one, and then waits out
/// its timeout. Salt's own minions are never that quick, so under its masters neither is this one.
const QUICKEST_FOR_SALT: Duration = Duration::from_millis(200);

const CUT_OFF: &str = "ERROR: The minion stopped while this job was running, or could not keep its result. \
    The job may have been carried out in part or in whole.";

const NEVER_STARTED: &str = "ERROR: The minion did not start this job: it stopped before the job's turn came";

/// In the load of a job that the minion began itself: the id to return it under, or false for no return.
pub const RETURN_AS: &str = "return_as";

/// Salt's `retcode` for a scheduled function that raised an exception.
const SCHEDULED_FAILURE: i32 = 254;

const ABOUT_JOBS: [&str; 8] = [
    "find_job",
    "running",
    "is_running",
    "signal_job",
    "term_job",
    "kill_job",
    "term_all_jobs",
    "kill_all_jobs",
];

pub struct Task {
    pub seat: Arc<Seat>,
    /// `None` on a minion that has no master.
    pub link: Option<Arc<Link>>,
    pub job: PublishedJob,
    arrived: Instant,
    /// Until the job starts or is refused.
    slot: Mutex<Option<Slot>>,
}

struct Return {
    load: Dict,
    /// What stands for the load's `return`, on its way to the spool and the master.
    packed: Option<Value>,
}

impl Task {
    pub fn new(seat: Arc<Seat>, link: impl Into<Option<Arc<Link>>>, job: PublishedJob, slot: Slot) -> Self {
        Self { seat, link: link.into(), job, arrived: Instant::now(), slot: Mutex::new(Some(slot)) }
    }

    /// Sees to it that a job whose turn never comes is reported after a restart.
    pub fn postpone(&self) {
        self.put_by(self.slot.lock().as_ref(), &self.complete(failure(NEVER_STARTED.into())));
    }

    fn info(&self) -> JobInfo {
        let published = dict! { "pid" => std::process::id() };
        published.update(&self.job.load.deep_copy());
        JobInfo { jid: self.job.jid.clone(), published }
    }

    pub fn enter(&self) -> Entry {
        self.seat.minion.running.enter(&self.info())
    }

    /// Whether it asks about or stops what the minion is doing, and so must not wait for what the minion is doing.
    pub fn is_status_query(&self) -> bool {
        let Calls::One(call) = &self.job.calls else { return false };
        call.function.strip_prefix("saltutil.").is_some_and(|name| ABOUT_JOBS.contains(&name))
    }

    /// The job is no longer listed by the time that the master hears of its end.
    pub fn run(&self, entry: Entry) {
        self.run_as(entry, false);
    }

    /// `is_apart` says that this process is the job's own, and not the daemon.
    pub fn run_as(&self, mut entry: Entry, is_apart: bool) {
        entry.show_to_other_processes();
        let (jid, load) = (&self.job.jid, &self.job.load);
        let field = |name| load.get(name).unwrap_or_default();
        tracing::info!("User {} Executing command {} with jid {jid}", field("user"), field("fun"));
        // An answer about what was running is of no use later.
        let slot = self.slot.lock().take().filter(|_| !self.is_status_query());
        self.put_by(slot.as_ref(), &self.complete(failure(CUT_OFF.into())));
        if load.flag("start_event") {
            self.announce();
        }
        let Some(result) = self.work(&mut entry, is_apart) else { return entry.hand_over() };
        let result = self.complete(result);
        self.put_by(slot.as_ref(), &result);
        keep_result(&self.seat.minion.options(), jid, &result.load);
        if self.link.as_ref().and_then(|link| link.session()).is_some_and(|session| !session.is_with_brine) {
            std::thread::sleep(QUICKEST_FOR_SALT.saturating_sub(self.arrived.elapsed()));
        }
        drop(entry);
        self.send(&result, slot);
        self.seat.minion.send_to_returners(&self.info(), &result.load);
    }

    /// `None` if another process has taken the job over.
    fn work(&self, entry: &mut Entry, is_apart: bool) -> Option<Dict> {
        let attempt = |entry: &Entry, guarded: &[String]| {
            entry.stop().scope(|| match &self.job.calls {
                Calls::One(call) => self.call(call, guarded),
                Calls::Compound(calls) => Some(self.call_each(calls)),
            })
        };
        // A device's job restarts nothing on this host, and another process would not have its connection.
        if is_apart
            || self.link.is_none()
            || self.seat.minion.device.is_some()
            || entry.stop().cause().is_some()
        {
            return attempt(entry, &[]);
        }
        if !apart::is_risky(&self.job)
            && let Some(result) = attempt(entry, &apart::guarded_services(&self.job))
        {
            return Some(result);
        }
        entry.renew_stop();
        let error = apart::hand_over(self).err()?;
        tracing::warn!("Job {} will be cut off if it restarts the minion: {error}", self.job.jid);
        attempt(entry, &[])
    }

    pub fn refuse(&self, reason: &str) {
        tracing::error!("Job {} was refused: {reason}", self.job.jid);
        let load = self.complete(failure(format!("ERROR: The minion did not start this job: {reason}")));
        let slot = self.slot.lock().take();
        self.put_by(slot.as_ref(), &load);
        self.send(&load, slot);
    }

    fn announce(&self) {
        let id = self.seat.minion.identity().id().clone();
        let data = self.fields(&["jid", "fun", "tgt", "tgt_type", "user", "master_id", "metadata"]);
        data.insert("id", &id);
        if let Some(link) = &self.link
            && let Err(error) =
                link.send_event(&format!("salt/job/{}/start/{id}", self.job.jid), &data.into())
        {
            tracing::warn!("The start of job {} was not announced: {error}", self.job.jid);
        }
    }

    /// `None` if nothing was done, because its states might restart one of the `guarded` services.
    fn call(&self, call: &Call, guarded: &[String]) -> Option<Dict> {
        if let Some(reason) = self.objection(&call.function) {
            return Some(failure(format!("ERROR executing '{}': {reason}", call.function)));
        }
        // The function may change its arguments, and the return must show them as they came.
        let arguments: Vec<_> = call.arguments.iter().map(Value::deep_copy).collect();
        let scheduled = self.scheduled_arguments();
        let is_scheduled = scheduled.is_some();
        let (args, mut lifeline) = (scheduled.unwrap_or_else(|| input::from_published(&arguments)), None);
        let guard = |job: &Job| lifeline.insert(job.context::<Lifeline>()).guard(guarded);
        let (outcome, refresh) = self.seat.minion.execute_prepared(&self.info(), &call.function, args, guard);
        refresh.into_iter().for_each(|refresh| self.refresh(refresh));
        let result = return_load(&outcome);
        if is_scheduled {
            let retcode = if outcome.failure.is_some() { SCHEDULED_FAILURE } else { outcome.retcode };
            result.update(&dict! { "success" => outcome.failure.is_none(), "retcode" => retcode });
        }
        lifeline.is_none_or(|lifeline| !lifeline.is_at_risk()).then_some(result)
    }

    /// Those of a scheduled job are taken as they are: `a=b` is not a keyword.
    fn scheduled_arguments(&self) -> Option<Args> {
        let positional: Vec<Value> = self.job.load.get("schedule_args")?.deep_copy().to().ok()?;
        Some(
            Args::new(positional)
                .with_all(&self.job.load.get_dict("schedule_kwargs").unwrap_or_default().deep_copy()),
        )
    }

    /// A return as the master is to get it. `None` if it is not to.
    fn for_master(&self, Return { load, packed }: &Return) -> Option<(&Link, Dict)> {
        let (link, load) = (self.link.as_deref()?, load.shallow_copy());
        if let Some(packed) = packed {
            load.insert("return", packed);
        }
        if let Some(jid) = self.job.load.get(RETURN_AS) {
            load.insert("jid", jid.to_str()?);
            load.insert(BEGUN_AS, &self.job.jid);
        }
        Some((link, load))
    }

    fn refresh(&self, Refresh { grains }: Refresh) {
        let Seat { minion, has_siblings, .. } = &*self.seat;
        let tell_siblings = || uplink::fire(minion, "pillar_refresh", &Dict::new()).map(drop);
        if let Err(error) =
            minion.refresh(grains, true).and_then(|()| if *has_siblings { tell_siblings() } else { Ok(()) })
        {
            tracing::error!("Pillar data could not be refreshed: {error}");
        }
    }

    fn call_each(&self, calls: &[Call]) -> Dict {
        let results: Vec<_> = calls.iter().filter_map(|call| self.call(call, &[])).collect();
        let is_ordered = self.seat.minion.options().get(opt::MULTIFUNC_ORDERED);
        let column = |name: &str| -> Value {
            let values = results.iter().map(|result| result.get(name));
            match is_ordered {
                true => values.collect::<List>().into(),
                false => calls.iter().map(|call| &call.function).zip(values).collect::<Dict>().into(),
            }
        };
        ["return", "retcode", "success"].into_iter().map(|name| (name, column(name))).collect()
    }

    /// Why a function must not run.
    fn objection(&self, function: &str) -> Option<String> {
        let executors =
            self.job.load.get("module_executors").and_then(|names| names.to::<Vec<String>>().ok());
        if let Some(name) = executors.into_iter().flatten().find(|name| name != "direct_call") {
            return Some(format!("Executor '{name}' is not available"));
        }
        is_blacked_out(&self.seat.minion.identity(), function).then(|| {
            "Minion in blackout mode. Set 'minion_blackout' to False in pillar or grains to resume operations. \
             Only saltutil.refresh_pillar allowed in blackout mode."
                .to_owned()
        })
    }

    /// The whole `_return` for a result.
    fn complete(&self, result: Dict) -> Return {
        // Whoever waits must hear something.
        let unsendable =
            |error| (failure(format!("ERROR: The job ran, but its result cannot be sent: {error}")), None);
        let packed = msgpack::prepack(&result.get("return").unwrap_or_default());
        let (load, packed) = packed.map_or_else(unsendable, |packed| (result, Some(packed)));
        load.update(&self.fields(&["jid", "fun", "user", "master_id", "metadata", "schedule"]));
        load.insert("fun_args", self.job.load.get("arg"));
        Return { load, packed }
    }

    /// A full disk must not keep a job from running, least of all the one that would free it.
    fn put_by(&self, slot: Option<&Slot>, load: &Return) {
        if let Some(Err(error)) = slot.zip(self.for_master(load)).map(|(slot, (_, load))| slot.put(&load)) {
            tracing::warn!("The result of job {} will not outlast an outage: {error}", self.job.jid);
        }
    }

    fn send(&self, load: &Return, slot: Option<Slot>) {
        let jid = &self.job.jid;
        let Some((link, load)) = self.for_master(load) else { return };
        let problem = match link.send_return(load) {
            Ok(true) => {
                slot.into_iter().for_each(Slot::clear);
                return tracing::info!("Returning information for job: {jid}");
            }
            Ok(false) => "the master could not store it".to_owned(),
            Err(error) => error.message,
        };
        let Some(slot) = slot else {
            return tracing::error!(
                "The minion failed to return the job information for job {jid}: {problem}"
            );
        };
        slot.keep();
        drop(slot);
        tracing::warn!("The result of job {jid} is kept until a master has stored it: {problem}");
        self.seat.wake_courier.notify_one();
    }

    /// Those of these fields that the job has.
    fn fields(&self, names: &[&str]) -> Dict {
        names.iter().filter_map(|name| Some((*name, self.job.load.get(*name)?))).collect()
    }
}

pub fn failure(message: String) -> Dict {
    dict! { "success" => false, "return" => message, "retcode" => 1, "out" => "nested" }
}

fn is_blacked_out(identity: &Identity, function: &str) -> bool {
    let forbids = |data: &Frozen| {
        let allowed =
            || data.get("minion_blackout_whitelist").and_then(|names| names.to::<Vec<String>>().ok());
        data.inspect(|data| data.flag("minion_blackout"))
            && !allowed().into_iter().flatten().any(|name| name == function)
    };
    function != "saltutil.refresh_pillar" && (forbids(identity.pillar()) || forbids(identity.grains()))
}
