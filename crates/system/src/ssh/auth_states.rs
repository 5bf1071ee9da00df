//! The `ssh_auth` states.

use std::collections::HashSet;

use brine_job::{Parameters, state};
use brine_os::http::redact;
use brine_state::{Context, Plan, Report, State};
use brine_value::{Dict, Error, Result, dict};

use super::Fingerprints;
use super::authorized::{self, Index, Key, Need, contents, is_writable, locate, no_keys_in, revise};
use super::key_file::KeyFile;
use crate::arguments::warn_of_unused;

/// The arguments that the three states share.
#[derive(Parameters)]
struct Access {
    user: String,
    #[default("ssh-rsa")]
    enc: String,
    #[default("")]
    comment: Option<String>,
    #[default("")]
    source: Option<String>,
    #[default(())]
    options: Vec<String>,
    #[default(".ssh/authorized_keys")]
    config: String,
    #[default(())]
    _fingerprint_hash_type: Fingerprints,
}

struct Seen {
    /// `None` without the user or the home folder, which an earlier state may be about to make.
    file: Option<KeyFile>,
    contents: Vec<u8>,
    /// The keys in `source`.
    fetched: Option<Vec<Key>>,
}

/// One replacement of the file.
struct Edit {
    file: KeyFile,
    remove: Vec<String>,
    put: Vec<Key>,
    changes: Dict,
}

impl Edit {
    fn make(self, report: &mut Report) -> Result<()> {
        self.file.edit(|contents| Ok(revise(contents, &self.remove, &self.put)))?;
        report.changes = self.changes;
        Ok(())
    }
}

/// What one name asks for, and how that is worded.
struct Grant {
    keys: Vec<Key>,
    label: String,
    need: Need,
    preview: String,
}

impl Access {
    fn source(&self) -> Option<&str> {
        self.source.as_deref().filter(|source| !source.is_empty())
    }

    fn look(&self, cx: &Context, verb: &str) -> Result<Seen> {
        let fetch = |source| match authorized::fetch(cx.job(), source, cx.saltenv(), &self.options)? {
            Some(keys) if keys.is_empty() => Err(Error::execution(no_keys_in(source))),
            Some(keys) => Ok(keys),
            None => {
                let source = redact(source);
                Err(Error::execution(format!(
                    "Failed to {verb} the ssh key. Source file {source} is missing"
                )))
            }
        };
        let file = locate(&self.user, &self.config)?.filter(is_writable);
        Ok(Seen { contents: contents(file.as_ref())?, file, fetched: self.source().map(fetch).transpose()? })
    }

    /// The keys that a name stands for, and what the result calls them.
    fn keys(&self, name: &str, seen: &Seen) -> Result<(Vec<Key>, String)> {
        if let Some(keys) = &seen.fetched {
            return Ok((keys.clone(), name.to_owned()));
        }
        let key = Key::new("", &self.enc, self.comment.as_deref(), &self.options)?.completing(name)?;
        let label = key.key.clone();
        Ok((vec![key], label))
    }

    fn grant(&self, name: &str, seen: &Seen, index: &Index) -> Result<Grant> {
        let ((keys, label), user) = (self.keys(name, seen)?, &self.user);
        let need = keys.iter().map(|key| index.need(key)).max().unwrap_or(Need::Nothing);
        let preview = match (self.source(), need) {
            (Some(source), Need::Nothing) => {
                format!("All host keys in file {} are already present", redact(source))
            }
            (Some(_), _) => {
                let needs = keys.iter().map(|key| (index.need(key), &key.key));
                let needs = needs.filter(|(need, _)| *need != Need::Nothing);
                needs.map(|(need, key)| format!("Set to {}: {key}\n", need.word())).collect()
            }
            (None, Need::Nothing) => self.outcome(&label, need),
            (None, Need::Add) => format!("Key {label} for user {user} is set to be added"),
            (None, Need::Update) => format!("Key {label} for user {user} is set to be updated"),
        };
        Ok(Grant { keys, label, need, preview })
    }

    fn outcome(&self, label: &str, need: Need) -> String {
        let user = &self.user;
        match need {
            Need::Nothing => format!("The authorized host key {label} is already present for user {user}"),
            Need::Add => format!("The authorized host key {label} for user {user} was added"),
            Need::Update => format!("The authorized host key {label} for user {user} was updated"),
        }
    }
}

/// Plans all of the edit, or none of it if any part cannot be made.
fn plan_edit(
    seen: Seen,
    remove: Vec<String>,
    grants: Vec<Grant>,
    [preview, outcome]: [String; 2],
) -> Plan<Edit> {
    let changes: Dict = remove.iter().map(|key| (key, "Key removed")).collect();
    let mut put = Vec::new();
    for grant in grants.into_iter().filter(|grant| grant.need != Need::Nothing) {
        changes.insert(grant.label, if grant.need == Need::Add { "New" } else { "Updated" });
        put.extend(grant.keys);
    }
    let preview = Report::new(changes.is_empty().then_some(true), preview);
    let (steps, report) = match seen.file {
        _ if changes.is_empty() => (Vec::new(), Report::success(outcome)),
        None => {
            let why =
                "Failed to add the ssh key. Is the home directory available, and/or does the key file exist?";
            (Vec::new(), Report::failure(why))
        }
        Some(_) if !put.iter().all(Key::is_valid) => {
            (Vec::new(), Report::failure("Invalid public ssh key, most likely has spaces or invalid syntax"))
        }
        Some(file) => (vec![Edit { file, remove, put, changes }], Report::success(outcome)),
    };
    Plan { steps, preview, report }
}

