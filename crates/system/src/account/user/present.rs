//! `user.present`.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use brine_job::{Job, Parameters, state};
use brine_os::accounts::{Group, User};
use brine_state::{Context, Plan, Report, State};
use brine_value::{Args, Dict, Error, Result, Value};

use super::password::{Password, REDACTED};
use super::{Gecos, Modify, NewUser};
use crate::account::functions::{describe_user, existing_user, find_user, group_names};
use crate::account::shadow::{self, Entry, Shadow};
use crate::account::{files_only, listed, numeric_id};
use crate::arguments::given;
use crate::tool::failed;

/// Makes sure that a user exists, with the given account, groups and password.
///
/// `groups` must exist and `optional_groups` need not; the user leaves all others unless
/// `remove_groups` is false or neither is given. `password` is a hash, or with `hash_password` the
/// password itself. `date` and `expire` are days since 1970. An existing user's `uid` and `gid` change
/// only with `allow_uid_change` and `allow_gid_change`. `persist_home` moves the files to a new `home`.
#[state("user.present")]
struct Present {
    name: String,
    uid: Option<Value>,
    gid: Option<Value>,
    usergroup: Option<bool>,
    groups: Option<Vec<String>>,
    optional_groups: Option<Vec<String>>,
    #[default(true)]
    remove_groups: bool,
    home: Option<String>,
    #[default(true)]
    createhome: bool,
    #[default(false)]
    persist_home: bool,
    #[flatten]
    password: Password,
    shell: Option<String>,
    #[default(true)]
    unique: bool,
    #[default(false)]
    system: bool,
    #[flatten]
    gecos: Gecos,
    #[default(false)]
    nologinit: bool,
    #[default(false)]
    allow_uid_change: bool,
    #[default(false)]
    allow_gid_change: bool,
    #[default(false)]
    local: bool,
    #[flatten]
    _elsewhere: OtherSystems,
}

/// What only BSD and Windows act on. Trees that serve several systems pass these to all.
#[derive(Parameters)]
struct OtherSystems {
    _loginclass: Option<Value>,
    _win_homedrive: Option<Value>,
    _win_profile: Option<Value>,
    _win_logonscript: Option<Value>,
    _win_description: Option<Value>,
}

/// Groups by name. They are compared by gid, since several names may share one.
type Groups = BTreeMap<String, u32>;

/// The arguments, with their names looked up.
struct Wanted {
    uid: Option<u32>,
    /// The primary group as it was given, and its gid if it exists.
    primary: Option<(Value, Option<u32>)>,
    groups: Groups,
    missing_groups: Vec<String>,
    hash: Option<String>,
}

struct Account {
    user: User,
    groups: Groups,
    shadow: Option<Entry>,
    has_home: bool,
}

struct Seen {
    wanted: Wanted,
    account: Option<Account>,
}

fn look_up<'a>(names: impl IntoIterator<Item = &'a String>) -> Groups {
    names.into_iter().filter_map(|name| Some((name.clone(), Group::by_name(name)?.gid))).collect()
}

impl State for Present {
    type Seen = Seen;
    type Step = Seen;

    fn observe(&self, cx: &Context) -> Result<Seen> {
        let account = find_user(&self.name, files_only(self.local))?.map(|user| self.account(user));
        let groups = look_up(self.groups.iter().chain(&self.optional_groups).flatten());
        let missing = self.groups.iter().flatten().filter(|group| !groups.contains_key(*group));
        let wanted = Wanted {
            uid: numeric_id(self.uid.as_ref()).map_err(|error| error.context("Invalid uid"))?,
            primary: self.primary_group(),
            missing_groups: missing.cloned().collect(),
            groups,
            hash: self.password.hash(cx.job(), account.as_ref().and_then(|it| it.shadow.as_ref()))?,
        };
        Ok(Seen { wanted, account })
    }

