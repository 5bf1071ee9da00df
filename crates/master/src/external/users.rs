//! `external_auth`: whose password is right, and which rules bind them.

use brine_config::{Options, opt};
use brine_os::accounts::{Group, User};
use brine_os::pam;
use brine_value::{Dict, Error, Frozen, Result, Value, dict};
use brine_wire::crypto::{same_secret, sha256_hex};

use super::file::PasswordFile;
use crate::acl::Rules;
use crate::clients::Client;
use crate::patterns::fits;

const LONGEST_NAME: usize = 256;
/// Some hashes take time in proportion to it.
const LONGEST_PASSWORD: usize = 1024;

pub(crate) struct Users {
    providers: Vec<Provider>,
    is_permissive: bool,
}

struct Provider {
    name: String,
    check: Check,
    /// Each user, pattern or `group%`, with its rules.
    entries: Vec<(String, Rules)>,
    /// The same as they were written.
    written: Frozen,
}

enum Check {
    Pam { service: String },
    File(PasswordFile),
    SharedSecret(String),
}

impl Users {
    pub(crate) fn new(options: &Options) -> Result<Self> {
        let mut providers = Vec::new();
        for (name, section) in options.get(opt::EXTERNAL_AUTH).entries().iter() {
            let read = Provider::new(name.to_string(), section, options);
            providers.extend(read.map_err(|error| error.context(format!("external_auth for '{name}'")))?);
        }
        Ok(Self { providers, is_permissive: options.get(opt::PERMISSIVE_ACL) })
    }

    fn provider(&self, eauth: &str) -> Option<&Provider> {
        self.providers.iter().find(|provider| provider.name == eauth)
    }

    /// The error says why not. It is for the log, never for the client.
    pub(super) fn check(&self, eauth: &str, name: &str, password: &str) -> Result<Client> {
        let refuse = |why: &str| Error::execution(why);
        let provider = self.provider(eauth).ok_or_else(|| refuse("the eauth system is not enabled"))?;
        if !(1..=LONGEST_NAME).contains(&name.len()) || name.contains(char::is_control) {
            return Err(refuse("the name is empty, too long, or has control characters"));
        }
        let is_right = (1..=LONGEST_PASSWORD).contains(&password.len())
            && match &provider.check {
                Check::Pam { service } => pam::check(service, name, password)?,
                Check::File(file) => file.check(name, password)?,
                Check::SharedSecret(secret) => same_text(secret, password),
            };
        let client =
            is_right.then(|| self.client(eauth, name)).ok_or_else(|| refuse("wrong name or password"))?;
        client.ok_or_else(|| refuse("external_auth does not list this user"))
    }

    /// `None` for a user whom no entry covers.
    pub(super) fn client(&self, eauth: &str, name: &str) -> Option<Client> {
        let provider = self.provider(eauth)?;
        let entries = provider.entries_of(name, &provider.groups(name), self.is_permissive);
        let rules = entries.iter().map(|(_, rules)| rules.clone()).collect();
        (!entries.is_empty()).then(|| Client {
            name: name.into(),
            bound_as: Some(name.into()),
            rules: Some(rules),
        })
    }

    /// The user's `groups`, and rules as `auth_list`.
    pub(super) fn describe(&self, eauth: &str, name: &str) -> Dict {
        let Some(provider) = self.provider(eauth) else { return Dict::new() };
        let groups = provider.groups(name);
        let entries = provider.entries_of(name, &groups, self.is_permissive);
        let written =
            entries.iter().filter_map(|(key, _)| provider.written.get(key)?.to::<Vec<Value>>().ok());
        let shown = dict! { "auth_list" => Vec::from_iter(written.flatten()) };
        if !groups.is_empty() {
            shown.insert("groups", groups);
        }
        shown
    }
}

