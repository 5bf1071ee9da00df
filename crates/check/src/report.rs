//! What a check has found, and its form as data.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::path::{Path, PathBuf};

use brine_value::{Dict, Value, dict};

const FORMAT: i64 = 1;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Severity {
    /// The check could not tell.
    Unchecked,
    /// It has no effect, or would fail for other grains or pillar than those that were tried.
    Warning,
    /// It would fail.
    Error,
}

impl Severity {
    pub(crate) const ALL: [Self; 3] = [Self::Error, Self::Warning, Self::Unchecked];

    pub(crate) fn name(self) -> &'static str {
        ["unchecked", "warning", "error"][self as usize]
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Support {
    Native,
    Python,
    Unsupported,
}

impl Support {
    pub(crate) const ALL: [Self; 3] = [Self::Native, Self::Python, Self::Unsupported];

    pub(crate) fn name(self) -> &'static str {
        ["native", "python", "unsupported"][self as usize]
    }
}

/// What sort of thing a site uses.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Sort {
    Option,
    Renderer,
    Filter,
    Function,
    State,
    Argument,
    Runner,
    Extension,
}

impl Sort {
    pub(crate) const ALL: [Self; 8] = [
        Self::Option,
        Self::Renderer,
        Self::Filter,
        Self::Function,
        Self::State,
        Self::Argument,
        Self::Runner,
        Self::Extension,
    ];

    pub(crate) fn name(self) -> &'static str {
        ["option", "renderer", "filter", "function", "state", "argument", "runner", "extension"]
            [self as usize]
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Spot {
    pub file: String,
    /// 0 if it is not known.
    pub line: u32,
}

impl Spot {
    pub(crate) fn new(file: impl Into<String>, line: u32) -> Self {
        Self { file: file.into(), line }
    }

    pub(crate) fn at(&self, line: u32) -> Self {
        Self::new(&self.file, line)
    }
}

impl From<&brine_value::Place> for Spot {
    fn from(place: &brine_value::Place) -> Self {
        Self::new(&*place.file, place.line)
    }
}

impl fmt::Display for Spot {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&shown(&self.file))?;
        if self.line > 0 { write!(f, ":{}", self.line) } else { Ok(()) }
    }
}

/// Relative to the working folder if it lies within it, as editors and CI systems want it.
fn shown(file: &str) -> String {
    static HERE: std::sync::LazyLock<Option<PathBuf>> =
        std::sync::LazyLock::new(|| std::env::current_dir().ok().filter(|here| here.parent().is_some()));
    let inner = HERE.as_ref().and_then(|here| Path::new(file).strip_prefix(here).ok()?.to_str());
    inner.filter(|inner| !inner.is_empty()).unwrap_or(file).into()
}

#[derive(Clone)]
pub(crate) struct Verdict {
    pub support: Support,
    pub note: String,
    /// How bad it is where it is known to be reached, if it is bad at all.
    severity: Option<Severity>,
}

impl Verdict {
    pub(crate) fn native() -> Self {
        Self { support: Support::Native, note: String::new(), severity: None }
    }

    pub(crate) fn python(note: impl Into<String>) -> Self {
        Self { support: Support::Python, note: note.into(), severity: None }
    }

    pub(crate) fn needs_salt() -> Self {
        Self { severity: Some(Severity::Warning), ..Self::python("from Salt, which is not installed here") }
    }

    pub(crate) fn unsupported(severity: Severity, why: impl Into<String>) -> Self {
        Self { support: Support::Unsupported, note: why.into(), severity: Some(severity) }
    }
}

pub(crate) struct Use {
    pub note: String,
    pub spots: BTreeSet<Spot>,
}

pub(crate) struct Finding<'a> {
    pub severity: Severity,
    pub topic: &'static str,
    pub message: &'a str,
    pub spots: Vec<&'a Spot>,
}

#[derive(Default)]
pub struct Report {
    pub(crate) uses: BTreeMap<(Sort, String, Support), Use>,
    /// By topic and message. Each place has the worst that was found there.
    findings: BTreeMap<(&'static str, String), BTreeMap<Spot, Severity>>,
    pub(crate) configs: Vec<String>,
    pub(crate) minions: Vec<String>,
    pub(crate) files: BTreeSet<String>,
    /// What `--allow` would have let run.
    pub(crate) withheld: BTreeSet<String>,
    pub(crate) is_confined: bool,
}

impl Report {
    pub(crate) fn find(
        &mut self,
        severity: Severity,
        topic: &'static str,
        message: impl Into<String>,
        spot: Spot,
    ) {
        let worst = self.findings.entry((topic, message.into())).or_default().entry(spot).or_insert(severity);
        *worst = severity.max(*worst);
    }

