//! `sys.*`: what this minion can do, from the registries.

use std::collections::BTreeSet;

use brine_job::{ParameterRole, Signature, function, functions};
use brine_state::states;
use brine_text::fnmatch;
use brine_value::{Dict, Result, Value, dict};

#[derive(Clone, Copy)]
enum Kind {
    Function,
    State,
}

impl Kind {
    /// The entries that any of `selectors` names, or all of them, sorted. A selector is a module,
    /// a function or a glob.
    fn select(self, selectors: &[String]) -> Vec<(&'static str, &'static Signature)> {
        let mut entries: Vec<_> = match self {
            Self::Function => {
                functions().iter().map(|(name, function)| (*name, &function.signature)).collect()
            }
            Self::State => states().iter().map(|(name, state)| (*name, &state.signature)).collect(),
        };
        let names = |name: &str, selector: &String| {
            selector.is_empty()
                || fnmatch::matches(name, selector)
                || module_of(name) == selector.trim_end_matches('.')
        };
        entries.retain(|(name, _)| {
            selectors.is_empty() || selectors.iter().any(|selector| names(name, selector))
        });
        entries.sort_by_key(|(name, _)| *name);
        entries
    }

    fn names(self, selectors: &[String]) -> Vec<&'static str> {
        self.select(selectors).into_iter().map(|(name, _)| name).collect()
    }

    fn modules(self, globs: &[String]) -> Vec<&'static str> {
        let all = self.names(&[]).into_iter().map(module_of);
        matching(all.collect::<BTreeSet<_>>(), globs)
    }

    fn manuals(self, selectors: &[String]) -> Dict {
        let command = match self {
            Self::Function => "salt '*'",
            Self::State => "salt '*' state.single",
        };
        self.select(selectors)
            .into_iter()
            .map(|(name, signature)| (name, signature.manual(command)))
            .collect()
    }

    fn argspecs(self, selector: String) -> Dict {
        self.select(&[selector]).into_iter().map(|(name, signature)| (name, argspec_of(signature))).collect()
    }
}

fn module_of(name: &str) -> &str {
    name.split_once('.').map_or(name, |(module, _)| module)
}

fn matching<'a>(names: impl IntoIterator<Item = &'a str>, globs: &[String]) -> Vec<&'a str> {
    let wanted = |name: &&str| globs.is_empty() || globs.iter().any(|glob| fnmatch::matches(name, glob));
    names.into_iter().filter(wanted).collect()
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
        "args" => or_none(positional().map(|parameter| parameter.name.into()).collect()),
        "defaults" => or_none(defaults.collect()),
        "varargs" => parameters.iter().any(|parameter| matches!(parameter.role, ParameterRole::Args)).then_some(true),
        "kwargs" => signature.takes_any_keyword().then_some(true),
    }
}

/// Returns the manuals of execution functions: all of them, or those of the given modules,
/// functions or globs.
#[function("sys.doc", example = "test.ping grains")]
fn doc(#[args] args: Vec<String>) -> Result<Dict> {
    Ok(Kind::Function.manuals(&args))
}

/// Returns the manuals of states: all of them, or those of the given modules, states or globs.
#[function("sys.state_doc", example = "file.managed")]
fn state_doc(#[args] args: Vec<String>) -> Result<Dict> {
    Ok(Kind::State.manuals(&args))
}

/// Lists execution functions: all of them, or those of the given modules or globs.
#[function("sys.list_functions", example = "grains 'test.*'")]
fn list_functions(#[args] args: Vec<String>) -> Result<Vec<&'static str>> {
    Ok(Kind::Function.names(&args))
}

/// Lists states: all of them, or those of the given modules or globs.
#[function("sys.list_state_functions", example = "file")]
fn list_state_functions(#[args] args: Vec<String>) -> Result<Vec<&'static str>> {
    Ok(Kind::State.names(&args))
}

/// Lists execution modules: all of them, or those that match the given globs.
#[function("sys.list_modules", example = "'s*'")]
fn list_modules(#[args] args: Vec<String>) -> Result<Vec<&'static str>> {
    Ok(Kind::Function.modules(&args))
}

/// Lists state modules: all of them, or those that match the given globs.
#[function("sys.list_state_modules", example = "'f*'")]
fn list_state_modules(#[args] args: Vec<String>) -> Result<Vec<&'static str>> {
    Ok(Kind::State.modules(&args))
}

/// Returns the parameters and defaults of the execution functions of a module, function or glob.
#[function("sys.argspec", example = "grains.get")]
fn argspec(#[default("")] module: String) -> Result<Dict> {
    Ok(Kind::Function.argspecs(module))
}

/// Returns the parameters and defaults of the states of a module, state or glob.
#[function("sys.state_argspec", example = "file.symlink")]
fn state_argspec(#[default("")] module: String) -> Result<Dict> {
    Ok(Kind::State.argspecs(module))
}

/// Returns `True`. Brine's functions are built in, so there is nothing to load again.
#[function("sys.reload_modules")]
fn reload_modules() -> Result<bool> {
    Ok(true)
}
