//! What runs once every state has had its turn: listeners, then beacons.

use std::sync::atomic::Ordering;

use brine_value::{Dict, Value, dict};
use foldhash::{HashMap, HashSet};

use crate::low::{Chunk, Index, Reference};

/// The `mod_watch` calls that `listen` and `listen_in` ask for, and by tag the results of
/// references to states that do not exist.
pub(super) fn listeners(
    chunks: &[Chunk],
    order: impl Iterator<Item = usize>,
) -> (Vec<Chunk>, Vec<(String, Dict)>) {
    let mut search =
        Search { chunks, index: Index::new(chunks), changed: HashMap::default(), missing: Vec::new() };
    let (mut woken, mut references) = (Vec::new(), HashSet::default());
    let listens = |chunk: &&Chunk| chunk.setting("listen").is_some() || chunk.setting("listen_in").is_some();
    for chunk in order.map(|at| &chunks[at]).filter(listens) {
        let entries = |key| chunk.low.get(key).unwrap_or_default().to::<Vec<Value>>().unwrap_or_default();
        let own = || Reference { module: chunk.module.clone(), name: (&chunk.id).into() };
        let mut wake = |search: &mut Search<'_>, listener: Reference| {
            if references.insert(listener.clone()) {
                woken.extend(search.find(&listener));
            }
        };
        for entry in entries("listen") {
            if search.has_changed(Reference::new(&entry)) {
                wake(&mut search, own());
            }
        }
        for entry in entries("listen_in") {
            if search.has_changed(own()) {
                wake(&mut search, Reference::new(&entry));
            }
        }
    }
    let mut seen = HashSet::default();
    let woken = woken.into_iter().filter(|&at| seen.insert(at));
    (woken.map(|at| followup(&chunks[at], "listener", "mod_watch")).collect(), search.missing)
}

/// The `mod_beacon` calls that `beacon` asks for.
pub(super) fn beacons(chunks: &[Chunk]) -> Vec<Chunk> {
    chunks
        .iter()
        .filter(|chunk| chunk.is_set("beacon"))
        .map(|chunk| followup(chunk, "beacon", "mod_beacon"))
        .collect()
}

fn followup(chunk: &Chunk, prefix: &str, function: &str) -> Chunk {
    let low = chunk.redirected(function);
    low.insert("__id__", format!("{prefix}_{}", chunk.id));
    Chunk::new(low)
}

struct Search<'a> {
    chunks: &'a [Chunk],
    index: Index<'a>,
    changed: HashMap<Reference, bool>,
    missing: Vec<(String, Dict)>,
}

impl Search<'_> {
    fn has_changed(&mut self, reference: Reference) -> bool {
        if let Some(&known) = self.changed.get(&reference) {
            return known;
        }
        let changed = self.find(&reference).iter().any(|&at| self.chunks[at].changed.load(Ordering::Relaxed));
        self.changed.insert(reference, changed);
        changed
    }

    fn find(&mut self, reference: &Reference) -> Vec<usize> {
        let (found, Reference { module, name }) = (self.index.find(reference), reference);
        if !found.is_empty() || reference.may_be_empty() {
            return found;
        }
        if &**module == "id" {
            tracing::warn!("A listen requisite refers to '{name}', which is no state");
        } else {
            let result = dict! {
                "comment" => format!("Referenced state {module}: {name} does not exist"),
                "name" => format!("listen_{module}:{name}"),
                "result" => false,
                "changes" => Dict::new(),
            };
            self.missing
                .push((format!("Listen_Error_|-listen_{name}_|-listen_{module}_|-Listen_Error"), result));
        }
        found
    }
}
