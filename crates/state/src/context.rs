//! What a state knows of the run that it is part of.

use brine_config::SaltEnv;
use brine_job::Job;
use brine_value::Dict;

pub struct Context {
    pub(crate) job: Job,
    pub(crate) saltenv: SaltEnv,
    pub(crate) low: Dict,
    pub(crate) required: Vec<Dict>,
}

impl Context {
    /// The job, with this state's `runas` and `umask` in [`Job::children`].
    pub fn job(&self) -> &Job {
        &self.job
    }

    pub fn saltenv(&self) -> &SaltEnv {
        &self.saltenv
    }

    /// This state's low chunk: `__id__`, `__sls__`, `fun` and every argument.
    pub fn low(&self) -> &Dict {
        &self.low
    }

    /// The low chunks of the states that this one requires or watches.
    pub fn required(&self) -> Vec<Dict> {
        self.required.clone()
    }
}
