//! `state.event`: watching an event bus.

use std::path::PathBuf;
use std::time::Duration;

use brine_config::opt;
use brine_macros::runner;
use brine_text::regex::{Flags, Regex};
use brine_text::{fnmatch, json};
use brine_value::{Error, Result, dict};

use super::Master;
use crate::bus::listen;

/// Prints each event whose tag matches `tagmatch`, a glob or a regular expression, as its tag, a tab
/// and JSON. It ends after `count` of them, or never. `quiet` only waits; `pretty` indents.
#[runner("state.event", example = "'salt/job/*/ret/*' count=1")]
fn event(
    master: &Master,
    #[default("*")] tagmatch: String,
    #[default(-1)] mut count: i64,
    #[default(false)] quiet: bool,
    sock_dir: Option<PathBuf>,
    #[default(false)] pretty: bool,
    #[default("master")] node: String,
) -> Result<()> {
    if node != "master" {
        return Err(Error::invocation(
            "node must be 'master'; watch a minion's bus with salt-call state.event",
        ));
    }
    let options = master.options.with(
        &dict! { opt::SOCK_DIR.name => sock_dir.unwrap_or_else(|| master.options.get(opt::SOCK_DIR)) },
    )?;
    let pattern = Regex::new(&tagmatch, Flags::NONE).ok();
    let matches = |tag: &str| {
        fnmatch::matches(tag, &tagmatch)
            || pattern.as_ref().is_some_and(|pattern| matches!(pattern.full_match(tag), Ok(Some(_))))
    };
    let layout = if pretty { json::Style::indented(4) } else { json::Style::default() };
    let style = json::Style { sort_keys: pretty, repr_unknown: true, ensure_ascii: false, ..layout };
    let mut listener = listen(&options)?;
    loop {
        let Ok(Some(event)) = listener.next(None) else {
            // The master is restarting, or dropped this listener for falling behind.
            tracing::warn!("The event bus was closed; events are missed until it is back");
            let again = || listen(&options).inspect_err(|_| std::thread::sleep(Duration::from_millis(250)));
            listener = std::iter::repeat_with(again).find_map(Result::ok).unwrap_or(listener);
            continue;
        };
        let Some(data) = matches(event.tag()).then(|| event.data().ok()).flatten() else { continue };
        if !quiet {
            (master.print)(&format!("{}\t{}", event.tag(), json::dump(&data, &style)?))?;
        }
        count -= i64::from(count > 0);
        if count == 0 {
            return Ok(());
        }
    }
}
