//! Which new keys are accepted or rejected without an operator.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::time::Duration;

use brine_config::{MinionId, Options, opt};
use brine_os::accounts::User;
use brine_store::Keys;
use brine_value::{Dict, Error, Result};

use crate::log::throttled;
use crate::patterns::fits;

const DEFAULT_STUB_MINUTES: u32 = 120;

/// An error means that the list cannot be consulted, and so that nothing may be accepted.
pub(crate) fn rejects(options: &Options, id: &MinionId) -> Result<bool> {
    options.get(opt::AUTOREJECT_FILE).map_or(Ok(false), |path| lists(options, &path, |line| fits(id, line)))
}

/// Uses up the id's file in `minions_autosign`, if it comes to that.
pub(crate) fn accepts(options: &Options, keys: &Keys, id: &MinionId, grains: &Dict) -> bool {
    let by_file = |path: &Path| trusted(lists(options, path, |line| fits(id, line)));
    options.get(opt::AUTO_ACCEPT)
        || options.get(opt::AUTOSIGN_FILE).is_some_and(|path| by_file(&path))
        || take_stub(options, &keys.autosign_folder().join(id.as_str()))
        || options.get(opt::AUTOSIGN_GRAINS_DIR).is_some_and(|folder| by_grains(options, &folder, grains))
}

fn trusted(answer: Result<bool>) -> bool {
    answer.unwrap_or_else(|error| {
        throttled!(warn, "{error}; ignoring its content");
        false
    })
}

fn take_stub(options: &Options, stub: &Path) -> bool {
    let Ok(written) = fs::metadata(stub).and_then(|stub| stub.modified()) else {
        return false;
    };
    let minutes = options.get(opt::AUTOSIGN_TIMEOUT).unwrap_or(DEFAULT_STUB_MINUTES);
    let expired = minutes > 0 && written.elapsed().is_ok_and(|age| age > Duration::from_mins(minutes.into()));
    if expired {
        tracing::warn!("Autosign keyid expired {}", stub.display());
    }
    fs::remove_file(stub).is_ok() && !expired
}

/// Goes by the folder's names, so that no name from a peer becomes a path.
fn by_grains(options: &Options, folder: &Path, grains: &Dict) -> bool {
    fs::read_dir(folder).into_iter().flatten().flatten().any(|file| {
        let sent = file.file_name().to_str().and_then(|name| grains.get(name)).map(|value| value.to_string());
        sent.is_some_and(|sent| trusted(lists(options, &file.path(), |line| line == sent)))
    })
}

/// Whether a line of the file, other than a comment or a blank, is `wanted`. A missing file has none.
fn lists(options: &Options, path: &Path, wanted: impl Fn(&str) -> bool) -> Result<bool> {
    let file = match fs::metadata(path) {
        Err(error) if error.kind() == std::io::ErrorKind::NotFound => return Ok(false),
        other => other.map_err(|error| Error::io(&error, path))?,
    };
    let group_may_write = || {
        options.get(opt::PERMISSIVE_PKI_ACCESS)
            && User::current().is_some_and(|user| user.uid != 0 || user.group_ids().contains(&file.gid()))
    };
    if file.mode() & 0o002 != 0 || file.mode() & 0o020 != 0 && !group_may_write() {
        return Err(Error::execution(format!(
            "Wrong permissions for {}: others may write to it",
            path.display()
        )));
    }
    let bytes = fs::read(path).map_err(|error| Error::io(&error, path))?;
    let text = String::from_utf8_lossy(&bytes);
    let mut lines = text.trim_start_matches('\u{feff}').lines().map(str::trim);
    Ok(lines.any(|line| !line.is_empty() && !line.starts_with('#') && wanted(line)))
}
