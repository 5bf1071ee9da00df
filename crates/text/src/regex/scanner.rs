//! The cursor that patterns and replacement templates are read with, and the escapes they share.

use std::fmt::Display;

use brine_value::{Error, Result, repr};

pub(super) struct Scanner {
    chars: Vec<char>,
    pub at: usize,
    /// Each `char` stands for one byte.
    pub bytes: bool,
}

impl Scanner {
    pub fn new(source: &[u8], bytes: bool) -> Result<Self> {
        let chars = match bytes {
            true => source.iter().copied().map(char::from).collect(),
            false => String::from_utf8_lossy(source).chars().collect(),
        };
        let scanner = Self { chars, at: 0, bytes };
        match source.iter().rev().take_while(|byte| **byte == b'\\').count() % 2 {
            0 => Ok(scanner),
            _ => Err(scanner.error_at(scanner.chars.len() - 1, "bad escape (end of pattern)")),
        }
    }

    pub fn peek(&self) -> Option<char> {
        self.chars.get(self.at).copied()
    }

    pub fn take(&mut self) -> Option<char> {
        self.take_if(|_| true)
    }

    pub fn take_if(&mut self, wanted: impl Fn(char) -> bool) -> Option<char> {
        let c = self.peek().filter(|c| wanted(*c))?;
        self.at += 1;
        Some(c)
    }

    pub fn eat(&mut self, wanted: char) -> bool {
        self.take_if(|c| c == wanted).is_some()
    }

    /// Up to `most` digits of the given base.
    pub fn digits(&mut self, radix: u32, most: usize) -> String {
        std::iter::from_fn(|| self.take_if(|c| c.is_digit(radix))).take(most).collect()
    }

    /// What has been read since `start`.
    pub fn since(&self, start: usize) -> String {
        self.chars.get(start..self.at).unwrap_or_default().iter().collect()
    }

    /// Reads up to and past `close`. An escaped `close` does not count.
    pub fn until(&mut self, close: char) -> Option<String> {
        let mut text = String::new();
        loop {
            match self.take()? {
                c if c == close => return Some(text),
                '\\' => text.extend(['\\', self.take()?]),
                c => text.push(c),
            }
        }
    }

    /// Reads a group's name or number, and `close` after it.
    pub fn name(&mut self, close: char) -> Result<String> {
        let start = self.at;
        match self.until(close) {
            Some(name) if !name.is_empty() => Ok(name),
            None if self.at > start => {
                Err(self.error_at(start, format!("missing {close}, unterminated name")))
            }
            _ => Err(self.error_at(start, "missing group name")),
        }
    }

    /// Reads the digits after a backslash: either an octal escape or a group's number.
    pub fn number_escape(&mut self) -> Result<Numbered> {
        let start = self.at;
        let octal = self.digits(8, 3);
        if octal.starts_with('0') || octal.len() == 3 {
            return self.octal(&octal).map(Numbered::Code);
        }
        self.at = start;
        Ok(Numbered::Group(self.digits(10, 2).parse().unwrap_or_default()))
    }

    /// The value of the octal digits that were just read.
    pub fn octal(&self, digits: &str) -> Result<u8> {
        u8::from_str_radix(digits, 8).map_err(|_| {
            let problem = format!("octal escape value \\{digits} outside of range 0-0o377");
            self.error_at(self.at - digits.len() - 1, problem)
        })
    }

    pub fn bad_name(&self, start: usize, name: &str) -> Error {
        self.error_at(start, format!("bad character in group name {}", repr::text(name)))
    }

    pub fn error_at(&self, position: usize, problem: impl Display) -> Error {
        let mut message = format!("{problem} at position {position}");
        if self.chars.contains(&'\n') {
            let before = self.chars.get(..position).unwrap_or(&self.chars);
            let line = before.iter().filter(|c| **c == '\n').count() + 1;
            let column = before.iter().rev().take_while(|c| **c != '\n').count() + 1;
            message += &format!(" (line {line}, column {column})");
        }
        Error::value_error(message)
    }
}

pub(super) enum Numbered {
    Code(u8),
    Group(usize),
}

/// What `\n` and its like stand for.
pub(super) fn control(letter: char) -> Option<char> {
    Some(match letter {
        'a' => '\x07',
        'b' => '\x08',
        'f' => '\x0c',
        'n' => '\n',
        'r' => '\r',
        't' => '\t',
        'v' => '\x0b',
        '\\' => '\\',
        _ => return None,
    })
}

pub(super) fn is_group_name(name: &str) -> bool {
    name.starts_with(|c: char| c == '_' || c.is_alphabetic())
        && name.chars().all(|c| c == '_' || c.is_alphanumeric())
}
