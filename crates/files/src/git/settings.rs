//! A remote's settings: its own, over the options of its kind.

use brine_config::Options;
use brine_value::{Dict, Error, FromValue, Result, Value, nearest};

use super::fetch::without_password;
use crate::normalize;

/// What a remote of either kind may set.
const SHARED: [&str; 17] = [
    "all_saltenvs",
    "base",
    "depth",
    "disable_saltenv_mapping",
    "fallback",
    "insecure_auth",
    "mountpoint",
    "name",
    "passphrase",
    "password",
    "privkey",
    "proxy",
    "pubkey",
    "ref_types",
    "refspecs",
    "root",
    "ssl_verify",
];

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum RefType {
    Branch,
    Tag,
    Sha,
}

pub(super) struct Settings<'a> {
    pub options: &'a Options,
    /// `gitfs` or `git_pillar`, which its options start with.
    pub kind: &'static str,
    /// The URL, which for pillar may follow a branch.
    pub id: String,
    pub own: Dict,
}

impl<'a> Settings<'a> {
    /// Reads `URL` or `{URL: [{name: value}]}`, and has `build` make a remote of it.
    pub fn read<T>(
        options: &'a Options,
        kind: &'static str,
        entry: &Value,
        also_known: &[&str],
        build: impl FnOnce(&Self) -> Result<T>,
    ) -> Result<T> {
        let (id, own) = match entry.as_dict().map(Dict::entries) {
            None if entry.as_str().is_some() => (entry.to_string(), Value::None),
            Some(ref entries) if let (1, Some((id, own))) = (entries.len(), entries.first()) => {
                (id.to_string(), own.clone())
            }
            _ => {
                return Err(Error::value_error(format!(
                    "a {kind} remote must be a URL, or a URL with a colon and a list of settings below it"
                )));
            }
        };
        let shown = without_password(&id);
        let built = flatten(&own).and_then(|own| {
            only_known(&own, &[&SHARED[..], &["user"], also_known].concat())?;
            build(&Self { options, kind, id, own })
        });
        built.map_err(|error| error.context(format!("{kind} remote '{shown}'")))
    }

    pub fn value(&self, name: &str) -> Value {
        self.own
            .get(name)
            .or_else(|| self.options.value(&format!("{}_{name}", self.kind)))
            .unwrap_or_default()
    }

    pub fn get<T: FromValue>(&self, name: &str) -> Result<T> {
        self.value(name).to().map_err(|error| error.context(name))
    }

    /// `None` if it is unset or empty.
    pub fn text(&self, name: &str) -> Option<String> {
        text(&self.value(name))
    }

    pub fn switch(&self, name: &str) -> Result<bool> {
        let value = self.value(name);
        match value.as_str().map(str::to_lowercase).as_deref() {
            None => Ok(value.is_truthy()),
            Some("true") => Ok(true),
            Some("false") => Ok(false),
            Some(_) => Err(value.expected("True or False").context(name)),
        }
    }

    /// A list, or text with commas.
    pub fn words(&self, name: &str) -> Vec<String> {
        let value = self.value(name);
        match value.as_sequence() {
            Some(items) => items.iter().filter_map(text).collect(),
            None => {
                text(&value).iter().flat_map(|all| all.split(',')).map(|word| word.trim().into()).collect()
            }
        }
    }

    pub fn ref_types(&self) -> Result<Vec<RefType>> {
        let read = |word: &String| match word.to_lowercase().as_str() {
            "branch" => Ok(RefType::Branch),
            "tag" => Ok(RefType::Tag),
            "sha" => Ok(RefType::Sha),
            _ => Err(Error::value_error(format!("ref_types: '{word}' is none of branch, tag and sha"))),
        };
        self.words("ref_types").iter().map(read).collect()
    }
}

pub(super) fn text(value: &Value) -> Option<String> {
    Some(value.to_string()).filter(|text| !value.is_none() && !text.is_empty())
}

/// A `root` or a `mountpoint`, with no slash at either end.
pub(super) fn folder(value: &Value) -> Result<String> {
    let given = text(value).unwrap_or_default();
    normalize(given.trim_start_matches("salt://").trim_start_matches('/'))
        .ok_or_else(|| Error::value_error(format!("'{given}' leads out of its folder")))
}

/// `[{a: 1}, {b: 2}]` as one dict. The error shows no value, since one may be a password.
pub(super) fn flatten(listed: &Value) -> Result<Dict> {
    let all = Dict::new();
    for item in listed.as_sequence().map_or_else(|| vec![listed.clone()], |items| items.to_vec()) {
        match item {
            Value::None => {}
            Value::Dict(one) => one.entries().iter().for_each(|(name, value)| {
                all.insert(name.to_string(), value);
            }),
            _ => return Err(Error::value_error("settings must be a list of 'name: value'")),
        }
    }
    Ok(all)
}

pub(super) fn only_known(settings: &Dict, known: &[&str]) -> Result<()> {
    let Some(name) = settings.keys().iter().map(Value::to_string).find(|name| !known.contains(&&**name))
    else {
        return Ok(());
    };
    let hint = nearest(&name, known.iter().copied()).map(|near| format!(" Did you mean '{near}'?"));
    Err(Error::value_error(format!("there is no setting '{name}'.{}", hint.unwrap_or_default())))
}
