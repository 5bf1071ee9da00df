//! Reading a configuration file and those that it includes.

use std::collections::HashMap;
use std::fs::File;
use std::io::{ErrorKind, Read};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

use brine_os::accounts::expand_user;
use brine_text::{codec, fnmatch};
use brine_value::{Dict, Error, Place, Result, Str, Value, merge};
use brine_yaml::{Dicts, Lines, YamlError};

use crate::opt;

const MAX_FILE_SIZE: u64 = 64 << 20;
const MAX_FILES: usize = 10_000;
const MAX_INCLUDE_DEPTH: usize = 64;

/// A YAML file of settings. `None` if there is no such file; an empty one is an empty mapping.
pub fn read_mapping(
    path: &Path,
    load: fn(&str) -> Result<(Value, Lines), YamlError>,
) -> Result<Option<(Dict, Lines)>> {
    let Some(bytes) = read(path)? else { return Ok(None) };
    let file = Str::from(path.to_string_lossy());
    let text = codec::source_text(&bytes).map_err(|error| Error::value_error(format!("{file}, {error}")))?;
    let (value, lines) = load(&text).map_err(|error| {
        // No excerpt: these files hold passwords, and the message goes to logs.
        let brine_yaml::Mark { line, column } = error.mark;
        Error::value_error(format!("{file}, line {line}, column {column}: {}", error.cause()))
    })?;
    match value {
        Value::Dict(dict) => Ok(Some((dict, lines))),
        _ if !value.is_truthy() => Ok(Some((Dict::new(), lines))),
        _ => {
            let error = value.expected("lines of the form 'name: value', with a space after the colon");
            Err(error.context(Place { file, line: lines.line }))
        }
    }
}

pub(crate) fn read(path: &Path) -> Result<Option<Vec<u8>>> {
    let mut bytes = Vec::with_capacity(4096);
    // Without O_NONBLOCK, opening a named pipe would wait for ever.
    let file = File::options().read(true).custom_flags(nix::libc::O_NONBLOCK).open(path);
    match file.and_then(|file| file.take(MAX_FILE_SIZE + 1).read_to_end(&mut bytes)) {
        Ok(size) if size as u64 > MAX_FILE_SIZE => {
            Err(Error::limit(format!("{} is larger than {} MiB", path.display(), MAX_FILE_SIZE >> 20)))
        }
        Ok(_) => Ok(Some(bytes)),
        Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => Ok(None),
        Err(error) => Err(Error::io(&error, path)),
    }
}

pub(crate) fn is_forbidden(path: &Path) -> bool {
    File::open(path).is_err_and(|error| error.kind() == ErrorKind::PermissionDenied)
}

/// What a shell would expand `pattern` to under `folder`, in order.
pub(crate) fn expand(folder: &Path, pattern: &str) -> Vec<PathBuf> {
    let mut found = vec![folder.to_owned()];
    for part in Path::new(pattern) {
        let wanted = part.to_string_lossy();
        if !fnmatch::has_wildcards(&wanted) {
            found.iter_mut().for_each(|path| path.push(part));
            continue;
        }
        let matches = |name: &str| {
            fnmatch::matches(name, &wanted) && (wanted.starts_with('.') || !name.starts_with('.'))
        };
        let members = |parent: &PathBuf| {
            let listing = std::fs::read_dir(parent.join(".")).into_iter().flatten().flatten();
            let names =
                listing.map(|entry| entry.file_name()).filter(|name| matches(&name.to_string_lossy()));
            names.map(|name| parent.join(name)).collect::<Vec<_>>()
        };
        found = found.iter().flat_map(members).collect();
    }
    found.retain(|path| path.symlink_metadata().is_ok());
    found.sort_by(|a, b| a.as_os_str().cmp(b.as_os_str()));
    found
}

/// Gathers the settings of a main file and its includes.
#[derive(Default)]
pub(crate) struct Reader {
    /// Where each option was last set.
    pub(crate) places: HashMap<Str, Place>,
    pub(crate) warnings: Vec<String>,
    /// Set when the files are only looked at: what would have ended the reading.
    pub(crate) faults: Option<Vec<Error>>,
    /// Set for `salt`, whose user may rightly be kept from the master's secrets.
    pub(crate) skips_forbidden: bool,
    /// The files being read, outermost first.
    chain: Vec<PathBuf>,
    files_read: usize,
}

impl Reader {
    pub(crate) fn inspecting() -> Self {
        Self { faults: Some(Vec::new()), ..Self::default() }
    }

