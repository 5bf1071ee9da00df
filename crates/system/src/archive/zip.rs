//! Zip files, stored or deflated, with or without a traditional password.

use std::fs::{self, File, Permissions};
use std::io::{self, BufReader, BufWriter, Read};
use std::os::unix::fs::{MetadataExt, PermissionsExt, symlink};
use std::path::{Path, PathBuf};

use brine_value::{Error, Result};
use zip::write::SimpleFileOptions;
use zip::{CompressionMethod, ZipArchive, ZipWriter};

use super::member::{self, Kind, Member};
use super::stage::Stage;
use crate::file::path::At;

const LONGEST_LINK: u64 = 4096;

type Reader = ZipArchive<BufReader<File>>;

fn failure(error: impl std::fmt::Display) -> Error {
    Error::execution(error.to_string())
}

fn open(archive: &Path) -> Result<Reader> {
    let file = BufReader::new(File::open(archive).at(archive)?);
    ZipArchive::new(file).map_err(|_| Error::execution(format!("{} is not a ZIP file", archive.display())))
}

/// A member and its Unix mode, which is 0 if it has none.
fn describe(reader: &mut Reader, index: usize) -> Result<(Member, u32)> {
    let file = reader.by_index_raw(index).map_err(failure)?;
    let mode = file.external_attributes() >> 16;
    let kind = match mode & 0o170_000 {
        0o120_000 => Kind::Symlink,
        0o040_000 => Kind::Folder,
        _ => Kind::File,
    };
    let name = file.name().map_err(failure)?;
    Ok((Member::new(name.as_bytes(), kind, index)?, mode))
}

pub fn members(archive: &Path) -> Result<Vec<Member>> {
    let mut reader = open(archive)?;
    (0..reader.len()).map(|index| Ok(describe(&mut reader, index)?.0)).collect()
}

pub fn is_encrypted(archive: &Path) -> Result<bool> {
    let mut reader = open(archive)?;
    Ok((0..reader.len()).any(|index| reader.by_index_raw(index).is_ok_and(|file| file.encrypted())))
}

pub struct Unzip<'a> {
    pub password: Option<&'a str>,
    pub excludes: &'a [String],
    pub keeps_modes: bool,
}

impl Unzip<'_> {
    pub fn unpack(&self, archive: &Path, stage: &mut Stage) -> Result<Vec<Member>> {
        self.unpack_all(archive, stage)
            .map_err(|error| error.context("Exception encountered unpacking zipfile"))
    }

    fn unpack_all(&self, archive: &Path, stage: &mut Stage) -> Result<Vec<Member>> {
        let (mut reader, mut members, mut modes) = (open(archive)?, Vec::new(), Vec::new());
        for index in 0..reader.len() {
            let (member, mode) = describe(&mut reader, index)?;
            if self.excludes.contains(&member.shown()) {
                continue;
            }
            let path = stage.admit(&member)?;
            if member.kind != Kind::Folder {
                self.create(&mut reader, index, &member, &path).at(stage.destination(&member))?;
            }
            if self.keeps_modes && mode != 0 {
                let mode = Permissions::from_mode(mode & 0o7777);
                match member.kind {
                    Kind::Folder => modes.push((path, mode)),
                    Kind::File => fs::set_permissions(&path, mode).at(&path)?,
                    _ => {}
                }
            }
            members.push(member);
        }
        // Last and from the bottom up, since a folder may be read-only.
        modes.sort_by(|(left, _), (right, _)| left.cmp(right));
        modes.into_iter().rev().try_for_each(|(path, mode)| fs::set_permissions(&path, mode).at(&path))?;
        Ok(members)
    }

    fn create(&self, reader: &mut Reader, index: usize, member: &Member, path: &Path) -> io::Result<()> {
        let mut file = match self.password {
            Some(password) => reader.by_index_decrypt(index, password.as_bytes()),
            None => reader.by_index(index),
        }
        .map_err(io::Error::other)?;
        if member.kind == Kind::Symlink {
            let mut target = Vec::new();
            file.take(LONGEST_LINK).read_to_end(&mut target)?;
            return symlink(member::path_of(&target), path);
        }
        let length = file.size();
        Stage::fill(path, &mut file, length)
    }
}

/// Writes each path under its name. That of a folder ends with a slash.
pub fn pack(into: &File, entries: &[(PathBuf, String)], allows_large: bool) -> Result<()> {
    let (mut writer, zone) = (ZipWriter::new(BufWriter::new(into)), brine_config::host::time_zone());
    for (path, name) in entries {
        let metadata = path.metadata().at(path)?;
        let time = jiff::Timestamp::from_second(metadata.mtime())
            .ok()
            .map(|moment| zone.to_datetime(moment))
            .and_then(|time| {
                let [month, day, hour, minute, second] =
                    [time.month(), time.day(), time.hour(), time.minute(), time.second()]
                        .map(i8::unsigned_abs);
                zip::DateTime::from_date_and_time(
                    time.year().unsigned_abs(),
                    month,
                    day,
                    hour,
                    minute,
                    second,
                )
                .ok()
            });
        let options = SimpleFileOptions::default()
            .compression_method(CompressionMethod::Deflated)
            .last_modified_time(time.unwrap_or_default())
            .unix_permissions(metadata.mode())
            .large_file(allows_large && metadata.len() > u64::from(u32::MAX / 2));
        if metadata.is_dir() {
            writer.add_directory(name.as_str(), options).map_err(failure)?;
        } else if metadata.is_file() {
            writer.start_file(name, options).map_err(failure)?;
            io::copy(&mut File::open(path).at(path)?, &mut writer).at(path)?;
        } else {
            return Err(Error::execution(format!("'{}' is not a regular file", path.display())));
        }
    }
    io::Write::flush(&mut writer.finish().map_err(failure)?).map_err(failure)
}
