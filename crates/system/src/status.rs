//! `status`: the state of the host.

use brine_filters::date::Date;
use brine_job::function;
use brine_value::Result;

/// Returns the local time in a `strftime` format.
#[function("status.time", example = "'%Y-%m-%d %H:%M'")]
fn time(#[default("%A, %d. %B %Y %I:%M%p")] format: String) -> Result<String> {
    Date(jiff::Timestamp::now().to_zoned_datetime(brine_os::time_zone()).datetime()).format(&format)
}
