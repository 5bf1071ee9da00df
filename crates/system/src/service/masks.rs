//! Masking, which keeps a systemd unit from being started at all.

use brine_job::{Job, Parameters, function, state};
use brine_state::{Context, Plan, Report, State};
use brine_value::{Result, dict};

use super::systemd::{SYSTEMCTL, Systemd};
use crate::arguments::changed;
use crate::machine::settled;

/// Whether a unit is masked; with `runtime`, until the next boot.
#[function("service.masked", example = "ssh")]
fn masked(job: &Job, name: String, #[default(false)] runtime: bool, root: Option<String>) -> Result<bool> {
    Ok(Systemd::new(job, root).is_masked(&name, runtime))
}

/// Masks a unit; with `runtime`, until the next boot.
#[function("service.mask", example = "ssh")]
fn mask(job: &Job, name: String, #[default(false)] runtime: bool, root: Option<String>) -> Result<bool> {
    Systemd::new(job, root).set_masked(&name, runtime, true).map(|()| true)
}

/// Removes a unit's mask; with `runtime`, the one that lasts until the next boot.
#[function("service.unmask", example = "ssh")]
fn unmask(job: &Job, name: String, #[default(false)] runtime: bool, root: Option<String>) -> Result<bool> {
    Systemd::new(job, root).set_masked(&name, runtime, false).map(|()| true)
}

#[derive(Parameters)]
pub struct Mask {
    pub name: String,
    #[default(false)]
    pub runtime: bool,
}

impl Mask {
    /// `None` without systemd.
    pub fn observe(&self, job: &Job) -> Option<bool> {
        SYSTEMCTL.is_installed().then(|| Systemd::new(job, None).is_masked(&self.name, self.runtime))
    }

    pub fn plan(&self, seen: Option<bool>, wanted: bool) -> Plan<()> {
        let (name, scope) = (&self.name, if self.runtime { "runtime " } else { "" });
        let word = format!("{scope}{}", if wanted { "masked" } else { "unmasked" });
        let says = |result, verb: &str| {
            let change = dict! { "old" => !wanted, "new" => wanted };
            changed(result, format!("Service {name} {verb} {word}"), &format!("{scope}masked"), change)
        };
        match seen {
            None => Plan::settled(Report::failure("Service masking not available on this minion")),
            Some(true) if wanted => settled(format!("Service {name} is already {word}")),
            Some(false) if !wanted => settled(format!("Service {name} was already {word}")),
            Some(_) => {
                Plan { steps: vec![()], preview: says(None, "would be"), report: says(Some(true), "was") }
            }
        }
    }

    pub fn apply(&self, job: &Job, wanted: bool) -> Result<()> {
        Systemd::new(job, None).set_masked(&self.name, self.runtime, wanted)
    }
}

/// Masks a systemd unit; with `runtime`, until the next boot.
#[state("service.masked")]
struct Masked {
    #[flatten]
    mask: Mask,
}

/// Removes a systemd unit's mask; with `runtime`, the one that lasts until the next boot.
#[state("service.unmasked")]
struct Unmasked {
    #[flatten]
    mask: Mask,
}

macro_rules! masking {
    ($state:ty, $wanted:literal) => {
        impl State for $state {
            type Seen = Option<bool>;
            type Step = ();

            fn observe(&self, cx: &Context) -> Result<Option<bool>> {
                Ok(self.mask.observe(cx.job()))
            }

            fn plan(&self, seen: Option<bool>) -> Result<Plan<()>> {
                Ok(self.mask.plan(seen, $wanted))
            }

            fn apply(&self, (): (), cx: &Context, report: &mut Report) -> Result<()> {
                crate::machine::or_unchanged(self.mask.apply(cx.job(), $wanted), report)
            }
        }
    };
}

masking!(Masked, true);
masking!(Unmasked, false);
