//! `brine link`: the links through which Brine answers to Salt's names.

use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};

use brine_value::{Error, Result};
use clap::Parser;

use super::COMMANDS;
use crate::exit::Status;
use crate::flags;

/// Make links named salt, salt-call, salt-master and so on, that point to this executable.
#[derive(Parser)]
#[command(name = "brine link")]
struct Flags {
    /// The folder to put them in; it is made if need be
    folder: PathBuf,
    /// Replace files that are not links to a Brine, such as Salt's own commands
    #[arg(short, long)]
    force: bool,
}

pub fn run(words: Vec<OsString>) -> Status {
    let flags: Flags = flags::parse(words, &[])?;
    make_links(&flags.folder, flags.force)?;
    Ok(0)
}

pub fn make_links(folder: &Path, force: bool) -> Result<()> {
    let executable = std::env::current_exe().map_err(|error| Error::io(&error, "/proc/self/exe"))?;
    let links: Vec<_> = COMMANDS.iter().filter_map(|command| Some(folder.join(command.link?))).collect();
    let is_ours =
        |link: &Path| fs::read_link(link).is_ok_and(|target| target.file_name() == executable.file_name());
    if let Some(other) = links.iter().find(|link| !force && link.symlink_metadata().is_ok() && !is_ours(link))
    {
        return Err(Error::execution(format!(
            "{} exists and is not a link to Brine; --force replaces it",
            other.display()
        )));
    }
    fs::create_dir_all(folder).map_err(|error| Error::io(&error, folder))?;
    for link in &links {
        // Renamed into place, so that the command is never missing.
        let fresh = link.with_extension(format!("new{}", std::process::id()));
        let made = std::os::unix::fs::symlink(&executable, &fresh).and_then(|()| fs::rename(&fresh, link));
        made.inspect_err(|_| drop(fs::remove_file(&fresh))).map_err(|error| Error::io(&error, link))?;
    }
    Ok(())
}
