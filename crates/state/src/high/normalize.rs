//! Turning one file's rendered data into high data: short forms, `extend` and `exclude`.

use brine_value::{Dict, List, Map, Value, aside, dict, list};
use foldhash::{HashSet, HashSetExt};

use super::argument_name;
use crate::problem::{Problem, Site, SlsKey};

/// What one SLS file holds.
#[derive(Default)]
pub(super) struct Contents {
    pub(super) includes: Vec<Value>,
    pub(super) extensions: Option<Dict>,
    pub(super) exclusions: Option<Vec<Value>>,
    pub(super) declarations: Vec<(Value, Dict)>,
}

pub(super) fn normalize(data: &Dict, file: &SlsKey, problems: &mut Vec<Problem>) -> Contents {
    let sls = &file.sls;
    let mut contents = Contents::default();
    let entries = data.entries();
    let bodies =
        entries.iter().filter(|(id, _)| !matches!(id.as_str(), Some("include" | "exclude" | "extend")));
    let mut are_distinct = aside::share(bodies.filter_map(|(_, body)| body.as_dict()).collect(), |block| {
        block.into_iter().map(|body| (split_functions(body), stamp(body, file)).0).collect()
    })
    .into_iter();
    for (id, body) in entries.iter() {
        let site = || Site::new(file.clone(), id);
        let mut complain = |message: String| problems.push(Problem::new(message).at(site()));
        match (id.as_str(), body) {
            (Some("include"), Value::List(names)) => contents.includes = names.to_vec(),
            (Some("include"), _) => {
                complain(format!("Include Declaration in SLS {sls} is not formed as a list"))
            }
            (Some("exclude"), Value::List(names)) => contents.exclusions = Some(names.to_vec()),
            (Some("exclude"), _) => {
                complain(format!("Exclude Declaration in SLS {sls} is not formed as a list"))
            }
            (Some("extend"), Value::Dict(extensions)) => {
                normalize_extensions(extensions, file, problems);
                contents.extensions = Some(extensions.clone());
            }
            (Some("extend"), _) => complain(format!("Extension value in SLS '{sls}' is not a dictionary")),
            (_, Value::Dict(body)) => {
                if are_distinct.next() == Some(false) {
                    complain(format!(
                        "ID '{id}' in SLS '{sls}' contains multiple state declarations of the same type"
                    ));
                }
                contents.declarations.push((id.clone(), body.clone()));
            }
            _ => match body.as_str().and_then(module_and_function) {
                Some((module, function)) => {
                    let body =
                        dict! { "__sls__" => &file.sls, "__env__" => &file.env, module => list![function] };
                    contents.declarations.push((id.clone(), body));
                }
                None => complain(format!("ID {id} in SLS {sls} is not a dictionary")),
            },
        }
    }
    contents
}

fn normalize_extensions(extensions: &Dict, file: &SlsKey, problems: &mut Vec<Problem>) {
    for (id, body) in extensions.entries().iter() {
        match body {
            Value::Dict(body) => {
                stamp(body, file);
                split_functions(body);
            }
            _ => problems.push(
                Problem::new(format!("Extension name '{id}' in SLS '{}' is not a dictionary", file.sls))
                    .at(Site::new(file.clone(), "extend").then(id)),
            ),
        }
    }
}

/// The same for a template that stands alone. `name` is what errors call it.
pub(crate) fn normalize_template(data: &Value, name: &str) -> Result<Dict, Vec<Problem>> {
    let fail = |message| Err(vec![Problem::new(message)]);
    let Some(high) = data.as_dict() else {
        return fail(format!("Template {name} does not render to a dictionary"));
    };
    if let Some(key) = ["include", "exclude", "extends"].into_iter().find(|key| high.contains(*key)) {
        return fail(format!(
            "The '{key}' declaration found on '{name}' is invalid when rendering single templates"
        ));
    }
    let mut messages = Vec::new();
    for (id, body) in high.entries().iter() {
        if let Some((module, function)) = body.as_str().and_then(module_and_function) {
            high.insert(id, dict! { module => list![function] });
        } else if let Some(body) = body.as_dict() {
            messages.extend(body.entries().iter().filter(|(_, args)| args.is_none()).map(|(key, _)| {
                format!(
                    "ID '{id}' in template {name} contains a short declaration ({key}) with a trailing colon. \
                     When not passing any arguments to a state, the colon must be omitted."
                )
            }));
            if !split_functions(body) {
                messages.push(format!(
                    "ID '{id}' in template '{name}' contains multiple state declarations of the same type"
                ));
            }
        } else {
            messages.push(format!("ID {id} in template {name} is not a dictionary"));
        }
    }
    if messages.is_empty() { Ok(high.clone()) } else { Err(messages.into_iter().map(Problem::new).collect()) }
}

fn module_and_function(name: &str) -> Option<(&str, &str)> {
    // Names are too short for `split` to repay its set-up.
    let dot = |text: &str| text.bytes().position(|byte| byte == b'.');
    let (module, rest) = dot(name).map(|at| (&name[..at], &name[at + 1..]))?;
    Some((module, dot(rest).map_or(rest, |at| &rest[..at])))
}

/// Rewrites `module.function: [...]` as `module: [..., function]`. False if a module appears twice.
fn split_functions(body: &Dict) -> bool {
    let (mut distinct, entries) = (true, body.entries());
    fn parts<'a>((key, args): (&'a Value, &'a Value)) -> Option<((&'a str, &'a str), &'a List)> {
        key.as_str().filter(|name| !name.starts_with('_')).and_then(module_and_function).zip(args.as_list())
    }
    // With room for what `stamp` and, in the lists, `number` add.
    let mut split = Map::with_capacity(entries.len() + 2);
    split.extend(
        entries.iter().filter(|entry| parts(*entry).is_none()).map(|(key, args)| (key.clone(), args.clone())),
    );
    for ((module, function), args) in entries.iter().filter_map(parts) {
        let args = args.items();
        let mut all = Vec::with_capacity(args.len() + 2);
        all.extend_from_slice(&args);
        all.push(function.into());
        distinct &= split.insert(module.into(), Value::List(all.into())).is_none();
    }
    drop(entries);
    body.edit(|entries| *entries = split);
    distinct
}

fn stamp(body: &Dict, file: &SlsKey) {
    body.edit(|entries| {
        entries.get_or_insert("__sls__".into(), (&file.sls).into());
        entries.get_or_insert("__env__".into(), (&file.env).into());
    });
}

/// Gives each state that has no `order` the next one.
pub(super) fn number(declarations: &[(Value, Dict)], next: &mut i64) {
    let is_order = |item: &Value| argument_name(item).is_some_and(|name| &*name == "order");
    let unordered = aside::share(declarations.iter().collect(), |block| {
        let mut lists = Vec::with_capacity(block.len());
        for (_, body) in block {
            let entries = body.entries();
            let calls = entries
                .iter()
                .filter(|(module, _)| module.as_str().is_some_and(|name| !name.starts_with('_')));
            lists.extend(
                calls
                    .filter_map(|(_, args)| args.as_list())
                    .filter(|args| !args.items().iter().any(is_order))
                    .cloned(),
            );
        }
        lists
    });
    // An alias brings the same list again.
    let mut seen = HashSet::with_capacity(unordered.len());
    for args in unordered.iter().filter(|args| seen.insert(args.address())) {
        args.push(dict! { "order" => *next });
        *next += 1;
    }
}
