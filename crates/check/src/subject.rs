//! The minions that the trees are rendered for.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use brine_config::{Identity, Jid, MinionId, Options, opt};
use brine_files::Files;
use brine_job::extension::Kind;
use brine_job::{Job, JobInfo, MineRequest, PillarRequest, Uplink};
use brine_text::fnmatch;
use brine_value::{Dict, Error, Result, Value, dict};

use crate::guard::{Guard, PYTHON};
use crate::site::{Site, Source};

pub(crate) struct Subject {
    pub identity: Identity,
    /// Then what a template reads of this host is what it would read in a real run.
    pub is_this_host: bool,
    /// Why its grains or pillar are not all that a real run would have.
    pub doubts: Vec<String>,
}

/// A mapping in braces, or a file of YAML or JSON. What `salt-call grains.items` prints will do.
fn read_grains(given: &str) -> Result<Dict> {
    let grains = match inline(given)? {
        Some(grains) => grains,
        None => {
            let path = Path::new(given);
            std::fs::metadata(path).map_err(|error| Error::io(&error, path))?;
            brine_config::read_mapping(path, brine_yaml::load_standard)?.unwrap_or_default().0
        }
    };
    let inner = grains.entries().values().next().and_then(|inner| inner.as_dict().cloned());
    Ok(inner.filter(|inner| grains.len() == 1 && inner.contains("saltversion")).unwrap_or(grains))
}

pub(crate) fn inline(given: &str) -> Result<Option<Dict>> {
    let read = || Value::to(&brine_yaml::load(given, brine_yaml::Dicts::Plain)?);
    given.trim_start().starts_with('{').then(read).transpose()
}

/// Salt 3008 keeps `grains/ID.p`, and earlier releases `minions/ID/data.p`.
fn cached_grains(cachedir: &Path, glob: &str) -> Result<BTreeMap<String, Dict>> {
    let mut all = BTreeMap::new();
    for bank in ["minions", "grains"] {
        for entry in std::fs::read_dir(cachedir.join(bank)).into_iter().flatten().flatten() {
            let (name, is_old) = (entry.file_name().to_string_lossy().into_owned(), bank == "minions");
            let (id, path) = if is_old {
                (Some(&*name), entry.path().join("data.p"))
            } else {
                (name.strip_suffix(".p"), entry.path())
            };
            let Some(id) = id.filter(|id| fnmatch::matches(id, glob) && path.is_file()) else { continue };
            let data = brine_msgpack::unpack(&brine_files::read_whole(&path)?);
            let data = data.map_err(|error| error.context(path.display()))?;
            let grains = if is_old { data.get("grains").unwrap_or_default() } else { data };
            all.extend(grains.as_dict().map(|grains| (id.to_owned(), grains.clone())));
        }
    }
    match all.is_empty() {
        true => Err(Error::invocation(format!(
            "Salt's cache in {} has no minion like '{glob}'",
            cachedir.display()
        ))),
        false => Ok(all),
    }
}

impl Subject {
    pub(crate) fn all(site: &Site<'_>, source: &Source) -> Result<Vec<Self>> {
        let (settings, mut subjects) = (site.settings, Vec::new());
        let named = |id: &str| source.minion.with(&dict! { "id" => MinionId::new(id)? });
        let other = |identity| Self { identity, is_this_host: false, doubts: Vec::new() };
        if let Some(glob) = &settings.minions {
            for (id, grains) in cached_grains(&source.cachedir, glob)? {
                subjects.push(other(Identity::new(MinionId::new(&id)?, named(&id)?, &grains)));
            }
        }
        let mut given = settings
            .grains
            .iter()
            .map(|one| read_grains(one).map_err(|error| error.context("--grains")))
            .collect::<Result<Vec<_>>>()?;
        given.extend((given.is_empty() && subjects.is_empty()).then(Dict::new));
        for own in given {
            let id = settings
                .id
                .clone()
                .or_else(|| own.get("id").filter(Value::is_truthy).map(|id| id.to_string()));
            let identity =
                brine_modules::grains::identify(id.as_deref().map_or(Ok(source.minion.clone()), named)?)?;
            let grains = identity.grains().thaw();
            grains.update(&own);
            grains.insert("id", identity.id());
            let mut subject = other(identity.with_grains(&grains));
            subject.is_this_host = own.is_empty() && id.is_none() && source.part.is_some();
            let has_own_grains = site.catalog.own.iter().any(|(kind, _)| *kind == Kind::Grains);
            if has_own_grains && own.is_empty() && !settings.allowed.has(PYTHON) {
                subject.doubts.push("grains from Python".into());
            }
            subjects.push(subject);
        }
        Ok(subjects)
    }

    /// Each has its own copies of grains and pillar, which templates may change.
    pub(crate) fn job(
        &self,
        site: &Site<'_>,
        options: &Options,
        files: &Arc<dyn Files>,
    ) -> (Job, Arc<Guard>) {
        let guard = Guard::new(site.catalog.clone(), site.settings.allowed.clone(), self.is_this_host);
        let info = JobInfo { jid: Jid::now(), published: Dict::new() };
        let job = Job::new(self.identity.with_options(options.clone()), info, files.clone(), Arc::new(Alone));
        (job.with_warden(guard.clone()), guard)
    }

    /// The options under which its pillar is compiled.
    pub(crate) fn pillar_options(&self, source: &Source) -> Result<Options> {
        let (own, id) = (self.identity.options(), self.identity.id());
        let saltenv = own.get(opt::SALTENV);
        let follows = saltenv.clone().filter(|_| own.get(opt::PILLARENV_FROM_SALTENV));
        let pillarenv =
            follows.or_else(|| own.get(opt::PILLARENV)).or_else(|| source.server.get(opt::PILLARENV));
        source
            .server
            .with(&dict! { "id" => id, "minion_id" => id, "saltenv" => saltenv, "pillarenv" => pillarenv })
    }
}

/// No master and no daemon, whatever is allowed.
struct Alone;

impl Uplink for Alone {
    fn pillar(&self, identity: &Identity, _request: &PillarRequest) -> Result<Dict> {
        Ok(identity.pillar().thaw())
    }

    fn master_options(&self) -> Result<Dict> {
        Ok(Dict::new())
    }

    fn master_tops(&self, _identity: &Identity) -> Result<Dict> {
        Ok(Dict::new())
    }

    fn mine(&self, _request: MineRequest) -> Result<Value> {
        Ok(Dict::new().into())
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
