//! Digests, signatures and base64.

use std::path::PathBuf;

use base64::Engine;
use base64::engine::general_purpose::{GeneralPurpose, NO_PAD, STANDARD};
use brine_os::digest::{Algorithm, same_secret};
use brine_value::{Error, Result, Str, Value};
use openssl::hash::MessageDigest;
use openssl::pkey::PKey;
use openssl::sign::Signer;

use crate::Bytes;

filters! {
    "md5" => md5(),
    "sha1" => sha1(),
    "sha256" => sha256(),
    "sha512" => sha512(),
    "file_hashsum" => file_digest(; form = "sha256", chunk_size = 65536),
    "hmac" => is_signed(shared_secret, challenge_hmac),
    "hmac_compute" => signature(shared_secret),
    "base64_encode" => base64_encode(),
    "base64_decode" => base64_decode(),
    "uuid" => uuid(),
}

/// The namespace of Salt's name-based UUIDs, `91633ebf-1c86-5e33-935a-28061f4b480e`.
const UUID_NAMESPACE: u128 = 0x9163_3ebf_1c86_5e33_935a_2806_1f4b_480e;

fn md5(data: Bytes) -> Result<String> {
    Ok(Algorithm::Md5.hex(&data))
}

fn sha1(data: Bytes) -> Result<String> {
    Ok(Algorithm::Sha1.hex(&data))
}

fn sha256(data: Bytes) -> Result<String> {
    Ok(Algorithm::Sha256.hex(&data))
}

fn sha512(data: Bytes) -> Result<String> {
    Ok(Algorithm::Sha512.hex(&data))
}

/// The size of the reads cannot change the digest.
fn file_digest(path: PathBuf, algorithm: Algorithm, _chunk_size: u64) -> Result<String> {
    algorithm.hex_of_file(path)
}

/// By any of the names of Python's `hashlib` that have a fixed length.
fn openssl_digest(name: &str) -> Result<MessageDigest> {
    let own_name = match name {
        "blake2b" => "blake2b512".into(),
        "blake2s" => "blake2s256".into(),
        _ => name.replace('_', "-"),
    };
    let known =
        MessageDigest::from_name(&own_name).filter(|digest| digest.size() > 0 && !name.starts_with("shake"));
    known.ok_or_else(|| Error::value_error(format!("Invalid hash type: {name}")))
}

fn openssl_error(error: openssl::error::ErrorStack) -> Error {
    Error::execution(format!("the digest failed: {error}"))
}

/// The hex digest by the algorithm that `hashlib` calls `name`.
pub fn hex_digest(name: &str, data: &[u8]) -> Result<String> {
    match Algorithm::new(name) {
        Ok(algorithm) => Ok(algorithm.hex(data)),
        Err(_) => openssl::hash::hash(openssl_digest(name)?, data).map(hex::encode).map_err(openssl_error),
    }
}

pub fn hmac(algorithm: &str, key: &[u8], message: &[u8]) -> Result<Vec<u8>> {
    // OpenSSL refuses an empty key. Keys are padded with zeros, so one zero is the same key.
    let key = PKey::hmac(if key.is_empty() { &[0] } else { key }).map_err(openssl_error)?;
    Signer::new(openssl_digest(algorithm)?, &key)
        .and_then(|mut signer| signer.sign_oneshot_to_vec(message))
        .map_err(openssl_error)
}

/// Whether `challenge` is the HMAC-SHA256 of `message`, in base64.
pub fn is_signed(message: Bytes, secret: Bytes, challenge: Bytes) -> Result<bool> {
    Ok(same_secret(to_base64(&hmac("sha256", &secret, &message)?).as_bytes(), &challenge))
}

/// The HMAC-SHA256 of `message`, in hex.
pub fn signature(message: Bytes, secret: Bytes) -> Result<String> {
    hmac("sha256", &secret, &message).map(hex::encode)
}

pub fn to_base64(data: &[u8]) -> String {
    STANDARD.encode(data)
}

/// Reads base64 as Python does: it skips what is not of the alphabet, and stops at full padding.
pub fn from_base64(text: &[u8]) -> Result<Vec<u8>> {
    const LENIENT: GeneralPurpose =
        GeneralPurpose::new(&base64::alphabet::STANDARD, NO_PAD.with_decode_allow_trailing_bits(true));
    let (mut digits, mut padding) = (Vec::with_capacity(text.len()), 0);
    for byte in text {
        match byte {
            b'=' if digits.len() % 4 >= 2 => padding += 1,
            b'+' | b'/' | b'0'..=b'9' | b'A'..=b'Z' | b'a'..=b'z' => {
                digits.push(*byte);
                padding = 0;
            }
            _ => {}
        }
        if digits.len() % 4 + padding == 4 {
            break;
        }
    }
    match (digits.len() + padding) % 4 {
        0 => LENIENT.decode(digits).map_err(|error| Error::value_error(error.to_string())),
        1 => Err(Error::value_error(format!(
            "Invalid base64-encoded string: number of data characters ({}) cannot be 1 more than a multiple of 4",
            digits.len()
        ))),
        _ => Err(Error::value_error("Incorrect padding")),
    }
}

fn base64_encode(data: Bytes) -> Result<String> {
    Ok(to_base64(&data))
}

fn base64_decode(text: Bytes) -> Result<Value> {
    Ok(Value::text_or_bytes(&from_base64(&text)?))
}

/// A version 5 UUID.
fn uuid(name: Bytes) -> Result<Str> {
    let mut digest = Algorithm::Sha1.digest(&[&UUID_NAMESPACE.to_be_bytes(), &*name].concat());
    digest[6] = digest[6] & 0x0f | 0x50;
    digest[8] = digest[8] & 0x3f | 0x80;
    Ok([0..4, 4..6, 6..8, 8..10, 10..16].map(|part| hex::encode(&digest[part])).join("-").into())
}
