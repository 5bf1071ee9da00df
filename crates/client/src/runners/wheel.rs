//! The wheel functions: `key.*` and `minions.connected`.

use std::path::PathBuf;

use brine_config::{MinionId, opt};
use brine_macros::runner;
use brine_store::KeyState::{self, Accepted, Denied, Pending, Rejected};
use brine_store::Keys;
use brine_value::{Dict, Error, FromValue, List, Result, Value, dict};
use brine_wire::crypto::{KeyPair, PrivateKey, fingerprint};

use super::Master;
use crate::Publisher;
use crate::keys::{self, Decision, Signature};

/// The master takes no larger key.
const KEY_BITS: std::ops::RangeInclusive<u32> = 2048..=8192;

/// Globs, in a list or with commas between them.
struct Globs(String);

impl FromValue for Globs {
    fn from_value(value: Value) -> Result<Self> {
        Ok(Self(value.to::<Vec<String>>()?.join(",")))
    }
}

/// The keys that a decision is about.
enum Chosen {
    Matching(Globs),
    /// `{state: [id]}`, as the listing functions return it.
    Listed(Dict),
}

impl Chosen {
    fn includes(&self, state: KeyState, id: &MinionId) -> bool {
        match self {
            Self::Matching(Globs(globs)) => keys::is_named(id, globs),
            Self::Listed(groups) => {
                let ids = groups.get(state.folder()).and_then(|ids| ids.to::<Vec<String>>().ok());
                ids.is_some_and(|ids| ids.iter().any(|listed| listed == id.as_str()))
            }
        }
    }

    /// `{state: [id]}` of where they are now.
    fn locate(&self, master: &Master) -> Result<Dict> {
        let (keys, groups) = (Keys::new(&master.options), Dict::new());
        for state in KeyState::ALL {
            let mut ids = keys.list(state)?;
            ids.retain(|id| KeyState::ALL.iter().any(|former| self.includes(*former, id)));
            groups.update(&(!ids.is_empty()).then(|| (state.folder(), ids)).into_iter().collect());
        }
        Ok(groups)
    }

    /// Applies to the keys in each state that is paired with `true`.
    fn decide(&self, master: &Master, decision: Decision, open: &[(KeyState, bool)]) -> Result<Dict> {
        let mut chosen = Vec::new();
        for &(state, _) in open.iter().filter(|(_, is_open)| *is_open) {
            chosen.extend(keys::select(&master.options, &[state], |id| self.includes(state, id))?);
        }
        if !chosen.is_empty() {
            keys::decide(&master.options, decision, &chosen, false)?.into_iter().collect::<Result<()>>()?;
        }
        self.locate(master)
    }
}

/// Lists the keys in one state: `accepted`, `pre` or `unaccepted`, `rejected`, `denied`, or `all`.
#[runner("wheel.key.list", example = "accepted")]
fn list(master: &Master, r#match: String) -> Result<Dict> {
    let states = [("acc", Accepted), ("pre", Pending), ("un", Pending), ("rej", Rejected), ("den", Denied)];
    match states.into_iter().find(|(start, _)| r#match.starts_with(start)) {
        Some((_, state)) => Ok(dict! { state.folder() => Keys::new(&master.options).list(state)? }),
        None if r#match.starts_with("all") => list_all(master),
        None => Ok(Dict::new()),
    }
}

/// Lists the keys in every state, and the master's own under `local`.
#[runner("wheel.key.list_all")]
fn list_all(master: &Master) -> Result<Dict> {
    let (keys, groups) = (Keys::new(&master.options), Dict::new());
    for state in [Pending, Rejected, Accepted, Denied] {
        groups.insert(state.folder(), keys.list(state)?);
    }
    groups.insert("local", keys::own_files(&master.options));
    Ok(groups)
}

