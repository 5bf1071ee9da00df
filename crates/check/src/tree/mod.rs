//! Checking one pair of state and pillar trees.

mod extensions;
mod managed;
mod pillar;
mod reactor;
mod runs;
mod scan;
mod states;
mod top;

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::sync::Arc;

use brine_config::SaltEnv;
use brine_files::{Files, SaltUrl};
use brine_text::fnmatch;
use brine_value::Result;

use crate::guard::{Trace, UNKNOWN};
use crate::message;
use crate::report::{Report, Severity, Sort, Spot};
use crate::site::{Site, Source};
use crate::subject::Subject;

/// What a file's text says that it is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Nature {
    States,
    Reactions,
    /// It shows no state, and so may be data or macros.
    Unclear,
}

/// What the scan has learned of one file.
struct Scanned {
    nature: Nature,
    /// Nothing in it can vary with grains or pillar.
    is_plain: bool,
    /// The name of the SLS, and its environment.
    sls: Option<(SaltEnv, String)>,
}

struct Checker<'a> {
    site: &'a Site<'a>,
    source: &'a Source,
    report: &'a mut Report,
    /// By the name that the report gives the file.
    scanned: BTreeMap<String, Scanned>,
    /// The environment and name of each SLS that has been rendered.
    covered: HashSet<(String, String)>,
    /// The IDs, names and SLS names of all states seen, by environment.
    declared: HashMap<String, BTreeSet<String>>,
    /// Those IDs that are written with `{{ }}`, as globs.
    templated: BTreeSet<String>,
    loose: Vec<runs::Loose>,
    /// Whether the states in hand are known to be meant for the minion.
    is_assigned: bool,
}

pub(crate) fn check(site: &Site<'_>, source: &Source, report: &mut Report) -> Result<()> {
    if let Some(env) = &site.settings.saltenv
        && !source.is_partial
        && !source.files.environments()?.iter().any(|served| served == env || served.as_str() == "__env__")
    {
        return Err(brine_value::Error::invocation(format!("there is no environment '{env}'")));
    }
    let mut subjects = Subject::all(site, source)?;
    let (scanned, covered, declared, templated, loose) = Default::default();
    let mut checker =
        Checker { site, source, report, scanned, covered, declared, templated, loose, is_assigned: true };
    checker.roots();
    checker.extensions();
    subjects.retain(|subject| checker.is_on_linux(subject));
    let Some(first) = subjects.first() else { return Ok(()) };
    checker.scan_all(first)?;
    if !site.settings.trees.is_empty() && checker.report.files.is_empty() && site.settings.exclude.is_empty()
    {
        let spot = Spot::new(site.settings.trees[0].to_string_lossy(), 0);
        checker.report.find(Severity::Warning, "config", "There is no SLS file here", spot);
    }
    checker.reactor(first);
    let mut has_top = false;
    for subject in &mut subjects {
        checker.report.minions.push(subject.identity.id().to_string());
        checker.pillar(subject)?;
        has_top |= checker.assigned(subject)?;
    }
    checker.other_pillar(&subjects[0])?;
    checker.others(&subjects[0], has_top);
    checker.settle_loose();
    Ok(())
}

