//! The Red Hat family's packages: read with rpm, and changed with dnf, or yum where there is none.

mod details;
mod groups;
mod patches;
mod repos;
mod verify;
mod version;

use std::cmp::Ordering;
use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use brine_job::{Job, function};
use brine_os::process;
use brine_value::{Dict, Result, Value, dict};

pub use self::details::describe;
pub use self::verify::verify;
use super::inventory::{self, Inventory, Packages};
use super::manager::note_refresh;
use super::repo::Repositories;
use super::tool::tool;
use super::wanted::Wanted;
use super::{Habits, Provider, Tuning, Verb, normalize, only_on};
use crate::arguments::comma_separated;
use crate::tool::{Ran, Tool};

const ARCHITECTURES: &str = "noarch x86_64 amd64 ia32e athlon geode i386 i486 i586 i686 ia64 ppc ppc64 ppc64le s390 \
                             s390x sparc sparc64 alpha aarch64 armv5tel armv6l armv7l armv7hl riscv64 src";

/// `name.arch version` on each line.
const QUERY_FORMAT: &str = "--queryformat=%{NAME}.%{ARCH} %|EPOCH?{%{EPOCH}:}:{}|%{VERSION}-%{RELEASE}\n";

pub struct Yum;

/// Where rpm keeps its database, asked once in a job.
#[derive(Default)]
struct Database(OnceLock<PathBuf>);

fn has_dnf() -> bool {
    process::which("dnf").is_some() || process::which("yum").is_none()
}

fn manager(job: &Job) -> Tool {
    tool(job, &[if has_dnf() { "dnf" } else { "yum" }, "--assumeyes"])
}

/// The package manager, with the choice of repositories.
fn tuned(job: &Job, tuning: &Tuning) -> Tool {
    let each = |flag: &str, items: &[String]| {
        items.iter().map(|item| format!("--{flag}={item}")).collect::<Vec<_>>()
    };
    let repos = match tuning.only_repo() {
        Some(only) => vec!["--disablerepo=*".to_owned(), format!("--enablerepo={only}")],
        None => [each("disablerepo", &tuning.disablerepo), each("enablerepo", &tuning.enablerepo)].concat(),
    };
    manager(job)
        .args(repos)
        .args(each("disableexcludes", tuning.disableexcludes.as_slice()))
        .args(each("exclude", tuning.exclude.as_slice()))
        .args(each("setopt", &comma_separated(&tuning.setopt)))
        .flags(&[(tuning.skip_verify, "--nogpgcheck")])
        .env(&tuning.env)
}

/// The name and version in each of rpm's lines.
fn records<'a>(job: &'a Job, text: &'a str) -> impl Iterator<Item = (String, &'a str)> {
    let packages = text
        .lines()
        .filter_map(|line| line.split_once(' '))
        .filter(|(name, _)| !name.starts_with("gpg-pubkey."));
    packages.map(move |(name, version)| (normalize(job, &Yum, name), version.trim_start_matches("0:")))
}

/// Reads the output of `list`, whose long rows may be folded. Versions come newest first.
fn listed(job: &Job, listing: &str) -> Packages {
    let rows = listing.lines().filter(|line| !line.to_ascii_lowercase().trim_end().ends_with(" packages"));
    let words: Vec<_> = rows.flat_map(str::split_whitespace).collect();
    let mut found = Packages::new();
    for pair in words.windows(2) {
        if let [name, version] = pair
            && Yum.split_arch(name).1.is_some_and(|arch| arch != "src")
            && version.starts_with(|first: char| first.is_ascii_alphanumeric())
            && version.contains('-')
        {
            inventory::add(&mut found, &normalize(job, &Yum, name), version.trim_start_matches("0:"));
        }
    }
    found.values_mut().for_each(|versions| versions.sort_by(|one, other| version::compare(other, one)));
    found
}

fn newest(packages: Packages) -> BTreeMap<String, String> {
    packages.into_iter().filter_map(|(name, versions)| Some((name, versions.into_iter().next()?))).collect()
}

/// `name-version.arch`, or the package's file.
fn spelled(package: &Wanted) -> String {
    match (&package.file, package.pinned(), Yum.split_arch(&package.name)) {
        (Some(file), ..) => file.display().to_string(),
        (_, None, _) => package.name.clone(),
        (_, Some(version), (name, None)) => format!("{name}-{version}"),
        (_, Some(version), (name, Some(arch))) => format!("{name}-{version}.{arch}"),
    }
}

