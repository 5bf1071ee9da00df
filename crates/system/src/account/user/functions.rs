//! The functions that change users. With `root`, they change that folder's accounts instead of the host's.

use std::path::PathBuf;

use brine_job::function;
use brine_os::accounts::User;
use brine_value::{Error, Result, Value};

use super::{Gecos, Modify, NewUser, remove};
use crate::account::functions::{existing_user, find_user};
use crate::account::numeric_id;
use crate::arguments::comma_separated;
use crate::tool::succeeded;

fn group_list(groups: &Value) -> Vec<String> {
    comma_separated(groups).into_iter().filter(|group| !group.is_empty()).collect()
}

/// Creates a user. `loginclass` means something on BSD only.
#[function("user.add", example = "ada 1200 groups=staff,video shell=/bin/bash")]
#[allow(clippy::too_many_arguments)]
fn add(
    name: String,
    uid: Option<Value>,
    gid: Option<String>,
    groups: Option<Value>,
    home: Option<String>,
    shell: Option<String>,
    #[default(true)] unique: bool,
    #[default(false)] system: bool,
    #[flatten] gecos: Gecos,
    #[default(true)] createhome: bool,
    _loginclass: Option<Value>,
    #[default(false)] nologinit: bool,
    root: Option<PathBuf>,
    usergroup: Option<bool>,
    #[default(false)] local: bool,
) -> Result<bool> {
    let (groups, root) = (group_list(&groups.unwrap_or_default()), root.as_deref());
    let user = NewUser {
        name: &name,
        uid: numeric_id(uid.as_ref())?,
        gid: gid.as_deref(),
        groups: &groups,
        home: home.as_deref(),
        shell: shell.as_deref(),
        gecos: &gecos,
        unique,
        system,
        createhome,
        nologinit,
        usergroup,
        local,
    };
    let is_added = succeeded(user.creation(root)?.succeed());
    if is_added && !groups.is_empty() {
        succeeded(Modify { name: &name, root }.groups(&groups, false));
    }
    Ok(is_added)
}

/// Removes a user. `remove` takes the home folder and mail too, and `force` a user who is logged in.
#[function("user.delete", example = "ada remove=True force=True")]
fn delete(
    name: String,
    #[name("remove")]
    #[default(false)]
    purge: bool,
    #[default(false)] force: bool,
    root: Option<PathBuf>,
    #[default(false)] local: bool,
) -> Result<bool> {
    Ok(succeeded(remove(&name, purge, force, root.as_deref(), local)))
}

/// Sets one field, unless it has that value already.
fn set(
    name: &str,
    root: Option<PathBuf>,
    flag: &str,
    value: &str,
    field: fn(User) -> String,
) -> Result<bool> {
    let root = root.as_deref();
    Ok(field(existing_user(name, root)?) == value || succeeded(Modify { name, root }.set(flag, value)))
}

/// Gives a user another uid.
#[function("user.chuid", example = "ada 4376")]
fn chuid(name: String, uid: String, root: Option<PathBuf>) -> Result<bool> {
    set(&name, root, "-u", &uid, |user| user.uid.to_string())
}

/// Gives a user another primary group.
#[function("user.chgid", example = "ada 4376")]
fn chgid(name: String, gid: String, root: Option<PathBuf>) -> Result<bool> {
    set(&name, root, "-g", &gid, |user| user.gid.to_string())
}

/// Gives a user another shell.
#[function("user.chshell", example = "ada /bin/zsh")]
fn chshell(name: String, shell: String, root: Option<PathBuf>) -> Result<bool> {
    set(&name, root, "-s", &shell, |user| user.shell.display().to_string())
}

/// Gives a user another name.
#[function("user.rename", example = "ada lovelace")]
fn rename(name: String, new_name: String, root: Option<PathBuf>) -> Result<bool> {
    if find_user(&new_name, root.as_deref())?.is_some() {
        return Err(Error::execution(format!("User '{new_name}' already exists")));
    }
    set(&name, root, "-l", &new_name, |user| user.name)
}

/// Gives a user another home folder. `persist` moves the old one's contents there.
#[function("user.chhome", example = "ada /srv/ada True")]
fn chhome(
    name: String,
    home: String,
    #[default(false)] persist: bool,
    root: Option<PathBuf>,
) -> Result<bool> {
    let root = root.as_deref();
    let is_there = existing_user(&name, root)?.home.as_os_str() == home.as_str();
    Ok(is_there || succeeded(Modify { name: &name, root }.home(&home, persist)))
}

/// Replaces a user's supplementary groups, or with `append` adds to them.
#[function("user.chgroups", example = "ada staff,video True")]
fn chgroups(
    name: String,
    groups: Value,
    #[default(false)] append: bool,
    root: Option<PathBuf>,
) -> Result<bool> {
    Ok(succeeded(Modify { name: &name, root: root.as_deref() }.groups(&group_list(&groups), append)))
}

fn set_gecos(name: &str, root: Option<PathBuf>, gecos: &Gecos) -> Result<bool> {
    let whole = gecos.over(&existing_user(name, root.as_deref())?.gecos);
    // A comma would spill into the next part.
    Ok(gecos.differences(&whole).is_empty() && set(name, root, "-c", &whole, |user| user.gecos)?)
}

fn text(value: &Value) -> Option<String> {
    Some(if value.is_none() { String::new() } else { value.to_string() })
}

/// Sets a user's full name.
#[function("user.chfullname", example = "ada 'Ada Lovelace'")]
fn chfullname(name: String, fullname: Value, root: Option<PathBuf>) -> Result<bool> {
    set_gecos(&name, root, &Gecos { fullname: text(&fullname), ..Gecos::default() })
}

/// Sets a user's room number.
#[function("user.chroomnumber", example = "ada 123")]
fn chroomnumber(name: String, roomnumber: Value, root: Option<PathBuf>) -> Result<bool> {
    set_gecos(&name, root, &Gecos { roomnumber: text(&roomnumber), ..Gecos::default() })
}

/// Sets a user's telephone number at work.
#[function("user.chworkphone", example = "ada 5550100")]
fn chworkphone(name: String, workphone: Value, root: Option<PathBuf>) -> Result<bool> {
    set_gecos(&name, root, &Gecos { workphone: text(&workphone), ..Gecos::default() })
}

/// Sets a user's telephone number at home.
#[function("user.chhomephone", example = "ada 5550101")]
fn chhomephone(name: String, homephone: Value, root: Option<PathBuf>) -> Result<bool> {
    set_gecos(&name, root, &Gecos { homephone: text(&homephone), ..Gecos::default() })
}

/// Sets the last, free part of a user's comment field.
#[function("user.chother", example = "ada 'on leave'")]
fn chother(name: String, other: Value, root: Option<PathBuf>) -> Result<bool> {
    set_gecos(&name, root, &Gecos { other: text(&other), ..Gecos::default() })
}

/// Returns `False`: Linux has no login classes.
#[function("user.get_loginclass", example = "ada")]
fn get_loginclass(_name: String) -> Result<bool> {
    Ok(false)
}

/// Changes nothing and returns `False`: Linux has no login classes.
#[function("user.chloginclass", example = "ada staff")]
fn chloginclass(_name: String, _loginclass: Value, _root: Option<PathBuf>) -> Result<bool> {
    Ok(false)
}
