//! How a proxy minion's configuration differs from a minion's.

use brine_value::{Dict, Error, Result, dict};

use crate::{MinionId, opt};

/// The name of its file.
pub(crate) const NAME: &str = "proxy";

/// The files that every device reads, then those of one device.
pub(crate) fn includes(id: &MinionId) -> Vec<String> {
    let literal: String =
        id.chars().map(|c| if "*?[".contains(c) { format!("[{c}]") } else { c.into() }).collect();
    vec!["proxy.d/*.conf".into(), format!("proxy.d/{literal}/*.conf")]
}

/// Adds a proxy's defaults to what the files set, and keeps its folders apart from other devices'.
pub(crate) fn complete(settings: &Dict, id: &MinionId) -> Result<()> {
    let metaproxy = settings.get_str(opt::METAPROXY.name);
    if let Some(other) = metaproxy.filter(|name| !matches!(&**name, "proxy" | "deltaproxy")) {
        return Err(Error::value_error(format!("metaproxy '{other}' is not implemented")));
    }
    let defaults = dict! {
        "cachedir" => "/var/cache/salt/proxy",
        "default_include" => format!("proxy.d/{id}/*.conf"),
        "extension_modules" => "/var/cache/salt/proxy/extmods",
        "pki_dir" => "/etc/salt/pki/proxy",
        "sock_dir" => "/var/run/salt/proxy",
        "pidfile" => "/var/run/salt-proxy.pid",
        "proxy_always_alive" => true,
    };
    if !settings.flag(opt::LOG_DIR.name) {
        defaults.insert("log_file", "/var/log/salt/proxy");
    }
    settings.update(&defaults.entries().iter().filter(|(name, _)| !settings.contains(*name)).collect());
    let mut own: Vec<String> =
        settings.get(opt::APPEND_MINIONID_CONFIG_DIRS.name).unwrap_or_default().to()?;
    own.extend(["cachedir", "extension_modules", "pidfile"].map(String::from));
    own.sort();
    own.dedup();
    settings.update(&dict! { opt::APPEND_MINIONID_CONFIG_DIRS.name => own, opt::ID.name => id });
    Ok(())
}
