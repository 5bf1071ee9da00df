//! `source_hash`: a digest, `type=digest`, or a file of digests.

use std::path::Path;

use brine_config::SaltEnv;
use brine_files::read_whole;
use brine_job::{Job, Parameters, function};
use brine_os::digest::Algorithm;
use brine_os::http;
use brine_value::{Dict, Error, Result, Value, dict};

use super::Source;
use super::signature::Trust;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Checksum {
    pub algorithm: Algorithm,
    /// Lower-case hex.
    pub digest: String,
}

impl Checksum {
    /// A bare digest, whose length tells its type.
    pub fn bare(digest: &str) -> Option<Self> {
        let algorithm = Algorithm::with_hex_length(digest.len())?;
        let is_hex = digest.bytes().all(|byte| byte.is_ascii_hexdigit());
        is_hex.then(|| Self { algorithm, digest: digest.to_ascii_lowercase() })
    }

    fn parse(text: &str) -> Result<Self> {
        let Some((name, digest)) = text.split_once('=') else {
            return Self::bare(text).ok_or_else(|| invalid_format(text));
        };
        let (name, digest) = (name.trim(), digest.trim());
        let advice = format!("Either remove the hash type and simply use '{digest}' as the source_hash, or");
        let Ok(algorithm) = Algorithm::new(name) else {
            let known: Vec<_> = Algorithm::ALL.into_iter().rev().map(Algorithm::name).collect();
            return Err(Error::execution(format!(
                "Invalid hash type '{name}'. Supported hash types are: {}. {advice} change the hash type to a \
                 supported type.",
                known.join(", ")
            )));
        };
        match Algorithm::with_hex_length(digest.len()) {
            None => Err(invalid_format(text)),
            Some(fitting) if fitting != algorithm => Err(Error::execution(format!(
                "Invalid length ({}) for hash type '{name}'. {advice} change the hash type to '{}'",
                digest.len(),
                fitting.name()
            ))),
            Some(_) => Ok(Self { algorithm, digest: digest.to_ascii_lowercase() }),
        }
    }

    pub fn matches(&self, path: &Path) -> bool {
        self.algorithm.hex_of_file(path).is_ok_and(|digest| digest == self.digest)
    }
}

impl From<Checksum> for Dict {
    fn from(checksum: Checksum) -> Self {
        dict! { "hash_type" => checksum.algorithm.name(), "hsum" => checksum.digest }
    }
}

/// `md5 (32), sha1 (40), ...`
pub fn known_lengths() -> String {
    Algorithm::ALL.map(|algorithm| format!("{} ({})", algorithm.name(), algorithm.hex_length())).join(", ")
}

fn invalid_format(source_hash: &str) -> Error {
    Error::execution(format!(
        "Source hash {} format is invalid. The supported formats are: 1) a hash, 2) an expression in the format \
         <hash_type>=<hash>, or 3) either a path to a local file containing hashes, or a URI of a remote hash \
         file. Supported protocols for remote hash files are: salt, file, http, https, ftp, swift, s3. The hash \
         may also not be of a valid length, the following are supported hash types and lengths: {}.",
        http::redact(source_hash),
        known_lengths()
    ))
}

/// How to find a digest in a file of them, and how far to trust that file.
#[derive(Parameters)]
pub struct Verification {
    pub source_hash_name: Option<String>,
    #[default(true)]
    pub verify_ssl: bool,
    pub source_hash_sig: Option<Value>,
    #[flatten]
    pub trust: Trust,
}

impl Default for Verification {
    fn default() -> Self {
        Self { source_hash_name: None, verify_ssl: true, source_hash_sig: None, trust: Trust::default() }
    }
}

impl Verification {
    /// The digest that `source_hash` gives for the file `target`, which comes from `source`.
    pub fn resolve(
        &self,
        job: &Job,
        source_hash: &str,
        target: &str,
        source: &str,
        env: &SaltEnv,
    ) -> Result<Checksum> {
        if !source_hash.starts_with('/') && !source_hash.contains("://") {
            return Checksum::parse(source_hash);
        }
        let list = Source::new(source_hash, env)?;
        let missing = || Error::execution(format!("Source hash file {} not found", list.shown()));
        let path = list.fetch(job, self.verify_ssl)?.ok_or_else(missing)?;
        if let Some(signature) = self.source_hash_sig.as_ref().filter(|signature| signature.is_truthy()) {
            self.trust.verify(job, &path, signature, env, self.verify_ssl)?;
        }
        let listing = read_whole(&path)?;
        let found = look_up(
            &String::from_utf8_lossy(&listing),
            None,
            self.source_hash_name.as_deref(),
            target,
            source,
        );
        found.ok_or_else(|| invalid_format(source_hash))
    }
}

