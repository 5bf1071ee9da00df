//! The `ps` functions about the whole host: processors, memory, disks, traffic and logins.

use std::fs;
use std::mem::offset_of;
use std::path::{Path, PathBuf};
use std::time::Duration;

use brine_filters::date::Date;
use brine_job::function;
use brine_value::{Dict, Error, Result, Value, dict};
use jiff::Timestamp;
use nix::libc::{USER_PROCESS, utmpx};
use nix::sys::statvfs::statvfs;

use crate::file::path::At;
use crate::live::kernel::{self, CPU_MODES, Counters, percent};

/// The kernel counts a disk's traffic in these, whatever its own sectors are.
const SECTOR: u64 = 512;

fn one_or_all(per_cpu: bool, mut each: impl Iterator<Item = Value>) -> Value {
    if per_cpu { each.collect::<Vec<_>>().into() } else { each.next().unwrap_or_default() }
}

/// Returns how busy the processors are during `interval` seconds, together or as a list.
#[function("ps.cpu_percent", example = "interval=1 per_cpu=True")]
fn cpu_percent(#[default(0.1)] interval: Duration, #[default(false)] per_cpu: bool) -> Result<Value> {
    let before = kernel::cpu_ticks(per_cpu);
    brine_os::stop::sleep(interval)?;
    let busy = |(before, after): (Vec<u64>, Vec<u64>)| {
        let spent = |counts: fn(&str) -> bool| -> u64 {
            let modes = CPU_MODES.into_iter().zip(before.iter().zip(&after));
            // Time in guests is already part of `user` and `nice`.
            let counted = modes.filter(|(mode, _)| !mode.starts_with("guest") && counts(mode));
            counted.map(|(_, (before, after))| after.saturating_sub(*before)).sum()
        };
        Value::from(percent(spent(|mode| !matches!(mode, "idle" | "iowait")), spent(|_| true)))
    };
    Ok(one_or_all(per_cpu, before.into_iter().zip(kernel::cpu_ticks(per_cpu)).map(busy)))
}

/// Returns the seconds that the processors have spent in each mode, together or as a list.
#[function("ps.cpu_times")]
fn cpu_times(#[default(false)] per_cpu: bool) -> Result<Value> {
    let times =
        |ticks: Vec<u64>| CPU_MODES.into_iter().zip(ticks.into_iter().map(kernel::seconds)).collect::<Dict>();
    Ok(one_or_all(per_cpu, kernel::cpu_ticks(per_cpu).into_iter().map(times).map(Value::from)))
}

/// Returns the number of logical processors.
#[function("ps.num_cpus")]
fn num_cpus() -> Result<usize> {
    Ok(kernel::cpu_ticks(true).len())
}

/// Returns the use of memory, in bytes.
#[function("ps.virtual_memory")]
fn virtual_memory() -> Result<Dict> {
    let memory = Counters::of("meminfo");
    let (total, available) = (memory.get("MemTotal"), memory.get("MemAvailable"));
    let used = total.saturating_sub(available);
    Ok(dict! {
        "total" => total,
        "available" => available,
        "percent" => percent(used, total),
        "used" => used,
        "free" => memory.get("MemFree"),
        "active" => memory.get("Active"),
        "inactive" => memory.get("Inactive"),
        "buffers" => memory.get("Buffers"),
        "cached" => memory.get("Cached") + memory.get("SReclaimable"),
        "shared" => memory.get("Shmem"),
        "slab" => memory.get("Slab"),
    })
}

/// Returns the use of swap space, and how much has been swapped in and out, in bytes.
#[function("ps.swap_memory")]
fn swap_memory() -> Result<Dict> {
    let (memory, paging) = (Counters::of("meminfo"), Counters::of("vmstat"));
    let (total, free) = (memory.get("SwapTotal"), memory.get("SwapFree"));
    let used = total.saturating_sub(free);
    let [sin, sout] = ["pswpin", "pswpout"].map(|name| paging.get(name).saturating_mul(kernel::page_size()));
    Ok(dict! {
        "total" => total, "used" => used, "free" => free, "percent" => percent(used, total), "sin" => sin, "sout" => sout,
    })
}

/// Returns the size of the host's memory, in bytes.
#[function("ps.total_physical_memory")]
fn total_physical_memory() -> Result<u64> {
    Ok(Counters::of("meminfo").get("MemTotal"))
}

/// Lists the file systems that are mounted from devices, or with `all` every one.
#[function("ps.disk_partitions")]
fn disk_partitions(#[default(false)] all: bool) -> Result<Vec<Dict>> {
    let kinds = kernel::table("filesystems");
    let needs_device = |kind: &str| kind == "zfs" || kinds.lines().any(|line| line.trim() == kind);
    let describe = |mount: kernel::Mount| {
        let device = if mount.device == "none" { "" } else { mount.device.as_str() };
        (all || (!device.is_empty() && needs_device(&mount.kind))).then(|| {
            dict! { "device" => device, "mountpoint" => &mount.point, "fstype" => &mount.kind, "opts" => &mount.options }
        })
    };
    Ok(kernel::mounts().into_iter().filter_map(describe).collect())
}