    fn plan(&self, seen: Seen) -> Result<Plan<Seen>> {
        if let Some(part) = self.gecos.parts().into_iter().take(4).flatten().find(|part| part.contains(',')) {
            return Err(Error::invocation(format!("Unsupported char ',' in {part}")));
        }
        let (name, missing) = (&self.name, seen.wanted.missing_groups.join(","));
        let note = |before: &str, after: &str| match missing.as_str() {
            "" => String::new(),
            groups => format!("{before}{groups}{after}"),
        };
        let up_to_date = || Report::success(format!("User {name} is present and up to date"));
        let preview = match &seen.account {
            None => {
                Report::pending(format!("User {name} set to be added{}", note(" (pending groups: ", ")")))
            }
            Some(account) => match self.differences(&seen.wanted, account) {
                changes if changes.is_empty() => up_to_date(),
                changes => self.forbidden(&changes, &account.user).unwrap_or_else(|| {
                    let lines = listed(&changes) + &note("groups (pending creation): ", "\n");
                    Report::pending(format!("The following user attributes are set to be changed:\n{lines}"))
                }),
            },
        };
        Ok(if !missing.is_empty() {
            let report = Report::failure(format!("The following group(s) are not present: {missing}"));
            Plan { steps: Vec::new(), preview, report }
        } else if preview.result.is_some() {
            Plan::settled(preview)
        } else {
            Plan { steps: vec![seen], preview, report: up_to_date() }
        })
    }

    fn apply(&self, Seen { wanted, account }: Seen, cx: &Context, report: &mut Report) -> Result<()> {
        match account {
            Some(before) => self.update(cx.job(), &wanted, &before, report),
            None => self.create(&wanted, report),
        }
    }
}

