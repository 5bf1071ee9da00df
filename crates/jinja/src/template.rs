//! A parsed template, and the cache that lets a process parse each text once.

use std::hash::BuildHasher;
use std::sync::{Arc, LazyLock};

use brine_value::{Place, Str};
use foldhash::HashMap;
use foldhash::fast::RandomState;
use parking_lot::Mutex;

use crate::ast::Code;
use crate::limits::{MAX_CACHED_SOURCE, MAX_SOURCE};
use crate::{Environment, Error, ErrorKind, Rendered, Result, Syntax, eval, parser};

/// Immutable, and cheap to clone.
#[derive(Clone)]
pub struct Template {
    pub(crate) name: Str,
    pub(crate) code: Arc<Code>,
}

impl Template {
    /// Parses `source`, unless this process has already done so. `name` is what errors call it.
    pub fn parse(name: impl Into<Str>, source: &str, syntax: &Syntax) -> Result<Self> {
        let name = name.into();
        // One character past the limit is enough to have it refused.
        let source = &source[..source.ceil_char_boundary(MAX_SOURCE + 1)];
        let key = CACHE.hasher.hash_one((source, syntax));
        if let Some(code) = CACHE.get(key).filter(|code| &*code.source == source && code.syntax == *syntax) {
            return Ok(Self { name, code });
        }
        let source = Str::from(source);
        match parser::parse(&source, syntax) {
            Ok(code) => Ok(Self { name, code: CACHE.keep(key, code) }),
            Err(problem) => Err(Box::new(Error {
                kind: ErrorKind::Syntax,
                message: problem.message,
                place: Place { file: name, line: problem.line },
                source,
                chain: Vec::new(),
                suggestion: problem.suggestion,
            })),
        }
    }

    /// The files that it loads are read with the syntax that it was parsed with.
    pub fn render(&self, environment: &Environment<'_>) -> Result<Rendered> {
        eval::render(self, environment)
    }
}

static CACHE: LazyLock<Cache> = LazyLock::new(Cache::default);

#[derive(Default)]
struct Cache {
    hasher: RandomState,
    kept: Mutex<Kept>,
}

#[derive(Default)]
struct Kept {
    by_hash: HashMap<u64, Arc<Code>>,
    bytes: usize,
}

impl Cache {
    /// What even an empty template costs to keep.
    const OVERHEAD: usize = 256;

    fn get(&self, key: u64) -> Option<Arc<Code>> {
        self.kept.lock().by_hash.get(&key).cloned()
    }

    fn keep(&self, key: u64, code: Code) -> Arc<Code> {
        let (cost, code) = (code.source.len() + Self::OVERHEAD, Arc::new(code));
        if cost <= MAX_CACHED_SOURCE {
            let mut kept = self.kept.lock();
            if kept.bytes + cost > MAX_CACHED_SOURCE {
                *kept = Kept::default();
            }
            kept.bytes += cost;
            kept.by_hash.insert(key, code.clone());
        }
        code
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_full_cache_starts_again() {
        let cache = Cache::default();
        let source = Str::from("x".repeat(MAX_CACHED_SOURCE / 3));
        for key in 0..3 {
            cache.keep(key, parser::parse(&source, &Syntax::default()).unwrap());
        }
        assert_eq!([0, 1, 2].map(|key| cache.get(key).is_some()), [false, false, true]);
    }

    #[test]
    fn code_is_shared_by_content_and_syntax() {
        let parse = |name, trim_blocks| {
            Template::parse(name, "{{ shared }}", &Syntax { trim_blocks, ..Syntax::default() })
        };
        let [first, second, trimmed] =
            [parse("a", false), parse("b", false), parse("a", true)].map(Result::unwrap);
        assert!(Arc::ptr_eq(&first.code, &second.code));
        assert!(!Arc::ptr_eq(&first.code, &trimmed.code));
        assert_eq!(&*second.name, "b");
    }
}
