//! Python's `json.loads`.

use std::borrow::Cow;
use std::fmt;

use brine_value::{BigInt, Dict, Error, MAX_DEPTH, Map, Value, grow};

/// Python refuses longer integers too, because converting one takes quadratic time.
const MAX_DIGITS: usize = 4300;

/// It prints as Python's does. Lines and columns count from 1.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct SyntaxError {
    pub problem: &'static str,
    pub line: u32,
    pub column: usize,
    /// The number of characters before the problem.
    pub offset: usize,
}

impl fmt::Display for SyntaxError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: line {} column {} (char {})", self.problem, self.line, self.column, self.offset)
    }
}

impl std::error::Error for SyntaxError {}

impl From<SyntaxError> for Error {
    fn from(error: SyntaxError) -> Self {
        Self::value_error(error.to_string())
    }
}

type Parsed<T> = Result<T, SyntaxError>;

pub fn parse(text: &str) -> Parsed<Value> {
    let (value, rest) = parse_prefix(text)?;
    let mut parser = Parser { text, rest };
    parser.skip_space();
    if parser.rest.is_empty() { Ok(value) } else { Err(parser.error("Extra data")) }
}

/// The value that `text` starts with, and what follows it.
pub fn parse_prefix(text: &str) -> Parsed<(Value, &str)> {
    let mut parser = Parser { text, rest: text };
    Ok((parser.value(0)?, parser.rest))
}

#[derive(Clone, Copy)]
struct Parser<'a> {
    text: &'a str,
    rest: &'a str,
}

impl<'a> Parser<'a> {
    fn error(&self, problem: &'static str) -> SyntaxError {
        let before = self.text.get(..self.text.len() - self.rest.len()).unwrap_or_default();
        SyntaxError {
            problem,
            line: before.split('\n').count().try_into().unwrap_or(u32::MAX),
            column: before.chars().rev().take_while(|c| *c != '\n').count() + 1,
            offset: before.chars().count(),
        }
    }

