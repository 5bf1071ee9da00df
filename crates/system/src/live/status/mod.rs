//! `status`: the state of the host.

mod tables;

use std::collections::BTreeSet;
use std::net::{IpAddr, ToSocketAddrs};
use std::path::Path;

use brine_config::opt;
use brine_filters::date::Date;
use brine_job::{Job, function};
use brine_os::process::which;
use brine_text::fnmatch;
use brine_text::regex::{Flags, Regex};
use brine_value::{Args, Dict, Error, Result, Value, dict};
use jiff::Timestamp;
use jiff::tz::TimeZone;
use nix::sys::statvfs::statvfs;

use super::kernel;
use super::process::{Field, Owners, Process};
use crate::tool;

/// Returns the local time in a `strftime` format.
#[function("status.time", example = "'%Y-%m-%d %H:%M'")]
fn time(#[default("%A, %d. %B %Y %I:%M%p")] format: String) -> Result<String> {
    Date(brine_os::local_time().datetime()).format(&format)
}

/// Returns when the host booted, how long it has been up, and how many lines `who` prints.
#[function("status.uptime")]
fn uptime(job: &Job) -> Result<Dict> {
    let seconds = kernel::leading_numbers::<1>("uptime")?[0] as i64;
    let since = Timestamp::from_microsecond(Timestamp::now().as_microsecond() - seconds * 1_000_000)
        .map_err(|error| Error::execution(error.to_string()))?;
    let report = dict! {
        "seconds" => seconds,
        "since_iso" => Date(since.to_zoned_datetime(TimeZone::UTC).datetime()).format("%Y-%m-%dT%H:%M:%S.%f")?,
        "since_t" => since.as_second(),
        "days" => seconds / 86_400,
        "time" => format!("{}:{}", seconds % 86_400 / 3600, seconds % 3600 / 60),
    };
    if which("who").is_some() {
        report.insert("users", tool::printed(job, "who", &["-s"])?.split('\n').count());
    }
    Ok(report)
}

/// Returns the load averages over 1, 5 and 15 minutes.
#[function("status.loadavg")]
fn loadavg() -> Result<Dict> {
    Ok(["1-min", "5-min", "15-min"].into_iter().zip(kernel::leading_numbers::<3>("loadavg")?).collect())
}

/// Returns how many processors the minion may use.
#[function("status.nproc")]
fn nproc() -> Result<usize> {
    Ok(Process::find(std::process::id()).map_or(0, |this| this.affinity().len()))
}

/// Returns the kernel's version line.
#[function("status.version")]
fn version() -> Result<String> {
    Ok(kernel::read("/proc/version")?.trim().to_owned())
}

/// Returns the total and available bytes of file systems: all of them, or those of the given paths
/// and globs of types.
#[function("status.diskusage", example = "/ 'ext?'")]
fn diskusage(#[args] args: Vec<String>) -> Result<Dict> {
    let is_wanted = |kind: &str| args.is_empty() || args.iter().any(|glob| fnmatch::matches(kind, glob));
    let mounted =
        kernel::mounts().into_iter().filter(|mount| is_wanted(&mount.kind)).map(|mount| mount.point);
    let paths: BTreeSet<_> =
        args.iter().filter(|path| path.starts_with('/')).cloned().chain(mounted).collect();
    let usage = |path: String| {
        let sizes = statvfs(path.as_str()).ok();
        let available = sizes.map(|it| it.blocks_available().saturating_mul(it.block_size()));
        let total = sizes.map(|it| it.blocks().saturating_mul(it.block_size()));
        (path, dict! { "available" => available, "total" => total })
    };
    Ok(paths.into_iter().filter(|path| Path::new(path).exists()).map(usage).collect())
}

/// Returns the user and command line of each process, by its id.
#[function("status.procs")]
fn procs() -> Result<Dict> {
    let mut owners = Owners::default();
    let entry = |process: Process| {
        let user = owners.effective(&process)?;
        Some((process.pid.to_string(), dict! { "user" => user, "cmd" => process.command() }))
    };
    Ok(Process::all().filter_map(entry).collect())
}

