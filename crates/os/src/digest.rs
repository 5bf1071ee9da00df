//! Message digests. OpenSSL's low-level hashers are used because they load no provider.

use std::fs::File;
use std::io::{self, BufReader, Read, Write};
use std::path::Path;

use brine_value::{Error, FromValue, Result, Str, Value};
use openssl::sha;

/// Compares in a time that does not tell where the two differ.
pub fn same_secret(left: &[u8], right: &[u8]) -> bool {
    left.len() == right.len() && openssl::memcmp::eq(left, right)
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Algorithm {
    Md5,
    Sha1,
    Sha224,
    #[default]
    Sha256,
    Sha384,
    Sha512,
}

impl Algorithm {
    pub const ALL: [Self; 6] =
        [Self::Md5, Self::Sha1, Self::Sha224, Self::Sha256, Self::Sha384, Self::Sha512];

    /// By a name such as `sha256`.
    pub fn new(name: &str) -> Result<Self> {
        let found = Self::ALL.into_iter().find(|algorithm| algorithm.name() == name);
        found.ok_or_else(|| Error::value_error(format!("Invalid hash type: {name}")))
    }

    /// The algorithm whose digests have this many hex digits.
    pub fn with_hex_length(length: usize) -> Option<Self> {
        Self::ALL.into_iter().find(|algorithm| algorithm.hex_length() == length)
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Md5 => "md5",
            Self::Sha1 => "sha1",
            Self::Sha224 => "sha224",
            Self::Sha256 => "sha256",
            Self::Sha384 => "sha384",
            Self::Sha512 => "sha512",
        }
    }

    pub fn hex_length(self) -> usize {
        match self {
            Self::Md5 => 32,
            Self::Sha1 => 40,
            Self::Sha224 => 56,
            Self::Sha256 => 64,
            Self::Sha384 => 96,
            Self::Sha512 => 128,
        }
    }

    pub fn hasher(self) -> Hasher {
        Hasher(match self {
            Self::Md5 => Running::Md5(md5::Context::new()),
            Self::Sha1 => Running::Sha1(sha::Sha1::new()),
            Self::Sha224 => Running::Sha224(sha::Sha224::new()),
            Self::Sha256 => Running::Sha256(sha::Sha256::new()),
            Self::Sha384 => Running::Sha384(sha::Sha384::new()),
            Self::Sha512 => Running::Sha512(sha::Sha512::new()),
        })
    }

    pub fn digest(self, bytes: &[u8]) -> Vec<u8> {
        let mut hasher = self.hasher();
        hasher.update(bytes);
        hasher.finish()
    }

    /// In lower case.
    pub fn hex(self, bytes: &[u8]) -> String {
        hex::encode(self.digest(bytes))
    }

    pub fn hex_of_reader(self, reader: impl Read) -> io::Result<String> {
        let mut hasher = self.hasher();
        io::copy(&mut BufReader::with_capacity(64 * 1024, reader), &mut hasher)?;
        Ok(hasher.finish_hex())
    }

    pub fn hex_of_file(self, path: impl AsRef<Path>) -> Result<String> {
        File::open(&path).and_then(|file| self.hex_of_reader(file)).map_err(|error| Error::io(&error, path))
    }
}

impl FromValue for Algorithm {
    fn from_value(value: Value) -> Result<Self> {
        Self::new(&Str::from_value(value)?)
    }
}

/// A digest under way. Writing to it never fails.
pub struct Hasher(Running);

enum Running {
    Md5(md5::Context),
    Sha1(sha::Sha1),
    Sha224(sha::Sha224),
    Sha256(sha::Sha256),
    Sha384(sha::Sha384),
    Sha512(sha::Sha512),
}

impl Hasher {
    pub fn update(&mut self, bytes: &[u8]) {
        match &mut self.0 {
            Running::Md5(state) => state.consume(bytes),
            Running::Sha1(state) => state.update(bytes),
            Running::Sha224(state) => state.update(bytes),
            Running::Sha256(state) => state.update(bytes),
            Running::Sha384(state) => state.update(bytes),
            Running::Sha512(state) => state.update(bytes),
        }
    }

    pub fn finish(self) -> Vec<u8> {
        match self.0 {
            Running::Md5(state) => state.finalize().to_vec(),
            Running::Sha1(state) => state.finish().to_vec(),
            Running::Sha224(state) => state.finish().to_vec(),
            Running::Sha256(state) => state.finish().to_vec(),
            Running::Sha384(state) => state.finish().to_vec(),
            Running::Sha512(state) => state.finish().to_vec(),
        }
    }

    pub fn finish_hex(self) -> String {
        hex::encode(self.finish())
    }
}

impl Write for Hasher {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.update(bytes);
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn digests_of_abc_are_the_published_ones() {
        let starts = ["90015098", "a9993e36", "23097d22", "ba7816bf", "cb00753f", "ddaf35a1"];
        for (algorithm, start) in Algorithm::ALL.into_iter().zip(starts) {
            let digest = algorithm.hex_of_reader(&b"abc"[..]).unwrap();
            assert!(digest.starts_with(start), "{algorithm:?}");
            assert_eq!(Algorithm::with_hex_length(digest.len()), Some(algorithm));
        }
    }
}
