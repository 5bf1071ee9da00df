//! RSA keys: wrapping, signatures, X9.31 proofs and fingerprints.

use std::ops::RangeInclusive;

use base64::prelude::{BASE64_STANDARD, Engine};
use brine_value::{Error, Result};
use openssl::error::ErrorStack;
use openssl::hash::{self, MessageDigest};
use openssl::pkey::{HasPublic, PKey, Private, Public};
use openssl::pkey_ctx::PkeyCtx;
use openssl::rsa::{Padding, Rsa};
use openssl::sign::{Signer, Verifier};

use super::{SecretKey, Signing, Wrapping, attempt, same_secret};

/// The sizes of key that are taken. A larger one would let a stranger make us work for long.
pub const KEY_BITS: RangeInclusive<u32> = 1024..=8192;
const MAX_EXPONENT_BITS: i32 = 64;
const MAX_PEM_SIZE: usize = 4096;
const X931_PADDING: i32 = 5;

/// Cloning is cheap.
#[derive(Clone)]
pub struct PublicKey(PKey<Public>);

/// Cloning is cheap.
#[derive(Clone)]
pub struct PrivateKey(PKey<Private>);

impl PublicKey {
    /// Takes SPKI or PKCS#1.
    pub fn from_pem(pem: &str) -> Result<Self> {
        let not_a_key = || Error::value_error("it is not an RSA public key in PEM form");
        if pem.len() > MAX_PEM_SIZE || !pem.trim_start().starts_with("-----BEGIN ") {
            return Err(not_a_key());
        }
        // OpenSSL's own PEM reader would ask the terminal for a passphrase if a header told it to.
        let der = BASE64_STANDARD.decode(inner_lines(pem).map(str::trim).collect::<String>());
        let der = der.map_err(|_| not_a_key())?;
        let rsa = Rsa::public_key_from_der(&der).or_else(|_| Rsa::public_key_from_der_pkcs1(&der));
        checked(rsa.map_err(|_| not_a_key())?).map(Self)
    }

    /// Encrypts a key string or a token for this key's owner.
    pub fn wrap(&self, secret: &[u8], wrapping: Wrapping) -> Result<Vec<u8>> {
        attempt("wrap a key", || {
            let (mut context, mut wrapped) = (PkeyCtx::new(&self.0)?, Vec::new());
            context.encrypt_init()?;
            set_oaep(&mut context, wrapping)?;
            context.encrypt_to_vec(secret, &mut wrapped)?;
            Ok(wrapped)
        })
    }

    pub fn verifies(&self, message: &[u8], signature: &[u8], signing: Signing) -> bool {
        Verifier::new(signing.digest(), &self.0)
            .and_then(|mut verifier| verifier.verify_oneshot(signature, message))
            .unwrap_or(false)
    }

    /// Whether `proof` is [`PrivateKey::prove`] of `message`.
    pub fn proves(&self, message: &[u8], proof: &[u8]) -> bool {
        let mut recovered = vec![0; self.0.size()];
        let padding = Padding::from_raw(X931_PADDING);
        proof.len() <= recovered.len()
            && (self.0.rsa().and_then(|rsa| rsa.public_decrypt(proof, &mut recovered, padding)))
                .is_ok_and(|length| recovered.get(..length).is_some_and(|found| same_secret(found, message)))
    }

    pub fn same_as(&self, other: &Self) -> bool {
        self.0.public_eq(&other.0)
    }
}

impl PrivateKey {
    pub fn generate(bits: u32) -> Result<Self> {
        check_size(bits)?;
        checked(attempt("make a key", || Rsa::generate(bits))?).map(Self)
    }

    /// Takes PKCS#1 or PKCS#8.
    pub fn from_pem(pem: &[u8], passphrase: Option<&str>) -> Result<Self> {
        let passphrase = passphrase.unwrap_or_default().as_bytes();
        let tell =
            |room: &mut [u8]| Ok(room.iter_mut().zip(passphrase).map(|(slot, byte)| *slot = *byte).count());
        let rsa = Rsa::private_key_from_pem_callback(pem, tell).map_err(|_| {
            Error::value_error("it is not an RSA private key in PEM form, or its passphrase is wrong")
        })?;
        checked(rsa).map(Self)
    }

