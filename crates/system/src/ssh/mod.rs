//! `ssh`, `ssh_auth` and `ssh_known_hosts`: the keys that may log in, and the hosts that are known.

mod auth_functions;
mod auth_states;
mod authorized;
mod host_functions;
mod host_states;
mod key_file;
mod known_hosts;
mod own_keys;

use std::path::PathBuf;

use brine_filters::hashing::{from_base64, hex_digest};
use brine_value::{Dict, Error, FromValue, Result, Value};

/// The key types that have no short name.
const OTHER_TYPES: [&str; 18] = [
    "ecdsa-sha2-nistp256",
    "ecdsa-sha2-nistp384",
    "ecdsa-sha2-nistp521",
    "ecdsa-sha2-nistp256-cert-v01@openssh.com",
    "ecdsa-sha2-nistp384-cert-v01@openssh.com",
    "ecdsa-sha2-nistp521-cert-v01@openssh.com",
    "rsa-sha2-256",
    "rsa-sha2-512",
    "rsa-sha2-256-cert-v01@openssh.com",
    "rsa-sha2-512-cert-v01@openssh.com",
    "sk-ecdsa-sha2-nistp256@openssh.com",
    "sk-ecdsa-sha2-nistp256-cert-v01@openssh.com",
    "sk-ssh-ed25519@openssh.com",
    "sk-ssh-ed25519-cert-v01@openssh.com",
    "ssh-dss-cert-v01@openssh.com",
    "ssh-ed25519-cert-v01@openssh.com",
    "ssh-rsa-cert-v01@openssh.com",
    "ssh-xmss@openssh.com",
];

/// The file that an `ssh_auth` or `ssh_known_hosts` state edits.
pub fn file_of(low: &Dict) -> Option<PathBuf> {
    let (user, config) = (low.get_str("user"), low.get_str("config"));
    let file = match &*low.get_str("state")? {
        "ssh_auth" => {
            authorized::locate(&user?, config.as_deref().unwrap_or(".ssh/authorized_keys")).ok()??
        }
        _ => known_hosts::KnownHosts::locate(user.as_deref(), config.as_deref()).ok()?.0,
    };
    Some(file.path)
}

/// OpenSSH's name for a key type.
fn key_type(enc: &str) -> Result<&str> {
    match enc {
        "r" | "rsa" | "ssh-rsa" => Ok("ssh-rsa"),
        "d" | "dsa" | "dss" | "ssh-dss" => Ok("ssh-dss"),
        "e" | "ecdsa" => Ok("ecdsa-sha2-nistp256"),
        "ed25519" | "ssh-ed25519" => Ok("ssh-ed25519"),
        _ if OTHER_TYPES.contains(&enc) => Ok(enc),
        _ => Err(Error::execution(format!("Incorrect encryption key type '{enc}'."))),
    }
}

fn is_base64(key: &str) -> bool {
    let digits = key.trim_end_matches('=');
    !digits.is_empty()
        && key.len().is_multiple_of(4)
        && key.len() - digits.len() <= 2
        && digits.bytes().all(|byte| byte.is_ascii_alphanumeric() || matches!(byte, b'+' | b'/'))
}

/// The `fingerprint_hash_type` argument.
struct Fingerprints(String);

impl FromValue for Fingerprints {
    fn from_value(value: Value) -> Result<Self> {
        let name = if value.is_truthy() { value.to_string().to_lowercase() } else { "sha256".to_owned() };
        match hex_digest(&name, b"") {
            Ok(_) => Ok(Self(name)),
            Err(_) => Err(Error::execution(format!("The fingerprint_hash_type {name} is not supported."))),
        }
    }
}

impl Fingerprints {
    /// Pairs of hex digits, with colons between.
    fn of(&self, key: &str) -> Result<String> {
        let digest = hex_digest(&self.0, &from_base64(key.as_bytes())?)?;
        Ok(digest.as_bytes().chunks(2).map(String::from_utf8_lossy).collect::<Vec<_>>().join(":"))
    }
}
