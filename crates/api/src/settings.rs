//! The `rest_cherrypy` section of the master's configuration.

use std::collections::HashMap;
use std::net::IpAddr;
use std::path::PathBuf;

use brine_config::{Options, opt};
use brine_value::{Dict, Error, FromValue, Result, Value};
use brine_web::{Limits, Tls};

const MOST_CONNECTIONS: usize = 800;
const MOST_THREADS: usize = 4096;
const LARGEST_BODY: usize = 1 << 30;
/// These only tune CherryPy.
const MEANINGLESS: [&str; 4] = ["debug", "expire_responses", "queue_size", "socket_queue_size"];

pub(crate) struct Settings {
    pub host: String,
    pub port: u16,
    /// The certificate, its key and its chain.
    tls_files: Option<(PathBuf, PathBuf, Option<PathBuf>)>,
    pub thread_pool: usize,
    max_request_body_size: usize,
    requests_per_second: u32,
    pub failed_logins_per_minute: u32,
    /// Paths have no slash at either end.
    pub root_prefix: String,
    pub webhook_url: String,
    pub webhook_disable_auth: bool,
    pub enable_sessions: bool,
    authorized_ips: Vec<IpAddr>,
    /// Where each user, or `*`, may log in from. `None` is anywhere.
    logins_from: Option<HashMap<String, Vec<Option<IpAddr>>>>,
    pub log_access_file: Option<PathBuf>,
    pub app: Option<PathBuf>,
    pub app_path: String,
    pub static_folder: Option<PathBuf>,
    pub static_path: String,
    pub favicon: Option<PathBuf>,
}

/// What has yet to be read.
struct Unread(Dict);

impl Unread {
    fn take<T: FromValue>(&self, name: &str) -> Result<Option<T>> {
        let given = self.0.remove(name).filter(|value| !value.is_none() && *value != "");
        given.map(|value| value.to().map_err(|error| error.context(name))).transpose()
    }

    /// Text is refused: `"False"` would be true.
    fn switch(&self, name: &str, usual: bool) -> Result<bool> {
        let read =
            |value: Value| value.as_bool().ok_or_else(|| value.expected("True or False").context(name));
        self.take(name)?.map_or(Ok(usual), read)
    }

    fn path(&self, name: &str, usual: &str) -> Result<String> {
        Ok(self.take::<String>(name)?.as_deref().unwrap_or(usual).trim_matches('/').into())
    }
}

fn address(text: &str) -> Result<IpAddr> {
    text.parse().map_err(|_| Error::value_error(format!("'{text}' is not an IP address")))
}

fn logins_from(api_acl: Dict) -> Result<HashMap<String, Vec<Option<IpAddr>>>> {
    let entry = |(user, places): (&Value, &Value)| {
        let place = |text: &String| (text != "*").then(|| address(text)).transpose();
        Ok((user.to_string(), places.to::<Vec<String>>()?.iter().map(place).collect::<Result<_>>()?))
    };
    api_acl.get_dict("users").unwrap_or_default().entries().iter().map(entry).collect()
}

impl Settings {
    pub fn new(options: &Options) -> Result<Self> {
        let given = Unread(options.get(opt::REST_CHERRYPY).shallow_copy());
        let port = given.take("port")?.ok_or_else(|| Error::value_error("'port' not specified in config"))?;
        let files = (given.take("ssl_crt")?, given.take("ssl_key")?, given.take("ssl_chain")?);
        let tls_files = match files {
            _ if given.switch("disable_ssl", false)? => None,
            (Some(certificate), Some(key), chain) => Some((certificate, key, chain)),
            _ => {
                return Err(Error::value_error(
                    "Options 'ssl_crt' and 'ssl_key' are required if SSL is not disabled.",
                ));
            }
        };
        let (authorized, api_acl) =
            (given.take::<Vec<String>>("authorized_ips")?, given.take::<Dict>("api_acl")?);
        let settings = Self {
            host: given.take("host")?.unwrap_or_else(|| "0.0.0.0".into()),
            port,
            tls_files,
            thread_pool: given.take::<usize>("thread_pool")?.unwrap_or(100).clamp(1, MOST_THREADS),
            max_request_body_size: match given.take::<usize>("max_request_body_size")?.unwrap_or(1 << 20) {
                0 => LARGEST_BODY,
                size => size.min(LARGEST_BODY),
            },
            requests_per_second: given.take("max_requests_per_second")?.unwrap_or(200),
            failed_logins_per_minute: given.take("max_failed_logins_per_minute")?.unwrap_or(30),
            root_prefix: given.path("root_prefix", "")?,
            webhook_url: given.path("webhook_url", "hook")?,
            webhook_disable_auth: given.switch("webhook_disable_auth", false)?,
            enable_sessions: given.switch("enable_sessions", true)?,
            authorized_ips: authorized.iter().flatten().map(|text| address(text)).collect::<Result<_>>()?,
            logins_from: api_acl.filter(|acl| !acl.is_empty()).map(logins_from).transpose()?,
            log_access_file: given.take("log_access_file")?,
            app: given.take("app")?,
            app_path: given.path("app_path", "app")?,
            static_folder: given.take("static")?,
            static_path: given.path("static_path", "static")?,
            favicon: given.take("favicon")?,
        };
        for (name, value) in given.0.entries().iter() {
            if value.is_truthy() && !MEANINGLESS.iter().any(|known| *name == *known) {
                tracing::warn!("rest_cherrypy: '{name}' is not implemented, and has no effect");
            }
        }
        Ok(settings)
    }

    pub fn tls(&self) -> Result<Option<Tls>> {
        self.tls_files
            .as_ref()
            .map(|(certificate, key, chain)| Tls::new(certificate, key, chain.as_deref()))
            .transpose()
    }

    pub fn has_tls(&self) -> bool {
        self.tls_files.is_some()
    }

    pub fn limits(&self) -> Limits {
        Limits {
            connections: MOST_CONNECTIONS.max(2 * self.thread_pool),
            handlers: self.thread_pool,
            body: self.max_request_body_size,
            requests_per_second: self.requests_per_second,
        }
    }

    pub fn admits(&self, peer: IpAddr) -> bool {
        self.authorized_ips.is_empty() || self.authorized_ips.contains(&peer)
    }

    pub fn may_log_in(&self, user: &str, peer: IpAddr) -> bool {
        self.logins_from.as_ref().is_none_or(|users| {
            let places = users.get(user).or_else(|| users.get("*"));
            places.into_iter().flatten().any(|place| place.is_none_or(|place| place == peer))
        })
    }
}
