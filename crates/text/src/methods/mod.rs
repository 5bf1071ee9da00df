//! The methods of Python's built-in types.

mod case;
mod dict;
mod encoding;
mod list;
mod numbers;
mod set;
mod split;
mod text;
mod view;

use std::ops::Range;

use brine_value::{Args, Error, ErrorKind, Object, Result, Value};

pub use self::dict::update;
pub use self::split::splitlines;
pub use self::view::as_set;
pub use crate::unicode::{is_space, is_word};

/// The most items that `extend` may leave in a list.
pub const MAX_ITEMS: usize = 10_000_000;

type Method<T> = fn(&T, Call) -> Result<Value>;

/// Whether `value` has a method of this name.
pub fn has(value: &Value, name: &str) -> bool {
    match value {
        Value::Str(_) | Value::Markup(_) | Value::Bytes(_) => text::method(value, name).is_some(),
        Value::List(_) => list::method(name).is_some() || list::search(name).is_some(),
        Value::Tuple(_) => list::search(name).is_some(),
        Value::Dict(dict) => dict::method(dict, name).is_some(),
        Value::Set(_) => set::method(name).is_some(),
        _ => numbers::method(value, name).is_some() || view::method(value, name).is_some(),
    }
}

/// `value.name(args)`.
pub fn call(value: &Value, name: &str, args: Args) -> Result<Value> {
    let call = Call { owner: value.type_name(), name, args };
    match value {
        Value::List(list) if let Some(method) = list::method(name) => method(list, call),
        Value::List(list) if let Some(method) = list::search(name) => method(&list.items(), call),
        Value::Tuple(items) if let Some(method) = list::search(name) => method(items, call),
        Value::Dict(dict) if let Some(method) = dict::method(dict, name) => method(dict, call),
        Value::Set(set) if let Some(method) = set::method(name) => method(set, call),
        _ if let Some(method) = text::method(value, name) => method(&text::Text::of(value)?, call),
        _ if let Some(method) = numbers::method(value, name).or_else(|| view::method(value, name)) => {
            method(value, call)
        }
        _ => Err(Error::new(
            ErrorKind::Attribute,
            format!("'{}' object has no attribute '{name}'", call.owner),
        )),
    }
}

/// `value.name` for a built-in type: a method to call later, or a part of a number such as `real`.
pub fn attribute(value: &Value, name: &str) -> Option<Value> {
    match has(value, name) {
        true => Some(Value::object(Bound { receiver: value.clone(), name: name.into() })),
        false => numbers::property(value, name),
    }
}

struct Bound {
    receiver: Value,
    name: String,
}

impl Object for Bound {
    fn type_name(&self) -> &'static str {
        "builtin_function_or_method"
    }

    fn repr(&self) -> String {
        format!("<built-in method {} of {} object>", self.name, self.receiver.type_name())
    }

    fn held(&self) -> Vec<Value> {
        vec![self.receiver.clone()]
    }

    fn is_callable(&self) -> bool {
        true
    }

    fn call(&self, args: Args) -> Result<Value> {
        call(&self.receiver, &self.name, args)
    }
}

/// One call of a method.
struct Call<'a> {
    owner: &'static str,
    name: &'a str,
    args: Args,
}

impl Call<'_> {
    fn fail(&self, problem: impl std::fmt::Display) -> Error {
        Error::type_error(format!("{}.{}() {problem}", self.owner, self.name))
    }

    /// Any number of positional arguments.
    fn all(self) -> Result<Vec<Value>> {
        match self.args.keywords.is_empty() {
            true => Ok(self.args.positional),
            false => Err(self.fail("takes no keyword arguments")),
        }
    }

    /// `R` required and `O` optional positional arguments.
    fn take<const R: usize, const O: usize>(self) -> Result<([Value; R], [Option<Value>; O])> {
        let given = self.args.positional.len();
        if self.args.keywords.is_empty() && !(R..=R + O).contains(&given) {
            let (bound, count) = match given < R {
                _ if O == 0 => ("", R),
                true => ("at least ", R),
                false => ("at most ", R + O),
            };
            let plural = if count == 1 { "" } else { "s" };
            return Err(match (R, O) {
                (0, 0) => self.fail(format!("takes no arguments ({given} given)")),
                (1, 0) => self.fail(format!("takes exactly one argument ({given} given)")),
                _ => Error::type_error(format!(
                    "{} expected {bound}{count} argument{plural}, got {given}",
                    self.name
                )),
            });
        }
        let mut values = self.all()?.into_iter();
        Ok((
            std::array::from_fn(|_| values.next().unwrap_or_default()),
            std::array::from_fn(|_| values.next()),
        ))
    }

    /// The result of a method that takes no arguments.
    fn giving<T: Into<Value>>(self, result: impl FnOnce() -> T) -> Result<Value> {
        self.take::<0, 0>()?;
        Ok(result().into())
    }

    fn one(self) -> Result<Value> {
        self.take().map(|([value], [])| value)
    }

    /// Optional arguments that may be given by name.
    fn named<const O: usize>(self, names: [&str; O]) -> Result<[Option<Value>; O]> {
        Ok(self.args.bind(self.name, [], names)?.1)
    }
}

/// A position counted from the end if negative, and no less than zero.
fn from_start(index: i64, length: usize) -> usize {
    let distance = usize::try_from(index.unsigned_abs()).unwrap_or(usize::MAX);
    if index < 0 { length.saturating_sub(distance) } else { distance }
}

/// The `start` and `end` arguments of a search. The start may lie past the end.
fn window(bounds: [Option<Value>; 2], length: usize) -> Result<Range<usize>> {
    let [start, end] = bounds.map(|bound| match bound {
        None | Some(Value::None) => Ok(None),
        Some(index) => crate::number::index(&index).map(|index| Some(from_start(index, length))),
    });
    Ok(start?.unwrap_or(0)..end?.unwrap_or(length).min(length))
}

/// An optional integer argument.
fn integer_or(value: Option<Value>, default: i64) -> Result<i64> {
    value.as_ref().map_or(Ok(default), crate::number::index)
}

fn key_error(key: &Value) -> Error {
    Error::new(ErrorKind::Key, key.repr())
}
