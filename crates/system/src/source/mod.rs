//! Where a file's contents come from: the file server, this host or the web.

pub mod checksum;
mod ftp;
pub mod private;
mod recent;
pub mod signature;
pub mod web;

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;
use std::sync::Arc;

use brine_config::{SaltEnv, opt};
use brine_files::{SaltUrl, read_whole};
use brine_job::{Job, function};
use brine_os::http;
use brine_value::{Dict, Error, Result, Value};

pub use self::recent::SMALL;
use self::web::Download;

pub struct Source {
    /// As the user wrote it, credentials and all.
    pub url: String,
    pub env: SaltEnv,
    pub place: Place,
}

pub enum Place {
    Server(String),
    Local(PathBuf),
    Web,
}

/// The environment of a function call that names none.
pub fn default_env(job: &Job) -> Result<SaltEnv> {
    let configured: Option<SaltEnv> = job.options().value("saltenv").unwrap_or_default().to()?;
    Ok(configured.unwrap_or_else(SaltEnv::base))
}

impl Source {
    pub fn new(url: &str, env: &SaltEnv) -> Result<Self> {
        let source = |place, env: &SaltEnv| Ok(Self { url: url.to_owned(), env: env.clone(), place });
        if let Some(parsed) = SaltUrl::parse(url)? {
            return source(Place::Server(parsed.path.clone()), parsed.env_or(env));
        }
        let (scheme, rest) = url.split_once("://").unwrap_or_default();
        match scheme.to_ascii_lowercase().as_str() {
            "http" | "https" | "ftp" => source(Place::Web, env),
            "file" => source(Place::Local(rest.into()), env),
            "s3" | "swift" => Err(Error::execution(format!("{scheme}:// sources are not implemented"))),
            _ => source(Place::Local(url.into()), env),
        }
    }

    /// The first of a list of sources that exists, with the hash that it is paired with, if any.
    pub fn first_of(job: &Job, candidates: &[Value], env: &SaltEnv) -> Result<(Self, Option<Value>)> {
        for candidate in candidates {
            let (url, hash) = match candidate.as_dict().map(Dict::entries) {
                Some(pair) if pair.len() == 1 => {
                    pair.iter().map(|(url, hash)| (url.clone(), hash.clone())).next()
                }
                _ => None,
            }
            .unwrap_or_else(|| (candidate.clone(), Value::None));
            let Some(url) = url.as_str() else { continue };
            let source = Self::new(url, env)?;
            if source.exists(job)? {
                return Ok((source, Some(hash).filter(Value::is_truthy)));
            }
        }
        Err(Error::execution("none of the specified sources were found"))
    }

    fn exists(&self, job: &Job) -> Result<bool> {
        Ok(match &self.place {
            Place::Server(path) => job.files().mode(&self.env, path)?.is_some(),
            Place::Local(path) => path.is_absolute() && path.exists(),
            Place::Web => web::exists(job.options(), &self.url),
        })
    }

    /// The URL without credentials.
    pub fn shown(&self) -> std::borrow::Cow<'_, str> {
        http::redact(&self.url)
    }

    /// A local file with the current contents. A web source is downloaded afresh.
    pub fn fetch(&self, job: &Job, verify_ssl: bool) -> Result<Option<PathBuf>> {
        match &self.place {
            Place::Server(path) => job.files().fetch(&self.env, path),
            Place::Local(path) => Ok(path.exists().then(|| path.clone())),
            Place::Web => Download { verify_ssl, ..self.download(job) }.run().map(Some),
        }
    }

    pub fn download<'a>(&'a self, job: &'a Job) -> Download<'a> {
        Download::new(job.options(), &self.url, &self.env)
    }

    pub fn read(&self, job: &Job) -> Result<Option<Arc<[u8]>>> {
        match &self.place {
            Place::Server(path) => job.files().read(&self.env, path),
            _ => self.fetch(job, true)?.map(|path| read_whole(&path).map(Arc::from)).transpose(),
        }
    }

    /// The contents, if it is a small file of the file server. For a state that is only observing.
    pub fn glance(&self, job: &Job) -> Result<Option<Arc<[u8]>>> {
        match &self.place {
            Place::Server(path) => recent::read(job, &self.env, path),
            _ => Ok(None),
        }
    }

    /// Where the minion keeps its copy, unless this is a local file.
    pub fn cache_path(&self, job: &Job) -> Option<PathBuf> {
        match &self.place {
            Place::Server(path) => Some(
                cache_folder(job.options(), "files")
                    .join(self.env.as_str())
                    .join(brine_files::normalize(path)?),
            ),
            Place::Local(_) => None,
            Place::Web => Some(self.download(job).path),
        }
    }

    /// The permission bits that `mode: keep` copies.
    pub fn mode(&self, job: &Job) -> Result<Option<u32>> {
        match &self.place {
            Place::Server(path) => job.files().mode(&self.env, path),
            Place::Local(path) => Ok(fs::metadata(path).ok().map(|metadata| metadata.mode())),
            Place::Web => Ok(None),
        }
    }

    /// Renders this source's contents as a template.
    pub fn render(
        &self,
        job: &Job,
        engine: &str,
        contents: &[u8],
        env: &SaltEnv,
        context: &Dict,
    ) -> Result<Vec<u8>> {
        job.renderer().template(engine, &self.shown(), contents, env, context)
    }
}

/// Returns the first of a list of sources that exists, with its hash. A single source comes back as it is.
#[function("file.source_list", example = "'[salt://motd.web, salt://motd]' '' base")]
fn source_list(job: &Job, source: Value, source_hash: Value, saltenv: SaltEnv) -> Result<Value> {
    let Some(candidates) = source.as_sequence() else { return Ok(Value::tuple([source, source_hash])) };
    let (chosen, own_hash) = Source::first_of(job, &candidates, &saltenv)?;
    Ok(Value::tuple([chosen.url.into(), own_hash.unwrap_or(source_hash)]))
}

/// A folder under the minion's cache.
pub fn cache_folder(options: &brine_config::Options, name: &str) -> PathBuf {
    options.get(opt::CACHEDIR).join(name)
}
