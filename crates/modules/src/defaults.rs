//! `defaults.*`: a formula's default settings, and merging over them.

use brine_config::SaltEnv;
use brine_job::{Job, function};
use brine_text::codec::source_text;
use brine_value::{Dict, Error, Result, Value, path};

/// Returns the value at `formula:a:b` from `salt://formula/defaults.yaml` or `defaults.json`.
#[function("defaults.get", example = "core:users:root")]
fn get(job: &Job, key: String, #[default("")] default: Value) -> Result<Value> {
    let (formula, rest) = key.split_once(':').unwrap_or((&key, ""));
    let defaults = load(job, formula)?;
    Ok(if rest.is_empty() { defaults } else { path::get(&defaults, rest, ":").unwrap_or(default) })
}

fn load(job: &Job, formula: &str) -> Result<Value> {
    for format in ["yaml", "json"] {
        let path = format!("{formula}/defaults.{format}");
        let Some(bytes) = job.files().read(&SaltEnv::base(), &path)? else { continue };
        let parsed = source_text(&bytes).and_then(|text| match format {
            "yaml" => Ok(brine_yaml::load(&text, brine_yaml::Dicts::Plain)?),
            _ => Ok(brine_text::json::parse(&text)?),
        });
        let parsed = parsed.map_err(|error| Error::execution(format!("salt://{path}: {error}")))?;
        return Ok(if parsed.is_truthy() { parsed } else { Dict::new().into() });
    }
    Ok(Value::None)
}

/// A dict argument, for which `None` is an empty one if `convert_none`.
pub(crate) fn dict_argument(value: &Value, convert_none: bool) -> Result<Dict> {
    match value.check_defined()? {
        Value::Dict(dict) => Ok(dict.clone()),
        Value::None if convert_none => Ok(Dict::new()),
        _ => Err(Error::type_error("Cannot update using non-dict types in dictupdate.update()")),
    }
}

/// `dest` itself, or a copy of it.
fn target(dest: &Value, in_place: bool, convert_none: bool, verb: &str) -> Result<Dict> {
    if in_place && dest.is_none() {
        return Err(Error::type_error(format!("Can't perform in-place {verb} into NoneType")));
    }
    dict_argument(dest, convert_none).map(|dest| if in_place { dest } else { dest.deep_copy() })
}

/// Merges `src` into `dest` in depth, changing `dest` unless `in_place=False`.
#[function("defaults.merge", example = "'{a: b}' '{d: e}'")]
fn merge(
    dest: Value,
    src: Value,
    #[default(false)] merge_lists: bool,
    #[default(true)] in_place: bool,
    #[default(true)] convert_none: bool,
) -> Result<Dict> {
    let merged = target(&dest, in_place, convert_none, "merge")?;
    brine_value::merge::update(&merged, &dict_argument(&src, convert_none)?, merge_lists)?;
    Ok(merged)
}

/// Returns a copy that shares nothing with `source`.
#[function("defaults.deepcopy", example = "'{a: b}'")]
fn deepcopy(source: Value) -> Result<Value> {
    Ok(source.deep_copy())
}

/// Puts `defaults` under each value of `dest`.
#[function("defaults.update", example = "'{web1: {port: 81}}' '{port: 80, enabled: true}'")]
fn update(
    dest: Value,
    defaults: Value,
    #[default(true)] merge_lists: bool,
    #[default(true)] in_place: bool,
    #[default(true)] convert_none: bool,
) -> Result<Dict> {
    let nodes = target(&dest, in_place, convert_none, "update")?;
    for (name, own) in nodes.entries().iter() {
        let (base, own) = (dict_argument(&defaults, convert_none)?, dict_argument(own, convert_none)?);
        let merged = Value::from(brine_value::merge::recurse(&base, &own, merge_lists)?);
        nodes.insert(name, merged.check_insertable(nodes.address())?);
    }
    Ok(nodes)
}
