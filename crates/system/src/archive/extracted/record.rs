//! The hash of the archive that was last unpacked from a source, kept where Salt keeps it.

use std::fs;
use std::path::{Path, PathBuf};

use brine_config::opt;
use brine_job::Job;
use brine_os::atomic;
use brine_value::Result;

use crate::archive::member::relative;
use crate::file::path::At;
use crate::source::checksum::Checksum;
use crate::source::{Place, Source};

fn location(job: &Job, source: &Source) -> PathBuf {
    let cache = job.options().get(opt::CACHEDIR);
    let name = match &source.place {
        Place::Local(path) => Path::new("local").join(relative(path)),
        Place::Server(path) => format!("files/{}/{path}.hash", source.env).into(),
        Place::Web => {
            let path = source.download(job).path;
            path.strip_prefix(&cache).unwrap_or(&path).with_added_extension("hash")
        }
    };
    cache.join("archive_hash").join(relative(&name))
}

pub fn read(job: &Job, source: &Source) -> Option<Checksum> {
    let text = fs::read_to_string(location(job, source)).ok()?;
    text.lines().rev().find_map(|line| Checksum::bare(line.split_once(':')?.1))
}

pub fn write(job: &Job, source: &Source, Checksum { algorithm, digest }: &Checksum) -> Result<()> {
    let path = location(job, source);
    path.parent().map_or(Ok(()), fs::create_dir_all).at(&path)?;
    atomic::write(path, format!("{}:{digest}\n", algorithm.name()), 0o644)
}
