//! Jobs on their way from the master to its minions.

use brine_config::Jid;
use brine_value::{Dict, Result, Str, Value, dict};

use super::{Blob, field, pack, refuse, unpack_small};
use crate::crypto::{PrivateKey, PublicKey, SecretKey, Signing};

/// A sealed job.
pub struct Publication {
    sealed: Blob,
    signature: Option<Blob>,
    signing: Signing,
}

impl Publication {
    /// The message for subscribers. `job` must hold its `serial`.
    pub fn seal(job: &Dict, key: &SecretKey, signer: Option<(&PrivateKey, Signing)>) -> Result<Vec<u8>> {
        let sealed = Blob::from(key.seal(&job.into(), None)?);
        let envelope = dict! { "enc" => "aes", "load" => &sealed };
        if let Some((master, signing)) = signer {
            envelope.insert("sig", Value::bytes(master.sign(&sealed, signing)?));
            envelope.insert("sig_algo", signing.name());
        }
        pack(envelope)
    }

    pub fn parse(bytes: &[u8]) -> Result<Self> {
        let envelope = unpack_small(bytes)?;
        if envelope.get_str("enc").as_deref() != Some("aes") {
            return refuse("a published job is not sealed");
        }
        Ok(Self {
            sealed: field(&envelope, "load")?,
            signature: field(&envelope, "sig")?,
            signing: field(&envelope, "sig_algo")?,
        })
    }

    pub fn is_signed_by(&self, master: &PublicKey) -> bool {
        self.signature
            .as_ref()
            .is_some_and(|signature| master.verifies(&self.sealed, signature, self.signing))
    }

    /// `None` if it was sealed under another key.
    pub fn open(&self, key: &SecretKey) -> Result<Option<PublishedJob>> {
        key.open(&self.sealed, None)?.map(|load| PublishedJob::from_load(load.to()?)).transpose()
    }
}

pub struct PublishedJob {
    pub jid: Jid,
    pub serial: Option<u64>,
    pub target: Value,
    pub target_type: Str,
    pub calls: Calls,
    /// All of the job but its serial.
    pub load: Dict,
}

pub struct Call {
    pub function: Str,
    /// As published: keyword arguments are a dict that holds `__kwarg__`.
    pub arguments: Vec<Value>,
}

pub enum Calls {
    One(Call),
    Compound(Vec<Call>),
}

impl PublishedJob {
    pub fn from_load(load: Dict) -> Result<Self> {
        let serial = field(&load, "serial")?;
        load.remove("serial");
        let arguments: Vec<Value> = field(&load, "arg")?;
        let calls = match field(&load, "fun")? {
            Value::List(functions) => {
                let mut arguments = arguments.into_iter();
                let call = |function: &Value| {
                    Ok(Call {
                        function: function.to()?,
                        arguments: arguments.next().unwrap_or_default().to()?,
                    })
                };
                Calls::Compound(functions.items().iter().map(call).collect::<Result<_>>()?)
            }
            _ => Calls::One(Call { function: field(&load, "fun")?, arguments }),
        };
        Ok(Self {
            jid: field(&load, "jid")?,
            serial,
            target: field(&load, "tgt")?,
            target_type: field::<Option<Str>>(&load, "tgt_type")?.unwrap_or_else(|| "glob".into()),
            calls,
            load,
        })
    }
}
