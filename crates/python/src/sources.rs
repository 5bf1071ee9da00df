//! The user's own files, and the modules that each may hold, found without starting Python.

use std::fs;
use std::path::{Path, PathBuf};

use brine_config::{Options, opt};
use brine_job::extension::Kind;

/// Each kind, with its folder in `extension_modules`, which is also its name in messages.
const FOLDERS: [(Kind, &str); 13] = [
    (Kind::Module, "modules"),
    (Kind::State, "states"),
    (Kind::Renderer, "renderers"),
    (Kind::Template, "templates"),
    (Kind::Grains, "grains"),
    (Kind::Pillar, "pillar"),
    (Kind::Top, "tops"),
    (Kind::Returner, "returners"),
    (Kind::Runner, "runners"),
    (Kind::Beacon, "beacons"),
    (Kind::Proxy, "proxy"),
    (Kind::Serializer, "serializers"),
    (Kind::Utility, "utils"),
];

pub fn name_of(kind: Kind) -> &'static str {
    FOLDERS.iter().find(|(known, _)| *known == kind).map_or("", |(_, name)| name)
}

pub(crate) fn kind_named(name: &str) -> Option<Kind> {
    FOLDERS.iter().find(|(_, known)| *known == name).map(|(kind, _)| *kind)
}

pub(crate) struct Source {
    pub(crate) stem: String,
    /// A package's is its `__init__.py`.
    pub(crate) path: PathBuf,
    /// The names that `__virtual__` may give it. Empty only if it has no such function.
    pub(crate) claims: Vec<String>,
}

impl Source {
    pub(crate) fn names(&self) -> impl Iterator<Item = &str> {
        self.claims.iter().chain([&self.stem]).map(String::as_str)
    }
}

/// In the order of precedence. Of two with one name, only the first counts.
pub(crate) fn scan(options: &Options, kind: Kind) -> Vec<Source> {
    let mut sources: Vec<Source> = Vec::new();
    for folder in folders(options, kind) {
        let mut paths: Vec<_> =
            fs::read_dir(folder).into_iter().flatten().flatten().map(|it| it.path()).collect();
        paths.sort();
        for source in paths.iter().filter_map(|path| read(path)) {
            if sources.iter().all(|earlier| earlier.stem != source.stem) {
                sources.push(source);
            }
        }
    }
    sources
}

/// Where the user's files of one kind are looked for, in the order of precedence.
pub fn folders(options: &Options, kind: Kind) -> Vec<PathBuf> {
    let listed = match kind {
        Kind::Template => return Vec::new(),
        Kind::Module => opt::MODULE_DIRS,
        Kind::State => opt::STATES_DIRS,
        Kind::Renderer => opt::RENDER_DIRS,
        Kind::Grains => opt::GRAINS_DIRS,
        Kind::Pillar => opt::PILLAR_DIRS,
        Kind::Top => opt::TOP_DIRS,
        Kind::Returner => opt::RETURNER_DIRS,
        Kind::Runner => opt::RUNNER_DIRS,
        Kind::Beacon => opt::BEACONS_DIRS,
        Kind::Proxy => opt::PROXY_DIRS,
        Kind::Serializer => opt::SERIALIZERS_DIRS,
        Kind::Utility => opt::UTILS_DIRS,
    };
    let name = name_of(kind);
    let inner =
        |top: PathBuf| [top.join(name), top.join(format!("_{name}"))].into_iter().find(|it| it.is_dir());
    let mut folders: Vec<_> = options.get(opt::MODULE_DIRS).into_iter().rev().filter_map(inner).collect();
    folders.push(options.get(opt::EXTENSION_MODULES).join(name));
    folders.extend(options.get(listed));
    folders.into_iter().filter_map(|folder| std::path::absolute(folder).ok()).collect()
}

fn read(path: &Path) -> Option<Source> {
    let name = path.file_name()?.to_str().filter(|name| !name.starts_with(['_', '.']))?;
    let (stem, path) = match name.strip_suffix(".py") {
        Some(stem) => (stem, path.to_owned()),
        None => (name, path.join("__init__.py")),
    };
    if stem.contains('.') || !path.is_file() {
        return None;
    }
    // Python says why, if it cannot read the file either.
    let bytes = fs::read(&path).unwrap_or_default();
    let text = String::from_utf8_lossy(&bytes);
    let mut claims = Vec::new();
    if text.contains("__virtual") {
        claims.extend(text.lines().flat_map(possible_names).chain([stem]).map(str::to_owned));
        claims.sort();
        claims.dedup();
    }
    Some(Source { stem: stem.to_owned(), path, claims })
}

/// The quoted words of a line that could be a module's name. One too many only costs a look.
fn possible_names(line: &str) -> Vec<&str> {
    let mut parts = line.split(['"', '\'']);
    let before = parts.next().unwrap_or_default();
    let is_constant = !before.starts_with([' ', '\t']) && before.trim_end().ends_with('=');
    let is_naming =
        before.contains("__virtual") || is_constant || matches!(before.trim(), "return" | "return (");
    let is_word =
        |part: &&str| !part.is_empty() && part.chars().all(|c| c.is_alphanumeric() || c == '_' || c == '-');
    parts.step_by(2).filter(|part| is_naming && is_word(part)).collect()
}
