//! `pillar.*`: reading pillar. What goes straight to a user is masked; what goes to code never is.

use brine_config::{SaltEnv, opt};
use brine_files::Roots;
use brine_job::{Job, Parameters, PillarRequest, function};
use brine_render::mask;
use brine_value::{Dict, Error, ErrorKind, Result, Str, Value, path};

use crate::lookup::{self, FilterBy};

/// Which pillar to read, and whether to show its values.
#[derive(Parameters)]
struct View {
    pillarenv: Option<SaltEnv>,
    saltenv: Option<SaltEnv>,
    unmask: Option<bool>,
}

impl View {
    /// The job's own pillar, unless an environment is named.
    fn pillar(&self, job: &Job) -> Result<Value> {
        if self.pillarenv.is_none() && self.saltenv.is_none() {
            return Ok(job.pillar().into());
        }
        self.compile(job, Dict::new())
    }

    fn compile(&self, job: &Job, overrides: Dict) -> Result<Value> {
        let options = job.options();
        let follows = options.get(opt::PILLARENV_FROM_SALTENV);
        let implied = if follows {
            self.saltenv.clone().or(options.get(opt::SALTENV))
        } else {
            options.get(opt::PILLARENV)
        };
        let request =
            PillarRequest { pillarenv: self.pillarenv.clone().or(implied), overrides, ..Default::default() };
        job.uplink().pillar(job.identity(), &request).map(Value::from)
    }
}

fn shown(job: &Job, unmask: Option<bool>, value: Value) -> Value {
    if unmask.unwrap_or(job.is_nested()) { value } else { mask::values(&value) }
}

fn not_found(key: &dyn std::fmt::Display) -> Error {
    Error::new(ErrorKind::Key, format!("Pillar key not found: {key}"))
}

/// Stands for a `default` that was not given, which `None` cannot.
const NOT_SET: &str = "<Constant.NOT_SET>";

/// Returns the value at a path such as `pkg:apache`, or `default`, which is an empty string unless
/// given. With `merge=True`, the value is merged over a copy of `default`.
#[function("pillar.get", "pillar.fetch", example = "pkg:apache")]
fn get(
    job: &Job,
    key: Value,
    #[default(NOT_SET)] default: Value,
    #[default(false)] merge: bool,
    merge_nested_lists: Option<bool>,
    #[default(":")] delimiter: Str,
    #[flatten] view: View,
) -> Result<Value> {
    let default = Some(default.check_defined()?.clone()).filter(|default| default.as_str() != Some(NOT_SET));
    let value = match (lookup::find(&view.pillar(job)?.to()?, &key, &delimiter)?, default) {
        (found, Some(default)) if merge => {
            let lists = merge_nested_lists.unwrap_or_else(|| job.options().get(opt::PILLAR_MERGE_LISTS));
            merged(&key, default.deep_copy(), found, lists)?
        }
        (Some(value), _) | (None, Some(value)) => value,
        (None, None) if job.options().get(opt::PILLAR_RAISE_ON_MISSING) => return Err(not_found(&key)),
        (None, None) => "".into(),
    };
    Ok(shown(job, view.unmask, value))
}

fn merged(key: &Value, default: Value, found: Option<Value>, lists: bool) -> Result<Value> {
    match (&default, found) {
        (Value::Dict(base), Some(Value::Dict(found))) => brine_value::merge::update(base, &found, lists)?,
        (Value::List(base), Some(Value::List(found))) => {
            let known = base.items();
            found.items().iter().filter(|item| !known.contains(item)).for_each(|item| base.push(item));
        }
        (_, Some(found)) => {
            let (wanted, given) = (default.type_name(), found.type_name());
            tracing::error!(
                "pillar.get: '{key}' is a {given} and its default a {wanted}. Merge will be skipped."
            );
            return Ok(found);
        }
        (_, None) => {}
    }
    Ok(default)
}

/// The arguments of the functions that compile pillar afresh.
#[derive(Parameters)]
struct Fresh {
    #[args]
    args: Vec<Str>,
    pillar: Option<Dict>,
    pillar_enc: Option<String>,
    #[flatten]
    view: View,
}

impl Fresh {
    fn items(self, job: &Job) -> Result<Value> {
        if !self.args.is_empty() {
            return item(job, self.args, Value::None, ":".into(), self.view);
        }
        let overrides = self.pillar.unwrap_or_default().deep_copy();
        if let Some(renderer) = &self.pillar_enc {
            let decrypted = job.renderer().decrypt(&(&overrides).into(), renderer);
            decrypted
                .map_err(|error| Error::execution(format!("Failed to decrypt pillar override: {error}")))?;
        }
        let never_masked = (job.options().get(opt::PILLAR_MASK_OUTPUT) == Some(false)).then_some(true);
        Ok(shown(job, self.view.unmask.or(never_masked), self.view.compile(job, overrides)?))
    }
}

