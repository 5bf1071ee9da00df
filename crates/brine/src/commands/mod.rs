//! The commands that this executable can be.

mod call;
mod check;
mod daemon;
mod demo;
mod drift;
mod hidden;
mod key;
mod link;
mod manuals;
mod run;
mod salt;
mod store;

use std::ffi::OsString;

use brine_config::Role;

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
    Command { name: "salt", link: Some("salt"), about: "Run a function on minions", run: salt::run },
    Command { name: "key", link: Some("salt-key"), about: "Accept, reject and delete keys", run: key::run },
    Command {
        name: "run",
        link: Some("salt-run"),
        about: "Orchestrate, and look up jobs and minions",
        run: run::run,
    },
    Command { name: "call", link: Some("salt-call"), about: "Run a function on this host", run: call::run },
    Command { name: "cp", link: Some("salt-cp"), about: "Copy files to minions", run: salt::copy::run },
    Command { name: "master", link: Some("salt-master"), about: "Be a master", run: daemon::master },
    Command { name: "minion", link: Some("salt-minion"), about: "Be a minion", run: daemon::minion },
    Command {
        name: "proxy",
        link: Some("salt-proxy"),
        about: "Be the minion of devices",
        run: daemon::proxy,
    },
    Command {
        name: "drift",
        link: None,
        about: "Show what the highstate would change, by group",
        run: drift::run,
    },
    Command { name: "check", link: None, about: "Say what Brine would make of a Salt site", run: check::run },
    Command { name: "api", link: Some("salt-api"), about: "Serve a master over HTTPS", run: daemon::api },
    Command { name: "store", link: None, about: "Move a master to PostgreSQL", run: store::run },
    Command { name: "link", link: None, about: "Make those links in a folder", run: link::run },
    Command {
        name: "manuals",
        link: None,
        about: "Write man pages and shell completions",
        run: manuals::run,
    },
    Command { name: "demo", link: None, about: "Try a small fleet on this machine", run: demo::run },
];

/// Runs a command that only Brine itself starts, if there is one of this name.
pub fn run_hidden(name: &str) -> Option<Status> {
    match name {
        brine_minion::APART_COMMAND => Some(hidden::obey(Role::Minion, brine_minion::run_apart)),
        salt::batch::COMMAND => Some(hidden::obey(Role::Master, salt::batch::drive)),
        _ => None,
    }
}
