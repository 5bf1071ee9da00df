//! The functions about `authorized_keys`. `config` is below the user's home unless it is absolute.

use brine_config::SaltEnv;
use brine_job::{Job, Parameters, function};
use brine_value::{Dict, Error, Result, Value, dict};

use super::Fingerprints;
use super::authorized::{self, Index, Key, Need, contents, is_writable, locate, no_keys_in, revise};
use crate::account::list_users;
use crate::arguments::{texts, warn_of_unused};

fn describe(user: &str, config: &str, fingerprints: &Fingerprints) -> Result<Option<Dict>> {
    let Some(contents) = locate(user, config)?.map(|file| file.read()).transpose()?.flatten() else {
        return Ok(None);
    };
    let describe = |Key { options, enc, key, comment }| {
        let about = dict! {
            "enc" => enc,
            "comment" => comment.split_whitespace().collect::<Vec<_>>().join(" "),
            "options" => options.split_terminator(',').collect::<Vec<_>>(),
            "fingerprint" => fingerprints.of(&key)?,
        };
        Ok((key, about))
    };
    authorized::keys(&contents).into_iter().map(describe).collect::<Result<Dict>>().map(Some)
}

/// Describes the keys that may log in as a user. For a list of users, or none, the result is by user.
#[function("ssh.auth_keys", example = "root")]
fn auth_keys(
    user: Option<Value>,
    #[default(".ssh/authorized_keys")] config: String,
    #[default(())] fingerprint_hash_type: Fingerprints,
) -> Result<Dict> {
    let describe = |user: &str| describe(user, &config, &fingerprint_hash_type);
    let users = match user.filter(Value::is_truthy) {
        Some(users) if users.as_sequence().is_some() => texts(&users),
        Some(user) => return Ok(describe(&user.to_string())?.unwrap_or_default()),
        None => list_users(None)?,
    };
    let readable = |user: &str| describe(user).inspect_err(|error| tracing::warn!("{error}")).ok().flatten();
    Ok(users.iter().filter_map(|user| Some((user, readable(user)?))).collect())
}

fn index(user: &str, config: &str) -> Result<Index> {
    Ok(Index::new(&contents(locate(user, config)?.as_ref())?))
}

/// Says what a key needs: `add`, `update`, or nothing because it `exists`.
#[function("ssh.check_key", example = "ada AAAAC3Nza... ed25519 ada@laptop '[]'")]
#[allow(clippy::too_many_arguments)]
fn check_key(
    user: String,
    key: String,
    enc: String,
    comment: Option<String>,
    options: Vec<String>,
    #[default(".ssh/authorized_keys")] config: String,
    _cache_keys: Option<Value>,
    #[default(())] _fingerprint_hash_type: Fingerprints,
) -> Result<&'static str> {
    Ok(index(&user, &config)?.need(&Key::new(&key, &enc, comment.as_deref(), &options)?).word())
}

/// A file of keys, and the user whose keys it is compared with.
#[derive(Parameters)]
struct FromFile {
    user: String,
    source: String,
    #[default(".ssh/authorized_keys")]
    config: String,
    #[default("base")]
    saltenv: SaltEnv,
    #[default(())]
    _fingerprint_hash_type: Fingerprints,
}

impl FromFile {
    /// `None`, and a line in the log, if it has none.
    fn keys(&self, job: &Job, options: &[String]) -> Result<Option<Vec<Key>>> {
        let keys = authorized::fetch(job, &self.source, &self.saltenv, options)?;
        let keys = keys.ok_or_else(|| Error::execution("Failed to pull key file from salt file server"))?;
        if keys.is_empty() {
            tracing::error!("{}", no_keys_in(&self.source));
        }
        Ok(Some(keys).filter(|keys| !keys.is_empty()))
    }
}

/// Says what each key in a file needs, as `ssh.check_key` does.
#[function("ssh.check_key_file", example = "ada salt://keys/ada.pub")]
fn check_key_file(job: &Job, #[flatten] file: FromFile) -> Result<Dict> {
    let keys = authorized::fetch(job, &file.source, &file.saltenv, &[])?.unwrap_or_default();
    let index = index(&file.user, &file.config)?;
    Ok(keys.iter().map(|key| (&key.key, index.need(key).word())).collect())
}

fn put(user: &str, config: &str, keys: &[Key]) -> Result<&'static str> {
    let Some(file) = locate(user, config)?.filter(is_writable) else { return Ok("fail") };
    if !keys.iter().all(Key::is_valid) {
        return Ok("Invalid public key");
    }
    Ok(match file.edit(|contents| Ok(revise(contents, &[], keys)))? {
        Need::Nothing => "no change",
        Need::Add => "new",
        Need::Update => "replace",
    })
}

/// Lets a key log in as a user. Returns `new`, `replace`, `no change`, or a word for why not.
#[function("ssh.set_auth_key", example = "ada AAAAC3Nza... enc=ed25519")]
#[allow(clippy::too_many_arguments)]
fn set_auth_key(
    user: String,
    key: String,
    #[default("ssh-rsa")] enc: String,
    #[default("")] comment: Option<String>,
    #[default(())] options: Vec<String>,
    #[default(".ssh/authorized_keys")] config: String,
    _cache_keys: Option<Value>,
    #[default(())] _fingerprint_hash_type: Fingerprints,
) -> Result<&'static str> {
    if key.trim().contains(char::is_whitespace) {
        return Ok("invalid");
    }
    put(&user, &config, &[Key::new(&key, &enc, comment.as_deref(), &options)?])
}

/// Lets every key in a file log in as a user. `options` take the place of the keys' own.
#[function("ssh.set_auth_key_from_file", example = "ada salt://keys/ada.pub")]
fn set_auth_key_from_file(
    job: &Job,
    #[flatten] file: FromFile,
    #[default(())] options: Vec<String>,
    #[kwargs] other: Dict,
) -> Result<&'static str> {
    warn_of_unused("ssh.set_auth_key_from_file", &other);
    file.keys(job, &options)?.map_or(Ok("fail"), |keys| put(&file.user, &file.config, &keys))
}

fn remove(user: &str, config: &str, keys: &[String]) -> Result<&'static str> {
    let shrink = |contents: &mut Vec<u8>| {
        let length = contents.len();
        revise(contents, keys, &[]);
        Ok(contents.len() != length)
    };
    let is_removed = locate(user, config)?.map_or(Ok(false), |file| file.edit(shrink))?;
    Ok(if is_removed { "Key removed" } else { "Key not present" })
}

/// Stops a key from logging in as a user.
#[function("ssh.rm_auth_key", example = "ada AAAAC3Nza...")]
fn rm_auth_key(
    user: String,
    key: String,
    #[default(".ssh/authorized_keys")] config: String,
    #[default(())] _fingerprint_hash_type: Fingerprints,
) -> Result<&'static str> {
    remove(&user, &config, &[key])
}

/// Stops every key in a file from logging in as a user.
#[function("ssh.rm_auth_key_from_file", example = "ada salt://keys/ada.pub")]
fn rm_auth_key_from_file(job: &Job, #[flatten] file: FromFile) -> Result<&'static str> {
    let Some(keys) = file.keys(job, &[])? else { return Ok("fail") };
    remove(&file.user, &file.config, &keys.into_iter().map(|key| key.key).collect::<Vec<_>>())
}
