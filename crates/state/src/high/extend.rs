//! `extend`: changing a state from another file.

use brine_value::{Dict, List, Value, dict};

use super::exclude::Exclusions;
use super::lookup::{Lookup, Target};
use super::{EXTEND, argument, is_internal, pair};
use crate::keywords::lists_states;
use crate::problem::{MOST_SUGGESTIONS, Problem, Site};

pub(crate) fn extend(high: &Dict) -> Vec<Problem> {
    let Some(extensions) = high.remove(EXTEND).and_then(|extensions| extensions.as_sequence()) else {
        return Vec::new();
    };
    let (lookup, exclusions) = (Lookup::new(high), Exclusions::of(high));
    let mut problems = Vec::new();
    for (name, body) in extensions.iter().filter_map(pair) {
        let Some(body) = body.as_dict() else { continue };
        let entries = body.entries();
        let modules = entries.iter().filter(|(module, _)| !is_internal(module));
        let Some(module) = modules.clone().find_map(|(module, _)| module.to_str()) else { continue };
        let ids = match lookup.body(&name) {
            Some(_) => vec![name.clone()],
            None => lookup.ids(&Target { id: name.clone(), module }),
        };
        match ids.as_slice() {
            [_] if exclusions.silences(body) => {}
            [id] => modules.for_each(|(module, args)| merge(high, id, module, args)),
            _ => {
                let nearest = (problems.len() < MOST_SUGGESTIONS).then(|| lookup.nearest(&name)).flatten();
                let site = Site::of(body, "extend").then(&name);
                problems.push(cannot_extend(&name, body).at(site).suggesting(nearest));
            }
        }
    }
    problems
}

/// `from` is the declaration that asks for it.
pub(super) fn cannot_extend(id: &Value, from: &Dict) -> Problem {
    let [env, sls] = ["__env__", "__sls__"].map(|key| from.get(key).unwrap_or_else(|| "base".into()));
    Problem::new(format!(
        "Cannot extend ID '{id}' in '{env}:{sls}'. It is not part of the high state.\n\
         This is likely due to a missing include statement or an incorrectly typed ID.\n\
         Ensure that a state with an ID of '{id}' is available\n\
         in environment '{env}' and to SLS '{sls}'"
    ))
}

/// Lays `additions` over the arguments of one state. What is malformed is kept for the checks.
pub(super) fn merge(high: &Dict, id: &Value, module: &Value, additions: &Value) {
    let Some(body) = high.get(id).and_then(|body| body.as_dict().map(Dict::shallow_copy)) else { return };
    let merged = match (body.get(module), additions) {
        (Some(Value::List(args)), Value::List(additions)) => {
            let mut args = args.to_vec();
            additions.items().iter().for_each(|addition| merge_argument(&mut args, addition));
            args.into()
        }
        (Some(malformed), Value::List(_)) => malformed,
        _ => additions.clone(),
    };
    body.insert(module, merged);
    high.insert(id, body);
}

fn merge_argument(args: &mut Vec<Value>, addition: &Value) {
    let added = argument(addition);
    let mut merged = false;
    for slot in args.iter_mut() {
        *slot = match (&added, argument(slot)) {
            (None, None) if addition.as_str().is_some() && slot.as_str().is_some() => addition.clone(),
            (Some((name, Value::List(more))), Some((old, Value::List(targets))))
                if *name == old && lists_states(name) =>
            {
                dict! { name => targets.items().iter().chain(more.items().iter()).collect::<List>() }.into()
            }
            (Some((name, _)), Some((old, value))) if *name == old => {
                if lists_states(name) && value.as_list().is_none() { slot.clone() } else { addition.clone() }
            }
            (Some((name, _)), Some((old, _))) if &**name == "name" && &*old == "names" => addition.clone(),
            _ => continue,
        };
        merged = true;
    }
    if !merged {
        args.push(addition.clone());
    }
}
