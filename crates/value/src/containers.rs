//! Python's mutable containers. A clone is another handle to the same container.

use std::hash::{Hash, Hasher};
use std::sync::Arc;

use foldhash::fast::RandomState;
use indexmap::IndexSet;

use crate::backing::Pending;
use crate::cell::{Cell, Flavor};
use crate::{Backing, Key, Map, Str, Value};

/// The contents of a [`Set`], in insertion order.
pub type Members = IndexSet<Value, RandomState>;

#[derive(Clone)]
pub struct List(Arc<ListCell>);
struct ListCell {
    items: Cell<Vec<Value>>,
}

impl Drop for ListCell {
    fn drop(&mut self) {
        self.items.release();
    }
}

impl List {
    pub fn new() -> Self {
        Self::from(Vec::new())
    }

    /// A list that YAMLEX has marked `!aggregate`. Only [`merge::aggregate`](crate::merge::aggregate) minds.
    pub fn aggregating(items: Vec<Value>) -> Self {
        let flavor = Flavor { aggregates: true, ..Flavor::default() };
        Self(Arc::new(ListCell { items: Cell::sharing(items.into(), flavor) }))
    }

    pub(crate) fn aggregates(&self) -> bool {
        self.0.items.flavor.aggregates
    }

    pub(crate) fn cell(&self) -> &Cell<Vec<Value>> {
        &self.0.items
    }

    /// The items as they are now. Later changes to the list do not show in it.
    pub fn items(&self) -> Arc<Vec<Value>> {
        self.0.items.snapshot()
    }

    pub fn to_vec(&self) -> Vec<Value> {
        self.0.items.read(Vec::clone)
    }

    pub fn len(&self) -> usize {
        self.0.items.read(Vec::len)
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    pub fn get(&self, index: usize) -> Option<Value> {
        self.0.items.read(|items| items.get(index).cloned())
    }

    pub fn push(&self, item: impl Into<Value>) {
        let item = item.into();
        self.edit(|items| items.push(item));
    }

    /// Changes the list in place. `change` runs under the list's lock, so it must not compare,
    /// print or otherwise look inside values, any of which may be this list.
    pub fn edit<R>(&self, change: impl FnOnce(&mut Vec<Value>) -> R) -> R {
        self.0.items.write(change)
    }

    /// Python's `id()`: equal for two handles to one list.
    pub fn address(&self) -> usize {
        Arc::as_ptr(&self.0) as usize
    }

    pub(crate) fn handles(&self) -> usize {
        Arc::strong_count(&self.0)
    }
}

impl Default for List {
    fn default() -> Self {
        Self::new()
    }
}

impl From<Vec<Value>> for List {
    fn from(items: Vec<Value>) -> Self {
        Self(Arc::new(ListCell { items: Cell::new(items) }))
    }
}

impl<T: Into<Value>> FromIterator<T> for List {
    fn from_iter<I: IntoIterator<Item = T>>(items: I) -> Self {
        Self::from(items.into_iter().map(Into::into).collect::<Vec<_>>())
    }
}

#[derive(Clone)]
pub struct Dict(Arc<DictCell>);
struct DictCell {
    entries: Cell<Map>,
    pending: Option<Box<Pending>>,
}

impl Drop for DictCell {
    fn drop(&mut self) {
        self.entries.release();
    }
}

impl Dict {
    pub fn new() -> Self {
        Self(Arc::new(DictCell { entries: Cell::default(), pending: None }))
    }

    /// An `OrderedDict`. Every dict keeps its order; this one also prints differently, and YAML
    /// dumps do not sort it.
    pub fn ordered() -> Self {
        Self::from_map(Map::default(), true)
    }

    #[inline]
    pub fn from_map(entries: Map, is_ordered: bool) -> Self {
        Self::of(entries.into(), Flavor { is_ordered, aggregates: false }, None)
    }

    /// An ordered dict that YAMLEX has marked `!aggregate`.
    pub fn aggregating(entries: Map) -> Self {
        Self::of(entries.into(), Flavor { is_ordered: true, aggregates: true }, None)
    }

