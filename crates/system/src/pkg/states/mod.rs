//! The `pkg` states.

mod downloaded;
mod installed;
mod latest;
mod removed;
mod watch;

use std::collections::HashSet;

use brine_value::{Dict, Error, Result, Value, dict};

use super::wanted::Wanted;

pub fn check_one_list(pkgs: &Value, sources: &Value) -> Result<()> {
    if pkgs.is_truthy() && sources.is_truthy() {
        return Err(Error::invocation(r#"Only one of "pkgs" and "sources" is permitted."#));
    }
    Ok(())
}

fn is_empty_list(pkgs: &Value) -> bool {
    pkgs.as_list().is_some_and(|list| list.is_empty())
}

fn listed(items: impl IntoIterator<Item = impl ToString>) -> String {
    items.into_iter().map(|item| item.to_string()).collect::<Vec<_>>().join(", ")
}

fn sorted(mut names: Vec<String>) -> Vec<String> {
    names.sort_unstable();
    names
}

/// How a dry run shows a change whose versions it does not know.
fn foreseen(new: &str) -> Dict {
    dict! { "new" => new, "old" => "" }
}

/// Arguments that must agree before two states can share one run of the package manager.
const SHARED: [&str; 13] = [
    "fun",
    "fromrepo",
    "enablerepo",
    "disablerepo",
    "skip_verify",
    "install_recommends",
    "only_upgrade",
    "allow_updates",
    "ignore_epoch",
    "update_holds",
    "reinstall",
    "debconf",
    "__env__",
];

/// The list that a low chunk names its packages in, and those packages.
fn packages_of(low: &Dict) -> Option<(&'static str, Vec<Wanted>)> {
    match ["sources", "pkgs"]
        .into_iter()
        .find_map(|key| Some((key, low.get(key).filter(|list| !list.is_none())?)))
    {
        Some((key, list)) => Some((key, Wanted::list(&list)?)),
        None => {
            let version = low.get("version").filter(Value::is_truthy).map(|version| version.to_string());
            Some(("pkgs", vec![Wanted::new(low.get("name")?.to_string(), version)]))
        }
    }
}

fn aggregate(own: &Dict, others: &[Dict]) {
    let Some((key, mut packages)) = packages_of(own).filter(|_| !own.contains("hold")) else { return };
    let mut names: HashSet<_> = packages.iter().map(|package| package.name.clone()).collect();
    let own_count = packages.len();
    for other in others.iter().filter(|other| !other.contains("hold") && !other.contains("__agg__")) {
        let agrees = SHARED.iter().all(|name| own.get(*name) == other.get(*name));
        if let Some((_, more)) = packages_of(other).filter(|(other_key, _)| agrees && *other_key == key) {
            packages.extend(more.into_iter().filter(|package| names.insert(package.name.clone())));
            other.insert("__agg__", true);
        }
    }
    if packages.len() > own_count {
        let item = |Wanted { name, version, .. }| match version {
            Some(version) => Value::from(Dict::from_iter([(name, version)])),
            None => Value::from(name),
        };
        own.insert(key, packages.into_iter().map(item).collect::<Vec<_>>());
    }
}
