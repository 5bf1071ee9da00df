//! What a process group has used.

use std::path::PathBuf;

use nix::sys::resource::{UsageWho, getrusage};

/// The unit of the times in `/proc/PID/stat`.
const TICK: f64 = 0.01;

/// Each process's folder, and the fields of its `stat` that follow its name.
fn members(group: u32) -> impl Iterator<Item = (PathBuf, Vec<f64>)> {
    std::fs::read_dir("/proc").expect("list the processes").flatten().filter_map(move |process| {
        let stat = std::fs::read_to_string(process.path().join("stat")).ok()?;
        let fields = stat.rsplit_once(')')?.1.split_whitespace();
        let fields = Vec::from_iter(fields.map(|field| field.parse().unwrap_or(0.0)));
        (fields[2] == f64::from(group)).then(|| (process.path(), fields))
    })
}

/// Seconds, those of children that have ended included.
pub fn cpu(group: u32) -> f64 {
    members(group).map(|(_, fields)| fields[11..15].iter().sum::<f64>() * TICK).sum()
}

/// The same for this process, which is nearly all the swarm's.
pub fn own_cpu() -> f64 {
    let usage = getrusage(UsageWho::RUSAGE_SELF).expect("read the usage");
    [usage.user_time(), usage.system_time()]
        .iter()
        .map(|time| time.tv_sec() as f64 + time.tv_usec() as f64 / 1e6)
        .sum()
}

/// MiB: the proportional set size of all its processes now, or the peak resident size of any one if that is more.
pub fn memory(group: u32) -> f64 {
    let mib = |file: PathBuf, label: &str| {
        let text = std::fs::read_to_string(file).ok()?;
        Some(text.split_once(label)?.1.split_whitespace().next()?.parse::<f64>().ok()? / 1024.0)
    };
    let now = members(group).filter_map(|(folder, _)| mib(folder.join("smaps_rollup"), "\nPss:")).sum();
    members(group).filter_map(|(folder, _)| mib(folder.join("status"), "\nVmHWM:")).fold(now, f64::max)
}
