//! `salt.state` and `salt.function`: steps that minions take.

use brine_config::{MinionId, Role, opt};
use brine_job::state;
use brine_state::{Context, Plan, Report, State, StateFunction};
use brine_value::{Args, Dict, Error, Result, Value, dict, nearest};

use super::delivery::{Delivered, Delivery};
use super::{announce, has_succeeded, host};
use crate::Return;

/// Runs states on minions: `highstate`, the top file `top`, or the SLS files `sls`.
///
/// The step fails if more than `allow_fail` minions fail, not counting `fail_minions`. One that stays
/// silent has failed, unless `expect_minions` is false. `batch` is a number or a percentage, and with
/// `failhard` no more are started after a failure. A dry run is passed on unless `test` is set.
#[state("salt.state", example = "deploy tgt='web*' sls=app batch=25%")]
struct States {
    name: Value,
    tgt: Value,
    #[default(false)]
    highstate: bool,
    #[default(())]
    sls: Vec<String>,
    top: Option<String>,
    saltenv: Option<Value>,
    test: Option<bool>,
    pillar: Option<Value>,
    pillarenv: Option<Value>,
    exclude: Option<Value>,
    #[default(true)]
    expect_minions: bool,
    #[default(())]
    fail_minions: Value,
    #[default(0)]
    allow_fail: Value,
    #[default(false)]
    concurrent: Value,
    #[default(false)]
    queue: Value,
    _orchestration_jid: Option<Value>,
    #[flatten]
    delivery: Delivery,
    #[kwargs]
    others: Dict,
}

impl State for States {
    type Seen = ();
    type Step = ();

    fn observe(&self, _cx: &Context) -> Result<()> {
        check_others("salt.state", &self.others)
    }

    fn plan(&self, (): ()) -> Result<Plan<()>> {
        self.allowed_failures()?;
        self.call(None)?;
        Ok(Plan { steps: vec![()], preview: Report::pending(""), report: Report::success("") })
    }

    fn rehearse(&self, _preview: Report, cx: &Context) -> Report {
        self.run(cx, self.test.or(Some(true)), true).unwrap_or_else(|error| Report::failure(error.message))
    }

    fn apply(&self, (): (), cx: &Context, report: &mut Report) -> Result<()> {
        *report = self.run(cx, self.test, self.test == Some(true))?;
        Ok(())
    }
}

impl States {
    fn allowed_failures(&self) -> Result<i64> {
        self.allow_fail
            .to()
            .map_err(|_| Error::invocation("Passed invalid value for 'allow_fail', must be an int"))
    }

    fn call(&self, test: Option<bool>) -> Result<(&'static str, Args)> {
        let (function, args) = match &self.top {
            _ if self.highstate => ("state.highstate", Args::default()),
            Some(top) if !top.is_empty() => ("state.top", Args::new([top])),
            _ if self.sls.iter().any(|name| !name.is_empty()) => {
                ("state.sls", Args::new([self.sls.join(",")]))
            }
            _ => return Err(Error::invocation("No highstate or sls specified, no execution made")),
        };
        if !matches!(self.concurrent, Value::Bool(_)) {
            return Err(Error::invocation("Must pass in boolean for value of 'concurrent'"));
        }
        let keywords = [
            ("test", test.map(Value::from)),
            ("pillar", self.pillar.clone().filter(Value::is_truthy)),
            ("pillarenv", self.pillarenv.clone()),
            ("saltenv", self.saltenv.clone()),
            ("exclude", self.exclude.clone()),
            ("queue", Some(self.queue.clone())),
            ("concurrent", Some(self.concurrent.clone())),
        ];
        let given: Dict = keywords.into_iter().filter_map(|(name, value)| Some((name, value?))).collect();
        Ok((function, args.with_all(&given)))
    }

    fn run(&self, cx: &Context, test: Option<bool>, is_dry: bool) -> Result<Report> {
        let ((function, args), job) = (self.call(test)?, cx.job());
        let mut delivered = Delivered::default();
        if job.options().role() == Role::Minion && job.options().get(opt::FILE_CLIENT) == "local" {
            let value = job.with_own_retcode().call(function, args)?;
            delivered
                .answers
                .insert(job.identity().id().clone(), Some(Return { value, retcode: 0, outputter: None }));
        } else {
            let step =
                Step { kind: "state", name: &self.name, target: &self.tgt, expects: self.expect_minions };
            delivered = step.send(cx, &self.delivery, function, &args)?;
        }
        if delivered.answers.is_empty() && self.expect_minions {
            return Ok(Report::failure("No minions returned"));
        }
        let mut report = self.judge(delivered)?;
        if is_dry && report.result == Some(true) && !report.changes.is_empty() {
            report.result = None;
        }
        Ok(report)
    }

