//! Swap space.

use std::path::PathBuf;

use brine_job::{Job, function, state};
use brine_state::{Context, Plan, Report, State};
use brine_value::{Dict, Error, Result, Value, dict};

use super::fstab::{Entry, Fstab, MatchOn, unescape};
use super::{Opts, mounted, real, tagged};
use crate::machine::{Settings, one_step, settled};
use crate::tool::Program;

/// Describes the swap space in use, by device or file.
#[function("mount.swaps")]
fn swaps() -> Result<Dict> {
    let describe = |line: &str| match line.split_whitespace().collect::<Vec<_>>().as_slice() {
        [name, kind, size, used, priority] => Some((
            unescape(name),
            dict! { "type" => *kind, "size" => *size, "used" => *used, "priority" => *priority },
        )),
        _ => None,
    };
    Ok(Settings::read("/proc/swaps")?.lines().skip(1).filter_map(|line| describe(&line)).collect())
}

fn in_use(job: &Job, name: &str) -> Result<Option<Dict>> {
    let by_tag = if name.contains('=') && !name.starts_with('/') { tagged(job, name)?.pop() } else { None };
    Ok(swaps()?.get_dict(&real(by_tag.as_deref().unwrap_or(name))))
}

fn activate(job: &Job, name: &str, priority: Option<&str>) -> Result<Dict> {
    let words: Vec<_> =
        priority.into_iter().flat_map(|priority| ["-p", priority]).chain(["--", name]).collect();
    let complaint = Program("swapon", "mount").run(job, &words)?.stderr;
    in_use(job, name)?
        .ok_or_else(|| Error::execution(format!("Swap {name} failed to activate\n{complaint}").trim_end()))
}

/// Starts swapping to a device or file. Returns its figures and whether it is new, or nothing if that failed.
#[function("mount.swapon", example = "/swapfile")]
fn swapon(job: &Job, name: String, priority: Option<String>) -> Result<Dict> {
    if let Some(stats) = in_use(job, &name)? {
        return Ok(dict! { "stats" => stats, "new" => false });
    }
    let activated = activate(job, &name, priority.as_deref()).inspect_err(|error| tracing::error!("{error}"));
    Ok(activated.map(|stats| dict! { "stats" => stats, "new" => true }).unwrap_or_default())
}

/// Stops swapping to a device or file. Returns whether that worked, or `None` if it was not in use.
#[function("mount.swapoff", example = "/swapfile")]
fn swapoff(job: &Job, name: String) -> Result<Value> {
    if in_use(job, &name)?.is_none() {
        return Ok(Value::None);
    }
    Ok(Program("swapoff", "mount").run(job, &["--", &name])?.ok().into())
}

/// Keeps a device or file in use as swap space, and with `persist` in the fstab.
#[state("mount.swap")]
struct Swap {
    name: String,
    #[default(true)]
    persist: bool,
    #[default("/etc/fstab")]
    config: PathBuf,
}

enum Step {
    Activate,
    Persist(Fstab),
}

impl State for Swap {
    /// Whether it is in use, and the fstab if that lacks it.
    type Seen = (bool, Option<Fstab>);
    type Step = Step;

    fn observe(&self, cx: &Context) -> Result<Self::Seen> {
        let fstab = self.persist.then(|| Fstab::read_existing(&self.config)).transpose()?;
        Ok((
            in_use(cx.job(), &self.name)?.is_some(),
            fstab.filter(|fstab| !fstab.has(None, Some(&self.name))),
        ))
    }

    fn plan(&self, (is_active, fstab): Self::Seen) -> Result<Plan<Step>> {
        let name = &self.name;
        let mut plan = if is_active {
            settled(format!("Swap {name} already active"))
        } else {
            one_step(
                Step::Activate,
                format!("Swap {name} is set to be activated"),
                Report::success(format!("Swap {name} activated")),
            )
        };
        if is_active && fstab.is_some() {
            plan.preview =
                Report::pending(format!("Swap {name} is set to be added to the fstab and to be activated"));
        }
        plan.steps.extend(fstab.map(Step::Persist));
        Ok(plan)
    }

    fn apply(&self, step: Step, cx: &Context, report: &mut Report) -> Result<()> {
        match step {
            Step::Activate => activate(cx.job(), &self.name, None).map(|stats| report.changes = stats),
            Step::Persist(mut fstab) => {
                let entry = Entry::new(&self.name, "none", "swap", &Opts(Vec::new()), [0, 0])?;
                let standing = fstab.set(&entry, &MatchOn(None), false);
                mounted::persist(&fstab, standing, report)
            }
        }
    }
}
