//! States that are extensions. They read `test` themselves, so they have no plan.

use brine_config::opt;
use brine_job::extension::{Foreign, Found, Kind, Peers, Reach, Setting};
use brine_job::{Job, Signature};
use brine_value::{Args, Dict, Error, List, Result, Value, dict};

use crate::{Context, Mode, Report, StateFunction, keywords, states};

/// What serves `module.function` in this job.
pub(crate) fn find(job: &Job, name: &str) -> Option<Found<StateFunction>> {
    job.resolve(Kind::State, name, StateFunction::find)
}

/// A function such as `mod_watch` that an extension has for the state `module.function`. An
/// installed Salt has no say in a state that is built in.
pub(crate) fn hook(job: &Job, module: &str, function: &str, hook: &str) -> Option<std::sync::Arc<Foreign>> {
    let is_built_in = StateFunction::find(&format!("{module}.{function}")).is_some();
    job.foreign(Kind::State, &format!("{module}.{hook}"), Reach::for_name(is_built_in))
}

/// Calls a function of a state module, with the globals of the state whose turn it is.
pub(crate) fn call(function: &Foreign, args: Args, cx: &Context) -> Result<Value> {
    let variables = dict! {
        "__low__" => &cx.low,
        "__env__" => &cx.saltenv,
        "__instance_id__" => cx.notes().address().to_string(),
        "__user__" => cx.job.options().value("user"),
    };
    if let Some(jid) = cx.low.get("__orchestration_jid__") {
        variables.insert("__orchestration_jid__", jid);
    }
    cx.job.call_foreign(function, args, Setting { variables: Some(variables), peers: Some(cx) })
}

/// Calls the module's `mod_init` before each of its states, until it returns something true.
pub(crate) fn initialize(module: &str, function: &str, cx: &Context) -> Result<()> {
    let note = format!("{module}.mod_init");
    if !cx.notes().flag(&note)
        && let Some(init) = hook(&cx.job, module, function, "mod_init")
    {
        let is_done = call(&init, Args::new([&cx.low]), cx)?.is_truthy();
        cx.notes().insert(note, is_done);
    }
    Ok(())
}

pub(crate) fn run(function: &Foreign, args: Args, cx: &Context) -> Result<Report> {
    report_of(&call(function, args, cx)?)
}

fn report_of(answer: &Value) -> Result<Report> {
    let malformed = |why: &str| Err(Error::execution(why));
    let Some(extra) = answer.as_dict().map(Dict::shallow_copy) else {
        return malformed("Malformed state return. Data must be a dictionary type.");
    };
    let Some(changes) = extra.get_dict("changes") else {
        return malformed("'Changes' should be a dictionary.");
    };
    let missing: Vec<_> =
        ["name", "result", "comment"].into_iter().filter(|key| !extra.contains(*key)).collect();
    if !missing.is_empty() {
        let missing = missing.join(", ");
        return malformed(&format!("The following keys were not present in the state return: {missing}."));
    }
    extra.remove("changes");
    let result = extra.remove("result").filter(|result| !result.is_none()).map(|result| result.is_truthy());
    let comment = match extra.remove("comment").unwrap_or_default() {
        Value::List(lines) => lines.items().iter().map(Value::to_string).collect::<Vec<_>>().join("\n"),
        Value::Str(text) => text.to_string(),
        other => {
            extra.insert("comment", &other);
            other.to_string()
        }
    };
    if let Some(parts) = extra.get("sub_state_run") {
        let tidy = |part: &Value| report_of(part).map(|report| answer_of(report, Value::None));
        let parts: List = parts.to::<Vec<Value>>()?.iter().map(tidy).collect::<Result<_>>()?;
        extra.insert("sub_state_run", parts);
    }
    Ok(Report { result, comment, changes, extra })
}

/// A report in the form that a state function of Salt's returns.
fn answer_of(Report { result, comment, changes, extra }: Report, name: Value) -> Dict {
    let answer = dict! { "name" => name, "changes" => changes, "result" => result, "comment" => comment };
    answer.update(&extra);
    answer
}

impl Peers for Context {
    fn signatures(&self) -> Vec<(&'static str, &'static Signature)> {
        states().iter().map(|(name, state)| (*name, &state.signature)).collect()
    }

    fn call(&self, job: &Job, full: &str, mut args: Args) -> Result<Value> {
        let missing =
            || job.withheld(Kind::State, full).map_or_else(|| Job::not_available(full), Error::execution);
        let function = job.built_in(Kind::State, full, StateFunction::find).ok_or_else(missing)?;
        let signature = &function.signature;
        // Callers pass on their own `**kwargs` or `__low__`, whole.
        args.keywords.retain(|(key, _)| signature.declares(key) || !keywords::belongs_to_engine(key));
        let low: Dict =
            self.low.entries().iter().filter(|(key, _)| key.to_string().starts_with("__")).collect();
        let positional = signature.parameters().iter().take_while(|parameter| parameter.is_named());
        low.update(&positional.map(|parameter| &*parameter.name).zip(&args.positional).collect());
        low.update(&args.keywords_dict());
        let (module, fun) = full.split_once('.').unwrap_or_default();
        low.update(&dict! { "state" => module, "fun" => fun });

        let saltenv =
            low.get("saltenv").and_then(|env| env.to().ok()).unwrap_or_else(|| self.saltenv.clone());
        let name = low.get("name").unwrap_or_default();
        let cx = Self { job: job.clone(), saltenv, low, ..self.clone() };
        let mode = if job.options().get(opt::TEST) { Mode::Test } else { Mode::Real };
        // The extension may have written files since its last call.
        let report = job.stirring(|| function.run(args, &cx, mode));
        Ok(answer_of(report, name).into())
    }

    fn variable(&self, name: &str) -> Option<Value> {
        match name {
            "__running__" => Some(finished(&self.stage.results).into()),
            "__lowstate__" => {
                let states = self.stage.graph.nodes.iter().filter(|node| !node.is_forecast());
                Some(Value::List(states.map(|&node| &*self.stage.graph.chunk(node).low).collect()))
            }
            _ => None,
        }
    }
}

/// The results of a run, less the places that are held for parallel states.
pub(crate) fn finished(results: &Dict) -> Dict {
    results.entries().iter().filter(|(_, result)| !result.is_none()).collect()
}
