//! The minion daemon, and the caller that runs one function.

use brine_config::Options;
use brine_job::Outcome;
use brine_value::{Args, Error, Result};

/// Runs the daemon until SIGTERM or SIGINT.
pub fn serve(_options: Options) -> Result<()> {
    Err(Error::execution("the minion daemon is not implemented"))
}

/// Runs one function as `salt-call` does.
pub fn call(_options: Options, _function: &str, _args: Args) -> Result<Outcome> {
    Err(Error::execution("salt-call is not implemented"))
}
