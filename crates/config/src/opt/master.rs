//! Options of the master daemon.

use std::path::PathBuf;
use std::time::Duration;

use brine_value::Dict;

options! {
    /// The address that the master listens on.
    INTERFACE: String = "interface";
    /// The port that takes requests and returns.
    RET_PORT: u16 = "ret_port";
    /// How many connections may wait to be accepted on each port.
    ZMQ_BACKLOG: u32 = "zmq_backlog";
    /// How many jobs may wait for one minion before it is disconnected.
    PUB_HWM: usize = "pub_hwm";
    /// How many pillars are compiled at once.
    WORKER_THREADS: usize = "worker_threads";
    /// The limit on open descriptors that the master asks for.
    MAX_OPEN_FILES: u64 = "max_open_files";
    /// The name that jobs carry, for minions that have several masters.
    MASTER_ID: Option<String> = "master_id";

    /// The passphrase of the master's private key.
    KEY_PASS: Option<String> = "key_pass";
    /// Sends a signature of the master's public key with each sign-in.
    MASTER_SIGN_PUBKEY: bool = "master_sign_pubkey";
    /// The passphrase of the key that makes that signature.
    SIGNING_KEY_PASS: Option<String> = "signing_key_pass";
    /// Reads that signature from a file instead of making it.
    MASTER_USE_PUBKEY_SIGNATURE: bool = "master_use_pubkey_signature";
    /// The name of that file, in `pki_dir`.
    MASTER_PUBKEY_SIGNATURE: Option<String> = "master_pubkey_signature";
    /// The algorithm that jobs are signed with.
    PUBLISH_SIGNING_ALGORITHM: String = "publish_signing_algorithm";
    /// How long the publish key and each session key last.
    PUBLISH_SESSION: Duration = "publish_session";
    /// Changes the publish key when a minion's key is deleted or rejected.
    ROTATE_AES_KEY: bool = "rotate_aes_key";
    /// Pings every minion when the publish key changes, so that each signs in again at once.
    PING_ON_ROTATE: bool = "ping_on_rotate";
    /// The oldest version of the protocol that is answered. Below 2, none is.
    MINIMUM_AUTH_VERSION: i64 = "minimum_auth_version";
    /// The age past which a request is refused; 0 for none.
    REQUEST_SERVER_TTL: u32 = "request_server_ttl";

    /// Accepts every new key.
    AUTO_ACCEPT: bool = "auto_accept";
    /// A file of ids, globs and regular expressions whose new keys are accepted.
    AUTOSIGN_FILE: Option<PathBuf> = "autosign_file";
    /// A file of ids, globs and regular expressions whose new keys are rejected.
    AUTOREJECT_FILE: Option<PathBuf> = "autoreject_file";
    /// A folder of files, each named after a grain and listing the values that get a key accepted.
    AUTOSIGN_GRAINS_DIR: Option<PathBuf> = "autosign_grains_dir";
    /// For how many minutes a file in `minions_autosign` counts; 0 for ever.
    AUTOSIGN_TIMEOUT: Option<u32> = "autosign_timeout";
    /// Trusts those files even if one of the master's groups may write to them.
    PERMISSIVE_PKI_ACCESS: bool = "permissive_pki_access";
    /// How many minions may be connected; 0 for any number.
    MAX_MINIONS: usize = "max_minions";
    /// Lets a minion delete its own key.
    ALLOW_MINION_KEY_REVOKE: bool = "allow_minion_key_revoke";
    /// Fires `salt/auth` for each sign-in.
    AUTH_EVENTS: bool = "auth_events";
    /// The outcomes for which that event shows the minion's `autosign_grains`.
    AUTH_EVENTS_AUTOSIGN_GRAINS: Vec<String> = "auth_events_autosign_grains";

    /// What each local user may run, and on which minions.
    PUBLISHER_ACL: Dict = "publisher_acl";
    /// The `users` who may run nothing, and the `modules` that nobody may run.
    PUBLISHER_ACL_BLACKLIST: Dict = "publisher_acl_blacklist";
    /// Holds users of `sudo` to `publisher_acl`.
    SUDO_ACL: bool = "sudo_acl";
    /// Which minions may read which mine functions. Unset, all may read all.
    MINE_GET: Option<Dict> = "mine_get";
    /// Lets minions push files to the master.
    FILE_RECV: bool = "file_recv";
    /// The largest pushed file, in MiB.
    FILE_RECV_MAX_SIZE: u32 = "file_recv_max_size";

    /// The PostgreSQL database that takes the place of SQLite and the key folders, and that masters share.
    STORE_URL: Option<String> = "store_url";
    /// Stores returns.
    JOB_CACHE: bool = "job_cache";
    /// How long jobs and their returns are kept; 0 for ever.
    KEEP_JOBS_SECONDS: Duration = "keep_jobs_seconds";
    /// The same in hours, if `keep_jobs_seconds` is left alone.
    KEEP_JOBS: Option<Duration> = "keep_jobs";
    /// Stores each minion's grains, pillar and mine.
    MINION_DATA_CACHE: bool = "minion_data_cache";
    /// Fires `minion/refresh/ID` when it does.
    MINION_DATA_CACHE_EVENTS: bool = "minion_data_cache_events";
    /// Stores the mine even without `minion_data_cache`.
    ENFORCE_MINE_CACHE: bool = "enforce_mine_cache";
    /// Keeps a minion's data after its key is deleted.
    PRESERVE_MINION_CACHE: bool = "preserve_minion_cache";
    /// Fires `salt/presence/present` and `salt/presence/change`.
    PRESENCE_EVENTS: bool = "presence_events";
}
