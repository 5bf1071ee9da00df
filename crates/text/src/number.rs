//! Python's `int()`, `float()` and `round()`.

use brine_value::{BigInt, Error, ErrorKind, Result, Value};
use num_traits::{FromPrimitive, Signed, Zero};

use crate::unicode;

/// The most digits that are read as an integer, as in Python. Reading more takes quadratic time.
pub const MAX_DIGITS: usize = 4300;

/// Python's `int(value)`.
pub fn int(value: &Value) -> Result<Value> {
    match value.check_defined()? {
        Value::Bool(flag) => Ok(i64::from(*flag).into()),
        Value::Int(_) | Value::BigInt(_) => Ok(value.clone()),
        Value::Float(number) => truncate(*number).map(Value::from),
        Value::Str(text) | Value::Markup(text) => parse_int(text, 10),
        Value::Bytes(bytes) => parse_int(&String::from_utf8_lossy(bytes), 10),
        other => Err(Error::type_error(format!(
            "int() argument must be a string, a bytes-like object or a real number, not '{}'",
            other.type_name()
        ))),
    }
}

pub(crate) fn truncate(number: f64) -> Result<BigInt> {
    BigInt::from_f64(number).ok_or_else(|| match number.is_nan() {
        true => Error::value_error("cannot convert float NaN to integer"),
        false => Error::new(ErrorKind::Overflow, "cannot convert float infinity to integer"),
    })
}

/// Python's `int(text, base)`. A base of 0 is taken from the prefix.
pub fn parse_int(text: &str, base: u32) -> Result<Value> {
    if base == 1 || base > 36 {
        return Err(Error::value_error("int() base must be >= 2 and <= 36, or 0"));
    }
    let invalid = || {
        let shown: String = brine_value::repr::text(text).chars().take(200).collect();
        Error::value_error(format!("invalid literal for int() with base {base}: {shown}"))
    };
    let plain = normalize(text);
    let unsigned = plain.strip_prefix(['+', '-']).unwrap_or(&plain);
    let prefixed = [("0x", 16), ("0o", 8), ("0b", 2)].into_iter().find_map(|(prefix, radix)| {
        let rest = unsigned.strip_prefix(prefix).filter(|_| base == 0 || base == radix)?;
        Some((rest.strip_prefix('_').unwrap_or(rest), radix))
    });
    let (digits, radix) = prefixed.unwrap_or((unsigned, if base == 0 { 10 } else { base }));
    let digits = without_separators(digits, radix).ok_or_else(invalid)?;
    let looks_octal = base == 0 && radix == 10 && digits.starts_with('0') && digits.contains(|c| c != '0');
    if looks_octal || !digits.chars().all(|c| c.is_digit(radix)) {
        return Err(invalid());
    }
    if digits.len() > MAX_DIGITS && !radix.is_power_of_two() {
        return Err(Error::value_error(format!(
            "Exceeds the limit ({MAX_DIGITS} digits) for integer string conversion: value has {} digits",
            digits.len()
        )));
    }
    let number = BigInt::parse_bytes(digits.as_bytes(), radix).ok_or_else(invalid)?;
    Ok(if plain.starts_with('-') { -number } else { number }.into())
}

/// Python's `float(value)`.
pub fn float(value: &Value) -> Result<f64> {
    match value.check_defined()? {
        Value::Str(text) | Value::Markup(text) => parse_float(text),
        Value::Bytes(bytes) => parse_float(&String::from_utf8_lossy(bytes)),
        Value::BigInt(_) => (value.as_f64().filter(|number| number.is_finite()))
            .ok_or_else(|| Error::new(ErrorKind::Overflow, "int too large to convert to float")),
        other => other.as_f64().ok_or_else(|| {
            let found = other.type_name();
            Error::type_error(format!("float() argument must be a string or a real number, not '{found}'"))
        }),
    }
}

/// Python's `float(text)`.
pub fn parse_float(text: &str) -> Result<f64> {
    without_separators(&normalize(text), 10).and_then(|plain| plain.parse().ok()).ok_or_else(|| {
        Error::value_error(format!("could not convert string to float: {}", brine_value::repr::text(text)))
    })
}

/// Trims, lowers the case, and writes the digits of every script as ASCII ones.
fn normalize(text: &str) -> String {
    let ascii = |c: char| unicode::decimal(c).and_then(|digit| char::from_digit(digit, 10));
    text.trim().chars().map(|c| ascii(c).unwrap_or(c.to_ascii_lowercase())).collect()
}

/// Removes underscores, each of which must stand between two digits.
fn without_separators(text: &str, radix: u32) -> Option<String> {
    let is_digit = |c: char| c.is_digit(radix);
    let between_digits = |at: usize| text[..at].ends_with(is_digit) && text[at + 1..].starts_with(is_digit);
    text.match_indices('_').all(|(at, _)| between_digits(at)).then(|| text.replace('_', ""))
}

/// Python's `round(value, digits)`, in which a tie goes to the even neighbour.
pub fn round(value: &Value, digits: Option<i64>) -> Result<Value> {
    match (value.check_defined()?, digits, value.to_bigint()) {
        (Value::Float(number), None, _) => truncate(number.round_ties_even()).map(Value::from),
        (Value::Float(number), Some(digits), _) => round_float(*number, digits).map(Value::from),
        (_, Some(digits @ ..0), Some(number)) => {
            Ok(round_to_tens(number, digits.unsigned_abs(), false).into())
        }
        (_, _, Some(number)) => Ok(number.into()),
        _ => Err(Error::type_error(format!("type {} doesn't define __round__ method", value.type_name()))),
    }
}

fn round_float(number: f64, digits: i64) -> Result<f64> {
    match usize::try_from(digits) {
        _ if !number.is_finite() => Ok(number),
        Ok(400..) => Ok(number),
        Ok(digits) => parse_float(&format!("{number:.digits$}")),
        Err(_) => {
            let rounded = round_to_tens(truncate(number)?, digits.unsigned_abs(), number.fract() != 0.0);
            float(&rounded.into())
                .map(|rounded| rounded.copysign(number))
                .map_err(|_| Error::new(ErrorKind::Overflow, "rounded value too large to represent"))
        }
    }
}

/// Rounds to a multiple of `10^zeros`. With `inexact`, the true size is a little more than `number`'s.
fn round_to_tens(number: BigInt, zeros: u64, inexact: bool) -> BigInt {
    let Some(zeros) = u32::try_from(zeros).ok().filter(|_| zeros <= number.bits()) else {
        return BigInt::zero();
    };
    let (unit, size) = (BigInt::from(10).pow(zeros), number.abs());
    let (units, twice_the_rest): (BigInt, BigInt) = (&size / &unit, &size % &unit * 2);
    let up = twice_the_rest > unit || (twice_the_rest == unit && (inexact || units.bit(0)));
    (units + u8::from(up)) * unit * number.signum()
}

/// An argument that must be an integer, such as an index. One that is out of range saturates.
pub fn index(value: &Value) -> Result<i64> {
    match value.check_defined()? {
        Value::BigInt(number) => Ok(if number.is_negative() { i64::MIN } else { i64::MAX }),
        other => other.as_i64().ok_or_else(|| {
            Error::type_error(format!("'{}' object cannot be interpreted as an integer", other.type_name()))
        }),
    }
}