impl Provider {
    /// `None` for one that Brine lacks, through which nobody gets in.
    fn new(name: String, section: &Value, options: &Options) -> Result<Option<Self>> {
        let (settings, written) = (Dict::new(), Dict::new());
        for (key, value) in section.to::<Option<Dict>>()?.unwrap_or_default().entries().iter() {
            match key.to_string().strip_prefix('^') {
                Some(setting) => settings.insert(setting, value),
                None => written.insert(key.to_string(), value),
            };
        }
        let check = match name.as_str() {
            "pam" => Check::Pam { service: options.get(opt::PAM_SERVICE).unwrap_or_else(|| "login".into()) },
            "file" => Check::File(PasswordFile::new(&settings)?),
            "sharedsecret" => {
                let secret = options.get(opt::SHAREDSECRET).filter(|secret| !secret.is_empty());
                Check::SharedSecret(
                    secret.ok_or_else(|| Error::value_error("the option sharedsecret is not set"))?,
                )
            }
            _ => {
                tracing::warn!("external_auth: '{name}' is not implemented, and lets nobody in");
                return Ok(None);
            }
        };
        let nodegroups = options.get(opt::NODEGROUPS);
        let entry = |(key, rules): (&Value, &Value)| {
            Ok((key.to_string(), Rules::parse(rules, &nodegroups).map_err(|error| error.context(key))?))
        };
        let entries = written.entries().iter().map(entry).collect::<Result<_>>()?;
        Ok(Some(Self { name, check, entries, written: Frozen::new(&written) }))
    }

    /// Looked up each time, so that leaving a group takes effect on tokens too.
    fn groups(&self, name: &str) -> Vec<String> {
        let account = matches!(self.check, Check::Pam { .. }).then(|| User::by_name(name)).flatten();
        account.iter().flat_map(User::group_ids).filter_map(Group::by_id).map(|group| group.name).collect()
    }

    /// `*` is for those who have no entry by name.
    fn entries_of(&self, name: &str, groups: &[String], is_permissive: bool) -> Vec<&(String, Rules)> {
        let by_name = |key: &str| key != "*" && !key.ends_with('%') && names(key, name);
        let takes_default = is_permissive || !self.entries.iter().any(|(key, _)| by_name(key));
        let covers = |key: &str| match key.strip_suffix('%') {
            Some(group) => groups.iter().any(|own| own == group),
            None => by_name(key) || key == "*" && takes_default,
        };
        self.entries.iter().filter(|(key, _)| covers(key)).collect()
    }
}

/// A dot or a backslash alone makes no pattern: `ann.lee` is not `annelee`.
fn names(key: &str, name: &str) -> bool {
    key == name || key.contains(['*', '?', '[', '(', '^']) && fits(name, key)
}

/// Takes the same time wherever they differ, and whatever their lengths.
pub(super) fn same_text(one: &str, other: &str) -> bool {
    same_secret(sha256_hex(one.as_bytes()).as_bytes(), sha256_hex(other.as_bytes()).as_bytes())
}

#[cfg(test)]
mod tests {
    use brine_config::Role;
    use brine_value::list;

    use super::*;

    #[test]
    fn entries_cover_names_patterns_groups_and_the_rest() {
        let own_group = Group::by_id(User::by_name("root").unwrap().gid).unwrap().name;
        let entries = dict! {
            "ann.lee" => list!["named"], "ops-*" => list!["pattern"], format!("{own_group}%") => list!["group"],
        };
        let rules = |permissive: bool, name: &str| {
            let options =
                dict! { "external_auth" => dict! { "pam" => &entries }, "permissive_acl" => permissive };
            let users = Users::new(&Options::from_dict(Role::Master, &options).unwrap()).unwrap();
            users.client("pam", name).map(|_| users.describe("pam", name).get("auth_list").unwrap().repr())
        };
        assert_eq!(rules(false, "ann.lee").unwrap(), "['named']");
        assert_eq!(rules(false, "ops-1").unwrap(), "['pattern']");
        assert_eq!(rules(false, "root").unwrap(), "['group']");
        for stranger in ["annelee", "devops-1", "*", ".*", &format!("{own_group}%")] {
            assert_eq!(rules(false, stranger), None, "{stranger}");
        }
        entries.insert("*", list!["default"]);
        assert_eq!(rules(false, "annelee").unwrap(), "['default']");
        assert_eq!(rules(false, "ann.lee").unwrap(), "['named']");
        assert_eq!(rules(true, "ann.lee").unwrap(), "['named', 'default']");
    }
}
