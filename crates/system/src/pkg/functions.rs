//! The `pkg` functions that every provider has.

use std::collections::BTreeSet;

use brine_config::SaltEnv;
use brine_job::{Job, function};
use brine_text::fnmatch;
use brine_value::{Args, Dict, Result, Value, dict};

use super::manager::Manager;
use super::tool::{check_name, check_names};
use super::tuning::{check_rest, refuse};
use super::wanted::{self, Wanted};
use super::{Tuning, apt, only_on, provider, yum};
use crate::arguments::comma_separated;
use crate::source::default_env;

fn shown(versions: &[String], as_list: bool) -> Value {
    if as_list { versions.to_vec().into() } else { versions.join(",").into() }
}

/// The answer for a lone name, or else all the answers by name.
fn one_or_all(answers: Dict) -> Value {
    match answers.entries().values().collect::<Vec<_>>().as_slice() {
        [] => "".into(),
        [only] => (*only).clone(),
        _ => answers.clone().into(),
    }
}

/// The packages of a call, whose `name` may be several with commas between.
fn named(manager: &Manager<'_>, name: Option<String>, version: &Value, pkgs: &Value) -> Result<Vec<Wanted>> {
    if pkgs.is_truthy() {
        return manager.wanted("pkgs", pkgs, "", version);
    }
    let names = name.iter().flat_map(|name| name.split(',')).filter(|name| !name.is_empty());
    let lists: Result<Vec<_>> = names.map(|name| manager.wanted("pkgs", pkgs, name, version)).collect();
    Ok(lists?.concat())
}

/// Lists the installed packages with their versions; or with `removed`, those that left only their
/// configuration; or with `purge_desired`, those that are marked to be purged.
#[function("pkg.list_pkgs")]
fn list_pkgs(
    job: &Job,
    #[default(false)] versions_as_list: bool,
    #[default(false)] removed: bool,
    #[default(false)] purge_desired: bool,
    #[kwargs] kwargs: Dict,
) -> Result<Dict> {
    check_rest(&kwargs)?;
    let inventory = provider(job)?.inventory(job)?;
    let list = match (removed, purge_desired) {
        (true, _) => &inventory.removed,
        (_, true) => &inventory.purge_desired,
        _ => &inventory.installed,
    };
    Ok(list.iter().map(|(name, versions)| (name, shown(versions, versions_as_list))).collect())
}

/// Returns a package's installed version, or `''`. Several names, or one with a `*`, give a dictionary.
#[function("pkg.version", example = "bash")]
fn version(
    job: &Job,
    #[args] names: Vec<String>,
    #[default(false)] versions_as_list: bool,
    #[kwargs] kwargs: Dict,
) -> Result<Value> {
    check_rest(&kwargs)?;
    let inventory = provider(job)?.inventory(job)?;
    let found = Dict::new();
    for name in &names {
        if name.contains('*') {
            for (name, versions) in
                inventory.installed.iter().filter(|(known, _)| fnmatch::matches(known, name))
            {
                found.insert(name, shown(versions, versions_as_list));
            }
        } else {
            found.insert(name, shown(inventory.versions(name), versions_as_list));
        }
    }
    let is_plain = found.len() == 1 && !names.iter().any(|name| name.contains('*'));
    Ok(if is_plain { one_or_all(found) } else { found.into() })
}

/// Returns -1, 0 or 1 as the first version is older than the second, the same, or newer; `None` if
/// either is not a version.
#[function("pkg.version_cmp", example = "1.2-1 1.10-1")]
fn version_cmp(
    job: &Job,
    pkg1: Value,
    pkg2: Value,
    #[default(false)] ignore_epoch: bool,
    #[kwargs] kwargs: Dict,
) -> Result<Option<i32>> {
    check_rest(&kwargs)?;
    let [left, right] = [pkg1, pkg2].map(|version| {
        let text = version.to_string();
        if ignore_epoch { wanted::without_epoch(&text).to_owned() } else { text }
    });
    Ok(provider(job)?.compare(&left, &right).map(|order| order as i32))
}

/// Returns the version that a package could be installed at or upgraded to, or `''` if there is none.
/// Several names give a dictionary.
#[function("pkg.latest_version", "pkg.available_version", example = "nginx")]
fn latest_version(
    job: &Job,
    #[args] names: Vec<String>,
    #[default(true)] refresh: bool,
    #[default(false)] show_installed: bool,
    #[flatten] tuning: Tuning,
) -> Result<Value> {
    let manager = Manager::checked(job, &tuning)?;
    manager.refresh_if(refresh && !names.is_empty())?;
    let found = if show_installed {
        manager.provider.candidates(job, check_names(&names)?, &tuning)?
    } else {
        manager.newer(&names)?
    };
    Ok(one_or_all(names.iter().map(|name| (name, found.get(name).cloned().unwrap_or_default())).collect()))
}

