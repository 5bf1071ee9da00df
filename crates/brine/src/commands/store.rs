//! `brine store`: moving a master to PostgreSQL.

use std::ffi::OsString;

use brine_config::{Options, Role};
use brine_store::postgres::{self, Imported};
use brine_value::{Dict, Error};
use clap::{Parser, ValueEnum};

use crate::exit::Status;
use crate::flags::{self, CommonFlags};
use crate::{account, console, setup};

/// Look after the PostgreSQL database that the master's store_url names.
#[derive(Parser)]
#[command(name = "brine store")]
struct Flags {
    action: Action,
    #[command(flatten)]
    common: CommonFlags,
}

#[derive(Clone, Copy, ValueEnum)]
enum Action {
    /// Copy this master's keys, tokens and SQLite store there, all or nothing. It can be repeated
    Move,
    /// Let the next master that starts set the key pair that the others must have
    ForgetKey,
}

pub fn run(words: Vec<OsString>) -> Status {
    let flags: Flags = flags::parse(words, &[])?;
    let options = setup::options(Role::Master, &flags.common, Dict::new())?;
    if options.store_url().is_none() {
        return Err(Error::invocation("Set store_url in the master's configuration first.").into());
    }
    account::become_configured_user(&options, &[])?;
    match flags.action {
        Action::Move => move_over(&options),
        Action::ForgetKey => {
            postgres::forget_master_key(&options)?;
            console::print("The next master to start sets the key pair.").map(|()| 0)
        }
    }
}

fn move_over(options: &Options) -> Status {
    let Imported { keys, tokens, jobs, returns, minion_data, mine, conflicts } =
        postgres::import(options, &brine_master::token_files(options)?)?;
    console::print(&format!(
        "Added to PostgreSQL:\n  keys: {keys}\n  tokens: {tokens}\n  jobs: {jobs}\n  returns: {returns}\n  \
         minion data: {minion_data}\n  mine: {mine}"
    ))?;
    for id in &conflicts {
        console::print(&format!(
            "Left out the key of {id}: PostgreSQL has another, or has it in another state."
        ))?;
    }
    Ok(u8::from(!conflicts.is_empty()))
}
