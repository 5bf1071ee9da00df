//! Working without a master: a masterless minion's jobs, and pillar as a master compiles it.

mod mine;

use std::sync::Arc;

use brine_config::{Identity, Jid, MinionId, Options, Role, opt};
use brine_files::FileServer;
use brine_job::{Job, JobInfo, MineRequest, PillarRequest, Uplink};
use brine_value::{Dict, Error, Result, Value, dict};

/// How many pillar compiles may be under way, each called from a template of the one before.
const MOST_NESTED_PILLARS: u8 = 2;

/// A job on a masterless minion, with its grains collected and its pillar compiled now.
pub fn job(options: Options, info: JobInfo) -> Result<Job> {
    Masterless::new(identity(options)?).job(info)
}

/// A masterless minion's id, grains and pillar.
pub fn identity(options: Options) -> Result<Identity> {
    let identity = crate::grains::identify(options)?;
    let pillar = Masterless::new(identity.clone()).pillar(&identity, &PillarRequest::default())?;
    Ok(identity.with_pillar(&pillar))
}

/// As [`identity`], for a process that runs one function: grains and pillar wait until it reads them.
/// Options under which they could fail outright keep them first, so that nothing runs without them.
pub fn identity_on_demand(options: Options) -> Result<Identity> {
    if options.is_proxy() || options.get(opt::GRAINS_DEEP_MERGE) || options.get(opt::EXT_PILLAR).is_truthy() {
        return identity(options);
    }
    Ok(crate::grains::identify_on_demand(options)?.with_pillar_on_demand(|identity| {
        Masterless::new(identity.clone()).pillar(identity, &PillarRequest::default()).unwrap_or_else(
            |error| {
                tracing::error!("Pillar render error: {error}");
                dict! { "_errors" => vec![error.message] }
            },
        )
    }))
}

/// Compiles a minion's pillar from `pillar_roots` and `ext_pillar`. Its templates call functions
/// as that minion, in a job of their own. Grains are data to them and are never rendered.
pub fn pillar(options: &Options, id: &MinionId, grains: &Dict, request: &PillarRequest) -> Result<Dict> {
    let identity = Identity::new(id.clone(), options.clone(), grains);
    Masterless::new(identity.clone()).pillar(&identity, request)
}

/// What `master_tops` assigns to the minion whose own options, with its grains among them, are `opts`.
pub fn master_tops(options: &Options, id: &MinionId, opts: &Dict) -> Result<Dict> {
    if options.get(opt::MASTER_TOPS).is_empty() {
        return Ok(Dict::new());
    }
    let grains = opts.get_dict("grains").unwrap_or_default();
    // A minion must not be given another's states for claiming its id.
    [opts, &grains].into_iter().for_each(|claimed| drop(claimed.insert("id", id)));
    errand(Identity::new(id.clone(), options.clone(), &grains))?.renderer().master_tops(opts)
}

/// A job that nobody published, in which a daemon runs extensions for its own ends.
pub fn errand(identity: Identity) -> Result<Job> {
    Masterless::new(identity).job(JobInfo { jid: Jid::now(), published: Dict::new() })
}

/// The [`Uplink`] of a minion that has no master and no daemon.
pub struct Masterless {
    identity: Identity,
    pillars_under_way: u8,
}

impl Masterless {
    pub fn new(identity: Identity) -> Self {
        Self { identity, pillars_under_way: 0 }
    }

    /// A job that takes its files from the local file server.
    pub fn job(self, info: JobInfo) -> Result<Job> {
        let files = Arc::new(FileServer::new(self.identity.options())?);
        Ok(Job::new(self.identity.clone(), info, files, Arc::new(self)))
    }
}

/// The options under which a minion's pillar is compiled.
fn pillar_options(identity: &Identity, request: &PillarRequest) -> Result<Options> {
    let options = identity.options();
    let saltenv = request.saltenv.clone().or_else(|| options.get(opt::SALTENV));
    let follows_saltenv = saltenv.clone().filter(|_| options.get(opt::PILLARENV_FROM_SALTENV));
    options.with(&dict! {
        "id" => identity.id(),
        "minion_id" => identity.id(),
        "file_client" => "local",
        "pillarenv" => request.pillarenv.clone().or(follows_saltenv).or_else(|| options.get(opt::PILLARENV)),
        "saltenv" => saltenv,
    })
}

impl Uplink for Masterless {
    fn pillar(&self, identity: &Identity, request: &PillarRequest) -> Result<Dict> {
        if self.pillars_under_way >= MOST_NESTED_PILLARS {
            return Err(Error::limit(
                "a pillar template asks for pillar to be compiled, which renders it again",
            ));
        }
        let configured = identity.options().value("pillar").and_then(|pillar| pillar.to().ok());
        let identity = identity
            .with_options(pillar_options(identity, request)?)
            .with_pillar(&configured.unwrap_or_default());
        let uplink = Self { identity, pillars_under_way: self.pillars_under_way + 1 };
        let job = uplink.job(JobInfo { jid: Jid::now(), published: Dict::new() })?;
        brine_render::pillar::compile(&job.renderer(), &request.overrides, request.external.as_ref())
    }

    fn master_options(&self) -> Result<Dict> {
        Ok(Dict::new())
    }

    fn master_tops(&self, identity: &Identity) -> Result<Dict> {
        if identity.options().get(opt::MASTER_TOPS).is_empty() {
            return Ok(Dict::new());
        }
        let job = errand(identity.clone())?;
        job.renderer().master_tops(job.opts())
    }

    fn mine(&self, request: MineRequest) -> Result<Value> {
        // On a master, the one data store would be shared by every minion whose pillar it compiles.
        match (self.identity.options().role(), request) {
            (Role::Minion, request) => mine::answer(&self.identity, request),
            (_, MineRequest::Get { .. }) => Ok(Dict::new().into()),
            _ => Err(Error::execution("The mine cannot be changed from a pillar template")),
        }
    }

    fn send_event(&self, _tag: &str, _data: &Value) -> Result<bool> {
        Ok(false)
    }

    fn fire_event(&self, _tag: &str, _data: &Value) -> Result<bool> {
        Ok(false)
    }

    fn refresh(&self, _grains: bool) -> Result<()> {
        Ok(())
    }

    fn running(&self, _except: &Jid) -> Result<Vec<Dict>> {
        Ok(Vec::new())
    }
}
