//! The `pkg` functions that only apt has.

use std::collections::BTreeSet;

use brine_config::{SaltEnv, opt};
use brine_job::{Job, function};
use brine_value::{Dict, Error, Result, Value, dict};

use super::{Apt, Paragraph};
use crate::arguments::{comma_separated, texts};
use crate::pkg::tool::{check_name, check_names, tool};
use crate::pkg::{Provider, inventory, only_on};
use crate::source::{Source, default_env};

/// The package and state on each line.
fn selections(text: &str) -> Vec<(String, String)> {
    let pairs = text.lines().filter_map(|line| line.trim().split_once(char::is_whitespace));
    pairs.map(|(name, state)| (name.to_owned(), state.trim().to_owned())).collect()
}

fn current_selections(job: &Job, pattern: &str) -> Result<Vec<(String, String)>> {
    Ok(selections(&tool(job, &["dpkg", "--get-selections", check_name(pattern)?]).output()?))
}

/// Lists packages by what dpkg is to do with them: `install`, `hold`, `deinstall` or `purge`.
#[function("pkg.get_selections", example = "'python-*' state=hold")]
fn get_selections(job: &Job, #[default("*")] pattern: String, state: Option<String>) -> Result<Dict> {
    only_on(job, &Apt, "pkg.get_selections")?;
    let mut by_state = inventory::Packages::from_iter(state.clone().map(|state| (state, Vec::new())));
    for (name, own) in current_selections(job, &pattern)? {
        if state.as_ref().is_none_or(|state| *state == own) {
            by_state.entry(own).or_default().push(name);
        }
    }
    Ok(by_state.into_iter().collect())
}

/// Sets dpkg's selections from a file, or from a dictionary of states and their packages. `clear`
/// first marks every package that is not essential for removal.
#[function("pkg.set_selections", example = "selection='{hold: [nginx]}'")]
fn set_selections(
    job: &Job,
    path: Option<String>,
    selection: Option<Dict>,
    #[default(false)] clear: bool,
    saltenv: Option<SaltEnv>,
) -> Result<Dict> {
    only_on(job, &Apt, "pkg.set_selections")?;
    let wanted = match (path, selection) {
        (Some(_), Some(_)) => {
            return Err(Error::invocation(
                "The 'selection' and 'path' arguments to pkg.set_selections are mutually exclusive, and cannot be \
                 specified together",
            ));
        }
        (Some(path), None) => {
            let source = Source::new(&path, &saltenv.map_or_else(|| default_env(job), Ok)?)?;
            let missing = || Error::execution(format!("Source file {} not found", source.shown()));
            selections(&String::from_utf8_lossy(&source.read(job)?.ok_or_else(missing)?))
        }
        (None, selection) => {
            let by_state = selection.unwrap_or_default().entries();
            let pairs = by_state
                .iter()
                .flat_map(|(state, names)| texts(names).into_iter().map(|name| (name, state.to_string())));
            pairs.collect()
        }
    };
    let is_known = |state: &str| matches!(state, "install" | "hold" | "deinstall" | "purge");
    if let Some((_, state)) = wanted.iter().find(|(_, state)| !is_known(state)) {
        return Err(Error::invocation(format!("Invalid state(s): {state}")));
    }
    let changes = Dict::new();
    if wanted.is_empty() || job.options().get(opt::TEST) {
        return Ok(changes);
    }
    if clear {
        tool(job, &["dpkg", "--clear-selections"]).output()?;
    }
    let current = Dict::from_iter(current_selections(job, "*")?);
    for (name, state) in wanted.iter().filter(|(name, state)| current.get(name) != Some(state.into())) {
        super::select(job, name, state)?;
        changes.insert(name, dict! { "old" => current.get(name), "new" => state });
    }
    Ok(changes)
}

/// Removes the packages that nothing needs any more, or with `list_only` names them.
#[function("pkg.autoremove", example = "purge=True")]
fn autoremove(job: &Job, #[default(false)] list_only: bool, #[default(false)] purge: bool) -> Result<Value> {
    only_on(job, &Apt, "pkg.autoremove")?;
    let tool =
        tool(job, &["apt-get", "-y", "autoremove"]).flags(&[(purge, "--purge"), (list_only, "--just-print")]);
    let old = Apt.inventory(job)?;
    let log = tool.run_apart()?.output()?;
    if !list_only {
        return Ok(inventory::changes(&old.installed, &Apt.inventory(job)?.installed).into());
    }
    let removals = log.lines().filter_map(|line| line.strip_prefix("Remv ").or(line.strip_prefix("Purg ")));
    let mut names: Vec<_> = removals.filter_map(|rest| rest.split(' ').next()).collect();
    names.sort_unstable();
    Ok(names.into())
}

