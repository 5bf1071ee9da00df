//! The `_in` requisites and `use`, which are rewritten as arguments of the states they affect.

use brine_value::{Dict, List, Str, Value, dict};
use foldhash::HashMap;
use foldhash::fast::RandomState;
use indexmap::IndexMap;

use super::exclude::Exclusions;
use super::extend::{cannot_extend, merge};
use super::lookup::{Lookup, Target};
use super::{argument, calls, pair};
use crate::problem::{MOST_SUGGESTIONS, Problem, Site};

/// Who the result is for. Both forms mean the same.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Audience {
    /// Requisites are spelt out as Salt shows them, repeats and all.
    Reader,
    /// Each is given once, and all that point at one `sls:` share one nested list.
    Scheduler,
}

/// What `use` does not pass on.
const NOT_INHERITED: &[&str] = &[
    "name",
    "names",
    "onchanges",
    "onchanges_in",
    "onfail",
    "onfail_in",
    "prereq",
    "prereq_in",
    "require",
    "require_in",
    "use",
    "use_in",
    "watch",
    "watch_in",
];

pub(crate) struct Inverted {
    pub(crate) problems: Vec<Problem>,
    /// For the log. They are returned, since a run that reuses this one's graph must repeat them.
    pub(crate) warnings: Vec<String>,
}

/// `inverse` is what [`verify`](super::verify) has noted.
pub(crate) fn invert(
    high: &Dict,
    inverse: Vec<(Str, Dict)>,
    disabled: &[String],
    audience: Audience,
) -> Inverted {
    let mut exclusions = Exclusions::of(high);
    let mut inverter = Inverter {
        lookup: Lookup::new(high),
        warnings: std::mem::take(&mut exclusions.warnings),
        exclusions,
        audience,
        additions: IndexMap::default(),
        shared: HashMap::default(),
        problems: Vec::new(),
    };
    for (id, body) in inverse {
        for (module, args) in calls(&body) {
            let source = Source { state: Target { id: (&id).into(), module }, body: &body };
            for (keyword, entries) in
                args.iter().filter_map(argument).filter(|(keyword, _)| is_inverse(keyword))
            {
                if !disabled.iter().any(|name| **name == *keyword) {
                    inverter.follow(&source, &keyword, &entries);
                }
            }
        }
    }
    inverter.finish(high)
}

pub(super) fn is_inverse(keyword: &str) -> bool {
    matches!(
        keyword,
        "require_in" | "watch_in" | "onfail_in" | "onchanges_in" | "prereq_in" | "use" | "use_in"
    )
}

/// The state that holds the keyword.
struct Source<'a> {
    state: Target,
    body: &'a Dict,
}

impl Source<'_> {
    fn site(&self) -> Site {
        Site::of(self.body, &self.state.id)
    }

    fn reference(&self) -> Value {
        dict! { &self.state.module => &self.state.id }.into()
    }
}

/// What is to be added to the states of one ID or name.
struct Additions {
    by_module: IndexMap<Str, Vec<Value>, RandomState>,
    /// The ID and declaration of the last state that asked for any of it.
    asker: (Value, Dict),
}

struct Inverter<'a> {
    lookup: Lookup<'a>,
    exclusions: Exclusions,
    audience: Audience,
    additions: IndexMap<Value, Additions, RandomState>,
    /// By SLS and requisite: the states that point at the whole of that SLS.
    shared: HashMap<(Value, Str), List>,
    problems: Vec<Problem>,
    warnings: Vec<String>,
}

