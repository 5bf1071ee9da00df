//! What the engine keeps in the cache folder.
//!
//! Each file but a graph is a MessagePack dictionary under the name and in the layout that Salt uses, with one
//! more key for the version of the format. A file without that key is Salt's own, and is read too.

use std::fs::{self, DirBuilder, File};
use std::io::{self, ErrorKind, Read, Seek, SeekFrom, Write};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use brine_config::{Options, opt};
use brine_job::{Job, function};
use brine_value::{Dict, Error, Result};

const FORMAT_KEY: &str = "__format__";
const FORMAT: i64 = 1;
/// In cached high data, as the last entry: the digest of what it was made from.
const DIGEST_KEY: &str = "__digest__";
const CACHE_SUFFIX: &str = ".cache.p";
const GRAPH_SUFFIX: &str = ".cache.graph";

fn versioned(data: &Dict) -> Dict {
    let versioned = data.shallow_copy();
    versioned.insert(FORMAT_KEY, FORMAT);
    versioned
}

pub(super) fn encode(data: &Dict) -> Result<Vec<u8>> {
    brine_msgpack::pack(&versioned(data).into())
}

/// `None` if there is no such file.
pub(super) fn load(path: &Path) -> Result<Option<Dict>> {
    let Some(bytes) = if_present(fs::read(path), path)? else { return Ok(None) };
    let unreadable =
        |why: &dyn std::fmt::Display| Error::execution(format!("Cannot read {}: {why}", path.display()));
    let data: Dict =
        brine_msgpack::unpack_exact(&bytes).and_then(|data| data.to()).map_err(|error| unreadable(&error))?;
    match data.remove(FORMAT_KEY) {
        Some(other) if other.as_i64() != Some(FORMAT) => {
            Err(unreadable(&format!("it has format {other}, from a later release")))
        }
        _ => Ok(Some(data)),
    }
}

/// Changes a file, or removes it if nothing is left, while no other process can.
pub(super) fn edit<T>(path: &Path, change: impl FnOnce(&Dict) -> T) -> Result<T> {
    let _held = lock_folder(path.parent().unwrap_or(path))?;
    let data = load(path)?.unwrap_or_default();
    let answer = change(&data);
    if data.is_empty() {
        remove(path)?
    } else {
        brine_os::atomic::write(path, encode(&data)?, 0o600)?
    }
    Ok(answer)
}

pub(super) fn remove(path: &Path) -> Result<()> {
    if_present(fs::remove_file(path), path).map(drop)
}

/// Makes the folder if need be, and holds it until the result is dropped.
pub(super) fn lock_folder(folder: &Path) -> Result<File> {
    let make = || DirBuilder::new().recursive(true).mode(0o700).create(folder);
    let opened = File::open(folder).or_else(|_| make().and_then(|()| File::open(folder)));
    opened.and_then(|file| file.lock().map(|()| file)).map_err(|error| Error::io(&error, folder))
}

/// The names in a folder, sorted.
pub(super) fn list(folder: &Path) -> Result<Vec<String>> {
    let entries = if_present(fs::read_dir(folder), folder)?.into_iter().flatten().flatten();
    let mut names: Vec<String> = entries.filter_map(|entry| entry.file_name().into_string().ok()).collect();
    names.sort();
    Ok(names)
}

pub(super) fn if_present<T>(result: io::Result<T>, path: &Path) -> Result<Option<T>> {
    match result {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        other => other.map(Some).map_err(|error| Error::io(&error, path)),
    }
}

/// The high data of the last run, for `cache=True`, and perhaps its [graph](super::graph_file).
pub(super) struct HighCache {
    folder: PathBuf,
    path: PathBuf,
    pub(super) graph_path: PathBuf,
}

