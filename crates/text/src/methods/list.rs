//! The methods of `list` and `tuple`.

use brine_value::{Args, Error, ErrorKind, List, Result, Value};

use super::{Call, MAX_ITEMS, Method, from_start, integer_or, window};
use crate::number;

/// Those that both types have.
pub(super) fn search(name: &str) -> Option<Method<[Value]>> {
    Some(match name {
        "count" => |items, call| {
            let wanted = call.one()?;
            wanted.check_defined()?;
            Ok(items.iter().filter(|item| **item == wanted).count().into())
        },
        "index" => |items, call| {
            let owner = call.owner;
            let ([wanted], bounds) = call.take()?;
            wanted.check_defined()?;
            let found = window(bounds, items.len())?.find(|index| items[*index] == wanted);
            found.map(Value::from).ok_or_else(|| match owner {
                "tuple" => Error::value_error("tuple.index(x): x not in tuple"),
                _ => Error::value_error(format!("{wanted:?} is not in list")),
            })
        },
        _ => return None,
    })
}

pub(super) fn method(name: &str) -> Option<Method<List>> {
    Some(match name {
        "append" => |list, call| {
            list.push(call.one()?.check_insertable(list.address())?);
            Ok(Value::None)
        },
        "extend" => extend,
        "insert" => |list, call| {
            let ([index, item], []) = call.take()?;
            let index = number::index(&index)?;
            item.check_insertable(list.address())?;
            list.edit(|items| items.insert(from_start(index, items.len()).min(items.len()), item));
            Ok(Value::None)
        },
        "pop" => pop,
        "remove" => |list, call| {
            let unwanted = call.one()?;
            unwanted.check_defined()?;
            let index = list.items().iter().position(|item| *item == unwanted);
            let removed = index.and_then(|index| remove_at(list, index));
            removed.map(|_| Value::None).ok_or_else(|| Error::value_error("list.remove(x): x not in list"))
        },
        "clear" => |list, call| call.giving(|| drop(list.edit(std::mem::take))),
        "copy" => |list, call| call.giving(|| list.to_vec()),
        "reverse" => |list, call| call.giving(|| list.edit(|items| items.reverse())),
        "sort" => sort,
        _ => return None,
    })
}

fn extend(list: &List, call: Call) -> Result<Value> {
    let more = List::from(call.one()?.iterate()?);
    if list.len() + more.len() > MAX_ITEMS {
        return Err(Error::limit(format!("the list would have more than {MAX_ITEMS} items")));
    }
    Value::List(more.clone()).check_insertable(list.address())?;
    let more = more.edit(std::mem::take);
    list.edit(|items| items.extend(more));
    Ok(Value::None)
}

fn remove_at(list: &List, index: usize) -> Option<Value> {
    list.edit(|items| (index < items.len()).then(|| items.remove(index)))
}

fn pop(list: &List, call: Call) -> Result<Value> {
    let ([], [index]) = call.take()?;
    let index = integer_or(index, -1)?;
    let index = usize::try_from(if index < 0 { index + list.len() as i64 } else { index });
    index.ok().and_then(|index| remove_at(list, index)).ok_or_else(|| {
        Error::new(
            ErrorKind::Index,
            if list.is_empty() { "pop from empty list" } else { "pop index out of range" },
        )
    })
}

fn sort(list: &List, call: Call) -> Result<Value> {
    if !call.args.positional.is_empty() {
        return Err(Error::type_error("sort() takes no positional arguments"));
    }
    let [key, reverse] = call.named(["key", "reverse"])?;
    let key_of = |item: &Value| match &key {
        None | Some(Value::None) => Ok(item.clone()),
        Some(Value::Object(function)) => function.call(Args::new([item])),
        Some(other) => Err(Error::type_error(format!("'{}' object is not callable", other.type_name()))),
    };
    let keyed = list.to_vec().into_iter().map(|item| Ok((key_of(&item)?, item))).collect::<Result<_>>()?;
    let sorted = Value::sorted_by_key(keyed, integer_or(reverse, 0)? != 0)?;
    list.edit(|items| std::mem::replace(items, sorted));
    Ok(Value::None)
}
