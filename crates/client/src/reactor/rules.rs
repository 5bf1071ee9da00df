//! Which SLS files react to which tags: the `reactor` option.

use std::path::{Path, PathBuf};
use std::time::SystemTime;

use brine_text::{codec, fnmatch};
use brine_value::{Error, List, Result, Value, dict};

pub(super) struct Rules {
    list: Vec<Rule>,
    /// The file that holds the list, with its time and size when it was last read.
    file: Option<(PathBuf, Option<(SystemTime, u64)>)>,
}

struct Rule {
    tags: String,
    files: Vec<String>,
}

impl Rules {
    pub(super) fn new(option: &Value) -> Self {
        match option.as_str() {
            Some(path) => {
                let mut rules =
                    Self { list: Vec::new(), file: Some((path.into(), Some((SystemTime::UNIX_EPOCH, 0)))) };
                rules.refresh();
                rules
            }
            None => Self { list: parse(option, "The reactor option"), file: None },
        }
    }

    /// A file that can no longer be read leaves the last good rules in force.
    fn refresh(&mut self) {
        let Some((path, seen)) = &mut self.file else { return };
        let now = path.metadata().ok().and_then(|file| Some((file.modified().ok()?, file.len())));
        if std::mem::replace(seen, now) != now {
            match read(path) {
                Ok(list) => self.list = parse(&list, &path.to_string_lossy()),
                Err(error) => tracing::error!("Failed to read reactor map {}: {error}", path.display()),
            }
        }
    }

    pub(super) fn files_for(&mut self, tag: &str) -> Vec<String> {
        self.refresh();
        let matched = self.list.iter().filter(|rule| fnmatch::matches(tag, &rule.tags));
        matched.flat_map(|rule| rule.files.clone()).collect()
    }

    pub(super) fn list(&mut self) -> List {
        self.refresh();
        self.list.iter().map(|rule| dict! { &rule.tags => rule.files.clone() }).collect()
    }

    /// `false` if those tags have a rule already.
    pub(super) fn add(&mut self, tags: String, files: Vec<String>) -> bool {
        let is_new = self.list.iter().all(|rule| rule.tags != tags);
        self.list.extend(is_new.then_some(Rule { tags, files }));
        is_new
    }

    pub(super) fn delete(&mut self, tags: &str) -> bool {
        self.list.iter().position(|rule| rule.tags == tags).map(|index| self.list.remove(index)).is_some()
    }
}

fn read(path: &Path) -> Result<Value> {
    let bytes = brine_files::read_whole(path)?;
    let text = codec::source_text(&bytes)?;
    brine_yaml::load(&text, brine_yaml::Dicts::Plain).map_err(|error| Error::render(error.to_string()))
}

/// An entry that is malformed is reported, and the others stand.
fn parse(list: &Value, source: &str) -> Vec<Rule> {
    let rule = |entry: &Value| {
        let entries = entry.as_dict().filter(|entry| entry.len() == 1)?.entries();
        let (tags, files) = entries.first()?;
        Some(Rule { tags: tags.to().ok()?, files: files.to().ok()? })
    };
    let mut rules = Vec::new();
    for (index, entry) in list.to::<Vec<Value>>().unwrap_or_default().iter().enumerate() {
        match rule(entry) {
            Some(rule) => rules.push(rule),
            None => tracing::error!(
                "{source}: entry {} is not one tag with a list of files, and is skipped",
                index + 1
            ),
        }
    }
    rules
}
