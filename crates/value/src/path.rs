//! `a:b:c` paths into nested data.

use crate::{Dict, Value};

/// Follows `path` through dicts and lists.
///
/// In a list, a step is an index (negative from the end), or else the key of the first dict in it
/// that has one. In a dict, a step that is not a key is tried again as a number or a bool.
pub fn get(root: &Value, path: &str, delimiter: &str) -> Option<Value> {
    match delimiter {
        "" => step(root, path),
        _ => path.split(delimiter).try_fold(root.clone(), |here, name| step(&here, name)),
    }
}

/// One step of [`get`].
pub fn step(here: &Value, name: &str) -> Option<Value> {
    match here {
        Value::Dict(dict) => dict.get(name).or_else(|| dict.get(&scalar(name)?)),
        Value::List(list) => {
            let items = list.items();
            let in_a_member = |key: &Value| items.iter().find_map(|item| item.as_dict()?.get(key));
            let Ok(index) = name.trim().parse::<i64>() else {
                return in_a_member(&name.into());
            };
            in_a_member(&index.into()).or_else(|| {
                let from_start = if index < 0 { index + items.len() as i64 } else { index };
                items.get(usize::try_from(from_start).ok()?).cloned()
            })
        }
        _ => None,
    }
}

fn scalar(name: &str) -> Option<Value> {
    match name {
        "True" | "true" | "TRUE" | "yes" | "Yes" | "YES" | "on" | "On" | "ON" => Some(true.into()),
        "False" | "false" | "FALSE" | "no" | "No" | "NO" | "off" | "Off" | "OFF" => Some(false.into()),
        "None" | "null" | "~" => Some(Value::None),
        _ if name.contains('.') => name.parse::<f64>().ok().map(Value::from),
        _ => name.parse::<i64>().ok().map(Value::from),
    }
}

/// The dict that holds the last step of `path`, and that step. Whatever is in the way and is not
/// a dict is replaced by one.
pub fn make_parents<'a>(root: &Dict, path: &'a str, delimiter: &str, ordered: bool) -> (Dict, &'a str) {
    let Some((parents, last)) = path.rsplit_once(delimiter).filter(|_| !delimiter.is_empty()) else {
        return (root.clone(), path);
    };
    let parent = parents.split(delimiter).fold(root.clone(), |here, name| {
        here.get_dict(name).unwrap_or_else(|| {
            let child = if ordered { Dict::ordered() } else { Dict::new() };
            here.insert(name, &child);
            child
        })
    });
    (parent, last)
}
