//! Users and groups, as the system's name service knows them. Nothing is remembered.

use std::ffi::CString;
use std::path::PathBuf;

use nix::unistd::{self, Gid, Uid};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct User {
    pub name: String,
    /// Usually `x`.
    pub password: String,
    pub uid: u32,
    pub gid: u32,
    pub gecos: String,
    pub home: PathBuf,
    pub shell: PathBuf,
}

impl User {
    pub fn by_name(name: &str) -> Option<Self> {
        unistd::User::from_name(name).ok()?.map(Self::from)
    }

    pub fn by_id(uid: u32) -> Option<Self> {
        unistd::User::from_uid(Uid::from_raw(uid)).ok()?.map(Self::from)
    }

    /// The effective user, if it has an account.
    pub fn current() -> Option<Self> {
        Self::by_id(current_uid())
    }

    /// The primary group and every supplementary one.
    pub fn group_ids(&self) -> Vec<u32> {
        let name = CString::new(self.name.as_str()).ok();
        let groups = name.and_then(|name| unistd::getgrouplist(&name, Gid::from_raw(self.gid)).ok());
        groups.map_or_else(|| vec![self.gid], |groups| groups.into_iter().map(Gid::as_raw).collect())
    }
}

impl From<unistd::User> for User {
    fn from(user: unistd::User) -> Self {
        Self {
            name: user.name,
            password: user.passwd.to_string_lossy().into_owned(),
            uid: user.uid.as_raw(),
            gid: user.gid.as_raw(),
            gecos: user.gecos.to_string_lossy().into_owned(),
            home: user.dir,
            shell: user.shell,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Group {
    pub name: String,
    /// Usually `x`.
    pub password: String,
    pub gid: u32,
    pub members: Vec<String>,
}

impl Group {
    pub fn by_name(name: &str) -> Option<Self> {
        unistd::Group::from_name(name).ok()?.map(Self::from)
    }

    pub fn by_id(gid: u32) -> Option<Self> {
        unistd::Group::from_gid(Gid::from_raw(gid)).ok()?.map(Self::from)
    }
}

impl From<unistd::Group> for Group {
    fn from(group: unistd::Group) -> Self {
        let password = group.passwd.to_string_lossy().into_owned();
        Self { name: group.name, password, gid: group.gid.as_raw(), members: group.mem }
    }
}

/// The effective user id.
pub fn current_uid() -> u32 {
    unistd::geteuid().as_raw()
}

/// The effective group id.
pub fn current_gid() -> u32 {
    unistd::getegid().as_raw()
}

/// The effective user's name, or its number if it has no account.
pub fn current_user_name() -> String {
    User::current().map_or_else(|| current_uid().to_string(), |user| user.name)
}

/// Replaces a leading `~` or `~user` by that home folder. An unknown user leaves the path as it is.
pub fn expand_user(path: &str) -> String {
    let Some(tail) = path.strip_prefix('~') else {
        return path.to_owned();
    };
    let (name, rest) = tail.split_at(tail.find('/').unwrap_or(tail.len()));
    let home = match name {
        "" => std::env::var_os("HOME").map(PathBuf::from).or_else(|| Some(User::current()?.home)),
        _ => User::by_name(name).map(|user| user.home),
    };
    match home.map(|home| format!("{}{rest}", home.to_string_lossy().trim_end_matches('/'))) {
        Some(expanded) if expanded.is_empty() => "/".to_owned(),
        Some(expanded) => expanded,
        None => path.to_owned(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn root_is_found_by_name_and_by_id() {
        let root = User::by_name("root").unwrap();
        assert_eq!(User::by_id(0).as_ref(), Some(&root));
        assert!(root.group_ids().contains(&root.gid));
        assert_eq!(User::by_name("no\0body"), None);
    }

    #[test]
    fn only_a_leading_tilde_of_a_known_user_is_expanded() {
        let home = User::by_name("root").unwrap().home;
        assert_eq!(PathBuf::from(expand_user("~root/a/~")), home.join("a/~"));
        assert_eq!(expand_user("~no-such-user/a"), "~no-such-user/a");
        assert_eq!(expand_user("/a/~root"), "/a/~root");
    }
}