/// Compiles pillar afresh and returns all of it, with `pillar` merged over it. With keys, it is `pillar.item`.
#[function("pillar.items", "pillar.data", example = "unmask=True")]
fn items(job: &Job, #[flatten] fresh: Fresh) -> Result<Value> {
    fresh.items(job)
}

/// Like `pillar.items`, with each value replaced by the name of its type.
#[function("pillar.obfuscate")]
fn obfuscate(job: &Job, #[flatten] fresh: Fresh) -> Result<Value> {
    Ok(mask::map_scalars(&fresh.items(job)?, &|scalar| format!("<{}>", scalar.type_name()).into()))
}

/// Lists the top-level keys of a freshly compiled pillar.
#[function("pillar.ls")]
fn ls(job: &Job, #[flatten] fresh: Fresh) -> Result<Vec<Value>> {
    fresh.items(job)?.iterate()
}

/// Returns the values at one or more paths, by path.
#[function("pillar.item", example = "foo bar:baz")]
fn item(
    job: &Job,
    #[args] args: Vec<Str>,
    #[default(())] default: Value,
    #[default(":")] delimiter: Str,
    #[flatten] view: View,
) -> Result<Value> {
    let (pillar, default) = (view.pillar(job)?, if default.is_none() { "".into() } else { default });
    let found =
        args.iter().map(|key| (key, path::get(&pillar, key, &delimiter).unwrap_or_else(|| default.clone())));
    Ok(shown(job, view.unmask, Value::Dict(found.collect())))
}

/// Returns the pillar that the minion holds, or one key of it. It masks only with `unmask=False`.
#[function("pillar.raw", example = "key=roles")]
fn raw(job: &Job, key: Option<Value>, #[default(true)] unmask: Option<bool>) -> Result<Value> {
    let value = match key.filter(Value::is_truthy) {
        Some(key) => job.pillar().get(&key).unwrap_or_else(|| Dict::new().into()),
        None => job.pillar().shallow_copy().into(),
    };
    Ok(shown(job, unmask.or(Some(true)), value))
}

/// Compiles pillar with one more external pillar, which `on_demand_ext_pillar` must allow.
#[function("pillar.ext", example = "'{nodegroups: {}}'")]
fn ext(job: &Job, external: Value, pillar: Option<Dict>, unmask: Option<bool>) -> Result<Value> {
    let external = match external.as_str() {
        Some(text) => brine_yaml::load(text, brine_yaml::Dicts::Plain)?,
        None => external,
    };
    let request = PillarRequest {
        saltenv: job.options().get(opt::SALTENV),
        pillarenv: job.options().get(opt::PILLARENV),
        overrides: pillar.unwrap_or_default(),
        external: Some(external),
    };
    Ok(shown(job, unmask, job.uplink().pillar(job.identity(), &request)?.into()))
}

/// Lists the keys of the dictionary at a path. Keys are never masked.
#[function("pillar.keys", example = "web:sites")]
fn keys(job: &Job, key: Str, #[default(":")] delimiter: Str, _unmask: Option<bool>) -> Result<Vec<Value>> {
    match path::get(&job.pillar().into(), &key, &delimiter).ok_or_else(|| not_found(&key))? {
        Value::Dict(dict) => Ok(dict.keys()),
        _ => Err(Error::value_error(format!("Pillar value in key {key} is not a dict"))),
    }
}

/// Whether a file exists in `pillar_roots`, in one environment or in any. It is for pillar templates.
#[function("pillar.file_exists", example = "web/init.sls")]
fn file_exists(job: &Job, path: String, saltenv: Option<SaltEnv>) -> Result<bool> {
    let roots = Roots::pillar(job.options())?;
    if roots.configured().next().is_none() {
        return Err(Error::execution("No pillar_roots found. Are you running this on the master?"));
    }
    let has_it = |env: &SaltEnv| roots.find(env, &path).is_some();
    Ok(saltenv.as_ref().map_or_else(|| roots.configured().any(has_it), has_it))
}

/// Picks the entry of `lookup_dict` whose key, a glob, matches a pillar value.
#[function("pillar.filter_by", example = "'{web: Serve it up, db: I query}' role")]
fn filter_by(job: &Job, lookup_dict: Dict, pillar: Str, #[flatten] filter: FilterBy) -> Result<Value> {
    filter.pick(&lookup_dict, job.pillar(), &pillar)
}
