//! The `dummy` driver: a device that exists only as a file of packages and services.

use std::fs::{self, File};
use std::io::ErrorKind;

use brine_config::opt;
use brine_job::{Job, function};
use brine_value::{Dict, Error, Result, Value, dict};

use super::Driver;

pub(super) struct Dummy;

impl Driver for Dummy {
    fn init(&self, job: &Job) -> Result<()> {
        let settings = job.device().map(|device| device.settings()).unwrap_or_default();
        let faults =
            [("raise_minion_error", "MinionError"), ("raise_commandexec_error", "CommandExecutionError")];
        match faults.into_iter().find(|(switch, _)| settings.flag(switch)) {
            Some((_, name)) => Err(Error::execution(format!("Raising A {name}."))),
            None => Ok(()),
        }
    }

    fn grains(&self, _job: &Job) -> Result<Dict> {
        Ok(dict! { "dummy_grain_1" => "one", "dummy_grain_2" => "two", "dummy_grain_3" => "three" })
    }
}

/// Lets `work` read or change the device's `packages` or `services`. The file has Salt's name and format.
pub(super) fn with_table<T>(job: &Job, table: &str, work: impl FnOnce(&Dict) -> Result<T>) -> Result<T> {
    let folder = job.options().get(opt::CACHEDIR);
    let lock = fs::create_dir_all(&folder).and_then(|()| File::open(&folder));
    let _lock =
        lock.and_then(|lock| lock.lock().map(|()| lock)).map_err(|error| Error::io(&error, &folder))?;
    let path = folder.join(format!("dummy-proxy-{}.cache", job.identity().id()));
    let all: Dict = match fs::read(&path) {
        Ok(packed) => brine_msgpack::unpack_exact(&packed)
            .and_then(|all| all.to())
            .map_err(|error| error.context(path.display()))?,
        Err(error) if error.kind() == ErrorKind::NotFound => dict! {
            "services" => dict! { "apache" => "running", "ntp" => "running", "samba" => "stopped" },
            "packages" => dict! { "coreutils" => "1.0", "apache" => "2.4", "tinc" => "1.4", "redbull" => "999.99" },
        },
        Err(error) => return Err(Error::io(&error, &path)),
    };
    let (before, rows) = (all.deep_copy(), all.get_dict(table).unwrap_or_default());
    let answer = work(&rows)?;
    all.insert(table, rows);
    if all != before {
        brine_os::atomic::write(&path, brine_msgpack::pack(&all.into())?, 0o600)?;
    }
    Ok(answer)
}

fn row(table: &Dict, name: &str) -> Result<Value> {
    table.get(name).ok_or_else(|| Error::execution(format!("The device has no '{name}'")))
}

/// Lists the device's packages with their versions.
#[function("dummy:pkg.list_pkgs")]
fn list_pkgs(job: &Job, #[default(false)] _versions_as_list: bool, #[kwargs] _other: Dict) -> Result<Dict> {
    with_table(job, "packages", |packages| Ok(packages.clone()))
}

/// Adds a package to the device.
#[function("dummy:pkg.install", example = "vim version=9.0")]
fn install(job: &Job, name: String, version: Option<Value>, #[kwargs] _other: Dict) -> Result<Dict> {
    let added = dict! { name => version.filter(Value::is_truthy).unwrap_or_else(|| "1.0".into()) };
    with_table(job, "packages", |packages| {
        packages.update(&added);
        Ok(added)
    })
}

/// Removes a package from the device, and lists those that are left.
#[function("dummy:pkg.remove", example = "vim")]
fn remove(job: &Job, name: String, #[kwargs] _other: Dict) -> Result<Dict> {
    with_table(job, "packages", |packages| {
        row(packages, &name)?;
        packages.remove(name.as_str());
        Ok(packages.clone())
    })
}

/// Returns the version of one package, or a dictionary for several.
#[function("dummy:pkg.version", example = "apache")]
fn version(job: &Job, #[args] names: Vec<String>, #[kwargs] _other: Dict) -> Result<Value> {
    with_table(job, "packages", |packages| match &names[..] {
        [name] => row(packages, name),
        names => names
            .iter()
            .map(|name| Ok((name, row(packages, name)?)))
            .collect::<Result<Dict>>()
            .map(Value::from),
    })
}

/// Tells whether a package is on the device, at `version` if that is given.
#[function("dummy:pkg.installed", example = "apache version=2.4")]
fn installed(job: &Job, name: String, version: Option<String>, #[kwargs] _other: Dict) -> Result<bool> {
    let present = with_table(job, "packages", |packages| Ok(packages.get(name.as_str())))?;
    Ok(present.is_some_and(|present| version.is_none_or(|version| version == present.to_string())))
}

/// Raises the version of every package by one.
#[function("dummy:pkg.upgrade")]
fn upgrade(job: &Job, #[kwargs] _other: Dict) -> Result<Dict> {
    with_table(job, "packages", |packages| {
        let changes = Dict::new();
        for (name, old) in packages.entries().iter() {
            let number: f64 = old.to_string().parse().map_err(|_| old.expected("a number").context(name))?;
            let new = Value::from(number + 1.0).to_string();
            packages.insert(name, new.as_str());
            changes.insert(name, dict! { "old" => old, "new" => new });
        }
        Ok(changes)
    })
}

/// Lists the device's services.
#[function("dummy:service.get_all", "dummy:service.list")]
fn get_all(job: &Job) -> Result<Vec<Value>> {
    with_table(job, "services", |services| Ok(services.keys()))
}

fn set_service(job: &Job, name: &str, status: &'static str) -> Result<&'static str> {
    with_table(job, "services", |services| {
        services.insert(name, status);
        Ok(status)
    })
}

/// Marks a service as running.
#[function("dummy:service.start", example = "samba")]
fn start(job: &Job, name: String, _sig: Option<Value>) -> Result<&'static str> {
    set_service(job, &name, "running")
}

/// Marks a service as stopped.
#[function("dummy:service.stop", example = "samba")]
fn stop(job: &Job, name: String, _sig: Option<Value>) -> Result<&'static str> {
    set_service(job, &name, "stopped")
}

/// Succeeds and changes nothing, as in Salt.
#[function("dummy:service.restart", example = "samba")]
fn restart(_name: String, _sig: Option<Value>) -> Result<bool> {
    Ok(true)
}

/// Tells whether a service is marked as running.
#[function("dummy:service.status", "dummy:service.running", example = "samba")]
fn status(job: &Job, name: String, _sig: Option<Value>) -> Result<bool> {
    with_table(job, "services", |services| Ok(row(services, &name)? == "running"))
}

/// Tells whether a service starts at boot. As in Salt, only `redbull` does.
#[function("dummy:service.enabled", example = "redbull")]
fn enabled(name: String, _sig: Option<Value>) -> Result<bool> {
    Ok(name == "redbull")
}
