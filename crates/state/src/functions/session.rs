//! One call of a `state.*` function, from taking the lock to setting the exit status.

use brine_config::{SaltEnv, opt};
use brine_job::{Job, PillarRequest};
use brine_render::Matches;
use brine_value::{Args, Dict, Error, Result, Value};

use super::disable::disabled;
use super::settings::{Scope, Settings};
use super::turnstile::{self, Admission};
use crate::high::{self, Audience, Gatherer, Tree};
use crate::low::{self, Graph};
use crate::problem::{Problem, Sources};
use crate::run::{Results, Run, with_new_grains};

const COMPILER_ERROR: i32 = 1;
const STATE_FAILURE: i32 = 2;
const PILLAR_FAILURE: i32 = 5;

/// Why a function ends early.
pub(super) enum Stop {
    /// Its result is the list of these.
    Problems(Vec<Problem>),
    /// Its result is this, with that exit status.
    Answer(Value, i32),
    Error(Error),
}

impl Stop {
    pub(super) fn messages(messages: Vec<String>) -> Self {
        Self::Problems(messages.into_iter().map(Problem::new).collect())
    }

    pub(super) fn refusal(answer: impl Into<Value>) -> Self {
        Self::Answer(answer.into(), COMPILER_ERROR)
    }

    pub(super) fn failure(answer: impl Into<Value>) -> Self {
        Self::Answer(answer.into(), STATE_FAILURE)
    }
}

impl From<Error> for Stop {
    fn from(error: Error) -> Self {
        Self::Error(error)
    }
}

pub(super) type Step<T> = Result<T, Stop>;

pub(super) fn no_problems(problems: Vec<Problem>) -> Step<()> {
    if problems.is_empty() { Ok(()) } else { Err(Stop::Problems(problems)) }
}

pub(super) struct Session {
    /// The job as the states see it.
    pub(super) job: Job,
    pub(super) settings: Settings,
    pillar: PillarRequest,
    sources: Sources,
    /// How many chunks `state.disable` has kept out of the graph.
    pub(super) left_out: usize,
    /// What compiling has logged.
    pub(super) warnings: Vec<String>,
    retcode: i32,
}

/// Does `work` while holding the minion's state lock.
pub(super) fn session<T: Into<Value>>(
    caller: &Job,
    settings: Settings,
    scope: Scope,
    work: impl FnOnce(&mut Session) -> Step<T>,
) -> Result<Value> {
    let queue =
        settings.get::<Option<Value>>("queue")?.unwrap_or_else(|| caller.options().get(opt::STATE_QUEUE));
    let _ticket = match turnstile::enter(caller, &queue, settings.flag("concurrent"))? {
        Admission::Admitted(ticket) => ticket,
        Admission::Refused(conflicts) => {
            caller.set_retcode(COMPILER_ERROR);
            return Ok(conflicts.into());
        }
    };
    let (job, pillar) = settings.job(caller, scope)?;
    let mut session = Session {
        job,
        settings,
        pillar,
        sources: Sources::default(),
        left_out: 0,
        warnings: Vec::new(),
        retcode: 0,
    };
    let (answer, retcode) = match work(&mut session) {
        Ok(answer) => (answer.into(), session.retcode),
        Err(Stop::Problems(problems)) => (session.word(&problems).into(), COMPILER_ERROR),
        Err(Stop::Answer(answer, retcode)) => (answer, retcode),
        Err(Stop::Error(error)) => return Err(error),
    };
    caller.set_retcode(retcode);
    Ok(answer)
}

impl Session {
    /// Programs compare these messages whole, so when `salt-call` is asked for a data format the
    /// explanations go to the log instead of following them.
    fn word(&self, problems: &[Problem]) -> Vec<String> {
        const MOST_EXPLAINED: usize = 100;
        let format = self.job.options().get(opt::OUTPUT);
        let is_for_programs = matches!(format.as_deref(), Some("json" | "yaml" | "raw" | "pprint"));
        let word = |(position, problem): (usize, &Problem)| {
            let explanation =
                if position < MOST_EXPLAINED { self.sources.explain(problem) } else { String::new() };
            if explanation.is_empty() {
                return problem.message.clone();
            }
            let explained = format!("{}{explanation}", problem.message.trim_end());
            if is_for_programs {
                tracing::error!("{explained}");
            }
            if is_for_programs { problem.message.clone() } else { explained }
        };
        problems.iter().enumerate().map(word).collect()
    }

    fn pillar_errors(&self) -> Vec<Value> {
        let errors = self.job.identity().pillar().get("_errors").filter(|_| !self.settings.flag("force"));
        errors.and_then(|errors| errors.to().ok()).unwrap_or_default()
    }

    /// Stops a run whose pillar did not render.
    pub(super) fn check_pillar(&self) -> Step<()> {
        let mut errors = self.pillar_errors();
        if errors.is_empty() {
            return Ok(());
        }
        errors.insert(0, "Pillar failed to render with the following messages:".into());
        Err(Stop::Answer(errors.into(), PILLAR_FAILURE))
    }

