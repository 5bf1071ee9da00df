//! The scheduler: when jobs are due, and the `schedule` functions and states.
//!
//! Nothing here keeps time or starts a job. Each daemon does that for its own [`Timetable`].

mod cron;
mod functions;
mod item;
mod plan;
mod run;
mod states;
mod timetable;

use std::path::PathBuf;

use brine_config::Options;
pub use run::Run;
pub use timetable::Timetable;

/// Keys of a schedule that are settings for all its jobs.
const SETTINGS: [&str; 4] = ["enabled", "skip_function", "skip_during_range", "splay"];
const TIME_FORMAT: &str = "%Y-%m-%dT%H:%M:%S";

/// Where a minion keeps the jobs that are not from pillar.
pub fn saved_file(options: &Options) -> PathBuf {
    crate::book::included(options, "_schedule.conf")
}

/// The names that `when` may use for times. Pillar's come before those of grains.
pub fn whens(identity: &brine_config::Identity) -> brine_value::Dict {
    let [grains, pillar] = [identity.grains(), identity.pillar()]
        .map(|data| data.get("whens").and_then(|whens| whens.to().ok()).unwrap_or_default());
    crate::book::merged(&grains, &pillar)
}
