//! The `schedule.*` states.

use brine_job::state;
use brine_state::{Context, Report};
use brine_value::{Args, Dict, Result};

use super::functions::open;
use super::{item, whens};
use crate::errand::{Errand, errand_state};

fn exists(cx: &Context, name: &str, options: &Dict) -> Result<bool> {
    Ok(open(cx.job(), options.flag("offline"))?.all().contains(name))
}

/// Calls `function` if there is such a job.
fn if_there(
    cx: &Context,
    name: &str,
    options: &Dict,
    function: &'static str,
    said: String,
) -> Result<Errand> {
    match exists(cx, name, options)? {
        true => Errand::consider(cx, function, Args::new([name]).with_all(options), said),
        false => Ok(Errand::settled(format!("Job {name} not present in schedule"))),
    }
}

/// A job is in the schedule. Further arguments are those of the function `schedule.add`.
#[state("schedule.present", example = "nightly function=state.apply hours=24")]
struct Present {
    name: String,
    #[kwargs]
    kwargs: Dict,
}

impl Present {
    fn errand(&self, cx: &Context) -> Result<Errand> {
        let (name, args) = (self.name.as_str(), Args::new([&self.name]).with_all(&self.kwargs));
        if !exists(cx, name, &self.kwargs)? {
            let errand =
                Errand::consider(cx, "schedule.add", args, format!("Adding new job {name} to schedule"))?;
            if let Errand::Due { preview, .. } = &errand {
                preview.changes.insert(name, "added");
            }
            return Ok(errand);
        }
        // The state words this otherwise than the function does.
        if let Err(why) = item::build(name, &self.kwargs, &whens(cx.job().identity()))
            && why.starts_with("Unable to use")
        {
            return Ok(Errand::Settled(Report::failure(why)));
        }
        Ok(
            match Errand::consider(cx, "schedule.modify", args, format!("Modifying job {name} in schedule"))?
            {
                Errand::Due { preview, .. } if preview.changes.is_empty() => Errand::Settled(preview),
                errand => errand,
            },
        )
    }
}

errand_state!(Present);

/// A job is not in the schedule.
#[state("schedule.absent", example = "nightly")]
struct Absent {
    name: String,
    #[kwargs]
    kwargs: Dict,
}

impl Absent {
    fn errand(&self, cx: &Context) -> Result<Errand> {
        if_there(
            cx,
            &self.name,
            &self.kwargs,
            "schedule.delete",
            format!("Removed job {} from schedule", self.name),
        )
    }
}

errand_state!(Absent);

/// A scheduled job may run.
#[state("schedule.enabled", example = "nightly")]
struct Enabled {
    name: String,
    #[kwargs]
    kwargs: Dict,
}

impl Enabled {
    fn errand(&self, cx: &Context) -> Result<Errand> {
        let said = format!("Enabled job {} from schedule", self.name);
        if_there(cx, &self.name, &self.kwargs, "schedule.enable_job", said).map(Errand::without_changes)
    }
}

errand_state!(Enabled);

/// A scheduled job may not run.
#[state("schedule.disabled", example = "nightly")]
struct Disabled {
    name: String,
    #[kwargs]
    kwargs: Dict,
}

impl Disabled {
    fn errand(&self, cx: &Context) -> Result<Errand> {
        let said = format!("Disabled job {} from schedule", self.name);
        if_there(cx, &self.name, &self.kwargs, "schedule.disable_job", said).map(Errand::without_changes)
    }
}

errand_state!(Disabled);
