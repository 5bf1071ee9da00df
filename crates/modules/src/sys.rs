//! `sys.*`: what this minion can do, from the registries.

use std::collections::{BTreeMap, BTreeSet};

use brine_job::extension::{Kind, Reach};
use brine_job::{Job, Parameter, ParameterRole, Signature, function, functions};
use brine_render::RENDERERS;
use brine_state::states;
use brine_text::fnmatch;
use brine_value::{Dict, Result, Value, dict};

/// The functions of one kind, built in or not.
pub struct Catalog<'a> {
    job: &'a Job,
    kind: Kind,
    built_in: BTreeMap<&'static str, &'static Signature>,
    /// What stands before an entry's name in its example.
    command: &'static str,
}

impl<'a> Catalog<'a> {
    pub fn new(
        job: &'a Job,
        kind: Kind,
        command: &'static str,
        built_in: impl Iterator<Item = (&'static str, &'static Signature)>,
    ) -> Self {
        Self { job, kind, built_in: built_in.collect(), command }
    }

    fn functions(job: &'a Job) -> Self {
        let built_in = functions().iter().map(|(name, function)| (*name, &function.signature));
        Self::new(job, Kind::Module, "salt '*'", built_in)
    }

    fn states(job: &'a Job) -> Self {
        let built_in = states().iter().map(|(name, state)| (*name, &state.signature));
        Self::new(job, Kind::State, "salt '*' state.single", built_in)
    }

    fn returners(job: &'a Job) -> Self {
        Self::new(job, Kind::Returner, "", std::iter::empty())
    }

    /// What `show` makes of each entry that any of `selectors` names, or of all, sorted by name. A
    /// selector is a module, a function or a glob.
    fn select<T>(&self, selectors: &[String], show: impl Fn(&str, &Signature) -> T) -> BTreeMap<String, T> {
        let any = |test: &dyn Fn(&str) -> bool| {
            selectors.is_empty() || selectors.iter().any(|selector| selector.is_empty() || test(selector))
        };
        let may_hold = |module: &str| any(&|selector| fnmatch::matches(module, module_pattern(selector)));
        let is_exact = |selector: &String| self.built_in.contains_key(selector.as_str());
        let reach = Reach::for_name(!selectors.is_empty() && selectors.iter().all(is_exact));
        let [own, all] = [Reach::Own, reach].map(|reach| self.job.foreigners(self.kind, reach, &may_hold));

        let mut entries: BTreeMap<&str, &Signature> = BTreeMap::new();
        entries.extend(all.iter().rev().map(|function| (function.signature.name(), &function.signature)));
        entries.extend(self.built_in.iter().map(|(name, signature)| (*name, *signature)));
        entries.extend(own.iter().map(|function| (function.signature.name(), &function.signature)));
        entries.retain(|name, _| {
            any(&|selector| {
                fnmatch::matches(name, selector) || module_of(name) == selector.trim_end_matches('.')
            })
        });
        entries.into_iter().map(|(name, signature)| (name.to_owned(), show(name, signature))).collect()
    }

    pub fn names(self, selectors: &[String]) -> Vec<String> {
        self.select(selectors, |_, _| ()).into_keys().collect()
    }

    pub fn modules(self, globs: &[String]) -> Vec<String> {
        let selectors: Vec<_> = globs.iter().map(|glob| format!("{glob}.*")).collect();
        matching(self.names(&selectors).iter().map(|name| module_of(name)), globs)
    }

    pub fn manuals(self, selectors: &[String]) -> Dict {
        self.select(selectors, |_, signature| signature.manual(self.command)).into_iter().collect()
    }

    pub fn argspecs(self, selector: String) -> Dict {
        self.select(&[selector], |_, signature| argspec_of(signature)).into_iter().collect()
    }
}

fn module_of(name: &str) -> &str {
    name.split_once('.').map_or(name, |(module, _)| module)
}

/// A glob for every module that `selector` can reach. Its first star may stand for the dot too.
fn module_pattern(selector: &str) -> &str {
    module_of(selector).split_inclusive('*').next().unwrap_or_default()
}

fn matching<'a>(names: impl IntoIterator<Item = &'a str>, globs: &[String]) -> Vec<String> {
    let wanted = |name: &&str| globs.is_empty() || globs.iter().any(|glob| fnmatch::matches(name, glob));
    names.into_iter().filter(wanted).collect::<BTreeSet<_>>().into_iter().map(str::to_owned).collect()
}

fn argspec_of(signature: &Signature) -> Dict {
    let parameters = signature.parameters();
    let positional = || parameters.iter().take_while(|parameter| parameter.is_named());
    let defaults = positional().filter_map(|parameter| match &parameter.role {
        ParameterRole::Optional(default) => Some(default.deep_copy()),
        _ => None,
    });
    let or_none = |items: Vec<Value>| (!items.is_empty()).then_some(items);
    dict! {
        "args" => or_none(positional().map(|parameter| (*parameter.name).into()).collect()),
        "defaults" => or_none(defaults.collect()),
        "varargs" => parameters.iter().any(|parameter| matches!(parameter.role, ParameterRole::Args)).then_some(true),
        "kwargs" => signature.takes_any_keyword().then_some(true),
    }
}

/// Returns the manuals of execution functions: all of them, or those of the given modules,
/// functions or globs. That of one which is not native ends with the Python file that serves it.
#[function("sys.doc", example = "test.ping grains")]
fn doc(job: &Job, #[args] args: Vec<String>) -> Result<Dict> {
    Ok(Catalog::functions(job).manuals(&args))
}

