//! Services under systemd.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use brine_job::{Job, function};
use brine_value::{Dict, Error, Result, Value};

use super::{Action, Provider, Switches, sysv};
use crate::machine;
use crate::tool::{Program, Ran, Tool};

pub const SYSTEMCTL: Program = Program("systemctl", "systemd");

const UNIT_FOLDERS: [&str; 3] = ["etc/systemd/system", "lib/systemd/system", "usr/lib/systemd/system"];
const UNIT_TYPES: [&str; 9] =
    ["service", "socket", "device", "mount", "automount", "swap", "target", "path", "timer"];

/// A unit as Salt lists it: services lose their suffix.
fn listed(unit: &str) -> Option<String> {
    let (stem, kind) = unit.rsplit_once('.').filter(|(_, kind)| UNIT_TYPES.contains(kind))?;
    Some(if kind == "service" { stem } else { unit }.to_owned())
}

fn unit(service: &str) -> String {
    if listed(service).is_some() { service.to_owned() } else { format!("{service}.service") }
}

pub struct Systemd<'a> {
    job: &'a Job,
    root: Option<String>,
}

/// What the running manager knows of a unit.
struct Status {
    is_known: bool,
    is_active: bool,
    /// Its file has changed, or appeared, since the manager looked.
    is_stale: bool,
}

impl<'a> Systemd<'a> {
    pub fn new(job: &'a Job, root: Option<String>) -> Self {
        Self { job, root }
    }

    fn path(&self, below: &str) -> PathBuf {
        Path::new(self.root.as_deref().unwrap_or("/")).join(below)
    }

    fn is_live(&self) -> bool {
        self.root.is_none() && machine::runs_systemd()
    }

    fn tool(&self, words: &[&str]) -> Result<Tool> {
        Ok(SYSTEMCTL.tool()?.within(self.job).option("--root", self.root.as_ref()).args(words))
    }

    fn systemctl(&self, words: &[&str]) -> Result<Ran> {
        self.tool(words)?.run()
    }

    fn change(&self, words: &[&str]) -> Result<String> {
        let tool = self.tool(words)?;
        if self.is_live() { tool.run_apart()?.output() } else { tool.output() }
    }

    fn status(&self, service: &str) -> Result<Status> {
        let unit = unit(service);
        let shown =
            self.systemctl(&["show", "--property=LoadState,ActiveState,NeedDaemonReload", "--", &unit])?;
        let says = |fact: &str| shown.stdout.lines().any(|line| line == fact);
        let is_active =
            ["ActiveState=active", "ActiveState=reloading", "ActiveState=refreshing"].into_iter().any(says);
        let is_loaded = !says("LoadState=not-found");
        let is_new = !is_loaded && UNIT_FOLDERS.iter().any(|folder| self.path(folder).join(&unit).exists());
        Ok(Status {
            is_known: is_loaded || is_new || is_active,
            is_active,
            is_stale: is_new || says("NeedDaemonReload=yes"),
        })
    }

    fn reload(&self) -> Result<()> {
        let reloaded = self.systemctl(&["--system", "daemon-reload"])?.output();
        reloaded.map(drop).map_err(|error| error.context("Problem performing systemctl daemon-reload"))
    }

    /// The units of a listing that have `word` in a column.
    fn select(&self, listing: &str, column: usize, word: &str) -> Result<BTreeSet<String>> {
        let table = self.systemctl(&["--full", "--no-legend", "--no-pager", listing])?.stdout;
        let rows = table.lines().filter(|row| row.split_whitespace().nth(column) == Some(word));
        Ok(rows.filter_map(|row| listed(row.split_whitespace().next()?)).collect())
    }

    fn units(&self) -> BTreeSet<String> {
        let files = UNIT_FOLDERS.iter().flat_map(|folder| machine::names_in(self.path(folder)));
        files.filter_map(|file| listed(&file)).collect()
    }

    pub fn is_masked(&self, service: &str, runtime: bool) -> bool {
        let folder = self.path(if runtime { "run/systemd/system" } else { "etc/systemd/system" });
        folder.join(unit(service)).read_link().is_ok_and(|target| target == Path::new("/dev/null"))
    }

    pub fn set_masked(&self, service: &str, runtime: bool, masked: bool) -> Result<()> {
        if self.is_masked(service, runtime) == masked {
            return Ok(());
        }
        let (verb, unit) = (if masked { "mask" } else { "unmask" }, unit(service));
        let words: Vec<_> =
            [verb].into_iter().chain(runtime.then_some("--runtime")).chain(["--", &unit]).collect();
        self.change(&words)
            .map(drop)
            .map_err(|error| error.context(format_args!("Failed to {verb} service '{service}'")))
    }

    fn properties(&self, service: &str) -> Result<Dict> {
        let shown = self.systemctl(&["show", "--", &unit(service)])?.output()?;
        Ok(shown
            .lines()
            .filter_map(|line| line.split_once('='))
            .map(|(key, text)| (key, property(key, text)))
            .collect())
    }
}

fn property(key: &str, text: &str) -> Value {
    if text.starts_with('{') {
        let fields = text.trim_matches(['{', '}']).split(" ; ").filter_map(|field| field.split_once('='));
        fields.map(|(name, value)| (name.trim(), value.trim())).collect::<Dict>().into()
    } else if matches!(key, "Before" | "After" | "Wants") {
        text.split_whitespace().collect::<Vec<_>>().into()
    } else {
        text.into()
    }
}

