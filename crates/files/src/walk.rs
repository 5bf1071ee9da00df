//! Listing what lies below a root.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

/// Folders nested deeper than this are not entered.
const DEEPEST: usize = 256;

pub(crate) struct Entry<'a> {
    /// Relative to the root.
    pub path: &'a str,
    pub is_dir: bool,
    pub is_link: bool,
}

pub(crate) struct Walk<'a> {
    pub root: &'a Path,
    pub prefix: &'a str,
    pub follow_links: bool,
}

impl Walk<'_> {
    /// Shows `visit` every entry whose path starts with the prefix. What cannot be read is left out.
    pub(crate) fn run(&self, visit: &mut dyn FnMut(Entry<'_>)) {
        self.enter("", &mut Vec::new(), visit);
    }

    fn enter(&self, folder: &str, above: &mut Vec<(u64, u64)>, visit: &mut dyn FnMut(Entry<'_>)) {
        let place = self.root.join(folder);
        let Ok(inode) = fs::metadata(&place).map(|found| (found.dev(), found.ino())) else { return };
        // A link to a folder above it would lead round for ever.
        if above.contains(&inode) || above.len() >= DEEPEST {
            return;
        }
        above.push(inode);
        for entry in fs::read_dir(&place).into_iter().flatten().flatten() {
            let (Ok(name), Ok(kind)) = (entry.file_name().into_string(), entry.file_type()) else { continue };
            let mut path = format!("{folder}{name}");
            let wanted = path.starts_with(self.prefix);
            let leads_there = self.prefix.strip_prefix(&path).is_some_and(|rest| rest.starts_with('/'));
            if !wanted && !leads_there {
                continue;
            }
            let is_link = kind.is_symlink();
            let is_dir = kind.is_dir() || is_link && entry.path().is_dir();
            if wanted {
                visit(Entry { path: &path, is_dir, is_link });
            }
            if is_dir && (self.follow_links || !is_link) {
                path.push('/');
                self.enter(&path, above, visit);
            }
        }
        above.pop();
    }
}
