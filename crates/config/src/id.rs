//! Finding the id of a minion or a master.

use std::net::Ipv4Addr;
use std::path::Path;

use brine_text::codec;
use brine_value::{Error, Result, Value};

use crate::host::{self, Hosts};
use crate::{MinionId, Options, Role, files, opt};

/// The configured id, or else the cached one, or else a guess from the host's name.
pub(crate) fn find(options: &Options, may_write: bool) -> Result<String> {
    let configured = options.get(opt::ID);
    let mut id =
        if configured.is_empty() { cached_or_guessed(options, may_write)? } else { configured.clone() };
    let is_complete =
        |domain: &String| id.ends_with(domain) || id.ends_with('.') || id.parse::<Ipv4Addr>().is_ok();
    if let Some(domain) = options.get(opt::APPEND_DOMAIN).filter(|domain| !is_complete(domain)) {
        id = format!("{id}.{domain}");
    }
    Ok(if options.role() == Role::Master && configured.is_empty() { id + "_master" } else { id })
}

fn cached_or_guessed(options: &Options, may_write: bool) -> Result<String> {
    let path = options.get(opt::ROOT_DIR).join("etc/salt/minion_id");
    let caches = options.value(opt::MINION_ID_CACHING.name).is_none_or(|caches| caches.is_truthy());
    if caches && let Some(id) = cached(&path)? {
        return Ok(id);
    }
    let id = trim(guess(), options);
    if caches && may_write && options.role() == Role::Minion && !files::is_forbidden(&path) {
        // A user who may not write there makes the same guess next time.
        let _ = std::fs::create_dir_all(path.with_file_name(""));
        let _ = brine_os::atomic::write(&path, &id, 0o644);
    }
    Ok(id)
}

fn cached(path: &Path) -> Result<Option<String>> {
    let bytes = match files::read(path) {
        Err(_) if files::is_forbidden(path) => None,
        bytes => bytes?,
    };
    let in_file = |error: Error| Error::value_error(format!("{}, {error}", path.display()));
    let text = codec::source_text(bytes.as_deref().unwrap_or_default()).map_err(in_file)?;
    match text.lines().next().unwrap_or_default().trim() {
        "" | "localhost" => Ok(None),
        id => {
            MinionId::new(id).map(|_| Some(id.to_owned())).map_err(|error| in_file(error.context("line 1")))
        }
    }
}

fn guess() -> String {
    let name = host::name();
    let is_distinctive = |name: &str| {
        !name.is_empty() && !["localhost", "ip6-", "ipv6-"].iter().any(|usual| name.starts_with(usual))
    };
    let hosts = Hosts::about(&name);
    if let Some(found) = [hosts.qualified(&name), &name].into_iter().find(|name| is_distinctive(name)) {
        return found.to_owned();
    }
    let stored = std::fs::read_to_string("/etc/hostname").unwrap_or_default();
    let stored = stored.lines().map(str::trim).find(|line| !line.starts_with('#') && is_distinctive(line));
    stored.map(str::to_owned).or_else(first_address).unwrap_or_else(|| "localhost".into())
}

fn first_address() -> Option<String> {
    let addresses =
        nix::ifaddrs::getifaddrs().ok()?.filter_map(|entry| Some(entry.address?.as_sockaddr_in()?.ip()));
    addresses.filter(|address| !address.is_loopback()).min().map(|address| address.to_string())
}

fn trim(id: String, options: &Options) -> String {
    let mut id = if options.get(opt::MINION_ID_LOWERCASE) { id.to_lowercase() } else { id };
    let kept = match options.get(opt::MINION_ID_REMOVE_DOMAIN) {
        Value::Bool(true) if id.parse::<Ipv4Addr>().is_err() => id.find('.'),
        Value::Str(domain) => {
            id.to_ascii_lowercase().strip_suffix(&format!(".{}", domain.to_ascii_lowercase())).map(str::len)
        }
        _ => None,
    };
    id.truncate(kept.unwrap_or(id.len()));
    id
}

#[cfg(test)]
mod tests {
    use brine_value::dict;

    use super::*;

    #[test]
    fn a_guess_is_lowered_and_loses_its_domain() {
        let trimmed =
            |settings| trim("Web1.Example.org".into(), &Options::from_dict(Role::Minion, &settings).unwrap());
        assert_eq!(trimmed(dict! { "minion_id_lowercase" => true }), "web1.example.org");
        assert_eq!(trimmed(dict! { "minion_id_remove_domain" => true }), "Web1");
        assert_eq!(trimmed(dict! { "minion_id_remove_domain" => "ORG" }), "Web1.Example");
        assert_eq!(trimmed(dict! { "minion_id_remove_domain" => "other.org" }), "Web1.Example.org");
    }
}
