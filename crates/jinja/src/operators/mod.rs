//! Python's operators.

mod numbers;
mod sequences;

use std::cmp::Ordering;

use brine_text::{format, methods};
use brine_value::{Args, Error, Result, Value};
pub use numbers::{negative, positive};
pub use sequences::{position, slice, subscript, unpack};

use crate::ast::{Arithmetic, Comparison};
use crate::limits::check_text;
use crate::objects::{Items, is_iterable, require};

impl Arithmetic {
    /// How errors show the operator, and the stem of Python's method for it.
    fn names(self) -> (&'static str, &'static str) {
        match self {
            Self::Add => ("+", "add"),
            Self::Subtract => ("-", "sub"),
            Self::Multiply => ("*", "mul"),
            Self::Divide => ("/", "truediv"),
            Self::FloorDivide => ("//", "floordiv"),
            Self::Remainder => ("%", "mod"),
            Self::Power => ("** or pow()", "pow"),
        }
    }

    pub fn apply(self, left: &Value, right: &Value) -> Result<Value> {
        if let Some(result) = numbers::apply(self, left, right) {
            return result;
        }
        if self == Self::Remainder && left.as_bytes().is_some() {
            let formatted = format::modulo(left, right)?;
            check_text(formatted.as_bytes().map_or(0, <[u8]>::len))?;
            return Ok(formatted);
        }
        let (left, right) = (require(left)?, require(right)?);
        let result = self.overloaded(left, right).or_else(|| match self {
            Self::Add => sequences::concatenate(left, right),
            Self::Multiply => sequences::repeat(left, right).or_else(|| sequences::repeat(right, left)),
            Self::Subtract => difference(left, right),
            _ => None,
        });
        result.unwrap_or_else(|| {
            let (symbol, left, right) = (self.names().0, left.type_name(), right.type_name());
            Err(Error::type_error(format!(
                "unsupported operand type(s) for {symbol}: '{left}' and '{right}'"
            )))
        })
    }

    fn overloaded(self, left: &Value, right: &Value) -> Option<Result<Value>> {
        let attempt = |owner: &Value, prefix: &str, other: &Value| match owner {
            Value::Object(object) => match object.attribute(&format!("__{prefix}{}__", self.names().1))? {
                Value::Object(method) => Some(method.call(Args::new([other]))),
                _ => None,
            },
            _ => None,
        };
        attempt(left, "", right).or_else(|| attempt(right, "r", left))
    }
}

/// A set takes only a set, but a dict's keys or items take anything iterable, on either side.
fn difference(left: &Value, right: &Value) -> Option<Result<Value>> {
    let is_view = |value: &Value| matches!(value, Value::Object(_)) && methods::as_set(value).is_some();
    let both_sets = matches!((left, right), (Value::Set(_), Value::Set(_)));
    (both_sets || is_view(left) || is_view(right)).then(|| {
        let members = Value::Set(brine_value::Set::new());
        methods::call(&members, "update", Args::new([left]))?;
        methods::call(&members, "difference", Args::new([right]))
    })
}

pub fn is_true(value: &Value) -> Result<bool> {
    Ok(value.check_defined()?.is_truthy())
}

impl Comparison {
    pub fn apply(self, left: &Value, right: &Value) -> Result<bool> {
        let ordered = |symbol, accept: fn(Ordering) -> bool| {
            Ok(require(left)?.order(require(right)?, symbol)?.is_some_and(accept))
        };
        match self {
            Self::Equal => Ok(left.check_defined()? == right.check_defined()?),
            Self::NotEqual => Ok(left.check_defined()? != right.check_defined()?),
            Self::Less => ordered("<", Ordering::is_lt),
            Self::LessOrEqual => ordered("<=", Ordering::is_le),
            Self::Greater => ordered(">", Ordering::is_gt),
            Self::GreaterOrEqual => ordered(">=", Ordering::is_ge),
            Self::In => contains(right, left),
            Self::NotIn => contains(right, left).map(|found| !found),
        }
    }
}

fn contains(haystack: &Value, needle: &Value) -> Result<bool> {
    let among = |items: &[Value]| Ok(!items.is_empty() && items.contains(needle.check_defined()?));
    let wrong = |wanted: &str| Error::type_error(format!("{wanted}{}", needle.type_name()));
    match haystack.check_defined()? {
        Value::Dict(dict) => Ok(dict.contains(needle.check_hashable()?)),
        Value::Set(set) => Ok(set.members().contains(needle.check_hashable()?)),
        Value::List(list) => among(&list.items()),
        Value::Tuple(items) => among(items),
        Value::Str(text) | Value::Markup(text) => match needle.check_defined()?.as_str() {
            Some(part) => Ok(text.contains(part)),
            None => Err(wrong("'in <string>' requires string as left operand, not ")),
        },
        Value::Bytes(bytes) => match needle.check_defined()? {
            Value::Bytes(part) => Ok(memchr::memmem::find(bytes, part).is_some()),
            Value::Int(byte) => Ok(bytes.iter().any(|candidate| i64::from(*candidate) == *byte)),
            other => Err(Error::type_error(format!(
                "a bytes-like object is required, not '{}'",
                other.type_name()
            ))),
        },
        Value::Object(object) if let Some(found) = object.contains(needle) => {
            needle.check_defined().map(|_| found)
        }
        _ if is_iterable(haystack) => {
            for item in Items::of(haystack)? {
                if Comparison::Equal.apply(&item?, needle)? {
                    return Ok(true);
                }
            }
            Ok(false)
        }
        _ => Err(Error::type_error(format!("argument of type '{}' is not iterable", haystack.type_name()))),
    }
}
