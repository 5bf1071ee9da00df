//! The functions and states that change groups.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use brine_job::{function, state};
use brine_os::accounts::Group;
use brine_state::{Context, Plan, Report, State};
use brine_value::{Dict, Error, Result, Set, Value};

use super::functions::{describe_group, find_group};
use super::{files_only, listed, numeric_id, suite};
use crate::tool::{Program, Tool, failed, succeeded};

fn creation(
    gid: Option<u32>,
    system: bool,
    non_unique: bool,
    root: Option<&Path>,
    local: bool,
) -> Result<Tool> {
    let tool = if local { Program("lgroupadd", "libuser").tool()? } else { suite("groupadd", root)? };
    Ok(tool.option("-g", gid).flag("-o", non_unique && gid.is_some() && !local).flag("-r", system))
}

fn removal(root: Option<&Path>, local: bool) -> Result<Tool> {
    if local { Program("lgroupdel", "libuser").tool() } else { suite("groupdel", root) }
}

enum Change {
    Gid {
        gid: u32,
        non_unique: bool,
    },
    Members(Vec<String>),
    /// Every member goes.
    Empty(Vec<String>),
    Add(Vec<String>),
    Remove(Vec<String>),
}

impl Change {
    fn make(&self, name: &str, root: Option<&Path>) -> Result<()> {
        let gpasswd =
            |flag, users: &str| suite("gpasswd", root)?.option(flag, Some(users)).operand(name).succeed();
        match self {
            Self::Gid { gid, non_unique } => suite("groupmod", root)?
                .option("-g", Some(gid))
                .flag("-o", *non_unique)
                .operand(name)
                .succeed(),
            Self::Members(users) => gpasswd("--members", &users.join(",")),
            Self::Empty(_) => gpasswd("--members", ""),
            Self::Add(users) => each(users, |user| gpasswd("--add", user)),
            Self::Remove(users) => each(users, |user| gpasswd("--delete", user)),
        }
    }

    fn describe(&self) -> (&'static str, Value) {
        match self {
            Self::Gid { gid, .. } => ("gid", (*gid).into()),
            Self::Members(users) => ("members", users.clone().into()),
            Self::Empty(users) => ("delusers", users.iter().map(Value::from).collect::<Set>().into()),
            Self::Add(users) => ("addusers", users.clone().into()),
            Self::Remove(users) => ("delusers", users.clone().into()),
        }
    }
}

/// Tries every item, and returns the first failure.
fn each<T>(items: &[T], attempt: impl Fn(&T) -> Result<()>) -> Result<()> {
    let outcomes: Vec<_> = items.iter().map(attempt).collect();
    outcomes.into_iter().collect()
}

/// Creates a group. `local` uses libuser, which passes directory services by.
#[function("group.add", example = "staff 3456")]
fn add(
    name: String,
    gid: Option<Value>,
    #[default(false)] system: bool,
    root: Option<PathBuf>,
    #[default(false)] non_unique: bool,
    #[default(false)] local: bool,
) -> Result<bool> {
    let tool = creation(numeric_id(gid.as_ref())?, system, non_unique, root.as_deref(), local)?;
    Ok(succeeded(tool.operand(&name).succeed()))
}

/// Removes a group.
#[function("group.delete", example = "staff")]
fn delete(name: String, root: Option<PathBuf>, #[default(false)] local: bool) -> Result<bool> {
    Ok(succeeded(removal(root.as_deref(), local)?.operand(&name).succeed()))
}

/// Gives a group another gid. Its files keep the old one.
#[function("group.chgid", example = "staff 4376")]
fn chgid(name: String, gid: u32, root: Option<PathBuf>, #[default(false)] non_unique: bool) -> Result<bool> {
    let Some(group) = find_group(&name, root.as_deref())? else { return Ok(false) };
    Ok(group.gid == gid || succeeded(Change::Gid { gid, non_unique }.make(&name, root.as_deref())))
}

