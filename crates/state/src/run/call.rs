//! Calling one state, with all that the engine does around it.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::time::Instant;

use brine_config::{SaltEnv, opt};
use brine_job::extension::Found;
use brine_job::{ChildSettings, Job};
use brine_value::{Args, Dict, Result, Value, dict};
use jiff::Timestamp;

use super::outcome::{Course, Outcome};
use super::retry::Retry;
use super::verdict::Reaction;
use super::{arguments, guards, slots};
use crate::context::Stage;
use crate::low::{Chunk, Node};
use crate::{Context, Mode, Report, StateFunction, foreign};

pub(super) struct Call {
    job: Job,
    stage: Arc<Stage>,
    mode: Mode,
    node: Node,
    low: Dict,
}

/// The first half of a call, which happens in the state's turn even if the rest is parallel.
pub(super) struct Screened {
    started: (Timestamp, Instant),
    next: Next,
}

enum Next {
    Refuse(Report),
    /// Something other than the state's function has the answer.
    Answer(Found<StateFunction>, Report),
    Call(Found<StateFunction>, Args),
}

impl Screened {
    pub(super) fn is_cleared(&self) -> bool {
        matches!(self.next, Next::Call(..))
    }

    /// For a state that had to wait for a thread, which is no part of its own time.
    pub(super) fn restarted(self) -> Self {
        Self { started: (Timestamp::now(), Instant::now()), ..self }
    }
}

impl Call {
    pub(super) fn new(job: Job, stage: Arc<Stage>, node: Node) -> Self {
        Self { job, mode: stage.rules.mode, low: stage.graph.chunk(node).low.clone(), stage, node }
    }

    fn chunk(&self) -> &Chunk {
        self.stage.graph.chunk(self.node)
    }

    /// The dry run that a `prereq` asks for.
    pub(super) fn forecast(self) -> Outcome {
        let job = match self.job.options().with(&dict! { "test" => true }) {
            Ok(options) => self.job.with_identity(self.job.identity().with_options(options)),
            Err(error) => return Outcome::instant(Report::failure(error.message), Course::Called),
        };
        let call = Self { job, mode: Mode::Test, ..self };
        call.attempt(call.screen())
    }

    /// What the call would say, if that can be known before its turn. The chunk is plain, and this is its function.
    pub(super) fn early(
        job: &Job,
        stage: &Arc<Stage>,
        node: Node,
        function: &StateFunction,
    ) -> Option<Report> {
        let (mode, low) = (stage.rules.mode, stage.graph.chunk(node).low.in_passing());
        let mut args = arguments::select(&low, &function.signature).ok()?;
        let call = Self { job: job.clone(), stage: stage.clone(), mode, node, low };
        let attempt = || match slots::fill(job, &mut args)? {
            true => Ok(None),
            false => function.try_run(args, &call.context()?, mode).map(Some),
        };
        contained(attempt).ok()?
    }

    /// Checks the arguments and the conditions.
    pub(super) fn screen(&self) -> Screened {
        let started = (Timestamp::now(), Instant::now());
        let next = match arguments::function(&self.job, &self.low) {
            Err(faults) => Next::Refuse(Report::failure(faults.join("\n") + "\n")),
            Ok(function) => match arguments::select(&self.low, function.signature()) {
                Err(complaint) => Next::Refuse(Report::failure(complaint)),
                Ok(args) => match contained(|| self.objection(&function)) {
                    Ok(None) => Next::Call(function, args),
                    Ok(Some(report)) | Err(report) => Next::Answer(function, report),
                },
            },
        };
        Screened { started, next }
    }

    /// The rest of the call: the function, its retries and its reaction to what it watches.
    pub(super) fn complete(self, screened: Screened, reaction: Reaction) -> Outcome {
        let mut outcome = self.persist(screened);
        let Report { changes, extra, comment, .. } = &mut outcome.report;
        match reaction {
            Reaction::Watch
                if outcome.course != Course::Refused && changes.is_empty() && !extra.flag("skip_watch") =>
            {
                let watch = Self { low: self.chunk().redirected("mod_watch"), ..self };
                watch.low.insert("__reqs__", Value::None);
                let reacted = watch.persist(watch.screen());
                Outcome { calls: outcome.calls + reacted.calls, ..reacted }
            }
            Reaction::Muted => {
                comment.push_str(" mod_watch was not run because requisites were skipped by another state");
                outcome
            }
            _ => outcome,
        }
    }

    fn persist(&self, screened: Screened) -> Outcome {
        let first = self.attempt(screened);
        match self.chunk().setting("retry").filter(|_| first.course != Course::Refused) {
            Some(retry) if self.mode == Mode::Test => Retry::new(&retry).describe(first),
            Some(retry) => {
                Retry::new(&retry).repeat(first, || self.job.stirring(|| self.attempt(self.screen())))
            }
            None => first,
        }
    }

