//! Bare signatures: RSA-PSS or ECDSA over SHA-256, Ed25519 and Ed448.

use std::fs::File;
use std::io;
use std::path::Path;

use brine_files::read_whole;
use brine_value::{Error, Result};
use openssl::hash::MessageDigest;
use openssl::pkey::{Id, PKey, Public};
use openssl::rsa::Padding;
use openssl::sign::{RsaPssSaltlen, Verifier};

use super::Fetcher;
use crate::file::path::At;

/// Tells OpenSSL to find the length of the salt from the signature.
const ANY_SALT_LENGTH: i32 = -2;

/// Those of `keys` that made one of the signatures.
pub(super) fn signers<'a>(
    keys: impl Iterator<Item = &'a String>,
    file: &Path,
    detached: &[String],
    fetcher: &mut Fetcher<'_>,
) -> Result<Vec<String>> {
    if detached.is_empty() {
        return Err(Error::invocation("Missing `signature` parameter"));
    }
    let signatures: Vec<_> = detached.iter().map(|given| load(given, fetcher)).collect::<Result<_>>()?;
    let mut signers = Vec::new();
    for given in keys {
        let bytes = load(given, fetcher)?;
        let key = PKey::public_key_from_pem(&bytes).or_else(|_| PKey::public_key_from_der(&bytes));
        let key =
            key.map_err(|_| Error::execution("Could not load a public key: it is neither PEM nor DER"))?;
        for signature in &signatures {
            if has_signed(&key, file, signature).at(file)? {
                signers.push(given.clone());
            }
        }
    }
    Ok(signers)
}

/// What is at a URL or a path, or else the text itself; decoded if it is base64.
fn load(given: &str, fetcher: &mut Fetcher<'_>) -> Result<Vec<u8>> {
    let bytes =
        fetcher.fetch(given)?.map_or_else(|| Ok(given.as_bytes().to_vec()), |path| read_whole(&path))?;
    let text = str::from_utf8(&bytes).ok().filter(|text| !text.contains('-'));
    let compact = text.map(|text| text.trim_start_matches("b64:").split_whitespace().collect::<String>());
    Ok(compact.and_then(|text| openssl::base64::decode_block(&text).ok()).unwrap_or(bytes))
}

/// A signature that OpenSSL cannot parse is one that this key did not make.
fn has_signed(key: &PKey<Public>, file: &Path, signature: &[u8]) -> io::Result<bool> {
    if matches!(key.id(), Id::ED25519 | Id::ED448) {
        let contents = read_whole(file).map_err(io::Error::other)?;
        return Ok(Verifier::new_without_digest(key)?.verify_oneshot(signature, &contents).unwrap_or(false));
    }
    let mut verifier = Verifier::new(MessageDigest::sha256(), key)?;
    if key.id() == Id::RSA {
        verifier.set_rsa_padding(Padding::PKCS1_PSS)?;
        verifier.set_rsa_pss_saltlen(RsaPssSaltlen::custom(ANY_SALT_LENGTH))?;
    }
    io::copy(&mut File::open(file)?, &mut verifier)?;
    Ok(verifier.verify(signature).unwrap_or(false))
}

#[cfg(test)]
mod tests {
    use openssl::ec::{EcGroup, EcKey};
    use openssl::nid::Nid;
    use openssl::rsa::Rsa;
    use openssl::sign::Signer;

    use super::*;

    #[test]
    fn each_kind_of_key_vouches_for_what_it_signed_alone() {
        let curve = EcGroup::from_curve_name(Nid::X9_62_PRIME256V1).unwrap();
        let keys = [
            PKey::from_rsa(Rsa::generate(2048).unwrap()),
            PKey::from_ec_key(EcKey::generate(&curve).unwrap()),
            PKey::generate_ed25519(),
        ];
        let file = tempfile::NamedTempFile::new().unwrap();
        for key in keys.map(Result::unwrap) {
            let mut signer = match key.id() {
                Id::ED25519 => Signer::new_without_digest(&key).unwrap(),
                _ => Signer::new(MessageDigest::sha256(), &key).unwrap(),
            };
            if key.id() == Id::RSA {
                signer.set_rsa_padding(Padding::PKCS1_PSS).unwrap();
            }
            let signature = signer.sign_oneshot_to_vec(b"signed").unwrap();
            let public = PKey::public_key_from_der(&key.public_key_to_der().unwrap()).unwrap();
            for (contents, is_signed) in [("signed", true), ("forged", false)] {
                std::fs::write(&file, contents).unwrap();
                assert_eq!(has_signed(&public, file.path(), &signature).unwrap(), is_signed);
            }
        }
    }
}
