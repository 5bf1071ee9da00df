//! Functions that say what managing a file would change.

use brine_config::SaltEnv;
use brine_job::{Job, Parameters, function};
use brine_value::{Dict, Result, Value, dict};

use super::{Label, Meta, Recipe, checksum_in, given_contents, obtain};
use crate::file::content::Content;
use crate::file::diff::{Difference, Ignored};
use crate::file::path::UserPath;
use crate::file::permissions::{self, Mode};
use crate::source::Source;
use crate::source::checksum::Verification;

#[derive(Parameters)]
struct Comparison {
    #[flatten]
    label: Label,
    #[default(true)]
    verify_ssl: bool,
    #[default(false)]
    follow_symlinks: bool,
    #[flatten]
    ignored: Ignored,
    #[default(false)]
    new_file_diff: bool,
}

impl Comparison {
    /// The changes, and whether those of the contents count.
    fn changes(&self, job: &Job, name: &UserPath, new: Option<Content>, meta: &Meta) -> Result<(bool, Dict)> {
        let there = permissions::metadata(name, self.follow_symlinks).ok();
        if there.is_none() && !self.new_file_diff {
            return Ok((true, dict! { "newfile" => name }));
        }
        let (changes, mut counts) = (Dict::new(), false);
        if let Some(new) = new
            && !(name.exists() && new.is_in(name)?)
        {
            let old =
                if name.exists() { Content::File(name.to_path_buf()) } else { Content::Bytes(Vec::new()) };
            let difference = Difference::between(&old, &new, ["", ""])?;
            counts = !self.ignored.covers(&difference);
            let is_hidden = job.options().get(brine_config::opt::OBFUSCATE_TEMPLATES);
            changes.insert(
                "diff",
                if is_hidden { "<Obfuscated Template>".into() } else { difference.into_text() },
            );
        }
        let Some(there) = there else { return Ok((counts, changes)) };
        meta.permissions(job)?.drift(&there).record(&changes);
        // Salt takes an empty name for another account.
        for (key, owner) in [("user", &meta.user), ("group", &meta.group)] {
            if *owner == "" {
                changes.insert(key, owner);
            }
        }
        meta.flags(name)?.into_iter().for_each(|flags| drop(changes.insert("attrs", flags.new)));
        self.label
            .drift(name)?
            .into_iter()
            .for_each(|drift| drop(changes.insert("selinux", drift.changes())));
        Ok((counts, changes))
    }

    fn answer(&self, (counts, changes): (bool, Dict)) -> Value {
        if self.ignored.is_in_use() { Value::tuple([counts.into(), changes.into()]) } else { changes.into() }
    }
}

/// Returns how a file differs from the local file `sfn`, from `source` or from `contents`, and from
/// this owner and mode.
#[function("file.check_file_meta", example = "/etc/motd /tmp/motd None '{}' root root 644 None base")]
fn check_file_meta(
    job: &Job,
    name: UserPath,
    sfn: UserPath,
    source: Option<String>,
    source_sum: Value,
    #[flatten] meta: Meta,
    saltenv: SaltEnv,
    contents: Option<Value>,
    #[flatten] comparison: Comparison,
) -> Result<Value> {
    let unmet = checksum_in(&source_sum).filter(|checksum| !checksum.matches(&name));
    let new = match (contents, unmet, source.filter(|url| !url.is_empty())) {
        (Some(contents), ..) => Some(given_contents(&contents)),
        (None, Some(_), _) if !sfn.as_str().is_empty() => Some(Content::File(sfn.to_path_buf())),
        (None, Some(checksum), Some(url)) => {
            let source = Source::new(&url, &saltenv)?;
            Some(Content::File(obtain(job, &source, Some(&checksum), comparison.verify_ssl, false)?))
        }
        _ => None,
    };
    comparison.changes(job, &name, new, &meta).map(|changes| comparison.answer(changes))
}

#[derive(Parameters)]
struct Wanted {
    name: UserPath,
    source: Value,
    source_hash: Value,
    source_hash_name: Value,
    #[flatten]
    meta: Meta,
    template: Value,
    context: Value,
    defaults: Value,
    saltenv: SaltEnv,
    contents: Option<Value>,
    #[default(false)]
    skip_verify: bool,
    #[default(false)]
    keep_mode: bool,
    #[flatten]
    comparison: Comparison,
    #[kwargs]
    other: Dict,
}

impl Wanted {
    /// Fails the call if the hash cannot be had; any later problem is the answer.
    fn changes(mut self, job: &Job) -> Result<Result<(Comparison, (bool, Dict))>> {
        let mut new = self.contents.as_ref().map(given_contents);
        if new.is_none() && self.source.is_truthy() {
            let (source, paired) = match self.source.as_sequence() {
                Some(candidates) => Source::first_of(job, &candidates, &self.saltenv)?,
                None => (Source::new(&self.source.to_string(), &self.saltenv)?, None),
            };
            if self.keep_mode {
                self.meta.mode = source.mode(job)?.map(Mode::new).into();
            }
            let verification = Verification {
                source_hash_name: self.source_hash_name.to()?,
                verify_ssl: self.comparison.verify_ssl,
                ..Verification::default()
            };
            let recipe = Recipe {
                name: &self.name,
                source,
                source_hash: paired.as_ref().unwrap_or(&self.source_hash),
                template: &self.template,
                layers: [self.defaults.as_dict(), self.context.as_dict(), Some(&self.other)],
                meta: &self.meta,
                verification: &verification,
                skip_verify: self.skip_verify,
                use_etag: self.other.flag("use_etag"),
            };
            match recipe.content(job, recipe.checksum(job)?.as_ref()) {
                Ok(content) => new = Some(content),
                Err(problem) => return Ok(Err(problem)),
            }
        }
        let changes = self.comparison.changes(job, &self.name, new, &self.meta)?;
        Ok(Ok((self.comparison, changes)))
    }
}

/// Returns the changes that managing a file would make, or `False` and the reason.
#[function(
    "file.check_managed_changes",
    example = "/etc/motd salt://motd '' None root root 644 None jinja '{}' '{}' base"
)]
fn check_managed_changes(job: &Job, #[flatten] wanted: Wanted) -> Result<Value> {
    Ok(match wanted.changes(job)? {
        Ok((comparison, changes)) => comparison.answer(changes),
        Err(problem) => Value::tuple([false.into(), problem.message.into()]),
    })
}

/// As `file.check_managed_changes`, but returns a state's result and comment.
#[function(
    "file.check_managed",
    example = "/etc/motd salt://motd '' None root root 644 None jinja '{}' '{}' base"
)]
fn check_managed(job: &Job, #[flatten] wanted: Wanted) -> Result<Value> {
    let name = wanted.name.clone();
    let (result, comment) = match wanted.changes(job)? {
        Err(problem) => (Some(false), problem.message),
        Ok((_, (_, changes))) if changes.is_empty() => {
            (Some(true), format!("The file {name} is in the correct state"))
        }
        Ok((_, (_, changes))) => {
            let lines: Vec<_> =
                changes.entries().iter().map(|(key, value)| format!("{key}: {value}\n")).collect();
            (None, format!("The following values are set to be changed:\n{}", lines.concat()))
        }
    };
    Ok(Value::tuple([result.into(), comment.into()]))
}
