//! Which of the schedule's runs are this master's.
//!
//! Every master keeps the timetable. The one with the duty claims each run in the database, which
//! refuses one that another has had. The others hold a run for a while, in case the duty passes to them.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use brine_modules::schedule::Run;
use brine_store::postgres::Duty;
use brine_value::Value;
use brine_wire::crypto::sha256_hex;

use super::Cluster;

/// A run that no master could start in this time is skipped.
const LATEST: Duration = Duration::from_secs(60);
const LOOK: Duration = Duration::from_millis(500);

pub(crate) struct Turns {
    cluster: Option<Arc<Cluster>>,
    /// The last run of each job.
    held: BTreeMap<String, (Instant, Run)>,
}

impl Turns {
    pub(crate) fn new(cluster: Option<Arc<Cluster>>) -> Self {
        Self { cluster, held: BTreeMap::new() }
    }

    /// The timetable's pause, or a shorter one while runs are held.
    pub(crate) fn pause(&self, timetable: Option<Duration>) -> Option<Duration> {
        timetable.into_iter().chain((!self.held.is_empty()).then_some(LOOK)).min()
    }

    /// Those of the runs that are `due` or held which this master must start now.
    pub(crate) async fn take(&mut self, due: Vec<Run>) -> Vec<Run> {
        let Some(cluster) = &self.cluster else { return due };
        self.held.extend(due.into_iter().map(|run| (name_of(&run), (Instant::now(), run))));
        for (_, (_, Run { name, .. })) in self.held.extract_if(.., |_, (since, _)| since.elapsed() > LATEST) {
            if !cluster.readings.went_well() {
                tracing::warn!("The scheduled job {name} was not run from here, since the database is away");
            }
        }
        let mut own = Vec::new();
        for (name, (since, run)) in
            self.held.extract_if(.., |_, _| cluster.has(Duty::Schedule)).collect::<Vec<_>>()
        {
            let job = name.clone();
            let (cluster, [due, next]) = (cluster.clone(), run.beat.map(|time| time.as_microsecond()));
            match tokio::task::spawn_blocking(move || cluster.member.claim_run(&job, due, next.max(due + 1)))
                .await
            {
                Ok(Ok(true)) => own.push(run),
                Ok(Ok(false)) => {}
                _ => drop(self.held.insert(name, (since, run))),
            }
        }
        own
    }
}

/// A job whose entry is changed starts afresh.
fn name_of(run: &Run) -> String {
    format!(
        "{:.200} {:.16}",
        run.name.escape_debug().to_string(),
        sha256_hex(Value::from(&run.entry).to_string().as_bytes())
    )
}
