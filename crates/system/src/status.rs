//! `status`: the state of the host.

use brine_job::function;
use brine_value::{Error, Result};
use jiff::fmt::strtime::{BrokenDownTime, Config, PosixCustom};

/// Returns the local time in a `strftime` format.
#[function("status.time", example = "'%Y-%m-%d %H:%M'")]
fn time(#[default("%A, %d. %B %Y %I:%M%p")] format: String) -> Result<String> {
    // Python's `%f` has six digits.
    let format = format.split("%%").map(|part| part.replace("%f", "%6f")).collect::<Vec<_>>().join("%%");
    let config = Config::new().custom(PosixCustom::new()).lenient(true);
    let now = BrokenDownTime::from(&jiff::ZonedDateTime::now());
    now.to_string_with_config(&config, format).map_err(|error| Error::value_error(error.to_string()))
}
