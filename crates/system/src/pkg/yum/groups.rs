//! Package groups, which only dnf and yum have.

use std::collections::{BTreeMap, BTreeSet};

use brine_job::{Job, function, state};
use brine_state::{Context, Plan, Report, State};
use brine_value::{Dict, Error, Result, Value, dict};

use super::Yum;
use crate::arguments::comma_separated;
use crate::pkg::manager::Manager;
use crate::pkg::tool::{check_name, check_names};
use crate::pkg::wanted::Wanted;
use crate::pkg::{Provider, Tuning, only_on};

const KINDS: [&str; 4] = ["mandatory", "optional", "default", "conditional"];

#[derive(Default)]
struct Group {
    /// By their names in lower case.
    fields: BTreeMap<String, String>,
    members: BTreeMap<&'static str, BTreeSet<String>>,
}

impl Group {
    fn parse(text: &str) -> Self {
        let (mut group, mut kind) = (Self::default(), None);
        for line in text.lines() {
            let (label, value) = line.split_once(':').unwrap_or(("", line));
            let label = label.trim().to_ascii_lowercase();
            if !label.is_empty() {
                kind = KINDS
                    .into_iter()
                    .find(|kind| label.strip_prefix(kind).is_some_and(|rest| rest.starts_with(' ')));
                group.fields.insert(label, value.trim().to_owned());
            }
            // yum marks each member by whether it is installed.
            let member = value.trim().trim_start_matches(['=', '+', '-']);
            if let Some(kind) = kind.filter(|_| !member.is_empty()) {
                group.members.entry(kind).or_default().insert(member.to_owned());
            }
        }
        group
    }

    /// With `expand`, an environment's groups are replaced by their packages.
    fn read(job: &Job, name: &str, expand: bool, tuning: &Tuning) -> Result<Self> {
        let text =
            super::tuned(job, tuning).args(["--quiet", "group", "info", check_name(name)?]).run()?.stdout;
        let mut group = Self::parse(&text);
        if group.title().is_none() {
            return Err(Error::execution(format!("Group '{name}' not found")));
        }
        if expand && group.is_environment() {
            for inner in std::mem::take(&mut group.members).into_values().flatten() {
                for (kind, members) in Self::read(job, &inner, false, tuning)?.members {
                    group.members.entry(kind).or_default().extend(members);
                }
            }
        }
        Ok(group)
    }

    fn field(&self, names: &[&str]) -> Option<&String> {
        names.iter().find_map(|name| self.fields.get(*name))
    }

    fn title(&self) -> Option<&String> {
        self.field(&["environment group", "group", "name"])
    }

    fn is_environment(&self) -> bool {
        self.fields.keys().any(|label| matches!(label.as_str(), "environment group" | "mandatory groups"))
    }

    fn of(&self, kind: &str) -> Vec<String> {
        self.members.get(kind).into_iter().flatten().cloned().collect()
    }

    /// What installing it asks for.
    fn choice(&self, skip: &[String], include: &[String]) -> Vec<String> {
        let usual = self.of("default").into_iter().filter(|name| !skip.contains(name));
        self.of("mandatory").into_iter().chain(usual).chain(include.iter().cloned()).collect()
    }
}

/// Lists the package groups and environments, by whether they are installed.
#[function("pkg.group_list")]
fn group_list(job: &Job) -> Result<Dict> {
    const SECTIONS: [(&str, &str); 4] = [
        ("installed groups:", "installed"),
        ("available groups:", "available"),
        ("installed environment groups:", "installed environments"),
        ("available environment groups:", "available environments"),
    ];
    only_on(job, &Yum, "pkg.group_list")?;
    let hidden = if super::has_dnf() { "--hidden" } else { "hidden" };
    let listing = super::manager(job).args(["group", "list", hidden]).output()?;
    let (mut groups, mut section) = (BTreeMap::from(SECTIONS.map(|(_, key)| (key, Vec::new()))), None);
    for line in listing.lines() {
        // dnf 5 has no sections, but a row for each group that ends in whether it is installed.
        let (key, name) = match line.split_whitespace().collect::<Vec<_>>()[..] {
            _ if line.starts_with(' ') => (section, line.trim()),
            [id, _, .., "yes"] => (Some("installed"), id),
            [id, _, .., "no"] => (Some("available"), id),
            _ => {
                section =
                    SECTIONS.iter().find(|(title, _)| line.eq_ignore_ascii_case(title)).map(|(_, key)| *key);
                continue;
            }
        };
        if let Some(key) = key {
            groups.entry(key).or_default().push(name);
        }
    }
    let groups: Dict = groups.into_iter().collect();
    groups.insert("available languages", Dict::new());
    Ok(groups)
}

/// Describes a package group and lists its members by kind.
#[function("pkg.group_info", example = "'Development Tools'")]
fn group_info(
    job: &Job,
    name: String,
    #[default(false)] expand: bool,
    #[flatten] tuning: Tuning,
) -> Result<Dict> {
    only_on(job, &Yum, "pkg.group_info").and_then(|()| tuning.check())?;
    let group = Group::read(job, &name, expand, &tuning)?;
    let info: Dict = KINDS.into_iter().map(|kind| (kind, group.of(kind))).collect();
    info.update(&dict! {
        "type" => if group.is_environment() { "environment group" } else { "package group" },
        "group" => group.title(),
        "id" => group.field(&["environment-id", "group-id", "id"]),
        "description" => group.field(&["description"]).cloned().unwrap_or_default(),
    });
    Ok(info)
}

