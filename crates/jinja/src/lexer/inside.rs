//! The tokens between a tag's delimiters.

use brine_value::repr;

use super::{Lexer, Opener, Parsed, Problem, Token, skip_space, without};
use crate::text::{is_space, is_word};

impl<'s> Lexer<'s> {
    /// Reads up to the end of the tag, which does not count while a bracket is open.
    pub(super) fn inside(&mut self, opener: Opener) -> Parsed<()> {
        let is_print = opener == Opener::Print;
        self.push(if is_print { Token::PrintStart } else { Token::TagStart });
        let mut brackets = Vec::new();
        let end = if is_print { &self.syntax.variable_end_string } else { &self.syntax.block_end_string };
        let starts_end = |next: u8| matches!(next, b'-' | b'+') || end.as_bytes().first() == Some(&next);
        loop {
            if brackets.is_empty()
                && (opener == Opener::LineStatement || self.rest().bytes().next().is_none_or(starts_end))
                && let Some(rest) = self.tag_end(opener)
            {
                self.push(if is_print { Token::PrintEnd } else { Token::TagEnd });
                self.skip_to(rest);
                return Ok(());
            }
            let rest = self.rest();
            let Some(first) = rest.chars().next() else { return Ok(()) };
            if let [b' ', b'!'..=b'~', ..] = rest.as_bytes() {
                self.at += 1;
                continue;
            }
            if !first.is_ascii_graphic() && is_space(first) {
                self.skip_to(skip_space(rest));
                continue;
            }
            let (token, length) = self.token(first).ok_or_else(|| self.unexpected(first))?;
            if let Token::Operator(_) = token {
                self.balance(first, &mut brackets)?;
            }
            self.push(token);
            match token {
                Token::String(_) => self.skip_to(&rest[length..]),
                _ => self.at += length,
            }
        }
    }

    fn tag_end(&self, opener: Opener) -> Option<&'s str> {
        let rest = self.rest();
        match opener {
            Opener::Print => {
                let delimiter = &*self.syntax.variable_end_string;
                let stripped = rest.strip_prefix('-').and_then(|rest| without(rest, delimiter));
                stripped.map(skip_space).or_else(|| without(rest, delimiter))
            }
            Opener::LineStatement => match skip_space(rest) {
                "" => Some(""),
                next => rest[..rest.len() - next.len()].rfind('\n').map(|newline| &rest[newline + 1..]),
            },
            _ => self.closes(rest, &self.syntax.block_end_string),
        }
    }

    fn token(&self, first: char) -> Option<(Token<'s>, usize)> {
        let rest = self.rest();
        let whole = |make: fn(&'s str) -> Token<'s>, length: usize| (make(&rest[..length]), length);
        Some(match first {
            // After a dot comes an index, so `a.0.1` holds no float.
            '0'..='9' => {
                match float_length(rest.as_bytes()).filter(|_| !self.source[..self.at].ends_with('.')) {
                    Some(length) => whole(Token::Float, length),
                    None => whole(Token::Integer, integer_length(rest.as_bytes())),
                }
            }
            '"' | '\'' => {
                let length = string_length(rest.as_bytes())?;
                (Token::String(&rest[1..length - 1]), length)
            }
            _ if is_word(first) => whole(Token::Name, name_length(rest)),
            _ if matches!(rest.get(..2), Some("//" | "**" | "==" | "!=" | ">=" | "<=")) => {
                whole(Token::Operator, 2)
            }
            '+' | '-' | '/' | '*' | '%' | '~' | '>' | '<' | '=' | '.' | ':' | '|' | ',' | ';' | '[' | ']'
            | '(' | ')' | '{' | '}' => whole(Token::Operator, 1),
            _ => return None,
        })
    }

    fn unexpected(&self, found: char) -> Box<Problem> {
        let (found, offset) = (repr::text(&found.to_string()), self.source[..self.at].chars().count());
        Problem::new(format!("unexpected char {found} at {offset}"), self.line)
    }

    fn balance(&self, operator: char, brackets: &mut Vec<char>) -> Parsed<()> {
        match operator {
            '(' => brackets.push(')'),
            '[' => brackets.push(']'),
            '{' => brackets.push('}'),
            ')' | ']' | '}' => match brackets.pop() {
                Some(expected) if expected == operator => {}
                Some(expected) => {
                    return Err(Problem::new(
                        format!("unexpected '{operator}', expected '{expected}'"),
                        self.line,
                    ));
                }
                None => return Err(Problem::new(format!("unexpected '{operator}'"), self.line)),
            },
            _ => {}
        }
        Ok(())
    }
}

fn name_length(text: &str) -> usize {
    let ascii = text.bytes().take_while(|byte| byte.is_ascii_alphanumeric() || *byte == b'_').count();
    if text.as_bytes().get(ascii).is_none_or(u8::is_ascii) {
        return ascii;
    }
    text.find(|c| !is_word(c)).unwrap_or(text.len())
}

fn string_length(text: &[u8]) -> Option<usize> {
    let (quote, mut at) = (*text.first()?, 1);
    loop {
        at += memchr::memchr2(quote, b'\\', text.get(at..)?)?;
        if text[at] == quote {
            return Some(at + 1);
        }
        at += 2;
    }
}

/// Where the digits from `at` on end. Each may have one underscore before it.
fn digits_end(text: &[u8], mut at: usize, radix: u32) -> usize {
    loop {
        let digit = at + usize::from(text.get(at) == Some(&b'_'));
        match text.get(digit) {
            Some(byte) if char::from(*byte).is_digit(radix) => at = digit + 1,
            _ => return at,
        }
    }
}

fn integer_length(text: &[u8]) -> usize {
    if text.first() != Some(&b'0') {
        return digits_end(text, 0, 10);
    }
    let prefixed = text.get(1).and_then(|letter| super::literal::radix_of(*letter));
    let zeros = || {
        let mut at = 1;
        while let [b'0', ..] | [b'_', b'0', ..] = text[at..] {
            at += 1;
        }
        at
    };
    prefixed.map(|radix| digits_end(text, 2, radix)).filter(|end| *end > 2).unwrap_or_else(zeros)
}

fn float_length(text: &[u8]) -> Option<usize> {
    let digits =
        |at: usize| text.get(at).filter(|byte| byte.is_ascii_digit()).map(|_| digits_end(text, at, 10));
    let whole = digits(0)?;
    let fraction = if text.get(whole) == Some(&b'.') { digits(whole + 1) } else { None };
    let at = fraction.unwrap_or(whole);
    let exponent = match text[at..] {
        [b'e' | b'E', b'+' | b'-', ..] => digits(at + 2),
        [b'e' | b'E', ..] => digits(at + 1),
        _ => None,
    };
    exponent.or(fraction)
}
