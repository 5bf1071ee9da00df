//! Regular expressions and wildcards.

use brine_jinja::Context;
use brine_text::fnmatch;
use brine_text::regex::{self, Flags, Match, Regex};
use brine_value::{Args, ErrorKind, Result, Str, Value};

use crate::argument::Text;

filters! {
    "regex_search" => search(rgx; ignorecase = false, multiline = false),
    "regex_match" => match_start(rgx; ignorecase = false, multiline = false),
    "regex_replace" => replace(rgx, val; ignorecase = false, multiline = false),
    "regex_escape" => escape(),
    "check_whitelist_blacklist" => is_allowed(; whitelist = (), blacklist = ()),
}

fn compile(pattern: &str, ignore_case: bool, multiline: bool) -> Result<Regex> {
    Regex::new(pattern, Flags::IGNORECASE.when(ignore_case) | Flags::MULTILINE.when(multiline))
}

/// The groups, or the whole match if the pattern has none.
fn groups(found: Match) -> Value {
    let groups: Vec<_> = found.groups().map(Value::from).collect();
    if groups.is_empty() { Value::tuple([found.text().into()]) } else { Value::tuple(groups) }
}

fn search(text: Text, pattern: Text, ignore_case: bool, multiline: bool) -> Result<Option<Value>> {
    Ok(compile(&pattern, ignore_case, multiline)?.search(&text)?.map(groups))
}

fn match_start(text: Text, pattern: Text, ignore_case: bool, multiline: bool) -> Result<Option<Value>> {
    Ok(compile(&pattern, ignore_case, multiline)?.match_start(&text)?.map(groups))
}

pub(crate) fn is_match(context: &mut dyn Context, value: Value, args: Args) -> Result<bool> {
    let filter: brine_jinja::Filter =
        filter!("match", match_start, (rgx; ignorecase = false, multiline = false));
    Ok(!filter(context, value, args)?.is_none())
}

fn replace(text: Text, pattern: Text, template: Text, ignore_case: bool, multiline: bool) -> Result<String> {
    compile(&pattern, ignore_case, multiline)?.sub(&template, &text, 0)
}

fn escape(text: Text) -> Result<String> {
    Ok(regex::escape::<str>(&text))
}

fn is_allowed(value: Value, whitelist: Value, blacklist: Value) -> Result<bool> {
    let is_listed = |list: &Value| -> Result<bool> {
        let Some(text) = value.check_defined()?.as_str() else { return Ok(false) };
        for expression in list.to::<Vec<Str>>()? {
            if matches_either_way(text, &expression)? {
                return Ok(true);
            }
        }
        Ok(false)
    };
    Ok(!(blacklist.to::<bool>()? && is_listed(&blacklist)?)
        && (!whitelist.to::<bool>()? || is_listed(&whitelist)?))
}

/// As a wildcard or, if it is one, as a regular expression.
fn matches_either_way(text: &str, expression: &str) -> Result<bool> {
    if fnmatch::matches(text, expression) {
        return Ok(true);
    }
    match Regex::new(&format!(r"\A{expression}\Z"), Flags::NONE) {
        Ok(regex) => Ok(regex.match_start(text)?.is_some()),
        Err(error) if error.kind == ErrorKind::Limit => Err(error),
        Err(_) => Ok(false),
    }
}
