//! Deciding whether a master is ours.

use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use base64::prelude::{BASE64_STANDARD, Engine};
use brine_config::{Options, opt};
use brine_value::{Error, Result};
use brine_wire::crypto::{PublicKey, Signing, clean_pem, fingerprint};
use brine_wire::message::Grant;

use super::Refusal;

/// The master's key as it was first seen, and the options that say which others will do.
pub struct Trust<'a> {
    options: &'a Options,
    path: PathBuf,
    pub pinned: Option<PublicKey>,
}

pub fn pin_path(options: &Options) -> PathBuf {
    options.get(opt::PKI_DIR).join("minion_master.pub")
}

impl<'a> Trust<'a> {
    pub fn load(options: &'a Options) -> Result<Self> {
        let path = pin_path(options);
        Ok(Self { options, pinned: read_key(&path)?, path })
    }

    pub fn is_pinned(&self, key: &PublicKey) -> bool {
        self.pinned.as_ref().is_some_and(|pinned| pinned.same_as(key))
    }

    /// Fails unless `key`, which `grant` names, may be a master's.
    pub fn check(&self, grant: &Grant, key: &PublicKey, signing: Signing) -> Result<(), Refusal> {
        self.check_finger(&grant.master_pem)?;
        let is_known = self.is_pinned(key);
        let problem = match (&grant.pem_signature, self.options.get(opt::VERIFY_MASTER_PUBKEY_SIGN)) {
            (Some(_), false) => "it signs its key, but verify_master_pubkey_sign is off here".to_owned(),
            (None, true) => "it does not sign its key, but verify_master_pubkey_sign is on here".to_owned(),
            (Some(_), true) if is_known && !self.options.get(opt::ALWAYS_VERIFY_SIGNATURE) => return Ok(()),
            (Some(signature), true) => return self.check_signature(&grant.master_pem, signature, signing),
            (None, false) if is_known || self.pinned.is_none() || self.options.get(opt::OPEN_MODE) => {
                return Ok(());
            }
            (None, false) => format!(
                "The master key has changed. If you are sure that this master is yours, remove {}",
                self.path.display()
            ),
        };
        Err(Refusal::untrusted(problem))
    }

    /// Remembers a key that has passed every check.
    pub fn pin(&self, pem: &str, key: &PublicKey) -> Result<()> {
        if self.is_pinned(key) { Ok(()) } else { brine_os::atomic::write(&self.path, clean_pem(pem), 0o644) }
    }

    fn check_finger(&self, pem: &str) -> Result<(), Refusal> {
        let wanted = self.options.get(opt::MASTER_FINGER);
        if wanted.is_empty() {
            return Ok(());
        }
        let found = fingerprint(pem, &self.options.get(opt::HASH_TYPE)).map_err(Refusal::Fatal)?;
        if found.eq_ignore_ascii_case(wanted.trim()) {
            return Ok(());
        }
        Err(Refusal::Fatal(Error::execution(format!(
            "The specified fingerprint in the master configuration file:\n{wanted}\n\
             Does not match the authenticating master's key:\n{found}"
        ))))
    }

    fn check_signature(&self, pem: &str, signature: &str, signing: Signing) -> Result<(), Refusal> {
        let path = self.path.with_file_name(self.options.get(opt::MASTER_SIGN_KEY_NAME) + ".pub");
        let signer = read_key(&path).map_err(Refusal::Fatal)?.ok_or_else(|| {
            Refusal::untrusted(format!("{} does not exist; copy it from the master", path.display()))
        })?;
        let signature = BASE64_STANDARD.decode(signature.split_whitespace().collect::<String>());
        match signature.is_ok_and(|signature| signer.verifies(pem.as_bytes(), &signature, signing)) {
            true => Ok(()),
            false => Err(Refusal::untrusted(format!("its key is not signed by {}", path.display()))),
        }
    }
}

fn read_key(path: &Path) -> Result<Option<PublicKey>> {
    match fs::read_to_string(path) {
        Ok(pem) => PublicKey::from_pem(&pem).map(Some).map_err(|error| error.context(path.display())),
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        Err(error) => Err(Error::io(&error, path)),
    }
}
