//! `_file_recv`: files that a minion pushes into its own folder on the master.

use std::fs::{self, File};
use std::io;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use brine_config::opt;
use brine_value::{Error, List, Result, Str, Value};
use brine_wire::message::{Blob, field};

use crate::log::throttled;
use crate::master::Master;
use crate::request::Opened;

pub(super) fn receive(master: &Master, request: &Opened) -> Result<Value> {
    if !master.options.get(opt::FILE_RECV) {
        return Ok(false.into());
    }
    let id = request.id()?;
    let stored =
        store(master, request).inspect_err(|error| throttled!(warn, "Refused a file from {id}: {error}"));
    Ok(stored.is_ok().into())
}

fn store(master: &Master, request: &Opened) -> Result<()> {
    let load = &request.load;
    let (offset, data): (u64, Blob) = (field(load, "loc")?, field(load, "data")?);
    let most = master.options.get(opt::FILE_RECV_MAX_SIZE);
    if offset.saturating_add(data.len() as u64) > u64::from(most) << 20 {
        return Err(Error::limit(format!("file_recv_max_size limit of {most} MB exceeded")));
    }
    let folder = master.options.get(opt::CACHEDIR).join("minions").join(request.id()?.as_str()).join("files");
    let path = folder.join(relative_path(&field(load, "path")?)?);
    write_at(&path, offset, &data).map_err(|error| Error::io(&error, &path))
}

/// Each part must be a plain name. Minions send an empty one for a doubled slash.
fn relative_path(parts: &List) -> Result<PathBuf> {
    let parts = Value::from(parts.clone()).to::<Vec<Str>>()?;
    let is_plain = |part: &Str| &**part != ".." && !part.contains(['/', '\0']);
    let path: PathBuf = parts.iter().map(|part| &**part).filter(|part| !matches!(*part, "" | ".")).collect();
    if !parts.iter().all(is_plain) || path.as_os_str().is_empty() {
        return Err(Error::value_error("its path is empty or leads out of the minion's folder"));
    }
    Ok(path)
}

fn write_at(path: &Path, offset: u64, data: &[u8]) -> io::Result<()> {
    path.parent().map(fs::create_dir_all).transpose()?;
    let file = File::options().write(true).create(offset == 0).truncate(offset == 0).open(path)?;
    if offset > file.metadata()?.len() {
        return Err(io::Error::other("an earlier chunk is missing"));
    }
    file.write_all_at(data, offset)
}
