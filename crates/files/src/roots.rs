//! Files served from local folders: `file_roots` and `pillar_roots`.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, File, Metadata};
use std::io::Read;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use brine_config::{Options, SaltEnv, opt};
use brine_os::digest::Algorithm;
use brine_text::fnmatch;
use brine_text::regex::{Flags, Regex};
use brine_value::{Dict, Error, Result};

use crate::walk::{Entry, Walk};
use crate::{FileHash, Files, hashes, normalize};

/// The largest file that is read into memory to be rendered.
pub const LARGEST_READ: u64 = 256 << 20;

/// The environment that stands for any other. In its folders, it is replaced by that one's name.
const ANY_ENV: &str = "__env__";

/// The folders of each environment, searched in order. It remembers no listing, so one value may
/// serve a daemon for life. No path leads out of a root, except through a link that is in it.
pub struct Roots {
    folders: Vec<(SaltEnv, Vec<String>)>,
    follow_links: bool,
    hide_links: bool,
    ignored_globs: Vec<String>,
    ignored_patterns: Vec<Regex>,
    hash_type: String,
}

impl Roots {
    /// `file_roots`, under the `fileserver_*` and `file_ignore_*` options.
    pub fn files(options: &Options) -> Result<Self> {
        let patterns = options.get(opt::FILE_IGNORE_REGEX);
        let patterns: Result<_> = patterns.iter().map(|pattern| Regex::new(pattern, Flags::NONE)).collect();
        Ok(Self {
            follow_links: options.get(opt::FILESERVER_FOLLOWSYMLINKS),
            hide_links: options.get(opt::FILESERVER_IGNORESYMLINKS),
            ignored_globs: options.get(opt::FILE_IGNORE_GLOB),
            ignored_patterns: patterns.map_err(|error| error.context("file_ignore_regex"))?,
            ..Self::new(&options.get(opt::FILE_ROOTS), options)
                .map_err(|error| error.context("file_roots"))?
        })
    }

    /// `pillar_roots`.
    pub fn pillar(options: &Options) -> Result<Self> {
        Self::new(&options.get(opt::PILLAR_ROOTS), options).map_err(|error| error.context("pillar_roots"))
    }

    /// Any `{environment: [folder]}`, with links followed and nothing hidden.
    pub fn new(roots: &Dict, options: &Options) -> Result<Self> {
        let mut folders = Vec::new();
        for (env, listed) in roots.entries().iter() {
            folders.push((env.to()?, listed.to::<Vec<String>>()?.into_iter().flat_map(expand).collect()));
        }
        Ok(Self::plain(folders, options.get(opt::HASH_TYPE)))
    }

    /// One folder, as the base environment.
    pub fn folder(folder: &Path) -> Self {
        let folders = vec![(SaltEnv::base(), vec![folder.to_string_lossy().into_owned()])];
        Self::plain(folders, Algorithm::Sha256.name().into())
    }

    fn plain(folders: Vec<(SaltEnv, Vec<String>)>, hash_type: String) -> Self {
        let (ignored_globs, ignored_patterns) = Default::default();
        Self { folders, follow_links: true, hide_links: false, ignored_globs, ignored_patterns, hash_type }
    }

    pub fn without_following_links(self) -> Self {
        Self { follow_links: false, ..self }
    }

    /// The environments in the order that they were configured, `__env__` among them.
    pub fn configured(&self) -> impl Iterator<Item = &SaltEnv> {
        self.folders.iter().map(|(env, _)| env)
    }

    /// An environment's folders, in the order that they are searched.
    pub fn folders(&self, env: &SaltEnv) -> Vec<PathBuf> {
        let named =
            |name: &str| self.folders.iter().find(|(env, _)| env.as_str() == name).map(|(_, all)| all);
        match (named(env), named(ANY_ENV)) {
            (Some(folders), _) => folders.iter().map(PathBuf::from).collect(),
            (None, Some(folders)) => {
                folders.iter().map(|folder| folder.replace(ANY_ENV, env).into()).collect()
            }
            (None, None) => Vec::new(),
        }
    }

    /// The regular file that `path` names, in the first root that has one.
    pub fn find(&self, env: &SaltEnv, path: &str) -> Option<(PathBuf, Metadata)> {
        let path = normalize(path.trim_start_matches('|'))?;
        self.folders(env).into_iter().find_map(|root| {
            let file = root.join(&path);
            let found = fs::metadata(&file).ok().filter(Metadata::is_file)?;
            let hidden = self.is_ignored(&root, &path) || !self.follow_links && !is_within(&root, &file);
            (!hidden).then_some((file, found))
        })
    }

    /// The rules see a file's path both below its root and whole.
    fn is_ignored(&self, root: &Path, path: &str) -> bool {
        let has_rules = !self.ignored_patterns.is_empty() || !self.ignored_globs.is_empty();
        has_rules && (self.matches_rule(path) || self.matches_rule(&root.join(path).to_string_lossy()))
    }

    fn matches_rule(&self, path: &str) -> bool {
        // A pattern that cannot be run to its end hides the file.
        self.ignored_patterns.iter().any(|pattern| !matches!(pattern.search(path), Ok(None)))
            || self.ignored_globs.iter().any(|glob| fnmatch::matches(path, glob))
    }

