//! What `file.recurse` takes from the file server. Paths are relative to the folder that is copied.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::path::{Path, PathBuf};

use brine_config::SaltEnv;
use brine_files::SaltUrl;
use brine_job::{Job, Parameters};
use brine_value::{Dict, Error, Result, Value};

use crate::file::path::normalize;
use crate::file::patterns::any_matches;

#[derive(Parameters)]
pub struct Selection {
    source: Vec<String>,
    include_pat: Option<Vec<String>>,
    exclude_pat: Option<Vec<String>>,
    maxdepth: Option<usize>,
    #[default(false)]
    include_empty: bool,
    #[default(false)]
    keep_symlinks: bool,
    #[default(false)]
    merge: bool,
}

#[derive(Default)]
pub struct Inventory {
    /// Each with its URL.
    pub files: BTreeMap<PathBuf, String>,
    /// Each with its target.
    pub links: BTreeMap<PathBuf, String>,
    /// Those whose owner and mode are enforced.
    pub folders: BTreeSet<PathBuf>,
    /// Also the folders that only lead to others.
    branches: HashSet<PathBuf>,
}

/// A folder on the file server.
struct Layer {
    env: SaltEnv,
    prefix: String,
    folders: BTreeSet<PathBuf>,
}

impl Layer {
    fn open(job: &Job, url: &str, env: &SaltEnv) -> Result<Option<Self>> {
        let invalid = || Error::invocation(format!("Invalid source '{url}' (must be a salt:// URI)"));
        let url = SaltUrl::parse(url)?.ok_or_else(invalid)?;
        let (env, root) = (url.env_or(env).clone(), url.path.trim_end_matches('/'));
        let listed = job.files().list_dirs(&env, root)?;
        if !root.is_empty() && !listed.iter().any(|folder| folder == root) {
            return Ok(None);
        }
        let prefix = if root.is_empty() { String::new() } else { format!("{root}/") };
        let mut layer = Self { env, prefix, folders: BTreeSet::new() };
        layer.folders = listed.iter().filter_map(|folder| layer.relative(folder)).collect();
        Ok(Some(layer))
    }

    /// `None` for what is not below this folder, whatever the server says.
    fn relative(&self, listed: &str) -> Option<PathBuf> {
        let below = brine_files::normalize(listed.strip_prefix(&self.prefix)?)?;
        (!below.is_empty()).then(|| below.into())
    }
}

impl Selection {
    /// That of another state of the run.
    pub fn declared_in(low: &Dict) -> Result<Self> {
        let given = |key: &str| -> Value { low.get(key).unwrap_or_default() };
        Ok(Self {
            source: given("source").to()?,
            include_pat: given("include_pat").to()?,
            exclude_pat: given("exclude_pat").to()?,
            maxdepth: given("maxdepth").to()?,
            include_empty: low.flag("include_empty"),
            keep_symlinks: low.flag("keep_symlinks"),
            merge: low.flag("merge"),
        })
    }

    pub fn excluded(&self) -> &[String] {
        self.exclude_pat.as_deref().unwrap_or_default()
    }

    fn admits(&self, path: &Path) -> Result<bool> {
        let (text, included) = (path.to_string_lossy(), self.include_pat.as_deref().unwrap_or_default());
        Ok(self.maxdepth.is_none_or(|most| text.matches('/').count() <= most)
            && (included.iter().all(String::is_empty) || any_matches(&text, included)?)
            && !any_matches(&text, self.excluded())?)
    }

    /// Where sources are merged, the first to have a path wins it.
    pub fn inventory(&self, job: &Job, env: &SaltEnv) -> Result<Inventory> {
        let layers: Vec<_> =
            self.source.iter().map(|url| Layer::open(job, url, env)).collect::<Result<_>>()?;
        if layers.iter().all(Option::is_none) {
            return Err(Error::execution("none of the specified sources were found"));
        }
        let mut inventory = Inventory::default();
        for layer in layers.iter().flatten().take(if self.merge { usize::MAX } else { 1 }) {
            self.add(job, layer, &mut inventory)?;
        }
        Ok(inventory)
    }

    fn add(&self, job: &Job, layer: &Layer, inventory: &mut Inventory) -> Result<()> {
        let Layer { env, prefix, .. } = layer;
        let links = if self.keep_symlinks { job.files().list_symlinks(env, prefix)? } else { Vec::new() };
        let links: BTreeMap<_, _> =
            links.into_iter().filter_map(|(link, target)| Some((layer.relative(&link)?, target))).collect();
        let is_linked = |path: &Path| path.ancestors().any(|above| links.contains_key(above));
        for (link, target) in &links {
            // An earlier source may have put a file where this one has a folder, or the reverse.
            let end = destination(link, target);
            let misleads = match layer.folders.contains(link) {
                true => inventory.files.contains_key(&end),
                false => inventory.folders.contains(&end),
            };
            if !misleads
                && !link.parent().is_some_and(is_linked)
                && inventory.has_room(link)
                && self.admits(link)?
            {
                inventory.links.insert(link.clone(), target.clone());
            }
        }
        for listed in job.files().list(env, prefix)? {
            let Some(path) = layer.relative(&listed).filter(|path| !is_linked(path)) else { continue };
            if inventory.has_room(&path) && self.admits(&path)? {
                inventory.add_folder(path.parent().unwrap_or(Path::new("")));
                inventory.files.insert(path, format!("salt://{listed}?saltenv={env}"));
            }
        }
        if !self.include_empty {
            inventory.drop_links_to_empty(&layer.folders);
            return Ok(());
        }
        // Salt reports the top folder a second time, under this name.
        if self.admits(Path::new("."))? {
            inventory.folders.insert(".".into());
        }
        for folder in layer.folders.iter().filter(|folder| !is_linked(folder)) {
            if inventory.has_room(folder) && self.admits(folder)? {
                inventory.add_folder(folder);
            }
        }
        Ok(())
    }
}

fn destination(link: &Path, target: &str) -> PathBuf {
    normalize(&link.with_file_name("").join(target))
}

impl Inventory {
    pub fn paths(&self) -> Vec<PathBuf> {
        self.files.keys().chain(self.links.keys()).chain(&self.folders).cloned().collect()
    }

    pub fn is_leaf(&self, path: &Path) -> bool {
        self.files.contains_key(path) || self.links.contains_key(path)
    }

    fn has_room(&self, path: &Path) -> bool {
        !self.branches.contains(path) && !path.ancestors().any(|above| self.is_leaf(above))
    }

    fn add_folder(&mut self, folder: &Path) {
        if self.folders.insert(folder.to_owned()) {
            self.branches.extend(folder.ancestors().map(Path::to_owned));
        }
    }

    /// A link to a folder that is not copied would be broken, and so would a link to that link.
    fn drop_links_to_empty(&mut self, on_server: &BTreeSet<PathBuf>) {
        loop {
            let dangles = |end: PathBuf| on_server.contains(&end) && self.has_room(&end);
            let broken = self.links.iter().filter(|(link, target)| dangles(destination(link, target)));
            let broken: HashSet<_> = broken.map(|(link, _)| link.clone()).collect();
            if broken.is_empty() {
                return;
            }
            self.links.retain(|link, _| !broken.contains(link));
        }
    }
}
