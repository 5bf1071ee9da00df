//! `brine manuals`: man pages and shell completions, made from the flags of each command.

use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};

use brine_value::{Error, Result};
use clap::{Command, Parser};
use clap_complete::Shell;
use clap_mangen::Man;

use super::COMMANDS;
use crate::exit::Status;
use crate::flags;

/// Write the man pages, and completions for bash, zsh and fish.
#[derive(Parser)]
#[command(name = "brine manuals")]
struct Flags {
    /// The folder under which man and the shells look, such as /usr/local/share
    folder: PathBuf,
}

pub fn run(words: Vec<OsString>) -> Status {
    let Flags { folder } = flags::parse(words, &[])?;
    let about = env!("CARGO_PKG_DESCRIPTION");
    let mut brine =
        Command::new("brine").about(about).version(env!("CARGO_PKG_VERSION")).disable_help_subcommand(true);
    for command in COMMANDS {
        let missing = || Error::execution(format!("brine {} did not describe its flags", command.name));
        let definition = flags::definition(command.run).ok_or_else(missing)?;
        let title = format!("brine-{}", command.name);
        match command.link {
            Some(link) => {
                write_page(&folder, link, definition.clone())?;
                write_completions(&folder, link, definition.clone())?;
                // The page of `brine` refers to each command by this name.
                write(&folder, &format!("man/man1/{title}.1"), format!(".so man1/{link}.1\n").as_bytes())?;
            }
            None => write_page(&folder, &title, definition.clone())?,
        }
        brine = brine.subcommand(definition.name(command.name).about(command.about));
    }
    write_page(&folder, "brine", brine.clone())?;
    write_completions(&folder, "brine", brine)?;
    Ok(0)
}

fn write_page(folder: &Path, title: &str, command: Command) -> Result<()> {
    let man = Man::new(command.display_name(title)).title(title.to_uppercase());
    let mut page = Vec::new();
    let rendered = man.source(concat!("Brine ", env!("CARGO_PKG_VERSION"))).render(&mut page);
    rendered.map_err(|error| Error::io(&error, title))?;
    write(folder, &format!("man/man1/{title}.1"), &page)
}

fn write_completions(folder: &Path, name: &str, mut command: Command) -> Result<()> {
    for (shell, path) in [
        (Shell::Bash, format!("bash-completion/completions/{name}")),
        (Shell::Zsh, format!("zsh/site-functions/_{name}")),
        (Shell::Fish, format!("fish/vendor_completions.d/{name}.fish")),
    ] {
        let mut script = Vec::new();
        clap_complete::generate(shell, &mut command, name, &mut script);
        write(folder, &path, &script)?;
    }
    Ok(())
}

fn write(folder: &Path, relative: &str, contents: &[u8]) -> Result<()> {
    let path = folder.join(relative);
    let parent = path.parent().unwrap_or(folder);
    fs::create_dir_all(parent).map_err(|error| Error::io(&error, parent))?;
    brine_os::atomic::write(&path, contents, 0o644)
}