/// The digest on the line that names the file, by its explicit name, its target or its source, in
/// that order; failing that, the first digest.
fn look_up(
    listing: &str,
    only: Option<Algorithm>,
    name: Option<&str>,
    target: &str,
    source: &str,
) -> Option<Checksum> {
    let entries: Vec<_> = (listing.lines().map(str::trim))
        .filter_map(|line| {
            let mut digests = line.split(|c: char| !c.is_ascii_alphanumeric()).filter_map(Checksum::bare);
            Some((line, digests.find(|digest| only.is_none_or(|only| only == digest.algorithm))?))
        })
        .collect();
    let naming = |whole: &str, ending: &str, separators: &str| {
        let is_gap = |c: char| c.is_whitespace() || separators.contains(c);
        entries.iter().filter(|_| !ending.is_empty()).find(|(line, _)| {
            line.strip_suffix(ending).is_some_and(|before| before.ends_with(is_gap))
                || line.strip_prefix(whole).is_some_and(|after| after.starts_with(char::is_whitespace))
        })
    };
    let by_base_name = |whole: &str, path: &str| naming(whole, crate::file::path::base_name(path), "\\/*");
    // `*` marks a file that was read in binary mode.
    let entry = (name.and_then(|name| naming(name, name, "*")))
        .or_else(|| by_base_name(target, target))
        .or_else(|| by_base_name(source, source.split(['?', '#']).next().unwrap_or_default()));
    entry.or(entries.first()).map(|(_, checksum)| checksum.clone())
}

/// Returns the `hash_type` and `hsum` that a `source_hash` stands for.
#[function("file.get_source_sum", example = "/tmp/a.tgz source_hash=https://example.com/SHA256SUMS")]
fn get_source_sum(
    job: &Job,
    #[default("")] file_name: String,
    #[default("")] source: String,
    #[default("")] source_hash: String,
    source_hash_name: Option<String>,
    #[default("base")] saltenv: SaltEnv,
    #[default(true)] verify_ssl: bool,
    source_hash_sig: Option<Value>,
    #[flatten] trust: Trust,
) -> Result<Dict> {
    let verification = Verification { source_hash_name, verify_ssl, source_hash_sig, trust };
    verification.resolve(job, &source_hash, &file_name, &source, &saltenv).map(Dict::from)
}

/// Finds the digest of a file in a local file of digests.
#[function("file.extract_hash", example = "/tmp/SHA256SUMS sha256 /tmp/a.tgz")]
fn extract_hash(
    hash_fn: std::path::PathBuf,
    #[default("sha256")] hash_type: String,
    #[default("")] file_name: String,
    #[default("")] source: String,
    source_hash_name: Option<String>,
) -> Result<Option<Dict>> {
    let (listing, only) = (read_whole(&hash_fn)?, Algorithm::new(&hash_type).ok());
    let listing = String::from_utf8_lossy(&listing);
    Ok(look_up(&listing, only, source_hash_name.as_deref(), &file_name, &source).map(Dict::from))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_line_that_names_the_file_wins() {
        let [a, b, c, d] = ["a", "b", "c", "d"].map(|digit| digit.repeat(32));
        let listing = format!("# sums\n{a}  not-app.tgz\n{b} *dist/app.tgz\nlocal.tgz {c}\n{d}  chosen\n");
        let digest = |name, target, source| look_up(&listing, None, name, target, source).unwrap().digest;
        assert_eq!(digest(None, "/x", "http://host/app.tgz?v=1"), b);
        assert_eq!(digest(None, "local.tgz", "http://host/app.tgz"), c);
        assert_eq!(digest(Some("chosen"), "local.tgz", "http://host/app.tgz"), d);
        assert_eq!(digest(None, "/x", "http://host/y"), a);
    }
}
