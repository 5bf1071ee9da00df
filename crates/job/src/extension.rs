//! Functions that are not built in: a user's own Python, and that of an installed Salt.

use std::path::PathBuf;
use std::sync::Arc;

use brine_value::{Args, Dict, Error, Result, Value};

use crate::{Function, Job, Signature};

/// What an extension adds to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Kind {
    Module,
    State,
    Renderer,
    /// An engine for `template:`.
    Template,
    Grains,
    Pillar,
    Top,
    Returner,
    Runner,
    Beacon,
    Proxy,
    Serializer,
    Utility,
}

/// Where to look, beside what is built in.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reach {
    /// The user's own files, which come before what is built in.
    Own,
    /// Those, then what is installed. Only for a name that is not built in.
    All,
}

impl Reach {
    pub fn for_name(is_built_in: bool) -> Self {
        if is_built_in { Self::Own } else { Self::All }
    }
}

/// A function of an extension that has loaded.
pub struct Foreign {
    pub kind: Kind,
    /// Its manual says which file serves it.
    pub signature: Signature,
    pub outputter: Option<String>,
    pub file: PathBuf,
}

/// What is built in of a callee's own kind: `__states__` for a state, `__salt__` for a runner.
pub trait Peers {
    fn signatures(&self) -> Vec<(&'static str, &'static Signature)>;

    fn call(&self, job: &Job, name: &str, args: Args) -> Result<Value>;

    /// A global that is too large to send unasked, such as `__running__`.
    fn variable(&self, _name: &str) -> Option<Value> {
        None
    }
}

/// What a callee sees besides its arguments and the job.
#[derive(Clone, Default)]
pub struct Setting<'a> {
    /// Globals such as `__env__`.
    pub variables: Option<Dict>,
    pub peers: Option<&'a dyn Peers>,
}

/// Finds and runs extensions. It holds nothing: what it knows is kept in the job and its identity.
pub trait Extensions: Sync {
    /// `name` is `module.function`. This is asked before every call, so with no extension in use it
    /// must cost next to nothing.
    fn find(&self, job: &Job, kind: Kind, name: &str, reach: Reach) -> Option<Arc<Foreign>>;

    /// False if [`Self::find`] is sure to find nothing. This starts no process.
    fn may_have(&self, job: &Job, kind: Kind, name: &str, reach: Reach) -> bool;

    /// The functions of the modules whose names are `wanted`, the user's own first.
    fn list(&self, job: &Job, kind: Kind, reach: Reach, wanted: &dyn Fn(&str) -> bool) -> Vec<Arc<Foreign>>;

    /// Why a module that was looked for did not load.
    fn obstacle(&self, job: &Job, kind: Kind, module: &str) -> Option<String>;

    /// Containers in `args` that the function changes are changed in place.
    fn call(&self, job: &Job, function: &Foreign, args: Args, setting: Setting<'_>) -> Result<Value>;

    /// Forgets what this job has found and loaded.
    fn reload(&self, job: &Job);
}

/// The crate that runs extensions adds itself.
#[linkme::distributed_slice]
pub static PROVIDERS: [&'static dyn Extensions];

pub(crate) fn provider() -> Option<&'static dyn Extensions> {
    PROVIDERS.first().copied()
}

/// What serves a name for one job.
pub enum Found<Native: 'static = Function> {
    Native(&'static Native),
    Foreign(Arc<Foreign>),
}

impl<Native: AsRef<Signature>> Found<Native> {
    pub fn signature(&self) -> &Signature {
        match self {
            Self::Native(native) => native.as_ref(),
            Self::Foreign(foreign) => &foreign.signature,
        }
    }
}

impl Found {
    pub(crate) fn call(&self, job: &Job, args: Args) -> Result<Value> {
        match self {
            Self::Native(function) => function.call(job, args),
            Self::Foreign(function) => job.call_foreign(function, args, Setting::default()),
        }
    }

    /// The text of `sys.doc`.
    pub fn manual(&self) -> String {
        self.signature().manual("salt '*'")
    }
}

impl Job {
    fn provider(&self) -> Option<&dyn Extensions> {
        self.warden().and_then(|warden| warden.extensions()).or(provider())
    }

    /// An execution function, built in or not.
    pub fn function(&self, name: &str) -> Option<Found> {
        self.resolve(Kind::Module, name, Function::find)
    }

    /// The user's own function of this name, or else the built-in one, or else an installed one.
    pub fn resolve<N>(
        &self,
        kind: Kind,
        name: &str,
        find: impl Fn(&str) -> Option<&'static N>,
    ) -> Option<Found<N>> {
        let native = self.built_in(kind, name, find);
        let foreign = self.foreign(kind, name, Reach::for_name(native.is_some()));
        foreign.map(Found::Foreign).or(native.map(Found::Native))
    }

    pub fn foreign(&self, kind: Kind, name: &str, reach: Reach) -> Option<Arc<Foreign>> {
        self.provider()?.find(self, kind, name, reach)
    }

    /// The functions of the modules whose names are `wanted`, the user's own first.
    pub fn foreigners(&self, kind: Kind, reach: Reach, wanted: &dyn Fn(&str) -> bool) -> Vec<Arc<Foreign>> {
        self.provider().map(|provider| provider.list(self, kind, reach, wanted)).unwrap_or_default()
    }

    /// Why the module of a function that was not found did not load, if there is such a module.
    pub fn obstacle(&self, kind: Kind, name: &str) -> Option<String> {
        self.provider()?.obstacle(self, kind, name.split('.').next()?)
    }

    pub fn call_foreign(&self, function: &Foreign, args: Args, setting: Setting<'_>) -> Result<Value> {
        let provider = self.provider().ok_or_else(|| Self::not_available(function.signature.name()))?;
        self.stirring(|| provider.call(self, function, args, setting))
    }

    /// Calls a function of a kind that has none built in, such as `redis.returner` or `disk.beacon`.
    pub fn call_extension(&self, kind: Kind, name: &str, args: Args) -> Result<Value> {
        let missing = || self.obstacle(kind, name).unwrap_or_else(|| format!("'{name}' is not available."));
        let function = self.foreign(kind, name, Reach::All).ok_or_else(|| Error::execution(missing()))?;
        self.call_foreign(&function, args, Setting::default())
    }

    /// Has this job look for extensions afresh, after files or packages have changed.
    pub fn reload_extensions(&self) {
        self.provider().into_iter().for_each(|provider| provider.reload(self));
    }

    /// Hands a result to each returner in a list with commas. One that fails is logged.
    pub fn send_to_returners(&self, names: &str, result: &Dict) {
        let mut done = Vec::new();
        for name in names.split(',').map(str::trim).filter(|name| !name.is_empty()) {
            if done.contains(&name) {
                continue;
            }
            done.push(name);
            let args = Args::new([result.deep_copy()]);
            if let Err(error) = self.call_extension(Kind::Returner, &format!("{name}.returner"), args) {
                tracing::error!("Returner {name} failed for job {}: {error}", self.info().jid);
            }
        }
    }
}