    /// Later sources replace whole options: the file, then `default_include`, then `include`.
    pub(crate) fn main_file(&mut self, path: &Path, folder: &Path, usual: Option<Value>) -> Result<Dict> {
        let settings = match self.file(path) {
            Err(error) if is_forbidden(path) && self.faults.is_none() => {
                self.warnings.push(format!("Using the default configuration: {error}"));
                Dict::new()
            }
            settings => settings?,
        };
        self.chain.push(path.to_owned());
        let name = opt::DEFAULT_INCLUDE.name;
        let usual = self.patterns(name, settings.get(name).or(usual))?;
        let named = self.patterns(opt::INCLUDE.name, settings.get(opt::INCLUDE.name))?;
        let place = self.places.get(opt::INCLUDE.name).cloned();
        settings.update(&self.include(folder, &usual, None)?);
        settings.update(&self.include(folder, &named, place)?);
        Ok(settings)
    }

    /// Puts the place where an option was set, and its name, before an error.
    pub(crate) fn blame(&self, name: &str, error: Error) -> Error {
        let error = error.context(format!("option '{name}'"));
        match self.places.get(name) {
            Some(place) => error.context(place),
            None => error,
        }
    }

    fn patterns(&self, name: &str, value: Option<Value>) -> Result<Vec<String>> {
        value.filter(Value::is_truthy).unwrap_or_default().to().map_err(|error| self.blame(name, error))
    }

    fn file(&mut self, path: &Path) -> Result<Dict> {
        self.files_read += 1;
        let (settings, lines) =
            match read_mapping(path, |text| brine_yaml::load_with_lines(text, Dicts::Plain)) {
                Ok(found) => found.unwrap_or_default(),
                // The minion writes this one itself, so it must not keep the minion from starting.
                Err(error) if path.to_string_lossy().ends_with("_schedule.conf") => {
                    self.warnings.push(format!("Ignoring the saved schedule: {error}"));
                    Default::default()
                }
                Err(error) => return Err(error.context("Error parsing configuration file")),
            };
        let file = Str::from(path.to_string_lossy());
        for name in settings.entries().keys().filter_map(Value::to_str) {
            let line = lines.key(&*name).map_or(1, |lines| lines.line);
            self.places.insert(name, Place { file: file.clone(), line });
        }
        Ok(settings)
    }

    /// The files of one include are merged in depth, lists too. `place` is where the user asked for them.
    fn include(&mut self, folder: &Path, patterns: &[String], place: Option<Place>) -> Result<Dict> {
        let merged = Dict::new();
        let at = place.as_ref().map(|place| format!("{place}: ")).unwrap_or_default();
        for pattern in patterns {
            let paths = expand(folder, &expand_user(pattern));
            if paths.is_empty() && place.is_some() {
                self.warnings.push(format!("{at}\"include\" path/glob '{pattern}' matches no files"));
            }
            let skips = self.skips_forbidden;
            for path in paths.into_iter().filter(|path| !(skips && is_forbidden(path))) {
                self.check_includable(&path)
                    .map_err(|problem| Error::value_error(format!("{at}{problem}")))?;
                merge::update(&merged, &self.included_file(path)?, true)?;
            }
        }
        Ok(merged)
    }

    fn included_file(&mut self, path: PathBuf) -> Result<Dict> {
        let settings = self.file(&path)?;
        let patterns = self.patterns(opt::INCLUDE.name, settings.get(opt::INCLUDE.name))?;
        let (folder, place) = (path.with_file_name(""), self.places.get(opt::INCLUDE.name).cloned());
        self.chain.push(path);
        settings.update(&self.include(&folder, &patterns, place)?);
        self.chain.pop();
        Ok(settings)
    }

    fn check_includable(&self, path: &Path) -> Result<(), String> {
        if self.files_read >= MAX_FILES || self.chain.len() > MAX_INCLUDE_DEPTH {
            return Err(format!("includes go past {MAX_FILES} files or {MAX_INCLUDE_DEPTH} levels"));
        }
        // A cycle shows at the second level at the latest, so ordinary includes are spared the look-ups.
        let real = |path: &Path| path.canonicalize().ok();
        if self.chain.len() > 1
            && self.chain.iter().any(|open| real(open).is_some_and(|open| Some(open) == real(path)))
        {
            return Err(format!("{} includes itself", path.display()));
        }
        Ok(())
    }
}
