//! Processes that leave their daemon's process group, as a job that may restart the minion does.

use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use nix::sys::signal::{self, Signal};
use nix::unistd::Pid;

/// Names the fleet's folder, in the environment of all that its nodes start.
pub(crate) const MARK: &str = "BRINE_TEST_FLEET";

/// Kills whatever the nodes of the fleet in `root` have left running.
pub(crate) fn kill(root: &Path) {
    let mark = [MARK.as_bytes(), root.as_os_str().as_bytes()].join(&b'=');
    for process in fs::read_dir("/proc").into_iter().flatten().flatten() {
        let Some(pid) = process.file_name().to_str().and_then(|name| name.parse().ok()) else { continue };
        let environment = fs::read(process.path().join("environ")).unwrap_or_default();
        if environment.split(|byte| *byte == 0).any(|entry| entry == mark) {
            _ = signal::kill(Pid::from_raw(pid), Signal::SIGKILL);
        }
    }
}

#[cfg(test)]
mod tests {
    use std::os::unix::process::ExitStatusExt;
    use std::process::Command;

    use super::*;

    #[test]
    fn only_the_fleets_own_are_killed() {
        let folder = tempfile::tempdir().unwrap();
        let start = |name| {
            let child = Command::new("sleep").arg("600").env(MARK, folder.path().join(name)).spawn().unwrap();
            let environment = format!("/proc/{}/environ", child.id());
            crate::wait_until("it to start", || !fs::read(&environment).unwrap().is_empty());
            child
        };
        let [mut ours, mut other] = ["a", "ab"].map(start);
        kill(&folder.path().join("a"));
        assert_eq!(ours.wait().unwrap().signal(), Some(9));
        signal::kill(Pid::from_raw(other.id() as i32), Signal::SIGTERM).unwrap();
        assert_eq!(other.wait().unwrap().signal(), Some(15));
    }
}