/// Returns the size and use, in bytes, of the file system that holds a path.
#[function("ps.disk_usage", example = "/home")]
fn disk_usage(path: PathBuf) -> Result<Dict> {
    let sizes = statvfs(&path).at(&path)?;
    let blocks =
        [sizes.blocks(), sizes.blocks().saturating_sub(sizes.blocks_free()), sizes.blocks_available()];
    let [total, used, free] = blocks.map(|count| count.saturating_mul(sizes.fragment_size()));
    Ok(
        dict! { "total" => total, "used" => used, "free" => free, "percent" => percent(used, used.saturating_add(free)) },
    )
}

/// Lists what `ps.disk_partitions` does, each with its `ps.disk_usage`.
#[function("ps.disk_partition_usage")]
fn disk_partition_usage(#[default(false)] all: bool) -> Result<Vec<Dict>> {
    let partitions = disk_partitions(all)?;
    for partition in &partitions {
        partition.update(&disk_usage(partition.get("mountpoint").unwrap_or_default().to()?)?);
    }
    Ok(partitions)
}

/// Returns when the host booted: in seconds since the epoch, or as local time in a `strftime` format.
#[function("ps.boot_time", example = "'%Y-%m-%d'")]
fn boot_time(time_format: Option<String>) -> Result<Value> {
    let seconds = kernel::boot_time();
    let Some(format) = time_format.filter(|format| !format.is_empty()) else { return Ok(seconds.into()) };
    let booted =
        Timestamp::from_second(seconds.cast_signed()).map_err(|error| Error::execution(error.to_string()))?;
    Ok(Date(booted.to_zoned_datetime(brine_os::time_zone()).datetime()).format(&format)?.into())
}

/// For each name, the sum of a column times a unit. `False` if there are no rows.
fn sums(rows: &[Vec<u64>], columns: &[(&str, usize, u64)]) -> Value {
    let sum = |column: usize| {
        rows.iter().filter_map(|row| row.get(column)).fold(0, |sum: u64, &it| sum.saturating_add(it))
    };
    let sums: Dict =
        columns.iter().map(|&(name, column, unit)| (name, sum(column).saturating_mul(unit))).collect();
    if rows.is_empty() { false.into() } else { sums.into() }
}

/// Returns the traffic of all network interfaces, or of one, or `False` if there is no such one.
#[function("ps.network_io_counters", example = "eth0")]
fn network_io_counters(interface: Option<String>) -> Result<Value> {
    const COLUMNS: [(&str, usize, u64); 8] = [
        ("bytes_sent", 8, 1),
        ("bytes_recv", 0, 1),
        ("packets_sent", 9, 1),
        ("packets_recv", 1, 1),
        ("errin", 2, 1),
        ("errout", 10, 1),
        ("dropin", 3, 1),
        ("dropout", 11, 1),
    ];
    let wanted = interface.filter(|name| !name.is_empty());
    let chosen = kernel::interface_counters()
        .into_iter()
        .filter(|(name, _)| wanted.as_ref().is_none_or(|it| it == name));
    Ok(sums(&chosen.map(|(_, counters)| counters).collect::<Vec<_>>(), &COLUMNS))
}

/// Returns the traffic of all whole disks, or of one device, or `False` if there is no such one.
#[function("ps.disk_io_counters", example = "sda1")]
fn disk_io_counters(device: Option<String>) -> Result<Value> {
    const COLUMNS: [(&str, usize, u64); 9] = [
        ("read_count", 0, 1),
        ("write_count", 4, 1),
        ("read_bytes", 2, SECTOR),
        ("write_bytes", 6, SECTOR),
        ("read_time", 3, 1),
        ("write_time", 7, 1),
        ("read_merged_count", 1, 1),
        ("write_merged_count", 5, 1),
        ("busy_time", 9, 1),
    ];
    let is_wanted = |name: &str| match device.as_deref() {
        None | Some("") => Path::new("/sys/block").join(name.replace('/', "!")).exists(),
        Some(wanted) => wanted == name,
    };
    let chosen = kernel::block_devices().into_iter().filter(|device| is_wanted(&device.name));
    Ok(sums(&chosen.map(|device| device.counters).collect::<Vec<_>>(), &COLUMNS))
}

/// Lists the logins that utmp records.
#[function("ps.get_users")]
fn get_users() -> Result<Vec<Dict>> {
    let records = fs::read("/var/run/utmp").unwrap_or_default();
    Ok(records.as_chunks().0.iter().filter_map(login).collect())
}

fn login(record: &[u8; size_of::<utmpx>()]) -> Option<Dict> {
    let text = |start: usize, longest: usize| {
        let bytes = record.get(start..start + longest)?.split(|&byte| byte == 0).next()?;
        Some(String::from_utf8_lossy(bytes).into_owned())
    };
    let integer = |start: usize| Some(u32::from_ne_bytes(*record.get(start..)?.first_chunk()?));
    if i16::from_ne_bytes(*record.first_chunk()?) != USER_PROCESS {
        return None;
    }
    let host = text(offset_of!(utmpx, ut_host), 256)?;
    Some(dict! {
        "name" => text(offset_of!(utmpx, ut_user), 32)?,
        "terminal" => text(offset_of!(utmpx, ut_line), 32).filter(|line| !line.is_empty()),
        "host" => if matches!(host.as_str(), ":0" | ":0.0") { "localhost" } else { host.as_str() },
        "started" => f64::from(integer(offset_of!(utmpx, ut_tv))?),
        "pid" => integer(offset_of!(utmpx, ut_pid))?,
    })
}
