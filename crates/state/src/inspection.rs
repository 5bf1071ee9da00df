//! Compiling states only to look at them.

use brine_config::{SaltEnv, opt};
use brine_job::Job;
use brine_value::{Dict, Place, Result, Str};

use crate::high::{self, Audience, Gatherer, Tree};
use crate::problem::{Problem, Sources};
use crate::{keywords, low};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stage {
    /// Rendering the files and following their includes.
    Gather,
    /// The form of declarations.
    Verify,
    /// `extend` and requisites.
    Link,
}

pub struct Fault {
    pub stage: Stage,
    /// As a run would word it, with its place.
    pub text: String,
    /// The environment and name of the SLS that it is in.
    pub sls: Option<(Str, Str)>,
}

pub struct Inspection {
    /// The low data of every state that is well enough formed to have any.
    pub states: Vec<Dict>,
    pub faults: Vec<Fault>,
    sources: Sources,
}

impl Inspection {
    /// Unlike a run, this goes on after a problem wherever the next stage can do without it.
    /// `observer` is told of each SLS right after its render.
    pub fn new(
        job: &Job,
        matches: &[(SaltEnv, Vec<String>)],
        observer: &mut dyn FnMut(&SaltEnv, &str),
    ) -> Result<Self> {
        let (mut tree, mut sources) = (Tree::new(job.renderer()), Sources::default());
        let mut gatherer = Gatherer::new(&mut tree, &mut sources, true);
        gatherer.observer = Some(observer);
        let (high, gathered) = gatherer.matches(matches)?;
        let mut linked = high::extend(&high);
        let high::Verified { problems: malformed, inverse } = high::verify(&high);
        let disabled = job.options().get(opt::DISABLED_REQUISITES);
        let states = low::chunks(high.clone(), None).into_iter().map(|chunk| chunk.low.clone()).collect();
        // What a broken file would have declared is not known, so nothing can be said to be missing.
        if gathered.is_empty() && malformed.is_empty() {
            let inverted = high::invert(&high, inverse, &disabled, Audience::Scheduler);
            inverted.warnings.iter().for_each(|warning| tracing::warn!("{warning}"));
            linked.extend(inverted.problems);
            high::exclude(&high);
            linked.extend(low::link(job, low::chunks(high.clone(), None), &disabled).1);
        } else {
            linked.clear();
        }
        let fault = |stage, problem: &Problem| Fault {
            stage,
            text: format!("{}{}", problem.message.trim_end(), sources.explain(problem)),
            sls: problem.file().map(|file| (file.env.clone(), file.sls.clone())),
        };
        let stages = [(Stage::Gather, gathered), (Stage::Verify, malformed), (Stage::Link, linked)];
        let faults =
            stages.iter().flat_map(|(stage, all)| all.iter().map(|problem| fault(*stage, problem))).collect();
        Ok(Self { states, faults, sources })
    }

    /// Where a state, or one of its arguments, is written. The line is 0 if it is not known.
    pub fn place(&self, low: &Dict, argument: Option<&str>) -> Option<Place> {
        let text = |key: &str| low.get(key).unwrap_or_default().to_string();
        let origin = self.sources.origin(low.get_str("__env__")?, low.get_str("__sls__")?)?;
        let (id, function) = (text("__id__"), format!("{}.{}", text("state"), text("fun")));
        let path: Vec<&str> = [id.as_str(), &function].into_iter().chain(argument).collect();
        origin.place(&path).or_else(|| Some(Place { file: origin.file().clone(), line: 0 }))
    }
}

/// Whether any state may have this argument: a requisite, a guard and so on.
pub fn belongs_to_engine(keyword: &str) -> bool {
    keywords::belongs_to_engine(keyword)
}
