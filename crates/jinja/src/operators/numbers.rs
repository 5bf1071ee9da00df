//! Arithmetic on integers of any size and on floats.

use brine_text::number;
use brine_value::{BigInt, Error, ErrorKind, Result, Value};
use num_traits::{Signed, ToPrimitive, Zero};

use crate::ast::Arithmetic;
use crate::limits::check_bits;
use crate::objects::require;

fn is_number(value: &Value) -> bool {
    matches!(value, Value::Bool(_) | Value::Int(_) | Value::BigInt(_) | Value::Float(_))
}

/// `None` unless both are numbers.
pub fn apply(operator: Arithmetic, left: &Value, right: &Value) -> Option<Result<Value>> {
    if let (Some(left), Some(right)) = (left.as_i64(), right.as_i64())
        && let Some(result) = small(operator, left, right)
    {
        return Some(Ok(result.into()));
    }
    (is_number(left) && is_number(right)).then(|| match (left.to_bigint(), right.to_bigint()) {
        (Some(left), Some(right)) => big(operator, left, right),
        _ => float(operator, number::float(left)?, number::float(right)?).map(Value::Float),
    })
}

/// The common cases. The rest, errors included, are left to [`big`].
fn small(operator: Arithmetic, left: i64, right: i64) -> Option<i64> {
    match operator {
        Arithmetic::Add => left.checked_add(right),
        Arithmetic::Subtract => left.checked_sub(right),
        Arithmetic::Multiply => left.checked_mul(right),
        Arithmetic::FloorDivide if right > 0 => Some(left.div_euclid(right)),
        Arithmetic::Remainder if right > 0 => Some(left.rem_euclid(right)),
        _ => None,
    }
}

fn by_zero<T>(message: &str) -> Result<T> {
    Err(Error::new(ErrorKind::ZeroDivision, message))
}

fn big(operator: Arithmetic, left: BigInt, right: BigInt) -> Result<Value> {
    let as_float = |integer: BigInt| number::float(&integer.into());
    let result = match operator {
        Arithmetic::Add => left + right,
        Arithmetic::Subtract => left - right,
        Arithmetic::Multiply => left * right,
        Arithmetic::Divide if right.is_zero() => return by_zero("division by zero"),
        Arithmetic::FloorDivide if right.is_zero() => return by_zero("integer division or modulo by zero"),
        Arithmetic::Remainder if right.is_zero() => return by_zero("integer modulo by zero"),
        Arithmetic::FloorDivide => (&left - floored_remainder(&left, &right)) / right,
        Arithmetic::Remainder => floored_remainder(&left, &right),
        Arithmetic::Power if !right.is_negative() => power(&left, &right)?,
        Arithmetic::Power | Arithmetic::Divide => {
            return float(operator, as_float(left)?, as_float(right)?).map(Value::Float);
        }
    };
    check_bits(result.bits())?;
    Ok(result.into())
}

/// The remainder with the sign of the divisor.
fn floored_remainder(left: &BigInt, right: &BigInt) -> BigInt {
    let remainder = left % right;
    if !remainder.is_zero() && remainder.is_negative() != right.is_negative() {
        remainder + right
    } else {
        remainder
    }
}

fn power(base: &BigInt, exponent: &BigInt) -> Result<BigInt> {
    // Past 32 bits only 0, 1 and -1 stay within the limit, and for them only the parity counts.
    let exponent = exponent.to_u32().unwrap_or(u32::MAX - u32::from(!exponent.bit(0)));
    check_bits(base.bits().saturating_sub(1).saturating_mul(exponent.into()))?;
    Ok(base.pow(exponent))
}

fn float(operator: Arithmetic, left: f64, right: f64) -> Result<f64> {
    match operator {
        Arithmetic::Add => Ok(left + right),
        Arithmetic::Subtract => Ok(left - right),
        Arithmetic::Multiply => Ok(left * right),
        Arithmetic::Power => float_power(left, right),
        Arithmetic::Divide if right == 0.0 => by_zero("float division by zero"),
        Arithmetic::FloorDivide if right == 0.0 => by_zero("float floor division by zero"),
        Arithmetic::Remainder if right == 0.0 => by_zero("float modulo"),
        Arithmetic::Divide => Ok(left / right),
        Arithmetic::FloorDivide => {
            let quotient = ((left - left % right) / right).round() - f64::from(wraps(left % right, right));
            Ok(if quotient == 0.0 { quotient.copysign(left / right) } else { quotient })
        }
        Arithmetic::Remainder if wraps(left % right, right) => Ok(left % right + right),
        Arithmetic::Remainder => Ok((left % right).copysign(right)),
    }
}

/// Whether a truncated remainder has the wrong sign for Python.
fn wraps(remainder: f64, divisor: f64) -> bool {
    remainder != 0.0 && (remainder < 0.0) != (divisor < 0.0)
}

fn float_power(base: f64, exponent: f64) -> Result<f64> {
    let result = base.powf(exponent);
    if result.is_finite() || !base.is_finite() || !exponent.is_finite() {
        Ok(result)
    } else if base == 0.0 {
        by_zero("0.0 cannot be raised to a negative power")
    } else if result.is_nan() {
        Err(Error::value_error("complex numbers are not implemented"))
    } else {
        Err(Error::new(ErrorKind::Overflow, "(34, 'Numerical result out of range')"))
    }
}

fn bad_operand(symbol: char, value: &Value) -> Error {
    Error::type_error(format!("bad operand type for unary {symbol}: '{}'", value.type_name()))
}

pub fn negative(value: &Value) -> Result<Value> {
    match require(value)? {
        Value::Float(number) => Ok(Value::Float(-number)),
        _ => {
            apply(Arithmetic::Subtract, &Value::Int(0), value).unwrap_or_else(|| Err(bad_operand('-', value)))
        }
    }
}

pub fn positive(value: &Value) -> Result<Value> {
    apply(Arithmetic::Multiply, &Value::Int(1), require(value)?)
        .unwrap_or_else(|| Err(bad_operand('+', value)))
}
