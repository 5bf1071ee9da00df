//! `exclude`: dropping IDs and whole SLS files from a run.

use brine_text::fnmatch;
use brine_value::{Dict, Str, Value};
use foldhash::{HashMap, HashSet};

use super::{EXCLUDE, pair};

/// What the entries of `exclude` name.
#[derive(Default)]
pub(super) struct Exclusions {
    files: HashSet<Str>,
    ids: HashSet<Value>,
    pub(super) warnings: Vec<String>,
}

impl Exclusions {
    pub(super) fn of(high: &Dict) -> Self {
        let mut exclusions = Self::default();
        for entry in high.get(EXCLUDE).and_then(|entries| entries.as_sequence()).unwrap_or_default().iter() {
            let (kind, name) = pair(entry).unwrap_or_else(|| ("sls".into(), entry.clone()));
            match kind.as_str() {
                Some("sls") => exclusions.files.extend(name.to_str()),
                Some("id") => drop(exclusions.ids.insert(name)),
                _ => exclusions
                    .warnings
                    .push(format!("Ignoring the exclude entry {entry}: it names neither an sls nor an id")),
            }
        }
        exclusions
    }

    /// Whether the file of this declaration is named outright, which voids what it does to others.
    pub(super) fn silences(&self, body: &Dict) -> bool {
        body.get_str("__sls__").is_some_and(|sls| self.files.contains(&sls))
    }
}

/// Adds the `exclude` argument of a run.
pub(crate) fn add_exclusions(high: &Dict, more: &[Value]) {
    if !more.is_empty() {
        let mut all = high.get(EXCLUDE).and_then(|entries| entries.iterate().ok()).unwrap_or_default();
        all.extend_from_slice(more);
        high.insert(EXCLUDE, all);
    }
}

pub(crate) fn exclude(high: &Dict) {
    if !high.contains(EXCLUDE) {
        return;
    }
    let Exclusions { files, ids, .. } = Exclusions::of(high);
    let mut verdicts = HashMap::<Str, bool>::default();
    let mut is_excluded = |sls: Str| {
        let verdict = verdicts.entry(sls);
        *verdict.or_insert_with_key(|sls| files.iter().any(|pattern| fnmatch::matches(sls, pattern)))
    };
    let mut kept = brine_value::Map::clone(&high.entries());
    kept.retain(|id, body| {
        let sls = body.as_dict().and_then(|body| body.get_str("__sls__"));
        id.as_str() != Some(EXCLUDE) && !ids.contains(id) && !sls.is_some_and(&mut is_excluded)
    });
    high.edit(|entries| *entries = kept);
}
