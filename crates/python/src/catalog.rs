//! Finding functions. Python is asked only about a name that it may have, and only once in a job.

use std::collections::BTreeSet;
use std::sync::{Arc, OnceLock};

use brine_job::extension::{Foreign, Kind, Reach};
use brine_job::{Job, Parameter, ParameterRole, Signature};
use brine_value::{Dict, Result, Value, dict};
use foldhash::HashMap;
use parking_lot::Mutex;

use crate::sources::{self, Source};
use crate::{Session, interpreter};

/// The most modules that a job remembers. One that asks for more starts over.
const MAX_MODULES: usize = 10_000;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Side {
    Own,
    Installed,
}

/// The functions of a module, or why Python could not be asked for them.
type Module = Result<Arc<[Arc<Foreign>]>>;

#[derive(Default)]
pub(crate) struct Catalog {
    sources: Mutex<HashMap<Kind, Arc<[Source]>>>,
    modules: Mutex<HashMap<(Kind, Side, String), Module>>,
    may_fall_back: Mutex<OnceLock<bool>>,
}

impl Catalog {
    pub(crate) fn clear(&self) {
        self.sources.lock().clear();
        self.modules.lock().clear();
        self.may_fall_back.lock().take();
    }

    pub(crate) fn sources(&self, job: &Job, kind: Kind) -> Arc<[Source]> {
        self.sources.lock().entry(kind).or_insert_with(|| sources::scan(job.options(), kind).into()).clone()
    }

    fn may_fall_back(&self, job: &Job) -> bool {
        *self.may_fall_back.lock().get_or_init(|| interpreter::may_fall_back(job.options()))
    }

    /// The sides that may have this module, in the order of precedence.
    fn sides(&self, job: &Job, kind: Kind, module: &str, reach: Reach) -> impl Iterator<Item = Side> + use<> {
        let is_wide = reach == Reach::All;
        // `__virtual__` may compute a name that the text does not show.
        let may_hold = |source: &Source| {
            source.names().any(|name| name == module) || is_wide && !source.claims.is_empty()
        };
        let is_hosts = module == "py" && matches!(kind, Kind::Renderer | Kind::Template);
        let own = (is_hosts || self.sources(job, kind).iter().any(may_hold)).then_some(Side::Own);
        own.into_iter().chain((is_wide && self.may_fall_back(job)).then_some(Side::Installed))
    }
}

impl Session {
    pub(crate) fn find(&self, job: &Job, kind: Kind, name: &str, reach: Reach) -> Option<Arc<Foreign>> {
        let (module, _) = name.split_once('.')?;
        self.catalog.sides(job, kind, module, reach).find_map(|side| {
            let functions = self.module(job, kind, side, module).ok()?;
            functions.iter().find(|function| function.signature.name() == name).cloned()
        })
    }

    pub(crate) fn may_have(&self, job: &Job, kind: Kind, name: &str, reach: Reach) -> bool {
        name.split_once('.')
            .is_some_and(|(module, _)| self.catalog.sides(job, kind, module, reach).next().is_some())
    }

    pub(crate) fn list(
        &self,
        job: &Job,
        kind: Kind,
        reach: Reach,
        wanted: &dyn Fn(&str) -> bool,
    ) -> Vec<Arc<Foreign>> {
        let sources = self.catalog.sources(job, kind);
        let mut names: Vec<String> = sources.iter().flat_map(Source::names).map(str::to_owned).collect();
        if self.catalog.sides(job, kind, "", reach).next().is_some() {
            let asked =
                self.ask(job, kind, dict! { "op" => "modules" }).and_then(|more| more.to::<Vec<String>>());
            names.extend(asked.inspect_err(|error| tracing::error!("{error}")).unwrap_or_default());
        }
        let mut seen = BTreeSet::new();
        names.retain(|name| wanted(name) && seen.insert(name.clone()));

        let mut functions = Vec::new();
        for side in [Side::Own, Side::Installed] {
            for name in
                names.iter().filter(|name| self.catalog.sides(job, kind, name, reach).any(|it| it == side))
            {
                functions.extend(self.module(job, kind, side, name).unwrap_or_default().iter().cloned());
            }
        }
        functions
    }

    pub(crate) fn obstacle(&self, job: &Job, kind: Kind, module: &str) -> Option<String> {
        let sides = self.catalog.sides(job, kind, module, Reach::All);
        let answer = match sides.map(|side| self.module(job, kind, side, module)).collect::<Result<Vec<_>>>()
        {
            Ok(modules) if modules.is_empty() || modules.iter().any(|functions| !functions.is_empty()) => {
                return None;
            }
            Ok(_) => self.ask(job, kind, dict! { "op" => "obstacle", "module" => module }),
            Err(error) => Err(error),
        };
        answer
            .and_then(|why| why.to())
            .unwrap_or_else(|error| Some(format!("'{module}' is not available: {error}")))
    }

    fn ask(&self, job: &Job, kind: Kind, request: Dict) -> Result<Value> {
        Ok(self.request(job, kind, request, None)?.get("value").unwrap_or_default())
    }

    fn module(&self, job: &Job, kind: Kind, side: Side, name: &str) -> Module {
        let key = (kind, side, name.to_owned());
        if let Some(known) = self.catalog.modules.lock().get(&key) {
            return known.clone();
        }
        // No lock is held, since loading may call functions that come back here.
        let request = dict! { "op" => "describe", "module" => name, "is_own" => side == Side::Own };
        let module: Module = self.ask(job, kind, request).and_then(|described| {
            let entries = described.to::<Dict>()?.entries();
            entries
                .iter()
                .map(|(function, about)| foreign(kind, format!("{name}.{function}"), &about.to()?))
                .collect()
        });
        if let Err(error) = &module {
            tracing::error!("Could not load '{name}' from the Python {}: {error}", sources::name_of(kind));
        }
        let mut modules = self.catalog.modules.lock();
        if modules.len() >= MAX_MODULES {
            modules.clear();
        }
        modules.insert(key, module.clone());
        module
    }
}

fn foreign(kind: Kind, name: String, about: &Dict) -> Result<Arc<Foreign>> {
    let text = |key: &str| about.get_str(key).map(|text| text.to_string());
    let file = text("file").unwrap_or_default();
    let origin = if file.is_empty() { String::new() } else { format!(", from {file}") };
    let manual =
        format!("{}\n\n    Served by Python{origin}.\n", text("manual").unwrap_or_default().trim_end());
    let listed: Vec<Vec<Value>> = about.get("parameters").unwrap_or_default().to()?;
    let parameters = listed.iter().filter_map(|fields| parameter(fields)).collect();
    let signature = Signature::foreign(name, manual, parameters);
    Ok(Arc::new(Foreign { kind, signature, outputter: text("outputter"), file: file.into() }))
}

/// From `[name, role]`, with the default after them if there is one.
fn parameter(fields: &[Value]) -> Option<Parameter> {
    let role = match (fields.get(1)?.as_str()?, fields.get(2)) {
        ("args", _) => ParameterRole::Args,
        ("kwargs", _) => ParameterRole::Kwargs,
        (_, Some(default)) => ParameterRole::Optional(default.clone()),
        (_, None) => ParameterRole::Required,
    };
    Some(Parameter { name: fields.first()?.to_string().into(), role })
}
