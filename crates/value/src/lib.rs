//! Data with Python's equality, ordering and printing.
//!
//! One [`Value`] serves Jinja, YAML, pillar, function calls and the wire. Lists, dicts and sets are
//! shared and mutable, as in Python: cloning one gives another handle to the same container. Data
//! that outlives a job is kept as [`Frozen`], which hands out copies only.

mod args;
pub mod aside;
mod backing;
mod cell;
mod compare;
mod containers;
mod convert;
mod error;
mod frozen;
pub mod image;
mod map;
pub mod merge;
mod object;
pub mod path;
pub mod repr;
mod source;
mod stack;
mod text;
mod value;

pub use args::Args;
pub use backing::Backing;
pub use cell::watched_changes;
pub use containers::{Dict, List, Members, Set};
pub use convert::FromValue;
pub use error::{Error, ErrorKind, Result};
pub use frozen::Frozen;
pub use map::{Key, Map};
pub use num_bigint::BigInt;
pub use object::Object;
pub use source::{Place, nearest};
pub use stack::grow;
pub use text::Str;
pub use value::{Tuple, Value};

/// The deepest nesting that is printed, compared or converted. libyaml has the same limit.
pub const MAX_DEPTH: usize = 1000;

/// Builds a [`Dict`]: `dict! { "name" => "web", "port" => 80 }`.
#[macro_export]
macro_rules! dict {
    () => { $crate::Dict::new() };
    ($key:expr => $value:expr $(,)?) => {
        $crate::Dict::from_map($crate::Map::single($crate::Value::from($key), $crate::Value::from($value)), false)
    };
    ($($key:expr => $value:expr),+ $(,)?) => {
        <$crate::Dict as FromIterator<($crate::Value, $crate::Value)>>::from_iter(
            [$(($crate::Value::from($key), $crate::Value::from($value))),+],
        )
    };
}

/// Builds a [`List`]: `list!["a", 1]`.
#[macro_export]
macro_rules! list {
    ($($item:expr),* $(,)?) => { $crate::List::from(vec![$($crate::Value::from($item)),*]) };
}
