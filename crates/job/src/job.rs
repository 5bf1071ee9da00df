//! One job: the argument that every function and state gets.

use std::any::{Any, TypeId};
use std::sync::atomic::{AtomicI32, Ordering};
use std::sync::{Arc, OnceLock};

use brine_config::{Identity, Jid, Options};
use brine_files::Files;
use brine_os::stop::Stop;
use brine_value::{Args, Dict, Error, ErrorKind, Result, Value, dict, nearest};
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
pub struct Job(Arc<Parts>);

#[derive(Clone)]
struct Parts {
    scope: Arc<Scope>,
    shared: Arc<Shared>,
    files: Arc<dyn Files>,
    retcode: Arc<AtomicI32>,
    children: ChildSettings,
    /// How many calls lie between the current function and the one that the user asked for.
    depth: u16,
    /// The extension that is waiting for the current function, if one called it.
    caller: Option<Arc<dyn Any + Send + Sync>>,
    warden: Option<Arc<dyn Warden>>,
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
    stirs: Arc<Stirs>,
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
            stirs: Arc::default(),
            context: Mutex::default(),
        };
        Self(Arc::new(Parts {
            scope: Scope::new(identity),
            shared: Arc::new(shared),
            files,
            retcode: Arc::default(),
            children: ChildSettings::default(),
            depth: 0,
            caller: None,
            warden: None,
        }))
    }

    fn with(&self, change: impl FnOnce(&mut Parts)) -> Self {
        let mut parts = Parts::clone(&self.0);
        change(&mut parts);
        Self(Arc::new(parts))
    }

    /// A job of its own that sees what this one sees now, in watched copies. The thread's token stops it.
    pub(crate) fn twin(&self, files: Arc<dyn Files>, uplink: Arc<dyn Uplink>) -> Option<Self> {
        let seen = dict! { "opts" => self.opts(), "grains" => self.grains(), "pillar" => self.pillar() };
        let copy = seen.watched_copy()?;
        let [opts, grains, pillar] =
            ["opts", "grains", "pillar"].map(|key| copy.get_dict(key).unwrap_or_default().into());
        // Options of its own spare it a lock that another core keeps taking.
        let identity = self.identity().with_options(self.options().with(&Dict::new()).ok()?);
        let scope = Arc::new(Scope { identity: identity.clone(), grains, pillar, opts });
        let fresh = Self::new(identity, self.info().clone(), files, uplink);
        Some(fresh.with(|parts| {
            (parts.scope, parts.children, parts.depth) = (scope, self.children().clone(), self.0.depth)
        }))
    }

    /// The same job with other options or pillar, as a state run has.
    pub fn with_identity(&self, identity: Identity) -> Self {
        self.with(|parts| parts.scope = Scope::new(identity))
    }

    /// The same job, in which only what the warden lets through is run.
    pub fn with_warden(&self, warden: Arc<dyn Warden>) -> Self {
        self.with(|parts| parts.warden = Some(warden))
    }

    pub fn with_files(&self, files: Arc<dyn Files>) -> Self {
        self.with(|parts| parts.files = files)
    }

    /// The same job with an exit status of its own, which starts at zero and goes no further.
    pub fn with_own_retcode(&self) -> Self {
        self.with(|parts| parts.retcode = Arc::default())
    }

    pub fn with_children(&self, children: ChildSettings) -> Self {
        self.with(|parts| parts.children = children)
    }

    /// The same job, for the functions that an extension calls.
    pub fn with_caller(&self, caller: Arc<dyn Any + Send + Sync>) -> Self {
        self.with(|parts| parts.caller = Some(caller))
    }

    pub fn caller<T: 'static>(&self) -> Option<&T> {
        self.0.caller.as_ref()?.downcast_ref()
    }

    /// The same job, as a template, a state or another function sees it.
    pub fn nested(&self) -> Self {
        self.with(|parts| parts.depth = self.0.depth.saturating_add(1))
    }

    /// Whether the current function's result goes to other code, not straight to the user.
    pub fn is_nested(&self) -> bool {
        self.0.depth > 0
    }

    pub fn identity(&self) -> &Identity {
        &self.0.scope.identity
    }

    pub fn options(&self) -> &Options {
        self.0.scope.identity.options()
    }

    /// This job's grains. Changes to them last until it ends.
    pub fn grains(&self) -> &Dict {
        self.0.scope.grains.get_or_init(|| self.identity().grains().thaw())
    }

    /// This job's pillar. Changes to it last until it ends.
    pub fn pillar(&self) -> &Dict {
        self.0.scope.pillar.get_or_init(|| self.identity().pillar().thaw())
    }

    /// This job's options as templates see them.
    pub fn opts(&self) -> &Dict {
        self.0.scope.opts.get_or_init(|| self.options().to_dict())
    }

    /// The same, with its grains and pillar in them.
    pub(crate) fn opts_for_templates(&self) -> &Dict {
        let both = [("grains", self.grains()), ("pillar", self.pillar())];
        self.0.scope.opts.get_or_init(|| self.options().to_dict_with(&both.into_iter().collect()));
        for (key, data) in both {
            // Putting it there again would count as a change.
            if self.opts().get_dict(key).is_none_or(|there| there.address() != data.address()) {
                self.opts().insert(key, data);
            }
        }
        self.opts()
    }

    /// What the job is aimed at, if that is not this host.
    pub fn device(&self) -> Option<&Device> {
        self.0.shared.device.as_ref()
    }

    pub fn info(&self) -> &JobInfo {
        &self.0.shared.info
    }

    pub fn files(&self) -> &Arc<dyn Files> {
        &self.0.files
    }

    pub fn uplink(&self) -> &Arc<dyn Uplink> {
        &self.0.shared.uplink
    }

    /// What `saltutil.kill_job` and its kin act on. A thread that works for the job enters its scope.
    pub fn stop(&self) -> &Stop {
        &self.0.shared.stop
    }

    pub(crate) fn stirs(&self) -> &Arc<Stirs> {
        &self.0.shared.stirs
    }

    pub(crate) fn warden(&self) -> Option<&dyn Warden> {
        self.0.warden.as_deref()
    }

    pub fn children(&self) -> &ChildSettings {
        &self.0.children
    }

    /// The exit status that the job will report.
    pub fn retcode(&self) -> i32 {
        self.0.retcode.load(Ordering::Relaxed)
    }

    pub fn set_retcode(&self, retcode: i32) {
        self.0.retcode.store(retcode, Ordering::Relaxed);
    }

    /// The job's one value of type `T`, made on first use: Salt's `__context__`. It must not hold
    /// the job, or neither would be freed.
    pub fn context<T: Default + Send + Sync + 'static>(&self) -> Arc<T> {
        let mut context = self.0.shared.context.lock();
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
        if self.0.depth >= DEEPEST_CALL {
            return Err(Error::limit(format!("function calls are nested more than {DEEPEST_CALL} deep")));
        }
        if let (Some(warden), Found::Native(_)) = (self.warden(), function)
            && let Some(answer) = warden.instead_of(function.signature().name(), &args)
        {
            return Ok(answer);
        }
        let call = || brine_value::grow(|| function.call(&self.nested(), args));
        let Found::Native(native) = function else { return self.stirring(call) };
        match lull::Effect::of(native.signature.name()) {
            lull::Effect::None | lull::Effect::Reads => call(),
            lull::Effect::Cache => self.stirring_cache(call),
            lull::Effect::Any => self.stirring(call),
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
