//! The reply to `_pillar`: signed by the master, and sealed under a key for this reply alone.

use brine_value::{Dict, Result, Value, dict};

use super::{Blob, field, pack, refuse};
use crate::crypto::{Algorithms, Nonce, PrivateKey, PublicKey, SecretKey};
use crate::msgpack;

pub fn seal(
    pillar: &Dict,
    nonce: &Nonce,
    minion: &PublicKey,
    master: &PrivateKey,
    algorithms: Algorithms,
) -> Result<Vec<u8>> {
    let key = SecretKey::generate()?;
    let wrapped = Blob::from(minion.wrap(key.text().as_bytes(), algorithms.wrapping)?);
    let data = pack(dict! { "key" => &wrapped, "pillar" => pillar, "nonce" => nonce })?;
    let signature = master.sign(&data, algorithms.signing)?;
    let signed = dict! { "data" => Value::bytes(data), "sig" => Value::bytes(signature) };
    pack(dict! { "key" => &wrapped, "pillar" => Value::bytes(key.seal(&signed.into(), None)?) })
}

/// `None` if the master did not take the request's key, so that it is time to sign in again.
pub fn open(
    bytes: &[u8],
    nonce: &Nonce,
    minion: &PrivateKey,
    master: &PublicKey,
    algorithms: Algorithms,
) -> Result<Option<Dict>> {
    let reply = msgpack::unpack_small(bytes)?;
    let Some(reply) = reply.as_dict().filter(|reply| reply.contains("key")) else { return Ok(None) };
    let wrapped: Blob = field(reply, "key")?;
    let key = minion.unwrap_key(&wrapped, algorithms.wrapping)?;
    let Some(Value::Dict(signed)) = key.open(&field::<Blob>(reply, "pillar")?, None)? else {
        return refuse("Pillar payload could not be opened.");
    };
    let data: Blob = field(&signed, "data")?;
    if !master.verifies(&data, &field::<Blob>(&signed, "sig")?, algorithms.signing) {
        return refuse("Pillar payload signature failed to validate.");
    }
    let data: Dict = msgpack::unpack(&data)?.to()?;
    if field::<Blob>(&data, "key")? != wrapped {
        return refuse("Key verification failed.");
    }
    if field::<Nonce>(&data, "nonce")? != *nonce {
        return refuse("Pillar nonce verification failed.");
    }
    field(&data, "pillar").map(Some).map_err(|error| error.context("the master could not compile pillar"))
}
