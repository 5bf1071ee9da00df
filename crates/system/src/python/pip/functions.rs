//! The `pip` functions.

use brine_job::{Job, function};
use brine_value::{Dict, Result, Value, dict};

use super::Whose;
use super::install::{Common, Index, Install, Items};
use crate::python::requirement::normalize;
use crate::python::version::Stage;

/// Installs packages, the contents of `requirements` files or `editable` projects, and returns pip's
/// output and exit status. Within one package, write `;` for the comma between two conditions.
#[function("pip.install", example = "'flask>=2;<3' bin_env=/srv/venv")]
fn install(
    job: &Job,
    pkgs: Option<Items>,
    #[flatten] install: Install,
    #[default(false)] disable_version_check: bool,
) -> Result<Dict> {
    let pip = install.pip(job, &install.common.whose)?;
    let packages: Vec<_> = pkgs.unwrap_or_default().0.iter().map(|package| with_commas(package)).collect();
    if packages.is_empty() && install.common.requirements().is_none() && install.editable().is_none() {
        return Ok(dict! { "retcode" => 0, "stdout" => "No packages to install." });
    }
    install.run(&pip, &packages, disable_version_check, None).map(Dict::from)
}

/// A `;` before a condition on the version stands for a comma. Any other starts a marker.
fn with_commas(package: &str) -> String {
    let mut parts = package.split(';');
    let start = parts.next().unwrap_or_default().to_owned();
    parts.fold(start, |text, part| {
        text + if part.trim_start().starts_with(['<', '>', '=', '!', '~']) { "," } else { ";" } + part
    })
}

/// Removes packages, or those of `requirements` files, and returns pip's output and exit status.
#[function("pip.uninstall", example = "flask,jinja2 bin_env=/srv/venv")]
fn uninstall(job: &Job, pkgs: Option<Items>, #[flatten] common: Common) -> Result<Dict> {
    common.uninstall(&common.pip(job, &common.whose)?, &pkgs.unwrap_or_default().0, None).map(Dict::from)
}

/// Returns what is installed, as the lines of a requirements file.
#[function("pip.freeze", example = "/srv/venv")]
fn freeze(
    job: &Job,
    #[flatten] whose: Whose,
    #[default(false)] _use_vt: bool,
    env_vars: Option<Value>,
    #[kwargs] kwargs: Dict,
) -> Result<Vec<String>> {
    whose.pip(job)?.with(env_vars.as_ref(), &kwargs)?.freeze()
}

/// Returns the version of each installed package, or of those whose names start with `prefix`.
#[function("pip.list", "pip.list_freeze_parse", example = "flask bin_env=/srv/venv")]
fn list(
    job: &Job,
    prefix: Option<String>,
    #[flatten] whose: Whose,
    env_vars: Option<Value>,
    #[kwargs] kwargs: Dict,
) -> Result<Dict> {
    let prefix = normalize(&prefix.unwrap_or_default());
    let packages = whose.pip(job)?.with(env_vars.as_ref(), &kwargs)?.packages()?;
    Ok(packages.into_iter().filter(|(name, _)| name.starts_with(&prefix)).collect())
}

/// Returns a package's name in lower case, with one `-` for each run of `-`, `_` and `.`.
#[function("pip.normalize", example = "Zope.Interface")]
fn normalized(name: String) -> Result<String> {
    Ok(normalize(&name))
}

/// Returns pip's own version.
#[function("pip.version", example = "/srv/venv")]
fn version(job: &Job, bin_env: Option<String>, cwd: Option<String>, user: Option<String>) -> Result<String> {
    Whose { bin_env, user, cwd }.pip(job)?.version()
}

/// Tells whether a package is installed.
#[function("pip.is_installed", example = "flask")]
fn is_installed(job: &Job, pkgname: String, #[flatten] whose: Whose) -> Result<bool> {
    Ok(whose.pip(job)?.packages()?.contains_key(&normalize(&pkgname)))
}

/// Returns the newest version of each package that is out of date.
#[function("pip.list_upgrades", example = "/srv/venv")]
fn list_upgrades(job: &Job, #[flatten] whose: Whose) -> Result<Dict> {
    Ok(whose.pip(job)?.upgrades()?.into_iter().collect())
}

/// Tells whether a package is out of date.
#[function("pip.upgrade_available", example = "flask")]
fn upgrade_available(job: &Job, pkg: String, #[flatten] whose: Whose) -> Result<bool> {
    Ok(whose.pip(job)?.upgrades()?.iter().any(|(name, _)| normalize(name) == normalize(&pkg)))
}

/// Upgrades every package that is out of date, and returns the old and new versions.
#[function("pip.upgrade", example = "/srv/venv")]
fn upgrade(job: &Job, #[flatten] whose: Whose, #[default(false)] _use_vt: bool) -> Result<Dict> {
    let pip = whose.pip(job)?;
    pip.upgrade(&pip.upgrades()?)
}

/// Returns the versions of a package that are on offer, oldest first, or None if there are none.
#[function("pip.list_all_versions", example = "flask include_rc=True")]
fn list_all_versions(
    job: &Job,
    pkg: String,
    bin_env: Option<String>,
    #[default(false)] include_alpha: bool,
    #[default(false)] include_beta: bool,
    #[default(false)] include_rc: bool,
    user: Option<String>,
    cwd: Option<String>,
    #[flatten] mut index: Index,
) -> Result<Option<Vec<String>>> {
    let all = index.pre_releases;
    index.pre_releases |= include_alpha || include_beta || include_rc;
    let offered = Whose { bin_env, user, cwd }.pip(job)?.offered(&pkg, index.options()?)?;
    let wanted = offered.into_iter().filter(|(version, _)| match version.stage() {
        _ if all => true,
        Stage::Development => false,
        Stage::Alpha => include_alpha,
        Stage::Beta => include_beta,
        Stage::Candidate => include_rc,
        Stage::Final => true,
    });
    Ok(Some(wanted.map(|(_, text)| text).collect::<Vec<_>>()).filter(|versions| !versions.is_empty()))
}
