//! `state.pkg`: a run that was compiled elsewhere and packed with its files.

use std::fs::File;
use std::io::{self, Read};
use std::path::{Component, Path, PathBuf};
use std::sync::Arc;

use brine_files::Roots;
use brine_job::{Job, function};
use brine_os::digest::Algorithm;
use brine_value::{Dict, Error, Result, Value};

use super::session::{Stop, session};
use super::settings::{Scope, Settings};
use super::store;
use crate::low::Chunk;

/// The most that a package may unpack to.
const LARGEST_PACKAGE: u64 = 4 << 30;

/// Applies a `.tar.gz` of `lowstate.json`, perhaps `pillar.json` and `roster_grains.json`, and a
/// folder of files for each environment. `pkg_sum` is its digest.
#[function(
    "state.pkg",
    example = "/tmp/salt_state.tgz 760a9353810e36f6d81416366fc426dc md5",
    outputter = "highstate"
)]
fn pkg(
    job: &Job,
    pkg_path: PathBuf,
    pkg_sum: String,
    hash_type: String,
    test: Option<Value>,
    #[kwargs] kwargs: Dict,
) -> Result<Value> {
    if !pkg_path.is_file() || Algorithm::new(&hash_type)?.hex_of_file(&pkg_path)? != pkg_sum {
        tracing::error!("{} is missing or does not have the digest given", pkg_path.display());
        job.set_retcode(1);
        return Ok(Dict::new().into());
    }
    let scratch = tempfile::tempdir().map_err(|error| Error::io(&error, std::env::temp_dir()))?;
    let root = scratch.path();
    unpack(&pkg_path, root).map_err(|error| Error::io(&error, &pkg_path))?;

    let environments = store::list(root)?.into_iter().filter(|name| root.join(name).is_dir());
    let roots: Dict = environments.map(|name| (name.clone(), vec![root.join(name)])).collect();
    let mut job = job.with_files(Arc::new(Roots::new(&roots, job.options())?));
    if let Some(grains) = json(root, "roster_grains.json")? {
        job = job.with_identity(job.identity().with_grains(&grains.to()?));
    }
    let lowstate =
        json(root, "lowstate.json")?.ok_or_else(|| Error::execution("The package has no lowstate.json"))?;
    let settings = Settings::new(kwargs)?.with([("test", test), ("pillar", json(root, "pillar.json")?)]);
    session(&job, settings.forcing("file_roots", roots), Scope::Given, |session| {
        // Where compiling failed, the package holds the errors instead.
        let lows: Vec<Dict> = lowstate.to().map_err(|_| Stop::refusal(&lowstate))?;
        let graph = session.link_chunks(crate::low::distinct(lows.into_iter().map(Chunk::new).collect()))?;
        Ok(session.run(|run| run.whole(graph)))
    })
}

fn unpack(package: &Path, root: &Path) -> io::Result<()> {
    let mut archive =
        tar::Archive::new(flate2::read::GzDecoder::new(File::open(package)?).take(LARGEST_PACKAGE));
    for entry in archive.entries()? {
        let mut entry = entry?;
        let stays_inside =
            entry.path()?.components().all(|part| matches!(part, Component::Normal(_) | Component::CurDir));
        if !stays_inside || !entry.unpack_in(root)? {
            return Err(io::Error::other("A member of the package lies outside it"));
        }
    }
    Ok(())
}

fn json(root: &Path, name: &str) -> Result<Option<Value>> {
    let path = root.join(name);
    let text = store::if_present(std::fs::read_to_string(&path), &path)?;
    text.map(|text| brine_text::json::parse(&text).map_err(|error| Error::from(error).context(name)))
        .transpose()
}
