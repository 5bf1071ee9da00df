//! The `status` functions that each present one table of `/proc`.

use brine_job::function;
use brine_value::{Dict, Result, Value, dict};

use crate::live::kernel::{self, CPU_MODES, number, rows, table};

/// Returns the kernel's counters of processor time, interrupts and context switches.
#[function("status.cpustats")]
fn cpustats() -> Result<Dict> {
    let entry = |row: Vec<&str>| {
        let [name, first, rest @ ..] = row.as_slice() else { return None };
        let rest = || rest.iter().map(|word| number(word));
        let totalled = |parts: &str| dict! { "total" => number(first), parts => rest().collect::<Vec<_>>() };
        let value: Value = match *name {
            // Time in guests is already part of `user` and `nice`.
            "cpu" => {
                let ticks = std::iter::once(number(first)).chain(rest());
                CPU_MODES
                    .into_iter()
                    .zip(ticks)
                    .filter(|(mode, _)| !mode.starts_with("guest"))
                    .collect::<Dict>()
                    .into()
            }
            "intr" => totalled("irqs").into(),
            "softirq" => totalled("softirqs").into(),
            _ => number(first),
        };
        Some((name.to_string(), value))
    };
    Ok(rows(&table("stat")).filter_map(entry).collect())
}

/// Returns each of the kernel's figures on memory, as text, with its unit.
#[function("status.meminfo")]
fn meminfo() -> Result<Dict> {
    let entry = |row: Vec<&str>| {
        let (name, figure) = row.split_first()?;
        Some((
            name.replace(':', ""),
            ["value", "unit"].into_iter().zip(figure.iter().copied()).collect::<Dict>(),
        ))
    };
    Ok(rows(&table("meminfo")).filter_map(entry).collect())
}

/// Returns the kernel's description of the last processor.
#[function("status.cpuinfo")]
fn cpuinfo() -> Result<Dict> {
    let entry = |line: &str| {
        let (name, text) = line.split_once(':')?;
        let value: Value = match name.trim() {
            "flags" => text.split_whitespace().collect::<Vec<_>>().into(),
            _ => text.trim().into(),
        };
        Some((name.trim().to_owned(), value))
    };
    Ok(table("cpuinfo").lines().filter_map(entry).collect())
}

/// Returns the counters of reads and writes of each block device.
#[function("status.diskstats")]
fn diskstats() -> Result<Dict> {
    const COUNTERS: &str = "reads_issued reads_merged sectors_read ms_spent_reading writes_completed \
        writes_merged sectors_written ms_spent_writing io_in_progress ms_spent_in_io weighted_ms_spent_in_io";
    let entry = |device: kernel::BlockDevice| {
        let stats = dict! { "major" => device.major, "minor" => device.minor, "device" => &device.name };
        stats.update(&COUNTERS.split(' ').zip(device.counters).collect());
        (device.name, stats)
    };
    Ok(kernel::block_devices().into_iter().map(entry).collect())
}

/// Returns the kernel's counters of paging and other work on virtual memory.
#[function("status.vmstats")]
fn vmstats() -> Result<Dict> {
    let text = table("vmstat");
    Ok(text
        .lines()
        .filter_map(|line| line.split_once(' '))
        .map(|(name, count)| (name, number(count)))
        .collect())
}

/// Returns the kernel's extended counters of each network protocol.
#[function("status.netstats")]
fn netstats() -> Result<Dict> {
    let text = table("net/netstat");
    let lines: Vec<_> = text.lines().filter_map(|line| line.split_once(':')).collect();
    let protocol = |[(name, labels), (_, counts)]: &[(&str, &str); 2]| {
        (
            name.to_string(),
            labels.split_whitespace().zip(counts.split_whitespace().map(number)).collect::<Dict>(),
        )
    };
    Ok(lines.as_chunks().0.iter().map(protocol).collect())
}

/// Returns the counters of traffic and errors of each network interface.
#[function("status.netdev")]
fn netdev() -> Result<Dict> {
    const COUNTERS: &str = "rx_bytes rx_packets rx_errs rx_drop rx_fifo rx_frame rx_compressed rx_multicast \
        tx_bytes tx_packets tx_errs tx_drop tx_fifo tx_colls tx_carrier tx_compressed";
    let entry = |(name, counters): (String, Vec<u64>)| {
        let stats = dict! { "iface" => &name };
        stats.update(&COUNTERS.split(' ').zip(counters).collect());
        (name, stats)
    };
    Ok(kernel::interface_counters().into_iter().map(entry).collect())
}
