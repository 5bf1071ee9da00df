//! Filters on numbers.

use brine_text::number;
use brine_value::{Args, Error, ErrorKind, Result, Value};

use super::{flag, given, integer};
use crate::Context;
use crate::ast::{Arithmetic, Comparison};
use crate::objects::require;
use crate::operators::{negative, positive};

pub fn abs(_: &mut dyn Context, value: Value, args: Args) -> Result<Value> {
    args.bind("abs", [], [])?;
    match require(&value)? {
        Value::Float(number) => Ok(number.abs().into()),
        _ if value.as_f64().is_none() => {
            Err(Error::type_error(format!("bad operand type for abs(): '{}'", value.type_name())))
        }
        _ if Comparison::Less.apply(&value, &Value::Int(0))? => negative(&value),
        _ => positive(&value),
    }
}

fn is_unconvertible(error: &Error) -> bool {
    matches!(error.kind, ErrorKind::Type | ErrorKind::Value)
}

pub fn int(_: &mut dyn Context, value: Value, args: Args) -> Result<Value> {
    let ([], [default, base]) = args.bind("do_int", [], ["default", "base"])?;
    let exact = match require(&value)?.as_str() {
        Some(text) => {
            integer(base, 10).and_then(|base| number::parse_int(text, u32::try_from(base).unwrap_or(1)))
        }
        None => number::int(&value),
    };
    match exact {
        Err(error) if is_unconvertible(&error) => {
            let truncated = number::float(&value).and_then(|number| number::int(&number.into()));
            Ok(truncated.ok().or(default).unwrap_or(Value::Int(0)))
        }
        exact => exact,
    }
}

pub fn float(_: &mut dyn Context, value: Value, args: Args) -> Result<Value> {
    let ([], [default]) = args.bind("do_float", [], ["default"])?;
    match number::float(require(&value)?) {
        Err(error) if is_unconvertible(&error) => Ok(default.unwrap_or(Value::Float(0.0))),
        number => number.map(Value::Float),
    }
}

pub fn round(_: &mut dyn Context, value: Value, args: Args) -> Result<Value> {
    let ([], [precision, method]) = args.bind("do_round", [], ["precision", "method"])?;
    let precision = precision.unwrap_or(Value::Int(0));
    let direction: fn(f64) -> f64 = match method.as_ref().map_or(Some("common"), Value::as_str) {
        Some("common") => {
            return number::round(&value, given(Some(precision)).as_ref().map(number::index).transpose()?);
        }
        Some("ceil") => f64::ceil,
        Some("floor") => f64::floor,
        _ => return Err(Error::render("method must be common, ceil or floor")),
    };
    let scale = Arithmetic::Power.apply(&Value::Int(10), &precision)?;
    let whole = match Arithmetic::Multiply.apply(&value, &scale)? {
        Value::Float(scaled) => number::int(&direction(scaled).into())?,
        scaled if scaled.as_f64().is_some() => scaled,
        other => return Err(Error::type_error(format!("must be real number, not {}", other.type_name()))),
    };
    Arithmetic::Divide.apply(&whole, &scale)
}

pub fn filesizeformat(_: &mut dyn Context, value: Value, args: Args) -> Result<Value> {
    let ([], [binary]) = args.bind("do_filesizeformat", [], ["binary"])?;
    let (bytes, binary) = (number::float(require(&value)?)?, flag(binary, false)?);
    let base: f64 = if binary { 1024.0 } else { 1000.0 };
    if bytes < base {
        return Ok(if bytes == 1.0 {
            "1 Byte".into()
        } else {
            format!("{} Bytes", number::int(&bytes.into())?).into()
        });
    }
    let prefixes = if binary { "KMGTPEZY" } else { "kMGTPEZY" };
    let fitting = (1..).zip(prefixes.chars()).find(|(power, _)| bytes < base.powi(power + 1));
    let (power, prefix) = fitting.unwrap_or((8, 'Y'));
    Ok(format!("{:.1} {prefix}{}B", bytes / base.powi(power), if binary { "i" } else { "" }).into())
}