/// Whether a newer version of a package is on offer.
#[function("pkg.upgrade_available", example = "nginx")]
fn upgrade_available(
    job: &Job,
    name: String,
    #[default(true)] refresh: bool,
    #[flatten] tuning: Tuning,
) -> Result<bool> {
    let manager = Manager::checked(job, &tuning)?;
    manager.refresh_if(refresh)?;
    Ok(!manager.newer(&[name])?.is_empty())
}

/// Brings the lists of packages on offer up to date.
#[function("pkg.refresh_db", "pkg.clean_metadata")]
fn refresh_db(job: &Job, #[flatten] tuning: Tuning) -> Result<Value> {
    Manager::checked(job, &tuning)?.provider.refresh(job, &tuning)
}

/// Lists the versions on offer, newest first, of the named packages or of all.
#[function("pkg.list_repo_pkgs", example = "nginx")]
fn list_repo_pkgs(job: &Job, #[args] names: Vec<String>, #[flatten] tuning: Tuning) -> Result<Dict> {
    let manager = Manager::checked(job, &tuning)?;
    Ok(manager.provider.available(job, check_names(&names)?, &tuning)?.into_iter().collect())
}

/// Installs `name`, the list `pkgs` or the package files `sources`, and returns the versions that changed.
#[function("pkg.install", example = "nginx refresh=True")]
fn install(
    job: &Job,
    name: Option<String>,
    #[default(false)] refresh: bool,
    #[default(())] version: Value,
    #[default(())] pkgs: Value,
    #[default(())] sources: Value,
    #[default(false)] reinstall: bool,
    debconf: Option<String>,
    saltenv: Option<SaltEnv>,
    #[flatten] tuning: Tuning,
) -> Result<Dict> {
    let manager = Manager::checked(job, &tuning)?;
    let env = saltenv.map_or_else(|| default_env(job), Ok)?;
    let packages = if sources.is_truthy() {
        super::states::check_one_list(&pkgs, &sources)?;
        let items = manager.wanted("sources", &sources, "", &version)?;
        items.iter().map(|item| manager.fetch(item, &env)).collect::<Result<_>>()?
    } else {
        named(&manager, name, &version, &pkgs)?
    };
    super::debconf::preseed(job, debconf.as_deref(), &env)?;
    manager.refresh_if(refresh && !packages.is_empty())?;
    manager.install(&packages, reinstall)?.into_result(job)
}

/// Removes `name` or the list `pkgs`, and returns the versions that changed. Names may hold `*`.
#[function("pkg.remove", example = "nginx")]
fn remove(
    job: &Job,
    name: Option<String>,
    #[default(())] pkgs: Value,
    #[default(())] version: Value,
    #[flatten] tuning: Tuning,
) -> Result<Dict> {
    let manager = Manager::checked(job, &tuning)?;
    manager.remove(&named(&manager, name, &version, &pkgs)?, false)?.into_result(job)
}

/// As `pkg.remove`, and the packages' configuration files go too.
#[function("pkg.purge", example = "nginx")]
fn purge(
    job: &Job,
    name: Option<String>,
    #[default(())] pkgs: Value,
    #[default(())] version: Value,
    #[flatten] tuning: Tuning,
) -> Result<Dict> {
    let manager = Manager::checked(job, &tuning)?;
    manager.remove(&named(&manager, name, &version, &pkgs)?, true)?.into_result(job)
}

/// Upgrades every package, or only `name` or the list `pkgs`, and returns the versions that changed.
#[function("pkg.upgrade")]
fn upgrade(
    job: &Job,
    name: Option<String>,
    #[default(())] pkgs: Value,
    #[default(true)] refresh: bool,
    #[flatten] tuning: Tuning,
) -> Result<Dict> {
    let manager = Manager::checked(job, &tuning)?;
    let packages = named(&manager, name, &Value::None, &pkgs)?;
    manager.refresh_if(refresh)?;
    manager.upgrade(&wanted::names(&packages))?.into_result(job)
}

/// As `pkg.upgrade`, but dnf and yum replace no obsolete package unless `obsoletes` is set.
#[function("pkg.update")]
fn update(job: &Job, name: Option<String>, #[kwargs] kwargs: Dict) -> Result<Value> {
    only_on(job, &yum::Yum, "pkg.update")?;
    job.call("pkg.upgrade", Args::new([name]).with("obsoletes", false).with_all(&kwargs))
}