/// Returns, one on each line, the ids of the other processes in whose user, id, parent's id and
/// command line a regular expression is found.
#[function("status.pid", example = "sshd")]
fn pid(sig: String) -> Result<String> {
    let (pattern, mut owners, mut found) = (Regex::new(&sig, Flags::NONE)?, Owners::default(), Vec::new());
    for process in Process::all().filter(|process| !process.is_this_one()) {
        let user = owners.effective(&process).unwrap_or_default();
        let line = format!("{user} {} {} {}", process.pid, process.get(Field::Parent), process.command());
        if pattern.search(&line)?.is_some() {
            found.push(process.pid.to_string());
        }
    }
    Ok(found.join("\n"))
}

/// Lists who is logged in and what they are running.
#[function("status.w")]
fn w(job: &Job) -> Result<Vec<Dict>> {
    const COLUMNS: [&str; 6] = ["user", "tty", "login", "idle", "jcpu", "pcpu"];
    let session = |row: Vec<&str>| {
        let (columns, command) = row.split_at_checked(COLUMNS.len())?;
        let session: Dict = COLUMNS.into_iter().zip(columns.iter().copied()).collect();
        session.insert("what", command.join(" "));
        Some(session)
    };
    Ok(kernel::rows(&tool::run(job, "w", &["-fh"])?.stdout).filter_map(session).collect())
}

/// Returns the results of the other `status` functions that describe the whole host.
#[function("status.all_status")]
fn all_status(job: &Job) -> Result<Dict> {
    const PARTS: &str =
        "cpuinfo cpustats diskstats diskusage loadavg meminfo netdev netstats uptime vmstats w";
    PARTS.split(' ').map(|part| Ok((part, job.call(&format!("status.{part}"), Args::default())?))).collect()
}

/// Returns chosen items of other `status` functions. An option or pillar key such as
/// `status.cpustats.custom` lists the items to take from that function.
#[function("status.custom")]
fn custom(job: &Job) -> Result<Dict> {
    let (choices, chosen) = (job.call("config.dot_vals", Args::new(["status"]))?.to::<Dict>()?, Dict::new());
    for (key, items) in choices.entries().iter() {
        let key = key.to_string();
        let name = key.rsplit_once('.').map_or("", |(name, _)| name);
        if name == "status.custom" || job.function(name).is_none() {
            tracing::warn!("custom status {name} isn't loaded");
            continue;
        }
        let all = job.call(name, Args::default())?;
        for item in items.to::<Vec<String>>().map_err(|error| error.context(&key))? {
            chosen.insert(&item, all.get(&item).unwrap_or_else(|| "UNKNOWN".into()));
        }
    }
    Ok(chosen)
}

/// Tells whether this host has a connection to a master's publish port, and fires a local event if
/// that is not what `connected` says. Returns `None` for a name that does not resolve.
#[function("status.master", example = "salt.example.com")]
fn master(job: &Job, master: Option<String>, #[default(true)] connected: bool) -> Result<Option<bool>> {
    let port: u16 = job.options().get(opt::PUBLISH_PORT);
    let resolved = master.as_deref().and_then(|name| (name, port).to_socket_addrs().ok());
    let Some(addresses) = resolved.map(|found| found.map(|it| it.ip()).collect::<Vec<_>>()) else {
        return Ok(None);
    };
    let is_to_master = |socket: &Value| {
        let address = socket.get("remote_addr").and_then(|text| text.to_string().parse::<IpAddr>().ok());
        socket.get("remote_port").and_then(|port| port.as_i64()) == Some(port.into())
            && address.is_some_and(|address| addresses.contains(&address.to_canonical()))
    };
    let sockets = job.call("network.active_tcp", Args::default())?.to::<Dict>()?;
    let is_connected = sockets.entries().values().any(is_to_master);
    if is_connected != connected {
        let tag = if is_connected { "__master_connected" } else { "__master_disconnected" };
        job.call("event.fire", Args::new([dict! { "master" => master }]).with("tag", tag))?;
    }
    Ok(Some(is_connected))
}
