//! `stateful`: a command that says for itself whether it changed anything.

use brine_state::Report;
use brine_text::{json, shell};
use brine_value::{Dict, Error, Result, Value};

/// Rewrites the report of a command by what its output says: a JSON object, or a last line of
/// `name=value` pairs, with `changed` and perhaps `comment` among them.
pub fn interpret(report: &mut Report) -> Result<()> {
    let ran = std::mem::take(&mut report.changes);
    let stdout = ran.get_str("stdout").unwrap_or_default();
    if stdout.is_empty() {
        report.comment = ran.get_str("stderr").unwrap_or_default().to_string();
        return Ok(());
    }
    let (said, shown) = match json::parse(&stdout) {
        Ok(Value::Dict(said)) => (said, ""),
        Ok(_) => return Err(Error::execution("script JSON output must be a JSON object (e.g., {})!")),
        Err(_) => {
            let (before, last) = stdout.trim_end().rsplit_once('\n').unwrap_or(("", &stdout));
            let Some(said) = pairs(last) else {
                report.changes = ran;
                return Err(Error::execution(
                    "Failed parsing script output! Stdout must be JSON or a line of name=value pairs.",
                ));
            };
            (said, before)
        }
    };
    report.comment = said.remove("comment").map(|comment| comment.to_string()).unwrap_or_default();
    let changed = said.get("changed").map_or_else(|| "no".into(), |changed| changed.to_string());
    match changed.to_ascii_lowercase().as_str() {
        "false" | "no" | "0" => {}
        "true" | "yes" | "1" => {
            for (key, value) in ran.entries().iter().filter(|(key, _)| !said.contains(*key)) {
                said.insert(key, value);
            }
            said.insert("stdout", shown);
            report.changes = said;
        }
        _ => return Err(Error::execution(format!("Failed parsing boolean value: {changed}"))),
    }
    Ok(())
}

fn pairs(line: &str) -> Option<Dict> {
    let words = shell::split(line).ok()?;
    words.iter().map(|word| word.split_once('=')).collect()
}