/// Makes sure that a key may log in as a user.
///
/// The name is the key, or a whole line of `authorized_keys`. With `source`, it is every key in that
/// file. `config` is below the user's home unless it is absolute, and may hold `%u` and `%h`.
#[state("ssh_auth.present")]
struct Present {
    name: String,
    #[flatten]
    access: Access,
    #[kwargs]
    other: Dict,
}

impl State for Present {
    type Seen = Seen;
    type Step = Edit;

    fn observe(&self, cx: &Context) -> Result<Seen> {
        warn_of_unused("ssh_auth.present", &self.other);
        self.access.look(cx, "add")
    }

    fn plan(&self, seen: Seen) -> Result<Plan<Edit>> {
        let grant = self.access.grant(&self.name, &seen, &Index::new(&seen.contents))?;
        let comments = [grant.preview.clone(), self.access.outcome(&grant.label, grant.need)];
        Ok(plan_edit(seen, Vec::new(), vec![grant], comments))
    }

    fn apply(&self, edit: Edit, _: &Context, report: &mut Report) -> Result<()> {
        edit.make(report)
    }
}

/// Makes sure that a key, or every key in `source`, may not log in as a user.
#[state("ssh_auth.absent")]
struct Absent {
    name: String,
    #[flatten]
    access: Access,
}

impl State for Absent {
    type Seen = Seen;
    type Step = Edit;

    fn observe(&self, cx: &Context) -> Result<Seen> {
        self.access.look(cx, "remove")
    }

    fn plan(&self, seen: Seen) -> Result<Plan<Edit>> {
        let ((keys, label), index) = (self.access.keys(&self.name, &seen)?, Index::new(&seen.contents));
        let remove: Vec<_> = keys.into_iter().map(|key| key.key).filter(|key| index.has(key)).collect();
        let preview = match (self.access.source(), remove.is_empty()) {
            (Some(source), true) => {
                Report::success(format!("All host keys in file {} are already absent", redact(source)))
            }
            (Some(_), false) => Report::pending(
                remove.iter().map(|key| format!("Set to remove: {key}\n")).collect::<String>(),
            ),
            (None, true) => Report::success("Key is already absent"),
            (None, false) => {
                Report::pending(format!("Key {label} for user {} is set for removal", self.access.user))
            }
        };
        let Some(file) = seen.file.filter(|_| !remove.is_empty()) else {
            return Ok(Plan { steps: Vec::new(), preview, report: Report::success("Key not present") });
        };
        let edit = Edit { file, remove, put: Vec::new(), changes: dict! { label => "Removed" } };
        Ok(Plan { steps: vec![edit], preview, report: Report::success("Key removed") })
    }

    fn apply(&self, edit: Edit, _: &Context, report: &mut Report) -> Result<()> {
        edit.make(report)
    }
}

/// Makes sure that `ssh_keys`, or the keys in `source`, and no others may log in as a user.
#[state("ssh_auth.manage")]
struct Manage {
    _name: String,
    ssh_keys: Vec<String>,
    #[flatten]
    access: Access,
    #[kwargs]
    other: Dict,
}

impl State for Manage {
    type Seen = Seen;
    type Step = Edit;

    fn observe(&self, cx: &Context) -> Result<Seen> {
        warn_of_unused("ssh_auth.manage", &self.other);
        self.access.look(cx, "add")
    }

    fn plan(&self, seen: Seen) -> Result<Plan<Edit>> {
        let index = Index::new(&seen.contents);
        let grants = self.ssh_keys.iter().map(|name| self.access.grant(name, &seen, &index));
        let grants = grants.collect::<Result<Vec<_>>>()?;
        let named = self.ssh_keys.iter().flat_map(|name| name.split_whitespace());
        let kept: HashSet<_> =
            named.chain(seen.fetched.iter().flatten().map(|key| key.key.as_str())).collect();
        let current = authorized::keys(&seen.contents).into_iter().map(|key| key.key);
        let remove: Vec<_> = current.filter(|key| !kept.contains(key.as_str())).collect();

        let removals = remove.iter().map(|key| format!("{key} Key set for removal"));
        let preview: Vec<_> =
            removals.chain(grants.iter().map(|grant| grant.preview.trim().into())).collect();
        let settled = grants.iter().filter(|grant| grant.need == Need::Nothing);
        let outcome: Vec<_> = settled.map(|grant| self.access.outcome(&grant.label, grant.need)).collect();
        let plan = plan_edit(seen, remove, grants, [preview.join("\n"), outcome.join("\n")]);
        plan.preview.extra.insert("name", "");
        plan.report.extra.insert("name", "");
        Ok(plan)
    }

    fn apply(&self, edit: Edit, _: &Context, report: &mut Report) -> Result<()> {
        edit.make(report)
    }
}
