//! Turning one file's rendered data into high data: short forms, `extend` and `exclude`.

use brine_value::{Dict, List, Value, dict, list, word};

use super::argument;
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
    for (id, body) in data.entries().iter() {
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
                if !split_functions(body) {
                    complain(format!(
                        "ID '{id}' in SLS '{sls}' contains multiple state declarations of the same type"
                    ));
                }
                stamp(body, file);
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
    let mut parts = name.split('.');
    parts.next().zip(parts.next())
}

/// Rewrites `module.function: [...]` as `module: [..., function]`. False if a module appears twice.
fn split_functions(body: &Dict) -> bool {
    let mut distinct = true;
    // Not a snapshot, which would have the first change copy the table.
    for (key, args) in Vec::from_iter(body.entries().iter().map(|(key, args)| (key.clone(), args.clone()))) {
        let name = key.as_str().filter(|name| !name.starts_with('_'));
        if let (Some((module, function)), Some(args)) = (name.and_then(module_and_function), args.as_list()) {
            distinct &= !body.contains(module);
            body.remove(&key);
            body.insert(module, args.items().iter().cloned().chain([function.into()]).collect::<List>());
        }
    }
    distinct
}

fn stamp(body: &Dict, file: &SlsKey) {
    for (key, value) in [(word!("__sls__"), &file.sls), (word!("__env__"), &file.env)] {
        if !body.contains(&key) {
            body.insert(key, value);
        }
    }
}

/// Gives each state that has no `order` the next one.
pub(super) fn number(body: &Dict, next: &mut i64) {
    let is_order = |item: &Value| argument(item).is_some_and(|(name, _)| &*name == "order");
    for (module, args) in body.entries().iter() {
        if let (Some(module), Some(args)) = (module.as_str(), args.as_list())
            && !module.starts_with('_')
            && !args.items().iter().any(is_order)
        {
            args.push(dict! { word!("order") => *next });
            *next += 1;
        }
    }
}