    fn attempt(&self, Screened { started: (started, clock), next }: Screened) -> Outcome {
        let (function, mut report) = match next {
            Next::Refuse(report) => return Outcome::instant(report, Course::Refused),
            Next::Answer(function, report) => (function, report),
            Next::Call(function, args) => {
                let report = contained(|| self.invoke(&function, args)).unwrap_or_else(|e| e);
                (function, report)
            }
        };
        if let Some(commands) = self.chunk().setting("check_cmd")
            && !function.signature().declares("check_cmd")
        {
            let checked =
                contained(|| guards::check_cmd(&self.job_with(None), &commands)).unwrap_or_else(|e| e);
            (report.result, report.comment) = (checked.result, checked.comment);
        }
        Outcome { report, course: Course::Called, started, duration: clock.elapsed(), calls: 1 }
    }

    /// Why the function is not to be called, if anything speaks against it.
    fn objection(&self, function: &Found<StateFunction>) -> Result<Option<Report>> {
        let mut has_own_guards = false;
        if let Found::Foreign(_) = function {
            let Chunk { module, function, .. } = self.chunk();
            foreign::initialize(module, function, &self.context()?)?;
            has_own_guards = foreign::hook(&self.job, module, function, "mod_run_check").is_some();
        }
        if !has_own_guards && let Some(report) = guards::objection(self.chunk(), || self.job_with(None))? {
            return Ok(Some(report));
        }
        if self.stage.rules.is_mocked {
            return Ok(Some(Report::success("Not called, mocked")));
        }
        let is_met = guards::meets_conditions(&self.job, &self.stage.rules.conditions, &self.low)?;
        Ok((!is_met).then(|| Report::pending("Failed to meet global state conditions. State not called.")))
    }

    pub(super) fn context(&self) -> Result<Context> {
        let job = self.job_with(self.chunk().setting("umask").and_then(|given| arguments::umask(&given)));
        Ok(Context {
            job: self.with_providers(job)?,
            saltenv: self.saltenv()?,
            low: self.low.clone(),
            stage: self.stage.clone(),
            node: self.node,
        })
    }

    fn invoke(&self, function: &Found<StateFunction>, mut args: Args) -> Result<Report> {
        self.job.stop().check()?;
        let mut cx = self.context()?;
        if self.chunk().is_set("parallel") {
            cx.job = cx.job.with_children(ChildSettings { is_parallel: true, ..cx.job.children().clone() });
        }
        let had_slots = slots::fill(&cx.job, &mut args)?;
        let name =
            args.keywords.iter().find(|(key, _)| had_slots && &**key == "name").map(|(_, name)| name.clone());
        let report = match function {
            Found::Native(function) => function.run(args, &cx, self.mode),
            Found::Foreign(function) => foreign::run(function, args, &cx)?,
        };
        if let Some(name) = name.filter(|_| !report.extra.contains("name")) {
            report.extra.insert("name", name);
        }
        Ok(report)
    }

    fn job_with(&self, umask: Option<u32>) -> Job {
        let runas = self.chunk().setting("runas").filter(Value::is_truthy).map(|user| user.to_string());
        let usual = self.job.children();
        match (&runas, umask) == (&usual.runas, usual.umask) {
            true => self.job.clone(),
            false => self.job.with_children(ChildSettings { runas, umask, ..usual.clone() }),
        }
    }

    /// `provider` is a name for the state's own module, or a list of `module: name`.
    fn with_providers(&self, job: Job) -> Result<Job> {
        let chosen = match self.chunk().setting("provider").filter(Value::is_truthy) {
            None => return Ok(job),
            Some(Value::Str(name)) => vec![dict! { self.low.get("state").unwrap_or_default() => name }],
            Some(listed) => listed.to::<Vec<Dict>>().map_err(|error| error.context("provider"))?,
        };
        let providers = job.options().get(opt::PROVIDERS).shallow_copy();
        chosen.iter().for_each(|choice| providers.update(choice));
        for module in providers.keys().iter().filter(|module| **module != "pkg" && **module != "service") {
            tracing::warn!("'{module}' has only one provider, so the choice of another has no effect");
        }
        let options = job.options().with(&dict! { "providers" => providers })?;
        Ok(job.with_identity(job.identity().with_options(options)))
    }

    fn saltenv(&self) -> Result<SaltEnv> {
        let asked =
            self.chunk().setting("saltenv").filter(|env| env.is_truthy() && !self.stage.rules.lock_saltenv);
        let env = asked.or_else(|| self.low.get("__env__")).filter(Value::is_truthy);
        env.map_or_else(|| Ok(SaltEnv::base()), |env| env.to())
    }
}

/// Turns an error or a panic into the failure of this state alone.
fn contained<T>(work: impl FnOnce() -> Result<T>) -> Result<T, Report> {
    let cause = match catch_unwind(AssertUnwindSafe(work)) {
        Ok(Ok(done)) => return Ok(done),
        Ok(Err(error)) => error.message,
        Err(panic) => {
            let text =
                panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref::<&str>().copied());
            format!("Brine has a bug: {}", text.unwrap_or("it panicked"))
        }
    };
    Err(Report::failure(format!("An exception occurred in this state: {cause}")))
}
