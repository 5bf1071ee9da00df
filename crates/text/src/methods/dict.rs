//! The methods of `dict` and `OrderedDict`.

use brine_value::{Args, Dict, Error, ErrorKind, Map, Result, Value};

use super::view::{Part, View};
use super::{Call, Method, key_error};

pub(super) fn method(dict: &Dict, name: &str) -> Option<Method<Dict>> {
    Some(match name {
        "get" => |dict, call| {
            let ([key], [default]) = call.take()?;
            Ok(dict.get(key.check_hashable()?).or(default).unwrap_or_default())
        },
        "items" => |dict, call| call.giving(|| View::of(dict, Part::Items)),
        "keys" => |dict, call| call.giving(|| View::of(dict, Part::Keys)),
        "values" => |dict, call| call.giving(|| View::of(dict, Part::Values)),
        "update" => |dict, call| update(dict, call.args).map(Value::from),
        "pop" => |dict, call| {
            let (key, default) = key_and_default(dict, call)?;
            dict.remove(&key).or(default).ok_or_else(|| key_error(&key))
        },
        "setdefault" => |dict, call| {
            let (key, default) = key_and_default(dict, call)?;
            if !dict.contains(&key) {
                insert(dict, &key, &default.unwrap_or_default())?;
            }
            Ok(dict.get(&key).unwrap_or_default())
        },
        "popitem" => pop_item,
        "copy" => |dict, call| call.giving(|| dict.shallow_copy()),
        "clear" => |dict, call| call.giving(|| drop(dict.edit(std::mem::take))),
        "fromkeys" => |dict, call| {
            let ([keys], [value]) = call.take()?;
            let (made, value) =
                (Dict::from_map(Map::default(), dict.is_ordered()), value.unwrap_or_default());
            for key in keys.iterate()? {
                made.insert(key.check_hashable()?, &value);
            }
            Ok(made.into())
        },
        "move_to_end" if dict.is_ordered() => move_to_end,
        _ => return None,
    })
}

/// Only an `OrderedDict` takes these by name.
fn key_and_default(dict: &Dict, call: Call) -> Result<(Value, Option<Value>)> {
    let ([key], [default]) =
        if dict.is_ordered() { call.args.bind(call.name, ["key"], ["default"]) } else { call.take() }?;
    key.check_hashable()?;
    Ok((key, default))
}

fn insert(dict: &Dict, key: &Value, value: &Value) -> Result<()> {
    dict.insert(
        key.check_hashable()?.check_insertable(dict.address())?,
        value.check_insertable(dict.address())?,
    );
    Ok(())
}

/// Python's `dict.update`, which takes what `dict()` does: a dict or pairs, and keywords.
pub fn update(dict: &Dict, args: Args) -> Result<()> {
    let pairs = match args.positional.as_slice() {
        [] => Vec::new(),
        [Value::Dict(other)] => {
            other.entries().iter().map(|(key, value)| [key.clone(), value.clone()]).collect()
        }
        [other] => other.iterate()?.iter().enumerate().map(pair).collect::<Result<_>>()?,
        more => {
            return Err(Error::type_error(format!("update expected at most 1 argument, got {}", more.len())));
        }
    };
    let named = args.keywords.into_iter().map(|(name, value)| [name.into(), value]);
    pairs.into_iter().chain(named).try_for_each(|[key, value]| insert(dict, &key, &value))
}

fn pair((index, item): (usize, &Value)) -> Result<[Value; 2]> {
    let subject = || format!("dictionary update sequence element #{index}");
    let not_a_sequence = |_| Error::type_error(format!("cannot convert {} to a sequence", subject()));
    <[Value; 2]>::try_from(item.check_defined()?.iterate().map_err(not_a_sequence)?).map_err(|parts| {
        Error::value_error(format!("{} has length {}; 2 is required", subject(), parts.len()))
    })
}

fn pop_item(dict: &Dict, call: Call) -> Result<Value> {
    let [last] =
        if dict.is_ordered() { call.named(["last"])? } else { call.take::<0, 0>().map(|_| [None])? };
    let last = last.is_none_or(|last| last.is_truthy());
    let popped = dict.edit(|entries| if last { entries.pop() } else { entries.remove_at(0) });
    let empty = if dict.is_ordered() { "'dictionary is empty'" } else { "'popitem(): dictionary is empty'" };
    popped.map(|(key, value)| Value::tuple([key, value])).ok_or_else(|| Error::new(ErrorKind::Key, empty))
}

fn move_to_end(dict: &Dict, call: Call) -> Result<Value> {
    let ([key], [last]) = call.args.bind(call.name, ["key"], ["last"])?;
    let last = last.is_none_or(|last| last.is_truthy());
    let value = dict.remove(key.check_hashable()?).ok_or_else(|| key_error(&key))?;
    dict.edit(|entries| match last {
        true => drop(entries.insert(key, value)),
        false => *entries = [(key, value)].into_iter().chain(std::mem::take(entries)).collect(),
    });
    Ok(Value::None)
}
