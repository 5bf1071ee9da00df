//! Filters that look into each item: mapping, selecting, sorting and summing.

use std::sync::Arc;

use brine_value::{Args, Error, ErrorKind, List, Map, Members, Result, Value};

use super::{flag, given};
use crate::ast::{Arithmetic, Comparison};
use crate::objects::{Items, collect, generator, is_undefined, require};
use crate::operators::is_true;
use crate::{Context, text};

/// What to take from each item, such as `address.0.city`.
#[derive(Default)]
struct Key {
    path: Vec<Value>,
    /// Stands in for any step that is undefined.
    default: Option<Value>,
    fold_case: bool,
}

impl Key {
    fn new(attribute: Option<Value>) -> Self {
        let step = |part: &str| match part.parse::<i64>() {
            Ok(index) if part.bytes().all(|byte| byte.is_ascii_digit()) => index.into(),
            _ => part.into(),
        };
        let path = match given(attribute) {
            Some(Value::Str(dotted) | Value::Markup(dotted)) => dotted.split('.').map(step).collect(),
            other => other.into_iter().collect(),
        };
        Self { path, ..Self::default() }
    }

    fn folding(attribute: Option<Value>, case_sensitive: Option<Value>) -> Result<Self> {
        Ok(Self { fold_case: !flag(case_sensitive, false)?, ..Self::new(attribute) })
    }

    fn exact(&self, context: &mut dyn Context, item: &Value) -> Result<Value> {
        self.path.iter().try_fold(item.clone(), |value, step| {
            let found = context.item(&value, step)?;
            Ok(self.default.as_ref().filter(|_| is_undefined(&found)).cloned().unwrap_or(found))
        })
    }

    fn of(&self, context: &mut dyn Context, item: &Value) -> Result<Value> {
        self.exact(context, item).map(|value| self.folded(value))
    }

    fn may_fold(&self, text: &str) -> bool {
        self.fold_case && text.bytes().any(|byte| byte.is_ascii_uppercase() || !byte.is_ascii())
    }

    fn folded(&self, value: Value) -> Value {
        value.as_str().filter(|text| self.may_fold(text)).map(str::to_lowercase).map_or(value, Value::from)
    }

    fn of_each(&self, context: &mut dyn Context, items: &Value) -> Result<Vec<Value>> {
        let items = collect(items)?;
        if self.path.is_empty() {
            Ok(items)
        } else {
            items.iter().map(|item| self.of(context, item)).collect()
        }
    }

    /// Each item after its key.
    fn pairs(&self, context: &mut dyn Context, items: Vec<Value>) -> Result<Vec<(Value, Value)>> {
        items.into_iter().map(|item| Ok((self.of(context, &item)?, item))).collect()
    }
}

fn take_first(args: &mut Args) -> Option<Value> {
    (!args.positional.is_empty()).then(|| args.positional.remove(0))
}

pub fn map(context: &mut dyn Context, value: Value, mut args: Args) -> Result<Value> {
    generator(|out| {
        if !is_true(&value)? {
            return Ok(());
        }
        if let Some(name) = take_first(&mut args) {
            for item in Items::of(&value)? {
                out.push(context.filter(&text::text_of(&name)?, item?, args.clone())?);
            }
            return Ok(());
        }
        let attribute =
            args.take("attribute").ok_or_else(|| Error::render("map requires a filter argument"))?;
        let key = Key { default: given(args.take("default")), ..Key::new(Some(attribute)) };
        if let Some((name, _)) = args.keywords.first() {
            return Err(Error::render(format!("Unexpected keyword argument '{name}'")));
        }
        for item in Items::of(&value)? {
            out.push(key.of(context, &item?)?);
        }
        Ok(())
    })
}

pub fn select(context: &mut dyn Context, value: &Value, args: Args, wanted: bool) -> Result<Value> {
    sift(context, value, Some(Key::default()), args, wanted)
}

pub fn select_by_attribute(
    context: &mut dyn Context,
    value: &Value,
    mut args: Args,
    wanted: bool,
) -> Result<Value> {
    let key = take_first(&mut args).map(|attribute| Key::new(Some(attribute)));
    sift(context, value, key, args, wanted)
}

fn sift(
    context: &mut dyn Context,
    value: &Value,
    key: Option<Key>,
    mut args: Args,
    wanted: bool,
) -> Result<Value> {
    generator(|out| {
        if !is_true(value)? {
            return Ok(());
        }
        let key = key.ok_or_else(|| Error::render("Missing parameter for attribute name"))?;
        let test = take_first(&mut args);
        for item in Items::of(value)? {
            let item = item?;
            let subject = key.of(context, &item)?;
            let passed = match &test {
                Some(name) => context.test(&text::text_of(name)?, subject, args.clone())?,
                None => is_true(&subject)?,
            };
            out.extend((passed == wanted).then_some(item));
        }
        Ok(())
    })
}

pub fn join(context: &mut dyn Context, value: Value, args: Args) -> Result<Value> {
    let ([], [separator, attribute]) = args.bind("do_join", [], ["d", "attribute"])?;
    text::join(&Key::new(attribute).of_each(context, &value)?, separator.as_ref(), context.autoescape())
}

pub fn sum(context: &mut dyn Context, value: Value, args: Args) -> Result<Value> {
    let ([], [attribute, start]) = args.bind("do_sum", [], ["attribute", "start"])?;
    let (items, start) = (Key::new(attribute).of_each(context, &value)?, start.unwrap_or(Value::Int(0)));
    if start.as_str().is_some() {
        return Err(Error::type_error("sum() can't sum strings [use ''.join(seq) instead]"));
    }
    // Adding lists one by one would take quadratic time.
    if let Some(lists) = std::iter::once(&start).chain(&items).map(Value::as_list).collect::<Option<Vec<_>>>()
    {
        crate::limits::check_items(lists.iter().map(|list| list.len()).sum())?;
        return Ok(Value::List(lists.into_iter().flat_map(List::to_vec).collect()));
    }
    items.iter().try_fold(start, |total, item| Arithmetic::Add.apply(&total, item))
}

