//! Creating, changing and removing users.

mod absent;
mod functions;
mod password;
mod present;

use std::collections::BTreeSet;
use std::path::Path;

use brine_job::Parameters;
use brine_os::accounts::Group;
use brine_value::Result;

use super::functions::{existing_user, group_names};
use super::suite;
use crate::tool::{Program, Tool};

/// The parts of an account's comment field. One that is not given stays as it is.
#[derive(Default, Parameters)]
pub struct Gecos {
    fullname: Option<String>,
    roomnumber: Option<String>,
    workphone: Option<String>,
    homephone: Option<String>,
    other: Option<String>,
}

impl Gecos {
    pub const FIELDS: [&'static str; 5] = ["fullname", "roomnumber", "workphone", "homephone", "other"];

    pub fn split(text: &str) -> [&str; 5] {
        let mut parts = text.splitn(5, ',');
        [(); 5].map(|()| parts.next().unwrap_or_default())
    }

    fn parts(&self) -> [Option<&str>; 5] {
        [&self.fullname, &self.roomnumber, &self.workphone, &self.homephone, &self.other]
            .map(Option::as_deref)
    }

    /// The whole field, with these parts in place of `current`'s.
    fn over(&self, current: &str) -> String {
        let parts = self.parts().into_iter().zip(Self::split(current));
        let parts: Vec<_> = parts.map(|(wanted, current)| wanted.unwrap_or(current)).collect();
        parts.join(",").trim_end_matches(',').to_owned()
    }

    /// The parts, by name, that `current` does not have.
    fn differences(&self, current: &str) -> Vec<(&'static str, &str)> {
        let parts = Self::FIELDS.into_iter().zip(self.parts()).zip(Self::split(current));
        parts
            .filter_map(|((field, wanted), current)| Some((field, wanted.filter(|it| *it != current)?)))
            .collect()
    }
}

struct NewUser<'a> {
    name: &'a str,
    uid: Option<u32>,
    /// A group's name or number.
    gid: Option<&'a str>,
    groups: &'a [String],
    home: Option<&'a str>,
    shell: Option<&'a str>,
    gecos: &'a Gecos,
    unique: bool,
    system: bool,
    createhome: bool,
    nologinit: bool,
    usergroup: Option<bool>,
    local: bool,
}

impl NewUser<'_> {
    /// The account alone. Its other groups are joined afterwards.
    fn creation(&self, root: Option<&Path>) -> Result<Tool> {
        let tool = if self.local { Program("luseradd", "libuser").tool()? } else { suite("useradd", root)? };
        // `useradd` would refuse to make a group of the user's name where there is one already.
        let wants_own = self.usergroup == Some(true) || self.groups.iter().any(|group| group == self.name);
        let namesake =
            (wants_own && root.is_none() && Group::by_name(self.name).is_some()).then_some(self.name);
        let gid = self.gid.filter(|gid| !gid.is_empty()).or(namesake);
        Ok(tool
            .option("-s", self.shell.filter(|shell| !shell.is_empty()))
            .option("-u", self.uid)
            .option("-g", gid)
            .flag("-U", gid.is_none() && self.usergroup == Some(true) && !self.local)
            .flag(if self.local { "-n" } else { "-N" }, self.usergroup == Some(false))
            .flag("-m", self.createhome && !self.local)
            .flag("-M", !self.createhome)
            .flag("-l", self.nologinit)
            .option("-d", self.home)
            .option("-c", Some(self.gecos.over("")).filter(|gecos| !gecos.is_empty()))
            .flag("-o", !self.unique && self.uid.is_some())
            .flag("-r", self.system)
            .operand(self.name))
    }
}

/// `usermod`, on one account.
#[derive(Clone, Copy)]
struct Modify<'a> {
    name: &'a str,
    root: Option<&'a Path>,
}

impl Modify<'_> {
    fn set(self, flag: &str, value: &str) -> Result<()> {
        self.run(flag, value, None)
    }

    fn home(self, home: &str, move_contents: bool) -> Result<()> {
        self.run("-d", home, move_contents.then_some("-m"))
    }

    fn groups(self, groups: &[String], append: bool) -> Result<()> {
        // Without this, a user would be listed as a member of its primary group when that is its only one.
        let current = group_names(&existing_user(self.name, self.root)?, self.root);
        if BTreeSet::from_iter(&current) == BTreeSet::from_iter(groups) {
            return Ok(());
        }
        match self.run("-G", &groups.join(","), append.then_some("-a")) {
            // `usermod` refuses a user that only a directory service knows, and `gpasswd` does not.
            Err(error) if error.message.contains("not found in") => groups.iter().try_for_each(|group| {
                suite("gpasswd", self.root)?.option("--add", Some(self.name)).operand(group).succeed()
            }),
            other => other,
        }
    }

    fn run(self, flag: &str, value: &str, modifier: Option<&str>) -> Result<()> {
        let tool = suite("usermod", self.root)?.args(modifier);
        tool.option(flag, Some(value)).operand(self.name).succeed()
    }
}

fn remove(name: &str, purge: bool, force: bool, root: Option<&Path>, local: bool) -> Result<()> {
    /// The account is gone, but something of its files could not be removed.
    const LEFTOVERS: i32 = 12;
    let tool = if local { Program("luserdel", "libuser").tool()? } else { suite("userdel", root)? };
    let ran = tool.flag("-r", purge).flag("-f", force && !local).operand(name).run()?;
    let is_about_mail = |line: &str| line.contains("var/mail") || line.contains("var/spool/mail");
    if ran.code == LEFTOVERS && ran.stderr.lines().all(is_about_mail) {
        return Ok(());
    }
    ran.output().map(drop)
}
