//! Deciding on minions' keys.

use std::fs;
use std::path::{Path, PathBuf};

use base64::prelude::{BASE64_STANDARD, Engine};
use brine_config::{MinionId, Options, opt};
use brine_store::{KeyState, Keys};
use brine_text::fnmatch;
use brine_value::{Dict, Error, Result, dict};
use brine_wire::crypto::{KeyPair, PrivateKey, PublicKey, clean_pem, fingerprint};

use crate::bus::fire;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Decision {
    Accept,
    Reject,
    Delete,
}

/// A key as it was when it was listed.
pub struct Listed {
    pub state: KeyState,
    pub id: MinionId,
    pub pem: String,
}

/// Whether a name matches any of some globs, separated by commas.
pub fn is_named(name: &str, globs: &str) -> bool {
    globs.split(',').any(|glob| fnmatch::matches(name, glob))
}

/// The keys in `states` whose ids are wanted.
pub fn select(
    options: &Options,
    states: &[KeyState],
    wanted: impl Fn(&MinionId) -> bool,
) -> Result<Vec<Listed>> {
    let (keys, mut found) = (Keys::new(options), Vec::new());
    for &state in states {
        for id in keys.list(state)?.into_iter().filter(&wanted) {
            found.extend(keys.read(state, &id)?.map(|pem| Listed { state, id, pem }));
        }
    }
    Ok(found)
}

/// `{state: {id: detail}}` of the keys that some globs name.
pub fn details(options: &Options, globs: &str, detail: impl Fn(&str) -> Result<String>) -> Result<Dict> {
    let groups = Dict::new();
    for Listed { state, id, pem } in select(options, &KeyState::ALL, |id| is_named(id, globs))? {
        let group = groups.get_dict(state.folder()).unwrap_or_default();
        group.insert(id, detail(&pem)?);
        groups.insert(state.folder(), group);
    }
    Ok(groups)
}

/// The names of the master's own key files, sorted.
pub fn own_files(options: &Options) -> Vec<String> {
    let files = fs::read_dir(options.get(opt::PKI_DIR)).into_iter().flatten().flatten();
    let mut names: Vec<_> = files.filter_map(|file| file.file_name().into_string().ok()).collect();
    names.retain(|name| name.ends_with(".pub") || name.ends_with(".pem"));
    names.sort();
    names
}

/// As [`details`], with the master's own keys under `local`.
pub fn fingerprints(options: &Options, globs: &str, hash_type: &str) -> Result<Dict> {
    let (groups, own) = (details(options, globs, |pem| fingerprint(pem, hash_type))?, Dict::new());
    for name in own_files(options).into_iter().filter(|name| is_named(name, globs)) {
        let path = options.get(opt::PKI_DIR).join(&name);
        let pem = fs::read_to_string(&path).map_err(|error| Error::io(&error, &path))?;
        own.insert(name, fingerprint(&pem, hash_type)?);
    }
    if !own.is_empty() {
        groups.insert("local", own);
    }
    Ok(groups)
}

/// Carries a decision out, and says how it went for each key. A key that has changed since it was
/// listed is left alone: it is not the one that the operator agreed to.
pub fn decide(
    options: &Options,
    decision: Decision,
    chosen: &[Listed],
    preserve_data: bool,
) -> Result<Vec<Result<()>>> {
    let keys = Keys::new(options);
    let outcomes = chosen.iter().map(|key| decide_one(options, &keys, decision, key)).collect();
    if decision != Decision::Accept {
        keys.finish_removal(preserve_data)?;
    }
    Ok(outcomes)
}

fn decide_one(
    options: &Options,
    keys: &Keys,
    decision: Decision,
    Listed { state, id, pem }: &Listed,
) -> Result<()> {
    if keys.read(*state, id)?.as_ref() != Some(pem) {
        return Err(Error::execution(format!("The key for {id} changed meanwhile, and was left alone.")));
    }
    let event = dict! { "result" => true, "id" => id };
    let (act, to) = match decision {
        Decision::Accept => ("accepted", Some(KeyState::Accepted)),
        Decision::Reject => ("rejected", Some(KeyState::Rejected)),
        Decision::Delete => ("delete", None),
    };
    if decision == Decision::Accept {
        PublicKey::from_pem(pem)
            .map_err(|error| error.context(format!("Unable to accept invalid key for {id}")))?;
    }
    match to {
        Some(to) => keys.transfer(id, *state, to).map(|_| drop(event.insert("pub", pem)))?,
        None => keys.delete(*state, id).map(drop)?,
    }
    event.insert("act", act);
    fire(options, "salt/key", &event);
    Ok(())
}

/// A signature of the master's public key. What is not given is in `pki_dir`.
pub struct Signature {
    pub private: Option<PathBuf>,
    pub public: Option<PathBuf>,
    pub folder: Option<PathBuf>,
    /// Makes a signing pair of `keysize` bits if there is none.
    pub auto_create: bool,
    pub keysize: u32,
}

impl Signature {
    pub fn write(&self, options: &Options) -> Result<()> {
        let read = |path: &Path| fs::read(path).map_err(|error| Error::io(&error, path));
        let (pki_dir, name) = (options.get(opt::PKI_DIR), options.get(opt::MASTER_SIGN_KEY_NAME));
        let passphrase = options.get(opt::SIGNING_KEY_PASS);
        let public = read(self.public.as_ref().unwrap_or(&pki_dir.join("master.pub")))?;
        let signer = match &self.private {
            Some(path) => PrivateKey::from_pem(&read(path)?, passphrase.as_deref())?,
            None if self.auto_create => {
                KeyPair::load_or_generate(&pki_dir, &name, self.keysize, passphrase.as_deref())?.private
            }
            None => {
                let missing = || Error::execution("No usable private-key found; --auto-create makes one");
                KeyPair::load(&pki_dir, &name, passphrase.as_deref())?.ok_or_else(missing)?.private
            }
        };
        let file =
            options.get(opt::MASTER_PUBKEY_SIGNATURE).unwrap_or_else(|| "master_pubkey_signature".into());
        let path = self.folder.as_ref().unwrap_or(&pki_dir).join(file);
        if path.exists() {
            return Err(Error::execution(format!(
                "{} exists; remove it to make a new signature",
                path.display()
            )));
        }
        let signature =
            signer.sign(clean_pem(&String::from_utf8_lossy(&public)).as_bytes(), Default::default())?;
        brine_os::atomic::write(&path, format!("{}\n", BASE64_STANDARD.encode(signature)).as_bytes(), 0o644)
    }
}
