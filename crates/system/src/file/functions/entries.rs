//! Functions that make, move and remove files, folders and links.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use brine_job::{Job, function};
use brine_value::{Dict, Error, Result, Value, dict, list};

use crate::arguments::warn_of_unused;
use crate::file::path::{self, At, UserPath};
use crate::file::permissions::{Mode, Permissions};
use crate::file::{tree, write};

const NOT_ABSOLUTE: &str = "File path must be absolute.";

/// Creates a file if it is missing, and sets its times: to seconds since 1970, or to now.
#[function("file.touch", example = "/var/log/app.log")]
fn touch(job: &Job, name: UserPath, atime: Option<Value>, mtime: Option<Value>) -> Result<bool> {
    let seconds = |time: Option<Value>| {
        time.unwrap_or_default().to().map_err(|_| Error::invocation("atime and mtime must be integers"))
    };
    write::touch(job, &name, seconds(atime)?, seconds(mtime)?).map_err(|error| {
        Error::execution(error.to_string().split(" (os error").next().unwrap_or_default())
    })?;
    Ok(true)
}

/// Makes sure that a folder and its parents exist. Those that it creates get this owner and mode.
#[function("file.mkdir", example = "/srv/app/data")]
fn mkdir(
    job: &Job,
    dir_path: UserPath,
    user: Option<Value>,
    group: Option<Value>,
    mode: Option<Mode>,
) -> Result<bool> {
    tree::make_folders(job, &dir_path, &Permissions::new(job, user.as_ref(), group.as_ref(), mode))
        .map(|()| true)
}

/// As `file.mkdir`, but the mode is `0755` by default.
#[function("file.makedirs_perms", example = "/srv/app/data")]
fn makedirs_perms(
    job: &Job,
    name: UserPath,
    user: Option<Value>,
    group: Option<Value>,
    #[default("0755")] mode: Option<Mode>,
) -> Result<()> {
    mkdir(job, name, user, group, mode).map(drop)
}

/// Makes the folder that holds a path. End the path with a slash to make the last part too.
#[function("file.makedirs", example = "/srv/app/data/")]
fn makedirs(
    job: &Job,
    path: UserPath,
    user: Option<Value>,
    group: Option<Value>,
    mode: Option<Mode>,
) -> Result<Option<String>> {
    let folder = path::normalize(path.folder());
    if folder.is_dir() {
        return Ok(Some(format!("Directory '{}' already exists", folder.display())));
    }
    if folder.exists() {
        return Ok(Some(format!("The path '{}' already exists and is not a directory", folder.display())));
    }
    path.absolute(
        "Recursive creation for path '' would result in an infinite loop. Please use an absolute path.",
    )?;
    tree::make_folders(job, &folder, &Permissions::new(job, user.as_ref(), group.as_ref(), mode))
        .map(|()| None)
}

/// Removes a file, a link, or a folder with all that is in it. `False` if nothing was there.
#[function("file.remove", example = "/tmp/old")]
fn remove(path: UserPath, #[kwargs] kwargs: Dict) -> Result<bool> {
    // `force` is for Windows.
    kwargs.remove("force");
    warn_of_unused("file.remove", &kwargs);
    tree::remove(path.absolute(&format!("File path must be absolute: {path}"))?)
}

/// Removes an empty folder, and with `recurse` the empty ones below it first. `older_than` spares
/// those changed in the last so many days. `verbose` lists what was removed and what failed.
#[function("file.rmdir", example = "/tmp/old")]
fn rmdir(
    path: UserPath,
    #[default(false)] recurse: bool,
    #[default(false)] verbose: bool,
    older_than: Option<u32>,
) -> Result<Value> {
    if !path.absolute(NOT_ABSOLUTE)?.is_dir() {
        return Err(Error::invocation(format!("A valid directory was not specified: {path}")));
    }
    let age = older_than.filter(|days| *days > 0).map(|days| Duration::from_secs(u64::from(days) * 86_400));
    let is_old = |folder: &Path| {
        let elapsed = || folder.metadata().ok()?.modified().ok()?.elapsed().ok();
        age.is_none_or(|age| elapsed().is_some_and(|elapsed| elapsed > age))
    };
    let below = if recurse { tree::walk(&path, None) } else { Vec::new() };
    let folders = below.into_iter().rev().filter(|entry| entry.is_folder).map(|entry| entry.path);
    let (mut deleted, mut errors) = (Vec::new(), Vec::new());
    for folder in folders.chain([path.to_path_buf()]).filter(|folder| is_old(folder)) {
        match fs::remove_dir(&folder).at(&folder) {
            Ok(()) => deleted.push(folder),
            Err(error) => errors.push(list![folder, error.message]),
        }
    }
    let result = errors.is_empty() && (recurse || !deleted.is_empty());
    Ok(if verbose {
        dict! { "deleted" => deleted, "errors" => errors, "result" => result }.into()
    } else {
        result.into()
    })
}

