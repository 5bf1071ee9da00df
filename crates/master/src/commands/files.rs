//! The file server. An invalid environment or path is answered as a missing one is.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use brine_config::{SaltEnv, opt};
use brine_files::{FileServer, Files, normalize};
use brine_value::{Dict, Error, Result, Str, Value, dict, list};
use brine_wire::message::{AHEAD, MOST_AHEAD, field};
use flate2::Compression;
use flate2::write::GzEncoder;

use crate::master::Master;
use crate::request::Opened;

/// The most that `file_buffer_size` can be.
const MAX_CHUNK: u64 = 64 << 20;

/// The largest file that is hashed before a minion needs it.
const LARGEST_AHEAD: u64 = 256 << 10;

/// What the master imposes on a state run: the first three always, the rest unless `env_only`.
const IMPOSED: [&str; 15] = [
    "top_file_merging_strategy",
    "env_order",
    "default_top",
    "renderer",
    "failhard",
    "state_top",
    "state_top_saltenv",
    "nodegroups",
    "state_auto_order",
    "state_events",
    "state_aggregate",
    "jinja_env",
    "jinja_sls_env",
    "jinja_lstrip_blocks",
    "jinja_trim_blocks",
];

pub(super) fn master_options(master: &Master, request: &Opened) -> Result<Value> {
    let roots: Dict = master.roots.environments()?.into_iter().map(|env| (env, list![])).collect();
    let imposed = dict! { "file_roots" => roots };
    for name in IMPOSED.into_iter().take(if request.load.flag("env_only") { 3 } else { IMPOSED.len() }) {
        imposed.insert(name, master.options.value(name));
    }
    Ok(imposed.into())
}

pub(super) fn environments(master: &Master, _: &Opened) -> Result<Value> {
    master.roots.environments().map(Value::from)
}

pub(super) fn list(master: &Master, request: &Opened) -> Result<Value> {
    listing(master, request, FileServer::list).map(Value::from)
}

pub(super) fn list_dirs(master: &Master, request: &Opened) -> Result<Value> {
    listing(master, request, FileServer::list_dirs).map(Value::from)
}

pub(super) fn list_empty_dirs(master: &Master, request: &Opened) -> Result<Value> {
    listing(master, request, FileServer::list_empty_dirs).map(Value::from)
}

pub(super) fn list_symlinks(master: &Master, request: &Opened) -> Result<Value> {
    Ok(listing(master, request, FileServer::list_symlinks)?.into_iter().collect::<Dict>().into())
}

fn listing<T>(
    master: &Master,
    request: &Opened,
    list: fn(&FileServer, &SaltEnv, &str) -> Result<Vec<T>>,
) -> Result<Vec<T>> {
    let prefix = request.load.get_str("prefix").unwrap_or_default();
    field(&request.load, "saltenv").map_or(Ok(Vec::new()), |env| list(&master.roots, &env, &prefix))
}

struct Found {
    /// As asked for, relative to the environment.
    name: Str,
    file: brine_files::Found,
}

impl Found {
    fn of(master: &Master, load: &Dict) -> Result<Option<Self>> {
        let (Ok(env), Ok(name)) = (field(load, "saltenv"), field::<Str>(load, "path")) else {
            return Ok(None);
        };
        Ok(master.roots.find(&env, &name)?.map(|file| Self { name, file }))
    }

    fn relative(&self) -> Value {
        normalize(self.name.trim_start_matches('|')).into()
    }

    fn hash(&self, master: &Master) -> Result<Value> {
        let hash = self.file.hash(&master.options.get(opt::HASH_TYPE))?;
        Ok(dict! { "hash_type" => hash.algorithm, "hsum" => hash.digest }.into())
    }

    fn stat(&self) -> Value {
        let it = &self.file.metadata;
        list![
            self.file.mode,
            it.ino(),
            it.dev(),
            it.nlink(),
            it.uid(),
            it.gid(),
            it.size(),
            it.atime(),
            it.mtime(),
            it.ctime()
        ]
        .into()
    }
}

pub(super) fn hash(master: &Master, request: &Opened) -> Result<Value> {
    let answer = |found: Option<Found>| found.map_or_else(|| Ok("".into()), |found| found.hash(master));
    let own = answer(Found::of(master, &request.load)?)?;
    let Some(Value::List(ahead)) = request.load.get(AHEAD) else { return Ok(own) };
    // A guess that fails, or would hold up the file that is needed now, is left for its own request.
    let guess = |load: &Value| {
        let found = Found::of(master, load.as_dict()?).ok()?;
        let is_quick = found.as_ref().is_none_or(|found| found.file.metadata.len() <= LARGEST_AHEAD);
        is_quick.then(|| answer(found).ok())?
    };
    let reply = own.as_dict().cloned().unwrap_or_default();
    reply.insert(AHEAD, Vec::from_iter(ahead.items().iter().take(MOST_AHEAD).map(guess)));
    Ok(reply.into())
}

pub(super) fn hash_and_stat(master: &Master, request: &Opened) -> Result<Value> {
    Ok(match Found::of(master, &request.load)? {
        Some(found) => list![found.hash(master)?, found.stat()].into(),
        None => list!["", ()].into(),
    })
}

pub(super) fn find(master: &Master, request: &Opened) -> Result<Value> {
    Ok(Value::from(match Found::of(master, &request.load)? {
        Some(found) => {
            dict! { "path" => found.file.path.as_path(), "rel" => found.relative(), "stat" => found.stat(), "back" => found.file.backend }
        }
        None => dict! { "path" => "", "rel" => "" },
    }))
}

pub(super) fn serve(master: &Master, request: &Opened) -> Result<Value> {
    let Some(found) = Found::of(master, &request.load)? else {
        return Ok(dict! { "data" => "", "dest" => "" }.into());
    };
    let (offset, level): (u64, Option<u32>) = (field(&request.load, "loc")?, field(&request.load, "gzip")?);
    let most = master.options.get(opt::FILE_BUFFER_SIZE).clamp(1, MAX_CHUNK);
    let failed = |error| Error::io(&error, &found.file.path);
    let mut data = read_chunk(&found.file.path, offset, most).map_err(failed)?;
    let chunk = dict! { "dest" => found.relative() };
    if let Some(level) = level.filter(|level| *level > 0 && !data.is_empty()) {
        let mut encoder = GzEncoder::new(Vec::new(), Compression::new(level.min(9)));
        data = encoder.write_all(&data).and_then(|()| encoder.finish()).map_err(failed)?;
        chunk.insert("gzip", level);
    }
    chunk.insert("data", Value::bytes(data));
    Ok(chunk.into())
}

fn read_chunk(path: &Path, offset: u64, most: u64) -> io::Result<Vec<u8>> {
    let mut file = File::open(path)?;
    let mut chunk = Vec::with_capacity(file.metadata()?.len().saturating_sub(offset).min(most) as usize);
    file.seek(SeekFrom::Start(offset))?;
    file.take(most).read_to_end(&mut chunk)?;
    Ok(chunk)
}
