//! Options that masters and minions share.

use std::path::PathBuf;
use std::time::Duration;

use brine_value::{Dict, Value};

options! {
    /// This minion's id, or this master's.
    ID: String = "id";
    /// The folder that default paths are taken to be under.
    ROOT_DIR: PathBuf = "root_dir";
    /// The configuration file that was read.
    CONF_FILE: PathBuf = "conf_file";
    /// Where keys are kept.
    PKI_DIR: PathBuf = "pki_dir";
    /// Where cached files and the job store are kept.
    CACHEDIR: PathBuf = "cachedir";
    /// Where the event sockets are made.
    SOCK_DIR: PathBuf = "sock_dir";
    /// The account that the daemon runs as.
    USER: String = "user";
    /// The digest for file hashes and key fingerprints.
    HASH_TYPE: String = "hash_type";
    /// The size in bits of a newly made RSA key.
    KEYSIZE: u32 = "keysize";
    /// The port that jobs are published on.
    PUBLISH_PORT: u16 = "publish_port";
    /// Named target expressions.
    NODEGROUPS: Dict = "nodegroups";
    /// `local` runs a minion without a master.
    FILE_CLIENT: String = "file_client";
    /// Files to read after the main one, as wildcards relative to it.
    DEFAULT_INCLUDE: Vec<String> = "default_include";
    /// More files to read, after those of `default_include`.
    INCLUDE: Vec<String> = "include";
    /// The folder that a relative `log_file` is under.
    LOG_DIR: Option<PathBuf> = "log_dir";
    /// The old name of `saltenv`.
    ENVIRONMENT: Option<crate::SaltEnv> = "environment";
    /// A domain to put after the id.
    APPEND_DOMAIN: Option<String> = "append_domain";
    /// Keeps a guessed id in the `minion_id` file, and reads it from there.
    MINION_ID_CACHING: bool = "minion_id_caching";
    /// Makes a guessed id lower case.
    MINION_ID_LOWERCASE: bool = "minion_id_lowercase";
    /// A domain to take off a guessed id, or `True` for any.
    MINION_ID_REMOVE_DOMAIN: Value = "minion_id_remove_domain";
    /// Which of `pki_dir`, `cachedir`, `extension_modules` and `pidfile` get a folder named by the id.
    APPEND_MINIONID_CONFIG_DIRS: Vec<String> = "append_minionid_config_dirs";
    /// Grains to set, over the collected ones and those of the `grains` file.
    GRAINS: Dict = "grains";
    /// Merges the sources of grains in depth instead of replacing top-level keys.
    GRAINS_DEEP_MERGE: bool = "grains_deep_merge";
    /// Collected grains to leave out, as wildcards or regular expressions.
    GRAINS_BLACKLIST: Vec<String> = "grains_blacklist";
    /// Gives the minion no grains at all.
    SKIP_GRAINS: bool = "skip_grains";
    /// Asks the resolver for the names of this host's addresses, for the `fqdns` grain.
    ENABLE_FQDNS_GRAINS: bool = "enable_fqdns_grains";
    /// Lists graphics cards in the `gpus` grain.
    ENABLE_GPU_GRAINS: bool = "enable_gpu_grains";
    /// Prefers IPv6: a master listens on it, and a minion looks for its master there.
    IPV6: bool = "ipv6";
    /// Takes any key from the other side, even in place of a known one.
    OPEN_MODE: bool = "open_mode";
    /// The name of the key pair that signs the master's public key.
    MASTER_SIGN_KEY_NAME: String = "master_sign_key_name";
    /// Has a master sign each job, and a minion check that it did.
    SIGN_PUB_MESSAGES: bool = "sign_pub_messages";
    /// Sends a job only to the minions that it names. Both sides must have the same setting.
    ZMQ_FILTERING: bool = "zmq_filtering";
    /// The size in bytes past which an event's largest values are trimmed.
    MAX_EVENT_SIZE: usize = "max_event_size";
    /// For each glob of event tags, the SLS files that react to it; or a file that holds that list.
    REACTOR: Value = "reactor";
    /// How many runner and wheel reactions run at once.
    REACTOR_WORKER_THREADS: usize = "reactor_worker_threads";
    /// How many events, and how many runner and wheel reactions, may wait before new ones are dropped.
    REACTOR_WORKER_HWM: usize = "reactor_worker_hwm";
    /// Only `reactor`, which a minion needs to react to its events.
    ENGINES: Value = "engines";
    /// How often a daemon does its chores.
    LOOP_INTERVAL: Duration = "loop_interval";
    /// The size in bytes of the chunks that files are sent in.
    FILE_BUFFER_SIZE: u64 = "file_buffer_size";
}
