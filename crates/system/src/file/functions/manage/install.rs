//! Functions that fetch a managed file and put it in place.

use std::io::Write;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use brine_config::SaltEnv;
use brine_job::{Job, Parameters, function};
use brine_os::accounts::{current_gid, current_uid};
use brine_os::atomic::{Attributes, Replacement};
use brine_os::digest::Algorithm;
use brine_text::codec;
use brine_value::{Dict, Error, Result, Value, dict};

use super::{Label, Meta, Recipe, check_digest, checksum_in, given_contents, obtain};
use crate::account::Database;
use crate::arguments::warn_of_unused;
use crate::file::content::Content;
use crate::file::diff::Ignored;
use crate::file::path::{self, At, UserPath};
use crate::file::permissions::{self, Mode};
use crate::file::{is_dry_run, tree, write};
use crate::source::Source;
use crate::source::checksum::{Checksum, Verification};
use crate::source::signature::Trust;

/// The caller's state result, or a new one, and its `changes`.
fn result_for(name: &UserPath, given: &Value) -> (Dict, Dict) {
    let fresh = || dict! { "name" => name, "changes" => Dict::new(), "comment" => "", "result" => true };
    let result = given.as_dict().filter(|given| !given.is_empty()).map_or_else(fresh, Dict::clone);
    let changes = result.get_dict("changes").unwrap_or_default();
    result.insert("changes", &changes);
    (result, changes)
}

fn enforce(job: &Job, path: &Path, meta: &Meta, label: &Label, follow: bool, changes: &Dict) -> Result<()> {
    let drift = meta.permissions(job)?.drift(&permissions::metadata(path, follow).at(path)?);
    let (relabel, flags) = (label.drift(path)?, meta.flags(path)?);
    if !is_dry_run(job) {
        drift.apply(path, follow)?;
        relabel.iter().try_for_each(|relabel| relabel.apply(path))?;
        flags.iter().try_for_each(|flags| flags.apply(path))?;
    }
    drift.record(changes);
    relabel.iter().for_each(|relabel| drop(changes.insert("selinux", relabel.changes())));
    flags.iter().for_each(|flags| drop(changes.insert("attrs", flags.changes())));
    Ok(())
}

/// Gives a file this owner and mode, and notes the changes in the state result `ret`. Returns that,
/// and what the file had before.
#[function("file.check_perms", example = "/etc/sudoers '{}' root root 400")]
fn check_perms(
    job: &Job,
    name: UserPath,
    ret: Value,
    #[flatten] meta: Meta,
    #[default(false)] follow_symlinks: bool,
    #[flatten] label: Label,
) -> Result<Value> {
    let old = crate::file::functions::inspect::look_at(&name, follow_symlinks)?;
    let (result, changes) = result_for(&name, &ret);
    if let Err(error) = enforce(job, &name, &meta, &label, follow_symlinks, &changes) {
        result.update(&dict! { "result" => false, "comment" => error.message });
    } else if is_dry_run(job) && !changes.is_empty() {
        result.insert("result", ());
    }
    let before = dict! {
        "luid" => old.uid(), "lgid" => old.gid(), "lmode" => Mode::of(&old),
        "luser" => Database::Users.name(old.uid()), "lgroup" => Database::Groups.name(old.gid()),
    };
    Ok(Value::tuple([result.into(), before.into()]))
}

/// Fetches and renders a source. Returns a local file with the outcome, its hash, and a complaint or
/// `''`. A rendered file is temporary, and is the caller's to remove.
#[function(
    "file.get_managed",
    example = "/etc/motd jinja salt://motd '' None root root 644 None base '{}' '{}'"
)]
fn get_managed(
    job: &Job,
    name: UserPath,
    template: Value,
    source: Option<String>,
    source_hash: Value,
    source_hash_name: Option<String>,
    #[flatten] meta: Meta,
    saltenv: SaltEnv,
    context: Value,
    defaults: Value,
    #[default(false)] skip_verify: bool,
    #[default(true)] verify_ssl: bool,
    #[default(false)] use_etag: bool,
    source_hash_sig: Option<Value>,
    #[flatten] trust: Trust,
    #[flatten] _ignored: Ignored,
    #[kwargs] kwargs: Dict,
) -> Result<Value> {
    let answer =
        |path: Value, sum: Dict, complaint: String| Ok(Value::tuple([path, sum.into(), complaint.into()]));
    let Some(url) = source.filter(|url| !url.is_empty()) else {
        return answer("".into(), Dict::new(), String::new());
    };
    let recipe = Recipe {
        name: &name,
        source: Source::new(&url, &saltenv)?,
        source_hash: &source_hash,
        template: &template,
        layers: [defaults.as_dict(), context.as_dict(), Some(&kwargs)],
        meta: &meta,
        verification: &Verification { source_hash_name, verify_ssl, source_hash_sig, trust },
        skip_verify,
        use_etag,
    };
    match recipe.checksum(job).and_then(|checksum| recipe.content(job, checksum.as_ref())).and_then(as_file) {
        Ok(path) => {
            let checksum =
                Checksum { algorithm: Algorithm::Sha256, digest: Algorithm::Sha256.hex_of_file(&path)? };
            answer(path.into(), checksum.into(), String::new())
        }
        Err(problem) => answer("".into(), Dict::new(), problem.message),
    }
}

fn as_file(content: Content) -> Result<PathBuf> {
    let bytes = match content {
        Content::File(path) => return Ok(path),
        Content::Bytes(bytes) => bytes,
    };
    let kept = tempfile::NamedTempFile::new().and_then(|mut file| {
        file.write_all(&bytes)?;
        Ok(file.keep()?.1)
    });
    kept.at(std::env::temp_dir())
}

