//! Replacing the certificates that HTTPS trusts.

use std::fs;
use std::path::PathBuf;

use brine_config::opt;
use brine_filters::http::Query;
use brine_job::{Job, function};
use brine_value::{Args, Error, Result};

use crate::file::path::At;
use crate::file::write::overwrite;

const END_OF_CERTIFICATE: &[u8] = b"-----END CERTIFICATE-----";

/// Downloads a bundle of CA certificates from `source` to `target`, and adds the files in `merge_files`.
///
/// `source` and `target` default to the options `ca_bundle_url` and `ca_bundle`. If anything fails, or
/// the download holds no certificate, the old bundle stays.
#[function("http.update_ca_bundle", example = "/etc/salt/ca.pem source=https://example.com/ca.pem")]
fn update_ca_bundle(
    job: &Job,
    target: Option<PathBuf>,
    source: Option<String>,
    merge_files: Option<Vec<PathBuf>>,
) -> Result<()> {
    let needs = |name, option| Error::invocation(format!("Give a '{name}', or set the option '{option}'"));
    let target = target.or(job.options().get(opt::CA_BUNDLE)).ok_or_else(|| needs("target", "ca_bundle"))?;
    let source =
        source.or(job.options().get(opt::CA_BUNDLE_URL)).ok_or_else(|| needs("source", "ca_bundle_url"))?;
    let options = job.opts().shallow_copy();
    // The first download of a bundle cannot be checked against that bundle.
    if job.options().get(opt::CA_BUNDLE).is_some_and(|trusted| trusted == target && !trusted.exists()) {
        options.remove("ca_bundle");
    }
    let answer = Query::new(&options, Args::default())?.send(&source)?;
    if let Some(error) = answer.get("error") {
        return Err(Error::execution(format!("The bundle was not downloaded: {error}")));
    }
    let mut bundle = answer.get("body").unwrap_or_default().as_bytes().unwrap_or_default().to_vec();
    if !bundle.windows(END_OF_CERTIFICATE.len()).any(|window| window == END_OF_CERTIFICATE) {
        return Err(Error::execution("The download holds no certificate"));
    }
    for (index, path) in merge_files.iter().flatten().enumerate() {
        bundle.extend(if index == 0 { "\n\n" } else { "\n" }.bytes());
        bundle.extend(fs::read(path).at(path)?);
    }
    overwrite(&target, &bundle)
}
