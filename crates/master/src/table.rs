//! The grains, or the pillar, of a whole fleet, in little memory and quick to search.
//!
//! Each top-level key is packed with its value, and minions that have the very same bytes share them.
//! A search unpacks only the keys that its target names.

use std::borrow::Borrow;
use std::collections::{HashMap, HashSet};
use std::hash::{Hash, Hasher};
use std::sync::Arc;

use brine_config::MinionId;
use brine_value::{Dict, Result, Value};
use brine_wire::msgpack::{pack_into, unpack_first};

/// How many different results a [`View`] keeps, to save unpacking them again.
const MAX_REMEMBERED: usize = 256;

/// An entry lives for as long as a row has it.
#[derive(Default)]
pub(crate) struct Table {
    /// Each sorted by name. `None` for a minion that is known to have no data.
    rows: HashMap<MinionId, Option<Box<[Shared]>>>,
    entries: HashSet<Shared>,
}

#[derive(Clone)]
struct Shared(Arc<Entry>);

struct Entry {
    /// See [`name_of`].
    name: u64,
    /// The key, then the value.
    packed: Box<[u8]>,
}

/// A hash of a key that is text, or 0. Two keys with one name are both unpacked, which does no harm.
fn name_of(key: Option<&str>) -> u64 {
    let step = |hash: u64, byte| (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3);
    key.map_or(0, |key| key.bytes().fold(0xcbf2_9ce4_8422_2325, step))
}

impl Table {
    /// `None` if it has not been told, `Some(false)` if it has been told that there is nothing.
    pub(crate) fn has(&self, id: &MinionId) -> Option<bool> {
        self.rows.get(id).map(Option::is_some)
    }

    pub(crate) fn is_filled(&self, id: &MinionId) -> bool {
        self.rows.get(id).is_some_and(|row| row.as_ref().is_some_and(|row| !row.is_empty()))
    }

    /// After an error it knows nothing of `id`.
    pub(crate) fn insert(&mut self, id: &MinionId, data: Option<&Dict>) -> Result<()> {
        self.remove(id);
        let (mut row, mut packed) = (Vec::new(), Vec::new());
        for (key, value) in data.map(Dict::entries).iter().flat_map(|entries| entries.iter()) {
            packed.clear();
            match pack_into(packed, key).and_then(|packed| pack_into(packed, value)) {
                Ok(both) => packed = both,
                Err(error) => {
                    self.release(row);
                    return Err(error);
                }
            }
            row.push(self.entries.get(packed.as_slice()).cloned().unwrap_or_else(|| {
                let entry =
                    Shared(Arc::new(Entry { name: name_of(key.as_str()), packed: packed[..].into() }));
                self.entries.insert(entry.clone());
                entry
            }));
        }
        row.sort_by_key(|entry| entry.0.name);
        self.rows.insert(id.clone(), data.map(|_| row.into()));
        Ok(())
    }

    pub(crate) fn remove(&mut self, id: &MinionId) {
        let row = self.rows.remove(id).flatten().unwrap_or_default();
        self.release(row.into());
    }

    fn release(&mut self, row: Vec<Shared>) {
        for entry in row {
            // This one, and the set's.
            if Arc::strong_count(&entry.0) == 2 {
                self.entries.remove(&entry);
            }
        }
    }

    /// Shows these keys and any that are not text; with `None`, all.
    pub(crate) fn view(&self, keys: Option<Vec<&str>>) -> View<'_> {
        let names = keys.map(|keys| {
            let mut names: Vec<_> = keys.into_iter().map(Some).chain([None]).map(name_of).collect();
            names.sort_unstable();
            names.dedup();
            names
        });
        View { table: self, names, found: Vec::new(), addresses: Vec::new(), remembered: HashMap::new() }
    }
}

pub(crate) struct View<'a> {
    table: &'a Table,
    names: Option<Vec<u64>>,
    found: Vec<&'a Shared>,
    addresses: Vec<usize>,
    remembered: HashMap<Vec<usize>, Dict>,
}

