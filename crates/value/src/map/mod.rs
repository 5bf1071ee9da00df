//! The entries of a dict, in insertion order.
//!
//! A state run makes thousands of dicts with one or a few entries, and a hash table for each would be
//! much of its time and memory. So the entries lie in a row, and only a long row has a table.

mod finder;

use std::hash::Hash;

use smallvec::SmallVec;

use self::finder::Finder;
use crate::{Str, Value};

/// What a dict can be searched by without building a [`Value`]: `str`, `String` or `Value`.
pub trait Key: Hash {
    /// Comparing text looks into no container, so it may be done under a dict's lock.
    fn text(&self) -> Option<&str>;

    fn is(&self, key: &Value) -> bool;
}

impl Key for str {
    #[inline]
    fn text(&self) -> Option<&str> {
        Some(self)
    }

    #[inline]
    fn is(&self, key: &Value) -> bool {
        key.as_str() == Some(self)
    }
}

impl Key for String {
    fn text(&self) -> Option<&str> {
        Some(self)
    }

    fn is(&self, key: &Value) -> bool {
        self.as_str().is(key)
    }
}

impl Key for Value {
    #[inline]
    fn text(&self) -> Option<&str> {
        self.as_str()
    }

    #[inline]
    fn is(&self, key: &Value) -> bool {
        self == key
    }
}

type Entries = SmallVec<[(Value, Value); 1]>;

#[derive(Default)]
pub struct Map {
    entries: Entries,
    finder: Finder,
}

impl Clone for Map {
    fn clone(&self) -> Self {
        // A `SmallVec` clones one item at a time, and rounds its size up.
        let entries = match &self.entries[..] {
            [only] => Entries::from_buf([only.clone()]),
            all => Entries::from_vec(all.to_vec()),
        };
        Self { entries, finder: self.finder.clone() }
    }
}

impl Map {
    pub const fn new() -> Self {
        Self { entries: Entries::new_const(), finder: Finder::new() }
    }

    #[inline]
    pub fn with_capacity(count: usize) -> Self {
        let mut finder = Finder::new();
        finder.reserve(count, &[]);
        Self { entries: Entries::with_capacity(count), finder }
    }

    #[inline]
    pub fn single(key: Value, value: Value) -> Self {
        let entries = Entries::from_buf([(key, value)]);
        Self { finder: Finder::single(&entries[0].0), entries }
    }

    #[inline]
    pub fn len(&self) -> usize {
        self.entries.len()
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.entries.is_empty()
    }

    #[inline]
    pub fn position(&self, key: &(impl Key + ?Sized)) -> Option<usize> {
        self.finder.find(key, &self.entries)
    }

    #[inline]
    pub fn contains_key(&self, key: &(impl Key + ?Sized)) -> bool {
        self.position(key).is_some()
    }

    #[inline]
    pub fn get(&self, key: &(impl Key + ?Sized)) -> Option<&Value> {
        self.position(key).map(|at| &self.entries[at].1)
    }

    pub fn get_mut(&mut self, key: &(impl Key + ?Sized)) -> Option<&mut Value> {
        self.position(key).map(|at| &mut self.entries[at].1)
    }

    #[inline]
    pub fn first(&self) -> Option<(&Value, &Value)> {
        self.iter().next()
    }

    /// A key that is there already keeps its place, and its old value is returned.
    #[inline]
    pub fn insert(&mut self, key: Value, value: Value) -> Option<Value> {
        match self.finder.find_or_add(&key, &self.entries) {
            Some(at) => Some(std::mem::replace(&mut self.entries[at].1, value)),
            None => {
                self.entries.push((key, value));
                None
            }
        }
    }

    /// For a key that cannot be there yet. It is not searched for.
    #[inline(always)]
    pub fn append(&mut self, key: &str, value: Value) {
        debug_assert!(!self.contains_key(key), "{key}");
        self.finder.add(key, &self.entries);
        self.entries.push((key.into(), value));
    }

    /// The same for a key that is text already.
    #[inline(always)]
    pub(crate) fn append_text(&mut self, key: Str, value: Value) {
        self.finder.add(&key, &self.entries);
        self.entries.push((Value::Str(key), value));
    }

    pub fn get_or_insert(&mut self, key: Value, value: Value) -> &Value {
        let at = self.finder.find_or_add(&key, &self.entries).unwrap_or_else(|| {
            self.entries.push((key, value));
            self.len() - 1
        });
        &self.entries[at].1
    }

    /// The rest keep their order.
    pub fn remove(&mut self, key: &(impl Key + ?Sized)) -> Option<Value> {
        self.remove_at(self.position(key)?).map(|(_, value)| value)
    }

    pub fn remove_at(&mut self, at: usize) -> Option<(Value, Value)> {
        (at < self.len()).then(|| {
            self.finder.remove(at, &self.entries);
            self.entries.remove(at)
        })
    }

    pub fn pop(&mut self) -> Option<(Value, Value)> {
        self.remove_at(self.len().checked_sub(1)?)
    }

