//! The functions that read and write archives themselves.

use std::fs;
use std::path::{Path, PathBuf};

use brine_config::{SaltEnv, opt};
use brine_job::{Job, Parameters, function};
use brine_os::atomic::{Attributes, Replacement};
use brine_os::http::redact;
use brine_value::{Args, Error, Result, Value, dict};

use super::listing::Listing;
use super::member::{self, Member};
use super::programs::{self, Caller, Trim};
use super::stage::Stage;
use super::zip::Unzip;
use super::{Format, zip};
use crate::arguments::comma_separated;
use crate::file::path::{self, At};
use crate::file::permissions::Permissions;
use crate::file::tree;

#[derive(Parameters)]
struct Fetch {
    #[default("base")]
    saltenv: SaltEnv,
    source_hash: Option<String>,
    #[default(false)]
    use_etag: bool,
}

impl Fetch {
    /// Gives `read` a local copy, which `clean` then removes if it is in the cache.
    fn with<T>(&self, job: &Job, url: &str, clean: bool, read: impl FnOnce(&Path) -> Result<T>) -> Result<T> {
        let arguments =
            Args::new([url, self.saltenv.as_str()]).with("source_hash", self.source_hash.as_ref());
        let path = job.call("cp.cache_file", arguments.with("use_etag", self.use_etag))?;
        let path = path.as_str().map(Path::new);
        let path = path.ok_or_else(|| Error::execution(format!("Failed to cache {}", redact(url))))?;
        let answer = read(path)?;
        if clean && path.starts_with(job.options().get(opt::CACHEDIR)) {
            fs::remove_file(path).at(path)?;
        }
        Ok(answer)
    }
}

/// The members of a local archive, less the first `strip` parts of their names.
pub fn members(
    format: Format,
    archive: &Path,
    decompressor: Option<&str>,
    strip: usize,
) -> Result<Vec<Member>> {
    let members = format.members(archive, decompressor).map_err(|error| match format {
        Format::Tar => error.context(format_args!("Unable to list contents of {}", archive.display())),
        _ => error,
    })?;
    Ok(members.into_iter().filter_map(|member| member.stripped(strip)).collect())
}

/// Lists what a tar, zip or rar file at a path or a URL holds. `verbose` sorts the names by kind and
/// adds those at the top. `options` is a command that decompresses a tar file to its output.
#[function("archive.list", example = "salt://app.tar.gz verbose=True")]
fn list(
    job: &Job,
    name: String,
    archive_format: Option<String>,
    options: Option<String>,
    strip_components: Option<Value>,
    #[default(false)] clean: bool,
    #[default(false)] verbose: bool,
    #[flatten] fetch: Fetch,
) -> Result<Value> {
    let strip: Option<usize> = (strip_components.unwrap_or_default().to())
        .map_err(|_| Error::execution("'strip_components' must be a positive integer"))?;
    let format = match archive_format.filter(|format| !format.is_empty()) {
        Some(format) => Format::named(&format).ok_or(format!("Unsupported archive format '{format}'")),
        None => Format::guess(&name)
            .ok_or("Unable to guess archive format, please pass an 'archive_format' argument.".into()),
    }
    .map_err(Error::execution)?;
    let members = fetch
        .with(job, &name, clean, |path| members(format, path, options.as_deref(), strip.unwrap_or(0)))?;
    let listing = Listing::new(format, &members);
    Ok(if verbose { listing.verbose().into() } else { listing.sorted().into() })
}

/// Whether a zip file at a path or a URL needs a password.
#[function("archive.is_encrypted", example = "salt://app.zip")]
fn is_encrypted(
    job: &Job,
    name: String,
    #[default(false)] clean: bool,
    #[flatten] fetch: Fetch,
) -> Result<bool> {
    fetch.with(job, &name, clean, zip::is_encrypted)
}

/// Each path to pack with its name, which is relative to `cwd` if it is below that.
fn entries(sources: &[String], cwd: Option<&str>) -> Vec<(PathBuf, String)> {
    let (base, mut entries) = (path::normalize(Path::new(cwd.unwrap_or("/"))), Vec::new());
    for top in sources.iter().map(|source| path::normalize(&base.join(source))).filter(|top| top.exists()) {
        let below =
            tree::walk(&top, None).into_iter().filter(|entry| !(entry.is_folder && entry.path.is_symlink()));
        for path in [top].into_iter().chain(below.map(|entry| entry.path)) {
            let name = path::normalize(&member::relative(path.strip_prefix(&base).unwrap_or(&path)));
            let name = format!("{}{}", name.display(), if path.is_dir() { "/" } else { "" });
            entries.push((path, name));
        }
    }
    entries
}

