//! `archive.extracted`: its arguments, and getting the archive.

mod options;
mod record;
mod survey;
mod unpack;

use std::path::{Path, PathBuf};

use brine_job::{Job, state};
use brine_state::{Context, Plan, Report, State};
use brine_value::{Dict, Error, Result, Value};

use self::options::Options;
use self::survey::Survey;
use super::programs::Trim;
use super::{Format, rar};
use crate::arguments::warn_of_unused;
use crate::file::path::{self, At};
use crate::file::permissions::Permissions;
use crate::file::states::cached::Caching;
use crate::source::checksum::Checksum;
use crate::source::{Place, Source};

/// Unpacks a tar, zip or rar file into the folder `name`, if any of its members is missing there.
///
/// `source` is a path, a `salt://` URL, or a web address with `source_hash`. `if_missing` names a
/// path whose presence ends the state; `overwrite` always unpacks, and `source_hash_update` does
/// when the archive has changed. `options` go to the `tar` or `unzip` program. `clean` first removes
/// the archive's top folders and files, `clean_parent` all that is in `name`, and `force` paths of
/// the wrong kind. `user` and `group` are enforced on what it holds, or on `enforce_ownership_on`.
/// Unless `enforce_toplevel` is false, the archive must have one folder at its top.
#[state("archive.extracted")]
struct Extracted {
    name: String,
    source: Value,
    #[flatten]
    caching: Caching,
    #[default(false)]
    source_hash_update: bool,
    #[default(false)]
    skip_files_list_verify: bool,
    password: Option<String>,
    #[default("")]
    options: Options,
    list_options: Option<String>,
    #[default(false)]
    force: bool,
    #[default(false)]
    overwrite: bool,
    #[default(false)]
    clean: bool,
    #[default(false)]
    clean_parent: bool,
    user: Option<Value>,
    group: Option<Value>,
    if_missing: Option<PathBuf>,
    #[default(false)]
    trim_output: Trim,
    use_cmd_unzip: Option<bool>,
    #[default(true)]
    extract_perms: bool,
    #[default(true)]
    enforce_toplevel: bool,
    enforce_ownership_on: Option<PathBuf>,
    archive_format: Option<String>,
    signature: Option<Value>,
    keep_source: Option<bool>,
    keep: Option<bool>,
    /// Names in a zip or rar file to leave out.
    excludes: Option<Value>,
    #[kwargs]
    other: Dict,
}

/// The source that will be used.
struct Chosen {
    source: Source,
    format: Format,
    checksum: Option<Checksum>,
    owners: Permissions,
}

enum Seen {
    IfMissingExists(PathBuf),
    /// By its hash, it is the one that was last unpacked.
    Unchanged(Chosen),
    Remote(Chosen),
    Local(Box<Survey>),
}

enum Step {
    /// Opaque, since a dry run downloads nothing.
    FetchAndUnpack(Chosen),
    Unpack(Box<Survey>),
}

impl State for Extracted {
    type Seen = Seen;
    type Step = Step;

    fn observe(&self, cx: &Context) -> Result<Seen> {
        warn_of_unused("archive.extracted", &self.other);
        self.check_paths()?;
        if let Some(path) = self.if_missing.as_ref().filter(|path| path.exists()) {
            return Ok(Seen::IfMissingExists(path.clone()));
        }
        let chosen = self.choose(cx)?;
        if self.skip_files_list_verify
            && let Some(checksum) = &chosen.checksum
            && record::read(cx.job(), &chosen.source).as_ref() == Some(checksum)
        {
            return Ok(Seen::Unchanged(chosen));
        }
        match &chosen.source.place {
            Place::Local(path) => Ok(Seen::Local(Box::new(self.survey(cx.job(), path.clone(), chosen)?))),
            _ => Ok(Seen::Remote(chosen)),
        }
    }

