//! `timezone`: the host's time zone, and whether its hardware clock keeps UTC.

use std::fs;
use std::path::{Component, Path, PathBuf};

use brine_job::{Job, function, state};
use brine_state::{Context, Plan, Report, State};
use brine_value::{Error, Result};

use crate::file::path::{At, normalize};
use crate::file::{tree, write};
use crate::machine::{self, Edit, Settings, settled};
use crate::tool::Program;

const TIMEDATECTL: Program = Program("timedatectl", "systemd");
const LOCALTIME: &str = "/etc/localtime";
const ZONES: &str = "/usr/share/zoneinfo";
const ADJTIME: &str = "/etc/adjtime";
const SYSCONFIG: &str = "/etc/sysconfig/clock";

fn has_timedated() -> bool {
    machine::runs_systemd() && TIMEDATECTL.is_installed()
}

fn zone_file(zone: &str) -> Result<PathBuf> {
    let is_plain = Path::new(zone).components().all(|part| matches!(part, Component::Normal(_)));
    let file = Some(Path::new(ZONES).join(zone)).filter(|file| is_plain && file.is_file());
    file.ok_or_else(|| Error::execution(format!("Zone does not exist: {ZONES}/{zone}")))
}

/// Returns the name of the host's time zone.
#[function("timezone.get_zone")]
fn get_zone() -> Result<String> {
    if Path::new(LOCALTIME).symlink_metadata().is_err() {
        return Ok("UTC".into());
    }
    let linked = || {
        let target = normalize(&Path::new("/etc").join(fs::read_link(LOCALTIME).ok()?));
        Some(target.strip_prefix(ZONES).ok()?.display().to_string())
    };
    let recorded = || Some(fs::read_to_string("/etc/timezone").ok()?.trim().to_owned());
    let configured = || {
        let settings = Settings::read(SYSCONFIG).ok()?;
        settings.variable("ZONE").or_else(|| settings.variable("TIMEZONE"))
    };
    linked().or_else(recorded).or_else(configured).ok_or_else(|| Error::execution("Unable to get timezone"))
}

/// Returns the abbreviation of the host's time zone, such as `CET`.
#[function("timezone.get_zonecode")]
fn get_zonecode(job: &Job) -> Result<String> {
    Program("date", "coreutils").run(job, &["+%Z"])?.output()
}

/// Returns the host's offset from UTC, such as `+0100`.
#[function("timezone.get_offset")]
fn get_offset(job: &Job) -> Result<String> {
    Program("date", "coreutils").run(job, &["+%z"])?.output()
}

/// Whether the host's time zone is this one.
#[function("timezone.zone_compare", example = "Europe/Oslo")]
fn zone_compare(timezone: String) -> Result<bool> {
    if let Ok(current) = get_zone() {
        return Ok(current == timezone);
    }
    let file = zone_file(&timezone)
        .map_err(|_| Error::invocation(format!("Can't find a local timezone \"{timezone}\"")))?;
    Ok(fs::read(&file).at(&file)? == fs::read(LOCALTIME).at(LOCALTIME)?)
}

/// Sets the host's time zone. Programs that are running may keep the old one.
#[function("timezone.set_zone", example = "Europe/Oslo")]
fn set_zone(job: &Job, timezone: String) -> Result<bool> {
    let file = zone_file(&timezone)?;
    if !(has_timedated() && TIMEDATECTL.run(job, &["set-timezone", "--", &timezone])?.ok()) {
        tree::point_link(Path::new(LOCALTIME), &file)?;
    }
    match machine::grain(job, "os_family").as_str() {
        "Debian" | "Gentoo" => {
            write::overwrite(Path::new("/etc/timezone"), format!("{timezone}\n").as_bytes())?
        }
        _ => {
            let mut settings = Settings::read(SYSCONFIG)?;
            settings.edit(|line| match Settings::pair(line) {
                Some((key @ ("ZONE" | "TIMEZONE"), _)) => Edit::Replace(format!("{key}=\"{timezone}\"")),
                _ => Edit::Keep,
            });
            settings.save()?;
        }
    }
    Ok(true)
}

/// Returns what the hardware clock keeps: `UTC` or `localtime`.
#[function("timezone.get_hwclock")]
fn get_hwclock() -> Result<&'static str> {
    let is_local = Settings::read(ADJTIME)?.lines().any(|line| line == "LOCAL");
    Ok(if is_local { "localtime" } else { "UTC" })
}

/// Says what the hardware clock keeps: `UTC` or `localtime`.
#[function("timezone.set_hwclock", example = "UTC")]
fn set_hwclock(job: &Job, clock: String) -> Result<bool> {
    let (is_local, word) = match clock.to_lowercase().as_str() {
        "utc" => ("false", "UTC"),
        "localtime" => ("true", "LOCAL"),
        _ => return Err(Error::invocation("Only 'UTC' and 'localtime' are allowed")),
    };
    if has_timedated() {
        return Ok(TIMEDATECTL.run(job, &["set-local-rtc", is_local])?.ok());
    }
    // The word belongs on the third line, after the clock's drift and its last calibration.
    let mut settings = Settings::read(ADJTIME)?;
    let present = settings.lines().count();
    ["0.0 0 0.0", "0"].into_iter().skip(present).for_each(|line| settings.push(line));
    settings.put(word, |line| matches!(line, "UTC" | "LOCAL"));
    settings.save().map(|()| true)
}

/// Sets the host's time zone. Unless `utc` is false, it also makes the hardware clock keep UTC.
#[state("timezone.system")]
struct System {
    name: String,
    #[default(true)]
    utc: bool,
}

enum Step {
    Zone,
    Clock,
}

impl State for System {
    /// Whether the zone is right, and whether the clock keeps UTC.
    type Seen = (bool, bool);
    type Step = Step;

    fn observe(&self, _: &Context) -> Result<(bool, bool)> {
        let what = format!("Unable to compare desired timezone '{}' to system timezone", self.name);
        Ok((zone_compare(self.name.clone()).map_err(|error| error.context(what))?, get_hwclock()? == "UTC"))
    }

    fn plan(&self, (is_right, keeps_utc): (bool, bool)) -> Result<Plan<Step>> {
        let name = &self.name;
        let zone = (!is_right).then(|| {
            (Step::Zone, (format!("Timezone {name} needs to be set"), format!("Set timezone {name}")))
        });
        let clock = (self.utc && !keeps_utc)
            .then(|| (Step::Clock, ("UTC needs to be set to True".to_owned(), "Set UTC to True".to_owned())));
        let (steps, (needed, done)): (Vec<_>, (Vec<_>, Vec<_>)) = zone.into_iter().chain(clock).unzip();
        Ok(match steps.is_empty() {
            true if self.utc => settled(format!("Timezone {name} already set, UTC already set to {name}")),
            true => settled(format!("Timezone {name} already set")),
            false => Plan {
                steps,
                preview: Report::pending(needed.join(", ")),
                report: Report::success(done.join(", ")),
            },
        })
    }

    fn apply(&self, step: Step, cx: &Context, report: &mut Report) -> Result<()> {
        match step {
            Step::Zone => {
                set_zone(cx.job(), self.name.clone())
                    .map_err(|error| error.context("Failed to set timezone"))?;
                report.changes.insert("timezone", &self.name);
            }
            Step::Clock if set_hwclock(cx.job(), "UTC".into())? => drop(report.changes.insert("utc", true)),
            Step::Clock => return Err(Error::execution("Failed to set UTC to True")),
        }
        Ok(())
    }
}