impl Present {
    fn shadow(&self) -> Shadow<'_> {
        Shadow { name: &self.name, root: None }
    }

    fn modify(&self) -> Modify<'_> {
        Modify { name: &self.name, root: None }
    }

    fn account(&self, user: User) -> Account {
        Account {
            groups: look_up(&group_names(&user, files_only(self.local))),
            shadow: self.shadow().read(),
            has_home: self.home_of(&user).is_dir(),
            user,
        }
    }

    fn current(&self) -> Result<User> {
        existing_user(&self.name, files_only(self.local))
    }

    fn home_of<'a>(&'a self, user: &'a User) -> &'a Path {
        given(&self.home).map_or(&user.home, Path::new)
    }

    fn primary_group(&self) -> Option<(Value, Option<u32>)> {
        if self.usergroup == Some(true)
            && let Some(own) = Group::by_name(&self.name)
        {
            return Some((own.name.into(), Some(own.gid)));
        }
        let group = self.gid.clone().filter(|group| group.as_str() != Some(""))?;
        let gid = group.to().ok().or_else(|| Some(Group::by_name(group.as_str()?)?.gid));
        Some((group, gid))
    }

    /// The supplementary groups that the user should have, unless it has just those.
    fn regrouping(&self, wanted: &Wanted, account: &Account) -> Option<Vec<String>> {
        let primary = wanted.primary.as_ref().map_or(Some(account.user.gid), |(_, gid)| *gid);
        let mut groups = wanted.groups.clone();
        if !self.remove_groups || (self.groups.is_none() && groups.is_empty()) {
            groups.extend(account.groups.clone());
        }
        groups.retain(|_, gid| Some(*gid) != primary);
        let namesake = account.groups.get(&self.name).filter(|_| !groups.contains_key(&self.name));
        let counts =
            |gid: &&u32| ![primary, Some(account.user.gid), namesake.copied()].contains(&Some(**gid));
        let has: BTreeSet<_> = account.groups.values().filter(counts).collect();
        let needs: BTreeSet<_> = groups.values().collect();
        let is_right = if self.remove_groups { needs == has } else { needs.is_subset(&has) };
        (!is_right).then(|| groups.into_keys().collect())
    }

    /// What differs, as a dry run lists it.
    fn differences(&self, wanted: &Wanted, account: &Account) -> Dict {
        let user = &account.user;
        let other_than = |wanted, current: &Path| given(wanted).filter(|it| current.as_os_str() != *it);
        let primary = wanted.primary.as_ref().filter(|(_, gid)| *gid != Some(user.gid));
        let fields: [(&str, Value); 6] = [
            ("uid", wanted.uid.filter(|uid| ![0, user.uid].contains(uid)).into()),
            ("gid", primary.map(|(group, _)| group).into()),
            ("groups", self.regrouping(wanted, account).into()),
            ("home", other_than(&self.home, &user.home).into()),
            ("homeDoesNotExist", (self.createhome && !account.has_home).then(|| self.home_of(user)).into()),
            ("shell", other_than(&self.shell, &user.shell).into()),
        ];
        let changes: Dict = fields.into_iter().filter(|(_, value)| !value.is_none()).collect();
        changes.update(&self.password.differences(wanted.hash.as_deref(), account.shadow.as_ref()));
        changes.update(&self.gecos.differences(&user.gecos).into_iter().collect());
        changes
    }

    fn forbidden(&self, changes: &Dict, user: &User) -> Option<Report> {
        let ids = [("uid", user.uid, self.allow_uid_change), ("gid", user.gid, self.allow_gid_change)];
        let refusal = |(id, old, is_allowed): (&str, u32, bool)| {
            let new = changes.get(id).filter(|_| !is_allowed)?;
            Some(format!(
                "\n- Changing {id} ({old} -> {new}) not permitted, set allow_{id}_change to True to force this \
                 change. Note that this will not change file ownership."
            ))
        };
        let refusals: String = ids.into_iter().filter_map(refusal).collect();
        let summary = "Encountered error checking for needed changes. Additional info follows:";
        (!refusals.is_empty()).then(|| Report::failure(format!("{summary}\n{refusals}")))
    }

    fn create(&self, wanted: &Wanted, report: &mut Report) -> Result<()> {
        let (name, hash) = (&self.name, wanted.hash.as_deref());
        let groups: Vec<_> = wanted.groups.keys().cloned().collect();
        let gid = self.gid.as_ref().map(Value::to_string);
        let user = NewUser {
            name,
            uid: wanted.uid,
            gid: gid.as_deref(),
            groups: &groups,
            home: given(&self.home),
            shell: given(&self.shell),
            gecos: &self.gecos,
            unique: self.unique,
            system: self.system,
            createhome: self.createhome,
            nologinit: self.nologinit,
            usergroup: self.usergroup,
            local: self.local,
        };
        let created = user.creation(None)?.succeed();
        created.map_err(|cause| failed(format_args!("Failed to create new user {name}"), &cause))?;
        let joined = if groups.is_empty() { Ok(()) } else { self.modify().groups(&groups, false) };

        report.comment = format!("New user {name} created");
        report.changes = describe_user(self.current()?, files_only(self.local));
        if !self.createhome {
            report.changes.insert("home", "");
        }
        let finished = joined.and(self.password.enforce(self.shadow(), hash));
        finished
            .map_err(|cause| failed(format_args!("User {name} created but failed to set it up"), &cause))?;
        self.password.record(hash, &report.changes);
        Ok(())
    }

    /// Tries every change, whatever becomes of the others.
    fn make_changes(&self, job: &Job, wanted: &Wanted, before: &Account) -> Vec<Result<()>> {
        let (changes, modify) = (self.differences(wanted, before), self.modify());
        let mut outcomes = vec![self.password.enforce(self.shadow(), wanted.hash.as_deref())];
        outcomes.extend(changes.get_str("home").map(|home| modify.home(&home, self.persist_home)));
        for (field, flag) in [("uid", "-u"), ("gid", "-g"), ("shell", "-s")] {
            outcomes.extend(changes.get(field).map(|value| modify.set(flag, &value.to_string())));
        }
        if !self.gecos.differences(&before.user.gecos).is_empty() {
            outcomes.push(modify.set("-c", &self.gecos.over(&before.user.gecos)));
        }
        outcomes.extend(self.regrouping(wanted, before).map(|all| modify.groups(&all, !self.remove_groups)));
        outcomes.extend(changes.get("homeDoesNotExist").map(|home| {
            let User { uid, gid, .. } = self.current()?;
            job.call("file.mkdir", Args::new([home, uid.into(), gid.into(), "0755".into()])).map(drop)
        }));
        outcomes
    }

    fn update(&self, job: &Job, wanted: &Wanted, before: &Account, report: &mut Report) -> Result<()> {
        let root = files_only(self.local);
        let old = [describe_user(before.user.clone(), root), shadow::describe(before.shadow.as_ref())];
        let causes: Vec<_> =
            self.make_changes(job, wanted, before).into_iter().filter_map(Result::err).collect();
        let after = self.account(self.current()?);
        let new = [describe_user(after.user.clone(), root), shadow::describe(after.shadow.as_ref())];
        for (old, new) in old.iter().zip(new) {
            for (key, value) in
                new.entries().iter().filter(|(key, value)| old.get(*key).as_ref() != Some(value))
            {
                report.changes.insert(key, if *key == "passwd" { REDACTED.into() } else { value.clone() });
            }
        }
        if !report.changes.is_empty() {
            report.comment = format!("Updated user {}", self.name);
        }
        let left = self.differences(wanted, &after);
        if left.is_empty() {
            return Ok(());
        }
        let summary = Error::execution(format!("These values could not be changed: {}", Value::from(left)));
        Err(causes.iter().fold(summary, |so_far, cause| failed(so_far.message, cause)))
    }
}
