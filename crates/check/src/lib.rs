//! `brine check`: what a Salt site uses, who would serve each thing, and what is wrong in it.
//!
//! Every template is first read without being run, which reaches all of its branches. Then pillar and
//! states are compiled under a [`guard::Guard`], which lets only listed functions run.

mod catalog;
mod config;
mod confine;
mod guard;
mod logged;
mod message;
mod outline;
mod python;
mod report;
mod site;
mod subject;
mod text;
mod tree;

use std::path::PathBuf;

use brine_config::SaltEnv;
use brine_value::Result;
pub use guard::Allowed;
pub use report::{Report, Severity};
use site::Site;

#[derive(Default)]
pub struct Settings {
    pub config_dir: Option<PathBuf>,
    /// In place of `file_roots`. With these, only a `config_dir` that is given is read.
    pub trees: Vec<PathBuf>,
    pub pillar_roots: Vec<PathBuf>,
    /// Each a file or a mapping in braces. Each of `grains` is one minion.
    pub grains: Vec<String>,
    pub pillar: Vec<String>,
    pub id: Option<String>,
    /// A glob of the minions whose grains a Salt master has cached.
    pub minions: Option<String>,
    pub saltenv: Option<SaltEnv>,
    /// In place of the top file. Each is a list with commas, which is compiled as one run.
    pub sls: Vec<String>,
    /// Globs of paths within a root.
    pub exclude: Vec<String>,
    pub allowed: Allowed,
}

/// If nothing is allowed, the calling thread loses for good its power to write, connect and start programs.
/// An error means that the check could not be made. What is wrong with the site is in the report.
pub fn run(settings: &Settings) -> Result<Report> {
    let mut report = Report::default();
    report.is_confined = settings.allowed.is_empty() && confine::this_thread();
    let site = Site::open(settings, &mut report)?;
    for part in &site.parts {
        config::check(part, &site, &mut report);
    }
    for source in &site.sources {
        tree::check(&site, source, &mut report)?;
    }
    Ok(report)
}
