//! Signalling a child together with all that it has started.

use std::collections::{BTreeSet, HashMap};
use std::fs;
use std::os::fd::AsFd;
use std::path::PathBuf;

use nix::sys::signal::{Signal, kill};
use nix::sys::stat::fstat;
use nix::unistd::Pid;
use parking_lot::Mutex;

/// Looks for newcomers this many times, in case the family forks while it is being frozen.
const ROUNDS: usize = 16;

/// An id with its start time, which tells the process from a later one with the same id.
type Member = (i32, u64);

/// What `/proc` calls a pipe.
pub fn pipe_name(pipe: impl AsFd) -> Option<PathBuf> {
    Some(format!("pipe:[{}]", fstat(pipe).ok()?.st_ino).into())
}

/// Signals the child, whatever prints to one of `pipes` though its parent has gone, whatever was
/// signalled before, and the descendants of them all.
pub fn signaller(child: u32, pipes: Vec<PathBuf>) -> impl Fn(Signal) + Send {
    let (child, known) = (child.cast_signed(), Mutex::new(BTreeSet::new()));
    move |signal| {
        let send = |pid, signal| _ = kill(Pid::from_raw(pid), signal);
        let (mut known, mut found) = (known.lock(), BTreeSet::new());
        let is_fatal = crate::stop::is_fatal(signal);
        for _ in 0..if is_fatal { ROUNDS } else { 1 } {
            let mut newcomers = members(child, &pipes, &known);
            newcomers.retain(|member| found.insert(*member));
            if newcomers.is_empty() {
                break;
            }
            // Or a shell would go on to its next command when its present one has died.
            newcomers.iter().filter(|_| is_fatal).for_each(|(pid, _)| send(*pid, Signal::SIGSTOP));
            known.extend(newcomers);
        }
        // Without `/proc`, only the child is known.
        let pids: BTreeSet<_> = found.iter().map(|(pid, _)| *pid).chain([child]).collect();
        pids.iter().for_each(|pid| send(*pid, signal));
        pids.iter().filter(|_| is_fatal).for_each(|pid| send(*pid, Signal::SIGCONT));
        *known = found;
    }
}

fn members(child: i32, pipes: &[PathBuf], known: &BTreeSet<Member>) -> Vec<Member> {
    let (mut family, mut children) = (Vec::new(), HashMap::<i32, Vec<Member>>::new());
    let ids = fs::read_dir("/proc").into_iter().flatten().flatten();
    for pid in ids.filter_map(|entry| entry.file_name().to_str()?.parse::<i32>().ok()) {
        let Some((parent, started)) = lineage(pid) else { continue };
        let prints = |fd| fs::read_link(format!("/proc/{pid}/fd/{fd}")).is_ok_and(|to| pipes.contains(&to));
        if pid == child || known.contains(&(pid, started)) || prints(1) || prints(2) {
            family.push((pid, started));
        } else {
            children.entry(parent).or_default().push((pid, started));
        }
    }
    family.retain(|(pid, _)| pid.cast_unsigned() != std::process::id());
    let mut next = 0;
    while let Some((pid, _)) = family.get(next) {
        family.extend(children.remove(pid).unwrap_or_default());
        next += 1;
    }
    family
}

/// The parent and the start time.
fn lineage(pid: i32) -> Option<(i32, u64)> {
    let stat = fs::read(format!("/proc/{pid}/stat")).ok()?;
    let stat = String::from_utf8_lossy(&stat);
    let mut fields = stat.rsplit_once(") ")?.1.split(' ');
    Some((fields.nth(1)?.parse().ok()?, fields.nth(17)?.parse().ok()?))
}
