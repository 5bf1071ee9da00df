//! Which type a scalar has, and its value. These are YAML 1.1's rules, as Salt bends them.

use base64::Engine;
use base64::engine::{DecodePaddingMode, GeneralPurpose, GeneralPurposeConfig};
use brine_value::{BigInt, Value};

/// Python refuses longer integers too, because converting one takes quadratic time.
const MAX_DIGITS: usize = 4300;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Type {
    Null,
    Bool,
    Int,
    Float,
    Timestamp,
    Binary,
    Str,
    /// `<<`, which means something only as a key.
    Merge,
    /// `=`, which is text as a key and an error elsewhere.
    Equals,
}

impl Type {
    pub(crate) fn of_tag(tag: &str) -> Option<Self> {
        Some(match tag.strip_prefix("tag:yaml.org,2002:")? {
            "null" => Self::Null,
            "bool" => Self::Bool,
            "int" => Self::Int,
            "float" => Self::Float,
            "timestamp" => Self::Timestamp,
            "binary" => Self::Binary,
            "str" | "python/unicode" => Self::Str,
            "merge" => Self::Merge,
            "value" => Self::Equals,
            _ => return None,
        })
    }

    /// The type of text that has neither quotes nor a tag.
    #[inline]
    pub(crate) fn of_plain(text: &str) -> Self {
        // No word with another type is this long.
        if let [b'a'..=b'z' | b'/', _, _, _, _, _, ..] = text.as_bytes() {
            Self::Str
        } else {
            Self::of_any_plain(text)
        }
    }

    fn of_any_plain(text: &str) -> Self {
        match text {
            "" | "~" | "null" | "Null" | "NULL" => Self::Null,
            "yes" | "Yes" | "YES" | "true" | "True" | "TRUE" | "on" | "On" | "ON" => Self::Bool,
            "no" | "No" | "NO" | "false" | "False" | "FALSE" | "off" | "Off" | "OFF" => Self::Bool,
            "<<" => Self::Merge,
            "=" => Self::Equals,
            ".nan" | ".NaN" | ".NAN" => Self::Float,
            _ if !matches!(text.as_bytes(), [b'0'..=b'9' | b'+' | b'-' | b'.', ..]) => Self::Str,
            _ if is_int(split_sign(text).1) => Self::Int,
            _ if is_float(text) => Self::Float,
            _ if is_timestamp(text) => Self::Timestamp,
            _ => Self::Str,
        }
    }

    /// The error is the problem, without a position.
    pub(crate) fn read(self, text: &str, standard: bool) -> Result<Value, String> {
        let (value, what) = match self {
            Self::Null => return Ok(Value::None),
            Self::Str | Self::Timestamp | Self::Merge | Self::Equals => return Ok(text.into()),
            Self::Int if text.len() > MAX_DIGITS => {
                return Err(format!("found an integer of more than {MAX_DIGITS} digits"));
            }
            Self::Int => (read_int(text, standard), "an integer"),
            Self::Bool => (read_bool(text), "a boolean"),
            Self::Float => (read_float(text), "a number"),
            Self::Binary => {
                return read_binary(text).map_err(|error| format!("failed to decode base64 data: {error}"));
            }
        };
        value.ok_or_else(|| format!("found a value that is not {what}"))
    }
}

fn split_sign(text: &str) -> (bool, &str) {
    (text.starts_with('-'), text.strip_prefix(['-', '+']).unwrap_or(text))
}

fn is_grouped(text: &str, radix: u32) -> bool {
    text.chars().all(|c| c.is_digit(radix) || c == '_')
}

fn is_decimal(text: &str) -> bool {
    text.starts_with(|c: char| c.is_ascii_digit()) && is_grouped(text, 10)
}

/// A decimal number, alone or with base 60 digits after it: `1:30:00`.
fn is_whole(text: &str) -> bool {
    let mut parts = text.split(':');
    parts.next().is_some_and(is_decimal)
        && parts.all(|part| matches!(part.as_bytes(), [b'0'..=b'9'] | [b'0'..=b'5', b'0'..=b'9']))
}

fn is_int(unsigned: &str) -> bool {
    match unsigned.split_at_checked(2) {
        Some(("0b", digits)) => !digits.is_empty() && is_grouped(digits, 2),
        Some(("0x", digits)) => !digits.is_empty() && is_grouped(digits, 16),
        _ if unsigned.starts_with('0') => is_grouped(unsigned, 8),
        _ => is_whole(unsigned),
    }
}