    /// Takes the bytes that pass. `wanted` must treat all bytes past ASCII alike.
    fn take_while(&mut self, wanted: impl Fn(u8) -> bool) -> &'a str {
        let (taken, rest) = self.rest.split_at(self.rest.bytes().take_while(|byte| wanted(*byte)).count());
        self.rest = rest;
        taken
    }

    fn skip_space(&mut self) {
        self.take_while(|byte| matches!(byte, b' ' | b'\t' | b'\n' | b'\r'));
    }

    fn eat(&mut self, word: &str) -> bool {
        self.rest.strip_prefix(word).map(|rest| self.rest = rest).is_some()
    }

    fn token(&mut self, word: &str) -> bool {
        self.skip_space();
        self.eat(word)
    }

    fn value(&mut self, depth: usize) -> Parsed<Value> {
        self.skip_space();
        match self.rest.as_bytes().first() {
            Some(b'"') => self.string().map(Value::from),
            Some(b'[' | b'{') if depth >= MAX_DEPTH => Err(self.error("Data is nested too deeply")),
            _ if self.eat("[") => grow(|| self.array(depth + 1)),
            _ if self.eat("{") => grow(|| self.object(depth + 1)),
            _ if self.eat("null") => Ok(Value::None),
            _ if self.eat("true") => Ok(true.into()),
            _ if self.eat("false") => Ok(false.into()),
            _ if self.eat("NaN") => Ok(f64::NAN.into()),
            _ if self.eat("Infinity") => Ok(f64::INFINITY.into()),
            _ if self.eat("-Infinity") => Ok(f64::NEG_INFINITY.into()),
            _ => self.number(),
        }
    }

    /// Whether another member comes before `close`.
    fn another(&mut self, first: bool, close: &str) -> Parsed<bool> {
        match self.token(close) {
            true => Ok(false),
            false if first || self.eat(",") => Ok(true),
            false => Err(self.error("Expecting ',' delimiter")),
        }
    }

    fn array(&mut self, depth: usize) -> Parsed<Value> {
        let mut items = Vec::new();
        while self.another(items.is_empty(), "]")? {
            items.push(self.value(depth)?);
        }
        Ok(Value::List(items.into()))
    }

    fn object(&mut self, depth: usize) -> Parsed<Value> {
        let mut entries = Map::default();
        while self.another(entries.is_empty(), "}")? {
            self.skip_space();
            if !self.rest.starts_with('"') {
                return Err(self.error("Expecting property name enclosed in double quotes"));
            }
            let key = self.string()?;
            if !self.token(":") {
                return Err(self.error("Expecting ':' delimiter"));
            }
            entries.insert(key.into(), self.value(depth)?);
        }
        Ok(Dict::from_map(entries, false).into())
    }

    fn digits(&mut self) -> bool {
        !self.take_while(|byte| byte.is_ascii_digit()).is_empty()
    }

    /// Moves on only if all of `part` matches.
    fn attempt(&mut self, part: impl FnOnce(&mut Self) -> bool) -> bool {
        let mut ahead = *self;
        part(&mut ahead).then(|| *self = ahead).is_some()
    }

    fn number(&mut self) -> Parsed<Value> {
        let start = *self;
        self.eat("-");
        let whole = self.eat("0") || self.digits();
        let fraction = self.attempt(|ahead| ahead.eat(".") && ahead.digits());
        let exponent = self.attempt(|ahead| {
            let marked = ahead.eat("e") || ahead.eat("E");
            _ = ahead.eat("+") || ahead.eat("-");
            marked && ahead.digits()
        });
        let text = start.rest.get(..start.rest.len() - self.rest.len()).unwrap_or_default();
        let number = match (whole, fraction || exponent) {
            (false, _) => None,
            (true, true) => text.parse().ok().map(Value::Float),
            _ if text.len() > MAX_DIGITS => return Err(start.error("Integer has too many digits")),
            _ => text.parse().ok().map(Value::Int).or_else(|| text.parse::<BigInt>().ok().map(Value::from)),
        };
        number.ok_or_else(|| start.error("Expecting value"))
    }

    fn string(&mut self) -> Parsed<Cow<'a, str>> {
        let start = *self;
        self.eat("\"");
        let is_plain = |byte| !matches!(byte, b'"' | b'\\' | ..b' ');
        let mut text = Cow::Borrowed(self.take_while(is_plain));
        while !self.eat("\"") {
            let c = match self.rest.as_bytes() {
                [] | [b'\\'] => return Err(start.error("Unterminated string starting at")),
                [b'\\', b'u', ..] => self.code_point()?,
                [b'\\', name, ..] => self.short_escape(*name)?,
                _ => return Err(self.error("Invalid control character at")),
            };
            text.to_mut().push(c);
            text.to_mut().push_str(self.take_while(is_plain));
        }
        Ok(text)
    }

    fn short_escape(&mut self, name: u8) -> Parsed<char> {
        let c = match name {
            b'"' | b'\\' | b'/' => char::from(name),
            b'b' => '\x08',
            b'f' => '\x0c',
            b'n' => '\n',
            b'r' => '\r',
            b't' => '\t',
            _ => return Err(self.error("Invalid \\escape")),
        };
        self.rest = self.rest.get(2..).unwrap_or_default();
        Ok(c)
    }

    fn code_unit(&mut self) -> Option<u32> {
        let (digits, rest) = self.rest.strip_prefix("\\u")?.split_at_checked(4)?;
        let unit = digits.chars().try_fold(0, |unit, digit| Some(unit * 16 + digit.to_digit(16)?))?;
        self.rest = rest;
        Some(unit)
    }

    /// A lone surrogate, which text cannot hold, becomes U+FFFD.
    fn code_point(&mut self) -> Parsed<char> {
        let Some(mut code) = self.code_unit() else {
            self.eat("\\");
            return Err(self.error("Invalid \\uXXXX escape"));
        };
        let mut ahead = *self;
        if let (0xd800..=0xdbff, Some(low @ 0xdc00..=0xdfff)) = (code, ahead.code_unit()) {
            code = 0x10000 + ((code - 0xd800) << 10) + (low - 0xdc00);
            *self = ahead;
        }
        Ok(char::from_u32(code).unwrap_or(char::REPLACEMENT_CHARACTER))
    }
}
