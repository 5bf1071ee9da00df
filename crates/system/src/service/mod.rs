//! `service`: the host's services. Functions and states are written once, over a provider for each init system.

mod device;
mod functions;
mod masks;
mod states;
mod systemd;
mod sysv;

use std::collections::BTreeSet;

use brine_job::{Job, Parameters};
use brine_value::{Error, Result};
use systemd::{SYSTEMCTL, Systemd};
use sysv::SysV;

use crate::machine;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Action {
    Start,
    Stop,
    Restart,
    Reload,
    ForceReload,
    Enable,
    Disable,
}

impl Action {
    /// As `systemctl` and init scripts spell it.
    fn word(self) -> &'static str {
        match self {
            Self::Start => "start",
            Self::Stop => "stop",
            Self::Restart => "restart",
            Self::Reload => "reload",
            Self::ForceReload => "force-reload",
            Self::Enable => "enable",
            Self::Disable => "disable",
        }
    }
}

/// Arguments that mean something to systemd alone.
#[derive(Clone, Copy, Parameters)]
pub struct Switches {
    no_block: Option<bool>,
    #[default(false)]
    unmask: bool,
    #[default(false)]
    unmask_runtime: bool,
}

impl Switches {
    const NONE: Self = Self { no_block: None, unmask: false, unmask_runtime: false };
}

/// One init system.
pub trait Provider {
    /// Salt's name for it.
    fn name(&self) -> &'static str;

    fn has(&self, service: &str) -> Result<bool>;

    fn all(&self) -> Result<BTreeSet<String>>;

    fn all_running(&self) -> Result<BTreeSet<String>>;

    /// Those that do, or do not, start at boot.
    fn all_at_boot(&self, enabled: bool) -> Result<BTreeSet<String>>;

    /// `signature` is a pattern of its process, for an init system that does not track processes.
    fn is_running(&self, service: &str, signature: Option<&str>) -> Result<bool>;

    fn is_enabled(&self, service: &str) -> Result<bool>;

    /// Whether it can change what starts at boot.
    fn can_set_at_boot(&self, _enable: bool) -> bool {
        true
    }

    /// Makes the init system read the service's definition again, if that has changed.
    fn refresh(&self, _service: &str) -> Result<()> {
        Ok(())
    }

    /// Returns whether it worked, or an error where the init system says why not.
    fn act(&self, service: &str, action: Action, switches: Switches) -> Result<bool>;
}

/// systemd is installed but is not running, as while an image is built.
fn is_offline() -> bool {
    !machine::runs_systemd() && SYSTEMCTL.is_installed()
}

pub fn provider(job: &Job) -> Box<dyn Provider + '_> {
    let supports_sysv = || matches!(machine::grain(job, "os").as_str(), "Debian" | "Raspbian" | "Devuan");
    let known = ["systemd_service", "debian_service", "linux_service"];
    let uses_systemd = match crate::arguments::chosen_provider(job, "service", &known) {
        Some(chosen) => chosen == "systemd_service",
        None => machine::runs_systemd() || (!supports_sysv() && SYSTEMCTL.is_installed()),
    };
    if uses_systemd { Box::new(Systemd::new(job, None)) } else { Box::new(SysV(job)) }
}

/// The provider for the system that is installed under `root`, or else for this one.
fn provider_in(job: &Job, root: Option<String>) -> Result<Box<dyn Provider + '_>> {
    match root {
        None => Ok(provider(job)),
        Some(_) if !SYSTEMCTL.is_installed() => Err(Error::invocation("The 'root' argument needs systemd")),
        root => Ok(Box::new(Systemd::new(job, root))),
    }
}
