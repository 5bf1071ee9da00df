//! Debian's packages: read from dpkg's own files, and changed with apt.

mod control;
mod functions;
mod keys;
mod repos;
mod source;
mod source_file;
mod version;

use std::cmp::Ordering;
use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use brine_job::Job;
use brine_value::{Dict, Error, Result, Value, dict};

use self::control::Paragraph;
pub use self::functions::describe;
use super::inventory::{Inventory, Packages};
use super::manager::note_refresh;
use super::repo::Repositories;
use super::tool::{check_name, tool};
use super::wanted::Wanted;
use super::{Habits, Provider, Tuning, Verb, grain};
use crate::tool::{Program, Ran, Tool};

const STATUS: &str = "/var/lib/dpkg/status";
const LISTS: &str = "/var/lib/apt/lists";

pub struct Apt;

impl Provider for Apt {
    fn habits(&self) -> &'static Habits {
        &Habits {
            name: "aptpkg",
            install_failed: "Problem encountered installing package(s)",
            remove_failed: "Problem encountered removing package(s)",
            will_release: "is set not to be held.",
            released: "is no longer being held.",
            not_held: "is already set not to be held.",
            respects_holds: false,
            leaves_configuration: true,
            reports_downloads: false,
            previews_versions: true,
            downloads: &["/var/cache/apt/archives/*.deb"],
        }
    }

    fn inventory(&self, job: &Job) -> Result<Arc<Inventory>> {
        Inventory::cached(job, &[STATUS.into()], || {
            let status = brine_files::read_whole(Path::new(STATUS))?;
            Ok(control::inventory(&String::from_utf8_lossy(&status), Some(&grain(job, "osarch"))))
        })
    }

    fn compare(&self, left: &str, right: &str) -> Option<Ordering> {
        version::compare(left, right)
    }

    fn split_arch<'a>(&self, name: &'a str) -> (&'a str, Option<&'a str>) {
        name.rsplit_once(':').map_or((name, None), |(name, arch)| (name, Some(arch)))
    }

    fn refresh(&self, job: &Job, tuning: &Tuning) -> Result<Value> {
        let age = || Some(Path::new(LISTS).metadata().ok()?.modified().ok()?.elapsed().ok()?.as_secs_f64());
        if tuning.cache_valid_time.is_some_and(|valid| age().is_some_and(|age| age < valid)) {
            note_refresh(job);
            return Ok(Dict::new().into());
        }
        update(job, tuning.failhard).map(Value::from)
    }

    fn candidates(&self, job: &Job, names: &[String], tuning: &Tuning) -> Result<BTreeMap<String, String>> {
        let policy =
            tool(job, &["apt-cache", "-q", "policy"]).args(default_release(tuning)).args(names).run()?;
        let (mut found, mut package) = (BTreeMap::new(), "");
        for line in policy.stdout.lines() {
            if let Some(name) = line.strip_suffix(':').filter(|_| !line.starts_with(' ')) {
                package = name;
            } else if let Some(version) = line.trim().strip_prefix("Candidate: ").filter(|it| *it != "(none)")
            {
                found.insert(package, version);
            }
        }
        let candidate = |name: &String| {
            let version =
                found.get(name.as_str()).or_else(|| found.get(super::normalize(job, self, name).as_str()))?;
            Some((name.clone(), (*version).to_owned()))
        };
        Ok(names.iter().filter_map(candidate).collect())
    }

    fn available(&self, job: &Job, names: &[String], _: &Tuning) -> Result<Packages> {
        let listing =
            tool(job, &["apt-cache", if names.is_empty() { "dump" } else { "show" }]).args(names).run()?;
        let (mut found, mut package) = (Packages::new(), "");
        for line in listing.stdout.lines() {
            if let Some(name) = line.strip_prefix("Package: ") {
                // `show` leaves out the architecture that a name was asked for with.
                package =
                    names.iter().find(|asked| self.split_arch(asked).0 == name).map_or(name, String::as_str);
            } else if let Some(version) = line.trim_start().strip_prefix("Version: ") {
                found.entry(package.to_owned()).or_default().push(version.to_owned());
            }
        }
        Ok(found)
    }

    fn inspect(&self, job: &Job, file: &Path) -> Result<Wanted> {
        let fields = tool(job, &["dpkg-deb", "--field"]).arg(file).output()?;
        let field = |name: &str| Paragraph::all(&fields).first().and_then(|paragraph| paragraph.get(name));
        let name = format!(
            "{}:{}",
            field("Package").unwrap_or_default(),
            field("Architecture").unwrap_or("all".into())
        );
        Ok(Wanted::new(super::normalize(job, self, &name), field("Version")))
    }

    fn install(&self, job: &Job, verb: Verb, packages: &[Wanted], tuning: &Tuning) -> Result<Ran> {
        let release = tuning.only_repo().filter(|_| packages.iter().all(|package| package.file.is_none()));
        let word = |package: &Wanted| {
            package.file.as_ref().map_or_else(|| package.to_string(), |file| file.display().to_string())
        };
        installer(job, tuning)
            .flags(&[
                (tuning.install_recommends == Some(true), "--install-recommends"),
                (tuning.install_recommends == Some(false), "--no-install-recommends"),
                (tuning.only_upgrade, "--only-upgrade"),
                (verb == Verb::Downgrade, "--allow-downgrades"),
                (verb == Verb::Reinstall, "--reinstall"),
            ])
            .args(release.into_iter().flat_map(|release| ["-t", release]))
            .args(["install", "--"])
            .args(packages.iter().map(word))
            .run_apart()
    }

    fn remove(&self, job: &Job, purge: bool, packages: &[Wanted], tuning: &Tuning) -> Result<Ran> {
        tool(job, &["apt-get", "-q", "-y", if purge { "purge" } else { "remove" }, "--"])
            .args(packages.iter().map(|package| &package.name))
            .env(&tuning.env)
            .run_apart()
    }

    fn upgrades(&self, job: &Job, tuning: &Tuning) -> Result<BTreeMap<String, String>> {
        let command = if tuning.dist_upgrade.unwrap_or(true) { "dist-upgrade" } else { "upgrade" };
        let trial = tool(job, &["apt-get", "--just-print", command]).args(default_release(tuning)).run()?;
        let trial =
            trial.output().map_err(|error| Error::execution(format!("Failed to get upgrades: {error}")))?;
        let upgrade = |line: &str| {
            let (name, rest) = line.strip_prefix("Conf ")?.split_once(" (")?;
            Some((name.to_owned(), rest.split(' ').next()?.to_owned()))
        };
        Ok(trial.lines().filter_map(upgrade).collect())
    }

    fn upgrade(&self, job: &Job, names: &[String], tuning: &Tuning) -> Result<Ran> {
        let command: &[&str] = match (names, tuning.dist_upgrade) {
            ([], Some(true)) => &["dist-upgrade"],
            ([], _) => &["upgrade"],
            _ => &["--only-upgrade", "install", "--"],
        };
        installer(job, tuning).args(default_release(tuning)).args(command).args(names).run_apart()
    }

    fn holds(&self, job: &Job) -> Result<Vec<String>> {
        let inventory = self.inventory(job)?;
        Ok(inventory
            .selections
            .iter()
            .filter(|(_, state)| *state == "hold")
            .map(|(name, _)| name.clone())
            .collect())
    }

    fn set_hold(&self, job: &Job, name: &str, held: bool) -> Result<Dict> {
        let (old, new) =
            (self.inventory(job)?.selections.get(name).cloned(), if held { "hold" } else { "install" });
        // Unlike dpkg, apt-mark can hold a package that has never been installed.
        if old.is_none() && held {
            tool(job, &["apt-mark", "hold", "--", name]).output()?;
        } else {
            select(job, name, new)?;
        }
        Ok(dict! { "old" => old, "new" => new })
    }

    fn owner(&self, job: &Job, path: &str) -> Result<String> {
        let found = tool(job, &["dpkg-query", "--search", "--", path]).run()?.stdout;
        let owned = found.lines().find(|line| !line.starts_with("diversion ")).unwrap_or_default();
        Ok(owned.split(':').next().unwrap_or_default().to_owned())
    }

    fn files(&self, job: &Job, name: &str) -> Result<Ran> {
        tool(job, &["dpkg-query", "--listfiles", "--", name]).run()
    }

    fn stale_services(&self, job: &Job) -> Result<Vec<String>> {
        let listing =
            Program("checkrestart", "debian-goodies").run(job, &["--machine", "--package"])?.output()?;
        let names = listing.lines().filter_map(|line| line.strip_prefix("SERVICE:")?.split(',').next());
        Ok(names.map(String::from).collect())
    }

    fn repositories(&self) -> &'static dyn Repositories {
        self::repos::SOURCES
    }
}