    /// PKCS#1, encrypted if there is a passphrase.
    pub fn to_pem(&self, passphrase: Option<&str>) -> Result<Vec<u8>> {
        let cipher = openssl::symm::Cipher::aes_256_cbc();
        attempt("write a key", || match passphrase {
            Some(passphrase) => self.0.rsa()?.private_key_to_pem_passphrase(cipher, passphrase.as_bytes()),
            None => self.0.rsa()?.private_key_to_pem(),
        })
    }

    /// The public half as SPKI, with a final newline.
    pub fn public_pem(&self) -> Result<String> {
        let pem = attempt("write a key", || self.0.rsa()?.public_key_to_pem())?;
        Ok(String::from_utf8_lossy(&pem).into_owned())
    }

    pub fn unwrap(&self, wrapped: &[u8], wrapping: Wrapping) -> Result<Vec<u8>> {
        let secret = attempt("unwrap a key", || {
            let (mut context, mut secret) = (PkeyCtx::new(&self.0)?, Vec::new());
            context.decrypt_init()?;
            set_oaep(&mut context, wrapping)?;
            context.decrypt_to_vec(wrapped, &mut secret)?;
            Ok(secret)
        });
        // One message for every cause, so that it tells a peer nothing about the padding.
        secret.map_err(|_| Error::value_error("a key was not wrapped for us"))
    }

    pub fn unwrap_key(&self, wrapped: &[u8], wrapping: Wrapping) -> Result<SecretKey> {
        SecretKey::parse(&self.unwrap(wrapped, wrapping)?)
    }

    pub fn sign(&self, message: &[u8], signing: Signing) -> Result<Vec<u8>> {
        attempt("sign a message", || Signer::new(signing.digest(), &self.0)?.sign_oneshot_to_vec(message))
    }

    /// X9.31 of a short message itself. It is the same every time.
    pub fn prove(&self, message: &[u8]) -> Result<Vec<u8>> {
        attempt("make a proof", || {
            let mut proof = vec![0; self.0.size()];
            let length =
                self.0.rsa()?.private_encrypt(message, &mut proof, Padding::from_raw(X931_PADDING))?;
            proof.truncate(length);
            Ok(proof)
        })
    }

    pub(super) fn is_pair_of(&self, public: &PublicKey) -> bool {
        self.0.public_eq(&public.0)
    }
}

fn set_oaep<T>(context: &mut PkeyCtx<T>, wrapping: Wrapping) -> Result<(), ErrorStack> {
    context.set_rsa_padding(Padding::PKCS1_OAEP)?;
    context.set_rsa_oaep_md(wrapping.digest())?;
    context.set_rsa_mgf1_md(wrapping.digest())
}

fn check_size(bits: u32) -> Result<()> {
    let (least, most) = KEY_BITS.into_inner();
    let refusal = || Error::limit(format!("an RSA key must have {least} to {most} bits, not {bits}"));
    KEY_BITS.contains(&bits).then_some(()).ok_or_else(refusal)
}

fn checked<T: HasPublic>(rsa: Rsa<T>) -> Result<PKey<T>> {
    check_size(rsa.n().num_bits().unsigned_abs())?;
    if !(2..=MAX_EXPONENT_BITS).contains(&rsa.e().num_bits()) {
        return Err(Error::limit(format!("an RSA exponent must have 2 to {MAX_EXPONENT_BITS} bits")));
    }
    attempt("read a key", || PKey::from_rsa(rsa))
}

/// The form in which keys are sent and compared: trimmed, with Unix line ends.
pub fn clean_pem(pem: &str) -> String {
    pem.trim().lines().collect::<Vec<_>>().join("\n")
}

fn inner_lines(pem: &str) -> impl Iterator<Item = &str> {
    let mut lines = pem.lines().filter(|line| !line.trim().is_empty());
    lines.next();
    lines.next_back();
    lines
}

/// What `salt-key -f` shows for a PEM file's text.
pub fn fingerprint(pem: &str, hash_type: &str) -> Result<String> {
    let digest = Some(hash_type).filter(|name| !name.contains('\0')).and_then(MessageDigest::from_name);
    let digest = digest.ok_or_else(|| Error::value_error(format!("unknown hash_type '{hash_type}'")))?;
    let inner: String = inner_lines(pem).flat_map(|line| [line, "\n"]).collect();
    let bytes = attempt("make a fingerprint", || hash::hash(digest, inner.as_bytes()))?;
    Ok(bytes.iter().map(|byte| format!("{byte:02x}")).collect::<Vec<_>>().join(":"))
}
