//! Turning bytes into text and back, by Python's codec names and error modes.

use std::borrow::Cow;
use std::fmt::Write;

use brine_value::{Error, Result};
use encoding_rs::{DecoderResult, Encoding};

/// A user's file as text: UTF-8, or UTF-16 or UTF-32 behind a byte order mark, which is dropped.
/// The error starts with `line N:`, so that the caller need only put the file's name before it.
pub fn source_text(bytes: &[u8]) -> Result<Cow<'_, str>> {
    let line_after = |before: &[u8]| memchr::memchr_iter(b'\n', before).count() + 1;
    if let Some((units, body)) = [4, 2].into_iter().find_map(|width| Units::marked(bytes, width)) {
        let mut text = String::new();
        return match units.decode(body, &mut text) {
            None => Ok(text.into()),
            Some(Flaw { reason, .. }) => Err(Error::value_error(format!(
                "line {}: the file starts as UTF-{} but is not: {reason}",
                line_after(text.as_bytes()),
                units.width * 8
            ))),
        };
    }
    let body = bytes.strip_prefix(UTF8_MARK).unwrap_or(bytes);
    if body.iter().take(2).any(|byte| *byte == 0) {
        let cause = "the file holds NUL bytes; if it is UTF-16, save it as UTF-8 or with a byte order mark";
        return Err(Error::value_error(format!("line 1: {cause}")));
    }
    str::from_utf8(body).map(Cow::Borrowed).map_err(|error| {
        let (before, rest) = body.split_at(error.valid_up_to());
        let (line, byte) = (line_after(before), rest.first().unwrap_or(&0));
        Error::value_error(format!(
            "line {line}: byte {byte:#04x} is not valid UTF-8; save the file as UTF-8"
        ))
    })
}

/// Python's `text.encode(encoding, errors)`.
pub fn encode(text: &str, encoding: &str, errors: &str) -> Result<Vec<u8>> {
    let codec = Codec::named(encoding)?;
    let mut out = match codec {
        Codec::Utf8 { marked } => return Ok([if marked { UTF8_MARK } else { b"" }, text.as_bytes()].concat()),
        Codec::Wide { marked: true, .. } => codec.encode_char('\u{feff}').unwrap_or_default(),
        _ => Vec::with_capacity(text.len()),
    };
    for (position, c) in text.chars().enumerate() {
        let stand_in = match (codec.encode_char(c), errors) {
            (Some(bytes), _) => bytes,
            (None, "ignore") => continue,
            (None, "replace") => b"?".to_vec(),
            (None, "backslashreplace") => escape(c).into_bytes(),
            (None, "xmlcharrefreplace") => format!("&#{};", u32::from(c)).into_bytes(),
            (None, "strict" | "surrogateescape" | "surrogatepass") => {
                let (name, shown, reason) = (codec.name(), escape(c), codec.out_of_range());
                return Err(Error::value_error(format!(
                    "'{name}' codec can't encode character '{shown}' in position {position}: {reason}"
                )));
            }
            (None, _) => return Err(unknown_mode(errors)),
        };
        out.extend(stand_in);
    }
    Ok(out)
}

/// Python's `bytes.decode(encoding, errors)`. Text here cannot hold lone surrogates, so the
/// surrogate modes are as strict as `strict`.
pub fn decode(bytes: &[u8], encoding: &str, errors: &str) -> Result<String> {
    let (codec, mut rest) = Codec::named(encoding)?.read_mark(bytes);
    let mut out = String::with_capacity(rest.len());
    while let Some(Flaw { start, length, reason }) = codec.decode(rest, &mut out) {
        let position = bytes.len() - rest.len() + start;
        let from_flaw = rest.get(start..).unwrap_or_default();
        let (bad, after) = from_flaw.split_at(length.max(1).min(from_flaw.len()));
        match errors {
            "ignore" => {}
            "replace" => out.push(char::REPLACEMENT_CHARACTER),
            "backslashreplace" => bad.iter().for_each(|byte| _ = write!(out, "\\x{byte:02x}")),
            "strict" | "surrogateescape" | "surrogatepass" => {
                let what = match bad {
                    [byte] => format!("byte {byte:#04x} in position {position}"),
                    _ => format!("bytes in position {position}-{}", (position + bad.len()).saturating_sub(1)),
                };
                let name = codec.name();
                return Err(Error::value_error(format!("'{name}' codec can't decode {what}: {reason}")));
            }
            _ => return Err(unknown_mode(errors)),
        }
        rest = after;
    }
    Ok(out)
}

