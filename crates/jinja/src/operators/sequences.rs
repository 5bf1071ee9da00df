//! Joining, repeating, indexing and slicing.

use brine_text::number;
use brine_value::{Error, Result, Value};

use crate::limits::{check_items, check_text};
use crate::objects::{Range, collect, is_iterable, require};
use crate::text;

/// `None` if `left` is no sequence.
pub fn concatenate(left: &Value, right: &Value) -> Option<Result<Value>> {
    let items = |a: &[Value], b: &[Value]| check_items(a.len() + b.len()).map(|_| [a, b].concat());
    let (this, other) = (left.type_name(), right.type_name());
    Some(match (left, right) {
        (Value::Str(a), Value::Str(b)) => check_text(a.len() + b.len()).map(|_| [&**a, b].concat().into()),
        (Value::Str(_) | Value::Markup(_), Value::Str(_) | Value::Markup(_)) => {
            text::join(&[left.clone(), right.clone()], None, true)
        }
        (Value::Bytes(a), Value::Bytes(b)) => {
            check_text(a.len() + b.len()).map(|_| Value::bytes([&**a, b].concat()))
        }
        (Value::List(a), Value::List(b)) => {
            items(&a.items(), &b.items()).map(|items| Value::List(items.into()))
        }
        (Value::Tuple(a), Value::Tuple(b)) => items(a, b).map(Value::tuple),
        (Value::Bytes(_), _) => Err(Error::type_error(format!("can't concat {other} to bytes"))),
        (Value::Str(_) | Value::List(_) | Value::Tuple(_), _) => {
            Err(Error::type_error(format!("can only concatenate {this} (not \"{other}\") to {this}")))
        }
        _ => return None,
    })
}

/// `None` if `sequence` is none.
pub fn repeat(sequence: &Value, times: &Value) -> Option<Result<Value>> {
    let count = |length: usize, check: fn(usize) -> Result<usize>| {
        let not_integer = || format!("can't multiply sequence by non-int of type '{}'", times.type_name());
        let times = number::index(times).map_err(|_| Error::type_error(not_integer()))?;
        let times = if length == 0 { 0 } else { usize::try_from(times).unwrap_or(0) };
        check(length.saturating_mul(times)).map(|_| times)
    };
    let items = |items: &[Value]| {
        let times = count(items.len(), check_items)?;
        Ok(items.iter().cycle().take(items.len() * times).cloned().collect::<Vec<_>>())
    };
    Some(match sequence {
        Value::Str(part) | Value::Markup(part) => count(part.len(), check_text)
            .map(|times| text::markup_if(text::is_markup(sequence), part.repeat(times))),
        Value::Bytes(part) => count(part.len(), check_text).map(|times| Value::bytes(part.repeat(times))),
        Value::List(list) => items(&list.items()).map(|items| Value::List(items.into())),
        Value::Tuple(tuple) => items(tuple).map(Value::tuple),
        _ => return None,
    })
}

/// Where an index, which counts from the end if negative, falls in a sequence of `length`.
pub fn position(index: &Value, length: usize) -> Option<usize> {
    let index = index.as_i64()?;
    let distance = usize::try_from(index.unsigned_abs()).ok()?;
    (if index < 0 { length.checked_sub(distance) } else { Some(distance) })
        .filter(|position| *position < length)
}

/// `owner[key]`, or `None` where Python raises a `LookupError` or a `TypeError`.
pub fn subscript(owner: &Value, key: &Value) -> Option<Value> {
    match owner {
        Value::Dict(dict) => dict.get(key),
        Value::List(list) => list.get(position(key, list.len())?),
        Value::Tuple(items) => items.get(position(key, items.len())?).cloned(),
        Value::Bytes(bytes) => bytes.get(position(key, bytes.len())?).map(|byte| (*byte).into()),
        Value::Str(string) | Value::Markup(string) => {
            let index = key.as_i64()?;
            let found = match usize::try_from(index) {
                Ok(index) => string.chars().nth(index),
                Err(_) => string.chars().nth_back(usize::try_from(!index).ok()?),
            };
            Some(text::markup_if(text::is_markup(owner), &*found?.encode_utf8(&mut [0; 4])))
        }
        Value::Object(object) => object.item(key),
        _ => None,
    }
}

/// The positions that a slice selects from a sequence of `length`.
fn positions(bounds: &[Value; 3], length: usize) -> Result<Range> {
    let [start, stop, step] = bounds.each_ref().map(|bound| match require(bound)? {
        Value::None => Ok(None),
        _ => number::index(bound).map(|index| Some(i128::from(index))).map_err(|_| {
            Error::type_error("slice indices must be integers or None or have an __index__ method")
        }),
    });
    let (step, length) = (step?.unwrap_or(1), length as i128);
    if step == 0 {
        return Err(Error::value_error("slice step cannot be zero"));
    }
    let (low, high) = if step > 0 { (0, length) } else { (-1, length - 1) };
    let (first, last) = if step > 0 { (low, high) } else { (high, low) };
    let clamp = |index: i128| (if index < 0 { index + length } else { index }).clamp(low, high);
    Ok(Range { start: start?.map_or(first, clamp), stop: stop?.map_or(last, clamp), step })
}

fn pick<T: Clone>(items: &[T], bounds: &[Value; 3]) -> Result<Vec<T>> {
    let positions = positions(bounds, items.len())?;
    Ok((0..positions.count()).filter_map(|index| items.get(positions.at(index) as usize).cloned()).collect())
}

pub fn slice(owner: &Value, bounds: &[Value; 3]) -> Result<Value> {
    match require(owner)? {
        Value::Str(string) | Value::Markup(string) => {
            let picked = match string.is_ascii() {
                true => String::from_utf8(pick(string.as_bytes(), bounds)?).unwrap_or_default(),
                false => String::from_iter(pick(&Vec::from_iter(string.chars()), bounds)?),
            };
            Ok(text::markup_if(text::is_markup(owner), picked))
        }
        Value::Bytes(bytes) => pick(bytes, bounds).map(Value::bytes),
        Value::List(list) => Ok(Value::List(pick(&list.items(), bounds)?.into())),
        Value::Tuple(items) => pick(items, bounds).map(Value::tuple),
        Value::Dict(_) => Err(Error::type_error("unhashable type: 'slice'")),
        _ if let Some(range) = owner.as_object::<Range>() => {
            match range.select(positions(bounds, range.count())?) {
                Some(range) => Ok(Value::object(range)),
                None => Ok(Value::List(pick(&owner.iterate()?, bounds)?.into())),
            }
        }
        _ => Err(Error::type_error(format!("'{}' object is not subscriptable", owner.type_name()))),
    }
}

/// The items for `a, b = value`.
pub fn unpack(value: &Value, expected: usize) -> Result<Vec<Value>> {
    if !is_iterable(value) {
        return Err(Error::type_error(format!("cannot unpack non-iterable {} object", value.type_name())));
    }
    let items = collect(value)?;
    match items.len() {
        got if got < expected => {
            Err(Error::value_error(format!("not enough values to unpack (expected {expected}, got {got})")))
        }
        got if got > expected => {
            Err(Error::value_error(format!("too many values to unpack (expected {expected})")))
        }
        _ => Ok(items),
    }
}
