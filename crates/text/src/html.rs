//! Escaping as `markupsafe` does it.

use brine_value::{Str, Value};

use crate::unicode::is_space;

/// The text of `value`, escaped unless it is `Markup` already.
pub fn escape(value: &Value) -> Str {
    match value {
        Value::Markup(text) => text.clone(),
        Value::Str(text) => escape_text(text).into(),
        other => escape_text(&other.to_string()).into(),
    }
}

pub fn escape_text(text: &str) -> String {
    let mut out = String::with_capacity(text.len());
    for c in text.chars() {
        match c {
            '&' => out += "&amp;",
            '<' => out += "&lt;",
            '>' => out += "&gt;",
            '\'' => out += "&#39;",
            '"' => out += "&#34;",
            _ => out.push(c),
        }
    }
    out
}

/// Replaces character references such as `&amp;` and `&#34;`.
pub fn unescape(text: &str) -> String {
    html_escape::decode_html_entities(text).into_owned()
}

/// Removes tags and comments, turns each run of white space into one space, and unescapes.
pub fn strip_tags(mut text: &str) -> String {
    let mut kept = String::new();
    while let Some((before, tag)) = text.split_once('<') {
        let end = tag.strip_prefix("!--").map_or_else(|| tag.split_once('>'), |body| body.split_once("-->"));
        let Some((_, after)) = end else { break };
        kept += before;
        text = after;
    }
    kept += text;
    unescape(&kept.split(is_space).filter(|word| !word.is_empty()).collect::<Vec<_>>().join(" "))
}
