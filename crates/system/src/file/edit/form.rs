//! How a file spells its text: encoding, byte order mark and line ends.

use std::borrow::Cow;

use brine_text::codec;
use brine_value::Result;

pub const MARK: char = '\u{feff}';
/// The longer ones first, since they start like the shorter.
const MARKS: [(&[u8], Option<&str>); 5] = [
    (b"\xff\xfe\0\0", Some("utf-32-le")),
    (b"\0\0\xfe\xff", Some("utf-32-be")),
    (b"\xff\xfe", Some("utf-16-le")),
    (b"\xfe\xff", Some("utf-16-be")),
    (b"\xef\xbb\xbf", None),
];
/// A byte that is not UTF-8 stands in the text as this private-use character plus its value.
const STAND_INS: u32 = 0x10_ff00;

#[derive(Clone, Default)]
pub struct Form {
    /// `None` is UTF-8 with any other bytes among it.
    encoding: Option<String>,
    has_mark: bool,
    /// Whether every line ends in CR LF. A mixed file keeps its line ends in its text.
    has_crlf: bool,
}

impl Form {
    /// The form of a file, and its text without the mark and with plain newlines.
    pub fn read(bytes: &[u8], encoding: Option<&str>) -> Result<(Self, String)> {
        Self::decode(bytes, encoding, "strict")
    }

    /// As [`Self::read`], for bytes that are not written back and may be only the start of a file.
    pub fn guess(bytes: &[u8]) -> (Self, String) {
        Self::decode(bytes, None, "replace").unwrap_or_default()
    }

    fn decode(bytes: &[u8], encoding: Option<&str>, errors: &str) -> Result<(Self, String)> {
        let is_unicode = encoding.is_none_or(|name| name.to_ascii_lowercase().starts_with("utf"));
        let marked = MARKS.iter().find_map(|(mark, encoding)| Some((bytes.strip_prefix(*mark)?, *encoding)));
        let marked = marked.filter(|_| is_unicode);
        let (body, encoding) = marked.unwrap_or((bytes, encoding));
        let text = match encoding {
            Some(encoding) => codec::decode(body, encoding, errors)?,
            None => from_bytes(body),
        };
        let is_crlf = |line: &str| line.ends_with("\r\n") && !line.ends_with("\r\r\n");
        let has_crlf =
            text.contains('\n') && super::lines(&text).all(|line| is_crlf(line) || !line.ends_with('\n'));
        let form = Self { encoding: encoding.map(str::to_owned), has_mark: marked.is_some(), has_crlf };
        Ok((form, if has_crlf { text.replace("\r\n", "\n") } else { text }))
    }

    pub fn is_transcoded(&self) -> bool {
        self.encoding.is_some()
    }

    /// The same encoding, for a text that holds its own mark and line ends.
    pub fn verbatim(&self) -> Self {
        Self { encoding: self.encoding.clone(), ..Self::default() }
    }

    /// Puts the mark and the line ends back.
    pub fn spell<'a>(&self, text: &'a str) -> Cow<'a, str> {
        let mut text = Cow::from(text);
        if self.has_crlf {
            text = text.replace("\r\n", "\n").replace('\n', "\r\n").into();
        }
        if self.has_mark {
            text.to_mut().insert(0, MARK);
        }
        text
    }

    /// The bytes that add lines to a file that ends in `tail`.
    pub fn continuation(&self, tail: &[u8], lines: &str) -> Result<Vec<u8>> {
        let is_ended = tail.is_empty() || tail.ends_with(&self.encode("\n", "strict")?);
        let lines = format!("{}{lines}", if is_ended { "" } else { "\n" });
        self.encode(&Self { has_mark: false, ..self.clone() }.spell(&lines), "strict")
    }

    /// What a diff shows of a spelt text. A decoder would have dropped its mark.
    pub fn show(&self, spelt: &str) -> Vec<u8> {
        match self.encoding {
            Some(_) => spelt.trim_start_matches(MARK).into(),
            None => to_bytes(spelt).into_owned(),
        }
    }

    pub fn encode(&self, spelt: &str, errors: &str) -> Result<Vec<u8>> {
        match &self.encoding {
            Some(encoding) => codec::encode(spelt, encoding, errors),
            None => Ok(to_bytes(spelt).into_owned()),
        }
    }
}

fn stood_for(c: char) -> Option<u8> {
    u8::try_from(u32::from(c).checked_sub(STAND_INS)?).ok().filter(|byte| !byte.is_ascii())
}

/// The first byte of every stand-in, which almost no text holds.
fn may_hold_stand_ins(text: &str) -> bool {
    text.as_bytes().contains(&0xf4)
}

/// Any bytes as text, from which [`to_bytes`] gets them back.
pub fn from_bytes(bytes: &[u8]) -> String {
    let stand_in = |byte: &u8| char::from_u32(STAND_INS + u32::from(*byte));
    let mut text = String::with_capacity(bytes.len());
    for chunk in bytes.utf8_chunks() {
        if may_hold_stand_ins(chunk.valid()) {
            for c in chunk.valid().chars() {
                match stood_for(c) {
                    Some(_) => text.extend(c.encode_utf8(&mut [0; 4]).as_bytes().iter().filter_map(stand_in)),
                    None => text.push(c),
                }
            }
        } else {
            text.push_str(chunk.valid());
        }
        text.extend(chunk.invalid().iter().filter_map(stand_in));
    }
    text
}

pub fn to_bytes(text: &str) -> Cow<'_, [u8]> {
    if !may_hold_stand_ins(text) {
        return text.as_bytes().into();
    }
    let mut bytes = Vec::with_capacity(text.len());
    for c in text.chars() {
        match stood_for(c) {
            Some(byte) => bytes.push(byte),
            None => bytes.extend(c.encode_utf8(&mut [0; 4]).as_bytes()),
        }
    }
    bytes.into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_short_file_is_written_back_as_it_was_read() {
        let pieces: [&[u8]; 9] = [
            b"",
            b"a",
            b"\r",
            b"\n",
            b"\r\n",
            b"\xe9",
            b"\xef\xbb\xbf",
            "\u{10ffe9}".as_bytes(),
            b"\xf4\x8f",
        ];
        for number in 0..9_usize.pow(5) {
            let bytes = [0, 1, 2, 3, 4].map(|place| pieces[number / 9_usize.pow(place) % 9]).concat();
            let (form, text) = Form::read(&bytes, None).unwrap();
            assert_eq!(form.encode(&form.spell(&text), "strict").unwrap(), bytes);
        }
    }
}