    pub(crate) fn has_said(&self, topic: &'static str, message: &str) -> bool {
        self.findings.contains_key(&(topic, message.to_owned()))
    }

    /// Notes a use. What would fail is only a warning unless it `is_reached`.
    pub(crate) fn note(&mut self, sort: Sort, name: &str, verdict: Verdict, spot: Spot, is_reached: bool) {
        let Verdict { support, note, severity } = verdict;
        if let Some(severity) = severity {
            let said = match (support, note.strip_prefix("it has no effect")) {
                (Support::Python, _) => "needs Salt's Python package, which is not installed here".into(),
                (_, Some(hint)) => format!("has no effect{hint}"),
                (_, None) => format!("is unsupported: {note}"),
            };
            let severity = if is_reached { severity } else { severity.min(Severity::Warning) };
            self.find(severity, support.name(), format!("{} {name} {said}", sort.name()), spot.clone());
        }
        let entry = self.uses.entry((sort, name.into(), support));
        entry.or_insert_with(|| Use { note, spots: BTreeSet::new() }).spots.insert(spot);
    }

    pub(crate) fn knows(&self, sort: Sort, name: &str) -> bool {
        Support::ALL.into_iter().any(|support| self.uses.contains_key(&(sort, name.into(), support)))
    }

    /// A render has failed at `spot` for want of a function or filter that has `name` as a part of its own.
    /// Makes that its finding, and says whether there was one.
    pub(crate) fn reach(&mut self, name: &str, spot: &Spot) -> bool {
        let is_about = |message: &str| {
            let named = message.split(' ').nth(1).unwrap_or_default();
            !message.starts_with("state ") && (named == name || named.split('.').any(|part| part == name))
        };
        let unsupported =
            self.findings.iter_mut().filter(|((topic, text), _)| *topic == "unsupported" && is_about(text));
        let later =
            unsupported.flat_map(|(_, spots)| spots).filter(|(own, _)| own.file == spot.file && *own >= spot);
        later.min_by_key(|(own, _)| own.line).map(|(_, worst)| *worst = Severity::Error).is_some()
    }

    /// Of one severity, by their first place.
    pub(crate) fn findings(&self, severity: Severity) -> Vec<Finding<'_>> {
        let mut all = Vec::new();
        for ((topic, message), spots) in &self.findings {
            let spots: Vec<_> =
                spots.iter().filter(|(_, own)| **own == severity).map(|(spot, _)| spot).collect();
            all.extend((!spots.is_empty()).then_some(Finding { severity, topic, message, spots }));
        }
        all.sort_by_key(|finding| finding.spots[0]);
        all
    }

    pub fn count(&self, severity: Severity) -> usize {
        self.findings(severity).len()
    }

    pub(crate) fn tally(&self, sort: Sort, support: Support) -> usize {
        self.uses.keys().filter(|(own, _, served)| *own == sort && *served == support).count()
    }

    pub fn to_dict(&self) -> Dict {
        fn places<'a>(spots: impl IntoIterator<Item = &'a Spot>) -> Vec<Value> {
            let place = |spot: &Spot| dict! { "file" => shown(&spot.file), "line" => (spot.line > 0).then_some(spot.line) };
            spots.into_iter().map(|spot| place(spot).into()).collect()
        }
        let finding = |Finding { severity, topic, message, spots }| {
            dict! { "severity" => severity.name(), "topic" => topic, "message" => message, "places" => places(spots) }
        };
        let used = |((sort, name, support), Use { note, spots }): (&(Sort, String, Support), &Use)| {
            let note = Some(note).filter(|note| !note.is_empty());
            dict! { "kind" => sort.name(), "name" => name, "support" => support.name(), "note" => note, "places" => places(spots) }
        };
        let summary: Dict =
            Severity::ALL.map(|severity| (severity.name(), self.count(severity))).into_iter().collect();
        for support in Support::ALL {
            summary.insert(
                support.name(),
                Sort::ALL.map(|sort| self.tally(sort, support)).iter().sum::<usize>(),
            );
        }
        summary.insert("files", self.files.len());
        dict! {
            "format" => FORMAT,
            "summary" => summary,
            "configurations" => Vec::from_iter(self.configs.iter().map(|file| shown(file))),
            "minions" => self.minions.clone(),
            "withheld" => Vec::from_iter(&self.withheld),
            "confined" => self.is_confined,
            "findings" => Vec::from_iter(Severity::ALL.into_iter().flat_map(|it| self.findings(it)).map(finding)),
            "uses" => Vec::from_iter(self.uses.iter().map(used)),
        }
    }
}
