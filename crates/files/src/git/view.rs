//! One environment, made of git trees that are searched in order.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::sync::Arc;

use brine_config::SaltEnv;
use brine_value::{Error, Result};

use super::mirror::Mirror;
use super::tree::{Node, Tree};
use crate::server::Found;
use crate::{FileHash, Files, normalize, read_whole};

/// The folder `root` of a tree, shown at `mountpoint`.
#[derive(Clone)]
pub(super) struct Layer {
    mirror: Arc<Mirror>,
    tree: Arc<Tree>,
    root: String,
    mountpoint: String,
}

impl Layer {
    /// `None` if the tree has no such folder.
    pub fn new(mirror: &Arc<Mirror>, tree: &str, root: &str, mountpoint: &str) -> Result<Option<Self>> {
        let tree = Tree::load(mirror, tree)?;
        let root = tree
            .follow(root)
            .filter(|root| root.is_empty() || matches!(tree.0.get(root), Some(Node::Folder)));
        let as_prefix = |folder: &str| if folder.is_empty() { String::new() } else { format!("{folder}/") };
        Ok(root.map(|root| Self {
            mirror: mirror.clone(),
            tree,
            root: as_prefix(&root),
            mountpoint: as_prefix(mountpoint),
        }))
    }

    /// Each path as it is served, the folders that lead to the mountpoint among them.
    fn nodes(&self) -> impl Iterator<Item = (String, &Node)> {
        let above =
            self.mountpoint.match_indices('/').map(|(end, _)| (self.mountpoint[..end].into(), &Node::Folder));
        let below = self.tree.0.range(self.root.clone()..).map_while(|(path, node)| {
            Some((format!("{}{}", self.mountpoint, path.strip_prefix(&self.root)?), node))
        });
        above.chain(below)
    }

    fn find(&self, path: &str) -> Option<Result<Found>> {
        let real = self.tree.follow(&format!("{}{}", self.root, path.strip_prefix(&self.mountpoint)?))?;
        let Node::File { blob, mode } = self.tree.0.get(&real)? else { return None };
        Some(self.mirror.file(blob, path.rsplit('/').next()?).and_then(|path| {
            let metadata = path.metadata().map_err(|error| Error::io(&error, &path))?;
            Ok(Found { path, metadata, mode: *mode, backend: "gitfs" })
        }))
    }
}

/// It keeps to the commits that it was made with, whatever is fetched meanwhile.
pub struct View {
    pub(super) env: SaltEnv,
    pub(super) layers: Vec<Layer>,
    pub(super) hash_type: String,
}

impl View {
    fn layers(&self, env: &SaltEnv) -> &[Layer] {
        if *env == self.env { &self.layers } else { &[] }
    }

    pub(crate) fn find(&self, env: &SaltEnv, path: &str) -> Result<Option<Found>> {
        let Some(path) = normalize(path.trim_start_matches('|')) else { return Ok(None) };
        self.layers(env).iter().find_map(|layer| layer.find(&path)).transpose()
    }

    fn nodes<'a>(&'a self, env: &SaltEnv, prefix: &'a str) -> impl Iterator<Item = (String, &'a Node)> {
        let prefix = prefix.trim_matches('/');
        self.layers(env).iter().flat_map(Layer::nodes).filter(move |(path, _)| path.starts_with(prefix))
    }

    fn paths(&self, env: &SaltEnv, prefix: &str, of_folders: bool) -> Vec<String> {
        let wanted = self.nodes(env, prefix).filter(|(_, node)| matches!(node, Node::Folder) == of_folders);
        wanted.map(|(path, _)| path).collect::<BTreeSet<_>>().into_iter().collect()
    }
}

impl Files for View {
    fn environments(&self) -> Result<Vec<SaltEnv>> {
        Ok(vec![self.env.clone()])
    }

    fn list(&self, env: &SaltEnv, prefix: &str) -> Result<Vec<String>> {
        Ok(self.paths(env, prefix, false))
    }

    fn list_dirs(&self, env: &SaltEnv, prefix: &str) -> Result<Vec<String>> {
        Ok(self.paths(env, prefix, true))
    }

    /// Git has no empty folders.
    fn list_empty_dirs(&self, _: &SaltEnv, _: &str) -> Result<Vec<String>> {
        Ok(Vec::new())
    }

    fn list_symlinks(&self, env: &SaltEnv, prefix: &str) -> Result<Vec<(String, String)>> {
        let mut links = BTreeMap::new();
        for (path, node) in self.nodes(env, prefix) {
            if let Node::Link(target) = node {
                links.entry(path).or_insert_with(|| target.clone());
            }
        }
        Ok(links.into_iter().collect())
    }

    fn hash(&self, env: &SaltEnv, path: &str) -> Result<Option<FileHash>> {
        self.find(env, path)?.map(|found| found.hash(&self.hash_type)).transpose()
    }

    fn mode(&self, env: &SaltEnv, path: &str) -> Result<Option<u32>> {
        Ok(self.find(env, path)?.map(|found| found.mode))
    }

    fn fetch(&self, env: &SaltEnv, path: &str) -> Result<Option<PathBuf>> {
        Ok(self.find(env, path)?.map(|found| found.path))
    }

    fn read(&self, env: &SaltEnv, path: &str) -> Result<Option<Arc<[u8]>>> {
        self.find(env, path)?.map(|found| read_whole(&found.path).map(Arc::from)).transpose()
    }
}
