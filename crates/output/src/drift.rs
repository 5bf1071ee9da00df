//! The report of `brine drift`.

use brine_value::{Dict, Value};

use crate::palette::Colour;
use crate::{Settings, nested};

/// The JSON form names every host.
const MOST_NAMED: usize = 12;

/// `None` if the data is no such report.
pub fn render(report: &Value, settings: &Settings) -> Option<String> {
    let mut blocks = Vec::new();
    for group in report.get("groups")?.to::<Vec<Dict>>().ok()? {
        blocks.push(show_group(&group, settings)?);
    }
    let summary = report.get("summary")?;
    let [targeted, in_sync, drifted, failed, silent] = ["targeted", "in_sync", "drifted", "failed", "silent"]
        .map(|name| summary.get(name).unwrap_or_default());
    blocks.push(format!(
        "{targeted} targeted: {in_sync} in sync, {drifted} drifted, {failed} failed, {silent} silent"
    ));
    Some(blocks.join("\n\n"))
}

fn show_group(group: &Dict, settings: &Settings) -> Option<String> {
    let paint = |colour, text: String| settings.palette.paint(colour, settings.tame(&text));
    let indented = |text: &str, margin: usize| {
        text.lines().map(|line| format!("{:margin$}{}", "", settings.tame(line))).collect::<Vec<_>>()
    };
    let (hosts, states): (Vec<String>, Vec<Dict>) =
        (group.get("hosts")?.to().ok()?, group.get("states")?.to().ok()?);
    let (colour, verdict) = match &*group.get_str("status")? {
        "drifted" => (Colour::LightYellow, format!("would change {}", counted(states.len(), "state"))),
        "failed" => (Colour::Red, "would fail".to_owned()),
        "silent" => (Colour::Red, "did not answer".to_owned()),
        _ => (Colour::Green, "in sync".to_owned()),
    };
    let more = hosts.len().checked_sub(MOST_NAMED + 1).map(|more| format!(" and {} more", more + 1));
    let named = hosts[..hosts.len().min(MOST_NAMED)].join(", ") + &more.unwrap_or_default();
    let mut lines = vec![paint(colour, format!("{} {verdict}: {named}", counted(hosts.len(), "host")))];
    for state in states {
        let [id, function, name, sls, result, comment, changes] =
            ["id", "function", "name", "sls", "result", "comment", "changes"]
                .map(|key| state.get(key).unwrap_or_default());
        let (colour, sign) =
            if result.as_bool() == Some(false) { (Colour::Red, '!') } else { (Colour::Cyan, '~') };
        let place = if sls.is_none() { id.to_string() } else { format!("{sls}: {id}") };
        lines.push(paint(colour, format!("  {sign} {function} {name} ({place})")));
        lines.extend(indented(&comment.to_string(), 6));
        if changes.is_truthy() {
            lines.push(nested::render(&changes, 6, false, settings));
        }
    }
    for error in group.get("errors")?.to::<Vec<String>>().ok()? {
        lines.extend(indented(&error, 4));
    }
    Some(lines.join("\n"))
}

fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}
