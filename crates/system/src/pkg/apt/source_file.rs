//! apt's files of sources. An edit leaves every other line as it was.

use std::fs;
use std::path::{Path, PathBuf};

use brine_value::{Dict, Result};

use super::Paragraph;
use super::source::{Source, is_deb822};
use crate::file::path::At;
use crate::file::write::overwrite;

/// A line, or a deb822 paragraph, with its line ends.
struct Block {
    text: Vec<u8>,
    source: Option<Source>,
}

pub struct SourceFile {
    pub path: PathBuf,
    blocks: Vec<Block>,
}

impl SourceFile {
    /// The files that apt reads, in its order.
    pub fn all(folder: &Path) -> Result<Vec<Self>> {
        let parts = fs::read_dir(folder.join("sources.list.d")).into_iter().flatten().flatten();
        let mut paths: Vec<PathBuf> = parts.map(|entry| entry.path()).collect();
        paths.retain(|path| path.extension().is_some_and(|extension| extension == "list") || is_deb822(path));
        paths.sort_unstable();
        [folder.join("sources.list")]
            .into_iter()
            .chain(paths)
            .filter(|path| path.is_file())
            .map(Self::read)
            .collect()
    }

    pub fn empty(path: PathBuf) -> Self {
        Self { path, blocks: Vec::new() }
    }

    /// A file that is not there is empty.
    pub fn read(path: PathBuf) -> Result<Self> {
        let bytes = if path.exists() { brine_files::read_whole(&path)? } else { Vec::new() };
        let lines: Vec<&[u8]> = bytes.split_inclusive(|byte| *byte == b'\n').collect();
        let in_paragraphs = is_deb822(&path);
        let is_blank = |line: &[u8]| line.trim_ascii().is_empty();
        let block = |lines: &[&[u8]]| {
            let text = lines.concat();
            let lossy = String::from_utf8_lossy(&text).into_owned();
            let source = if in_paragraphs {
                Paragraph::all(&lossy).first().map(Source::from_paragraph)
            } else {
                Source::from_line(&lossy)
            };
            Block { text, source }
        };
        let blocks = lines
            .chunk_by(|one, next| in_paragraphs && !is_blank(one) && !is_blank(next))
            .map(block)
            .collect();
        Ok(Self { path, blocks })
    }

    /// Each source with its place in the file.
    pub fn sources(&self) -> impl Iterator<Item = (usize, &Source)> {
        self.blocks.iter().enumerate().filter_map(|(place, block)| Some((place, block.source.as_ref()?)))
    }

    /// Every combination of the source at `place`, with its description.
    pub fn describe(&self, place: usize) -> Vec<(Source, Dict)> {
        let Some(Block { text, source: Some(source) }) = self.blocks.get(place) else { return Vec::new() };
        let describe = |one: Source| {
            let described = source.describe(&one, &self.path);
            if !is_deb822(&self.path) {
                described.insert("line", String::from_utf8_lossy(text).trim());
            }
            (one, described)
        };
        source.combinations().into_iter().map(describe).collect()
    }

    /// Replaces the source at `place`, or with `None` removes it.
    pub fn set(&mut self, place: usize, source: Option<Source>) {
        let Some(block) = self.blocks.get_mut(place) else { return };
        block.text = match &source {
            None => Vec::new(),
            Some(new) if is_deb822(&self.path) => {
                let old = block.source.take().unwrap_or_default();
                edit_paragraph(&String::from_utf8_lossy(&block.text), &old, new).into_bytes()
            }
            Some(new) => format!("{}\n", new.line()).into_bytes(),
        };
        block.source = source;
    }

    pub fn push(&mut self, source: Source) {
        let mut text = Vec::new();
        if let Some(last) = self.blocks.iter().rfind(|block| !block.text.is_empty()) {
            text.extend((!last.text.ends_with(b"\n")).then_some(b'\n'));
            text.extend((is_deb822(&self.path) && !last.text.trim_ascii().is_empty()).then_some(b'\n'));
        }
        self.blocks.push(Block { text, source: None });
        let place = self.blocks.len();
        self.blocks.push(Block { text: Vec::new(), source: None });
        self.set(place, Some(source));
    }

    pub fn save(&self) -> Result<()> {
        overwrite(&self.path, &self.blocks.iter().flat_map(|block| &block.text).copied().collect::<Vec<_>>())
    }

