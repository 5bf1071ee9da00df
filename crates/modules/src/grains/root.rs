//! The file system that grains are read from.

use std::fs::File;
use std::io::Read;
use std::path::PathBuf;

/// Whatever cannot be read counts as absent: grains differ by host, and by who asks.
pub(super) struct Root(PathBuf);

impl Root {
    pub(super) fn system() -> Self {
        Self("/".into())
    }

    /// A scratch root that holds just these files.
    #[cfg(test)]
    pub(super) fn holding(files: &[(&str, &str)]) -> (Self, tempfile::TempDir) {
        let folder = tempfile::tempdir().unwrap();
        let root = Self(folder.path().to_owned());
        for (path, contents) in files {
            std::fs::create_dir_all(root.path(path).parent().unwrap()).unwrap();
            std::fs::write(root.path(path), contents).unwrap();
        }
        (root, folder)
    }

    pub(super) fn path(&self, path: &str) -> PathBuf {
        self.0.join(path.trim_start_matches('/'))
    }

    pub(super) fn has(&self, path: &str) -> bool {
        self.path(path).exists()
    }

    pub(super) fn bytes(&self, path: &str, most: usize) -> Option<Vec<u8>> {
        let file = File::open(self.path(path)).ok()?;
        let mut bytes = Vec::with_capacity(most.min(8192));
        file.take(most as u64).read_to_end(&mut bytes).ok().map(|_| bytes)
    }

    /// The first `most` bytes of a file, trimmed.
    pub(super) fn head(&self, path: &str, most: usize) -> Option<String> {
        let text = String::from_utf8_lossy(&self.bytes(path, most)?).into_owned();
        Some(text.trim_matches(|c: char| c.is_whitespace() || c == '\0').to_owned())
    }

    pub(super) fn text(&self, path: &str) -> Option<String> {
        self.head(path, 1 << 20)
    }

    /// The names in a folder, in order.
    pub(super) fn list(&self, path: &str) -> Vec<String> {
        let entries = std::fs::read_dir(self.path(path)).into_iter().flatten().flatten();
        let mut names: Vec<_> = entries.filter_map(|entry| entry.file_name().into_string().ok()).collect();
        names.sort();
        names
    }

    /// Whether a program is installed in one of the system's own folders.
    pub(super) fn has_program(&self, name: &str) -> bool {
        ["/usr/bin", "/usr/sbin", "/bin", "/sbin"].iter().any(|folder| self.has(&format!("{folder}/{name}")))
    }
}

/// The `name: value` or `name=value` lines of a text, trimmed.
pub(super) fn fields(text: &str, separator: char) -> impl Iterator<Item = (&str, &str)> {
    text.lines()
        .filter_map(move |line| line.split_once(separator))
        .map(|(name, value)| (name.trim(), value.trim()))
}
