use std::fs;
use std::os::unix::fs::PermissionsExt;

use brine_value::Value;
use brine_wire::crypto::{KeyPair, Nonce, PrivateKey, PublicKey, SecretKey, Signing, Wrapping, fingerprint};
use openssl::bn::BigNum;
use openssl::rsa::Rsa;

use crate::{PUBLIC_PEM, damaged, keys, recorded};

#[test]
fn signatures_and_proofs_equal_salts() {
    let (private, public, secret) = keys();
    for signing in [Signing::Pkcs1Sha1, Signing::Pkcs1Sha224] {
        let signature = recorded(signing.name());
        assert_eq!(private.sign(b"message", signing).unwrap(), signature);
        assert!(public.verifies(b"message", &signature, signing));
        assert!(!public.verifies(b"massage", &signature, signing));
    }
    assert_eq!(private.prove(b"salt").unwrap(), recorded("tok"));
    assert!(public.proves(secret.digest().as_bytes(), &recorded("proof")));
    for wrong in [recorded("proof"), vec![], vec![0xff; 256], vec![1; 5000]] {
        assert!(!public.proves(b"salt", &wrong));
    }
}

#[test]
fn keys_that_salt_wrapped_are_unwrapped() {
    let (private, public, secret) = keys();
    for wrapping in [Wrapping::OaepSha1, Wrapping::OaepSha224] {
        assert_eq!(private.unwrap_key(&recorded(wrapping.name()), wrapping).unwrap(), secret);
        assert_eq!(private.unwrap(&public.wrap(b"x", wrapping).unwrap(), wrapping).unwrap(), b"x");
    }
    assert!(private.unwrap(&recorded("OAEP-SHA1"), Wrapping::OaepSha224).is_err());
}

#[test]
fn a_fingerprint_is_salts_however_the_file_was_saved() {
    for pem in [PUBLIC_PEM, PUBLIC_PEM.trim(), &PUBLIC_PEM.replace('\n', "\r\n")] {
        assert_eq!(fingerprint(pem, "sha256").unwrap().as_bytes(), recorded("fingerprint"));
        assert!(PublicKey::from_pem(pem).unwrap().same_as(&keys().1));
    }
    assert!(fingerprint(PUBLIC_PEM, "sha0\0").is_err());
}

#[test]
fn only_the_right_key_and_nonce_open_an_unchanged_message() {
    let (key, nonce, value) = (SecretKey::generate().unwrap(), Nonce::generate().unwrap(), Value::from("x"));
    let sealed = key.seal(&value, Some(&nonce)).unwrap();
    assert_eq!(key.open(&sealed, Some(&nonce)).unwrap(), Some(value));
    assert!(key.open(&sealed, Some(&Nonce::generate().unwrap())).is_err());
    assert_eq!(SecretKey::generate().unwrap().open(&sealed, Some(&nonce)).unwrap(), None);
    let mut rng = fastrand::Rng::with_seed(1);
    for changed in (0..500).map(|_| damaged(&mut rng, &sealed)).filter(|changed| *changed != sealed) {
        assert_eq!(key.open(&changed, Some(&nonce)).unwrap(), None);
    }
}

#[test]
fn keys_that_would_be_costly_are_refused() {
    let pem = |modulus_bytes, exponent_bytes| {
        let [n, e] =
            [modulus_bytes, exponent_bytes].map(|size| BigNum::from_slice(&vec![0xff; size]).unwrap());
        String::from_utf8(Rsa::from_public_components(n, e).unwrap().public_key_to_pem().unwrap()).unwrap()
    };
    let problem = |pem: &str| PublicKey::from_pem(pem).err().map(|error| error.message);
    assert_eq!(problem(&pem(1024, 3)), None);
    assert_eq!(problem(&pem(1025, 3)).unwrap(), "an RSA key must have 1024 to 8192 bits, not 8200");
    assert!(problem(&pem(256, 200)).unwrap().contains("exponent"));
    assert!(problem("not a key").is_some());
    assert!(PrivateKey::generate(1 << 20).is_err());
}

#[test]
fn those_who_race_to_make_a_pair_get_the_same_one() {
    let scratch = tempfile::tempdir().unwrap();
    let folder = scratch.path().join("pki/minion");
    let make = || KeyPair::load_or_generate(&folder, "minion", 1024, Some("word")).unwrap().public_pem;
    let made =
        std::thread::scope(|scope| [(); 4].map(|()| scope.spawn(make)).map(|thread| thread.join().unwrap()));
    assert!(made.iter().all(|pem| *pem == made[0]));
    assert_eq!(fs::metadata(folder.join("minion.pem")).unwrap().permissions().mode() & 0o777, 0o400);

    let problem = |passphrase| KeyPair::load(&folder, "minion", passphrase).err().unwrap().message;
    assert!(problem(None).contains("minion.pem: it is not an RSA private key"));
    fs::write(folder.join("minion.pub"), PUBLIC_PEM).unwrap();
    assert!(problem(Some("word")).contains("is not the public half"));
    fs::remove_file(folder.join("minion.pub")).unwrap();
    assert_eq!(make(), made[0]);
}
