//! A proxy minion's connection to its device: making it, losing it and making it again.

mod settings;

use std::sync::Arc;
use std::time::{Duration, Instant};

use brine_config::{Identity, Jid, Options, opt};
use brine_job::{Job, JobInfo};
use brine_modules::proxy;
use brine_value::{Args, Dict, Error, Result};
use parking_lot::{Mutex, MutexGuard};
use tokio::sync::watch;

use crate::backoff::Backoff;
use crate::minion::Minion;

/// The modules that answer while the device is down, so that it can be looked into and put right.
const WITHOUT_DEVICE: [&str; 9] =
    ["beacons", "config", "grains", "log", "match", "pillar", "saltutil", "schedule", "sys"];
/// How long a job waits for a connection that another thread is making.
const LONGEST_WAIT: Duration = Duration::from_secs(30);
const GLANCE: Duration = Duration::from_millis(100);

/// The waits between attempts at something that has failed.
pub fn retries() -> Backoff {
    Backoff::new(Duration::from_secs(1), Duration::from_secs(300), false)
}

pub struct Device {
    /// The options of the files, before pillar has had its say.
    configured: Options,
    /// Held while the driver connects or disconnects.
    turn: Mutex<()>,
    state: Mutex<State>,
    /// Marked when pillar or the connection has changed.
    pub changes: watch::Sender<()>,
}

struct State {
    /// What the driver's `init` was called with, until its `shutdown` is.
    opened: Option<Options>,
    /// The Python child in which `init` ran. A later child is not connected.
    process: Option<u32>,
    /// Whether jobs may use the connection.
    is_up: bool,
    /// The last failure, and when to try again.
    failure: Option<(String, Instant)>,
    retries: Backoff,
}

impl Device {
    pub fn of(options: &Options) -> Option<Self> {
        options.is_proxy().then(|| Self {
            configured: options.clone(),
            turn: Mutex::default(),
            state: Mutex::new(State {
                opened: None,
                process: None,
                is_up: false,
                failure: None,
                retries: retries(),
            }),
            changes: watch::Sender::new(()),
        })
    }

    /// `identity` with the options that its pillar gives it.
    pub fn settle(&self, identity: Identity) -> Result<Identity> {
        // A slip in a pillar file must not disconnect devices.
        if identity.pillar().get("_errors").is_some() {
            return Ok(identity);
        }
        let options = settings::with_pillar(&self.configured, &identity)?;
        if options.get(opt::PROXY) != identity.options().get(opt::PROXY) {
            self.forget_failures();
        }
        Ok(identity.with_options(options))
    }

    /// Makes the next attempt to connect due at once.
    pub fn forget_failures(&self) {
        let mut state = self.state.lock();
        (state.failure, state.retries) = (None, retries());
    }

    /// Whether the connection is up, and to the device that `identity` describes.
    pub fn serves(&self, identity: &Identity) -> bool {
        let state = self.state.lock();
        let is_same = |opened: &Options| opened.get(opt::PROXY) == identity.options().get(opt::PROXY);
        state.is_up && state.opened.as_ref().is_some_and(is_same) && !has_ended(state.process, identity)
    }

    /// When the next attempt to connect is due, if the last one failed.
    pub fn retry_at(&self) -> Option<Instant> {
        self.state.lock().failure.as_ref().map(|(_, due)| *due)
    }

    /// Logs a failure, and puts off the next attempt.
    pub fn fail(&self, id: &str, cause: &Error) {
        let mut state = self.state.lock();
        let wait = state.retries.wait();
        tracing::error!("The device '{id}' is not connected: {cause} (next attempt in {} s)", wait.as_secs());
        (state.is_up, state.failure) = (false, Some((cause.message.clone(), Instant::now() + wait)));
        self.changes.send_replace(());
    }

    fn wait_for_turn(&self) -> Result<MutexGuard<'_, ()>> {
        let since = Instant::now();
        while since.elapsed() < LONGEST_WAIT {
            brine_os::stop::check()?;
            if let Some(turn) = self.turn.try_lock_for(GLANCE) {
                return Ok(turn);
            }
        }
        Err(Error::execution("its driver is still connecting"))
    }
}