    fn judge(&self, delivered: Delivered) -> Result<Report> {
        let mut report = start_report(&delivered);
        let excused = excused(&self.fail_minions, &mut report);
        let (shown, mut unchanged, mut failed, mut reasons) =
            (Dict::new(), Vec::new(), Vec::new(), String::new());
        for (minion, answer) in delivered.answers {
            let run = answer.map(|answer| answer.value);
            if !run.as_ref().is_some_and(has_succeeded) {
                if !excused.iter().any(|name| name == minion.as_str()) {
                    reasons.extend(reason(&minion, run.as_ref()).map(|reason| format!("\n{reason}")));
                    failed.push(minion.to_string());
                }
            } else if !run.as_ref().is_some_and(has_changes) {
                unchanged.push(minion.to_string());
                continue;
            }
            shown.insert(minion, run.unwrap_or_else(|| false.into()));
        }
        if !shown.is_empty() {
            report.changes = dict! { "out" => "highstate", "ret" => &shown };
        }
        if failed.len() as i64 > self.allowed_failures()? {
            report.result = Some(false);
            report.comment = format!("Run failed on minions: {}{reasons}", failed.join(", "));
            return Ok(report);
        }
        report.comment = "States ran successfully.".into();
        if !shown.is_empty() {
            report.comment += &format!(" Updating {}.", names(&shown));
        }
        if !unchanged.is_empty() {
            report.comment += &format!(" No changes made to {}.", unchanged.join(", "));
        }
        Ok(report)
    }
}

fn has_changes(run: &Value) -> bool {
    let is_changed = |state: &Value| state.get("changes").is_some_and(|changes| changes.is_truthy());
    run.as_dict().is_some_and(|states| states.entries().values().any(is_changed))
}

/// Why a minion's run failed, unless its states say so themselves.
fn reason(minion: &MinionId, run: Option<&Value>) -> Option<String> {
    let what = match run {
        None => "did not return a state result.".to_owned(),
        Some(Value::Dict(_)) => return None,
        Some(Value::List(errors)) => {
            let errors: Vec<_> =
                errors.items().iter().filter(|one| one.is_truthy()).map(Value::to_string).collect();
            match errors.is_empty() {
                true => "returned an empty error list.".to_owned(),
                false => format!("returned errors: {}", errors.join("; ")),
            }
        }
        Some(other) => format!("returned {} instead of a state result.", other.repr()),
    };
    Some(format!("Minion {minion} {what}"))
}

/// Calls the function `name` on minions, with the list `arg` and the dictionary `kwarg`.
///
/// A minion has failed if its retcode is not 0, if it returns False, if the function `fail_function`
/// finds its result false or, with `expect_minions`, if it stays silent. `fail_minions` may fail.
#[state("salt.function", example = "cmd.run tgt='web*' arg='[uptime]'")]
struct Function {
    name: String,
    tgt: Value,
    #[default(())]
    arg: Value,
    kwarg: Option<Dict>,
    #[default(false)]
    expect_minions: bool,
    #[default(())]
    fail_minions: Value,
    fail_function: Option<String>,
    #[flatten]
    delivery: Delivery,
    #[kwargs]
    others: Dict,
}

impl State for Function {
    type Seen = ();
    type Step = Args;

    fn observe(&self, _cx: &Context) -> Result<()> {
        check_others("salt.function", &self.others)
    }

    fn plan(&self, (): ()) -> Result<Plan<Args>> {
        let mut preview =
            Report::pending(format!("Function {} would be executed on target {}", self.name, self.tgt));
        let mut report = Report::success("");
        let args = match self.arg.as_str() {
            Some(words) => {
                for one in [&mut preview, &mut report] {
                    one.warn("Please specify 'arg' as a list of arguments.");
                }
                Args::new(words.split_whitespace())
            }
            None => Args::new(self.arg.to::<Vec<Value>>()?),
        };
        Ok(Plan { steps: vec![args.with_all(&self.kwarg.clone().unwrap_or_default())], preview, report })
    }

