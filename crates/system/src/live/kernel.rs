//! The kernel's tables about the whole host.

use std::collections::HashMap;
use std::fs;
use std::path::Path;
use std::sync::LazyLock;

use brine_value::{Error, Result, Value};
use nix::unistd::{SysconfVar, sysconf};

use crate::file::path::At;

pub fn read(path: impl AsRef<Path>) -> Result<String> {
    Ok(String::from_utf8_lossy(&fs::read(&path).at(&path)?).into_owned())
}

/// A table that this kernel lacks is empty.
pub fn table(name: &str) -> String {
    read(Path::new("/proc").join(name)).unwrap_or_default()
}

/// The words of each line.
pub fn rows(text: &str) -> impl Iterator<Item = Vec<&str>> {
    text.lines().map(|line| line.split_whitespace().collect())
}

/// A number if the word is one, or else the word.
pub fn number(word: &str) -> Value {
    let float = || word.parse::<f64>().map_or_else(|_| word.into(), Value::from);
    word.parse::<u64>().map_or_else(|_| float(), Value::from)
}

fn counts(words: &[&str]) -> Vec<u64> {
    words.iter().map(|word| word.parse().unwrap_or(0)).collect()
}

/// A table of `name: count` or `name count` lines. Counts in kB become bytes.
pub struct Counters(HashMap<String, u64>);

impl Counters {
    pub fn of(name: &str) -> Self {
        let counter = |row: Vec<&str>| {
            let [name, count, rest @ ..] = row.as_slice() else { return None };
            let unit = if rest == ["kB"] { 1024 } else { 1 };
            Some((name.trim_end_matches(':').to_owned(), count.parse::<u64>().ok()?.saturating_mul(unit)))
        };
        Self(rows(&table(name)).filter_map(counter).collect())
    }

    pub fn get(&self, name: &str) -> u64 {
        self.0.get(name).copied().unwrap_or(0)
    }
}

pub fn setting(name: SysconfVar) -> Option<u64> {
    u64::try_from(sysconf(name).ok()??).ok()
}

pub fn seconds(ticks: u64) -> f64 {
    static PER_SECOND: LazyLock<u64> = LazyLock::new(|| setting(SysconfVar::CLK_TCK).unwrap_or(100));
    ticks as f64 / *PER_SECOND as f64
}

pub fn page_size() -> u64 {
    setting(SysconfVar::PAGE_SIZE).unwrap_or(4096)
}

/// In seconds since the epoch.
pub fn boot_time() -> u64 {
    Counters::of("stat").get("btime")
}

/// The numbers that a table of one line starts with.
pub fn leading_numbers<const N: usize>(name: &str) -> Result<[f64; N]> {
    let text = read(Path::new("/proc").join(name))?;
    let numbers: Vec<f64> = text.split_whitespace().take(N).map_while(|word| word.parse().ok()).collect();
    numbers.try_into().map_err(|_| Error::execution(format!("/proc/{name} does not start with {N} numbers")))
}

/// The names of the columns of [`cpu_ticks`].
pub const CPU_MODES: [&str; 10] =
    ["user", "nice", "system", "idle", "iowait", "irq", "softirq", "steal", "guest", "guest_nice"];

/// One row for each processor, or one for them all.
pub fn cpu_ticks(per_cpu: bool) -> Vec<Vec<u64>> {
    let wanted = |row: Vec<&str>| {
        let (name, ticks) = row.split_first()?;
        (name.strip_prefix("cpu")?.is_empty() != per_cpu).then(|| counts(ticks))
    };
    rows(&table("stat")).filter_map(wanted).collect()
}

/// Each interface with its eight counters of what it received, then eight of what it sent.
pub fn interface_counters() -> Vec<(String, Vec<u64>)> {
    let interface = |line: &str| {
        let (name, counters) = line.rsplit_once(':')?;
        Some((name.trim().to_owned(), counts(&counters.split_whitespace().collect::<Vec<_>>())))
    };
    table("net/dev").lines().filter_map(interface).collect()
}

pub struct BlockDevice {
    pub major: Value,
    pub minor: Value,
    pub name: String,
    pub counters: Vec<u64>,
}

pub fn block_devices() -> Vec<BlockDevice> {
    let device = |row: Vec<&str>| {
        let [major, minor, name, counters @ ..] = row.as_slice() else { return None };
        let (major, minor) = (number(major), number(minor));
        Some(BlockDevice { major, minor, name: name.to_string(), counters: counts(counters) })
    };
    rows(&table("diskstats")).filter_map(device).collect()
}

pub struct Mount {
    pub device: String,
    pub point: String,
    pub kind: String,
    pub options: String,
}

pub fn mounts() -> Vec<Mount> {
    let unescape = |word: &str| {
        word.replace("\\040", " ").replace("\\011", "\t").replace("\\012", "\n").replace("\\134", "\\")
    };
    let mount = |line: &str| {
        let mut words = line.split(' ').map(unescape);
        Some(Mount {
            device: words.next()?,
            point: words.next()?,
            kind: words.next()?,
            options: words.next()?,
        })
    };
    table("self/mounts").lines().filter_map(mount).collect()
}

/// To one decimal place. Any part of nothing is 0.
pub fn percent(part: u64, whole: u64) -> f64 {
    if whole == 0 { 0.0 } else { (part as f64 * 1000.0 / whole as f64).round() / 10.0 }
}