/// Each of versionlock's entries, after its package's name.
fn locks() -> Vec<(String, String)> {
    let read = |path: &str| fs::read_to_string(path).unwrap_or_default();
    let lists = [read("/etc/dnf/plugins/versionlock.list"), read("/etc/yum/pluginconf.d/versionlock.list")]
        .join("\n");
    let entries = lists.lines().map(str::trim).filter(|line| !line.starts_with(['#', '!']));
    // dnf writes `name-epoch:version-release.*`, and yum `epoch:name-version-release.*`.
    let locks = entries.filter_map(|entry| Some((entry.rsplitn(3, '-').nth(2)?.rsplit(':').next()?, entry)));
    let table = read("/etc/dnf/versionlock.toml");
    let names = table
        .lines()
        .filter_map(|line| line.trim().strip_prefix("name = "))
        .map(|name| name.trim_matches('"'));
    locks
        .chain(names.map(|name| (name, name)))
        .map(|(name, entry)| (name.to_owned(), entry.to_owned()))
        .collect()
}

/// Lists versionlock's entries, or without `full` the names of their packages.
#[function("pkg.list_holds", "pkg.get_locked_packages")]
fn list_holds(job: &Job, #[default(true)] full: bool) -> Result<Vec<String>> {
    only_on(job, &Yum, "pkg.list_holds")?;
    Ok(locks().into_iter().map(|(name, entry)| if full { entry } else { name }).collect())
}

