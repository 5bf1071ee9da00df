//! `salt.wait_for_event`.

use std::time::{Duration, Instant};

use brine_config::{Role, opt};
use brine_job::{Events, Job, state};
use brine_state::{Context, Plan, Report, State};
use brine_text::fnmatch;
use brine_value::{Error, List, Result, Value};

use super::host;

/// How soon a wait notices that its job was stopped, or that the daemon is back.
const BETWEEN_LOOKS: Duration = Duration::from_millis(250);

/// Waits until each of `id_list` has been the `event_id` of an event whose tag matches the glob `name`.
///
/// It hears only what is fired after it starts, and fails after `timeout` seconds.
#[state("salt.wait_for_event", example = "'salt/minion/*/start' id_list='[web1]'")]
struct Wait {
    name: String,
    id_list: Vec<Value>,
    #[default("id")]
    event_id: String,
    #[default(300)]
    timeout: Duration,
    #[default("master")]
    node: String,
}

impl State for Wait {
    type Seen = ();
    type Step = Role;

    fn observe(&self, _cx: &Context) -> Result<()> {
        Ok(())
    }

    fn plan(&self, (): ()) -> Result<Plan<Role>> {
        let daemon = [Role::Master, Role::Minion].into_iter().find(|role| role.name() == self.node);
        Ok(Plan {
            steps: vec![daemon.ok_or_else(|| Error::invocation("node must be 'master' or 'minion'"))?],
            preview: Report::pending(format!("Orchestration would wait for event '{}'", self.name)),
            report: Report::success(""),
        })
    }

    fn apply(&self, daemon: Role, cx: &Context, report: &mut Report) -> Result<()> {
        let (job, start) = (cx.job(), Instant::now());
        let (deadline, mut awaited, seen) = (start + self.timeout, self.id_list.clone(), List::new());
        let absent = || Error::execution(format!("The {} is not running on this host", self.node));
        let mut bus = Some(listen(job, daemon)?.ok_or_else(absent)?);
        while !awaited.is_empty() {
            job.stop().check()?;
            if Instant::now() >= deadline {
                return Err(Error::execution("Timeout value reached."));
            }
            let until = deadline.min(Instant::now() + BETWEEN_LOOKS);
            let Some(Ok(heard)) = bus.as_mut().map(|bus| bus.next(Some(until))) else {
                job.stop().sleep(BETWEEN_LOOKS)?;
                bus = listen(job, daemon).ok().flatten();
                continue;
            };
            for id in heard.map_or_else(Vec::new, |(tag, data)| self.ids_in(&tag, &data)) {
                if let Some(index) = awaited.iter().position(|wanted| *wanted == id) {
                    seen.push(awaited.remove(index));
                    report.changes.insert("minions_seen", seen.clone());
                }
            }
        }
        report.comment =
            format!("All events seen in {} seconds.", Value::from(start.elapsed().as_secs_f64()));
        Ok(())
    }
}

impl Wait {
    fn ids_in(&self, tag: &str, data: &Value) -> Vec<Value> {
        let id = || {
            let own = data.get(&self.event_id).filter(|id| !id.is_none());
            own.or_else(|| data.get("data")?.get(&self.event_id))?.to().ok()
        };
        fnmatch::matches(tag, &self.name).then(id).flatten().unwrap_or_default()
    }
}

fn listen(job: &Job, daemon: Role) -> Result<Option<Box<dyn Events>>> {
    let options = match daemon {
        Role::Master => host::master_options(job.options())?,
        Role::Minion => job.options().clone(),
    };
    job.uplink().listen(daemon, &options.get(opt::SOCK_DIR))
}
