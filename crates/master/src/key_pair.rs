//! The master's own keys.

use std::path::Path;

use base64::prelude::{BASE64_STANDARD, Engine};
use brine_config::{Options, opt};
use brine_value::{Error, Result, Str};
use brine_wire::crypto::{KeyPair, Signing, clean_pem};

pub(crate) struct MasterKeys {
    pub(crate) pair: KeyPair,
    /// The signature of the public key under each algorithm. Empty without `master_sign_pubkey`.
    signatures: Vec<(Signing, Str)>,
}

const ALGORITHMS: [Signing; 2] = [Signing::Pkcs1Sha1, Signing::Pkcs1Sha224];

impl MasterKeys {
    /// Salt 3008 names the pair after the master's id, and earlier releases `master`. A new pair
    /// gets the old name, which all of them read.
    pub(crate) fn load(options: &Options) -> Result<Self> {
        let (folder, id) = (options.get(opt::PKI_DIR), options.get(opt::ID));
        let own_name = id.strip_suffix("_master").unwrap_or(&id);
        let name = if folder.join(format!("{own_name}.pem")).exists() { own_name } else { "master" };
        let pair = load_pair(options, name, options.get(opt::KEY_PASS))?;
        let signatures = match options.get(opt::MASTER_SIGN_PUBKEY) {
            false => Vec::new(),
            true if options.get(opt::MASTER_USE_PUBKEY_SIGNATURE) => {
                let signature = read_signature(options, &folder, &id)?;
                ALGORITHMS.map(|algorithm| (algorithm, signature.clone())).into()
            }
            true => make_signatures(options, &pair.public_pem)?,
        };
        Ok(Self { pair, signatures })
    }

    pub(crate) fn signature(&self, signing: Signing) -> Option<Str> {
        self.signatures
            .iter()
            .find(|(algorithm, _)| *algorithm == signing)
            .map(|(_, signature)| signature.clone())
    }
}

fn load_pair(options: &Options, name: &str, passphrase: Option<String>) -> Result<KeyPair> {
    if passphrase.as_ref().is_some_and(|passphrase| passphrase.starts_with("sdb://")) {
        return Err(Error::value_error(format!(
            "the passphrase of {name}.pem is an sdb:// address, which is not supported"
        )));
    }
    let passphrase = passphrase.as_deref().filter(|passphrase| !passphrase.is_empty());
    KeyPair::load_or_generate(&options.get(opt::PKI_DIR), name, options.get(opt::KEYSIZE), passphrase)
        .map_err(|error| error.context("Unable to read key"))
}

fn make_signatures(options: &Options, public_pem: &str) -> Result<Vec<(Signing, Str)>> {
    let signer =
        load_pair(options, &options.get(opt::MASTER_SIGN_KEY_NAME), options.get(opt::SIGNING_KEY_PASS))?;
    let sign = |algorithm| {
        let signature = signer.private.sign(public_pem.as_bytes(), algorithm)?;
        Ok((algorithm, BASE64_STANDARD.encode(signature).into()))
    };
    ALGORITHMS.into_iter().map(sign).collect()
}

fn read_signature(options: &Options, folder: &Path, id: &str) -> Result<Str> {
    let path =
        match (options.get(opt::MASTER_PUBKEY_SIGNATURE), folder.join(format!("{id}_pubkey_signature"))) {
            (Some(name), _) => folder.join(name),
            (None, own) if own.exists() => own,
            (None, _) => folder.join("master_pubkey_signature"),
        };
    let text = std::fs::read_to_string(&path).map_err(|error| {
        Error::io(&error, &path)
            .context("master_use_pubkey_signature needs the file that salt-key --gen-signature makes")
    })?;
    Ok(clean_pem(&text).into())
}