    /// All that `backing` has, updated with `own`. A look-up by name takes one entry from it, a deep
    /// copy none, and anything else all.
    pub fn backed(backing: Arc<dyn Backing>, own: Map) -> Self {
        Self::of(own.into(), Flavor::default(), Some(Pending::new(backing)))
    }

    #[inline]
    fn of(entries: Arc<Map>, flavor: Flavor, pending: Option<Box<Pending>>) -> Self {
        Self(Arc::new(DictCell { entries: Cell::sharing(entries, flavor), pending }))
    }

    pub(crate) fn aggregates(&self) -> bool {
        self.0.entries.flavor.aggregates
    }

    /// A dict of the same kind as this one.
    pub(crate) fn like(&self, entries: impl Into<Arc<Map>>) -> Self {
        Self::of(entries.into(), self.0.entries.flavor, None)
    }

    /// The entries that it has taken so far, and a dict with the same backing that shares them.
    pub(crate) fn twin(&self) -> (Arc<Map>, Self) {
        let (entries, pending) = match &self.0.pending {
            Some(pending) => pending.so_far(&self.0.entries),
            None => (self.0.entries.snapshot(), None),
        };
        (entries.clone(), Self::of(entries, self.0.entries.flavor, pending))
    }

    /// It may lack what a backing has yet to give.
    pub(crate) fn cell(&self) -> &Cell<Map> {
        &self.0.entries
    }

    /// Takes all that is left of a backing.
    #[inline]
    pub fn complete(&self) {
        if let Some(pending) = &self.0.pending {
            pending.take_all(&self.0.entries);
        }
    }

    #[inline]
    fn whole(&self) -> &Cell<Map> {
        self.complete();
        &self.0.entries
    }

    #[inline]
    fn having(&self, key: &str) -> &Cell<Map> {
        if let Some(pending) = &self.0.pending {
            pending.take_one(key, &self.0.entries);
        }
        &self.0.entries
    }

    pub fn is_ordered(&self) -> bool {
        self.0.entries.flavor.is_ordered
    }

    /// The entries as they are now. Later changes to the dict do not show in them.
    pub fn entries(&self) -> Arc<Map> {
        self.whole().snapshot()
    }