    fn apply(&self, args: Args, cx: &Context, report: &mut Report) -> Result<()> {
        let name = Value::from(&self.name);
        let step = Step { kind: "function", name: &name, target: &self.tgt, expects: self.expect_minions };
        let delivered = step.send(cx, &self.delivery, &self.name, &args)?;
        report.extra.update(&start_report(&delivered).extra);
        if delivered.answers.is_empty() {
            return Err(Error::execution("No minions responded"));
        }
        let (excused, results, mut failed) = (excused(&self.fail_minions, report), Dict::new(), Vec::new());
        report.changes = dict! { "ret" => &results };
        for (minion, answer) in &delivered.answers {
            results.insert(minion, answer.as_ref().map_or(false.into(), |answer| answer.value.clone()));
        }
        for (minion, answer) in delivered.answers {
            if !self.accepts(cx, answer)? && !excused.iter().any(|name| name == minion.as_str()) {
                failed.push(minion.to_string());
            }
        }
        let verdict = match failed.is_empty() {
            true => "Function ran successfully.".to_owned(),
            false => format!("Running function {name} failed on minions: {}", failed.join(", ")),
        };
        report.result = Some(failed.is_empty());
        report.comment = format!("{verdict} Function {name} ran on {}.", names(&results));
        Ok(())
    }
}

impl Function {
    fn accepts(&self, cx: &Context, answer: Option<Return>) -> Result<bool> {
        match (answer, &self.fail_function) {
            (None | Some(Return { value: Value::Bool(false), .. }), _) => Ok(false),
            (Some(answer), Some(judge)) if answer.retcode == 0 => {
                Ok(cx.job().call(judge, Args::new([answer.value]))?.is_truthy())
            }
            (Some(answer), _) => Ok(answer.retcode == 0),
        }
    }
}

struct Step<'a> {
    kind: &'static str,
    name: &'a Value,
    target: &'a Value,
    /// Whether a minion that stays silent counts.
    expects: bool,
}

impl Step<'_> {
    fn send(&self, cx: &Context, delivery: &Delivery, function: &str, args: &Args) -> Result<Delivered> {
        let (master, mut delivery) = (host::master_options(cx.job().options())?, delivery.clone());
        delivery.failhard |= cx.job().options().get(opt::FAILHARD);
        let (request, shown) = (delivery.request(self.target, function, args)?, delivery.describe(args));
        shown.insert("expect_minions", self.expects);
        announce(
            &master,
            cx,
            &dict! { "type" => self.kind, "tgt" => self.target, "name" => self.name, "args" => shown },
        );
        let mut delivered = delivery.send(&master, request)?;
        if !self.expects {
            delivered.drop_silent();
        }
        Ok(delivered)
    }
}

fn start_report(delivered: &Delivered) -> Report {
    let report = Report::success("");
    if delivered.answers.values().any(Option::is_some) {
        report.extra.update(&delivered.jid.iter().map(|jid| ("__jid__", jid)).collect());
    }
    report
}

fn names(by_minion: &Dict) -> String {
    by_minion.keys().iter().map(Value::to_string).collect::<Vec<_>>().join(", ")
}

fn excused(fail_minions: &Value, report: &mut Report) -> Vec<String> {
    match fail_minions {
        Value::None => Vec::new(),
        Value::Str(names) => names.split(',').map(|name| name.trim().to_owned()).collect(),
        Value::List(names) => names.items().iter().map(Value::to_string).collect(),
        _ => {
            report.warn("'fail_minions' needs to be a list or a comma separated string. Ignored.");
            Vec::new()
        }
    }
}

/// Salt takes any argument. One that looks like a slip, as `bacth` does, is refused here: ignoring
/// it would send the job to the whole target at once.
fn check_others(state: &str, others: &Dict) -> Result<()> {
    let parameters = StateFunction::find(state).map_or(&[][..], |state| state.signature.parameters());
    for name in others.keys().iter().map(Value::to_string) {
        let known = parameters.iter().filter(|one| one.is_named()).map(|one| &*one.name);
        if let Some(near) = nearest(&name, known) {
            return Err(Error::invocation(format!(
                "'{name}' is not an argument of {state}. Did you mean '{near}'?"
            )));
        }
        tracing::warn!("'{name}' is not an argument of {state} and has no effect");
    }
    Ok(())
}
