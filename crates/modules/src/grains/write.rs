//! The `grains.*` functions that change the `grains` file.

use std::fs::File;

use brine_job::{Job, function};
use brine_os::atomic::{Attributes, Replacement};
use brine_value::{Dict, Error, MAX_DEPTH, Result, Str, Value, dict, list, path};
use brine_yaml::Style;

/// Sets top-level grains, here and in the `grains` file. With `destructive`, `None` removes one.
#[function("grains.setvals", example = "'{role: web, rack: 4}'")]
fn setvals(
    job: &Job,
    grains: Value,
    #[default(false)] destructive: bool,
    #[default(true)] refresh_pillar: bool,
) -> Result<Dict> {
    let grains = grains.as_dict().ok_or_else(|| Error::execution("setvals grains must be a dictionary."))?;
    store(job, grains.clone(), destructive, refresh_pillar)
}

/// Sets one top-level grain, here and in the `grains` file.
#[function("grains.setval", example = "role web", outputter = "nested")]
fn setval(
    job: &Job,
    key: Value,
    val: Value,
    #[default(false)] destructive: bool,
    #[default(true)] refresh_pillar: bool,
) -> Result<Dict> {
    store(job, dict! { key.check_hashable()? => val }, destructive, refresh_pillar)
}

fn store(job: &Job, changes: Dict, destructive: bool, refresh_pillar: bool) -> Result<Dict> {
    let path = super::file_path(job.options());
    let folder = path.with_file_name(".");
    if job.device().is_some() {
        let own = path.parent().unwrap_or(&folder);
        std::fs::create_dir_all(own).map_err(|error| Error::io(&error, own))?;
    }
    // Jobs and commands that run at once must not lose each other's changes.
    let lock = File::open(&folder).and_then(|folder| folder.lock().map(|()| folder));
    let lock = lock.map_err(|error| Error::io(&error, &folder))?;
    let saved = super::read_file(job.options())
        .map_err(|error| error.context("Unable to read existing grains file"))?;
    let apply = |grains: &Dict| {
        for (key, value) in changes.entries().iter() {
            match value.check_defined()?.check_insertable(grains.address())? {
                Value::None if destructive => grains.remove(key),
                _ => grains.insert(key, value),
            };
        }
        Ok::<_, Error>(())
    };
    apply(&saved)?;
    let mut file = Replacement::begin(path.canonicalize().unwrap_or(path))?;
    file.append(brine_yaml::dump(&saved.into(), &Style::block())?.as_bytes())?;
    file.seal(Attributes::default())?.commit()?;
    drop(lock);
    apply(job.grains())?;
    crate::saltutil::refresh_grains(job, refresh_pillar, false)?;
    Ok(changes)
}

/// A grain named by a path. It works on a copy, so nothing changes until the file has been written.
struct Nested<'a> {
    grains: Value,
    key: &'a str,
    delimiter: &'a str,
}

impl<'a> Nested<'a> {
    fn new(job: &Job, key: &'a str, delimiter: &'a str) -> Result<Self> {
        match key.matches(delimiter).count() {
            _ if delimiter.is_empty() => Err(Error::value_error("empty separator")),
            MAX_DEPTH.. => Err(Error::too_deep()),
            _ => Ok(Self { grains: job.grains().deep_copy().into(), key, delimiter }),
        }
    }

    fn at(&self, key: &str) -> Option<Value> {
        path::get(&self.grains, key, self.delimiter)
    }

    /// The top-level grain with `value` in place. `enclose` gets each parent's path and the parent,
    /// the last step and what goes there; it returns the new parent, or why there is none.
    fn with<E>(
        &self,
        mut value: Value,
        enclose: impl Fn(&str, Value, &str, Value) -> Result<Value, E>,
    ) -> Result<Dict, E> {
        let mut key = self.key;
        while let Some((parent, step)) = key.rsplit_once(self.delimiter) {
            value = enclose(parent, self.at(parent).unwrap_or_else(|| Dict::new().into()), step, value)?;
            key = parent;
        }
        Ok(dict! { key => value })
    }

    fn save_list(&self, job: &Job, list: Value) -> Result<Value> {
        let changes = self.with(list, |path, parent, step, value| match &parent {
            Value::Dict(dict) => {
                dict.insert(step, value);
                Ok(parent)
            }
            // The list that was changed is already one of its members.
            Value::List(_) if self.at(self.key).is_some() => Ok(parent),
            _ => Err(Error::execution(format!("The key {path} is not a dictionary"))),
        })?;
        store(job, changes, false, true).map(Value::from)
    }
}

