//! The functions that run states.

use std::sync::Arc;

use brine_config::{SaltEnv, opt};
use brine_files::Roots;
use brine_job::{Function, Job, function};
use brine_render::Document;
use brine_value::{Args, Dict, Error, Result, Value, dict};

use super::disable::objections;
use super::reuse::{self, HeadStart};
use super::session::{Session, Step, Stop, no_problems, session};
use super::settings::{Names, Scope, Settings};
use crate::foreign;
use crate::high::{self, Audience};
use crate::low::{Chunk, Graph};
use crate::run::faults;

/// Applies the SLS files `mods` as `state.sls` does, or without them the top file's, as
/// `state.highstate` does.
#[function("state.apply", example = "web,db test=True", outputter = "highstate")]
pub(super) fn apply(job: &Job, mods: Option<Value>, #[kwargs] kwargs: Dict) -> Result<Value> {
    match mods.filter(Value::is_truthy) {
        Some(mods) => apply_named(job, &mods.to()?, Settings::new(kwargs)?),
        None => apply_top(job, Settings::new(kwargs)?),
    }
}

/// `state.apply` with `test=True`.
#[function("state.test", example = "web", outputter = "highstate")]
fn test(job: &Job, mods: Option<Value>, #[kwargs] kwargs: Dict) -> Result<Value> {
    kwargs.insert("test", true);
    apply(job, mods, kwargs)
}

/// Applies the SLS files `mods`, a list or names with commas between them.
///
/// test        Only report what would change.
/// exclude     SLS names, or a list of `{sls: name}` and `{id: name}`, to leave out.
/// queue       Wait for other runs to end: True, or the most runs to wait behind.
/// concurrent  Run even if another run is under way.
/// saltenv     The environment of the SLS files. The default is `base`.
/// pillarenv   The environment of the pillar.
/// pillar      A dictionary to merge over the pillar. With `pillar_enc=gpg` it is decrypted first.
/// force       Run even if the pillar has errors.
/// mock        Order the states and test their conditions, but call none of them.
/// localconfig A file of minion options for this run.
/// sync_mods   Kinds of extension to sync first, or `all`.
/// terse       Return only the states that failed or changed.
/// cache       Run the high data that was last compiled, under `cache_name`, if there is any.
#[function("state.sls", example = "web,db pillar='{\"port\": 80}'", outputter = "highstate")]
fn sls(
    job: &Job,
    mods: Names,
    test: Option<Value>,
    exclude: Option<Value>,
    queue: Option<Value>,
    sync_mods: Option<Value>,
    state_events: Option<Value>,
    #[kwargs] kwargs: Dict,
) -> Result<Value> {
    let settings = Settings::new(kwargs)?.with([("test", test), ("exclude", exclude), ("queue", queue)]);
    apply_named(job, &mods, settings.with([("sync_mods", sync_mods), ("state_events", state_events)]))
}

fn apply_named(job: &Job, mods: &Names, settings: Settings) -> Result<Value> {
    let early = HeadStart::new(job, &settings);
    session(job, settings, Scope::Named, |session| {
        no_problems(objections(job, &mods.texts()))?;
        sync(session)?;
        session.job.identity().complete_grains_aside();
        session.check_pillar()?;
        let graph =
            reuse::graph(session, early, |session| Ok(vec![(session.saltenv(), mods.texts())]), |_| Ok(()))?;
        run_whole(session, graph)
    })
}

fn sync(session: &Session) -> Result<()> {
    let kinds = match session.settings.get("sync_mods")? {
        Value::Bool(all) => Vec::from_iter(all.then(|| "all".to_owned())),
        names => names.to::<Names>()?.texts(),
    };
    for kind in kinds {
        let name = format!("saltutil.sync_{kind}");
        match Function::find(&name) {
            Some(_) => drop(session.job.call(&name, Args::default().with("saltenv", session.saltenv()))?),
            None => tracing::warn!("Nothing is synced for sync_mods={kind}: '{name}' is not available"),
        }
    }
    Ok(())
}

fn run_whole(session: &mut Session, graph: Graph) -> Step<Dict> {
    let results = session.run(|run| run.whole(graph));
    if session.settings.flag("terse") || session.job.options().get(opt::STATE_DATA) == "terse" {
        let is_quiet = |result: &Dict| result.flag("result") && !result.flag("changes");
        let entries = results.entries();
        return Ok(entries.iter().filter(|(_, result)| !result.as_dict().is_some_and(is_quiet)).collect());
    }
    Ok(results)
}