impl Provider for Yum {
    fn habits(&self) -> &'static Habits {
        &Habits {
            name: "yumpkg",
            install_failed: "Error occurred installing package(s)",
            remove_failed: "Error occurred removing package(s)",
            will_release: "is set to be unheld.",
            released: "is no longer held.",
            not_held: "is not being held.",
            respects_holds: true,
            leaves_configuration: false,
            reports_downloads: true,
            previews_versions: false,
            downloads: &["/var/cache/dnf/**/*.rpm", "/var/cache/libdnf5/**/*.rpm", "/var/cache/yum/**/*.rpm"],
        }
    }

    fn inventory(&self, job: &Job) -> Result<Arc<Inventory>> {
        let database = job.context::<Database>();
        let ask = || tool(job, &["rpm", "--eval", "%{_dbpath}"]).output();
        let folder = database.0.get_or_init(|| ask().unwrap_or_default().into());
        let files =
            ["rpmdb.sqlite", "rpmdb.sqlite-wal", "Packages", "Packages.db"].map(|name| folder.join(name));
        Inventory::cached(job, &files, || {
            let text = tool(job, &["rpm", "-qa", "--nodigest", "--nosignature", QUERY_FORMAT]).output()?;
            let mut found = Inventory::default();
            records(job, &text)
                .for_each(|(name, version)| inventory::add(&mut found.installed, &name, version));
            found
                .installed
                .values_mut()
                .for_each(|versions| versions.sort_by(|one, other| version::compare(one, other)));
            Ok(found)
        })
    }

    fn compare(&self, left: &str, right: &str) -> Option<Ordering> {
        Some(version::compare(left, right))
    }

    fn split_arch<'a>(&self, name: &'a str) -> (&'a str, Option<&'a str>) {
        let split =
            name.rsplit_once('.').filter(|(_, arch)| ARCHITECTURES.split(' ').any(|known| known == *arch));
        split.map_or((name, None), |(name, arch)| (name, Some(arch)))
    }

    /// `True` if there are updates, `None` if there are none, and `False` on an error.
    fn refresh(&self, job: &Job, tuning: &Tuning) -> Result<Value> {
        note_refresh(job);
        tuned(job, tuning).args(["--quiet", "clean", "expire-cache"]).run()?;
        if !tuning.check_update {
            return Ok(true.into());
        }
        let code = tuned(job, tuning).args(["--quiet", "check-update"]).run()?.code;
        Ok((code != 0).then_some(code == 100).into())
    }

    fn candidates(&self, job: &Job, names: &[String], tuning: &Tuning) -> Result<BTreeMap<String, String>> {
        let newest = newest(self.available(job, names, tuning)?);
        Ok(names
            .iter()
            .filter_map(|name| Some((name.clone(), newest.get(&normalize(job, self, name))?.clone())))
            .collect())
    }

    fn available(&self, job: &Job, names: &[String], tuning: &Tuning) -> Result<Packages> {
        Ok(listed(
            job,
            &tuned(job, tuning).args(["--quiet", "list", "--showduplicates"]).args(names).run()?.stdout,
        ))
    }

    fn inspect(&self, job: &Job, file: &Path) -> Result<Wanted> {
        let text = tool(job, &["rpm", "-qp", "--nosignature", QUERY_FORMAT]).arg(file).output()?;
        let (name, version) = records(job, &text).next().unwrap_or_default();
        Ok(Wanted::new(name, Some(version.to_owned())))
    }

    fn install(&self, job: &Job, verb: Verb, packages: &[Wanted], tuning: &Tuning) -> Result<Ran> {
        // dnf installs an older version when it is named, beside the newer where both may be.
        let command: &[&str] = match verb {
            Verb::Reinstall => &["reinstall"],
            _ if has_dnf() => &["install", "--best", "--allowerasing"],
            Verb::Downgrade => &["downgrade"],
            Verb::Install => &["install"],
        };
        let tool = tuned(job, tuning).args(command).flags(&[(tuning.only_downloads(), "--downloadonly")]);
        tool.args(packages.iter().map(spelled)).run_apart()
    }

    fn remove(&self, job: &Job, _: bool, packages: &[Wanted], tuning: &Tuning) -> Result<Ran> {
        manager(job).env(&tuning.env).args(["remove"]).args(packages.iter().map(spelled)).run_apart()
    }

    fn upgrades(&self, job: &Job, tuning: &Tuning) -> Result<BTreeMap<String, String>> {
        let listing = tuned(job, tuning)
            .args(["--quiet", "list", if has_dnf() { "--upgrades" } else { "updates" }])
            .run()?;
        Ok(newest(listed(job, &listing.stdout)))
    }

    fn upgrade(&self, job: &Job, names: &[String], tuning: &Tuning) -> Result<Ran> {
        tuned(job, tuning)
            .args(["--quiet", if tuning.minimal { "upgrade-minimal" } else { "upgrade" }])
            .flags(&[
                (!tuning.obsoletes, "--setopt=obsoletes=False"),
                (tuning.security, "--security"),
                (tuning.bugfix, "--bugfix"),
                (tuning.only_downloads(), "--downloadonly"),
            ])
            .args(names)
            .run_apart()
    }

    fn holds(&self, _: &Job) -> Result<Vec<String>> {
        let mut names: Vec<_> = locks().into_iter().map(|(name, _)| name).collect();
        names.sort_unstable();
        names.dedup();
        Ok(names)
    }

    fn set_hold(&self, job: &Job, name: &str, held: bool) -> Result<Dict> {
        let words = if held || has_dnf() {
            vec![name.to_owned()]
        } else {
            locks().into_iter().filter(|(locked, _)| locked == name).map(|(_, entry)| entry).collect()
        };
        manager(job).args(["versionlock", if held { "add" } else { "delete" }]).args(words).output()?;
        let (old, new) = if held { ("", "hold") } else { ("hold", "") };
        Ok(dict! { "new" => new, "old" => old })
    }

    fn owner(&self, job: &Job, path: &str) -> Result<String> {
        let found = tool(job, &["rpm", "-qf", "--queryformat=%{NAME}\n", "--", path]).run()?;
        Ok(found.output().unwrap_or_default().lines().next().unwrap_or_default().to_owned())
    }

    fn files(&self, job: &Job, name: &str) -> Result<Ran> {
        tool(job, &["rpm", "-ql", "--", name]).run()
    }

    fn stale_services(&self, job: &Job) -> Result<Vec<String>> {
        let listing = manager(job).args(["--quiet", "needs-restarting", "--services"]).run()?;
        // dnf 5 exits with 1 when there are any.
        let listing = if listing.stdout.is_empty() { listing.output()? } else { listing.stdout };
        Ok(listing.lines().filter_map(|line| line.strip_suffix(".service")).map(String::from).collect())
    }

    fn repositories(&self) -> &'static dyn Repositories {
        &repos::RepoFiles
    }
}
