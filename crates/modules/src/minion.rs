//! `minion.list`: the keys of a master on the same host.

use std::path::Path;

use brine_config::opt;
use brine_job::{Job, function};
use brine_value::{Dict, Result};

const FOLDERS: [&str; 4] = ["minions", "minions_pre", "minions_rejected", "minions_denied"];

/// Lists the accepted, pending, rejected and denied minions of a master that runs on this host.
#[function("minion.list")]
fn list(job: &Job) -> Result<Dict> {
    let keys = job.options().get(opt::PKI_DIR).to_string_lossy().replace("minion", "master");
    Ok(FOLDERS.into_iter().map(|folder| (folder, ids_in(&Path::new(&keys).join(folder)))).collect())
}

fn ids_in(folder: &Path) -> Vec<String> {
    let files =
        std::fs::read_dir(folder).into_iter().flatten().flatten().filter(|entry| entry.path().is_file());
    let names = files.map(|entry| entry.file_name().to_string_lossy().into_owned());
    let mut ids: Vec<String> = names.filter(|name| !name.starts_with('.')).collect();
    ids.sort_by_cached_key(|id| id.to_lowercase());
    ids
}
