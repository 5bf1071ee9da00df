//! The local copy of one remote.
//!
//! Readers go by the file `refs`, which is replaced only after a whole fetch has succeeded. So a
//! fetch that fails, even half way, changes nothing that is served.

use std::collections::{BTreeMap, HashMap};
use std::fs::{self, DirBuilder, File};
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use brine_config::{Options, opt};
use brine_os::atomic::{self, Attributes, Replacement};
use brine_os::digest::Algorithm;
use brine_os::process::{Command, Input, which};
use brine_value::{Error, Result};
use parking_lot::Mutex;

use super::fetch::{Origin, without_password};
use super::settings::{RefType, Settings};

/// How long one run of `git` may take.
const PATIENCE: Duration = Duration::from_secs(600);
/// A written file that nobody has asked for in this time is deleted.
const UNUSED: Duration = Duration::from_secs(24 * 3600);
/// When this many commit ids have been looked up, they are forgotten.
const MOST_COMMITS: usize = 1024;

/// The folder's name carries the version of its layout.
pub(super) fn home(options: &Options) -> PathBuf {
    options.get(opt::CACHEDIR).join("git.v1")
}

pub struct Mirror {
    pub(super) folder: PathBuf,
    pub interval: Duration,
    origin: Origin,
    /// With the inode and time of the file that they were read from.
    refs: Mutex<Option<(Stamp, Arc<Refs>)>>,
}

type Stamp = (u64, i64, i64);

pub struct Health {
    pub last_success: Option<SystemTime>,
    /// Why the last fetch failed, if it did.
    pub failure: Option<String>,
}

/// The id of the tree that each name stands for.
#[derive(Default)]
pub(super) struct Refs {
    pub branches: BTreeMap<String, String>,
    pub tags: BTreeMap<String, String>,
    commits: Mutex<HashMap<String, Option<String>>>,
}

impl Refs {
    fn parse(listing: &str) -> Self {
        let mut refs = Self::default();
        for (tree, name) in
            listing.lines().filter_map(|line| line.split_once(' ')).filter(|(tree, _)| is_id(tree))
        {
            if let Some(tag) = name.strip_prefix("refs/tags/") {
                refs.tags.insert(tag.into(), tree.into());
            } else if let Some(branch) = name.strip_prefix("refs/remotes/origin/") {
                refs.branches.insert(branch.into(), tree.into());
            }
        }
        refs
    }
}

/// Whether this could be an object's id, or the start of one.
pub(super) fn is_id(text: &str) -> bool {
    (4..=64).contains(&text.len()) && text.bytes().all(|byte| byte.is_ascii_hexdigit())
}

impl Mirror {
    pub(super) fn new(url: &str, settings: &Settings<'_>) -> Result<Self> {
        let origin = Origin::new(url, settings)?;
        let digest = Algorithm::Sha256.hex(origin.identity().as_bytes());
        Ok(Self {
            folder: home(settings.options).join(format!("{}-{}", settings.kind, &digest[..20])),
            interval: settings.get("update_interval")?,
            origin,
            refs: Mutex::default(),
        })
    }

    /// The URL, fit for a log.
    pub fn url(&self) -> String {
        without_password(&self.origin.url)
    }

    pub fn health(&self) -> Health {
        Health {
            last_success: fs::metadata(self.folder.join("fetched")).and_then(|file| file.modified()).ok(),
            failure: fs::read_to_string(self.folder.join("failure")).ok(),
        }
    }

    /// Fetches, and says whether a branch or a tag now has other contents.
    pub fn update(&self) -> Result<bool> {
        let _alone = self.lock()?;
        if self.folder.join("held").exists() {
            tracing::warn!("{} is not fetched until fileserver.clear_lock is run", self.url());
            return Ok(false);
        }
        self.update_alone()
    }

