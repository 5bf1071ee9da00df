//! `jobs.*`: looking jobs up.

use brine_config::{Jid, MinionId};
use brine_job::{Parameters, input};
use brine_macros::runner;
use brine_store::Store;
use brine_text::fnmatch;
use brine_value::{Args, Dict, Error, FromValue, List, Result, Value, dict};
use jiff::civil::DateTime;

use super::{Master, shown_with};
use crate::{Gatherer, Request};

/// `ext_source`, which may only name the master's own store.
struct OwnStore;

impl FromValue for OwnStore {
    fn from_value(name: Value) -> Result<Self> {
        if name == "local_cache" {
            return Ok(Self);
        }
        Err(Error::invocation(format!(
            "ext_source '{name}' is not implemented: jobs are read from Brine's own store"
        )))
    }
}

/// The store answers at once, so there is no progress to display.
#[derive(Parameters)]
struct Progress {
    #[default(false)]
    _display_progress: bool,
}

/// A date and time in UTC, as job ids are.
struct Moment(DateTime);

impl FromValue for Moment {
    fn from_value(value: Value) -> Result<Self> {
        const DATES: [&str; 6] = ["%Y, %b %d", "%Y %b %d", "%b %d %Y", "%b %d, %Y", "%d %b %Y", "%Y/%m/%d"];
        let text: String = value.to()?;
        let as_listed = || {
            let layouts = DATES
                .iter()
                .flat_map(|date| [" %H:%M:%S%.f", " %H:%M", ""].map(|time| format!("{date}{time}")));
            let mut parts = layouts.filter_map(|layout| jiff::fmt::strtime::parse(layout, &text).ok());
            parts.find_map(|parts| {
                Some(parts.to_date().ok()?.to_datetime(parts.to_time().unwrap_or_default()))
            })
        };
        let parsed = text.parse().ok().or_else(as_listed);
        parsed
            .map(Self)
            .ok_or_else(|| Error::value_error(format!("'{text}' is not a time such as '2026-03-09 14:30'")))
    }
}

/// What the runners show of a job.
fn describe(jid: &Jid, load: Option<&Dict>) -> Dict {
    let shown = load.map_or_else(
        || dict! { "Error" => "Cannot contact returner or no job with this jid" },
        |load| {
            let field = |name, default: &str| load.get(name).unwrap_or_else(|| default.into());
            let arguments = load.get("arg").and_then(|list| list.iterate().ok()).unwrap_or_default();
            let metadata = (load.get("metadata").or_else(|| load.get("kwargs")?.get("metadata")))
                .or_else(|| input::from_published(&arguments).take("metadata"));
            let shown = dict! {
                "Function" => field("fun", "unknown-function"), "Arguments" => arguments,
                "Target" => field("tgt", "unknown-target"), "Target-type" => field("tgt_type", "list"),
                "User" => field("user", "root"),
            };
            shown.update(&metadata.map(|metadata| ("Metadata", metadata)).into_iter().collect());
            shown
        },
    );
    shown.insert(
        "StartTime",
        jid.time().map(|time| time.strftime("%Y, %b %d %H:%M:%S.%6f").to_string()).unwrap_or_default(),
    );
    shown
}

/// A job as the store has it.
struct Stored {
    description: Dict,
    minions: Vec<MinionId>,
    returns: Vec<(MinionId, Dict)>,
}

impl Stored {
    fn read(master: &Master, jid: &Jid) -> Result<Self> {
        let store = Store::existing(&master.options)?;
        let job = store.job(jid)?;
        let description = describe(jid, job.as_ref().map(|job| &job.load));
        Ok(Self {
            description,
            minions: job.map(|job| job.minions).unwrap_or_default(),
            returns: store.returns(jid)?,
        })
    }

    fn with_results(self) -> Dict {
        if !self.minions.is_empty() {
            self.description.insert("Minions", self.minions);
        }
        self.description.insert("Result", Dict::from_iter(self.returns));
        self.description
    }
}

