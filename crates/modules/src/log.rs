//! `log.*`: writing to the minion's log, mostly from templates.

use brine_job::function;
use brine_value::{Result, Value};

/// Logs a message at the level `debug`.
#[function("log.debug", example = "'Rendering the map'")]
fn debug(message: Value) -> Result<bool> {
    tracing::debug!("{message}");
    Ok(true)
}

/// Logs a message at the level `info`.
#[function("log.info", example = "'Rendering the map'")]
fn info(message: Value) -> Result<bool> {
    tracing::info!("{message}");
    Ok(true)
}

/// Logs a message at the level `warning`.
#[function("log.warning", example = "'This option is going away'")]
fn warning(message: Value) -> Result<bool> {
    tracing::warn!("{message}");
    Ok(true)
}

/// Logs a message at the level `error`, which is Brine's highest.
#[function("log.error", "log.critical", "log.exception", example = "'No such site'")]
fn error(message: Value) -> Result<bool> {
    tracing::error!("{message}");
    Ok(true)
}