    /// Keeps the copy as it is, or lets it be fetched again. Says whether that is a change.
    pub fn hold(&self, is_held: bool) -> Result<bool> {
        let (_alone, mark) = (self.lock()?, self.folder.join("held"));
        if mark.exists() == is_held {
            return Ok(false);
        }
        let marked = if is_held { fs::write(&mark, "\n") } else { fs::remove_file(&mark) };
        marked.map(|()| true).map_err(|error| Error::io(&error, &mark))
    }

    /// The kernel lets go of it when its holder dies, so there is never a stale lock to clear.
    fn lock(&self) -> Result<File> {
        let made = DirBuilder::new().recursive(true).mode(0o700).create(&self.folder);
        let file = made.and_then(|()| File::create(self.folder.join("lock")));
        file.and_then(|file| file.lock().map(|()| file)).map_err(|error| Error::io(&error, &self.folder))
    }

    fn update_alone(&self) -> Result<bool> {
        let outcome = self.fetch().map_err(|error| error.context(format!("Could not fetch {}", self.url())));
        let failure = self.folder.join("failure");
        // These only inform, so a full disk is left for the fetch itself to report.
        match &outcome {
            Ok(_) => drop((fs::remove_file(failure), fs::write(self.folder.join("fetched"), "\n"))),
            Err(error) => drop(fs::write(failure, &error.message)),
        }
        outcome
    }

    fn fetch(&self) -> Result<bool> {
        let objects = self.folder.join("git");
        remove_stale_locks(&objects);
        if !self.folder.join("refs").exists() || !objects.join("HEAD").exists() {
            run(self.git()?.args(["init", "--quiet", "--bare", "--template="]))?;
        }
        run(self.origin.fetch(self.git()?, &self.folder)?)?;
        let listing = run(self.git()?.args(["for-each-ref", "--format=%(tree)%(*tree) %(refname)"]))?;
        if fs::read(self.folder.join("refs")).is_ok_and(|before| before == listing) {
            return Ok(false);
        }
        atomic::write(self.folder.join("refs"), listing, 0o600)?;
        self.tidy();
        Ok(true)
    }

    fn tidy(&self) {
        let packed = self.git().and_then(|git| run(git.args(["-c", "gc.autoDetach=false", "gc", "--auto"])));
        if let Err(error) = packed {
            tracing::warn!("Could not pack the copy of {}: {error}", self.url());
        }
        let written = fs::read_dir(self.folder.join("files")).into_iter().flatten().flatten();
        written
            .filter(|entry| age(&entry.path()) > UNUSED)
            .for_each(|entry| drop(fs::remove_dir_all(entry.path())));
    }

    /// Those of the last good fetch. If none was ever tried, this tries one or waits for it.
    pub(super) fn refs(&self) -> Result<Arc<Refs>> {
        let (path, failure) = (self.folder.join("refs"), || self.health().failure.map(Error::execution));
        if !path.exists() {
            failure().map_or(Ok(()), Err)?;
            let _alone = self.lock()?;
            if !path.exists() {
                failure()
                    .map_or_else(|| self.update_alone(), Err)
                    .inspect_err(|error| tracing::error!("{error}"))?;
            }
        }
        let seen = fs::metadata(&path).map_err(|error| Error::io(&error, &path))?;
        let (stamp, mut known) = ((seen.ino(), seen.mtime(), seen.mtime_nsec()), self.refs.lock());
        if let Some((_, refs)) = known.as_ref().filter(|(read_at, _)| *read_at == stamp) {
            return Ok(refs.clone());
        }
        let listing = fs::read(&path).map_err(|error| Error::io(&error, &path))?;
        Ok(known.insert((stamp, Arc::new(Refs::parse(&String::from_utf8_lossy(&listing))))).1.clone())
    }

    /// The id of the tree of a branch, tag or commit.
    pub(super) fn resolve(&self, refs: &Refs, name: &str, types: &[RefType]) -> Result<Option<String>> {
        for kind in types {
            let found = match kind {
                RefType::Branch => refs.branches.get(name).cloned(),
                RefType::Tag => refs.tags.get(name).cloned(),
                RefType::Sha if is_id(name) => self.tree_of_commit(refs, name)?,
                RefType::Sha => None,
            };
            if found.is_some() {
                return Ok(found);
            }
        }
        Ok(None)
    }

