//! `file`: files, folders and links. Functions and states share the modules that do the work.

pub mod content;
pub mod diff;
pub mod edit;
mod functions;
pub mod labels;
pub mod node;
pub mod path;
pub mod patterns;
pub mod permissions;
pub mod states;
pub mod tree;
pub mod write;

/// The few functions that Salt's states lean on look at `test=True` themselves.
fn is_dry_run(job: &brine_job::Job) -> bool {
    job.options().value("test").is_some_and(|test| test.is_truthy())
}
