//! What is in a git tree. Links are followed in this listing, so none can lead onto the host.

use std::collections::{BTreeMap, HashMap};
use std::sync::{Arc, LazyLock};

use brine_os::process::Input;
use brine_value::Result;
use parking_lot::Mutex;

use super::mirror::{Mirror, run};

/// When the remembered trees hold this many paths between them, they are forgotten.
const MOST_PATHS: usize = 500_000;
/// The most links that one path may pass through.
const MOST_LINKS: usize = 40;

pub(super) enum Node {
    Folder,
    File { blob: String, mode: u32 },
    Link(String),
}

pub(super) struct Tree(pub BTreeMap<String, Node>);

/// By id, which is a digest of the contents.
static TREES: LazyLock<Mutex<HashMap<String, Arc<Tree>>>> = LazyLock::new(Mutex::default);

impl Tree {
    pub fn load(mirror: &Mirror, id: &str) -> Result<Arc<Self>> {
        if let Some(known) = TREES.lock().get(id) {
            return Ok(known.clone());
        }
        let tree = Arc::new(Self::read(mirror, id)?);
        let mut trees = TREES.lock();
        if trees.values().map(|tree| tree.0.len() + 1).sum::<usize>() >= MOST_PATHS {
            trees.clear();
        }
        trees.insert(id.into(), tree.clone());
        Ok(tree)
    }

    fn read(mirror: &Mirror, id: &str) -> Result<Self> {
        let listing = run(mirror.git()?.args(["ls-tree", "-r", "-t", "-z", "--full-tree", id]))?;
        let (mut nodes, mut links) = (BTreeMap::new(), Vec::new());
        for (mode, object, path) in listing.split(|byte| *byte == 0).filter_map(entry) {
            match mode & libc::S_IFMT {
                libc::S_IFDIR => drop(nodes.insert(path.into(), Node::Folder)),
                libc::S_IFREG => drop(nodes.insert(path.into(), Node::File { blob: object.into(), mode })),
                libc::S_IFLNK => links.push((path, object)),
                // A submodule.
                _ => {}
            }
        }
        if !links.is_empty() {
            let asked: String = links.iter().map(|(_, blob)| format!("{blob}\n")).collect();
            let batch = mirror.git()?.args(["cat-file", "--batch=%(objectsize)"]);
            let targets = run(batch.input(Input::Bytes(asked.into())))?;
            let mut rest = &targets[..];
            for ((path, _), target) in links.into_iter().zip(std::iter::from_fn(|| next_blob(&mut rest))) {
                nodes.insert(path.into(), Node::Link(target));
            }
        }
        Ok(Self(nodes))
    }

    /// The path with no link in it that `path` leads to.
    pub fn follow(&self, path: &str) -> Option<String> {
        let (mut done, mut ahead, mut links) = (Vec::new(), path.rsplit('/').collect::<Vec<_>>(), 0);
        while let Some(part) = ahead.pop() {
            match part {
                "" | "." => {}
                ".." => drop(done.pop()?),
                _ => {
                    done.push(part);
                    if let Node::Link(target) = self.0.get(&done.join("/"))? {
                        links += 1;
                        if links > MOST_LINKS || target.starts_with('/') {
                            return None;
                        }
                        done.pop();
                        ahead.extend(target.rsplit('/'));
                    }
                }
            }
        }
        Some(done.join("/"))
    }
}

/// `MODE TYPE OBJECT\tPATH`.
fn entry(line: &[u8]) -> Option<(u32, &str, &str)> {
    let (facts, path) = std::str::from_utf8(line).ok()?.split_once('\t')?;
    let mut facts = facts.split(' ');
    let is_plain = path.split('/').all(|part| !matches!(part, "" | "." | ".."));
    Some((u32::from_str_radix(facts.next()?, 8).ok()?, facts.nth(1)?, path)).filter(|_| is_plain)
}

/// `SIZE\nCONTENTS\n`.
fn next_blob(rest: &mut &[u8]) -> Option<String> {
    let (size, after) = rest.split_at(rest.iter().position(|byte| *byte == b'\n')?);
    let (blob, after) = after[1..].split_at_checked(std::str::from_utf8(size).ok()?.parse().ok()?)?;
    *rest = after.get(1..)?;
    Some(String::from_utf8_lossy(blob).into_owned())
}
