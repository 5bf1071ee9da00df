//! `file.grep` and `file.open_files`.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

use brine_job::{Job, function};
use brine_text::shell;
use brine_value::{Args, Dict, Error, Result, Value};

use crate::file::path::{self, UserPath};

/// Runs `grep` on the files that a shell pattern matches. Each option is an argument of its own.
#[function("file.grep", example = "/etc/passwd nobody -- -i")]
fn grep(job: &Job, path: UserPath, pattern: String, #[args] opts: Vec<String>) -> Result<Value> {
    let mut words = vec![Value::from("grep")];
    for option in opts {
        let split = shell::split(&option)?;
        if split.len() > 1 {
            return Err(Error::invocation(format!(
                "Passing multiple command line arguments in a single string is not supported, please pass the \
                 following arguments separately: {option}"
            )));
        }
        words.extend(split.into_iter().map(Value::from));
    }
    let files = Some(path::glob(&path)).filter(|files| !files.is_empty()).unwrap_or(vec![path.to_path_buf()]);
    words.extend(["-e".into(), pattern.into(), "--".into()]);
    words.extend(files.into_iter().map(Value::from));
    job.call("cmd.run_all", Args::new([words]).with("python_shell", false))
}

/// A process's program and its open files that still have a name.
fn held_by(process: &Path) -> BTreeSet<PathBuf> {
    let descriptors =
        fs::read_dir(process.join("fd")).into_iter().flatten().flatten().map(|entry| entry.path());
    let targets = descriptors.chain([process.join("exe")]).filter_map(|link| link.read_link().ok());
    targets.filter(|target| target.is_absolute() && target.exists()).collect()
}

/// Returns each open file with the processes that hold it, or with `by_pid` the reverse.
#[function("file.open_files")]
fn open_files(#[default(false)] by_pid: bool) -> Result<Dict> {
    let entries = fs::read_dir("/proc").map_err(|error| Error::io(&error, "/proc"))?.flatten();
    let processes: BTreeMap<u32, _> = entries
        .filter_map(|entry| Some((entry.file_name().to_str()?.parse().ok()?, held_by(&entry.path()))))
        .collect();
    if by_pid {
        return Ok(processes.into_iter().map(|(pid, files)| (pid, Vec::from_iter(files))).collect());
    }
    let mut holders = BTreeMap::<_, Vec<_>>::new();
    for (pid, files) in processes {
        files.into_iter().for_each(|file| holders.entry(file).or_default().push(pid));
    }
    Ok(holders.into_iter().collect())
}
