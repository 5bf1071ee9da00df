//! The master's host as a minion of its own, for what renders and runs there.

use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use brine_config::{Identity, Jid, Options, Role, opt};
use brine_job::{Events, Job, JobInfo, MineRequest, PillarRequest, Uplink};
use brine_modules::standalone::Masterless;
use brine_value::{Dict, Error, Result, Value, dict};
use brine_wire::event::{Listener, Sockets};

use crate::bus::fire;
use crate::runners::{self, mine};

const PATIENCE: Duration = Duration::from_secs(10);

/// The options of the master on this host. A minion finds them beside its own.
pub(crate) fn master_options(options: &Options) -> Result<Options> {
    if options.role() == Role::Master {
        return Ok(options.clone());
    }
    let folder: Option<PathBuf> = options.value("config_dir").unwrap_or_default().to()?;
    brine_config::load(Role::Master, folder.as_deref(), &runners::lineage(options))
}

/// The master's id and grains, with no pillar.
pub(crate) fn identity(options: &Options) -> Result<Identity> {
    brine_modules::grains::identify(options.with(&dict! { opt::FILE_CLIENT.name => "local" })?)
}

/// A job that takes its files and pillar from this host.
pub(crate) fn job(identity: Identity, jid: Jid) -> Result<Job> {
    let info = JobInfo { published: dict! { "jid" => &jid }, jid };
    let plain = Masterless::new(identity.clone()).job(info.clone())?;
    if identity.options().role() != Role::Master {
        return Ok(plain);
    }
    let uplink = OwnMaster { options: identity.options().clone(), local: plain.uplink().clone() };
    Ok(Job::new(identity, info, plain.files().clone(), Arc::new(uplink)))
}

/// Events go straight to the master's bus, and the mine is read from its store.
struct OwnMaster {
    options: Options,
    local: Arc<dyn Uplink>,
}

impl Uplink for OwnMaster {
    fn pillar(&self, identity: &Identity, request: &PillarRequest) -> Result<Dict> {
        self.local.pillar(identity, request)
    }

    fn master_options(&self) -> Result<Dict> {
        self.local.master_options()
    }

    fn master_tops(&self, identity: &Identity) -> Result<Dict> {
        self.local.master_tops(identity)
    }

    fn mine(&self, request: MineRequest) -> Result<Value> {
        match request {
            MineRequest::Get { target, target_type, function } => {
                mine::read(&self.options, target, &target_type, &function).map(Value::from)
            }
            _ => Err(Error::execution("Only a minion can change the mine")),
        }
    }

    fn send_event(&self, tag: &str, data: &Value) -> Result<bool> {
        self.fire_event(tag, data)
    }

    fn fire_event(&self, tag: &str, data: &Value) -> Result<bool> {
        fire(&self.options, tag, &data.to()?);
        Ok(true)
    }

    fn refresh(&self, _grains: bool) -> Result<()> {
        Ok(())
    }

    fn running(&self, _except: &Jid) -> Result<Vec<Dict>> {
        Ok(Vec::new())
    }

    fn listen(&self, daemon: Role, sock_dir: &Path) -> Result<Option<Box<dyn Events>>> {
        let sockets = match daemon {
            Role::Master => Sockets::master(sock_dir),
            Role::Minion => Sockets::minion(sock_dir, &self.options.get(opt::ID)),
        };
        match Listener::connect(&sockets, Instant::now() + PATIENCE) {
            Ok(listener) => Ok(Some(Box::new(Heard(listener)))),
            Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::ConnectionRefused) => {
                Ok(None)
            }
            Err(error) => Err(Error::io(&error, &sockets.publish)),
        }
    }
}

struct Heard(Listener);

impl Events for Heard {
    fn next(&mut self, deadline: Option<Instant>) -> Result<Option<(String, Value)>> {
        let event = self.0.next(deadline).map_err(|error| Error::execution(error.to_string()))?;
        Ok(event.map(|event| (event.tag().to_owned(), event.data().unwrap_or_default())))
    }
}
