//! Compiling states only to look at them.

use brine_config::{SaltEnv, opt};
use brine_job::Job;
use brine_value::{Dict, Place, Result, Str};

use crate::high::{self, Audience, Gatherer};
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

pub struct Inspection {
    /// The low data of every state that is well enough formed to have any.
    pub states: Vec<Dict>,
    /// As a run would word them, with their places.
    pub problems: Vec<(Stage, String)>,
    sources: Sources,
}

impl Inspection {
    /// Unlike a run, this goes on after a problem wherever the next stage can do without it.
    pub fn new(job: &Job, matches: &[(SaltEnv, Vec<String>)]) -> Result<Self> {
        let (renderer, mut sources) = (job.renderer(), Sources::default());
        let (high, gathered) = Gatherer::new(&renderer, &mut sources, true).matches(matches)?;
        let (mut linked, malformed) = (high::extend(&high), high::verify(&high));
        let disabled = job.options().get(opt::DISABLED_REQUISITES);
        let states = low::chunks(&high, None).into_iter().map(|chunk| chunk.low).collect();
        // What a broken file would have declared is not known, so nothing can be said to be missing.
        if gathered.is_empty() && malformed.is_empty() {
            linked.extend(high::invert(&high, &disabled, Audience::Scheduler));
            high::exclude(&high);
            linked.extend(low::link(job, low::chunks(&high, None), &disabled).1);
        } else {
            linked.clear();
        }
        let word = |problem: &Problem| format!("{}{}", problem.message.trim_end(), sources.explain(problem));
        let stages = [(Stage::Gather, gathered), (Stage::Verify, malformed), (Stage::Link, linked)];
        let problems = stages
            .iter()
            .flat_map(|(stage, all)| all.iter().map(|problem| (*stage, word(problem))))
            .collect();
        Ok(Self { states, problems, sources })
    }

    /// The environment and name of each SLS that was read.
    pub fn files(&self) -> impl Iterator<Item = (Str, Str)> {
        self.sources.names()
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
