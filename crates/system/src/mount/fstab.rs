//! Reading and editing an fstab.

use std::path::{Path, PathBuf};

use brine_job::function;
use brine_value::{Dict, Error, FromValue, Result, Value, dict};

use super::Opts;
use crate::arguments::{texts, warn_of_unused};
use crate::machine::{Edit, Settings};

const FIELDS: [&str; 6] = ["device", "name", "fstype", "opts", "dump", "pass_num"];
const ESCAPES: [(&str, &str); 3] = [(" ", "\\040"), ("\t", "\\011"), ("\n", "\\012")];

/// File systems whose device does not tell one mount from another.
const KNOWN_BY_POINT: [&str; 14] = [
    "none",
    "tmpfs",
    "sysfs",
    "proc",
    "fusectl",
    "debugfs",
    "securityfs",
    "devtmpfs",
    "cgroup",
    "nfs",
    "nfs4",
    "glusterfs",
    "btrfs",
    "ceph",
];

fn escape(text: &str) -> String {
    ESCAPES.iter().fold(text.replace("\\ ", " "), |text, (plain, escaped)| text.replace(plain, escaped))
}

pub fn unescape(text: &str) -> String {
    ESCAPES
        .iter()
        .fold(text.to_owned(), |text, (plain, escaped)| text.replace(escaped, plain))
        .replace("\\134", "\\")
}

/// A line, with its fields in the order of [`FIELDS`] and escaped.
#[derive(Clone)]
pub struct Entry([String; 6]);

impl Entry {
    pub fn new(device: &str, point: &str, fstype: &str, opts: &Opts, [dump, pass]: [u32; 2]) -> Result<Self> {
        let opts = if opts.0.is_empty() { "defaults".into() } else { opts.0.join(",") };
        if [device, point, fstype].contains(&"") || device.starts_with('#') {
            return Err(Error::invocation("An fstab entry needs a device, a mount point and a type"));
        }
        Ok(Self([device, point, fstype, &opts, &dump.to_string(), &pass.to_string()].map(escape)))
    }

    fn parse(line: &str) -> Option<Self> {
        let fields: Vec<_> = line.split_whitespace().take_while(|field| !field.starts_with('#')).collect();
        let field = |index| fields.get(index).map_or("0", |field: &&str| *field).to_owned();
        (4..=6).contains(&fields.len()).then(|| Self(std::array::from_fn(field)))
    }

    fn line(&self) -> String {
        let [device, point, fstype, opts, dump, pass] = &self.0;
        format!("{device}\t\t{point}\t{fstype}\t{opts}\t{dump} {pass}")
    }

    fn agrees(&self, other: &Self, fields: &[&str]) -> bool {
        let sorted =
            |opts: &str| opts.split(',').map(String::from).collect::<std::collections::BTreeSet<_>>();
        let mut pairs =
            FIELDS.iter().zip(self.0.iter().zip(&other.0)).filter(|(field, _)| fields.contains(field));
        pairs.all(
            |(field, (own, other))| {
                if *field == "opts" { sorted(own) == sorted(other) } else { own == other }
            },
        )
    }

    /// `None` stands for any.
    fn is(&self, point: Option<&str>, device: Option<&str>) -> bool {
        let [own_device, own_point, ..] = &self.0;
        let fits = |own: &String, given: Option<&str>| given.is_none_or(|given| escape(given) == *own);
        fits(own_point, point) && fits(own_device, device)
    }
}

