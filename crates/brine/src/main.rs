//! Salt, rebuilt as one executable.
#![cfg_attr(all(target_env = "gnu", not(test)), no_main)]

mod account;
mod commands;
mod console;
#[cfg(all(target_env = "gnu", not(test)))]
mod entry;
mod exit;
mod flags;
mod logging;
mod memory;
mod runner_catalog;
mod service_manager;
mod setup;

use std::ffi::OsString;
use std::path::Path;

// It registers itself, and nothing else names it.
use brine_python as _;
use commands::{COMMANDS, Command};

fn main() {
    let mut words = std::env::args_os();
    let program = words.next().unwrap_or_default();
    let link = Path::new(&program).file_name().unwrap_or_default();
    let result = match COMMANDS.iter().find(|command| command.link.is_some_and(|name| name == link)) {
        Some(command) => (command.run)(words.collect()),
        None => subcommand(words.next().unwrap_or_default(), words.collect()),
    };
    memory::leave(result.unwrap_or_else(exit::Stop::report))
}

fn subcommand(name: OsString, words: Vec<OsString>) -> exit::Status {
    let name = name.to_string_lossy();
    if let Some(command) = COMMANDS.iter().find(|command| command.name == name || command.link == Some(&name))
    {
        return (command.run)(words);
    }
    match &*name {
        "-h" | "--help" | "help" => console::print(&usage()).map(|()| 0),
        "-V" | "--version" => console::print(&format!("brine {}", env!("CARGO_PKG_VERSION"))).map(|()| 0),
        brine_os::pam::ARGUMENT => Ok(brine_os::pam::answer()),
        "" => Err(exit::Stop::usage(usage())),
        _ => commands::run_hidden(&name).unwrap_or_else(|| {
            Err(exit::Stop::usage(format!("brine: there is no command '{name}'\n\n{}", usage())))
        }),
    }
}

fn usage() -> String {
    let row = |Command { name, link, about, .. }: &Command| {
        format!("\n  {name:<8}{:<13}{about}", link.unwrap_or(""))
    };
    let rows: String = COMMANDS.iter().map(row).collect();
    format!(
        "Usage: brine COMMAND [ARGUMENTS]\n\nThrough a link named as in the second column, brine is that command.\n{rows}"
    )
}
