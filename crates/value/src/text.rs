//! The text in values.
#![allow(unsafe_code)]

use std::borrow::{Borrow, Cow};
use std::cmp::Ordering;
use std::fmt;
use std::hash::{Hash, Hasher};
use std::num::NonZeroU8;
use std::ops::Deref;

use arcstr::ArcStr;

/// The most bytes that need no allocation.
pub(crate) const SHORT: usize = 15;

/// Immutable text that is cheap to clone. Short text, which is nearly every key, needs no allocation.
#[derive(Clone, PartialEq, Eq)]
pub struct Str(Form);

/// Text that fits is always `Short`, so equal text has equal forms.
#[derive(Clone, PartialEq, Eq)]
enum Form {
    /// The bytes are padded with zeros. `end` is one more than the length.
    Short {
        bytes: [u8; SHORT],
        end: NonZeroU8,
    },
    Long(ArcStr),
}

const _: () = assert!(size_of::<Str>() == SHORT + 1);

impl Str {
    /// Whether no other value holds the same allocation.
    pub fn is_unshared(&self) -> bool {
        !matches!(&self.0, Form::Long(text) if ArcStr::strong_count(text) != Some(1))
    }

    /// Short ASCII is checked in one step.
    #[inline(always)]
    pub(crate) fn from_utf8(bytes: &[u8]) -> Option<Self> {
        const HIGH_BITS: u128 = u128::from_ne_bytes([0x80; 16]);
        match (bytes.len() <= SHORT).then(|| padded(bytes)) {
            Some(ascii) if ascii & HIGH_BITS == 0 => Some(Self::short(ascii, bytes.len())),
            _ => str::from_utf8(bytes).ok().map(Self::from),
        }
    }

    /// `padded` must start with `length` bytes of UTF-8, which are at most [`SHORT`].
    #[inline]
    fn short(padded: u128, length: usize) -> Self {
        let [bytes @ .., _] = padded.to_le_bytes();
        Self(Form::Short { bytes, end: NonZeroU8::MIN.saturating_add(length as u8) })
    }
}

impl From<&str> for Str {
    #[inline]
    fn from(text: &str) -> Self {
        if text.len() > SHORT {
            return Self(Form::Long(text.into()));
        }
        Self::short(padded(text.as_bytes()), text.len())
    }
}

/// Two loads that overlap are quicker than a call to copy a few bytes.
#[inline]
fn padded(short: &[u8]) -> u128 {
    let joined =
        |head: u64, tail: u64, width| u128::from(head) | u128::from(tail) << (8 * (short.len() - width));
    if let (Some(head), Some(tail)) = (short.first_chunk(), short.last_chunk()) {
        joined(u64::from_le_bytes(*head), u64::from_le_bytes(*tail), 8)
    } else if let (Some(head), Some(tail)) = (short.first_chunk(), short.last_chunk()) {
        joined(u32::from_le_bytes(*head).into(), u32::from_le_bytes(*tail).into(), 4)
    } else {
        short.iter().rfold(0_u32, |all, byte| all << 8 | u32::from(*byte)).into()
    }
}

impl Default for Str {
    fn default() -> Self {
        "".into()
    }
}

impl Hash for Str {
    #[inline]
    fn hash<H: Hasher>(&self, state: &mut H) {
        str::hash(self, state);
    }
}

impl Ord for Str {
    #[inline]
    fn cmp(&self, other: &Self) -> Ordering {
        // The padding sorts before any byte, and the length settles a tie with a true zero.
        let key = |bytes: &[u8; SHORT], end: NonZeroU8| {
            let word = |eight: Option<&[u8; 8]>| eight.map_or(0, |eight| u64::from_be_bytes(*eight));
            (word(bytes.first_chunk()), word(bytes.last_chunk()), end)
        };
        match (&self.0, &other.0) {
            (Form::Short { bytes, end }, Form::Short { bytes: others, end: other_end }) => {
                key(bytes, *end).cmp(&key(others, *other_end))
            }
            _ => str::cmp(self, other),
        }
    }
}

impl PartialOrd for Str {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl From<String> for Str {
    fn from(text: String) -> Self {
        text.as_str().into()
    }
}

impl From<Cow<'_, str>> for Str {
    fn from(text: Cow<'_, str>) -> Self {
        (*text).into()
    }
}

impl Deref for Str {
    type Target = str;

    #[inline]
    fn deref(&self) -> &str {
        match &self.0 {
            Form::Long(text) => text,
            // SAFETY: `short` is the one place that makes this form, and is given a whole `str` or ASCII.
            Form::Short { bytes, end } => unsafe {
                str::from_utf8_unchecked(bytes.get_unchecked(..usize::from(end.get() - 1)))
            },
        }
    }
}

impl AsRef<str> for Str {
    #[inline]
    fn as_ref(&self) -> &str {
        self
    }
}

impl Borrow<str> for Str {
    #[inline]
    fn borrow(&self) -> &str {
        self
    }
}

impl fmt::Display for Str {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        str::fmt(self, f)
    }
}

impl fmt::Debug for Str {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        <str as fmt::Debug>::fmt(self, f)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_of_every_length_comes_back_and_compares_as_it_should() {
        let all: Vec<String> =
            ["abcdefghijklmnopqrstuvwxyz", "\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0", "é€😀é€😀é€😀"]
                .iter()
                .flat_map(|text| (0..=text.len()).filter_map(|end| text.get(..end)).map(String::from))
                .collect();
        for left in &all {
            let text = Str::from(left.as_str());
            assert_eq!(&*text, left);
            for part in (0..=left.len()).map(|end| &left.as_bytes()[..end]) {
                assert_eq!(Str::from_utf8(part), str::from_utf8(part).ok().map(Str::from));
            }
            for right in &all {
                let other = Str::from(right.as_str());
                assert_eq!((text == other, text.cmp(&other)), (left == right, left.cmp(right)));
            }
        }
    }
}
