//! The keyword arguments that the `state.*` functions share, and the job that they describe.

use std::path::PathBuf;
use std::sync::Arc;

use brine_config::{Options, SaltEnv, opt};
use brine_files::FileServer;
use brine_job::{Job, PillarRequest};
use brine_render::Strategy;
use brine_value::{Dict, Error, FromValue, Result, Value, nearest};
use brine_yaml::Dicts;

const KEYWORDS: &[&str] = &[
    "cache",
    "cache_name",
    "concurrent",
    "exclude",
    "force",
    "localconfig",
    "mock",
    "name",
    "orchestration_jid",
    "pillar",
    "pillar_enc",
    "pillarenv",
    "queue",
    "saltenv",
    "state_events",
    "sync_mods",
    "terse",
    "test",
    "whitelist",
];

/// The options that a master decides for its minions' runs.
const IMPOSED: [&str; 13] = [
    "default_top",
    "env_order",
    "file_roots",
    "jinja_env",
    "jinja_lstrip_blocks",
    "jinja_sls_env",
    "jinja_trim_blocks",
    "nodegroups",
    "renderer",
    "state_auto_order",
    "state_top",
    "state_top_saltenv",
    "top_file_merging_strategy",
];

/// Where a run's states come from.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Scope {
    /// The arguments.
    Given,
    /// Named SLS files, in `base` unless told otherwise.
    Named,
    /// The top file, in every environment unless told otherwise.
    Top,
}

#[derive(Clone)]
pub(super) struct Settings {
    given: Dict,
    /// Options that the function itself decides.
    forced: Dict,
}

impl Settings {
    /// Salt takes any keyword. One that looks like a slip, as `tset=True` does, is refused here.
    pub(super) fn new(keywords: Dict) -> Result<Self> {
        let names = keywords.keys().into_iter().map(|name| name.to_string());
        for name in names.filter(|name| !KEYWORDS.contains(&name.as_str()) && !name.starts_with("__")) {
            if let Some(near) = nearest(&name, KEYWORDS) {
                return Err(Error::invocation(format!(
                    "'{name}' is not an argument of a state run. Did you mean '{near}'?"
                )));
            }
            tracing::warn!("'{name}' is not an argument of a state run and has no effect");
        }
        Ok(Self { given: keywords, forced: Dict::new() })
    }

    /// Adds arguments that a function also takes by position.
    pub(super) fn with<const N: usize>(self, arguments: [(&str, Option<Value>); N]) -> Self {
        self.given.update(&arguments.into_iter().filter_map(|(name, value)| Some((name, value?))).collect());
        self
    }

    pub(super) fn forcing(self, option: &str, value: impl Into<Value>) -> Self {
        self.forced.insert(option, value);
        self
    }

    pub(super) fn get<T: FromValue>(&self, name: &str) -> Result<T> {
        let value = self.given.get(name).unwrap_or_default();
        T::from_value(value)
            .map_err(|error| Error::invocation(format!("Invalid value for '{name}': {error}")))
    }

    pub(super) fn flag(&self, name: &str) -> bool {
        self.given.flag(name)
    }

    /// The job that renders and runs the states, and the request that its pillar answers.
    pub(super) fn job(&self, caller: &Job, scope: Scope) -> Result<(Job, PillarRequest)> {
        let mut job = caller.with_own_retcode();
        let changes = self.local_config()?;
        if changes.contains("file_roots") && caller.options().get(opt::FILE_CLIENT) == "local" {
            job = job.with_files(Arc::new(FileServer::new(&caller.options().with(&changes)?)?));
        }
        self.choose_environments(caller.options(), scope, &changes)?;
        if let Some(test) = self.is_test(caller)? {
            changes.insert("test", test);
        }
        if scope != Scope::Given {
            impose(&caller.uplink().master_options()?, caller.options(), &changes);
        }
        if let Some(events) = self.get::<Option<bool>>("state_events")? {
            changes.insert("state_events", events);
        }
        changes.update(&self.forced);
        let identity = caller.identity().with_options(caller.options().with(&changes)?);
        let request = PillarRequest {
            saltenv: identity.options().get(opt::SALTENV),
            pillarenv: identity.options().get(opt::PILLARENV),
            overrides: self.pillar_overrides(caller)?,
            external: None,
        };
        let identity = if self.flag("localconfig") || !has_fresh_pillar(caller.options(), &request) {
            identity.with_pillar(&caller.uplink().pillar(&identity, &request)?)
        } else if request.overrides.is_empty() {
            identity
        } else {
            let pillar = identity.pillar().thaw();
            pillar_strategy(identity.options()).merge_into(&pillar, &request.overrides)?;
            identity.with_pillar(&pillar)
        };
        Ok((job.with_identity(identity), request))
    }

