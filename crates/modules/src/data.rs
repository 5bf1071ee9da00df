//! `data.*`: the minion's data store, one msgpack dict in its cache folder.

use std::fs::{self, File};
use std::io::ErrorKind;

use brine_config::{Options, opt};
use brine_job::{Job, function};
use brine_value::{Dict, Error, Result, Value};

const FILE: &str = "datastore";

pub(crate) fn load(options: &Options) -> Result<Dict> {
    let path = options.get(opt::CACHEDIR).join(FILE);
    match fs::read(&path) {
        Ok(bytes) => brine_msgpack::unpack_exact(&bytes)
            .and_then(|data| data.to())
            .map_err(|error| error.context(path.display())),
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(Dict::new()),
        Err(error) => Err(Error::io(&error, path)),
    }
}

/// Changes the store, while no other job can.
pub(crate) fn edit<R>(options: &Options, change: impl FnOnce(&Dict) -> R) -> Result<R> {
    let folder = options.get(opt::CACHEDIR);
    let lock = fs::create_dir_all(&folder).and_then(|()| File::create(folder.join(".datastore.lock")));
    let _held =
        lock.and_then(|lock| lock.lock().map(|()| lock)).map_err(|error| Error::io(&error, &folder))?;
    let data = load(options)?;
    let result = change(&data);
    brine_os::atomic::write(folder.join(FILE), brine_msgpack::pack(&data.into())?, 0o600).map(|()| result)
}

/// Returns the whole data store.
#[function("data.load", "data.items")]
fn load_all(job: &Job) -> Result<Dict> {
    load(job.options())
}

/// Replaces the whole data store with a dictionary, or the text of one. Anything else gives `False`.
#[function("data.dump", example = "'{eggs: spam}'")]
fn dump(job: &Job, new_data: Value) -> Result<bool> {
    let parsed = new_data.as_str().map(brine_yaml::argument);
    let Value::Dict(new_data) = parsed.unwrap_or(new_data) else { return Ok(false) };
    edit(job.options(), |data| data.edit(|all| all.clone_from(&new_data.entries()))).map(|()| true)
}

/// Empties the data store.
#[function("data.clear")]
fn clear(job: &Job) -> Result<bool> {
    match fs::remove_file(job.options().get(opt::CACHEDIR).join(FILE)) {
        Err(error) if error.kind() != ErrorKind::NotFound => Err(Error::io(&error, FILE)),
        _ => Ok(true),
    }
}

/// Sets a key.
#[function("data.update", example = "eggs spam")]
fn update(job: &Job, key: Value, value: Value) -> Result<bool> {
    key.check_hashable()?;
    edit(job.options(), |data| data.insert(key, value)).map(|_| true)
}

/// Sets a key, if it now has `old_value`.
#[function("data.cas", example = "eggs ham spam")]
fn cas(job: &Job, key: Value, value: Value, old_value: Value) -> Result<bool> {
    edit(job.options(), |data| data.get(&key) == Some(old_value) && data.insert(key, value).is_some())
}

/// Removes a key and returns its value.
#[function("data.pop", example = "eggs")]
fn pop(job: &Job, key: Value, #[default(())] default: Value) -> Result<Value> {
    edit(job.options(), |data| data.remove(&key).unwrap_or(default))
}

/// Returns the value of a key, or the values of those in a list that are set.
#[function("data.get", example = "eggs")]
fn get(job: &Job, key: Value, #[default(())] default: Value) -> Result<Value> {
    let data = load(job.options())?;
    Ok(match key {
        Value::List(keys) => Value::List(keys.items().iter().filter_map(|key| data.get(key)).collect()),
        _ => data.get(&key).unwrap_or(default),
    })
}

/// Lists the keys.
#[function("data.keys")]
fn keys(job: &Job) -> Result<Vec<Value>> {
    Ok(load(job.options())?.keys())
}

/// Lists the values.
#[function("data.values")]
fn values(job: &Job) -> Result<Vec<Value>> {
    Ok(load(job.options())?.entries().values().cloned().collect())
}

/// Whether a key is set.
#[function("data.has_key", example = "eggs")]
fn has_key(job: &Job, key: Value) -> Result<bool> {
    Ok(load(job.options())?.contains(&key))
}
