//! The format specification after a field's colon, and padding by it.

use brine_value::{Error, Result};

use crate::check_size;

#[derive(Default)]
pub(super) struct Spec {
    pub fill: Option<char>,
    /// One of `<>^=`.
    pub align: Option<char>,
    /// One of `+- `.
    pub sign: Option<char>,
    pub no_negative_zero: bool,
    pub alternate: bool,
    pub zero: bool,
    pub width: usize,
    pub grouping: Option<char>,
    pub precision: Option<usize>,
    pub kind: Option<char>,
}

/// Takes the first character of `text` if it is one of `options`.
pub(super) fn take(text: &mut &str, options: &str) -> Option<char> {
    let c = text.chars().next().filter(|c| options.contains(*c))?;
    *text = &text[c.len_utf8()..];
    Some(c)
}

/// Takes a width or a precision from the start of `text`.
pub(super) fn take_size(text: &mut &str) -> Result<Option<usize>> {
    let digits;
    (digits, *text) = text.split_at(text.bytes().take_while(u8::is_ascii_digit).count());
    if digits.is_empty() { Ok(None) } else { check_size(digits.parse().unwrap_or(usize::MAX)).map(Some) }
}

impl Spec {
    pub fn parse(source: &str, type_name: &str) -> Result<Self> {
        let (mut spec, mut chars) = (Self::default(), source.chars());
        let mut rest = source;
        if let (fill, Some('<' | '>' | '^' | '=')) = (chars.next(), chars.clone().next()) {
            (spec.fill, rest) = (fill, chars.as_str());
        }
        spec.align = take(&mut rest, "<>^=");
        spec.sign = take(&mut rest, "+- ");
        spec.no_negative_zero = take(&mut rest, "z").is_some();
        spec.alternate = take(&mut rest, "#").is_some();
        spec.zero = spec.fill.is_none() && take(&mut rest, "0").is_some();
        spec.width = take_size(&mut rest)?.unwrap_or(0);
        spec.grouping = take(&mut rest, ",_");
        if spec.grouping.is_some_and(|first| rest.starts_with(if first == ',' { '_' } else { ',' })) {
            return Err(Error::value_error("Cannot specify both ',' and '_'."));
        }
        if take(&mut rest, ".").is_some() {
            let missing = || Error::value_error("Format specifier missing precision");
            spec.precision = Some(take_size(&mut rest)?.ok_or_else(missing)?);
        }
        if rest.chars().count() > 1 {
            let problem = format!("Invalid format specifier '{source}' for object of type '{type_name}'");
            return Err(Error::value_error(problem));
        }
        spec.kind = rest.chars().next();
        Ok(spec)
    }

    pub fn check_grouping(&self, kind: char) -> Result<()> {
        match (self.grouping, kind) {
            (None, _) | (_, 'd' | 'e' | 'E' | 'f' | 'F' | 'g' | 'G' | '%') => Ok(()),
            (Some('_'), 'b' | 'o' | 'x' | 'X') => Ok(()),
            (Some(separator), _) => {
                Err(Error::value_error(format!("Cannot specify '{separator}' with '{kind}'.")))
            }
        }
    }

    pub fn fill(&self) -> char {
        self.fill.unwrap_or(if self.zero { '0' } else { ' ' })
    }

    /// Cuts `text` to the precision and pads it to the width.
    pub fn text(&self, text: &str) -> String {
        let end =
            self.precision.and_then(|count| text.char_indices().nth(count)).map_or(text.len(), |(at, _)| at);
        self.pad("", &text[..end], self.align.unwrap_or('<'))
    }

    /// Pads to the width. With `=`, the padding goes between `prefix` and `body`.
    pub fn pad(&self, prefix: &str, body: &str, align: char) -> String {
        let room = self.width.saturating_sub(prefix.len() + body.chars().count());
        let (before, between, after) = match align {
            '<' => (0, 0, room),
            '^' => (room / 2, 0, room - room / 2),
            '=' => (0, room, 0),
            _ => (room, 0, 0),
        };
        let fill = |count| self.fill().to_string().repeat(count);
        [&fill(before), prefix, &fill(between), body, &fill(after)].concat()
    }
}
