//! Functions that read and set owners and modes.

use std::os::unix::fs::MetadataExt;

use brine_job::{Job, function};
use brine_os::accounts;
use brine_value::{Error, Result, Value};

use super::inspect::look_at;
use crate::account::Database;
use crate::file::path::UserPath;
use crate::file::permissions::{Mode, Permissions};

/// Salt answers an unknown name with empty text.
fn id_or_empty(id: Option<u32>) -> Value {
    id.map_or("".into(), Value::from)
}

/// Returns a user's id, or `''`. With no name, the minion's own.
#[function("file.user_to_uid", example = "root")]
fn user_to_uid(job: &Job, user: Value) -> Result<Value> {
    Ok(if user.is_none() {
        accounts::current_uid().into()
    } else {
        id_or_empty(Database::Users.id(job, &user))
    })
}

/// Returns a group's id, or `''`.
#[function("file.group_to_gid", example = "root")]
fn group_to_gid(job: &Job, group: Value) -> Result<Value> {
    Ok(id_or_empty(Database::Groups.id(job, &group)))
}

/// Returns the name of the user with an id, or the id if there is none.
#[function("file.uid_to_user", example = "0")]
fn uid_to_user(uid: u32) -> Result<Value> {
    Ok(Database::Users.name(uid))
}

/// Returns the name of the group with an id, or the id if there is none.
#[function("file.gid_to_group", example = "0")]
fn gid_to_group(job: &Job, gid: Value) -> Result<Value> {
    let gid = gid.to().ok().or_else(|| Database::Groups.id(job, &gid));
    Ok(gid.map_or("".into(), |gid| Database::Groups.name(gid)))
}

/// Returns the id of a file's owner.
#[function("file.get_uid", example = "/etc/hosts")]
fn get_uid(path: UserPath, #[default(true)] follow_symlinks: bool) -> Result<u32> {
    Ok(look_at(&path, follow_symlinks)?.uid())
}

/// Returns the id of a file's group.
#[function("file.get_gid", example = "/etc/hosts")]
fn get_gid(path: UserPath, #[default(true)] follow_symlinks: bool) -> Result<u32> {
    Ok(look_at(&path, follow_symlinks)?.gid())
}

/// Returns the name of a file's owner.
#[function("file.get_user", example = "/etc/hosts")]
fn get_user(path: UserPath, #[default(true)] follow_symlinks: bool) -> Result<Value> {
    get_uid(path, follow_symlinks).map(|uid| Database::Users.name(uid))
}

/// Returns the name of a file's group.
#[function("file.get_group", example = "/etc/hosts")]
fn get_group(path: UserPath, #[default(true)] follow_symlinks: bool) -> Result<Value> {
    get_gid(path, follow_symlinks).map(|gid| Database::Groups.name(gid))
}

/// Returns a file's mode, such as `0644`.
#[function("file.get_mode", example = "/etc/hosts")]
fn get_mode(path: UserPath, #[default(true)] follow_symlinks: bool) -> Result<Mode> {
    Ok(Mode::of(&look_at(&path, follow_symlinks)?))
}

/// Sets a file's mode, and returns it.
#[function("file.set_mode", example = "/etc/motd 0644")]
fn set_mode(path: UserPath, mode: Value) -> Result<Value> {
    if !path.exists() {
        return Err(Error::execution(format!("{path}: File not found")));
    }
    let Ok(bits) = mode.to() else {
        return Ok(format!("Invalid Mode {}", mode.to_string().trim_start_matches(['0', 'o', 'O'])).into());
    };
    Permissions::default().with_mode(Some(bits)).apply(&path, true)?;
    get_mode(path, true).map(Value::from)
}

/// Returns what is wrong as text, as Salt does, and `None` when it is done.
fn change_owner(
    job: &Job,
    path: &UserPath,
    user: &Value,
    group: &Value,
    follow: bool,
) -> Result<Option<String>> {
    let permissions = Permissions::new(job, Some(user), Some(group), None);
    let [user, group] = permissions.unknown();
    let missing = path.symlink_metadata().err().map(|_| "File not found");
    let problems = [user.map(|_| "User does not exist\n"), group.map(|_| "Group does not exist\n"), missing];
    let problems: String = problems.into_iter().flatten().collect();
    if !problems.is_empty() {
        return Ok(Some(problems));
    }
    // Unlike a state, this lets a change of owner clear the set-id bits.
    let ids = permissions.attributes();
    let change = if follow && path.exists() {
        std::os::unix::fs::chown::<&UserPath>
    } else {
        std::os::unix::fs::lchown
    };
    change(path, ids.uid, ids.gid).map(|()| None).map_err(|error| Error::io(&error, path))
}

/// Sets a file's owner and group.
#[function("file.chown", example = "/etc/motd root root")]
fn chown(job: &Job, path: UserPath, user: Value, group: Value) -> Result<Option<String>> {
    change_owner(job, &path, &user, &group, true)
}

/// Sets the owner and group of a link itself.
#[function("file.lchown", example = "/etc/localtime root root")]
fn lchown(job: &Job, path: UserPath, user: Value, group: Value) -> Result<Option<String>> {
    change_owner(job, &path, &user, &group, false)
}

/// Sets a file's group.
#[function("file.chgrp", example = "/etc/motd root")]
fn chgrp(job: &Job, path: UserPath, group: Value) -> Result<Option<String>> {
    look_at(&path, true)?;
    change_owner(job, &path, &Value::None, &group, true)
}
