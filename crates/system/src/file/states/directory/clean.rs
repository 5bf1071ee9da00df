//! What `clean: True` removes from a folder.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use brine_state::Context;
use brine_value::Result;

use crate::file::path::{self, UserPath};
use crate::file::patterns::any_matches;
use crate::file::tree::Entry;

/// The entries that no required `file` state manages and no pattern of `exclude` matches, and
/// that hold nothing of either kind.
pub fn strays<'a>(
    cx: &Context,
    top: &Path,
    entries: &'a [Entry],
    exclude: &[String],
) -> Result<Vec<&'a Path>> {
    let normal_top = path::normalize(top);
    let managed: HashSet<PathBuf> = (cx.required().iter())
        .filter(|low| low.get_str("state").as_deref() == Some("file"))
        .filter_map(|low| low.get("name")?.to::<UserPath>().ok())
        .filter_map(|name| path::normalize(&name).strip_prefix(&normal_top).ok().map(Path::to_owned))
        .collect();
    let relative = |entry: &'a Entry| entry.path.strip_prefix(top).unwrap_or(&entry.path);

    let mut kept: HashSet<&Path> = managed.iter().flat_map(|path| path.ancestors()).collect();
    for path in entries.iter().map(relative) {
        if path.ancestors().any(|folder| managed.contains(folder))
            || any_matches(&path.to_string_lossy(), exclude)?
        {
            kept.extend(path.ancestors());
        }
    }
    Ok(entries
        .iter()
        .filter(|entry| !kept.contains(relative(entry)))
        .map(|entry| entry.path.as_path())
        .collect())
}
