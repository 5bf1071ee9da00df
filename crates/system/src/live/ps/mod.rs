//! `ps`: finding, ranking and signalling processes.

mod details;
mod resources;

use brine_os::stop::sleep;
use std::time::Duration;

use brine_job::{Job, function};
use brine_text::regex::{Flags, Regex};
use brine_value::{Dict, Error, Result, Value, dict};
use nix::errno::Errno;
use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;

use super::process::{self, Field, Owners, Process};
use crate::tool::{self, Operand};

/// Lists the ids of all processes.
#[function("ps.get_pid_list")]
fn get_pid_list() -> Result<Vec<u32>> {
    Ok(process::numbered(""))
}

/// Lists the processes that use the most processor time during `interval` seconds.
#[function("ps.top", example = "5 10")]
fn top(#[default(5)] num_processes: usize, #[default(3)] interval: Duration) -> Result<Vec<Dict>> {
    let used = |process: &Process| process.get(Field::UserTicks) + process.get(Field::SystemTicks);
    let before: Vec<_> = Process::all().map(|process| (process.pid, used(&process))).collect();
    sleep(interval)?;
    let mut ranked: Vec<_> =
        before.into_iter().filter_map(|(pid, before)| Some((Process::find(pid)?, before))).collect();
    ranked.sort_by_cached_key(|(process, before)| before - used(process));
    let mut owners = Owners::default();
    let describe = |(process, _): (Process, i64)| {
        let arguments = process.arguments();
        dict! {
            "cmd" => if arguments.is_empty() { Value::from(process.name()) } else { arguments.into() },
            "user" => owners.real(&process),
            "status" => process.state(),
            "pid" => process.pid,
            "create_time" => details::create_time(&process),
            "cpu" => details::cpu_times(&process).into_iter().collect::<Dict>(),
            "mem" => details::memory(&process).into_iter().collect::<Dict>(),
        }
    };
    Ok(ranked.into_iter().take(num_processes).map(describe).collect())
}

/// Lists the id and name of each process in a state, such as `running`, `sleeping` or `zombie`.
#[function("ps.status", example = "zombie")]
fn status(status: String) -> Result<Vec<Dict>> {
    if status.is_empty() {
        return Err(Error::invocation("Filter is required for ps.status"));
    }
    let found = Process::all().filter(|process| process.state() == status);
    Ok(found.map(|process| dict! { "pid" => process.pid, "name" => process.name() }).collect())
}

fn search(user: Option<&str>, full: bool, matches: impl Fn(&str) -> Result<bool>) -> Result<Vec<Process>> {
    let (mut owners, mut found) = (Owners::default(), Vec::new());
    for process in Process::all() {
        let text = if full { process.arguments().join(" ") } else { process.name() };
        if matches(&text)? && (user.is_none() || owners.real(&process).as_deref() == user) {
            found.push(process);
        }
    }
    Ok(found)
}

/// Lists the ids of the processes whose name, or with `full` whose command line, holds `pattern`.
/// Returns `None` if there are none.
#[function("ps.pgrep", example = "nginx user=www-data")]
fn pgrep(
    pattern: String,
    user: Option<String>,
    #[default(false)] full: bool,
    #[default(false)] pattern_is_regex: bool,
) -> Result<Option<Vec<u32>>> {
    let regex = pattern_is_regex.then(|| Regex::new(&pattern, Flags::NONE)).transpose()?;
    let found = search(user.as_deref(), full, |text| match &regex {
        Some(regex) => Ok(regex.search(text)?.is_some()),
        None => Ok(text.contains(&pattern)),
    })?;
    Ok((!found.is_empty()).then(|| found.iter().map(|process| process.pid).collect()))
}

/// Whether the process was there. Signal 0 only asks that.
fn send(pid: u32, signal: i32) -> Result<bool> {
    // To the kernel, 0 and negative numbers are whole groups of processes.
    let Ok(target @ 1..) = i32::try_from(pid) else {
        return Err(Error::invocation(format!("{pid} is not the id of a process")));
    };
    let known = (signal != 0).then(|| Signal::try_from(signal)).transpose();
    let known = known.map_err(|_| Error::invocation(format!("{signal} is not a standard signal")))?;
    match kill(Pid::from_raw(target), known) {
        Ok(()) => Ok(true),
        Err(Errno::ESRCH) => Ok(false),
        Err(error) => Err(Error::execution(format!("Cannot signal process {pid}: {}", error.desc()))),
    }
}

/// Sends a signal to a process. Returns `False` if there is no such process.
#[function("ps.kill_pid", example = "2000 signal=9")]
fn kill_pid(pid: u32, #[default(15)] signal: i32) -> Result<bool> {
    send(pid, signal)
}

/// Sends a signal to the other processes whose name, or with `full` whose command line, holds
/// `pattern`. Returns their ids under `killed`, or `None`.
#[function("ps.pkill", example = "nginx signal=1")]
fn pkill(
    pattern: String,
    user: Option<String>,
    #[default(15)] signal: i32,
    #[default(false)] full: bool,
) -> Result<Option<Dict>> {
    if pattern.is_empty() {
        return Err(Error::invocation("An empty pattern would match every process"));
    }
    let mut killed = Vec::new();
    for process in search(user.as_deref(), full, |text| Ok(text.contains(&pattern)))? {
        if !process.is_this_one() && send(process.pid, signal)? {
            killed.push(process.pid);
        }
    }
    Ok((!killed.is_empty()).then(|| dict! { "killed" => killed }))
}

/// Returns `name`, and what `lsof` prints of the processes whose names start with it.
#[function("ps.lsof", example = "nginx")]
fn lsof(job: &Job, name: Operand) -> Result<Vec<String>> {
    Ok(vec![name.0.clone(), tool::printed(job, "lsof", &["-c", &name.0])?])
}

fn lines_with(name: &str, listing: &str) -> Vec<Value> {
    vec![name.into(), listing.lines().filter(|line| line.contains(name)).collect::<Vec<_>>().into()]
}

/// Returns `name`, and the lines of `netstat -nap` that hold it.
#[function("ps.netstat", example = "nginx")]
fn netstat(job: &Job, name: String) -> Result<Vec<Value>> {
    Ok(lines_with(&name, &tool::printed(job, "netstat", &["-nap"])?))
}

/// Returns `name`, and the lines of `ss -neap` that hold it.
#[function("ps.ss", example = "nginx")]
fn ss(job: &Job, name: String) -> Result<Vec<Value>> {
    Ok(lines_with(&name, &tool::printed(job, "ss", &["-neap"])?))
}

/// Returns `name`, the lines of `ps aux` in which that regular expression is found, and their count.
#[function("ps.psaux", example = "'www-data.+nginx'")]
fn psaux(job: &Job, name: String) -> Result<Vec<Value>> {
    let (pattern, listing) = (Regex::new(&name, Flags::NONE)?, tool::printed(job, "ps", &["aux"])?);
    let mut found = Vec::new();
    for line in listing.lines().filter(|line| !line.contains(" ps.psaux ")) {
        if pattern.search(line)?.is_some() {
            found.push(line);
        }
    }
    let count = format!("{} occurrence(s).", found.len());
    Ok(vec![name.into(), found.into(), count.into()])
}