pub fn min(context: &mut dyn Context, value: Value, args: Args) -> Result<Value> {
    extreme(context, &value, args, "do_min", Comparison::Less)
}

pub fn max(context: &mut dyn Context, value: Value, args: Args) -> Result<Value> {
    extreme(context, &value, args, "do_max", Comparison::Greater)
}

fn extreme(
    context: &mut dyn Context,
    value: &Value,
    args: Args,
    name: &str,
    beats: Comparison,
) -> Result<Value> {
    let ([], [case_sensitive, attribute]) = args.bind(name, [], ["case_sensitive", "attribute"])?;
    let mut pairs = Key::folding(attribute, case_sensitive)?.pairs(context, collect(value)?)?.into_iter();
    let Some(first) = pairs.next() else {
        return Ok(context.undefined("No aggregated item, sequence was empty."));
    };
    Ok(pairs
        .try_fold(first, |best, next| beats.apply(&next.0, &best.0).map(|won| if won { next } else { best }))?
        .1)
}

pub fn unique(context: &mut dyn Context, value: Value, args: Args) -> Result<Value> {
    let ([], [case_sensitive, attribute]) = args.bind("do_unique", [], ["case_sensitive", "attribute"])?;
    generator(|out| {
        let (key, mut seen) = (Key::folding(attribute, case_sensitive)?, Members::default());
        for item in Items::of(&value)? {
            let item = item?;
            let is_new = seen.insert(key.of(context, &item)?.check_hashable()?.clone());
            out.extend(is_new.then_some(item));
        }
        Ok(())
    })
}

pub fn sort(context: &mut dyn Context, value: Value, args: Args) -> Result<Value> {
    let ([], [reverse, case_sensitive, attribute]) =
        args.bind("do_sort", [], ["reverse", "case_sensitive", "attribute"])?;
    let attributes = match attribute.as_ref().and_then(Value::as_str) {
        Some(several) => several.split(',').map(|part| Some(part.into())).collect(),
        None => vec![attribute],
    };
    let keys = attributes.into_iter().map(|attribute| Key::folding(attribute, case_sensitive.clone()));
    let keys = keys.collect::<Result<Vec<_>>>()?;
    let mut keyed = Vec::new();
    for item in collect(&value)? {
        let parts = keys.iter().map(|key| key.of(context, &item)).collect::<Result<Vec<_>>>()?;
        keyed.push((Value::tuple(parts), item));
    }
    Value::sorted_by_key(keyed, flag(reverse, false)?).map(|items| Value::List(items.into()))
}

pub fn dictsort(_: &mut dyn Context, value: Value, args: Args) -> Result<Value> {
    let ([], [case_sensitive, by, reverse]) =
        args.bind("do_dictsort", [], ["case_sensitive", "by", "reverse"])?;
    let position = match by.as_ref().map_or(Some("key"), Value::as_str) {
        Some("key") => 0,
        Some("value") => 1,
        _ => return Err(Error::render("You can only sort by either \"key\" or \"value\"")),
    };
    let (key, entries) = (Key::folding(None, case_sensitive)?, entries_of(&value)?);
    let is_own_key = |name: &Value| name.as_str().is_some_and(|name| !key.may_fold(name));
    if position == 0 && reverse.is_none() && entries.keys().all(is_own_key) {
        let mut sorted = Vec::from_iter(entries.iter());
        Value::sort_if_text(&mut sorted, |(name, _)| name);
        return Ok(Value::List(sorted.into_iter().map(pair).collect()));
    }
    let keyed = entries.iter().map(|entry| (key.folded(<[_; 2]>::from(entry)[position].clone()), entry));
    let sorted = Value::sorted_by_key(keyed.collect(), flag(reverse, false)?)?;
    Ok(Value::List(sorted.into_iter().map(pair).collect()))
}

/// `value.items()`, as a list.
pub fn pairs_of(value: &Value) -> Result<Vec<Value>> {
    Ok(entries_of(value)?.iter().map(pair).collect())
}

fn pair((key, value): (&Value, &Value)) -> Value {
    Value::pair(key.clone(), value.clone())
}

fn entries_of(value: &Value) -> Result<Arc<Map>> {
    match require(value)? {
        Value::Dict(dict) => Ok(dict.entries()),
        _ => Err(Error::new(
            ErrorKind::Attribute,
            format!("'{}' object has no attribute 'items'", value.type_name()),
        )),
    }
}

pub fn groupby(context: &mut dyn Context, value: Value, args: Args) -> Result<Value> {
    let ([attribute], [default, case_sensitive]) =
        args.bind("do_groupby", ["attribute"], ["default", "case_sensitive"])?;
    let key = Key { default: given(default), ..Key::folding(Some(attribute), case_sensitive)? };
    let keyed =
        key.pairs(context, collect(&value)?)?.into_iter().map(|pair| (pair.0.clone(), pair)).collect();
    let groups = List::new();
    for group in Value::sorted_by_key(keyed, false)?.chunk_by(|(a, _), (b, _)| a == b) {
        let members = group.iter().map(|(_, item)| item).collect::<List>();
        groups.push(Value::tuple([key.exact(context, &group[0].1)?, members.into()]));
    }
    Ok(groups.into())
}