/// Lists a group's members by kind, and by whether they are installed.
#[function("pkg.group_diff", example = "'Development Tools'")]
fn group_diff(job: &Job, name: String, #[flatten] tuning: Tuning) -> Result<Dict> {
    only_on(job, &Yum, "pkg.group_diff").and_then(|()| tuning.check())?;
    let (group, inventory) = (Group::read(job, &name, true, &tuning)?, Yum.inventory(job)?);
    let split = |kind: &str| {
        let (installed, missing): (Vec<_>, Vec<_>) =
            group.of(kind).into_iter().partition(|name| inventory.has(name));
        dict! { "installed" => installed, "not installed" => missing }
    };
    Ok(KINDS.into_iter().map(|kind| (kind, split(kind))).collect())
}

/// Installs the mandatory and default packages of groups, less `skip` and with `include`.
#[function("pkg.group_install", "pkg.groupinstall", example = "'Development Tools'")]
fn group_install(
    job: &Job,
    name: Value,
    #[default(())] skip: Value,
    #[default(())] include: Value,
    #[flatten] tuning: Tuning,
) -> Result<Dict> {
    only_on(job, &Yum, "pkg.group_install")?;
    let manager = Manager::checked(job, &tuning)?;
    let (skip, include, mut names) = (comma_separated(&skip), comma_separated(&include), BTreeSet::new());
    for group in comma_separated(&name) {
        names.extend(Group::read(job, &group, true, &tuning)?.choice(&skip, check_names(&include)?));
    }
    let inventory = manager.inventory()?;
    let missing = names.into_iter().filter(|name| !inventory.has(name)).map(|name| Wanted::new(name, None));
    manager.install(&missing.collect::<Vec<_>>(), false)?.into_result(job)
}

/// Installs a group's mandatory and default packages, less `skip` and with `include`. For dnf and yum.
#[state("pkg.group_installed", example = "'Development Tools'")]
struct GroupInstalled {
    name: String,
    #[default(())]
    skip: Vec<String>,
    #[default(())]
    include: Vec<String>,
    #[flatten]
    tuning: Tuning,
}

struct Seen {
    mandatory: Vec<String>,
    missing: Vec<String>,
    is_partly_installed: bool,
}

impl State for GroupInstalled {
    type Seen = Seen;
    type Step = Seen;

    fn observe(&self, cx: &Context) -> Result<Seen> {
        let (job, name) = (cx.job(), &self.name);
        only_on(job, &Yum, "")
            .map_err(|_| Error::execution("pkg.group_install not available for this platform"))?;
        let inventory = Manager::checked(job, &self.tuning)?.inventory()?;
        let group = Group::read(job, name, true, &self.tuning).map_err(|error| {
            Error::execution(format!(
                "An error was encountered while installing/updating group '{name}': {error}."
            ))
        })?;
        let mut missing = group.choice(&self.skip, check_names(&self.include)?);
        missing.retain(|name| !inventory.has(name));
        let mut members = ["mandatory", "default", "optional"].into_iter().flat_map(|kind| group.of(kind));
        Ok(Seen {
            mandatory: group.of("mandatory"),
            missing,
            is_partly_installed: members.any(|name| inventory.has(&name)),
        })
    }

    fn plan(&self, seen: Seen) -> Result<Plan<Seen>> {
        let name = &self.name;
        let needed: Vec<_> = seen.mandatory.iter().filter(|name| self.skip.contains(name)).cloned().collect();
        if !needed.is_empty() {
            return Err(Error::invocation(format!(
                "The following mandatory packages cannot be skipped: {}",
                needed.join(", ")
            )));
        }
        if seen.missing.is_empty() {
            return Ok(Plan::settled(Report::success(format!("Group '{name}' is already installed"))));
        }
        let (will, was) = if seen.is_partly_installed {
            ("is partially installed and will be updated", "updated")
        } else {
            ("will be installed", "installed")
        };
        Ok(Plan {
            preview: Report::pending(format!("Group '{name}' {will}")),
            report: Report::success(format!("Group '{name}' was {was}")),
            steps: vec![seen],
        })
    }

    fn apply(
        &self,
        Seen { mandatory, mut missing, .. }: Seen,
        cx: &Context,
        report: &mut Report,
    ) -> Result<()> {
        let manager = Manager::new(cx.job(), &self.tuning)?;
        let packages: Vec<_> = missing.iter().map(|name| Wanted::new(name, None)).collect();
        manager.install(&packages, false)?.record(cx.job(), report)?;
        let inventory = manager.inventory()?;
        missing
            .retain(|name| !inventory.has(name) && (mandatory.contains(name) || self.include.contains(name)));
        if missing.is_empty() {
            return Ok(());
        }
        Err(Error::execution(format!("Failed to install the following packages: {}", missing.join(", "))))
    }
}
