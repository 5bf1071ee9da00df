//! The minion's data store: one msgpack dict in its cache folder.

use std::fs::{self, File};
use std::io::ErrorKind;

use brine_config::{Options, opt};
use brine_value::{Dict, Error, Result};

const FILE: &str = "datastore";

pub(super) fn load(options: &Options) -> Result<Dict> {
    let path = options.get(opt::CACHEDIR).join(FILE);
    match fs::read(&path) {
        Ok(bytes) => brine_msgpack::unpack_exact(&bytes)
            .and_then(|data| data.to())
            .map_err(|error| error.context(path.display())),
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(Dict::new()),
        Err(error) => Err(Error::io(&error, path)),
    }
}

/// Changes the store, while no other job can.
pub(super) fn edit(options: &Options, change: impl FnOnce(&Dict)) -> Result<()> {
    let folder = options.get(opt::CACHEDIR);
    let lock = fs::create_dir_all(&folder).and_then(|()| File::create(folder.join(".datastore.lock")));
    let _held =
        lock.and_then(|lock| lock.lock().map(|()| lock)).map_err(|error| Error::io(&error, &folder))?;
    let data = load(options)?;
    change(&data);
    brine_os::atomic::write(folder.join(FILE), brine_msgpack::pack(&data.into())?, 0o600)
}