    /// The same for the functions that report it as an error instead of a result.
    pub(super) fn demand_pillar(&self) -> Result<()> {
        let errors: Vec<String> = self.pillar_errors().iter().map(|error| format!("- {error}")).collect();
        if errors.is_empty() {
            return Ok(());
        }
        Err(Error::execution(format!(
            "Pillar failed to render. Additional info follows:\n\n{}",
            errors.join("\n")
        )))
    }

    pub(super) fn saltenv(&self) -> SaltEnv {
        self.job.options().get(opt::SALTENV).unwrap_or_else(SaltEnv::base)
    }

    /// What the top file assigns to this minion.
    pub(super) fn top(&self) -> Step<Matches> {
        let top = self.job.renderer().top().map_err(|error| Stop::messages(vec![error.message]))?;
        no_problems(top.problems().into_iter().map(Problem::new).collect())?;
        Ok(self.job.top_matches(&top)?)
    }

    /// Syncs the extensions of the environments in a highstate. New grain modules mean new grains and pillar.
    pub(super) fn autoload(&mut self, matches: &Matches) -> Result<()> {
        const SYNC: &str = "saltutil.sync_all";
        if !self.job.options().get(opt::AUTOLOAD_DYNAMIC_MODULES) || self.job.function(SYNC).is_none() {
            return Ok(());
        }
        let envs: Vec<_> = matches.iter().map(|(env, _)| env.clone()).collect();
        let synced = self.job.call(SYNC, Args::new([envs]).with("refresh", false))?;
        if synced.get("grains").is_some_and(|names| names.is_truthy()) {
            let identity = with_new_grains(self.job.identity())?;
            let pillar = self.job.uplink().pillar(&identity, &self.pillar)?;
            self.job = self.job.with_identity(identity.with_pillar(&pillar));
            self.job.uplink().refresh(true)?;
        }
        Ok(())
    }

    pub(super) fn gather(&mut self, matches: &[(SaltEnv, Vec<String>)]) -> Step<Dict> {
        self.gather_with(|gatherer| gatherer.matches(matches))
    }

    pub(super) fn gather_named(&mut self, names: Vec<String>) -> Step<Dict> {
        self.gather(&[(self.saltenv(), names)])
    }

    pub(super) fn gather_with(
        &mut self,
        read: impl FnOnce(Gatherer<'_>) -> Result<(Dict, Vec<Problem>)>,
    ) -> Step<Dict> {
        self.gather_from(&mut Tree::new(self.job.renderer()), read)
    }

    pub(super) fn gather_from(
        &mut self,
        tree: &mut Tree,
        read: impl FnOnce(Gatherer<'_>) -> Result<(Dict, Vec<Problem>)>,
    ) -> Step<Dict> {
        let auto_order = self.job.options().get(opt::STATE_AUTO_ORDER);
        let (high, problems) = read(Gatherer::new(tree, &mut self.sources, auto_order))?;
        no_problems(problems).map(|()| high)
    }

    pub(super) fn warn(&mut self, warnings: Vec<String>) {
        warnings.iter().for_each(|warning| tracing::warn!("{warning}"));
        self.warnings.extend(warnings);
    }

    /// Applies `extend`, the `_in` requisites and `exclude`, and links what is left.
    pub(super) fn compile(&mut self, high: Dict, audience: Audience) -> Step<Graph> {
        self.invert(&high, high::extend(&high), audience)?;
        high::exclude(&high);
        self.link(high)
    }

    /// Only if neither the steps before nor the check of its shape find `problems`.
    pub(super) fn invert(&mut self, high: &Dict, mut problems: Vec<Problem>, audience: Audience) -> Step<()> {
        let verified = high::verify(high);
        problems.extend(verified.problems);
        no_problems(problems)?;
        let disabled = self.job.options().get(opt::DISABLED_REQUISITES);
        let inverted = high::invert(high, verified.inverse, &disabled, audience);
        self.warn(inverted.warnings);
        no_problems(inverted.problems)
    }

    pub(super) fn link(&mut self, high: Dict) -> Step<Graph> {
        let chunks = self.chunks(high)?;
        self.link_chunks(chunks)
    }

    pub(super) fn chunks(&self, high: Dict) -> Result<Vec<low::Chunk>> {
        Ok(low::chunks(high, self.settings.get::<Option<Value>>("orchestration_jid")?.as_ref()))
    }

    pub(super) fn link_chunks(&mut self, chunks: Vec<low::Chunk>) -> Step<Graph> {
        let count = chunks.len();
        let chunks = low::without_disabled(chunks, &disabled(&self.job));
        self.left_out = count - chunks.len();
        let (graph, problems) =
            low::link(&self.job, chunks, &self.job.options().get(opt::DISABLED_REQUISITES));
        no_problems(problems).map(|()| graph)
    }

    pub(super) fn apply(&mut self, high: Dict) -> Step<Dict> {
        let graph = self.compile(high, Audience::Scheduler)?;
        Ok(self.run(|run| run.whole(graph)))
    }

    /// Runs states, and notes the exit status that their results call for.
    pub(super) fn run(&mut self, how: impl FnOnce(Run) -> Results) -> Dict {
        self.sources = Sources::default();
        let run = Run::new(self.job.clone(), self.pillar.clone(), self.settings.flag("mock"));
        let results = how(run.numbered_from(self.left_out));
        if results.has_failure {
            self.retcode = STATE_FAILURE;
        }
        results.by_tag
    }
}
