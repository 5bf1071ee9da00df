//! Functions that say what is at a path.

use std::collections::HashSet;
use std::fs::{self, FileType, Metadata};
use std::os::unix::fs::{FileTypeExt, MetadataExt};
use std::path::PathBuf;

use brine_job::function;
use brine_os::digest::Algorithm;
use brine_value::{Dict, Error, Result, Value, dict};
use nix::unistd::AccessFlags;

use crate::account::Database;
use crate::file::path::{self, At, UserPath};
use crate::file::permissions::{self, Mode};
use crate::file::tree;

/// Of a broken link, the link's own.
pub fn look_at(path: &UserPath, follow: bool) -> Result<Metadata> {
    let found = permissions::metadata(path, follow).or_else(|_| path.symlink_metadata());
    found.map_err(|_| Error::execution(format!("Path not found: {path}")))
}

/// The name of a kind of file, and its letter in `file.find`.
pub fn kind(kind: FileType) -> (&'static str, char) {
    let kinds = [
        (kind.is_dir(), "dir", 'd'),
        (kind.is_symlink(), "link", 'l'),
        (kind.is_char_device(), "char", 'c'),
        (kind.is_block_device(), "block", 'b'),
        (kind.is_fifo(), "pipe", 'p'),
        (kind.is_socket(), "socket", 's'),
    ];
    kinds.into_iter().find(|(is, ..)| *is).map_or(("file", 'f'), |(_, name, letter)| (name, letter))
}

/// Access, modification and change, in seconds.
fn times(metadata: &Metadata) -> [f64; 3] {
    [
        (metadata.atime(), metadata.atime_nsec()),
        (metadata.mtime(), metadata.mtime_nsec()),
        (metadata.ctime(), metadata.ctime_nsec()),
    ]
    .map(|(seconds, nanoseconds)| seconds as f64 + 1e-9 * nanoseconds as f64)
}

fn is(path: &UserPath, test: fn(&FileType) -> bool) -> Result<bool> {
    Ok(path.metadata().is_ok_and(|metadata| test(&metadata.file_type())))
}

/// Whether a path leads to a regular file.
#[function("file.file_exists", example = "/etc/hosts")]
fn file_exists(path: UserPath) -> Result<bool> {
    is(&path, FileType::is_file)
}

/// Whether a path leads to a folder.
#[function("file.directory_exists", example = "/etc")]
fn directory_exists(path: UserPath) -> Result<bool> {
    is(&path, FileType::is_dir)
}

/// Whether a path leads to a character device.
#[function("file.is_chrdev", example = "/dev/null")]
fn is_chrdev(name: UserPath) -> Result<bool> {
    is(&name, FileType::is_char_device)
}

/// Whether a path leads to a block device.
#[function("file.is_blkdev", example = "/dev/sda")]
fn is_blkdev(name: UserPath) -> Result<bool> {
    is(&name, FileType::is_block_device)
}

/// Whether a path leads to a named pipe.
#[function("file.is_fifo", example = "/run/initctl")]
fn is_fifo(name: UserPath) -> Result<bool> {
    is(&name, FileType::is_fifo)
}

/// Whether a shell pattern matches any path.
#[function("file.path_exists_glob", example = "'/etc/pam*/pass*'")]
fn path_exists_glob(path: UserPath) -> Result<bool> {
    Ok(!path::glob(&path).is_empty())
}

/// Whether a path is a symbolic link. `nostat` asks its folder instead, which cannot hang on a dead mount.
#[function("file.is_link", example = "/etc/localtime")]
fn is_link(path: UserPath, #[default(false)] nostat: bool) -> Result<bool> {
    if !nostat {
        return Ok(path.is_symlink());
    }
    let mut entries = fs::read_dir(path.folder()).at(path.folder())?.flatten();
    Ok(entries.any(|entry| entry.path() == *path && entry.file_type().is_ok_and(|kind| kind.is_symlink())))
}

/// Whether a file has more than one name.
#[function("file.is_hardlink", example = "/usr/bin/perl")]
fn is_hardlink(path: UserPath) -> Result<bool> {
    Ok(path
        .absolute("Path to file must be absolute.")?
        .symlink_metadata()
        .is_ok_and(|metadata| metadata.nlink() > 1))
}

/// Whether the minion may use a path: `f` asks if it exists, `r`, `w` and `x` for those rights.
#[function("file.access", example = "/etc/hosts r")]
fn access(path: UserPath, mode: String) -> Result<bool> {
    path.absolute("Path to link must be absolute.")?;
    let flags = match mode.as_str() {
        "f" | "0" => AccessFlags::F_OK,
        "r" | "4" => AccessFlags::R_OK,
        "w" | "2" => AccessFlags::W_OK,
        "x" | "1" => AccessFlags::X_OK,
        _ => return Err(Error::invocation("Invalid mode specified.")),
    };
    Ok(nix::unistd::access(&*path, flags).is_ok())
}

