//! One view of `str`, `Markup` and `bytes`, so that each operation is written once.

use std::borrow::Cow;

use brine_value::Value;

use crate::unicode;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Flavor {
    Str,
    Markup,
    /// Worked on as text in which each character stands for one byte.
    Bytes,
}

impl Flavor {
    pub fn of(value: &Value) -> Option<(Self, Cow<'_, str>)> {
        match value {
            Value::Str(text) => Some((Self::Str, Cow::Borrowed(text))),
            Value::Markup(text) => Some((Self::Markup, Cow::Borrowed(text))),
            Value::Bytes(bytes) => Some((Self::Bytes, bytes.iter().copied().map(char::from).collect())),
            _ => None,
        }
    }

    /// The text of `value`, if it may be mixed with this flavor.
    pub fn read(self, value: &Value) -> Option<Cow<'_, str>> {
        let (flavor, text) = Self::of(value)?;
        ((flavor == Self::Bytes) == (self == Self::Bytes)).then_some(text)
    }

    pub fn value(self, text: impl AsRef<str>) -> Value {
        match self {
            Self::Str => text.as_ref().into(),
            Self::Markup => Value::Markup(text.as_ref().into()),
            Self::Bytes => Value::Bytes(text.as_ref().chars().map(|c| c as u8).collect()),
        }
    }

    /// Whether `c` can have a case or a class. Bytes past ASCII have none.
    pub fn knows(self, c: char) -> bool {
        self != Self::Bytes || c.is_ascii()
    }

    pub fn is_space(self, c: char) -> bool {
        if self == Self::Bytes { matches!(c, ' ' | '\t'..='\r') } else { unicode::is_space(c) }
    }
}