/// Lists the keys that match, by state.
#[runner("wheel.key.glob_match", "wheel.key.name_match", example = "'web*'")]
fn glob_match(master: &Master, r#match: Globs) -> Result<Dict> {
    Chosen::Matching(r#match).locate(master)
}

/// Accepts the pending keys that match, and lists where all that match are now.
#[runner("wheel.key.accept", example = "'web*'")]
fn accept(
    master: &Master,
    r#match: Globs,
    #[default(false)] include_rejected: bool,
    #[default(false)] include_denied: bool,
) -> Result<Dict> {
    let open = [(Pending, true), (Rejected, include_rejected), (Denied, include_denied)];
    Chosen::Matching(r#match).decide(master, Decision::Accept, &open)
}

/// As `key.accept`, for the keys in a dict such as `{minions_pre: [web1]}`.
#[runner("wheel.key.accept_dict")]
fn accept_dict(
    master: &Master,
    r#match: Dict,
    #[default(false)] include_rejected: bool,
    #[default(false)] include_denied: bool,
) -> Result<Dict> {
    let open = [(Pending, true), (Rejected, include_rejected), (Denied, include_denied)];
    Chosen::Listed(r#match).decide(master, Decision::Accept, &open)
}

/// Rejects the pending keys that match, and lists where all that match are now.
#[runner("wheel.key.reject", example = "'web*'")]
fn reject(
    master: &Master,
    r#match: Globs,
    #[default(false)] include_accepted: bool,
    #[default(false)] include_denied: bool,
) -> Result<Dict> {
    let open = [(Pending, true), (Accepted, include_accepted), (Denied, include_denied)];
    Chosen::Matching(r#match).decide(master, Decision::Reject, &open)
}

/// As `key.reject`, for the keys in a dict such as `{minions_pre: [web1]}`.
#[runner("wheel.key.reject_dict")]
fn reject_dict(
    master: &Master,
    r#match: Dict,
    #[default(false)] include_accepted: bool,
    #[default(false)] include_denied: bool,
) -> Result<Dict> {
    let open = [(Pending, true), (Accepted, include_accepted), (Denied, include_denied)];
    Chosen::Listed(r#match).decide(master, Decision::Reject, &open)
}

/// Deletes the keys that match, in every state.
#[runner("wheel.key.delete", example = "'web*'")]
fn delete(master: &Master, r#match: Globs) -> Result<Dict> {
    Chosen::Matching(r#match).decide(master, Decision::Delete, &KeyState::ALL.map(|state| (state, true)))
}

/// Deletes the keys in a dict such as `{minions: [web1]}`.
#[runner("wheel.key.delete_dict")]
fn delete_dict(master: &Master, r#match: Dict) -> Result<Dict> {
    Chosen::Listed(r#match).decide(master, Decision::Delete, &KeyState::ALL.map(|state| (state, true)))
}

/// Returns the public keys that match, by state.
#[runner("wheel.key.print", "wheel.key.key_str", example = "web1")]
fn print(master: &Master, r#match: Globs) -> Result<Dict> {
    keys::details(&master.options, &r#match.0, |pem| Ok(pem.into()))
}

/// Returns the master's public key.
#[runner("wheel.key.master_key_str")]
fn master_key_str(master: &Master) -> Result<Dict> {
    let path = master.options.get(opt::PKI_DIR).join("master.pub");
    let pem = std::fs::read_to_string(&path).map_err(|error| Error::io(&error, &path))?;
    Ok(dict! { "local" => dict! { "master.pub" => pem } })
}

/// Returns the fingerprints of the keys that match, by state.
#[runner("wheel.key.finger", example = "web1")]
fn finger(master: &Master, r#match: Globs, hash_type: Option<String>) -> Result<Dict> {
    let hash_type = hash_type.unwrap_or_else(|| master.options.get(opt::HASH_TYPE));
    keys::fingerprints(&master.options, &r#match.0, &hash_type)
}

/// Returns the fingerprint of the master's public key.
#[runner("wheel.key.finger_master")]
fn finger_master(master: &Master, hash_type: Option<String>) -> Result<Dict> {
    Ok(dict! { "local" => finger(master, Globs("master.pub".into()), hash_type)?.get("local") })
}

fn bits(keysize: u32) -> Result<u32> {
    let refusal =
        || Error::invocation(format!("keysize must be from {} to {}", KEY_BITS.start(), KEY_BITS.end()));
    KEY_BITS.contains(&keysize).then_some(keysize).ok_or_else(refusal)
}

/// Returns a new key pair as `priv` and `pub`, and stores nothing.
#[runner("wheel.key.gen")]
fn generate(_id_: Option<String>, #[default(2048)] keysize: u32) -> Result<Dict> {
    let key = PrivateKey::generate(bits(keysize)?)?;
    Ok(dict! { "priv" => Value::text_or_bytes(&key.to_pem(None)?), "pub" => key.public_pem()? })
}

/// Returns a new key pair, and accepts it for a minion. If that has a key, it returns `{}`, unless `force`.
#[runner("wheel.key.gen_accept", example = "web1")]
fn gen_accept(
    master: &Master,
    id_: MinionId,
    #[default(2048)] keysize: u32,
    #[default(false)] force: bool,
) -> Result<Dict> {
    let keys = Keys::new(&master.options);
    let former = keys.find(&id_)?;
    if former.is_some() && !force {
        return Ok(Dict::new());
    }
    let pair = generate(None, keysize)?;
    keys.create_folders()?;
    keys.write(Accepted, &id_, &pair.get_str("pub").unwrap_or_default())?;
    // Whoever holds the key that was replaced must not read later jobs.
    former.map(|_| keys.finish_removal(true)).transpose().map(|_| pair)
}

/// Makes the pair `keyname` in `keydir` unless it exists, and returns its fingerprint. The files
/// belong to the master's user.
#[runner("wheel.key.gen_keys", example = "keydir=/root/keys keyname=web1")]
fn gen_keys(
    master: &Master,
    keydir: Option<PathBuf>,
    #[default("minion")] keyname: MinionId,
    #[default(2048)] keysize: u32,
) -> Result<String> {
    let folder = keydir.unwrap_or_else(|| master.options.get(opt::PKI_DIR));
    fingerprint(&KeyPair::load_or_generate(&folder, &keyname, bits(keysize)?, None)?.public_pem, "sha256")
}

/// Signs the master's public key, as `salt-key --gen-signature` does.
#[runner("wheel.key.gen_signature")]
fn gen_signature(
    master: &Master,
    #[name("priv")] private: Option<PathBuf>,
    #[name("pub")] public: Option<PathBuf>,
    signature_path: Option<PathBuf>,
    #[default(false)] auto_create: bool,
    #[default(2048)] keysize: u32,
) -> Result<bool> {
    let signature =
        Signature { private, public, folder: signature_path, auto_create, keysize: bits(keysize)? };
    signature.write(&master.options).map(|()| true)
}

/// Lists the minions that are connected to the master.
#[runner("wheel.minions.connected")]
fn connected(master: &Master) -> Result<List> {
    Ok(Publisher::new(&master.options).presence()?.keys().into())
}
