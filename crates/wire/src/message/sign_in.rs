//! `_auth` and its reply.

use brine_config::MinionId;
use brine_value::{Dict, Error, Result, Str, Value, dict};

use super::{BRINE, Blob, clear_request, field, insert_some, pack, refuse, unpack_small};
use crate::crypto::{Algorithms, Nonce, PrivateKey, PublicKey, Signing, Wrapping};
use crate::msgpack;

pub struct SignIn {
    pub id: MinionId,
    pub nonce: Nonce,
    pub algorithms: Algorithms,
    /// The minion's public key as it sent it.
    pub public_pem: Str,
    /// A secret wrapped for the master, which shows its key by wrapping it back.
    pub token: Option<Blob>,
    pub autosign_grains: Option<Dict>,
    pub is_from_brine: bool,
}

impl SignIn {
    pub fn from_load(load: &Dict) -> Result<Self> {
        Ok(Self {
            id: field(load, "id")?,
            nonce: field(load, "nonce")?,
            algorithms: Algorithms { wrapping: field(load, "enc_algo")?, signing: field(load, "sig_algo")? },
            public_pem: field(load, "pub")?,
            token: field(load, "token")?,
            autosign_grains: field(load, "autosign_grains")?,
            is_from_brine: load.contains(BRINE),
        })
    }

    pub fn to_request(&self) -> Result<Vec<u8>> {
        let load = dict! {
            "cmd" => "_auth",
            "id" => &self.id,
            "nonce" => &self.nonce,
            "enc_algo" => self.algorithms.wrapping.name(),
            "sig_algo" => self.algorithms.signing.name(),
            "pub" => &self.public_pem,
        };
        insert_some(&load, "token", self.token.as_ref());
        insert_some(&load, "autosign_grains", self.autosign_grains.as_ref());
        self.mark(&load);
        clear_request(&load)
    }

    fn mark(&self, load: &Dict) {
        insert_some(load, BRINE, self.is_from_brine.then(|| dict! { "v" => 1 }));
    }

    /// The master's signed answer.
    pub fn reply(&self, verdict: &Verdict, master: &PrivateKey) -> Result<Vec<u8>> {
        let load = match verdict {
            Verdict::Pending => dict! { "ret" => true },
            Verdict::Rejected => dict! { "ret" => false },
            Verdict::Full => dict! { "ret" => "full" },
            Verdict::Accepted(grant) => grant.to_load(),
        };
        load.insert("nonce", &self.nonce);
        self.mark(&load);
        let signed = pack(load)?;
        let signature = master.sign(&signed, self.algorithms.signing)?;
        pack(dict! { "enc" => "clear", "load" => Value::bytes(signed), "sig" => Value::bytes(signature) })
    }
}

/// The unsigned answer to an `_auth` load that names an unknown algorithm, if it does.
pub fn bad_algorithm(load: &Dict) -> Option<Vec<u8>> {
    let problem = match (field::<Wrapping>(load, "enc_algo"), field::<Signing>(load, "sig_algo")) {
        (Err(_), _) => "bad enc algo",
        (_, Err(_)) => "bad sig algo",
        _ => return None,
    };
    pack(dict! { "enc" => "clear", "load" => dict! { "ret" => problem } }).ok()
}

pub enum Verdict {
    Pending,
    /// The key is rejected, or differs from the one that the master has.
    Rejected,
    /// The master has `max_minions` already.
    Full,
    Accepted(Grant),
}

/// What an accepted minion is given. The keys and the token are wrapped for it.
pub struct Grant {
    pub master_pem: Str,
    pub publish_port: u16,
    pub publish_key: Blob,
    /// The master's [`PrivateKey::prove`] of the publish key's [`digest`](crate::crypto::SecretKey::digest).
    pub proof: Blob,
    /// A version 2 master gives none.
    pub session_key: Option<Blob>,
    pub token: Option<Blob>,
    /// Base64 of the signing key's signature over `master_pem`, with `master_sign_pubkey`.
    pub pem_signature: Option<Str>,
}

impl Grant {
    fn to_load(&self) -> Dict {
        let load = dict! {
            "enc" => "pub",
            "pub_key" => &self.master_pem,
            "publish_port" => self.publish_port,
            "aes" => &self.publish_key,
            "sig" => &self.proof,
        };
        insert_some(&load, "session", self.session_key.as_ref());
        insert_some(&load, "token", self.token.as_ref());
        insert_some(&load, "pub_sig", self.pem_signature.as_ref());
        load
    }

    fn from_load(load: &Dict) -> Result<Self> {
        Ok(Self {
            master_pem: field(load, "pub_key")?,
            publish_port: field(load, "publish_port")?,
            publish_key: field(load, "aes")?,
            proof: field(load, "sig")?,
            session_key: field(load, "session")?,
            token: field(load, "token")?,
            pem_signature: field(load, "pub_sig")?,
        })
    }
}

/// A master's answer as the minion gets it. Nothing in it counts until [`SignInReply::is_signed_by`].
pub struct SignInReply {
    pub verdict: Verdict,
    pub is_from_brine: bool,
    signed: Blob,
    signature: Blob,
    signing: Signing,
}

impl SignInReply {
    /// Reads the answer to `request`, and checks its nonce.
    pub fn parse(bytes: &[u8], request: &SignIn) -> Result<Self> {
        let envelope = msgpack::unpack_small(bytes)?;
        let problem = envelope.get("load").and_then(|load| load.get("ret")).unwrap_or(envelope.clone());
        if let Some(problem) = problem.as_str() {
            let shown = &problem[..problem.floor_char_boundary(100)];
            return Err(Error::value_error(format!("the master answered {shown:?}")));
        }
        let envelope: Dict = envelope.to()?;
        let signed: Blob = field(&envelope, "load")?;
        let load = unpack_small(&signed)?;
        if field::<Nonce>(&load, "nonce")? != request.nonce {
            return refuse("The payload nonce did not validate.");
        }
        let verdict = match load.get("ret") {
            None => Verdict::Accepted(Grant::from_load(&load)?),
            Some(answer) if answer.as_str() == Some("full") => Verdict::Full,
            Some(answer) if answer.is_truthy() => Verdict::Pending,
            Some(_) => Verdict::Rejected,
        };
        Ok(Self {
            verdict,
            is_from_brine: load.contains(BRINE),
            signed,
            signature: field(&envelope, "sig")?,
            signing: request.algorithms.signing,
        })
    }

    pub fn is_signed_by(&self, master: &PublicKey) -> bool {
        master.verifies(&self.signed, &self.signature, self.signing)
    }
}
