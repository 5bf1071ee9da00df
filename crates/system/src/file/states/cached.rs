//! `file.cached` and `file.not_cached`.

use std::path::{Path, PathBuf};

use brine_config::opt;
use brine_job::{Job, Parameters, state};
use brine_os::digest::Algorithm;
use brine_state::{Context, Plan, Report, State};
use brine_value::{Args, Error, Result, Value, dict};

use crate::arguments::changed;
use crate::file::path::{self, At};
use crate::source::checksum::{Checksum, Verification};
use crate::source::{Place, Source};

/// How a source is checked on its way into the cache.
#[derive(Parameters)]
pub struct Caching {
    source_hash: Option<Value>,
    #[default(false)]
    pub skip_verify: bool,
    #[default(false)]
    use_etag: bool,
    #[flatten]
    pub verification: Verification,
}

/// Where a source is in the minion's cache, if it is.
pub fn cached_copy(job: &Job, source: &Source) -> Result<Option<PathBuf>> {
    let found = job.call("cp.is_cached", Args::new([source.url.as_str(), source.env.as_str()]))?;
    found.is_truthy().then(|| found.to()).transpose()
}

impl Caching {
    pub fn has_hash(&self) -> bool {
        self.source_hash.as_ref().is_some_and(Value::is_truthy)
    }

    /// `paired` is the hash that came with the source in a list of them.
    pub fn checksum(&self, job: &Job, source: &Source, paired: Option<&Value>) -> Result<Option<Checksum>> {
        let hash = paired.or(self.source_hash.as_ref()).filter(|hash| hash.is_truthy());
        hash.map(|hash| self.verification.resolve(job, &hash.to_string(), "", &source.url, &source.env))
            .transpose()
    }

    fn check_verifiable(&self, source: &Source, checksum: Option<&Checksum>) -> Result<()> {
        if checksum.is_some() || self.skip_verify || self.use_etag || !matches!(source.place, Place::Web) {
            return Ok(());
        }
        Err(Error::invocation(format!(
            "Unable to verify upstream hash of source file {}, please set source_hash or set skip_verify or use_etag to True",
            source.shown()
        )))
    }

    /// Brings the cached copy up to date, and returns it with the `hash` change that this was.
    pub fn fetch(
        &self,
        job: &Job,
        source: &Source,
        checksum: Option<&Checksum>,
    ) -> Result<(PathBuf, Report)> {
        self.check_verifiable(source, checksum)?;
        let algorithm = match checksum {
            Some(checksum) => checksum.algorithm,
            None => Algorithm::new(&job.options().get(opt::HASH_TYPE))?,
        };
        let old = cached_copy(job, source)?.map(|path| algorithm.hex_of_file(path)).transpose()?;
        let arguments = Args::new([source.url.as_str(), source.env.as_str()])
            .with("source_hash", checksum.map(|checksum| &checksum.digest))
            .with("verify_ssl", self.verification.verify_ssl)
            .with("use_etag", self.use_etag);
        let failure = format!("Failed to cache {}", source.shown());
        let path = job.call("cp.cache_file", arguments).map_err(|error| error.context(&failure))?;
        if !path.is_truthy() {
            return Err(Error::execution(format!("{failure}, check minion log for more information")));
        }
        let path: PathBuf = path.to()?;
        let (new, shown) = (algorithm.hex_of_file(&path)?, path.display());
        let report = match checksum.filter(|_| !self.skip_verify).map(|checksum| &checksum.digest) {
            None => Report::success(format!("File is cached to {shown}")),
            Some(wanted) if *wanted == new => {
                Report::success(format!("File is already cached to {shown} with hash {new}"))
            }
            Some(wanted) => Report::failure(format!(
                "File is cached to {shown}, but the hash ({new}) does not match the specified hash ({wanted})"
            )),
        };
        if old.as_ref() != Some(&new) {
            report.changes.insert("hash", dict! { "old" => old, "new" => new });
        }
        Ok((path, report))
    }
}

