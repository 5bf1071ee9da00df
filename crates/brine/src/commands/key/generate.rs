//! `--gen-keys` and `--gen-signature`.

use std::fs;
use std::path::Path;

use base64::prelude::{BASE64_STANDARD, Engine};
use brine_config::{Options, opt};
use brine_value::{Error, Result};
use brine_wire::crypto::{KeyPair, PrivateKey, clean_pem};

use super::flags::Generate;

/// A pair that exists is left as it is.
pub fn keys(name: &str, flags: &Generate) -> Result<()> {
    KeyPair::load_or_generate(&flags.gen_keys_dir, name, flags.keysize, None).map(drop)
}

pub fn signature(options: &Options, flags: &Generate) -> Result<()> {
    let read = |path: &Path| fs::read(path).map_err(|error| Error::io(&error, path));
    let (pki_dir, name) = (options.get(opt::PKI_DIR), options.get(opt::MASTER_SIGN_KEY_NAME));
    let passphrase = options.get(opt::SIGNING_KEY_PASS);
    let public = read(flags.public.as_ref().unwrap_or(&pki_dir.join("master.pub")))?;
    let signer = match &flags.private {
        Some(path) => PrivateKey::from_pem(&read(path)?, passphrase.as_deref())?,
        None if flags.auto_create => {
            KeyPair::load_or_generate(&pki_dir, &name, flags.keysize, passphrase.as_deref())?.private
        }
        None => {
            let missing = || Error::execution("No usable private-key found; --auto-create makes one");
            KeyPair::load(&pki_dir, &name, passphrase.as_deref())?.ok_or_else(missing)?.private
        }
    };
    let file = options.get(opt::MASTER_PUBKEY_SIGNATURE).unwrap_or_else(|| "master_pubkey_signature".into());
    let path = flags.signature_path.as_ref().unwrap_or(&pki_dir).join(file);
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