    fn local_config(&self) -> Result<Dict> {
        let Some(path) = self.get::<Option<PathBuf>>("localconfig")? else { return Ok(Dict::new()) };
        let read = || -> Result<Option<Dict>> {
            let bytes = brine_files::read_whole(&path)?;
            let text = brine_text::codec::source_text(&bytes)?;
            brine_yaml::load(&text, Dicts::Plain).map_err(|error| Error::render(error.to_string()))?.to()
        };
        let failed =
            |error| Error::execution(format!("Could not read localconfig {}: {error}", path.display()));
        Ok(read().map_err(failed)?.unwrap_or_default())
    }

    fn choose_environments(&self, options: &Options, scope: Scope, changes: &Dict) -> Result<()> {
        let (asked, configured) = (self.get::<Option<SaltEnv>>("saltenv")?, options.get(opt::SALTENV));
        if asked.is_some() && asked != configured && options.get(opt::LOCK_SALTENV) {
            return Err(Error::execution("lock_saltenv is enabled, saltenv cannot be changed"));
        }
        if self.given.contains("pillarenv") {
            changes.insert("pillarenv", self.get::<Option<SaltEnv>>("pillarenv")?);
        } else if self.given.contains("saltenv") && options.get(opt::PILLARENV_FROM_SALTENV) {
            changes.insert("pillarenv", asked.clone());
        }
        if asked.is_some()
            || scope == Scope::Top && self.given.contains("saltenv") && !options.get(opt::LOCK_SALTENV)
        {
            changes.insert("saltenv", asked);
        } else if scope == Scope::Named && configured.is_none() && !changes.flag("saltenv") {
            changes.insert("saltenv", "base");
        }
        Ok(())
    }

    /// `None` leaves it to the options. Anything but `False` is a dry run, to be on the safe side.
    fn is_test(&self, job: &Job) -> Result<Option<bool>> {
        let stored = || job.identity().grains().get("test").or_else(|| job.identity().pillar().get("test"));
        Ok(match self.get::<Option<Value>>("test")? {
            Some(given) => Some(given.as_bool() != Some(false)),
            None => stored().and_then(|test| test.as_bool()).filter(|test| *test),
        })
    }

    fn pillar_overrides(&self, job: &Job) -> Result<Dict> {
        let Some(mut given) = self.get::<Option<Value>>("pillar")? else { return Ok(Dict::new()) };
        if let Some(renderer) = self.get::<Option<String>>("pillar_enc")? {
            given = job.renderer().decrypt(&given.deep_copy(), &renderer.to_lowercase())?;
            if let Some(text) = given.as_str() {
                // The error would quote the secret.
                given = brine_yaml::load(text, Dicts::Plain).unwrap_or_default();
            }
        }
        given.as_dict().cloned().ok_or_else(|| {
            Error::invocation(
                "Pillar data must be formatted as a dictionary, unless pillar_enc is specified.",
            )
        })
    }
}

fn impose(master: &Dict, options: &Options, changes: &Dict) {
    if master.is_empty() || options.value("local_state").is_some_and(|local| local.is_truthy()) {
        return;
    }
    changes.update(&IMPOSED.into_iter().filter_map(|name| Some((name, master.get(name)?))).collect());
    for name in ["failhard", "state_aggregate", "state_events"] {
        let is_off = !options.value(name).is_some_and(|own| own.is_truthy());
        if let Some(value) = master.get(name).filter(|value| is_off && value.is_truthy()) {
            changes.insert(name, value);
        }
    }
}

/// `salt-call` has only just compiled its pillar. Overrides can be laid over that one, unless an
/// external pillar might have read them.
fn has_fresh_pillar(options: &Options, request: &PillarRequest) -> bool {
    let is_self_contained =
        || options.get(opt::FILE_CLIENT) == "local" && !options.get(opt::EXT_PILLAR).is_truthy();
    options.value("__cli").is_some_and(|program| program.as_str() == Some("salt-call"))
        && request.pillarenv == options.get(opt::PILLARENV)
        && (request.overrides.is_empty() || is_self_contained())
}

fn pillar_strategy(options: &Options) -> Strategy {
    let (name, renderer) = (options.get(opt::PILLAR_SOURCE_MERGING_STRATEGY), options.get(opt::RENDERER));
    Strategy::named(&name, &renderer, options.get(opt::PILLAR_MERGE_LISTS))
}

/// A list of names, or names with commas between them.
#[derive(Default)]
pub(super) struct Names(pub(super) Vec<Value>);

impl Names {
    pub(super) fn texts(&self) -> Vec<String> {
        self.0.iter().map(Value::to_string).collect()
    }
}

impl FromValue for Names {
    fn from_value(value: Value) -> Result<Self> {
        Ok(Self(match value {
            Value::None | Value::List(_) | Value::Tuple(_) => value.to()?,
            other => other.to::<String>()?.split(',').map(|name| name.trim().into()).collect(),
        }))
    }
}
