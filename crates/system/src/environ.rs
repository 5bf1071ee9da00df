//! `environ`: the variables that child processes inherit. Brine's own environment never changes;
//! what is set lies over it, and is applied when a child is started.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};

use brine_job::{Job, function, state};
use brine_state::{Context, Plan, Report, State};
use brine_value::{Dict, Error, Result, Value, dict};
use parking_lot::Mutex;

use crate::machine::{or_unchanged, settled};

/// The most variables that a job, or the daemon, may have set or unset. More are refused.
const MAX_VARIABLES: usize = 4096;

/// `None` unsets a variable.
#[derive(Default)]
struct Overlay(Mutex<BTreeMap<OsString, Option<OsString>>>);

/// What `update_minion` has set. Like the environment that it lies over, it is the whole process's.
static DAEMON: Overlay = Overlay(Mutex::new(BTreeMap::new()));

impl Overlay {
    fn set(&self, changes: &Dict) -> Result<()> {
        let mut overlay = self.0.lock();
        let mut updated = overlay.clone();
        for (name, value) in changes.entries().iter() {
            updated.insert(name.to_string().into(), value.as_str().map(OsString::from));
        }
        if updated.len() > MAX_VARIABLES {
            return Err(Error::limit(format!(
                "No more than {MAX_VARIABLES} environment variables can be set"
            )));
        }
        *overlay = updated;
        Ok(())
    }
}

/// The environment that a job's children, or else the minion's own, inherit.
pub fn variables(job: Option<&Job>) -> BTreeMap<OsString, OsString> {
    let mut variables: BTreeMap<_, _> = std::env::vars_os().collect();
    let own = job.map(Job::context::<Overlay>);
    for overlay in [Some(&DAEMON), own.as_deref()].into_iter().flatten() {
        for (name, value) in overlay.0.lock().iter() {
            match value {
                Some(value) => variables.insert(name.clone(), value.clone()),
                None => variables.remove(name),
            };
        }
    }
    variables
}

fn text(text: &OsStr) -> Value {
    text.to_string_lossy().into()
}

/// Each variable's new text, or `None` to unset it. It is `None` as a whole if a name or value cannot be one.
fn resolve(job: &Job, given: &Dict, false_unsets: bool, clear_all: bool) -> Result<Option<Dict>> {
    let cleared = if false_unsets { Value::None } else { "".into() };
    let others = if clear_all { items(job)?.keys() } else { Vec::new() };
    let changes: Dict =
        others.into_iter().filter(|name| !given.contains(name)).map(|name| (name, &cleared)).collect();
    for (name, value) in given.entries().iter() {
        let value = match value.as_str() {
            _ if name.as_str().is_none_or(|name| name.is_empty() || name.contains(['=', '\0'])) => {
                return Ok(None);
            }
            Some(text) if !text.contains('\0') => value,
            _ if matches!(value, Value::Bool(false)) => &cleared,
            _ => return Ok(None),
        };
        changes.insert(name, value);
    }
    Ok(Some(changes))
}

fn store(job: &Job, changes: &Dict, update_minion: bool) -> Result<()> {
    job.context::<Overlay>().set(changes)?;
    if update_minion { DAEMON.set(changes) } else { Ok(()) }
}

/// Returns all the variables.
#[function("environ.items")]
fn items(job: &Job) -> Result<Dict> {
    Ok(variables(Some(job)).iter().map(|(name, value)| (text(name), text(value))).collect())
}

/// Returns a variable, or else `default`.
#[function("environ.get", example = "PATH")]
fn get(job: &Job, key: Value, #[default("")] default: Value) -> Result<Value> {
    Ok(if key.as_str().is_some() { items(job)?.get(&key).unwrap_or(default) } else { false.into() })
}

/// Whether a variable is set, and to `value` if that is given.
#[function("environ.has_value", example = "LANG C")]
fn has_value(job: &Job, key: String, value: Option<Value>) -> Result<bool> {
    Ok(items(job)?.get(&key).is_some_and(|current| value.is_none_or(|value| value == current)))
}

