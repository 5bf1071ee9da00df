//! Runners that are Python extensions.

use brine_config::{Identity, MinionId, Options, opt};
use brine_job::extension::{self, Foreign, Peers, Setting};
use brine_job::{Job, Signature};
use brine_value::{Args, Dict, Result, Value, dict};

use super::{Kind, Master};

/// A job as the master itself, in which to look for extensions and run them.
pub(super) fn own_job(options: &Options) -> Result<Job> {
    let identity = Identity::new(MinionId::new(&options.get(opt::ID))?, options.clone(), &Dict::new());
    brine_modules::standalone::errand(identity)
}

pub(super) fn call(master: &Master, job: &Job, runner: &Foreign, mut args: Args) -> Result<Value> {
    if runner.signature.takes_any_keyword() {
        args = args.with("__pub_jid", &master.jid).with("__pub_user", super::current_user(&master.options));
    }
    let variables = dict! { "__jid__" => &master.jid, "__user__" => super::current_user(&master.options) };
    let value =
        job.call_foreign(runner, args, Setting { variables: Some(variables), peers: Some(master) })?;
    if job.retcode() != 0 {
        master.set_retcode(job.retcode().into());
    }
    Ok(value)
}

/// A Python runner's `__salt__` holds the other runners.
impl Peers for Master {
    fn signatures(&self) -> Vec<(&'static str, &'static Signature)> {
        Kind::Runner.functions().into_iter().map(|(name, runner)| (name, &runner.signature)).collect()
    }

    fn call(&self, _job: &Job, name: &str, args: Args) -> Result<Value> {
        Kind::Runner.functions().get(name).ok_or_else(|| Job::not_available(name))?.call(self, args)
    }
}

/// The manuals of the runners whose names start with `prefix`.
pub fn manuals(options: &Options, prefix: &str) -> Result<Dict> {
    let built_in = Kind::Runner.functions().into_iter().map(|(name, runner)| (name, &runner.signature));
    let job = own_job(options)?;
    let catalog = brine_modules::sys::Catalog::new(&job, extension::Kind::Runner, "salt-run", built_in);
    Ok(catalog.manuals(&[format!("{prefix}*")]))
}
