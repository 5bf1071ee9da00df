//! Options that masters and minions share.

use std::path::PathBuf;

use brine_value::Dict;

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
}
