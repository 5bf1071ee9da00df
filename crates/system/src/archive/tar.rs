//! Tar files, streamed. gzip is undone here, and other compression by its own program.

use std::collections::HashMap;
use std::fs::{self, File, Permissions};
use std::io::{self, BufRead, BufReader, Read};
use std::os::unix::fs::{PermissionsExt, lchown, symlink};
use std::path::Path;
use std::process::{Child, Command, Stdio};

use brine_os::accounts::{self, Group, User};
use brine_os::process::which;
use brine_text::shell;
use brine_value::{Error, Result};
use flate2::bufread::MultiGzDecoder;
use nix::sys::stat::{UtimensatFlags, utimensat};
use nix::sys::time::TimeSpec;
use tar::{Archive, EntryType, Header};

use super::member::{self, Kind, Member};
use super::stage::Stage;
use crate::file::node;
use crate::file::path::At;

const BUFFER: usize = 128 * 1024;

/// How each kind of file starts, and the program that takes `-dc` for it.
const COMPRESSORS: [(&[u8], &str); 7] = [
    (b"BZh", "bzip2"),
    (b"\xfd7zXZ\0", "xz"),
    (b"\x5d\0\0", "xz"),
    (b"\x28\xb5\x2f\xfd", "zstd"),
    (b"LZIP", "lzip"),
    (b"\x04\x22\x4d\x18", "lz4"),
    (b"\x1f\x9d", "gzip"),
];

/// A child's output, which ends with an error if the child fails.
struct Decompressed(Child);

impl Decompressed {
    fn start(words: &[String], archive: &Path) -> Result<Self> {
        let (program, options) =
            words.split_first().ok_or_else(|| Error::invocation("Invalid CLI options"))?;
        let missing = || Error::execution(format!("'{program}' is needed to decompress it: install it"));
        let mut command = Command::new(which(program).ok_or_else(missing)?);
        command.args(options).arg(archive).stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::null());
        command.spawn().map(Self).at(program)
    }
}

impl Read for Decompressed {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.0.stdout.as_mut().map_or(Ok(0), |output| output.read(buffer))?;
        if count == 0 && !buffer.is_empty() && !self.0.wait()?.success() {
            return Err(io::Error::other("it could not be decompressed, so it is cut short or damaged"));
        }
        Ok(count)
    }
}

