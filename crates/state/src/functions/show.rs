//! The functions that show what would run.

use brine_job::{Job, function};
use brine_value::{Dict, List, Result, Set, Value, dict};

use super::session::{Session, Step, no_problems, session};
use super::settings::{Names, Scope, Settings};
use crate::high::{self, Audience};
use crate::low::{self, Graph};

/// Shows something of the named SLS files, as they are before `extend` and the `_in` requisites.
fn show_named<T: Into<Value>>(
    job: &Job,
    mods: &Names,
    settings: Settings,
    show: impl FnOnce(&mut Session, Dict) -> Step<T>,
) -> Result<Value> {
    session(job, settings, Scope::Named, |session| {
        session.demand_pillar()?;
        let high = session.gather_named(mods.texts())?;
        no_problems(high::verify(&high).problems)?;
        show(session, high)
    })
}

/// Shows something of the SLS files that the top file assigns.
fn show_assigned<T: Into<Value>>(
    job: &Job,
    queue: Option<Value>,
    kwargs: Dict,
    show: impl FnOnce(&mut Session, Dict) -> Step<T>,
) -> Result<Value> {
    session(job, Settings::new(kwargs)?.with([("queue", queue)]), Scope::Top, |session| {
        session.demand_pillar()?;
        let matches = session.top()?;
        let high = session.gather(&matches)?;
        show(session, high)
    })
}

fn settings(test: Option<Value>, queue: Option<Value>, kwargs: Dict) -> Result<Settings> {
    Ok(Settings::new(kwargs)?.with([("test", test), ("queue", queue)]))
}

/// Declarations share lists, which YAML would print as aliases.
fn unshared(high: &Dict) -> Dict {
    Dict::from_map(high.entries().iter().map(|(id, body)| (id.clone(), body.deep_copy())).collect(), true)
}

/// As in Salt, a state that is the target of a `prereq` appears twice: for its dry run, and for itself.
fn listed(graph: &Graph) -> List {
    graph.nodes.iter().map(|&node| graph.chunk(node).low.deep_copy()).collect()
}

/// A graph with a cycle is the one most worth drawing, so problems do not stop it.
fn drawn(session: &mut Session, high: Dict) -> Step<String> {
    no_problems(high::verify(&high).problems)?;
    Ok(low::link(&session.job, session.chunks(high)?, &[]).0.to_dot())
}

/// Returns the high data of the SLS files `mods`. The keywords are those of `state.sls`.
#[function("state.show_sls", example = "web,db saltenv=dev")]
fn show_sls(
    job: &Job,
    mods: Names,
    test: Option<Value>,
    queue: Option<Value>,
    #[kwargs] kwargs: Dict,
) -> Result<Value> {
    show_named(job, &mods, settings(test, queue, kwargs)?, |_, high| Ok(unshared(&high)))
}

/// Returns the low chunks of the SLS files `mods`, before `extend` and the `_in` requisites.
#[function("state.show_low_sls", example = "web")]
fn show_low_sls(
    job: &Job,
    mods: Names,
    test: Option<Value>,
    queue: Option<Value>,
    #[kwargs] kwargs: Dict,
) -> Result<Value> {
    show_named(job, &mods, settings(test, queue, kwargs)?, |session, high| Ok(listed(&session.link(high)?)))
}

/// Returns the requisite graph of the SLS files `mods`, in Graphviz's language.
#[function("state.graph", example = "web")]
fn graph(
    job: &Job,
    mods: Names,
    test: Option<Value>,
    queue: Option<Value>,
    #[kwargs] kwargs: Dict,
) -> Result<Value> {
    show_named(job, &mods, settings(test, queue, kwargs)?, drawn)
}

/// Whether the SLS files `mods` exist and render.
#[function("state.sls_exists", example = "web")]
fn sls_exists(
    job: &Job,
    mods: Names,
    test: Option<Value>,
    queue: Option<Value>,
    #[kwargs] kwargs: Dict,
) -> Result<bool> {
    Ok(show_named(job, &mods, settings(test, queue, kwargs)?, |_, _| Ok(true))?.as_bool().is_some())
}

/// Whether the SLS files `mods` declare every one of `ids`.
#[function("state.id_exists", example = "nginx,nginx_conf web")]
fn id_exists(
    job: &Job,
    ids: Names,
    mods: Names,
    test: Option<Value>,
    queue: Option<Value>,
    #[kwargs] kwargs: Dict,
) -> Result<bool> {
    let declares_all = |_: &mut Session, high: Dict| Ok(ids.texts().iter().all(|id| high.contains(id)));
    Ok(show_named(job, &mods, settings(test, queue, kwargs)?, declares_all)?.as_bool() == Some(true))
}

/// Returns the high data that the top file assigns to this minion.
#[function("state.show_highstate")]
fn show_highstate(job: &Job, queue: Option<Value>, #[kwargs] kwargs: Dict) -> Result<Value> {
    show_assigned(job, queue, kwargs, |_, high| Ok(unshared(&high)))
}

/// Returns the low chunks that a highstate would run, in their order.
#[function("state.show_lowstate")]
fn show_lowstate(job: &Job, queue: Option<Value>, #[kwargs] kwargs: Dict) -> Result<Value> {
    show_assigned(job, queue, kwargs, |session, high| Ok(listed(&session.compile(high, Audience::Reader)?)))
}

/// Returns the names of the SLS files whose states a highstate would run, in their order.
#[function("state.show_states")]
fn show_states(job: &Job, queue: Option<Value>, #[kwargs] kwargs: Dict) -> Result<Value> {
    show_assigned(job, queue, kwargs, |session, high| {
        let graph = session.compile(high, Audience::Scheduler)?;
        let names: Set = graph.nodes.iter().map(|&node| graph.chunk(node).sls()).collect();
        Ok(names.members().iter().collect::<List>())
    })
}

/// Returns the requisite graph of the highstate, in Graphviz's language.
#[function("state.graph_highstate")]
fn graph_highstate(job: &Job, queue: Option<Value>, #[kwargs] kwargs: Dict) -> Result<Value> {
    show_assigned(job, queue, kwargs, drawn)
}

/// Returns the SLS names that the top file assigns to this minion, by environment.
#[function("state.show_top")]
fn show_top(job: &Job, queue: Option<Value>, #[kwargs] kwargs: Dict) -> Result<Value> {
    session(job, settings(None, queue, kwargs)?, Scope::Top, |session| {
        session.demand_pillar()?;
        Ok(session.top()?.into_iter().collect::<Dict>())
    })
}

/// Returns, by environment, which SLS files the top file assigns to this minion and which it does not.
#[function("state.show_state_usage")]
fn show_state_usage(job: &Job, queue: Option<Value>, #[kwargs] kwargs: Dict) -> Result<Value> {
    session(job, settings(None, queue, kwargs)?, Scope::Top, |session| {
        let (matches, renderer, usage) = (session.top()?, session.job.renderer(), Dict::new());
        for env in renderer.environments()? {
            let assigned = matches.iter().find(|(matched, _)| *matched == env).map(|(_, names)| names);
            let all = renderer.available(&env)?;
            let (used, unused): (Vec<_>, Vec<_>) =
                all.iter().partition(|name| assigned.is_some_and(|names| names.contains(name)));
            let (count_used, count_unused) = (used.len(), unused.len());
            let counts = dict! {
                "used" => used, "unused" => unused,
                "count_all" => all.len(), "count_used" => count_used, "count_unused" => count_unused,
            };
            usage.insert(env, counts);
        }
        Ok(usage)
    })
}
