//! `store_url`: libpq's URL, with its TLS settings. No error here repeats any of the URL's values.

use std::error::Error as _;
use std::fs;
use std::time::Duration;

use brine_value::{Error, Result};
use openssl::ssl::{SslConnector, SslFiletype, SslMethod, SslVerifyMode, SslVersion};
use openssl::x509::X509;
use openssl::x509::store::X509StoreBuilder;
use percent_encoding::percent_decode_str;
use postgres_openssl::MakeTlsConnector;
use tokio_postgres::Config;
use tokio_postgres::config::{Host, SslMode, TargetSessionAttrs};

use crate::database::failed;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);
const USUAL_PORT: u16 = 5432;

pub(super) struct Address {
    pub(super) config: Config,
    /// The host, port and database, for messages.
    pub(super) shown: String,
    check: Check,
    files: Files,
}

#[derive(Clone, Copy, PartialEq)]
enum Check {
    Nothing,
    Issuer,
    IssuerAndName,
}

/// They are read for each connection, so they can be renewed under a running master.
#[derive(Default)]
struct Files {
    roots: Option<String>,
    certificate: Option<String>,
    key: Option<String>,
}

impl Address {
    pub(super) fn parse(url: &str) -> Result<Self> {
        if !["postgresql://", "postgres://"].iter().any(|scheme| url.starts_with(scheme)) {
            return Err(Error::value_error("it must start with postgresql://"));
        }
        let (base, query) = url.split_once('?').unwrap_or((url, ""));
        // Otherwise a part of the password would be taken for the host or the database, and be shown.
        let (login, place) =
            base.split_once("://").and_then(|(_, rest)| rest.split_once('@')).unwrap_or_default();
        if login.contains('/') || place.contains('@') || query.contains('@') {
            return Err(Error::value_error(
                "write @ as %40, / as %2F and ? as %3F in a password or other value",
            ));
        }
        let (mut files, mut mode, mut others) = (Files::default(), None, Vec::new());
        for setting in query.split('&').filter(|setting| !setting.is_empty()) {
            let (name, value) = setting.split_once('=').unwrap_or((setting, ""));
            let place = match name {
                "sslmode" => &mut mode,
                "sslrootcert" => &mut files.roots,
                "sslcert" => &mut files.certificate,
                "sslkey" => &mut files.key,
                _ => {
                    others.push(setting);
                    continue;
                }
            };
            *place = Some(percent_decode_str(value).decode_utf8_lossy().into_owned());
        }
        let mut config: Config =
            format!("{base}?{}", others.join("&")).parse().map_err(|error: tokio_postgres::Error| {
                Error::value_error(error.source().map_or_else(|| error.to_string(), ToString::to_string))
            })?;
        let (mode, check) = tls_mode(mode.as_deref(), &files)?;
        config.ssl_mode(mode);
        if config.get_connect_timeout().is_none() {
            config.connect_timeout(CONNECT_TIMEOUT);
        }
        if config.get_application_name().is_none() {
            config.application_name("brine");
        }
        if config.get_hosts().len() > 1 {
            config.target_session_attrs(TargetSessionAttrs::ReadWrite);
        }
        Ok(Self { shown: show(&config)?, config, check, files })
    }

    /// How long connecting may take, over all the hosts.
    pub(super) fn patience(&self) -> Duration {
        let each = self.config.get_connect_timeout().copied().unwrap_or(CONNECT_TIMEOUT);
        each.saturating_mul(self.config.get_hosts().len() as u32).min(Duration::from_secs(600))
    }

