//! Paths, and questions about the machine that renders.

use std::collections::HashSet;
use std::fs::{self, File};
use std::io::Read;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use brine_jinja::Context;
use brine_os::file::{is_binary, normalize};
use brine_os::{accounts, process};
use brine_value::{Args, Result, Str, Value};

use crate::argument::{Bytes, Text};

filters! {
    "path_join" => join,
    "which" => which(),
    "get_uid" => user_id(),
    "is_empty" => is_empty(),
    "is_text_file" => is_text_file(; blocksize = 512),
    "is_bin_file" => is_binary_file(),
    "list_files" => list_files(),
}

/// Unlike `os.path.join`, an absolute part does not replace what comes before it.
fn join(_: &mut dyn Context, first: Value, mut args: Args) -> Result<Value> {
    let others = std::mem::take(&mut args.positional);
    args.bind("path_join", [], ["use_posixpath"])?;
    let normal = |part: &Value| part.to::<Bytes>().map(|part| normalize(&String::from_utf8_lossy(&part)));
    let mut path = normal(&first)?;
    for part in &others {
        path += if path.ends_with('/') { "" } else { "/" };
        path += normal(part)?.trim_start_matches('/');
    }
    Ok(normalize(&path).into())
}

fn which(program: Option<Str>) -> Result<Option<PathBuf>> {
    Ok(program.filter(|program| !program.is_empty()).and_then(|program| process::which(&program)))
}

fn user_id(name: Option<Text>) -> Result<Option<u32>> {
    Ok(match name {
        Some(name) => accounts::User::by_name(&name).map(|user| user.uid),
        None => Some(accounts::current_uid()),
    })
}

fn is_empty(path: PathBuf) -> Result<bool> {
    Ok(fs::metadata(path).is_ok_and(|metadata| metadata.len() == 0))
}

fn is_text_file(path: PathBuf, sample_size: u32) -> Result<bool> {
    Ok(starts_binary(&path, sample_size) == Some(false))
}

fn is_binary_file(path: PathBuf) -> Result<bool> {
    Ok(starts_binary(&path, 2048) == Some(true))
}

/// `None` unless it is a regular file that can be read.
fn starts_binary(path: &Path, sample_size: u32) -> Option<bool> {
    let mut sample = Vec::new();
    path.is_file().then(|| File::open(path))?.ok()?.take(sample_size.into()).read_to_end(&mut sample).ok()?;
    Some(is_binary(&sample))
}

/// The folder and all that is under it, sorted. Links are followed, but no folder is entered twice.
fn list_files(folder: PathBuf) -> Result<Vec<PathBuf>> {
    let (mut found, mut pending, mut entered) = (Vec::new(), vec![folder], HashSet::new());
    while let Some(path) = pending.pop() {
        if fs::metadata(&path).is_ok_and(|it| it.is_dir() && entered.insert((it.dev(), it.ino()))) {
            pending.extend(fs::read_dir(&path).into_iter().flatten().flatten().map(|entry| entry.path()));
        }
        found.push(path);
    }
    found.sort();
    Ok(found)
}
