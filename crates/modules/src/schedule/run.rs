//! One turn of a scheduled job, as a minion or a master is handed it.

use brine_config::{Options, opt};
use brine_filters::date::Date;
use brine_value::{Args, Dict, Value, dict};
use jiff::Timestamp;
use jiff::tz::TimeZone;

use crate::book;

/// What to start.
#[derive(Clone)]
pub struct Run {
    pub name: String,
    pub function: String,
    pub args: Vec<Value>,
    pub kwargs: Option<Dict>,
    /// No more than this many of its name may run at once.
    pub most_running: Option<usize>,
    /// The entry as it was written, for what only one kind of daemon reads.
    pub entry: Dict,
    /// When this run was due, and when the next is, both without splay. The same, if there is no next.
    pub beat: [Timestamp; 2],
}

impl Run {
    pub fn arguments(&self) -> Args {
        Args::new(self.args.iter().map(Value::deep_copy))
            .with_all(&self.kwargs.clone().unwrap_or_default().deep_copy())
    }

    /// The `fun_args` of its result.
    pub fn shown_arguments(&self) -> Vec<Value> {
        self.args.iter().cloned().chain(self.kwargs.iter().map(Value::from)).collect()
    }

    pub fn returners(&self, options: &Options) -> Vec<String> {
        let own: Vec<String> =
            self.entry.get("returner").and_then(|names| names.to().ok()).unwrap_or_default();
        own.into_iter().chain(options.get(opt::SCHEDULE_RETURNER)).collect()
    }

    /// What goes with its result: `metadata`, and the settings for returners.
    pub fn trimmings(&self) -> Dict {
        let all = Dict::new();
        book::put(
            &all,
            "metadata",
            self.entry.get_dict("metadata").map(|metadata| stamped(&metadata)).into(),
        );
        for (name, key) in [("ret_config", "return_config"), ("ret_kwargs", "return_kwargs")] {
            book::put(&all, name, self.entry.get(key).unwrap_or_default());
        }
        all
    }
}

/// With the offset from UTC and the time, as Salt adds them.
fn stamped(metadata: &Dict) -> Dict {
    let (now, zone, stamped) = (Timestamp::now(), brine_os::time_zone(), metadata.shallow_copy());
    let minutes = zone.to_offset(now).seconds() / 60;
    stamped.update(&dict! {
        "_TOS" => format!("{}{:02}{:02}", if minutes < 0 { '-' } else { '+' }, minutes.abs() / 60, minutes.abs() % 60),
        "_TS" => Date(zone.to_datetime(now)).format("%a %b %e %H:%M:%S %Y").ok(),
        "_TT" => Date(TimeZone::UTC.to_datetime(now)).format("%Y %B %d %a %H %m").ok(),
    });
    stamped
}