#[derive(Parameters)]
struct Installation {
    name: UserPath,
    sfn: UserPath,
    ret: Value,
    source: Value,
    source_sum: Value,
    #[flatten]
    meta: Meta,
    saltenv: SaltEnv,
    backup: Value,
    #[default(false)]
    makedirs: bool,
    /// `sfn` is already rendered.
    _template: Option<Value>,
    #[default(true)]
    show_changes: bool,
    contents: Option<Value>,
    dir_mode: Option<Mode>,
    #[default(true)]
    follow_symlinks: bool,
    #[default(false)]
    skip_verify: bool,
    #[default(false)]
    keep_mode: bool,
    encoding: Option<String>,
    #[default("strict")]
    encoding_errors: String,
    #[flatten]
    label: Label,
    #[default(true)]
    verify_ssl: bool,
    #[default(false)]
    use_etag: bool,
    signature: Option<Value>,
    /// `source_sum` has already been checked against it.
    _source_hash_sig: Option<Value>,
    #[flatten]
    trust: Trust,
    #[flatten]
    ignored: Ignored,
    #[default(false)]
    new_file_diff: bool,
    #[kwargs]
    other: Dict,
}

impl Installation {
    fn content(&mut self, job: &Job) -> Result<Option<Content>> {
        match (&self.contents, &self.encoding) {
            (Some(Value::Str(text)), Some(encoding)) => {
                return codec::encode(text, encoding, &self.encoding_errors).map(Content::Bytes).map(Some);
            }
            (Some(contents), _) => return Ok(Some(given_contents(contents))),
            _ if !self.source.is_truthy() => return Ok(None),
            _ => {}
        }
        let (source, checksum) =
            (Source::new(&self.source.to_string(), &self.saltenv)?, checksum_in(&self.source_sum));
        if self.keep_mode {
            self.meta.mode = source.mode(job)?.map(Mode::new).into();
        }
        let path = match self.sfn.as_str() {
            "" => obtain(job, &source, checksum.as_ref(), self.verify_ssl, self.use_etag)?,
            given => given.into(),
        };
        checksum
            .filter(|_| !self.skip_verify)
            .map_or(Ok(()), |checksum| check_digest(&path, &self.name, &checksum))?;
        if let Some(signature) = self.signature.as_ref().filter(|signature| signature.is_truthy()) {
            self.trust.verify(job, &path, signature, &self.saltenv, self.verify_ssl)?;
        }
        Ok(Some(Content::File(path)))
    }

    /// Returns whether the change is all of a kind that is ignored.
    fn replace(&self, job: &Job, path: &Path, new: &Content, changes: &Dict) -> Result<bool> {
        let (wanted, old) = (self.meta.permissions(job)?, path.metadata().ok());
        wanted.check_accounts()?;
        let path_existed = old.is_some();
        let before = if path_existed { Content::File(path.to_owned()) } else { Content::Bytes(Vec::new()) };
        let (diff, is_negligible) = match old {
            None if !self.new_file_diff => ("New file".to_owned(), false),
            _ => self.ignored.describe(job, &before, new, self.show_changes)?,
        };
        let folder = path.parent().unwrap_or(Path::new("/"));
        if !self.makedirs && !folder.is_dir() {
            return Err(Error::execution("Parent directory not present"));
        }
        tree::make_folders(
            job,
            folder,
            &wanted.with_mode(self.dir_mode.or(wanted.mode.map(Mode::searchable))),
        )?;
        let mut replacement = Replacement::begin(path)?;
        new.write_to(&mut replacement)?;
        let mode = wanted.mode.or(old.is_none().then(|| Mode::for_new_file(job)));
        let sealed = replacement.seal(Attributes { mode: mode.map(Mode::bits), ..wanted.attributes() })?;
        write::back_up(job, path, self.backup.as_str().unwrap_or_default())?;
        sealed.commit()?;
        changes.insert("diff", diff);
        match old {
            Some(old) => wanted.drift(&old),
            None => wanted.with_mode(mode).differing(current_uid(), current_gid(), Some(Mode::new(0o600))),
        }
        .record(changes);
        Ok(is_negligible && path_existed)
    }
}

/// Puts the local file `sfn`, or else `source` or `contents`, at `name` with this owner and mode.
/// Returns the state result `ret` with what changed.
#[function("file.manage_file", example = "/etc/motd '' '{}' salt://motd '{}' root root 644 None base ''")]
fn manage_file(job: &Job, #[flatten] installation: Installation) -> Result<Dict> {
    let mut file = installation;
    warn_of_unused("file.manage_file", &file.other);
    let (new, (result, changes)) = (file.content(job)?, result_for(&file.name, &file.ret));
    let path = if file.follow_symlinks { path::resolve(&file.name) } else { file.name.to_path_buf() };
    let install = || {
        let wanted = match new {
            Some(new) if path.is_symlink() || !path.exists() || !new.is_in(&path)? => Some(new),
            None if !path.exists() => Some(Content::Bytes(Vec::new())),
            _ => None,
        };
        if let Some(wanted) = wanted
            && file.replace(job, &path, &wanted, &changes)?
        {
            result.insert("skip_req", true);
        }
        enforce(job, &path, &file.meta, &file.label, false, &changes)
    };
    result.update(&match install() {
        Err(error) => dict! { "result" => false, "comment" => error.message },
        Ok(()) if changes.is_empty() => {
            dict! { "comment" => format!("File {} is in the correct state", file.name) }
        }
        Ok(()) => dict! { "comment" => format!("File {} updated", file.name) },
    });
    Ok(result)
}