    fn plan(&self, seen: Seen) -> Result<Plan<Step>> {
        let mut plan = match seen {
            Seen::IfMissingExists(path) => {
                return Ok(Plan::settled(Report::success(format!("Path {} exists", path.display()))));
            }
            Seen::Unchanged(Chosen { source, .. }) => {
                let comment = format!(
                    "Archive {} existing source sum is the same as the expected one and skip_files_list_verify \
                     argument was set to True. Extraction is not needed",
                    source.shown()
                );
                Plan::settled(Report::success(comment))
            }
            Seen::Remote(chosen) => {
                let preview = Report::pending(format!(
                    "Archive {} would be cached (if necessary) and checked to discover if extraction is needed",
                    chosen.source.shown()
                ));
                Plan { steps: vec![Step::FetchAndUnpack(chosen)], preview, report: Report::success("") }
            }
            Seen::Local(survey) => Plan {
                preview: self.preview(&survey),
                steps: vec![Step::Unpack(survey)],
                report: Report::success(""),
            },
        };
        for warning in self.warnings() {
            plan.preview.warn(warning);
            plan.report.warn(warning);
        }
        Ok(plan)
    }

    fn apply(&self, step: Step, cx: &Context, report: &mut Report) -> Result<()> {
        let (job, chosen) = match step {
            Step::Unpack(survey) => return self.carry_out(cx, &survey, report),
            Step::FetchAndUnpack(chosen) => (cx.job(), chosen),
        };
        let fetched = self.caching.fetch(job, &chosen.source, chosen.checksum.as_ref());
        let (archive, cached) =
            fetched.unwrap_or_else(|error| (PathBuf::new(), Report::failure(error.message)));
        if cached.result == Some(false) {
            cached.extra.insert("name", chosen.source.shown());
            *report = cached;
            return Ok(());
        }
        self.carry_out(cx, &self.survey(job, archive.clone(), chosen)?, report)?;
        if self.keep_source.or(self.keep) == Some(false)
            && let Err(error) = std::fs::remove_file(&archive).at(&archive)
        {
            report.warn(error.message);
        }
        Ok(())
    }
}

impl Extracted {
    /// The name as comments have it, with one slash at its end.
    fn folder(&self) -> String {
        format!("{}/", self.name.trim_end_matches('/'))
    }

    fn target(&self) -> &Path {
        Path::new(&self.name)
    }

    fn password(&self) -> Option<&str> {
        self.password.as_deref().filter(|password| !password.is_empty())
    }

    fn check_paths(&self) -> Result<()> {
        let is_relative = |path: &Option<PathBuf>| path.as_ref().is_some_and(|path| path.is_relative());
        let is_outside = |path: &PathBuf| !path::normalize(path).starts_with(path::normalize(self.target()));
        let bare = self.name.trim_end_matches('/');
        Err(Error::invocation(if self.skip_files_list_verify && self.caching.skip_verify {
            "Only one of \"skip_files_list_verify\" and \"skip_verify\" can be set to True".to_owned()
        } else if self.target().is_relative() {
            format!("{} is not an absolute path", self.name)
        } else if Path::new(bare).is_file() {
            format!("{bare} exists and is not a directory")
        } else if is_relative(&self.if_missing) {
            "Value for 'if_missing' is not an absolute path".to_owned()
        } else if is_relative(&self.enforce_ownership_on) {
            "Value for 'enforce_ownership_on' is not an absolute path".to_owned()
        } else if self.enforce_ownership_on.as_ref().is_some_and(is_outside) {
            format!("Value for 'enforce_ownership_on' must be within {}", self.folder())
        } else {
            return Ok(());
        }))
    }