/// Returns the jobs that minions are running now, with who is running and who has returned.
#[runner("jobs.active")]
fn active(master: &Master, #[flatten] _progress: Progress) -> Result<Dict> {
    let request = Request::new("*", "glob", "saltutil.running", &Args::default());
    let (store, active) = (Store::existing(&master.options)?, Dict::new());
    for answer in Gatherer::connect(&master.options)?.run(&request)? {
        let jobs = answer.result.and_then(|result| result.value.to::<Vec<Dict>>().ok()).unwrap_or_default();
        for (jid, job) in jobs.iter().filter_map(|job| Some((job.get("jid")?.to::<Jid>().ok()?, job))) {
            if !active.contains(jid.as_str()) {
                let entry = describe(&jid, Some(job));
                entry.insert("Running", List::new());
                entry.insert(
                    "Returned",
                    store.returns(&jid)?.into_iter().map(|(minion, _)| minion).collect::<List>(),
                );
                active.insert(&jid, entry);
            }
            if let Some(Value::List(running)) =
                active.get(jid.as_str()).and_then(|entry| entry.get("Running"))
            {
                running.push(dict! { &answer.minion => job.get("pid") });
            }
        }
    }
    Ok(active)
}

/// Lists the runners and wheel functions that are under way on the master's host.
#[runner("jobs.master")]
fn on_master(master: &Master) -> Result<List> {
    let with_pid = |(record, pid): (Dict, Value)| {
        record.insert("pid", pid);
        record
    };
    Ok(super::running::list(&master.options).into_iter().map(with_pid).collect())
}

/// Returns each minion's result for a job. `missing` adds those that have not returned, and
/// `returned=False` leaves out those that have.
#[runner("jobs.lookup_jid", example = "20260309143000123456")]
fn lookup_jid(
    master: &Master,
    jid: Jid,
    _ext_source: Option<OwnStore>,
    #[default(true)] returned: bool,
    #[default(false)] missing: bool,
    #[flatten] _progress: Progress,
) -> Result<Value> {
    let Stored { minions, returns, .. } = Stored::read(master, &jid)?;
    let results: Dict = returns.iter().map(|(minion, load)| (minion, load.get("return"))).collect();
    let silent = minions.iter().filter(|minion| missing && !results.contains(minion.as_str()));
    let silent: Dict = silent.map(|minion| (minion, "Minion did not return")).collect();
    let shown = if returned { results } else { Dict::new() };
    shown.update(&silent);
    Ok(shown_with(returns.first().and_then(|(_, load)| load.get("out")), shown))
}

/// Returns a job's function, target and results.
#[runner("jobs.list_job", example = "20260309143000123456")]
fn list_job(
    master: &Master,
    jid: Jid,
    _ext_source: Option<OwnStore>,
    #[flatten] _progress: Progress,
) -> Result<Dict> {
    let job = dict! { "jid" => &jid };
    job.update(&Stored::read(master, &jid)?.with_results());
    Ok(job)
}

/// Returns a job's function, target and results, under its id.
#[runner("jobs.print_job", example = "20260309143000123456")]
fn print_job(master: &Master, jid: Jid, _ext_source: Option<OwnStore>) -> Result<Dict> {
    Ok(dict! { &jid => Stored::read(master, &jid)?.with_results() })
}

/// Tells for each minion of a job whether it has returned something true and no error.
#[runner("jobs.exit_success", example = "20260309143000123456")]
fn exit_success(master: &Master, jid: Jid, _ext_source: Option<OwnStore>) -> Result<Dict> {
    let Stored { minions, returns, .. } = Stored::read(master, &jid)?;
    let silent = minions.into_iter().map(|minion| (minion, false));
    Ok(silent
        .chain(
            returns.into_iter().map(|(minion, load)| (minion, load.flag("return") && !load.flag("retcode"))),
        )
        .collect())
}

