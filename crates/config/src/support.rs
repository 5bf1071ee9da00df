//! Which of Salt's options a user set in vain.

use std::collections::HashMap;
use std::fmt;

use brine_text::fnmatch;
use brine_value::{Dict, Place, Str, Value};

use crate::{Role, opt};

/// One of Salt's options that is set to something other than its default, and that Brine does not act on.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Unimplemented {
    pub name: Str,
    pub place: Place,
    /// Running without it would allow what the user meant to forbid, so a daemon must not start.
    pub restricts_access: bool,
}

impl fmt::Display for Unimplemented {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let outcome = if self.restricts_access { "it restricts access" } else { "has no effect" };
        write!(f, "{}: option '{}' is not implemented, and {outcome}", self.place, self.name)
    }
}

/// Salt's options that have no default, or none for one of the roles.
const WITHOUT_DEFAULT: &str = "
    add_proxymodule_to_opts auth_events_autosign_grains autoreject_file autosign_file autosign_grains
    autosign_grains_dir bootstrap_delay client_acl client_acl_blacklist cmd_blacklist_glob cmd_whitelist_glob color
    color_theme enable_whitelist_modules event_return_queue_max_seconds ext_pillar ext_pillar_first fibre_channel_grains
    grains_refresh_pre_exec iscsi_grains master_id metadata_server_grains mine_functions mine_get minion_pillar_cache
    module_executors netapi_disable_clients no_proxy nvme_grains output output_file pass_to_ext_pillars peer_run
    pillar_raise_on_missing presence_events reactor rest_cherrypy rest_timeout rest_tornado return roster roster_defaults
    roster_file rosters ssh_minion_opts ssh_run_pre_flight state_compress_ids state_output_pct syndic_master_port
    transport_opts use_yamlloader_old userdata_template";

const RESTRICTING: &str = "
    allow_minion_key_revoke always_verify_signature autoreject_file client_acl_blacklist cmd_blacklist_glob
    cmd_whitelist_glob decrypt_pillar_renderers disable_modules disable_returners drop_messages_signature_fail
    enable_whitelist_modules extmod_blacklist extmod_whitelist file_ignore_glob file_ignore_regex
    fileserver_followsymlinks fileserver_ignoresymlinks fips_mode global_state_conditions lock_saltenv master_finger
    max_minions mine_get minimum_auth_version on_demand_ext_pillar publisher_acl_blacklist renderer_blacklist
    renderer_whitelist request_server_ttl require_minion_sign_messages ssl sudo_user syndic_finger
    verify_master_pubkey_sign whitelist_modules whitelist_state_modules";

/// What only tunes Salt's processes, caches and libraries, or only matters on Windows. Wildcards.
const MEANINGLESS: &str = "
    *_niceness cache_sreqs con_cache cython_enable enable_lspci enable_zip_modules fileserver_list_cache_time
    fileserver_verify_config grains_cache grains_cache_expiration ipc_write_buffer key_cache lazy_loader_strict_matching
    loop_interval master_async_mworker master_mworker_max_inflight max_open_files memcache_* modules_max_memory
    multiprocessing optimization_order pub_hwm pub_server_write_queue_size reactor_refresh_interval
    roots_update_interval saltpip_* sock_pool_size verify_env win_* winrepo_* worker_pools worker_pools_enabled
    worker_threads zmq_backlog zmq_monitor";

pub(crate) fn unimplemented(role: Role, settings: &Dict, places: &HashMap<Str, Place>) -> Vec<Unimplemented> {
    let judge = |(key, value): (&Value, &Value)| {
        let name = key.to_str().filter(|name| opt::find(name).is_none())?;
        let is_in =
            |names: &str| names.split_ascii_whitespace().any(|listed| fnmatch::matches(&name, listed));
        let default = role.default_for(&name).or_else(|| is_in(WITHOUT_DEFAULT).then_some(Value::None))?;
        let is_default = *value == default || !(value.is_truthy() || default.is_truthy());
        if is_default || is_in(MEANINGLESS) {
            return None;
        }
        Some(Unimplemented { place: places.get(&name)?.clone(), restricts_access: is_in(RESTRICTING), name })
    };
    settings.entries().iter().filter_map(judge).collect()
}
