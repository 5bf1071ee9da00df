//! The `inotify` beacon. The kernel keeps events between one look and the next.

use std::collections::{BTreeMap, HashSet};
use std::path::{Path, PathBuf};

use brine_job::Job;
use brine_text::fnmatch;
use brine_text::regex::{Flags, Regex};
use brine_value::{Dict, Error, Result, Value, dict};
use nix::errno::Errno;
use nix::sys::inotify::{AddWatchFlags as Mask, InitFlags, Inotify, InotifyEvent, WatchDescriptor};

use super::{Beacon, invalid};

/// More than this wait for the next look.
const MOST_AT_ONCE: usize = 5000;

const CHANGES: [(&str, Mask); 14] = [
    ("access", Mask::IN_ACCESS),
    ("attrib", Mask::IN_ATTRIB),
    ("close_nowrite", Mask::IN_CLOSE_NOWRITE),
    ("close_write", Mask::IN_CLOSE_WRITE),
    ("create", Mask::IN_CREATE),
    ("delete", Mask::IN_DELETE),
    ("delete_self", Mask::IN_DELETE_SELF),
    ("ignored", Mask::IN_IGNORED),
    ("modify", Mask::IN_MODIFY),
    ("move_self", Mask::IN_MOVE_SELF),
    ("moved_from", Mask::IN_MOVED_FROM),
    ("moved_to", Mask::IN_MOVED_TO),
    ("open", Mask::IN_OPEN),
    ("unmount", Mask::IN_UNMOUNT),
];
/// Linux's `IN_EXCL_UNLINK` and `IN_MASK_ADD`.
const EXCL_UNLINK: Mask = Mask::from_bits_retain(0x0400_0000);
const MASK_ADD: Mask = Mask::from_bits_retain(0x2000_0000);
const MANNERS: [(&str, Mask); 3] =
    [("excl_unlink", EXCL_UNLINK), ("oneshot", Mask::IN_ONESHOT), ("onlydir", Mask::IN_ONLYDIR)];

struct Root {
    path: PathBuf,
    mask: Mask,
    recurse: bool,
    auto_add: bool,
    excluded: Vec<Exclusion>,
}

enum Exclusion {
    Start(String),
    Glob(String),
    Regex(Regex),
}

struct Watcher {
    roots: Vec<Root>,
    coalesce: bool,
    kernel: Option<Inotify>,
    /// Each with the roots, by place, that it is watched for, and its path under each.
    watches: BTreeMap<WatchDescriptor, BTreeMap<usize, PathBuf>>,
}

pub(super) fn open(settings: &Dict) -> Result<Box<dyn Beacon>> {
    let files = match settings.get("files") {
        Some(Value::Dict(files)) => files,
        Some(_) => return invalid("Configuration for inotify beacon invalid, files must be a dict."),
        None => return invalid("Configuration for inotify beacon must include files."),
    };
    let roots = files.entries().iter().map(|(path, own)| Root::parse(path, own)).collect::<Result<_>>()?;
    Ok(Box::new(Watcher {
        roots,
        coalesce: settings.flag("coalesce"),
        kernel: None,
        watches: BTreeMap::new(),
    }))
}

impl Root {
    fn parse(path: &Value, own: &Value) -> Result<Self> {
        let Ok(own) = own.to::<Option<Dict>>().map(Option::unwrap_or_default) else {
            return invalid("Configuration for inotify beacon must be a list of dictionaries.");
        };
        let switch = |name: &str| match own.get(name) {
            None => Ok(false),
            Some(Value::Bool(flag)) => Ok(flag),
            Some(_) => invalid(format!("Configuration for inotify beacon {name} must be boolean.")),
        };
        let flag = |name: &Value| match CHANGES
            .iter()
            .chain(&MANNERS)
            .find(|(known, _)| name.as_str() == Some(*known))
        {
            Some((_, flag)) => Ok(*flag),
            None => invalid(format!("Configuration for inotify beacon invalid mask option {name}.")),
        };
        let mask = match own.get("mask") {
            None => Mask::IN_CREATE | Mask::IN_DELETE | Mask::IN_MODIFY,
            Some(Value::List(names)) => names.items().iter().map(flag).collect::<Result<Mask>>()?,
            Some(_) => return invalid("Configuration for inotify beacon mask must be list."),
        };
        let exclusion = |item: &Value| -> Result<Exclusion> {
            let first = item
                .as_dict()
                .and_then(|item| item.entries().first().map(|(key, how)| (key.clone(), how.clone())));
            let (text, how) = first.unwrap_or_else(|| (item.clone(), Value::None));
            let text: String = text.to()?;
            Ok(match how.get("regex").is_some_and(|flag| flag.is_truthy()) {
                true => Exclusion::Regex(Regex::new(&text, Flags::NONE)?),
                false if text.contains('*') => Exclusion::Glob(text),
                false => Exclusion::Start(text),
            })
        };
        let excluded: Vec<Value> = own.get("exclude").unwrap_or_default().to()?;
        Ok(Self {
            path: path.to::<PathBuf>()?.components().collect(),
            mask,
            recurse: switch("recurse")?,
            auto_add: switch("auto_add")?,
            excluded: excluded.iter().map(exclusion).collect::<Result<_>>()?,
        })
    }

    fn excludes(&self, path: &Path) -> bool {
        let path = path.to_string_lossy();
        self.excluded.iter().any(|exclusion| match exclusion {
            Exclusion::Start(start) => path.starts_with(start.as_str()),
            Exclusion::Glob(pattern) => fnmatch::matches(&path, pattern),
            Exclusion::Regex(regex) => matches!(regex.search(&*path), Ok(Some(_))),
        })
    }
}

