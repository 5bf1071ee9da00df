//! `module.*`: execution functions as states.

use brine_job::extension::Found;
use brine_job::{Job, ParameterRole, Signature, state};
use brine_value::{Args, Dict, Error, ErrorKind, MAX_DEPTH, Result, Value, dict, grow};

use super::inert;
use crate::{Context, Plan, Report, State};

/// Does nothing until a state that it watches changes, and then does what `module.run` does.
#[state("module.wait", "module.watch")]
struct Wait {
    _name: Value,
    #[kwargs]
    _kwargs: Dict,
}

inert!(Wait, |_, _| Plan::settled(Report::success("")));

/// Calls execution functions.
///
/// Each argument `module.function` is a call, with a list of its arguments; add `:anything` to call
/// one twice. In the older syntax `name` is the function and the other arguments are its own, with
/// `m_` before `name`, `names`, `fun`, `state` and `saltenv`. `returner` also gets each answer.
#[state("module.run", "module.mod_watch")]
struct Run {
    #[kwargs]
    kwargs: Dict,
}

enum Step {
    /// The older syntax.
    Named(Found),
    /// The keys of the calls.
    Listed(Vec<String>),
}

impl State for Run {
    type Seen = Plan<Step>;
    type Step = Step;

    fn observe(&self, cx: &Context) -> Result<Plan<Step>> {
        let (job, is_watching) = (cx.job(), cx.low().contains("__reqs__"));
        let keys: Vec<String> =
            self.kwargs.keys().iter().map(Value::to_string).filter(|key| key != "name").collect();
        let mut own = keys.iter().filter(|key| !matches!(key.as_str(), "sfun" | "returner")).peekable();
        if own.peek().is_some() && own.all(|key| key.contains('.')) {
            // Salt names the result after every keyword that it passed, its own included.
            return Ok(plan_listed(
                job,
                keys.into_iter().chain(is_watching.then(|| "__reqs__".into())).collect(),
            ));
        }
        let name = self.kwargs.get("name").unwrap_or_default().to_string();
        let function = job
            .function(&name)
            .ok_or_else(|| Error::execution(format!("Module function {name} is not available")))?;
        Ok(Plan {
            steps: vec![Step::Named(function)],
            preview: Report::pending(format!("Module function {name} is set to execute")),
            report: Report::success(format!("Module function {name} executed")),
        })
    }

    fn plan(&self, plan: Plan<Step>) -> Result<Plan<Step>> {
        Ok(plan)
    }

    fn apply(&self, step: Step, cx: &Context, report: &mut Report) -> Result<()> {
        match step {
            Step::Named(function) => {
                let (name, args) = (
                    self.kwargs.get("name").unwrap_or_default(),
                    self.named_arguments(function.signature())?,
                );
                let answer = cx.job().call(&name.to_string(), args).map_err(|error| {
                    Error::execution(format!("Module function {name} threw an exception. Exception: {error}"))
                })?;
                self.send_on(cx.job(), &name.to_string(), &answer);
                report.result = Some(is_success(&answer));
                report.changes.insert("ret", answer);
                Ok(())
            }
            Step::Listed(calls) => self.call_listed(cx.job(), &calls, report),
        }
    }
}

fn function_of(key: &str) -> &str {
    key.split_once(':').map_or(key, |(function, _)| function)
}

fn plan_listed(job: &Job, keys: Vec<String>) -> Plan<Step> {
    let named = |report: Report| {
        report.extra.insert("name", keys.clone());
        report
    };
    let calls: Vec<String> = keys.iter().filter(|key| key.contains('.')).cloned().collect();
    let (known, missing): (Vec<&str>, Vec<&str>) =
        calls.iter().map(|key| function_of(key)).partition(|name| job.function(name).is_some());
    let listed = |names: &[&str], before: &str, between: &str, after: &str| {
        let plural = if names.len() > 1 { "s" } else { "" };
        (!names.is_empty()).then(|| format!("{before}{plural}{between}{}{after}", names.join(", ")))
    };
    let unavailable = listed(&missing, "Unavailable function", ": ", ".");
    let foreseen = listed(&known, "Function", " ", " to be executed.");
    let preview = [unavailable.clone(), foreseen].into_iter().flatten().collect::<Vec<_>>().join(" ");
    let (steps, preview, report) = match unavailable {
        Some(why) => (Vec::new(), Report::failure(preview), Report::failure(why)),
        None => (vec![Step::Listed(calls)], Report::pending(preview), Report::success("")),
    };
    Plan { steps, preview: named(preview), report: named(report) }
}

impl Run {
    /// Hands a function's answer to the `returner`, if there is one.
    fn send_on(&self, job: &Job, function: &str, answer: &Value) {
        if let Some(returner) = self.kwargs.get_str("returner") {
            let (id, jid) = (job.identity().id(), brine_config::Jid::now());
            let result =
                dict! { "id" => id, "ret" => answer, "return" => answer, "fun" => function, "jid" => &jid };
            job.send_to_returners(&returner, &result);
        }
    }

