//! Checking who signed a file.

mod asymmetric;
mod gpg;

use std::path::{Path, PathBuf};

use brine_config::SaltEnv;
use brine_job::{Job, Parameters};
use brine_value::{Error, Result, Value};

use super::{Source, web};

/// Whose signatures count.
#[derive(Default, Parameters)]
pub struct Trust {
    signed_by_any: Option<Vec<String>>,
    signed_by_all: Option<Vec<String>>,
    keyring: Option<PathBuf>,
    gnupghome: Option<PathBuf>,
    sig_backend: Option<String>,
}

/// Fetches signatures and keys, and remembers where it put them.
struct Fetcher<'a> {
    job: &'a Job,
    env: &'a SaltEnv,
    verify_ssl: bool,
    fetched: Vec<PathBuf>,
}

impl Fetcher<'_> {
    fn fetch(&mut self, url: &str) -> Result<Option<PathBuf>> {
        let path = Source::new(url, self.env)?.fetch(self.job, self.verify_ssl)?;
        self.fetched.extend(path.clone());
        Ok(path)
    }
}

impl Trust {
    /// `signature` is `True` for one inside the file, or else the URLs of detached ones. Downloads
    /// that fail the check leave the cache, so that the next run fetches them again.
    pub fn verify(
        &self,
        job: &Job,
        file: &Path,
        signature: &Value,
        env: &SaltEnv,
        verify_ssl: bool,
    ) -> Result<()> {
        let detached =
            if signature.as_bool().is_some() { Vec::new() } else { signature.to::<Vec<String>>()? };
        let mut fetcher = Fetcher { job, env, verify_ssl, fetched: vec![file.to_owned()] };
        let signers = match self.sig_backend.as_deref().unwrap_or("gpg") {
            "gpg" => gpg::signers(self, file, &detached, &mut fetcher),
            "asymmetric" => asymmetric::signers(self.keys(), file, &detached, &mut fetcher),
            other => Err(Error::execution(format!("sig_backend '{other}' is not implemented"))),
        };
        signers.and_then(|signers| self.judge(&signers)).inspect_err(|_| {
            fetcher.fetched.iter().for_each(|path| web::forget(job.options(), path));
        })
    }

    fn keys(&self) -> impl Iterator<Item = &String> {
        [&self.signed_by_any, &self.signed_by_all].into_iter().flatten().flatten()
    }

    fn judge(&self, signers: &[String]) -> Result<()> {
        let signed = |key: &String| signers.contains(key);
        let any = self.signed_by_any.as_deref().unwrap_or_default();
        let problem = if !any.is_empty() && !any.iter().any(signed) {
            "None of the public keys listed in signed_by_any provided a valid signature"
        } else if !self.signed_by_all.iter().flatten().all(signed) {
            "Not all of the public keys listed in signed_by_all provided a valid signature"
        } else if signers.is_empty() {
            "The signature could not be verified."
        } else {
            return Ok(());
        };
        Err(Error::execution(format!("The file's signature could not be verified: {problem}")))
    }
}