/// Adds a user to a group.
#[function("group.adduser", example = "staff ada")]
fn adduser(name: String, username: String, root: Option<PathBuf>) -> Result<bool> {
    Ok(succeeded(Change::Add(vec![username]).make(&name, root.as_deref())))
}

/// Takes a user out of a group, if the user is in it.
#[function("group.deluser", example = "staff ada")]
fn deluser(name: String, username: String, root: Option<PathBuf>) -> Result<bool> {
    let is_member =
        find_group(&name, root.as_deref())?.is_some_and(|group| group.members.contains(&username));
    Ok(!is_member || succeeded(Change::Remove(vec![username]).make(&name, root.as_deref())))
}

/// Replaces a group's members.
#[function("group.members", example = "staff ada,grace")]
fn members(name: String, members_list: Vec<String>, root: Option<PathBuf>) -> Result<bool> {
    Ok(succeeded(Change::Members(members_list).make(&name, root.as_deref())))
}

/// Makes sure that a group exists.
///
/// `members` is the whole list of its users; `addusers` and `delusers` leave the others alone.
/// `non_unique` allows a `gid` that another group has. `local` uses libuser and reads only `/etc/group`.
#[state("group.present")]
struct Present {
    name: String,
    gid: Option<Value>,
    #[default(false)]
    system: bool,
    addusers: Option<Vec<String>>,
    delusers: Option<Vec<String>>,
    members: Option<Vec<String>>,
    #[default(false)]
    non_unique: bool,
    #[default(false)]
    local: bool,
}

enum Seen {
    Existing(Group),
    /// With the group that has the gid.
    Missing(Option<Group>),
}

enum Step {
    Create,
    Update(Vec<Change>),
}

impl Present {
    fn gid(&self) -> Result<Option<u32>> {
        numeric_id(self.gid.as_ref()).map_err(|error| error.context("Invalid gid"))
    }

    fn conflict(&self) -> Option<&'static str> {
        let is_deleted = |user| self.delusers.iter().flatten().any(|other| other == user);
        if self.members.is_some() && (self.addusers.is_some() || self.delusers.is_some()) {
            Some(
                r#"Error: Conflicting options "members" with "addusers" and/or "delusers" can not be used together. "#,
            )
        } else {
            let overlaps = self.addusers.iter().flatten().any(is_deleted);
            overlaps.then_some("Error. Same user(s) can not be added and deleted simultaneously")
        }
    }

    fn differences(&self, group: &Group) -> Result<Vec<Change>> {
        let current: BTreeSet<_> = group.members.iter().collect();
        let those = |users: &Option<Vec<String>>, is_member: bool| {
            let users = users.iter().flatten().filter(|user| current.contains(user) == is_member);
            Some(users.cloned().collect::<Vec<_>>()).filter(|users| !users.is_empty())
        };
        let gid = self.gid()?.filter(|gid| ![0, group.gid].contains(gid));
        let members = self.members.as_ref().filter(|users| users.iter().collect::<BTreeSet<_>>() != current);
        let changes = [
            gid.map(|gid| Change::Gid { gid, non_unique: self.non_unique }),
            members.map(|users| match users.is_empty() {
                true => Change::Empty(group.members.clone()),
                false => Change::Members(users.clone()),
            }),
            those(&self.addusers, false).map(Change::Add),
            those(&self.delusers, true).map(Change::Remove),
        ];
        Ok(changes.into_iter().flatten().collect())
    }

    fn current(&self) -> Result<Group> {
        let group = find_group(&self.name, files_only(self.local))?;
        group.ok_or_else(|| Error::execution(format!("Group '{}' does not exist", self.name)))
    }

    /// Makes the changes, and fails with `summary` if the group still differs.
    fn update(&self, changes: &[Change], summary: &str, report: &mut Report) -> Result<Group> {
        let outcome = each(changes, |change| change.make(&self.name, None));
        let group = self.current()?;
        let left = self.differences(&group)?;
        if left.is_empty() {
            return Ok(group);
        }
        report.changes.insert("Failed", left.iter().map(Change::describe).collect::<Dict>());
        Err(outcome.map_or_else(|cause| failed(summary, &cause), |()| Error::execution(summary)))
    }
}