/// Describes a file: its type, owner, mode, size and times, and with `hash_type` its digest.
#[function("file.stats", example = "/etc/hosts")]
fn stats(
    path: UserPath,
    hash_type: Option<Algorithm>,
    #[default(true)] follow_symlinks: bool,
) -> Result<Dict> {
    let metadata = look_at(&path, follow_symlinks)?;
    let [atime, mtime, ctime] = times(&metadata);
    let stats = dict! {
        "inode" => metadata.ino(),
        "uid" => metadata.uid(),
        "gid" => metadata.gid(),
        "group" => Database::Groups.name(metadata.gid()),
        "user" => Database::Users.name(metadata.uid()),
        "atime" => atime,
        "mtime" => mtime,
        "ctime" => ctime,
        "size" => metadata.size(),
        "mode" => Mode::of(&metadata),
    };
    if let Some(algorithm) = hash_type {
        stats.insert("sum", algorithm.hex_of_file(&path)?);
    }
    stats.insert("type", kind(metadata.file_type()).0);
    let target = if follow_symlinks {
        path::resolve(&path)
    } else {
        path::normalize(&std::path::absolute(&path).at(&path)?)
    };
    stats.insert("target", target);
    Ok(stats)
}

/// Returns the fields of the `lstat` system call, or nothing for a missing path.
#[function("file.lstat", example = "/etc/localtime")]
fn lstat(path: UserPath) -> Result<Dict> {
    let Ok(metadata) = path.absolute("Path to file must be absolute.")?.symlink_metadata() else {
        return Ok(Dict::new());
    };
    let [atime, mtime, ctime] = times(&metadata);
    Ok(dict! {
        "st_atime" => atime,
        "st_ctime" => ctime,
        "st_gid" => metadata.gid(),
        "st_mode" => metadata.mode(),
        "st_mtime" => mtime,
        "st_nlink" => metadata.nlink(),
        "st_size" => metadata.size(),
        "st_uid" => metadata.uid(),
    })
}

/// Returns the fields of the `statvfs` system call for the file system that holds a path.
#[function("file.statvfs", example = "/var")]
fn statvfs(path: UserPath) -> Result<Dict> {
    let system = nix::sys::statvfs::statvfs(&**path.absolute("File path must be absolute.")?)
        .map_err(|_| Error::execution(format!("Could not statvfs '{path}'")))?;
    Ok(dict! {
        "f_bavail" => system.blocks_available(),
        "f_bfree" => system.blocks_free(),
        "f_blocks" => system.blocks(),
        "f_bsize" => system.block_size(),
        "f_favail" => system.files_available(),
        "f_ffree" => system.files_free(),
        "f_files" => system.files(),
        "f_flag" => system.flags().bits(),
        "f_frsize" => system.fragment_size(),
        "f_namemax" => system.name_max(),
    })
}

/// Returns a link's target, or with `canonicalize` where it leads in the end.
#[function("file.readlink", example = "/etc/localtime")]
fn readlink(path: UserPath, #[default(false)] canonicalize: bool) -> Result<PathBuf> {
    let target = path.absolute(&format!("Path to link must be absolute: {path}"))?.read_link();
    let target = target.map_err(|_| Error::invocation(format!("A valid link was not specified: {path}")))?;
    Ok(if canonicalize { path::resolve(&path) } else { target })
}

/// Lists the names in a folder, `.` and `..` first.
#[function("file.readdir", example = "/etc")]
fn readdir(path: UserPath) -> Result<Vec<Value>> {
    if !path.absolute("Dir path must be absolute.")?.is_dir() {
        return Err(Error::invocation(format!("A valid directory was not specified: {path}")));
    }
    let names =
        fs::read_dir(&path).at(&path)?.map(|entry| Ok(entry.at(&path)?.file_name().to_string_lossy().into()));
    [".", ".."].map(|name| Ok(name.into())).into_iter().chain(names).collect()
}

/// Returns the size in bytes of a file, or of all the files below a folder.
#[function("file.diskusage", example = "/var/log")]
fn diskusage(path: UserPath) -> Result<u64> {
    let below = tree::walk(&path, None).into_iter().map(|entry| entry.path);
    let files = below
        .chain([path.to_path_buf()])
        .filter_map(|path| path.metadata().ok())
        .filter(|file| !file.is_dir());
    let mut counted = HashSet::new();
    Ok(files
        .filter(|file| counted.insert((file.dev(), file.ino())))
        .fold(0, |sum, file| sum.saturating_add(file.size())))
}
