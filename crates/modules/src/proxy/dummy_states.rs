//! The `pkg` states of the `dummy` driver.

use brine_job::state;
use brine_state::{Context, Plan, Report, State};
use brine_value::{Dict, Result, Value, dict};

use super::dummy::with_table;

/// Packages, each with the version that it is to have. An empty one stands for none.
type Versions = Vec<(String, String)>;

/// The packages that a state names, each with the version that it asks for, if any.
fn named(name: &str, version: Option<String>, pkgs: Option<&[Value]>) -> Vec<(String, Option<String>)> {
    let one = |item: &Value| match item
        .as_dict()
        .and_then(|pair| pair.entries().iter().next().map(|(name, version)| (name.clone(), version.clone())))
    {
        Some((name, version)) => (name.to_string(), version.is_truthy().then(|| version.to_string())),
        None => (item.to_string(), None),
    };
    pkgs.map_or_else(|| vec![(name.to_owned(), version)], |items| items.iter().map(one).collect())
}

fn present(cx: &Context) -> Result<Dict> {
    with_table(cx.job(), "packages", |packages| Ok(packages.clone()))
}

fn names(versions: &Versions) -> String {
    versions.iter().map(|(name, _)| name.as_str()).collect::<Vec<_>>().join(", ")
}

fn changes(present: &Dict, versions: &Versions) -> Dict {
    let old = |name: &str| present.get(name).unwrap_or_else(|| "".into());
    versions.iter().map(|(name, new)| (name, dict! { "old" => old(name), "new" => new })).collect()
}

fn set(cx: &Context, versions: &Versions, report: &mut Report) -> Result<()> {
    with_table(cx.job(), "packages", |packages| {
        report.changes.update(&changes(packages, versions));
        for (name, version) in versions {
            match version.as_str() {
                "" => drop(packages.remove(name.as_str())),
                _ => drop(packages.insert(name, version)),
            }
        }
        Ok(())
    })
}

/// Makes sure that the device has a package, or those in `pkgs`.
#[state("dummy:pkg.installed")]
struct Installed {
    name: String,
    version: Option<String>,
    pkgs: Option<Vec<Value>>,
}

impl State for Installed {
    type Seen = Dict;
    type Step = Versions;

    fn observe(&self, cx: &Context) -> Result<Dict> {
        present(cx)
    }

    fn plan(&self, present: Dict) -> Result<Plan<Versions>> {
        let is_missing = |(name, wanted): &(String, Option<String>)| {
            present
                .get(name.as_str())
                .is_none_or(|has| wanted.as_ref().is_some_and(|it| *it != has.to_string()))
        };
        let missing =
            named(&self.name, self.version.clone(), self.pkgs.as_deref()).into_iter().filter(is_missing);
        let step: Versions =
            missing.map(|(name, version)| (name, version.unwrap_or_else(|| "1.0".into()))).collect();
        if step.is_empty() {
            return Ok(Plan::settled(Report::success("All specified packages are already installed")));
        }
        let preview =
            Report::pending(format!("The following packages would be installed/updated: {}", names(&step)));
        let report =
            Report::success(format!("The following packages were installed/updated: {}", names(&step)));
        Ok(Plan { preview: preview.with_changes(changes(&present, &step)), report, steps: vec![step] })
    }

    fn apply(&self, step: Versions, cx: &Context, report: &mut Report) -> Result<()> {
        set(cx, &step, report)
    }
}

/// Makes sure that the device lacks a package, or those in `pkgs`.
#[state("dummy:pkg.removed")]
struct Removed {
    name: String,
    pkgs: Option<Vec<String>>,
}

impl State for Removed {
    type Seen = Dict;
    type Step = Versions;

    fn observe(&self, cx: &Context) -> Result<Dict> {
        present(cx)
    }

    fn plan(&self, present: Dict) -> Result<Plan<Versions>> {
        let unwanted = self.pkgs.clone().unwrap_or_else(|| vec![self.name.clone()]).into_iter();
        let step: Versions = unwanted
            .filter(|name| present.contains(name.as_str()))
            .map(|name| (name, String::new()))
            .collect();
        if step.is_empty() {
            return Ok(Plan::settled(Report::success("All specified packages are already absent")));
        }
        let preview = Report::pending(format!("The following packages will be removed: {}.", names(&step)));
        let report = Report::success("All targeted packages were removed.");
        Ok(Plan { preview: preview.with_changes(changes(&present, &step)), report, steps: vec![step] })
    }

    fn apply(&self, step: Versions, cx: &Context, report: &mut Report) -> Result<()> {
        set(cx, &step, report)
    }
}
