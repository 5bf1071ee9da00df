//! Options of external authentication, `salt-api` and the master's metrics.

use std::path::PathBuf;
use std::time::Duration;

use brine_value::{Dict, Value};

options! {
    /// For each of `pam`, `file` and `sharedsecret`: what each user and group may run.
    EXTERNAL_AUTH: Dict = "external_auth";
    /// Adds the rules of `*` to those of a user who has their own.
    PERMISSIVE_ACL: bool = "permissive_acl";
    /// The password of every user of `sharedsecret`.
    SHAREDSECRET: Option<String> = "sharedsecret";
    /// The PAM service that checks passwords. Unset, it is `login`.
    PAM_SERVICE: Option<String> = "auth.pam.service";
    /// Where the master keeps tokens.
    TOKEN_DIR: PathBuf = "token_dir";
    /// How long a token lasts.
    TOKEN_EXPIRE: Duration = "token_expire";
    /// Who may ask for another lifetime: everyone, or `{eauth: [user]}`.
    TOKEN_EXPIRE_USER_OVERRIDE: Value = "token_expire_user_override";
    /// Where `-T` leaves a token. Unset, it is `~/.salt_token`.
    TOKEN_FILE: Option<String> = "token_file";

    /// The settings of `salt-api`.
    REST_CHERRYPY: Dict = "rest_cherrypy";
    /// The clients that `salt-api` offers. There are none by default.
    NETAPI_ENABLE_CLIENTS: Vec<String> = "netapi_enable_clients";
    /// The pid file of `salt-api`.
    API_PIDFILE: Option<PathBuf> = "api_pidfile";
    /// The log of `salt-api`.
    API_LOGFILE: Option<String> = "api_logfile";

    /// With `enabled` and the exporter `prometheus`, the master serves `/metrics` and `/health`.
    METRICS: Dict = "metrics";
}
