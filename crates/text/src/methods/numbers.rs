//! The methods and attributes of `int` and `float`.

use brine_value::{BigInt, Error, ErrorKind, Result, Value, repr};
use num_traits::{Float, Signed, Zero};

use super::{Call, Method, integer_or};
use crate::{check_size, number};

pub(super) fn property(value: &Value, name: &str) -> Option<Value> {
    match (value, name) {
        (Value::Float(_), "real") => Some(value.clone()),
        (Value::Float(_), "imag") => Some(0.0.into()),
        (_, "real" | "numerator") => value.to_bigint().map(Value::from),
        (_, "imag") => value.to_bigint().map(|_| 0.into()),
        (_, "denominator") => value.to_bigint().map(|_| 1.into()),
        _ => None,
    }
}

pub(super) fn method(value: &Value, name: &str) -> Option<Method<Value>> {
    let is_float = matches!(value, Value::Float(_));
    value.as_f64()?;
    Some(match (name, is_float) {
        ("conjugate", _) => |value, call| call.giving(|| property(value, "real")),
        ("as_integer_ratio", _) => |value, call| call.take::<0, 0>().and_then(|_| ratio(value)),
        ("is_integer", true) => |value, call| call.giving(|| real(value).fract() == 0.0),
        ("hex", true) => |value, call| call.giving(|| hexadecimal(real(value))),
        ("bit_length", false) => |value, call| call.giving(|| whole(value).bits()),
        ("bit_count", false) => |value, call| call.giving(|| whole(value).magnitude().count_ones()),
        ("to_bytes", false) => to_bytes,
        ("from_bytes", false) => |_, call| from_bytes(call),
        _ => return None,
    })
}

fn real(value: &Value) -> f64 {
    value.as_f64().unwrap_or_default()
}

fn whole(value: &Value) -> BigInt {
    value.to_bigint().unwrap_or_default()
}

fn ratio(value: &Value) -> Result<Value> {
    let (numerator, denominator) = match value {
        Value::Float(number) if number.fract() != 0.0 && number.is_finite() => {
            let (mantissa, exponent, sign) = number.integer_decode();
            let zeros = mantissa.trailing_zeros();
            (
                BigInt::from(mantissa >> zeros) * sign,
                BigInt::from(1) << (u32::from(exponent.unsigned_abs()) - zeros),
            )
        }
        _ => (whole(&number::int(value)?), 1.into()),
    };
    Ok(Value::tuple([numerator.into(), denominator.into()]))
}

fn hexadecimal(number: f64) -> String {
    let sign = if number.is_sign_negative() { "-" } else { "" };
    let (exponent, fraction) = ((number.to_bits() >> 52 & 0x7ff) as i64, number.to_bits() & ((1 << 52) - 1));
    match exponent {
        0x7ff => repr::float(number),
        0 if fraction == 0 => format!("{sign}0x0.0p+0"),
        0 => format!("{sign}0x0.{fraction:013x}p-1022"),
        _ => format!("{sign}0x1.{fraction:013x}p{:+}", exponent - 1023),
    }
}

/// Turns bytes from the least significant first into `order`, or back.
fn reorder(mut bytes: Vec<u8>, order: Option<Value>) -> Result<Vec<u8>> {
    match order.as_ref().map_or(Some("big"), Value::as_str) {
        Some("big") => bytes.reverse(),
        Some("little") => {}
        _ => return Err(Error::value_error("byteorder must be either 'little' or 'big'")),
    }
    Ok(bytes)
}

fn to_bytes(value: &Value, call: Call) -> Result<Value> {
    let [length, order, signed] = call.named(["length", "byteorder", "signed"])?;
    let length = usize::try_from(integer_or(length, 1)?)
        .map_err(|_| Error::value_error("length argument must be non-negative"))?;
    let (number, overflow) = (whole(value), |problem| Err(Error::new(ErrorKind::Overflow, problem)));
    let mut bytes = match signed.is_some_and(|signed| signed.is_truthy()) {
        _ if number.is_zero() => Vec::new(),
        true => number.to_signed_bytes_le(),
        false if number.is_negative() => return overflow("can't convert negative int to unsigned"),
        false => number.magnitude().to_bytes_le(),
    };
    if bytes.len() > length {
        return overflow("int too big to convert");
    }
    bytes.resize(check_size(length)?, if number.is_negative() { 0xff } else { 0 });
    reorder(bytes, order).map(Value::bytes)
}

fn from_bytes(mut call: Call) -> Result<Value> {
    let signed = call.args.take("signed").is_some_and(|signed| signed.is_truthy());
    let ([bytes], [order]) = call.args.bind(call.name, ["bytes"], ["byteorder"])?;
    let byte = |item: &Value| {
        u8::try_from(number::index(item)?).map_err(|_| Error::value_error("bytes must be in range(0, 256)"))
    };
    let mut bytes = reorder(bytes.iterate()?.iter().map(byte).collect::<Result<_>>()?, order)?;
    bytes.extend((!signed).then_some(0));
    Ok(BigInt::from_signed_bytes_le(&bytes).into())
}
