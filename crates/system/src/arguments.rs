//! Ways of reading arguments that several subjects share.

use brine_state::Report;
use brine_value::{Dict, Value};

/// Salt accepts any keyword in these places, and trees pass some that mean nothing. They cannot
/// fail, so they are logged.
pub fn warn_of_unused(function: &str, keywords: &Dict) {
    for (name, value) in keywords.entries().iter() {
        let name = name.to_string();
        if !value.is_none() && !name.starts_with("__") && !name.starts_with("win_") {
            tracing::warn!("{function} has no argument '{name}', so it has no effect");
        }
    }
}

/// Optional text, for which trees write `''` to give none.
pub fn given(text: &Option<String>) -> Option<&str> {
    text.as_deref().filter(|text| !text.is_empty())
}

/// `defaults` with `context` over it, one level deep.
pub fn template_context(defaults: Option<&Dict>, context: Option<&Dict>) -> Dict {
    let merged = Dict::new();
    [defaults, context].into_iter().flatten().for_each(|layer| merged.update(layer));
    merged
}

/// Whether an argument that should be a dictionary is something else, and not just empty.
pub fn is_not_a_dict(value: &Value) -> bool {
    value.is_truthy() && value.as_dict().is_none()
}

/// The items of a list as text, or any other value as one text.
pub fn texts(value: &Value) -> Vec<String> {
    match value.as_sequence() {
        Some(items) => items.iter().map(Value::to_string).collect(),
        None => vec![value.to_string()],
    }
}

/// A list, or text with commas between its items.
pub fn comma_separated(value: &Value) -> Vec<String> {
    match value {
        Value::None => Vec::new(),
        Value::List(_) | Value::Tuple(_) => texts(value),
        _ => value.to_string().split(',').map(|item| item.trim().to_owned()).collect(),
    }
}

/// A report of one change.
pub fn changed(result: Option<bool>, comment: String, key: &str, value: impl Into<Value>) -> Report {
    let report = Report::new(result, comment);
    report.changes.insert(key, value);
    report
}