/// Returns the manuals of states: all of them, or those of the given modules, states or globs.
#[function("sys.state_doc", example = "file.managed")]
fn state_doc(job: &Job, #[args] args: Vec<String>) -> Result<Dict> {
    Ok(Catalog::states(job).manuals(&args))
}

/// Lists execution functions: all of them, or those of the given modules or globs.
#[function("sys.list_functions", example = "grains 'test.*'")]
fn list_functions(job: &Job, #[args] args: Vec<String>) -> Result<Vec<String>> {
    Ok(Catalog::functions(job).names(&args))
}

/// Lists states: all of them, or those of the given modules or globs.
#[function("sys.list_state_functions", example = "file")]
fn list_state_functions(job: &Job, #[args] args: Vec<String>) -> Result<Vec<String>> {
    Ok(Catalog::states(job).names(&args))
}

/// Lists execution modules: all of them, or those that match the given globs.
#[function("sys.list_modules", example = "'s*'")]
fn list_modules(job: &Job, #[args] args: Vec<String>) -> Result<Vec<String>> {
    Ok(Catalog::functions(job).modules(&args))
}

/// Lists state modules: all of them, or those that match the given globs.
#[function("sys.list_state_modules", example = "'f*'")]
fn list_state_modules(job: &Job, #[args] args: Vec<String>) -> Result<Vec<String>> {
    Ok(Catalog::states(job).modules(&args))
}

/// Returns the parameters and defaults of the execution functions of a module, function or glob.
#[function("sys.argspec", example = "grains.get")]
fn argspec(job: &Job, #[default("")] module: String) -> Result<Dict> {
    Ok(Catalog::functions(job).argspecs(module))
}

/// Returns the parameters and defaults of the states of a module, state or glob.
#[function("sys.state_argspec", example = "file.symlink")]
fn state_argspec(job: &Job, #[default("")] module: String) -> Result<Dict> {
    Ok(Catalog::states(job).argspecs(module))
}

/// Returns a JSON schema of the parameters of each state of a module, state or glob.
#[function("sys.state_schema", example = "file.symlink")]
fn state_schema(job: &Job, #[default("")] module: String) -> Result<Vec<Dict>> {
    Ok(Catalog::states(job).select(&[module], schema_of).into_values().collect())
}

fn schema_of(name: &str, signature: &Signature) -> Dict {
    let property = |parameter: &Parameter| {
        let choice = |kind: &str| {
            let choice =
                dict! { "type" => kind, "title" => &*parameter.name, "description" => &*parameter.name };
            if let ParameterRole::Optional(default) = &parameter.role
                && !default.is_none()
            {
                choice.insert("default", default.deep_copy());
            }
            choice
        };
        (
            parameter.name.to_string(),
            dict! { "oneOf" => Vec::from(["boolean", "integer", "number", "string"].map(choice)) },
        )
    };
    let properties: Dict = signature.parameters().iter().filter(|it| it.is_named()).map(property).collect();
    dict! {
        "$schema" => "http://json-schema.org/draft-04/schema#",
        "title" => name,
        "description" => name,
        "type" => "object",
        "properties" => &properties,
        "x-ordering" => properties.keys(),
        "additionalProperties" => false,
    }
}

/// Lists renderers: all of them, or those that match the given globs.
#[function("sys.list_renderers", example = "'j*'")]
fn list_renderers(job: &Job, #[args] args: Vec<String>) -> Result<Vec<String>> {
    Ok(renderer_doc(job, args)?.keys().iter().map(Value::to_string).collect())
}

/// Returns what renderers do: all of them, or those that match the given globs.
#[function("sys.renderer_doc", example = "jinja")]
fn renderer_doc(job: &Job, #[args] args: Vec<String>) -> Result<Dict> {
    let is_wanted = |name: &str| !matching([name], &args).is_empty();
    let foreign = |reach| {
        let functions = job.foreigners(Kind::Renderer, reach, &is_wanted).into_iter().rev();
        functions.filter_map(|it| {
            Some((it.signature.name().strip_suffix(".render")?.to_owned(), it.signature.manual("")))
        })
    };
    let built_in =
        RENDERERS.into_iter().chain([("py", "Runs text as Python, and passes on what its `run()` returns.")]);
    let mut manuals: BTreeMap<_, _> = foreign(Reach::All).collect();
    manuals.extend(
        built_in.filter(|(name, _)| is_wanted(name)).map(|(name, text)| (name.to_owned(), text.to_owned())),
    );
    manuals.extend(foreign(Reach::Own));
    Ok(manuals.into_iter().collect())
}

/// Lists returners. All are Python extensions.
#[function("sys.list_returners")]
fn list_returners(job: &Job, #[args] args: Vec<String>) -> Result<Vec<String>> {
    Ok(Catalog::returners(job).modules(&args))
}

/// Lists the functions of returners. All are Python extensions.
#[function("sys.list_returner_functions")]
fn list_returner_functions(job: &Job, #[args] args: Vec<String>) -> Result<Vec<String>> {
    Ok(Catalog::returners(job).names(&args))
}

/// Returns the manuals of returners. All are Python extensions.
#[function("sys.returner_doc")]
fn returner_doc(job: &Job, #[args] args: Vec<String>) -> Result<Dict> {
    Ok(Catalog::returners(job).manuals(&args))
}

/// Returns the parameters of the functions of returners. All are Python extensions.
#[function("sys.returner_argspec")]
fn returner_argspec(job: &Job, #[default("")] module: String) -> Result<Dict> {
    Ok(Catalog::returners(job).argspecs(module))
}

/// Has this job load Python extensions again. Each later job does so anyway.
#[function("sys.reload_modules")]
fn reload_modules(job: &Job) -> Result<bool> {
    job.reload_extensions();
    Ok(true)
}
