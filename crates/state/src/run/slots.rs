//! Slots: arguments of the form `__slot__:salt:module.function(a, b=c).key ~ suffix`, which are
//! worked out just before the state is called.

use brine_job::Job;
use brine_value::{Args, Dict, Result, Value, path};

const MARKER: &str = "__slot__:";

/// Replaces each slot that is an argument, an item of one, or a value in such an item.
/// Returns whether there were any.
pub(super) fn fill(job: &Job, args: &mut Args) -> Result<bool> {
    let mut filler = Filler { job, has_filled: false };
    for argument in args.positional.iter_mut().chain(args.keywords.iter_mut().map(|(_, value)| value)) {
        match argument {
            Value::List(list) => {
                let mut items = list.to_vec();
                items.iter_mut().try_for_each(|item| filler.item(item))?;
                list.edit(|old| *old = items);
            }
            other => filler.item(other)?,
        }
    }
    Ok(filler.has_filled)
}

struct Filler<'a> {
    job: &'a Job,
    has_filled: bool,
}

impl Filler<'_> {
    fn item(&mut self, item: &mut Value) -> Result<()> {
        if let Value::Dict(dict) = item {
            return self.values(dict);
        }
        if let Some(filled) = self.evaluate(item)? {
            *item = filled;
        }
        Ok(())
    }

    fn values(&mut self, dict: &Dict) -> Result<()> {
        for (key, value) in dict.entries().iter() {
            if let Some(filled) = self.evaluate(value)? {
                dict.insert(key, filled);
            }
        }
        Ok(())
    }

    /// `None` for what is no slot. As in Salt, a malformed one stays the text that it is.
    fn evaluate(&mut self, value: &Value) -> Result<Option<Value>> {
        let Some(text) = value.as_str().and_then(|text| text.strip_prefix(MARKER)) else { return Ok(None) };
        let slot = text.strip_prefix("salt:").and_then(Slot::parse);
        let Some(slot) = slot.filter(|slot| self.job.function(slot.function).is_some()) else {
            tracing::warn!(
                "A slot is malformed or names no function. The form is {MARKER}salt:module.function(...)"
            );
            return Ok(None);
        };
        self.has_filled = true;
        let mut answer = self.job.call(slot.function, slot.args)?;
        if let Some(keys) = slot.keys {
            answer = path::get(&answer, keys, ".").unwrap_or_default();
        }
        match (slot.suffix, answer.as_str()) {
            (Some(suffix), Some(text)) => answer = format!("{text}{suffix}").into(),
            (Some(_), None) => {
                tracing::error!("A slot can only append to text, not to a {}", answer.type_name())
            }
            (None, _) => {}
        }
        Ok(Some(answer))
    }
}

struct Slot<'a> {
    function: &'a str,
    /// Every argument is text.
    args: Args,
    keys: Option<&'a str>,
    suffix: Option<&'a str>,
}

impl<'a> Slot<'a> {
    fn parse(text: &'a str) -> Option<Self> {
        let (function, rest) = text.split_once('(')?;
        let (args, rest) = arguments(rest)?;
        let (keys, suffix) =
            rest.split_once('~').map_or((rest, None), |(keys, suffix)| (keys, Some(suffix.trim())));
        let unquoted = |text: &'a str| {
            ['"', '\'']
                .into_iter()
                .find_map(|quote| text.strip_prefix(quote)?.strip_suffix(quote))
                .unwrap_or(text)
        };
        let keys = keys.split_once('.').map(|(_, keys)| keys.trim());
        Some(Self { function: function.trim(), args, keys, suffix: suffix.map(unquoted) })
    }
}

/// Reads up to the closing parenthesis, and returns what follows it. Unquoted spaces are dropped.
fn arguments(text: &str) -> Option<(Args, &str)> {
    let mut args = Args::default();
    let (mut word, mut key) = (None::<String>, None::<String>);
    let (mut quote, mut depth) = (None, 0_usize);
    let mut chars = text.chars();
    loop {
        let c = chars.next()?;
        match (c, quote) {
            ('\\', _) => {
                let escaped = chars.next()?;
                let is_literal = quote.is_some_and(|quote| escaped != quote && escaped != '\\');
                word.get_or_insert_default().extend(is_literal.then_some('\\').into_iter().chain([escaped]));
            }
            (_, Some(open)) if c == open => quote = None,
            (_, Some(_)) => word.get_or_insert_default().push(c),
            ('"' | '\'', None) => {
                quote = Some(c);
                word.get_or_insert_default();
            }
            (',' | ')', None) if depth == 0 => {
                match (key.take(), word.take()) {
                    (Some(key), value) => args = args.with(&key, value.unwrap_or_default()),
                    (None, value) => args.positional.extend(value.map(Value::from)),
                }
                if c == ')' {
                    return Some((args, chars.as_str()));
                }
            }
            ('=', None) if depth == 0 && key.is_none() => key = word.take(),
            _ if c.is_whitespace() => {}
            _ => {
                depth =
                    (depth + usize::from("[{(".contains(c))).checked_sub(usize::from("]})".contains(c)))?;
                word.get_or_insert_default().push(c);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_slot_has_arguments_keys_and_a_suffix() {
        let slot = Slot::parse(r#"user.info("a, b", [1, 2], k = 'it\'s').home.x ~ "/etc""#).unwrap();
        assert_eq!(slot.function, "user.info");
        assert_eq!(Value::from(slot.args.positional.clone()).repr(), "['a, b', '[1,2]']");
        assert_eq!(Value::from(slot.args.keywords_dict()).repr(), r#"{'k': "it's"}"#);
        assert_eq!((slot.keys, slot.suffix), (Some("home.x"), Some("/etc")));
    }

    #[test]
    fn an_unbalanced_slot_is_not_one() {
        for text in ["f", "f(", "f('a)", "f(a])", "f(\\"] {
            assert!(Slot::parse(text).is_none(), "{text}");
        }
    }
}
