//! What a job may run when it is aimed at a device, and not at this host.
//!
//! A built-in function or state is withheld from such a job unless it is listed here, so a new one
//! is safe by default. A native driver supplies its own under names such as `dummy:pkg.install`.

use std::sync::OnceLock;

use brine_config::{Options, opt};
use brine_text::fnmatch;
use brine_value::{Dict, Frozen};

use crate::Job;
use crate::extension::{Kind, Reach};

const NATIVE_DRIVERS: [&str; 3] = ["deltaproxy", "dummy", "ssh"];

/// The host's own functions and states that send their commands through the `ssh` driver.
const THROUGH_SSH: &str = "
    cmd.mod_watch cmd.retcode cmd.run cmd.run_all cmd.run_bg cmd.run_stderr cmd.run_stdout cmd.script
    cmd.script_retcode cmd.shell cmd.wait cmd.wait_script cmd.watch";

/// The states that, unless they are let loose on this host, do all their work through the device's functions.
const THROUGH_FUNCTIONS: &str =
    "service.dead service.disabled service.enabled service.mod_watch service.running";

/// The functions that neither change this host nor describe it as if it were the device.
const NEUTRAL_FUNCTIONS: &str = "
    beacons.* config.* data.* defaults.* dig.* event.* grains.* jinja.* log.* match.* mine.* pillar.* publish.*
    random.* salt_version.* saltutil.* schedule.* sdb.* slsutil.* state.* sys.* test.*
    cp.cache_dest cp.cache_dir cp.cache_file cp.cache_files cp.cache_master cp.envs cp.get_file_str cp.hash_file
    cp.is_cached cp.list_* file.apply_template_on_contents file.basename file.dirname file.join file.normpath
    hashutil.*_digest hashutil.*_signature hashutil.base64_b64* hashutil.base64_*string hashutil.digest
    hashutil.hmac_compute http.query http.wait_for_successful_query network.calc_net network.convert_cidr
    network.ip_in_subnet network.is_loopback network.is_private network.reverse_ip status.ping_master
    status.proxy_reconnect";
const NEUTRAL_STATES: &str =
    "beacon.* event.* grains.* http.* loop.* module.* saltutil.* schedule.* stateconf.* test.*";
/// The devices of a host share one key pair.
const NEVER_NEUTRAL: &str = "saltutil.regen_keys";

/// The device that a job is aimed at. It is fixed when the job starts, whatever options a state run takes.
pub struct Device {
    /// Empty if none is configured.
    pub proxytype: String,
    settings: Frozen,
    host_functions: Vec<String>,
    /// Settled once, so that a sync cannot send a command here that was let through for the device.
    native_driver: OnceLock<Option<&'static str>>,
}

impl Device {
    pub(crate) fn of(options: &Options) -> Option<Self> {
        options.is_proxy().then(|| {
            let settings = options.get(opt::PROXY);
            Self {
                proxytype: settings.get_str("proxytype").map(|name| name.to_string()).unwrap_or_default(),
                settings: Frozen::new(&settings),
                host_functions: options.get(opt::PROXY_HOST_FUNCTIONS),
                native_driver: OnceLock::new(),
            }
        })
    }

    /// A copy of the `proxy` option or pillar.
    pub fn settings(&self) -> Dict {
        self.settings.thaw()
    }

    fn allows(&self, kind: Kind, name: &str) -> bool {
        let neutral = if kind == Kind::State { NEUTRAL_STATES } else { NEUTRAL_FUNCTIONS };
        let matches = |glob: &str| fnmatch::matches(name, glob);
        let module = name.split('.').next();
        let of_module = neutral.split_ascii_whitespace().filter(|glob| glob.split('.').next() == module);
        name != NEVER_NEUTRAL && of_module.into_iter().any(matches)
            || self.host_functions.iter().any(|glob| matches(glob))
    }
}

/// Whether a registered name is that of a driver's own function or state.
pub fn is_drivers(name: &str) -> bool {
    name.contains(':')
}

impl Job {
    /// The built-in driver of this job's device. A user's proxy module of the same name comes first.
    pub fn native_driver(&self) -> Option<&'static str> {
        let device = self.device()?;
        if let Some(settled) = device.native_driver.get() {
            return *settled;
        }
        let is_users = |name| self.foreign(Kind::Proxy, &format!("{name}.init"), Reach::Own).is_some();
        // Outside the cell, since loading a module may call functions and so come back here.
        let name = NATIVE_DRIVERS.into_iter().find(|&name| name == device.proxytype && !is_users(name));
        *device.native_driver.get_or_init(|| name)
    }

    /// What is built in under this name for this job. `find` looks in the whole registry of `kind`.
    pub fn built_in<N>(&self, kind: Kind, name: &str, find: impl Fn(&str) -> Option<N>) -> Option<N> {
        if is_drivers(name) {
            return None;
        }
        let Some(device) = self.device() else { return find(name) };
        let drivers = self.native_driver().and_then(|driver| find(&format!("{driver}:{name}")));
        let is_in = |names: &str| names.split_ascii_whitespace().any(|it| it == name);
        let is_sent = self.native_driver() == Some("ssh") && is_in(THROUGH_SSH)
            || kind == Kind::State && is_in(THROUGH_FUNCTIONS);
        drivers.or_else(|| find(name).filter(|_| is_sent || device.allows(kind, name)))
    }

    /// Why this job may not run `name`, which is built in for other jobs.
    pub fn withheld(&self, kind: Kind, name: &str) -> Option<String> {
        self.device().filter(|device| !device.allows(kind, name)).map(|_| {
            format!(
                "'{name}' is not available for the device '{}': it would act on the proxy's own host. \
                 List it in the option proxy_host_functions if that is what you want.",
                self.identity().id()
            )
        })
    }
}
