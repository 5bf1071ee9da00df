//! Runs Python extensions in child processes. The children's own code is in `python/`.
//!
//! A child serves one identity for life, one job at a time and one thread of that job. Brine and the
//! child exchange lines of JSON over a socket, and either may answer a request with requests of its own.
//!
//! | From | `op` | Asks for |
//! | --- | --- | --- |
//! | Brine | `describe`, `modules`, `obstacle` | A module's functions; the names of modules; why one did not load |
//! | Both | `call` | A function's result, and its arguments if it changed them |
//! | Child | `sources`, `built_in`, `parameters`, `variable` | The user's files; Brine's functions; a large global |
//! | Child | `log` | Nothing: it has no reply |
//!
//! A reply is `return` or `raise`. Every other message also carries the job's exit status, and what
//! has changed in its grains, pillar and options.

mod catalog;
mod child;
mod codec;
mod conversation;
mod crew;
mod embedded;
mod interpreter;
mod mirror;
mod sources;

use std::sync::Arc;

use brine_config::{Identity, opt};
use brine_job::Job;
use brine_job::extension::{Extensions, Foreign, Kind, Reach, Setting};
use brine_value::{Args, Result, Value, dict};
use parking_lot::Mutex;

use catalog::Catalog;
use crew::{Crew, Pool};
pub use interpreter::{allows_fallback, package_folders};
pub use sources::{folders as own_folders, name_of as folder_name};

struct Python;

brine_job::register!(brine_job::extension::PROVIDERS, &dyn Extensions = &Python);

/// What one job knows of one identity's extensions, and the children that it has in use.
struct Session {
    catalog: Catalog,
    crew: Crew,
}

#[derive(Default)]
struct Sessions(Mutex<Vec<Arc<Session>>>);

impl Session {
    fn of(job: &Job) -> Arc<Self> {
        let (pool, sessions) = (job.identity().companion::<Pool>(), job.context::<Sessions>());
        let mut sessions = sessions.0.lock();
        if let Some(session) = sessions.iter().find(|session| session.crew.draws_on(&pool)) {
            return session.clone();
        }
        let session = Arc::new(Self { catalog: Catalog::default(), crew: Crew::new(pool) });
        sessions.push(session.clone());
        session
    }
}

impl Extensions for Python {
    fn find(&self, job: &Job, kind: Kind, name: &str, reach: Reach) -> Option<Arc<Foreign>> {
        Session::of(job).find(job, kind, name, reach)
    }

    fn may_have(&self, job: &Job, kind: Kind, name: &str, reach: Reach) -> bool {
        Session::of(job).may_have(job, kind, name, reach)
    }

    fn list(&self, job: &Job, kind: Kind, reach: Reach, wanted: &dyn Fn(&str) -> bool) -> Vec<Arc<Foreign>> {
        Session::of(job).list(job, kind, reach, wanted)
    }

    fn obstacle(&self, job: &Job, kind: Kind, module: &str) -> Option<String> {
        Session::of(job).obstacle(job, kind, module)
    }

    fn call(&self, job: &Job, function: &Foreign, args: Args, setting: Setting<'_>) -> Result<Value> {
        let arguments = codec::arguments(&args);
        let request = dict! {
            "op" => "call",
            "name" => function.signature.name(),
            "arguments" => &arguments,
            "variables" => setting.variables,
            "test" => job.options().get(opt::TEST),
            "umask" => job.children().umask,
        };
        let reply = Session::of(job).request(job, function.kind, request, setting.peers)?;
        reply.get("arguments").into_iter().for_each(|changed| drop(codec::assign(&arguments, &changed)));
        Ok(reply.get("value").unwrap_or_default())
    }

    fn reload(&self, job: &Job) {
        let session = Session::of(job);
        session.catalog.clear();
        session.crew.reload();
    }
}

/// Whether the shim has this module of Salt's, such as `salt.utils.files`.
pub fn shim_has(module: &str) -> bool {
    let (shim, path) = (embedded::sources().get_dict("shim").unwrap_or_default(), module.replace('.', "/"));
    shim.contains(&*format!("{path}.py")) || shim.contains(&*format!("{path}/__init__.py"))
}

/// The id of the child that holds this identity's proxy module. Once that has ended, the
/// next call gets a new one, in which the module's `init` has not run.
pub fn device_process(identity: &Identity) -> Option<u32> {
    identity.companion::<Pool>().resident_pid()
}