    /// `None` with `sslmode=disable`.
    pub(super) fn tls(&self) -> Result<Option<MakeTlsConnector>> {
        if self.config.get_ssl_mode() == SslMode::Disable {
            return Ok(None);
        }
        let mut tls = SslConnector::builder(SslMethod::tls_client()).map_err(failed)?;
        tls.set_min_proto_version(Some(SslVersion::TLS1_2)).map_err(failed)?;
        postgres_openssl::set_postgresql_alpn(&mut tls).map_err(failed)?;
        match self.files.roots.as_deref().filter(|_| self.check != Check::Nothing) {
            None => tls.set_verify(SslVerifyMode::NONE),
            Some("system") => {
                let file = openssl_probe::probe().cert_file;
                let file = file.ok_or_else(|| Error::execution("this system has no root certificates"))?;
                tls.set_ca_file(file).map_err(failed)?;
            }
            Some(path) => {
                let pem = fs::read(path).map_err(|error| Error::io(&error, path).context("sslrootcert"))?;
                let roots = X509::stack_from_pem(&pem).ok().filter(|roots| !roots.is_empty());
                let mut trusted = X509StoreBuilder::new().map_err(failed)?;
                for root in roots.ok_or_else(|| Error::execution(format!("{path} holds no certificate")))? {
                    trusted.add_cert(root).map_err(failed)?;
                }
                tls.set_cert_store(trusted.build());
            }
        }
        if let (Some(certificate), Some(key)) = (&self.files.certificate, &self.files.key) {
            tls.set_certificate_chain_file(certificate)
                .map_err(|error| failed(error).context(certificate))?;
            tls.set_private_key_file(key, SslFiletype::PEM).map_err(|error| failed(error).context(key))?;
        }
        let (mut connector, checks_name) =
            (MakeTlsConnector::new(tls.build()), self.check == Check::IssuerAndName);
        connector.set_callback(move |connection, host| {
            connection.set_verify_hostname(checks_name);
            // A Unix socket has no name.
            connection.set_use_server_name_indication(!host.is_empty());
            Ok(())
        });
        Ok(Some(connector))
    }
}

fn tls_mode(mode: Option<&str>, files: &Files) -> Result<(SslMode, Check)> {
    if files.certificate.is_some() != files.key.is_some() {
        return Err(Error::value_error("sslcert and sslkey must be given together"));
    }
    let refuse = |why| Err(Error::value_error(why));
    match (mode, files.roots.as_deref()) {
        (Some("disable"), _) => Ok((SslMode::Disable, Check::Nothing)),
        (None | Some("verify-full"), Some(_)) => Ok((SslMode::Require, Check::IssuerAndName)),
        (Some("prefer" | "require" | "verify-ca"), Some("system")) => {
            refuse("sslrootcert=system needs sslmode=verify-full")
        }
        (Some("require" | "verify-ca"), Some(_)) => Ok((SslMode::Require, Check::Issuer)),
        (Some("prefer"), Some(_)) => Ok((SslMode::Prefer, Check::Issuer)),
        (None | Some("prefer"), None) => Ok((SslMode::Prefer, Check::Nothing)),
        (Some("require"), None) => Ok((SslMode::Require, Check::Nothing)),
        (Some("verify-ca" | "verify-full"), None) => {
            refuse("that sslmode needs sslrootcert: a file, or system")
        }
        (Some(_), _) => refuse("sslmode must be disable, prefer, require, verify-ca or verify-full"),
    }
}

fn show(config: &Config) -> Result<String> {
    let ports = config.get_ports();
    let place = |(index, host): (usize, &Host)| {
        let port = ports.get(index).or(ports.first()).unwrap_or(&USUAL_PORT);
        match host {
            Host::Tcp(name) => format!("{name}:{port}"),
            Host::Unix(folder) => format!("{}:{port}", folder.display()),
        }
    };
    let places = Vec::from_iter(config.get_hosts().iter().enumerate().map(place));
    if places.is_empty() {
        return Err(Error::value_error("it names no host"));
    }
    Ok(format!("{}/{}", places.join(","), config.get_dbname().or(config.get_user()).unwrap_or_default()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_is_shown_of_a_url_never_has_its_password() {
        let shown = |url| Address::parse(url).map_or_else(|error| error.message, |address| address.shown);
        assert_eq!(shown("postgresql://u:hush%40@a,b:6/db?sslmode=require"), "a:5432,b:6/db");
        assert_eq!(shown("postgres:///db?host=/run/pg&password=hush"), "/run/pg:5432/db");
        for (url, complaint) in [
            ("mysql://u:hush@a/db", "must start with"),
            ("postgresql://u:x@hush@a/db", "%40"),
            ("postgresql://u:1/hush@a/db", "%2F"),
            ("postgresql://u:1?hush@a/db", "%3F"),
            ("postgresql://u:hush/db", "port"),
            ("postgresql://u:hush@/db", "names no host"),
            ("postgresql://u:hush@a/db?colour=red", "colour"),
            ("postgresql://u:hush@a/db?sslmode=allow", "sslmode must be"),
            ("postgresql://u:hush@a/db?sslmode=verify-full", "needs sslrootcert"),
            ("postgresql://u:hush@a/db?sslmode=verify-ca&sslrootcert=system", "needs sslmode=verify-full"),
            ("postgresql://u:hush@a/db?sslkey=/k", "together"),
        ] {
            assert!(shown(url).contains(complaint) && !shown(url).contains("hush"), "{url}: {}", shown(url));
        }
    }
}