impl View<'_> {
    /// Empty for a minion that has no data. It must not be changed.
    pub(crate) fn of(&mut self, id: &MinionId) -> Result<Dict> {
        let row = self.table.rows.get(id).and_then(Option::as_deref).unwrap_or_default();
        let named = |name: &u64| {
            let (name, first) = (*name, row.partition_point(|entry| entry.0.name < *name));
            row[first..].iter().take_while(move |entry| entry.0.name == name)
        };
        self.found.clear();
        match &self.names {
            Some(names) => self.found.extend(names.iter().flat_map(named)),
            None => self.found.extend(row),
        }
        self.addresses.clear();
        self.addresses.extend(self.found.iter().map(|entry| Arc::as_ptr(&entry.0).addr()));
        if let Some(data) = self.remembered.get(&self.addresses) {
            return Ok(data.clone());
        }
        let data = self.found.iter().map(|entry| entry.0.unpack()).collect::<Result<Dict>>()?;
        if self.remembered.len() < MAX_REMEMBERED && self.names.is_some() {
            self.remembered.insert(self.addresses.clone(), data.clone());
        }
        Ok(data)
    }
}

impl Entry {
    fn unpack(&self) -> Result<(Value, Value)> {
        let first = |bytes| unpack_first(bytes, usize::MAX).map(Option::unwrap_or_default);
        let (key, length) = first(&self.packed)?;
        Ok((key, first(&self.packed[length..])?.0))
    }
}

impl Borrow<[u8]> for Shared {
    fn borrow(&self) -> &[u8] {
        &self.0.packed
    }
}

impl Hash for Shared {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        self.0.packed.hash(hasher);
    }
}

impl PartialEq for Shared {
    fn eq(&self, other: &Self) -> bool {
        self.0.packed == other.0.packed
    }
}

impl Eq for Shared {}

#[cfg(test)]
mod tests {
    use brine_target::Target;
    use brine_value::{dict, list};

    use super::*;

    fn id(text: &str) -> MinionId {
        MinionId::new(text).unwrap()
    }

    #[test]
    fn a_view_matches_as_the_whole_would() {
        let fleet = [
            ("a", dict! { "os" => "Debian", "roles" => list!["web"], "ipv4" => list!["10.0.0.1"], 7 => "x" }),
            ("b", dict! { "os" => "Debian", "roles" => list!["db"], "disk" => dict! { "sda" => "ssd" } }),
            ("c", dict! { "os" => "Fedora", true => "y", "a:b" => "c", "*" => "star" }),
            ("d", Dict::new()),
        ];
        let mut table = Table::default();
        fleet.iter().for_each(|(name, grains)| table.insert(&id(name), Some(grains)).unwrap());
        let expected = [
            ("G@os:deb*", "ab"),
            ("G@os:Debian and not G@roles:web", "b"),
            ("P@roles:(web|db) and b", "b"),
            ("G@disk:sda:ssd or S@10.0.0.0/8", "ab"),
            ("G@*:sda:ssd", "b"),
            ("G@7:x or G@yes:y", "ac"),
            ("G|@a:b|c", "c"),
            ("not G@os:*", "d"),
        ];
        for (expression, wanted) in expected {
            let target = Target::parse(&expression.into(), "compound", ":", &Dict::new()).unwrap();
            let mut view = table.view(target.grain_keys());
            for (name, whole) in &fleet {
                let seen =
                    [whole, &view.of(&id(name)).unwrap()].map(|it| target.matches(name, it, &Dict::new()));
                assert_eq!(seen, [wanted.contains(name); 2], "{expression} for {name}");
            }
        }
    }

    #[test]
    fn what_is_shared_changes_for_one_minion_alone_and_goes_with_the_last() {
        let mut table = Table::default();
        for name in ["a", "b"] {
            table.insert(&id(name), Some(&dict! { "os" => "Debian", "id" => name })).unwrap();
        }
        assert_eq!(table.entries.len(), 3);
        table.insert(&id("a"), Some(&dict! { "os" => "Fedora" })).unwrap();
        let seen = ["a", "b"].map(|name| table.view(None).of(&id(name)).unwrap());
        assert_eq!(seen, [dict! { "os" => "Fedora" }, dict! { "os" => "Debian", "id" => "b" }]);
        table.insert(&id("a"), None).unwrap();
        table.remove(&id("b"));
        assert_eq!((table.entries.len(), table.has(&id("a")), table.has(&id("b"))), (0, Some(false), None));
    }
}
