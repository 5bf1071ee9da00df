//! `mount.unmounted`.

use std::path::PathBuf;

use brine_job::state;
use brine_state::{Context, Plan, Report, State};
use brine_value::{Dict, Error, Result};

use super::fstab::Fstab;
use super::{real, record, table, trimmed, unmount};
use crate::arguments::warn_of_unused;
use crate::machine::{one_step, settled};

/// Keeps `name`, or just `device`, unmounted, and with `persist` out of the fstab.
#[state("mount.unmounted")]
struct Unmounted {
    name: String,
    device: Option<String>,
    #[default("/etc/fstab")]
    config: PathBuf,
    #[default(false)]
    persist: bool,
    user: Option<String>,
    #[kwargs]
    other: Dict,
}

enum Step {
    Unmount,
    Purge(Fstab),
}

impl State for Unmounted {
    /// Whether it is mounted, and the fstab if that matters.
    type Seen = (bool, Option<Fstab>);
    type Step = Step;

    fn observe(&self, _: &Context) -> Result<Self::Seen> {
        warn_of_unused("mount.unmounted", &self.other);
        if self.name.is_empty() {
            return Err(Error::invocation("Must provide name to mount.unmounted"));
        }
        Ok((table::find(&self.name)?.is_some(), self.persist.then(|| Fstab::read(&self.config)).transpose()?))
    }

    fn plan(&self, (is_mounted, fstab): Self::Seen) -> Result<Plan<Step>> {
        let (name, device) = (trimmed(&self.name), self.device.as_deref());
        let mut plan = if is_mounted {
            let report = Report::success("Target was successfully unmounted");
            one_step(Step::Unmount, format!("Mount point {name} is mounted but should not be"), report)
        } else {
            settled("Target was already unmounted")
        };
        let Some(mut fstab) = fstab else { return Ok(plan) };
        let (is_listed, is_purged) = (fstab.has(Some(name), None), fstab.remove(name, device));
        plan.report.comment += &match device {
            _ if is_purged => ". Removed target from fstab".into(),
            Some(device) if is_listed => format!(". fstab entry for device {device} not found"),
            _ => ". fstab entry not found".into(),
        };
        plan.steps.extend(is_purged.then_some(Step::Purge(fstab)));
        let config = self.config.display();
        plan.preview = match (is_mounted, is_purged) {
            (true, _) => plan.preview,
            (false, true) => Report::pending(format!(
                "Mount point {name} is unmounted but needs to be purged from {config} to be made persistent"
            )),
            (false, false) => plan.report.clone(),
        };
        Ok(plan)
    }

    fn apply(&self, step: Step, cx: &Context, report: &mut Report) -> Result<()> {
        match step {
            Step::Unmount => {
                unmount(cx.job(), self.device.as_ref().unwrap_or(&self.name), self.user.as_deref(), false)?;
                report.changes.insert("umount", true);
                record::delete_mount_cache(cx.job(), real(&self.name)).map(drop)
            }
            Step::Purge(fstab) => fstab.save().map(|()| drop(report.changes.insert("persist", "purged"))),
        }
    }
}
