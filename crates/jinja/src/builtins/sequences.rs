//! Filters that take a value apart without looking into its items.

use brine_text::{methods, number};
use brine_value::{Args, Error, ErrorKind, Result, Value, repr};

use super::{flag, given};
use crate::limits::check_items;
use crate::objects::{Items, collect, generator, is_iterable, is_undefined, iterator};
use crate::{Context, operators};

pub fn default(_: &mut dyn Context, value: Value, args: Args) -> Result<Value> {
    let ([], [fallback, boolean]) = args.bind("do_default", [], ["default_value", "boolean"])?;
    let replace = is_undefined(&value) || (flag(boolean, false)? && !value.is_truthy());
    Ok(if replace { fallback.unwrap_or_else(|| "".into()) } else { value })
}

pub fn attr(context: &mut dyn Context, value: Value, args: Args) -> Result<Value> {
    let ([name], []) = args.bind("do_attr", ["name"], [])?;
    let name = name.as_str().ok_or_else(|| name.expected("an attribute's name"))?;
    if value.as_dict().is_some_and(|dict| dict.contains(name)) && !methods::has(&value, name) {
        return Ok(context.undefined(&format!("'dict object' has no attribute {}", repr::text(name))));
    }
    context.attribute(&value, name)
}

pub fn length_of(value: &Value) -> Result<usize> {
    let unsized_value = || Error::type_error(format!("object of type '{}' has no len()", value.type_name()));
    value.check_defined()?.length().ok_or_else(unsized_value)
}

pub fn length(_: &mut dyn Context, value: Value, args: Args) -> Result<Value> {
    args.bind("len", [], [])?;
    length_of(&value).map(Value::from)
}

pub fn list(_: &mut dyn Context, value: Value, args: Args) -> Result<Value> {
    args.bind("do_list", [], [])?;
    Ok(Value::List(collect(&value)?.into()))
}

pub fn items(_: &mut dyn Context, value: Value, args: Args) -> Result<Value> {
    args.bind("do_items", [], [])?;
    generator(|out| {
        match value.as_dict() {
            Some(_) => *out = super::aggregate::pairs_of(&value)?,
            None if is_undefined(&value) => {}
            None => return Err(Error::type_error("Can only get item pairs from a mapping.")),
        }
        Ok(())
    })
}

pub fn first(context: &mut dyn Context, value: Value, args: Args) -> Result<Value> {
    args.bind("do_first", [], [])?;
    Ok(Items::of(&value)?.pull()?.unwrap_or_else(|| context.undefined("No first item, sequence was empty.")))
}

fn is_reversible(value: &Value) -> Result<bool> {
    Ok(!matches!(value, Value::Set(_)) && is_iterable(value) && value.check_defined()?.length().is_some())
}

pub fn last(context: &mut dyn Context, value: Value, args: Args) -> Result<Value> {
    args.bind("do_last", [], [])?;
    if !is_reversible(&value)? {
        return Err(Error::type_error(format!("'{}' object is not reversible", value.type_name())));
    }
    let last = match value {
        Value::Dict(_) | Value::Object(_) => collect(&value)?.pop(),
        _ => operators::subscript(&value, &Value::Int(-1)),
    };
    Ok(last.unwrap_or_else(|| context.undefined("No last item, sequence was empty.")))
}

pub fn reverse(_: &mut dyn Context, value: Value, args: Args) -> Result<Value> {
    args.bind("do_reverse", [], [])?;
    if value.as_str().is_some() {
        return operators::slice(&value, &[Value::None, Value::None, Value::Int(-1)]);
    }
    if !is_iterable(&value) {
        return Err(Error::render("argument must be iterable"));
    }
    let mut items = collect(&value)?;
    items.reverse();
    let type_name = if value.as_list().is_some() { "list_reverseiterator" } else { "reversed" };
    Ok(if is_reversible(&value)? { iterator(type_name, items) } else { Value::List(items.into()) })
}

pub fn random(context: &mut dyn Context, value: Value, args: Args) -> Result<Value> {
    args.bind("do_random", [], [])?;
    let index = match length_of(&value)? {
        0 => return Ok(context.undefined("No random item, sequence was empty.")),
        length => Value::from(fastrand::usize(..length)),
    };
    operators::subscript(&value, &index).ok_or_else(|| match value {
        Value::Dict(_) => Error::new(ErrorKind::Key, index.repr()),
        _ => Error::type_error(format!("'{}' object is not subscriptable", value.type_name())),
    })
}

pub fn batch(_: &mut dyn Context, value: Value, args: Args) -> Result<Value> {
    let ([size], [filler]) = args.bind("do_batch", ["linecount"], ["fill_with"])?;
    generator(|out| {
        let (size, mut row) = (usize::try_from(number::index(&size)?).ok(), Vec::new());
        for item in Items::of(&value)? {
            if Some(row.len()) == size {
                out.push(std::mem::take(&mut row).into());
            }
            row.push(item?);
        }
        if !row.is_empty() {
            if let Some((size, filler)) = size.zip(given(filler)) {
                row.resize(check_items(size)?.max(row.len()), filler);
            }
            out.push(row.into());
        }
        Ok(())
    })
}

pub fn slice(_: &mut dyn Context, value: Value, args: Args) -> Result<Value> {
    let ([count], [filler]) = args.bind("do_slice", ["slices"], ["fill_with"])?;
    generator(|out| {
        let (mut items, filler) = (collect(&value)?.into_iter(), given(filler));
        let count = match number::index(&count)? {
            0 => return Err(Error::new(ErrorKind::ZeroDivision, "integer division or modulo by zero")),
            ..0 => return Ok(()),
            count => check_items(count as usize)?,
        };
        let (shortest, longer) = (items.len() / count, items.len() % count);
        for index in 0..count {
            let column = items.by_ref().take(shortest + usize::from(index < longer));
            out.push(Value::List(column.chain(filler.clone().filter(|_| index >= longer)).collect()));
        }
        Ok(())
    })
}
