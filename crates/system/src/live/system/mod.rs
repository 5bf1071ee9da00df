//! `system`: the host's power, clock and name.

mod clock;
mod name;

use brine_job::{Job, function};
use brine_value::Result;

use crate::tool::{self, Operand};

/// Halts the host.
#[function("system.halt")]
fn halt(job: &Job) -> Result<String> {
    tool::printed(job, "halt", &[])
}

/// Changes the host's runlevel.
#[function("system.init", example = "3")]
fn init(job: &Job, runlevel: Operand) -> Result<String> {
    tool::printed(job, "init", &[&runlevel.0])
}

/// Powers the host off.
#[function("system.poweroff")]
fn poweroff(job: &Job) -> Result<String> {
    tool::printed(job, "poweroff", &[])
}

fn schedule(job: &Job, flag: &str, at_time: Option<Operand>) -> Result<String> {
    let time =
        at_time.as_ref().map(|time| time.0.as_str()).filter(|time| !matches!(*time, "" | "0" | "False"));
    tool::printed(job, "shutdown", &[flag, time.unwrap_or("now")])
}

/// Reboots the host, now or in `at_time` minutes.
#[function("system.reboot", example = "at_time=1")]
fn reboot(job: &Job, at_time: Option<Operand>) -> Result<String> {
    schedule(job, "-r", at_time)
}

/// Shuts the host down, now or in `at_time` minutes.
#[function("system.shutdown", example = "at_time=5")]
fn shutdown(job: &Job, at_time: Option<Operand>) -> Result<String> {
    schedule(job, "-h", at_time)
}
