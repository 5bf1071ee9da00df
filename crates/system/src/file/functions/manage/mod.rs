//! The stages of `file.managed` as functions, which users' own modules and states call.

mod check;
mod install;

use std::path::{Path, PathBuf};

use brine_config::SaltEnv;
use brine_files::read_whole;
use brine_job::{Job, Parameters, function};
use brine_value::{Dict, Error, Result, Value, dict};

use crate::arguments::template_context;
use crate::file::content::Content;
use crate::file::labels::{Flags, Relabel};
use crate::file::path::UserPath;
use crate::file::permissions::{Mode, Permissions};
use crate::source::checksum::{Checksum, Verification};
use crate::source::web::Download;
use crate::source::{Place, Source};

/// What a file should have beside its contents.
#[derive(Parameters)]
struct Meta {
    user: Value,
    group: Value,
    mode: Value,
    attrs: Option<String>,
}

impl Meta {
    fn permissions(&self, job: &Job) -> Result<Permissions> {
        let mode = if self.mode == "" { Some(Mode::new(0)) } else { self.mode.to()? };
        Ok(Permissions::new(job, Some(&self.user), Some(&self.group), mode))
    }

    fn flags(&self, path: &Path) -> Result<Option<Flags>> {
        self.attrs
            .as_ref()
            .filter(|attrs| !attrs.is_empty())
            .map_or(Ok(None), |attrs| Flags::drift(path, attrs))
    }
}

#[derive(Parameters)]
struct Label {
    seuser: Option<String>,
    serole: Option<String>,
    setype: Option<String>,
    serange: Option<String>,
}

impl Label {
    fn drift(&self, path: &Path) -> Result<Option<Relabel>> {
        let parts = [
            ("seuser", &self.seuser),
            ("serole", &self.serole),
            ("setype", &self.setype),
            ("serange", &self.serange),
        ];
        let wanted: Dict = parts.into_iter().filter_map(|(key, part)| Some((key, part.as_ref()?))).collect();
        if wanted.is_empty() { Ok(None) } else { Relabel::drift(path, &wanted) }
    }
}

/// `{hash_type: ..., hsum: ...}`.
fn checksum_in(source_sum: &Value) -> Option<Checksum> {
    Checksum::bare(source_sum.get("hsum")?.as_str()?)
}

fn given_contents(contents: &Value) -> Content {
    Content::Bytes(contents.as_bytes().map_or_else(|| contents.to_string().into_bytes(), <[u8]>::to_vec))
}

/// A local file with the source's contents. A download is not repeated if it has the hash.
fn obtain(
    job: &Job,
    source: &Source,
    checksum: Option<&Checksum>,
    verify_ssl: bool,
    use_etag: bool,
) -> Result<PathBuf> {
    let missing = || Error::execution(format!("Source file '{}' not found", source.shown()));
    let Place::Web = source.place else { return source.fetch(job, verify_ssl)?.ok_or_else(missing) };
    let download = Download { verify_ssl, use_etag, ..source.download(job) };
    if checksum.is_some_and(|checksum| checksum.matches(&download.path)) {
        return Ok(download.path);
    }
    download.run().map_err(|error| error.context(format_args!("Failed to cache {}", source.shown())))
}

fn check_digest(path: &Path, name: &UserPath, Checksum { algorithm, digest }: &Checksum) -> Result<()> {
    match algorithm.hex_of_file(path)? {
        actual if actual == *digest => Ok(()),
        actual => Err(Error::execution(format!(
            "Specified {} checksum for {name} ({digest}) does not match actual checksum ({actual})",
            algorithm.name()
        ))),
    }
}

/// A source, and how to turn it into a file's contents.
struct Recipe<'a> {
    name: &'a UserPath,
    source: Source,
    source_hash: &'a Value,
    template: &'a Value,
    /// `defaults`, `context` and any further keywords.
    layers: [Option<&'a Dict>; 3],
    meta: &'a Meta,
    verification: &'a Verification,
    skip_verify: bool,
    use_etag: bool,
}

impl Recipe<'_> {
    fn checksum(&self, job: &Job) -> Result<Option<Checksum>> {
        let Self { source, source_hash, name, .. } = self;
        if self.skip_verify || matches!(source.place, Place::Server(_)) {
            return Ok(None);
        }
        if !source_hash.is_truthy() && !self.use_etag && matches!(source.place, Place::Web) {
            return Err(Error::execution(format!(
                "Unable to verify upstream hash of source file {}, please set source_hash or set skip_verify to True",
                source.shown()
            )));
        }
        let resolve = || {
            self.verification.resolve(job, &source_hash.to_string(), name.as_str(), &source.url, &source.env)
        };
        source_hash.is_truthy().then(resolve).transpose()
    }

    fn content(&self, job: &Job, checksum: Option<&Checksum>) -> Result<Content> {
        let path = obtain(job, &self.source, checksum, self.verification.verify_ssl, self.use_etag)?;
        checksum.map_or(Ok(()), |checksum| check_digest(&path, self.name, checksum))?;
        if !self.template.is_truthy() {
            return Ok(Content::File(path));
        }
        let (Meta { user, group, mode, attrs }, [defaults, context, keywords]) = (self.meta, self.layers);
        let variables = dict! {
            "name" => self.name, "source" => &self.source.url,
            "user" => user, "group" => group, "mode" => mode, "attrs" => attrs.as_ref(),
        };
        keywords.into_iter().for_each(|keywords| variables.update(keywords));
        variables.update(&template_context(defaults, context));
        let engine = self.template.to_string();
        self.source
            .render(job, &engine, &read_whole(&path)?, &self.source.env, &variables)
            .map(Content::Bytes)
    }
}

/// Renders text as a template.
#[function("file.apply_template_on_contents", example = "'{{ a }}' jinja '{a: 1}' '{}' base")]
fn apply_template_on_contents(
    job: &Job,
    contents: String,
    template: String,
    context: Value,
    defaults: Value,
    saltenv: SaltEnv,
) -> Result<Value> {
    let variables = template_context(defaults.as_dict(), context.as_dict());
    let rendered =
        job.renderer().template(&template, "<contents>", contents.as_bytes(), &saltenv, &variables)?;
    Ok(Value::text_or_bytes(&rendered))
}