impl Drop for Decompressed {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

type Stream = Box<dyn Read>;
type Entry<'a> = tar::Entry<'a, Stream>;

fn open(archive: &Path, decompressor: Option<&str>) -> Result<Stream> {
    let mut file = BufReader::with_capacity(BUFFER, File::open(archive).at(archive)?);
    let head = file.fill_buf().at(archive)?;
    let (is_plain, is_gzip) = (head.get(257..262) == Some(b"ustar"), head.starts_with(b"\x1f\x8b"));
    let known = COMPRESSORS.iter().find(|(magic, _)| head.starts_with(magic));
    let words = match (known, decompressor) {
        _ if is_plain => return Ok(Box::new(file)),
        _ if is_gzip => return Ok(Box::new(BufReader::with_capacity(BUFFER, MultiGzDecoder::new(file)))),
        (Some((_, program)), _) => vec![(*program).to_owned(), "-dc".to_owned(), "--".to_owned()],
        (None, Some(command)) => shell::split(command)?,
        (None, None) => return Ok(Box::new(file)),
    };
    Ok(Box::new(BufReader::with_capacity(BUFFER, Decompressed::start(&words, archive)?)))
}

fn read(
    archive: &Path,
    decompressor: Option<&str>,
    mut visit: impl FnMut(&Member, &mut Entry<'_>) -> Result<()>,
) -> Result<Vec<Member>> {
    let (mut reader, mut members) = (Archive::new(open(archive, decompressor)?), Vec::new());
    for entry in reader.entries().at(archive)? {
        let mut entry = entry.at(archive)?;
        let kind = match entry.header().entry_type() {
            EntryType::XGlobalHeader => continue,
            EntryType::Directory => Kind::Folder,
            EntryType::Symlink => Kind::Symlink,
            EntryType::Link => Kind::HardLink(member::path_of(&entry.link_name_bytes().unwrap_or_default())),
            _ => Kind::File,
        };
        let member = Member::new(&entry.path_bytes(), kind, members.len())?;
        visit(&member, &mut entry)?;
        members.push(member);
    }
    // The compressor's checksum comes last. Padding after it is no fault.
    match io::copy(&mut reader.into_inner(), &mut io::sink()) {
        Err(error) if error.to_string() != "invalid gzip header" => Err(Error::io(&error, archive)),
        // Even a tar file without members has its closing blocks.
        Ok(0) if members.is_empty() => Err(Error::execution("it holds nothing")),
        _ => Ok(members),
    }
}

pub fn members(archive: &Path, decompressor: Option<&str>) -> Result<Vec<Member>> {
    read(archive, decompressor, |_, _| Ok(()))
}

pub fn unpack(archive: &Path, decompressor: Option<&str>, stage: &mut Stage) -> Result<Vec<Member>> {
    let (mut owners, mut folders) = (Owners::default(), Vec::new());
    let members = read(archive, decompressor, |member, entry| {
        let path = stage.admit(member)?;
        match &member.kind {
            Kind::Folder => {
                folders.push((path, entry.header().clone()));
                Ok(())
            }
            Kind::HardLink(to) => fs::hard_link(stage.root().join(member::relative(to)), &path),
            _ => create(&path, entry).and_then(|()| owners.dress(&path, entry.header())),
        }
        .at(stage.destination(member))
    })?;
    // Last and from the bottom up, since a folder may be read-only.
    folders.sort_by(|(left, _), (right, _)| left.cmp(right));
    folders.iter().rev().try_for_each(|(path, header)| owners.dress(path, header).at(path))?;
    Ok(members)
}

fn create(path: &Path, entry: &mut Entry<'_>) -> io::Result<()> {
    let (header, length) = (entry.header(), entry.size());
    let numbers = || -> io::Result<(u64, u64)> {
        Ok((header.device_major()?.unwrap_or(0).into(), header.device_minor()?.unwrap_or(0).into()))
    };
    match header.entry_type() {
        EntryType::Symlink => symlink(member::path_of(&entry.link_name_bytes().unwrap_or_default()), path),
        EntryType::Char => Ok(node::Kind::Character.make(path, numbers()?)?),
        EntryType::Block => Ok(node::Kind::Block.make(path, numbers()?)?),
        EntryType::Fifo => Ok(node::Kind::Pipe.make(path, (0, 0))?),
        _ => Stage::fill(path, entry, length),
    }
}

/// The ids that this host has for the archive's account names.
#[derive(Default)]
struct Owners {
    users: HashMap<String, Option<u32>>,
    groups: HashMap<String, Option<u32>>,
}

impl Owners {
    /// Only root gives files away: to the account of that name, or else of that number.
    fn dress(&mut self, path: &Path, header: &Header) -> io::Result<()> {
        if accounts::current_uid() == 0 {
            let name = |bytes: Option<&[u8]>| String::from_utf8_lossy(bytes.unwrap_or_default()).into_owned();
            let number = |id: io::Result<u64>| u32::try_from(id.ok()?).ok();
            let uid = self
                .users
                .entry(name(header.username_bytes()))
                .or_insert_with_key(|name| Some(User::by_name(name)?.uid));
            let gid = self
                .groups
                .entry(name(header.groupname_bytes()))
                .or_insert_with_key(|name| Some(Group::by_name(name)?.gid));
            // It fails for an id that a container does not have.
            if let Err(error) = lchown(path, uid.or(number(header.uid())), gid.or(number(header.gid()))) {
                tracing::debug!("Could not set the owner of {}: {error}", path.display());
            }
        }
        if header.entry_type() != EntryType::Symlink {
            fs::set_permissions(path, Permissions::from_mode(header.mode()? & 0o7777))?;
        }
        let time = TimeSpec::new(header.mtime().ok().and_then(|time| time.try_into().ok()).unwrap_or(0), 0);
        Ok(utimensat(nix::fcntl::AT_FDCWD, path, &time, &time, UtimensatFlags::NoFollowSymlink)?)
    }
}
