//! `file.find`.

use std::fs::Metadata;
use std::ops::RangeInclusive;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use brine_job::{Job, function};
use brine_os::digest::Algorithm;
use brine_os::process::Command;
use brine_text::regex::{Flags, Regex};
use brine_text::{fnmatch, shell};
use brine_value::{Dict, Error, Result, Value};

use super::inspect::kind;
use crate::account::Database;
use crate::file::path::{self, UserPath};
use crate::file::tree;

/// Lists the paths at and below `path`, which may be a pattern, that pass every test.
///
/// The tests are `name` and `iname` (shell patterns), `regex` and `iregex`, `type` (letters of
/// `bcdpfls`), `owner`, `group`, `size` (such as `+10m`), `mtime` (such as `-1w2d`), `grep`,
/// `mindepth` and `maxdepth`. The actions are `print` (any of `path`, `name`, `size`, `type`,
/// `mode`, `mtime`, `user`, `group` and `md5`), `delete` (types, or `a` for all) and `exec`.
#[function("file.find", example = "/var/log name='*.gz' mtime=+30d")]
fn find(job: &Job, path: UserPath, #[args] args: Vec<String>, #[kwargs] kwargs: Dict) -> Result<Value> {
    if args.iter().any(|word| word == "delete") {
        kwargs.insert("delete", "f");
    } else if args.iter().any(|word| word == "print") {
        kwargs.insert("print", "path");
    }
    let search = match Search::new(job, &kwargs) {
        Ok(search) => search,
        Err(error) => return Ok(format!("error: {error}").into()),
    };
    let mut found = Vec::new();
    for top in path::glob(&path) {
        let below = tree::walk(&top, search.max_depth).into_iter().map(|entry| (entry.path, entry.depth));
        for (path, _) in [(top, 0)].into_iter().chain(below).filter(|(_, depth)| *depth >= search.min_depth) {
            found.extend(search.visit(&path)?);
        }
    }
    found.sort_by_cached_key(sort_key);
    Ok(found.into())
}

/// Numbers by value, and anything else by its text.
fn sort_key(found: &Value) -> Vec<(Option<i64>, String)> {
    found
        .to::<Vec<Value>>()
        .unwrap_or_default()
        .iter()
        .map(|field| (field.as_i64(), field.to_string()))
        .collect()
}

enum Test {
    Name { pattern: String, any_case: bool },
    Pattern(Regex),
    Kinds(String),
    Owner(Vec<u32>),
    Group(Vec<u32>),
    Size(RangeInclusive<u64>),
    Modified(RangeInclusive<i64>),
    Holds(Regex<[u8]>),
}

enum Action {
    Print(Vec<String>),
    Delete,
    Run(Vec<String>),
}

#[derive(Default)]
struct Search {
    tests: Vec<Test>,
    actions: Vec<Action>,
    min_depth: usize,
    max_depth: Option<usize>,
    deletes_nothing: bool,
}

impl Search {
    fn new(job: &Job, options: &Dict) -> Result<Self> {
        let mut search = Self::default();
        for (key, value) in options.entries().iter() {
            match key.to_string().as_str() {
                "mindepth" => search.min_depth = value.to()?,
                "maxdepth" => search.max_depth = value.to()?,
                "test" => search.deletes_nothing = value.is_truthy(),
                key if key.starts_with('_') => {}
                key if !value.is_truthy() => {
                    return Err(Error::value_error(format!("missing value for \"{key}\" option")));
                }
                key => search.add(job, key, &value.to_string())?,
            }
        }
        if search.actions.is_empty() {
            search.actions.push(Action::Print(vec!["path".into()]));
        }
        search.tests.sort_by_key(|test| matches!(test, Test::Holds(_)));
        Ok(search)
    }