/// Lists the services that still run code that an upgrade has replaced. It needs `checkrestart` on apt,
/// and the `needs-restarting` plugin on dnf.
#[function("pkg.services_need_restart")]
fn services_need_restart(job: &Job) -> Result<Vec<String>> {
    let mut names = provider(job)?.stale_services(job)?;
    names.sort_unstable();
    names.dedup();
    Ok(names)
}

/// Describes the named installed packages, or all. On apt, an unknown name is an error unless `failhard`
/// is false. On dnf and yum, `attr` names the fields to keep and `all_versions` lists every version.
#[function("pkg.info_installed", example = "bash")]
fn info_installed(
    job: &Job,
    #[args] names: Vec<String>,
    #[default(true)] failhard: bool,
    #[default(())] attr: Value,
    #[default(false)] all_versions: bool,
) -> Result<Dict> {
    if provider(job)?.name() == "yumpkg" {
        return yum::describe(job, &names, &comma_separated(&attr), all_versions);
    }
    let others = dict! { "attr" => attr, "all_versions" => all_versions };
    refuse(&others, &["attr", "all_versions"])?;
    apt::describe(job, &names, failhard)
}

/// Lists the packages that can be upgraded, with their new versions.
#[function("pkg.list_upgrades", "pkg.list_updates")]
fn list_upgrades(job: &Job, #[default(true)] refresh: bool, #[flatten] tuning: Tuning) -> Result<Dict> {
    let manager = Manager::checked(job, &tuning)?;
    manager.refresh_if(refresh)?;
    Ok(manager.provider.upgrades(job, &tuning)?.into_iter().collect())
}

/// Lists the package files that have been downloaded, by name and version.
#[function("pkg.list_downloaded")]
fn list_downloaded(job: &Job, #[flatten] tuning: Tuning) -> Result<Dict> {
    Manager::checked(job, &tuning)?.downloaded()
}

/// Returns a package's name without an architecture that goes without saying on this host.
#[function("pkg.normalize_name", example = "bash:amd64")]
fn normalize_name(job: &Job, name: String) -> Result<String> {
    Ok(super::normalize(job, provider(job)?, &name))
}

/// Splits a package's name from its architecture.
#[function("pkg.parse_arch", example = "bash:amd64")]
fn parse_arch(job: &Job, name: String) -> Result<Dict> {
    let (name, arch) = provider(job)?.split_arch(&name);
    Ok(dict! { "name" => name, "arch" => arch })
}

/// Returns the package that a path belongs to, or `''`. Several paths give a dictionary.
#[function("pkg.owner", example = "/usr/bin/env")]
fn owner(job: &Job, #[args] paths: Vec<String>) -> Result<Value> {
    let provider = provider(job)?;
    let owners: Result<Dict> =
        paths.iter().map(|path| Ok((path, provider.owner(job, check_name(path)?)?))).collect();
    owners.map(one_or_all)
}

type Listing = (String, Vec<String>);

/// The files of each package, or of all, and the complaints about those that could not be listed.
fn listings(job: &Job, mut names: Vec<String>) -> Result<(Vec<Listing>, Vec<String>)> {
    let provider = provider(job)?;
    if names.is_empty() {
        names = provider.inventory(job)?.installed.keys().cloned().collect();
    }
    let (mut listings, mut errors) = (Vec::new(), Vec::new());
    for name in names {
        match provider.files(job, check_name(&name)?)?.output() {
            Ok(files) => listings.push((name, files.lines().map(str::to_owned).collect())),
            Err(error) => errors.push(error.message),
        }
    }
    Ok((listings, errors))
}

/// Lists the files of the named packages, or of all, together.
#[function("pkg.file_list", example = "bash")]
fn file_list(job: &Job, #[args] packages: Vec<String>) -> Result<Dict> {
    let (listings, errors) = listings(job, packages)?;
    let files: BTreeSet<_> = listings.into_iter().flat_map(|(_, files)| files).collect();
    Ok(dict! { "errors" => errors, "files" => Vec::from_iter(files) })
}

/// Lists the files of the named packages, or of all, by package.
#[function("pkg.file_dict", example = "bash")]
fn file_dict(job: &Job, #[args] packages: Vec<String>) -> Result<Dict> {
    let (listings, errors) = listings(job, packages)?;
    Ok(dict! { "errors" => errors, "packages" => Dict::from_iter(listings) })
}
