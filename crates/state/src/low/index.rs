//! Finding the chunks that a requisite refers to. Each table is built when it is first needed.

use std::borrow::Borrow;
use std::cell::OnceCell;
use std::hash::Hash;
use std::ops::{Deref, Range};

use brine_text::fnmatch;
use brine_value::{Str, Value, nearest};
use foldhash::HashMap;
use smallvec::SmallVec;

use super::Chunk;
use crate::high::pair;

/// `module: name` in a requisite. The module may also be `id`, for any, or `sls`.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) struct Reference {
    pub(crate) module: Str,
    pub(crate) name: Value,
}

impl Reference {
    pub(crate) fn new(entry: &Value) -> Self {
        let (module, name) = pair(entry).unwrap_or_else(|| ("id".into(), entry.clone()));
        let module = module.to_str().unwrap_or_else(|| module.to_string().into());
        Self {
            module: module.split_once('.').map_or_else(|| module.clone(), |(module, _)| module.into()),
            name,
        }
    }

    /// A glob of SLS names may match nothing. Anything else that does is a mistake.
    pub(crate) fn may_be_empty(&self) -> bool {
        &*self.module == "sls" && self.name.as_str().is_some_and(is_glob)
    }
}

fn is_glob(name: &str) -> bool {
    name.bytes().any(|byte| matches!(byte, b'*' | b'?' | b'[' | b']'))
}

pub(crate) struct Index<'a> {
    chunks: &'a [Chunk],
    by_name: OnceCell<Table<&'a str, u32>>,
    by_sls: OnceCell<Table<Str, Range<usize>>>,
}

impl<'a> Index<'a> {
    pub(crate) fn new(chunks: &'a [Chunk]) -> Self {
        Self { chunks, by_name: OnceCell::new(), by_sls: OnceCell::new() }
    }

    /// Builds the table that most requisites need, now.
    pub(super) fn with_names(self) -> Self {
        self.by_name();
        self
    }

    /// The positions of the chunks, in order.
    pub(crate) fn find(&self, reference: &Reference) -> Vec<usize> {
        let Some(name) = reference.name.as_str() else { return Vec::new() };
        let mut found: Vec<usize> = match &*reference.module {
            "sls" => self.by_sls().matching(name).into_iter().cloned().flatten().collect(),
            module => {
                let named = self.by_name().matching(name).into_iter().map(|at| *at as usize);
                named.filter(|&at| module == "id" || *self.chunks[at].module == *module).collect()
            }
        };
        found.sort_unstable();
        found.dedup();
        found
    }

    /// What a reference that finds nothing may have meant.
    pub(crate) fn nearest(&self, reference: &Reference) -> Option<String> {
        let name = reference.name.as_str()?;
        if &*reference.module == "sls" {
            return nearest(name, self.by_sls().entries.keys()).map(|sls| format!("sls: {sls}"));
        }
        let names = &self.by_name().entries;
        let name = if names.contains_key(name) { name } else { nearest(name, names.keys())? };
        let chunks = names.get(name)?.iter().map(|&at| &self.chunks[at as usize]);
        let chunk = chunks.min_by_key(|chunk| chunk.module != reference.module)?;
        Some(if &*reference.module == "id" { name.to_owned() } else { format!("{}: {name}", chunk.module) })
    }

    fn by_name(&self) -> &Table<&'a str, u32> {
        self.by_name.get_or_init(|| {
            let mut table = Table::default();
            table.entries.reserve(2 * self.chunks.len());
            for (at, chunk) in self.chunks.iter().enumerate() {
                table.add(&*chunk.id, at as u32);
                if chunk.name != chunk.id {
                    table.add(&*chunk.name, at as u32);
                }
            }
            table
        })
    }

    /// An SLS stands for its own states and those of the files that it was the first to include.
    fn by_sls(&self) -> &Table<Str, Range<usize>> {
        self.by_sls.get_or_init(|| {
            let includers = |chunk: &Chunk| chunk.low.get("__sls_included_from__").unwrap_or_default();
            let file = |chunk: &Chunk| (chunk.sls(), includers(chunk).address());
            let (mut table, mut start) = (Table::default(), 0);
            for run in self.chunks.chunk_by(|one, next| file(one) == file(next)) {
                let includers = includers(&run[0]).as_sequence().unwrap_or_default();
                for sls in includers.iter().chain([&run[0].sls()]).filter_map(Value::to_str) {
                    table.add(sls, start..start + run.len());
                }
                start += run.len();
            }
            table
        })
    }
}

