//! `git_pillar`: fetching now, without waiting for the master to.

use brine_files::git::pillar_remotes;
use brine_macros::runner;
use brine_value::{Dict, Error, Result};

use super::Master;

/// Fetches the remotes of `git_pillar`, or those of one branch or of one URL or name. Each gives
/// True if it changed, None if it did not, and False if it could not be fetched.
#[runner("git_pillar.update", example = "branch=dev")]
fn update(master: &Master, branch: Option<String>, repo: Option<String>) -> Result<Dict> {
    let (outcomes, by_url) = (Dict::new(), Dict::new());
    for remote in pillar_remotes(&master.options)? {
        let url = remote.mirror.url();
        let is_named = repo.as_ref().is_none_or(|repo| *repo == url || remote.name.as_ref() == Some(repo));
        if !is_named || branch.as_ref().is_some_and(|branch| *branch != remote.branch) {
            continue;
        }
        let outcome = remote.mirror.update().map(|changed| changed.then_some(true)).unwrap_or_else(|error| {
            tracing::error!("{error}");
            master.set_retcode(1);
            Some(false)
        });
        // Branches of one repository share a copy, and only the first fetch of it sees the change.
        if outcome.is_some() {
            by_url.insert(&url, outcome);
        }
        outcomes.insert(format!("{} {url}", remote.branch), by_url.get(&url));
    }
    match outcomes.is_empty() {
        true if branch.is_some() || repo.is_some() => {
            Err(Error::execution("Specified git branch/repo not found in ext_pillar config"))
        }
        true => Err(Error::execution("No git_pillar remotes are configured")),
        false => Ok(outcomes),
    }
}
