//! `file_tree`: folders under `hosts/ID` and `nodegroups/NAME` become keys, and files their values.

use std::fs;
use std::path::{Path, PathBuf};

use brine_config::{SaltEnv, opt};
use brine_files::{Roots, read_whole};
use brine_text::fnmatch;
use brine_value::{Args, Dict, Error, Result, Value, dict, merge};

use crate::{Document, Renderer};

/// Deeper folders are an error. It also ends a loop of links.
const DEEPEST: usize = 32;

pub(super) fn load(minion: &Renderer, roots: &Roots, args: Args) -> Result<Dict> {
    let optional = [
        "follow_dir_links",
        "debug",
        "keep_newline",
        "render_default",
        "renderer_blacklist",
        "renderer_whitelist",
        "template",
    ];
    let ([root], settings) = args.bind("file_tree", ["root_dir"], optional)?;
    let [follow_links, _debug, keep_newline, pipe, refused, allowed, template] =
        settings.map(Option::unwrap_or_default);
    let mut subject = minion.subject.clone();
    if template.is_truthy() {
        let rules = dict! { "renderer_blacklist" => refused, "renderer_whitelist" => allowed };
        subject.options = subject.options.with(&rules)?;
    }
    let tree = Tree {
        follow_links: follow_links.is_truthy(),
        keep_newline: match keep_newline {
            Value::Bool(keep) => Vec::from_iter(keep.then(|| "*".to_owned())),
            globs => globs.to()?,
        },
        renderer: template
            .is_truthy()
            .then(|| Renderer::new(subject, minion.files.clone(), minion.functions.clone())),
        pipe: pipe.to()?,
    };
    let (pillar, mut groups) = (Dict::new(), super::nodegroups(minion)?);
    groups.sort();
    for root in root_folders(minion, roots, root.to()?)? {
        let of_groups = groups.iter().map(|group| root.join("nodegroups").join(group));
        for folder in of_groups.chain([root.join("hosts").join(minion.subject.id.as_str())]) {
            if folder.is_dir() {
                merge::update(&pillar, &tree.folder(&folder, "", 0)?, false)?;
            }
        }
    }
    Ok(pillar)
}

/// A relative `root_dir` is looked for in each root of the pillar environment.
fn root_folders(minion: &Renderer, roots: &Roots, root: PathBuf) -> Result<Vec<PathBuf>> {
    match minion.options().get(opt::PILLARENV) {
        _ if root.is_dir() && root.is_absolute() => Ok(vec![root]),
        _ if root.is_absolute() => {
            Err(Error::execution(format!("root_dir {} does not exist or is not a directory", root.display())))
        }
        Some(env) => Ok(roots.folders(&env).iter().map(|folder| folder.join(&root)).collect()),
        None => {
            tracing::error!("file_tree: root_dir is relative but pillarenv is not set");
            Ok(Vec::new())
        }
    }
}

struct Tree {
    follow_links: bool,
    /// Globs for the files whose last newline stays.
    keep_newline: Vec<String>,
    /// Set if files are templates.
    renderer: Option<Renderer>,
    pipe: Option<String>,
}

impl Tree {
    fn folder(&self, folder: &Path, prefix: &str, depth: usize) -> Result<Dict> {
        if depth > DEEPEST {
            return Err(Error::limit(format!("{} is more than {DEEPEST} folders deep", folder.display())));
        }
        let entries =
            fs::read_dir(folder).and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect());
        let mut paths: Vec<PathBuf> = entries.map_err(|error| Error::io(&error, folder))?;
        paths.sort();
        let data = Dict::new();
        for path in paths {
            let name = path.file_name().unwrap_or_default().to_string_lossy();
            if path.is_file() {
                data.insert(&*name, self.file(&path, &format!("{prefix}{name}"))?);
            } else if !path.is_dir() {
                tracing::error!("file_tree: {}: not a regular file", path.display());
            } else if self.follow_links || !path.is_symlink() {
                data.insert(&*name, self.folder(&path, &format!("{prefix}{name}/"), depth + 1)?);
            } else {
                data.insert(&*name, Dict::new());
            }
        }
        Ok(data)
    }

    fn file(&self, path: &Path, relative: &str) -> Result<Value> {
        let mut bytes = read_whole(path)?;
        // Salt spells a file at the top as `./name`.
        let kept = |glob: &String| fnmatch::matches(relative, glob.strip_prefix("./").unwrap_or(glob));
        bytes.pop_if(|last| *last == b'\n' && !self.keep_newline.iter().any(kept));
        let (name, env) = (path.to_string_lossy(), SaltEnv::base());
        match &self.renderer {
            Some(renderer)
                if self.pipe.is_some() || bytes.starts_with(b"#!") && !bytes.starts_with(b"#!/") =>
            {
                renderer
                    .render(&Document { pipe: self.pipe.as_deref(), ..Document::new(&name, &bytes, &env) })
            }
            _ => Ok(Value::text_or_bytes(&bytes)),
        }
    }
}
