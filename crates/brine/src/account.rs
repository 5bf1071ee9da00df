//! Becoming the configured `user`, once, before any work starts.

use std::ffi::CString;
use std::os::unix::fs::lchown;
use std::path::Path;

use brine_config::{Options, opt};
use brine_value::Error;
use nix::unistd::{Uid, User, initgroups, setgid, setuid};

use crate::exit::Stop;

const NO_USER: u8 = 67;

/// Root takes on the account, after giving it those of `folders` that have to be made. Anyone else
/// stays who they are.
pub fn become_configured_user(options: &Options, folders: &[&Path]) -> Result<(), Stop> {
    let name = options.get(opt::USER);
    if !Uid::effective().is_root() || matches!(&*name, "" | "root") {
        return Ok(());
    }
    let user = User::from_name(&name)
        .ok()
        .flatten()
        .ok_or_else(|| Stop::new(NO_USER, format!("User not found: \"{name}\"")))?;
    for folder in folders.iter().filter(|folder| !folder.exists()) {
        let made = std::fs::create_dir_all(folder)
            .and_then(|()| lchown(folder, Some(user.uid.as_raw()), Some(user.gid.as_raw())));
        made.map_err(|error| Error::io(&error, folder))?;
    }
    let groups = initgroups(&CString::new(&*name).unwrap_or_default(), user.gid);
    let switched = groups.and_then(|()| setgid(user.gid)).and_then(|()| setuid(user.uid));
    switched.map_err(|error| {
        Stop::new(NO_USER, format!("Salt configured to run as user \"{name}\" but unable to switch: {error}"))
    })
}
