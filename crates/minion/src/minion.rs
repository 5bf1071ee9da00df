//! One identity with everything that its jobs reach. The daemon and `salt-call` share it.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use brine_config::{Identity, Options, opt};
use brine_files::{FileServer, Files};
use brine_job::{Job, JobInfo, Outcome, PillarRequest, Uplink};
use brine_modules::standalone::{self, Masterless};
use brine_value::{Args, Dict, Error, Result, dict};
use brine_wire::event::Sockets;
use parking_lot::{Mutex, RwLock};

use crate::device::{self, Device};
use crate::files::RemoteFiles;
use crate::link::Link;
use crate::running::Running;
use crate::uplink::JobUplink;

/// Where files, pillar and the mine come from.
pub enum Source {
    Master(Arc<Link>),
    Local(Arc<FileServer>),
}

pub struct Minion {
    identity: RwLock<Identity>,
    /// Held during a refresh, so that an older pillar never replaces a newer one.
    refreshing: Mutex<()>,
    /// Set while the master may have other grains than these.
    is_out_of_step: AtomicBool,
    has_pillar: AtomicBool,
    /// What a proxy minion stands for.
    pub device: Option<Device>,
    pub source: Source,
    /// Where events and returns go.
    pub link: Option<Arc<Link>>,
    pub running: Arc<Running>,
    /// Told whenever there is new pillar, or there are new grains.
    pub refreshed: tokio::sync::watch::Sender<()>,
}

impl Minion {
    /// Gathers grains, and pillar if that is local. It does not reach for a master.
    pub fn new(options: Options) -> Result<Arc<Self>> {
        Self::with_local_identity(options, standalone::identity)
    }

    /// For a process that runs one function. Without a master, it gathers only what that reads.
    pub fn for_one_call(options: Options) -> Result<Arc<Self>> {
        Self::with_local_identity(options, standalone::identity_on_demand)
    }

    fn with_local_identity(options: Options, identify: fn(Options) -> Result<Identity>) -> Result<Arc<Self>> {
        let is_disabled = match options.get(opt::MASTER_TYPE).as_str() {
            "str" | "failover" => false,
            "disable" => true,
            other => return Err(Error::value_error(format!("master_type '{other}' is not implemented"))),
        };
        let running = Running::new(&options.get(opt::CACHEDIR));
        let device = Device::of(&options);
        let (identity, source, link);
        if is_disabled || options.get(opt::FILE_CLIENT) == "local" {
            let has_master = !is_disabled && options.get(opt::USE_MASTER_WHEN_LOCAL);
            source = Source::Local(Arc::new(FileServer::new(&options)?));
            identity = identify(options)?;
            link = has_master.then(|| Link::new(&identity).map(Arc::new)).transpose()?;
        } else {
            identity = brine_modules::grains::identify(options)?;
            let master = Arc::new(Link::new(&identity)?);
            (source, link) = (Source::Master(master.clone()), Some(master));
        }
        let identity = match &device {
            Some(device) => device.settle(identity)?,
            None => identity,
        };
        Ok(Arc::new(Self {
            identity: RwLock::new(identity),
            refreshing: Mutex::default(),
            is_out_of_step: AtomicBool::new(false),
            has_pillar: AtomicBool::new(matches!(source, Source::Local(_))),
            device,
            source,
            link,
            running,
            refreshed: tokio::sync::watch::Sender::new(()),
        }))
    }

    /// Who the minion is now.
    pub fn identity(&self) -> Identity {
        self.identity.read().clone()
    }

    pub fn options(&self) -> Options {
        self.identity.read().options().clone()
    }

    pub fn sockets(&self) -> Sockets {
        let identity = self.identity.read();
        Sockets::minion(&identity.options().get(opt::SOCK_DIR), identity.id())
    }

    /// Has the option `master` name the one of a list that is in use, as in Salt.
    pub fn follow(&self, link: &Link) -> Result<()> {
        let Some(session) = link.session().filter(|_| link.has_choice()) else { return Ok(()) };
        let mut identity = self.identity.write();
        let options = identity.options();
        let all = options.value("master_list").or_else(|| options.value(opt::MASTER.name));
        let options =
            options.with(&dict! { opt::MASTER.name => &session.channel.name, "master_list" => all })?;
        *identity = identity.with_options(options);
        Ok(())
    }

    pub fn is_out_of_step(&self) -> bool {
        self.is_out_of_step.load(Ordering::Relaxed)
    }

    pub fn has_pillar(&self) -> bool {
        self.has_pillar.load(Ordering::Relaxed)
    }

    /// Fetches the first pillar, unless it is local and so is there already.
    pub fn load_pillar(&self) -> Result<()> {
        let _alone = self.refreshing.lock();
        if matches!(self.source, Source::Master(_)) { self.replace_pillar(false) } else { Ok(()) }
    }

