//! The master's `schedule`, whose jobs are runners.

use std::collections::HashMap;
use std::sync::Arc;

use brine_client::runners::scheduled::perform;
use brine_config::{Options, opt};
use brine_modules::schedule::Timetable;
use brine_value::Dict;
use jiff::Timestamp;

use crate::cluster::{Cluster, Turns};

/// Over all jobs. One more is skipped, and that is logged.
const MOST_RUNNING: usize = 64;
const STACK_SIZE: usize = 8 << 20;

/// Ends when nothing more will be due.
pub(crate) async fn run(options: Options, cluster: Option<Arc<Cluster>>) {
    let mut timetable = Timetable::new(brine_os::time_zone());
    timetable.load(&options.get(opt::SCHEDULE), &Dict::new(), Timestamp::now());
    // Each run holds a clone of its job's token.
    let mut tokens: HashMap<String, Arc<()>> = HashMap::new();
    let count = |token: &Arc<()>| Arc::strong_count(token) - 1;
    let mut turns = Turns::new(cluster);
    while let Some(pause) = turns.pause(timetable.pause(Timestamp::now())) {
        tokio::time::sleep(pause).await;
        let due = timetable.take_due(Timestamp::now(), |name| tokens.get(name).map_or(0, count));
        for run in turns.take(due).await {
            let name = run.name.clone();
            if tokens.values().map(count).sum::<usize>() >= MOST_RUNNING {
                tracing::error!("The scheduled job {name} was skipped: {MOST_RUNNING} are running");
                continue;
            }
            let (token, options) = (tokens.entry(name.clone()).or_default().clone(), options.clone());
            let started = std::thread::Builder::new().stack_size(STACK_SIZE).spawn(move || {
                let _token = token;
                perform(&run, &options);
            });
            if let Err(error) = started {
                tracing::error!("The scheduled job {name} was not started: {error}");
            }
        }
    }
}
