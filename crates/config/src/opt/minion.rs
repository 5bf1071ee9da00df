//! Options of the minion daemon and its link to a master.

use std::time::Duration;

use brine_value::{Dict, Value};

options! {
    /// The master, as `host` or `host:port`. A list is tried in turn.
    MASTER: Vec<String> = "master";
    /// `str`, `failover`, or `disable` for no master.
    MASTER_TYPE: String = "master_type";
    /// The master's port for requests and returns.
    MASTER_PORT: u16 = "master_port";
    /// Shuffles the list of masters.
    RANDOM_MASTER: bool = "random_master";
    /// The old name of `random_master`.
    MASTER_SHUFFLE: bool = "master_shuffle";
    /// With `failover`, goes back to the first master once it answers again.
    MASTER_FAILBACK: bool = "master_failback";
    /// Seconds between those attempts, if not `master_alive_interval`.
    MASTER_FAILBACK_INTERVAL: Duration = "master_failback_interval";
    /// If above 0, how often the masters are tried before `salt-call` fails and the daemon logs an error.
    MASTER_TRIES: i64 = "master_tries";
    /// The most seconds between look-ups of a name that fails. At 0, a daemon that starts with one stops.
    RETRY_DNS: Duration = "retry_dns";
    /// How often such a daemon looks again before it stops.
    RETRY_DNS_COUNT: Option<u32> = "retry_dns_count";
    /// The most seconds that the daemon waits before its first sign-in.
    RANDOM_STARTUP_DELAY: Duration = "random_startup_delay";
    /// Minutes between `minion_ping` events.
    PING_INTERVAL: f64 = "ping_interval";
    /// Sends events and returns to a master although files and pillar are local.
    USE_MASTER_WHEN_LOCAL: bool = "use_master_when_local";
    /// Seconds of silence after which the master is pinged, and again before it counts as lost.
    MASTER_ALIVE_INTERVAL: Duration = "master_alive_interval";
    /// The fingerprint that the master's key must have.
    MASTER_FINGER: String = "master_finger";
    /// Takes any master whose key is signed by the signing key, and no other.
    VERIFY_MASTER_PUBKEY_SIGN: bool = "verify_master_pubkey_sign";
    /// Checks that signature even for the key that is already pinned.
    ALWAYS_VERIFY_SIGNATURE: bool = "always_verify_signature";
    /// Signs each request.
    MINION_SIGN_MESSAGES: bool = "minion_sign_messages";
    /// How keys are wrapped: `OAEP-SHA1` or `OAEP-SHA224`.
    ENCRYPTION_ALGORITHM: String = "encryption_algorithm";
    /// How replies are signed: `PKCS1v15-SHA1` or `PKCS1v15-SHA224`.
    SIGNING_ALGORITHM: String = "signing_algorithm";
    /// The grains that are sent at sign-in, for the master's `autosign_grains_dir`.
    AUTOSIGN_GRAINS: Option<Vec<String>> = "autosign_grains";
    /// Seconds to wait for the answer to a sign-in.
    AUTH_TIMEOUT: Duration = "auth_timeout";
    /// How many times `salt-call` waits that long.
    AUTH_TRIES: u32 = "auth_tries";
    /// Seconds between sign-ins while the key is pending.
    ACCEPTANCE_WAIT_TIME: Duration = "acceptance_wait_time";
    /// If set, that wait doubles up to this.
    ACCEPTANCE_WAIT_TIME_MAX: Duration = "acceptance_wait_time_max";
    /// Keeps signing in after the key is rejected, instead of stopping.
    REJECTED_RETRY: bool = "rejected_retry";
    /// The most seconds to wait before trying a master again that could not be trusted.
    RANDOM_REAUTH_DELAY: Duration = "random_reauth_delay";
    /// The most milliseconds before the first attempt to reach a lost master.
    RECON_DEFAULT: u32 = "recon_default";
    /// That wait doubles up to this many milliseconds.
    RECON_MAX: u32 = "recon_max";
    /// Waits a random part of that time, so that a fleet does not come back all at once.
    RECON_RANDOMIZE: bool = "recon_randomize";
    /// Seconds to wait for the answer to a request.
    REQUEST_CHANNEL_TIMEOUT: Duration = "request_channel_timeout";
    /// How many times a request is sent.
    REQUEST_CHANNEL_TRIES: u32 = "request_channel_tries";
    /// The least seconds to wait for the master to take a return.
    RETURN_RETRY_TIMER: Duration = "return_retry_timer";
    /// The most seconds to wait for it.
    RETURN_RETRY_TIMER_MAX: Duration = "return_retry_timer_max";
    /// How many times a return is sent.
    RETURN_RETRY_TRIES: u32 = "return_retry_tries";
    /// Keeps `salt-call` from sending its result to the master.
    NO_RETURN_EVENT: bool = "no_return_event";
    /// Data that `salt-call` sends with its result.
    METADATA: Value = "metadata";
    /// Options that are sent with each request for pillar.
    PASS_TO_EXT_PILLARS: Vec<String> = "pass_to_ext_pillars";
    /// How many jobs run at once. Others wait their turn.
    PROCESS_COUNT_MAX: i64 = "process_count_max";
    /// How many job ids are remembered, so that no job runs twice.
    MINION_JID_QUEUE_HWM: usize = "minion_jid_queue_hwm";
    /// Keeps each result in `cachedir/minion_jobs`, for `saltutil.find_cached_job`.
    CACHE_JOBS: bool = "cache_jobs";
    /// A compound job returns lists, not dicts by function.
    MULTIFUNC_ORDERED: bool = "multifunc_ordered";
    /// Also announces a start as `minion_start`.
    ENABLE_LEGACY_STARTUP_EVENTS: bool = "enable_legacy_startup_events";
    /// The grains that start events hold.
    START_EVENT_GRAINS: Vec<String> = "start_event_grains";
    /// Updates the mine on a timer.
    MINE_ENABLED: bool = "mine_enabled";
    /// Minutes between those updates.
    MINE_INTERVAL: f64 = "mine_interval";
    /// The functions whose results go to the mine.
    MINE_FUNCTIONS: Value = "mine_functions";
    /// The only extensions of each kind that `saltutil.sync_*` looks at.
    EXTMOD_WHITELIST: Dict = "extmod_whitelist";
    /// The extensions of each kind that it passes over.
    EXTMOD_BLACKLIST: Dict = "extmod_blacklist";
}
