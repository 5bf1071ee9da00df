//! Values as JSON. What JSON lacks is written as `{TAG: [type, contents]}`.

use brine_text::json;
use brine_value::{Args, Dict, Error, List, MAX_DEPTH, Map, Object, Result, Str, Value, dict, grow, list};

const TAG: &str = "\0";
/// The most values in one message. Data whose parts are shared can unfold into far more than it holds.
const MAX_VALUES: usize = brine_msgpack::MAX_VALUES;

/// Stands for a Python function, which the child that made it will take back.
struct Ticket {
    number: Str,
    repr: Str,
}

impl Object for Ticket {
    fn type_name(&self) -> &'static str {
        "function"
    }

    fn repr(&self) -> String {
        self.repr.to_string()
    }
}

pub(crate) fn encode(message: &Dict) -> Result<String> {
    json::dump(&Packer { left: MAX_VALUES }.pack(&message.into(), 0)?, &json::Style::default())
}

pub(crate) fn decode(line: &[u8]) -> Result<Dict> {
    unpack(&json::parse(&String::from_utf8_lossy(line))?)?.to()
}

fn tagged(kind: &str, contents: impl Into<Value>) -> Value {
    dict! { TAG => List::from(vec![kind.into(), contents.into()]) }.into()
}

struct Packer {
    left: usize,
}

impl Packer {
    fn pack(&mut self, value: &Value, depth: usize) -> Result<Value> {
        let too_many = || Error::limit(format!("more than {MAX_VALUES} values cannot be passed to Python"));
        self.left = self.left.checked_sub(1).ok_or_else(too_many)?;
        if depth > MAX_DEPTH {
            return Err(Error::too_deep());
        }
        let mut each = |items: Vec<Value>| -> Result<List> {
            grow(|| items.iter().map(|item| self.pack(item, depth + 1)).collect())
        };
        Ok(match value.check_defined()? {
            Value::Bytes(bytes) => tagged("bytes", hex::encode(bytes)),
            Value::List(items) => each(items.to_vec())?.into(),
            Value::Tuple(_) => tagged("tuple", each(value.iterate()?)?),
            Value::Set(_) => tagged("set", each(value.iterate()?)?),
            Value::Dict(dict) => {
                let (keys, items): (Vec<_>, Vec<_>) =
                    dict.entries().iter().map(|(k, v)| (k.clone(), v.clone())).unzip();
                let is_plain =
                    !dict.is_ordered() && keys.iter().all(|key| key.as_str().is_some_and(|key| key != TAG));
                let pairs = each(keys)?.to_vec().into_iter().zip(each(items)?.to_vec());
                match is_plain {
                    true => pairs.collect::<Dict>().into(),
                    false => tagged(
                        if dict.is_ordered() { "ordered" } else { "dict" },
                        pairs.map(|(key, item)| list![key, item]).collect::<List>(),
                    ),
                }
            }
            Value::Object(object) => match value.as_object::<Ticket>() {
                Some(ticket) => tagged("function", list![&*ticket.number, &*ticket.repr]),
                None if object.type_name() == "datetime" => tagged("datetime", object.text()),
                None if object.is_iterable() => each(value.iterate()?)?.into(),
                None => object.text().into(),
            },
            plain => plain.clone(),
        })
    }
}

/// The parser has already limited the depth.
fn unpack(value: &Value) -> Result<Value> {
    let each =
        |items: &Value| -> Result<Vec<Value>> { grow(|| items.iterate()?.iter().map(unpack).collect()) };
    let dict = match value {
        Value::List(_) => return Ok(each(value)?.into()),
        Value::Dict(dict) => dict,
        plain => return Ok(plain.clone()),
    };
    let Some(tag) = dict.get(TAG) else {
        let entries = dict.entries();
        let members = entries.iter().map(|(key, item)| Ok((key.clone(), grow(|| unpack(item))?)));
        return members.collect::<Result<Dict>>().map(Value::from);
    };
    let malformed = || Error::value_error("a value is malformed");
    let pair = |items: Vec<Value>| <[Value; 2]>::try_from(items).map_err(|_| malformed());
    let [kind, contents] = pair(tag.iterate()?)?;
    Ok(match kind.as_str().unwrap_or_default() {
        "bytes" => Value::bytes(hex::decode(contents.to_string()).map_err(|_| malformed())?),
        "datetime" => brine_msgpack::datetime(&contents.to_string()).unwrap_or(contents),
        "tuple" => Value::tuple(each(&contents)?),
        "set" => Value::Set(
            each(&contents)?.iter().map(|item| item.check_hashable().cloned()).collect::<Result<_>>()?,
        ),
        kind @ ("dict" | "ordered") => {
            let mut entries = Map::default();
            for entry in each(&contents)? {
                let [key, item] = pair(entry.iterate()?)?;
                entries.insert(key.check_hashable()?.clone(), item);
            }
            Dict::from_map(entries, kind == "ordered").into()
        }
        "function" => {
            let [number, repr] = pair(contents.iterate()?)?;
            Value::object(Ticket { number: number.to()?, repr: repr.to()? })
        }
        _ => return Err(malformed()),
    })
}

/// `[positional, keywords]`, sharing its containers with `args`.
pub(crate) fn arguments(args: &Args) -> Value {
    list![args.positional.clone(), args.keywords_dict()].into()
}

/// Makes `old` equal to `new` in place, as far as it is the same kind of container. Returns what is
/// to stand where `old` stood.
pub(crate) fn assign(old: &Value, new: &Value) -> Value {
    let merged =
        |old: Option<Value>, new: &Value| old.map_or_else(|| new.clone(), |old| grow(|| assign(&old, new)));
    match (old, new) {
        _ if old == new && old.type_name() == new.type_name() => {}
        (Value::Dict(old), Value::Dict(new)) => {
            let entries: Map =
                new.entries().iter().map(|(key, item)| (key.clone(), merged(old.get(key), item))).collect();
            drop(old.edit(|present| std::mem::replace(present, entries)));
        }
        (Value::List(old), Value::List(new)) => {
            let items = new.items().iter().enumerate().map(|(at, item)| merged(old.get(at), item)).collect();
            drop(old.edit(|present| std::mem::replace(present, items)));
        }
        (Value::Set(old), Value::Set(new)) => {
            let members = (*new.members()).clone();
            drop(old.edit(|present| std::mem::replace(present, members)));
        }
        _ => return new.clone(),
    }
    old.clone()
}