/// Entries by name. A glob reads only the names that share its literal start or its literal end.
struct Table<N, T> {
    entries: HashMap<N, SmallVec<[T; 2]>>,
    by_start: OnceCell<Vec<N>>,
    by_end: OnceCell<Vec<N>>,
}

impl<N, T> Default for Table<N, T> {
    fn default() -> Self {
        Self { entries: HashMap::default(), by_start: OnceCell::new(), by_end: OnceCell::new() }
    }
}

impl<N: Borrow<str> + Deref<Target = str> + Clone + Hash + Ord, T> Table<N, T> {
    fn add(&mut self, name: N, entry: T) {
        self.entries.entry(name).or_default().push(entry);
    }

    fn matching(&self, pattern: &str) -> Vec<&T> {
        let entries = |name: &str| self.entries.get(name).into_iter().flatten();
        if !is_glob(pattern) {
            return entries(pattern).collect();
        }
        let literals = || pattern.split(['*', '?', '[', ']']);
        let (start, end) =
            (literals().next().unwrap_or_default(), literals().next_back().unwrap_or_default());
        let mut candidates = self.starting_with(start);
        if !end.is_empty() {
            candidates = std::cmp::min_by_key(candidates, self.ending_with(end), |names| names.len());
        }
        let names = candidates.iter().filter(|name| fnmatch::matches(name, pattern));
        names.flat_map(|name| entries(name)).collect()
    }

    fn starting_with(&self, start: &str) -> &[N] {
        let names = self.by_start.get_or_init(|| self.sorted(N::cmp));
        let from = &names[names.partition_point(|name| **name < *start)..];
        &from[..from.partition_point(|name| name.starts_with(start))]
    }

    fn ending_with(&self, end: &str) -> &[N] {
        let backwards = |one: &str, other: &str| one.bytes().rev().cmp(other.bytes().rev());
        let names = self.by_end.get_or_init(|| self.sorted(|one, other| backwards(one, other)));
        let from = &names[names.partition_point(|name| backwards(name, end).is_lt())..];
        &from[..from.partition_point(|name| name.ends_with(end))]
    }

    fn sorted(&self, compare: impl FnMut(&N, &N) -> std::cmp::Ordering) -> Vec<N> {
        let mut names: Vec<N> = self.entries.keys().cloned().collect();
        names.sort_unstable_by(compare);
        names
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_glob_finds_what_a_full_scan_finds() {
        let mut random = fastrand::Rng::with_seed(7);
        let mut word = |letters: &[&str]| -> String {
            (0..random.usize(1..6)).map(|_| letters[random.usize(..letters.len())]).collect()
        };
        let names: Vec<Str> = (0..300).map(|_| word(&["a", "b", "é"]).into()).collect();
        let mut table = Table::default();
        names.iter().enumerate().for_each(|(at, name)| table.add(&**name, at));
        for _ in 0..500 {
            let pattern = word(&["a", "b", "é", "*", "?", "[ab]", "[!a]"]);
            let mut found: Vec<usize> = table.matching(&pattern).into_iter().copied().collect();
            found.sort_unstable();
            let scanned: Vec<usize> =
                (0..names.len()).filter(|&at| fnmatch::matches(&names[at], &pattern)).collect();
            assert_eq!(found, scanned, "{pattern}");
        }
    }
}
