//! `salt.runner`, `salt.wheel` and `salt.parallel_runners`: steps that the master's host takes.

use brine_config::Options;
use brine_job::{input, state};
use brine_state::{Context, Plan, Report, State};
use brine_value::{Args, Dict, Error, Result, Value, dict};

use super::{announce, host, keywords_of};
use crate::runners::{Call, Finished, Kind, current_user};

/// Each has a thread.
const MOST_PARALLEL: usize = 256;

/// Calls the runner `name` with the list `arg`, the dictionary `kwarg` and any further arguments.
#[state("salt.runner", example = "manage.up")]
struct Runner {
    name: String,
    #[default(())]
    arg: Vec<Value>,
    kwarg: Option<Dict>,
    #[kwargs]
    kwargs: Dict,
}

/// Calls the wheel function `name` with the further arguments.
#[state("salt.wheel", example = "key.accept match=web1")]
struct Wheel {
    name: String,
    #[kwargs]
    kwargs: Dict,
}

impl State for Runner {
    type Seen = ();
    type Step = ();

    fn observe(&self, _cx: &Context) -> Result<()> {
        Ok(())
    }

    fn plan(&self, (): ()) -> Result<Plan<()>> {
        Ok(plan("Runner", &self.name))
    }

    fn apply(&self, (): (), cx: &Context, report: &mut Report) -> Result<()> {
        let args = input::from_published(&self.arg).with_all(&self.kwarg.clone().unwrap_or_default());
        let master = host::master_options(cx.job().options())?;
        let finished =
            prepare(&master, cx, Kind::Runner, &self.name, args.with_all(&self.kwargs)).run(&master);
        *report = conclude("Runner", &self.name, &finished);
        Ok(())
    }
}

impl State for Wheel {
    type Seen = ();
    type Step = ();

    fn observe(&self, _cx: &Context) -> Result<()> {
        Ok(())
    }

    fn plan(&self, (): ()) -> Result<Plan<()>> {
        Ok(plan("Wheel", &self.name))
    }

    fn apply(&self, (): (), cx: &Context, report: &mut Report) -> Result<()> {
        let (master, args) =
            (host::master_options(cx.job().options())?, Args::default().with_all(&self.kwargs));
        *report =
            conclude("Wheel", &self.name, &prepare(&master, cx, Kind::Wheel, &self.name, args).run(&master));
        Ok(())
    }
}

fn plan(kind: &str, name: &str) -> Plan<()> {
    let preview = Report::pending(format!("{kind} function '{name}' would be executed."));
    Plan { steps: vec![()], preview, report: Report::success("") }
}

fn prepare(master: &Options, cx: &Context, kind: Kind, name: &str, args: Args) -> Call {
    let call = Call::new(kind, name, args, &current_user(master))
        .numbered(master)
        .with_default("saltenv", cx.saltenv())
        .with_default("orchestration_jid", cx.low().get("__orchestration_jid__"));
    let step = dict! { "type" => kind.name(), "name" => name };
    step.update(&match kind {
        Kind::Runner => {
            dict! { "args" => call.args.positional.clone(), "kwargs" => call.args.keywords_dict() }
        }
        Kind::Wheel => dict! { "args" => call.args.keywords_dict() },
    });
    announce(master, cx, &step);
    call
}

fn is_success(finished: &Finished) -> bool {
    let value = finished.value();
    finished.retcode == 0
        && value.get("Error").is_none()
        && !value.get("exit_code").is_some_and(|code| code.is_truthy())
}

fn conclude(kind: &str, name: &str, finished: &Finished) -> Report {
    let is_success = is_success(finished);
    let comment = format!("{kind} function '{name}' {}.", if is_success { "executed" } else { "failed" });
    let report = Report::new(Some(is_success), comment).with_changes(dict! { "return" => finished.value() });
    report.extra.insert("__jid__", finished.record.get("jid"));
    report
}

/// Calls several runners at once, and fails if any does.
///
/// `runners` is `{id: [{name: function}, {kwarg: {...}}]}`; `name` defaults to the id.
#[state("salt.parallel_runners")]
struct Parallel {
    _name: Value,
    runners: Value,
}

struct Branch {
    id: String,
    function: String,
    args: Args,
}

