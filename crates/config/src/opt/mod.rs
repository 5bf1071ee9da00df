//! The options that Brine implements, each declared once with its type and its meaning.

use std::marker::PhantomData;

use brine_value::{Result, Value};

/// The name of an option whose value is a `T`.
pub struct Opt<T> {
    pub name: &'static str,
    kind: PhantomData<fn() -> T>,
}

impl<T> Clone for Opt<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for Opt<T> {}

pub struct Declared {
    pub name: &'static str,
    pub doc: &'static str,
    pub(crate) check: fn(Value) -> Result<()>,
}

macro_rules! options {
    ($($(#[doc = $doc:literal])+ $constant:ident: $kind:ty = $name:literal;)*) => {
        $(
            $(#[doc = $doc])+
            pub const $constant: super::Opt<$kind> = super::Opt { name: $name, kind: std::marker::PhantomData };
        )*
        pub(super) const DECLARED: &[super::Declared] = &[$(super::Declared {
            name: $name,
            doc: concat!($($doc),+),
            check: |value| <$kind as brine_value::FromValue>::from_value(value).map(drop),
        }),*];
    };
}

macro_rules! areas {
    ($($area:ident),+) => {
        $(pub use $area::*;)+

        pub fn declared() -> impl Iterator<Item = &'static Declared> {
            [$($area::DECLARED),+].into_iter().flatten()
        }
    };
}

mod cli;
mod common;
mod master;
mod minion;
mod render;
mod state;
mod system;

areas!(cli, common, master, minion, render, state, system);
