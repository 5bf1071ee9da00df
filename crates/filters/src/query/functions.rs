//! JMESPath's built-in functions.

use brine_text::{json, methods, number};
use brine_value::{Args, BigInt, Dict, Error, Result, Value};

use super::is_number;

fn type_of(value: &Value) -> &'static str {
    match value {
        Value::None => "null",
        Value::Bool(_) => "boolean",
        Value::Str(_) | Value::Markup(_) => "string",
        Value::List(_) => "array",
        Value::Dict(_) => "object",
        _ if is_number(value) => "number",
        _ => "unknown",
    }
}

fn all_of(items: &[Value], kind: &str) -> bool {
    items.iter().all(|item| type_of(item) == kind)
}

fn can_be_sorted(items: &[Value]) -> bool {
    all_of(items, "number") || all_of(items, "string")
}

fn misuse(name: &str, arguments: &[Value]) -> Error {
    let types: Vec<_> = arguments.iter().map(type_of).collect();
    Error::type_error(format!(
        "JMESPath has no function {name}() for these arguments: ({})",
        types.join(", ")
    ))
}

pub(super) fn values(dict: &Dict) -> Vec<Value> {
    dict.entries().values().cloned().collect()
}

pub(super) fn call(name: &str, arguments: &[Value]) -> Result<Value> {
    let method = |owner, method, argument: &Value| methods::call(owner, method, Args::new([argument]));
    match (name, arguments) {
        ("type", [value]) => Ok(type_of(value).into()),
        ("not_null", [_, ..]) => Ok(arguments.iter().find(|value| !value.is_none()).into()),
        ("to_array", [list @ Value::List(_)]) => Ok(list.clone()),
        ("to_array", [value]) => Ok(vec![value].into()),
        ("to_string", [text]) if text.as_str().is_some() => Ok(text.clone()),
        ("to_string", [value]) => {
            let style = json::Style { separators: Some((",".into(), ":".into())), ..Default::default() };
            json::dump(value, &style).map(Value::from)
        }
        ("to_number", [value]) if is_number(value) => Ok(value.clone()),
        ("to_number", [value]) if value.as_str().is_none() => Ok(Value::None),
        ("to_number", [text]) => Ok(number::int(text).unwrap_or_else(|_| number::float(text).ok().into())),
        ("abs", [Value::Float(number)]) => Ok(number.abs().into()),
        ("ceil", [Value::Float(number)]) => number::int(&number.ceil().into()),
        ("floor", [Value::Float(number)]) => number::int(&number.floor().into()),
        ("abs", [whole]) if is_number(whole) => {
            Ok(whole.to_bigint().map(|it| BigInt::from(it.into_parts().1)).into())
        }
        ("ceil" | "floor", [whole]) if is_number(whole) => Ok(whole.clone()),
        ("length", [value]) if value.length().is_some() => Ok(value.length().into()),
        ("keys", [Value::Dict(dict)]) => Ok(dict.keys().into()),
        ("values", [Value::Dict(dict)]) => Ok(values(dict).into()),
        ("merge", [_, ..]) if all_of(arguments, "object") => {
            let merged = Dict::new();
            arguments.iter().filter_map(Value::as_dict).for_each(|dict| merged.update(dict));
            Ok(merged.into())
        }
        ("contains", [Value::List(list), item]) => Ok(list.items().contains(item).into()),
        ("contains", [text, part]) if all_of(arguments, "string") => {
            Ok(method(text, "count", part)?.is_truthy().into())
        }
        ("starts_with", [text, part]) if all_of(arguments, "string") => method(text, "startswith", part),
        ("ends_with", [text, part]) if all_of(arguments, "string") => method(text, "endswith", part),
        ("join", [glue @ Value::Str(_), list @ Value::List(_)]) => method(glue, "join", list),
        ("reverse", [Value::Str(text)]) => Ok(text.chars().rev().collect::<String>().into()),
        ("reverse", [Value::List(list)]) => Ok(Value::List(list.items().iter().rev().collect())),
        ("sum", [Value::List(list)]) if all_of(&list.items(), "number") => Ok(sum(&list.items())),
        ("avg", [Value::List(list)]) if all_of(&list.items(), "number") => Ok(sum(&list.items())
            .as_f64()
            .filter(|_| !list.is_empty())
            .map(|sum| sum / list.len() as f64)
            .into()),
        ("sort" | "min" | "max", [list]) => call_with_key(name, list, |item| Ok(item.clone())),
        _ => Err(misuse(name, arguments)),
    }
}

fn sum(numbers: &[Value]) -> Value {
    match numbers.iter().map(Value::to_bigint).sum::<Option<BigInt>>() {
        Some(whole) => whole.into(),
        None => numbers.iter().filter_map(Value::as_f64).sum::<f64>().into(),
    }
}

/// `map`, and the functions that order a list by a key.
pub(super) fn call_with_key(
    name: &str,
    list: &Value,
    key: impl Fn(&Value) -> Result<Value>,
) -> Result<Value> {
    let items = list.as_list().ok_or_else(|| misuse(name, std::slice::from_ref(list)))?.to_vec();
    let keys = items.iter().map(key).collect::<Result<Vec<_>>>()?;
    if name == "map" {
        return Ok(keys.into());
    }
    if !can_be_sorted(&keys) {
        return Err(Error::type_error(format!("JMESPath's {name}() needs all numbers or all strings")));
    }
    let sorted = Value::sorted_by_key(keys.into_iter().zip(items).collect(), name.starts_with("max"))?;
    Ok(if name.starts_with("sort") { sorted.into() } else { sorted.first().into() })
}
