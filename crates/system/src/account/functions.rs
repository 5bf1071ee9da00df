//! The functions that read accounts. With `root`, they read that folder's `etc` instead of the host's.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use brine_job::function;
use brine_os::accounts::{Group, User};

use brine_value::{Dict, Error, Result, dict};

use super::Database;
use super::user::Gecos;
use crate::file::path::base_name;
use crate::tool::Tool;

/// Every account's fields. `getent` sees directory services as well as the file.
fn records<const FIELDS: usize>(database: Database, root: Option<&Path>) -> Result<Vec<[String; FIELDS]>> {
    let name = base_name(database.file());
    let listing = match root {
        Some(root) => brine_files::read_whole(&root.join("etc").join(name))?,
        None => Tool::new("getent").arg(name).raw()?.stdout,
    };
    let fields = |line: &str| line.split(':').map(str::to_owned).collect::<Vec<_>>().try_into().ok();
    Ok(String::from_utf8_lossy(&listing).lines().filter_map(fields).collect())
}

fn users(root: Option<&Path>) -> Result<Vec<User>> {
    let user = |[name, password, uid, gid, gecos, home, shell]: [String; 7]| {
        Some(User {
            name,
            password,
            uid: uid.parse().ok()?,
            gid: gid.parse().ok()?,
            gecos,
            home: home.into(),
            shell: shell.into(),
        })
    };
    Ok(records(Database::Users, root)?.into_iter().filter_map(user).collect())
}

pub(super) fn groups(root: Option<&Path>) -> Result<Vec<Group>> {
    let group = |[name, password, gid, members]: [String; 4]| {
        let members = members.split(',').filter(|member| !member.is_empty()).map(str::to_owned).collect();
        Some(Group { name, password, gid: gid.parse().ok()?, members })
    };
    Ok(records(Database::Groups, root)?.into_iter().filter_map(group).collect())
}

pub(super) fn find_user(name: &str, root: Option<&Path>) -> Result<Option<User>> {
    Ok(match root {
        Some(_) => users(root)?.into_iter().find(|user| user.name == name),
        None => User::by_name(name),
    })
}

pub(super) fn existing_user(name: &str, root: Option<&Path>) -> Result<User> {
    find_user(name, root)?.ok_or_else(|| Error::execution(format!("User '{name}' does not exist")))
}

pub(super) fn find_group(name: &str, root: Option<&Path>) -> Result<Option<Group>> {
    Ok(match root {
        Some(_) => groups(root)?.into_iter().find(|group| group.name == name),
        None => Group::by_name(name),
    })
}

pub(super) fn group_names(user: &User, root: Option<&Path>) -> Vec<String> {
    let mut own: Vec<_> = match root {
        Some(_) => groups(root).unwrap_or_default(),
        None => user.group_ids().into_iter().filter_map(Group::by_id).collect(),
    };
    own.retain(|group| root.is_none() || group.gid == user.gid || group.members.contains(&user.name));
    own.into_iter().map(|group| group.name).collect::<BTreeSet<_>>().into_iter().collect()
}

pub(super) fn describe_user(user: User, root: Option<&Path>) -> Dict {
    let groups = group_names(&user, root);
    let info = dict! {
        "gid" => user.gid,
        "groups" => groups,
        "home" => user.home,
        "name" => user.name,
        "passwd" => user.password,
        "shell" => user.shell,
        "uid" => user.uid,
    };
    for (field, text) in Gecos::FIELDS.into_iter().zip(Gecos::split(&user.gecos)) {
        info.insert(field, text);
    }
    info
}

pub(super) fn describe_group(group: Group) -> Dict {
    dict! { "name" => group.name, "passwd" => group.password, "gid" => group.gid, "members" => group.members }
}

/// Describes a user's account. The result is empty if there is none.
#[function("user.info", example = "root")]
fn user_info(name: Option<String>, root: Option<PathBuf>) -> Result<Dict> {
    let user = find_user(&name.unwrap_or_default(), root.as_deref())?;
    Ok(user.map(|user| describe_user(user, root.as_deref())).unwrap_or_default())
}

/// Describes every user's account. The accounts are always read afresh.
#[function("user.getent")]
fn user_getent(#[default(false)] _refresh: bool, root: Option<PathBuf>) -> Result<Vec<Dict>> {
    Ok(users(root.as_deref())?.into_iter().map(|user| describe_user(user, root.as_deref())).collect())
}

/// Lists the names of all users.
#[function("user.list_users")]
pub fn list_users(root: Option<PathBuf>) -> Result<Vec<String>> {
    let mut names: Vec<_> = users(root.as_deref())?.into_iter().map(|user| user.name).collect();
    names.sort_unstable();
    Ok(names)
}

/// Lists the groups that a user is in.
#[function("user.list_groups", example = "root")]
fn list_groups(name: String) -> Result<Vec<String>> {
    Ok(User::by_name(&name).map(|user| group_names(&user, None)).unwrap_or_default())
}

/// Returns the name of a user's primary group.
#[function("user.primary_group", example = "root")]
fn primary_group(name: String) -> Result<String> {
    Ok(Database::Groups.name(existing_user(&name, None)?.gid).to_string())
}

/// Describes a group. The result is empty if there is none.
#[function("group.info", example = "root")]
fn group_info(name: String, root: Option<PathBuf>) -> Result<Dict> {
    Ok(find_group(&name, root.as_deref())?.map(describe_group).unwrap_or_default())
}

/// Describes every group. The groups are always read afresh.
#[function("group.getent")]
fn group_getent(#[default(false)] _refresh: bool, root: Option<PathBuf>) -> Result<Vec<Dict>> {
    Ok(groups(root.as_deref())?.into_iter().map(describe_group).collect())
}
