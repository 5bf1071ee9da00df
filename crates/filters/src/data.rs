//! Comparing and reshaping nested data.

use brine_text::codec;
use brine_text::methods::MAX_ITEMS;
use brine_value::{Dict, Error, MAX_DEPTH, Members, Result, Str, Value, dict, grow};

use crate::argument::Items;
use crate::collections::too_many;

filters! {
    "compare_dicts" => compare_dicts(; new = ()),
    "compare_lists" => compare_lists(; new = ()),
    "to_entries" => to_entries(),
    "from_entries" => from_entries(),
    "json_encode_dict" | "json_decode_dict" => encode_dict(;
        encoding = (), errors = "strict", keep = false, preserve_dict_class = false, preserve_tuples = false
    ),
    "json_encode_list" | "json_decode_list" => encode_list(;
        encoding = (), errors = "strict", keep = false, preserve_dict_class = false, preserve_tuples = false
    ),
}

/// A key that one side lacks shows there as empty text.
fn compare_dicts(old: Option<Dict>, new: Option<Dict>) -> Result<Dict> {
    let (old, new) = (old.unwrap_or_default(), new.unwrap_or_default());
    let change = |key: Value| {
        let change = match (old.get(&key), new.get(&key)) {
            (before, after) if before == after => return None,
            (before, None) => dict! { "new" => "", "old" => before },
            (before, after) => dict! { "old" => before.unwrap_or("".into()), "new" => after },
        };
        Some((key, change))
    };
    Ok(new.keys().into_iter().chain(old.keys()).filter_map(change).collect())
}

fn compare_lists(Items(old): Items, Items(new): Items) -> Result<Dict> {
    let only_in = |these: &[Value], others: &[Value]| {
        let others: Members = others.iter().cloned().collect();
        these.iter().filter(|item| !others.contains(*item)).cloned().collect::<Vec<_>>()
    };
    let sides = [("new", only_in(&new, &old)), ("old", only_in(&old, &new))];
    Ok(sides.into_iter().filter(|(_, items)| !items.is_empty()).collect())
}

fn to_entries(data: Value) -> Result<Vec<Dict>> {
    let entry = |key: Value, value: &Value| dict! { "key" => key, "value" => value };
    match data.check_defined()? {
        Value::Dict(dict) => {
            Ok(dict.entries().iter().map(|(key, value)| entry(key.clone(), value)).collect())
        }
        Value::List(list) => {
            Ok(list.items().iter().enumerate().map(|(at, item)| entry(at.into(), item)).collect())
        }
        _ => Err(Error::type_error("Input data must be a dict or list")),
    }
}

fn from_entries(Items(entries): Items) -> Result<Dict> {
    let dict = Dict::new();
    for entry in entries {
        let fields = entry.to::<Dict>()?.entries();
        let field = |name: &str| {
            let is_named = |key: &Value| key.as_str().is_some_and(|key| key.eq_ignore_ascii_case(name));
            fields.iter().rfind(|(key, _)| is_named(key)).map(|(_, value)| value)
        };
        if let Some(key) = ["key", "name"].into_iter().filter_map(field).find(|key| key.is_truthy()) {
            dict.insert(key.check_hashable()?, field("value"));
        }
    }
    Ok(dict)
}

/// Copies nested data into plain dicts and lists, converting each key and leaf.
struct Recoder<F> {
    convert: F,
    preserve_tuples: bool,
    visits_left: usize,
}

impl<F: Fn(&Value) -> Result<Value>> Recoder<F> {
    fn run(value: &Value, preserve_tuples: bool, convert: F) -> Result<Value> {
        Self { convert, preserve_tuples, visits_left: MAX_ITEMS }.copy(value, 0)
    }

    fn copy(&mut self, value: &Value, depth: usize) -> Result<Value> {
        if depth > MAX_DEPTH {
            return Err(Error::too_deep());
        }
        self.visits_left = self.visits_left.checked_sub(1).ok_or_else(too_many)?;
        let as_tuple = self.preserve_tuples && matches!(value, Value::Tuple(_));
        let mut inner = |value: &Value| grow(|| self.copy(value, depth + 1));
        match value {
            Value::List(_) | Value::Tuple(_) => {
                let items = value.iterate()?.iter().map(inner).collect::<Result<Vec<_>>>()?;
                Ok(if as_tuple { Value::tuple(items) } else { items.into() })
            }
            Value::Dict(dict) => {
                let entry = |(key, value)| Ok((inner(key)?.check_hashable()?.clone(), inner(value)?));
                dict.entries().iter().map(entry).collect::<Result<Dict>>().map(Value::from)
            }
            leaf => (self.convert)(leaf),
        }
    }
}

/// A copy in which nothing is shared, and bytes that are UTF-8 are text.
pub(crate) fn decode(value: &Value) -> Result<Value> {
    Recoder::run(value, false, |leaf| match leaf {
        Value::Bytes(bytes) => Ok(Value::text_or_bytes(bytes)),
        _ => Ok(leaf.clone()),
    })
}

/// A copy that JSON can hold: whatever it has no form for is replaced by its `repr`.
pub(crate) fn simplify(value: &Value) -> Result<Value> {
    Recoder::run(value, false, |leaf| match leaf {
        Value::Bytes(_) | Value::Set(_) | Value::Object(_) => Ok(leaf.repr().into()),
        _ => Ok(leaf.clone()),
    })
}

/// Turns all text into bytes. With `keep`, text that the encoding cannot hold stays.
fn encode(
    value: Value,
    encoding: Option<Str>,
    errors: &str,
    keep: bool,
    preserve_tuples: bool,
) -> Result<Value> {
    let encoding = encoding.as_deref().unwrap_or("utf-8");
    let convert = |leaf: &Value| match leaf.as_str().map(|text| codec::encode(text, encoding, errors)) {
        Some(Ok(bytes)) => Ok(Value::bytes(bytes)),
        Some(Err(error)) if !keep => Err(error),
        _ => Ok(leaf.clone()),
    };
    Recoder::run(&value, preserve_tuples, convert)
}

// Salt makes every dict a plain one before it looks at `preserve_dict_class`.
fn encode_dict(
    dict: Dict,
    encoding: Option<Str>,
    errors: Str,
    keep: bool,
    _: bool,
    tuples: bool,
) -> Result<Value> {
    encode(dict.into(), encoding, &errors, keep, tuples)
}

fn encode_list(
    list: Items,
    encoding: Option<Str>,
    errors: Str,
    keep: bool,
    _: bool,
    tuples: bool,
) -> Result<Value> {
    encode(list.0.into(), encoding, &errors, keep, tuples)
}
