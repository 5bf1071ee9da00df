//! The `sys` functions about runners. Only the executable holds both the minion's and the master's side.

use brine_client::runners::Kind;
use brine_job::{Job, extension, function};
use brine_modules::sys::Catalog;
use brine_value::{Dict, Result};

fn catalog(job: &Job) -> Catalog<'_> {
    Catalog::new(
        job,
        extension::Kind::Runner,
        "salt-run",
        Kind::Runner.functions().into_iter().map(|(name, runner)| (name, &runner.signature)),
    )
}

/// Lists the modules of runners: all of them, or those that match the given globs.
#[function("sys.list_runners", example = "'m*'")]
fn list_runners(job: &Job, #[args] args: Vec<String>) -> Result<Vec<String>> {
    Ok(catalog(job).modules(&args))
}

/// Lists runners: all of them, or those of the given modules or globs.
#[function("sys.list_runner_functions", example = "jobs")]
fn list_runner_functions(job: &Job, #[args] args: Vec<String>) -> Result<Vec<String>> {
    Ok(catalog(job).names(&args))
}

/// Returns the manuals of runners: all of them, or those of the given modules, runners or globs.
#[function("sys.runner_doc", example = "manage.up")]
fn runner_doc(job: &Job, #[args] args: Vec<String>) -> Result<Dict> {
    Ok(catalog(job).manuals(&args))
}

/// Returns the parameters and defaults of the runners of a module, runner or glob.
#[function("sys.runner_argspec", example = "jobs")]
fn runner_argspec(job: &Job, #[default("")] module: String) -> Result<Dict> {
    Ok(catalog(job).argspecs(module))
}
