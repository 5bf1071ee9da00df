//! Documents that libyaml has parsed, by their text. Nothing in the cache is handed out; callers get copies.

use std::collections::HashMap;
use std::sync::{LazyLock, Mutex, PoisonError};

use brine_value::Value;

use crate::load::load_with_libyaml;
use crate::{Dicts, YamlError, quick};

/// When the documents in a cache pass this many bytes of text, it is emptied.
const MOST_BYTES: usize = 4 << 20;
/// A larger document is not kept.
const LARGEST: usize = MOST_BYTES / 16;
/// What an entry counts for besides its text.
const ENTRY_BYTES: usize = 256;

#[derive(Default)]
struct Cache {
    plain: HashMap<String, Value>,
    ordered: HashMap<String, Value>,
    bytes: usize,
}

impl Cache {
    fn documents(&mut self, dicts: Dicts) -> &mut HashMap<String, Value> {
        if dicts == Dicts::Plain { &mut self.plain } else { &mut self.ordered }
    }
}

static CACHE: LazyLock<Mutex<Cache>> = LazyLock::new(Mutex::default);

/// The document, if it is sure to have no mistake, alias or tag.
pub fn load_simple(text: &str, dicts: Dicts) -> Option<Value> {
    quick::read(text, dicts == Dicts::Ordered)
}

/// As [`load`](crate::load), for text that is likely to be loaded again.
pub fn load_cached(text: &str, dicts: Dicts) -> Result<Value, YamlError> {
    // That is hardly slower than copying.
    load_simple(text, dicts).map_or_else(|| load_unusual(text, dicts), Ok)
}

/// The same, for text that [`load_simple`] has not taken.
pub fn load_unusual(text: &str, dicts: Dicts) -> Result<Value, YamlError> {
    if text.len() > LARGEST {
        return load_with_libyaml(text, dicts);
    }
    let lock = || CACHE.lock().unwrap_or_else(PoisonError::into_inner);
    let known = lock().documents(dicts).get(text).cloned();
    if let Some(known) = known {
        return Ok(known.deep_copy());
    }
    let (data, size) = (load_with_libyaml(text, dicts)?, text.len() + ENTRY_BYTES);
    let (copy, mut cache) = (data.deep_copy(), lock());
    if cache.bytes + size > MOST_BYTES {
        *cache = Cache::default();
    }
    cache.bytes += size;
    cache.documents(dicts).insert(text.to_owned(), copy);
    Ok(data)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_change_to_one_result_reaches_no_other() {
        for _ in 0..3 {
            let data = load_cached("a: &anchor [1]", Dicts::Plain).unwrap();
            assert_eq!(data.repr(), "{'a': [1]}");
            data.get("a").unwrap().as_list().unwrap().push(2);
        }
        assert_eq!(load_cached("a: &anchor [1]", Dicts::Ordered).unwrap().type_name(), "OrderedDict");
    }
}
