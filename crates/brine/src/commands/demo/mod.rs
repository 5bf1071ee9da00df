//! `brine demo`: a real master and three real minions on loopback, as any user.

mod fleet;

use std::ffi::OsString;
use std::time::Instant;

use brine_value::{Error, Result};
use clap::Parser;
use fleet::{Fleet, MINIONS};

use crate::console::print;
use crate::exit::{Status, Stop};
use crate::flags;

/// Start a master and three minions in a temporary folder, apply an example tree twice, and clean up.
#[derive(Parser)]
#[command(name = "brine demo")]
struct Flags {
    /// Leave them running, and say how to use and stop them
    #[arg(long)]
    keep: bool,
}

pub fn run(words: Vec<OsString>) -> Status {
    let flags: Flags = flags::parse(words, &[])?;
    let fleet = Fleet::start()?;
    let minions = MINIONS.map(|(id, _)| id).join(", ");
    print(&format!("A master and the minions {minions} are running in {}.", fleet.folder().display()))?;
    show(&fleet, &["'*'", "state.apply"], "That was the first run")?;
    show(&fleet, &["'*'", "state.apply", "--state-output=changes"], "Nothing was left to change")?;
    if flags.keep {
        print(&fleet.keep())?;
    }
    Ok(0)
}

/// Runs `salt` as a user would type it.
fn show(fleet: &Fleet, words: &[&str], remark: &str) -> std::result::Result<(), Stop> {
    print(&format!("\n$ salt {}", words.join(" ")))?;
    let started = Instant::now();
    let mut command = fleet.command("salt", "master");
    let status = command.args(words.iter().map(|word| word.trim_matches('\''))).status();
    succeeded(status).map_err(|error| error.context(fleet.logs()))?;
    print(&format!("\n{remark}; the command took {} ms.", started.elapsed().as_millis()))
}

fn succeeded(status: std::io::Result<std::process::ExitStatus>) -> Result<()> {
    match status.map_err(|error| Error::io(&error, "salt"))? {
        status if status.success() => Ok(()),
        status => Err(Error::execution(format!("salt ended with {status}"))),
    }
}
