//! Data that jobs share, and the deep copy that keeps them apart.

use std::fmt;

use foldhash::HashMap;

use crate::cell::Cell;
use crate::{Dict, Key, List, Set, Value};

/// A dict that nobody can change: it takes a copy going in and gives copies out. Grains, pillar and
/// options are kept this way, so what a template mutates lasts for its own job only.
#[derive(Clone, Default, PartialEq)]
pub struct Frozen(Dict);

impl Frozen {
    pub fn new(dict: &Dict) -> Self {
        Self(dict.deep_copy())
    }

    /// A private, mutable copy of the whole.
    pub fn thaw(&self) -> Dict {
        self.0.deep_copy()
    }

    /// A private copy of one member.
    pub fn get(&self, key: &(impl Key + ?Sized)) -> Option<Value> {
        self.0.get(key).map(|value| value.deep_copy())
    }

    /// Lends the data without copying it, for matching and encoding. `look` must neither change it
    /// nor let any container in it escape.
    pub fn inspect<R>(&self, look: impl FnOnce(&Dict) -> R) -> R {
        look(&self.0)
    }
}

/// Shows no contents, which may be secrets.
impl fmt::Debug for Frozen {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Frozen({} keys)", self.0.len())
    }
}

/// Remembers the copies of containers that have several handles, which keeps aliases aliased and
/// the cost in step with the number of distinct containers.
#[derive(Default)]
pub(crate) struct Copier {
    copies: HashMap<usize, Value>,
    /// Whether each container and its copy are to be watched.
    is_watching: bool,
    has_met_object: bool,
}

impl Copier {
    pub(crate) fn watching(dict: &Dict) -> Option<Dict> {
        let mut copier = Self { is_watching: true, ..Self::default() };
        Some(copier.dict(dict)).filter(|_| !copier.has_met_object)
    }

    fn watch<T: Clone + Default>(&self, cell: &Cell<T>) {
        if self.is_watching {
            cell.watch();
        }
    }

    pub(crate) fn value(&mut self, value: &Value) -> Value {
        match value {
            Value::List(list) => self.list(list).into(),
            Value::Dict(dict) => self.dict(dict).into(),
            Value::Set(set) => Value::Set(self.set(set)),
            Value::Tuple(items) => self.tuple(items),
            Value::Object(_) => {
                self.has_met_object = true;
                value.clone()
            }
            _ => value.clone(),
        }
    }

    fn set(&self, set: &Set) -> Set {
        self.watch(set.cell());
        let copy: Set = set.members().iter().cloned().collect();
        self.watch(copy.cell());
        copy
    }

    fn tuple(&mut self, items: &[Value]) -> Value {
        let address = items.as_ptr() as usize;
        if let Some(copy) = self.copies.get(&address) {
            return copy.clone();
        }
        let copy = crate::grow(|| Value::tuple(items.iter().map(|item| self.value(item))));
        self.copies.insert(address, copy.clone());
        copy
    }

    fn list(&mut self, list: &List) -> List {
        if let Some(Value::List(copy)) = self.copies.get(&list.address()) {
            return copy.clone();
        }
        let copy = if list.aggregates() { List::aggregating(Vec::new()) } else { List::new() };
        if list.handles() > 1 {
            self.copies.insert(list.address(), copy.clone().into());
        }
        self.watch(list.cell());
        copy.cell().fill(crate::grow(|| list.items().iter().map(|item| self.value(item)).collect()));
        self.watch(copy.cell());
        copy
    }

    pub(crate) fn dict(&mut self, dict: &Dict) -> Dict {
        if let Some(Value::Dict(copy)) = self.copies.get(&dict.address()) {
            return copy.clone();
        }
        if self.is_watching {
            // Taking from a backing would count as a change.
            dict.complete();
        }
        self.watch(dict.cell());
        let (source, copy) = dict.twin();
        self.watch(copy.cell());
        if dict.handles() > 1 {
            self.copies.insert(dict.address(), copy.clone().into());
        }
        let is_followed = |value: &Value| value.is_container() || matches!(value, Value::Object(_));
        if source.values().any(is_followed) {
            // A clone needs no search; only the containers in it need replacing.
            let mut entries = crate::Map::clone(&source);
            crate::grow(|| {
                for (slot, original) in entries.values_mut().zip(source.values()) {
                    if is_followed(original) {
                        *slot = Value::None;
                        *slot = self.value(original);
                    }
                }
            });
            copy.cell().fill(entries);
        }
        copy
    }
}

#[cfg(test)]
mod tests {
    use crate::dict;

    #[test]
    fn copies_that_share_their_entries_part_at_the_first_change() {
        let original = dict! { "a" => 1 };
        let (deep, shallow) = (original.deep_copy(), original.shallow_copy());
        original.insert("a", 2);
        deep.insert("b", 3);
        assert!(
            [original, deep, shallow]
                == [dict! { "a" => 2 }, dict! { "a" => 1, "b" => 3 }, dict! { "a" => 1 }]
        );
    }

    #[test]
    fn a_change_at_any_depth_on_either_side_of_a_watched_copy_is_counted() {
        let original = dict! { "outer" => dict! { "items" => vec![dict! { "a" => 1 }] } };
        let copy = original.watched_copy().unwrap();
        for side in [&original, &copy] {
            let items = side.get_dict("outer").unwrap().get("items").unwrap().as_list().unwrap().clone();
            let before = crate::watched_changes();
            items.get(0).unwrap().as_dict().unwrap().insert("a", 2);
            items.push(3);
            side.deep_copy().insert("unwatched", true);
            assert_eq!(crate::watched_changes(), before + 2);
        }
    }

    #[test]
    fn a_container_of_two_shallow_copies_stays_one() {
        let first = dict! { "inner" => dict! {} };
        let copy = dict! { "first" => &first, "second" => first.shallow_copy() }.deep_copy();
        let inner = |key| copy.get_dict(key).unwrap().get_dict("inner").unwrap().address();
        assert_eq!(inner("first"), inner("second"));
    }
}