    fn add(&mut self, job: &Job, key: &str, value: &str) -> Result<()> {
        let words = || value.split([',', ' ']).filter(|word| !word.is_empty());
        let ids = |database: Database, what: &str| {
            let id = |name: &str| name.parse().ok().or_else(|| database.id(job, &name.into()));
            words()
                .map(|name| id(name).ok_or_else(|| Error::value_error(format!("no such {what} \"{name}\""))))
                .collect::<Result<_>>()
        };
        let bad_pattern = |_| Error::value_error(format!("invalid regular expression: \"{value}\""));
        match key {
            "name" => self.tests.push(Test::Name { pattern: value.into(), any_case: false }),
            "iname" => self.tests.push(Test::Name { pattern: value.to_lowercase(), any_case: true }),
            "regex" | "iregex" => {
                self.tests.push(Test::Pattern(
                    Regex::new(value, Flags::IGNORECASE.when(key == "iregex")).map_err(bad_pattern)?,
                ));
            }
            "grep" => self
                .tests
                .push(Test::Holds(Regex::bytes(value.as_bytes(), Flags::NONE).map_err(bad_pattern)?)),
            "type" => self.tests.push(kinds(value)?),
            "owner" => self.tests.push(Test::Owner(ids(Database::Users, "user")?)),
            "group" => self.tests.push(Test::Group(ids(Database::Groups, "group")?)),
            "size" => self.tests.push(Test::Size(
                sizes(value).ok_or_else(|| Error::value_error(format!("invalid size: \"{value}\"")))?,
            )),
            "mtime" => {
                let invalid = || Error::value_error(format!("invalid time interval: '{value}'"));
                self.tests.push(Test::Modified(
                    moments(value, jiff::Timestamp::now().as_second()).ok_or_else(invalid)?,
                ));
            }
            "print" => self.actions.push(Action::Print(words().map(str::to_owned).collect())),
            "exec" => self.actions.push(Action::Run(shell::split(value)?)),
            "delete" => {
                self.tests.push(kinds(if value.contains('a') { KINDS } else { value })?);
                self.actions.push(Action::Delete);
            }
            _ => return Err(Error::value_error(format!("invalid option \"{key}\""))),
        }
        Ok(())
    }

    fn visit(&self, path: &Path) -> Result<Vec<Value>> {
        // What has gone since the walk is passed over.
        let Ok(metadata) = path.metadata().or_else(|_| path.symlink_metadata()) else {
            return Ok(Vec::new());
        };
        for test in &self.tests {
            if !test.passes(path, &metadata)? {
                return Ok(Vec::new());
            }
        }
        let act = |action: &Action| match action {
            Action::Print(fields) => {
                let mut values: Vec<_> =
                    fields.iter().filter_map(|name| field(name, path, &metadata)).collect();
                if values.len() == 1 { values.pop() } else { Some(values.into()) }
            }
            Action::Delete => (self.deletes_nothing || tree::remove(path).is_ok()).then(|| path.into()),
            Action::Run(words) => Some(run(words, &path.to_string_lossy()).into()),
        };
        Ok(self.actions.iter().filter_map(act).collect())
    }
}

impl Test {
    fn passes(&self, path: &Path, metadata: &Metadata) -> Result<bool> {
        let name = || path.file_name().unwrap_or_default().to_string_lossy();
        Ok(match self {
            Self::Name { pattern, any_case: false } => fnmatch::matches(&name(), pattern),
            Self::Name { pattern, any_case: true } => fnmatch::matches(&name().to_lowercase(), pattern),
            Self::Pattern(pattern) => pattern.match_start(&name())?.is_some(),
            Self::Kinds(letters) => letters.contains(kind(metadata.file_type()).1),
            Self::Owner(ids) => ids.contains(&metadata.uid()),
            Self::Group(ids) => ids.contains(&metadata.gid()),
            Self::Size(sizes) => sizes.contains(&metadata.size()),
            Self::Modified(moments) => moments.contains(&metadata.mtime()),
            Self::Holds(pattern) => {
                metadata.is_file() && pattern.search(&brine_files::read_whole(path)?)?.is_some()
            }
        })
    }
}

