//! What `clean: True` removes from a folder.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use brine_state::Context;
use brine_value::{Dict, Result};

use crate::file::path::{self, UserPath};
use crate::file::patterns::any_matches;
use crate::file::states::recurse;
use crate::file::tree::Entry;

/// The `file` states whose name is not something that they keep in place.
const NOT_KEEPING: [&str; 6] = ["absent", "accumulated", "exists", "missing", "pruned", "tidied"];

/// What a state keeps in place.
fn managed_path(low: &Dict, is_required: bool) -> Option<PathBuf> {
    let key = match (&*low.get_str("state")?, &*low.get_str("fun")?) {
        ("file", function) if is_required || !NOT_KEEPING.contains(&function) => "name",
        ("git", "latest" | "cloned" | "detached") => "target",
        ("archive" | "git" | "ini" | "virtualenv" | "x509" | "ssh_pki", _) | ("mount", "mounted") => "name",
        ("pkgrepo", "managed") => "file",
        ("sysctl", "present") => "config",
        ("ssh_auth" | "ssh_known_hosts", _) => {
            return crate::ssh::file_of(low).map(|file| path::normalize(&file));
        }
        _ => return None,
    };
    Some(path::normalize(&low.get(key)?.to::<UserPath>().ok()?))
}

/// Whether a state fills its folder with files that it does not name.
fn fills_its_folder(low: &Dict) -> bool {
    matches!(low.get_str("state").as_deref(), Some("archive" | "git" | "virtualenv"))
}

/// The files, links and filled folders below `top` that other states manage, relative to it.
pub fn files_of_others(cx: &Context, top: &Path) -> Vec<PathBuf> {
    let (normal_top, mut claims) = (path::normalize(top), Claims::default());
    cx.others().for_each(|low| claims.add(cx, &normal_top, low, false));
    let is_file = |path: &PathBuf| top.join(path).symlink_metadata().is_ok_and(|there| !there.is_dir());
    let files = claims.with_contents.into_iter().chain(claims.alone).filter(is_file);
    let filled = cx.others().filter(|low| fills_its_folder(low)).filter_map(|low| managed_path(low, false));
    let filled = filled.filter_map(|folder| Some(folder.strip_prefix(&normal_top).ok()?.to_owned()));
    files.chain(filled).collect()
}

/// Paths, relative to the folder, that other states manage.
#[derive(Default)]
struct Claims {
    with_contents: HashSet<PathBuf>,
    alone: Vec<PathBuf>,
}

impl Claims {
    fn add(&mut self, cx: &Context, top: &Path, low: &Dict, is_required: bool) {
        let (Some(module), Some(function)) = (low.get_str("state"), low.get_str("fun")) else { return };
        let Some(name) = managed_path(low, is_required) else { return };
        let relative = |path: &Path| path.strip_prefix(top).ok().map(Path::to_owned);
        if &*function == "recurse"
            && (name.starts_with(top) || top.starts_with(&name))
            && let Ok(copied) = recurse::paths_of(cx.job(), low)
        {
            self.alone.extend(copied.iter().filter_map(|path| relative(&name.join(path))));
        } else if name != top || fills_its_folder(low) || (is_required && &*module == "file") {
            self.with_contents.extend(relative(&name));
        }
    }
}

/// The entries that are not among the state's `own`, that no other state of the run manages and no
/// pattern of `exclude` matches, and that hold nothing of those kinds.
pub fn strays<'a>(
    cx: &Context,
    top: &Path,
    entries: &'a [Entry],
    exclude: &[String],
    own: Vec<PathBuf>,
) -> Result<Vec<&'a Path>> {
    let (normal_top, mut claims) = (path::normalize(top), Claims { alone: own, ..Claims::default() });
    cx.required().iter().for_each(|low| claims.add(cx, &normal_top, low, true));
    cx.others().for_each(|low| claims.add(cx, &normal_top, low, false));
    let relative = |entry: &'a Entry| entry.path.strip_prefix(top).unwrap_or(&entry.path);

    let claimed = claims.with_contents.iter().chain(&claims.alone);
    let mut kept: HashSet<&Path> = claimed.flat_map(|path| path.ancestors()).collect();
    for path in entries.iter().map(relative) {
        if path.ancestors().any(|folder| claims.with_contents.contains(folder))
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
