//! Dicts whose entries cost something to get, and of which a caller mostly reads a few.

use std::sync::Arc;

use parking_lot::Mutex;

use crate::cell::Cell;
use crate::{Dict, Map, Value};

/// Where the entries of a [`Dict::backed`] come from. Its keys are text, it gives the same answers
/// every time, and each is a copy that shares nothing with another.
pub trait Backing: Send + Sync {
    fn one(&self, key: &str) -> Option<Value>;

    fn all(&self) -> Dict;
}

/// Holds a dict's backing until all of it has been taken.
pub(crate) struct Pending(Mutex<Option<Arc<dyn Backing>>>);

impl Pending {
    pub(crate) fn new(backing: Arc<dyn Backing>) -> Box<Self> {
        Box::new(Self(Mutex::new(Some(backing))))
    }

    /// What is taken is kept, since the caller may change it in place.
    #[inline(never)]
    pub(crate) fn take_one(&self, key: &str, taken: &Cell<Map>) {
        if let Some(backing) = &*self.0.lock()
            && !taken.read(|entries| entries.contains_key(key))
            && let Some(value) = backing.one(key)
        {
            taken.write(|entries| entries.insert(key.into(), value));
        }
    }

    #[inline(never)]
    pub(crate) fn take_all(&self, taken: &Cell<Map>) {
        // Another thread may meanwhile read by name.
        let Some(backing) = self.0.lock().clone() else { return };
        let mut all = backing.all().edit(std::mem::take);
        let mut pending = self.0.lock();
        if pending.is_some() {
            taken.write(|entries| {
                all.extend(std::mem::take(entries));
                *entries = all;
            });
            *pending = None;
        }
    }

    /// What has been taken, and what has the rest.
    pub(crate) fn so_far(&self, taken: &Cell<Map>) -> (Arc<Map>, Option<Box<Self>>) {
        let pending = self.0.lock();
        (taken.snapshot(), pending.clone().map(Self::new))
    }
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::{AtomicUsize, Ordering};

    use super::*;
    use crate::{dict, list};

    /// Counts the times that it was asked for everything.
    #[derive(Default)]
    struct Counted(AtomicUsize);

    fn data() -> Dict {
        dict! { "a" => 1, "b" => list![2], "c" => 3 }
    }

    impl Backing for Counted {
        fn one(&self, key: &str) -> Option<Value> {
            data().get(key)
        }

        fn all(&self) -> Dict {
            self.0.fetch_add(1, Ordering::Relaxed);
            data()
        }
    }

    fn own() -> Dict {
        let twice = Value::from(list![]);
        dict! { "z" => &twice, "c" => &twice }
    }

    #[test]
    fn reading_by_name_and_copying_take_only_what_is_named() {
        let backing = Arc::new(Counted::default());
        let dict = Dict::backed(backing.clone(), own().edit(std::mem::take)).deep_copy();
        assert_eq!(
            [dict.get("a"), dict.get("c"), dict.get("d")],
            [Some(1.into()), Some(list![].into()), None]
        );
        assert!(dict.contains("b") && dict.flag("a") && dict.get_str("d").is_none());
        assert_eq!(backing.0.load(Ordering::Relaxed), 0);
        assert_eq!((dict.len(), dict.keys().len(), backing.0.load(Ordering::Relaxed)), (4, 4, 1));
    }

    #[test]
    fn no_series_of_steps_tells_it_from_a_plain_dict() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..500 {
            let plain = data();
            plain.update(&own());
            let mut pairs =
                vec![[plain, Dict::backed(Arc::new(Counted::default()), own().edit(std::mem::take))]];
            for turn in 0..random.usize(..8) {
                let pair = pairs[random.usize(..pairs.len())].clone();
                let (key, action) = (["a", "b", "c", "d", "z"][random.usize(..5)], random.usize(..10));
                let [plain, backed] = pair.each_ref().map(|dict| match action {
                    0 => dict.insert(key, turn),
                    1 => dict.remove(key),
                    2 => dict.first().map(|(key, _)| key),
                    _ => {
                        dict.get(key).inspect(|found| found.as_list().iter().for_each(|list| list.push(turn)))
                    }
                });
                assert_eq!(plain, backed);
                match random.usize(..6) {
                    0 => pairs.push(pair.map(|dict| dict.shallow_copy())),
                    1 | 2 => pairs.push(pair.map(|dict| dict.deep_copy())),
                    _ => {}
                }
            }
            for [plain, backed] in pairs {
                assert_eq!(format!("{backed:?}"), format!("{plain:?}"));
            }
        }
    }
}
