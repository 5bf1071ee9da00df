//! The master daemon, its runners and its local client.

use brine_config::Options;
use brine_value::{Error, Result};

/// Runs the master until SIGTERM or SIGINT.
pub fn serve(_options: Options) -> Result<()> {
    Err(Error::execution("the master daemon is not implemented"))
}