const KINDS: &str = "bcdpfls";

fn kinds(letters: &str) -> Result<Test> {
    match letters.chars().find(|letter| !KINDS.contains(*letter) && !", ".contains(*letter)) {
        Some(letter) => Err(Error::value_error(format!("invalid file type \"{letter}\""))),
        None => Ok(Test::Kinds(letters.to_owned())),
    }
}

/// `+10k` is at least that, `-10k` at most, and `10k` within that kibibyte.
fn sizes(text: &str) -> Option<RangeInclusive<u64>> {
    let text = text.trim().to_ascii_lowercase();
    let power = text.chars().last().and_then(|unit| "bkmgt".find(unit));
    let unit = 1_u64 << (10 * power.unwrap_or(0));
    let number: f64 = text
        .trim_start_matches(['+', '-'])
        .trim_end_matches(['b', 'k', 'm', 'g', 't'])
        .trim()
        .parse()
        .ok()?;
    let size = (number * unit as f64) as u64;
    Some(match text.chars().next() {
        Some('+') => size..=u64::MAX,
        Some('-') => 0..=size,
        _ => size..=size.saturating_add(unit - 1),
    })
}

/// `1w2d` or `+1w2d` is at least that long ago, and `-1w2d` since then.
fn moments(text: &str, now: i64) -> Option<RangeInclusive<i64>> {
    const UNITS: [(char, f64); 5] =
        [('w', 604_800.0), ('d', 86_400.0), ('h', 3600.0), ('m', 60.0), ('s', 1.0)];
    let text = text.trim().to_ascii_lowercase();
    let part = |part: &str| {
        let (number, seconds) =
            UNITS.iter().find_map(|(unit, seconds)| Some((part.strip_suffix(*unit)?, seconds)))?;
        Some(number.trim().parse::<f64>().ok()? * seconds)
    };
    let seconds: Option<f64> =
        text.trim_start_matches(['+', '-']).split_inclusive(char::is_alphabetic).map(part).sum();
    let then = now.saturating_sub(seconds? as i64);
    Some(if text.starts_with('-') { then..=i64::MAX } else { i64::MIN..=then })
}

fn field(name: &str, path: &Path, metadata: &Metadata) -> Option<Value> {
    Some(match name {
        "path" => path.into(),
        "name" => path::base_name(&path.to_string_lossy()).into(),
        "size" => metadata.size().into(),
        "type" => kind(metadata.file_type()).1.into(),
        "mode" => (metadata.mode() & 0o777).into(),
        "mtime" => metadata.mtime().into(),
        "user" => Database::Users.name(metadata.uid()),
        "group" => Database::Groups.name(metadata.gid()),
        "md5" => metadata
            .is_file()
            .then(|| Algorithm::Md5.hex_of_file(path).ok())
            .flatten()
            .unwrap_or_default()
            .into(),
        _ => return None,
    })
}

/// The path goes in after the command is split, so it stays one word whatever it holds.
fn run(words: &[String], path: &str) -> String {
    let words: Vec<_> = words.iter().map(|word| word.replace("{}", path)).collect();
    match words.split_first().map(|(program, arguments)| Command::new(program).args(arguments).run()) {
        Some(Ok(output)) => format!("{}:\n{}\n", words.join(" "), String::from_utf8_lossy(&output.stdout)),
        _ => format!("{path}: Failed"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sizes_and_ages_are_ranges() {
        assert_eq!(
            [sizes("2k"), sizes("-1.5M"), sizes("+7"), sizes("x")],
            [Some(2048..=3071), Some(0..=1_572_864), Some(7..=u64::MAX), None]
        );
        assert_eq!(
            [moments("-1h 1m", 4000), moments("2s", 5), moments("5", 5)],
            [Some(340..=i64::MAX), Some(i64::MIN..=3), None]
        );
    }
}