const UTF8_MARK: &[u8] = b"\xef\xbb\xbf";

fn unknown_mode(errors: &str) -> Error {
    Error::value_error(format!("unknown error handler name '{errors}'"))
}

fn escape(c: char) -> String {
    match u32::from(c) {
        code @ ..=0xff => format!("\\x{code:02x}"),
        code @ ..=0xffff => format!("\\u{code:04x}"),
        code => format!("\\U{code:08x}"),
    }
}

/// Bytes that cannot be decoded.
struct Flaw {
    start: usize,
    length: usize,
    reason: &'static str,
}

#[derive(Clone, Copy)]
enum Codec {
    Utf8 { marked: bool },
    Ascii,
    Latin1,
    Wide { units: Units, marked: bool },
    UnicodeEscape,
    Legacy(&'static Encoding),
}

impl Codec {
    fn named(name: &str) -> Result<Self> {
        let wide = |width, big_endian, marked| Self::Wide { units: Units { width, big_endian }, marked };
        let label = name.trim().to_ascii_lowercase().replace(['_', ' '], "-");
        Ok(match label.replace('-', "").as_str() {
            "utf8" | "utf" | "u8" | "cp65001" => Self::Utf8 { marked: false },
            "utf8sig" => Self::Utf8 { marked: true },
            "ascii" | "usascii" | "646" | "us" | "ansix3.41968" => Self::Ascii,
            "latin1" | "latin" | "l1" | "iso88591" | "8859" | "cp819" => Self::Latin1,
            "utf16" | "u16" => wide(2, false, true),
            "utf16le" => wide(2, false, false),
            "utf16be" => wide(2, true, false),
            "utf32" | "u32" => wide(4, false, true),
            "utf32le" => wide(4, false, false),
            "utf32be" => wide(4, true, false),
            "unicodeescape" => Self::UnicodeEscape,
            "cp932" => Self::Legacy(encoding_rs::SHIFT_JIS),
            "cp936" => Self::Legacy(encoding_rs::GBK),
            "cp949" | "euckr" => Self::Legacy(encoding_rs::EUC_KR),
            "cp950" => Self::Legacy(encoding_rs::BIG5),
            "cp874" => Self::Legacy(encoding_rs::WINDOWS_874),
            "eucjp" => Self::Legacy(encoding_rs::EUC_JP),
            "macroman" => Self::Legacy(encoding_rs::MACINTOSH),
            "latin9" => Self::Legacy(encoding_rs::ISO_8859_15),
            squeezed => Encoding::for_label(label.as_bytes())
                .or_else(|| Encoding::for_label(squeezed.as_bytes()))
                .filter(|encoding| encoding.is_ascii_compatible())
                .map(Self::Legacy)
                .ok_or_else(|| Error::value_error(format!("unknown encoding: {name}")))?,
        })
    }

    fn name(self) -> String {
        match self {
            Self::Utf8 { .. } => "utf-8".into(),
            Self::Ascii => "ascii".into(),
            Self::Latin1 => "latin-1".into(),
            Self::Wide { units, .. } => {
                format!("utf-{}-{}", units.width * 8, if units.big_endian { "be" } else { "le" })
            }
            Self::UnicodeEscape => "unicodeescape".into(),
            Self::Legacy(encoding) if encoding.is_single_byte() => "charmap".into(),
            Self::Legacy(encoding) => encoding.name().to_lowercase(),
        }
    }

    fn out_of_range(self) -> &'static str {
        match self {
            Self::Ascii => "ordinal not in range(128)",
            Self::Latin1 => "ordinal not in range(256)",
            Self::Legacy(encoding) if encoding.is_single_byte() => "character maps to <undefined>",
            _ => "illegal multibyte sequence",
        }
    }

    fn read_mark(self, bytes: &[u8]) -> (Self, &[u8]) {
        match self {
            Self::Utf8 { marked: true } => (self, bytes.strip_prefix(UTF8_MARK).unwrap_or(bytes)),
            Self::Wide { units, marked: true } => Units::marked(bytes, units.width)
                .map_or((self, bytes), |(units, body)| (Self::Wide { units, marked: true }, body)),
            _ => (self, bytes),
        }
    }