impl Inverter<'_> {
    fn follow(&mut self, source: &Source<'_>, keyword: &str, entries: &Value) {
        let entries: Vec<_> = match entries {
            Value::Dict(entries) => {
                entries.entries().iter().map(|(key, name)| (key.clone(), name.clone())).collect()
            }
            Value::List(entries) => entries
                .items()
                .iter()
                .map(|entry| pair(entry).unwrap_or_else(|| ("id".into(), entry.clone())))
                .collect(),
            _ => {
                return self
                    .warnings
                    .push(format!("Ignoring {keyword} of '{}': it is not a list", source.state.id));
            }
        };
        let requisite = keyword.trim_end_matches("_in");
        // Salt goes over all the targets so far at each entry, and starts afresh at an `sls:`.
        let mut so_far = Vec::new();
        for (module, name) in entries {
            let is_sls = module.as_str() == Some("sls");
            if is_sls && requisite != "use" && self.audience == Audience::Scheduler {
                self.point_at_sls(source, requisite, name);
                continue;
            }
            let Some(targets) = self.targets(source, requisite, &module, name) else { continue };
            if is_sls || requisite == "use" || self.audience == Audience::Scheduler {
                so_far.clear();
            }
            so_far.extend(targets);
            for target in &so_far {
                match keyword {
                    "use" | "use_in" => self.inherit(source, target, keyword == "use_in"),
                    _ => self.add_requisite(source, target, requisite, source.reference()),
                }
            }
        }
    }

    fn targets(
        &mut self,
        source: &Source<'_>,
        requisite: &str,
        module: &Value,
        name: Value,
    ) -> Option<Vec<Target>> {
        let (module, sls) = (module.to_string(), source.body.get("__sls__").unwrap_or_default());
        let message = match (module.as_str(), module.split_once('.')) {
            _ if name.check_hashable().is_err() => {
                format!("Illegal requisite \"{name}\" in SLS \"{sls}\", please check your syntax.\n")
            }
            (_, Some((meant, _))) => format!(
                "Invalid requisite in {requisite}: {module} for {name}, in SLS '{sls}'. Requisites must not \
                 contain dots, did you mean '{meant}'?"
            ),
            ("sls", _) => return Some(self.lookup.in_sls(&name).to_vec()),
            ("id", _) => {
                let target = self.lookup.bare(&name);
                if target.is_none() {
                    let id = &source.state.id;
                    self.warnings
                        .push(format!("'{id}' in SLS '{sls}' refers to '{name}', which is no state"));
                }
                return target.map(|target| vec![target]);
            }
            _ => return Some(vec![Target { id: name, module: module.into() }]),
        };
        self.problems.push(Problem::new(message).at(source.site()));
        None
    }

    fn point_at_sls(&mut self, source: &Source<'_>, requisite: &str, sls: Value) {
        if self.exclusions.silences(source.body) {
            return;
        }
        let key = (sls, Str::from(requisite));
        let askers = self.shared.get(&key).cloned().unwrap_or_else(|| {
            let askers = List::new();
            for target in self.lookup.in_sls(&key.0).to_vec() {
                self.add_requisite(source, &target, requisite, askers.clone().into());
            }
            self.shared.insert(key, askers.clone());
            askers
        });
        askers.push(source.reference());
    }

    fn arguments_for(&mut self, source: &Source<'_>, target: &Target) -> &mut Vec<Value> {
        let asker = (source.state.id.clone(), source.body.clone());
        let additions = self.additions.entry(target.id.clone());
        let additions =
            additions.or_insert_with(|| Additions { by_module: IndexMap::default(), asker: asker.clone() });
        additions.asker = asker;
        additions.by_module.entry(target.module.clone()).or_default()
    }

    fn add_requisite(&mut self, source: &Source<'_>, target: &Target, requisite: &str, entry: Value) {
        if self.exclusions.silences(source.body) {
            return;
        }
        let args = self.arguments_for(source, target);
        match args.iter().find_map(|item| item.get(requisite)) {
            Some(Value::List(entries)) => entries.push(entry),
            _ => args.push(dict! { requisite => vec![entry] }.into()),
        }
    }

    /// Copies the arguments that the heir lacks: from `other` to `source`, or the other way.
    fn inherit(&mut self, source: &Source<'_>, other: &Target, is_giving: bool) {
        for id in self.lookup.ids(other) {
            let other = Target { id, module: other.module.clone() };
            let (giver, heir) = if is_giving { (&source.state, &other) } else { (&other, &source.state) };
            let own: Vec<Str> = self.single_arguments(heir).into_iter().map(|(name, _)| name).collect();
            let given = self.single_arguments(giver).into_iter();
            let given = given.filter(|(name, _)| !NOT_INHERITED.contains(&&**name) && !own.contains(name));
            self.arguments_for(source, heir)
                .extend(given.map(|(name, value)| dict! { name => value }.into()));
        }
    }

    fn single_arguments(&self, state: &Target) -> Vec<(Str, Value)> {
        let args = self.lookup.body(&state.id).and_then(|body| body.get(&*state.module)?.as_sequence());
        args.unwrap_or_default().iter().filter(|item| item.length() == Some(1)).filter_map(argument).collect()
    }

    fn finish(mut self, high: &Dict) -> Inverted {
        for (name, Additions { by_module, asker: (asker, body) }) in self.additions {
            for (position, (module, args)) in by_module.into_iter().enumerate() {
                match self.lookup.ids(&Target { id: name.clone(), module: module.clone() }).as_slice() {
                    [id] => merge(high, id, &module.into(), &args.into()),
                    // Salt checks only the first module that a name is given with, and trees lean on it.
                    _ if position > 0 => self
                        .warnings
                        .push(format!("A requisite refers to '{module}: {name}', which is no state")),
                    _ => {
                        let nearest =
                            (self.problems.len() < MOST_SUGGESTIONS).then(|| self.lookup.nearest(&name));
                        let problem = cannot_extend(&name, &body).at(Site::of(&body, &asker));
                        self.problems.push(problem.suggesting(nearest.flatten()));
                        break;
                    }
                }
            }
        }
        Inverted { problems: self.problems, warnings: self.warnings }
    }
}
