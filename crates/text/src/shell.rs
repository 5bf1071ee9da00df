//! Splitting and quoting command lines as Python's `shlex` does.

use std::borrow::Cow;
use std::str::Chars;

use brine_value::{Error, Result};

/// Python's `shlex.split`. A `#` starts no comment, and an escaped newline stays.
pub fn split(line: &str) -> Result<Vec<String>> {
    let (mut words, mut word) = (Vec::new(), None::<String>);
    let mut chars = line.chars();
    while let Some(c) = chars.next() {
        match c {
            ' ' | '\t' | '\r' | '\n' => words.extend(word.take()),
            '\'' | '"' => read_quoted(&mut chars, c, word.get_or_insert_default())?,
            '\\' => word.get_or_insert_default().push(read_escaped(&mut chars)?),
            _ => word.get_or_insert_default().push(c),
        }
    }
    words.extend(word);
    Ok(words)
}

fn read_escaped(chars: &mut Chars) -> Result<char> {
    chars.next().ok_or_else(|| Error::value_error("No escaped character"))
}

fn read_quoted(chars: &mut Chars, quote: char, word: &mut String) -> Result<()> {
    loop {
        match chars.next().ok_or_else(|| Error::value_error("No closing quotation"))? {
            c if c == quote => return Ok(()),
            '\\' if quote == '"' => match read_escaped(chars)? {
                c @ ('"' | '\\') => word.push(c),
                c => word.extend(['\\', c]),
            },
            c => word.push(c),
        }
    }
}

/// Python's `shlex.quote`: text that a POSIX shell reads as this one word.
pub fn quote(word: &str) -> Cow<'_, str> {
    let is_safe = |byte: u8| byte.is_ascii_alphanumeric() || b"_@%+=:,./-".contains(&byte);
    if !word.is_empty() && word.bytes().all(is_safe) {
        return word.into();
    }
    format!("'{}'", word.replace('\'', r#"'"'"'"#)).into()
}

/// Python's `shlex.join`.
pub fn join(words: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    words.into_iter().map(|word| quote(word.as_ref()).into_owned()).collect::<Vec<_>>().join(" ")
}
