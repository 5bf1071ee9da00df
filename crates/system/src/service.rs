//! `service`: the host's services. The functions are written once, over a provider for each init system.

use std::collections::BTreeSet;
use std::path::Path;

use brine_job::{Job, function};
use brine_os::process::Command;
use brine_value::Result;

use crate::file::path::At;

/// One init system.
pub trait Provider: Sync {
    /// Salt's name for it.
    fn name(&self) -> &'static str;

    fn has(&self, service: &str) -> Result<bool>;

    fn all(&self) -> Result<BTreeSet<String>>;
}

pub fn provider(job: &Job) -> &'static dyn Provider {
    if Path::new("/run/systemd/system").is_dir() {
        return &Systemd;
    }
    match job.identity().grains().get("os_family").unwrap_or_default().as_str() {
        Some("Debian") => &SysV("debian_service"),
        Some("RedHat") => &SysV("rh_service"),
        _ => &SysV("linux_service"),
    }
}

struct Systemd;

impl Systemd {
    fn ask(arguments: &[&str]) -> Result<String> {
        let output = Command::new("systemctl").arg("--no-pager").args(arguments).run().at("systemctl")?;
        Ok(String::from_utf8_lossy(&output.stdout).into_owned())
    }
}

impl Provider for Systemd {
    fn name(&self) -> &'static str {
        "systemd_service"
    }

    fn has(&self, service: &str) -> Result<bool> {
        let state = Self::ask(&["show", "--property=LoadState", "--", service])?;
        Ok(state.trim().strip_prefix("LoadState=").is_some_and(|state| state != "not-found"))
    }

    fn all(&self) -> Result<BTreeSet<String>> {
        let listing = Self::ask(&["list-unit-files", "--no-legend", "--full"])?;
        let units = listing.lines().filter_map(|line| line.split_whitespace().next());
        Ok(units
            .map(|unit| unit.strip_suffix(".service").unwrap_or(unit).to_owned())
            .chain(init_scripts())
            .collect())
    }
}

/// With Salt's name for it on this family of systems.
struct SysV(&'static str);

impl Provider for SysV {
    fn name(&self) -> &'static str {
        self.0
    }

    fn has(&self, service: &str) -> Result<bool> {
        Ok(init_scripts().any(|script| script == service))
    }

    fn all(&self) -> Result<BTreeSet<String>> {
        Ok(init_scripts().collect())
    }
}

fn init_scripts() -> impl Iterator<Item = String> {
    let entries = std::fs::read_dir("/etc/init.d").into_iter().flatten().flatten();
    entries
        .filter_map(|entry| entry.file_name().into_string().ok())
        .filter(|name| name != "README" && !name.starts_with('.'))
}

/// Whether a service is installed.
#[function("service.available", example = "ssh")]
fn available(job: &Job, name: String) -> Result<bool> {
    provider(job).has(&name)
}

/// Whether a service is not installed.
#[function("service.missing", example = "ssh")]
fn missing(job: &Job, name: String) -> Result<bool> {
    available(job, name).map(|is_available| !is_available)
}

/// Lists the installed services.
#[function("service.get_all")]
fn get_all(job: &Job) -> Result<Vec<String>> {
    Ok(provider(job).all()?.into_iter().collect())
}
