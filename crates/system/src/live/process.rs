//! One process, as `/proc` shows it. It may end at any moment, and then reads as empty.

use std::collections::HashMap;
use std::fs;

use brine_os::accounts::User;

use super::kernel::{self, Counters};

/// The kernel cuts a process's name to this many bytes.
const LONGEST_NAME: usize = 15;

/// Fields of `/proc/PID/stat`, by their numbers in proc(5).
#[derive(Clone, Copy)]
pub enum Field {
    Parent = 4,
    Terminal = 7,
    UserTicks = 14,
    SystemTicks = 15,
    ChildrenUserTicks = 16,
    ChildrenSystemTicks = 17,
    Nice = 19,
    Threads = 20,
    StartTicks = 22,
    Processor = 39,
    IoWaitTicks = 42,
}

pub struct Process {
    pub pid: u32,
    short_name: String,
    /// From the third on.
    fields: Vec<String>,
}

/// The entries of a folder under `/proc` that are numbers, in order.
pub fn numbered(folder: &str) -> Vec<u32> {
    let entries = fs::read_dir(format!("/proc/{folder}")).into_iter().flatten().flatten();
    let mut numbers: Vec<u32> =
        entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok()).collect();
    numbers.sort_unstable();
    numbers
}

impl Process {
    pub fn all() -> impl Iterator<Item = Self> {
        numbered("").into_iter().filter_map(Self::find)
    }

    pub fn find(pid: u32) -> Option<Self> {
        Self::parse(pid, &kernel::table(&format!("{pid}/stat")))
    }

    pub fn threads(&self) -> impl Iterator<Item = Self> + use<> {
        let tasks = format!("{}/task", self.pid);
        let ids = numbered(&tasks).into_iter();
        ids.filter_map(move |id| Self::parse(id, &kernel::table(&format!("{tasks}/{id}/stat"))))
    }

    fn parse(pid: u32, stat: &str) -> Option<Self> {
        // The name may itself hold spaces and parentheses.
        let (name, fields) = stat.split_once('(')?.1.rsplit_once(')')?;
        let fields = fields.split_whitespace().map(str::to_owned).collect();
        Some(Self { pid, short_name: name.to_owned(), fields })
    }

    pub fn is_this_one(&self) -> bool {
        self.pid == std::process::id()
    }

    pub fn get(&self, field: Field) -> i64 {
        self.fields.get(field as usize - 3).and_then(|word| word.parse().ok()).unwrap_or(0)
    }

    pub fn seconds(&self, field: Field) -> f64 {
        kernel::seconds(self.get(field).unsigned_abs())
    }

    pub fn table(&self, name: &str) -> String {
        kernel::table(&format!("{}/{name}", self.pid))
    }

    pub fn counters(&self, name: &str) -> Counters {
        Counters::of(&format!("{}/{name}", self.pid))
    }

    /// The words of one line of its `status`.
    pub fn status_words(&self, label: &str) -> Vec<String> {
        let status = self.table("status");
        let line = status.lines().find_map(|line| line.strip_prefix(label)?.strip_prefix(':'));
        line.unwrap_or_default().split_whitespace().map(str::to_owned).collect()
    }

    /// Real, effective and saved, for `Uid` or `Gid`.
    pub fn ids(&self, label: &str) -> Vec<u32> {
        self.status_words(label).iter().take(3).filter_map(|word| word.parse().ok()).collect()
    }

    /// The processors that it may run on.
    pub fn affinity(&self) -> Vec<u32> {
        let range = |text: &str| {
            let (first, last) = text.split_once('-').unwrap_or((text, text));
            Some(first.parse::<u32>().ok()?..=last.parse().ok()?)
        };
        let list = |text: &str| text.trim().split(',').filter_map(range).flatten().collect::<Vec<_>>();
        let mut allowed = list(&self.status_words("Cpus_allowed_list").concat());
        // The mask also holds processors that could be plugged in.
        if let Ok(online) = kernel::read("/sys/devices/system/cpu/online").map(|text| list(&text)) {
            allowed.retain(|processor| online.binary_search(processor).is_ok());
        }
        allowed
    }

    pub fn arguments(&self) -> Vec<String> {
        let line = self.table("cmdline");
        let words = line.strip_suffix('\0').unwrap_or(&line);
        // A program that rewrites its title leaves spaces where the separators were.
        let separator = if words.contains('\0') { '\0' } else { ' ' };
        if words.is_empty() { Vec::new() } else { words.split(separator).map(str::to_owned).collect() }
    }

    pub fn name(&self) -> String {
        let program = (self.short_name.len() >= LONGEST_NAME).then(|| self.arguments().into_iter().next());
        let program = program.flatten().unwrap_or_default();
        let whole = program.rsplit('/').next().filter(|whole| whole.starts_with(&self.short_name));
        whole.unwrap_or(&self.short_name).to_owned()
    }

    /// As `ps` shows it.
    pub fn command(&self) -> String {
        match self.arguments().join(" ").split_whitespace().collect::<Vec<_>>().join(" ") {
            line if !line.is_empty() => line,
            _ if self.state() == "zombie" => format!("[{}] <defunct>", self.short_name),
            _ => format!("[{}]", self.short_name),
        }
    }

    pub fn state(&self) -> &'static str {
        match self.fields.first().map_or("", String::as_str) {
            "R" => "running",
            "S" => "sleeping",
            "D" => "disk-sleep",
            "T" => "stopped",
            "t" => "tracing-stop",
            "Z" => "zombie",
            "X" | "x" => "dead",
            "K" => "wake-kill",
            "W" => "waking",
            "I" => "idle",
            "P" => "parked",
            _ => "?",
        }
    }
}

/// Asks the account database once for each user.
#[derive(Default)]
pub struct Owners(HashMap<u32, String>);

impl Owners {
    pub fn real(&mut self, process: &Process) -> Option<String> {
        process.ids("Uid").first().map(|&uid| self.name(uid))
    }

    pub fn effective(&mut self, process: &Process) -> Option<String> {
        process.ids("Uid").get(1).map(|&uid| self.name(uid))
    }

    fn name(&mut self, uid: u32) -> String {
        let look_up = || User::by_id(uid).map_or_else(|| uid.to_string(), |user| user.name);
        self.0.entry(uid).or_insert_with(look_up).clone()
    }
}
