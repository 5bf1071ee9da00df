//! One job: the argument that every function and state gets.

use std::any::{Any, TypeId};
use std::sync::atomic::{AtomicI32, Ordering};
use std::sync::{Arc, OnceLock};

use brine_config::{Identity, Jid, Options};
use brine_files::Files;
use brine_os::stop::Stop;
use brine_value::{Args, Dict, Error, ErrorKind, Result, Value, nearest};
use foldhash::HashMap;
use parking_lot::Mutex;

use crate::device::Device;
use crate::extension::{Found, Kind};
use crate::lull::{self, Stirs};
use crate::{Function, Uplink, Warden, functions};

/// Ends a template or a state that calls for itself to be run.
const DEEPEST_CALL: u16 = 50;

/// What was asked for, and by whom.
#[derive(Clone)]
pub struct JobInfo {
    pub jid: Jid,
    /// Salt's `__pub_*` data, without the prefix: `fun`, `arg`, `tgt`, `user` and so on.
    pub published: Dict,
}

/// Settings of a state that belong to the child processes and files it makes, never to Brine itself.
#[derive(Clone, Default)]
pub struct ChildSettings {
    pub runas: Option<String>,
    pub umask: Option<u32>,
    /// The state runs beside others, so it must leave them the job's Python process.
    pub is_parallel: bool,
}

/// Cloning is cheap, and a clone is the same job.
#[derive(Clone)]
pub struct Job {
    scope: Arc<Scope>,
    shared: Arc<Shared>,
    files: Arc<dyn Files>,
    retcode: Arc<AtomicI32>,
    children: ChildSettings,
    /// How many calls lie between the current function and the one that the user asked for.
    depth: u16,
    /// The extension that is waiting for the current function, if one called it.
    caller: Option<Arc<dyn Any + Send + Sync>>,
    pub(crate) warden: Option<Arc<dyn Warden>>,
}

/// The job's own mutable copies of its identity's data, each made on first use.
struct Scope {
    identity: Identity,
    grains: OnceLock<Dict>,
    pillar: OnceLock<Dict>,
    opts: OnceLock<Dict>,
}

impl Scope {
    fn new(identity: Identity) -> Arc<Self> {
        Arc::new(Self { identity, grains: OnceLock::new(), pillar: OnceLock::new(), opts: OnceLock::new() })
    }
}

struct Shared {
    info: JobInfo,
    uplink: Arc<dyn Uplink>,
    stop: Stop,
    device: Option<Device>,
    stirs: Stirs,
    context: Mutex<HashMap<TypeId, Arc<dyn Any + Send + Sync>>>,
}

impl Job {
    /// The job is stopped by the token of the thread that makes it.
    pub fn new(identity: Identity, info: JobInfo, files: Arc<dyn Files>, uplink: Arc<dyn Uplink>) -> Self {
        let device = Device::of(identity.options());
        let shared = Shared {
            info,
            uplink,
            stop: Stop::current(),
            device,
            stirs: Stirs::default(),
            context: Mutex::default(),
        };
        Self {
            scope: Scope::new(identity),
            shared: Arc::new(shared),
            files,
            retcode: Arc::default(),
            children: ChildSettings::default(),
            depth: 0,
            caller: None,
            warden: None,
        }
    }

    /// The same job with other options or pillar, as a state run has.
    pub fn with_identity(&self, identity: Identity) -> Self {
        Self { scope: Scope::new(identity), ..self.clone() }
    }

    /// The same job, in which only what the warden lets through is run.
    pub fn with_warden(&self, warden: Arc<dyn Warden>) -> Self {
        Self { warden: Some(warden), ..self.clone() }
    }

    pub fn with_files(&self, files: Arc<dyn Files>) -> Self {
        Self { files, ..self.clone() }
    }

    /// The same job with an exit status of its own, which starts at zero and goes no further.
    pub fn with_own_retcode(&self) -> Self {
        Self { retcode: Arc::default(), ..self.clone() }
    }

    pub fn with_children(&self, children: ChildSettings) -> Self {
        Self { children, ..self.clone() }
    }

    /// The same job, for the functions that an extension calls.
    pub fn with_caller(&self, caller: Arc<dyn Any + Send + Sync>) -> Self {
        Self { caller: Some(caller), ..self.clone() }
    }

