//! One folder of `extension_modules`, as a copy of the file server's.

use std::collections::BTreeMap;
use std::fs::{self, DirBuilder};
use std::io::ErrorKind;
use std::os::unix::fs::DirBuilderExt;
use std::path::Path;

use brine_config::{SaltEnv, opt};
use brine_job::Job;
use brine_value::{Error, Result};

/// Makes the folder of `kind` hold the `wanted` files of `_kind`. Returns those that it wrote.
pub(super) fn update<'a>(
    job: &Job,
    kind: &str,
    wanted: &BTreeMap<&'a str, &SaltEnv>,
) -> Result<Vec<&'a str>> {
    let folder = job.options().get(opt::EXTENSION_MODULES).join(kind);
    let mut written = Vec::new();
    for (&file, env) in wanted {
        if file.split('/').any(|part| matches!(part, "" | "." | "..")) {
            return Err(Error::execution(format!(
                "The file server lists {file:?}, which is not inside _{kind}"
            )));
        }
        let Some(contents) = job.files().read(env, &format!("_{kind}/{file}"))? else { continue };
        let path = folder.join(file);
        if fs::read(&path).is_ok_and(|present| *present == *contents) {
            continue;
        }
        let parent = path.parent().unwrap_or(&folder);
        DirBuilder::new()
            .recursive(true)
            .mode(0o700)
            .create(parent)
            .map_err(|error| Error::io(&error, parent))?;
        brine_os::atomic::write(&path, &contents, 0o600)?;
        written.push(file);
    }
    if job.options().get(opt::CLEAN_DYNAMIC_MODULES) {
        for file in files_in(&folder)?.iter().filter(|file| !wanted.contains_key(file.as_str())) {
            remove(&folder, &folder.join(file))?;
        }
    }
    Ok(written)
}

/// Removes a file, and the folders below `top` that this leaves empty.
fn remove(top: &Path, file: &Path) -> Result<()> {
    match fs::remove_file(file) {
        Err(error) if error.kind() != ErrorKind::NotFound => return Err(Error::io(&error, file)),
        _ => {}
    }
    let _ = file.ancestors().skip(1).take_while(|folder| *folder != top).try_for_each(fs::remove_dir);
    Ok(())
}

/// The relative paths of the files below a folder, sorted. Hidden ones may be another sync's, half written.
pub(super) fn files_in(top: &Path) -> Result<Vec<String>> {
    let (mut files, mut pending) = (Vec::new(), vec![String::new()]);
    while let Some(prefix) = pending.pop() {
        let folder = top.join(&prefix);
        let entries = match fs::read_dir(&folder) {
            Err(error) if error.kind() == ErrorKind::NotFound => continue,
            other => other.map_err(|error| Error::io(&error, &folder))?,
        };
        for entry in entries.flatten() {
            match entry.file_name().to_str().filter(|name| !name.starts_with('.')) {
                Some(name) if entry.file_type().is_ok_and(|kind| kind.is_dir()) => {
                    pending.push(format!("{prefix}{name}/"))
                }
                Some(name) => files.push(format!("{prefix}{name}")),
                None => {}
            }
        }
    }
    files.sort();
    Ok(files)
}
