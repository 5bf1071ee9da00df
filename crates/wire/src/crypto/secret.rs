//! Shared keys, and sealing messages under them.

use std::fmt;

use base64::prelude::{BASE64_STANDARD, Engine};
use brine_value::{Error, FromValue, Result, Str, Value};
use openssl::error::ErrorStack;
use openssl::hash::MessageDigest;
use openssl::pkey::PKey;
use openssl::sign::Signer;
use openssl::symm::{self, Cipher};

use super::{attempt, random, same_secret, sha256_hex};
use crate::msgpack;

const AES_SIZE: usize = 24;
const KEY_SIZE: usize = AES_SIZE + MAC_SIZE;
const IV_SIZE: usize = 16;
const MAC_SIZE: usize = 32;
const PREFIX: &[u8] = b"pickle::";

/// A key string: the publish key, a session key, a one-time key or a token.
#[derive(Clone)]
pub struct SecretKey([u8; KEY_SIZE]);

impl SecretKey {
    pub fn generate() -> Result<Self> {
        random().map(Self)
    }

    /// From its base64 text.
    pub fn parse(text: &[u8]) -> Result<Self> {
        let bytes = BASE64_STANDARD.decode(text.trim_ascii()).ok().and_then(|bytes| bytes.try_into().ok());
        bytes.map(Self).ok_or_else(|| Error::value_error("a key string is not 56 bytes in base64"))
    }

    /// The base64 text, which is what gets wrapped, stored and compared.
    pub fn text(&self) -> String {
        BASE64_STANDARD.encode(self.0)
    }

    /// What a master proves to show that this publish key is its own.
    pub fn digest(&self) -> String {
        sha256_hex(self.text().as_bytes())
    }

    /// Packs, encrypts and authenticates. A reply carries its request's `nonce`.
    pub fn seal(&self, value: &Value, nonce: Option<&Nonce>) -> Result<Vec<u8>> {
        let plain = msgpack::pack_into(Self::preamble(nonce), value)?;
        let iv = random::<IV_SIZE>()?;
        attempt("seal a message", || {
            let encrypted = symm::encrypt(Cipher::aes_192_cbc(), &self.0[..AES_SIZE], Some(&iv), &plain)?;
            let mut sealed = Vec::with_capacity(IV_SIZE + encrypted.len() + MAC_SIZE);
            sealed.extend_from_slice(&iv);
            sealed.extend_from_slice(&encrypted);
            sealed.extend(self.mac(&sealed)?);
            Ok(sealed)
        })
    }

    /// `None` if the message was sealed under another key, or was changed on its way.
    pub fn open(&self, sealed: &[u8], nonce: Option<&Nonce>) -> Result<Option<Value>> {
        let Some((covered, mac)) = sealed.split_last_chunk::<MAC_SIZE>() else { return Ok(None) };
        let Some((iv, encrypted)) = covered.split_first_chunk::<IV_SIZE>() else { return Ok(None) };
        if !same_secret(mac, &attempt("check a message", || self.mac(covered))?) {
            return Ok(None);
        }
        let plain = attempt("open a message", || {
            symm::decrypt(Cipher::aes_192_cbc(), &self.0[..AES_SIZE], Some(iv), encrypted)
        })?;
        let packed = plain.strip_prefix(Self::preamble(nonce).as_slice());
        let packed = packed.ok_or_else(|| Error::value_error("Nonce verification error"))?;
        msgpack::unpack(packed).map(Some)
    }

    fn preamble(nonce: Option<&Nonce>) -> Vec<u8> {
        [PREFIX, nonce.map_or(&[], |nonce| nonce.0.as_bytes())].concat()
    }

    fn mac(&self, bytes: &[u8]) -> Result<Vec<u8>, ErrorStack> {
        let key = PKey::hmac(&self.0[AES_SIZE..])?;
        Signer::new(MessageDigest::sha256(), &key)?.sign_oneshot_to_vec(bytes)
    }
}

impl PartialEq for SecretKey {
    fn eq(&self, other: &Self) -> bool {
        same_secret(&self.0, &other.0)
    }
}

impl fmt::Debug for SecretKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("SecretKey")
    }
}

/// Binds a reply to its request.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Nonce(Str);

impl Nonce {
    const LENGTH: usize = 32;

    pub fn generate() -> Result<Self> {
        random::<{ Self::LENGTH / 2 }>().map(|bytes| Self(hex::encode(bytes).into()))
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl FromValue for Nonce {
    fn from_value(value: Value) -> Result<Self> {
        let text = value.to_str().filter(|text| text.len() == Self::LENGTH);
        text.map(Self).ok_or_else(|| value.expected("32 characters"))
    }
}

impl From<&Nonce> for Value {
    fn from(nonce: &Nonce) -> Self {
        Self::Str(nonce.0.clone())
    }
}