    fn tree_of_commit(&self, refs: &Refs, commit: &str) -> Result<Option<String>> {
        if let Some(known) = refs.commits.lock().get(commit) {
            return Ok(known.clone());
        }
        let asked = Input::Bytes(format!("{commit}^{{commit}}^{{tree}}\n").into());
        let answer = run(self.git()?.args(["cat-file", "--batch-check=%(objectname)"]).input(asked))?;
        let tree = Some(String::from_utf8_lossy(&answer).trim().to_owned()).filter(|tree| is_id(tree));
        let mut commits = refs.commits.lock();
        if commits.len() >= MOST_COMMITS {
            commits.clear();
        }
        commits.insert(commit.into(), tree.clone());
        Ok(tree)
    }

    /// A file that holds a blob. It is called `name`, since errors in it are shown with its path.
    pub(super) fn file(&self, blob: &str, name: &str) -> Result<PathBuf> {
        let folder = self.folder.join("files").join(blob);
        let path = folder.join(name);
        if path.exists() {
            if age(&folder) > UNUSED / 2 {
                let _ = File::open(&folder).and_then(|folder| folder.set_modified(SystemTime::now()));
            }
            return Ok(path);
        }
        let failed = |error| Error::io(&error, &path);
        fs::create_dir_all(&folder).map_err(failed)?;
        let file = Replacement::begin(&path)?;
        // Straight to disk, as it may be larger than any output that is kept in memory.
        let mut git = std::process::Command::new(program()?);
        git.env("GIT_DIR", self.folder.join("git")).args(["cat-file", "blob", blob]).stdin(Stdio::null());
        let output = git.stdout(file.file().try_clone().map_err(failed)?).output().map_err(failed)?;
        if !output.status.success() {
            return Err(complaint(&output.stderr).context(format!("Could not read {name} of {}", self.url())));
        }
        file.seal(Attributes { uid: None, gid: None, mode: Some(0o644) })?.commit()?;
        Ok(path)
    }

    pub(super) fn git(&self) -> Result<Command> {
        Ok(Command::new(program()?)
            .env("GIT_DIR", self.folder.join("git"))
            .env("LC_ALL", "C")
            .timeout(PATIENCE))
    }
}

fn program() -> Result<PathBuf> {
    which("git").ok_or_else(|| Error::execution("the git program is not installed"))
}

pub(super) fn run(git: Command) -> Result<Vec<u8>> {
    let output = git.run().map_err(|error| Error::io(&error, "git"))?;
    if output.timed_out || output.truncated {
        return Err(Error::limit(format!("git ran for over {} s or printed too much", PATIENCE.as_secs())));
    }
    if output.success() { Ok(output.stdout) } else { Err(complaint(&output.stderr)) }
}

fn complaint(stderr: &[u8]) -> Error {
    let said = without_password(&String::from_utf8_lossy(stderr));
    let line = said.split_whitespace().collect::<Vec<_>>().join(" ");
    Error::execution(line.chars().filter(|c| !c.is_control()).take(500).collect::<String>())
}

fn age(path: &Path) -> Duration {
    let modified = fs::symlink_metadata(path).and_then(|file| file.modified());
    modified.ok().and_then(|time| time.elapsed().ok()).unwrap_or_default()
}

/// A `git` that was killed leaves lock files, which would fail every later fetch.
fn remove_stale_locks(folder: &Path) {
    for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
        let path = entry.path();
        if entry.file_type().is_ok_and(|kind| kind.is_dir()) {
            if entry.file_name() != "objects" {
                remove_stale_locks(&path);
            }
        } else if path.extension().is_some_and(|end| end == "lock") && age(&path) > PATIENCE {
            let _ = fs::remove_file(path);
        }
    }
}
