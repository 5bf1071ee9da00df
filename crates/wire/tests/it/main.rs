mod crypto;
mod event;
mod line;
mod message;
mod zmtp;

use brine_wire::crypto::{PrivateKey, PublicKey, SecretKey};

/// A throw-away pair that Salt made for these tests.
const PRIVATE_PEM: &str = include_str!("recorded/test-only.pem");
const PUBLIC_PEM: &str = include_str!("recorded/test-only.pub");

/// Bytes that Salt 3008.4 or its libzmq made, with that pair and `key_string`.
fn recorded(name: &str) -> Vec<u8> {
    let mut lines = include_str!("recorded/vectors.txt").lines();
    hex::decode(lines.find_map(|line| line.strip_prefix(name)?.strip_prefix(' ')).unwrap()).unwrap()
}

fn keys() -> (PrivateKey, PublicKey, SecretKey) {
    let private = PrivateKey::from_pem(PRIVATE_PEM.as_bytes(), None).unwrap();
    (private, PublicKey::from_pem(PUBLIC_PEM).unwrap(), SecretKey::parse(&recorded("key_string")).unwrap())
}

/// `bytes` with a few changed, and sometimes cut short.
fn damaged(rng: &mut fastrand::Rng, bytes: &[u8]) -> Vec<u8> {
    let mut bytes = bytes.to_vec();
    for _ in 0..rng.u8(1..4) {
        let at = rng.usize(..bytes.len());
        bytes[at] ^= rng.u8(1..);
    }
    bytes.truncate(rng.usize(..bytes.len() * 5));
    bytes
}