impl HighCache {
    pub(super) fn new(options: &Options, name: Option<String>) -> Result<Self> {
        let (folder, name) = (options.get(opt::CACHEDIR), name.as_deref().unwrap_or("highstate"));
        if name.contains(['/', '\0']) {
            return Err(Error::invocation(format!("The cache_name {name:?} is not a file name")));
        }
        let [path, graph_path] =
            [CACHE_SUFFIX, GRAPH_SUFFIX].map(|suffix| folder.join(format!("{name}{suffix}")));
        Ok(Self { folder, path, graph_path })
    }

    /// A damaged file is removed, since its digest might keep later runs from replacing it.
    pub(super) fn load(&self) -> Result<Option<Dict>> {
        let high = load(&self.path).inspect_err(|_| _ = remove(&self.path))?;
        Ok(high.inspect(|high| drop(high.remove(DIGEST_KEY))))
    }

    /// In bytes.
    pub(super) fn size(&self) -> usize {
        self.path.metadata().map_or(0, |file| file.len() as usize)
    }

    /// Whether it was saved with this digest.
    pub(super) fn has(&self, digest: &str) -> bool {
        let end = || -> io::Result<_> {
            let (mut file, mut end) = (File::open(&self.path)?, vec![0; digest.len()]);
            file.seek(SeekFrom::End(-(digest.len() as i64)))?;
            file.read_exact(&mut end).map(|()| end)
        };
        end().is_ok_and(|end| end == digest.as_bytes())
    }

    /// The graph goes, so that no secret outlasts the high data that held it.
    pub(super) fn save(&self, high: &Dict, digest: Option<String>) {
        let data = versioned(high);
        digest.into_iter().for_each(|digest| drop(data.insert(DIGEST_KEY, digest)));
        let (graph, high) =
            (remove(&self.graph_path), self.replace(&self.path, || brine_msgpack::pack(&data.into())));
        if let Err(error) = high.and(graph) {
            tracing::warn!("Could not cache the high data: {error}");
        }
    }

    pub(super) fn save_graph(&self, bytes: Vec<u8>) {
        if let Err(error) = self.replace(&self.graph_path, || Ok(bytes)) {
            tracing::warn!("Could not cache the compiled states: {error}");
        }
    }

    /// A run does not wait for the disk. The old file goes first because renaming over one makes some file
    /// systems wait anyway.
    fn replace(&self, path: &Path, contents: impl FnOnce() -> Result<Vec<u8>>) -> Result<()> {
        remove(path)?;
        let (bytes, failed) = (contents()?, |error: io::Error| Error::io(&error, path));
        let mut file = tempfile::NamedTempFile::new_in(&self.folder).map_err(failed)?;
        file.write_all(&bytes).map_err(failed)?;
        file.persist(path).map(drop).map_err(|refusal| failed(refusal.error))
    }
}

/// Removes the high data that `cache=True` would run, and returns the names of the files.
#[function("state.clear_cache")]
fn clear_cache(job: &Job) -> Result<Vec<String>> {
    let folder = job.options().get(opt::CACHEDIR);
    let mut names = list(&folder)?;
    names.retain(|name| {
        [CACHE_SUFFIX, GRAPH_SUFFIX].iter().any(|end| name.ends_with(end)) && folder.join(name).is_file()
    });
    names.iter().try_for_each(|name| remove(&folder.join(name)))?;
    names.retain(|name| name.ends_with(CACHE_SUFFIX));
    Ok(names)
}

#[cfg(test)]
mod tests {
    use brine_value::dict;

    use super::*;

    #[test]
    fn a_later_format_is_refused_and_salts_own_is_read() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("file");
        let write = |data: Dict| fs::write(&path, brine_msgpack::pack(&data.into()).unwrap()).unwrap();
        write(dict! { "a" => 1 });
        assert!(load(&path).unwrap() == Some(dict! { "a" => 1 }));
        write(dict! { "a" => 1, FORMAT_KEY => 2 });
        assert!(load(&path).err().unwrap().message.contains("format 2"));
    }
}
