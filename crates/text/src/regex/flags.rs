//! The flags of Python's `re`, with its numbers.

use std::ops::{BitOr, BitOrAssign};

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash)]
pub struct Flags(u32);

impl Flags {
    pub const NONE: Self = Self(0);
    pub const IGNORECASE: Self = Self(2);
    /// Only for bytes, where it changes nothing: the locale is always `C`.
    pub const LOCALE: Self = Self(4);
    pub const MULTILINE: Self = Self(8);
    pub const DOTALL: Self = Self(16);
    pub const UNICODE: Self = Self(32);
    pub const VERBOSE: Self = Self(64);
    pub const ASCII: Self = Self(256);

    const NAMES: [(char, &str, Self); 7] = [
        ('i', "IGNORECASE", Self::IGNORECASE),
        ('L', "LOCALE", Self::LOCALE),
        ('m', "MULTILINE", Self::MULTILINE),
        ('s', "DOTALL", Self::DOTALL),
        ('u', "UNICODE", Self::UNICODE),
        ('x', "VERBOSE", Self::VERBOSE),
        ('a', "ASCII", Self::ASCII),
    ];

    /// Python's number for a set of flags.
    pub fn from_bits(bits: u32) -> Self {
        Self(bits)
    }

    pub fn bits(self) -> u32 {
        self.0
    }

    /// `IGNORECASE` or `I`, and so on, in either case.
    pub fn from_name(name: &str) -> Option<Self> {
        let is = |known: &str| name.eq_ignore_ascii_case(known);
        let found =
            Self::NAMES.iter().find(|(letter, long, _)| is(long) || is(letter.encode_utf8(&mut [0; 4])));
        found.map(|(_, _, flag)| *flag)
    }

    /// The flag that `(?i)` and its like stand for.
    pub(super) fn from_letter(letter: char) -> Option<Self> {
        Self::NAMES.iter().find(|(known, _, _)| *known == letter).map(|(_, _, flag)| *flag)
    }

    /// These flags if `wanted`, and none otherwise.
    pub fn when(self, wanted: bool) -> Self {
        if wanted { self } else { Self::NONE }
    }

    /// Whether any of `flags` is set.
    pub fn has(self, flags: Self) -> bool {
        self.0 & flags.0 != 0
    }

    pub fn without(self, flags: Self) -> Self {
        Self(self.0 & !flags.0)
    }
}

impl BitOr for Flags {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}

impl BitOrAssign for Flags {
    fn bitor_assign(&mut self, other: Self) {
        self.0 |= other.0;
    }
}
