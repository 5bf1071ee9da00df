//! Filters on text.

use brine_text::wrap::Wrapper;
use brine_text::{methods, pprint};
use brine_value::{Args, Error, ErrorKind, Result, Value};

use super::sequences::length_of;
use super::{flag, given, integer};
use crate::ast::Arithmetic;
use crate::limits::Bounded;
use crate::objects::require;
use crate::text::{as_string, escaped_if, is_markup, is_space, is_word, markup_if, text_of};
use crate::{Context, operators};

/// A filter that is the string method of its name, without arguments.
pub fn by_method(name: &str, value: Value, args: Args) -> Result<Value> {
    args.bind(name, [], [])?;
    methods::call(&as_string(value)?, name, Args::default())
}

pub fn string(_: &mut dyn Context, value: Value, args: Args) -> Result<Value> {
    args.bind("soft_str", [], [])?;
    as_string(value)
}

pub fn pprint(_: &mut dyn Context, value: Value, args: Args) -> Result<Value> {
    args.bind("do_pprint", [], [])?;
    pprint::pformat(&value).map(Value::from)
}

pub fn center(_: &mut dyn Context, value: Value, args: Args) -> Result<Value> {
    let ([], [width]) = args.bind("do_center", [], ["width"])?;
    methods::call(&as_string(value)?, "center", Args::new([integer(width, 80)?]))
}

pub fn trim(_: &mut dyn Context, value: Value, args: Args) -> Result<Value> {
    let ([], [chars]) = args.bind("do_trim", [], ["chars"])?;
    methods::call(&as_string(value)?, "strip", Args::new(chars))
}

pub fn format(_: &mut dyn Context, value: Value, args: Args) -> Result<Value> {
    let values = match (args.positional.is_empty(), args.keywords.is_empty()) {
        (false, false) => {
            return Err(Error::render("can't handle positional and keyword arguments at the same time"));
        }
        (_, true) => Value::tuple(args.positional),
        (_, false) => args.keywords_dict().into(),
    };
    Arithmetic::Remainder.apply(&as_string(value)?, &values)
}

pub fn replace(context: &mut dyn Context, value: Value, args: Args) -> Result<Value> {
    let ([old, new], [count]) = args.bind("do_replace", ["old", "new"], ["count"])?;
    let markup = context.autoescape() && [&value, &old, &new].into_iter().any(is_markup);
    let (text, old, new) = (escaped_if(markup, &value)?, text_of(&old)?, escaped_if(markup, &new)?);
    let args = Args::new([old.into(), new.into(), Value::Int(integer(given(count), -1)?)]);
    let replaced = methods::call(&text.into(), "replace", args)?;
    Ok(markup_if(markup, replaced.to_str().unwrap_or_default()))
}

pub fn title(_: &mut dyn Context, value: Value, args: Args) -> Result<Value> {
    args.bind("do_title", [], [])?;
    let mut out = String::new();
    for word in text_of(&value)?.split_inclusive(|c| is_space(c) || "-({[<".contains(c)) {
        let mut chars = word.chars();
        out.extend(chars.next().into_iter().flat_map(char::to_uppercase));
        out += &chars.as_str().to_lowercase();
    }
    Ok(out.into())
}

pub fn wordcount(_: &mut dyn Context, value: Value, args: Args) -> Result<Value> {
    args.bind("do_wordcount", [], [])?;
    Ok(text_of(&value)?.split(|c| !is_word(c)).filter(|word| !word.is_empty()).count().into())
}

pub fn indent(_: &mut dyn Context, value: Value, args: Args) -> Result<Value> {
    let ([], [width, first, blank]) = args.bind("do_indent", [], ["width", "first", "blank"])?;
    let prefix = match width.unwrap_or(Value::Int(4)) {
        prefix if prefix.as_str().is_some() => prefix,
        width => Arithmetic::Multiply.apply(&" ".into(), &width)?,
    };
    let Some(text) = require(&value)?.as_str() else {
        return Err(Error::type_error(format!(
            "unsupported operand type(s) for +=: '{}' and 'str'",
            value.type_name()
        )));
    };
    let (prefix, first, blank) = (text_of(&prefix)?, flag(first, false)?, flag(blank, false)?);
    let mut out = Bounded::default();
    // The added newline keeps a final one, which splitting would drop.
    for (index, line) in methods::splitlines(&format!("{text}\n"), false).into_iter().enumerate() {
        let indented = if index == 0 { first } else { blank || !line.is_empty() };
        out.push(if index == 0 { "" } else { "\n" })?;
        out.push(if indented { &prefix } else { "" })?;
        out.push(line)?;
    }
    Ok(markup_if(is_markup(&value), out.0))
}

pub fn truncate(_: &mut dyn Context, value: Value, args: Args) -> Result<Value> {
    let ([], [length, killwords, end, leeway]) =
        args.bind("do_truncate", [], ["length", "killwords", "end", "leeway"])?;
    let (length, leeway, end) =
        (integer(length, 255)?, integer(given(leeway), 5)?, end.unwrap_or_else(|| "...".into()));
    let end_length = length_of(&end)? as i64;
    if length < end_length {
        return Err(Error::value_error(format!("expected length >= {end_length}, got {length}")));
    }
    if leeway < 0 {
        return Err(Error::value_error(format!("expected leeway >= 0, got {leeway}")));
    }
    if length_of(&value)? as i64 <= length.saturating_add(leeway) {
        return Ok(value);
    }
    let mut kept = operators::slice(&value, &[Value::None, Value::Int(length - end_length), Value::None])?;
    if !flag(killwords, false)?
        && let Some((whole_words, _)) = kept.as_str().and_then(|text| text.rsplit_once(' '))
    {
        kept = markup_if(is_markup(&value), whole_words);
    }
    Arithmetic::Add.apply(&kept, &end)
}

pub fn wordwrap(context: &mut dyn Context, value: Value, args: Args) -> Result<Value> {
    let ([], [width, long, separator, hyphens]) =
        args.bind("do_wordwrap", [], ["width", "break_long_words", "wrapstring", "break_on_hyphens"])?;
    let no_text = || format!("'{}' object has no attribute 'splitlines'", value.type_name());
    let text = require(&value)?.as_str().ok_or_else(|| Error::new(ErrorKind::Attribute, no_text()))?;
    let mut wrapper = Wrapper::new(integer(width, 79)?)?;
    (wrapper.break_long_words, wrapper.break_on_hyphens) = (flag(long, true)?, flag(hyphens, true)?);
    let separator = given(separator).unwrap_or_else(|| context.newline().into());
    let (separator, mut out) = (text_of(&separator)?, Bounded::default());
    let lines = methods::splitlines(text, false).into_iter().flat_map(|line| wrapper.wrap(line));
    for (index, line) in lines.enumerate() {
        out.push(if index == 0 { "" } else { &separator })?;
        out.push(&line)?;
    }
    Ok(out.0.into())
}
