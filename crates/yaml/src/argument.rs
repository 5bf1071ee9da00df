//! The type of a word on the command line.

use brine_value::Value;

use crate::{Dicts, load};

/// The word as YAML reads it, unless that would lose some of what was typed. Then it stays text.
pub fn argument(word: &str) -> Value {
    typed(word).unwrap_or_else(|| word.into())
}

fn typed(word: &str) -> Option<Value> {
    let trimmed = word.trim();
    let is_grouped_digits = word.contains('_') && trimmed.chars().all(|c| c.is_ascii_digit() || c == '_');
    if matches!(trimmed, "" | "---" | "...")
        || matches!(word, "|" | "!")
        || is_grouped_digits
        || word.contains(['\t', '\r', '\n'])
    {
        return None;
    }
    if word == "None" {
        return Some(Value::None);
    }
    let value = load(word, Dicts::Plain).ok()?;
    let is_faithful = match &value {
        Value::None | Value::Str(_) => !word.contains('#'),
        _ if word.contains('#') => true,
        Value::Dict(_) => word.starts_with('{'),
        Value::List(_) => word.starts_with('['),
        Value::Bytes(_) | Value::Set(_) => false,
        _ => true,
    };
    is_faithful.then_some(value)
}