/// Makes `path` a symbolic link to `src`. With `force` or `atomic` it replaces a file or a link, in
/// one step either way.
#[function("file.symlink", example = "/usr/share/zoneinfo/UTC /etc/localtime")]
fn symlink(
    src: PathBuf,
    path: UserPath,
    #[default(false)] force: bool,
    #[default(false)] atomic: bool,
    #[default(true)] _follow_symlinks: bool,
) -> Result<bool> {
    match path.absolute(&format!("Link path must be absolute: {path}"))?.symlink_metadata() {
        Ok(_) if tree::points_to(&path, &src) => Ok(true),
        Ok(there) if !force && !atomic => Err(Error::execution(match there.is_symlink() {
            true => format!("Found existing symlink: {path}"),
            false => format!("Existing path is not a symlink: {path}"),
        })),
        _ => tree::point_link(&path, &src)
            .map(|()| true)
            .map_err(|error| error.context(format_args!("Could not create '{path}'"))),
    }
}

/// Makes `path` a hard link to `src`.
#[function("file.link", example = "/srv/a /srv/b")]
fn link(src: UserPath, path: UserPath) -> Result<bool> {
    let linked = fs::hard_link(src.absolute(NOT_ABSOLUTE)?, &path).at(&src);
    linked.map(|()| true).map_err(|error| error.context(format_args!("Could not create '{path}'")))
}

/// Renames a file or a folder within its file system.
#[function("file.rename", example = "/srv/a /srv/b")]
fn rename(src: UserPath, dst: UserPath) -> Result<bool> {
    let renamed = fs::rename(src.absolute(NOT_ABSOLUTE)?, &dst).at(&src);
    renamed.map(|()| true).map_err(|error| error.context(format_args!("Could not rename '{src}' to '{dst}'")))
}

/// Moves a file or a folder, into `dst` if that is a folder. Between file systems it is copied and
/// then removed, unless `disallow_copy_and_unlink` is set.
#[function("file.move", example = "/srv/a /mnt/b")]
fn r#move(src: UserPath, dst: UserPath, #[default(false)] disallow_copy_and_unlink: bool) -> Result<Value> {
    if disallow_copy_and_unlink {
        return rename(src, dst).map(Value::from);
    }
    src.absolute("Source path must be absolute.")?;
    dst.absolute("Destination path must be absolute.")?;
    let moved = match src.file_name().filter(|_| dst.is_dir()).map(|name| dst.join(name)) {
        Some(inside) if inside.exists() => {
            Err(Error::execution(format!("Destination path '{}' already exists", inside.display())))
        }
        inside => tree::move_to(&src, inside.as_deref().unwrap_or(&dst)),
    };
    moved.map_err(|error| error.context(format_args!("Unable to move '{src}' to '{dst}'")))?;
    Ok(dict! { "result" => true, "comment" => format!("'{src}' moved to '{dst}'") }.into())
}

/// Copies a file with its owner and mode. A folder needs `recurse`, and is merged into `dst` unless
/// `remove_existing` is set.
#[function("file.copy", example = "/etc/motd /etc/motd.old")]
fn copy(
    src: UserPath,
    dst: UserPath,
    #[default(false)] recurse: bool,
    #[default(false)] remove_existing: bool,
) -> Result<bool> {
    if !src.absolute(NOT_ABSOLUTE)?.exists() {
        return Err(Error::execution(format!("No such file or directory '{src}'")));
    }
    if (src.is_dir() || dst.is_dir()) && !recurse {
        return Err(Error::invocation(
            "Cannot copy overwriting a directory without recurse flag set to true!",
        ));
    }
    let (from, to) = (path::resolve(&src), path::resolve(&dst));
    let copied = if !src.is_dir() {
        write::copy(&from, &to)
    } else if remove_existing && from.starts_with(&to) {
        Err(Error::execution("removing the destination would remove the source"))
    } else if let Some(folder) = to.parent().filter(|_| remove_existing && to.exists()) {
        tree::scratch_in(folder).and_then(|scratch| {
            let copy = scratch.path().join("copy");
            tree::copy_folder(&from, &copy).and_then(|()| tree::move_over(&copy, &to))
        })
    } else {
        tree::copy_folder(&from, &to)
    };
    copied.map(|()| true).map_err(|error| error.context(format_args!("Could not copy '{src}' to '{dst}'")))
}
