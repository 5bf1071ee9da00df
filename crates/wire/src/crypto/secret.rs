//! Shared keys, and sealing messages under them.

use std::fmt;
use std::sync::LazyLock;

use base64::prelude::{BASE64_STANDARD, Engine};
use brine_value::{Error, FromValue, Result, Str, Value};
use openssl::cipher::{Cipher, CipherRef};
use openssl::cipher_ctx::CipherCtx;
use openssl::sha::Sha256;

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
            let mut sealed = Vec::with_capacity(plain.len() + 3 * IV_SIZE + MAC_SIZE);
            sealed.extend_from_slice(&iv);
            let mut context = CipherCtx::new()?;
            context.encrypt_init(Some(aes()), Some(&self.0[..AES_SIZE]), Some(&iv))?;
            context.cipher_update_vec(&plain, &mut sealed)?;
            context.cipher_final_vec(&mut sealed)?;
            sealed.extend(self.mac(&sealed));
            Ok(sealed)
        })
    }

    /// `None` if the message was sealed under another key, or was changed on its way.
    pub fn open(&self, sealed: &[u8], nonce: Option<&Nonce>) -> Result<Option<Value>> {
        let Some((covered, mac)) = sealed.split_last_chunk::<MAC_SIZE>() else { return Ok(None) };
        let Some((iv, encrypted)) = covered.split_first_chunk::<IV_SIZE>() else { return Ok(None) };
        if !same_secret(mac, &self.mac(covered)) {
            return Ok(None);
        }
        let plain = attempt("open a message", || {
            let mut plain = Vec::with_capacity(encrypted.len() + 2 * IV_SIZE);
            let mut context = CipherCtx::new()?;
            context.decrypt_init(Some(aes()), Some(&self.0[..AES_SIZE]), Some(iv))?;
            context.cipher_update_vec(encrypted, &mut plain)?;
            context.cipher_final_vec(&mut plain)?;
            Ok(plain)
        })?;
        let packed = plain.strip_prefix(Self::preamble(nonce).as_slice());
        let packed = packed.ok_or_else(|| Error::value_error("Nonce verification error"))?;
        msgpack::unpack(packed).map(Some)
    }

    fn preamble(nonce: Option<&Nonce>) -> Vec<u8> {
        [PREFIX, nonce.map_or(&[], |nonce| nonce.0.as_bytes())].concat()
    }

    /// HMAC-SHA256, as RFC 2104 has it. OpenSSL's own takes far longer to set up than a note takes to hash.
    fn mac(&self, bytes: &[u8]) -> [u8; MAC_SIZE] {
        let pass = |pad: u8, bytes: &[u8]| {
            let (mut block, mut hasher) = ([pad; 64], Sha256::new());
            block.iter_mut().zip(&self.0[AES_SIZE..]).for_each(|(byte, key)| *byte ^= key);
            hasher.update(&block);
            hasher.update(bytes);
            hasher.finish()
        };
        pass(0x5c, &pass(0x36, bytes))
    }
}

/// OpenSSL would otherwise look it up by name for each message.
fn aes() -> &'static CipherRef {
    static FETCHED: LazyLock<Option<Cipher>> =
        LazyLock::new(|| Cipher::fetch(None, "AES-192-CBC", None).ok());
    FETCHED.as_deref().unwrap_or(Cipher::aes_192_cbc())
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
