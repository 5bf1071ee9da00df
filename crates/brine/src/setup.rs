//! What every command does first: read the configuration and start the log.

use brine_config::{Options, Role};
use brine_value::Dict;

use crate::exit::Stop;
use crate::flags::CommonFlags;
use crate::logging;

/// The options of the files, with `overrides` and the common flags over them.
pub fn options(role: Role, flags: &CommonFlags, overrides: Dict) -> Result<Options, Stop> {
    flags.apply(&overrides);
    let options = brine_config::load(role, flags.config_dir.as_deref(), &overrides);
    let options = options.map_err(|error| Stop::usage(error.message))?;
    logging::start(&options).map_err(|error| Stop::usage(error.message))?;
    Ok(options)
}

/// For whatever runs jobs or serves minions. An option that Brine lacks gets a warning, unless it
/// restricts access: running without it would let in what the operator meant to keep out.
pub fn check_implemented(options: &Options) -> Result<(), Stop> {
    let (restricting, others): (Vec<_>, Vec<_>) =
        options.unimplemented().iter().partition(|option| option.restricts_access);
    for warning in options.warnings() {
        tracing::warn!("{warning}");
    }
    for option in others {
        tracing::warn!("{option}");
    }
    if restricting.is_empty() {
        return Ok(());
    }
    let lines: Vec<_> = restricting.iter().map(ToString::to_string).collect();
    Err(Stop::usage(lines.join("\n")))
}