/// Applies the SLS files that the top file assigns to this minion.
///
/// `whitelist` narrows them to the names given. The other keywords are those of `state.sls`.
#[function("state.highstate", example = "test=True", outputter = "highstate")]
fn highstate(
    job: &Job,
    test: Option<Value>,
    queue: Option<Value>,
    state_events: Option<Value>,
    #[kwargs] kwargs: Dict,
) -> Result<Value> {
    apply_top(
        job,
        Settings::new(kwargs)?.with([("test", test), ("queue", queue), ("state_events", state_events)]),
    )
}

fn apply_top(job: &Job, settings: Settings) -> Result<Value> {
    if !objections(job, &["highstate".to_owned()]).is_empty() {
        let name = "Salt highstate run is disabled. To re-enable, run state.enable highstate";
        return Ok(dict! { "name" => name, "result" => "False", "comment" => "Disabled" }.into());
    }
    apply_assigned(job, settings)
}

/// As `state.highstate`, with the top file `topfn` in place of the usual one.
#[function("state.top", example = "other_top.sls", outputter = "highstate")]
fn top(
    job: &Job,
    topfn: String,
    test: Option<Value>,
    queue: Option<Value>,
    #[kwargs] kwargs: Dict,
) -> Result<Value> {
    let settings = Settings::new(kwargs)?.with([("test", test), ("queue", queue)]);
    apply_assigned(job, settings.forcing("state_top", topfn))
}

fn apply_assigned(job: &Job, settings: Settings) -> Result<Value> {
    let early = HeadStart::new(job, &settings);
    session(job, settings, Scope::Top, |session| {
        let graph = assigned_graph(session, early)?;
        run_whole(session, graph)
    })
}

fn assigned_graph(session: &mut Session, early: HeadStart) -> Step<Graph> {
    let nothing = |why: &str| {
        let result = dict! {
            "result" => false, "comment" => why, "name" => "No States", "changes" => Dict::new(), "__run_num__" => 0,
        };
        Stop::failure(dict! { "no_|-states_|-states_|-None" => result })
    };
    sync(session)?;
    session.job.identity().complete_grains_aside();
    // Pillar may fail only for want of a grain or a module that is about to be synced.
    let top = session.top();
    if let Ok(matches) = &top
        && !matches.is_empty()
    {
        session.autoload(matches)?;
    }
    session.check_pillar()?;
    let matches = |session: &Session| {
        let mut matches = top?;
        if matches.is_empty() {
            return Err(nothing(
                "No Top file or master_tops data matches found. Please see master log for details.",
            ));
        }
        let whitelist = session.settings.get::<Names>("whitelist")?.texts();
        if !whitelist.is_empty() {
            matches.iter_mut().for_each(|(_, names)| names.retain(|name| whitelist.contains(name)));
        }
        Ok(matches)
    };
    let vet =
        |high: &Dict| if high.is_empty() { Err(nothing("No states found for this minion")) } else { Ok(()) };
    reuse::graph(session, early, matches, vet)
}

/// Applies the state `id_` of the SLS files `mods`, and the states that it needs.
#[function("state.sls_id", example = "nginx web", outputter = "highstate")]
fn sls_id(
    job: &Job,
    id_: String,
    mods: Names,
    test: Option<Value>,
    queue: Option<Value>,
    state_events: Option<Value>,
    #[kwargs] kwargs: Dict,
) -> Result<Value> {
    let settings =
        Settings::new(kwargs)?.with([("test", test), ("queue", queue), ("state_events", state_events)]);
    session(job, settings, Scope::Named, |session| {
        session.check_pillar()?;
        let high = session.gather_named(mods.texts())?;
        // What cannot be extended is in files that were not asked for, so it is no fault here.
        high::extend(&high);
        session.invert(&high, Vec::new(), Audience::Scheduler)?;
        let mut graph = session.link(high)?;
        graph.keep_only(&id_);
        if graph.nodes.is_empty() {
            let (mods, env) = (mods.texts().join(","), session.saltenv());
            let message = format!("No matches for ID '{id_}' found in SLS '{mods}' within saltenv '{env}'");
            return Err(Error::invocation(message).into());
        }
        Ok(session.run(|run| run.only(graph)))
    })
}

/// Applies one state function. Further keywords are its arguments.
#[function("state.single", example = "file.directory /srv/app mode=755", outputter = "highstate")]
fn single(
    job: &Job,
    fun: String,
    name: Value,
    test: Option<Value>,
    queue: Option<Value>,
    #[kwargs] kwargs: Dict,
) -> Result<Value> {
    let declares =
        |keyword| foreign::find(job, &fun).is_some_and(|state| state.signature().declares(keyword));
    let own = ["concurrent", "localconfig", "mock", "pillar", "pillar_enc", "pillarenv", "saltenv"].map(
        |keyword| {
            (
                keyword,
                if keyword == "saltenv" || declares(keyword) {
                    kwargs.get(keyword)
                } else {
                    kwargs.remove(keyword)
                },
            )
        },
    );
    let settings = Settings::new(Dict::new())?.with(own).with([("test", test), ("queue", queue)]);
    session(job, settings, Scope::Given, |session| {
        let (module, function) =
            fun.split_once('.').ok_or_else(|| Stop::refusal("Invalid function passed"))?;
        kwargs.update(&dict! { "state" => module, "fun" => function, "__id__" => &name, "name" => &name });
        apply_chunk(session, kwargs)
    })
}