    fn call_listed(&self, job: &Job, calls: &[String], report: &mut Report) -> Result<()> {
        let (mut failures, mut successes) = (Vec::new(), Vec::new());
        for key in calls {
            let name = function_of(key);
            let args = listed_arguments(job, name, &self.kwargs.get(key).unwrap_or_default());
            match args.and_then(|args| job.call(name, args)).inspect(|answer| self.send_on(job, name, answer))
            {
                Ok(answer) if is_success(&answer) => {
                    let comment = answer
                        .as_dict()
                        .map(|answer| answer.get("comment").unwrap_or_else(|| "Success".into()));
                    successes.push(format!("{key}: {}", comment.as_ref().unwrap_or(&answer)));
                    report.changes.insert(key, answer);
                }
                Ok(Value::Dict(answer)) => {
                    let comment = answer.get("comment").unwrap_or_else(|| "(error message N/A)".into());
                    failures.push(format!("'{key}' failed: {comment}"));
                }
                Ok(answer) => failures.push(format!("'{key}': {answer}")),
                Err(error) if matches!(error.kind, ErrorKind::Invocation | ErrorKind::Type) => {
                    failures.push(format!("'{key}' failed: {error}"));
                }
                Err(error) => return Err(error.context("An exception occurred in this state")),
            }
        }
        report.result = Some(failures.is_empty());
        report.comment = [failures, successes].concat().join(", ");
        Ok(())
    }

    /// In the older syntax `*args` and `**kwargs` are each given as one argument of that name.
    fn named_arguments(&self, signature: &Signature) -> Result<Args> {
        let (mut args, mut missing) = (Args::default(), String::new());
        let given = self.kwargs.shallow_copy();
        for key in ["name", "sfun", "returner"] {
            given.remove(key);
        }
        let mut is_past_varargs = false;
        let has_varargs = signature.parameters().iter().any(|one| matches!(one.role, ParameterRole::Args));
        for parameter in signature.parameters() {
            let is_reserved = matches!(&*parameter.name, "name" | "names" | "fun" | "state" | "saltenv");
            let key = format!("{}{}", if is_reserved { "m_" } else { "" }, parameter.name);
            let is_positional = has_varargs && !is_past_varargs;
            match (&parameter.role, given.remove(&key)) {
                (ParameterRole::Args, value) => {
                    is_past_varargs = true;
                    let items = value.map(|value| value.as_sequence().ok_or_else(|| must_be(&key, "list")));
                    args.positional.extend(items.transpose()?.unwrap_or_default().iter().cloned());
                }
                (ParameterRole::Kwargs, Some(value)) => {
                    args = args.with_all(value.as_dict().ok_or_else(|| must_be(&key, "dict"))?);
                }
                (ParameterRole::Required, None) => missing.push_str(&format!(" {key}")),
                (ParameterRole::Optional(default), None) if is_positional => {
                    args.positional.push(default.deep_copy())
                }
                (_, Some(value)) if is_positional => args.positional.push(value),
                (_, Some(value)) => args = args.with(&parameter.name, value),
                (_, None) => {}
            }
        }
        // What Salt's function takes through `**kwargs`, ours may declare.
        if let Some(Value::Dict(keywords)) = given.remove("kwargs") {
            args = args.with_all(&keywords);
        }
        for key in given.keys() {
            tracing::warn!(
                "module.run does not pass '{key}' to {}, which has no such parameter",
                signature.name()
            );
        }
        if missing.is_empty() {
            Ok(args)
        } else {
            Err(Error::invocation(format!("The following arguments are missing:{missing}")))
        }
    }
}

fn must_be(key: &str, kind: &str) -> Error {
    Error::invocation(format!("'{key}' must be a {kind}."))
}

/// Each item is a positional argument, or a dict of keyword arguments.
fn listed_arguments(job: &Job, name: &str, items: &Value) -> Result<Args> {
    let mut args = Args::default();
    for item in items.to::<Vec<Value>>()? {
        match item {
            Value::Dict(keywords) => args = args.with_all(&keywords),
            other => args.positional.push(other),
        }
    }
    let function = job.function(name);
    let parameters = function.as_ref().map(|function| function.signature().parameters()).unwrap_or_default();
    let unfilled = parameters.iter().skip(args.positional.len()).filter(|parameter| {
        matches!(parameter.role, ParameterRole::Required)
            && !args.keywords.iter().any(|(key, _)| **key == *parameter.name)
    });
    let missing: Vec<&str> = unfilled.map(|parameter| &*parameter.name).collect();
    if missing.is_empty() {
        Ok(args)
    } else {
        Err(Error::invocation(format!("Missing arguments: {}", missing.join(", "))))
    }
}

/// `False` is a failure, and so is a dict that holds `result: False` or a `retcode` at any depth.
fn is_success(answer: &Value) -> bool {
    fn holds_failure(dict: &Dict, depth: usize) -> bool {
        dict.entries().iter().any(|(key, value)| match (key.as_str(), value) {
            (Some("result"), Value::Bool(false)) => true,
            (Some("retcode"), status) => *status != Value::Int(0),
            (_, Value::Dict(inner)) => depth < MAX_DEPTH && grow(|| holds_failure(inner, depth + 1)),
            _ => false,
        })
    }
    answer.as_bool().unwrap_or_else(|| !answer.as_dict().is_some_and(|dict| holds_failure(dict, 0)))
}