    fn choose(&self, cx: &Context) -> Result<Chosen> {
        let owners = Permissions::new(cx.job(), self.user.as_ref(), self.group.as_ref(), None);
        match owners.unknown() {
            [Some(user), _] => return Err(Error::execution(format!("User {user} does not exist"))),
            [_, Some(group)] => return Err(Error::execution(format!("Group {group} does not exist"))),
            [None, None] => {}
        }
        let (mut source, paired) = self.first_source(cx)?;
        let format = self.format(&source.url);
        if let Place::Local(given) = &source.place {
            let path = path::resolve(Path::new(&brine_os::accounts::expand_user(&given.to_string_lossy())));
            if !path.is_file() {
                return Err(Error::execution(format!("Source file '{}' does not exist", path.display())));
            }
            (source.url, source.place) = (path.display().to_string(), Place::Local(path));
        }
        let format = format?;
        self.check_options(format)?;
        Ok(Chosen {
            checksum: self.caching.checksum(cx.job(), &source, paired.as_ref())?,
            source,
            format,
            owners,
        })
    }

    fn first_source(&self, cx: &Context) -> Result<(Source, Option<Value>)> {
        match self.source.as_sequence() {
            Some(candidates) => Source::first_of(cx.job(), &candidates, cx.saltenv()),
            None if self.source.is_truthy() => {
                Ok((Source::new(&self.source.to_string(), cx.saltenv())?, None))
            }
            None => Err(Error::invocation(format!("Invalid source \"{}\"", self.source))),
        }
    }

    fn format(&self, url: &str) -> Result<Format> {
        match self.archive_format.as_deref().filter(|format| !format.is_empty()) {
            Some(name) => Format::named(name).ok_or_else(|| {
                Error::invocation(format!(
                    "Invalid archive_format '{}'. Either set it to a supported value (tar, rar, zip) or remove this \
                     argument and the archive format will be guessed based on file extension.",
                    name.to_lowercase()
                ))
            }),
            None => Format::guess(url).ok_or_else(|| {
                Error::invocation(
                    "Could not guess archive_format from the value of the 'source' argument. Please set this \
                     archive_format to one of the following: tar, rar, zip",
                )
            }),
        }
    }

    fn check_options(&self, format: Format) -> Result<()> {
        Err(Error::invocation(match format {
            Format::Zip if self.options.is_given() && self.use_cmd_unzip == Some(false) => {
                "'use_cmd_unzip' cannot be set to False if CLI options are being specified (via the 'options' \
                 argument). Either remove 'use_cmd_unzip', or set it to True."
            }
            Format::Tar | Format::Rar if self.password().is_some() => {
                "The 'password' argument is only supported for zip archives"
            }
            Format::Tar if self.excludes.is_some() => {
                "'excludes' is not for tar archives: use --exclude in 'options'"
            }
            Format::Rar if self.options.is_given() => {
                "The 'options' argument is only compatible with the following archive formats: tar, zip"
            }
            Format::Rar => return rar::program().map(drop),
            _ => return Ok(()),
        }))
    }

    fn uses_unzip(&self) -> bool {
        self.use_cmd_unzip.unwrap_or(self.options.is_given())
    }

    fn warnings(&self) -> impl Iterator<Item = &'static str> {
        let all = [
            (
                self.keep_source.is_some() && self.keep.is_some(),
                "Both 'keep_source' and 'keep' were used. Since these both do the same thing, 'keep' was ignored.",
            ),
            (
                self.source_hash_update && !self.caching.has_hash(),
                "The 'source_hash_update' argument is ignored when 'source_hash' is not also specified.",
            ),
            (
                self.password().is_some() && self.uses_unzip(),
                "Using a password in combination with setting 'use_cmd_unzip' to True is considered insecure. It is \
                 recommended to remove the 'use_cmd_unzip' argument (or set it to False) and allow Salt to extract \
                 the archive using Python's built-in ZIP file support.",
            ),
        ];
        all.into_iter().filter_map(|(applies, warning)| applies.then_some(warning))
    }

    fn check_signature(&self, job: &Job, archive: &Path, source: &Source) -> Result<()> {
        let Some(signature) = self.signature.as_ref().filter(|signature| signature.is_truthy()) else {
            return Ok(());
        };
        let verification = &self.caching.verification;
        let verified =
            verification.trust.verify(job, archive, signature, &source.env, verification.verify_ssl);
        verified.map_err(|error| error.context("Failed verifying the source file's signature"))
    }
}
