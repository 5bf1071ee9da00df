//! `file.tidied` and `file.pruned`.

use std::collections::HashSet;
use std::fs::{self, Metadata};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use brine_job::state;
use brine_state::{Context, Plan, Report, State};
use brine_text::regex::{Flags, Regex};
use brine_value::{Args, Dict, Error, FromValue, List, Result, Value};
use jiff::Timestamp;

use super::{named, respelt};
use crate::arguments::{changed, warn_of_unused};
use crate::file::path::UserPath;
use crate::file::tree;

/// Removes what is below a folder, is at least `age` days old or `size` bytes large, and has a name
/// that one of the regular expressions in `matches` and none in `exclude` matches from its start.
///
/// Age goes by `time_comparison`: `atime`, `mtime` or `ctime`. `age_size_logical_operator: AND` asks
/// for both tests, and `age_size_only` for one. Folders go only with `rmdirs`, and with all they hold.
#[state("file.tidied")]
struct Tidied {
    name: UserPath,
    #[default(0)]
    age: f64,
    matches: Option<Vec<String>>,
    #[default(false)]
    rmdirs: bool,
    #[default(0)]
    size: Size,
    exclude: Option<Vec<String>>,
    #[default(false)]
    full_path_match: bool,
    #[default(false)]
    followlinks: bool,
    #[default("atime")]
    time_comparison: String,
    #[default("OR")]
    age_size_logical_operator: String,
    age_size_only: Option<String>,
    #[default(true)]
    rmlinks: bool,
    #[kwargs]
    other: Dict,
}

/// Bytes, or text such as `10MiB`.
struct Size(u64);

impl FromValue for Size {
    fn from_value(value: Value) -> Result<Self> {
        let Some(text) = value.as_str() else { return value.to().map(Self) };
        match brine_filters::metric_bytes(text)?.to()? {
            // No limit would be the widest of all.
            0 if !text.starts_with('0') => Err(value.expected("a size")),
            bytes => Ok(Self(bytes)),
        }
    }
}

/// Everything below `top`, each folder after what is in it.
fn bottom_up(top: &Path, follow_links: bool) -> Vec<(PathBuf, Metadata)> {
    let (mut listings, mut pending, mut entered) = (Vec::new(), vec![top.to_owned()], HashSet::new());
    while let Some(folder) = pending.pop() {
        if !folder.metadata().is_ok_and(|metadata| entered.insert((metadata.dev(), metadata.ino()))) {
            continue;
        }
        let children = fs::read_dir(folder).into_iter().flatten().flatten().map(|child| child.path());
        let (folders, mut listing): (Vec<_>, Vec<_>) = children.partition(|path| path.is_dir());
        pending.extend(folders.iter().filter(|folder| follow_links || !folder.is_symlink()).cloned());
        listing.extend(folders);
        listings.push(listing);
    }
    let paths = listings.into_iter().rev().flatten();
    paths.filter_map(|path| path.symlink_metadata().ok().map(|metadata| (path, metadata))).collect()
}

fn any_matches(patterns: &[Regex], text: &str) -> Result<bool> {
    patterns.iter().try_fold(false, |found, pattern| Ok(found || pattern.match_start(text)?.is_some()))
}

impl Tidied {
    fn is_due(&self, days: i64, bytes: u64) -> bool {
        let (is_old, is_large) = (days as f64 >= self.age, bytes >= self.size.0);
        match self.age_size_only.as_deref().map(str::to_lowercase).as_deref() {
            Some("age") => is_old,
            Some("size") => is_large,
            // A limit that was not set is met by every file, and so must not be enough.
            _ if self.age_size_logical_operator.eq_ignore_ascii_case("and")
                || self.age == 0.0
                || self.size.0 == 0 =>
            {
                is_old && is_large
            }
            _ => is_old || is_large,
        }
    }