/// Applies one low chunk: a dictionary of `state`, `fun`, `name` and arguments.
#[function("state.low", example = "'{\"state\": \"test\", \"fun\": \"nop\", \"name\": \"x\"}'")]
fn low(job: &Job, data: Dict, queue: Option<Value>, #[kwargs] kwargs: Dict) -> Result<Value> {
    session(job, Settings::new(kwargs)?.with([("queue", queue)]), Scope::Given, |session| {
        let low = data.shallow_copy();
        low.insert("__id__", low.get("__id__").or_else(|| low.get("name")));
        Ok(apply_chunk(session, low)?.entries().values().next().cloned())
    })
}

fn apply_chunk(session: &mut Session, low: Dict) -> Step<Dict> {
    let faults = faults(&session.job, &low);
    if !faults.is_empty() {
        return Err(Stop::messages(faults));
    }
    Ok(session.run(|run| run.only(Graph::unlinked(vec![Chunk::new(low)]))))
}

/// Applies high data, as `state.show_sls` prints it.
#[function("state.high", example = "'{\"vim\": {\"pkg\": [\"installed\"]}}'")]
fn high_data(
    job: &Job,
    data: Value,
    test: Option<Value>,
    queue: Option<Value>,
    #[kwargs] kwargs: Dict,
) -> Result<Value> {
    session(job, Settings::new(kwargs)?.with([("test", test), ("queue", queue)]), Scope::Given, |session| {
        let invalid = || Stop::messages(vec!["High data is not a dictionary and is invalid".into()]);
        session.apply(data.as_dict().ok_or_else(invalid)?.deep_copy())
    })
}

/// Applies an SLS file of this machine, given by its path.
#[function("state.template", example = "/root/bootstrap.sls", outputter = "highstate")]
fn template(job: &Job, tem: String, queue: Option<Value>, #[kwargs] kwargs: Dict) -> Result<Value> {
    session(job, Settings::new(kwargs)?.with([("queue", queue)]), Scope::Named, |session| {
        session.demand_pillar()?;
        let (path, env) = (format!("{}.sls", tem.strip_suffix(".sls").unwrap_or(&tem)), session.saltenv());
        let high = session.gather_with(|gatherer| gatherer.local(&path, &env))?;
        session.apply(high)
    })
}

/// Applies the text of an SLS file, which may not include, exclude or extend.
#[function("state.template_str", example = "'hello: test.nop'", outputter = "highstate")]
fn template_str(job: &Job, tem: Value, queue: Option<Value>, #[kwargs] kwargs: Dict) -> Result<Value> {
    const NAME: &str = "<template-str>";
    session(job, Settings::new(kwargs)?.with([("queue", queue)]), Scope::Given, |session| {
        // The command line reads one-line YAML before it gets here.
        let data = match tem.as_bytes() {
            Some(text) => session.job.renderer().render(&Document::new(NAME, text, &session.saltenv()))?,
            None => tem.deep_copy(),
        };
        if !data.is_truthy() {
            return Ok(Dict::new());
        }
        session.apply(high::normalize_template(&data, NAME).map_err(Stop::Problems)?)
    })
}

/// Applies orchestration SLS files from this minion's own `file_roots`.
#[function("state.orchestrate", example = "deploy")]
fn orchestrate(
    job: &Job,
    mods: Names,
    #[default("base")] saltenv: SaltEnv,
    test: Option<Value>,
    exclude: Option<Value>,
    pillar: Option<Value>,
    pillarenv: Option<Value>,
) -> Result<Dict> {
    let settings = Settings::new(dict! { "saltenv" => saltenv, "orchestration_jid" => &job.info().jid })?;
    let settings =
        settings.with([("test", test), ("exclude", exclude), ("pillar", pillar), ("pillarenv", pillarenv)]);
    let local = job.with_own_retcode().with_files(Arc::new(Roots::files(job.options())?));
    let results = apply_named(&local, &mods, settings)?;
    let retcode = i32::from(local.retcode() != 0);
    job.set_retcode(retcode);
    Ok(
        dict! { "data" => dict! { job.identity().id() => results }, "outputter" => "highstate", "retcode" => retcode },
    )
}
