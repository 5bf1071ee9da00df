//! Salt's cryptography, on OpenSSL.

mod algorithm;
mod files;
mod rsa;
mod secret;

pub use algorithm::{Algorithms, Signing, Wrapping};
pub use brine_os::digest::same_secret;
use brine_value::{Error, Result};
pub use files::KeyPair;
use openssl::error::ErrorStack;
pub use rsa::{KEY_BITS, PrivateKey, PublicKey, clean_pem, fingerprint};
pub use secret::{Nonce, SecretKey};

/// Lower-case hex of the SHA-256 of `bytes`.
pub fn sha256_hex(bytes: &[u8]) -> String {
    // Unlike the one-call form, this loads no provider, which would cost a command a millisecond.
    let mut hasher = openssl::sha::Sha256::new();
    hasher.update(bytes);
    hex::encode(hasher.finish())
}

/// The `zmq_filtering` topic of a minion.
pub fn topic_of(id: &str) -> String {
    hex::encode(openssl::sha::sha1(id.as_bytes()))
}

fn random<const N: usize>() -> Result<[u8; N]> {
    let mut bytes = [0; N];
    attempt("get random bytes", || openssl::rand::rand_bytes(&mut bytes))?;
    Ok(bytes)
}

/// Runs OpenSSL calls, and words their failure as `cannot {what}: {reason}`.
fn attempt<T>(what: &str, calls: impl FnOnce() -> Result<T, ErrorStack>) -> Result<T> {
    calls().map_err(|stack| {
        let reason = stack.errors().first().and_then(|error| error.reason());
        Error::execution(format!("cannot {what}: {}", reason.unwrap_or("OpenSSL gave no reason")))
    })
}
