//! Ways of reading arguments that several subjects share.

use std::sync::OnceLock;

use brine_config::opt;
use brine_job::Job;
use brine_state::{Report, StateFunction};
use brine_value::{Dict, Value};

/// Salt accepts any keyword in these places, and trees pass some that mean nothing. They cannot
/// fail, so they are logged.
pub fn warn_of_unused(function: &str, keywords: &Dict) {
    for (name, value) in keywords.entries().iter() {
        let name = name.to_string();
        if !value.is_none() && !name.starts_with("__") && !name.starts_with("win_") && name != "beacon_data" {
            let near = StateFunction::find(function).and_then(|state| state.nearest_argument(&name));
            let hint = near.map(|near| format!(". Did you mean '{near}'?")).unwrap_or_default();
            tracing::warn!("{function} has no argument '{name}', so it has no effect{hint}");
        }
    }
}

/// Which of `known` the option `providers`, or a state's `provider`, puts in the place of `module`.
/// Salt passes over a name that it has no module for, and old trees have such names.
pub fn chosen_provider(job: &Job, module: &str, known: &[&'static str]) -> Option<&'static str> {
    #[derive(Default)]
    struct Warned(OnceLock<()>);
    let name = job.options().get(opt::PROVIDERS).get(module)?;
    let chosen = known.iter().copied().find(|known| name == *known);
    if chosen.is_none() && job.context::<Warned>().0.set(()).is_ok() {
        tracing::warn!(
            "'{name}' is not a provider of {module} ({}), so the usual one is used",
            known.join(", ")
        );
    }
    chosen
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