    fn doomed(&self) -> Result<Vec<PathBuf>> {
        let compile = |patterns: &[String]| -> Result<Vec<Regex>> {
            patterns.iter().map(|pattern| Regex::new(pattern, Flags::NONE)).collect()
        };
        let wanted = self.matches.as_deref().map(compile).transpose()?;
        let spared = compile(self.exclude.as_deref().unwrap_or_default())?;
        let time: fn(&Metadata) -> i64 = match self.time_comparison.to_lowercase().as_str() {
            "ctime" => Metadata::ctime,
            "mtime" => Metadata::mtime,
            _ => Metadata::atime,
        };
        let zone = brine_config::host::time_zone();
        let today = zone.to_datetime(Timestamp::now()).date();
        let mut doomed = Vec::new();
        for (path, metadata) in bottom_up(&self.name, self.followlinks) {
            let Ok(moment) = Timestamp::from_second(time(&metadata)) else { continue };
            let days = today.duration_since(zone.to_datetime(moment).date()).as_hours().abs() / 24;
            let (may_go, bytes) = match metadata.file_type() {
                kind if kind.is_symlink() => (self.rmlinks, 0),
                kind if kind.is_dir() => (self.rmdirs, 0),
                _ => (true, metadata.len()),
            };
            let name = path
                .file_name()
                .filter(|_| !self.full_path_match)
                .unwrap_or(path.as_os_str())
                .to_string_lossy();
            if may_go
                && self.is_due(days, bytes)
                && wanted.as_ref().map_or(Ok(true), |wanted| any_matches(wanted, &name))?
                && !any_matches(&spared, &name)?
            {
                doomed.push(path);
            }
        }
        Ok(doomed)
    }
}

impl State for Tidied {
    type Seen = (Vec<PathBuf>, Option<Value>);
    type Step = Vec<PathBuf>;

    fn observe(&self, cx: &Context) -> Result<Self::Seen> {
        warn_of_unused("file.tidied", &self.other);
        self.name.check_absolute()?;
        if !self.name.is_dir() {
            return Err(Error::execution(format!("{} does not exist or is not a directory.", self.name)));
        }
        Ok((self.doomed()?, respelt(cx, &self.name)))
    }

    fn plan(&self, (doomed, respelt): Self::Seen) -> Result<Plan<Self::Step>> {
        let name = &self.name;
        let plan = match doomed.len() {
            0 => Plan::settled(Report::success(format!("Nothing to remove from directory {name}"))),
            count => Plan {
                preview: changed(None, format!("{name} is set for tidy"), "removed", doomed.clone()),
                report: Report::success(format!(
                    "Removed {count} files or directories from directory {name}"
                )),
                steps: vec![doomed],
            },
        };
        Ok(named(plan, respelt))
    }

    fn apply(&self, doomed: Self::Step, _: &Context, report: &mut Report) -> Result<()> {
        let removed = List::new();
        report.changes.insert("removed", removed.clone());
        doomed.into_iter().try_for_each(|path| tree::remove(&path).map(|_| removed.push(path)))
    }
}

/// Removes a folder if it is empty, and with `recurse` the empty ones below it first. `ignore_errors`
/// implies `recurse`, and passes over those that hold something. `older_than` spares those changed
/// in the last so many days.
#[state("file.pruned")]
struct Pruned {
    name: UserPath,
    #[default(false)]
    recurse: bool,
    #[default(false)]
    ignore_errors: bool,
    older_than: Option<u32>,
}

impl State for Pruned {
    /// Whether the folder exists, and the state's name.
    type Seen = (bool, Option<Value>);
    type Step = ();

    fn observe(&self, cx: &Context) -> Result<Self::Seen> {
        Ok((self.name.is_dir(), respelt(cx, &self.name)))
    }

    fn plan(&self, (exists, respelt): Self::Seen) -> Result<Plan<()>> {
        let name = &self.name;
        let plan = match exists {
            false => Plan::settled(Report::success(format!("Directory {name} is not present"))),
            true => Plan {
                steps: vec![()],
                preview: changed(None, format!("Directory {name} is set for removal"), "deleted", name),
                report: Report::success(""),
            },
        };
        Ok(named(plan, respelt))
    }

    fn apply(&self, (): (), cx: &Context, report: &mut Report) -> Result<()> {
        let (name, recurse) = (&self.name, self.recurse || self.ignore_errors);
        let arguments = Args::new([name]).with("recurse", recurse).with("verbose", true);
        let outcome: Dict =
            cx.job().call("file.rmdir", arguments.with("older_than", self.older_than))?.to()?;
        let mut deleted: Vec<String> = outcome.get("deleted").unwrap_or_default().to()?;
        deleted.sort();
        let has_failed = outcome.flag("errors") && !self.ignore_errors;
        outcome.remove("result");
        if has_failed {
            report.changes = outcome;
            return Err(Error::execution(format!("Failed to remove directory {name}")));
        }
        if recurse && !deleted.is_empty() {
            report.comment = format!("Recursively removed empty directories under {name}");
            report.changes.insert("deleted", deleted);
        } else if !deleted.is_empty() {
            report.comment = format!("Removed directory {name}");
            report.changes.insert("deleted", name);
        }
        Ok(())
    }
}
