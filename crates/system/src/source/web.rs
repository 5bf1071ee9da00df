//! Downloads, kept in the minion's cache.

use std::fs;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use brine_config::{Options, SaltEnv, opt};
use brine_os::atomic::{self, Attributes, Replacement};
use brine_os::digest::Algorithm;
use brine_os::http::{self, Proxy, Request};
use brine_value::{Error, Result};

use super::ftp::{self, Transfer};

const DOWNLOADS: &str = "extrn_files";

/// A GET with the minion's proxy, certificates and time limits.
pub fn http_request(options: &Options, url: &str) -> Request {
    let defaults = Request::get(url);
    let (host, user) = (options.get(opt::PROXY_HOST), options.get(opt::PROXY_USERNAME));
    let proxy = (!host.is_empty()).then(|| Proxy {
        host,
        port: options.get(opt::PROXY_PORT),
        login: (!user.is_empty()).then(|| (user, options.get(opt::PROXY_PASSWORD))),
        except: options.get(opt::NO_PROXY),
    });
    Request {
        proxy,
        ca_bundle: options.get(opt::CA_BUNDLE),
        connect_timeout: options.get(opt::HTTP_CONNECT_TIMEOUT).unwrap_or(defaults.connect_timeout),
        timeout: options.get(opt::HTTP_REQUEST_TIMEOUT).unwrap_or(defaults.timeout),
        ..defaults
    }
}

fn ftp_transfer(options: &Options, url: &str) -> Result<Transfer> {
    Transfer::open(&http_request(options, url))
}

pub(crate) fn exists(options: &Options, url: &str) -> bool {
    if ftp::serves(url) {
        return ftp_transfer(options, url).is_ok();
    }
    let request = Request { method: "HEAD".into(), ..http_request(options, url) };
    request.send().and_then(http::Response::require_success).is_ok()
}

/// Removes a file if it is a download in the cache.
pub(crate) fn forget(options: &Options, path: &Path) {
    if path.starts_with(super::cache_folder(options, DOWNLOADS)) {
        let _ = fs::remove_file(path);
    }
}

pub struct Download<'a> {
    pub options: &'a Options,
    pub url: &'a str,
    /// In the cache, unless it is changed.
    pub path: PathBuf,
    pub verify_ssl: bool,
    /// Keeps the copy at `path` if the server says that it is current.
    pub use_etag: bool,
}

impl<'a> Download<'a> {
    pub fn new(options: &'a Options, url: &'a str, env: &SaltEnv) -> Self {
        let path = super::cache_folder(options, DOWNLOADS).join(env.as_str()).join(cache_name(url));
        Self { options, url, path, verify_ssl: true, use_etag: false }
    }

    /// Streams the body to `path`, which keeps its old contents if anything fails.
    pub fn run(self) -> Result<PathBuf> {
        if ftp::serves(self.url) {
            return self.store(ftp_transfer(self.options, self.url)?).map(|()| self.path);
        }
        let mut request = Request { verify_tls: self.verify_ssl, ..http_request(self.options, self.url) };
        let etag_path = self.path.with_added_extension("etag");
        let known =
            (self.use_etag && self.path.is_file()).then(|| fs::read_to_string(&etag_path).ok()).flatten();
        request.headers.extend(known.iter().map(|etag| ("If-None-Match".into(), etag.trim().into())));
        let response = request.send()?;
        if known.is_some() && response.status == 304 {
            return Ok(self.path);
        }
        let response = response.require_success()?;
        let etag = response.header("etag").filter(|_| self.use_etag).map(str::to_owned);
        self.store(response)?;
        match etag {
            Some(etag) => atomic::write(etag_path, etag, 0o600)?,
            // The tag of an earlier copy must not vouch for this one.
            None if self.path.starts_with(self.options.get(opt::CACHEDIR)) => {
                drop(fs::remove_file(etag_path))
            }
            None => {}
        }
        Ok(self.path)
    }

    fn store(&self, body: impl Read) -> Result<()> {
        let folder = self.path.parent().unwrap_or(Path::new("/"));
        fs::create_dir_all(folder).map_err(|error| Error::io(&error, folder))?;
        let limit = self.options.get(opt::HTTP_MAX_BODY).unwrap_or(u64::MAX);
        let mut file = Replacement::begin(&self.path)?;
        let length = io::copy(&mut body.take(limit.saturating_add(1)), &mut file);
        if length.map_err(|error| Error::execution(error.to_string()))? > limit {
            return Err(Error::execution(format!(
                "the download is longer than http_max_body ({limit} bytes)"
            )));
        }
        let private = self.path.starts_with(self.options.get(opt::CACHEDIR)).then_some(0o600);
        file.seal(Attributes { mode: private, ..Attributes::default() })?.commit()
    }
}

/// `hostport/path-query`, as Salt names it, or a digest where that would not be a safe file name.
fn cache_name(url: &str) -> String {
    const LONGEST: usize = 240;
    let (url, _) = http::split_login(url);
    let rest = url.split_once("://").map_or(&*url, |(_, rest)| rest);
    let (host, path) = rest.split_once('/').unwrap_or((rest, ""));
    let name = format!("{}/{}", host.replace(':', ""), path.replacen('?', "-", 1));
    let is_safe =
        |part: &str| !matches!(part, "" | "." | "..") && part.len() <= LONGEST && !part.contains('\0');
    if name.split('/').all(is_safe) { name } else { Algorithm::Sha256.hex(url.as_bytes()) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_cache_name_holds_no_credentials_and_stays_in_the_cache() {
        assert_eq!(cache_name("https://me:secret@host:81/a/b.tgz?v=1"), "host81/a/b.tgz-v=1");
        for url in ["http://host/../../x", "http://host/", "http://../x", "http://host/a?/../../x"] {
            assert!(!cache_name(url).contains(['/', '.']), "{url}");
        }
    }
}