    fn encode_char(self, c: char) -> Option<Vec<u8>> {
        match self {
            Self::Utf8 { .. } => Some(c.to_string().into_bytes()),
            Self::Ascii => c.is_ascii().then(|| vec![c as u8]),
            Self::Latin1 => u8::try_from(c).ok().map(|byte| vec![byte]),
            Self::Wide { units, .. } => Some(units.encode(c)),
            Self::UnicodeEscape => Some(match c {
                '\\' | '\t' | '\n' | '\r' => c.escape_default().to_string().into_bytes(),
                ' '..='~' => vec![c as u8],
                _ => escape(c).into_bytes(),
            }),
            Self::Legacy(encoding) => {
                let mut buffer = [0; 4];
                let (bytes, _, unmappable) = encoding.encode(c.encode_utf8(&mut buffer));
                (!unmappable).then(|| bytes.into_owned())
            }
        }
    }

    /// Appends the text up to the first flaw.
    fn decode(self, bytes: &[u8], out: &mut String) -> Option<Flaw> {
        match self {
            Self::Utf8 { .. } => decode_utf8(bytes, out),
            Self::Ascii | Self::Latin1 => {
                let fits = |byte: &&u8| byte.is_ascii() || matches!(self, Self::Latin1);
                let start = bytes.iter().take_while(fits).map(|byte| out.push(char::from(*byte))).count();
                (start < bytes.len()).then(|| Flaw { start, length: 1, reason: self.out_of_range() })
            }
            Self::Wide { units, .. } => units.decode(bytes, out),
            Self::UnicodeEscape => decode_escapes(bytes, out),
            Self::Legacy(encoding) => {
                let mut decoder = encoding.new_decoder_without_bom_handling();
                let mut read = 0;
                loop {
                    out.reserve(4096);
                    let (result, more) =
                        decoder.decode_to_string_without_replacement(bytes.get(read..)?, out, true);
                    read += more;
                    match result {
                        DecoderResult::InputEmpty => return None,
                        DecoderResult::OutputFull => {}
                        DecoderResult::Malformed(length, after) => {
                            let start = read.saturating_sub(usize::from(length + after));
                            return Some(Flaw { start, length: length.into(), reason: self.out_of_range() });
                        }
                    }
                }
            }
        }
    }
}

fn decode_utf8(bytes: &[u8], out: &mut String) -> Option<Flaw> {
    let chunk = bytes.utf8_chunks().next()?;
    out.push_str(chunk.valid());
    let (start, length) = (chunk.valid().len(), chunk.invalid().len());
    let reason = match chunk.invalid().first()? {
        0xc2..=0xf4 if start + length == bytes.len() => "unexpected end of data",
        0xc2..=0xf4 => "invalid continuation byte",
        _ => "invalid start byte",
    };
    Some(Flaw { start, length, reason })
}

fn decode_escapes(bytes: &[u8], out: &mut String) -> Option<Flaw> {
    let mut start = 0;
    loop {
        let rest = bytes.get(start..)?;
        let number = |from: usize, most: usize, radix: u32| {
            let digits =
                rest.iter().skip(from).take(most).map_while(|byte| char::from(*byte).to_digit(radix));
            digits.fold((0, from), |(code, end), digit| (code * radix + digit, end + 1))
        };
        let (code, length) = match rest {
            [] => return None,
            [b'\\'] => return Some(Flaw { start, length: 1, reason: "\\ at end of string" }),
            [b'\\', b'\n', ..] => {
                start += 2;
                continue;
            }
            [b'\\', b'0'..=b'7', ..] => number(1, 3, 8),
            [b'\\', kind @ (b'x' | b'u' | b'U'), ..] => {
                let digits =
                    [(b'x', 2), (b'u', 4)].iter().find(|(name, _)| name == kind).map_or(8, |pair| pair.1);
                match number(2, digits, 16) {
                    (code, length) if length == digits + 2 => (code, length),
                    (_, length) => return Some(Flaw { start, length, reason: "truncated escape" }),
                }
            }
            [b'\\', b'N', after @ ..] => {
                let name = after.strip_prefix(b"{").and_then(|text| text.get(..memchr::memchr(b'}', text)?));
                let Some(name) = name.filter(|name| !name.is_empty()) else {
                    return Some(Flaw { start, length: 2, reason: "malformed \\N character escape" });
                };
                let length = name.len() + 4;
                match str::from_utf8(name).ok().and_then(crate::named_character) {
                    Some(c) => (c.into(), length),
                    None => return Some(Flaw { start, length, reason: "unknown Unicode character name" }),
                }
            }
            [b'\\', next, ..] => (b"\\'\"abfnrtv".iter().zip(b"\\'\"\x07\x08\x0c\n\r\t\x0b"))
                .find(|(name, _)| *name == next)
                .map_or((u32::from(b'\\'), 1), |(_, meaning)| (u32::from(*meaning), 2)),
            [byte, ..] => (u32::from(*byte), 1),
        };
        let Some(c) = char::from_u32(code) else {
            return Some(Flaw { start, length, reason: "illegal Unicode character" });
        };
        out.push(c);
        start += length;
    }
}

