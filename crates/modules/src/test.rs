//! `test.*`: functions for trying a minion out.

use brine_job::function;
use brine_value::{Dict, Result, Value, dict};

/// Answers `True`, to show that the minion is there. It is not an ICMP ping.
#[function("test.ping")]
fn ping() -> Result<bool> {
    Ok(true)
}

/// Returns the arguments as they were parsed.
#[function("test.arg", example = "1 two three=3")]
fn arg(#[args] args: Vec<Value>, #[kwargs] kwargs: Dict) -> Result<Dict> {
    Ok(dict! { "args" => args, "kwargs" => kwargs })
}
