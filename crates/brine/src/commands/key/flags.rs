//! The command line of `salt-key`.

use std::path::PathBuf;

use clap::{Args, Parser, value_parser};

use crate::flags::{CommonFlags, OutputFlags, truth};

/// List, accept, reject and delete minions' keys, and make key pairs.
#[derive(Parser)]
// Here `-l` means `--list`.
#[command(name = "salt-key", mut_arg("log_level", |flag| flag.short(None)))]
pub struct Flags {
    #[command(flatten)]
    pub action: Action,
    /// Do not ask
    #[arg(short, long, help_heading = "Options")]
    pub yes: bool,
    /// Print nothing
    #[arg(short, long, help_heading = "Options")]
    pub quiet: bool,
    /// Also accept rejected keys, or reject accepted ones
    #[arg(long, help_heading = "Options")]
    pub include_all: bool,
    /// Also reject accepted keys
    #[arg(long, help_heading = "Options")]
    pub include_accepted: bool,
    /// Also accept rejected keys
    #[arg(long, help_heading = "Options")]
    pub include_rejected: bool,
    /// Also accept or reject denied keys
    #[arg(long, help_heading = "Options")]
    pub include_denied: bool,
    /// Whether a deletion or rejection makes the master change the key that jobs are sealed with
    #[arg(long, value_name = "BOOL", value_parser = truth, help_heading = "Options")]
    pub rotate_aes_key: Option<bool>,
    /// Whether to keep the cached grains, pillar and mine of deleted minions
    #[arg(long, value_name = "BOOL", value_parser = truth, help_heading = "Options")]
    pub preserve_minions: Option<bool>,
    /// The account to run as
    #[arg(short, long, help_heading = "Options")]
    pub user: Option<String>,
    #[command(flatten)]
    pub generate: Generate,
    #[command(flatten)]
    pub output: OutputFlags,
    #[command(flatten)]
    pub common: CommonFlags,
}

#[derive(Args)]
#[group(multiple = false)]
#[command(next_help_heading = "Actions (GLOBS may be several, with commas)")]
pub struct Action {
    /// List the keys that are accepted (acc), unaccepted (un, pre), rejected (rej) or denied (den), or all
    #[arg(short, long, value_name = "STATE")]
    pub list: Option<String>,
    /// List all keys; the default
    #[arg(short = 'L', long)]
    pub list_all: bool,
    /// Accept pending keys
    #[arg(short, long, value_name = "GLOBS")]
    pub accept: Option<String>,
    /// Accept all pending keys
    #[arg(short = 'A', long)]
    pub accept_all: bool,
    /// Reject pending keys
    #[arg(short, long, value_name = "GLOBS")]
    pub reject: Option<String>,
    /// Reject all pending keys
    #[arg(short = 'R', long)]
    pub reject_all: bool,
    /// Delete keys
    #[arg(short, long, value_name = "GLOBS")]
    pub delete: Option<String>,
    /// Delete all keys
    #[arg(short = 'D', long)]
    pub delete_all: bool,
    /// Print keys
    #[arg(short, long, value_name = "GLOBS")]
    pub print: Option<String>,
    /// Print all keys
    #[arg(short = 'P', long)]
    pub print_all: bool,
    /// Print fingerprints
    #[arg(short, long, value_name = "GLOBS")]
    pub finger: Option<String>,
    /// Print all fingerprints, the master's own among them
    #[arg(short = 'F', long)]
    pub finger_all: bool,
    /// Make NAME.pem and NAME.pub
    #[arg(long, value_name = "NAME")]
    pub gen_keys: Option<String>,
    /// Sign the master's public key, for master_use_pubkey_signature
    #[arg(long)]
    pub gen_signature: bool,
}

#[derive(Args, Clone)]
#[command(next_help_heading = "Making keys and signatures")]
pub struct Generate {
    /// Where --gen-keys writes
    #[arg(long, value_name = "DIR", default_value = ".")]
    pub gen_keys_dir: PathBuf,
    /// The size of a new key
    #[arg(long, value_name = "BITS", default_value_t = 2048, value_parser = value_parser!(u32).range(2048..=8192))]
    pub keysize: u32,
    /// The private key to sign with
    #[arg(long = "priv", id = "priv", value_name = "FILE")]
    pub private: Option<PathBuf>,
    /// The public key to sign
    #[arg(long = "pub", id = "pub", value_name = "FILE")]
    pub public: Option<PathBuf>,
    /// The folder to write the signature in
    #[arg(long, value_name = "DIR")]
    pub signature_path: Option<PathBuf>,
    /// Make the signing key if there is none
    #[arg(long)]
    pub auto_create: bool,
}
