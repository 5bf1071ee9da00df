//! Tests.

use brine_text::methods;
use brine_value::{Args, Result, Value};

use super::table;
use crate::ast::{Arithmetic, Comparison};
use crate::objects::{Range, is_iterable, is_undefined};
use crate::text::{is_markup, text_of};
use crate::{Context, NameKind, Test};

/// A test without arguments.
macro_rules! plain {
    (|$value:ident| $outcome:expr) => {
        |_, $value, args| {
            args.bind("test", [], [])?;
            Ok($outcome)
        }
    };
}

table!(test, TESTS, Test, {
    "defined" => plain!(|value| !is_undefined(&value)),
    "undefined" => plain!(|value| is_undefined(&value)),
    "none" => plain!(|value| value.is_none()),
    "boolean" => plain!(|value| value.as_bool().is_some()),
    "true" => plain!(|value| value.as_bool() == Some(true)),
    "false" => plain!(|value| value.as_bool() == Some(false)),
    "integer" => plain!(|value| matches!(value, Value::Int(_) | Value::BigInt(_))),
    "float" => plain!(|value| matches!(value, Value::Float(_))),
    "number" => plain!(|value| value.as_f64().is_some()),
    "string" => plain!(|value| value.as_str().is_some()),
    "mapping" => plain!(|value| value.as_dict().is_some()),
    "sequence" => plain!(|value| is_sequence(&value)),
    "iterable" => plain!(|value| is_iterable(value.check_defined()?)),
    "callable" => plain!(|value| matches!(value, Value::Object(object) if object.is_callable())),
    "escaped" => plain!(|value| is_markup(&value)),
    "lower" => plain!(|value| has_case(&value, "islower")?),
    "upper" => plain!(|value| has_case(&value, "isupper")?),
    "odd" => plain!(|value| remainder_is(&value, &Value::Int(2), 1)?),
    "even" => plain!(|value| remainder_is(&value, &Value::Int(2), 0)?),
    "divisibleby" => |_, value, args| remainder_is(&value, &only(args, "num")?, 0),
    "sameas" => |_, value, args| Ok(is_same(&value, &only(args, "other")?)),
    "filter" => |context, value, args| is_known(context, NameKind::Filter, &value, args),
    "test" => |context, value, args| is_known(context, NameKind::Test, &value, args),
    "in" => |_, value, args| Comparison::In.apply(&value, &only(args, "seq")?),
    "eq" | "==" | "equalto" => |_, value, args| Comparison::Equal.apply(&value, &only(args, "b")?),
    "ne" | "!=" => |_, value, args| Comparison::NotEqual.apply(&value, &only(args, "b")?),
    "lt" | "<" | "lessthan" => |_, value, args| Comparison::Less.apply(&value, &only(args, "b")?),
    "le" | "<=" => |_, value, args| Comparison::LessOrEqual.apply(&value, &only(args, "b")?),
    "gt" | ">" | "greaterthan" => |_, value, args| Comparison::Greater.apply(&value, &only(args, "b")?),
    "ge" | ">=" => |_, value, args| Comparison::GreaterOrEqual.apply(&value, &only(args, "b")?),
});

fn only(args: Args, name: &str) -> Result<Value> {
    args.bind("test", [name], []).map(|([value], [])| value)
}

/// Whatever has a length and can be subscripted.
fn is_sequence(value: &Value) -> bool {
    match value {
        Value::Set(_) => false,
        Value::Object(_) => {
            value.as_object::<Range>().is_some() || (is_undefined(value) && value.length().is_some())
        }
        _ => is_iterable(value),
    }
}

fn has_case(value: &Value, method: &str) -> Result<bool> {
    Ok(methods::call(&text_of(value)?.into(), method, Args::default())?.is_truthy())
}

fn remainder_is(value: &Value, divisor: &Value, expected: i64) -> Result<bool> {
    Ok(Arithmetic::Remainder.apply(value, divisor)? == Value::Int(expected))
}

/// Python's `is`, except that equal numbers or strings of one type always count as the same.
fn is_same(left: &Value, right: &Value) -> bool {
    match left.address() {
        Some(address) => right.address() == Some(address),
        None => left.type_name() == right.type_name() && left == right,
    }
}

fn is_known(context: &dyn Context, kind: NameKind, name: &Value, args: Args) -> Result<bool> {
    args.bind("test", [], [])?;
    Ok(name.check_hashable()?.as_str().is_some_and(|name| context.knows(kind, name)))
}
