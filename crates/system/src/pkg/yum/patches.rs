//! Advisories, which only dnf and yum have.

use std::collections::BTreeMap;

use brine_job::{Job, Parameters, function, state};
use brine_state::{Context, Plan, Report, State};
use brine_value::{Dict, Error, Result, dict};

use super::Yum;
use crate::pkg::manager::Manager;
use crate::pkg::{Provider, Tuning, only_on};

#[derive(Default)]
struct Advisory {
    packages: Vec<String>,
    is_pending: bool,
}

fn advisories(job: &Job, tuning: &Tuning) -> Result<BTreeMap<String, Advisory>> {
    let listing = super::tuned(job, tuning).args(["--quiet", "updateinfo", "list", "all"]).output()?;
    let mut found = BTreeMap::<_, Advisory>::new();
    for line in listing.lines() {
        let installed = line.strip_prefix("i ");
        if let [id, _severity, package] = installed.unwrap_or(line).split_whitespace().collect::<Vec<_>>()[..]
        {
            let advisory = found.entry(id.to_owned()).or_default();
            advisory.packages.push(package.to_owned());
            advisory.is_pending |= installed.is_none();
        }
    }
    Ok(found)
}

fn described(advisories: impl Iterator<Item = (String, Advisory)>) -> Dict {
    advisories
        .map(|(id, it)| (id, dict! { "installed" => !it.is_pending, "summary" => it.packages }))
        .collect()
}

/// Lists the advisories for the installed packages, and whether each has been applied.
#[function("pkg.list_patches")]
fn list_patches(job: &Job, #[default(false)] refresh: bool, #[flatten] tuning: Tuning) -> Result<Dict> {
    only_on(job, &Yum, "pkg.list_patches")?;
    Manager::checked(job, &tuning)?.refresh_if(refresh)?;
    Ok(described(advisories(job, &tuning)?.into_iter()))
}

/// Lists the advisories that have been applied.
#[function("pkg.list_installed_patches")]
fn list_installed_patches(job: &Job, #[flatten] tuning: Tuning) -> Result<Dict> {
    only_on(job, &Yum, "pkg.list_installed_patches").and_then(|()| tuning.check())?;
    Ok(described(advisories(job, &tuning)?.into_iter().filter(|(_, advisory)| !advisory.is_pending)))
}

#[derive(Parameters)]
struct Patches {
    name: String,
    advisory_ids: Option<Vec<String>>,
    #[flatten]
    tuning: Tuning,
}

/// The wanted advisories that have not been applied, each with whether there is such an advisory.
type Missing = Vec<(String, bool)>;

impl Patches {
    fn observe(&self, cx: &Context, state: &str) -> Result<Missing> {
        let elsewhere =
            |_| Error::execution(format!("The pkg.{state} state is not available on this platform"));
        only_on(cx.job(), &Yum, state).map_err(elsewhere).and_then(|()| self.tuning.check())?;
        let known = advisories(cx.job(), &self.tuning)?;
        let wanted = self.advisory_ids.as_deref().unwrap_or(std::slice::from_ref(&self.name)).iter();
        let missing = wanted.filter(|id| known.get(*id).is_none_or(|advisory| advisory.is_pending));
        Ok(missing.map(|id| (id.clone(), known.contains_key(id))).collect())
    }

    fn plan(&self, missing: Missing) -> Plan<Missing> {
        if missing.is_empty() {
            return Plan::settled(Report::success(match self.advisory_ids.as_deref() {
                None => format!("Advisory patch {} is already installed", self.name),
                Some([]) => "No advisory ids provided".to_owned(),
                Some(_) => "All specified advisory patches are already installed".to_owned(),
            }));
        }
        let ids = missing.iter().map(|(id, _)| id.as_str()).collect::<Vec<_>>().join(", ");
        let preview = Report::pending(format!("The following advisory patches would be downloaded: {ids}"));
        Plan { steps: vec![missing], preview, report: Report::success("") }
    }

    fn apply(&self, missing: &Missing, cx: &Context, report: &mut Report, only_download: bool) -> Result<()> {
        if let Some((id, _)) = missing.iter().find(|(_, exists)| !exists) {
            return Err(Error::execution(format!(
                r#"An error was encountered while downloading package(s): Advisory id "{id}" not found"#
            )));
        }
        let (job, only_download) = (cx.job(), only_download || self.tuning.only_downloads());
        let manager = Manager::new(job, &self.tuning)?;
        let (old, cache) = (manager.inventory()?, only_download.then(|| manager.downloaded()).transpose()?);
        let tool =
            super::tuned(job, &self.tuning).args(["upgrade"]).flags(&[(only_download, "--downloadonly")]);
        let ran = tool.args(missing.iter().map(|(id, _)| format!("--advisory={id}"))).run_apart()?;
        report.changes = match cache {
            Some(cache) => manager.downloaded_since(&cache)?,
            None => crate::pkg::inventory::changes(&old.installed, &Yum.inventory(job)?.installed),
        };
        if report.changes.is_empty() {
            let done = if only_download { "downloaded" } else { "installed" };
            report.comment = format!("Advisory patch is not needed or related packages are already {done}");
        }
        ran.output().map(drop)
    }
}

macro_rules! patch_state {
    ($state:ty, $name:literal, only_download: $only_download:literal) => {
        impl State for $state {
            type Seen = Missing;
            type Step = Missing;

            fn observe(&self, cx: &Context) -> Result<Missing> {
                self.patches.observe(cx, $name)
            }

            fn plan(&self, missing: Missing) -> Result<Plan<Missing>> {
                Ok(self.patches.plan(missing))
            }

            fn apply(&self, missing: Missing, cx: &Context, report: &mut Report) -> Result<()> {
                self.patches.apply(&missing, cx, report, $only_download)
            }
        }
    };
}

/// Installs the updates of the advisory `name`, or of the list `advisory_ids`. For dnf and yum.
#[state("pkg.patch_installed", example = "RHSA-2024:0001")]
struct PatchInstalled {
    #[flatten]
    patches: Patches,
}

/// As `pkg.patch_installed`, but the updates are only downloaded.
#[state("pkg.patch_downloaded", example = "RHSA-2024:0001")]
struct PatchDownloaded {
    #[flatten]
    patches: Patches,
}

patch_state!(PatchInstalled, "patch_installed", only_download: false);
patch_state!(PatchDownloaded, "patch_downloaded", only_download: true);