    /// Saves the file, or deletes it if it is one of `sources.list.d` and has no source left. Returns
    /// whether it is gone.
    pub fn save_or_delete(&self) -> Result<bool> {
        let is_part = self.path.parent().is_some_and(|folder| folder.ends_with("sources.list.d"));
        if is_part && self.sources().next().is_none() {
            return fs::remove_file(&self.path).at(&self.path).map(|()| true);
        }
        self.save().map(|()| false)
    }
}

/// Rewrites the fields that differ, and keeps the rest, comments included.
fn edit_paragraph(text: &str, old: &Source, new: &Source) -> String {
    let mut lines: Vec<String> = text.lines().map(str::to_owned).collect();
    for ((field, value), _) in new.fields().into_iter().zip(old.fields()).filter(|(new, old)| new != old) {
        let is_it =
            |line: &String| line.split_once(':').is_some_and(|(name, _)| name.eq_ignore_ascii_case(field));
        let start = lines.iter().position(is_it).unwrap_or(lines.len());
        let folded = lines.iter().skip(start + 1).take_while(|line| line.starts_with([' ', '\t'])).count();
        let end = lines.len().min(start + 1 + folded);
        lines.splice(start..end, (!value.is_empty()).then(|| format!("{field}: {value}")));
    }
    if text.is_empty() && !new.comment.is_empty() {
        lines.insert(0, format!("# {}", new.comment));
    }
    crate::file::write::terminated(&lines)
}

/// Every source, by address.
pub fn list(folder: &Path) -> Result<Dict> {
    let by_uri = Dict::new();
    for file in SourceFile::all(folder)? {
        for (one, described) in file.sources().flat_map(|(place, _)| file.describe(place)) {
            let uri = one.uris.concat();
            let entries = by_uri.get(&uri).and_then(|entries| entries.as_list().cloned()).unwrap_or_default();
            entries.push(described);
            by_uri.insert(uri, entries);
        }
    }
    Ok(by_uri)
}

#[cfg(test)]
mod tests {
    use brine_value::Value;

    use super::*;

    #[test]
    fn both_formats_are_listed_by_address() {
        let folder = tempfile::tempdir().unwrap();
        fs::create_dir(folder.path().join("sources.list.d")).unwrap();
        let lines = "# debian is good\n# deb [arch=amd64,i386 signed-by=/k] http://a stable main contrib # why\ndeb cdrom:[A B]/ c main\n";
        fs::write(folder.path().join("sources.list"), lines).unwrap();
        let paragraph =
            "Types: deb\n# note\nURIs: http://a\nSuites: one two\nComponents: main\nSigned-By: /k\n";
        fs::write(folder.path().join("sources.list.d/a.sources"), paragraph).unwrap();

        let repos = Value::from(list(folder.path()).unwrap());
        let at = |path| brine_value::path::get(&repos, path, "|").unwrap().to_string();
        assert_eq!(
            [at("http://a|0|architectures"), at("http://a|0|comps"), at("http://a|0|disabled")],
            ["['amd64', 'i386']", "['main', 'contrib']", "True"]
        );
        assert_eq!(at("http://a|2|line"), "deb [signed-by=/k] http://a two main");
        assert_eq!((at("cdrom:[A B]/|0|dist").as_str(), repos.length()), ("c", Some(2)));
    }

    #[test]
    fn an_edit_keeps_what_it_does_not_change() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("a.sources");
        let rest = "Signed-By:\n KEY\n .\n MORE\nX-Own: 1";
        fs::write(&path, format!("# top\nTypes: deb\nURIs: http://a\nSuites: one\n two\n{rest}")).unwrap();
        let mut file = SourceFile::read(path.clone()).unwrap();
        let source = Source { suites: vec!["one".into()], ..file.sources().next().unwrap().1.clone() };
        file.set(0, Some(source));
        file.push(Source::from_line("deb [arch=a,b] http://b c d").unwrap());
        file.save().unwrap();
        let added = "Types: deb\nURIs: http://b\nSuites: c\nComponents: d\nArchitectures: a b\n";
        let expected = format!("# top\nTypes: deb\nURIs: http://a\nSuites: one\n{rest}\n\n{added}");
        assert_eq!(fs::read_to_string(path).unwrap(), expected);
    }
}
