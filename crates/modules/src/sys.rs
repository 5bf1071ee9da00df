//! `sys.*`: what this minion can do, from the registries.

use std::collections::{BTreeMap, BTreeSet};

use brine_job::{Parameter, ParameterRole, Signature, function, functions};
use brine_render::RENDERERS;
use brine_state::states;
use brine_text::fnmatch;
use brine_value::{Dict, Result, Value, dict};

/// One registry, sorted by name.
pub struct Catalog {
    entries: BTreeMap<&'static str, &'static Signature>,
    /// What stands before an entry's name in its example.
    command: &'static str,
}

impl Catalog {
    pub fn new(
        command: &'static str,
        entries: impl Iterator<Item = (&'static str, &'static Signature)>,
    ) -> Self {
        Self { entries: entries.collect(), command }
    }

    fn functions() -> Self {
        Self::new("salt '*'", functions().iter().map(|(name, function)| (*name, &function.signature)))
    }

    fn states() -> Self {
        Self::new("salt '*' state.single", states().iter().map(|(name, state)| (*name, &state.signature)))
    }

    /// Brine has none: results go to the master alone.
    fn returners() -> Self {
        Self::new("", std::iter::empty())
    }

    /// The entries that any of `selectors` names, or all of them. A selector is a module, a function
    /// or a glob.
    fn select(self, selectors: &[String]) -> impl Iterator<Item = (&'static str, &'static Signature)> {
        let names = |name: &str, selector: &String| {
            selector.is_empty()
                || fnmatch::matches(name, selector)
                || module_of(name) == selector.trim_end_matches('.')
        };
        self.entries.into_iter().filter(move |(name, _)| {
            selectors.is_empty() || selectors.iter().any(|selector| names(name, selector))
        })
    }

    pub fn names(self, selectors: &[String]) -> Vec<&'static str> {
        self.select(selectors).map(|(name, _)| name).collect()
    }

    pub fn modules(self, globs: &[String]) -> Vec<&'static str> {
        matching(self.entries.into_keys().map(module_of), globs)
    }

    pub fn manuals(self, selectors: &[String]) -> Dict {
        let command = self.command;
        self.select(selectors).map(|(name, signature)| (name, signature.manual(command))).collect()
    }

    pub fn argspecs(self, selector: String) -> Dict {
        self.select(&[selector]).map(|(name, signature)| (name, argspec_of(signature))).collect()
    }
}

fn module_of(name: &str) -> &str {
    name.split_once('.').map_or(name, |(module, _)| module)
}

fn matching<'a>(names: impl IntoIterator<Item = &'a str>, globs: &[String]) -> Vec<&'a str> {
    let wanted = |name: &&str| globs.is_empty() || globs.iter().any(|glob| fnmatch::matches(name, glob));
    names.into_iter().filter(wanted).collect::<BTreeSet<_>>().into_iter().collect()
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
/// functions or globs.
#[function("sys.doc", example = "test.ping grains")]
fn doc(#[args] args: Vec<String>) -> Result<Dict> {
    Ok(Catalog::functions().manuals(&args))
}

/// Returns the manuals of states: all of them, or those of the given modules, states or globs.
#[function("sys.state_doc", example = "file.managed")]
fn state_doc(#[args] args: Vec<String>) -> Result<Dict> {
    Ok(Catalog::states().manuals(&args))
}

/// Lists execution functions: all of them, or those of the given modules or globs.
#[function("sys.list_functions", example = "grains 'test.*'")]
fn list_functions(#[args] args: Vec<String>) -> Result<Vec<&'static str>> {
    Ok(Catalog::functions().names(&args))
}

/// Lists states: all of them, or those of the given modules or globs.
#[function("sys.list_state_functions", example = "file")]
fn list_state_functions(#[args] args: Vec<String>) -> Result<Vec<&'static str>> {
    Ok(Catalog::states().names(&args))
}

/// Lists execution modules: all of them, or those that match the given globs.
#[function("sys.list_modules", example = "'s*'")]
fn list_modules(#[args] args: Vec<String>) -> Result<Vec<&'static str>> {
    Ok(Catalog::functions().modules(&args))
}

/// Lists state modules: all of them, or those that match the given globs.
#[function("sys.list_state_modules", example = "'f*'")]
fn list_state_modules(#[args] args: Vec<String>) -> Result<Vec<&'static str>> {
    Ok(Catalog::states().modules(&args))
}

/// Returns the parameters and defaults of the execution functions of a module, function or glob.
#[function("sys.argspec", example = "grains.get")]
fn argspec(#[default("")] module: String) -> Result<Dict> {
    Ok(Catalog::functions().argspecs(module))
}

/// Returns the parameters and defaults of the states of a module, state or glob.
#[function("sys.state_argspec", example = "file.symlink")]
fn state_argspec(#[default("")] module: String) -> Result<Dict> {
    Ok(Catalog::states().argspecs(module))
}

/// Returns a JSON schema of the parameters of each state of a module, state or glob.
#[function("sys.state_schema", example = "file.symlink")]
fn state_schema(#[default("")] module: String) -> Result<Vec<Dict>> {
    Ok(Catalog::states().select(&[module]).map(|(name, signature)| schema_of(name, signature)).collect())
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
fn list_renderers(#[args] args: Vec<String>) -> Result<Vec<&'static str>> {
    Ok(matching(RENDERERS.map(|(name, _)| name), &args))
}

/// Returns what renderers do: all of them, or those that match the given globs.
#[function("sys.renderer_doc", example = "jinja")]
fn renderer_doc(#[args] args: Vec<String>) -> Result<Dict> {
    let names = list_renderers(args)?;
    Ok(RENDERERS.into_iter().filter(|(name, _)| names.contains(name)).collect())
}

/// Lists returners, of which Brine has none.
#[function("sys.list_returners")]
fn list_returners(#[args] args: Vec<String>) -> Result<Vec<&'static str>> {
    Ok(Catalog::returners().modules(&args))
}

/// Lists the functions of returners, of which Brine has none.
#[function("sys.list_returner_functions")]
fn list_returner_functions(#[args] args: Vec<String>) -> Result<Vec<&'static str>> {
    Ok(Catalog::returners().names(&args))
}

/// Returns the manuals of returners, of which Brine has none.
#[function("sys.returner_doc")]
fn returner_doc(#[args] args: Vec<String>) -> Result<Dict> {
    Ok(Catalog::returners().manuals(&args))
}

/// Returns the parameters of the functions of returners, of which Brine has none.
#[function("sys.returner_argspec")]
fn returner_argspec(#[default("")] module: String) -> Result<Dict> {
    Ok(Catalog::returners().argspecs(module))
}

/// Returns `True`. Brine's functions are built in, so there is nothing to load again.
#[function("sys.reload_modules")]
fn reload_modules() -> Result<bool> {
    Ok(true)
}
