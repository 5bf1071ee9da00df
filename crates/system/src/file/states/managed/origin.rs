//! Getting a `source`: choosing it, caching it, and checking its hash and its signature.

use std::path::{Path, PathBuf};

use brine_config::SaltEnv;
use brine_job::{Job, Parameters};
use brine_value::{Args, Error, Result, Str, Value};

use crate::source::checksum::{Checksum, Verification};
use crate::source::web::Download;
use crate::source::{Place, Source};

#[derive(Parameters)]
pub struct Origin {
    source: Option<Value>,
    #[default("")]
    source_hash: Value,
    #[default(true)]
    keep_source: bool,
    #[default(false)]
    skip_verify: bool,
    #[default(false)]
    use_etag: bool,
    signature: Option<Value>,
    #[flatten]
    verification: Verification,
}

/// The source that will be used.
pub struct Chosen {
    pub source: Source,
    /// What `source_hash` says of it. The file server's files need none.
    pub checksum: Option<Checksum>,
}

/// Why the contents could not be had. Salt words these apart.
pub enum Obstacle {
    /// The source is missing or cannot be trusted.
    Source(Error),
    /// The source is not what its hash or its signature says.
    Rejected(String),
    Other(Error),
}

impl Origin {
    pub fn is_given(&self) -> bool {
        // An empty list is one in which nothing was found.
        self.source.as_ref().is_some_and(|source| source.is_truthy() || source.as_list().is_some())
    }

    /// Whether it is one file of the file server, or none, and getting it leads to nothing more.
    pub fn is_plain(&self) -> bool {
        let is_served = |source: &Value| source.as_str().is_some_and(|url| url.starts_with("salt://"));
        self.source.as_ref().is_none_or(is_served) && self.keep_source && !self.is_signed()
    }

    pub fn choose(&self, job: &Job, env: &SaltEnv, target: &str) -> Result<Chosen, Obstacle> {
        let given = self.source.clone().unwrap_or_default();
        let (source, own_hash) = match given.as_sequence() {
            Some(candidates) => Source::first_of(job, &candidates, env),
            None => given.to::<Str>().and_then(|url| Source::new(&url, env)).map(|source| (source, None)),
        }
        .map_err(Obstacle::Other)?;
        let hash = own_hash.as_ref().unwrap_or(&self.source_hash);
        let applies = hash.is_truthy() && !self.skip_verify && !matches!(source.place, Place::Server(_));
        let checksum =
            applies.then(|| self.verification.resolve(job, &hash.to_string(), target, &source.url, env));
        let checksum =
            checksum.transpose().map_err(|error| Obstacle::Source(error.context(super::UNABLE)))?;
        Ok(Chosen { source, checksum })
    }

    /// A local file with the source's contents, which have the hash that was asked for.
    pub fn fetch(&self, job: &Job, chosen: &Chosen, target: &Path) -> Result<PathBuf, Obstacle> {
        let Chosen { source, checksum } = chosen;
        let path = match source.place {
            Place::Web => self.download(job, chosen),
            Place::Local(ref path) if path.is_dir() => {
                Err(Error::io(&nix::errno::Errno::EISDIR.into(), path))
            }
            _ => source.fetch(job, true).and_then(|path| path.ok_or_else(|| not_found(source))),
        }
        .map_err(Obstacle::Source)?;
        let Some(Checksum { algorithm, digest }) = checksum else { return Ok(path) };
        let actual = algorithm.hex_of_file(&path).map_err(Obstacle::Other)?;
        if actual == *digest {
            return Ok(path);
        }
        let (subject, advice) = match target.exists() {
            true => (
                source.shown(),
                ". If the 'source_hash' value refers to a remote file with multiple possible matches, then it may \
                 be necessary to set 'source_hash_name'.",
            ),
            false => (target.to_string_lossy(), ""),
        };
        let kind = algorithm.name();
        Err(Obstacle::Rejected(format!(
            "Specified {kind} checksum for {subject} ({digest}) does not match actual checksum ({actual}){advice}"
        )))
    }

    fn download(&self, job: &Job, Chosen { source, checksum }: &Chosen) -> Result<PathBuf> {
        let download = Download {
            verify_ssl: self.verification.verify_ssl,
            use_etag: self.use_etag,
            ..source.download(job)
        };
        let is_cached = match checksum {
            Some(checksum) => checksum.matches(&download.path),
            None if self.use_etag => false,
            None if self.skip_verify => download.path.is_file(),
            None => {
                return Err(Error::execution(format!(
                    "Unable to verify upstream hash of source file {}, please set source_hash or set skip_verify to True",
                    source.shown()
                )));
            }
        };
        if is_cached {
            return Ok(download.path);
        }
        download.run().map_err(|error| error.context(format_args!("Failed to cache {}", source.shown())))
    }

    pub fn is_signed(&self) -> bool {
        self.signature.as_ref().is_some_and(Value::is_truthy)
    }

    pub fn check_signature(&self, job: &Job, file: &Path, env: &SaltEnv) -> Result<(), Obstacle> {
        let Some(signature) = self.signature.as_ref().filter(|_| self.is_signed()) else { return Ok(()) };
        let Verification { trust, verify_ssl, .. } = &self.verification;
        let verified = trust.verify(job, file, signature, env, *verify_ssl);
        verified.map_err(|error| Obstacle::Rejected(format!("Failed checking new file's signature: {error}")))
    }

    /// Without a master, `salt://` files are read where they are, so nothing has cached this one yet.
    pub fn keep(&self, job: &Job, source: &Source) {
        if self.keep_source
            && matches!(source.place, Place::Server(_))
            && let Err(error) =
                job.call("cp.cache_file", Args::new([source.url.as_str(), source.env.as_str()]))
        {
            tracing::warn!("Could not keep {} in the cache: {error}", source.shown());
        }
    }

    /// Removes the cached copy when the state is over, unless it is to be kept.
    pub fn discard(&self, job: &Job, source: &Source) -> Option<Discard> {
        (!self.keep_source).then(|| source.cache_path(job)).flatten().map(Discard)
    }
}

pub fn not_found(source: &Source) -> Error {
    Error::execution(match &source.place {
        Place::Local(path) => format!("Local file source {} does not exist", path.display()),
        _ => format!("Source file {} not found in saltenv '{}'", source.shown(), source.env),
    })
}

pub struct Discard(PathBuf);

impl Drop for Discard {
    fn drop(&mut self) {
        let _ = std::fs::remove_file(&self.0);
    }
}
