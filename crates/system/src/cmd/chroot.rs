//! Running a command under another root folder.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use brine_job::{ChildSettings, Job, function};
use brine_os::process::Command;
use brine_os::stop::Stop;
use brine_value::{Dict, Error, Result};
use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;

use super::launch::{CommandLine, Launch};

/// Runs a command with `root` as its root folder, and returns what `cmd.run_all` does. `/dev`,
/// `/proc`, `/sys` and the folders in `binds` are mounted there meanwhile, and the processes that it
/// leaves behind there are ended.
#[function("cmd.run_chroot", example = "/var/lib/machines/web 'apt-get update'")]
fn run_chroot(
    job: &Job,
    root: PathBuf,
    cmd: CommandLine,
    #[flatten] mut launch: Launch,
    binds: Option<Vec<String>>,
) -> Result<Dict> {
    let root = fs::canonicalize(&root).map_err(|error| Error::io(&error, &root))?;
    let mut mounts = Mounts(Vec::new());
    if root != Path::new("/") {
        for (folder, kind) in [("dev", "devtmpfs"), ("proc", "proc"), ("sys", "sysfs")] {
            mounts.add(&["-t", kind, kind], root.join(folder));
        }
        for folder in binds.iter().flatten() {
            mounts.add(&["--bind", "--", folder], root.join(folder.trim_start_matches('/')));
        }
    }

    // The user is one of the new root's, so `chroot` itself must become it.
    let user = launch.runas.take().or_else(|| job.children().runas.clone());
    let group = launch.group.take().unwrap_or_default();
    let shell = if root.join("bin/bash").is_file() { "/bin/bash" } else { "/bin/sh" };
    let mut words = vec!["chroot".to_owned()];
    words.extend(user.map(|user| format!("--userspec={user}:{group}")));
    words.extend([root.display().to_string(), shell.into(), "-c".into(), cmd.joined()]);
    launch.python_shell = Some(false);

    let already_there = processes_under(&root);
    let job = job.with_children(ChildSettings { runas: None, ..job.children().clone() });
    let outcome = launch.run(&job, CommandLine::Words(words));
    end_leftovers(&root, &already_there);
    outcome.map(Dict::from)
}

/// Unmounted, last first, when dropped.
struct Mounts(Vec<PathBuf>);

impl Mounts {
    /// Many commands do without a mount that failed, so that is only logged.
    fn add(&mut self, what: &[&str], folder: PathBuf) {
        match Command::new("mount").args(what).arg(&folder).run() {
            Ok(output) if output.success() => self.0.push(folder),
            _ => tracing::warn!("Could not mount {}", folder.display()),
        }
    }
}

impl Drop for Mounts {
    fn drop(&mut self) {
        for folder in self.0.iter().rev() {
            // A job that was stopped must clean up too.
            let unmount = || Command::new("umount").arg(folder).run();
            if !Stop::default().scope(unmount).is_ok_and(|output| output.success()) {
                tracing::error!("Could not unmount {}", folder.display());
            }
        }
    }
}

fn processes_under(root: &Path) -> Vec<i32> {
    let entries = fs::read_dir("/proc").into_iter().flatten().flatten();
    let inside = entries
        .filter(|entry| fs::read_link(entry.path().join("root")).is_ok_and(|own| own.starts_with(root)));
    inside.filter_map(|entry| entry.file_name().to_str()?.parse().ok()).collect()
}

fn end_leftovers(root: &Path, spared: &[i32]) {
    if root == Path::new("/") {
        return;
    }
    for signal in [Signal::SIGTERM, Signal::SIGTERM, Signal::SIGKILL] {
        let leftovers: Vec<_> =
            processes_under(root).into_iter().filter(|pid| !spared.contains(pid)).collect();
        if leftovers.is_empty() {
            return;
        }
        for pid in leftovers {
            let _ = kill(Pid::from_raw(pid), signal);
        }
        std::thread::sleep(Duration::from_millis(100));
    }
}
