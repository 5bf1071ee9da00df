//! States that fail when a figure of the host is out of bounds. They change nothing.

use std::path::Path;

use brine_job::state;
use brine_state::{Context, Plan, Report, State};
use brine_value::{Args, Dict, Result, Value};

use super::kernel::percent;

/// Implements `State` for a struct whose `check` gives the whole report.
macro_rules! check {
    ($state:ty) => {
        impl State for $state {
            type Seen = Report;
            type Step = ();

            fn observe(&self, cx: &Context) -> Result<Report> {
                self.check(cx)
            }

            fn plan(&self, report: Report) -> Result<Plan<()>> {
                Ok(Plan::settled(report))
            }

            fn apply(&self, (): (), _: &Context, _: &mut Report) -> Result<()> {
                Ok(())
            }
        }
    };
}

fn verdict(is_good: bool, comment: impl Into<String>, data: impl Into<Value>) -> Result<Report> {
    let report = Report::new(Some(is_good), comment);
    report.extra.insert("data", data);
    Ok(report)
}

/// Checks the space in use, or with `free` the space left, on a mount point or in a folder's file system.
///
/// The bounds are percentages, or kilobytes with `absolute`.
#[state("disk.status", example = "/ maximum=90%")]
struct Space {
    name: String,
    maximum: Option<Value>,
    minimum: Option<Value>,
    #[default(false)]
    absolute: bool,
    #[default(false)]
    free: bool,
}

check!(Space);

impl Space {
    fn unit(&self) -> &'static str {
        if self.absolute { "KB" } else { "%" }
    }

    /// Adds to `faults` what is wrong with the bound.
    fn bound(&self, name: &str, given: &Option<Value>, faults: &mut String) -> Option<i64> {
        let bound = match given.as_ref()? {
            Value::Float(number) => Some(*number as i64),
            other => other.to_string().trim_matches(|c| c == ' ' || self.unit().contains(c)).parse().ok(),
        };
        match bound {
            None => *faults += &format!("{name} must be an integer "),
            Some(..0 | 101..) if !self.absolute => {
                *faults += &format!("{name} must be in the range [0, 100] ")
            }
            Some(_) => {}
        }
        bound
    }

    /// The figure that is checked, with what it was read from. `None` if there is no such place.
    fn measure(&self, cx: &Context) -> Result<Option<(Value, Value)>> {
        let count = |data: &Value, name: &str| {
            let text = data.get(name).unwrap_or_default().to_string();
            text.trim_end_matches('%').parse::<u64>().unwrap_or(0)
        };
        // One mount that `df` cannot read must not fail the job.
        if let Some(data) = cx.job().with_own_retcode().call("disk.usage", Args::default())?.get(&self.name) {
            let figure = match (self.absolute, self.free) {
                (true, true) => count(&data, "available"),
                (true, false) => count(&data, "used"),
                (false, true) => 100_u64.saturating_sub(count(&data, "capacity")),
                (false, false) => count(&data, "capacity"),
            };
            return Ok(Some((figure.into(), data)));
        }
        if !Path::new(&self.name).is_dir() {
            return Ok(None);
        }
        let data = cx.job().call("status.diskusage", Args::new([&self.name]))?;
        let Some(sizes) = data.get(&self.name) else { return Ok(None) };
        let (total, left) = (count(&sizes, "total"), count(&sizes, "available"));
        let bytes = if self.free { left } else { total.saturating_sub(left) };
        Ok(Some((if self.absolute { (bytes / 1024).into() } else { percent(bytes, total).into() }, data)))
    }

    fn check(&self, cx: &Context) -> Result<Report> {
        let mut faults = String::new();
        let maximum = self.bound("maximum", &self.maximum, &mut faults);
        let minimum = self.bound("minimum", &self.minimum, &mut faults);
        if minimum.zip(maximum).is_some_and(|(minimum, maximum)| minimum >= maximum) {
            faults += "minimum must be less than maximum ";
        }
        if !faults.is_empty() {
            return verdict(false, faults, Dict::new());
        }
        let (name, unit) = (&self.name, self.unit());
        let Some((figure, data)) = self.measure(cx)? else {
            let comment = format!(
                "Disk mount {name} not present. Directory {name} does not exist or is not a directory"
            );
            return verdict(false, comment, Dict::new());
        };
        let (number, kind) = (figure.to::<f64>()?, if self.free { "available" } else { "used" });
        let (side, bound) = match (minimum, maximum) {
            (Some(bound), _) if number < bound as f64 => ("below minimum", bound),
            (_, Some(bound)) if number > bound as f64 => ("above maximum", bound),
            _ => return verdict(true, "Disk used space in acceptable range", data),
        };
        verdict(false, format!("Disk {kind} space is {side} of {bound} {unit} at {figure} {unit}"), data)
    }
}

/// Checks the load average called `1-min`, `5-min` or `15-min`. A bound of 0 is no bound.
#[state("status.loadavg", example = "5-min maximum=4")]
struct Load {
    name: String,
    maximum: Option<Value>,
    minimum: Option<Value>,
}

check!(Load);

impl Load {
    fn check(&self, cx: &Context) -> Result<Report> {
        let Some(load) = cx.job().call("status.loadavg", Args::default())?.get(&self.name) else {
            return verdict(
                false,
                format!("Requested load average {} not available ", self.name),
                Dict::new(),
            );
        };
        let read = |bound: &Option<Value>| {
            let bound = bound.clone().filter(Value::is_truthy);
            bound.map(|given| given.to::<f64>().map(|number| (number, given))).transpose()
        };
        let now = load.to::<f64>()?;
        let comment = match (read(&self.minimum)?, read(&self.maximum)?) {
            (Some((least, _)), Some((most, _))) if least >= most => {
                return verdict(false, "Min must be less than max", Dict::new());
            }
            (Some((least, given)), _) if now < least => {
                format!("Load avg is below minimum of {given} at {load}")
            }
            (_, Some((most, given))) if now > most => format!("Load avg above maximum of {given} at {load}"),
            _ => return verdict(true, "Load avg in acceptable range", load),
        };
        verdict(false, comment, load)
    }
}

/// Checks that `status.pid` finds a process for a regular expression.
#[state("status.process", example = "sshd")]
struct Running {
    name: String,
}

check!(Running);

impl Running {
    fn check(&self, cx: &Context) -> Result<Report> {
        let (name, found) = (&self.name, cx.job().call("status.pid", Args::new([&self.name]))?);
        match found.is_truthy() {
            true => verdict(true, format!("Process signature \"{name}\" was found "), found),
            false => verdict(false, format!("Process signature \"{name}\" not found "), Dict::new()),
        }
    }
}
