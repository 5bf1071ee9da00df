//! Lists as sets, and questions about them.

use std::cmp::Ordering;

use brine_text::methods::MAX_ITEMS;
use brine_text::number;
use brine_value::{Error, ErrorKind, Members, Result, Value};

use crate::argument::{Items, Text};

filters! {
    "unique" => unique(),
    "union" => union(lst2),
    "intersect" => intersect(lst2),
    "difference" => difference(lst2),
    "symmetric_difference" => symmetric_difference(lst2),
    "min" => least(),
    "max" => greatest(),
    "avg" => average(),
    "sequence" => to_sequence(),
    "is_list" => is_list(),
    "is_iter" => is_iterable(),
    "flatten" => flatten(; levels = (), preserve_nulls = false),
    "sorted_ignorecase" => sorted_ignoring_case(),
    "substring_in_list" => is_in_any(list_to_search),
    "exactly_n_true" => exactly_n_true(; amount = 1),
    "exactly_one_true" => exactly_one_true(),
}

pub(crate) fn too_many() -> Error {
    Error::limit(format!("the result would have more than {MAX_ITEMS} items"))
}

/// Whether Python's class for `value` can be hashed. Salt makes sets of such things, and lists of others.
pub(crate) fn is_hashable(value: &Value) -> bool {
    let class = value.type_name();
    !(matches!(value, Value::List(_) | Value::Dict(_) | Value::Set(_))
        || class.ends_with("dict_keys")
        || class.ends_with("dict_items"))
}

fn members(value: &Value) -> Result<Members> {
    value.iterate()?.iter().map(|item| item.check_defined().cloned()).collect()
}

/// `items` once each: a set if all the `inputs` are hashable, and a list otherwise.
fn gather<'a>(inputs: &[&Value], items: impl Iterator<Item = &'a Value>) -> Result<Value> {
    let mut items: Vec<_> = items.cloned().collect::<Members>().into_iter().collect();
    if !inputs.iter().all(|input| is_hashable(input)) {
        return Ok(items.into());
    }
    // Python's sets keep small integers in order. Their order for anything else is arbitrary.
    if items.iter().all(|item| item.as_i64().is_some()) {
        items.sort_by_key(Value::as_i64);
    }
    items.iter().map(|item| item.check_hashable().cloned()).collect::<Result<_>>().map(Value::Set)
}

fn unique(values: Value) -> Result<Value> {
    gather(&[&values], members(&values)?.iter())
}

/// Salt joins the two with `+`, unless it makes sets of them.
fn check_addable(left: &Value, right: &Value) -> Result<()> {
    let (first, second) = (left.check_defined()?.type_name(), right.check_defined()?.type_name());
    Err(Error::type_error(match (left, right) {
        (Value::List(_), Value::List(_)) => return Ok(()),
        _ if is_hashable(left) && is_hashable(right) => return Ok(()),
        (Value::List(_) | Value::Tuple(_) | Value::Str(_), _) => {
            format!("can only concatenate {first} (not \"{second}\") to {first}")
        }
        _ => format!("unsupported operand type(s) for +: '{first}' and '{second}'"),
    }))
}

fn union(left: Value, right: Value) -> Result<Value> {
    check_addable(&left, &right)?;
    gather(&[&left, &right], members(&left)?.union(&members(&right)?))
}

fn symmetric_difference(left: Value, right: Value) -> Result<Value> {
    check_addable(&left, &right)?;
    gather(&[&left, &right], members(&left)?.symmetric_difference(&members(&right)?))
}

/// The items of `left` for which `item in right` is `wanted`.
fn select(left: &Value, right: &Value, wanted: bool) -> Result<Value> {
    let (items, others) = (members(left)?, members(right)?);
    let is_in = |item: &Value| match (item.as_str(), right.as_str()) {
        (Some(part), Some(text)) if !is_hashable(left) => text.contains(part),
        _ => others.contains(item),
    };
    gather(&[left, right], items.iter().filter(|item| is_in(item) == wanted))
}

fn intersect(left: Value, right: Value) -> Result<Value> {
    select(&left, &right, true)
}

fn difference(left: Value, right: Value) -> Result<Value> {
    select(&left, &right, false)
}

fn extreme(Items(items): Items, name: &str, operator: &str, better: Ordering) -> Result<Value> {
    let mut items = items.into_iter();
    let first =
        items.next().ok_or_else(|| Error::value_error(format!("{name}() arg is an empty sequence")))?;
    items.try_fold(first, |best, item| {
        Ok(if item.order(&best, operator)? == Some(better) { item } else { best })
    })
}

fn least(items: Items) -> Result<Value> {
    extreme(items, "min", "<", Ordering::Less)
}

fn greatest(items: Items) -> Result<Value> {
    extreme(items, "max", ">", Ordering::Greater)
}

fn average(value: Value) -> Result<f64> {
    if is_hashable(&value) {
        return number::float(&value);
    }
    let items = value.iterate()?;
    if items.is_empty() {
        return Err(Error::new(ErrorKind::ZeroDivision, "division by zero"));
    }
    let numbers = items.iter().map(|item| item.as_f64().ok_or_else(|| item.expected("a number")));
    Ok(numbers.sum::<Result<f64>>()? / items.len() as f64)
}

fn to_sequence(value: Value) -> Result<Value> {
    Ok(match value {
        Value::List(_) | Value::Tuple(_) | Value::Set(_) | Value::Dict(_) => value,
        single => vec![single].into(),
    })
}

fn is_list(value: Value) -> Result<bool> {
    Ok(value.as_list().is_some())
}

/// Text does not count.
fn is_iterable(value: Value) -> Result<bool> {
    Ok(match value.check_defined()? {
        Value::Object(object) => object.is_iterable(),
        other => other.as_str().is_none() && other.length().is_some(),
    })
}

fn flatten(Items(items): Items, levels: Option<i64>, preserve_nulls: bool) -> Result<Vec<Value>> {
    let levels = levels.map_or(usize::MAX, |levels| usize::try_from(levels).unwrap_or(0));
    let (mut flat, mut open) = (Vec::new(), vec![items.into_iter()]);
    for _ in 0..MAX_ITEMS {
        let Some(innermost) = open.last_mut() else { return Ok(flat) };
        match innermost.next() {
            None => drop(open.pop()),
            Some(item) if !preserve_nulls && (item.is_none() || item == "None" || item == "null") => {}
            Some(item) if open.len() <= levels && is_iterable(item.clone())? => {
                open.push(item.iterate()?.into_iter())
            }
            Some(item) => flat.push(item),
        }
    }
    Err(too_many())
}

fn sorted_ignoring_case(Items(items): Items) -> Result<Vec<Value>> {
    let keyed = items.into_iter().map(|item| Ok((item.to::<Text>()?.to_lowercase().into(), item)));
    Value::sorted_by_key(keyed.collect::<Result<_>>()?, false)
}

fn is_in_any(needle: Value, Items(haystacks): Items) -> Result<bool> {
    for haystack in haystacks {
        let found = match haystack.as_str() {
            Some(text) => text.contains(&*needle.to::<Text>()?),
            None => haystack.iterate()?.contains(needle.check_defined()?),
        };
        if found {
            return Ok(true);
        }
    }
    Ok(false)
}

fn exactly_n_true(Items(items): Items, amount: i64) -> Result<bool> {
    let true_ones = items.iter().map(|item| item.to::<bool>().map(i64::from)).sum::<Result<i64>>()?;
    Ok(true_ones == amount.max(0))
}

fn exactly_one_true(items: Items) -> Result<bool> {
    exactly_n_true(items, 1)
}