    /// Takes up new grains, new pillar or both. On a failure, what was there stays.
    pub fn refresh(&self, grains: bool, pillar: bool) -> Result<()> {
        let _alone = self.refreshing.lock();
        let identity = self.identity();
        // A device that is down keeps its grains, and must still get the pillar that may put it right.
        if grains && self.device.as_ref().is_none_or(|device| device.serves(&identity)) {
            match (brine_modules::grains::refresh(&identity), &self.device) {
                (Err(error), Some(device)) => device.fail(identity.id(), &error),
                (fresh, _) => self.replace_grains(&fresh?),
            }
        }
        // A Brine master picks a job's targets by its own copy of the grains.
        if let Some(link) = self.link.as_ref().filter(|_| !pillar && self.is_out_of_step())
            && link.session().is_some_and(|session| session.is_with_brine)
        {
            link.send_grains(&self.identity())?;
            self.is_out_of_step.store(false, Ordering::Relaxed);
        }
        // A minion that has yet to sign in fetches pillar when it has.
        let is_early = matches!(&self.source, Source::Master(link) if link.session().is_none());
        if pillar && !is_early { self.replace_pillar(true) } else { Ok(()) }
    }

    /// Takes up the grains of a device that has just been connected, and the pillar that goes with them.
    pub fn learn_grains(&self, connected: &Identity) -> Result<()> {
        let fresh = brine_modules::grains::refresh(connected)?;
        let _alone = self.refreshing.lock();
        self.replace_grains(&fresh);
        if self.is_out_of_step() { self.replace_pillar(true) } else { Ok(()) }
    }

    fn replace_grains(&self, fresh: &Dict) {
        let mut identity = self.identity.write();
        self.is_out_of_step.fetch_or(identity.grains().inspect(|old| old != fresh), Ordering::Relaxed);
        *identity = identity.with_grains(fresh);
        self.refreshed.send_replace(());
    }

    fn replace_pillar(&self, clean_cache: bool) -> Result<()> {
        let identity = self.identity();
        let pillar = self.pillar(&identity, &PillarRequest::default(), clean_cache)?;
        let mut identity = self.identity.write();
        *identity = identity.with_pillar(&pillar);
        self.refreshed.send_replace(());
        self.is_out_of_step.store(false, Ordering::Relaxed);
        self.has_pillar.store(true, Ordering::Relaxed);
        if let Some(device) = &self.device {
            *identity = device.settle(identity.clone())?;
            device.changes.send_replace(());
        }
        Ok(())
    }

    pub fn pillar(&self, identity: &Identity, request: &PillarRequest, clean_cache: bool) -> Result<Dict> {
        match &self.source {
            Source::Master(link) => link.pillar(identity, request, clean_cache),
            Source::Local(_) => Masterless::new(identity.clone()).pillar(identity, request),
        }
    }

    /// Runs one function under the present identity, and says what refresh it asked for.
    pub fn execute(
        self: &Arc<Self>,
        info: &JobInfo,
        function: &str,
        args: Args,
    ) -> (Outcome, Option<Refresh>) {
        self.execute_prepared(info, function, args, |_| ())
    }

    /// The same, after `prepare` has seen the job.
    pub fn execute_prepared(
        self: &Arc<Self>,
        info: &JobInfo,
        function: &str,
        args: Args,
        prepare: impl FnOnce(&Job),
    ) -> (Outcome, Option<Refresh>) {
        let device = self.device.as_ref().filter(|_| device::is_needed_by(function));
        device.filter(|_| function == "status.proxy_reconnect").inspect(|device| device.forget_failures());
        let (job, uplink) = loop {
            let reached = device.map_or(Ok(()), |_| self.reach_device());
            let (job, uplink) = self.job(info);
            if let Err(error) = reached {
                return (job.refuse(error), None);
            }
            // A refresh may have pointed the minion at another device meanwhile.
            if device.is_none_or(|device| device.serves(job.identity())) {
                break (job, uplink);
            }
        };
        prepare(&job);
        (job.execute(function, args), uplink.wanted_refresh())
    }

    /// Hands a whole return to the returners that its job names, and to those of the `return` option.
    pub fn send_to_returners(self: &Arc<Self>, info: &JobInfo, load: &Dict) {
        let mut names = self.options().get(opt::RETURN);
        names
            .extend(info.published.get_str("ret").filter(|names| !names.is_empty()).map(|it| it.to_string()));
        if names.is_empty() {
            return;
        }
        let (load, (job, _)) = (load.shallow_copy(), self.job(info));
        load.insert("id", job.identity().id());
        let settings = ["ret_config", "ret_kwargs"].into_iter();
        load.update(&settings.filter_map(|name| Some((name, info.published.get(name)?))).collect());
        job.send_to_returners(&names.join(","), &load);
    }

    pub fn job(self: &Arc<Self>, info: &JobInfo) -> (Job, Arc<JobUplink>) {
        self.job_as(self.identity(), info)
    }

    pub fn job_as(self: &Arc<Self>, identity: Identity, info: &JobInfo) -> (Job, Arc<JobUplink>) {
        let files: Arc<dyn Files> = match &self.source {
            Source::Master(link) => {
                Arc::new(RemoteFiles::new(link.clone(), &identity.options().get(opt::CACHEDIR)))
            }
            Source::Local(roots) => roots.clone(),
        };
        let uplink = Arc::new(JobUplink::new(self.clone()));
        (Job::new(identity, info.clone(), files, uplink.clone()), uplink)
    }
}

/// New pillar for later jobs, and perhaps new grains before it.
#[derive(Clone, Copy)]
pub struct Refresh {
    pub grains: bool,
}

/// The fields of a `_return` that say how one function went.
pub fn return_load(outcome: &Outcome) -> Dict {
    let load =
        dict! { "success" => outcome.success(), "return" => &outcome.value, "retcode" => outcome.retcode };
    if let Some(outputter) = &outcome.outputter {
        load.insert("out", outputter);
    }
    load
}