    fn visit(&self, env: &SaltEnv, prefix: &str, mut visit: impl FnMut(&Path, Entry<'_>)) {
        for root in &self.folders(env) {
            let walk = Walk { root, prefix: prefix.trim_matches('/'), follow_links: self.follow_links };
            walk.run(&mut |entry| {
                if !(entry.is_link && self.hide_links || self.is_ignored(root, entry.path)) {
                    visit(root, entry);
                }
            });
        }
    }

    fn paths(&self, env: &SaltEnv, prefix: &str, keep: impl Fn(&Path, &Entry<'_>) -> bool) -> Vec<String> {
        let mut paths = BTreeSet::new();
        self.visit(env, prefix, |root, entry| {
            paths.extend(keep(root, &entry).then(|| entry.path.to_owned()))
        });
        paths.into_iter().collect()
    }
}

impl Files for Roots {
    fn environments(&self) -> Result<Vec<SaltEnv>> {
        Ok(self.configured().cloned().collect::<BTreeSet<_>>().into_iter().collect())
    }

    fn list(&self, env: &SaltEnv, prefix: &str) -> Result<Vec<String>> {
        Ok(self.paths(env, prefix, |_, entry| !entry.is_dir))
    }

    fn list_dirs(&self, env: &SaltEnv, prefix: &str) -> Result<Vec<String>> {
        Ok(self.paths(env, prefix, |_, entry| entry.is_dir))
    }

    fn list_empty_dirs(&self, env: &SaltEnv, prefix: &str) -> Result<Vec<String>> {
        let is_empty = |folder: PathBuf| fs::read_dir(folder).is_ok_and(|mut inside| inside.next().is_none());
        Ok(self.paths(env, prefix, |root, entry| entry.is_dir && is_empty(root.join(entry.path))))
    }

    fn list_symlinks(&self, env: &SaltEnv, prefix: &str) -> Result<Vec<(String, String)>> {
        let mut links = BTreeMap::new();
        self.visit(env, prefix, |root, entry| {
            let link = root.join(entry.path);
            // A followed link that leaves the root is served as the file that it leads to.
            let leaves = || self.follow_links && link.exists() && !is_within(root, &link);
            if entry.is_link
                && !leaves()
                && let Ok(target) = fs::read_link(&link)
            {
                links.entry(entry.path.to_owned()).or_insert_with(|| target.to_string_lossy().into_owned());
            }
        });
        Ok(links.into_iter().collect())
    }

    fn hash(&self, env: &SaltEnv, path: &str) -> Result<Option<FileHash>> {
        let Some((file, seen)) = self.find(env, path) else { return Ok(None) };
        let algorithm = Algorithm::new(&self.hash_type)?;
        let digest = hashes::digest(&file, &seen, algorithm)?;
        Ok(Some(FileHash { algorithm: self.hash_type.clone(), digest }))
    }

    fn mode(&self, env: &SaltEnv, path: &str) -> Result<Option<u32>> {
        Ok(self.find(env, path).map(|(_, seen)| seen.mode()))
    }

    fn fetch(&self, env: &SaltEnv, path: &str) -> Result<Option<PathBuf>> {
        Ok(self.find(env, path).map(|(file, _)| file))
    }

    fn at_hand(&self, env: &SaltEnv, path: &str) -> Option<PathBuf> {
        self.find(env, path).map(|(file, _)| file)
    }

    fn read(&self, env: &SaltEnv, path: &str) -> Result<Option<Arc<[u8]>>> {
        self.find(env, path).map(|(file, _)| read_whole(&file).map(Arc::from)).transpose()
    }
}

/// A local file's contents, unless they are larger than [`LARGEST_READ`].
pub fn read_whole(path: &Path) -> Result<Vec<u8>> {
    read_at_most(path, LARGEST_READ)
}

/// A local file's contents, unless they are more than `most` bytes.
pub fn read_at_most(path: &Path, most: u64) -> Result<Vec<u8>> {
    let failed = |error| Error::io(&error, path);
    let file = File::open(path).map_err(failed)?;
    let size = file.metadata().map_err(failed)?.len();
    let too_large =
        || Error::limit(format!("{} is larger than the limit of {} MiB", path.display(), most >> 20));
    if size > most {
        return Err(too_large());
    }
    let mut contents = Vec::with_capacity(size as usize + 1);
    file.take(most + 1).read_to_end(&mut contents).map_err(failed)?;
    if contents.len() as u64 > most { Err(too_large()) } else { Ok(contents) }
}

fn is_within(root: &Path, file: &Path) -> bool {
    matches!((root.canonicalize(), file.canonicalize()), (Ok(root), Ok(file)) if file.starts_with(&root))
}

fn expand(folder: String) -> Vec<String> {
    let options = glob::MatchOptions { require_literal_leading_dot: true, ..glob::MatchOptions::new() };
    match folder.contains(['*', '?', '[']).then(|| glob::glob_with(&folder, options)) {
        Some(Ok(found)) => found.flatten().map(|path| path.to_string_lossy().into_owned()).collect(),
        _ => vec![folder],
    }
}
