//! The minion's end of `salt-cp`.

use std::fs::OpenOptions;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use base64::Engine;
use brine_job::{Job, function};
use brine_value::{Dict, Error, Result, Value};

use super::{has_folder, make_folders, replace};

/// Writes `{path: contents}` to `dest`, or into it if it is a folder. Returns whether each was written.
#[function("cp.recv")]
fn recv(files: Dict, dest: PathBuf) -> Result<Value> {
    let written = Dict::new();
    for (path, contents) in files.entries().iter() {
        let path: PathBuf = path.to()?;
        let target = match path.file_name() {
            Some(name) if dest.is_dir() => dest.join(name),
            name if name == dest.file_name() || has_folder(&dest, false)? => dest.clone(),
            _ => return Ok("Destination unavailable".into()),
        };
        let bytes = contents.as_bytes().ok_or_else(|| contents.expected("text"))?;
        let done =
            replace(&target, None, |file| file.append(bytes)).inspect_err(|error| tracing::error!("{error}"));
        written.insert(target, done.is_ok());
    }
    Ok(written.into())
}

/// Writes or appends one base64 chunk of a file. A chunk of `None` makes a folder.
#[function("cp.recv_chunked")]
fn recv_chunked(
    job: &Job,
    dest: PathBuf,
    chunk: Value,
    #[default(false)] append: bool,
    #[default(true)] compressed: bool,
    mode: Option<u32>,
) -> Result<Value> {
    let done = match chunk.as_bytes() {
        Some(chunk) => write_chunk(&dest, chunk, append, compressed, mode),
        None if dest.is_file() => return Ok("Path exists and is a file".into()),
        None => make_folders(&dest, 0o777),
    };
    job.set_retcode(i32::from(done.is_err()));
    Ok(done.map_or_else(|error| error.message.into(), |()| true.into()))
}

fn write_chunk(dest: &Path, chunk: &[u8], append: bool, compressed: bool, mode: Option<u32>) -> Result<()> {
    let decoded = base64::engine::general_purpose::STANDARD.decode(chunk.trim_ascii());
    let decoded = decoded.map_err(|error| Error::execution(format!("The chunk is not base64: {error}")))?;
    let mut bytes: Box<dyn Read> =
        if compressed { Box::new(flate2::read::MultiGzDecoder::new(&*decoded)) } else { Box::new(&*decoded) };
    has_folder(dest, true)?;
    if !append {
        return replace(dest, mode.map(|mode| mode & 0o7777), |file| file.copy_from(&mut bytes).map(drop));
    }
    let file = OpenOptions::new().append(true).create(true).open(dest);
    file.and_then(|mut file| io::copy(&mut bytes, &mut file))
        .map(drop)
        .map_err(|error| Error::io(&error, dest))
}
