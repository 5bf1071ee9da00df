//! This host's time zone.

use jiff::tz::TimeZone;
use jiff::{Timestamp, ZonedDateTime};

/// Reads the one file that is needed. `TimeZone::system` would first list the whole zone database.
pub fn time_zone() -> TimeZone {
    let name = std::env::var("TZ").unwrap_or("/etc/localtime".into());
    let file = std::path::Path::new("/usr/share/zoneinfo").join(name.trim_start_matches(':'));
    let from_file = std::fs::read(file).ok().and_then(|data| TimeZone::tzif(&name, &data).ok());
    from_file.or_else(|| TimeZone::posix(&name).ok()).unwrap_or(TimeZone::UTC)
}

/// Now, in this host's time zone.
pub fn local_time() -> ZonedDateTime {
    Timestamp::now().to_zoned_datetime(time_zone())
}