/// The fields by which an entry is recognised; `None` leaves that to its type.
pub struct MatchOn(pub Option<Vec<&'static str>>);

impl FromValue for MatchOn {
    fn from_value(value: Value) -> Result<Self> {
        let field = |key: &String| {
            let known = FIELDS.into_iter().find(|field| field == key);
            known.ok_or_else(|| Error::execution(format!("Unrecognized keys in match_on: \"{key}\"")))
        };
        match texts(&value).as_slice() {
            [] => Err(Error::execution("match_on must be a string or list of strings")),
            [only] if only == "auto" => Ok(Self(None)),
            keys => keys.iter().map(field).collect::<Result<_>>().map(|fields| Self(Some(fields))),
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Standing {
    Present,
    New,
    Change,
}

pub struct Fstab(Settings);

impl Fstab {
    /// A file that is missing has no entries.
    pub fn read(path: &Path) -> Result<Self> {
        Settings::read(path).map(Self)
    }

    pub fn read_existing(path: &Path) -> Result<Self> {
        if !path.is_file() {
            return Err(Error::execution(format!("Bad config file \"{}\"", path.display())));
        }
        Self::read(path)
    }

    fn entries(&self) -> impl Iterator<Item = Entry> {
        self.0.lines().filter_map(|line| Entry::parse(&line))
    }

    pub fn has(&self, point: Option<&str>, device: Option<&str>) -> bool {
        self.entries().any(|entry| entry.is(point, device))
    }

    pub fn has_exactly(&self, wanted: &Entry) -> bool {
        self.entries().any(|entry| entry.agrees(wanted, &FIELDS))
    }

    /// Adds an entry, or unless `keep` is set corrects those that match it.
    pub fn set(&mut self, wanted: &Entry, MatchOn(fields): &MatchOn, keep: bool) -> Standing {
        let [_, _, fstype, ..] = &wanted.0;
        let usual = [if KNOWN_BY_POINT.contains(&fstype.as_str()) { "name" } else { "device" }];
        let (fields, mut found) = (fields.as_deref().unwrap_or(&usual), false);
        let changed = self.0.edit(|line| {
            let Some(entry) = Entry::parse(line).filter(|entry| entry.agrees(wanted, fields)) else {
                return Edit::Keep;
            };
            found = true;
            if keep || entry.agrees(wanted, &FIELDS) { Edit::Keep } else { Edit::Replace(wanted.line()) }
        });
        if !found {
            self.0.push(&wanted.line());
            return Standing::New;
        }
        if changed { Standing::Change } else { Standing::Present }
    }

    /// Returns whether there was such an entry.
    pub fn remove(&mut self, point: &str, device: Option<&str>) -> bool {
        let is_it = |line: &str| Entry::parse(line).is_some_and(|entry| entry.is(Some(point), device));
        self.0.edit(|line| if is_it(line) { Edit::Remove } else { Edit::Keep })
    }

    pub fn save(&self) -> Result<()> {
        self.0.save()
    }
}

/// Returns the entries of an fstab by mount point. A repeated mount point gets `_` added.
#[function("mount.fstab")]
fn fstab(#[default("/etc/fstab")] config: PathBuf) -> Result<Dict> {
    let found = Dict::new();
    for Entry([device, mut point, fstype, opts, dump, pass]) in Fstab::read(&config)?.entries() {
        while found.contains(&point) {
            point.push('_');
        }
        let opts: Vec<_> = opts.split(',').collect();
        found.insert(
            point,
            dict! { "device" => device, "fstype" => fstype, "opts" => opts, "dump" => dump, "pass" => pass },
        );
    }
    Ok(found)
}

/// Removes an entry from an fstab.
#[function("mount.rm_fstab", example = "/mnt/data /dev/sdb1")]
fn rm_fstab(name: String, device: Option<String>, #[default("/etc/fstab")] config: PathBuf) -> Result<bool> {
    let mut fstab = Fstab::read_existing(&config)?;
    fstab.remove(&name, device.as_deref());
    fstab.save().map(|()| true)
}

/// Adds an entry to an fstab, or corrects the one that has the same `match_on` fields unless
/// `not_change` is set. Returns `new`, `change` or `present`; with `test`, it only tells.
#[function("mount.set_fstab", example = "/mnt/data /dev/sdb1 ext4")]
fn set_fstab(
    name: String,
    device: String,
    fstype: String,
    #[default("defaults")] opts: Opts,
    #[default(0)] dump: u32,
    #[default(0)] pass_num: u32,
    #[default("/etc/fstab")] config: PathBuf,
    #[default(false)] test: bool,
    #[default("auto")] match_on: MatchOn,
    #[default(false)] not_change: bool,
    #[kwargs] kwargs: Dict,
) -> Result<&'static str> {
    warn_of_unused("mount.set_fstab", &kwargs);
    let mut fstab = Fstab::read_existing(&config)?;
    let standing =
        fstab.set(&Entry::new(&device, &name, &fstype, &opts, [dump, pass_num])?, &match_on, not_change);
    if !test {
        fstab.save()?;
    }
    Ok(match standing {
        Standing::Present => "present",
        Standing::New => "new",
        Standing::Change => "change",
    })
}
