//! The grains, or the pillar, of a whole fleet, in little memory and quick to search.
//!
//! Each top-level key is packed with its value, and minions that have the very same bytes share them.
//! A search unpacks only the keys that its target names.

use std::borrow::Borrow;
use std::hash::{Hash, Hasher};
use std::sync::Arc;

use brine_config::MinionId;
use brine_value::{Dict, Result, Value};
use brine_wire::msgpack::{pack, pack_into, unpack_exact, unpack_first};
use foldhash::{HashMap, HashSet};

/// How many shared values a [`View`] keeps, to save unpacking them again.
const MAX_REMEMBERED: usize = 256;

/// An entry lives for as long as a row has it.
#[derive(Default)]
pub(crate) struct Table {
    rows: HashMap<MinionId, Row>,
    /// Minions choose these bytes, so they get the standard, stronger hash.
    entries: std::collections::HashSet<Shared>,
    /// The packed size of all entries.
    pub(crate) bytes: usize,
}

struct Row {
    /// Sorted by name.
    entries: Box<[Shared]>,
    /// `false` for a minion that is known to have no data.
    exists: bool,
    /// Whether each key is text, with a name of its own.
    is_regular: bool,
}

#[derive(Clone)]
struct Shared(Arc<Entry>);

struct Entry {
    /// See [`name_of`].
    name: u64,
    /// The key, then the value.
    packed: Box<[u8]>,
}

/// A hash of a key that is text, or 0.
fn name_of(key: Option<&str>) -> u64 {
    let step = |hash: u64, byte| (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3);
    key.map_or(0, |key| key.bytes().fold(0xcbf2_9ce4_8422_2325, step))
}

impl Table {
    /// `None` if it has not been told, `Some(false)` if it has been told that there is nothing.
    pub(crate) fn has(&self, id: &MinionId) -> Option<bool> {
        self.rows.get(id).map(|row| row.exists)
    }

    pub(crate) fn is_filled(&self, id: &MinionId) -> bool {
        self.rows.get(id).is_some_and(|row| !row.entries.is_empty())
    }

    /// After an error it knows nothing of `id`.
    pub(crate) fn insert(&mut self, id: &MinionId, data: Option<&Dict>) -> Result<()> {
        self.remove(id);
        let (mut row, mut packed) = (Vec::with_capacity(data.map_or(0, Dict::len)), Vec::new());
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
                self.bytes += packed.len();
                entry
            }));
        }
        row.sort_by_key(|entry| entry.0.name);
        let names = [0].into_iter().chain(row.iter().map(|entry| entry.0.name));
        let is_regular = names.is_sorted_by(|one, next| one < next);
        self.rows.insert(id.clone(), Row { entries: row.into(), exists: data.is_some(), is_regular });
        Ok(())
    }

    pub(crate) fn remove(&mut self, id: &MinionId) {
        if let Some(row) = self.rows.remove(id) {
            self.release(row.entries.into());
        }
    }

    fn release(&mut self, row: Vec<Shared>) {
        for entry in row {
            // This one, and the set's.
            if Arc::strong_count(&entry.0) == 2 {
                self.entries.remove(&entry);
                self.bytes -= entry.0.packed.len();
            }
        }
    }

    /// Shows at least these keys, and any that are not text; with `None`, all.
    pub(crate) fn view(&self, keys: Option<Vec<&str>>) -> View<'_> {
        let column = |key: &str| Column {
            key: Value::from(key),
            packed_key: pack(&key.into()).unwrap_or_default(),
            name: name_of(Some(key)),
            place: 0,
            shown: None,
        };
        let columns = keys.map(|keys| HashSet::from_iter(keys).into_iter().map(column).collect());
        View { table: self, columns, data: Dict::new(), whole: Dict::new(), remembered: HashMap::default() }
    }
}

/// One dict, which is changed as little as it takes to go from one minion's data to the next.
pub(crate) struct View<'a> {
    table: &'a Table,
    columns: Option<Vec<Column<'a>>>,
    data: Dict,
    whole: Dict,
    /// Values that minions share, by the address of their entry.
    remembered: HashMap<usize, Value>,
}

struct Column<'a> {
    key: Value,
    packed_key: Vec<u8>,
    name: u64,
    /// Where the last row had it. Most have the same keys.
    place: usize,
    shown: Option<&'a Entry>,
}