/// Packs files and folders into a zip file, and returns their names in it. Files over 2 GiB need
/// `zip64`. `runas` hands the work to the `zip` program.
#[function("archive.zip", example = "/tmp/site.zip site cwd=/srv")]
fn zip_(
    job: &Job,
    zip_file: String,
    sources: Value,
    template: Option<String>,
    cwd: Option<String>,
    runas: Option<String>,
    #[default(false)] zip64: bool,
) -> Result<Vec<String>> {
    let (caller, cwd) = (Caller { template, runas }, cwd.as_deref().filter(|cwd| !cwd.is_empty()));
    let sources = caller.sources(job, &sources, cwd)?;
    match cwd {
        Some(cwd) if !cwd.starts_with('/') => return Err(Error::invocation("cwd must be absolute")),
        None if sources.iter().any(|source| !source.starts_with('/')) => {
            return Err(Error::invocation("Relative paths require the 'cwd' parameter"));
        }
        _ => {}
    }
    let archive = path::resolve(Path::new(&caller.render(job, &zip_file)?));
    let mut entries = entries(&sources, cwd);
    entries.retain(|(path, _)| *path != archive);
    let names: Vec<_> = entries.iter().map(|(_, name)| name.clone()).collect();
    let packed = if caller.runas.is_some() {
        let words = ["zip", "-q", "-nw", "-FS", &archive.to_string_lossy(), "-@"].map(str::to_owned).to_vec();
        let how = dict! { "cwd" => cwd.unwrap_or("/"), "stdin" => names.join("\n"), "stdin_raw_newlines" => true, "redirect_stderr" => true };
        caller.run(job, words, &how).and_then(|ran| match ran.flag("retcode") {
            true => Err(Error::execution(ran.get("stdout").unwrap_or_default().to_string())),
            false => Ok(()),
        })
    } else {
        Replacement::begin(&archive).and_then(|replacement| {
            zip::pack(replacement.file(), &entries, zip64)?;
            replacement.seal(Attributes::default())?.commit()
        })
    };
    packed.map(|()| names).map_err(|error| error.context("Exception encountered creating zipfile"))
}

/// Unpacks a zip file, less the names in `excludes`, and returns the names of the rest. Nothing is
/// changed unless all of it can be read. `runas` hands the work to the `unzip` program.
#[function("archive.unzip", example = "/tmp/site.zip /srv")]
fn unzip(
    job: &Job,
    zip_file: String,
    dest: String,
    excludes: Option<Value>,
    options: Option<String>,
    #[flatten] caller: Caller,
    #[default(false)] trim_output: Trim,
    password: Option<String>,
    #[default(true)] extract_perms: bool,
) -> Result<Vec<String>> {
    if options.is_some_and(|options| !options.is_empty()) {
        tracing::warn!("archive.unzip takes no 'options': use archive.cmd_unzip");
    }
    let (archive, target) =
        (PathBuf::from(caller.render(job, &zip_file)?), PathBuf::from(caller.render(job, &dest)?));
    let (excludes, password) = (comma_separated(&excludes.unwrap_or_default()), password.as_deref());
    programs::check_members(Format::Zip, &archive, &target)?;
    let members = if caller.runas.is_some() {
        caller.checked(
            job,
            programs::unzip_line(&archive, &target, &["-o".to_owned()], password, &excludes),
            None,
        )?;
        zip::members(&archive)?.into_iter().filter(|member| !excludes.contains(&member.shown())).collect()
    } else {
        tree::make_folders(job, &target, &Permissions::default())?;
        let mut stage = Stage::new(&target)?;
        let members = Unzip { password, excludes: &excludes, keeps_modes: extract_perms }
            .unpack(&archive, &mut stage)?;
        stage.commit(if extract_perms { &members } else { &[] })?;
        members
    };
    Ok(trim_output.with_notice(members.iter().map(Member::shown).collect()))
}
