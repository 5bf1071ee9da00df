//! Data with Python's equality, ordering and printing.
//!
//! One [`Value`] serves Jinja, YAML, pillar, function calls and the wire. Lists, dicts and sets are
//! shared and mutable, as in Python: cloning one gives another handle to the same container. Data
//! that outlives a job is kept as [`Frozen`], which hands out copies only.

mod args;
mod cell;
mod compare;
mod containers;
mod convert;
mod error;
mod frozen;
pub mod merge;
mod object;
pub mod path;
pub mod repr;
mod source;
mod value;

pub use args::Args;
pub use containers::{Dict, Key, List, Map, Members, Set};
pub use convert::FromValue;
pub use error::{Error, ErrorKind, Result};
pub use frozen::Frozen;
pub use num_bigint::BigInt;
pub use object::Object;
pub use source::{Place, nearest};
pub use value::{Str, Tuple, Value};

/// The deepest nesting that is printed, compared or converted. libyaml has the same limit.
pub const MAX_DEPTH: usize = 1000;

/// Runs one level of a recursion, moving to a new stack segment when the thread's own runs low.
#[inline]
pub fn grow<T>(level: impl FnOnce() -> T) -> T {
    stacker::maybe_grow(128 * 1024, 2 * 1024 * 1024, level)
}

/// Builds a [`Dict`]: `dict! { "name" => "web", "port" => 80 }`.
#[macro_export]
macro_rules! dict {
    () => { $crate::Dict::new() };
    ($($key:expr => $value:expr),+ $(,)?) => {
        <$crate::Dict as FromIterator<($crate::Value, $crate::Value)>>::from_iter(
            [$(($crate::Value::from($key), $crate::Value::from($value))),+],
        )
    };
}

/// Text that is written in the code, as a [`Value`] that is allocated once: `word!("name")`.
#[macro_export]
macro_rules! word {
    ($text:literal) => {{
        static WORD: ::std::sync::LazyLock<$crate::Str> = ::std::sync::LazyLock::new(|| $text.into());
        $crate::Value::Str($crate::Str::clone(&WORD))
    }};
}

/// Builds a [`List`]: `list!["a", 1]`.
#[macro_export]
macro_rules! list {
    ($($item:expr),* $(,)?) => { $crate::List::from(vec![$($crate::Value::from($item)),*]) };
}
