//! The algorithms that peers choose between.

use brine_value::{Error, FromValue, Result, Value};
use openssl::hash::MessageDigest;
use openssl::md::{Md, MdRef};

/// How keys are wrapped: `encryption_algorithm`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Wrapping {
    #[default]
    OaepSha1,
    OaepSha224,
}

/// How messages are signed: `signing_algorithm`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Signing {
    #[default]
    Pkcs1Sha1,
    Pkcs1Sha224,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Algorithms {
    pub wrapping: Wrapping,
    pub signing: Signing,
}

impl Wrapping {
    pub fn name(self) -> &'static str {
        match self {
            Self::OaepSha1 => "OAEP-SHA1",
            Self::OaepSha224 => "OAEP-SHA224",
        }
    }

    pub(super) fn digest(self) -> &'static MdRef {
        match self {
            Self::OaepSha1 => Md::sha1(),
            Self::OaepSha224 => Md::sha224(),
        }
    }
}

impl Signing {
    pub fn name(self) -> &'static str {
        match self {
            Self::Pkcs1Sha1 => "PKCS1v15-SHA1",
            Self::Pkcs1Sha224 => "PKCS1v15-SHA224",
        }
    }

    pub(super) fn digest(self) -> MessageDigest {
        match self {
            Self::Pkcs1Sha1 => MessageDigest::sha1(),
            Self::Pkcs1Sha224 => MessageDigest::sha224(),
        }
    }
}

/// `None`, which is what an old peer says, is the default.
impl FromValue for Wrapping {
    fn from_value(value: Value) -> Result<Self> {
        choose(&value, [Self::OaepSha1, Self::OaepSha224], Self::name)
    }
}

impl FromValue for Signing {
    fn from_value(value: Value) -> Result<Self> {
        choose(&value, [Self::Pkcs1Sha1, Self::Pkcs1Sha224], Self::name)
    }
}

fn choose<T: Copy>(value: &Value, [default, other]: [T; 2], name: fn(T) -> &'static str) -> Result<T> {
    match value.as_str() {
        None if value.is_none() => Ok(default),
        Some(given) if given == name(default) => Ok(default),
        Some(given) if given == name(other) => Ok(other),
        _ => Err(Error::value_error(format!("the algorithm must be {} or {}", name(default), name(other)))),
    }
}
