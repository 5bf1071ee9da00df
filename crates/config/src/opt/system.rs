//! Options of the functions and states that change the host.

use std::path::PathBuf;
use std::time::Duration;

options! {
    /// Where a replaced file is kept, for states that do not say.
    BACKUP_MODE: String = "backup_mode";
    /// Hides the diffs of managed files.
    OBFUSCATE_TEMPLATES: bool = "obfuscate_templates";
    /// `False` gives the `cmd` functions a shell by default in templates too.
    CMD_SAFE: Option<bool> = "cmd_safe";
    /// Globs of commands that a direct call of a `cmd` function may not run.
    CMD_BLACKLIST_GLOB: Vec<String> = "cmd_blacklist_glob";
    /// Globs of the only commands that a direct call of a `cmd` function may run.
    CMD_WHITELIST_GLOB: Vec<String> = "cmd_whitelist_glob";
    /// The HTTP proxy's host.
    PROXY_HOST: String = "proxy_host";
    /// The HTTP proxy's port.
    PROXY_PORT: u16 = "proxy_port";
    /// The user name for the HTTP proxy.
    PROXY_USERNAME: String = "proxy_username";
    /// The password for the HTTP proxy.
    PROXY_PASSWORD: String = "proxy_password";
    /// Hosts that are reached without the HTTP proxy.
    NO_PROXY: Vec<String> = "no_proxy";
    /// Seconds to wait for an HTTP connection.
    HTTP_CONNECT_TIMEOUT: Option<Duration> = "http_connect_timeout";
    /// Seconds that a whole HTTP exchange may take.
    HTTP_REQUEST_TIMEOUT: Option<Duration> = "http_request_timeout";
    /// The most bytes that a download may have.
    HTTP_MAX_BODY: Option<u64> = "http_max_body";
    /// Certificates that HTTPS trusts in place of the system's.
    CA_BUNDLE: Option<PathBuf> = "ca_bundle";
    /// Where `http.update_ca_bundle` downloads from.
    CA_BUNDLE_URL: Option<String> = "ca_bundle_url";
}