impl State for Present {
    type Seen = Seen;
    type Step = Step;

    fn observe(&self, _: &Context) -> Result<Seen> {
        Ok(match find_group(&self.name, files_only(self.local))? {
            Some(group) => Seen::Existing(group),
            None => Seen::Missing(self.gid()?.filter(|_| !self.non_unique).and_then(Group::by_id)),
        })
    }

    fn plan(&self, seen: Seen) -> Result<Plan<Step>> {
        let name = &self.name;
        if let Some(conflict) = self.conflict() {
            return Ok(Plan::settled(Report::pending(conflict)));
        }
        let preview = Report::pending(format!("Group {name} set to be added"));
        let changes = match seen {
            Seen::Existing(group) => self.differences(&group)?,
            Seen::Missing(Some(Group { name: other, gid, .. })) => {
                let comment =
                    format!("Group {name} is not present but gid {gid} is already taken by group {other}");
                return Ok(Plan { steps: Vec::new(), preview, report: Report::failure(comment) });
            }
            Seen::Missing(None) => {
                let report = Report::success(format!("New group {name} created"));
                return Ok(Plan { steps: vec![Step::Create], preview, report });
            }
        };
        if changes.is_empty() {
            return Ok(Plan::settled(Report::success(format!("Group {name} is present and up to date"))));
        }
        let lines = listed(&changes.iter().map(Change::describe).collect());
        let comment = format!("The following group attributes are set to be changed:\n{lines}");
        Ok(Plan {
            steps: vec![Step::Update(changes)],
            preview: Report::pending(&comment),
            report: Report::success(comment),
        })
    }

    fn apply(&self, step: Step, _: &Context, report: &mut Report) -> Result<()> {
        let name = &self.name;
        match step {
            Step::Create => {
                let tool =
                    creation(self.gid()?, self.system, self.non_unique, None, self.local)?.operand(name);
                tool.succeed()
                    .map_err(|cause| failed(format_args!("Failed to create new group {name}"), &cause))?;
                let summary = format!("Group {name} has been created but, some changes could not be applied");
                let group = self.update(&self.differences(&self.current()?)?, &summary, report)?;
                report.changes = describe_group(group);
            }
            Step::Update(changes) => {
                self.update(
                    &changes,
                    &format!("{}Some changes could not be applied", report.comment),
                    report,
                )?;
                report.changes.insert("Final", "All changes applied successfully");
            }
        }
        Ok(())
    }
}

/// Makes sure that a group does not exist.
#[state("group.absent")]
struct Absent {
    name: String,
    #[default(false)]
    local: bool,
}

impl State for Absent {
    type Seen = bool;
    type Step = ();

    fn observe(&self, _: &Context) -> Result<bool> {
        Ok(find_group(&self.name, files_only(self.local))?.is_some())
    }

    fn plan(&self, exists: bool) -> Result<Plan<()>> {
        if !exists {
            return Ok(Plan::settled(Report::success("Group not present")));
        }
        Ok(Plan {
            steps: vec![()],
            preview: Report::pending(format!("Group {} is set for removal", self.name)),
            report: Report::success(format!("Removed group {}", self.name)),
        })
    }

    fn apply(&self, (): (), _: &Context, report: &mut Report) -> Result<()> {
        let removed = removal(None, self.local)?.operand(&self.name).succeed();
        removed.map_err(|cause| failed(format_args!("Failed to remove group {}", self.name), &cause))?;
        report.changes.insert(&self.name, "");
        Ok(())
    }
}
