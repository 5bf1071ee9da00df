//! `sysctl`: the kernel's settings, now and after a boot.

use std::fs;
use std::path::{Path, PathBuf};

use brine_job::{Job, function, state};
use brine_state::{Context, Plan, Report, State};
use brine_value::{Dict, Error, Result, Value, dict};

use crate::arguments::changed;
use crate::file::path::At;
use crate::machine::{self, Settings, one_step, or_unchanged, settled};
use crate::tool::Program;

/// Dots part the steps of a name, and a slash stands for a dot within a step.
fn path_of(name: &str) -> Result<PathBuf> {
    let steps: Vec<_> =
        machine::plain("sysctl name", name)?.split('.').map(|step| step.replace('/', ".")).collect();
    if name.contains('=') || steps.iter().any(|step| step == "..") {
        return Err(Error::invocation(format!("'{name}' is not a valid sysctl name")));
    }
    Ok(Path::new("/proc/sys").join(PathBuf::from_iter(steps)))
}

fn same(one: &str, other: &str) -> bool {
    one.split_whitespace().eq(other.split_whitespace())
}

/// One setting, as it is in the kernel and in a file.
struct Setting {
    current: String,
    file: Settings,
    configured: Vec<String>,
}

impl Setting {
    fn read(name: &str, value: &str, config: Option<PathBuf>) -> Result<Self> {
        if value.contains(['\n', '\r']) {
            return Err(Error::invocation(format!("The value of {name} must be one line")));
        }
        let config = config.map_or_else(default_config, Ok)?;
        let mut file = Settings::read(&config)?;
        if !config.exists() {
            file.push("#\n# Kernel sysctl configuration\n#");
        }
        let configured =
            file.pairs().into_iter().filter(|(key, _)| key == name).map(|(_, value)| value).collect();
        Ok(Self { current: get(name.into())?, file, configured })
    }

    fn is_configured_as(&self, value: &str) -> bool {
        self.configured.last().is_some_and(|configured| same(configured, value))
    }

    fn is(&self, value: &str) -> bool {
        self.is_configured_as(value) && same(&self.current, value)
    }

    /// The file comes first, for a setting that appears only once a module is loaded.
    fn make(mut self, name: &str, value: &str) -> Result<()> {
        if !self.is_configured_as(value) {
            self.file.put(&format!("{name} = {value}"), |line| {
                Settings::pair(line).is_some_and(|(key, _)| key == name)
            });
            self.file.save()?;
        }
        if same(&self.current, value) { Ok(()) } else { assign(name.into(), value.into()).map(drop) }
    }
}

/// Returns the file that settings are kept in unless another is named.
#[function("sysctl.default_config")]
fn default_config() -> Result<PathBuf> {
    Ok(if machine::runs_systemd() { "/etc/sysctl.d/99-salt.conf" } else { "/etc/sysctl.conf" }.into())
}

/// Returns all of the kernel's settings, or those in `config_file`.
#[function("sysctl.show")]
fn show(job: &Job, #[default(false)] config_file: Value) -> Result<Value> {
    if !config_file.is_truthy() {
        let listing = Program("sysctl", "procps").run(job, &["-a"])?.stdout;
        return Ok(listing.lines().filter_map(|line| line.split_once(" = ")).collect::<Dict>().into());
    }
    let path: PathBuf = config_file.to()?;
    if !path.exists() {
        return Ok(Vec::<Value>::new().into());
    }
    Ok(Dict::from_iter(Settings::read(path)?.pairs()).into())
}

/// Returns one of the kernel's settings, or why it cannot be read.
#[function("sysctl.get", example = "net.ipv4.ip_forward")]
fn get(name: String) -> Result<String> {
    let path = path_of(&name)?;
    Ok(match fs::read_to_string(&path).at(&path) {
        Ok(text) => text.trim_end().to_owned(),
        Err(_) if !path.exists() => {
            format!("sysctl: cannot stat {}: No such file or directory", path.display())
        }
        Err(error) => format!("sysctl: {error}"),
    })
}

/// Changes one of the kernel's settings until the next boot.
#[function("sysctl.assign", example = "net.ipv4.ip_forward 1")]
fn assign(name: String, value: String) -> Result<Dict> {
    let path = path_of(&name)?;
    if !path.exists() {
        return Err(Error::execution(format!("sysctl {name} does not exist")));
    }
    fs::write(&path, format!("{value}\n")).at(&path).map_err(|error| error.context("sysctl -w failed"))?;
    Ok(dict! { name => value })
}

/// Changes one of the kernel's settings, and records it in `config`.
#[function("sysctl.persist", example = "net.ipv4.ip_forward 1")]
fn persist(name: String, value: String, config: Option<PathBuf>) -> Result<&'static str> {
    match Setting::read(&name, &value, config)? {
        setting if setting.is(&value) => Ok("Already set"),
        setting => setting.make(&name, &value).map(|()| "Updated"),
    }
}

/// Gives one of the kernel's settings a value, now and in the file `config`.
#[state("sysctl.present")]
struct Present {
    name: String,
    value: Value,
    config: Option<PathBuf>,
}

impl Present {
    fn failed(&self, error: Error) -> Error {
        error.context(format_args!("Failed to set {} to {}", self.name, self.value))
    }
}

impl State for Present {
    type Seen = Setting;
    type Step = Setting;

    fn observe(&self, _: &Context) -> Result<Setting> {
        let read = |value: String| Setting::read(&self.name, &value, self.config.clone());
        self.value.to().and_then(read).map_err(|error| self.failed(error))
    }

    fn plan(&self, setting: Setting) -> Result<Plan<Setting>> {
        let (name, value) = (&self.name, self.value.to_string());
        let preview = match (setting.configured.is_empty(), setting.current.is_empty()) {
            _ if setting.is(&value) => {
                return Ok(settled(format!("Sysctl value {name} = {value} is already set")));
            }
            (true, false) if same(&setting.current, &value) => format!(
                "Sysctl value is currently set on the running system but not in a config file. Sysctl option {name} set to be changed to {value} in config file."
            ),
            (true, false) => format!("Sysctl option {name} set to be changed to {value}"),
            (false, true) => format!(
                "Sysctl value {name} is present in configuration file but is not present in the running config. The value {name} is set to be changed to {value}"
            ),
            _ => format!("Sysctl option {name} would be changed to {value}"),
        };
        Ok(one_step(
            setting,
            preview,
            changed(Some(true), format!("Updated sysctl value {name} = {value}"), name, &self.value),
        ))
    }

    fn apply(&self, setting: Setting, _: &Context, report: &mut Report) -> Result<()> {
        or_unchanged(setting.make(&self.name, &self.value.to_string()), report)
            .map_err(|error| self.failed(error))
    }
}
