//! Compiling a run, unless an earlier one has compiled the same.
//!
//! Every template runs every time. What is spared is reading their YAML, compiling and linking, which depend
//! on nothing but that text and the terms noted here.

use std::collections::BTreeSet;
use std::sync::Arc;

use brine_config::opt;
use brine_job::Job;
use brine_render::Matches;
use brine_value::{Dict, Result, Str, Value, aside, dict, list};

use super::disable::disabled;
use super::graph_file::{self, GraphFile};
use super::session::{Session, Step};
use super::settings::{Names, Settings};
use super::store::HighCache;
use crate::high::{self, Audience, Trail, Tree};
use crate::low::{self, Graph};

/// Fewer are compiled as quickly as they are read back.
const FEWEST_STATES: usize = 100;

fn high_cache(job: &Job, settings: &Settings) -> Result<HighCache> {
    HighCache::new(job.options(), settings.get("cache_name")?)
}

/// What another core has begun to read for a run.
pub(super) struct HeadStart(Option<Arc<GraphFile>>);

impl HeadStart {
    /// The last run is the best guess at what this one needs.
    pub(super) fn new(job: &Job, settings: &Settings) -> Self {
        // A bad name is reported when the cache is used.
        let Ok(cache) = high_cache(job, settings) else { return Self(None) };
        let size = cache.size();
        if size == 0 || !cache.graph_path.exists() {
            // High data and its graph take about this many times the room in memory that the data does on disk.
            aside::make_room(size.saturating_mul(12));
            return Self(None);
        }
        let file = GraphFile::new(cache.graph_path);
        // The rendered text, the results and their output take about this many.
        file.clone().read_aside(size.saturating_mul(7));
        Self(Some(file))
    }
}

/// The graph of what `matches` names, or with `cache=True` of the last run's high data. `vet` sees fresh high data.
pub(super) fn graph(
    session: &mut Session,
    early: HeadStart,
    matches: impl FnOnce(&Session) -> Step<Matches>,
    vet: impl FnOnce(&Dict) -> Step<()>,
) -> Step<Graph> {
    let cache = high_cache(&session.job, &session.settings)?;
    let exclusions = session.settings.get::<Names>("exclude")?.0;
    let compile = |session: &mut Session, high| {
        high::add_exclusions(&high, &exclusions);
        session.compile(high, Audience::Scheduler)
    };
    if session.settings.flag("cache")
        && let Some(high) = cache.load()?
    {
        return compile(session, high);
    }
    let matches = matches(session)?;
    let (start, terms) = (start(session, &matches), terms(session, &exclusions)?);
    let mut tree = Tree::leaving_trail(session.job.renderer());
    if let Some(file) = early.0.filter(|file| file.path == cache.graph_path)
        && let Some(head) = file.head().and_then(Head::read)
        && (&head.start, &head.terms) == (&start, &terms)
        && tree.retrace(&head.trail)?
        && cache.has(&digest(&start, &head.trail))
        && head.watchers.iter().all(|watcher| watcher.holds(&session.job))
        && let Some(graph) = file.take_graph()
    {
        tracing::debug!("The states render as they did for {}, which is used", file.path.display());
        session.warn(head.warnings);
        return Ok(graph);
    }

    let high = session.gather_from(&mut tree, |gatherer| gatherer.matches(&matches))?;
    vet(&high)?;
    let trail = tree.into_trail();
    let digest = trail.as_ref().map(|trail| digest(&start, trail));
    // A tree that renders differently each time never pays for a graph that nobody will read.
    let is_repeat = digest.as_ref().is_some_and(|digest| cache.has(digest));
    if !is_repeat {
        cache.save(&high, digest);
    }
    let graph = compile(session, high)?;
    if let Some(trail) = trail.filter(|_| is_repeat && is_worth_keeping(session, &graph)) {
        let (watchers, warnings) = (Watcher::all(&session.job, &graph), session.warnings.clone());
        let head = Head { start, terms, trail, watchers, warnings };
        match graph_file::encode(&head.written(), &graph) {
            Some(bytes) => cache.save_graph(bytes),
            None => tracing::debug!("The graph is not kept: a state holds a set, a tuple or the like"),
        }
    }
    Ok(graph)
}

/// Each state that is left out is warned of, and an orchestration's ID never comes again.
fn is_worth_keeping(session: &Session, graph: &Graph) -> bool {
    graph.chunks.len() >= FEWEST_STATES
        && session.left_out == 0
        && !session.settings.flag("orchestration_jid")
}

/// All that high data follows from, but for its trail.
fn start(session: &Session, matches: &Matches) -> String {
    let matches = Vec::from_iter(matches.iter().map(|(env, names)| list![env, names.clone()]));
    let auto_order = session.job.options().get(opt::STATE_AUTO_ORDER);
    format!("{:?}", Value::from(list![env!("CARGO_PKG_VERSION"), auto_order, matches]))
}

/// Equal only for gatherings whose high data is.
fn digest(start: &str, trail: &Trail) -> String {
    high::digest([start].into_iter().chain(trail.answers()))
}

/// All that a graph follows from, but for its high data and its watchers.
fn terms(session: &Session, exclusions: &[Value]) -> Result<String> {
    let (job, jid) = (&session.job, session.settings.get::<Value>("orchestration_jid")?);
    let terms = list![exclusions.to_vec(), disabled(job), job.options().get(opt::DISABLED_REQUISITES), jid];
    Ok(format!("{:?}", Value::from(terms)))
}

/// A function that is given `watch`. What that means depends on the extensions of the day.
struct Watcher {
    module: Str,
    function: Str,
    reacts: bool,
}

impl Watcher {
    fn all(job: &Job, graph: &Graph) -> Vec<Self> {
        let watching = graph.chunks.iter().filter(|chunk| chunk.has_watch);
        let distinct: BTreeSet<_> =
            watching.map(|chunk| (chunk.module.clone(), chunk.function.clone())).collect();
        let watcher = |(module, function): (Str, Str)| Self {
            reacts: low::reacts(job, &module, &function),
            module,
            function,
        };
        distinct.into_iter().map(watcher).collect()
    }

    fn holds(&self, job: &Job) -> bool {
        low::reacts(job, &self.module, &self.function) == self.reacts
    }
}

/// What a kept graph was made from, and what was said while it was.
struct Head {
    start: String,
    terms: String,
    trail: Trail,
    watchers: Vec<Watcher>,
    warnings: Vec<String>,
}

impl Head {
    fn written(self) -> Dict {
        let watcher = |Watcher { module, function, reacts }| dict! { "module" => module, "function" => function, "reacts" => reacts };
        let watchers = Vec::from_iter(self.watchers.into_iter().map(watcher));
        dict! {
            "start" => self.start, "terms" => self.terms, "trail" => &self.trail,
            "watchers" => watchers, "warnings" => self.warnings,
        }
    }

    fn read(head: &Dict) -> Option<Self> {
        let watcher = |each: &Dict| {
            Some(Watcher {
                module: each.get_str("module")?,
                function: each.get_str("function")?,
                reacts: each.flag("reacts"),
            })
        };
        Some(Self {
            start: head.get("start")?.to().ok()?,
            terms: head.get("terms")?.to().ok()?,
            trail: head.get("trail")?.to().ok()?,
            watchers: head
                .get("watchers")?
                .to::<Vec<Dict>>()
                .ok()?
                .iter()
                .map(watcher)
                .collect::<Option<_>>()?,
            warnings: head.get("warnings")?.to().ok()?,
        })
    }
}
