//! The envelope of a request to the master, and the reply to a sealed one.

use brine_config::MinionId;
use brine_value::{Dict, Result, Str, Value, dict};

use super::{BRINE, Blob, field, insert_some, pack, refuse, unpack_small};
use crate::crypto::{Algorithms, Nonce, PrivateKey, SecretKey};
use crate::msgpack;

/// The version of Salt's protocol that Brine speaks.
pub const VERSION: i64 = 3;
/// What a minion proves in the `tok` of each sealed request.
pub const TOK: &[u8] = b"salt";

/// A request as the master gets it.
pub enum Request {
    Clear { load: Dict, version: i64 },
    Sealed(SealedRequest),
}

pub struct SealedRequest {
    pub version: i64,
    /// Whose session key is said to seal it. Versions before 3 name nobody.
    pub id: Option<MinionId>,
    pub algorithms: Algorithms,
    pub is_from_brine: bool,
    sealed: Blob,
}

impl Request {
    pub fn parse(bytes: &[u8]) -> Result<Self> {
        let envelope = unpack_small(bytes)?;
        let version = field::<Option<i64>>(&envelope, "version")?.unwrap_or(0);
        match &*field::<Str>(&envelope, "enc")? {
            "clear" => Ok(Self::Clear { load: field(&envelope, "load")?, version }),
            "aes" => Ok(Self::Sealed(SealedRequest {
                version,
                id: field(&envelope, "id")?,
                algorithms: Algorithms {
                    wrapping: field(&envelope, "enc_algo")?,
                    signing: field(&envelope, "sig_algo")?,
                },
                is_from_brine: envelope.contains(BRINE),
                sealed: field(&envelope, "load")?,
            })),
            _ => refuse("field 'enc' is neither 'clear' nor 'aes'"),
        }
    }
}

impl SealedRequest {
    /// The load, `nonce`, `tok` and `ts` still in it. `None` if `key` did not seal it.
    pub fn open(&self, key: &SecretKey) -> Result<Option<Dict>> {
        key.open(&self.sealed, None)?.map(|load| load.to()).transpose()
    }
}

/// A request that needs no session: a sign-in, or a local client's command.
pub fn clear_request(load: &Dict) -> Result<Vec<u8>> {
    pack(dict! { "enc" => "clear", "load" => load, "version" => VERSION })
}

/// The reply that makes a minion sign in again.
pub fn bad_load() -> Vec<u8> {
    b"\xa8bad load".to_vec()
}

/// The reply to a sealed request.
pub fn seal_reply(reply: &Value, key: &SecretKey, nonce: Option<&Nonce>) -> Result<Vec<u8>> {
    msgpack::pack(&Value::bytes(key.seal(reply, nonce)?))
}

/// `None` if the master no longer knows `key`, so that it is time to sign in again.
pub fn open_reply(bytes: &[u8], key: &SecretKey, nonce: &Nonce) -> Result<Option<Value>> {
    match msgpack::unpack_small(bytes)?.as_bytes() {
        Some(sealed) => key.open(sealed, Some(nonce)),
        None => Ok(None),
    }
}

/// A minion as its sealed requests show it.
pub struct Sender {
    id: MinionId,
    algorithms: Algorithms,
    tok: Blob,
    /// For `minion_sign_messages`.
    signer: Option<PrivateKey>,
    pub is_with_brine: bool,
}

impl Sender {
    pub fn new(id: MinionId, key: &PrivateKey, algorithms: Algorithms, sign_messages: bool) -> Result<Self> {
        Ok(Self {
            id,
            algorithms,
            tok: key.prove(TOK)?.into(),
            signer: sign_messages.then(|| key.clone()),
            is_with_brine: false,
        })
    }

    /// Another minion with the same key pair.
    pub fn under(&self, id: MinionId) -> Self {
        Self { id, tok: self.tok.clone(), signer: self.signer.clone(), ..*self }
    }

    /// A request that holds `load`, and the nonce that its reply must have.
    pub fn seal(&self, load: &Dict, key: &SecretKey) -> Result<(Vec<u8>, Nonce)> {
        let (load, nonce) = (load.shallow_copy(), Nonce::generate()?);
        load.insert("id", &self.id);
        load.insert("ts", jiff::Timestamp::now().as_second());
        if let Some(signer) = &self.signer {
            // The master checks it against the load as it has read it, and packed it again.
            let signed = msgpack::pack(&msgpack::unpack(&pack(load.clone())?)?)?;
            load.insert("sig", Value::bytes(signer.sign(&signed, self.algorithms.signing)?));
        }
        load.insert("nonce", &nonce);
        load.insert("tok", &self.tok);
        let envelope = dict! {
            "enc" => "aes",
            "load" => Value::bytes(key.seal(&load.into(), None)?),
            "version" => VERSION,
            "id" => &self.id,
            "enc_algo" => self.algorithms.wrapping.name(),
            "sig_algo" => self.algorithms.signing.name(),
        };
        insert_some(&envelope, BRINE, self.is_with_brine.then_some(true));
        Ok((pack(envelope)?, nonce))
    }
}
