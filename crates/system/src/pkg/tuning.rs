//! The arguments that every `pkg` function and state hands on to the package manager.

use brine_job::Parameters;
use brine_value::{Dict, Error, Result, Value};

use crate::arguments::warn_of_unused;

/// Salt has these on apt or dnf, and Brine does not.
pub const NOT_IMPLEMENTED: [&str; 5] = ["advisory_ids", "attr", "branch", "diff_attr", "root"];

/// These have no effect on apt or dnf in Salt either, or none where they land here.
pub const IDLE: [&str; 8] = [
    "refresh",
    "resolve_capabilities",
    "saltenv",
    "skip_suggestions",
    "split_arch",
    "use_context",
    "verify_ssl",
    "watch_flags",
];

/// Each provider reads the ones that its tools have.
#[derive(Clone, Parameters)]
pub struct Tuning {
    fromrepo: Option<String>,
    repo: Option<String>,
    #[default(false)]
    pub skip_verify: bool,
    #[default(true)]
    pub normalize: bool,
    pub ignore_epoch: Option<bool>,
    #[default(false)]
    pub update_holds: bool,
    #[default(false)]
    pub downloadonly: bool,
    #[default(false)]
    download_only: bool,
    #[default(())]
    pub env: Vec<Dict>,

    pub install_recommends: Option<bool>,
    #[default(false)]
    pub only_upgrade: bool,
    #[default(false)]
    pub force_yes: bool,
    #[default(false)]
    pub force_conf_new: bool,
    #[default(false)]
    pub allow_downgrades: bool,
    pub dist_upgrade: Option<bool>,
    pub cache_valid_time: Option<f64>,
    #[default(false)]
    pub failhard: bool,

    #[default(())]
    pub enablerepo: Vec<String>,
    #[default(())]
    pub disablerepo: Vec<String>,
    pub disableexcludes: Option<String>,
    #[default(())]
    pub setopt: Value,
    pub exclude: Option<String>,
    #[default(false)]
    pub security: bool,
    #[default(false)]
    pub bugfix: bool,
    #[default(false)]
    pub minimal: bool,
    #[default(true)]
    pub obsoletes: bool,
    #[default(true)]
    pub check_update: bool,

    #[kwargs]
    rest: Dict,
}

impl Tuning {
    pub fn only_repo(&self) -> Option<&str> {
        [&self.fromrepo, &self.repo].into_iter().flatten().map(String::as_str).find(|repo| !repo.is_empty())
    }

    pub fn only_downloads(&self) -> bool {
        self.downloadonly || self.download_only
    }

    pub fn verifies_ssl(&self) -> bool {
        self.rest.get("verify_ssl").is_none_or(|verify| verify.is_truthy())
    }

    pub fn check(&self) -> Result<()> {
        check_rest(&self.rest)
    }
}

/// Fails on a keyword that is not implemented, and logs one that means nothing.
pub fn check_rest(keywords: &Dict) -> Result<()> {
    refuse(keywords, &NOT_IMPLEMENTED)?;
    let rest = keywords.shallow_copy();
    for name in IDLE.into_iter().chain(["fromrepo"]) {
        rest.remove(name);
    }
    warn_of_unused("pkg", &rest);
    Ok(())
}

pub fn refuse(keywords: &Dict, not_implemented: &[&str]) -> Result<()> {
    match not_implemented.iter().find(|name| keywords.flag(name)) {
        Some(name) => Err(Error::invocation(format!("The argument '{name}' is not implemented"))),
        None => Ok(()),
    }
}
