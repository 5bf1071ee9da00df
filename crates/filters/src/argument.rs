//! Argument types that, like Python's, take no number in place of text.

use std::ops::Deref;

use brine_value::{Error, FromValue, Result, Str, Value};

pub(crate) struct Text(Str);

impl FromValue for Text {
    fn from_value(value: Value) -> Result<Self> {
        value.to_str().map(Self).ok_or_else(|| value.expected("string or bytes-like object"))
    }
}

impl Deref for Text {
    type Target = str;

    fn deref(&self) -> &str {
        &self.0
    }
}

/// Bytes, or text as UTF-8.
pub struct Bytes(Value);

impl FromValue for Bytes {
    fn from_value(value: Value) -> Result<Self> {
        match value.check_defined()?.as_bytes() {
            Some(_) => Ok(Self(value)),
            None => {
                Err(Error::type_error(format!("expected str, bytes, or bytearray not {}", class(&value))))
            }
        }
    }
}

impl Deref for Bytes {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        self.0.as_bytes().unwrap_or_default()
    }
}

/// The items of anything iterable.
pub(crate) struct Items(pub Vec<Value>);

impl FromValue for Items {
    fn from_value(value: Value) -> Result<Self> {
        value.iterate().map(Self)
    }
}

/// How Python prints the type of `value`.
pub(crate) fn class(value: &Value) -> String {
    format!("<class '{}'>", value.type_name())
}
