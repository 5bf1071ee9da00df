//! Options of proxy minions.

use brine_value::Dict;

options! {
    /// The id of the device that a proxy minion stands for. `--proxyid` sets it.
    PROXYID: Option<String> = "proxyid";
    /// A device's `proxytype` and its driver's settings. If unset, the pillar key of this name is used.
    PROXY: Dict = "proxy";
    /// `deltaproxy` has a proxy minion also serve each device in `proxy:ids`. The default is `proxy`.
    METAPROXY: Option<String> = "metaproxy";
    /// `False` stops a proxy minion from checking on a device that is connected.
    PROXY_KEEP_ALIVE: Option<bool> = "proxy_keep_alive";
    /// The minutes between those checks; 1 if unset.
    PROXY_KEEP_ALIVE_INTERVAL: Option<f64> = "proxy_keep_alive_interval";
    /// `False` leaves the driver's grains out of a device's grains.
    PROXY_MERGE_GRAINS_IN_MODULE: Option<bool> = "proxy_merge_grains_in_module";
    /// Whether a device's pillar is merged into its options.
    PROXY_MERGE_PILLAR_IN_OPTS: bool = "proxy_merge_pillar_in_opts";
    /// How it is merged, as for `pillar_source_merging_strategy`.
    PROXY_MERGE_PILLAR_IN_OPTS_STRATEGY: Option<String> = "proxy_merge_pillar_in_opts_strategy";
    /// Whether lists are joined in that merge.
    PROXY_DEEP_MERGE_PILLAR_IN_OPTS: bool = "proxy_deep_merge_pillar_in_opts";
    /// `False` stops a device from taking `mine_interval` from its pillar.
    PROXY_MINES_PILLAR: Option<bool> = "proxy_mines_pillar";
    /// Brine's own. Globs of the functions and states that a device's jobs may run on the proxy's own host.
    PROXY_HOST_FUNCTIONS: Vec<String> = "proxy_host_functions";
}
