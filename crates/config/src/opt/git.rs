//! Options of `gitfs` and `git_pillar`. A remote may set most of them for itself.

use std::time::Duration;

use brine_value::Value;

options! {
    /// Where served files come from, in order: `roots` and `gitfs`.
    FILESERVER_BACKEND: Vec<String> = "fileserver_backend";
    /// Fires `salt/fileserver/gitfs/update` after each fetch.
    FILESERVER_EVENTS: bool = "fileserver_events";

    /// The repositories that are served, in the order that they are searched.
    GITFS_REMOTES: Vec<Value> = "gitfs_remotes";
    /// The folder of the file server under which the repositories appear.
    GITFS_MOUNTPOINT: String = "gitfs_mountpoint";
    /// The `ref`, `root` and `mountpoint` of single environments.
    GITFS_SALTENV: Value = "gitfs_saltenv";
    /// The only environments that are served: names, globs and regular expressions.
    GITFS_SALTENV_WHITELIST: Value = "gitfs_saltenv_whitelist";
    /// The environments that are not served.
    GITFS_SALTENV_BLACKLIST: Value = "gitfs_saltenv_blacklist";
    /// Serves only base and the environments that are given a `ref`.
    GITFS_DISABLE_SALTENV_MAPPING: bool = "gitfs_disable_saltenv_mapping";
    /// With `gitcli`, `gitfs_depth` applies. Whatever it is, the `git` program is used.
    GITFS_PROVIDER: Option<String> = "gitfs_provider";
    /// The branch, tag or commit that is the base environment.
    GITFS_BASE: String = "gitfs_base";
    /// The branch or tag for an environment that has none.
    GITFS_FALLBACK: String = "gitfs_fallback";
    /// The folder of each repository that is served.
    GITFS_ROOT: String = "gitfs_root";
    /// Which of `branch`, `tag` and `sha` a name may be, in the order that they are tried.
    GITFS_REF_TYPES: Value = "gitfs_ref_types";
    /// What is fetched.
    GITFS_REFSPECS: Value = "gitfs_refspecs";
    /// How many commits are fetched under the `gitcli` provider; 0 for all.
    GITFS_DEPTH: u32 = "gitfs_depth";
    /// The time between fetches.
    GITFS_UPDATE_INTERVAL: Duration = "gitfs_update_interval";
    /// Checks the certificate of an HTTPS remote.
    GITFS_SSL_VERIFY: bool = "gitfs_ssl_verify";
    /// The proxy for HTTP and HTTPS remotes.
    GITFS_PROXY: String = "gitfs_proxy";
    /// The user name for HTTPS remotes.
    GITFS_USER: String = "gitfs_user";
    /// That user's password.
    GITFS_PASSWORD: String = "gitfs_password";
    /// Sends the password over plain HTTP too.
    GITFS_INSECURE_AUTH: bool = "gitfs_insecure_auth";
    /// The private key for SSH remotes.
    GITFS_PRIVKEY: String = "gitfs_privkey";
    /// Its public half, which SSH works out for itself.
    GITFS_PUBKEY: String = "gitfs_pubkey";
    /// The passphrase of that key.
    GITFS_PASSPHRASE: String = "gitfs_passphrase";

    /// The branch of a pillar remote that names none.
    GIT_PILLAR_BRANCH: String = "git_pillar_branch";
    /// The pillar environment of each remote, in place of its branch's name.
    GIT_PILLAR_ENV: String = "git_pillar_env";
    /// Lets a remote use the files of others in its environment.
    GIT_PILLAR_INCLUDES: bool = "git_pillar_includes";
    /// With `gitcli`, `git_pillar_depth` applies. Whatever it is, the `git` program is used.
    GIT_PILLAR_PROVIDER: Option<String> = "git_pillar_provider";
    /// The branch, tag or commit that is the base environment.
    GIT_PILLAR_BASE: String = "git_pillar_base";
    /// The branch or tag for an environment that has none.
    GIT_PILLAR_FALLBACK: String = "git_pillar_fallback";
    /// The folder of each repository that is served.
    GIT_PILLAR_ROOT: String = "git_pillar_root";
    /// Which of `branch`, `tag` and `sha` a name may be, in the order that they are tried.
    GIT_PILLAR_REF_TYPES: Value = "git_pillar_ref_types";
    /// What is fetched.
    GIT_PILLAR_REFSPECS: Value = "git_pillar_refspecs";
    /// How many commits are fetched under the `gitcli` provider; 0 for all.
    GIT_PILLAR_DEPTH: u32 = "git_pillar_depth";
    /// The time between fetches.
    GIT_PILLAR_UPDATE_INTERVAL: Duration = "git_pillar_update_interval";
    /// Checks the certificate of an HTTPS remote.
    GIT_PILLAR_SSL_VERIFY: bool = "git_pillar_ssl_verify";
    /// The proxy for HTTP and HTTPS remotes.
    GIT_PILLAR_PROXY: String = "git_pillar_proxy";
    /// The user name for HTTPS remotes.
    GIT_PILLAR_USER: String = "git_pillar_user";
    /// That user's password.
    GIT_PILLAR_PASSWORD: String = "git_pillar_password";
    /// Sends the password over plain HTTP too.
    GIT_PILLAR_INSECURE_AUTH: bool = "git_pillar_insecure_auth";
    /// The private key for SSH remotes.
    GIT_PILLAR_PRIVKEY: String = "git_pillar_privkey";
    /// Its public half, which SSH works out for itself.
    GIT_PILLAR_PUBKEY: String = "git_pillar_pubkey";
    /// The passphrase of that key.
    GIT_PILLAR_PASSPHRASE: String = "git_pillar_passphrase";
}