    pub fn caller<T: 'static>(&self) -> Option<&T> {
        self.caller.as_ref()?.downcast_ref()
    }

    /// The same job, as a template, a state or another function sees it.
    pub fn nested(&self) -> Self {
        Self { depth: self.depth.saturating_add(1), ..self.clone() }
    }

    /// Whether the current function's result goes to other code, not straight to the user.
    pub fn is_nested(&self) -> bool {
        self.depth > 0
    }

    pub fn identity(&self) -> &Identity {
        &self.scope.identity
    }

    pub fn options(&self) -> &Options {
        self.scope.identity.options()
    }

    /// This job's grains. Changes to them last until it ends.
    pub fn grains(&self) -> &Dict {
        self.scope.grains.get_or_init(|| self.identity().grains().thaw())
    }

    /// This job's pillar. Changes to it last until it ends.
    pub fn pillar(&self) -> &Dict {
        self.scope.pillar.get_or_init(|| self.identity().pillar().thaw())
    }

    /// This job's options as templates see them.
    pub fn opts(&self) -> &Dict {
        self.scope.opts.get_or_init(|| self.options().to_dict())
    }

    /// What the job is aimed at, if that is not this host.
    pub fn device(&self) -> Option<&Device> {
        self.shared.device.as_ref()
    }

    pub fn info(&self) -> &JobInfo {
        &self.shared.info
    }

    pub fn files(&self) -> &Arc<dyn Files> {
        &self.files
    }

    pub fn uplink(&self) -> &Arc<dyn Uplink> {
        &self.shared.uplink
    }

    /// What `saltutil.kill_job` and its kin act on. A thread that works for the job enters its scope.
    pub fn stop(&self) -> &Stop {
        &self.shared.stop
    }

    pub(crate) fn stirs(&self) -> &Stirs {
        &self.shared.stirs
    }

    pub fn children(&self) -> &ChildSettings {
        &self.children
    }

    /// The exit status that the job will report.
    pub fn retcode(&self) -> i32 {
        self.retcode.load(Ordering::Relaxed)
    }

    pub fn set_retcode(&self, retcode: i32) {
        self.retcode.store(retcode, Ordering::Relaxed);
    }

    /// The job's one value of type `T`, made on first use: Salt's `__context__`. It must not hold
    /// the job, or neither would be freed.
    pub fn context<T: Default + Send + Sync + 'static>(&self) -> Arc<T> {
        let mut context = self.shared.context.lock();
        let slot = context.entry(TypeId::of::<T>()).or_insert_with(|| Arc::new(T::default()));
        slot.clone().downcast().unwrap_or_default()
    }

    /// Calls an execution function from within this job.
    pub fn call(&self, name: &str, args: Args) -> Result<Value> {
        let function = self.function(name).ok_or_else(|| self.missing(name))?;
        self.call_found(&function, args)
    }

    /// As [`Job::call`], for an extension that has already looked among the extensions.
    pub fn call_built_in(&self, name: &str, args: Args) -> Result<Value> {
        let function = self.built_in(Kind::Module, name, Function::find).ok_or_else(|| self.missing(name))?;
        self.call_found(&Found::Native(function), args)
    }

    fn call_found(&self, function: &Found, args: Args) -> Result<Value> {
        self.stop().check()?;
        if self.depth >= DEEPEST_CALL {
            return Err(Error::limit(format!("function calls are nested more than {DEEPEST_CALL} deep")));
        }
        if let (Some(warden), Found::Native(_)) = (&self.warden, function)
            && let Some(answer) = warden.instead_of(function.signature().name(), &args)
        {
            return Ok(answer);
        }
        let call = || brine_value::grow(|| function.call(&self.nested(), args));
        match function {
            Found::Native(native) if lull::only_looks(native.signature.name()) => call(),
            _ => self.stirring(call),
        }
    }

    /// As [`Job::not_available`], but with the reason if an extension of that name did not load.
    pub fn missing(&self, name: &str) -> Error {
        let withheld = functions().get(name).and_then(|_| self.withheld(Kind::Module, name));
        let obstacle = withheld.or_else(|| self.obstacle(Kind::Module, name));
        obstacle.map_or_else(|| Self::not_available(name), |why| Error::new(ErrorKind::Key, why))
    }

    pub fn not_available(name: &str) -> Error {
        let hint = nearest(name, functions().keys()).map(|near| format!(" Did you mean '{near}'?"));
        Error::new(ErrorKind::Key, format!("'{name}' is not available.{}", hint.unwrap_or_default()))
    }
}