/// Returns apt's record of each version of the named packages. `filter` lists the fields to keep.
#[function("pkg.show", example = "nginx filter=description")]
fn show(
    job: &Job,
    #[args] names: Vec<String>,
    #[default(false)] refresh: bool,
    #[default(())] filter: Value,
) -> Result<Dict> {
    only_on(job, &Apt, "pkg.show")?;
    if refresh {
        super::update(job, false)?;
    }
    let records = tool(job, &["apt-cache", "show"]).args(check_names(&names)?).run()?.stdout;
    let (filter, packages) = (comma_separated(&filter), Dict::new());
    for record in Paragraph::all(&records) {
        let (Some(name), Some(version)) = (record.get("Package"), record.get("Version")) else { continue };
        let is_kept = |field: &str| {
            !matches!(field, "Package" | "Version")
                && (filter.is_empty() || filter.iter().any(|kept| kept.eq_ignore_ascii_case(field)))
        };
        let versions = packages.get_dict(&name).unwrap_or_default();
        versions.insert(version, record.fields().filter(|(field, _)| is_kept(field)).collect::<Dict>());
        packages.insert(name, versions);
    }
    Ok(packages)
}

/// Returns the package that a file belongs to, or `False` if the path is relative or leads nowhere.
#[function("pkg.which", example = "/usr/bin/env")]
fn which(job: &Job, path: String) -> Result<Value> {
    only_on(job, &Apt, "pkg.which")?;
    if !path.starts_with('/') || !std::path::Path::new(&path).exists() {
        return Ok(false.into());
    }
    Apt.owner(job, &path).map(Value::from)
}

const RECORD_END: &str = "\x1e\x04";

/// Salt's name for each of dpkg's fields. The description, which has several lines, is last.
const DETAILS: [(&str, &str); 12] = [
    ("status", "db:Status-Status"),
    ("name", "Package"),
    ("revision", "binary:Revision"),
    ("architecture", "Architecture"),
    ("packager", "Maintainer"),
    ("source", "source:Package"),
    ("version", "Version"),
    ("group", "Section"),
    ("vendor", "Origin"),
    ("url", "Homepage"),
    ("install_date", "db-fsys:Last-Modified"),
    ("description", "Description"),
];

fn licences(package: &str) -> String {
    let text = std::fs::read(format!("/usr/share/doc/{package}/copyright")).unwrap_or_default();
    let text = String::from_utf8_lossy(&text);
    let names: BTreeSet<_> =
        text.lines().filter_map(|line| line.strip_prefix("License:")).map(str::trim).collect();
    Vec::from_iter(names).join(", ")
}

/// Describes installed packages. Without `failhard`, an unknown name is no error.
pub fn describe(job: &Job, names: &[String], failhard: bool) -> Result<Dict> {
    let format: String =
        DETAILS.iter().flat_map(|(_, field)| ["${", field, "}\n"]).chain([RECORD_END]).collect();
    let ran =
        tool(job, &["dpkg-query", "--show", "--showformat", &format]).args(check_names(names)?).run()?;
    if failhard && ran.failed() {
        return Err(Error::execution(format!("Error getting packages information: {}", ran.stderr)));
    }
    let packages = Dict::new();
    for record in ran.stdout.split(RECORD_END).filter(|record| record.starts_with("installed\n")) {
        let values = record.trim_end().splitn(DETAILS.len(), '\n');
        let details = DETAILS.iter().map(|(name, _)| *name).zip(values).skip(1);
        let details: Dict = details.filter(|(_, value)| !value.is_empty()).collect();
        let seconds = details.remove("install_date").and_then(|seconds| seconds.to_string().parse().ok());
        if let Some(moment) = seconds.and_then(|seconds| jiff::Timestamp::from_second(seconds).ok()) {
            details.insert("install_date", moment.to_string());
        }
        let name = details.get("name").unwrap_or_default().to_string();
        if let Some(licences) = Some(licences(&name)).filter(|licences| !licences.is_empty()) {
            details.insert("license", licences);
        }
        packages.insert(name, details);
    }
    Ok(packages)
}
