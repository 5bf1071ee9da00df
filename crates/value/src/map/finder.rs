//! Finding a key in a row of entries.

use std::hash::BuildHasher;

use foldhash::fast::RandomState;
use hashbrown::HashTable;
use hashbrown::hash_table::Entry;

use super::Key;
use crate::Value;

/// The most entries that are searched without a table.
const FEW: usize = 24;

type Row = [(Value, Value)];

#[derive(Clone)]
pub(super) enum Finder {
    /// The [`mark`] of each key, then zeros.
    Marks([u8; FEW]),
    Table(Box<Table>),
}

impl Default for Finder {
    fn default() -> Self {
        Self::new()
    }
}

impl Finder {
    pub(super) const fn new() -> Self {
        Self::Marks([0; FEW])
    }

    #[inline]
    pub(super) fn single(key: &Value) -> Self {
        let mut marks = [0; FEW];
        marks[0] = mark(key);
        Self::Marks(marks)
    }

    pub(super) fn of(row: &Row) -> Self {
        if row.len() > FEW {
            return Self::Table(Table::of(row, 0));
        }
        Self::Marks(std::array::from_fn(|at| row.get(at).map_or(0, |(key, _)| mark(key))))
    }

    #[inline]
    pub(super) fn reserve(&mut self, more: usize, row: &Row) {
        match self {
            Self::Marks(_) if row.len() + more > FEW => *self = Self::Table(Table::of(row, more)),
            Self::Marks(_) => {}
            Self::Table(table) => table.places.reserve(more, |(hash, _)| *hash),
        }
    }

    #[inline]
    pub(super) fn find(&self, key: &(impl Key + ?Sized), row: &Row) -> Option<usize> {
        match self {
            Self::Marks(marks) => search(marks, mark(key), |at| key.is(&row[at].0)),
            Self::Table(table) => table.find(key, row),
        }
    }

    /// If the key is missing, the caller must put it at the end of the row.
    #[inline]
    pub(super) fn find_or_add(&mut self, key: &Value, row: &Row) -> Option<usize> {
        match self {
            Self::Marks(marks) if row.len() < FEW => {
                let mark = mark(key);
                let found = search(marks, mark, |at| *key == row[at].0);
                if found.is_none() {
                    marks[row.len()] = mark;
                }
                found
            }
            Self::Marks(_) => {
                let mut table = Table::of(row, row.len());
                let found = table.find_or_add(key, row);
                *self = Self::Table(table);
                found
            }
            Self::Table(table) => table.find_or_add(key, row),
        }
    }

    /// The caller must put the key, which is missing, at the end of the row.
    #[inline(always)]
    pub(super) fn add(&mut self, key: &str, row: &Row) {
        match self {
            Self::Marks(marks) if row.len() < FEW => marks[row.len()] = mark(key),
            _ => _ = self.find_or_add(&key.into(), row),
        }
    }

    /// Before the entry leaves the row.
    pub(super) fn remove(&mut self, at: usize, row: &Row) {
        match self {
            Self::Marks(marks) => {
                marks.copy_within(at + 1.., at);
                marks[FEW - 1] = 0;
            }
            Self::Table(table) => table.remove(at, row),
        }
    }
}

/// A byte that equal keys share, and never zero. For text in the code, the compiler works it out.
#[inline]
fn mark(key: &(impl Key + ?Sized)) -> u8 {
    let mixed = match key.text().map(str::as_bytes) {
        Some(text @ [first, .., last]) => {
            u32::from_le_bytes([*first, *last, text[text.len() / 2], text.len() as u8])
        }
        Some([only]) => u32::from(*only),
        _ => 0,
    };
    ((mixed.wrapping_mul(0x9e37_79b1) >> 24) as u8).max(1)
}

/// Compares eight marks at a time.
#[inline]
fn search(marks: &[u8; FEW], mark: u8, is_right: impl Fn(usize) -> bool) -> Option<usize> {
    const LOW_BITS: u64 = u64::from_ne_bytes([0x7f; 8]);
    for (group, eight) in marks.as_chunks().0.iter().enumerate() {
        let eight = u64::from_le_bytes(*eight);
        if eight == 0 {
            break;
        }
        let differences = eight ^ u64::from_ne_bytes([mark; 8]);
        // The top bit of each byte that is zero.
        let mut matches = !(((differences & LOW_BITS) + LOW_BITS) | differences | LOW_BITS);
        while matches != 0 {
            let at = 8 * group + matches.trailing_zeros() as usize / 8;
            if is_right(at) {
                return Some(at);
            }
            matches &= matches - 1;
        }
    }
    None
}

#[derive(Clone)]
pub(super) struct Table {
    hasher: RandomState,
    /// Each key's hash, and its place in the row.
    places: HashTable<(u64, usize)>,
}

impl Table {
    #[cold]
    fn of(row: &Row, more: usize) -> Box<Self> {
        let (hasher, mut places) = (RandomState::default(), HashTable::with_capacity(row.len() + more));
        for (at, (key, _)) in row.iter().enumerate() {
            let hash = hasher.hash_one(key);
            places.insert_unique(hash, (hash, at), |(hash, _)| *hash);
        }
        Box::new(Self { hasher, places })
    }

    #[inline(never)]
    fn find(&self, key: &(impl Key + ?Sized), row: &Row) -> Option<usize> {
        self.places.find(self.hasher.hash_one(key), |(_, at)| key.is(&row[*at].0)).map(|(_, at)| *at)
    }

    fn find_or_add(&mut self, key: &Value, row: &Row) -> Option<usize> {
        let hash = self.hasher.hash_one(key);
        match self.places.entry(hash, |(_, at)| *key == row[*at].0, |(hash, _)| *hash) {
            Entry::Occupied(place) => Some(place.get().1),
            Entry::Vacant(place) => {
                place.insert((hash, row.len()));
                None
            }
        }
    }

    fn remove(&mut self, gone: usize, row: &Row) {
        let hash = |at: usize| self.hasher.hash_one(&row[at].0);
        if let Ok(place) = self.places.find_entry(hash(gone), |(_, at)| *at == gone) {
            place.remove();
        }
        // Whichever is less work: finding those that move up, or passing over all.
        if row.len() - gone > self.places.capacity() / 8 {
            return self.places.iter_mut().for_each(|(_, at)| *at -= usize::from(*at > gone));
        }
        for later in gone + 1..row.len() {
            if let Some((_, at)) = self.places.find_mut(hash(later), |(_, at)| *at == later) {
                *at -= 1;
            }
        }
    }
}
