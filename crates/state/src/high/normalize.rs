//! Turning one file's rendered data into high data: short forms, `extend` and `exclude`.

use brine_value::{Dict, List, Map, Value, aside, dict, list};
use foldhash::{HashSet, HashSetExt};
use smallvec::SmallVec;

use super::argument_name;
use crate::problem::{Problem, Site, SlsKey};

/// What one SLS file holds.
#[derive(Default)]
pub(super) struct Contents {
    pub(super) includes: Vec<Value>,
    pub(super) extensions: Option<Dict>,
    pub(super) exclusions: Option<Vec<Value>>,
    pub(super) declarations: Vec<(Value, Dict)>,
    /// The arguments of the states that have no `order`.
    pub(super) unordered: Vec<List>,
}

pub(super) fn normalize(data: &Dict, file: &SlsKey, problems: &mut Vec<Problem>) -> Contents {
    let sls = &file.sls;
    let mut contents = Contents::default();
    let entries = data.entries();
    let bodies =
        entries.iter().filter(|(id, _)| !matches!(id.as_str(), Some("include" | "exclude" | "extend")));
    let mut prepared = aside::share(bodies.filter_map(|(_, body)| body.as_dict()).collect(), |block| {
        let prepare = |body: &Dict| {
            let is_distinct = split_functions(body, Some(file));
            (is_distinct, unordered(body))
        };
        block.into_iter().map(prepare).collect()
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
                let (is_distinct, lists) = prepared.next().unwrap_or_default();
                contents.unordered.extend(lists);
                if !is_distinct {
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
                    contents.unordered.extend(unordered(&body));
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
                body.edit(|entries| stamp(entries, file));
                split_functions(body, None);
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
            if !split_functions(body, None) {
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

/// Rewrites `module.function: [...]` as `module: [..., function]`, and stamps it with its file. False if a
/// module appears twice. It is one edit, since an alias may bring the same declaration to another thread.
fn split_functions(body: &Dict, file: Option<&SlsKey>) -> bool {
    fn parts<'a>((key, args): (&'a Value, &'a Value)) -> Option<((&'a str, &'a str), &'a List)> {
        key.as_str().filter(|name| !name.starts_with('_')).and_then(module_and_function).zip(args.as_list())
    }
    body.edit(|entries| {
        // With room for the stamp and, in the lists, for the order.
        let (mut split, mut distinct) = (Map::with_capacity(entries.len() + 2), true);
        split.extend(
            entries
                .iter()
                .filter(|entry| parts(*entry).is_none())
                .map(|(key, args)| (key.clone(), args.clone())),
        );
        for ((module, function), args) in entries.iter().filter_map(parts) {
            let args = args.items();
            let mut all = Vec::with_capacity(args.len() + 2);
            all.extend_from_slice(&args);
            all.push(function.into());
            distinct &= split.insert(module.into(), Value::List(all.into())).is_none();
        }
        file.into_iter().for_each(|file| stamp(&mut split, file));
        *entries = split;
        distinct
    })
}

fn stamp(entries: &mut Map, file: &SlsKey) {
    entries.get_or_insert("__sls__".into(), (&file.sls).into());
    entries.get_or_insert("__env__".into(), (&file.env).into());
}

fn unordered(body: &Dict) -> SmallVec<[List; 2]> {
    let is_order = |item: &Value| argument_name(item).is_some_and(|name| &*name == "order");
    let entries = body.entries();
    let calls =
        entries.iter().filter(|(module, _)| module.as_str().is_some_and(|name| !name.starts_with('_')));
    calls
        .filter_map(|(_, args)| args.as_list())
        .filter(|args| !args.items().iter().any(is_order))
        .cloned()
        .collect()
}

impl Contents {
    /// Gives each state that has no `order` the next one.
    pub(super) fn number(&self, next: &mut i64) {
        // An alias brings the same list again.
        let mut seen = HashSet::with_capacity(self.unordered.len());
        let distinct = self.unordered.iter().filter(|args| seen.insert(args.address()));
        let numbered = Vec::from_iter(distinct.zip(*next..));
        *next += numbered.len() as i64;
        aside::share(numbered, |block| {
            block.into_iter().map(|(args, order)| args.push(dict! { "order" => order })).collect()
        });
    }
}
