//! Commands from local clients. Each proves who it is with the text of a file in `cachedir`.

use std::collections::BTreeSet;
use std::fs::{self, Permissions};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::Path;

use brine_config::{Options, opt};
use brine_os::accounts::{User, current_uid, current_user_name};
use brine_os::atomic::{Attributes, Replacement};
use brine_value::{Dict, Error, Result, Value, dict};
use brine_wire::crypto::{SecretKey, same_secret};

use crate::acl::{Acl, Rules};
use crate::log::throttled;
use crate::master::Master;
use crate::patterns::fits;
use crate::{lines, publish};

/// The length of the keys that Salt and Brine make.
const SHORTEST_KEY: usize = 76;

pub(crate) struct Clients {
    pub(crate) acl: Acl,
    own_user: String,
    own_key: String,
    /// Each user of `publisher_acl`, with that user's key.
    others: Vec<(String, String)>,
    sudo_acl: bool,
}

/// Who has sent a command.
pub(crate) struct Client {
    /// The name that the job and the logs show.
    pub(crate) name: String,
    /// Whose rules in `publisher_acl` bind this client. `None` may do anything.
    pub(crate) bound_as: Option<String>,
    /// Rules that bind in place of any in `publisher_acl`.
    pub(crate) rules: Option<Rules>,
}

impl Clients {
    /// Writes a key file for the master's own user, and a new one for each user that has rules.
    pub(crate) fn new(options: &Options) -> Result<Self> {
        let (acl, cachedir, own_user) = (Acl::new(options)?, options.get(opt::CACHEDIR), current_user_name());
        let mut others = Vec::new();
        for user in
            accounts_with_rules(&acl).into_iter().filter(|user| user.name != own_user && user.uid != 0)
        {
            let key = write_key(&cachedir, &user.name, (current_uid() == 0).then_some(user.uid))?;
            others.push((user.name, key));
        }
        if !others.is_empty() {
            let passable = |mode: Permissions| {
                fs::set_permissions(&cachedir, Permissions::from_mode(mode.mode() | 0o001))
            };
            let opened = cachedir.metadata().and_then(|folder| passable(folder.permissions()));
            opened.map_err(|error| Error::io(&error, &cachedir))?;
        }
        let sudo_acl = options.get(opt::SUDO_ACL) && acl.users().next().is_some();
        let own_key =
            kept_key(&cachedir, &own_user).map_or_else(|| write_key(&cachedir, &own_user, None), Ok)?;
        Ok(Self { own_key, acl, own_user, others, sudo_acl })
    }

    /// The key says who the client is. Only the holder of the master's own may go by another name.
    pub(crate) fn identify(&self, load: &Dict) -> Option<Client> {
        let given = load.get_str("key")?;
        let is = |key: &str| same_secret(key.as_bytes(), given.trim().as_bytes());
        if is(&self.own_key) {
            let name = load.get_str("user").map_or_else(|| self.own_user.clone(), |name| name.to_string());
            let bound_as = name.strip_prefix("sudo_").filter(|_| self.sudo_acl).map(str::to_owned);
            return Some(Client { name, bound_as, rules: None });
        }
        let (name, _) = self.others.iter().find(|(_, key)| is(key))?;
        Some(Client { name: name.clone(), bound_as: Some(name.clone()), rules: None })
    }
}

/// Patterns are matched against local accounts only; a plain name may come from any directory.
fn accounts_with_rules(acl: &Acl) -> Vec<User> {
    if acl.users().next().is_none() {
        return Vec::new();
    }
    let passwd = fs::read_to_string("/etc/passwd").unwrap_or_default();
    let local = passwd.lines().filter_map(|line| line.split(':').next());
    let matched = local.filter(|name| acl.users().any(|pattern| fits(name, pattern)));
    matched.chain(acl.users()).collect::<BTreeSet<_>>().into_iter().filter_map(User::by_name).collect()
}

/// Salt's client reads the key once, so it outlasts a restart, unless another could have read it.
fn kept_key(cachedir: &Path, user: &str) -> Option<String> {
    let path = cachedir.join(format!(".{user}_key"));
    let about = path.symlink_metadata().ok()?;
    let is_private = about.is_file() && about.uid() == current_uid() && about.mode() & 0o077 == 0;
    let key = fs::read_to_string(path).ok()?.trim().to_owned();
    (is_private && key.len() >= SHORTEST_KEY).then_some(key)
}

fn write_key(cachedir: &Path, user: &str, uid: Option<u32>) -> Result<String> {
    let key = SecretKey::generate()?.text();
    let mut file = Replacement::begin(cachedir.join(format!(".{user}_key")))?;
    file.append(key.as_bytes())?;
    file.seal(Attributes { uid: uid.or(Some(current_uid())), gid: None, mode: Some(0o600) })?.commit()?;
    Ok(key)
}

pub(crate) fn refusal(name: &str, message: &str) -> Value {
    dict! { "error" => dict! { "name" => name, "message" => message } }.into()
}

pub(crate) fn unauthorized() -> Value {
    refusal("AuthorizationError", "Authorization error occurred.")
}

/// The clear commands that do not wait. `known` is who has logged in, if anyone has.
pub(crate) fn answer(master: &Master, command: &str, load: &Dict, known: Option<Client>) -> Value {
    let run: fn(&Master, &Client, &Dict) -> Result<Value> = match command {
        "publish" => publish::for_client,
        "ping" => ping,
        "_brine_reactor" => crate::reactor::manage,
        "_brine_reread" => crate::reactor::reread,
        "_brine_present" => present,
        "_brine_roll_call" => lines::roll_call,
        _ => {
            throttled!(warn, "Refused the unknown clear command '{command}'");
            return Dict::new().into();
        }
    };
    let Some(client) = known.or_else(|| master.clients.identify(load)) else {
        throttled!(warn, "Authentication failure of type \"user\" occurred.");
        return refusal("AuthenticationError", "Authentication error occurred.");
    };
    run(master, &client, load).unwrap_or_else(|error| {
        throttled!(warn, "Could not carry out {command} for {}: {error}", client.name);
        refusal("SaltInvocationError", &error.message)
    })
}

fn ping(_: &Master, _: &Client, load: &Dict) -> Result<Value> {
    load.remove("key");
    Ok(load.into())
}

/// `{id: address}` of the connected minions that are still accepted.
fn present(master: &Master, client: &Client, _: &Dict) -> Result<Value> {
    if client.bound_as.is_some() {
        return Ok(unauthorized());
    }
    let (connected, accepted) = (crate::cluster::present(master)?, master.roster.accepted()?);
    Ok(accepted.iter().filter_map(|id| Some((id, connected.get(id)?.to_string()))).collect::<Dict>().into())
}