impl Branch {
    fn new(id: &Value, settings: &Value) -> Result<Self> {
        let settings = if settings.is_none() { Some(Dict::new()) } else { keywords_of(settings) };
        let settings =
            settings.ok_or_else(|| Error::invocation("expected a list such as [{name: manage.up}]"))?;
        let function = settings.remove("name").unwrap_or_else(|| id.clone()).to()?;
        let keywords: Option<Dict> = settings.remove("kwarg").unwrap_or_default().to()?;
        let keywords = keywords.unwrap_or_default().shallow_copy();
        // As for `salt.runner`, `arg` and `kwarg` among the keywords hold further arguments.
        let positional: Vec<Value> =
            settings.remove("arg").or_else(|| keywords.remove("arg")).unwrap_or_default().to()?;
        let further: Option<Dict> = keywords.remove("kwarg").unwrap_or_default().to()?;
        if let Some(unknown) = settings.keys().first() {
            return Err(Error::invocation(format!("'{unknown}' is not one of name, arg and kwarg")));
        }
        let args =
            input::from_published(&positional).with_all(&further.unwrap_or_default()).with_all(&keywords);
        Ok(Self { id: id.to_string(), function, args })
    }
}

impl State for Parallel {
    type Seen = ();
    type Step = Vec<Branch>;

    fn observe(&self, _cx: &Context) -> Result<()> {
        Ok(())
    }

    fn plan(&self, (): ()) -> Result<Plan<Vec<Branch>>> {
        let runners = match &self.runners {
            Value::Str(name) => dict! { name => () },
            Value::Dict(runners) => runners.clone(),
            _ => return Err(Error::invocation("The runners parameter must be a string or dict.")),
        };
        if runners.len() > MOST_PARALLEL {
            return Err(Error::limit(format!("At most {MOST_PARALLEL} runners can run in parallel.")));
        }
        let mut branches = Vec::new();
        for (id, settings) in runners.entries().iter() {
            branches.push(Branch::new(id, settings).map_err(|error| error.context(format!("Runner {id}")))?);
        }
        let ids: Vec<_> = branches.iter().map(|branch| branch.id.as_str()).collect();
        let preview = Report::pending(format!("Runners {} would be executed.", ids.join(", ")));
        Ok(Plan {
            steps: vec![branches],
            preview,
            report: Report::success("All runner functions executed successfully."),
        })
    }

    fn apply(&self, branches: Vec<Branch>, cx: &Context, report: &mut Report) -> Result<()> {
        let (master, stop) = (&host::master_options(cx.job().options())?, cx.job().stop());
        let ended = std::thread::scope(|threads| {
            let mut started = Vec::new();
            for Branch { id, function, args } in branches {
                let call = prepare(master, cx, Kind::Runner, &function, args);
                let thread = std::thread::Builder::new().name("runner".into());
                let thread = thread.spawn_scoped(threads, move || stop.scope(|| call.run(master)));
                started.push((
                    id,
                    thread.map_err(|error| Error::execution(format!("No thread for a runner: {error}")))?,
                ));
            }
            let join =
                |(id, thread): (String, std::thread::ScopedJoinHandle<'_, Finished>)| match thread.join() {
                    Ok(finished) => Ok((id, finished)),
                    Err(_) => {
                        Err(Error::execution(format!("Runner {id} met a bug in Brine; the log has details")))
                    }
                };
            started.into_iter().map(join).collect::<Result<Vec<_>>>()
        })?;
        let results: Dict = ended.iter().map(|(id, finished)| (id, finished.value())).collect();
        report.changes = changes_of_runs(&results).unwrap_or_else(|| dict! { "ret" => &results });
        let failed = ended.iter().filter(|(_, finished)| !is_success(finished));
        match &failed.map(|(id, _)| id.as_str()).collect::<Vec<_>>()[..] {
            [] => Ok(()),
            [one] => Err(Error::execution(format!("Runner {one} failed."))),
            several => Err(Error::execution(format!("Runners {} failed.", several.join(", ")))),
        }
    }
}

/// `{runner: {host: {state: changes}}}`, if every result is that of an orchestration.
fn changes_of_runs(results: &Dict) -> Option<Dict> {
    let runs = Dict::new();
    for (id, result) in results.entries().iter() {
        result.get("outputter").filter(|name| *name == "highstate")?;
        runs.insert(id, result.get("data")?);
    }
    let of_state = |state: &Value| {
        let changes = state.get("changes").unwrap_or_default();
        changes.get("out").filter(|name| *name == "highstate").and(changes.get("ret")).unwrap_or(changes)
    };
    let of_host = |states: &Value| Value::from(map_truthy(states, &of_state));
    Some(map_truthy(&runs.into(), &|hosts| map_truthy(hosts, &of_host).into()))
}

fn map_truthy(members: &Value, change: &dyn Fn(&Value) -> Value) -> Dict {
    let members = members.as_dict().cloned().unwrap_or_default().entries();
    members
        .iter()
        .map(|(key, member)| (key, change(member)))
        .filter(|(_, changed)| changed.is_truthy())
        .collect()
}
