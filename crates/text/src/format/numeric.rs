//! Writing integers and floats by a [`Spec`].

use brine_value::{BigInt, Error, ErrorKind, Result, repr};
use num_traits::{Signed, ToPrimitive};

use super::spec::Spec;

/// No float has a digit other than zero this far from its point, and Rust refuses huge precisions.
const EXACT_DIGITS: usize = 1100;

/// `kind` is one of `bdoxX`. The precision is the fewest digits to write.
pub(super) fn integer(number: &BigInt, kind: char, spec: &Spec) -> String {
    let (radix, prefix) = match kind {
        'b' => (2, "0b"),
        'o' => (8, "0o"),
        'x' => (16, "0x"),
        'X' => (16, "0X"),
        _ => (10, ""),
    };
    let mut digits = number.magnitude().to_str_radix(radix);
    digits.insert_str(0, &"0".repeat(spec.precision.unwrap_or(0).saturating_sub(digits.len())));
    if kind == 'X' {
        digits.make_ascii_uppercase();
    }
    let prefix = [sign(number.is_negative(), spec), if spec.alternate { prefix } else { "" }].concat();
    lay_out(&prefix, &digits, "", if radix == 10 { 3 } else { 4 }, spec)
}

pub(super) fn character(number: &BigInt) -> Result<char> {
    (number.to_u32().and_then(char::from_u32))
        .ok_or_else(|| Error::new(ErrorKind::Overflow, "%c arg not in range(0x110000)"))
}

/// `kind` is one of `eEfFgGn%`, or none.
pub(super) fn float(number: f64, kind: Option<char>, spec: &Spec) -> String {
    let size = number.abs() * if kind == Some('%') { 100.0 } else { 1.0 };
    let precision = spec.precision.unwrap_or(6);
    let mut text = match kind.map(|kind| kind.to_ascii_lowercase()) {
        _ if !size.is_finite() => repr::float(size),
        Some('e') => scientific(size, precision),
        Some('f' | '%') => fixed(size, precision),
        None if spec.precision.is_none() => repr::float(size),
        kind => general(size, precision.max(1), spec.alternate, kind.is_none()),
    };
    let significant = text.find('e').unwrap_or(text.len());
    let is_zero = text[..significant].bytes().all(|byte| matches!(byte, b'0' | b'.'));
    if spec.alternate && size.is_finite() && !text.contains('.') {
        text.insert(significant, '.');
    }
    match kind {
        Some('%') => text.push('%'),
        Some('E' | 'F' | 'G') => text.make_ascii_uppercase(),
        _ => {}
    }
    let negative = number.is_sign_negative() && !number.is_nan() && !(is_zero && spec.no_negative_zero);
    let (whole, rest) = text.split_at(text.bytes().take_while(u8::is_ascii_digit).count());
    lay_out(sign(negative, spec), whole, rest, 3, spec)
}

fn fixed(size: f64, precision: usize) -> String {
    let exact = precision.min(EXACT_DIGITS);
    format!("{size:.exact$}{}", "0".repeat(precision - exact))
}

fn split_exponent(size: f64, precision: usize) -> (String, i64) {
    let exact = precision.min(EXACT_DIGITS);
    let text = format!("{size:.exact$e}");
    let (digits, exponent) = text.split_once('e').unwrap_or((&text, "0"));
    ([digits, &"0".repeat(precision - exact)].concat(), exponent.parse().unwrap_or(0))
}

fn scientific(size: f64, precision: usize) -> String {
    let (digits, exponent) = split_exponent(size, precision);
    format!("{digits}e{exponent:+03}")
}

/// The `g` format. With `keep_point`, a whole number ends in `.0`, which counts as a digit.
fn general(size: f64, precision: usize, keep_zeros: bool, keep_point: bool) -> String {
    let trim = |text: String| match text.contains('.') && !keep_zeros {
        true => text.trim_end_matches('0').trim_end_matches('.').to_owned(),
        false => text,
    };
    let (digits, exponent) = split_exponent(size, precision - 1);
    if !(-4..precision as i64 - i64::from(keep_point)).contains(&exponent) {
        return format!("{}e{exponent:+03}", trim(digits));
    }
    let text = trim(fixed(size, (precision as i64 - 1 - exponent) as usize));
    if keep_point && !text.contains('.') { text + ".0" } else { text }
}

fn sign(negative: bool, spec: &Spec) -> &'static str {
    match spec.sign {
        _ if negative => "-",
        Some('+') => "+",
        Some(' ') => " ",
        _ => "",
    }
}

fn lay_out(prefix: &str, whole: &str, rest: &str, group: usize, spec: &Spec) -> String {
    let align = spec.align.unwrap_or(if spec.zero { '=' } else { '>' });
    let Some(separator) = spec.grouping.filter(|_| !whole.is_empty()) else {
        return spec.pad(prefix, &[whole, rest].concat(), align);
    };
    // Leading zeros are grouped too, and never start with a separator.
    let zero_padded = align == '=' && spec.fill() == '0';
    let room = if zero_padded { spec.width.saturating_sub(prefix.len() + rest.len()) } else { 0 };
    let count = whole.len().max(room - room.saturating_sub(1) / (group + 1));
    let mut body = String::new();
    for (index, digit) in std::iter::repeat_n('0', count - whole.len()).chain(whole.chars()).enumerate() {
        if index > 0 && (count - index).is_multiple_of(group) {
            body.push(separator);
        }
        body.push(digit);
    }
    spec.pad(prefix, &(body + rest), align)
}
