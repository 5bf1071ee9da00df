//! The options that a device takes from its pillar.

use brine_config::{Identity, Options, opt};
use brine_render::Strategy;
use brine_text::fnmatch;
use brine_value::{Dict, Result, Value, dict};

/// Who the device is, where its files are, whom it trusts and what it may do to this host.
const NEVER_MERGED: &str = "
    __* cachedir conf_file config_dir default_include extension_modules file_client grains id master master_*
    metaproxy pillar pki_dir proxy proxy_host_functions proxyid root_dir sock_dir subproxy";

/// Always made from `configured`, so that what has left the pillar leaves the options.
pub fn with_pillar(configured: &Options, identity: &Identity) -> Result<Options> {
    let (pillar, present) = (identity.pillar(), identity.options());
    // These two follow the master that is in use.
    let own: Dict = [opt::MASTER.name, "master_list"]
        .into_iter()
        .filter_map(|name| Some((name, present.value(name)?)))
        .collect();
    if configured.get(opt::PROXY).is_empty() {
        own.insert(
            opt::PROXY.name,
            pillar.get("proxy").and_then(|it| it.as_dict().cloned()).unwrap_or_default(),
        );
    }
    let offered: Dict = if configured.get(opt::PROXY_MERGE_PILLAR_IN_OPTS) {
        pillar.thaw()
    } else {
        let interval = pillar.get(opt::MINE_INTERVAL.name);
        let interval = interval.filter(|_| configured.get(opt::PROXY_MINES_PILLAR) != Some(false));
        interval.map(|interval| (opt::MINE_INTERVAL.name, interval)).into_iter().collect()
    };
    let strategy = Strategy::named(
        &configured.get(opt::PROXY_MERGE_PILLAR_IN_OPTS_STRATEGY).unwrap_or_else(|| "smart".into()),
        "yaml",
        configured.get(opt::PROXY_DEEP_MERGE_PILLAR_IN_OPTS),
    );
    let merge = |name: &str, value: &Value| {
        let merged: Dict = configured.value(name).map(|old| (name, old)).into_iter().collect();
        strategy.merge_into(&merged, &dict! { name => value })?;
        Options::from_dict(configured.role(), &merged).map(|_| merged)
    };
    let is_open =
        |name: &&str| !NEVER_MERGED.split_ascii_whitespace().any(|glob| fnmatch::matches(name, glob));
    for (key, value) in offered.entries().iter() {
        match key.as_str().filter(is_open).map(|name| merge(name, value)) {
            Some(Ok(merged)) => own.update(&merged),
            // The cause would quote the value, which may be a secret.
            Some(Err(_)) => {
                tracing::error!("'{key}' in the pillar of '{}' does not suit that option", identity.id())
            }
            None => {}
        }
    }
    configured.with(&own)
}