fn default_release(tuning: &Tuning) -> Option<String> {
    tuning.only_repo().map(|release| format!("--option=APT::Default-Release={release}"))
}

fn installer(job: &Job, tuning: &Tuning) -> Tool {
    tool(job, &["apt-get", "-q", "-y"]).env(&tuning.env).flags(&[
        (tuning.force_conf_new, "--option=DPkg::Options::=--force-confnew"),
        (!tuning.force_conf_new, "--option=DPkg::Options::=--force-confold"),
        (!tuning.force_conf_new, "--option=DPkg::Options::=--force-confdef"),
        (tuning.force_yes, "--force-yes"),
        (tuning.skip_verify, "--allow-unauthenticated"),
        (tuning.allow_downgrades, "--allow-downgrades"),
        (tuning.only_downloads(), "--download-only"),
    ])
}

/// `apt-get update`: for each list, whether it was fetched, or `None` if it had not changed.
fn update(job: &Job, failhard: bool) -> Result<Dict> {
    note_refresh(job);
    let log = tool(job, &["apt-get", "-q", "update"]).output()?;
    let (lists, mut failed) = (Dict::new(), Vec::new());
    for (verdict, list) in log.lines().filter_map(|line| line.split_once(' ')) {
        match verdict.split(':').next() {
            Some("Get") => lists.insert(list.rsplit_once(" [").map_or(list, |(list, _size)| list), true),
            Some("Hit") => lists.insert(list, ()),
            Some("Ign") => lists.insert(list, false),
            Some("Err") => {
                failed.push(list);
                lists.insert(list, false)
            }
            _ => None,
        };
    }
    if failhard && !failed.is_empty() {
        return Err(Error::execution(format!("Error getting repos: {}", failed.join(", "))));
    }
    Ok(lists)
}

/// Tells dpkg what is to become of a package.
pub fn select(job: &Job, name: &str, state: &str) -> Result<()> {
    let line = format!("{} {state}\n", check_name(name)?);
    tool(job, &["dpkg", "--set-selections"]).input(line).succeed()
}
