//! Reading and changing nested data by a path of keys.

use brine_text::methods;
use brine_value::{Args, Dict, Error, ErrorKind, List, Result, Value, path};

use crate::argument::{Text, class};

filters! {
    "traverse" => traverse(key; default = (), delimiter = ":"),
    "set_dict_key_value" => set(keys, value; delimiter = ":", ordered_dict = false),
    "update_dict_key_value" => update(keys, value; delimiter = ":", ordered_dict = false),
    "append_dict_key_value" => append(keys, value; delimiter = ":", ordered_dict = false),
    "extend_dict_key_value" => extend(keys, value; delimiter = ":", ordered_dict = false),
}

fn traverse(mut here: Value, key: Value, default: Value, delimiter: Text) -> Result<Value> {
    let steps = match &key {
        _ if delimiter.is_empty() => return Err(Error::value_error("empty separator")),
        Value::Str(text) | Value::Markup(text) => text.split(&*delimiter).map(Value::from).collect(),
        Value::Int(_) | Value::Bool(_) => vec![key],
        _ => key.iterate()?,
    };
    for step in steps {
        let next = match (here.check_defined()?, step.check_defined()?.as_str()) {
            (Value::Object(object), _) => object.item(&step),
            (_, Some(name)) => path::step(&here, name),
            (Value::Dict(dict), None) => dict.get(&step),
            (_, None) => {
                here.as_sequence().and_then(|items| path::step(&items.to_vec().into(), &step.to_string()))
            }
        };
        let Some(next) = next else { return Ok(default) };
        here = next;
    }
    Ok(here)
}

fn set(root: Dict, keys: Text, value: Value, delimiter: Text, ordered: bool) -> Result<Dict> {
    let (parent, last) = path::make_parents(&root, &keys, &delimiter, ordered);
    parent.insert(last, value.check_insertable(parent.address())?);
    Ok(root)
}

/// Calls `method` on what is at the path. Where there is nothing, an empty container is put first.
fn change(
    method: &str,
    root: Dict,
    keys: &str,
    value: Value,
    delimiter: &str,
    ordered: bool,
) -> Result<Dict> {
    let (parent, last) = path::make_parents(&root, keys, delimiter, ordered);
    let target = parent.get(last).filter(|target| !target.is_none()).unwrap_or_else(|| match method {
        "update" => Dict::from_map(Default::default(), ordered).into(),
        _ => List::new().into(),
    });
    parent.insert(last, &target);
    let (held, given) = (class(&target), class(&value));
    match methods::call(&target, method, Args::new([value])) {
        Ok(_) => Ok(root),
        Err(error) => Err(match error.kind {
            ErrorKind::Attribute => {
                Error::invocation(format!("The last key contains a {held}, which cannot {method}."))
            }
            ErrorKind::Type | ErrorKind::Value => {
                Error::invocation(format!("Cannot {method} {held} with a {given}."))
            }
            _ => error,
        }),
    }
}

fn update(root: Dict, keys: Text, value: Value, delimiter: Text, ordered: bool) -> Result<Dict> {
    change("update", root, &keys, value, &delimiter, ordered)
}

fn append(root: Dict, keys: Text, value: Value, delimiter: Text, ordered: bool) -> Result<Dict> {
    change("append", root, &keys, value, &delimiter, ordered)
}

fn extend(root: Dict, keys: Text, value: Value, delimiter: Text, ordered: bool) -> Result<Dict> {
    change("extend", root, &keys, value, &delimiter, ordered)
}
