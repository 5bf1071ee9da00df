//! The methods that cut text apart or trim it.

use brine_value::{Error, Result, Value};

use super::text::{Method, Text};
use super::{Call, integer_or};
use crate::flavor::Flavor;

pub(super) fn method(name: &str) -> Option<Method> {
    Some(match name {
        "split" | "rsplit" => split,
        "strip" | "lstrip" | "rstrip" => strip,
        "partition" | "rpartition" => partition,
        "splitlines" => |this, call| {
            let [keep_ends] = call.named(["keepends"])?;
            let is_break =
                if this.flavor == Flavor::Bytes { |c| matches!(c, '\n' | '\r') } else { is_line_break };
            Ok(list(this, lines(&this.text, integer_or(keep_ends, 0)? != 0, is_break)))
        },
        _ => return None,
    })
}

fn list(this: &Text, parts: Vec<&str>) -> Value {
    Value::List(parts.into_iter().map(|part| this.flavor.value(part)).collect())
}

fn split(this: &Text, call: Call) -> Result<Value> {
    let backwards = call.name == "rsplit";
    let [separator, limit] = call.named(["sep", "maxsplit"])?;
    let most = usize::try_from(integer_or(limit, -1)?).map_or(usize::MAX, |limit| limit.saturating_add(1));
    let mut parts = match separator.filter(|separator| !separator.is_none()) {
        None => words(this, most, backwards),
        Some(value) if this.flavor != Flavor::Bytes && value.check_defined()?.as_str().is_none() => {
            return Err(Error::type_error(format!("must be str or None, not {}", value.type_name())));
        }
        Some(value) => match &*separator_of(this, &value)? {
            separator if backwards => this.text.rsplitn(most, separator).collect(),
            separator => this.text.splitn(most, separator).collect(),
        },
    };
    if backwards {
        parts.reverse();
    }
    Ok(list(this, parts))
}

fn separator_of<'v>(this: &Text, value: &'v Value) -> Result<std::borrow::Cow<'v, str>> {
    let separator = this.argument(value, "")?;
    if separator.is_empty() { Err(Error::value_error("empty separator")) } else { Ok(separator) }
}

/// Splits at runs of white space into at most `most` parts, in the order they are met.
fn words<'a>(this: &'a Text, most: usize, backwards: bool) -> Vec<&'a str> {
    let is_space = |c| this.flavor.is_space(c);
    let (mut words, mut rest) = (Vec::new(), &*this.text);
    loop {
        rest = if backwards { rest.trim_end_matches(is_space) } else { rest.trim_start_matches(is_space) };
        let cut = match backwards {
            _ if rest.is_empty() => return words,
            _ if words.len() + 1 == most => None,
            true => rest.rsplit_once(is_space).map(|(rest, word)| (word, rest)),
            false => rest.split_once(is_space),
        };
        let word;
        (word, rest) = cut.unwrap_or((rest, ""));
        words.push(word);
    }
}

fn strip(this: &Text, call: Call) -> Result<Value> {
    let name = call.name;
    let ([], [chars]) = call.take()?;
    let chars = chars.unwrap_or_default();
    let listed = this.flavor.read(chars.check_defined()?);
    if listed.is_none() && !chars.is_none() {
        return Err(Error::type_error(format!("{name} arg must be None or str")));
    }
    let unwanted = |c| listed.as_ref().map_or_else(|| this.flavor.is_space(c), |listed| listed.contains(c));
    Ok(this.flavor.value(match name {
        "lstrip" => this.text.trim_start_matches(unwanted),
        "rstrip" => this.text.trim_end_matches(unwanted),
        _ => this.text.trim_matches(unwanted),
    }))
}

fn partition(this: &Text, call: Call) -> Result<Value> {
    let (backwards, value) = (call.name == "rpartition", call.one()?);
    let (text, separator) = (&*this.text, &*separator_of(this, &value)?);
    let parts = match if backwards { text.rsplit_once(separator) } else { text.split_once(separator) } {
        Some((before, after)) => [before, separator, after],
        None if backwards => ["", "", text],
        None => [text, "", ""],
    };
    Ok(Value::tuple(parts.map(|part| this.flavor.value(part))))
}

/// Python's `str.splitlines`.
pub fn splitlines(text: &str, keep_ends: bool) -> Vec<&str> {
    lines(text, keep_ends, is_line_break)
}

fn is_line_break(c: char) -> bool {
    matches!(c, '\n'..='\r' | '\x1c'..='\x1e' | '\u{85}' | '\u{2028}' | '\u{2029}')
}

fn lines(mut rest: &str, keep_ends: bool, is_break: impl Fn(char) -> bool + Copy) -> Vec<&str> {
    let mut lines = Vec::new();
    while let Some((at, mark)) = rest.match_indices(is_break).next() {
        let end = at + if rest[at..].starts_with("\r\n") { 2 } else { mark.len() };
        lines.push(&rest[..if keep_ends { end } else { at }]);
        rest = &rest[end..];
    }
    lines.extend(Some(rest).filter(|rest| !rest.is_empty()));
    lines
}
