//! Compiled patterns and their cache.

use std::collections::HashMap;
use std::sync::{Arc, LazyLock, OnceLock};

use brine_value::{Error, Result};
use fancy_regex::{BytesMode, CompileError, RegexBuilder, RuntimeError};
use parking_lot::Mutex;

use super::emit::{Subject, emit};
use super::parse::parse;
use super::tree::Tree;
use super::{CACHED_PATTERNS, Flags, MAX_BACKTRACKS, MAX_PATTERN};

type Cache = HashMap<(Vec<u8>, bool, Flags), Arc<Program>>;

static CACHE: LazyLock<Mutex<Cache>> = LazyLock::new(Mutex::default);

/// Which matches count.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Goal {
    Any,
    ToTheEnd,
    NotEmpty,
}

pub(super) struct Program {
    pub pattern: Vec<u8>,
    pub tree: Tree,
    bytes: bool,
    /// One for each goal and kind of subject, built when first needed. `None` can match nothing.
    engines: [OnceLock<Result<Option<Box<fancy_regex::Regex>>>>; 12],
}

impl Program {
    pub fn get(pattern: &[u8], bytes: bool, flags: Flags) -> Result<Arc<Self>> {
        if pattern.len() > MAX_PATTERN {
            return Err(Error::limit(format!("the pattern is longer than {MAX_PATTERN} bytes")));
        }
        let key = (pattern.to_vec(), bytes, flags);
        if let Some(program) = CACHE.lock().get(&key) {
            return Ok(program.clone());
        }
        let tree = parse(pattern, bytes, flags)?;
        let program = Arc::new(Self { pattern: pattern.to_vec(), tree, bytes, engines: Default::default() });
        let mut cache = CACHE.lock();
        if cache.len() >= CACHED_PATTERNS {
            cache.clear();
        }
        cache.insert(key, program.clone());
        Ok(program)
    }

    pub fn subject(&self, text: &[u8]) -> Subject {
        Subject { ascii: self.bytes || text.is_ascii(), ends_with_newline: text.ends_with(b"\n") }
    }

    pub fn engine(&self, goal: Goal, subject: Subject) -> Result<Option<&fancy_regex::Regex>> {
        let slot =
            goal as usize * 4 + usize::from(subject.ascii) * 2 + usize::from(subject.ends_with_newline);
        let engine = self.engines[slot].get_or_init(|| self.build(goal, subject));
        engine.as_ref().map(Option::as_deref).map_err(Error::clone)
    }

    fn build(&self, goal: Goal, subject: Subject) -> Result<Option<Box<fancy_regex::Regex>>> {
        let mut source = emit(&self.tree.root, self.bytes, subject);
        if goal == Goal::ToTheEnd {
            source = format!(r"(?:{source})\z");
        }
        let mut builder = RegexBuilder::new(&source);
        builder.bytes_mode(if self.bytes { BytesMode::Ascii } else { BytesMode::Unicode });
        builder.backtrack_limit(MAX_BACKTRACKS).find_not_empty(goal == Goal::NotEmpty);
        match brine_value::grow(|| builder.build()) {
            Ok(engine) => Ok(Some(Box::new(engine))),
            Err(fancy_regex::Error::CompileError(error))
                if matches!(*error, CompileError::PatternCanNeverMatch) =>
            {
                Ok(None)
            }
            Err(error) => Err(Error::limit(format!("the pattern is too complex to compile: {error}"))),
        }
    }
}

pub(super) fn search_error(error: fancy_regex::Error) -> Error {
    Error::limit(match error {
        fancy_regex::Error::RuntimeError(RuntimeError::BacktrackLimitExceeded) => {
            format!("the pattern backtracked more than {MAX_BACKTRACKS} times")
        }
        other => format!("the text is too long for this pattern: {other}"),
    })
}
