//! `event.*` and `state.event`: the event buses of the minion and its master.

mod states;

use std::io::Write;
use std::path::PathBuf;

use brine_config::{Role, opt};
use brine_job::{Job, function};
use brine_text::regex::{Flags, Regex};
use brine_text::{fnmatch, json};
use brine_value::{Dict, Error, Result, Value, dict};

/// Fires an event on the minion's own bus. Returns `False` if the minion daemon is not running.
#[function("event.fire", example = "'{\"colour\": \"red\"}' lights/changed")]
fn fire(job: &Job, data: Value, tag: String) -> Result<bool> {
    if data.as_dict().is_none() || tag.is_empty() {
        tracing::warn!("An event needs a tag, and a dictionary as its data");
        return Ok(false);
    }
    job.uplink().fire_event(&tag, &data)
}

/// Fires an event on the master's bus. Returns `False` if there is no master.
///
/// The members of `preload` go beside `tag` and `data` in the event.
#[function("event.fire_master", example = "'{\"colour\": \"red\"}' lights/changed")]
fn fire_master(job: &Job, data: Value, tag: String, preload: Option<Dict>) -> Result<bool> {
    let is_sent = send_to_master(job, &tag, data, preload)?;
    if !is_sent {
        tracing::warn!("Local mode detected. Event with tag {tag} will NOT be sent.");
    }
    Ok(is_sent)
}

/// Sends an event to the master or, if there is none, to the minion's own bus.
///
/// Its data is `data` and any further keyword arguments. `with_env`, `with_grains` and
/// `with_pillar` add all of those, or the keys in a list; `with_env_opts` adds `saltenv` and
/// `pillarenv`.
#[function("event.send", example = "deploy/done version=7 with_grains='[os]'")]
fn send(
    job: &Job,
    tag: String,
    #[default(())] data: Value,
    preload: Option<Dict>,
    #[flatten] extras: Extras,
    #[kwargs] kwargs: Dict,
) -> Result<bool> {
    let event = extras.gather(job);
    event.update(&kwargs);
    if !job.is_nested() {
        for (name, value) in job.info().published.entries().iter() {
            event.insert(format!("__pub_{name}"), value);
        }
    }
    match &data {
        Value::Dict(data) => event.update(data),
        data if data.is_truthy() => {
            tracing::warn!("The data of event {tag} is left out: it is not a dictionary")
        }
        _ => {}
    }
    Ok(send_to_master(job, &tag, (&event).into(), preload)? || fire(job, event.into(), tag)?)
}

#[derive(brine_job::Parameters)]
struct Extras {
    #[default(false)]
    with_env: Value,
    #[default(false)]
    with_grains: Value,
    #[default(false)]
    with_pillar: Value,
    #[default(false)]
    with_env_opts: bool,
}

impl Extras {
    fn gather(&self, job: &Job) -> Dict {
        let event = Dict::new();
        let add = |name: &str, wanted: &Value, all: &dyn Fn() -> Dict| {
            if wanted.is_truthy() {
                let is_wanted = |key: &Value| wanted.as_list().is_none_or(|keys| keys.items().contains(key));
                event
                    .insert(name, all().entries().iter().filter(|(key, _)| is_wanted(key)).collect::<Dict>());
            }
        };
        let text = |text: std::ffi::OsString| text.to_string_lossy().into_owned();
        add("environ", &self.with_env, &|| {
            std::env::vars_os().map(|(name, value)| (text(name), text(value))).collect()
        });
        add("grains", &self.with_grains, &|| job.grains().clone());
        add("pillar", &self.with_pillar, &|| job.pillar().clone());
        if self.with_env_opts {
            event.insert("saltenv", job.options().get(opt::SALTENV));
            event.insert("pillarenv", job.options().get(opt::PILLARENV));
        }
        event
    }
}

fn send_to_master(job: &Job, tag: &str, data: Value, preload: Option<Dict>) -> Result<bool> {
    let Some(preload) = preload else { return job.uplink().send_event(tag, &data) };
    let load = dict! { "tag" => tag, "data" => data };
    load.update(&preload);
    load.remove("cmd");
    Ok(job.uplink().ask_master("_minion_event", load)?.is_some())
}

/// Prints the events on this host's bus whose tag matches a glob or a regular expression, each as
/// its tag, a tab and JSON. It ends after `count` of them.
///
/// `node` is `minion` or `master`. It fails if that daemon is not running, or stops.
#[function("state.event", example = "'deploy/*' count=1 pretty=True")]
fn watch(
    job: &Job,
    #[default("*")] tagmatch: String,
    #[default(-1)] count: i64,
    #[default(false)] quiet: bool,
    sock_dir: Option<PathBuf>,
    #[default(false)] pretty: bool,
    #[default("minion")] node: String,
) -> Result<()> {
    let daemon = match node.as_str() {
        "minion" => Role::Minion,
        "master" => Role::Master,
        _ => return Err(Error::invocation("node must be 'minion' or 'master'")),
    };
    let sock_dir = sock_dir.unwrap_or_else(|| job.options().get(opt::SOCK_DIR));
    let mut events = job.uplink().listen(daemon, &sock_dir)?.ok_or_else(|| {
        Error::execution(format!("No {node} daemon has its event socket in {}", sock_dir.display()))
    })?;
    let regex = Regex::new(&tagmatch, Flags::NONE).ok();
    let layout = if pretty { json::Style::indented(4) } else { json::Style::default() };
    let style = json::Style { sort_keys: pretty, repr_unknown: true, ..layout };
    let mut heard = 0;
    while let Some((tag, data)) = events.next(None)? {
        let by_regex = || regex.as_ref().is_some_and(|regex| matches!(regex.full_match(&tag), Ok(Some(_))));
        if !fnmatch::matches(&tag, &tagmatch) && !by_regex() {
            continue;
        }
        if !quiet {
            writeln!(std::io::stdout(), "{tag}\t{}", json::dump(&data, &style)?)
                .map_err(|error| Error::io(&error, "standard output"))?;
        }
        heard += 1;
        if (0..=heard).contains(&count) {
            break;
        }
    }
    Ok(())
}