impl Checker<'_> {
    /// Where an option of the trees' server is set.
    fn option_spot(&self, option: &str) -> Spot {
        self.source
            .part
            .map(|at| self.site.parts[at].spot(option))
            .unwrap_or_else(|| Spot::new("command line", 0))
    }

    fn roots(&mut self) {
        let Some(part) = self.source.part.map(|at| &self.site.parts[at]) else { return };
        for (option, spot) in
            part.places.iter().filter(|(name, _)| name == "file_roots" || name == "pillar_roots")
        {
            let roots =
                self.source.server.value(option).and_then(|roots| roots.to::<brine_value::Dict>().ok());
            for folders in roots.unwrap_or_default().entries().values() {
                for folder in folders.to::<Vec<String>>().unwrap_or_default() {
                    let Some(error) =
                        std::fs::read_dir(&folder).err().filter(|_| !folder.contains("__env__"))
                    else {
                        continue;
                    };
                    let is_missing = error.kind() == std::io::ErrorKind::NotFound;
                    let text = format!("{option}: {}", brine_value::Error::io(&error, &folder));
                    self.report.find(
                        if is_missing { Severity::Warning } else { Severity::Error },
                        "config",
                        text,
                        spot.clone(),
                    );
                }
            }
        }
    }

    fn is_on_linux(&mut self, subject: &Subject) -> bool {
        let kernel = subject.identity.grains().get("kernel").filter(|kernel| *kernel != "Linux");
        if let Some(kernel) = &kernel {
            let text = format!("{kernel} minions must keep Salt, since Brine runs on Linux only");
            self.report.find(
                Severity::Unchecked,
                "minion",
                text,
                Spot::new(subject.identity.id().as_str(), 0),
            );
        }
        kernel.is_none()
    }

    fn is_excluded(&self, path: &str) -> bool {
        let covers = |glob: &String| {
            fnmatch::matches(path, glob)
                || fnmatch::matches(path, &format!("{}/*", glob.trim_end_matches('/')))
        };
        self.site.settings.exclude.iter().any(covers)
    }

    /// What the report calls a served file: its path, unless that is only a copy from git.
    fn name_of(&self, files: &Arc<dyn Files>, env: &SaltEnv, path: &str) -> String {
        let is_own = |local: &std::path::PathBuf| {
            !local.starts_with(self.source.server.get(brine_config::opt::CACHEDIR))
        };
        let url =
            || SaltUrl { path: path.into(), env: (env.as_str() != "base").then(|| env.clone()) }.to_string();
        files
            .fetch(env, path)
            .ok()
            .flatten()
            .filter(is_own)
            .map_or_else(url, |local| local.to_string_lossy().into())
    }

    /// A place with a `salt://` URL, as the report calls it.
    fn locate(&self, files: &Arc<dyn Files>, spot: Spot) -> Spot {
        match SaltUrl::parse(&spot.file) {
            Ok(Some(url)) => {
                Spot::new(self.name_of(files, url.env_or(&SaltEnv::base()), &url.path), spot.line)
            }
            _ => spot,
        }
    }

    /// Notes what a render did, and returns the reasons why its result may not be a real run's.
    fn absorb(&mut self, trace: Trace, spot: &Spot) -> Vec<String> {
        for name in trace.called {
            // Its name was computed, so no scan has seen it.
            if !self.report.knows(Sort::Function, &name) {
                self.report.note(Sort::Function, &name, self.site.catalog.function(&name), spot.at(0), true);
            }
        }
        self.report.withheld.extend(trace.withheld.iter().cloned());
        trace.withheld.into_iter().chain(trace.borrowed).collect()
    }

    /// Reports a failure of a render or a compile. With `doubts` it may not be a real one.
    fn fault(&mut self, topic: &'static str, text: &str, spot: Spot, severity: Severity, doubts: &[String]) {
        let is_plain = topic != "requisite" && self.scanned.get(&spot.file).is_some_and(|file| file.is_plain);
        let doubt = doubts.first().filter(|_| !is_plain);
        let lacks = ["AliasedLoader object'", "LoadedMod object'", "No filter named", "No test named"];
        let lacked = lacks
            .iter()
            .any(|mark| text.contains(mark))
            .then(|| text.split("; ").next()?.rsplit('\'').nth(1));
        // Other data might lead past these, but would not mend them.
        let is_of_the_text = topic == "requisite"
            || is_of_an_unknown_name(text)
            || message::is_of_a_missing_file(text) && !depends_on_data(text, &spot);
        match doubt {
            _ if lacked.flatten().is_some_and(|name| self.report.reach(name, &spot)) => {}
            _ if self.report.has_said("syntax", text) => {}
            Some(why) => {
                let most = if is_of_the_text && !text.contains(UNKNOWN) {
                    Severity::Warning
                } else {
                    Severity::Unchecked
                };
                self.report.find(severity.min(most), topic, format!("{text} (without the real {why})"), spot);
            }
            None => self.report.find(severity, topic, text, spot),
        }
    }
}

/// Whether the file has this name as it is, so that no data went into it.
fn is_spelled(name: &str, spot: &Spot) -> bool {
    let text = brine_files::read_whole(spot.file.as_ref()).unwrap_or_default();
    String::from_utf8_lossy(&text).contains(name)
}

fn is_of_an_unknown_name(text: &str) -> bool {
    text.split("; ").next().is_some_and(|first| first.ends_with("is undefined"))
}

/// Whether a render's error may only mean that it was given other data than it is written for.
fn depends_on_data(text: &str, spot: &Spot) -> bool {
    if let Some(path) = text.split("There is no file '").nth(1).and_then(|rest| rest.split('\'').next()) {
        return !is_spelled(path.rsplit('/').next().unwrap_or(path), spot);
    }
    (text.starts_with("Jinja ") || text.starts_with("Problem running salt function"))
        && !is_of_an_unknown_name(text)
}
