//! The values of string and number tokens. An error is the message of a syntax error.

use brine_text::number;
use brine_value::Value;

/// The base that the letter of a `0x`, `0o` or `0b` prefix stands for.
pub fn radix_of(letter: u8) -> Option<u32> {
    match letter.to_ascii_lowercase() {
        b'b' => Some(2),
        b'o' => Some(8),
        b'x' => Some(16),
        _ => None,
    }
}

pub fn integer(text: &str) -> Result<Value, String> {
    text.parse().map(Value::Int).or_else(|_| number::parse_int(text, 0)).map_err(|error| error.message)
}

pub fn float(text: &str) -> Result<Value, String> {
    number::parse_float(text).map(Value::Float).map_err(|error| error.message)
}

/// Appends the string that `raw` spells, with Python's escapes. An unknown escape keeps its backslash.
pub fn string(mut raw: &str, out: &mut String) -> Result<(), String> {
    while let Some((before, escape)) = raw.split_once('\\') {
        out.push_str(before);
        let mut chars = escape.chars();
        let letter = chars.next().unwrap_or('\\');
        raw = chars.as_str();
        match letter {
            '\n' => {}
            '\\' | '\'' | '"' => out.push(letter),
            'a' => out.push('\x07'),
            'b' => out.push('\x08'),
            'f' => out.push('\x0c'),
            'n' => out.push('\n'),
            'r' => out.push('\r'),
            't' => out.push('\t'),
            'v' => out.push('\x0b'),
            '0'..='7' => {
                let length = escape.bytes().take(3).take_while(|byte| matches!(byte, b'0'..=b'7')).count();
                out.extend(u32::from_str_radix(&escape[..length], 8).ok().and_then(char::from_u32));
                raw = &escape[length..];
            }
            'x' => out.push(hexadecimal(&mut raw, letter, 2)?),
            'u' => out.push(hexadecimal(&mut raw, letter, 4)?),
            'U' => out.push(hexadecimal(&mut raw, letter, 8)?),
            'N' => out.push(named(&mut raw)?),
            _ => out.extend(['\\', letter]),
        }
    }
    out.push_str(raw);
    Ok(())
}

fn named(raw: &mut &str) -> Result<char, String> {
    let braced = raw.strip_prefix('{').and_then(|text| text.split_once('}'));
    let (name, rest) = braced.filter(|(name, _)| !name.is_empty()).ok_or("malformed \\N character escape")?;
    *raw = rest;
    brine_text::named_character(name).ok_or_else(|| "unknown Unicode character name".into())
}

fn hexadecimal(raw: &mut &str, letter: char, length: usize) -> Result<char, String> {
    let (digits, rest) = raw
        .split_at_checked(length)
        .filter(|(digits, _)| digits.bytes().all(|byte| byte.is_ascii_hexdigit()))
        .ok_or_else(|| format!("truncated \\{letter}{} escape", "X".repeat(length)))?;
    *raw = rest;
    u32::from_str_radix(digits, 16)
        .ok()
        .and_then(char::from_u32)
        .ok_or_else(|| "illegal Unicode character".into())
}
