//! The commands that this executable can be.

mod call;
mod daemon;
mod link;

use std::ffi::OsString;

use crate::exit::Status;

pub struct Command {
    /// As in `brine NAME`.
    pub name: &'static str,
    /// Salt's name for it.
    pub link: Option<&'static str>,
    pub about: &'static str,
    pub run: fn(Vec<OsString>) -> Status,
}

pub const COMMANDS: &[Command] = &[
    Command { name: "call", link: Some("salt-call"), about: "Run a function on this host", run: call::run },
    Command { name: "master", link: Some("salt-master"), about: "Be a master", run: daemon::master },
    Command { name: "minion", link: Some("salt-minion"), about: "Be a minion", run: daemon::minion },
    Command { name: "link", link: None, about: "Make those links in a folder", run: link::run },
];