/// Returns one variable or a list of them, by name.
#[function("environ.item", example = "'[PATH, HOME]'")]
fn item(job: &Job, keys: Vec<String>, #[default("")] default: Value) -> Result<Dict> {
    let all = items(job)?;
    Ok(keys.iter().map(|key| (key, all.get(key).unwrap_or_else(|| default.clone()))).collect())
}

/// Sets a variable for the rest of this job. `False` empties it, or with `false_unsets` unsets it.
/// `permanent` is for Windows.
#[function("environ.setval", example = "LANG C")]
fn setval(
    job: &Job,
    key: String,
    val: Value,
    #[default(false)] false_unsets: bool,
    #[default(false)] permanent: bool,
) -> Result<Value> {
    let set = setenv(job, dict! { &key => val }.into(), false_unsets, false, false, permanent)?;
    Ok(set.get(&key).unwrap_or(set))
}

/// Sets variables for the rest of this job, and with `update_minion` for the daemon's later jobs.
/// `False` empties one, or with `false_unsets` unsets it; `clear_all` does that to all the others.
#[function("environ.setenv", example = "'{LANG: C}'")]
fn setenv(
    job: &Job,
    environ: Value,
    #[default(false)] false_unsets: bool,
    #[default(false)] clear_all: bool,
    #[default(false)] update_minion: bool,
    #[default(false)] _permanent: bool,
) -> Result<Value> {
    match environ.as_dict().map(|given| resolve(job, given, false_unsets, clear_all)).transpose()?.flatten() {
        Some(changes) => store(job, &changes, update_minion).map(|()| changes.into()),
        None => Ok(false.into()),
    }
}

/// Sets the variable `name`, or those in a dictionary `value`, for the rest of this run, and with
/// `update_minion` for the daemon's later jobs. `False` empties one, or with `false_unsets` unsets it;
/// `clear_all` does that to all the others. `permanent` is for Windows.
#[state("environ.setenv")]
struct SetEnv {
    name: String,
    value: Value,
    #[default(false)]
    false_unsets: bool,
    #[default(false)]
    clear_all: bool,
    #[default(false)]
    update_minion: bool,
    #[default(false)]
    _permanent: bool,
}

impl State for SetEnv {
    /// The variables as they are, and those to be set.
    type Seen = (Dict, Dict);
    type Step = Dict;

    fn observe(&self, cx: &Context) -> Result<(Dict, Dict)> {
        let given = match &self.value {
            Value::Dict(given) => given.clone(),
            Value::Str(_) | Value::Bool(false) => dict! { &self.name => &self.value },
            _ => return Err(Error::invocation("Environ value must be string, dict or False")),
        };
        let wanted = resolve(cx.job(), &given, self.false_unsets, self.clear_all)?;
        let complaint =
            "Failed to set environ variables\nEach needs a name without '=', and text or False for its value";
        Ok((items(cx.job())?, wanted.ok_or_else(|| Error::invocation(complaint))?))
    }

    fn plan(&self, (current, wanted): (Dict, Dict)) -> Result<Plan<Dict>> {
        let entries = wanted.entries();
        let differing: Dict = entries
            .iter()
            .filter(|(name, value)| current.get(*name).unwrap_or_default() != **value)
            .collect();
        if differing.is_empty() {
            let preview = Report::success("Environ values are already set with the correct values");
            return Ok(Plan {
                preview,
                ..settled("Environ values were already set with the correct values")
            });
        }
        let report = Report::success("Environ values were set").with_changes(wanted.shallow_copy());
        let preview = Report::success("Environ values will be changed").with_changes(differing);
        Ok(Plan { steps: vec![wanted], preview, report })
    }

    fn apply(&self, wanted: Dict, cx: &Context, report: &mut Report) -> Result<()> {
        or_unchanged(store(cx.job(), &wanted, self.update_minion), report)
    }
}