fn has_ended(process: Option<u32>, identity: &Identity) -> bool {
    process.is_some() && process != brine_python::device_process(identity)
}

pub fn is_needed_by(function: &str) -> bool {
    !WITHOUT_DEVICE.contains(&function.split('.').next().unwrap_or_default())
}

impl Minion {
    /// Connects to the device, unless that is done or the next attempt is not yet due.
    pub fn reach_device(self: &Arc<Self>) -> Result<()> {
        let Some(device) = &self.device else { return Ok(()) };
        let id = self.identity().id().clone();
        let reach = || {
            let _turn = device.wait_for_turn()?;
            if device.serves(&self.identity()) {
                return Ok(());
            }
            if let Some((cause, _)) =
                device.state.lock().failure.as_ref().filter(|(_, due)| *due > Instant::now())
            {
                return Err(Error::execution(cause.clone()));
            }
            self.connect(device).inspect_err(|error| device.fail(&id, error))
        };
        reach().map_err(|cause| Error::execution(format!("The device '{id}' is not connected: {cause}")))
    }

    fn connect(self: &Arc<Self>, device: &Device) -> Result<()> {
        self.disconnect(device);
        let job = self.errand(self.identity());
        let id = job.identity().id();
        if job.device().is_none_or(|device| device.proxytype.is_empty()) {
            let errors =
                job.pillar().get("_errors").map(|errors| format!(". Its pillar has errors: {errors}"));
            return Err(Error::execution(format!(
                "No proxy key with a proxytype found in pillar or opts for id {id}{}",
                errors.unwrap_or_default()
            )));
        }
        if let Err(error) = job.call("saltutil.sync_all", Args::default()) {
            tracing::warn!("The extensions of the device '{id}' were not synced: {error}");
        }
        // A job keeps to the driver that it first found.
        let job = self.errand(job.identity().clone());
        proxy::init(&job)?;
        let ended = || Error::execution("its Python process ended while it was connecting");
        let process = match job.native_driver() {
            Some(_) => None,
            None => Some(brine_python::device_process(job.identity()).ok_or_else(ended)?),
        };
        let mut state = device.state.lock();
        (state.opened, state.process) = (Some(job.options().clone()), process);
        drop(state);
        self.learn_grains(job.identity())?;
        if self.options().get(opt::PROXY) != job.options().get(opt::PROXY) {
            return Err(Error::execution("its proxy settings changed while it was connecting"));
        }
        if has_ended(process, job.identity()) {
            return Err(ended());
        }
        let mut state = device.state.lock();
        (state.is_up, state.failure, state.retries) = (true, None, retries());
        tracing::info!("The device '{id}' is connected");
        device.changes.send_replace(());
        Ok(())
    }

    fn disconnect(self: &Arc<Self>, device: &Device) {
        let (identity, mut state) = (self.identity(), device.state.lock());
        let (id, process) = (identity.id(), state.process);
        state.is_up = false;
        let Some(options) = state.opened.take() else { return };
        drop(state);
        if has_ended(process, &identity) {
            tracing::error!("The Python process of the device '{id}' has ended");
        } else if let Err(error) = proxy::shutdown(&self.errand(identity.with_options(options))) {
            tracing::error!("The driver of the device '{id}' did not shut down: {error}");
        }
    }

    /// Shuts the driver down.
    pub fn release_device(self: &Arc<Self>) {
        if let Some(device) = &self.device
            && let Some(_turn) = device.turn.try_lock()
        {
            self.disconnect(device);
        }
    }

    /// Asks the driver whether the connection still stands, and notes if it does not.
    pub fn check_device(self: &Arc<Self>) {
        let identity = self.identity();
        let Some(device) = self.device.as_ref().filter(|device| device.serves(&identity)) else { return };
        match proxy::alive(&self.errand(identity.clone())) {
            Ok(true) => {}
            Ok(false) => {
                device.fail(identity.id(), &Error::execution("its driver says that it is not alive"))
            }
            Err(error) => device.fail(identity.id(), &error),
        }
    }

    fn errand(self: &Arc<Self>, identity: Identity) -> Job {
        self.job_as(identity, &JobInfo { jid: Jid::now(), published: Dict::new() }).0
    }
}