fn failed(errno: Errno, path: &Path) -> Error {
    Error::io(&errno.into(), path).context("inotify")
}

fn event(watched: &Path, path: &Path, mask: Mask) -> Option<Dict> {
    let (name, _) = CHANGES.iter().find(|(_, flag)| mask.contains(*flag))?;
    let change =
        format!("IN_{}{}", name.to_uppercase(), if mask.contains(Mask::IN_ISDIR) { "|IN_ISDIR" } else { "" });
    Some(dict! { "tag" => watched, "path" => path, "change" => change })
}

impl Watcher {
    /// Watches `top`, and with `is_deep` the folders under it. Returns what it found in those.
    fn watch(&mut self, place: usize, top: &Path, is_deep: bool) -> Result<Vec<(PathBuf, bool)>> {
        let (Some(kernel), root) = (&self.kernel, &self.roots[place]) else { return Ok(Vec::new()) };
        // The watch must follow its path, whether or not the user wants to hear of that.
        let own = if root.auto_add { Mask::IN_CREATE | Mask::IN_MOVED_TO } else { Mask::empty() };
        let (mask, mut pending, mut found) =
            (root.mask | own | Mask::IN_MOVE_SELF | MASK_ADD, vec![top.to_owned()], Vec::new());
        while let Some(path) = pending.pop() {
            match kernel.add_watch(&path, mask) {
                Ok(watch) => drop(self.watches.entry(watch).or_default().insert(place, path.clone())),
                Err(Errno::ENOENT | Errno::ENOTDIR) => continue,
                Err(errno) if path == root.path => return Err(failed(errno, &path)),
                Err(errno) => tracing::warn!("A folder is not watched: {}", failed(errno, &path)),
            }
            for entry in
                is_deep.then(|| std::fs::read_dir(&path).ok()).flatten().into_iter().flatten().flatten()
            {
                let (path, is_folder) = (entry.path(), entry.file_type().is_ok_and(|kind| kind.is_dir()));
                if !root.excludes(&path) {
                    pending.extend(is_folder.then(|| path.clone()));
                    found.extend(
                        (top != root.path && found.len() < MOST_AT_ONCE).then_some((path, is_folder)),
                    );
                }
            }
        }
        Ok(found)
    }

    fn take(&mut self, heard: &InotifyEvent, events: &mut Vec<Dict>) -> Result<()> {
        if heard.mask.contains(Mask::IN_Q_OVERFLOW) {
            tracing::warn!(
                "The inotify beacon lost events: there were more than fs.inotify.max_queued_events"
            );
        }
        for (place, watched) in self.watches.get(&heard.wd).cloned().unwrap_or_default() {
            let path = heard.name.as_ref().map_or_else(|| watched.clone(), |name| watched.join(name));
            let root = &self.roots[place];
            if root.excludes(&path) {
                continue;
            }
            // The kernel tells of the end of a watch unasked, and so does Salt.
            if heard.mask.intersects(root.mask | Mask::IN_IGNORED | Mask::IN_UNMOUNT) {
                events.extend(event(&watched, &path, heard.mask));
            }
            let is_arrival = heard.mask.contains(Mask::IN_ISDIR)
                && heard.mask.intersects(Mask::IN_CREATE | Mask::IN_MOVED_TO);
            if root.auto_add && is_arrival {
                let tells = heard.mask.intersects(root.mask & Mask::IN_CREATE);
                // These were made before there was a watch to see it.
                for (path, is_folder) in self.watch(place, &path, true)?.into_iter().filter(|_| tells) {
                    let mask = if is_folder { Mask::IN_CREATE | Mask::IN_ISDIR } else { Mask::IN_CREATE };
                    events.extend(path.parent().and_then(|folder| event(folder, &path, mask)));
                }
            }
        }
        let is_root = |(place, path): (&usize, &PathBuf)| self.roots[*place].path == *path;
        let has_left = heard.mask.contains(Mask::IN_MOVE_SELF)
            && self
                .watches
                .get(&heard.wd)
                .is_some_and(|paths| paths.iter().all(|one| is_root(one) || !one.1.exists()));
        if has_left || heard.mask.contains(Mask::IN_IGNORED) {
            self.watches.remove(&heard.wd);
            _ = self.kernel.as_ref().map(|kernel| kernel.rm_watch(heard.wd));
        }
        Ok(())
    }
}

impl Beacon for Watcher {
    fn look(&mut self, _: &Job) -> Result<Vec<Dict>> {
        if self.kernel.is_none() {
            let started = Inotify::init(InitFlags::IN_NONBLOCK | InitFlags::IN_CLOEXEC);
            self.kernel = Some(started.map_err(|errno| Error::execution(format!("inotify: {errno}")))?);
        }
        let (mut events, mut count) = (Vec::new(), 0);
        while count < MOST_AT_ONCE
            && let Some(batch) = self.kernel.as_ref().and_then(|kernel| kernel.read_events().ok())
        {
            count += batch.len().max(1);
            batch.iter().try_for_each(|heard| self.take(heard, &mut events))?;
        }
        let mut fault = None;
        // A path may not have been there before, or may have been replaced.
        for place in 0..self.roots.len() {
            let (path, recurse) = (self.roots[place].path.clone(), self.roots[place].recurse);
            if !self.watches.values().any(|paths| paths.get(&place) == Some(&path)) {
                fault = self.watch(place, &path, recurse).err().or(fault);
            }
        }
        let mut seen = HashSet::new();
        events
            .retain(|event| !self.coalesce || seen.insert((event.get_str("path"), event.get_str("change"))));
        fault.filter(|_| events.is_empty()).map_or(Ok(events), Err)
    }

    fn look_away(&mut self) {
        (self.kernel, self.watches) = (None, BTreeMap::new());
    }
}