#[derive(Parameters, Default)]
struct Search {
    search_metadata: Option<Dict>,
    search_function: Option<Vec<String>>,
    search_target: Option<Vec<String>>,
    start_time: Option<Moment>,
    end_time: Option<Moment>,
}

impl Search {
    fn run(&self, master: &Master) -> Result<Vec<(Jid, Dict)>> {
        let jobs = Store::existing(&master.options)?.jobs()?.into_iter();
        let described = jobs.map(|(jid, load)| (describe(&jid, Some(&load)), jid));
        Ok(described.filter(|(job, jid)| self.matches(jid, job)).map(|(job, jid)| (jid, job)).collect())
    }

    fn matches(&self, jid: &Jid, job: &Dict) -> bool {
        let names = |field, globs: &Vec<String>| {
            let names = job.get(field).and_then(|names| names.to::<Vec<String>>().ok()).unwrap_or_default();
            let mut globs = globs.iter().flat_map(|list| list.split(',')).map(str::trim);
            globs.any(|glob| names.iter().any(|name| fnmatch::matches(name, glob)))
        };
        let metadata = job.get_dict("Metadata").unwrap_or_default();
        let shares = |wanted: &Dict| {
            wanted.entries().iter().any(|(key, value)| metadata.get(key).as_ref() == Some(value))
        };
        self.search_metadata.as_ref().is_none_or(shares)
            && self.search_function.as_ref().is_none_or(|globs| names("Function", globs))
            && self.search_target.as_ref().is_none_or(|globs| names("Target", globs))
            && self.start_time.as_ref().is_none_or(|start| jid.time().is_some_and(|time| time >= start.0))
            && self.end_time.as_ref().is_none_or(|end| jid.time().is_some_and(|time| time <= end.0))
    }
}

/// Lists the jobs in the store, or those that have one of the given metadata, functions and targets
/// (globs, in a list or with commas) and started between two times (UTC).
#[runner("jobs.list_jobs", example = "search_function='state.*' start_time='2026-03-09 14:30'")]
fn list_jobs(
    master: &Master,
    _ext_source: Option<OwnStore>,
    outputter: Option<String>,
    #[flatten] search: Search,
    #[flatten] _progress: Progress,
) -> Result<Value> {
    Ok(shown_with(outputter, Dict::from_iter(search.run(master)?)))
}

/// Lists the last `count` jobs, without the `saltutil.find_job` ones unless `filter_find_job=False`.
#[runner("jobs.list_jobs_filter", example = "50")]
fn list_jobs_filter(
    master: &Master,
    count: usize,
    #[default(true)] filter_find_job: bool,
    _ext_source: Option<OwnStore>,
    outputter: Option<String>,
    #[flatten] _progress: Progress,
) -> Result<Value> {
    let mut jobs = Search::default().run(master)?;
    jobs.retain(|(_, job)| !filter_find_job || job.get("Function") != Some("saltutil.find_job".into()));
    let last = jobs.split_off(jobs.len().saturating_sub(count));
    last.iter().for_each(|(jid, job)| drop(job.insert("JID", jid)));
    Ok(shown_with(outputter, last.into_iter().map(|(_, job)| job).collect::<List>()))
}

/// Returns the last job that has one of the given metadata, functions and targets, or `False`.
#[runner("jobs.last_run", example = "function=state.apply")]
fn last_run(
    master: &Master,
    _ext_source: Option<OwnStore>,
    outputter: Option<String>,
    metadata: Option<Dict>,
    function: Option<Vec<String>>,
    target: Option<Vec<String>>,
    #[flatten] _progress: Progress,
) -> Result<Value> {
    let search = Search {
        search_metadata: metadata,
        search_function: function,
        search_target: target,
        ..Search::default()
    };
    match search.run(master)?.pop() {
        Some((jid, _)) => Ok(shown_with(outputter, print_job(master, jid, None)?)),
        None => Ok(false.into()),
    }
}
