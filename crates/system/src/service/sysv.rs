//! Services that are scripts in `/etc/init.d`.

use std::collections::BTreeSet;
use std::path::Path;

use brine_job::Job;
use brine_value::{Args, Error, Result};

use super::{Action, Provider, Switches};
use crate::machine;
use crate::tool::{Program, Ran, Tool};

const SERVICE: Program = Program("service", "init-system-helpers");
const UPDATE_RC: Program = Program("update-rc.d", "init-system-helpers");
const CHKCONFIG: Program = Program("chkconfig", "chkconfig");
const RUNLEVEL: Program = Program("runlevel", "sysvinit-core");

pub fn scripts(root: &Path) -> BTreeSet<String> {
    let names = machine::names_in(root.join("etc/init.d")).into_iter();
    names.filter(|name| name != "README" && !name.starts_with('.')).collect()
}

/// The scripts that start at boot or in the current runlevel.
pub fn linked(job: &Job, root: &Path) -> Result<BTreeSet<String>> {
    let said = if RUNLEVEL.is_installed() { RUNLEVEL.run(job, &[])?.stdout } else { String::new() };
    let level = said.split_whitespace().nth(1).unwrap_or("2");
    let links =
        ["S", level].into_iter().flat_map(|level| machine::names_in(root.join(format!("etc/rc{level}.d"))));
    // A link is `S`, two digits for the order, and the name.
    Ok(links.filter_map(|link| Some(link.strip_prefix('S')?.get(2..)?.to_owned())).collect())
}

pub struct SysV<'a>(pub &'a Job);

fn script_name(service: &str) -> Result<&str> {
    if service.contains('/') {
        return Err(Error::invocation(format!("'{service}' is not a valid service name")));
    }
    machine::plain("service name", service)
}

impl SysV<'_> {
    fn ask(&self, service: &str, verb: &str) -> Result<Ran> {
        let service = script_name(service)?;
        if SERVICE.is_installed() {
            return SERVICE.run(self.0, &[service, verb]);
        }
        Tool::new(Path::new("/etc/init.d").join(service)).within(self.0).arg(verb).run()
    }

    fn set_at_boot(&self, service: &str, action: Action) -> Result<Ran> {
        let (service, enable) = (script_name(service)?, action == Action::Enable);
        if !UPDATE_RC.is_installed() {
            return CHKCONFIG.run(self.0, &[service, if enable { "on" } else { "off" }]);
        }
        // Only a script that has links can be enabled.
        if enable {
            UPDATE_RC.run(self.0, &[service, "defaults"])?;
        }
        UPDATE_RC.run(self.0, &[service, action.word()])
    }
}

impl Provider for SysV<'_> {
    fn name(&self) -> &'static str {
        match machine::grain(self.0, "os_family").as_str() {
            "Debian" => "debian_service",
            "RedHat" => "rh_service",
            _ => "linux_service",
        }
    }

    fn has(&self, service: &str) -> Result<bool> {
        Ok(self.all()?.contains(service))
    }

    fn all(&self) -> Result<BTreeSet<String>> {
        Ok(scripts(Path::new("/")))
    }

    fn all_running(&self) -> Result<BTreeSet<String>> {
        Ok(self.all()?.into_iter().filter(|script| self.is_running(script, None) == Ok(true)).collect())
    }

    fn all_at_boot(&self, enabled: bool) -> Result<BTreeSet<String>> {
        let linked = linked(self.0, Path::new("/"))?;
        Ok(if enabled { linked } else { &self.all()? - &linked })
    }

    fn is_running(&self, service: &str, signature: Option<&str>) -> Result<bool> {
        match signature.filter(|signature| !signature.is_empty()) {
            Some(signature) => Ok(self.0.call("status.pid", Args::new([signature]))?.is_truthy()),
            None => Ok(self.ask(service, "status")?.ok()),
        }
    }

    fn is_enabled(&self, service: &str) -> Result<bool> {
        Ok(self.all_at_boot(true)?.contains(service))
    }

    fn act(&self, service: &str, action: Action, switches: Switches) -> Result<bool> {
        if switches.no_block == Some(true) {
            tracing::warn!("The 'no_block' argument is not supported by this platform");
        }
        let ran = match action {
            Action::Enable | Action::Disable => self.set_at_boot(service, action)?,
            _ => self.ask(service, action.word())?,
        };
        Ok(ran
            .output()
            .inspect_err(|error| tracing::error!("Failed to {} {service}: {error}", action.word()))
            .is_ok())
    }
}
