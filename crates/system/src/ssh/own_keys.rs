//! The functions that read the key pairs of the host and of its users.

use std::fs;
use std::path::{Path, PathBuf};

use brine_job::function;
use brine_os::accounts::User;
use brine_value::{Dict, Error, Result, Value};

use super::key_file::KeyFile;
use crate::account::list_users;
use crate::arguments::texts;
use crate::file::path::{At, base_name};

fn text_of(path: PathBuf) -> Option<String> {
    let contents = KeyFile { path, owner: None }.read().inspect_err(|error| tracing::debug!("{error}"));
    Some(String::from_utf8_lossy(&contents.ok()??).trim().to_owned())
}

/// Returns the host's keys by type, such as `rsa`, `rsa.pub` and `rsa-cert.pub`.
#[function("ssh.host_keys", example = "private=False")]
fn host_keys(
    keydir: Option<PathBuf>,
    #[default(true)] private: bool,
    #[default(true)] certs: bool,
) -> Result<Dict> {
    let (folder, keys) = (keydir.unwrap_or_else(|| "/etc/ssh".into()), Dict::new());
    for entry in fs::read_dir(&folder).at(&folder)?.flatten() {
        let name = entry.file_name().to_string_lossy().into_owned();
        let Some((kind, end)) = name.strip_prefix("ssh_host_").and_then(|rest| rest.rsplit_once("_key"))
        else {
            continue;
        };
        if end == ".pub" || (end.is_empty() && private) || (end == "-cert.pub" && certs) {
            keys.insert(format!("{kind}{end}"), text_of(entry.path()).unwrap_or_default());
        }
    }
    Ok(keys)
}

/// The file that was named, none for `False`, or else the usual ones.
fn file_names(given: Option<Value>, suffix: &str) -> Vec<String> {
    match given {
        Some(Value::Bool(false)) => Vec::new(),
        Some(name) if name.is_truthy() => vec![name.to_string()],
        _ => ["rsa", "dsa", "ecdsa", "ed25519"].map(|kind| format!("id_{kind}{suffix}")).into(),
    }
}

/// Returns the key pairs of one user, several or all. `pubfile` and `prvfile` name a file, or are `False`.
#[function("ssh.user_keys", example = "user=ada prvfile=False")]
fn user_keys(user: Option<Value>, pubfile: Option<Value>, prvfile: Option<Value>) -> Result<Dict> {
    let users = user.filter(Value::is_truthy).map_or_else(|| list_users(None), |users| Ok(texts(&users)))?;
    let names = [file_names(pubfile, ".pub"), file_names(prvfile, "")].concat();
    let keys_of = |user: &String| {
        let folder = User::by_name(user)?.home.join(".ssh");
        let key = |name: &String| {
            let label = if name.starts_with('/') { base_name(name) } else { name };
            Some((label.to_owned(), text_of(folder.join(name))?))
        };
        let keys: Dict = names.iter().filter_map(key).collect();
        (!keys.is_empty()).then(|| (user.clone(), keys))
    };
    Ok(users.iter().filter_map(keys_of).collect())
}

/// Whether a private key says in its PEM header that it is encrypted.
#[function("ssh.key_is_encrypted", example = "/root/.ssh/id_rsa")]
fn key_is_encrypted(key: String) -> Result<bool> {
    let contents = brine_files::read_whole(Path::new(&key))?;
    let text = String::from_utf8_lossy(&contents);
    if !text.lines().any(|line| line.contains("BEGIN ") && line.contains("PRIVATE KEY")) {
        return Err(Error::execution(format!("{key} is not a private key")));
    }
    Ok(text.contains("ENCRYPTED"))
}