/// Adds a value, or each of a list of values, to a grain that is a list. `convert` first makes any
/// other grain a list.
#[function("grains.append", example = "roles web")]
fn append(
    job: &Job,
    key: Str,
    val: Value,
    #[default(false)] convert: bool,
    #[default(":")] delimiter: Str,
) -> Result<Value> {
    let grain = Nested::new(job, &key, &delimiter)?;
    let list = match grain.at(&key) {
        Some(Value::List(list)) => list,
        None => list![],
        Some(Value::None) if convert => list![],
        Some(other) if convert => list![other],
        Some(_) => return Ok(format!("The key {key} is not a valid list").into()),
    };
    if list.items().contains(&val) {
        return Ok(format!("The val {val} was already in the list {key}").into());
    }
    val.as_list()
        .map_or_else(|| vec![val.clone()], |more| more.to_vec())
        .into_iter()
        .for_each(|item| list.push(item));
    grain.save_list(job, list.into())
}

/// Takes a value out of a grain that is a list.
#[function("grains.remove", example = "roles web")]
fn remove(job: &Job, key: Str, val: Value, #[default(":")] delimiter: Str) -> Result<Value> {
    let grain = Nested::new(job, &key, &delimiter)?;
    let Value::List(list) = grain.at(&key).unwrap_or(list![].into()) else {
        return Ok(format!("The key {key} is not a valid list").into());
    };
    let Some(index) = list.items().iter().position(|item| *item == val) else {
        return Ok(format!("The val {val} was not in the list {key}").into());
    };
    list.edit(|items| items.remove(index));
    grain.save_list(job, list.into())
}

/// Sets the grain at a path. Replacing a list or a dictionary, or making one, takes `force`.
#[function("grains.set", example = "apps:web:port 8080")]
fn set(
    job: &Job,
    key: Str,
    #[default("")] val: Value,
    #[default(false)] force: bool,
    #[default(false)] destructive: bool,
    #[default(":")] delimiter: Str,
) -> Result<Dict> {
    const FORCE: &str = "Use 'force=True' to overwrite.";
    let report = |result: bool, comment: String, changes: Dict| {
        Ok(dict! { "comment" => comment, "changes" => changes, "result" => result })
    };
    let is_container = |value: &Value| matches!(value, Value::List(_) | Value::Dict(_));
    let removes = destructive && val.is_none();
    let grain = Nested::new(job, &key, &delimiter)?;
    let changes = match grain.at(&key) {
        Some(old) if old == val && !removes => {
            return report(true, "Grain is already set".into(), Dict::new());
        }
        Some(old) if !force && is_container(&old) => {
            Err(format!("The key '{key}' exists but is a dict or a list."))
        }
        Some(old) if !force && !old.is_none() && is_container(&val) => {
            Err(format!("The key '{key}' exists and the given value is a dict or a list."))
        }
        _ => grain.with(val, |path, parent, step, value| match parent {
            Value::Dict(dict) => {
                if removes && value.is_none() {
                    dict.remove(step)
                } else {
                    dict.insert(step, value)
                };
                Ok(dict.into())
            }
            Value::List(list) => Ok(with_member(list.to_vec(), step, &value).into()),
            _ if force || parent == step => Ok(dict! { step => value }.into()),
            _ => Err(format!(
                "The key '{path}' value is '{parent}', which is different from the provided key '{step}'."
            )),
        }),
    };
    match changes {
        Ok(changes) => report(true, String::new(), store(job, changes, destructive, true)?),
        Err(refusal) => report(false, format!("{refusal} {FORCE}"), Dict::new()),
    }
}

/// In a list, a key lives in the dicts that have it, or else in one of its own.
fn with_member(mut items: Vec<Value>, key: &str, value: &Value) -> Vec<Value> {
    let holds = |item: &Value| *item == key || item.get(key).is_some();
    if !items.iter().any(holds) {
        items.push(key.into());
    }
    for item in items.iter_mut().filter(|item| holds(item)) {
        let holder = item.as_dict().cloned().unwrap_or_default();
        holder.insert(key, value);
        *item = holder.into();
    }
    items
}

/// Sets a grain to `None`, or removes it if `destructive`.
#[function("grains.delval", example = "role")]
fn delval(
    job: &Job,
    key: Str,
    #[default(false)] destructive: bool,
    #[default(false)] force: bool,
) -> Result<Dict> {
    set(job, key, Value::None, force, destructive, ":".into())
}

/// Removes a grain. A list or a dictionary takes `force`.
#[function("grains.delkey", example = "role")]
fn delkey(job: &Job, key: Str, #[default(false)] force: bool) -> Result<Dict> {
    delval(job, key, true, force)
}