/// The code units of UTF-16 or UTF-32.
#[derive(Clone, Copy)]
struct Units {
    width: usize,
    big_endian: bool,
}

impl Units {
    /// The order that a leading byte order mark tells, and what follows the mark.
    fn marked(bytes: &[u8], width: usize) -> Option<(Self, &[u8])> {
        let orders = [false, true].map(|big_endian| Self { width, big_endian });
        let units = orders.into_iter().find(|units| units.read(bytes, 0) == Some(0xfeff))?;
        Some((units, bytes.get(width..)?))
    }

    fn read(self, bytes: &[u8], at: usize) -> Option<u32> {
        let unit = bytes.get(at..at + self.width)?.iter();
        let push = |code: u32, byte: &u8| code << 8 | u32::from(*byte);
        Some(if self.big_endian { unit.fold(0, push) } else { unit.rfold(0, push) })
    }

    fn encode(self, c: char) -> Vec<u8> {
        let wide = if self.big_endian { u32::to_be_bytes } else { u32::to_le_bytes };
        let narrow = if self.big_endian { u16::to_be_bytes } else { u16::to_le_bytes };
        match self.width {
            4 => wide(c.into()).to_vec(),
            _ => c.encode_utf16(&mut [0; 2]).iter().copied().flat_map(narrow).collect(),
        }
    }

    fn decode(self, bytes: &[u8], out: &mut String) -> Option<Flaw> {
        let mut start = 0;
        while let Some(unit) = self.read(bytes, start) {
            let (code, length) = match (self.width, unit, self.read(bytes, start + 2)) {
                (2, 0xd800..=0xdbff, Some(low @ 0xdc00..=0xdfff)) => {
                    (0x10000 + ((unit - 0xd800) << 10) + (low - 0xdc00), 4)
                }
                _ => (unit, self.width),
            };
            let Some(c) = char::from_u32(code) else {
                return Some(Flaw { start, length, reason: "illegal encoding" });
            };
            out.push(c);
            start += length;
        }
        (start < bytes.len()).then(|| Flaw { start, length: bytes.len() - start, reason: "truncated data" })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn source_text_follows_byte_order_marks() {
        for encoding in ["utf-8", "utf-8-sig", "utf-16", "utf-32"] {
            assert_eq!(source_text(&encode("a: é😀\n", encoding, "strict").unwrap()).unwrap(), "a: é😀\n");
        }
        assert_eq!(source_text(b"\xfe\xff\0a").unwrap(), "a");
    }

    #[test]
    fn source_text_names_the_line_of_a_bad_byte() {
        let message = |bytes| source_text(bytes).unwrap_err().message;
        assert!(message(b"a\ncaf\xe9\n").starts_with("line 2: byte 0xe9 is not valid UTF-8"));
        assert!(message(b"a\0:\0").contains("UTF-16"));
        assert!(message(b"\xff\xfea\0\n\0b").starts_with("line 2:"));
    }

    #[test]
    fn error_modes_match_python() {
        assert_eq!(encode("aé", "ascii", "xmlcharrefreplace").unwrap(), b"a&#233;");
        assert_eq!(encode("a€", "latin_1", "backslashreplace").unwrap(), b"a\\u20ac");
        assert_eq!(encode("€", "cp1252", "strict").unwrap(), b"\x80");
        assert_eq!(
            encode("aé", "ascii", "strict").unwrap_err().message,
            "'ascii' codec can't encode character '\\xe9' in position 1: ordinal not in range(128)"
        );
        assert_eq!(decode(b"a\xffb", "utf8", "replace").unwrap(), "a\u{fffd}b");
        assert_eq!(decode(b"\x82\xa0", "shift_jis", "strict").unwrap(), "あ");
        assert_eq!(decode(b"a\\n\\u00e9\\q\\101", "unicode_escape", "strict").unwrap(), "a\né\\qA");
        assert_eq!(
            decode(b"a\xe9b", "utf-8", "strict").unwrap_err().message,
            "'utf-8' codec can't decode byte 0xe9 in position 1: invalid continuation byte"
        );
        assert_eq!(decode(b"", "klingon", "strict").unwrap_err().message, "unknown encoding: klingon");
    }
}