    pub fn len(&self) -> usize {
        self.whole().read(Map::len)
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// Comparing a key that is not text may look into this very dict, so it is done without the lock.
    fn search<R>(&self, key: &(impl Key + ?Sized), look: impl FnOnce(&Map) -> R) -> R {
        match key.text() {
            Some(text) => self.having(text).read(look),
            None => look(&self.entries()),
        }
    }

    pub fn get(&self, key: &(impl Key + ?Sized)) -> Option<Value> {
        self.search(key, |entries| entries.get(key).cloned())
    }

    pub fn contains(&self, key: &(impl Key + ?Sized)) -> bool {
        self.search(key, |entries| entries.contains_key(key))
    }

    /// The first key and its value.
    pub fn first(&self) -> Option<(Value, Value)> {
        self.whole().read(|entries| entries.first().map(|(key, value)| (key.clone(), value.clone())))
    }

    /// The first key, if it is text.
    pub fn first_name(&self) -> Option<Str> {
        self.whole().read(|entries| entries.first()?.0.to_str())
    }

    /// The value at `key`, if it is text.
    pub fn get_str(&self, key: &str) -> Option<Str> {
        self.having(key).read(|entries| entries.get(key)?.to_str())
    }

    /// The value at `key`, if it is a dict.
    pub fn get_dict(&self, key: &str) -> Option<Dict> {
        self.having(key).read(|entries| entries.get(key)?.as_dict().cloned())
    }

    /// Whether `key` is present and truthy.
    pub fn flag(&self, key: &str) -> bool {
        self.get(key).is_some_and(|value| value.is_truthy())
    }

    /// A key that comes from a user must first pass [`Value::check_hashable`].
    pub fn insert(&self, key: impl Into<Value>, value: impl Into<Value>) -> Option<Value> {
        let (key, value) = (key.into(), value.into());
        self.edit(|entries| entries.insert(key, value))
    }

    /// Removes a key and keeps the order of the rest.
    pub fn remove(&self, key: &(impl Key + ?Sized)) -> Option<Value> {
        self.complete();
        let index = self.search(key, |entries| entries.position(key))?;
        self.edit(|entries| entries.remove_at(index)).map(|(_, value)| value)
    }

    /// Python's `dict.update`: one level deep.
    pub fn update(&self, other: &Dict) {
        if other.is_empty() {
            return;
        }
        let more = other.entries();
        self.edit(|entries| match entries.is_empty() {
            // This needs no search.
            true => *entries = Map::clone(&more),
            false => entries.extend(more.iter().map(|(key, value)| (key.clone(), value.clone()))),
        });
    }

    pub fn keys(&self) -> Vec<Value> {
        self.entries().keys().cloned().collect()
    }

    /// Python's `dict.copy`: a new dict that shares its values with this one.
    pub fn shallow_copy(&self) -> Dict {
        let entries = self.entries();
        // A container in shared entries would seem to have one handle, and a deep copy would miss the alias.
        if entries.values().any(Value::is_container) {
            self.like(Map::clone(&entries))
        } else {
            self.like(entries)
        }
    }

    pub fn deep_copy(&self) -> Dict {
        crate::frozen::Copier::default().dict(self)
    }

    /// A deep copy, after which any change to it or to the original shows in [`watched_changes`](crate::watched_changes).
    /// `None` if there is an object in it, whose insides cannot be watched.
    pub fn watched_copy(&self) -> Option<Dict> {
        crate::frozen::Copier::watching(self)
    }

    /// Changes the dict in place, under the same rule as [`List::edit`].
    pub fn edit<R>(&self, change: impl FnOnce(&mut Map) -> R) -> R {
        self.whole().write(change)
    }

    /// Python's `id()`: equal for two handles to one dict.
    pub fn address(&self) -> usize {
        Arc::as_ptr(&self.0) as usize
    }

    pub(crate) fn handles(&self) -> usize {
        Arc::strong_count(&self.0)
    }
}

impl Default for Dict {
    fn default() -> Self {
        Self::new()
    }
}

impl<K: Into<Value>, V: Into<Value>> FromIterator<(K, V)> for Dict {
    fn from_iter<I: IntoIterator<Item = (K, V)>>(pairs: I) -> Self {
        Self::from_map(pairs.into_iter().map(|(key, value)| (key.into(), value.into())).collect(), false)
    }
}

/// Python's sets iterate in an arbitrary order; these keep insertion order.
#[derive(Clone)]
pub struct Set(Arc<Cell<Members>>);

impl Set {
    pub fn new() -> Self {
        Self::from_iter([])
    }

    pub(crate) fn cell(&self) -> &Cell<Members> {
        &self.0
    }

    /// The members as they are now.
    pub fn members(&self) -> Arc<Members> {
        self.0.snapshot()
    }

    pub fn len(&self) -> usize {
        self.0.read(Members::len)
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// Changes the set in place, under the same rule as [`List::edit`].
    pub fn edit<R>(&self, change: impl FnOnce(&mut Members) -> R) -> R {
        self.0.write(change)
    }

    pub fn address(&self) -> usize {
        Arc::as_ptr(&self.0) as usize
    }
}

impl Default for Set {
    fn default() -> Self {
        Self::new()
    }
}

impl FromIterator<Value> for Set {
    fn from_iter<I: IntoIterator<Item = Value>>(members: I) -> Self {
        Self(Arc::new(Cell::new(members.into_iter().collect())))
    }
}

/// Values that are equal hash alike (`1`, `1.0` and `True`), and text hashes as a bare `str` does.
impl Hash for Value {
    fn hash<H: Hasher>(&self, state: &mut H) {
        match self {
            Value::Str(text) | Value::Markup(text) => str::hash(text, state),
            Value::Bytes(bytes) => bytes.hash(state),
            Value::Bool(_) | Value::Int(_) | Value::BigInt(_) | Value::Float(_) => {
                // Adding zero turns -0.0 into 0.0.
                (self.as_f64().unwrap_or_default() + 0.0).to_bits().hash(state);
            }
            Value::Tuple(items) => crate::grow(|| items.iter().for_each(|item| item.hash(state))),
            Value::Object(object) => object.type_name().hash(state),
            Value::None | Value::List(_) | Value::Dict(_) | Value::Set(_) => {}
        }
    }
}
