//! The states that manage an entry of the fstab by itself.

use std::path::PathBuf;

use brine_job::{Job, state};
use brine_state::{Context, Plan, Report, State};
use brine_value::{Error, Result};

use super::fstab::{Entry, Fstab, MatchOn, Standing};
use super::{Opts, Request, tag_of, tagged, trimmed};
use crate::arguments::changed;
use crate::machine::{one_step, or_unchanged, settled};

/// A device as `mount_by` would have it named: by `device`, `uuid`, `label`, `partuuid` and so on.
fn renamed(job: &Job, name: &str, mount_by: Option<&str>) -> Result<String> {
    let Some(mount_by) = mount_by else { return Ok(name.into()) };
    let tag = mount_by.to_uppercase();
    if name.starts_with(&format!("{tag}=")) {
        return Ok(name.into());
    }
    let devices = if name.starts_with('/') { vec![name.to_owned()] } else { tagged(job, name)? };
    let found = match devices.as_slice() {
        [device] if mount_by == "device" => Some(device.clone()),
        [device] => tag_of(job, device, &tag).map(|value| format!("{tag}={value}")),
        _ => None,
    };
    found.ok_or_else(|| Error::execution(format!("Device {name} cannot be converted to {mount_by}")))
}

/// Keeps an entry for the device `name` in the fstab, named as `mount_by` says, and with `mount`
/// mounts it when it is new. `not_change` leaves a matching entry as it is. `fs_mount` is for AIX.
#[state("mount.fstab_present")]
struct Present {
    name: String,
    fs_file: String,
    fs_vfstype: String,
    #[default("defaults")]
    fs_mntops: Opts,
    #[default(0)]
    fs_freq: u32,
    #[default(0)]
    fs_passno: u32,
    mount_by: Option<String>,
    #[default("/etc/fstab")]
    config: PathBuf,
    #[default(true)]
    mount: bool,
    #[default("auto")]
    match_on: MatchOn,
    #[default(false)]
    not_change: bool,
    #[default(true)]
    _fs_mount: bool,
}

enum Step {
    Save(Fstab),
    /// With the device.
    Mount(String),
}

impl State for Present {
    type Seen = (String, Fstab);
    type Step = Step;

    fn observe(&self, cx: &Context) -> Result<Self::Seen> {
        Ok((renamed(cx.job(), &self.name, self.mount_by.as_deref())?, Fstab::read_existing(&self.config)?))
    }

    fn plan(&self, (device, mut fstab): Self::Seen) -> Result<Plan<Step>> {
        let (name, point) = (&self.name, trimmed(&self.fs_file));
        let entry =
            Entry::new(&device, point, &self.fs_vfstype, &self.fs_mntops, [self.fs_freq, self.fs_passno])?;
        let says = |what: &str| format!("{point} entry {what} in {}.", self.config.display());
        let standing = fstab.set(&entry, &self.match_on, self.not_change);
        let (will, done, change) = match standing {
            Standing::Present => {
                return Ok(Plan {
                    preview: Report::success(says("is already")),
                    ..settled(says("was already"))
                });
            }
            Standing::New => ("will be written", "added", "new"),
            Standing::Change => ("will be updated", "updated", "change"),
        };
        let mut plan =
            one_step(Step::Save(fstab), says(will), changed(Some(true), says(done), "persist", change));
        if self.mount && standing == Standing::New {
            plan.steps.push(Step::Mount(device));
            plan.preview.comment += &format!("\nWill mount {name} on {point}");
        }
        Ok(plan)
    }

    fn apply(&self, step: Step, cx: &Context, report: &mut Report) -> Result<()> {
        let device = match step {
            Step::Save(fstab) => return or_unchanged(fstab.save(), report),
            Step::Mount(device) => device,
        };
        let point = trimmed(&self.fs_file);
        let request = Request {
            point,
            device: Some(&device),
            fstype: &self.fs_vfstype,
            opts: &self.fs_mntops,
            user: None,
        };
        request.mount(cx.job()).map_err(|error| {
            Error::execution(format!(
                "{}\nError while mounting {}",
                report.comment,
                error.message.trim_start_matches("mount:")
            ))
        })?;
        report.comment += &format!("\nMounted {} on {point}", self.name);
        Ok(())
    }
}

/// Keeps the entry for the device `name` at `fs_file` out of the fstab. It unmounts nothing.
#[state("mount.fstab_absent")]
struct Absent {
    name: String,
    fs_file: String,
    mount_by: Option<String>,
    #[default("/etc/fstab")]
    config: PathBuf,
}

impl State for Absent {
    /// A device that is gone has no other name, so then any entry at the mount point is taken for its own.
    type Seen = (Option<String>, Fstab);
    type Step = Fstab;

    fn observe(&self, cx: &Context) -> Result<Self::Seen> {
        Ok((renamed(cx.job(), &self.name, self.mount_by.as_deref()).ok(), Fstab::read(&self.config)?))
    }

    fn plan(&self, (device, mut fstab): Self::Seen) -> Result<Plan<Fstab>> {
        let (point, config) = (trimmed(&self.fs_file), self.config.display());
        if !fstab.remove(point, device.as_deref()) {
            return Ok(settled(format!("{point} entry is already missing in {config}.")));
        }
        let report =
            changed(Some(true), format!("{point} entry removed from {config}."), "persist", "removed");
        Ok(one_step(fstab, format!("{point} entry will be removed from {config}."), report))
    }

    fn apply(&self, fstab: Fstab, _: &Context, report: &mut Report) -> Result<()> {
        or_unchanged(fstab.save(), report)
    }
}