fn is_float(text: &str) -> bool {
    let Some((whole, rest)) = split_sign(text).1.split_once('.') else { return false };
    let (fraction, exponent) = rest.split_once(['e', 'E']).map_or((rest, None), |(a, b)| (a, Some(b)));
    let exponent_fits = exponent.is_none_or(|exponent| {
        let digits = exponent.strip_prefix(['-', '+']).unwrap_or_default();
        !whole.contains(':') && !digits.is_empty() && digits.bytes().all(|byte| byte.is_ascii_digit())
    });
    match (whole, rest) {
        ("", "inf" | "Inf" | "INF") => true,
        ("", _) => text.starts_with('.') && is_decimal(fraction) && exponent_fits,
        _ => is_whole(whole) && is_grouped(fraction, 10) && exponent_fits,
    }
}

fn is_timestamp(text: &str) -> bool {
    /// What follows `fewest` to `most` digits.
    fn digits(text: &str, fewest: usize, most: usize) -> Option<&str> {
        let count = text.bytes().take(most).take_while(u8::is_ascii_digit).count();
        text.get(count..).filter(|_| count >= fewest)
    }
    fn field(text: &str, separator: char, fewest: usize) -> Option<&str> {
        digits(text.strip_prefix(separator)?, fewest, 2)
    }
    let check = || {
        let rest = field(field(digits(text, 4, 4)?, '-', 1)?, '-', 1)?;
        if rest.is_empty() {
            return Some(text.len() == "2000-01-01".len());
        }
        let spaced = || Some(rest.strip_prefix([' ', '\t'])?.trim_start_matches([' ', '\t']));
        let time = rest.strip_prefix(['T', 't']).or_else(spaced)?;
        let rest = field(field(digits(time, 1, 2)?, ':', 2)?, ':', 2)?;
        let rest = rest.strip_prefix('.').map_or(Some(rest), |fraction| digits(fraction, 0, usize::MAX))?;
        let zone = rest.trim_start_matches([' ', '\t']);
        if rest.is_empty() || zone == "Z" {
            return Some(true);
        }
        let minutes = digits(zone.strip_prefix(['-', '+'])?, 1, 2)?;
        Some(minutes.is_empty() || field(minutes, ':', 2)?.is_empty())
    };
    check().unwrap_or(false)
}

fn read_bool(text: &str) -> Option<Value> {
    let is_one_of = |words: [&str; 3]| words.iter().any(|word| word.eq_ignore_ascii_case(text));
    let truth = is_one_of(["yes", "true", "on"]);
    (truth || is_one_of(["no", "false", "off"])).then_some(truth.into())
}

/// Salt drops leading zeros so that a mode like `0644` keeps its digits. After a sign they still mean octal.
fn read_int(text: &str, standard: bool) -> Option<Value> {
    if let (Ok(number), false) = (text.parse::<i64>(), text.starts_with(['-', '+', '0'])) {
        return Some(number.into());
    }
    let keeps_zeros = standard || text.starts_with("0b") || text.starts_with("0x");
    let digits = if keeps_zeros { text } else { text.trim_start_matches('0') }.replace('_', "");
    let (negative, digits) = split_sign(digits.trim());
    let parse = |digits: &str, radix| BigInt::parse_bytes(digits.as_bytes(), radix);
    let number = match digits.split_at_checked(2) {
        Some(("0b", digits)) => parse(digits, 2)?,
        Some(("0x", digits)) => parse(digits, 16)?,
        _ if digits.is_empty() && !text.is_empty() => BigInt::ZERO,
        _ if digits.starts_with('0') => parse(digits, 8)?,
        _ => digits.split(':').try_fold(BigInt::ZERO, |sum, part| Some(sum * 60 + parse(part, 10)?))?,
    };
    Some(if negative { -number } else { number }.into())
}

fn read_float(text: &str) -> Option<Value> {
    let digits = text.trim().replace('_', "").to_ascii_lowercase();
    let (negative, digits) = split_sign(&digits);
    let number = match digits {
        ".inf" => f64::INFINITY,
        ".nan" => f64::NAN,
        _ => {
            let add = |(sum, unit): (f64, f64), part: &str| {
                Some((sum + part.parse::<f64>().ok()? * unit, unit * 60.0))
            };
            digits.rsplit(':').try_fold((0.0, 1.0), add)?.0
        }
    };
    Some(if negative { -number } else { number }.into())
}

fn read_binary(text: &str) -> Result<Value, base64::DecodeError> {
    let lenient = GeneralPurposeConfig::new()
        .with_decode_padding_mode(DecodePaddingMode::Indifferent)
        .with_decode_allow_trailing_bits(true);
    let is_kept = |byte: &u8| byte.is_ascii_alphanumeric() || matches!(byte, b'+' | b'/' | 0x80..);
    let digits: Vec<u8> = text.bytes().filter(is_kept).collect();
    GeneralPurpose::new(&base64::alphabet::STANDARD, lenient).decode(digits).map(Value::bytes)
}
