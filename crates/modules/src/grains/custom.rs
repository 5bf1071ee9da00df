//! Grains from the user's own Python.

use std::sync::Arc;

use brine_config::{Identity, opt};
use brine_job::Job;
use brine_job::extension::{Foreign, Kind, Reach, Setting};
use brine_value::{Args, Dict, Result, Value, merge};

use crate::standalone;

/// The public functions of every grain module.
pub(super) struct Modules {
    job: Job,
    functions: Vec<Arc<Foreign>>,
}

impl Modules {
    pub(super) fn find(identity: &Identity) -> Result<Self> {
        let job = standalone::errand(identity.with_grains(&Dict::new()))?;
        let mut functions = job.foreigners(Kind::Grains, Reach::Own, &|_| true);
        // An installed proxy module, such as NAPALM's, brings grains under its own name.
        if let Some(device) = job.device().filter(|_| job.native_driver().is_none()) {
            let mut installed = job.foreigners(Kind::Grains, Reach::All, &|name| name == device.proxytype);
            installed.retain(|one| functions.iter().all(|own| own.file != one.file));
            functions.splice(..0, installed);
        }
        Ok(Self { job, functions })
    }

    pub(super) fn is_empty(&self) -> bool {
        self.functions.is_empty()
    }

    /// Adds what each returns. One that fails is logged and left out.
    pub(super) fn add(self, grains: &Dict) -> Result<()> {
        let Self { job, functions } = self;
        for function in functions {
            job.grains().update(grains);
            let offered = [("grains", grains.into()), ("proxy", Value::None)].into_iter();
            let wanted = offered.filter(|(name, _)| function.signature.declares(name));
            let args = wanted.fold(Args::default(), |args, (name, value)| args.with(name, value));
            match job.call_foreign(&function, args, Setting::default()) {
                Ok(Value::Dict(more)) if job.options().get(opt::GRAINS_DEEP_MERGE) => {
                    merge::update(grains, &more, false)?
                }
                Ok(Value::Dict(more)) => grains.update(&more),
                Ok(_) => {}
                Err(error) => {
                    let (name, file) = (function.signature.name(), function.file.display());
                    tracing::error!(
                        "Failed to load grains defined in grain file {file} in function {name}: {error}"
                    );
                }
            }
        }
        Ok(())
    }
}
