//! An archive's contents as `archive.list` shows them.

use std::collections::BTreeSet;

use brine_value::{Dict, dict};

use super::Format;
use super::member::{Kind, Member};

pub struct Listing {
    pub dirs: Vec<String>,
    pub files: Vec<String>,
    pub links: Vec<String>,
}

impl Listing {
    pub fn new(format: Format, members: &[Member]) -> Self {
        let (mut dirs, mut files, mut links) = (BTreeSet::new(), Vec::new(), Vec::new());
        for member in members {
            let shown = member.shown();
            match member.kind {
                Kind::Folder => drop(dirs.insert(shown)),
                Kind::Symlink => links.push(shown),
                _ => {
                    // Many zip files have no members for their folders.
                    let folder = shown.rsplit_once('/').filter(|_| format == Format::Zip);
                    dirs.extend(folder.map(|(folder, _)| format!("{folder}/")));
                    files.push(shown);
                }
            }
        }
        files.sort();
        links.sort();
        Self { dirs: dirs.into_iter().collect(), files, links }
    }

    fn names(&self) -> impl Iterator<Item = &String> {
        self.dirs.iter().chain(&self.files).chain(&self.links)
    }

    pub fn sorted(&self) -> Vec<&String> {
        let mut names: Vec<_> = self.names().collect();
        names.sort();
        names
    }

    /// A folder that holds everything counts, even if it is not a member.
    pub fn top_dirs(&self) -> Vec<&str> {
        let mut tops: Vec<_> =
            self.dirs.iter().map(String::as_str).filter(|dir| dir.matches('/').count() == 1).collect();
        let first = self.names().next().and_then(|name| name.split_inclusive('/').next());
        let common = first.filter(|top| top.ends_with('/') && self.names().all(|name| name.starts_with(top)));
        if tops.is_empty() {
            tops.extend(common);
        }
        tops
    }

    pub fn top_files(&self) -> Vec<&str> {
        at_the_top(&self.files)
    }

    pub fn top_links(&self) -> Vec<&str> {
        at_the_top(&self.links)
    }

    pub fn verbose(&self) -> Dict {
        dict! {
            "dirs" => self.dirs.clone(),
            "files" => self.files.clone(),
            "links" => self.links.clone(),
            "top_level_dirs" => self.top_dirs(),
            "top_level_files" => self.top_files(),
            "top_level_links" => self.top_links(),
        }
    }
}

fn at_the_top(names: &[String]) -> Vec<&str> {
    names.iter().map(String::as_str).filter(|name| !name.contains('/')).collect()
}