    pub fn retain(&mut self, mut keep: impl FnMut(&Value, &mut Value) -> bool) {
        let before = self.len();
        self.entries.retain(|(key, value)| keep(key, value));
        if self.len() < before {
            self.finder = Finder::of(&self.entries);
        }
    }

    pub fn reserve(&mut self, more: usize) {
        match self.is_empty() {
            true => self.entries.reserve_exact(more),
            // It may be called again and again, and must not copy the entries each time.
            false => self.entries.reserve(more),
        }
        self.finder.reserve(more, &self.entries);
    }

    pub fn clear(&mut self) {
        *self = Self::new();
    }

    #[inline]
    pub fn iter(&self) -> Iter<'_> {
        Iter(self.entries.iter())
    }

    pub fn keys(&self) -> impl DoubleEndedIterator<Item = &Value> + ExactSizeIterator + Clone {
        self.iter().map(|(key, _)| key)
    }

    pub fn values(&self) -> impl DoubleEndedIterator<Item = &Value> + ExactSizeIterator + Clone {
        self.iter().map(|(_, value)| value)
    }

    pub fn values_mut(&mut self) -> impl Iterator<Item = &mut Value> {
        self.entries.iter_mut().map(|(_, value)| value)
    }
}

#[derive(Clone)]
pub struct Iter<'a>(std::slice::Iter<'a, (Value, Value)>);

impl<'a> Iterator for Iter<'a> {
    type Item = (&'a Value, &'a Value);

    #[inline]
    fn next(&mut self) -> Option<Self::Item> {
        self.0.next().map(|(key, value)| (key, value))
    }

    #[inline]
    fn nth(&mut self, skipped: usize) -> Option<Self::Item> {
        self.0.nth(skipped).map(|(key, value)| (key, value))
    }

    #[inline]
    fn size_hint(&self) -> (usize, Option<usize>) {
        self.0.size_hint()
    }
}

impl DoubleEndedIterator for Iter<'_> {
    fn next_back(&mut self) -> Option<Self::Item> {
        self.0.next_back().map(|(key, value)| (key, value))
    }
}

impl ExactSizeIterator for Iter<'_> {}

impl<'a> IntoIterator for &'a Map {
    type Item = (&'a Value, &'a Value);
    type IntoIter = Iter<'a>;

    fn into_iter(self) -> Iter<'a> {
        self.iter()
    }
}

impl IntoIterator for Map {
    type Item = (Value, Value);
    type IntoIter = <Entries as IntoIterator>::IntoIter;

    fn into_iter(self) -> Self::IntoIter {
        self.entries.into_iter()
    }
}

impl Extend<(Value, Value)> for Map {
    #[inline]
    fn extend<I: IntoIterator<Item = (Value, Value)>>(&mut self, pairs: I) {
        let pairs = pairs.into_iter();
        if self.is_empty() {
            self.reserve(pairs.size_hint().0);
        }
        pairs.for_each(|(key, value)| drop(self.insert(key, value)));
    }
}

impl FromIterator<(Value, Value)> for Map {
    #[inline]
    fn from_iter<I: IntoIterator<Item = (Value, Value)>>(pairs: I) -> Self {
        let mut map = Self::new();
        map.extend(pairs);
        map
    }
}

#[cfg(test)]
mod tests {
    use indexmap::IndexMap;
    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};

    use super::*;

    /// Some of these are equal to each other, as `1`, `1.0` and `True` are.
    fn key(number: u8) -> Value {
        let small = i64::from(number / 6);
        match number % 6 {
            0 => small.into(),
            1 => (small as f64).into(),
            2 if small < 2 => (small == 1).into(),
            2 => Value::tuple([small.into()]),
            3 => Value::Markup(format!("k{small}k").into()),
            4 => format!("k{small}k").into(),
            _ => "long enough to be on the heap".repeat(small as usize).into(),
        }
    }

    proptest! {
        #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, cases: 100, ..Config::default() })]

        #[test]
        fn it_behaves_as_a_hash_table_does(steps in prop::collection::vec((0..40_u8, 0..150_u8), 0..300)) {
            let (mut ours, mut model) = (Map::new(), IndexMap::<Value, Value>::new());
            for (turn, (action, number)) in steps.into_iter().enumerate() {
                let key = key(number);
                prop_assert_eq!(ours.position(&key), model.get_index_of(&key));
                if let Some(text) = key.as_str() {
                    prop_assert_eq!(ours.get(text), model.get(&key));
                }
                match action {
                    0 => {
                        ours.retain(|known, _| *known != key);
                        model.retain(|known, _| *known != key);
                    }
                    1..=2 => prop_assert_eq!(ours.pop(), model.pop()),
                    3..=10 => prop_assert_eq!(ours.remove(&key), model.shift_remove(&key)),
                    12..=15 if let Some(text) = key.as_str().filter(|_| !model.contains_key(&key)) => {
                        ours.append(text, turn.into());
                        model.insert(key, turn.into());
                    }
                    11 => ours = ours.clone(),
                    _ => prop_assert_eq!(ours.insert(key.clone(), turn.into()), model.insert(key, turn.into())),
                }
                prop_assert!(ours.iter().eq(&model));
            }
        }
    }
}