impl View<'_> {
    /// Brings what these minions will need into the processor's cache. A search mostly waits for
    /// memory, and in these short loops the waits overlap.
    pub(crate) fn look_ahead(&self, ids: &[MinionId]) {
        let rows = Vec::from_iter(ids.iter().filter_map(|id| self.table.rows.get(id)));
        for column in self.columns.iter().flatten() {
            let entries = rows.iter().filter_map(|row| row.entries.get(column.place));
            std::hint::black_box(
                entries.filter_map(|entry| entry.0.packed.first()).fold(0, |all, byte| all | byte),
            );
        }
    }

    /// `None` if the table has not been told of `id`. It must not be changed or kept.
    pub(crate) fn of(&mut self, id: &MinionId) -> Result<Option<&Dict>> {
        let Some(Row { entries, is_regular, .. }) = self.table.rows.get(id) else { return Ok(None) };
        let Some(columns) = self.columns.as_mut().filter(|_| *is_regular) else {
            self.whole = entries.iter().map(|entry| entry.0.unpack()).collect::<Result<_>>()?;
            return Ok(Some(&self.whole));
        };
        for column in columns {
            let name = column.name;
            let at =
                |place: usize| entries.get(place).map(|entry| &entry.0).filter(|entry| entry.name == name);
            if at(column.place).is_none() {
                column.place = entries.partition_point(|entry| entry.0.name < name);
            }
            let Some(entry) = at(column.place) else {
                column.shown.take().and_then(|_| self.data.remove(&column.key));
                continue;
            };
            if column.shown.replace(entry).is_some_and(|shown| std::ptr::eq(shown, &**entry)) {
                continue;
            }
            let address = Arc::as_ptr(entry).addr();
            let value = match self.remembered.get(&address) {
                Some(value) => Some(value.clone()),
                None => entry.value_of(&column.packed_key)?.inspect(|value| {
                    if Arc::strong_count(entry) > 2 && self.remembered.len() < MAX_REMEMBERED {
                        self.remembered.insert(address, value.clone());
                    }
                }),
            };
            match value {
                Some(value) => drop(self.data.insert(column.key.clone(), value)),
                None => drop(self.data.remove(&column.key)),
            }
        }
        Ok(Some(&self.data))
    }
}

impl Entry {
    fn unpack(&self) -> Result<(Value, Value)> {
        let first = |bytes| unpack_first(bytes, usize::MAX).map(Option::unwrap_or_default);
        let (key, length) = first(&self.packed)?;
        Ok((key, first(&self.packed[length..])?.0))
    }

    /// `None` if it has another key of the same name.
    fn value_of(&self, packed_key: &[u8]) -> Result<Option<Value>> {
        self.packed.strip_prefix(packed_key).map(unpack_exact).transpose()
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
            ("e", dict! { "os" => "Debian", "roles" => list!["db"] }),
            ("f", dict! { "os" => "Arch" }),
        ];
        let mut table = Table::default();
        fleet.iter().for_each(|(name, grains)| table.insert(&id(name), Some(grains)).unwrap());
        let expected = [
            ("G@os:deb*", "abe"),
            ("G@os:Debian and not G@roles:web", "be"),
            ("P@roles:(web|db) and b", "b"),
            ("G@disk:sda:ssd or S@10.0.0.0/8", "ab"),
            ("G@*:sda:ssd", "b"),
            ("G@7:x or G@yes:y", "ac"),
            ("G|@a:b|c", "c"),
            ("G@roles:db or G@roles:mail", "be"),
            ("not G@os:*", "d"),
        ];
        for (expression, wanted) in expected {
            let target = Target::parse(&expression.into(), "compound", ":", &Dict::new()).unwrap();
            let mut view = table.view(target.grain_keys());
            for (name, whole) in &fleet {
                let seen = [whole, view.of(&id(name)).unwrap().unwrap()]
                    .map(|it| target.matches(name, it, &Dict::new()));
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
        let seen = ["a", "b"].map(|name| table.view(None).of(&id(name)).unwrap().unwrap().clone());
        assert_eq!(seen, [dict! { "os" => "Fedora" }, dict! { "os" => "Debian", "id" => "b" }]);
        table.insert(&id("a"), None).unwrap();
        table.remove(&id("b"));
        assert_eq!(
            (table.entries.len() + table.bytes, table.has(&id("a")), table.has(&id("b"))),
            (0, Some(false), None)
        );
    }
}
