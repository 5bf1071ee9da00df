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
    /// The Rust type, as it was written.
    kind: &'static str,
    check: fn(Value) -> Result<()>,
}

impl Declared {
    pub(crate) fn is_switch(&self) -> bool {
        matches!(self.kind, "bool" | "Option<bool>")
    }

    /// The value to keep. Any empty value may stand for none, and a switch may be written in quotes.
    pub(crate) fn accept(&self, value: &Value) -> Result<Value> {
        if self.is_switch() && value.length().is_some() && value.is_truthy() {
            let word = value.as_str().map(|text| brine_yaml::argument(&text.to_lowercase()));
            let number =
                word.and_then(|word| word.as_i64()).ok_or_else(|| value.expected("True or False"))?;
            return Ok(Value::Bool(number != 0));
        }
        match (self.check)(value.clone()) {
            Ok(()) => Ok(value.clone()),
            Err(_) if !value.is_truthy() => Ok(Value::None),
            Err(error) => Err(error),
        }
    }
}

pub fn find(name: &str) -> Option<&'static Declared> {
    declared().find(|declared| declared.name == name)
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
            kind: stringify!($kind),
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

mod api;
mod cli;
mod common;
mod git;
mod master;
mod minion;
mod proxy;
mod python;
mod render;
mod schedule;
mod state;
mod system;

areas!(api, cli, common, git, master, minion, proxy, python, render, schedule, state, system);
