//! `slsutil.*`: helpers for templates.

mod banner;

use brine_config::SaltEnv;
use brine_job::{Job, function};
use brine_render::serializers::Serializer;
use brine_render::{Document, Strategy};
use brine_system::Source;
use brine_value::{Dict, Error, Result, Value};

use crate::defaults::dict_argument;

/// Merges `upd` into `dest`, which it changes and returns.
#[function("slsutil.update", example = "'{foo: Foo}' '{bar: Bar}'")]
fn update(
    dest: Value,
    upd: Value,
    #[default(true)] recursive_update: bool,
    #[default(false)] merge_lists: bool,
) -> Result<Dict> {
    let strategy =
        if recursive_update { Strategy::Recurse { lists: merge_lists } } else { Strategy::Overwrite };
    let dest = dict_argument(&dest, false)?;
    strategy.merge_into(&dest, &dict_argument(&upd, false)?).map(|()| dest)
}

/// Returns a copy of `obj_a` with `obj_b` merged into it.
#[function("slsutil.merge", example = "'{foo: Foo}' '{bar: Bar}' strategy=recurse")]
fn merge(
    obj_a: Value,
    obj_b: Value,
    #[default("smart")] strategy: String,
    #[default("yaml")] renderer: String,
    #[default(false)] merge_lists: bool,
) -> Result<Dict> {
    let merged = dict_argument(&obj_a, false)?.deep_copy();
    Strategy::named(&strategy, &renderer, merge_lists).merge_into(&merged, &dict_argument(&obj_b, false)?)?;
    Ok(merged)
}

/// Merges a list of dictionaries, in order.
#[function("slsutil.merge_all", example = "'[{foo: Foo}, {foo: Bar}]'")]
fn merge_all(
    lst: Value,
    #[default("smart")] strategy: String,
    #[default("yaml")] renderer: String,
    #[default(false)] merge_lists: bool,
) -> Result<Dict> {
    let (merged, strategy) = (Dict::new(), Strategy::named(&strategy, &renderer, merge_lists));
    for layer in lst.iterate()? {
        strategy.merge_into(&merged, &dict_argument(&layer, false)?.deep_copy())?;
    }
    Ok(merged)
}

/// Renders a file or a string through the pipe on its `#!` line, or else `default_renderer`.
/// Other keywords, and those in `context`, are variables for its templates.
#[function("slsutil.renderer", example = "salt://path/to/file default_renderer=jinja")]
fn renderer(
    job: &Job,
    path: Option<String>,
    string: Option<String>,
    #[default("jinja|yaml")] default_renderer: String,
    #[kwargs] variables: Dict,
) -> Result<Value> {
    let env =
        variables.remove("saltenv").unwrap_or_default().to::<Option<_>>()?.unwrap_or_else(SaltEnv::base);
    variables.update(&variables.remove("context").unwrap_or_default().to::<Option<_>>()?.unwrap_or_default());
    let (name, bytes) = match [path, string].map(|given| given.filter(|text| !text.is_empty())) {
        [None, None] => return Err(Error::invocation("Must pass path or string.")),
        [Some(_), Some(_)] => return Err(Error::invocation("Must not pass both path and string.")),
        [None, Some(string)] => (":string:".to_owned(), string.into_bytes().into()),
        [Some(path), None] => {
            let source = Source::new(&path, &env)?;
            let Some(bytes) = source.read(job)? else {
                tracing::error!("Template does not exist: {}", source.shown());
                return Ok(Dict::new().into());
            };
            (source.shown().into_owned(), bytes)
        }
    };
    let document = Document::new(&name, &bytes, &env);
    job.renderer().render(&Document { context: Some(&variables), pipe: Some(&default_renderer), ..document })
}

/// Writes data as `yaml`, `json`, `toml`, `python`, `configparser` or `msgpack`.
#[function("slsutil.serialize", example = "json '{foo: Foo}' indent=2")]
fn serialize(serializer: String, obj: Value, #[kwargs] mod_kwargs: Dict) -> Result<Value> {
    Serializer::named(&serializer)?.serialize(&obj, &mod_kwargs)
}

/// Reads data from text in one of the formats of `slsutil.serialize`.
#[function("slsutil.deserialize", example = "json '{\"foo\": \"Foo\"}' --no-parse=stream_or_string")]
fn deserialize(serializer: String, stream_or_string: Value, #[kwargs] mod_kwargs: Dict) -> Result<Value> {
    let bytes = stream_or_string.as_bytes().ok_or_else(|| stream_or_string.expected("text"))?;
    Serializer::named(&serializer)?.deserialize(bytes, &mod_kwargs)
}

/// Returns `true` or `false`, which are words unless given, by the truth of `value`.
#[function("slsutil.boolstr", example = "1 yes no")]
fn boolstr(
    value: bool,
    #[default("true")]
    #[name("true")]
    if_true: Value,
    #[default("false")]
    #[name("false")]
    if_false: Value,
) -> Result<Value> {
    Ok(if value { if_true } else { if_false })
}

/// Whether the file server has this file.
#[function("slsutil.file_exists", example = "nginx/defaults.yaml")]
fn file_exists(job: &Job, path: String, #[default("base")] saltenv: SaltEnv) -> Result<bool> {
    Ok(job.files().list(&saltenv, &path)?.contains(&path))
}

/// Whether the file server has this folder.
#[function("slsutil.dir_exists", example = "nginx/files")]
fn dir_exists(job: &Job, path: String, #[default("base")] saltenv: SaltEnv) -> Result<bool> {
    Ok(job.files().list_dirs(&saltenv, &path)?.contains(&path))
}

/// Whether the file server has this file or folder.
#[function("slsutil.path_exists", example = "nginx/files")]
fn path_exists(job: &Job, path: String, #[default("base")] saltenv: SaltEnv) -> Result<bool> {
    Ok(file_exists(job, path.clone(), saltenv.clone())? || dir_exists(job, path, saltenv)?)
}

/// Returns the first of `filenames` that the file server has in `startpath` or a folder above it.
#[function("slsutil.findup", example = "formulas/shared/nginx map.jinja")]
fn findup(
    job: &Job,
    startpath: Option<String>,
    filenames: Value,
    #[default("base")] saltenv: SaltEnv,
) -> Result<String> {
    let (given, exists) =
        (startpath.unwrap_or_default(), |path: &str| path_exists(job, path.into(), saltenv.clone()));
    let start = match brine_files::normalize(&given) {
        Some(start) if start.is_empty() || exists(&start)? => start,
        _ => return Err(Error::invocation(format!("Starting path not found in the state tree: {given}"))),
    };
    if filenames.as_str().is_none() && filenames.as_list().is_none() {
        return Err(Error::invocation("Filenames argument must be a string or list of strings"));
    }
    let names: Vec<String> = filenames.to()?;
    for folder in std::path::Path::new(&start).ancestors() {
        for path in
            names.iter().filter_map(|name| brine_files::normalize(&folder.join(name).to_string_lossy()))
        {
            if exists(&path)? {
                return Ok(path);
            }
        }
    }
    Err(Error::execution("File pattern(s) not found in path ancestry"))
}
