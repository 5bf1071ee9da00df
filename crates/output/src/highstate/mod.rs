//! The `highstate` outputter: a report of each minion's state run.

mod entry;
mod summary;

use brine_config::opt;
use brine_value::{Dict, Value};
use entry::Entry;
use summary::Summary;

use crate::Settings;
use crate::palette::Colour;

/// Orchestrations hold reports within reports, but never this many.
const DEEPEST: usize = 16;

/// `None` if the data is not `{minion: result}`.
pub fn render(data: &Value, settings: &Settings) -> Option<String> {
    render_at(data, 1, settings)
}

fn render_at(data: &Value, depth: usize, settings: &Settings) -> Option<String> {
    let hosts = unwrapped(data).as_dict()?.entries();
    let reports =
        hosts.iter().map(|(host, result)| Some(report(&host.to_string(), result, depth, settings)?.text));
    Some(reports.collect::<Option<Vec<_>>>()?.join("\n"))
}

/// An orchestration's reports, out of what a runner, a state or the job store has put around them.
fn unwrapped(data: &Value) -> Value {
    let of_runner = |result: Value| result.get("outputter").and(result.get("data"));
    let stored = || data.as_dict().filter(|one| one.len() == 1)?.entries().values().next()?.get("return");
    let found =
        of_runner(data.clone()).or_else(|| of_runner(data.get("return")?)).or_else(|| of_runner(stored()?));
    found.unwrap_or_else(|| data.clone())
}

struct HostReport {
    text: String,
    changed: bool,
}

fn report(host: &str, result: &Value, depth: usize, settings: &Settings) -> Option<HostReport> {
    let paint = |colour, text: String| settings.palette.paint(colour, settings.tame(&text));
    let (colour, mut lines, changed) = match result {
        _ if depth > DEEPEST => return None,
        Value::Dict(states) => states_report(host, states, depth, settings)?,
        Value::List(errors) => {
            let heading = format!("    {}", paint(Colour::LightRed, "Data failed to compile:".into()));
            let errors = errors.items();
            let each = errors.iter().map(|error| paint(Colour::LightRed, format!("----------\n    {error}")));
            (Colour::LightRed, [heading].into_iter().chain(each).collect(), false)
        }
        Value::None => (Colour::Green, Vec::new(), false),
        other => {
            let text = other.to_string();
            (
                Colour::Cyan,
                text.lines().map(|line| paint(Colour::Green, format!("    {line}"))).collect(),
                true,
            )
        }
    };
    lines.insert(0, paint(colour, format!("{host}:")));
    Some(HostReport { text: lines.join("\n"), changed })
}

/// The host's colour, the lines of its report, and whether anything changed.
fn states_report(
    host: &str,
    states: &Dict,
    depth: usize,
    settings: &Settings,
) -> Option<(Colour, Vec<String>, bool)> {
    let entries =
        states.entries().iter().map(|(tag, state)| Entry::new(tag, state)).collect::<Option<Vec<_>>>();
    let mut entries = entries?;
    entries.sort_by_key(Entry::run_number);
    if settings.options.get(opt::STATE_COMPRESS_IDS) {
        entries = entry::compress(entries);
    }
    let shows_unchanged =
        settings.options.get(opt::STATE_VERBOSE) && !settings.options.get(opt::STATE_OUTPUT_DIFF);
    let (mut colour, mut lines, mut summary) = (Colour::Green, Vec::new(), Summary::default());
    for entry in &entries {
        let changes = entry.changes(depth, settings);
        summary.count(entry, changes.count);
        if !shows_unchanged && entry.result == Some(true) && changes.count == 0 {
            continue;
        }
        if entry.result != Some(true) {
            colour = entry.colour(&changes);
        }
        summary.warnings += usize::from(entry.show(&changes, settings, &mut lines));
    }
    summary.show(host, settings, &mut lines);
    Some((colour, lines, summary.changed > 0))
}
