//! Hiding secrets in output. Nothing that reaches a template or a file passes through here.

use brine_value::{Dict, MAX_DEPTH, Value, grow};

pub const PLACEHOLDER: &str = "**********";

/// A copy in which every scalar is hidden, except those that are empty, zero or false. Keys stay.
pub fn values(value: &Value) -> Value {
    map_scalars(value, &|scalar| match scalar {
        _ if !scalar.is_truthy() => scalar.clone(),
        Value::Bytes(_) => Value::bytes(PLACEHOLDER.as_bytes()),
        _ => PLACEHOLDER.into(),
    })
}

/// A copy of the containers in `value`, with `change` applied to everything else.
pub fn map_scalars(value: &Value, change: &dyn Fn(&Value) -> Value) -> Value {
    map_at(value, change, 0)
}

fn map_at(value: &Value, change: &dyn Fn(&Value) -> Value, depth: usize) -> Value {
    let inner = |item: &Value| grow(|| map_at(item, change, depth + 1));
    match value {
        _ if depth >= MAX_DEPTH => change(value),
        Value::Dict(dict) => {
            dict.entries().iter().map(|(key, item)| (key, inner(item))).collect::<Dict>().into()
        }
        Value::List(list) => Value::List(list.items().iter().map(inner).collect()),
        Value::Tuple(items) => Value::tuple(items.iter().map(inner)),
        _ => change(value),
    }
}
