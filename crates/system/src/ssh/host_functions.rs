//! The functions about `known_hosts`: a user's, or without one the whole host's.

use brine_job::function;
use brine_value::{Error, Result, Value, dict};

use super::Fingerprints;
use super::known_hosts::{Host, KnownHosts, Outcome, Wanted, describe};
use crate::arguments::given;

/// These functions return their failures as data.
fn answer(attempt: impl FnOnce() -> Result<Value>) -> Result<Value> {
    Ok(attempt().unwrap_or_else(|error| dict! { "status" => "error", "error" => error.message }.into()))
}

fn host(hostname: &Option<String>, port: Option<u16>) -> Result<Host<'_>> {
    Ok(Host { name: given(hostname).ok_or_else(|| Error::invocation("hostname argument required"))?, port })
}

/// Lists the keys that are known for a host, or returns `None`.
#[function("ssh.get_known_host_entries", example = "ada git.example.com")]
fn get_known_host_entries(
    user: Option<String>,
    hostname: String,
    config: Option<String>,
    port: Option<u16>,
    #[default(())] fingerprint_hash_type: Fingerprints,
) -> Result<Value> {
    answer(|| {
        let file = KnownHosts::locate(given(&user), given(&config))?;
        Ok(describe(&file.entries(Host { name: &hostname, port }, &fingerprint_hash_type)?))
    })
}

/// Asks a host for its keys and lists them, or returns `None`.
#[function("ssh.recv_known_host_entries", example = "git.example.com enc=ed25519")]
fn recv_known_host_entries(
    hostname: String,
    enc: Option<String>,
    port: Option<u16>,
    #[default(true)] hash_known_hosts: bool,
    #[default(5)] timeout: u32,
    #[default(())] fingerprint_hash_type: Fingerprints,
) -> Result<Value> {
    let host = Host { name: &hostname, port };
    Ok(describe(&host.scan(given(&enc), hash_known_hosts, timeout, &fingerprint_hash_type)?))
}

/// Says what a host's entry needs: `add`, `update`, or nothing because it `exists`. The host is not asked.
#[function("ssh.check_known_host", example = "ada git.example.com key=AAAAC3Nza...")]
fn check_known_host(
    user: Option<String>,
    hostname: Option<String>,
    key: Option<String>,
    fingerprint: Option<String>,
    config: Option<String>,
    port: Option<u16>,
    #[default(())] fingerprint_hash_type: Fingerprints,
) -> Result<Value> {
    answer(|| {
        let host = host(&hostname, port)?;
        let known =
            KnownHosts::locate(given(&user), given(&config))?.entries(host, &fingerprint_hash_type)?;
        let is_right = known.iter().any(|known| match given(&key) {
            Some(key) => known.key == key,
            None => given(&fingerprint).is_none() || known.fingerprint == fingerprint,
        });
        let need = if known.is_empty() { "add" } else { "update" };
        Ok(if is_right { "exists" } else { need }.into())
    })
}

/// Records a host's `key`, or else the keys that it offers, one of which must have `fingerprint` if given.
#[function("ssh.set_known_host", example = "ada git.example.com fingerprint=xx:xx:...:xx enc=ssh-ed25519")]
#[allow(clippy::too_many_arguments)]
fn set_known_host(
    user: Option<String>,
    hostname: Option<String>,
    fingerprint: Option<String>,
    key: Option<String>,
    port: Option<u16>,
    enc: Option<String>,
    config: Option<String>,
    #[default(true)] hash_known_hosts: bool,
    #[default(5)] timeout: u32,
    #[default(())] fingerprint_hash_type: Fingerprints,
) -> Result<Value> {
    answer(|| {
        let wanted = Wanted {
            host: host(&hostname, port)?,
            key: given(&key),
            fingerprint: given(&fingerprint),
            enc: given(&enc),
            hash: hash_known_hosts,
            timeout,
            fingerprints: &fingerprint_hash_type,
        };
        Ok(Value::from(match KnownHosts::locate(given(&user), given(&config))?.set(&wanted)? {
            Outcome::Exists(keys) => dict! { "status" => "exists", "keys" => keys },
            Outcome::Updated { old, new } => {
                dict! { "status" => "updated", "old" => describe(&old), "new" => describe(&new) }
            }
        }))
    })
}

/// Forgets every key of a host.
#[function("ssh.rm_known_host", example = "ada git.example.com")]
fn rm_known_host(
    user: Option<String>,
    hostname: Option<String>,
    config: Option<String>,
    port: Option<u16>,
) -> Result<Value> {
    answer(|| {
        let host = host(&hostname, port)?;
        let said = KnownHosts::locate(given(&user), given(&config))?.remove(host)?;
        Ok(dict! { "status" => "removed", "comment" => said }.into())
    })
}

/// Replaces every host's name in the file by a hash of it.
#[function("ssh.hash_known_hosts", example = "ada")]
fn hash_all(user: Option<String>, config: Option<String>) -> Result<Value> {
    answer(|| {
        let said = KnownHosts::locate(given(&user), given(&config))?.hash()?;
        Ok(dict! { "status" => "updated", "comment" => said }.into())
    })
}
