//! The drivers of proxy minions: those that are built in, and proxy modules in Python.

mod dummy;
mod dummy_states;

use brine_job::extension::{Kind, Reach, Setting};
use brine_job::{Job, function};
use brine_system::remote;
use brine_value::{Args, Dict, Error, Result, Value};

/// What a built-in driver does besides serving functions and states.
trait Driver {
    fn init(&self, job: &Job) -> Result<()>;

    fn grains(&self, job: &Job) -> Result<Dict>;

    fn ping(&self, _job: &Job) -> Result<bool> {
        Ok(true)
    }

    fn shutdown(&self, _job: &Job) -> Result<()> {
        Ok(())
    }
}

struct Ssh;

impl Driver for Ssh {
    fn init(&self, job: &Job) -> Result<()> {
        remote::ping(job)
    }

    fn grains(&self, job: &Job) -> Result<Dict> {
        remote::grains(job)
    }

    fn ping(&self, job: &Job) -> Result<bool> {
        remote::ping(job).map(|()| true)
    }

    fn shutdown(&self, job: &Job) -> Result<()> {
        remote::close(job)
    }
}

fn native(job: &Job) -> Option<&'static dyn Driver> {
    Some(match job.native_driver()? {
        "ssh" => &Ssh,
        // A control proxy has no device, and shows the dummy's grains as in Salt.
        _ => &dummy::Dummy,
    })
}

fn member(job: &Job, function: &str) -> String {
    format!("{}.{function}", job.device().map_or("", |device| &device.proxytype))
}

/// Calls a function that a proxy module need not have.
fn optional(job: &Job, function: &str, args: Args) -> Result<Option<Value>> {
    let found = job.foreign(Kind::Proxy, &member(job, function), Reach::All);
    found.map(|found| job.call_foreign(&found, args, Setting::default())).transpose()
}

fn with_opts(job: &Job) -> Args {
    let opts = job.opts().shallow_copy();
    opts.insert("grains", job.grains());
    opts.insert("pillar", job.pillar());
    Args::new([opts])
}

/// Connects to the job's device.
pub fn init(job: &Job) -> Result<()> {
    if let Some(driver) = native(job) {
        return driver.init(job);
    }
    let name = member(job, "init");
    if job.foreign(Kind::Proxy, &name, Reach::All).is_none() {
        let why = job.obstacle(Kind::Proxy, &name).unwrap_or_else(|| format!("'{name}' is not available."));
        return Err(Error::execution(format!("The proxy module could not be loaded: {why}")));
    }
    match optional(job, "init", with_opts(job))? {
        Some(Value::Bool(false)) => Err(Error::execution(format!("{name} returned False"))),
        _ => Ok(()),
    }
}

pub fn shutdown(job: &Job) -> Result<()> {
    match native(job) {
        Some(driver) => driver.shutdown(job),
        None => optional(job, "shutdown", with_opts(job)).map(drop),
    }
}

/// Whether the connection still stands. A proxy module without `alive` is taken at its word.
pub fn alive(job: &Job) -> Result<bool> {
    match native(job) {
        Some(driver) => driver.ping(job),
        // Asking would disturb a device that is restarting on purpose.
        None if optional(job, "get_reboot_active", Args::default())?.is_some_and(|it| it.is_truthy()) => {
            Ok(true)
        }
        None => Ok(optional(job, "alive", with_opts(job))?.is_none_or(|answer| answer.is_truthy())),
    }
}

/// Connects to a proxy minion's device again, unless the connection is alive. It returns `False` if
/// `proxy_name` is not the device's driver, or if that cannot tell.
#[function("status.proxy_reconnect", example = "napalm")]
fn reconnect(job: &Job, proxy_name: String, _opts: Option<Value>) -> Result<bool> {
    let can_tell = || match job.native_driver() {
        Some(driver) => driver == "ssh",
        None => job.foreign(Kind::Proxy, &member(job, "alive"), Reach::All).is_some(),
    };
    if job.device().is_none_or(|device| device.proxytype != proxy_name) || !can_tell() {
        return Ok(false);
    }
    if alive(job) != Ok(true) {
        shutdown(job)?;
        init(job)?;
    }
    Ok(true)
}

pub(crate) fn ping(job: &Job) -> Result<Value> {
    match native(job) {
        Some(driver) => driver.ping(job).map(Value::from),
        None => job.call_extension(Kind::Proxy, &member(job, "ping"), Args::default()),
    }
}

pub(crate) fn grains(job: &Job) -> Result<Dict> {
    if let Some(driver) = native(job) {
        return driver.grains(job);
    }
    if optional(job, "initialized", Args::default())?.is_some_and(|answer| !answer.is_truthy()) {
        return Ok(Dict::new());
    }
    let grains = optional(job, "grains", Args::default())?.filter(Value::is_truthy);
    grains.map_or_else(|| Ok(Dict::new()), |grains| grains.to()).map_err(|error| error.context("grains"))
}
