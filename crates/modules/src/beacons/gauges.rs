//! The beacons that read a figure off the host: `diskusage`, `memusage`, `load` and `status`.

use brine_job::Job;
use brine_text::regex::{Flags, Regex};
use brine_value::{Args, Dict, Error, Result, Value, dict};
use jiff::Timestamp;
use jiff::tz::TimeZone;
use nix::sys::statvfs::statvfs;

use super::{Beacon, invalid};

const SPANS: [&str; 3] = ["1m", "5m", "15m"];

fn read(path: &str) -> Result<String> {
    let bytes = std::fs::read(path).map_err(|error| Error::io(&error, path))?;
    Ok(String::from_utf8_lossy(&bytes).into_owned())
}

/// `63` or `63%`.
fn threshold(value: &Value) -> Result<f64> {
    value
        .to_string()
        .replace('%', "")
        .trim()
        .parse()
        .or_else(|_| invalid(format!("'{value}' is not a percentage.")))
}

fn percent(part: f64, whole: f64) -> f64 {
    if whole > 0.0 { (part / whole * 1000.0).round() / 10.0 } else { 0.0 }
}

struct Disk(Vec<(Regex, f64)>);

pub(super) fn disk(settings: &Dict) -> Result<Box<dyn Beacon>> {
    let limit = |(mount, most): (&Value, &Value)| {
        Ok((Regex::new(&format!("{mount}$"), Flags::NONE)?, threshold(most)?))
    };
    Ok(Box::new(Disk(settings.entries().iter().map(limit).collect::<Result<_>>()?)))
}

impl Beacon for Disk {
    fn look(&mut self, _: &Job) -> Result<Vec<Dict>> {
        let (table, mut events) = (read("/proc/self/mounts")?, Vec::new());
        let mut mounts: Vec<_> =
            table.lines().filter_map(|line| Some(line.split(' ').nth(1)?.replace("\\040", " "))).collect();
        mounts.sort();
        mounts.dedup();
        for (pattern, most) in &self.0 {
            for mount in
                mounts.iter().filter(|mount| matches!(pattern.match_start(mount.as_str()), Ok(Some(_))))
            {
                let Ok(disk) = statvfs(mount.as_str()) else { continue };
                // As `df` has it: what is kept for root is neither used nor free.
                let used = disk.blocks().saturating_sub(disk.blocks_free()) as f64;
                let usage = percent(used, used + disk.blocks_available() as f64);
                events.extend((usage >= *most).then(|| dict! { "diskusage" => usage, "mount" => mount }));
            }
        }
        Ok(events)
    }
}

struct Memory(f64);

pub(super) fn memory(settings: &Dict) -> Result<Box<dyn Beacon>> {
    match settings.get("percent") {
        Some(most) => Ok(Box::new(Memory(threshold(&most)?))),
        None => invalid("Configuration for memusage beacon requires percent."),
    }
}

impl Beacon for Memory {
    fn look(&mut self, _: &Job) -> Result<Vec<Dict>> {
        let table = read("/proc/meminfo")?;
        let figure = |name: &str| {
            let found = table
                .lines()
                .find_map(|line| line.strip_prefix(name)?.split_whitespace().next()?.parse::<f64>().ok());
            found.ok_or_else(|| Error::execution(format!("/proc/meminfo has no {name}")))
        };
        let total = figure("MemTotal:")?;
        let usage = percent(total - figure("MemAvailable:")?, total);
        Ok(Vec::from_iter((usage >= self.0).then(|| dict! { "memusage" => usage })))
    }
}

struct Load {
    /// For each of [`SPANS`], the least and the most that are usual.
    bounds: [Option<(f64, f64)>; 3],
    is_for_changes: bool,
    tells_at_start: bool,
    /// For each, whether it was below (-1), within or above (1).
    last: Option<[i8; 3]>,
}

pub(super) fn load(settings: &Dict) -> Result<Box<dyn Beacon>> {
    let switch = |name: &str, usual| match settings.get(name) {
        None => Ok(usual),
        Some(Value::Bool(flag)) => Ok(flag),
        Some(_) => invalid(format!("Configuration for load beacon option {name} must be a boolean.")),
    };
    let (tells_at_start, is_for_changes) = (switch("emitatstartup", true)?, switch("onchangeonly", false)?);
    let Some(averages) = settings.get_dict("averages") else {
        return invalid("Averages configuration is required for load beacon.");
    };
    let mut bounds = [None; 3];
    for (span, bounds) in SPANS.into_iter().zip(&mut bounds) {
        *bounds = match averages.get(span).map(|pair| pair.to::<Vec<f64>>().unwrap_or_default()).as_deref() {
            None => None,
            Some(&[least, most]) => Some((least, most)),
            Some(_) => {
                return invalid(
                    "Configuration for load beacon: 1m, 5m and 15m items must be a list of two items.",
                );
            }
        };
    }
    if bounds.iter().all(Option::is_none) {
        return invalid("Averages configuration for load beacon must contain 1m, 5m or 15m items.");
    }
    Ok(Box::new(Load { bounds, is_for_changes, tells_at_start, last: None }))
}

impl Beacon for Load {
    fn look(&mut self, _: &Job) -> Result<Vec<Dict>> {
        let text = read("/proc/loadavg")?;
        let mut figures = text.split(' ').map(|figure| figure.parse::<f64>().unwrap_or_default());
        let loads = SPANS.map(|_| figures.next().unwrap_or_default());
        let sides: [i8; 3] = std::array::from_fn(|span| {
            self.bounds[span]
                .map_or(0, |(least, most)| i8::from(loads[span] > most) - i8::from(loads[span] < least))
        });
        let before = match self.last.replace(sides).filter(|_| self.is_for_changes) {
            Some(before) => before,
            None if self.is_for_changes && !self.tells_at_start => sides,
            None => [0; 3],
        };
        let is_news = sides.iter().zip(before).any(|(side, before)| *side != 0 && *side != before);
        Ok(Vec::from_iter(is_news.then(|| SPANS.into_iter().zip(loads).collect::<Dict>())))
    }
}

/// Functions of `status`, each with the members of its result that are wanted.
struct Status(Dict);

pub(super) fn status(settings: &Dict) -> Result<Box<dyn Beacon>> {
    let usual = || {
        ["loadavg", "cpustats", "meminfo", "vmstats", "time"].into_iter().map(|name| (name, "all")).collect()
    };
    Ok(Box::new(Status(if settings.is_empty() { usual() } else { settings.clone() })))
}

impl Beacon for Status {
    fn look(&mut self, job: &Job) -> Result<Vec<Dict>> {
        let data = Dict::new();
        for (function, wanted) in self.0.entries().iter() {
            let (whole, wanted) =
                (job.call(&format!("status.{function}"), Args::default())?, wanted.to::<Vec<Value>>()?);
            let member = |name: &Value| {
                let by_place = || whole.as_list()?.get(name.to::<usize>().ok()?);
                let found = whole.get(&name.to_string()).or_else(by_place).map(|found| (name.clone(), found));
                found.ok_or_else(|| format!("Status beacon is incorrectly configured: {}", name.repr()))
            };
            let chosen = match wanted.iter().any(|name| name.as_str() == Some("all")) {
                true => whole.clone(),
                false => wanted
                    .iter()
                    .map(member)
                    .collect::<Result<Dict, String>>()
                    .map_or_else(Value::from, Value::from),
            };
            data.insert(function, chosen);
        }
        Ok(vec![
            dict! { "tag" => format!("{:.6}", TimeZone::UTC.to_datetime(Timestamp::now())), "data" => data },
        ])
    }
}