impl Provider for Systemd<'_> {
    fn name(&self) -> &'static str {
        "systemd_service"
    }

    fn has(&self, service: &str) -> Result<bool> {
        if !self.is_live() {
            return Err(Error::execution(format!(
                "Cannot run in offline mode. Failed to get information on unit '{service}'"
            )));
        }
        Ok(self.status(service)?.is_known)
    }

    fn all(&self) -> Result<BTreeSet<String>> {
        Ok(&self.units() | &sysv::scripts(&self.path("")))
    }

    fn all_running(&self) -> Result<BTreeSet<String>> {
        self.select("list-units", 3, "running")
    }

    fn all_at_boot(&self, enabled: bool) -> Result<BTreeSet<String>> {
        let mut found = self.select("list-unit-files", 1, if enabled { "enabled" } else { "disabled" })?;
        let (root, units) = (self.path(""), self.units());
        let linked = sysv::linked(self.job, &root)?;
        let scripts = sysv::scripts(&root).into_iter();
        found.extend(scripts.filter(|script| !units.contains(script) && linked.contains(script) == enabled));
        Ok(found)
    }

    fn is_running(&self, service: &str, _signature: Option<&str>) -> Result<bool> {
        Ok(self.is_live() && self.status(service)?.is_active)
    }

    fn is_enabled(&self, service: &str) -> Result<bool> {
        let unit = unit(service);
        let answer = self.systemctl(&["is-enabled", "--", &unit])?;
        if answer.stdout != "alias" {
            return Ok(answer.ok());
        }
        let id = self.systemctl(&["show", "--property=Id", "--", &unit])?.stdout;
        Ok(self.systemctl(&["is-enabled", "--", id.trim_start_matches("Id=")])?.ok())
    }

    fn refresh(&self, service: &str) -> Result<()> {
        if self.is_live() && self.status(service)?.is_stale { self.reload() } else { Ok(()) }
    }

    fn act(&self, service: &str, action: Action, switches: Switches) -> Result<bool> {
        self.refresh(service)?;
        let is_undoing = matches!(action, Action::Stop | Action::Disable);
        for (wanted, runtime) in [(switches.unmask, false), (switches.unmask_runtime, true)] {
            if wanted && !is_undoing {
                self.set_masked(service, runtime, false)?;
            }
        }
        let unit = unit(service);
        // A minion that waited for its own end would never report.
        let ends_us = unit == "salt-minion.service" && matches!(action, Action::Stop | Action::Restart);
        let no_block = switches.no_block.unwrap_or(ends_us || action == Action::ForceReload);
        let words: Vec<_> =
            no_block.then_some("--no-block").into_iter().chain([action.word(), "--", &unit]).collect();
        match self.change(&words) {
            Err(error) if is_undoing => {
                tracing::error!("Failed to {} {unit}: {error}", action.word());
                Ok(false)
            }
            other => other.map(|_| true),
        }
    }
}

/// Makes systemd read its unit files again.
#[function("service.systemctl_reload")]
fn systemctl_reload(job: &Job) -> Result<bool> {
    Systemd::new(job, None).reload().map(|()| true)
}

/// Lists the systemd units that can be neither enabled nor disabled.
#[function("service.get_static")]
fn get_static(job: &Job, root: Option<String>) -> Result<Vec<String>> {
    Ok(Systemd::new(job, root).select("list-unit-files", 1, "static")?.into_iter().collect())
}

/// Returns the properties of a systemd unit.
#[function("service.show", example = "ssh")]
fn show(job: &Job, name: String, root: Option<String>) -> Result<Dict> {
    Systemd::new(job, root).properties(&name)
}

/// Returns the program that each systemd service starts.
#[function("service.execs")]
fn execs(job: &Job, root: Option<String>) -> Result<Dict> {
    let systemd = Systemd::new(job, root);
    let program = |service: &str| systemd.properties(service).ok()?.get("ExecStart")?.get("path");
    Ok(systemd.all()?.iter().filter_map(|service| Some((service, program(service)?))).collect())
}

/// Gives a new system its first settings with `systemd-firstboot`.
#[function("service.firstboot", example = "locale=en_US.UTF-8 root=/mnt")]
fn firstboot(
    job: &Job,
    locale: Option<String>,
    locale_message: Option<String>,
    keymap: Option<String>,
    timezone: Option<String>,
    hostname: Option<String>,
    machine_id: Option<String>,
    root: Option<String>,
) -> Result<bool> {
    let flags =
        ["--locale", "--locale-messages", "--keymap", "--timezone", "--hostname", "--machine-id", "--root"];
    let values = [locale, locale_message, keymap, timezone, hostname, machine_id, root];
    let words: Vec<_> = flags
        .into_iter()
        .zip(&values)
        .filter_map(|(flag, value)| Some([flag, value.as_deref()?]))
        .flatten()
        .collect();
    let ran = Program("systemd-firstboot", "systemd").run(job, &words)?;
    ran.output().map(|_| true).map_err(|error| error.context("systemd-firstboot error"))
}
