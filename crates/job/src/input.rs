//! Arguments as users type them, and as a job carries them.

use brine_value::{Args, Dict, Error, Result, Value};

use crate::Signature;

const KEYWORD_MARK: &str = "__kwarg__";

/// Types each word as YAML and takes `name=value` words as keywords. The values of the keywords in
/// `no_parse` stay text.
pub fn parse(words: &[impl AsRef<str>], no_parse: &[String]) -> Args {
    words.iter().map(AsRef::as_ref).fold(Args::default(), |mut args, word| match split_keyword(word) {
        Some((name, text)) if no_parse.iter().any(|kept| kept == name) => args.with(name, text),
        Some((name, text)) => args.with(name, brine_yaml::argument(text)),
        None => {
            args.positional.push(match brine_yaml::argument(word) {
                // Twenty digits are a job id, which is text everywhere else.
                Value::BigInt(number) if word.len() == 20 => number.to_string().into(),
                value => value,
            });
            args
        }
    })
}

/// The `arg` list of a published job: keywords go last, in a marked dict.
pub fn to_published(args: &Args) -> Vec<Value> {
    let mut list = args.positional.clone();
    if !args.keywords.is_empty() {
        let keywords = Dict::from_iter([(KEYWORD_MARK, true)]);
        keywords.update(&args.keywords_dict());
        list.push(keywords.into());
    }
    list
}

/// Reads the `arg` list of a published job. Clients other than `salt` also send `name=value` text.
pub fn from_published(list: &[Value]) -> Args {
    list.iter().fold(Args::default(), |mut args, item| match (item, item.as_str().and_then(split_keyword)) {
        (_, Some((name, text))) => args.with(name, brine_yaml::argument(text)),
        (Value::Dict(keywords), _) if keywords.get(KEYWORD_MARK) == Some(true.into()) => {
            let mut args = args.with_all(keywords);
            args.take(KEYWORD_MARK);
            args
        }
        _ => {
            args.positional.push(item.clone());
            args
        }
    })
}

/// `name=value`, but not `a == b`, nor text that runs over several lines.
fn split_keyword(word: &str) -> Option<(&str, &str)> {
    let (name, text) = word.strip_suffix('\n').unwrap_or(word).split_once('=')?;
    let is_name = name.starts_with(|c: char| c.is_alphabetic() || c == '_')
        && name.chars().all(|c| c.is_alphanumeric() || matches!(c, '_' | '.' | '-'));
    (is_name && !text.starts_with('=') && !text.contains('\n')).then_some((name, text))
}

/// Refuses keywords that the function does not have, all at once and in the words that Salt has
/// for a user's own call.
pub fn check_keywords(signature: &Signature, args: &Args) -> Result<()> {
    let unknown: Vec<_> = args.keywords.iter().filter(|(name, _)| !signature.declares(name)).collect();
    if unknown.is_empty() || signature.takes_any_keyword() {
        return Ok(());
    }
    let listed: Vec<_> = unknown.iter().map(|(name, value)| format!("{name}={value}")).collect();
    let hints: String = unknown.iter().map(|(name, _)| signature.suggestion(name)).collect();
    let message = format!("The following keyword arguments are not valid: {}", listed.join(", "));
    Err(Error::invocation(format!("{message}\n{}", hints.trim()).trim_end()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_name_and_one_line_make_a_keyword() {
        assert_eq!(split_keyword("a.b-c=1=2"), Some(("a.b-c", "1=2")));
        assert_eq!(split_keyword("a="), Some(("a", "")));
        for word in ["a==b", "1a=b", "a b=c", "=a", "a=b\nc"] {
            assert_eq!(split_keyword(word), None, "{word}");
        }
    }

    #[test]
    fn arguments_survive_publishing() {
        let args = parse(&["20261225070000123456", "7", "port=80", "pin=007"], &["pin".to_owned()]);
        let list = to_published(&args);
        assert_eq!(
            Value::from(list.clone()).repr(),
            "['20261225070000123456', 7, {'__kwarg__': True, 'port': 80, 'pin': '007'}]"
        );
        let back = from_published(&list);
        assert_eq!((back.positional, back.keywords), (args.positional, args.keywords));
    }
}