/// Makes sure that the file at a URL is in the minion's cache, with the hash in `source_hash`. A
/// local file is only checked.
#[state("file.cached")]
struct Cached {
    name: String,
    #[flatten]
    caching: Caching,
}

impl State for Cached {
    /// With whether a cached copy has the hash, if there is one to compare.
    type Seen = (Self::Step, Option<Option<bool>>);
    type Step = (Source, Option<Checksum>);

    fn observe(&self, cx: &Context) -> Result<Self::Seen> {
        let source = Source::new(&self.name, cx.saltenv())?;
        let checksum = self.caching.checksum(cx.job(), &source, None)?;
        self.caching.check_verifiable(&source, checksum.as_ref())?;
        let copy = cached_copy(cx.job(), &source)?;
        let is_current = copy.map(|copy| checksum.as_ref().map(|checksum| checksum.matches(&copy)));
        Ok(((source, checksum), is_current))
    }

    fn plan(&self, (step, is_current): Self::Seen) -> Result<Plan<Self::Step>> {
        let verdict = match is_current {
            None => "File will be cached",
            Some(None) => "No hash found. File will be cached",
            Some(Some(true)) => "File already cached",
            Some(Some(false)) => "Hashes don't match.\nFile will be cached",
        };
        let preview = Report::pending(format!("{verdict}: {}", step.0.shown()));
        Ok(Plan { steps: vec![step], preview, report: Report::success("") })
    }

    fn apply(&self, (source, checksum): Self::Step, cx: &Context, report: &mut Report) -> Result<()> {
        *report = match &source.place {
            Place::Local(path) => {
                check_local(&path::resolve(path), checksum.filter(|_| !self.caching.skip_verify))?
            }
            _ => self.caching.fetch(cx.job(), &source, checksum.as_ref())?.1,
        };
        Ok(())
    }
}

fn check_local(path: &Path, checksum: Option<Checksum>) -> Result<Report> {
    if !path.exists() {
        return Ok(Report::failure(format!("File {} is not present on the minion", path.display())));
    }
    let present = format!("File {} is present on the minion", path.display());
    let Some(Checksum { algorithm, digest }) = checksum else { return Ok(Report::success(present)) };
    let actual = algorithm.hex_of_file(path)?;
    Ok(match actual == digest {
        true => Report::success(format!("{present} and has hash {actual}")),
        false => Report::failure(format!(
            "{present}, but the hash ({actual}) does not match the specified hash ({digest})"
        )),
    })
}

/// Removes the file at a URL from the minion's cache. A local file is left alone.
#[state("file.not_cached")]
struct NotCached {
    name: String,
}

impl State for NotCached {
    /// The copy, or why there is none.
    type Seen = Result<PathBuf, String>;
    type Step = PathBuf;

    fn observe(&self, cx: &Context) -> Result<Self::Seen> {
        let source = Source::new(&self.name, cx.saltenv())?;
        Ok(match &source.place {
            Place::Local(path) => {
                Err(format!("File {} is a local path, no action taken", path::resolve(path).display()))
            }
            _ => cached_copy(cx.job(), &source)?.ok_or_else(|| format!("{} is not cached", source.shown())),
        })
    }

    fn plan(&self, seen: Self::Seen) -> Result<Plan<PathBuf>> {
        Ok(match seen {
            Err(comment) => Plan::settled(Report::success(comment)),
            Ok(copy) => Plan {
                preview: changed(None, format!("{} would be deleted", copy.display()), "deleted", true),
                report: Report::success(format!("{} was deleted", copy.display())),
                steps: vec![copy],
            },
        })
    }

    fn apply(&self, copy: PathBuf, _: &Context, report: &mut Report) -> Result<()> {
        let removed = std::fs::remove_file(&copy).at(&copy);
        removed.map_err(|error| error.context(format_args!("Failed to delete {}", copy.display())))?;
        report.changes.insert("deleted", true);
        Ok(())
    }
}
